#include "attrs/rules.h"

TF_Code shape_buffer_set_rank(shape_buffer *buffer, int64_t rank, TF_Status *status) {
  if (rank > SHAPE_MAX_RANK)
    return status_invalid(status, "the result would have rank %lld, but the limit is %d",
                          (long long)rank, SHAPE_MAX_RANK);
  buffer->rank = shape_of_unknown_dims((int)rank, buffer->dims).rank;
  return TF_OK;
}

TF_Code shape_buffer_insert(shape_buffer *buffer, int axis, int64_t dim, TF_Status *status) {
  if (buffer->rank == SHAPE_UNKNOWN) return TF_OK;
  if (buffer->rank == SHAPE_MAX_RANK)
    return shape_buffer_set_rank(buffer, SHAPE_MAX_RANK + 1, status);
  for (int i = buffer->rank++; i > axis; i--) buffer->dims[i] = buffer->dims[i - 1];
  buffer->dims[axis] = dim;
  return TF_OK;
}

void shape_buffer_remove(shape_buffer *buffer, int axis) {
  if (buffer->rank == SHAPE_UNKNOWN) return;
  buffer->rank--;
  for (int i = axis; i < buffer->rank; i++) buffer->dims[i] = buffer->dims[i + 1];
}

void rule_refuse_rank(shape given, int least, int most, const char *what, TF_Status *status) {
  bool too_low = given.rank < least;
  const char *bound = least == most ? "" : too_low ? "at least " : "at most ";
  status_format(status, TF_INVALID_ARGUMENT, "%s has shape %s, but must have rank %s%d", what,
                SHAPE_STRING(given), bound, too_low ? least : most);
}

TF_Code rule_merge_shape(shape_buffer *merged, shape other, const char *what, TF_Status *status) {
  if (other.rank == SHAPE_UNKNOWN) return TF_OK;
  if (merged->rank == SHAPE_UNKNOWN) shape_buffer_set(merged, other);
  bool fits = merged->rank == other.rank;
  for (int i = 0; fits && i < other.rank; i++)
    fits = rule_merge_dim(&merged->dims[i], other.dims[i]);
  if (fits) return TF_OK;
  return status_invalid(status, "%s must have the same shape, but have %s and %s", what,
                        SHAPE_STRING(shape_of(merged)), SHAPE_STRING(other));
}

TF_Code rule_merge_inputs(const rule_inputs *inputs, const char *what, shape_buffer *out,
                          TF_Status *status) {
  out->rank = SHAPE_UNKNOWN;
  for (int i = 0; i < inputs->count; i++)
    STATUS_RETURN_IF_ERROR(rule_merge_shape(out, rule_shape(inputs, i), what, status));
  return TF_OK;
}

TF_Code rule_add_dims(int64_t a, int64_t b, int64_t *out, TF_Status *status) {
  if (a == SHAPE_UNKNOWN || b == SHAPE_UNKNOWN)
    *out = SHAPE_UNKNOWN;
  else if (__builtin_add_overflow(a, b, out))
    return status_invalid(status, "the size %lld + %lld does not fit int64", (long long)a,
                          (long long)b);
  return TF_OK;
}

TF_Code rule_multiply_dims(int64_t a, int64_t b, int64_t *out, TF_Status *status) {
  if (a == SHAPE_UNKNOWN || b == SHAPE_UNKNOWN)
    *out = a && b ? SHAPE_UNKNOWN : 0;
  else if (__builtin_mul_overflow(a, b, out))
    return status_invalid(status, "the size %lld * %lld does not fit int64", (long long)a,
                          (long long)b);
  return TF_OK;
}

TF_Code rule_count(shape given, int64_t *out, TF_Status *status) {
  *out = SHAPE_UNKNOWN;
  for (int i = 0; i < given.rank; i++)
    if (given.dims[i] == SHAPE_UNKNOWN) return TF_OK;
  return given.rank == SHAPE_UNKNOWN ? TF_OK : shape_count(given, out, status);
}

