#include "ops/nn/window.h"

#include "ops/family.h"

static const char *const axis_names[WINDOW_RANK] = {"batch", "height", "width", "channels"};

/* Where an axis stands in a shape or a list attribute. */
static int position(window_format format, int axis) {
  static const int channels_first[WINDOW_RANK] = {0, 2, 3, 1};
  return format == WINDOW_NHWC ? axis : channels_first[axis];
}

static TF_Code read_choice(const attr_set *attrs, const char *name, const char *const *choices,
                           int count, TF_Code refusal, int *out, TF_Status *status) {
  attr_value value;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_STRING, false, &value, status));
  for (*out = 0; *out < count; ++*out)
    if (text_spells(attr_bytes(value), attr_length(value), choices[*out])) return TF_OK;
  status_format(status, refusal, "%s is %s, but must be one of", name,
                QUOTED_BYTES(attr_bytes(value), attr_length(value)));
  for (int i = 0; i < count; i++) text_format(status_text(status), " '%s'", choices[i]);
  return refusal;
}

static TF_Code read_per_axis(const attr_set *attrs, const char *name, window_format format,
                             int64_t out[WINDOW_RANK], TF_Status *status) {
  attr_value list;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_INT, true, &list, status));
  if (attr_length(list) != WINDOW_RANK)
    return status_invalid(status, "%s has %zu values, but needs 4", name, attr_length(list));
  for (int axis = 0; axis < WINDOW_RANK; axis++) {
    out[axis] = attr_items(list)[position(format, axis)].bits;
    if (out[axis] < INT32_MIN || out[axis] > INT32_MAX)
      return status_invalid(status, "%s has %lld, which does not fit in 32 bits", name,
                            (long long)out[axis]);
  }
  return TF_OK;
}

static TF_Code read_pads(const attr_set *attrs, window_attrs *out, TF_Status *status) {
  attr_value list;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "explicit_paddings", ATTR_INT, true, &list, status));
  size_t wanted = out->padding == WINDOW_EXPLICIT ? 2 * WINDOW_RANK : 0;
  if (attr_length(list) != wanted)
    return status_invalid(status,
                          "explicit_paddings has %zu values, but needs 8 with 'EXPLICIT' padding "
                          "and none with any other",
                          attr_length(list));
  for (int i = 0; i < (int)wanted; i++) {
    int axis = i / 2;
    int64_t pad = attr_items(list)[2 * position(out->format, axis) + i % 2].bits;
    bool spatial = axis == WINDOW_HEIGHT || axis == WINDOW_WIDTH;
    if (pad < 0 || (pad > 0 && !spatial))
      return status_invalid(status, "explicit_paddings has %lld for the %s, but needs 0%s",
                            (long long)pad, axis_names[axis], spatial ? " or more" : "");
    out->pads[axis][i % 2] = pad;
  }
  return TF_OK;
}

static TF_Code read_attrs(const attr_set *attrs, window_op op, bool for_kernel, window_attrs *out,
                          TF_Status *status) {
  static const char *const formats[] = {"NHWC", "NCHW", "NCHW_VECT_C"};
  static const char *const paddings[] = {"VALID", "SAME", "EXPLICIT"};
  int format, padding;
  STATUS_RETURN_IF_ERROR(read_choice(attrs, "data_format", formats, op == WINDOW_MAX_POOL ? 3 : 2,
                                     TF_INVALID_ARGUMENT, &format, status));
  STATUS_RETURN_IF_ERROR(
      read_choice(attrs, "padding", paddings, 3, TF_NOT_FOUND, &padding, status));
  *out = (window_attrs){op, format, padding, .sizes = {1, 1, 1, 1}, .dilations = {1, 1, 1, 1}};
  STATUS_RETURN_IF_ERROR(read_per_axis(attrs, "strides", format, out->strides, status));
  STATUS_RETURN_IF_ERROR(window_is_pooling(op)
                             ? read_per_axis(attrs, "ksize", format, out->sizes, status)
                             : read_per_axis(attrs, "dilations", format, out->dilations, status));
  if (op == WINDOW_AVG_POOL && padding == WINDOW_EXPLICIT)
    return status_invalid(status, "padding is 'EXPLICIT', but must be 'VALID' or 'SAME'");
  /* TensorFlow's MaxPool kernel does not look at paddings that it has no use for. */
  bool unread = op == WINDOW_MAX_POOL && for_kernel && padding != WINDOW_EXPLICIT;
  return op == WINDOW_AVG_POOL || unread ? TF_OK : read_pads(attrs, out, status);
}

