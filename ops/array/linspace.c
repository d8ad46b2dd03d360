/* LinSpace: evenly spaced numbers, with both ends included. */
#include "ops/family.h"

static TF_Code linspace_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  rule_int count;
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 0), 0, "start", status));
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 1), 0, "stop", status));
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 2, 0, "num", &count, status));
  if (count.known && count.value < 1)
    return status_invalid(status, "num is %lld, but must be at least 1", (long long)count.value);
  out->rank = 1;
  out->dims[0] = count.known ? count.value : SHAPE_UNKNOWN;
  return TF_OK;
}

SHAPE_FUNCTION(infer_linspace, linspace_rule)

/* The ends are copied, so that they are exact. */
static void compute_linspace(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, linspace_rule);
  if (!output) return;
  const void *start = tensor_data(context->inputs[0]), *stop = tensor_data(context->inputs[1]);
  int64_t last = output->count - 1;
  size_t size = dtype_size(output->dtype);
  if (last > 1) {
    float narrow_step;
    double wide_step;
    void *step = output->dtype == TF_FLOAT ? (void *)&narrow_step : &wide_step;
    if (output->dtype == TF_FLOAT)
      narrow_step = (*(const float *)stop - *(const float *)start) / (float)last;
    else
      wide_step = (*(const double *)stop - *(const double *)start) / (double)last;
    kernel_engines(context)->range(context, output, start, step);
  }
  memcpy((char *)tensor_data(output) + (size_t)last * size, stop, size);
  memcpy(tensor_data(output), start, size);
}

static const builtin_op ops[] = {
    OP("LinSpace", infer_linspace,
       KERNEL(.devices = ON_CPU, TYPES("T", DTYPE_BIT(TF_FLOAT) | DTYPE_BIT(TF_DOUBLE)),
              .index_attr = "Tidx", .code = {.compute = compute_linspace})),
};

OP_TABLE(array_linspace_ops, ops);
