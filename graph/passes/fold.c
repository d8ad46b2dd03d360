/* Removes the nodes whose outputs follow from constants and known shapes, and keeps those outputs
 * as constants. A node that fails is left to fail when the program runs. */
#include "graph/passes/passes.h"
#include "graph/shapes/shapes.h"

/* The outputs may be this much larger than the inputs that they replace. */
enum { MOST_GROWTH = 1 << 20 };

static bool has_constant_inputs(const graph_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++)
    if (!node->inputs[i]->constant) return false;
  return true;
}

static bool has_constant_outputs(const graph_node *node) {
  for (int i = 0; i < graph_output_count(node); i++)
    if (!node->outputs[i].constant) return false;
  return true;
}

/* By the constants, or else the shapes, so that a huge one is not computed only to be dropped. */
static bool outgrows_inputs(const graph_node *node) {
  size_t room = MOST_GROWTH, size;
  for (uint32_t i = 0; i < node->input_count; i++) room += tensor_bytes(node->inputs[i]->constant);
  for (int i = 0; i < graph_output_count(node); i++, room -= size) {
    const graph_value *output = &node->outputs[i];
    int64_t count = output->constant ? output->constant->count : 0;
    if (!dtype_is_valid(output->dtype) ||
        (!output->constant && rule_count(output->shape, &count, NULL) != TF_OK))
      return true;
    if (__builtin_mul_overflow(count == SHAPE_UNKNOWN ? 0 : count, dtype_size(output->dtype),
                               &size) ||
        size > room)
      return true;
  }
  return false;
}

static void drop_constants(graph_node *node) {
  for (int i = 0; i < graph_output_count(node); i++) {
    TF_DeleteTensor(node->outputs[i].constant);
    node->outputs[i].constant = NULL;
  }
}

static TF_Code compute(compiler *self, graph_node *node) {
  /* Its inputs may have become constants since its shapes were inferred. */
  TF_Code code = graph_infer_node(&self->graph, node, SHAPES_IF_CERTAIN, NULL);
  if (code == TF_RESOURCE_EXHAUSTED) return status_no_memory(self->status);
  if (outgrows_inputs(node) || graph_evaluate_node(node, self->settings, false, NULL) != TF_OK)
    return TF_OK;
  if (outgrows_inputs(node)) drop_constants(node);
  return TF_OK;
}

/* A list or a table is made anew by each run, which may then change it in place. */
static bool makes_object(const graph_node *node) {
  for (int i = 0; i < graph_output_count(node); i++)
    if (node->outputs[i].dtype == TF_VARIANT) return true;
  return false;
}

static TF_Code fold(compiler *self, graph_node *node) {
  if (has_constant_outputs(node) || makes_object(node)) return TF_OK;
  if (has_constant_inputs(node)) return compute(self, node);
  const TF_Tensor *size;
  for (int i = 0; i < graph_output_count(node); i++)
    if (node->outputs[i].dtype == TF_INT32 || node->outputs[i].dtype == TF_INT64)
      STATUS_RETURN_IF_ERROR(graph_evaluate_small(&node->outputs[i], &size, self->status));
  return TF_OK;
}

TF_Code pass_fold(compiler *self) {
  for (size_t id = 0; id < self->graph.nodes.count; id++) {
    graph_node *node = self->graph.nodes.items[id];
    if (!compiler_may_replace(node) || !graph_is_pure(node)) continue;
    STATUS_RETURN_IF_ERROR(fold(self, node));
    if (has_constant_outputs(node)) compiler_remove(node);
  }
  return TF_OK;
}
