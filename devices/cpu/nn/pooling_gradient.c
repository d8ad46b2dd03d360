/* The gradients of pooling, and the positions of maxima. The first of equal maxima counts, or else
 * the first NaN.
 *
 * Windows can overlap, so a thread takes a block of channels through all windows of an image. */
#include "devices/cpu/loops.h"
#include "devices/cpu/move/planes.h"
#include "devices/cpu/nn/engines.h"
#include "devices/cpu/threads.h"

enum { BLOCK_CHANNELS = 16 };

/* The part of the input under one window, in a block of `count` channels. */
typedef struct window_block {
  int64_t first, output; /* elements of the input and of the output */
  int64_t planes, rows, columns, count;
} window_block;

typedef struct pooling_job {
  window_job window;
  const void *gradient;
  TF_Tensor *positions;
  bool counts_batch;
  int64_t blocks; /* in each image */
} pooling_job;

/* Sets `window` to each of an item's in turn. */
#define FOR_WINDOWS(job, item, window)                                                             \
  for (window_pixel at = {(item) / (job)->blocks, 0, 0, 0}, start = at;                            \
       at.image == start.image &&                                                                  \
       ((window) = block_at(&(job)->window.geometry, at, (item) % (job)->blocks * BLOCK_CHANNELS), \
       true);                                                                                      \
       window_advance(&(job)->window.geometry, &at))

static ALWAYS_INLINE window_block block_at(const window_geometry *geometry, window_pixel at,
                                           int64_t channel) {
  window_pixel first = {.image = at.image};
  window_block self = {.planes = window_cover(&geometry->z, at.z, &first.z),
                       .rows = window_cover(&geometry->y, at.y, &first.y),
                       .columns = window_cover(&geometry->x, at.x, &first.x),
                       .count = loop_min(BLOCK_CHANNELS, geometry->channels - channel)};
  int64_t row = (at.image * geometry->z.output + at.z) * geometry->y.output + at.y;
  self.output = (row * geometry->x.output + at.x) * geometry->channels + channel;
  self.first = window_input_pixel(geometry, first) * geometry->channels + channel;
  return self;
}

/* Sets `tap` to the block's first element in each pixel in turn. */
#define FOR_TAPS(geometry, window)                                                                \
  for (int64_t z = 0; z < (window)->planes; z++)                                                  \
    for (int64_t y = 0; y < (window)->rows; y++)                                                  \
      for (int64_t x = 0, tap = (window)->first + (z * (geometry)->y.input + y) *                 \
                                                      (geometry)->x.input * (geometry)->channels; \
           x < (window)->columns; x++, tap += (geometry)->channels)

/* The loops of one type. */
typedef struct pooling_loops {
  /* Sets each channel's element of `taps` to the tap that has its maximum. */
  void (*find_maxima)(const window_job *job, const window_block *window, int64_t *restrict taps);
  void (*add_at_maxima)(const pooling_job *job, const window_block *window, const int64_t *taps);
  void (*add_averages)(const pooling_job *job, const window_block *window);
} pooling_loops;

/* Integers add up as `Sum`, which wraps. */
#define DEFINE_MAX_LOOPS(FUNCTION, T, Sum)                                              \
  FUNCTION(find_maxima_##T,                                                             \
           (const window_job *job, const window_block *window, int64_t *restrict taps), \
           (job, window, taps)) {                                                       \
    const T *images = job->images;                                                      \
    const int64_t count = window->count;                                                \
    T most[BLOCK_CHANNELS];                                                             \
    for (int64_t c = 0; c < count; c++) {                                               \
      most[c] = images[window->first + c];                                              \
      taps[c] = window->first;                                                          \
    }                                                                                   \
    FOR_TAPS(&job->geometry, window) {                                                  \
      SIMD_LOOP for (int64_t c = 0; c < count; c++) {                                   \
        T next = images[tap + c], best = most[c];                                       \
        bool wins = !(next <= best) & (best == best);                                   \
        most[c] = wins ? next : best;                                                   \
        taps[c] = wins ? tap : taps[c];                                                 \
      }                                                                                 \
    }                                                                                   \
  }                                                                                     \
                                                                                        \
  static void add_at_maxima_##T(const pooling_job *job, const window_block *window,     \
                                const int64_t *taps) {                                  \
    const Sum *gradient = (const Sum *)job->gradient + window->output;                  \
    for (int64_t c = 0; c < window->count; c++)                                         \
      ((Sum *)job->window.output)[taps[c] + c] += gradient[c];                          \
  }

#define DEFINE_AVERAGE_LOOP(FUNCTION, T)                                                   \
  FUNCTION(add_averages_##T, (const pooling_job *job, const window_block *window),         \
           (job, window)) {                                                                \
    const int64_t count = window->count;                                                   \
    T shares[BLOCK_CHANNELS], taps = (T)(window->planes * window->rows * window->columns); \
    for (int64_t c = 0; c < count; c++)                                                    \
      shares[c] = ((const T *)job->gradient)[window->output + c] / taps;                   \
    FOR_TAPS(&job->window.geometry, window) {                                              \
      SIMD_LOOP for (int64_t c = 0; c < count; c++)((T *)job->window.output)[tap + c] +=   \
          shares[c];                                                                       \
    }                                                                                      \
  }