static TF_Code check_positive(const int64_t values[WINDOW_RANK], int first, int last,
                              const char *name, TF_Status *status) {
  for (int axis = first; axis <= last; axis++)
    if (values[axis] < 1)
      return status_invalid(status, "%s has %lld for the %s, but needs 1 or more", name,
                            (long long)values[axis], axis_names[axis]);
  return TF_OK;
}

static TF_Code check_one(const int64_t values[WINDOW_RANK], int axis, const char *name,
                         TF_Code code, TF_Status *status) {
  if (values[axis] == 1) return TF_OK;
  return status_set(status, code, "%s has %lld for the %s, where only 1 is supported", name,
                    (long long)values[axis], axis_names[axis]);
}

static TF_Code check_pooling(const window_attrs *attrs, TF_Status *status) {
  const int64_t *sizes = attrs->sizes;
  if (attrs->format == WINDOW_NCHW_VECT_C)
    return status_invalid(status, "data_format 'NCHW_VECT_C' has no kernel: use 'NHWC' or 'NCHW'");
  int first = attrs->op == WINDOW_AVG_POOL ? WINDOW_HEIGHT : WINDOW_BATCH;
  STATUS_RETURN_IF_ERROR(check_positive(sizes, first, WINDOW_CHANNELS, "ksize", status));
  STATUS_RETURN_IF_ERROR(check_one(sizes, WINDOW_BATCH, "ksize", TF_UNIMPLEMENTED, status));
  STATUS_RETURN_IF_ERROR(
      check_one(attrs->strides, WINDOW_BATCH, "strides", TF_UNIMPLEMENTED, status));
  STATUS_RETURN_IF_ERROR(
      check_positive(attrs->strides, WINDOW_HEIGHT, WINDOW_WIDTH, "strides", status));
  if (attrs->op == WINDOW_AVG_POOL)
    return check_one(sizes, WINDOW_CHANNELS, "ksize", TF_UNIMPLEMENTED, status);
  if (sizes[WINDOW_CHANNELS] > 1 &&
      (sizes[WINDOW_HEIGHT] > 1 || sizes[WINDOW_WIDTH] > 1 || attrs->padding == WINDOW_EXPLICIT ||
       sizes[WINDOW_CHANNELS] != attrs->strides[WINDOW_CHANNELS]))
    return status_set(status, TF_UNIMPLEMENTED,
                      "pooling across channels needs a window of one pixel, a stride equal to its "
                      "size and no explicit padding");
  for (int axis = WINDOW_HEIGHT; axis <= WINDOW_WIDTH; axis++)
    for (int side = 0; side < 2; side++)
      if (attrs->pads[axis][side] >= sizes[axis])
        return status_invalid(
            status, "the %s is padded by %lld, which must be less than the window's %lld",
            axis_names[axis], (long long)attrs->pads[axis][side], (long long)sizes[axis]);
  return TF_OK;
}

TF_Code window_read_attrs(const attr_set *attrs, window_op op, window_attrs *out,
                          TF_Status *status) {
  STATUS_RETURN_IF_ERROR(read_attrs(attrs, op, true, out, status));
  if (window_is_pooling(op)) return check_pooling(out, status);
  TF_Code code = op == WINDOW_CONV ? TF_UNIMPLEMENTED : TF_INVALID_ARGUMENT;
  for (int axis = WINDOW_BATCH; axis < WINDOW_RANK; axis += WINDOW_CHANNELS) {
    STATUS_RETURN_IF_ERROR(check_one(out->strides, axis, "strides", code, status));
    STATUS_RETURN_IF_ERROR(check_one(out->dilations, axis, "dilations", TF_UNIMPLEMENTED, status));
  }
  return TF_OK;
}

