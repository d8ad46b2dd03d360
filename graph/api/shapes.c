/* The shapes, handles and constant values of a TF_Graph's tensors. */
#include "graph/shapes/shapes.h"

#include "graph/api/graph.h"
#include "graph/constant.h"
#include "graph/import/inline.h"
#include "proto/model.pb-c.h"
#include "runtime/eager/context.h"

/* Calls. One is inlined into a graph of its own, whose arguments are as the call has them. What
 * cannot be inferred so stays unknown, and a function that is wrong is reported when it runs. */

enum { MOST_CALLED_NODES = 1000000 };

static TF_Code find_function(void *owner, const char *name, proto_reader *out,
                             TF_Status *status UNUSED) {
  const graph_function *function = graph_own_function(owner, wire_of_string(name));
  if (function) *out = function->wire;
  return TF_OK;
}

static TF_Code copy_argument(graph *into, const graph *from, graph_value *passed,
                             graph_value **out) {
  STATUS_RETURN_IF_ERROR(graph_add_argument(into, "", passed->dtype, &into->outermost, out, NULL));
  (*out)->shape = passed->shape;
  const TF_Tensor *value = NULL;
  if (graph_has_trait(passed->node, OP_IS_CONSTANT) || passed->constant)
    STATUS_RETURN_IF_ERROR(graph_evaluate_small(passed, &value, NULL));
  if (value) STATUS_RETURN_IF_ERROR(graph_set_constant(*out, value, NULL));
  return graph_set_handle(into, *out, graph_handle_of(from, passed), NULL);
}

static TF_Code infer_in(graph *scratch, graph *owner, graph_node *call) {
  graph_node *copy;
  STATUS_RETURN_IF_ERROR(
      graph_new_node(scratch, "", call->signature, &scratch->outermost, &copy, NULL));
  STATUS_RETURN_IF_ERROR(graph_make_edges(scratch, copy, call->input_count, 0, NULL));
  for (uint32_t i = 0; i < call->input_count; i++)
    STATUS_RETURN_IF_ERROR(copy_argument(scratch, owner, call->inputs[i], &copy->inputs[i]));
  STATUS_RETURN_IF_ERROR(
      graph_append_inlined(scratch, &(node_list){&copy, 1, 1}, INLINE_WITHOUT_BODIES, NULL));
  STATUS_RETURN_IF_ERROR(graph_infer_shapes(scratch, SHAPES_AS_DECLARED, NULL));
  for (int i = 0; i < graph_output_count(call); i++) {
    graph_value *output = &call->outputs[i];
    STATUS_RETURN_IF_ERROR(graph_refine_shape(owner, output, copy->outputs[i].shape, NULL));
    STATUS_RETURN_IF_ERROR(
        graph_set_handle(owner, output, graph_handle_of(scratch, &copy->outputs[i]), NULL));
  }
  return TF_OK;
}

/* An exporter declares the shapes that it has inferred, but not what a handle holds. */
static bool declares_all(const graph_node *call) {
  bool does = call->has_declared_shapes;
  for (int i = 0; i < graph_output_count(call); i++)
    does &= call->outputs[i].dtype != TF_RESOURCE && call->outputs[i].dtype != TF_VARIANT;
  return does;
}

static TF_Code infer_call(TF_Graph *self, graph_node *call, TF_Status *status) {
  if (self->called_node_count >= MOST_CALLED_NODES || !graph_infers_through(call) ||
      (self->trusts_declared_calls && declares_all(call)))
    return TF_OK;
  graph scratch;
  graph_init(&scratch, self->graph.registry);
  scratch.producer_version = self->graph.producer_version;
  scratch.library.fallback = (function_source){find_function, &self->graph};
  TF_Code code = infer_in(&scratch, &self->graph, call);
  self->called_node_count += scratch.created_nodes;
  graph_destroy(&scratch);
  return code == TF_RESOURCE_EXHAUSTED ? status_no_memory(status) : TF_OK;
}

TF_Code api_infer_shapes(TF_Graph *self, graph_node *node, TF_Status *status) {
  self->may_have_evaluated = true;
  STATUS_RETURN_IF_ERROR(infer_call(self, node, status));
  return graph_infer_node(&self->graph, node, SHAPES_AS_DECLARED, status);
}

void api_forget_values(TF_Graph *self) {
  if (self->may_have_evaluated) graph_forget_values(&self->graph);
  self->may_have_evaluated = false;
}

