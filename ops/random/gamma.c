/* The ops that draw from a gamma distribution, for each of some shape parameters alpha. */
#include <math.h>

#include "ops/host.h"
#include "ops/random/distributions.h"
#include "ops/random/source.h"
#include "ops/sparse/number.h"

/* The stateful op appends alpha's shape to the given one, and for the others that ends with it. */
static TF_Code gamma_rule(const rule_inputs *inputs, random_source source, shape_buffer *out,
                          TF_Status *status) {
  shape alpha = rule_shape(inputs, inputs->count - 1);
  STATUS_RETURN_IF_ERROR(random_source_rule(source, inputs, 1, status));
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 0, 1, "shape", out, status));
  if (source == RANDOM_STATEFUL) {
    if (alpha.rank == SHAPE_UNKNOWN) out->rank = SHAPE_UNKNOWN;
    for (int i = 0; out->rank != SHAPE_UNKNOWN && i < alpha.rank; i++)
      STATUS_RETURN_IF_ERROR(shape_buffer_insert(out, out->rank, alpha.dims[i], status));
    return TF_OK;
  }
  int64_t count;
  STATUS_RETURN_IF_ERROR(rule_count(shape_of(out), &count, status));
  if (count <= 0) return TF_OK;
  bool fits = alpha.rank <= out->rank;
  for (int i = 0; fits && i < alpha.rank; i++)
    fits = rule_merge_dim(&out->dims[out->rank - alpha.rank + i], alpha.dims[i]);
  if (fits) return TF_OK;
  return status_invalid(status, "shape is %s, but must end with the shape of alpha, %s",
                        SHAPE_STRING(shape_of(out)), SHAPE_STRING(alpha));
}

static void infer(TF_ShapeInferenceContext *context, random_source source, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  if (gamma_rule(&inputs, source, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

/* The two doubles of a block, which TensorFlow uses from the last to the first. */
typedef struct pair {
  bool is_normal;
  int unused;
  double values[2];
} pair;

static double take(pair *self, philox *stream) {
  if (self->unused == 0) {
    uint32_t block[PHILOX_BLOCK_WORDS];
    philox_generate(stream, block, 1);
    self->values[0] = philox_unit_double(block[0], block[1]);
    self->values[1] = philox_unit_double(block[2], block[3]);
    if (self->is_normal) random_normal_doubles(block, self->values);
    self->unused = 2;
  }
  return self->values[--self->unused];
}

/* The method of Marsaglia and Tsang, "A simple method for generating gamma variables" (2000), with
 * the letters of that paper. It would never end for an alpha of -2/3 or less, or for a NaN. */
static double draw_gamma(double alpha, philox stream) {
  pair normals = {.is_normal = true}, uniforms = {.is_normal = false};
  if (!(alpha >= 0)) return NAN;
  if (alpha == 1) return -log1p(-take(&uniforms, &stream));
  double d = alpha + (alpha < 1 ? 2.0 / 3 : -1.0 / 3), c = 1.0 / 3 / sqrt(d);
  for (;;) {
    /* Rounded once, as in builds of TensorFlow for processors that have FMA. */
    double x = take(&normals, &stream), v = fma(c, x, 1);
    if (v <= 0) continue;
    v = v * v * v;
    double u = take(&uniforms, &stream);
    if (u < 1 - 0.0331 * (x * x) * (x * x) || log(u) < 0.5 * x * x + d * (1 - v + log(v)))
      return alpha < 1 ? d * v * pow(take(&uniforms, &stream), 1 / alpha) : d * v;
  }
}

typedef struct gamma_job {
  philox stream;
  const TF_Tensor *alphas;
  TF_Tensor *output;
} gamma_job;

/* Each number has a stretch of the stream to itself. Those of one alpha follow each other. */
static void draw_numbers(void *job, int64_t begin, int64_t end) {
  const gamma_job *self = job;
  int64_t alphas = self->alphas->count, samples = self->output->count / alphas;
  for (int64_t i = begin; i < end; i++) {
    philox stream = philox_skipped(self->stream, (uint64_t)i * RANDOM_BLOCKS_PER_NUMBER);
    double number = draw_gamma(wide_at(self->alphas, i / samples).real, stream);
    wide_set(self->output, i % samples * alphas + i / samples, (wide_number){.real = number});
  }
}

static void compute(void *state, TF_OpKernelContext *context, random_source source) {
  enum { NUMBER_WORK = 5000 };
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (gamma_rule(&inputs, source, &result, &context->status) != TF_OK) return;
  gamma_job job = {.alphas = context->inputs[inputs.count - 1],
                   .output = kernel_allocate_output(context, 0, shape_of(&result))};
  if (job.output && job.output->count > 0 &&
      random_stream(source, state, context, 1,
                    (uint64_t)job.output->count * RANDOM_BLOCKS_PER_NUMBER, &job.stream))
    kernel_parallel_for(context, job.output->count, NUMBER_WORK, draw_numbers, &job);
}

RANDOM_FORM(stateful, infer, compute, RANDOM_STATEFUL)
RANDOM_FORM(of_seed, infer, compute, RANDOM_SEED)
RANDOM_FORM(of_key, infer, compute, RANDOM_KEY_COUNTER_ALG)

#define GAMMA(attr, function) KERNEL(TYPES(attr, DTYPES_FLOATING), RANDOM_CODE(function))

static const builtin_op ops[] = {
    OP("RandomGamma", stateful_infer, GAMMA("T", stateful_compute)),
    OP("StatelessRandomGammaV2", of_seed_infer, GAMMA("dtype", of_seed_compute)),
    OP("StatelessRandomGammaV3", of_key_infer, GAMMA("dtype", of_key_compute)),
};

OP_TABLE(random_gamma_ops, ops);