/* A window a little larger than its input gives a kernel an empty result, as in TensorFlow, whose
 * shape functions refuse it. */
static TF_Code measure_axis(const window_attrs *attrs, int axis, int64_t input, int64_t taps,
                            bool for_kernel, window_axis *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_positive(attrs->strides, axis, axis, "strides", status));
  STATUS_RETURN_IF_ERROR(check_positive(attrs->dilations, axis, axis, "dilations", status));
  int64_t stride = attrs->strides[axis], dilation = attrs->dilations[axis];
  *out = (window_axis){input, SHAPE_UNKNOWN, taps, stride, dilation, attrs->pads[axis][0]};
  if (window_is_pooling(attrs->op) && taps < 0)
    return check_positive(attrs->sizes, axis, axis, "ksize", status);
  if (taps == 0 && dilation > 1 && attrs->padding != WINDOW_SAME &&
      !(for_kernel && attrs->op == WINDOW_CONV))
    return status_invalid(status, "a filter whose %s is 0 cannot be dilated", axis_names[axis]);
  if (input == SHAPE_UNKNOWN) return TF_OK;
  if (attrs->padding == WINDOW_SAME) out->output = input / stride + (input % stride != 0);
  if (taps == SHAPE_UNKNOWN) return TF_OK;

  int64_t reach, padded, bound;
  if (__builtin_mul_overflow(taps - 1, dilation, &reach) ||
      __builtin_add_overflow(input, attrs->pads[axis][0], &padded) ||
      __builtin_add_overflow(padded, attrs->pads[axis][1], &padded) ||
      __builtin_add_overflow(padded, stride + dilation, &bound) ||
      __builtin_add_overflow(bound, reach, &bound))
    return status_invalid(status, "the %s of the padded input and the window overflows 64 bits",
                          axis_names[axis]);
  int64_t extent = reach + 1;
  if (attrs->padding == WINDOW_SAME) {
    int64_t missing = (out->output - 1) * stride + extent - input;
    out->before = missing > 0 ? missing / 2 : 0;
    return TF_OK;
  }
  out->output = (padded - extent + stride) / stride;
  if (for_kernel ? out->output >= 0 : padded >= extent) return TF_OK;
  return status_invalid(status, "the window spans %lld, but the input's %s is %lld with padding",
                        (long long)extent, axis_names[axis], (long long)padded);
}

/* As in TensorFlow, a kernel asks less of the filter if it has no pixels to read or write. */
static TF_Code measure_conv_channels(shape filter, bool for_kernel, window_geometry *out,
                                     TF_Status *status) {
  bool is_idle = for_kernel && !(out->batch && out->channels && out->y.input && out->x.input &&
                                 out->y.output && out->x.output);
  int64_t depth = rule_dim(filter, 2);
  out->output_channels = rule_dim(filter, 3);
  if (depth == 0 || (for_kernel && !is_idle && out->output_channels > 0 &&
                     (rule_dim(filter, 0) == 0 || rule_dim(filter, 1) == 0)))
    return status_invalid(status, "the filter is %s, but only its last dimension may be 0",
                          SHAPE_STRING(filter));
  if (depth == SHAPE_UNKNOWN || out->channels == SHAPE_UNKNOWN) return TF_OK;
  if (out->channels % depth != 0 ||
      (out->channels == 0 && !for_kernel && out->output_channels != SHAPE_UNKNOWN))
    return status_invalid(status,
                          "the input has %lld channels, but filter %s needs a positive multiple "
                          "of %lld",
                          (long long)out->channels, SHAPE_STRING(filter), (long long)depth);
  if (out->channels > 0) out->groups = out->channels / depth;
  if (!is_idle && out->output_channels > 0 && out->output_channels % out->groups != 0)
    return status_invalid(status, "the outputs of filter %s do not divide into its %lld groups",
                          SHAPE_STRING(filter), (long long)out->groups);
  return TF_OK;
}