/* Shapes */

void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims, int num_dims,
                            TF_Status *status) {
  bool has_rank = num_dims != SHAPE_UNKNOWN;
  shape given = has_rank ? (shape){num_dims, dims} : SHAPE_OF_UNKNOWN_RANK;
  if (!status_require(graph, "the graph", status) ||
      (has_rank && api_check_count("a known rank", num_dims, status) != TF_OK) ||
      api_check_output(graph, output, status) != TF_OK ||
      shape_check_partial(given, status) != TF_OK)
    return;
  graph_mark mark = api_begin(graph);
  api_commit(graph, &mark, graph_refine_shape(&graph->graph, api_value_of(output), given, status));
}

/* Dimensions are never overwritten, so they can be read without the lock. */
static bool find_shape(TF_Graph *owner, TF_Output output, shape *out, TF_Status *status) {
  if (!status_require(owner, "the graph", status) ||
      api_check_output(owner, output, status) != TF_OK)
    return false;
  api_lock(owner);
  *out = api_value_of(output)->shape;
  api_unlock(owner);
  return true;
}

int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status) {
  shape known;
  return find_shape(graph, output, &known, status) ? known.rank : SHAPE_UNKNOWN;
}

void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int num_dims,
                            TF_Status *status) {
  shape known;
  if (!status_require(dims || num_dims <= 0, "the array of dimensions", status) ||
      !find_shape(graph, output, &known, status))
    return;
  if (num_dims != known.rank)
    status_format(status, TF_INVALID_ARGUMENT, "the shape is %s, so its rank is not %d",
                  SHAPE_STRING(known), num_dims);
  else if (num_dims > 0)
    memcpy(dims, known.dims, (size_t)num_dims * sizeof *dims);
}

void TF_SetRequireShapeInferenceFns(TF_Graph *graph, bool require) {
  if (!graph) return;
  api_lock(graph);
  graph->graph.requires_shape_functions = require;
  api_unlock(graph);
}

/* Handles */

TF_Buffer *TF_GetHandleShapeAndType(TF_Graph *graph, TF_Output output) {
  if (api_check_output(graph, output, NULL) != TF_OK) return NULL;
  api_lock(graph);
  proto_reader handle = graph_handle_of(&graph->graph, api_value_of(output));
  api_unlock(graph);
  return wire_length(handle) ? TF_NewBufferFromString(handle.at, wire_length(handle)) : NULL;
}

void TF_SetHandleShapeAndType(TF_Graph *graph, TF_Output output, const void *proto,
                              size_t proto_len, TF_Status *status) {
  if (!status_require(graph && proto, "the graph or the message", status) ||
      api_check_output(graph, output, status) != TF_OK ||
      api_check_message("the message", proto, proto_len, status) != TF_OK ||
      proto_validate(&pb__handle_data__descriptor, wire_of(proto, proto_len), status) != TF_OK)
    return;
  graph_mark mark = api_begin(graph);
  api_commit(
      graph, &mark,
      graph_set_handle(&graph->graph, api_value_of(output), wire_of(proto, proto_len), status));
}

/* Constants */

static TF_Code start_evaluator(TF_Graph *self, TF_Status *status) {
  if (self->evaluator) return TF_OK;
  TFE_ContextOptions *options = TFE_NewContextOptions();
  if (!options) return status_no_memory(status);
  options->is_host_only = true;
  self->evaluator = api_new_context(self, options, status);
  TFE_DeleteContextOptions(options);
  if (self->evaluator) return TF_OK;
  return self->graph.registry->producer ? TF_FAILED_PRECONDITION : TF_RESOURCE_EXHAUSTED;
}

unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output, TF_Tensor **result,
                                     TF_Status *status) {
  if (!status_require(graph && result, "the graph or the result", status)) return false;
  *result = NULL;
  if (api_check_output(graph, output, status) != TF_OK) return false;
  TF_Tensor value = {0};
  api_lock(graph);
  graph->may_have_evaluated = true;
  if (start_evaluator(graph, status) == TF_OK)
    graph_evaluate(api_value_of(output), &graph->evaluator->settings, &value, status);
  api_unlock(graph);
  if (value.storage) *result = tensor_new_copy(&value, status);
  tensor_clear(&value);
  return *result != NULL;
}
