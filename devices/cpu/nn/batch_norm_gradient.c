/* The gradients of FusedBatchNorm's x, scale and offset. */
#include <math.h>

#include "devices/cpu/loops.h"
#include "devices/cpu/nn/engines.h"
#include "devices/cpu/threads.h"
#include "ops/nn/batch_norm.h"

enum { BLOCK_CHANNELS = 16 };

/* x is [outer, channels, inner]. The vectors have an element for each channel. */
typedef struct gradient_job {
  const batch_norm_attrs *attrs;
  int64_t outer, channels, inner;
  const float *given, *x, *scale, *mean, *variance;
  float *of_x, *of_scale, *of_offset;
  /* In training, x also reaches y through the statistics. So its gradient is
   * factor * (given - shift - slope * (x - mean)). */
  float *factor, *shift, *slope;
} gradient_job;

/* An item is a block of channels. */
SIMD_FUNCTION(measure_blocks, (void *data, int64_t begin, int64_t end), (data, begin, end)) {
  const gradient_job job = *(const gradient_job *)data;
  for (int64_t first = begin * BLOCK_CHANNELS; first < end * BLOCK_CHANNELS;
       first += BLOCK_CHANNELS) {
    int64_t count = loop_min(BLOCK_CHANNELS, job.channels - first), inner = job.inner;
    double sums[BLOCK_CHANNELS] = {0}, moments[BLOCK_CHANNELS] = {0};
    const float *mean = job.mean + first;
    for (int64_t row = 0; row < job.outer; row++) {
      int64_t at = (row * job.channels + first) * inner;
      const float *given = job.given + at, *x = job.x + at;
      if (inner == 1) {
        SIMD_LOOP for (int64_t c = 0; c < count; c++) {
          sums[c] += given[c];
          moments[c] += given[c] * (x[c] - mean[c]);
        }
        continue;
      }
      for (int64_t c = 0; c < count; c++) {
        for (int64_t i = c * inner; i < (c + 1) * inner; i++) {
          sums[c] += given[i];
          moments[c] += given[i] * (x[i] - mean[c]);
        }
      }
    }
    double samples = (double)(job.outer * inner);
    for (int64_t c = first; c < first + count; c++) {
      double variance = (double)job.variance[c] + job.attrs->epsilon, deviation = sqrt(variance);
      job.of_offset[c] = (float)sums[c - first];
      job.of_scale[c] = (float)(moments[c - first] / deviation);
      job.factor[c] = (float)(job.scale[c] / deviation);
      job.shift[c] = (float)(sums[c - first] / samples);
      job.slope[c] = (float)(moments[c - first] / samples / variance);
    }
  }
}

static ALWAYS_INLINE float gradient_at(const gradient_job *job, int64_t i, int64_t c, bool trains) {
  if (!trains) return job->factor[c] * job->given[i];
  return job->factor[c] *
         (job->given[i] - job->shift[c] - job->slope[c] * (job->x[i] - job->mean[c]));
}

/* An item is a row of `outer`. */
SIMD_FUNCTION(write_rows, (void *data, int64_t begin, int64_t end), (data, begin, end)) {
  const gradient_job job = *(const gradient_job *)data;
  const bool trains = job.attrs->is_training;
  for (int64_t at = begin * job.channels; at < end * job.channels; at += job.channels) {
    if (job.inner == 1) {
      SIMD_LOOP for (int64_t c = 0; c < job.channels; c++) {
        job.of_x[at + c] = gradient_at(&job, at + c, c, trains);
      }
      continue;
    }
    for (int64_t c = 0; c < job.channels; c++) {
      SIMD_LOOP for (int64_t i = (at + c) * job.inner; i < (at + c + 1) * job.inner; i++) {
        job.of_x[i] = gradient_at(&job, i, c, trains);
      }
    }
  }
}

void cpu_batch_norm_gradient(TF_OpKernelContext *context, const batch_norm_attrs *attrs,
                             int64_t channels) {
  TF_Tensor *const *inputs = context->inputs, *const *outputs = context->outputs;
  const TF_Tensor *x = inputs[NORM_GRADIENT_X];
  int64_t samples = x->count / channels,
          outer = attrs->channels_first ? tensor_dims(x)[0] : samples;
  workspace space = {.context = context};
  gradient_job job = {.attrs = attrs,
                      .outer = outer,
                      .channels = channels,
                      .inner = samples / outer,
                      .given = workspace_read(&space, inputs[NORM_GRADIENT_Y]),
                      .x = workspace_read(&space, x),
                      .scale = tensor_data(inputs[NORM_GRADIENT_SCALE]),
                      .mean = tensor_data(inputs[NORM_GRADIENT_MEAN]),
                      .variance = tensor_data(inputs[NORM_GRADIENT_VARIANCE]),
                      .of_x = workspace_result(&space, outputs[0]),
                      .of_scale = tensor_data(outputs[1]),
                      .of_offset = tensor_data(outputs[2]),
                      .factor = workspace_take(&space, channels, 3 * sizeof(float))};
  if (context->status.code == TF_OK) {
    const int64_t element_work = 3 * sizeof(float);
    job.shift = job.factor + channels;
    job.slope = job.shift + channels;
    threads_for(context, loop_parts(channels, BLOCK_CHANNELS),
                samples * BLOCK_CHANNELS * element_work, measure_blocks, &job);
    threads_for(context, outer, channels * job.inner * element_work, write_rows, &job);
    workspace_write(&space, job.of_x, outputs[0]);
  }
  workspace_release(&space);
}
