/* AddN and BiasAdd, which are AddV2 underneath. */
#include "ops/decomposed.h"
#include "ops/elementwise/map.h"
#include "ops/list/arithmetic.h"

static const elementwise_op addition = {.function = MAP_AddV2};

static void *create_addition(TF_OpKernelConstruction *construction) {
  return construction->plan->code.engines->map_kernel().create(construction);
}

/* Two terms are what AddV2 adds, unless one is a bias for channels that come first. */
static opyard_direct_call bind_addition(const plan *self, const DLTensor *tensors,
                                        void **out_state) {
  kernel_code map = self->code.engines->map_kernel();
  bool is_plain = self->input_count == 2 && !((const map_state *)self->state)->flag;
  return is_plain && map.bind_direct ? map.bind_direct(self, tensors, out_state) : NULL;
}

static TF_Code add_n_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return rule_merge_inputs(inputs, "the inputs", out, status);
}

SHAPE_FUNCTION(infer_add_n, add_n_rule)

static void compute_add_n(void *state, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  if (inputs.count == 1) {
    kernel_share_output(context, 0, context->inputs[0]);
    return;
  }
  shape_buffer result;
  if (add_n_rule(&inputs, &result, &context->status) != TF_OK) return;
  TF_Tensor *sum = kernel_forward_or_allocate_output(context, 0, shape_of(&result), inputs.count);
  if (sum && sum->count > 0) kernel_engines(context)->add_inputs(context, state);
}

static TF_Code bias_add_read_format(const attr_set *attrs, bool *channels_first,
                                    TF_Status *status) {
  attr_value format;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "data_format", ATTR_STRING, false, &format, status));
  *channels_first = text_spells(attr_bytes(format), attr_length(format), "NCHW");
  return TF_OK;
}

/* `spread` is the bias's shape with the trailing ones that make it broadcast along the channels. */
static TF_Code bias_add_rule(const rule_inputs *inputs, bool channels_first, shape_buffer *out,
                             shape_buffer *spread, TF_Status *status) {
  shape value = rule_shape(inputs, 0), bias = rule_shape(inputs, 1);
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(value, 2, "the value", status));
  STATUS_RETURN_IF_ERROR(rule_rank(bias, 1, "the bias", status));
  shape_buffer_set(out, value);
  spread->rank = SHAPE_UNKNOWN;
  if (value.rank == SHAPE_UNKNOWN) return TF_OK;
  int axis = channels_first ? 1 : value.rank - 1;
  if (!rule_merge_dim(&out->dims[axis], rule_dim(bias, 0)))
    return status_invalid(status, "the bias has shape %s, but must match dimension %d of %s",
                          SHAPE_STRING(bias), axis, SHAPE_STRING(value));
  spread->rank = value.rank - axis;
  for (int i = 0; i < spread->rank; i++) spread->dims[i] = i == 0 ? out->dims[axis] : 1;
  return TF_OK;
}

static void infer_bias_add(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result, spread;
  bool channels_first;
  if (bias_add_read_format(&context->attrs, &channels_first, status) == TF_OK &&
      bias_add_rule(&inputs, channels_first, &result, &spread, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

/* BiasAddV1 has no attribute for the format. */
static TF_Code bias_add_v1_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape_buffer spread;
  return bias_add_rule(inputs, false, out, &spread, status);
}

SHAPE_FUNCTION(infer_bias_add_v1, bias_add_v1_rule)

/* The state's flag says that the channels come first. */
static void *create_bias_add(TF_OpKernelConstruction *construction) {
  map_state *state = create_addition(construction);
  if (state) bias_add_read_format(&construction->attrs, &state->flag, &construction->status);
  return state;
}

static void compute_bias_add(void *state, TF_OpKernelContext *context) {
  const map_state *self = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result, spread;
  if (bias_add_rule(&inputs, self->flag, &result, &spread, &context->status) == TF_OK)
    kernel_engines(context)->map(context, self, (shape[]){shape_of(&result), shape_of(&spread)},
                                 shape_of(&result));
}

/* Adds in pairs, so that the rounding error hardly grows with the number of terms. */
static void decompose_add_n(recipe *r) {
  int count = recipe_list_length(r, "N");
  TF_DataType given = recipe_type(r, "T"), type = recipe_widened(given);
  recipe_value *terms = count ? recipe_inputs(r, count) : NULL;
  if (!terms) return;
  r->check = recipe_check_shapes;
  for (int i = 0; i < count; i++) terms[i] = recipe_cast(r, terms[i], given, type);
  for (int step = 1; step < count; step *= 2)
    for (int i = 0; i + step < count; i += 2 * step)
      terms[i] = RECIPE_OP(r, "AddV2", type, terms[i], terms[i + step]);
  recipe_output(r, recipe_cast(r, terms[0], type, given));
}

/* AddV2 would also stretch a bias or a channel dimension of 1, so those two sizes must be known. */
static TF_Code check_bias(const recipe *r, const shape *inputs, int count, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(recipe_check_ranks(r, inputs, count, status));
  int64_t channels = rule_dim(inputs[0], recipe_has_channels_first(r) ? 1 : -1);
  if (channels != SHAPE_UNKNOWN && inputs[1].dims[0] != SHAPE_UNKNOWN) return TF_OK;
  return recipe_check_shapes(r, inputs, count, status);
}

static void decompose_bias_add(recipe *r) {
  TF_DataType type = recipe_type(r, "T");
  recipe_value value = recipe_input(0), bias = recipe_input(1);
  r->check = check_bias;
  if (recipe_has_channels_first(r)) bias = recipe_along_channels(r, type, bias, type, value);
  recipe_output(r, RECIPE_OP(r, "AddV2", type, value, bias));
}

#define BIAS_DECOMPOSITION \
  OPTIONAL_DECOMPOSITION(decompose_bias_add, TYPES("T", DECOMPOSED_NUMBERS))

static const builtin_op ops[] = {
    OP_WITH_TRAITS("AddN", OP_IS_ELEMENTWISE | OP_COMPUTES_SHAPES, infer_add_n,
                   KERNEL(TYPES("T", COMPUTABLE(DTYPES_NUMBERS)), .uses = "AddV2",
                          .code = {.create = create_addition,
                                   .compute = compute_add_n,
                                   .destroy = mem_free,
                                   .bind_direct = bind_addition,
                                   .data = &addition}),
                   KERNEL(FOR_LISTS, KERNEL_MOVES(list_compute_add_n)),
                   OPTIONAL_DECOMPOSITION(decompose_add_n, TYPES("T", DECOMPOSED_NUMBERS))),
    OP("BiasAdd", infer_bias_add,
       KERNEL(TYPES("T", COMPUTABLE(DTYPES_NUMBERS)), .uses = "AddV2",
              .code = {.create = create_bias_add,
                       .compute = compute_bias_add,
                       .destroy = mem_free,
                       .bind_direct = bind_addition,
                       .data = &addition}),
       BIAS_DECOMPOSITION),
    OP("BiasAddV1", infer_bias_add_v1,
       KERNEL(TYPES("T", COMPUTABLE(DTYPES_NUMBERS)), .uses = "AddV2",
              .code = {.create = create_addition,
                       .compute = compute_bias_add,
                       .destroy = mem_free,
                       .bind_direct = bind_addition,
                       .data = &addition}),
       BIAS_DECOMPOSITION),
};

OP_TABLE(elementwise_add_ops, ops);
