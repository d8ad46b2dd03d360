/* The geometry of a window that slides over images or volumes. */
#include "ops/nn/window.h"

/* A window a little larger than its input gives a kernel an empty result, as in TensorFlow, whose
 * shape functions refuse it. */
static TF_Code measure_axis(const window_attrs *attrs, int axis, int64_t input, int64_t taps,
                            bool for_kernel, window_axis *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(window_check_positive(attrs->strides, axis, axis, "strides", status));
  STATUS_RETURN_IF_ERROR(window_check_positive(attrs->dilations, axis, axis, "dilations", status));
  int64_t stride = attrs->strides[axis], dilation = attrs->dilations[axis];
  *out = (window_axis){input, SHAPE_UNKNOWN, taps, stride, dilation, attrs->pads[axis][0]};
  if (window_is_pooling(attrs->op) && taps < 0)
    return window_check_positive(attrs->sizes, axis, axis, "ksize", status);
  if (taps == 0 && dilation > 1 && attrs->padding != WINDOW_SAME &&
      !(for_kernel && attrs->op == WINDOW_CONV))
    return status_invalid(status, "a filter whose %s is 0 cannot be dilated",
                          window_axis_names[axis]);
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
                          window_axis_names[axis]);
  int64_t extent = reach + 1;
  if (attrs->padding == WINDOW_SAME) {
    int64_t missing = (out->output - 1) * stride + extent - input;
    out->before = missing > 0 ? missing / 2 : 0;
    return TF_OK;
  }
  out->output = (padded - extent + stride) / stride;
  if (for_kernel ? out->output >= 0 : padded >= extent) return TF_OK;
  return status_invalid(status, "the window spans %lld, but the input's %s is %lld with padding",
                        (long long)extent, window_axis_names[axis], (long long)padded);
}

/* As in TensorFlow, a kernel asks less of the filter if it has no pixels to read or write. */
static TF_Code measure_conv_channels(shape filter, bool for_kernel, window_geometry *out,
                                     TF_Status *status) {
  bool is_idle = for_kernel && !(out->batch && out->channels && out->z.input && out->y.input &&
                                 out->x.input && out->z.output && out->y.output && out->x.output);
  int64_t depth = rule_dim(filter, -2);
  out->output_channels = rule_dim(filter, -1);
  if (depth == 0 || (for_kernel && !is_idle && out->output_channels > 0 &&
                     !(out->z.taps && out->y.taps && out->x.taps)))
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
    if (!rule_merge_dim(&out->channels, rule_dim(filter, -2)))
      return status_invalid(status, "the input has %lld channels, but filter %s is for %lld",
                            (long long)out->channels, SHAPE_STRING(filter),
                            (long long)rule_dim(filter, -2));
    out->groups = out->channels;
    return rule_multiply_dims(out->channels, rule_dim(filter, -1), &out->output_channels, status);
  }
  int64_t size = attrs->sizes[WINDOW_CHANNELS];
  if (attrs->op == WINDOW_MAX_POOL && !for_kernel && attrs->rank == WINDOW_IMAGES) {
    window_axis across;
    STATUS_RETURN_IF_ERROR(
        measure_axis(attrs, WINDOW_CHANNELS, out->channels, size, false, &across, status));
    out->output_channels = across.output;
  } else if (attrs->op == WINDOW_MAX_POOL && size > 1) {
    if (out->channels % size != 0)
      return status_set(status, TF_UNIMPLEMENTED,
                        "the input's %lld channels do not divide into windows of %lld",
                        (long long)out->channels, (long long)size);
    out->output_channels = out->channels / size;
  }
  return TF_OK;
}

TF_Code window_rule(const window_attrs *attrs, shape images, shape filter, bool for_kernel,
                    window_geometry *geometry, shape_buffer *output, TF_Status *status) {
  bool packed = attrs->format == WINDOW_NCHW_VECT_C, is_pooling = window_is_pooling(attrs->op);
  STATUS_RETURN_IF_ERROR(rule_rank(images, attrs->rank + packed, "the input", status));
  if (!is_pooling) STATUS_RETURN_IF_ERROR(rule_rank(filter, attrs->rank, "the filter", status));
  int64_t channels, lanes = packed ? rule_dim(images, -1) : 1;
  if (packed && lanes != 4 && lanes != 32)
    return status_invalid(status, "the input is %s, but must end in 4 or 32 for 'NCHW_VECT_C'",
                          SHAPE_STRING(images));
  int channels_at = window_position(attrs, WINDOW_CHANNELS);
  STATUS_RETURN_IF_ERROR(
      rule_multiply_dims(rule_dim(images, channels_at), lanes, &channels, status));

  *geometry = (window_geometry){.batch = rule_dim(images, 0),
                                .z = WINDOW_UNIT_AXIS,
                                .channels = channels,
                                .output_channels = channels,
                                .groups = 1};
  window_axis *axes[] = {
      [WINDOW_DEPTH] = &geometry->z, [WINDOW_HEIGHT] = &geometry->y, [WINDOW_WIDTH] = &geometry->x};
  int first = attrs->rank == WINDOW_VOLUMES ? WINDOW_DEPTH : WINDOW_HEIGHT;
  for (int axis = first; axis <= WINDOW_WIDTH; axis++) {
    int position = window_position(attrs, axis);
    int64_t input = rule_dim(images, position);
    int64_t taps = is_pooling ? attrs->sizes[axis] : rule_dim(filter, axis - first);
    if (for_kernel && attrs->sizes[WINDOW_CHANNELS] > 1)
      *axes[axis] = (window_axis){input, input, 1, 1, 1, 0};
    else
      STATUS_RETURN_IF_ERROR(
          measure_axis(attrs, axis, input, taps, for_kernel, axes[axis], status));
    output->dims[position] = axes[axis]->output;
  }
  STATUS_RETURN_IF_ERROR(measure_channels(attrs, filter, for_kernel, geometry, status));
  channels = geometry->output_channels;
  output->rank = attrs->rank + packed;
  output->dims[0] = geometry->batch;
  output->dims[channels_at] = channels > 0 ? channels / lanes : channels;
  output->dims[attrs->rank] = lanes;
  return TF_OK;
}
