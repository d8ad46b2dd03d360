/* DecodeRaw and DecodePaddedRaw, which read a string's bytes as a row of numbers. */
#include "ops/numbers.h"
#include "ops/string/strings.h"

/* Each string fills the start of its row, and zeros the rest. The host is little-endian. */
static void copy_rows(const TF_Tensor *input, TF_Tensor *output, const attr_value *little_endian) {
  char *bytes = tensor_data(output);
  size_t size = tensor_bytes(output), row_size = size / (size_t)input->count;
  for (int64_t i = 0; i < input->count; i++) {
    TF_StringView string = string_at(input, i);
    size_t taken = string.len < row_size ? string.len : row_size;
    char *row = bytes + (size_t)i * row_size;
    if (taken > 0) memcpy(row, string.data, taken);
    memset(row + taken, 0, row_size - taken);
  }
  /* Other kernels count on a bool being 0 or 1. */
  for (size_t i = 0; output->dtype == TF_BOOL && i < size; i++) bytes[i] = (char)(bytes[i] != 0);
  if (little_endian->bits) return;
  size_t number_size = dtype_size(dtype_of_part(output->dtype));
  for (char *number = bytes; number < bytes + size; number += number_size) {
    for (char *low = number, *high = number + number_size - 1; low < high; low++, high--) {
      char byte = *low;
      *low = *high;
      *high = byte;
    }
  }
}

/* The input's shape, and then the numbers in `length` bytes. That and `dtype` may be unknown. */
static TF_Code rule_rows(shape input, int64_t length, TF_DataType dtype, shape_buffer *out,
                         TF_Status *status) {
  int64_t count = SHAPE_UNKNOWN;
  if (length != SHAPE_UNKNOWN && dtype != DTYPE_NONE) {
    count = length / (int64_t)dtype_size(dtype);
    if (count * (int64_t)dtype_size(dtype) != length)
      return status_invalid(status, "the length %lld is not a multiple of %zu, the size of %s",
                            (long long)length, dtype_size(dtype), dtype_name(dtype));
  }
  shape_buffer_set(out, input);
  return shape_buffer_insert(out, input.rank, count, status);
}

static void decode(TF_OpKernelContext *context, int64_t length, const attr_value *little_endian) {
  const TF_Tensor *input = context->inputs[0];
  shape_buffer result;
  if (rule_rows(tensor_shape(input), length, context->plan->outputs[0].dtype, &result,
                &context->status) != TF_OK)
    return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (output && output->count > 0) copy_rows(input, output, little_endian);
}

static TF_Code rule_raw(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return rule_rows(rule_shape(inputs, 0), SHAPE_UNKNOWN, DTYPE_NONE, out, status);
}

SHAPE_FUNCTION(infer_raw, rule_raw)

static void compute_raw(void *little_endian, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  size_t length = input->count > 0 ? string_at(input, 0).len : 0;
  for (int64_t i = 1; i < input->count; i++) {
    if (string_at(input, i).len == length) continue;
    status_format(&context->status, TF_INVALID_ARGUMENT,
                  "element %lld has %zu bytes, but must have %zu like the first", (long long)i,
                  string_at(input, i).len, length);
    return;
  }
  decode(context, (int64_t)length, little_endian);
}

static TF_Code read_fixed_length(rule_inputs inputs, int64_t *out, TF_Status *status) {
  rule_int length;
  STATUS_RETURN_IF_ERROR(rule_read_int(&inputs, 1, 0, "fixed_length", &length, status));
  *out = length.known ? length.value : SHAPE_UNKNOWN;
  if (!length.known || length.value > 0) return TF_OK;
  return status_invalid(status, "fixed_length is %lld, but must be positive",
                        (long long)length.value);
}

static void infer_padded(TF_ShapeInferenceContext *context, TF_Status *status) {
  int64_t length;
  shape_buffer result;
  attr_value type;
  if (attr_set_get(&context->attrs, "out_type", ATTR_TYPE, false, &type, status) == TF_OK &&
      read_fixed_length(rule_inputs_of_inference(context), &length, status) == TF_OK &&
      rule_rows(context->inputs[0], length, rule_attr_type(&context->attrs, "out_type"), &result,
                status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_padded(void *little_endian, TF_OpKernelContext *context) {
  int64_t length;
  if (read_fixed_length(kernel_rule_inputs(context), &length, &context->status) == TF_OK)
    decode(context, length, little_endian);
}

static const builtin_op ops[] = {
    OP("DecodeRaw", infer_raw,
       KERNEL(.devices = ON_CPU, ANY_TYPE("out_type"),
              KERNEL_MOVES_WITH(compute_raw, "little_endian"))),
    OP("DecodePaddedRaw", infer_padded,
       KERNEL(.devices = ON_CPU, TYPES("out_type", DTYPES_ALL & ~DTYPE_BIT(TF_HALF)),
              KERNEL_MOVES_WITH(compute_padded, "little_endian"))),
};

OP_TABLE(string_raw_ops, ops);
