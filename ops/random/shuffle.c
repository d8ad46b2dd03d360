/* RandomShuffle and StatelessShuffle put a tensor's rows in a random order. */
#include "ops/random/source.h"
#include "ops/sparse/rows.h"

static void infer(TF_ShapeInferenceContext *context, random_source source, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  if (random_source_rule(source, &inputs, 1, status) == TF_OK)
    rule_set_outputs(context, context->inputs[0], status);
}

static void compute(void *state, TF_OpKernelContext *context, random_source source) {
  rule_inputs inputs = kernel_rule_inputs(context);
  if (random_source_rule(source, &inputs, 1, &context->status) != TF_OK) return;
  const TF_Tensor *input = context->inputs[0];
  if (input->count <= 1 || tensor_dims(input)[0] <= 1) {
    kernel_share_output(context, 0, input);
    return;
  }
  int64_t rows = tensor_dims(input)[0];
  TF_Tensor *output = kernel_allocate_output(context, 0, tensor_shape(input));
  philox_reader reader = {0};
  uint64_t blocks = (uint64_t)(rows - 1 + PHILOX_BLOCK_WORDS - 1) / PHILOX_BLOCK_WORDS;
  if (!output || !random_stream(source, state, context, 1, blocks, &reader.stream)) return;
  workspace space = {.context = context};
  int64_t *order = workspace_take(&space, rows, sizeof *order);
  if (!order) return;
  for (int64_t i = 0; i < rows; i++) order[i] = i;
  /* Fisher and Yates: each place takes one of the rows that are left. */
  for (int64_t i = 0; i < rows - 1; i++) {
    uint64_t word = philox_read(&reader), left = (uint64_t)(rows - i);
    int64_t other = i + (int64_t)(word < left ? word : (uint32_t)word % (uint32_t)left);
    int64_t taken = order[other];
    order[other] = order[i];
    order[i] = taken;
  }
  rows_gather(context, output, input, order, rows, input->count / rows);
  workspace_release(&space);
}

RANDOM_FORM(stateful, infer, compute, RANDOM_STATEFUL)
RANDOM_FORM(stateless, infer, compute, RANDOM_KEY_COUNTER_ALG)

static const builtin_op ops[] = {
    OP("RandomShuffle", stateful_infer, KERNEL(ANY_TYPE("T"), RANDOM_CODE(stateful_compute))),
    OP("StatelessShuffle", stateless_infer, KERNEL(ANY_TYPE("T"), RANDOM_CODE(stateless_compute))),
};

OP_TABLE(random_shuffle_ops, ops);