static TF_Code measure_channels(const window_attrs *attrs, shape filter, bool for_kernel,
                                window_geometry *out, TF_Status *status) {
  if (attrs->op == WINDOW_CONV) return measure_conv_channels(filter, for_kernel, out, status);
  if (attrs->op == WINDOW_DEPTHWISE_CONV) {
    if (!rule_merge_dim(&out->channels, rule_dim(filter, 2)))
      return status_invalid(status, "the input has %lld channels, but filter %s is for %lld",
                            (long long)out->channels, SHAPE_STRING(filter),
                            (long long)rule_dim(filter, 2));
    out->groups = out->channels;
    return rule_multiply_dims(out->channels, rule_dim(filter, 3), &out->output_channels, status);
  }
  int64_t size = attrs->sizes[WINDOW_CHANNELS];
  if (attrs->op == WINDOW_MAX_POOL && !for_kernel) {
    window_axis across;
    STATUS_RETURN_IF_ERROR(
        measure_axis(attrs, WINDOW_CHANNELS, out->channels, size, false, &across, status));
    out->output_channels = across.output;
  } else if (attrs->op == WINDOW_MAX_POOL) {
    if (out->channels % size != 0)
      return status_set(status, TF_UNIMPLEMENTED,
                        "the input's %lld channels do not divide into windows of %lld",
                        (long long)out->channels, (long long)size);
    out->output_channels = out->channels / size;
  }
  return TF_OK;
}

TF_Code window_rule(const window_attrs *attrs, const rule_inputs *inputs, window_geometry *geometry,
                    shape_buffer *output, TF_Status *status) {
  bool for_kernel = rule_is_in_kernel(inputs), packed = attrs->format == WINDOW_NCHW_VECT_C;
  shape images = rule_shape(inputs, 0);
  shape filter = window_is_pooling(attrs->op) ? (shape){2, &attrs->sizes[WINDOW_HEIGHT]}
                                              : rule_shape(inputs, 1);
  STATUS_RETURN_IF_ERROR(rule_rank(images, WINDOW_RANK + packed, "the input", status));
  if (!window_is_pooling(attrs->op))
    STATUS_RETURN_IF_ERROR(rule_rank(filter, WINDOW_RANK, "the filter", status));
  int64_t dims[WINDOW_RANK], lanes = packed ? rule_dim(images, -1) : 1;
  for (int axis = 0; axis < WINDOW_RANK; axis++)
    dims[axis] = rule_dim(images, position(attrs->format, axis));
  if (packed && lanes != 4 && lanes != 32)
    return status_invalid(status, "the input is %s, but must end in 4 or 32 for 'NCHW_VECT_C'",
                          SHAPE_STRING(images));
  int64_t channels;
  STATUS_RETURN_IF_ERROR(rule_multiply_dims(dims[WINDOW_CHANNELS], lanes, &channels, status));

  *geometry = (window_geometry){
      .batch = dims[WINDOW_BATCH], .channels = channels, .output_channels = channels, .groups = 1};
  window_axis *axes[] = {[WINDOW_HEIGHT] = &geometry->y, [WINDOW_WIDTH] = &geometry->x};
  for (int axis = WINDOW_HEIGHT; axis <= WINDOW_WIDTH; axis++) {
    if (for_kernel && attrs->sizes[WINDOW_CHANNELS] > 1) {
      *axes[axis] = (window_axis){dims[axis], dims[axis], 1, 1, 1, 0};
      continue;
    }
    STATUS_RETURN_IF_ERROR(measure_axis(attrs, axis, dims[axis],
                                        rule_dim(filter, axis - WINDOW_HEIGHT), for_kernel,
                                        axes[axis], status));
    dims[axis] = axes[axis]->output;
  }
  STATUS_RETURN_IF_ERROR(measure_channels(attrs, filter, for_kernel, geometry, status));
  dims[WINDOW_CHANNELS] = geometry->output_channels;
  if (dims[WINDOW_CHANNELS] > 0) dims[WINDOW_CHANNELS] /= lanes;
  output->rank = WINDOW_RANK + packed;
  output->dims[WINDOW_RANK] = lanes;
  for (int axis = 0; axis < WINDOW_RANK; axis++)
    output->dims[position(attrs->format, axis)] = dims[axis];
  return TF_OK;
}

