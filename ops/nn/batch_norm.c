#include "ops/nn/batch_norm.h"

#include <math.h>

#include "core/half.h"
#include "ops/attributes.h"
#include "ops/decomposed.h"
#include "ops/formula.h"
#include "ops/nn/engines.h"

/* Those that the gradient has too. */
static TF_Code read_shared_attrs(const attr_set *attrs, batch_norm_attrs *out, TF_Status *status) {
  static const char *const formats[] = {"NHWC", "NCHW", "NDHWC", "NCDHW"};
  attr_value format;
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "epsilon", &out->epsilon, status));
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "is_training", &out->is_training, status));
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "data_format", ATTR_STRING, false, &format, status));
  for (size_t i = 0; i < COUNT_OF(formats); i++) {
    if (!text_spells(attr_bytes(format), attr_length(format), formats[i])) continue;
    out->channels_first = formats[i][1] == 'C';
    out->rank = (int)attr_length(format);
    return TF_OK;
  }
  return status_invalid(status, "data_format is %s, but must be 'NHWC', 'NCHW', 'NDHWC' or 'NCDHW'",
                        QUOTED_BYTES(attr_bytes(format), attr_length(format)));
}

static TF_Code batch_norm_read_attrs(const attr_set *attrs, batch_norm_attrs *out,
                                     TF_Status *status) {
  STATUS_RETURN_IF_ERROR(read_shared_attrs(attrs, out, status));
  return rule_attr_float(attrs, "exponential_avg_factor", &out->average_factor, status);
}

/* Gives the shape of y. The next four outputs have an element for each channel.
 *
 * As in TensorFlow, a kernel takes either rank whatever the format, and wants the statistics to be
 * vectors even if it does not read them. */
static TF_Code batch_norm_rule(const batch_norm_attrs *attrs, const rule_inputs *inputs,
                               bool for_kernel, shape_buffer *y, int64_t *out_channels,
                               TF_Status *status) {
  static const char *const names[] = {"x", "scale", "offset", "mean", "variance"};
  shape x = rule_shape(inputs, BATCH_NORM_X);
  STATUS_RETURN_IF_ERROR(for_kernel ? rule_rank_between(x, 4, 5, "x", status)
                                    : rule_rank(x, attrs->rank, "x", status));
  STATUS_RETURN_IF_ERROR(shape_buffer_set_rank(y, attrs->rank, status));
  if (x.rank != SHAPE_UNKNOWN) shape_buffer_set(y, x);
  int64_t *channels = &y->dims[attrs->channels_first ? 1 : y->rank - 1];
  for (int i = BATCH_NORM_SCALE; i <= BATCH_NORM_VARIANCE; i++) {
    shape vector = rule_shape(inputs, i);
    bool read = i < BATCH_NORM_MEAN || batch_norm_reads_statistics(attrs);
    if (read || for_kernel) STATUS_RETURN_IF_ERROR(rule_rank(vector, 1, names[i], status));
    if (read && !rule_merge_dim(channels, rule_dim(vector, 0)))
      return status_invalid(status, "%s is %s, but there are %lld channels", names[i],
                            SHAPE_STRING(vector), (long long)*channels);
  }
  *out_channels = *channels;
  return TF_OK;
}

/* FusedBatchNormV3's last output is each device's own, and stays unknown. So does y if the rank of
 * x is, since the kernel takes either. */
static void infer_batch_norm(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  batch_norm_attrs attrs;
  shape_buffer y;
  int64_t channels;
  TF_Code code = batch_norm_read_attrs(&context->attrs, &attrs, status);
  if (code == TF_OK) code = batch_norm_rule(&attrs, &inputs, false, &y, &channels, status);
  if (context->inputs[BATCH_NORM_X].rank == SHAPE_UNKNOWN) y.rank = SHAPE_UNKNOWN;
  for (int i = 0; code == TF_OK && i < BATCH_NORM_RESERVED; i++)
    code = shape_inference_set_output(context, i, i ? (shape){1, &channels} : shape_of(&y), status);
}

/* Inference passes its statistics through. An empty batch has none, and gives NaN. */
static bool set_statistic(TF_OpKernelContext *context, const batch_norm_attrs *attrs, int index,
                          int64_t channels) {
  bool is_empty = context->inputs[BATCH_NORM_X]->count == 0;
  bool is_mean = index == BATCH_NORM_RUNNING_MEAN || index == BATCH_NORM_SAVED_MEAN;
  if (!attrs->is_training && !is_empty)
    return kernel_share_output(context, index,
                               context->inputs[is_mean ? BATCH_NORM_MEAN : BATCH_NORM_VARIANCE]);
  TF_Tensor *output = kernel_allocate_output(context, index, (shape){1, &channels});
  return output && (!is_empty || kernel_fill(context, output,
                                             &(float){index < BATCH_NORM_SAVED_MEAN ? NAN : 0}));
}

CREATE_FUNCTION(create, batch_norm_attrs, batch_norm_read_attrs)