/* For rare types, whose loops are made small rather than fast. */
#define SMALL_FUNCTION(name, parameters, arguments) static COLD void name parameters

DEFINE_AVERAGE_LOOP(SIMD_FUNCTION, float)
DEFINE_AVERAGE_LOOP(SMALL_FUNCTION, double)
DEFINE_MAX_LOOPS(SIMD_FUNCTION, float, float)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, double, double)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, int8_t, uint8_t)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, uint8_t, uint8_t)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, int16_t, uint16_t)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, uint16_t, uint16_t)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, int32_t, uint32_t)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, uint32_t, uint32_t)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, int64_t, uint64_t)
DEFINE_MAX_LOOPS(SMALL_FUNCTION, uint64_t, uint64_t)

#define LOOPS(T, averages) \
  { find_maxima_##T, add_at_maxima_##T, averages }

static const pooling_loops loops[] = {
    [TF_FLOAT] = LOOPS(float, add_averages_float),
    [TF_DOUBLE] = LOOPS(double, add_averages_double),
    [TF_INT8] = LOOPS(int8_t, NULL),
    [TF_UINT8] = LOOPS(uint8_t, NULL),
    [TF_INT16] = LOOPS(int16_t, NULL),
    [TF_UINT16] = LOOPS(uint16_t, NULL),
    [TF_INT32] = LOOPS(int32_t, NULL),
    [TF_UINT32] = LOOPS(uint32_t, NULL),
    [TF_INT64] = LOOPS(int64_t, NULL),
    [TF_UINT64] = LOOPS(uint64_t, NULL),
};

static void add_gradients(void *data, int64_t begin, int64_t end) {
  const pooling_job *job = data;
  const pooling_loops *typed = &loops[job->window.dtype];
  int64_t taps[BLOCK_CHANNELS];
  window_block window;
  for (int64_t item = begin; item < end; item++) {
    FOR_WINDOWS(job, item, window) {
      if (job->window.op == WINDOW_AVG_POOL) {
        typed->add_averages(job, &window);
      } else {
        typed->find_maxima(&job->window, &window, taps);
        typed->add_at_maxima(job, &window, taps);
      }
    }
  }
}

static void write_maxima(void *data, int64_t begin, int64_t end) {
  const pooling_job *job = data;
  const window_geometry *geometry = &job->window.geometry;
  int64_t taps[BLOCK_CHANNELS], size = (int64_t)dtype_size(job->window.dtype);
  void *positions = tensor_data(job->positions);
  window_block window;
  for (int64_t item = begin; item < end; item++) {
    int64_t skipped = job->counts_batch
                          ? 0
                          : window_input_count(geometry) / geometry->batch * (item / job->blocks);
    FOR_WINDOWS(job, item, window) {
      loops[job->window.dtype].find_maxima(&job->window, &window, taps);
      for (int64_t c = 0; c < window.count; c++) {
        int64_t to = window.output + c, from = taps[c] + c;
        plane_move((char *)job->window.output + to * size,
                   (const char *)job->window.images + from * size, size);
        if (job->positions->dtype == TF_INT64)
          ((int64_t *)positions)[to] = from - skipped;
        else
          ((int32_t *)positions)[to] = (int32_t)(from - skipped);
      }
    }
  }
}

static void run(TF_OpKernelContext *context, pooling_job *job, threads_body body) {
  enum { TAP_WORK = 256 };
  const window_geometry *geometry = &job->window.geometry;
  job->blocks = loop_parts(geometry->channels, BLOCK_CHANNELS);
  int64_t taps =
      loop_min(geometry->y.taps, geometry->y.input) * loop_min(geometry->x.taps, geometry->x.input);
  threads_for(context, geometry->batch * job->blocks,
              threads_total_work(window_pixels(geometry) / geometry->batch, taps * TAP_WORK), body,
              job);
}

void pooling_gradient_run(TF_OpKernelContext *context, const window_job *job,
                          const void *gradient) {
  window_clear_result(context, job);
  run(context, &(pooling_job){.window = *job, .gradient = gradient}, add_gradients);
}

void cpu_max_pool_with_argmax(TF_OpKernelContext *context, const window_geometry *geometry,
                              bool counts_batch) {
  TF_Tensor *output = context->outputs[0];
  workspace space = {.context = context};
  pooling_job job = {.window = {.op = WINDOW_MAX_POOL,
                                .dtype = workspace_dtype(output->dtype),
                                .geometry = *geometry},
                     .positions = context->outputs[1],
                     .counts_batch = counts_batch};
  job.window.images = workspace_read(&space, context->inputs[0]);
  job.window.output = workspace_result(&space, output);
  if (context->status.code == TF_OK) {
    run(context, &job, write_maxima);
    workspace_write(&space, job.window.output, output);
  }
  workspace_release(&space);
}
