/* Where values come from once calls, branches and loops are seen through, as if each body stood in
 * the place of the first node that names it. */
#ifndef OPYARD_GRAPH_PLACE_FLOW_H
#define OPYARD_GRAPH_PLACE_FLOW_H

#include "graph/graph.h"

/* A zeroed flow is that of a graph without functions. */
typedef struct graph_flow {
  graph_value **origins; /* by graph_value_id */
} graph_flow;

TF_Code flow_init(graph_flow *self, const graph *of, TF_Status *status);
void flow_destroy(graph_flow *self);

/* The output of an op that a value is. It is an argument if nothing says what is passed. */
static inline graph_value *flow_origin(const graph_flow *self, graph_value *value) {
  return self->origins ? self->origins[graph_value_id(value)] : value;
}

/* Whether the node hands its inputs to a function, and takes its outputs from that. */
static inline bool flow_passes_through(const graph_node *node) {
  return node->has_call && node->call->returning;
}

/* How many of its inputs a node reads itself, and does not just pass on. */
static inline uint32_t flow_own_inputs(const graph_node *node) {
  return flow_passes_through(node) ? control_own_inputs(node->signature->control)
                                   : node->input_count;
}

#endif
