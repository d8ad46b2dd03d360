/* A slice copies the nodes that one run needs out of a placed graph, and into a compiler.
 *
 * Inlined calls dissolve on the way: a reader of one reads its function's result, and waits for a
 * barrier behind its effects. So does packing. A packed argument is several parameters. A node
 * reads the one on its own device, and a node that takes a packed resource without naming a device
 * is copied once for each of them. */
#ifndef OPYARD_GRAPH_EXEC_SLICE_H
#define OPYARD_GRAPH_EXEC_SLICE_H

#include "graph/needs.h"
#include "graph/passes/compiler.h"
#include "graph/v1/references.h"

/* What a value has become. */
typedef struct sliced_value {
  graph_value *value; /* or the first component; NULL until there is one */
  struct packed_components {
    uint32_t count;
    graph_value *items[];
  } * packed; /* NULL unless it is packed */
} sliced_value;

typedef struct slice {
  compiler *into;
  const graph *from;
  const graph_needs *needs;
  const graph_scope *body; /* whose nodes are copied: at first the outermost scope */
  sliced_value *values;    /* by graph_value_id */
  graph_node **nodes;      /* by id: what to wait for in a node's place, or NULL */
  node_list controls;      /* of the node that is being copied */
  bool has_packed;
  v1_references references;
} slice;

/* Destroy `self` whatever the outcome. */
TF_Code slice_init(slice *self, compiler *into, const graph *from, const graph_needs *needs);
void slice_destroy(slice *self);

/* Makes a fed value the next parameter or, if `homes` says that it is packed, the next several. */
TF_Code slice_add_parameter(slice *self, const graph_value *fed, const argument_home *homes);

/* Copies the nodes, once all parameters have been added. A packed result is its first component
 * that fits the outermost scope's request. */
TF_Code slice_add_nodes(slice *self, const graph_ends *ends);

#endif