static void compute(void *state, TF_OpKernelContext *context) {
  const batch_norm_attrs *attrs = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer dims;
  int64_t channels;
  if (batch_norm_rule(attrs, &inputs, true, &dims, &channels, &context->status) != TF_OK ||
      !kernel_forward_or_allocate_output(context, BATCH_NORM_Y, shape_of(&dims), 1))
    return;
  if (context->plan->output_count > BATCH_NORM_RESERVED) {
    TF_Tensor *reserved = kernel_allocate_output(context, BATCH_NORM_RESERVED, (shape){0, NULL});
    if (!reserved || !kernel_fill(context, reserved, NULL)) return;
  }
  for (int index = BATCH_NORM_RUNNING_MEAN; index <= BATCH_NORM_SAVED_VARIANCE; index++)
    if (!set_statistic(context, attrs, index, channels)) return;
  if (context->outputs[BATCH_NORM_Y]->count == 0) return;
  kernel_engines(context)->batch_norm(context, attrs, channels);
}

/* Inference, from other ops */

/* The parts would stretch a vector or a channel dimension of 1, so those sizes must be known. */
static TF_Code check_inference(const recipe *r, const shape *inputs, int count, TF_Status *status) {
  if (inputs[BATCH_NORM_X].rank == SHAPE_UNKNOWN)
    return status_invalid(status, "the rank of x must be known");
  batch_norm_attrs attrs = {.channels_first = recipe_has_channels_first(r), .rank = 4};
  shape_buffer y;
  STATUS_RETURN_IF_ERROR(batch_norm_rule(&attrs, &(rule_inputs){inputs, NULL, count}, true, &y,
                                         &(int64_t){0}, status));
  for (int i = 0; i < count; i++)
    if (rule_dim(inputs[i], i == BATCH_NORM_X && attrs.channels_first ? 1 : -1) == SHAPE_UNKNOWN)
      return status_invalid(status, "the number of channels must be known");
  return TF_OK;
}

/* See set_statistic. The factor is 0 for an empty batch, and else 1. */
static void output_statistics(recipe *r) {
  recipe_value dims = RECIPE_OP(r, "Shape", recipe_type(r, "T"), recipe_input(BATCH_NORM_X));
  recipe_value least = RECIPE_OP(r, "Min", TF_INT32, dims, recipe_int(r, 0));
  recipe_value factor =
      recipe_cast(r, RECIPE_FORMULA(r, TF_INT32, "Minimum(x, 1)", least), TF_INT32, TF_FLOAT);
  recipe_value saved[2];
  for (int i = 0; i < 2; i++) {
    saved[i] = RECIPE_OP(r, "Mul", TF_FLOAT, recipe_input(BATCH_NORM_MEAN + i), factor);
    recipe_output(r, RECIPE_OP(r, "RealDiv", TF_FLOAT, saved[i], factor));
  }
  for (int i = 0; i < 2; i++) recipe_output(r, saved[i]);
  if (r->def->output_count > BATCH_NORM_RESERVED) recipe_output(r, recipe_scalar(r, TF_FLOAT, 0));
}

recipe_value batch_norm_write_inference(recipe *r, recipe_value y) {
  recipe_value epsilon =
      recipe_scalar(r, TF_FLOAT, attr_as_float(recipe_attr(r, "epsilon", ATTR_FLOAT)));
  recipe_value factor =
      RECIPE_FORMULA(r, TF_FLOAT, "x / Sqrt(y + z)", recipe_input(BATCH_NORM_SCALE),
                     recipe_input(BATCH_NORM_VARIANCE), epsilon);
  const struct {
    const char *op;
    recipe_value vector;
  } steps[] = {{"Sub", recipe_input(BATCH_NORM_MEAN)},
               {"Mul", factor},
               {"AddV2", recipe_input(BATCH_NORM_OFFSET)}};
  for (size_t i = 0; i < COUNT_OF(steps); i++) {
    recipe_value vector = steps[i].vector;
    if (recipe_has_channels_first(r))
      vector = recipe_along_channels(r, TF_FLOAT, vector, recipe_type(r, "T"),
                                     recipe_input(BATCH_NORM_X));
    y = RECIPE_OP(r, steps[i].op, TF_FLOAT, y, vector);
  }
  return y;
}

static void decompose_inference(recipe *r) {
  TF_DataType type = recipe_type(r, "T");
  r->is_declined = recipe_attr(r, "is_training", ATTR_BOOL).bits;
  if (r->is_declined) return;
  r->check = check_inference;
  recipe_value y =
      batch_norm_write_inference(r, recipe_cast(r, recipe_input(BATCH_NORM_X), type, TF_FLOAT));
  recipe_output(r, recipe_cast(r, y, TF_FLOAT, type));
  output_statistics(r);
}

/* Not for training, where what is saved for the gradient may differ between versions. */
static void decompose_into_v3(recipe *r) {
  r->is_declined = recipe_attr(r, "is_training", ATTR_BOOL).bits;
  const recipe_value *inputs = recipe_inputs(r, r->def->input_count);
  if (!inputs) return;
  recipe_value result =
      recipe_op(r, "FusedBatchNormV3", recipe_type(r, "T"), inputs, r->def->input_count);
  recipe_set(r, "U", attr_type(TF_FLOAT));
  recipe_set(r, "is_training", attr_bool(false));
  recipe_pass_attr(r, "epsilon");
  recipe_pass_attr(r, "data_format");
  for (; result.index < BATCH_NORM_RESERVED; result.index++) recipe_output(r, result);
}

