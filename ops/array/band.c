/* MatrixBandPart. As in TensorFlow, its shape function checks nothing. */
#include "ops/array/fill.h"
#include "ops/family.h"

static TF_Code read_band_width(const rule_inputs *inputs, int index, int64_t most, const char *what,
                               int64_t *out, TF_Status *status) {
  rule_int width;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, index, 0, what, &width, status));
  if (width.value > most)
    return status_invalid(status, "%s is %lld, but must be negative or at most %lld", what,
                          (long long)width.value, (long long)most);
  *out = width.value < 0 ? most : width.value;
  return TF_OK;
}

static TF_Code band_rule(const rule_inputs *inputs, band_widths *out, TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(input, 2, "input", status));
  STATUS_RETURN_IF_ERROR(
      read_band_width(inputs, 1, rule_dim(input, -2), "num_lower", &out->lower, status));
  return read_band_width(inputs, 2, rule_dim(input, -1), "num_upper", &out->upper, status);
}

static void compute_band_part(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  shape dims = tensor_shape(input);
  rule_inputs inputs = kernel_rule_inputs(context);
  band_widths widths;
  if (band_rule(&inputs, &widths, &context->status) != TF_OK) return;
  if (input->count == 0 ||
      (widths.lower >= rule_dim(dims, -2) - 1 && widths.upper >= rule_dim(dims, -1) - 1)) {
    kernel_share_output(context, 0, input);
    return;
  }
  TF_Tensor *output =
      kernel_forward_or_allocate_output(context, 0, dims, !dtype_is_boxed(input->dtype));
  if (output) kernel_engines(context)->keep_band(context, output, input, widths);
}

static const builtin_op ops[] = {
    OP("MatrixBandPart", rule_infer_unchanged,
       KERNEL(TYPES("T", DTYPES_WITH_ZERO), .host_memory = {"num_lower", "num_upper"},
              KERNEL_MOVES(compute_band_part))),
};

OP_TABLE(array_band_ops, ops);
