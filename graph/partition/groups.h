/* Divides the nodes of a compiler's graph into groups that can each run as one step, because no
 * path leaves a group and comes back to it. Control edges count as paths.
 *
 * Groups are formed for one set of nodes at a time. There are as few of them as the groups so far
 * allow, so no two can be merged. A node goes to the last group that can have it, which keeps its
 * outputs from being made long before they are read. Each set takes time in proportion to the
 * graph. */
#ifndef OPYARD_GRAPH_PARTITION_GROUPS_H
#define OPYARD_GRAPH_PARTITION_GROUPS_H

#include "graph/passes/compiler.h"

/* The arrays have the graph's own nodes, which keep their ids. */
typedef struct graph_groups {
  const compiler *compiler;
  graph_node **order; /* sorted, with the members of each group side by side */
  uint32_t *numbers;  /* by id: of its group, counting from 1; 0 for none */
  uint32_t node_count, group_count;
  uint32_t free_count; /* the first so many in the order compute nothing and wait for nothing */
  arena memory;
} graph_groups;

/* Whether a node computes nothing, and at most keeps others in order. It joins a group that it
 * would otherwise split. */
static inline bool graph_only_orders(const graph_node *node) {
  return node->is_removed || graph_is_op(node, "NoOp") ||
         (node->signature->role == GRAPH_BARRIER && !node->input_count && !node->has_effects);
}

/* Destroy `self` whatever the outcome. */
TF_Code graph_groups_init(graph_groups *self, const compiler *of);
void graph_groups_destroy(graph_groups *self);

/* Forms groups of the nodes that are `wanted`, which is by id, and in no group yet. A group has the
 * nodes of one device. */
TF_Code graph_groups_form(graph_groups *self, const bool *wanted);

/* The place in the order after the group, or the single node, that starts at `start`. */
uint32_t graph_groups_end(const graph_groups *self, uint32_t start);

#endif
