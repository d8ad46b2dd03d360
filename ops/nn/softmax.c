/* Softmax and LogSoftmax, along the last axis. */
#include "ops/family.h"

static TF_Code softmax_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape_buffer_set(out, rule_shape(inputs, 0));
  return rule_rank_at_least(shape_of(out), 1, "the tensor of logits", status);
}

SHAPE_FUNCTION(infer_softmax, softmax_rule)

static void compute_softmax(void *takes_log, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (softmax_rule(&inputs, &result, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_forward_or_allocate_output(context, 0, shape_of(&result), 1);
  if (output && output->count > 0)
    kernel_engines(context)->softmax(context, *(const bool *)takes_log, output, context->inputs[0]);
}

#define SOFTMAX(name, takes_log)         \
  OP(name, infer_softmax,                \
     KERNEL(TYPES("T", DTYPES_FLOATING), \
            .code = {.compute = compute_softmax, .data = &(const bool){takes_log}}))

static const builtin_op ops[] = {
    SOFTMAX("Softmax", false),
    SOFTMAX("LogSoftmax", true),
};

OP_TABLE(nn_softmax_ops, ops);
