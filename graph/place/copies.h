/* The copies that a placement needs. A value's *home* is the device whose memory holds it: the one
 * that makes it or, for host memory, a CPU of the same task. A value is copied once to each other
 * home that it is read in. A check lists these copies, and a program makes them. */
#ifndef OPYARD_GRAPH_PLACE_COPIES_H
#define OPYARD_GRAPH_PLACE_COPIES_H

#include "graph/place/flow.h"

typedef struct graph_copy {
  struct copy_key {
    graph_value *value; /* an origin */
    device *to;
  } key;
  device *from;       /* NULL if that is only known when it runs */
  graph_node *reader; /* the first */
  uint32_t index;     /* counts from 0 */
  UT_hash_handle hh;
} graph_copy;

typedef struct graph_copies {
  const placer_options *machine;
  const graph_flow *flow;
  graph_copy *table; /* in the order of their first readers */
  arena memory;
} graph_copies;

/* For the nodes that are `needed`, which is by id and may be NULL for all. Destroy `out` whatever
 * the outcome. */
TF_Code graph_find_copies(const graph *of, const graph_flow *flow, const placer_options *machine,
                          const bool *needed, graph_copies *out, TF_Status *status);
void graph_copies_destroy(graph_copies *self);

/* The copy that a node reads as one of its inputs; NULL if it reads the value where that is. */
const graph_copy *graph_copy_for(const graph_copies *self, const graph_node *node, uint32_t input);

/* Where a node needs one of its inputs; NULL if anywhere will do. */
device *graph_input_home(const placer_options *machine, const graph_node *node, uint32_t input);

#endif
