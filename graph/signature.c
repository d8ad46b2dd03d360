/* Which tensors a node or a function takes and gives. */
#include "attrs/signature.h"

#include "graph/reader.h"
#include "runtime/eager/inputs.h"

static TF_Code resolve_side(const op_def *def, const attr_set *attrs, const op_arg *args, int count,
                            arena *memory, graph_args *out, TF_Status *status) {
  int *ends = arena_alloc(memory, (size_t)count * sizeof *ends);
  if (!ends) return status_no_memory(status);
  *out = (graph_args){.args = args, .ends = ends, .arg_count = count};
  STATUS_RETURN_IF_ERROR(signature_count(def, attrs, args, count, &out->tensor_count, status));
  for (int i = 0; i < count; i++) {
    STATUS_RETURN_IF_ERROR(signature_count(def, attrs, &args[i], 1, &ends[i], status));
    if (i) ends[i] += ends[i - 1];
  }
  return TF_OK;
}

TF_Code graph_signature_resolve(const op_def *def, const attr_set *attrs, arena *memory,
                                graph_signature *out, TF_Status *status) {
  *out = (graph_signature){.def = def, .attrs = attrs};
  STATUS_RETURN_IF_ERROR(
      resolve_side(def, attrs, def->inputs, def->input_count, memory, &out->inputs, status));
  return resolve_side(def, attrs, def->outputs, def->output_count, memory, &out->outputs, status);
}

graph_slot graph_signature_slot(const graph_signature *signature, const graph_args *side,
                                int64_t index) {
  if (index < 0 || index >= side->tensor_count) return (graph_slot){0};
  int low = 0, high = side->arg_count - 1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (side->ends[middle] <= index)
      low = middle + 1;
    else
      high = middle;
  }
  const op_arg *arg = &side->args[low];
  int within = (int)index - (low ? side->ends[low - 1] : 0);
  unsigned dtype = signature_dtype(signature->def, signature->attrs, arg, within);
  return (graph_slot){arg, (TF_DataType)(dtype % DTYPE_REF_OFFSET)};
}

graph_slot graph_input_slot(const graph_node *node, uint32_t index) {
  const graph_signature *signature = node->kind->signature;
  return signature ? graph_signature_slot(signature, &signature->inputs, index) : (graph_slot){0};
}

graph_slot graph_output_slot(const graph *self, graph_edge tensor) {
  const graph_node *node = &self->nodes[tensor.node];
  const graph_signature *signature = node->kind->signature, *function = &node->body->signature;
  if (node->kind->role == GRAPH_ARGUMENT)
    return graph_signature_slot(function, &function->inputs, tensor.node - node->body->first);
  return signature ? graph_signature_slot(signature, &signature->outputs, tensor.output)
                   : (graph_slot){0};
}

TF_Code graph_check_inputs(const graph *self, const graph_node *node, TF_Status *status) {
  const graph_signature *signature = node->kind->signature;
  STATUS_RETURN_IF_ERROR(inputs_check_count(signature->def, signature->inputs.tensor_count,
                                            (int)node->input_count, status));
  for (uint32_t i = 0; i < node->input_count; i++) {
    graph_slot wanted = graph_input_slot(node, i);
    graph_slot given = graph_output_slot(self, graph_inputs(self, node)[i]);
    if (!given.arg || given.dtype == wanted.dtype) continue;
    text *message = status_begin(status, TF_INVALID_ARGUMENT);
    text_format(message, "input %u of ", i);
    text_add_name(message, node->kind->op);
    text_add(message, " must be ");
    dtype_describe(message, wanted.dtype);
    text_add(message, ", but is ");
    dtype_describe(message, given.dtype);
    return TF_INVALID_ARGUMENT;
  }
  return TF_OK;
}