/* A max pooling goes across pixels or across channels, and its kernel ignores the other strides.
 * TensorFlow's shape function does not, and so contradicts it. */
static void drop_ignored_strides(window_attrs *attrs) {
  bool across_channels = attrs->sizes[WINDOW_CHANNELS] > 1;
  for (int axis = WINDOW_HEIGHT; axis <= WINDOW_CHANNELS; axis++)
    if ((axis == WINDOW_CHANNELS) != across_channels && attrs->sizes[axis] == 1 &&
        attrs->strides[axis] > 1)
      attrs->strides[axis] = 1;
}

static void window_infer(TF_ShapeInferenceContext *context, window_op op, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  window_attrs attrs;
  window_geometry geometry;
  shape_buffer output;
  if (read_attrs(&context->attrs, op, false, &attrs, status) != TF_OK) return;
  if (op == WINDOW_MAX_POOL && attrs.format != WINDOW_NCHW_VECT_C) drop_ignored_strides(&attrs);
  if (window_rule(&attrs, &inputs, &geometry, &output, status) == TF_OK)
    rule_set_outputs(context, shape_of(&output), status);
}

static void infer_conv(TF_ShapeInferenceContext *context, TF_Status *status) {
  window_infer(context, WINDOW_CONV, status);
}

static void infer_depthwise_conv(TF_ShapeInferenceContext *context, TF_Status *status) {
  window_infer(context, WINDOW_DEPTHWISE_CONV, status);
}

static void infer_max_pool(TF_ShapeInferenceContext *context, TF_Status *status) {
  window_infer(context, WINDOW_MAX_POOL, status);
}

static void infer_avg_pool(TF_ShapeInferenceContext *context, TF_Status *status) {
  window_infer(context, WINDOW_AVG_POOL, status);
}

static void *create(TF_OpKernelConstruction *construction) {
  const window_op *op = construction->plan->code.data;
  window_attrs *attrs = kernel_new_state(construction, sizeof *attrs);
  if (attrs) window_read_attrs(&construction->attrs, *op, attrs, &construction->status);
  return attrs;
}

static void compute(void *state, TF_OpKernelContext *context) {
  const window_attrs *attrs = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  window_geometry geometry = {0};
  shape_buffer dims;
  if (window_rule(attrs, &inputs, &geometry, &dims, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
  if (!output || output->count == 0) return;
  if (!window_is_pooling(attrs->op) &&
      (context->inputs[0]->count == 0 || context->inputs[1]->count == 0))
    kernel_fill(context, output, NULL);
  else
    kernel_engines(context)->slide(context, attrs, &geometry);
}

#define SLIDES(op) \
  .code = {        \
      .create = create, .compute = compute, .destroy = mem_free, .data = &(const window_op){op}}

static const builtin_op ops[] = {
    OP("Conv2D", infer_conv, KERNEL(TYPES("T", ENGINE_NUMBERS), SLIDES(WINDOW_CONV))),
    OP("DepthwiseConv2dNative", infer_depthwise_conv,
       KERNEL(TYPES("T", DTYPES_FLOATING), SLIDES(WINDOW_DEPTHWISE_CONV))),
    OP("MaxPool", infer_max_pool, KERNEL(TYPES("T", ENGINE_NUMBERS), SLIDES(WINDOW_MAX_POOL))),
    OP("AvgPool", infer_avg_pool, KERNEL(TYPES("T", DTYPES_FLOATING), SLIDES(WINDOW_AVG_POOL))),
};

OP_TABLE(nn_window_ops, ops);
