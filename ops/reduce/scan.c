/* Cumsum. As in TensorFlow, its shape function checks nothing. */
#include "ops/family.h"

static TF_Code scan_rule(const rule_inputs *inputs, int *axis, TF_Status *status) {
  rule_int given;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 1, 0, "the axis", &given, status));
  return rule_axis(given.value, rule_shape(inputs, 0).rank, "the axis", axis, status);
}

static void *create_cumsum(TF_OpKernelConstruction *construction) {
  scan how = {kernel_attr(construction, "exclusive").bits,
              kernel_attr(construction, "reverse").bits};
  return construction->plan->code.engines->scan_new(construction, how);
}

static void compute_cumsum(void *how, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  int axis;
  if (scan_rule(&inputs, &axis, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_forward_or_allocate_output(context, 0, tensor_shape(input), 1);
  if (output && output->count > 0) kernel_engines(context)->scan(context, how, output, input, axis);
}

static const builtin_op ops[] = {
    OP("Cumsum", rule_infer_unchanged,
       KERNEL(TYPES("T", ENGINE_NUMBERS), .index_attr = "Tidx", .host_memory = {"axis"},
              .code = {.create = create_cumsum, .compute = compute_cumsum, .destroy = mem_free})),
};

OP_TABLE(reduce_scan_ops, ops);
