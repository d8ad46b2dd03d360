/* Removes the nodes that earlier passes have left without a purpose, such as the maker of a tensor
 * of which only the shape was read. An unfed placeholder stays, and fails the run: what must be fed
 * is the graph's to say, and not the passes'. */
#include "graph/passes/passes.h"

TF_Code pass_prune(compiler *self) {
  for (size_t id = self->graph.nodes.count; id--;) {
    graph_node *node = self->graph.nodes.items[id];
    bool is_needed = node->signature->role != GRAPH_OP || node->has_effects || node->is_awaited ||
                     graph_has_trait(node, OP_IS_PLACEHOLDER);
    for (int i = 0; !is_needed && i < graph_output_count(node); i++)
      is_needed = node->outputs[i].readers > 0;
    if (!is_needed) compiler_remove(node);
  }
  return TF_OK;
}
