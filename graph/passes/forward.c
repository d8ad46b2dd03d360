/* Removes the nodes that only pass their inputs on: their readers read those inputs instead. */
#include "graph/passes/passes.h"

TF_Code pass_forward(compiler *self) {
  const graph *of = &self->graph;
  graph_value **stand_ins = mem_zeroed(of->value_count, sizeof(void *));
  if (!stand_ins) return status_no_memory(self->status);
  for (size_t id = 0; id < of->nodes.count; id++) {
    graph_node *node = of->nodes.items[id];
    compiler_take_stand_ins(node, stand_ins);
    if (!compiler_may_replace(node) || !graph_has_trait(node, OP_FORWARDS_INPUTS)) continue;
    for (uint32_t i = 0; i < node->input_count; i++)
      compiler_redirect(&node->outputs[i], node->inputs[i], stand_ins);
    compiler_remove(node);
  }
  mem_free((void *)stand_ins);
  return TF_OK;
}
