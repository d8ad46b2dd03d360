/* Multinomial and StatelessMultinomial draw classes by their logits. */
#include <math.h>

#include "core/half.h"
#include "ops/host.h"
#include "ops/random/source.h"
#include "ops/sparse/rows.h"

static TF_Code multinomial_rule(const rule_inputs *inputs, random_source source, int64_t out[2],
                                TF_Status *status) {
  shape logits = rule_shape(inputs, 0);
  rule_int samples;
  STATUS_RETURN_IF_ERROR(random_source_rule(source, inputs, 2, status));
  STATUS_RETURN_IF_ERROR(rule_rank(logits, 2, "logits", status));
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 1, 0, "num_samples", &samples, status));
  if (samples.value < 0)
    return status_invalid(status, "num_samples is %lld, but may not be negative",
                          (long long)samples.value);
  if (rule_dim(logits, 1) == 0 || rule_dim(logits, 1) > INT32_MAX)
    return status_invalid(status, "logits has shape %s, but must have 1 to %d classes",
                          SHAPE_STRING(logits), INT32_MAX);
  out[0] = rule_dim(logits, 0);
  out[1] = samples.known ? samples.value : SHAPE_UNKNOWN;
  return TF_OK;
}

static void infer(TF_ShapeInferenceContext *context, random_source source, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int64_t dims[2];
  if (multinomial_rule(&inputs, source, dims, status) == TF_OK)
    rule_set_outputs(context, (shape){2, dims}, status);
}

typedef struct sampling {
  philox stream;
  const TF_Tensor *logits;
  TF_Tensor weights; /* doubles, in the logits' shape */
  TF_Tensor *output;
} sampling;

/* A logit that is not finite gets no weight. */
static void widen_logits(void *job, int64_t begin, int64_t end) {
  const sampling *self = job;
  const void *data = tensor_data(self->logits);
  TF_DataType dtype = self->logits->dtype;
  double *out = tensor_data(&self->weights);
  for (int64_t i = begin; i < end; i++) {
    double logit = dtype == TF_FLOAT    ? ((const float *)data)[i]
                   : dtype == TF_DOUBLE ? ((const double *)data)[i]
                                        : half_widen(dtype, ((const uint16_t *)data)[i]);
    out[i] = logit < INFINITY ? logit : -INFINITY;
  }
}

/* The first class whose total is above `point`, or `classes` if there is none. */
static int64_t class_at(const double *totals, int64_t classes, double point) {
  int64_t low = 0;
  for (int64_t left = classes; left > 1; left -= left / 2)
    low += totals[low + left / 2 - 1] <= point ? left / 2 : 0;
  return low + (totals[low] <= point);
}

static void sample_rows(void *job, int64_t begin, int64_t end) {
  sampling *self = job;
  int64_t classes = tensor_dims(self->logits)[1], samples = tensor_dims(self->output)[1];
  /* A sample takes two words, which is half a block. */
  philox_reader reader = {.stream = philox_skipped(self->stream, (uint64_t)(begin * samples / 2))};
  for (int i = 0; i < begin * samples % 2 * 2; i++) philox_read(&reader);
  for (int64_t row = begin; row < end; row++) {
    double *totals = (double *)tensor_data(&self->weights) + row * classes, total = 0;
    for (int64_t i = 0; i < classes; i++) totals[i] = total += totals[i];
    for (int64_t i = row * samples; i < (row + 1) * samples; i++) {
      uint32_t high = philox_read(&reader);
      double point = philox_unit_double(high, philox_read(&reader)) * total;
      /* As in TensorFlow, a row without any weight gives the class after the last. */
      index_set(self->output, i, total > 0 ? class_at(totals, classes, point) : classes);
    }
  }
}

static void compute(void *state, TF_OpKernelContext *context, random_source source) {
  enum { CLASS_WORK = 50, SAMPLE_WORK = 1500 };
  rule_inputs inputs = kernel_rule_inputs(context);
  int64_t dims[2];
  if (multinomial_rule(&inputs, source, dims, &context->status) != TF_OK) return;
  sampling job = {.logits = context->inputs[0],
                  .output = kernel_allocate_output(context, 0, (shape){2, dims})};
  if (!job.output || job.output->count == 0) return;
  /* As TensorFlow counts them: two words for each sample, of which a row has a multiple of four. */
  uint64_t numbers = (uint64_t)dims[0] * (uint64_t)((dims[1] + 3) / 4 * 4) * 2;
  if (!random_stream(source, state, context, 2, numbers * RANDOM_BLOCKS_PER_NUMBER, &job.stream))
    return;
  if (!rows_temporary(context, TF_DOUBLE, tensor_shape(job.logits), &job.weights)) return;
  kernel_parallel_for(context, job.logits->count, CLASS_WORK, widen_logits, &job);
  kernel_engines(context)->softmax(context, false, &job.weights, &job.weights);
  if (context->status.code == TF_OK)
    kernel_parallel_for(context, dims[0],
                        tensor_dims(job.logits)[1] * CLASS_WORK + dims[1] * SAMPLE_WORK,
                        sample_rows, &job);
  tensor_clear(&job.weights);
}

RANDOM_FORM(stateful, infer, compute, RANDOM_STATEFUL)
RANDOM_FORM(stateless, infer, compute, RANDOM_SEED)

#define MULTINOMIAL(function) \
  KERNEL(TYPES("T", DTYPES_FLOATING), .index_attr = "output_dtype", RANDOM_CODE(function))

static const builtin_op ops[] = {
    OP("Multinomial", stateful_infer, MULTINOMIAL(stateful_compute)),
    OP("StatelessMultinomial", stateless_infer, MULTINOMIAL(stateless_compute)),
};

OP_TABLE(random_multinomial_ops, ops);
