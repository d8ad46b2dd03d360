/* The ops that pass their input on if it is as it should be, and else fail the run. */
#include <math.h>

#include "ops/array/metadata.h"
#include "ops/elements.h"

static TF_Code ensure_rule(shape input, attr_value wanted, shape_buffer *out, TF_Status *status) {
  shape_buffer_set(out, input);
  if (rule_merge_shape(out, attr_as_shape(wanted), "", NULL) == TF_OK) return TF_OK;
  return status_invalid(status, "the input has shape %s, but must have %s", SHAPE_STRING(input),
                        SHAPE_STRING(attr_as_shape(wanted)));
}

static void infer_ensure_shape(TF_ShapeInferenceContext *context, TF_Status *status) {
  attr_value wanted;
  shape_buffer result;
  if (attr_set_get(&context->attrs, "shape", ATTR_SHAPE, false, &wanted, status) == TF_OK &&
      ensure_rule(context->inputs[0], wanted, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_ensure_shape(void *wanted, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  shape_buffer result;
  if (ensure_rule(tensor_shape(input), *(attr_value *)wanted, &result, &context->status) == TF_OK)
    kernel_share_output(context, 0, input);
}

/* Adding one to an exponent of all ones carries into the sign bit. */
static ALWAYS_INLINE bool all_are_finite(const TF_Tensor *tensor, TF_DataType dtype, size_t size) {
  const void *data = tensor_data(tensor);
  uint64_t exponent = infinity_bits(dtype), one = exponent & -exponent, carries = 0;
  for (int64_t i = 0; i < tensor->count; i++) carries |= (bits_at(data, i, size) & exponent) + one;
  return carries >> (8 * size - 1) == 0;
}

static void compute_check_numerics(void *state, TF_OpKernelContext *context) {
  const attr_value *message = state;
  const TF_Tensor *input = context->inputs[0];
  if (input->dtype == TF_FLOAT ? all_are_finite(input, TF_FLOAT, sizeof(float))
                               : all_are_finite(input, input->dtype, dtype_size(input->dtype))) {
    kernel_share_output(context, 0, input);
    return;
  }
  int64_t first = -1;
  bool has_nan = false, has_infinity = false;
  for (int64_t i = input->count - 1; i >= 0; i--) {
    double value = real_at(input->dtype, tensor_data(input), i);
    has_nan |= isnan(value) != 0;
    has_infinity |= isinf(value) != 0;
    if (!isfinite(value)) first = i;
  }
  const char *label = attr_bytes(*message);
  bool is_plain = true;
  for (const char *at = label; *at; at++) is_plain &= (unsigned char)*at >= ' ' && *at != 0x7f;
  /* Callers match on their message, and on "Tensor had NaN values". */
  status_format(&context->status, TF_INVALID_ARGUMENT,
                "%s : Tensor had %s%s%s values, the first at element %lld",
                is_plain ? label : QUOTED(label), has_infinity ? "Inf" : "",
                has_infinity && has_nan ? " and " : "", has_nan ? "NaN" : "", (long long)first);
}

#define CHECKS_NUMERICS                              \
  KERNEL(.devices = ON_CPU, ANY_TYPE("T"),           \
         .code = {.create = kernel_keep_attr,        \
                  .compute = compute_check_numerics, \
                  .destroy = mem_free,               \
                  .data = "message",                 \
                  .is_disposable = true})

static const builtin_op ops[] = {
    OP_WITH_TRAITS("EnsureShape", OP_RESHAPES | OP_COMPUTES_SHAPES, infer_ensure_shape,
                   METADATA_KERNELS("T", METADATA_TYPES | DTYPES_BOXED,
                                    KERNEL_MOVES_WITH(compute_ensure_shape, "shape"))),
    OP_WITH_TRAITS("CheckNumerics", OP_CHANGES_NO_STATE, rule_infer_unchanged, CHECKS_NUMERICS),
    OP_WITH_TRAITS("CheckNumericsV2", OP_CHANGES_NO_STATE, rule_infer_unchanged, CHECKS_NUMERICS),
};

OP_TABLE(array_checks_ops, ops);
