#include "ops/nn/batch_norm.h"

#include <math.h>

#include "core/half.h"
#include "ops/family.h"

static TF_Code batch_norm_read_attrs(const attr_set *attrs, batch_norm_attrs *out,
                                     TF_Status *status) {
  static const char *const formats[] = {"NHWC", "NCHW", "NDHWC", "NCDHW"};
  attr_value format;
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "epsilon", &out->epsilon, status));
  STATUS_RETURN_IF_ERROR(
      rule_attr_float(attrs, "exponential_avg_factor", &out->average_factor, status));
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

/* Gives the shape of y. The next four outputs have an element for each channel.
 *
 * As in TensorFlow, a kernel takes either rank whatever the format, and wants the statistics to be
 * vectors even if it does not read them. */
static TF_Code batch_norm_rule(const batch_norm_attrs *attrs, const rule_inputs *inputs,
                               shape_buffer *y, int64_t *out_channels, TF_Status *status) {
  static const char *const names[] = {"x", "scale", "offset", "mean", "variance"};
  bool for_kernel = rule_is_in_kernel(inputs);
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

/* The last output is each device's own, and stays unknown. So does y if the rank of x is, since the
 * kernel takes either. */
static void infer_batch_norm(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  batch_norm_attrs attrs;
  shape_buffer y;
  int64_t channels;
  TF_Code code = batch_norm_read_attrs(&context->attrs, &attrs, status);
  if (code == TF_OK) code = batch_norm_rule(&attrs, &inputs, &y, &channels, status);
  if (context->inputs[BATCH_NORM_X].rank == SHAPE_UNKNOWN) y.rank = SHAPE_UNKNOWN;
  for (int i = 0; code == TF_OK && i < context->output_count - 1; i++)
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

static void *create(TF_OpKernelConstruction *construction) {
  batch_norm_attrs *attrs = kernel_new_state(construction, sizeof *attrs);
  if (attrs) batch_norm_read_attrs(&construction->attrs, attrs, &construction->status);
  return attrs;
}

static void compute(void *state, TF_OpKernelContext *context) {
  const batch_norm_attrs *attrs = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer dims;
  int64_t channels;
  if (batch_norm_rule(attrs, &inputs, &dims, &channels, &context->status) != TF_OK ||
      !kernel_forward_or_allocate_output(context, BATCH_NORM_Y, shape_of(&dims), 1) ||
      !kernel_allocate_output(context, BATCH_NORM_RESERVED, (shape){0, NULL}))
    return;
  kernel_fill(context, context->outputs[BATCH_NORM_RESERVED], NULL);
  for (int index = BATCH_NORM_RUNNING_MEAN; index <= BATCH_NORM_SAVED_VARIANCE; index++)
    if (!set_statistic(context, attrs, index, channels)) return;
  if (context->outputs[BATCH_NORM_Y]->count == 0) return;
  kernel_engines(context)->batch_norm(context, attrs, channels);
}

static const builtin_op ops[] = {
    OP("FusedBatchNormV3", infer_batch_norm,
       KERNEL(.constraints = {{"T", DTYPE_BIT(TF_FLOAT) | DTYPES_HALVES},
                              {"U", DTYPE_BIT(TF_FLOAT)}},
              .code = {.create = create, .compute = compute, .destroy = mem_free})),
};

OP_TABLE(nn_batch_norm_ops, ops);