/* The gradient */

/* Gives the shape of x, which its gradient has too. */
static TF_Code gradient_rule(const batch_norm_attrs *attrs, const rule_inputs *inputs,
                             shape_buffer *x, int64_t *out_channels, TF_Status *status) {
  static const char *const names[] = {"y_backprop", "x", "scale", "reserve_space_1",
                                      "reserve_space_2"};
  shape_buffer_set(x, rule_shape(inputs, NORM_GRADIENT_Y));
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(x, rule_shape(inputs, NORM_GRADIENT_X), "y_backprop and x", status));
  STATUS_RETURN_IF_ERROR(rule_is_in_kernel(inputs)
                             ? rule_rank_between(shape_of(x), 4, 5, "x", status)
                             : rule_rank(shape_of(x), attrs->rank, "x", status));
  int axis = attrs->channels_first ? 1 : -1;
  *out_channels = rule_dim(shape_of(x), axis);
  for (int i = NORM_GRADIENT_SCALE; i <= NORM_GRADIENT_VARIANCE; i++) {
    shape vector = rule_shape(inputs, i);
    STATUS_RETURN_IF_ERROR(rule_rank(vector, 1, names[i], status));
    if (!rule_merge_dim(out_channels, rule_dim(vector, 0)))
      return status_invalid(status, "%s is %s, but there are %lld channels", names[i],
                            SHAPE_STRING(vector), (long long)*out_channels);
  }
  if (x->rank != SHAPE_UNKNOWN) x->dims[axis < 0 ? x->rank - 1 : axis] = *out_channels;
  return TF_OK;
}

/* The gradients of the scale and the offset follow that of x, and then two empty vectors. */
static shape gradient_shape(int index, const shape_buffer *x, const int64_t *channels) {
  static const int64_t none = 0;
  return index == 0 ? shape_of(x) : (shape){1, index <= 2 ? channels : &none};
}

static void infer_gradient(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  batch_norm_attrs attrs;
  shape_buffer x;
  int64_t channels;
  TF_Code code = read_shared_attrs(&context->attrs, &attrs, status);
  if (code == TF_OK) code = gradient_rule(&attrs, &inputs, &x, &channels, status);
  for (int i = 0; code == TF_OK && i < context->output_count; i++)
    code = shape_inference_set_output(context, i, gradient_shape(i, &x, &channels), status);
}

CREATE_FUNCTION(create_gradient, batch_norm_attrs, read_shared_attrs)

static void compute_gradient(void *attrs, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer x;
  int64_t channels;
  if (gradient_rule(attrs, &inputs, &x, &channels, &context->status) != TF_OK) return;
  bool is_empty = context->inputs[NORM_GRADIENT_X]->count == 0;
  for (int i = 0; i < context->plan->output_count; i++) {
    TF_Tensor *output = kernel_allocate_output(context, i, gradient_shape(i, &x, &channels));
    if (!output || (is_empty && !kernel_fill(context, output, NULL))) return;
  }
  if (!is_empty) kernel_nn_engines(context)->batch_norm_gradient(context, attrs, channels);
}

#define ONE_TYPE TYPES("T", DTYPE_BIT(TF_FLOAT))
#define TWO_TYPES \
  .constraints = {{"T", DTYPE_BIT(TF_FLOAT) | DTYPES_HALVES}, {"U", DTYPE_BIT(TF_FLOAT)}}
#define NORMALIZES .code = {.create = create, .compute = compute, .destroy = mem_free}
#define GRADIENT     \
  .devices = ON_CPU, \
  .code = {.create = create_gradient, .compute = compute_gradient, .destroy = mem_free}

static const builtin_op ops[] = {
    OP("FusedBatchNorm", infer_batch_norm, KERNEL(ONE_TYPE, NORMALIZES),
       OPTIONAL_DECOMPOSITION(decompose_into_v3, ONE_TYPE)),
    OP("FusedBatchNormV2", infer_batch_norm, KERNEL(TWO_TYPES, NORMALIZES),
       OPTIONAL_DECOMPOSITION(decompose_into_v3, TWO_TYPES)),
    OP("FusedBatchNormV3", infer_batch_norm, KERNEL(TWO_TYPES, NORMALIZES),
       OPTIONAL_DECOMPOSITION(decompose_inference, TWO_TYPES)),
    OP("FusedBatchNormGrad", infer_gradient, KERNEL(ONE_TYPE, GRADIENT)),
    OP("FusedBatchNormGradV2", infer_gradient, KERNEL(TWO_TYPES, GRADIENT)),
    OP("FusedBatchNormGradV3", infer_gradient, KERNEL(TWO_TYPES, GRADIENT)),
};

OP_TABLE(nn_batch_norm_ops, ops);
