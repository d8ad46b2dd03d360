/* Sorts nodes so that each comes after its inputs and control inputs. Nothing recurses, so a chain
 * can be as long as a graph.
 *
 * The one cycle that a graph may have is a loop of TensorFlow 1's, whose NextIteration node comes
 * after the Merge that reads it. */
#ifndef OPYARD_GRAPH_SORT_H
#define OPYARD_GRAPH_SORT_H

#include "graph/graph.h"

/* Starts zeroed, but for the hook. */
typedef struct graph_sorter {
  node_list sorted;
  /* Optional. Called when a node is first reached, and before its inputs are looked at. */
  TF_Code (*reach)(void *owner, graph_node *node, TF_Status *status);
  void *owner;

  struct sort_visit {
    graph_node *node;
    uint32_t next_edge;
  } * stack;
  size_t depth, stack_capacity;
  node_list postponed;
} graph_sorter;

/* Adds `root` and all that it needs to `sorted`, but for the nodes that are `is_sorted` already.
 * Errors: TF_INVALID_ARGUMENT for a cycle. */
TF_Code graph_sort_from(graph_sorter *self, graph_node *root, TF_Status *status);
void graph_sorter_destroy(graph_sorter *self);

#endif
