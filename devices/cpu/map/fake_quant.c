#include "devices/cpu/map/fake_quant.h"

#include <math.h>

#include "devices/cpu/simd.h"
#include "devices/cpu/threads.h"

/* Its items are the rows of [rows, channels]. */
typedef struct quantize_job {
  quantized_ranges ranges;
  const float *input;
  float *output;
} quantize_job;

/* `x * y - z`, rounded once as in a TensorFlow that has FMA. Without that instruction fmaf is slow,
 * but a double holds the whole product. */
static ALWAYS_INLINE float fused(simd_level level, float x, float y, float z) {
  return level == SIMD_BASELINE ? (float)((double)x * y - z) : fmaf(x, y, -z);
}

/* A NaN stays one. */
static ALWAYS_INLINE float quantize(simd_level level, const quantized_ranges *ranges, int64_t c,
                                    bool divides, float x) {
  float min = ranges->min[c], max = ranges->max[c], step = ranges->step[c];
  float capped = max < x ? max : x, above_min = (min > capped ? min : capped) - min;
  float steps = divides ? above_min / step - ranges->zero[c]
                        : fused(level, above_min, ranges->steps_per_unit[c], ranges->zero[c]);
  float nearest = floorf(steps + 0.5F) * step;
  return step == 0 ? 0 : nearest;
}

SIMD_FUNCTION(quantize_rows, (void *argument, int64_t begin, int64_t end), (argument, begin, end)) {
  quantize_job job = *(const quantize_job *)argument;
  int64_t channels = job.ranges.channels;
  if (channels > 1) {
    for (int64_t at = begin * channels; at < end * channels; at += channels) {
      SIMD_LOOP for (int64_t c = 0; c < channels; c++) job.output[at + c] =
          quantize(level, &job.ranges, c, false, job.input[at + c]);
    }
  } else if (job.ranges.divides) {
    SIMD_LOOP for (int64_t i = begin; i < end; i++) job.output[i] =
        quantize(level, &job.ranges, 0, true, job.input[i]);
  } else {
    SIMD_LOOP for (int64_t i = begin; i < end; i++) job.output[i] =
        quantize(level, &job.ranges, 0, false, job.input[i]);
  }
}

static void fake_quantize(const TF_OpKernelContext *context, const quantized_ranges *ranges,
                          TF_Tensor *output, const TF_Tensor *input) {
  quantize_job job = {*ranges, tensor_data(input), tensor_data(output)};
  threads_for(context, input->count / ranges->channels, 24 * ranges->channels, quantize_rows, &job);
}

const math_engines cpu_math_engines = {fake_quantize};