TF_Code rule_read_ints(const rule_inputs *inputs, int index, int least_rank, int most_rank,
                       const char *what, rule_ints *out, TF_Status *status) {
  *out = (rule_ints){.count = SHAPE_UNKNOWN};
  if (inputs->shapes) {
    shape given = inputs->shapes[index];
    STATUS_RETURN_IF_ERROR(rule_rank_between(given, least_rank, most_rank, what, status));
    STATUS_RETURN_IF_ERROR(rule_count(given, &out->count, status));
  }
  const TF_Tensor *value = rule_value(inputs, index);
  if (!value) return TF_OK;
  STATUS_RETURN_IF_ERROR(
      rule_rank_between(tensor_shape(value), least_rank, most_rank, what, status));
  if (!dtype_set_has(
          DTYPE_BIT(TF_INT8) | DTYPE_BIT(TF_INT16) | DTYPE_BIT(TF_INT32) | DTYPE_BIT(TF_INT64),
          value->dtype))
    return status_invalid(status, "%s is a tensor of %s, but must be of int32 or int64", what,
                          dtype_name(value->dtype));
  *out = (rule_ints){value->count, true, value->dtype, tensor_data(value)};
  return TF_OK;
}

TF_Code rule_read_shape(const rule_inputs *inputs, int index, int least_rank, const char *what,
                        shape_buffer *out, TF_Status *status) {
  rule_ints sizes;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, index, least_rank, 1, what, &sizes, status));
  if (!sizes.known || sizes.count > SHAPE_MAX_RANK)
    return shape_buffer_set_rank(out, sizes.count, status);
  out->rank = (int)sizes.count;
  for (int i = 0; i < out->rank; i++)
    if ((out->dims[i] = rule_int_at(&sizes, i)) < SHAPE_UNKNOWN)
      return status_invalid(status, "%s[%d] is %lld, which is no size", what, i,
                            (long long)out->dims[i]);
  return TF_OK;
}

TF_Code rule_read_int(const rule_inputs *inputs, int index, int most_rank, const char *what,
                      rule_int *out, TF_Status *status) {
  rule_ints ints;
  *out = (rule_int){0};
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, index, 0, most_rank, what, &ints, status));
  if (ints.count != 1 && ints.count != SHAPE_UNKNOWN)
    return status_invalid(status, "%s has %lld elements, but must have one", what,
                          (long long)ints.count);
  if (ints.known) *out = (rule_int){rule_int_at(&ints, 0), true};
  return TF_OK;
}

TF_Code rule_attr_int(const attr_set *attrs, const char *name, int64_t *out, TF_Status *status) {
  attr_value value;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_INT, false, &value, status));
  *out = value.bits;
  return TF_OK;
}

TF_Code rule_attr_bool(const attr_set *attrs, const char *name, bool *out, TF_Status *status) {
  attr_value value;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_BOOL, false, &value, status));
  *out = value.bits;
  return TF_OK;
}

TF_Code rule_attr_float(const attr_set *attrs, const char *name, float *out, TF_Status *status) {
  attr_value value;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_FLOAT, false, &value, status));
  *out = attr_as_float(value);
  return TF_OK;
}

TF_DataType rule_attr_type(const attr_set *attrs, const char *name) {
  const attr_value *value = attr_set_lookup(attrs, name);
  if (!value || value->kind != ATTR_TYPE || !dtype_is_valid(attr_as_type(*value)))
    return DTYPE_NONE;
  return attr_as_type(*value);
}

TF_Code rule_set_outputs(TF_ShapeInferenceContext *context, shape value, TF_Status *status) {
  if (context->output_count == 0) return TF_OK;
  STATUS_RETURN_IF_ERROR(shape_inference_set_output(context, 0, value, status));
  for (int i = 1; i < context->output_count; i++) context->outputs[i] = context->outputs[0];
  return TF_OK;
}

void rule_infer_scalar(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_set_outputs(context, (shape){0}, status);
}

void rule_infer_unknown(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_set_outputs(context, SHAPE_OF_UNKNOWN_RANK, status);
}

void rule_infer_unchanged(TF_ShapeInferenceContext *context, TF_Status *status) {
  for (int i = 0; i < context->output_count; i++)
    if (shape_inference_set_output(context, i, context->inputs[i], status) != TF_OK) return;
}

void rule_infer(TF_ShapeInferenceContext *context, shape_rule rule, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  if (rule(&inputs, &result, status) == TF_OK) rule_set_outputs(context, shape_of(&result), status);
}
