/* Cumsum and its kin. As in TensorFlow, their shape function checks nothing. */
#include "ops/family.h"
#include "ops/numbers.h"

static TF_Code scan_rule(const rule_inputs *inputs, int *axis, TF_Status *status) {
  rule_int given;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 1, 0, "the axis", &given, status));
  return rule_axis(given.value, rule_shape(inputs, 0).rank, "the axis", axis, status);
}

static void *create_scan(TF_OpKernelConstruction *construction) {
  scan how = {*(const scan_op *)construction->plan->code.data,
              kernel_attr(construction, "exclusive").bits,
              kernel_attr(construction, "reverse").bits};
  return construction->plan->code.engines->scan_new(construction, how);
}

static void compute_scan(void *how, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  int axis;
  if (scan_rule(&inputs, &axis, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_forward_or_allocate_output(context, 0, tensor_shape(input), 1);
  if (output && output->count > 0) kernel_engines(context)->scan(context, how, output, input, axis);
}

#define SCAN(name, op, ...)                                                                        \
  OP(name, rule_infer_unchanged,                                                                   \
     KERNEL(TYPES("T", COMPUTABLE(DTYPES_NUMBERS)), .index_attr = "Tidx", .host_memory = {"axis"}, \
            .code = {.create = create_scan,                                                        \
                     .compute = compute_scan,                                                      \
                     .destroy = mem_free,                                                          \
                     .data = &(const scan_op){op}},                                                \
            __VA_ARGS__))

static const builtin_op ops[] = {
    SCAN("Cumsum", SCAN_SUM, .devices = ON_CPU | ON_GPU),
    SCAN("Cumprod", SCAN_PRODUCT, .devices = ON_CPU),
    SCAN("CumulativeLogsumexp", SCAN_LOG_SUM_EXP, .devices = ON_CPU),
};

OP_TABLE(reduce_scan_ops, ops);
