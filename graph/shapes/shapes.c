#include "graph/shapes/shapes.h"

#include "graph/constant.h"
#include "proto/values.h"

graph_value *graph_through_calls(graph_value *value) {
  /* Only functions that return their arguments make longer chains, and those are left opaque. */
  enum { MOST_STEPS = 64 };
  const graph_scope *inlined;
  for (int i = 0; i < MOST_STEPS && (inlined = graph_inlined(value->node)); i++)
    value = inlined->results[graph_value_index(value)];
  return value;
}

/* Dimensions are never overwritten, so a shape that has been read stays valid. */
static TF_Code set_shape(graph *owner, graph_value *value, shape dims, TF_Status *status) {
  if (shape_equal(value->shape, dims)) return TF_OK;
  /* Most ops keep their first input's shape, and can share its dimensions. */
  const graph_node *node = value->node;
  if (node->input_count && shape_equal(node->inputs[0]->shape, dims)) {
    value->shape = node->inputs[0]->shape;
    return TF_OK;
  }
  size_t size = (size_t)dims.rank * sizeof(int64_t);
  int64_t *kept = arena_alloc(&owner->memory, size);
  if (!kept) return status_no_memory(status);
  if (size) memcpy(kept, dims.dims, size);
  value->shape = (shape){dims.rank, kept};
  return TF_OK;
}

TF_Code graph_refine_shape(graph *owner, graph_value *value, shape with, TF_Status *status) {
  if (value->shape.rank == SHAPE_UNKNOWN) return set_shape(owner, value, with, status);
  shape_buffer merged;
  shape_buffer_set(&merged, value->shape);
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(&merged, with, "the known shape and the new one", status));
  return set_shape(owner, value, shape_of(&merged), status);
}

TF_Code graph_refine_feed(graph *owner, graph_value *fed, const TF_ShapeAndType *item,
                          TF_Status *status) {
  TF_DataType dtype = graph_base_type(fed->dtype);
  if (item->dtype != DTYPE_NONE && dtype != DTYPE_NONE && item->dtype != dtype)
    return status_invalid(status, "it is %s, and not %s", dtype_name(dtype),
                          dtype_name(item->dtype));
  if (item->num_dims < 0) return TF_OK;
  shape given = {item->num_dims, item->dims};
  STATUS_RETURN_IF_ERROR(shape_check_partial(given, status));
  return graph_refine_shape(owner, fed, given, status);
}

/* Shape functions */

/* One node's inference. The arrays are by input. */
typedef struct inference {
  graph *graph;
  graph_node *node;
  const attr_set *attrs;
  shape *shapes;
  const TF_Tensor **values;
  bool is_whole; /* every output's shape */
} inference;

static TF_Code run_shape_function(inference *self, TF_Status *status) {
  graph_node *node = self->node;
  TF_ShapeInferenceContext context;
  TF_Code code = shape_inference_run(&context, node->signature->def, self->attrs, self->shapes,
                                     self->values, (int)node->input_count, status);
  self->is_whole = true;
  for (int i = 0; i < graph_output_count(node) && code == TF_OK; i++) {
    code = graph_refine_shape(self->graph, &node->outputs[i], context.outputs[i], status);
    self->is_whole &= shape_is_whole(context.outputs[i]);
  }
  shape_inference_destroy(&context);
  return code;
}

/* Constants are at hand. Other values are computed only if the shapes are unknown without. */
static TF_Code find_values(inference *self, bool computes, bool *out_found, TF_Status *status) {
  *out_found = false;
  for (uint32_t i = 0; i < self->node->input_count; i++) {
    graph_value *input = self->node->inputs[i];
    /* A user's shape function may read any input, and a standard one reads only these. */
    bool decides_shapes = self->node->signature->def->origin || input->dtype == TF_INT32 ||
                          input->dtype == TF_INT64 || input->shape.rank == 0;
    bool is_at_hand = input->constant || graph_has_trait(input->node, OP_IS_CONSTANT);
    if (!decides_shapes || is_at_hand == computes || self->values[i]) continue;
    STATUS_RETURN_IF_ERROR(graph_evaluate_small(input, &self->values[i], status));
    *out_found |= self->values[i] != NULL;
  }
  return TF_OK;
}

