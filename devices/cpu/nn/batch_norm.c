/* FusedBatchNormV3. */
#include <math.h>

#include "devices/cpu/cpu.h"
#include "devices/cpu/simd.h"
#include "devices/cpu/threads.h"
#include "devices/cpu/workspace.h"
#include "ops/nn/batch_norm.h"

/* x is [outer, channels, inner]. The vectors have an element for each channel. */
typedef struct norm_job {
  int64_t outer, channels, inner;
  const float *x;
  float *y;
  double *sums;
  float *mean, *variance, *factor;
  const float *offset;
} norm_job;

/* Sets `sums` to each channel's mean distance from `mean`, or its mean squared distance. */
static ALWAYS_INLINE void average(const norm_job *job, int64_t begin, int64_t end, bool squares) {
  const int64_t inner = job->inner;
  double *sums = job->sums;
  for (int64_t c = begin; c < end; c++) sums[c] = 0;
  for (int64_t row = 0; row < job->outer; row++) {
    const float *x = job->x + row * job->channels * inner;
    if (inner == 1) {
      SIMD_LOOP for (int64_t c = begin; c < end; c++) {
        double distance = x[c] - job->mean[c];
        sums[c] += squares ? distance * distance : distance;
      }
      continue;
    }
    for (int64_t c = begin; c < end; c++) {
      double sum = 0;
      for (int64_t i = c * inner; i < (c + 1) * inner; i++) {
        double distance = x[i] - job->mean[c];
        sum += squares ? distance * distance : distance;
      }
      sums[c] += sum;
    }
  }
  for (int64_t c = begin; c < end; c++) sums[c] /= (double)(job->outer * inner);
}

SIMD_FUNCTION(measure_channels, (void *data, int64_t begin, int64_t end), (data, begin, end)) {
  const norm_job job = *(const norm_job *)data;
  for (int64_t c = begin; c < end; c++) job.mean[c] = 0;
  average(&job, begin, end, false);
  for (int64_t c = begin; c < end; c++) job.mean[c] = (float)job.sums[c];
  average(&job, begin, end, true);
  for (int64_t c = begin; c < end; c++) job.variance[c] = (float)job.sums[c];
}

/* For channels that are innermost; an item is a pixel. */
SIMD_FUNCTION(normalize_pixels, (void *data, int64_t begin, int64_t end), (data, begin, end)) {
  const norm_job job = *(const norm_job *)data;
  for (int64_t at = begin * job.channels; at < end * job.channels; at += job.channels) {
    SIMD_LOOP for (int64_t c = 0; c < job.channels; c++) {
      job.y[at + c] = (job.x[at + c] - job.mean[c]) * job.factor[c] + job.offset[c];
    }
  }
}

/* An item is one channel of one image. */
SIMD_FUNCTION(normalize_planes, (void *data, int64_t begin, int64_t end), (data, begin, end)) {
  const norm_job job = *(const norm_job *)data;
  for (int64_t plane = begin; plane < end; plane++) {
    int64_t c = plane % job.channels;
    float mean = job.mean[c], factor = job.factor[c], offset = job.offset[c];
    SIMD_LOOP for (int64_t i = plane * job.inner; i < (plane + 1) * job.inner; i++) {
      job.y[i] = (job.x[i] - mean) * factor + offset;
    }
  }
}

static const float *input_floats(const TF_OpKernelContext *context, int index) {
  return tensor_data(context->inputs[index]);
}

static float *output_floats(const TF_OpKernelContext *context, int index) {
  return tensor_data(context->outputs[index]);
}

/* The running variance estimates the population's, so it has Bessel's correction. */
static void update_running_statistics(const TF_OpKernelContext *context,
                                      const batch_norm_attrs *attrs, const norm_job *job) {
  int64_t samples = job->outer * job->inner;
  float correction = samples > 1 ? (float)samples / (float)(samples - 1) : 1;
  float weight = attrs->average_factor;
  float *mean = output_floats(context, BATCH_NORM_RUNNING_MEAN);
  float *variance = output_floats(context, BATCH_NORM_RUNNING_VARIANCE);
  for (int64_t c = 0; c < job->channels; c++) {
    mean[c] = weight * job->mean[c];
    variance[c] = weight * correction * job->variance[c];
    if (!batch_norm_reads_statistics(attrs)) continue;
    mean[c] += (1 - weight) * input_floats(context, BATCH_NORM_MEAN)[c];
    variance[c] += (1 - weight) * input_floats(context, BATCH_NORM_VARIANCE)[c];
  }
}

static void normalize(workspace *space, const batch_norm_attrs *attrs, int64_t channels) {
  TF_OpKernelContext *context = space->context;
  const TF_Tensor *x = context->inputs[BATCH_NORM_X];
  int64_t samples = x->count / channels;
  int64_t outer = attrs->channels_first ? tensor_dims(x)[0] : samples;
  norm_job job = {.outer = outer,
                  .channels = channels,
                  .inner = samples / outer,
                  .x = workspace_read(space, x),
                  .y = workspace_result(space, context->outputs[BATCH_NORM_Y]),
                  .sums = workspace_take(space, attrs->is_training ? channels : 0, sizeof(double)),
                  .mean = output_floats(context, BATCH_NORM_SAVED_MEAN),
                  .variance = output_floats(context, BATCH_NORM_SAVED_VARIANCE),
                  .factor = workspace_take(space, channels, sizeof(float)),
                  .offset = input_floats(context, BATCH_NORM_OFFSET)};
  if (context->status.code != TF_OK) return;
  const int64_t element_work = 2 * sizeof(float);
  if (attrs->is_training) {
    threads_for(context, channels, samples * element_work, measure_channels, &job);
    update_running_statistics(context, attrs, &job);
  }
  const float *scale = input_floats(context, BATCH_NORM_SCALE);
  for (int64_t c = 0; c < channels; c++)
    job.factor[c] = scale[c] / sqrtf(job.variance[c] + attrs->epsilon);
  if (job.inner == 1)
    threads_for(context, outer, channels * element_work, normalize_pixels, &job);
  else
    threads_for(context, outer * channels, job.inner * element_work, normalize_planes, &job);
  workspace_write(space, job.y, context->outputs[BATCH_NORM_Y]);
}

void cpu_batch_norm(TF_OpKernelContext *context, const batch_norm_attrs *attrs, int64_t channels) {
  workspace space = {.context = context};
  normalize(&space, attrs, channels);
  workspace_release(&space);
}
