/* Which nodes a run needs: those that its fetches and targets depend on, up to its feeds.
 *
 * An inlined call needs its function's effects and those results that are read, and so not the
 * inputs that only other results need. A branch or a loop needs all of its bodies. */
#ifndef OPYARD_GRAPH_NEEDS_H
#define OPYARD_GRAPH_NEEDS_H

#include "graph/graph.h"

/* What a run is given and asked for. */
typedef struct graph_ends {
  graph_value *const *feeds, *const *fetches;
  graph_node *const *targets;
  size_t feed_count, fetch_count, target_count;
} graph_ends;

/* The arguments, results and effects of a function. */
graph_ends graph_ends_of_scope(const graph_scope *scope);

typedef enum value_need { VALUE_UNUSED, VALUE_FED, VALUE_COMPUTED } value_need;

typedef struct graph_needs {
  bool *nodes;                      /* by id */
  bool *scopes;                     /* by index: whether the run enters it */
  uint8_t *values;                  /* by graph_value_id, a value_need */
  const graph_value *fed_twice;     /* one such, or NULL */
  const graph_value *fed_reference; /* one that a node needs as a reference, or NULL */
} graph_needs;

/* Destroy `out` whatever the outcome. */
TF_Code graph_find_needs(const graph *of, const graph_ends *ends, graph_needs *out,
                         TF_Status *status);
void graph_needs_destroy(graph_needs *self);

/* A session refuses to feed a value twice, to fetch one that it feeds, or to feed a reference that
 * an op such as Assign needs. Returns such a value, and leaves TF_INVALID_ARGUMENT in `why`; or
 * else NULL. */
const graph_value *graph_find_bad_feed(const graph_needs *needs, const graph_ends *ends,
                                       TF_Status *why);

#endif
