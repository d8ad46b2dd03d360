/* TensorFlow 1 writes branches and loops as ordinary nodes. A Switch gives its input to one of its
 * outputs, and the others are *dead*, as is every node that reads a dead value. A Merge gives the
 * one of its inputs that is live. Enter and Exit lead into and out of a loop's *frame*, and
 * NextIteration carries a value back to a Merge.
 *
 * This finds the structure in such a graph: for each node, its frame and its *guard*, which is the
 * condition under which it is live. It also orders the nodes so that those of a loop, and as far as
 * possible those of a guard, are side by side. A check and a run both do this for the nodes that
 * they need, and so refuse the same graphs. graph/v1/raise.h makes a program of the result. */
#ifndef OPYARD_GRAPH_V1_STRUCTURE_H
#define OPYARD_GRAPH_V1_STRUCTURE_H

#include "graph/needs.h"
#include "graph/v1/guard.h"

enum { V1_MAX_LOOP_DEPTH = 1000 };

typedef struct v1_structure {
  node_list order;               /* each after its inputs; a loop starts with its Enters */
  v1_frame outermost;            /* of what is in no loop */
  v1_guard **node_guards;        /* by id */
  v1_guard **value_guards;       /* by graph_value_id */
  const v1_guard **inner_guards; /* by id: that of an Exit's input and control inputs */
  /* By graph_value_id: the first value that it is equal to, through Identity, Switch and the like;
   * or NULL. */
  const graph_value **origins;
  graph_node **links;        /* by id: the next in a list, or in a queue */
  const graph_node *culprit; /* if the graph is refused */
  arena memory;
} v1_structure;

/* `needs` is NULL for all the nodes. Destroy `out` whatever the outcome.
 * Errors: TF_INVALID_ARGUMENT, with a message that is about `culprit`; TF_RESOURCE_EXHAUSTED. */
TF_Code v1_find_structure(const graph *of, const graph_needs *needs, const graph_ends *ends,
                          v1_structure *out, TF_Status *status);
void v1_structure_destroy(v1_structure *self);

/* The same for the verdict alone. It costs nothing if the graph has no such nodes. */
TF_Code v1_check_structure(const graph *of, const graph_needs *needs, const graph_ends *ends,
                           const graph_node **out_culprit, TF_Status *status);

static inline graph_node *v1_next_in_list(const v1_structure *self, const graph_node *node) {
  return self->links[node->id];
}

/* For the Merge at the head of a loop, which of its inputs is the NextIteration; else -1. */
static inline int v1_back_edge(const graph_node *node) {
  for (uint32_t i = 0; node->signature->v1 == V1_MERGE && i < node->input_count; i++)
    if (node->inputs[i]->node->signature->v1 == V1_NEXT_ITERATION) return (int)i;
  return -1;
}

#endif
