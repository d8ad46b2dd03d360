/* Pooling, which leaves the padding out. As in TensorFlow, a maximum over pixels starts
 * from the lowest finite value, and passes over NaN. */
#include <float.h>

#include "devices/cpu/nn/window.h"
#include "devices/cpu/simd.h"
#include "devices/cpu/threads.h"

typedef struct covered {
  int64_t first, count;
} covered;

/* The part of the input that lies under a window. */
static ALWAYS_INLINE covered covered_by(const window_axis *axis, int64_t output) {
  int64_t first = window_source(axis, output, 0), end = first + axis->taps;
  if (first < 0) first = 0;
  if (end > axis->input) end = axis->input;
  return (covered){first, end - first};
}

#define LARGER(so_far, next) ((next) > (so_far) ? (next) : (so_far))
#define SUM(so_far, next) ((so_far) + (next))

#define DEFINE_POOL(name, T, start, COMBINE, averages)                                      \
  static void name(void *data, int64_t begin, int64_t end) {                                \
    const window_job job = *(const window_job *)data;                                       \
    int64_t channels = job.geometry.channels, width = job.geometry.x.input;                 \
    window_pixel at = window_pixel_at(&job.geometry, begin);                                \
    for (int64_t pixel = begin; pixel < end; pixel++, window_advance(&job.geometry, &at)) { \
      covered rows = covered_by(&job.geometry.y, at.y);                                     \
      covered columns = covered_by(&job.geometry.x, at.x);                                  \
      int64_t top = at.image * job.geometry.y.input + rows.first;                           \
      __typeof__(T) *to = (T *)job.output + pixel * channels;                               \
      for (int64_t i = 0; i < channels; i++) to[i] = (start);                               \
      for (int64_t y = top; y < top + rows.count; y++) {                                    \
        for (int64_t x = columns.first; x < columns.first + columns.count; x++) {           \
          const T *from = (const T *)job.images + (y * width + x) * channels;               \
          SIMD_LOOP for (int64_t i = 0; i < channels; i++) to[i] = COMBINE(to[i], from[i]); \
        }                                                                                   \
      }                                                                                     \
      for (int64_t i = 0; (averages) && i < channels; i++)                                  \
        to[i] /= (T)(rows.count * columns.count);                                           \
    }                                                                                       \
  }

/* A maximum across channels starts from the first of them. */
#define DEFINE_MAX_POOLS(T, lowest)                                                  \
  DEFINE_POOL(max_##T, T, lowest, LARGER, false)                                     \
  static void max_across_##T(void *data, int64_t begin, int64_t end) {               \
    const window_job *job = data;                                                    \
    int64_t outputs = job->geometry.output_channels;                                 \
    int64_t taps = job->geometry.channels / outputs;                                 \
    for (int64_t i = begin * outputs; i < end * outputs; i++) {                      \
      const T *from = (const T *)job->images + i * taps;                             \
      T largest = from[0];                                                           \
      for (int64_t tap = 1; tap < taps; tap++) largest = LARGER(largest, from[tap]); \
      ((T *)job->output)[i] = largest;                                               \
    }                                                                                \
  }

DEFINE_POOL(average_float, float, 0, SUM, true)
DEFINE_POOL(average_double, double, 0, SUM, true)
DEFINE_MAX_POOLS(float, -FLT_MAX)
DEFINE_MAX_POOLS(double, -DBL_MAX)
DEFINE_MAX_POOLS(int8_t, INT8_MIN)
DEFINE_MAX_POOLS(uint8_t, 0)
DEFINE_MAX_POOLS(int32_t, INT32_MIN)
DEFINE_MAX_POOLS(int64_t, INT64_MIN)

static const struct {
  threads_body max, max_across, average;
} loops[] = {
    [TF_FLOAT] = {max_float, max_across_float, average_float},
    [TF_DOUBLE] = {max_double, max_across_double, average_double},
    [TF_INT8] = {max_int8_t, max_across_int8_t, NULL},
    [TF_UINT8] = {max_uint8_t, max_across_uint8_t, NULL},
    [TF_INT32] = {max_int32_t, max_across_int32_t, NULL},
    [TF_INT64] = {max_int64_t, max_across_int64_t, NULL},
};

void pooling_run(TF_OpKernelContext *context, const window_job *job) {
  bool is_across = job->geometry.output_channels != job->geometry.channels;
  threads_body loop = job->op == WINDOW_AVG_POOL ? loops[job->dtype].average
                      : is_across                ? loops[job->dtype].max_across
                                                 : loops[job->dtype].max;
  threads_for(context, window_pixels(&job->geometry), window_pixel_work(job), loop, (void *)job);
}