/* Where an input spells the output's shape, a part of it helps too. */
static TF_Code use_partial_value(inference *self, TF_Status *status) {
  graph_node *node = self->node;
  if (!graph_has_trait(node, OP_SHAPED_BY_INPUT_0 | OP_SHAPED_BY_INPUT_1)) return TF_OK;
  int input = graph_has_trait(node, OP_SHAPED_BY_INPUT_1);
  if (self->values[input]) return TF_OK;
  shape_buffer sizes;
  STATUS_RETURN_IF_ERROR(graph_evaluate_sizes(node->inputs[input], &sizes, status));
  STATUS_RETURN_IF_ERROR(graph_refine_shape(self->graph, node->outputs, shape_of(&sizes), status));

  int unknown = 0;
  for (int i = 0; i < sizes.rank; i++) unknown += sizes.dims[i] == SHAPE_UNKNOWN;
  if (unknown != 1 || !graph_is_op(node, "Reshape")) return TF_OK;
  /* Reshape works one size out for itself, and takes -1 for it. */
  storage bytes = {.data = sizes.dims};
  TF_Tensor vector = {.storage = &bytes,
                      .count = sizes.rank,
                      .dtype = TF_INT64,
                      .rank = 1,
                      .inline_dims = {sizes.rank}};
  self->values[input] = &vector;
  TF_Code code = run_shape_function(self, status);
  self->values[input] = NULL;
  return code;
}

static TF_Code infer_with_values(inference *self, TF_Status *status) {
  for (uint32_t i = 0; i < self->node->input_count; i++) {
    const graph_value *input = self->node->inputs[i];
    self->shapes[i] = input->constant ? tensor_shape(input->constant) : input->shape;
    self->values[i] = NULL;
  }
  bool found;
  STATUS_RETURN_IF_ERROR(find_values(self, false, &found, status));
  STATUS_RETURN_IF_ERROR(run_shape_function(self, status));
  if (self->is_whole) return TF_OK;
  STATUS_RETURN_IF_ERROR(find_values(self, true, &found, status));
  if (found) STATUS_RETURN_IF_ERROR(run_shape_function(self, status));
  return self->is_whole ? TF_OK : use_partial_value(self, status);
}

static TF_Code infer_by_op(graph *owner, graph_node *node, TF_Status *status) {
  size_t count = node->input_count, size = count * (sizeof(shape) + sizeof(void *)) + 1;
  inference self = {owner, node, &node->signature->attrs, .shapes = pool_take(size)};
  if (!self.shapes) return status_no_memory(status);
  self.values = (const TF_Tensor **)(self.shapes + count);
  TF_Code code = TF_OK;
  attr_set whole;
  attr_set_init(&whole);
  if (node->signature->is_abridged) {
    code = graph_node_attrs(node, &whole, status);
    self.attrs = &whole;
  }
  if (code == TF_OK) code = infer_with_values(&self, status);
  attr_set_destroy(&whole);
  pool_give(self.shapes, size);
  return code;
}

/* Other sources of shapes */

static TF_Code infer_constant(graph *owner, graph_node *node, TF_Status *status) {
  constant_header header;
  const attr_value *value = attr_set_lookup(&node->signature->attrs, "value");
  if (value->kind == ATTR_PLACEHOLDER) return TF_OK;
  STATUS_RETURN_IF_ERROR(constant_read_header(graph_constant_wire(node), &header, status));
  return graph_refine_shape(owner, node->outputs, shape_of(&header.shape), status);
}

static TF_Code take_constants(graph *owner, graph_node *node, TF_Status *status) {
  for (graph_value *output = node->outputs; output < node->outputs + graph_output_count(node);
       output++)
    if (output->constant)
      STATUS_RETURN_IF_ERROR(set_shape(owner, output, tensor_shape(output->constant), status));
  return TF_OK;
}

bool graph_infers_through(const graph_node *call) {
  const graph_signature *signature = call->signature;
  if (!signature->control || signature->control->kind != CONTROL_CALL) return false;
  const attr_value *disabled = attr_set_lookup(&signature->attrs, "_disable_call_shape_inference");
  return signature->outputs.count > 0 && !(disabled && attr_equal(*disabled, attr_bool(true)));
}

static TF_Code take_results(graph *owner, graph_node *call, TF_Status *status) {
  if (!graph_infers_through(call)) return TF_OK;
  for (int i = 0; i < graph_output_count(call); i++) {
    const graph_value *result = graph_inlined(call)->results[i];
    if (call->outputs[i].shape.rank == SHAPE_UNKNOWN)
      call->outputs[i].shape = result->shape;
    else
      STATUS_RETURN_IF_ERROR(graph_refine_shape(owner, &call->outputs[i], result->shape, status));
    STATUS_RETURN_IF_ERROR(
        graph_set_handle(owner, &call->outputs[i], graph_handle_of(owner, result), status));
  }
  return TF_OK;
}

