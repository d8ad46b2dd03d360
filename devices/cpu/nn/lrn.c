/* Local response normalization and its gradient, a pixel at a time. */
#include <math.h>

#include "devices/cpu/loops.h"
#include "devices/cpu/nn/engines.h"
#include "devices/cpu/threads.h"

typedef struct lrn_job {
  lrn_attrs attrs;
  int64_t channels;
  const float *x, *y, *gradient; /* the last two for the gradient */
  float *output, *scratch;
} lrn_job;

/* Adds to each element of `sums` the values within the radius, or their squares. */
static ALWAYS_INLINE void add_neighbours(const lrn_job *job, float *sums, const float *values,
                                         bool squares) {
  int64_t channels = job->channels, radius = loop_min(job->attrs.radius, channels - 1);
  for (int64_t offset = -radius; offset <= radius; offset++) {
    int64_t end = loop_min(channels, channels - offset);
    SIMD_LOOP for (int64_t c = offset < 0 ? -offset : 0; c < end; c++) {
      sums[c] += squares ? values[c + offset] * values[c + offset] : values[c + offset];
    }
  }
}

static ALWAYS_INLINE void find_norms(const lrn_job *job, float *norms, const float *x) {
  memset(norms, 0, (size_t)job->channels * sizeof *norms);
  add_neighbours(job, norms, x, true);
  for (int64_t c = 0; c < job->channels; c++)
    norms[c] = job->attrs.bias + job->attrs.alpha * norms[c];
}

/* Replaces each norm by value / norm ^ beta. The usual powers need only square roots. */
static ALWAYS_INLINE void divide(const lrn_job *job, float *norms, const float *values) {
  int64_t count = job->channels;
  float beta = job->attrs.beta;
  if (beta == 0.5F) {
    SIMD_LOOP for (int64_t c = 0; c < count; c++) norms[c] = values[c] / sqrtf(norms[c]);
  } else if (beta == 0.75F) {
    SIMD_LOOP for (int64_t c = 0; c < count; c++) {
      norms[c] = values[c] / (sqrtf(norms[c]) * sqrtf(sqrtf(norms[c])));
    }
  } else {
    for (int64_t c = 0; c < count; c++) norms[c] = values[c] * powf(norms[c], -beta);
  }
}

SIMD_FUNCTION(normalize, (void *data, int64_t begin, int64_t end), (data, begin, end)) {
  const lrn_job job = *(const lrn_job *)data;
  for (int64_t at = begin * job.channels; at < end * job.channels; at += job.channels) {
    find_norms(&job, job.output + at, job.x + at);
    divide(&job, job.output + at, job.x + at);
  }
}

/* An element reaches the output directly, and through the norms of its neighbours. */
static void find_gradient(void *data, int64_t begin, int64_t end) {
  const lrn_job job = *(const lrn_job *)data;
  const float factor = -2 * job.attrs.alpha * job.attrs.beta;
  for (int64_t at = begin * job.channels; at < end * job.channels; at += job.channels) {
    float *output = job.output + at, *terms = job.scratch + 2 * at, *sums = terms + job.channels;
    find_norms(&job, output, job.x + at);
    for (int64_t c = 0; c < job.channels; c++) {
      terms[c] = job.gradient[at + c] * job.y[at + c] / output[c];
      sums[c] = 0;
    }
    add_neighbours(&job, sums, terms, false);
    divide(&job, output, job.gradient + at);
    for (int64_t c = 0; c < job.channels; c++) output[c] += factor * job.x[at + c] * sums[c];
  }
}

static void run(workspace *space, lrn_job *job, threads_body body) {
  enum { ELEMENT_WORK = 64 };
  TF_OpKernelContext *context = space->context;
  TF_Tensor *output = context->outputs[0];
  job->channels = tensor_dims(output)[output->rank - 1];
  job->output = workspace_result(space, output);
  if (context->status.code == TF_OK) {
    threads_for(context, output->count / job->channels, job->channels * ELEMENT_WORK, body, job);
    workspace_write(space, job->output, output);
  }
  workspace_release(space);
}

void cpu_lrn(TF_OpKernelContext *context, const lrn_attrs *attrs) {
  workspace space = {.context = context};
  run(&space, &(lrn_job){*attrs, .x = workspace_read(&space, context->inputs[0])}, normalize);
}

void cpu_lrn_gradient(TF_OpKernelContext *context, const lrn_attrs *attrs) {
  workspace space = {.context = context};
  lrn_job job = {.attrs = *attrs};
  job.gradient = workspace_read(&space, context->inputs[0]);
  job.x = workspace_read(&space, context->inputs[1]);
  job.y = workspace_read(&space, context->inputs[2]);
  job.scratch = workspace_take(&space, context->inputs[0]->count, 2 * sizeof(float));
  run(&space, &job, find_gradient);
}
