/* The ops that give a stateless op its key, counter and algorithm: from a seed, or from the
 * variable of a tf.random.Generator. */
#include "ops/random/source.h"
#include "runtime/resource/variable.h"

static const shape key_shape = {1, (const int64_t[]){1}}, counter_shape = {1, (const int64_t[]){2}};

static void infer_key_counter(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  if (random_source_rule(RANDOM_SEED, &inputs, 0, status) == TF_OK &&
      rule_set_outputs(context, (shape){0}, status) == TF_OK &&
      shape_inference_set_output(context, 0, key_shape, status) == TF_OK)
    shape_inference_set_output(context, 1, counter_shape, status);
}

/* It is the last output. */
static void compute_algorithm(void *state UNUSED, TF_OpKernelContext *context) {
  kernel_output_integers(context, context->plan->output_count - 1, (shape){0},
                         &(int64_t){RANDOM_PHILOX});
}

static void compute_key_counter(void *state, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  philox stream;
  if (random_source_rule(RANDOM_SEED, &inputs, 0, &context->status) != TF_OK ||
      !random_stream(RANDOM_SEED, state, context, 0, 0, &stream))
    return;
  TF_Tensor *key = kernel_allocate_output(context, 0, key_shape);
  TF_Tensor *counter = key ? kernel_allocate_output(context, 1, counter_shape) : NULL;
  if (!counter) return;
  memcpy(tensor_data(key), &stream.key, sizeof stream.key);
  memcpy(tensor_data(counter), &stream.counter, sizeof stream.counter);
  if (context->plan->output_count > 2) compute_algorithm(state, context);
}

/* A generator's variable starts with the two halves of the counter, and the key. */
enum { GENERATOR_WORDS = 3 };
static const shape generator_shape = {1, (const int64_t[]){GENERATOR_WORDS}};

static TF_Code skip_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape_buffer_set(out, generator_shape);
  if (random_algorithm_rule(inputs, 1, status) != TF_OK) {
    /* TensorFlow knows ThreeFry, but has it only under XLA. */
    enum { THREEFRY = 2 };
    rule_int algorithm;
    rule_read_int(inputs, 1, 0, "alg", &algorithm, NULL);
    return status_recode(status,
                         algorithm.value == THREEFRY ? TF_UNIMPLEMENTED : TF_INVALID_ARGUMENT);
  }
  return rule_rank(rule_shape(inputs, 2), 0, "delta", status);
}
SHAPE_FUNCTION(infer_skip, skip_rule)

/* The variable may be on any device, so its value goes to the host and back. */
static TF_Code skip(variable *generator, uint64_t numbers, TF_Tensor *before, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(variable_check_value(generator, TF_INT64, TF_INVALID_ARGUMENT, status));
  if (generator->value.rank != 1 || generator->value.count < GENERATOR_WORDS)
    return status_invalid(status, "the generator's state has shape %s, but must have shape [%d]",
                          SHAPE_STRING(tensor_shape(&generator->value)), GENERATOR_WORDS);
  TF_Code code;
  TF_Tensor value = {0}, after = {0}, placed = {0};
  tensor_layout layout = tensor_layout_of(&generator->value);
  STATUS_TRY(device_transfer(NULL, &value, &generator->value, status));
  STATUS_TRY(tensor_init_host(&after, &layout, status));
  if (before) memcpy(tensor_data(before), tensor_data(&value), tensor_bytes(before));
  __uint128_t counter;
  memcpy(&counter, tensor_data(&value), sizeof counter);
  counter += (uint64_t)(numbers * RANDOM_BLOCKS_PER_NUMBER);
  memcpy(tensor_data(&after), tensor_data(&value), layout.bytes);
  memcpy(tensor_data(&after), &counter, sizeof counter);
  STATUS_TRY(device_transfer(device_memory(generator->device), &placed, &after, status));
  variable_replace(generator, &placed);
done:
  tensor_clear(&value);
  tensor_clear(&after);
  return code;
}

static void compute_skip(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (skip_rule(&inputs, &result, &context->status) != TF_OK) return;
  TF_Tensor *before = NULL;
  if (context->plan->output_count > 0) {
    before = kernel_allocate_output(context, 0, shape_of(&result));
    if (!before) return;
  }
  variable_access access;
  if (variable_lock(context, 0, &access, &context->status) != TF_OK) return;
  skip(access.variable, *(const uint64_t *)tensor_data(context->inputs[2]), before,
       &context->status);
  variable_unlock(access);
}

#define KEY_COUNTER \
  KERNEL(.devices = ON_CPU, .code = {.require = philox_require, .compute = compute_key_counter})
#define SKIP_CODE \
  .code = {.compute = compute_skip, .ignores_float_mode = true, .is_disposable = true}
#define SKIP(...)                       \
  KERNEL(.devices = ON_CPU, SKIP_CODE), \
      KERNEL(.devices = ON_DEFAULT, .host_memory = {__VA_ARGS__}, SKIP_CODE)

static const builtin_op ops[] = {
    OP_WITH_TRAITS(
        "StatelessRandomGetAlg", OP_CHANGES_NO_STATE, rule_infer_scalar,
        KERNEL(.devices = ON_CPU, .code = {.compute = compute_algorithm, .is_disposable = true})),
    OP("StatelessRandomGetKeyCounter", infer_key_counter, KEY_COUNTER),
    OP("StatelessRandomGetKeyCounterAlg", infer_key_counter, KEY_COUNTER),
    OP("RngReadAndSkip", infer_skip, SKIP("alg", "delta", "value")),
    OP("RngSkip", infer_skip, SKIP("algorithm", "delta")),
};

OP_TABLE(random_keys_ops, ops);
