/* The ops that fill a given shape with random numbers. Their inputs are that shape, those of the
 * source and, for a range of integers, its bounds. */
#include "ops/random/distributions.h"
#include "ops/random/source.h"

static TF_Code numbers_rule(const rule_inputs *inputs, random_source source,
                            random_distribution distribution, shape_buffer *out, rule_int bounds[2],
                            TF_Status *status) {
  STATUS_RETURN_IF_ERROR(random_source_rule(source, inputs, 1, status));
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 0, 1, "shape", out, status));
  if (distribution != RANDOM_RANGE) return TF_OK;
  int first = 1 + (int)source;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, first, 0, "minval", &bounds[0], status));
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, first + 1, 0, "maxval", &bounds[1], status));
  int64_t count;
  STATUS_RETURN_IF_ERROR(rule_count(shape_of(out), &count, status));
  if (count > 0 && bounds[0].known && bounds[1].known && bounds[0].value >= bounds[1].value)
    return status_invalid(status, "minval is %lld, but must be less than maxval, which is %lld",
                          (long long)bounds[0].value, (long long)bounds[1].value);
  return TF_OK;
}

static void infer(TF_ShapeInferenceContext *context, random_source source,
                  random_distribution distribution, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  rule_int bounds[2];
  if (random_seed_type_rule(rule_attr_type(&context->attrs, "Tseed"), status) == TF_OK &&
      numbers_rule(&inputs, source, distribution, &result, bounds, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute(void *state, TF_OpKernelContext *context, random_source source,
                    random_distribution distribution) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  rule_int bounds[2] = {0};
  if (numbers_rule(&inputs, source, distribution, &result, bounds, &context->status) != TF_OK)
    return;
  random_fill fill = {.distribution = distribution,
                      .least = (uint64_t)bounds[0].value,
                      .range = (uint64_t)bounds[1].value - (uint64_t)bounds[0].value,
                      .output = kernel_allocate_output(context, 0, shape_of(&result))};
  if (fill.output &&
      random_stream(source, state, context, 1,
                    (uint64_t)fill.output->count * RANDOM_BLOCKS_PER_NUMBER, &fill.stream))
    random_fill_run(context, &fill);
}

#define STATELESS_FORMS(name, distribution)                              \
  RANDOM_FORM(name##_of_seed, infer, compute, RANDOM_SEED, distribution) \
  RANDOM_FORM(name##_of_key, infer, compute, RANDOM_KEY_COUNTER_ALG, distribution)
#define ALL_FORMS(name, distribution)                              \
  RANDOM_FORM(name, infer, compute, RANDOM_STATEFUL, distribution) \
  STATELESS_FORMS(name, distribution)

ALL_FORMS(uniform, RANDOM_UNIFORM)
ALL_FORMS(normal, RANDOM_NORMAL)
ALL_FORMS(truncated, RANDOM_TRUNCATED_NORMAL)
ALL_FORMS(range, RANDOM_RANGE)
STATELESS_FORMS(bits, RANDOM_BITS)

#define FORM(name, attr, types) KERNEL(TYPES(attr, types), RANDOM_CODE(name##_compute))
#define FLOATS(name) FORM(name, "dtype", DTYPES_FLOATING)
#define SIGNED (DTYPE_BIT(TF_INT32) | DTYPE_BIT(TF_INT64))

static const builtin_op ops[] = {
    OP("RandomUniform", uniform_infer, FLOATS(uniform)),
    OP("StatelessRandomUniform", uniform_of_seed_infer, FLOATS(uniform_of_seed)),
    OP("StatelessRandomUniformV2", uniform_of_key_infer, FLOATS(uniform_of_key)),
    OP("RandomStandardNormal", normal_infer, FLOATS(normal)),
    OP("StatelessRandomNormal", normal_of_seed_infer, FLOATS(normal_of_seed)),
    OP("StatelessRandomNormalV2", normal_of_key_infer, FLOATS(normal_of_key)),
    OP("TruncatedNormal", truncated_infer, FLOATS(truncated)),
    OP("StatelessTruncatedNormal", truncated_of_seed_infer, FLOATS(truncated_of_seed)),
    OP("StatelessTruncatedNormalV2", truncated_of_key_infer, FLOATS(truncated_of_key)),
    OP("RandomUniformInt", range_infer, FORM(range, "Tout", SIGNED)),
    OP("StatelessRandomUniformInt", range_of_seed_infer, FORM(range_of_seed, "dtype", SIGNED)),
    OP("StatelessRandomUniformIntV2", range_of_key_infer, FORM(range_of_key, "dtype", SIGNED)),
    OP("StatelessRandomUniformFullInt", bits_of_seed_infer,
       FORM(bits_of_seed, "dtype", DTYPES_INTEGER)),
    OP("StatelessRandomUniformFullIntV2", bits_of_key_infer,
       FORM(bits_of_key, "dtype", DTYPES_INTEGER)),
};

OP_TABLE(random_numbers_ops, ops);