/* The shapes that the exporter knew. */
static TF_Code apply_output_shapes(graph *owner, graph_node *node, TF_Status *status) {
  attr_value shapes;
  proto_reader wire = wire_lookup(node->wire, WIRE_NODE_ATTR, "_output_shapes");
  STATUS_RETURN_IF_ERROR(proto_decode_attr(wire.at, wire_length(wire), &shapes, status));
  TF_Code code = TF_OK;
  int count = graph_output_count(node);
  if (!attr_is(shapes, ATTR_SHAPE, true) || attr_length(shapes) < (size_t)count)
    code = status_invalid(status, "it must list the shapes of %d outputs", count);
  for (int i = 0; i < count && code == TF_OK; i++)
    code =
        graph_refine_shape(owner, &node->outputs[i], attr_as_shape(attr_items(shapes)[i]), status);
  if (code != TF_OK) status_prefix(status, "attribute '_output_shapes': ");
  attr_release(shapes);
  return code;
}

/* For a target's placeholder, which has no shape function. */
static TF_Code take_shape_attr(graph *owner, graph_node *node, TF_Status *status) {
  const attr_value *declared = attr_set_lookup(&node->signature->attrs, "shape");
  if (!declared || declared->kind != ATTR_SHAPE || !graph_output_count(node)) return TF_OK;
  return graph_refine_shape(owner, node->outputs, attr_as_shape(*declared), status);
}

static TF_Code infer_declared(graph *owner, graph_node *node, TF_Status *status) {
  enum { LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21 };
  if (graph_inlined(node))
    STATUS_RETURN_IF_ERROR(take_results(owner, node, status));
  else if (node->signature->def->shape_fn)
    STATUS_RETURN_IF_ERROR(infer_by_op(owner, node, status));
  else if (graph_has_trait(node, OP_IS_PLACEHOLDER))
    STATUS_RETURN_IF_ERROR(take_shape_attr(owner, node, status));
  else if (owner->requires_shape_functions && node->signature->entry && !node->scope->instance)
    return status_invalid(status,
                          "%s has no shape function; TF_SetRequireShapeInferenceFns can allow that",
                          node->signature->op);
  if (graph_has_trait(node, OP_IS_PLACEHOLDER) && node->outputs->shape.rank == 0 &&
      owner->producer_version <= LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS)
    node->outputs->shape = SHAPE_OF_UNKNOWN_RANK;
  return graph_infer_handles(owner, node, status);
}

static TF_Code infer_certain(graph *owner, graph_node *node, TF_Status *status) {
  if (graph_has_trait(node, OP_FORWARDS_INPUTS)) {
    for (uint32_t i = 0; i < node->input_count; i++)
      node->outputs[i].shape = node->inputs[i]->shape;
    return TF_OK;
  }
  /* The shapes of a stateful op or a control op may be only what its attributes declare. A
   * user's kernel need not keep to the shape function, unless that allocates its outputs or the
   * run checks them. */
  const kernel_def *kernel = node->where.kernel;
  bool keeps_to_it =
      graph_is_builtin(node) || owner->checks_shapes || (kernel && kernel->code.uses_shape_fn);
  return graph_is_pure(node) && keeps_to_it && node->signature->def->shape_fn
             ? infer_by_op(owner, node, status)
             : TF_OK;
}

TF_Code graph_infer_node(graph *owner, graph_node *node, shape_trust trust, TF_Status *status) {
  const graph_defect *defect = graph_defect_of(node);
  if (node->is_removed) return take_constants(owner, node, status);
  if (node->signature->role != GRAPH_OP || (defect && defect->kind != DEFECT_FAILS_TO_RUN))
    return TF_OK;
  if (graph_has_trait(node, OP_IS_CONSTANT))
    STATUS_RETURN_IF_ERROR(infer_constant(owner, node, status));
  else
    STATUS_RETURN_IF_ERROR(trust == SHAPES_AS_DECLARED ? infer_declared(owner, node, status)
                                                       : infer_certain(owner, node, status));
  return trust == SHAPES_AS_DECLARED && node->has_declared_shapes
             ? apply_output_shapes(owner, node, status)
             : TF_OK;
}

TF_Code graph_infer_shapes(graph *owner, shape_trust trust, TF_Status *status) {
  for (size_t i = 0; i < owner->nodes.count; i++) {
    graph_node *node = owner->nodes.items[i];
    TF_Status why = {0};
    /* No import looks at what a function's nodes declare, and it fails no run. */
    if (node->scope->instance) node->has_declared_shapes = false;
    if (graph_infer_node(owner, node, trust, &why) == TF_OK) continue;
    for (int k = 0; k < graph_output_count(node); k++)
      node->outputs[k].shape = SHAPE_OF_UNKNOWN_RANK;
    node->cannot_be_evaluated = true;
    const graph_defect *defect;
    STATUS_RETURN_IF_ERROR(
        graph_new_defect(owner, node->scope->instance ? DEFECT_FAILS_TO_RUN : DEFECT_INVALID, &why,
                         &defect, status));
    if (trust == SHAPES_AS_DECLARED) node->defect = defect;
  }
  return TF_OK;
}
