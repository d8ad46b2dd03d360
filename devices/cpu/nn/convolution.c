/* Convolution. Padding counts as zeros, so it gives NaN under a weight that is not finite. */
#include "devices/cpu/linalg/product.h"
#include "devices/cpu/nn/window.h"
#include "devices/cpu/onednn/onednn.h"
#include "devices/cpu/simd.h"
#include "devices/cpu/threads.h"
#include "devices/cpu/workspace.h"

/* The channels that a tap reads for a pixel of the output; NULL if it is over the padding. */
static ALWAYS_INLINE const void *tap_source(const window_job *job, size_t size, window_pixel at,
                                            int64_t tap_y, int64_t tap_x) {
  const window_geometry *geometry = &job->geometry;
  int64_t y = window_source(&geometry->y, at.y, tap_y),
          x = window_source(&geometry->x, at.x, tap_x);
  if (y < 0 || y >= geometry->y.input || x < 0 || x >= geometry->x.input) return NULL;
  int64_t pixel = (at.image * geometry->y.input + y) * geometry->x.input + x;
  return (const char *)job->images + (size_t)(pixel * geometry->channels) * size;
}

/* With a group for each channel, the loop over channels is the innermost. */
#define DEFINE_DEPTHWISE(name, T)                                                                 \
  static ALWAYS_INLINE void name##_tap(T sums[], const T *source, const T *weights,               \
                                       int64_t channels, int64_t outputs) {                       \
    if (!source) {                                                                                \
      SIMD_LOOP for (int64_t i = 0; i < outputs; i++) sums[i] += 0 * weights[i];                  \
    } else if (channels == outputs) {                                                             \
      SIMD_LOOP for (int64_t i = 0; i < outputs; i++) sums[i] += source[i] * weights[i];          \
    } else {                                                                                      \
      int64_t multiplier = outputs / channels;                                                    \
      for (int64_t copy = 0; copy < multiplier; copy++)                                           \
        for (int64_t i = copy, channel = 0; i < outputs; i += multiplier)                         \
          sums[i] += source[channel++] * weights[i];                                              \
    }                                                                                             \
  }                                                                                               \
  SIMD_FUNCTION(name, (void *data, int64_t begin, int64_t end), (data, begin, end)) {             \
    const window_job job = *(const window_job *)data;                                             \
    int64_t outputs = job.geometry.output_channels;                                               \
    window_pixel at = window_pixel_at(&job.geometry, begin);                                      \
    for (int64_t pixel = begin; pixel < end; pixel++, window_advance(&job.geometry, &at)) {       \
      void *sums = memset((T *)job.output + pixel * outputs, 0, (size_t)outputs * sizeof(T));     \
      const T *weights = job.filter;                                                              \
      for (int64_t y = 0; y < job.geometry.y.taps; y++)                                           \
        for (int64_t x = 0; x < job.geometry.x.taps; x++, weights += outputs)                     \
          name##_tap(sums, tap_source(&job, sizeof(T), at, y, x), weights, job.geometry.channels, \
                     outputs);                                                                    \
    }                                                                                             \
  }

DEFINE_DEPTHWISE(depthwise_float, float)
DEFINE_DEPTHWISE(depthwise_double, double)

/* Any other convolution copies what each pixel reads, its patch, to a row of a matrix, and
 * multiplies that by the filter. Each thread does so for a block of pixels at a time. */
typedef struct patch_job {
  const window_job *window;
  int64_t shares;
  int64_t block_pixels;
  char *patches; /* a block for each share */
} patch_job;

static int64_t patch_bytes(const window_job *job) {
  return window_patch_count(&job->geometry) * (int64_t)dtype_size(job->dtype);
}

static void gather_patches(const window_job *job, int64_t group, int64_t first, int64_t count,
                           char *to) {
  const window_geometry *geometry = &job->geometry;
  size_t size = dtype_size(job->dtype);
  size_t tap_bytes = (size_t)(geometry->channels / geometry->groups) * size;
  bool taps_adjoin = geometry->groups == 1 && geometry->x.dilation == 1;
  window_pixel at = window_pixel_at(geometry, first);
  for (int64_t pixel = 0; pixel < count; pixel++, window_advance(geometry, &at)) {
    int64_t left = window_source(&geometry->x, at.x, 0), taps = geometry->x.taps;
    int64_t run = taps_adjoin && left >= 0 && left + taps <= geometry->x.input ? taps : 1;
    size_t run_bytes = (size_t)run * tap_bytes;
    for (int64_t y = 0; y < geometry->y.taps; y++) {
      for (int64_t x = 0; x < taps; x += run, to += run_bytes) {
        const char *from = tap_source(job, size, at, y, x);
        if (from)
          memcpy(to, from + (size_t)group * tap_bytes, run_bytes);
        else
          memset(to, 0, run_bytes);
      }
    }
  }
}

/* Of `count` patches from pixel `first` on, and one group's columns of the filter. */
static product patch_product(const window_job *job, const void *patches, int64_t group,
                             int64_t first, int64_t count) {
  const window_geometry *geometry = &job->geometry;
  int64_t size = (int64_t)dtype_size(job->dtype), depth = window_patch_count(geometry);
  int64_t outputs = geometry->output_channels, columns = outputs / geometry->groups;
  return (product){.dtype = job->dtype,
                   .sizes = {count, depth, columns},
                   .a = patches,
                   .b = (const char *)job->filter + group * columns * size,
                   .c = (char *)job->output + (first * outputs + group * columns) * size,
                   .a_strides = {depth, 1},
                   .b_strides = {outputs, 1},
                   .c_row_stride = outputs};
}

static void multiply_patches(void *data, int64_t first_share, int64_t end_share) {
  const patch_job *job = data;
  const window_geometry *geometry = &job->window->geometry;
  int64_t share_pixels = (window_pixels(geometry) - 1) / job->shares + 1;
  int64_t end = end_share * share_pixels;
  if (end > window_pixels(geometry)) end = window_pixels(geometry);
  char *patches = job->patches + first_share * job->block_pixels * patch_bytes(job->window);
  for (int64_t first = first_share * share_pixels; first < end; first += job->block_pixels) {
    int64_t count = end - first < job->block_pixels ? end - first : job->block_pixels;
    for (int64_t group = 0; group < geometry->groups; group++) {
      gather_patches(job->window, group, first, count, patches);
      product part = patch_product(job->window, patches, group, first, count);
      product_run_alone(&part);
    }
  }
}

static void run_by_patches(TF_OpKernelContext *context, const window_job *window) {
  /* A block stays in the second cache, unless that leaves too few rows to repay a pass over the
   * filter. */
  enum { BLOCK_BYTES = 512 * 1024, MIN_BLOCK_PIXELS = 24 };
  int64_t pixels = window_pixels(&window->geometry);
  int threads = threads_wanted(context, pixels, window_pixel_work(window));
  patch_job job = {window, threads, BLOCK_BYTES / patch_bytes(window) + MIN_BLOCK_PIXELS, NULL};
  if (job.block_pixels > pixels) job.block_pixels = pixels;
  workspace space = {.context = context};
  job.patches = workspace_take(&space, threads * job.block_pixels, (size_t)patch_bytes(window));
  if (job.patches) threads_run(threads, threads, multiply_patches, &job);
  workspace_release(&space);
}

static void gather_share(void *data, int64_t begin, int64_t end) {
  const patch_job *job = data;
  gather_patches(job->window, 0, begin, end - begin,
                 job->patches + begin * patch_bytes(job->window));
}

/* With few pixels, reading the filter is much of the work. One product reads it just once, where
 * oneDNN would rearrange it first. */
static void run_as_one_product(TF_OpKernelContext *context, const window_job *window) {
  int64_t pixels = window_pixels(&window->geometry);
  workspace space = {.context = context};
  patch_job job = {.window = window,
                   .patches = workspace_take(&space, pixels, (size_t)patch_bytes(window))};
  if (job.patches) {
    threads_for(context, pixels, 2 * patch_bytes(window), gather_share, &job);
    product whole = patch_product(window, job.patches, 0, 0, pixels);
    product_run(context, &whole, NULL, 0);
  }
  workspace_release(&space);
}

static bool is_pointwise(const window_axis *axis) {
  return axis->taps == 1 && axis->stride == 1 && axis->output == axis->input;
}

void convolution_run(TF_OpKernelContext *context, const window_job *job) {
  enum { FEW_PIXELS = 128 };
  const window_geometry *geometry = &job->geometry;
  int64_t pixels = window_pixels(geometry);
  if (geometry->groups == 1 && is_pointwise(&geometry->y) && is_pointwise(&geometry->x)) {
    product whole = patch_product(job, job->images, 0, 0, pixels);
    product_run(context, &whole, NULL, 0);
  } else if (geometry->groups == 1 && pixels <= FEW_PIXELS) {
    run_as_one_product(context, job);
  } else if (onednn_slide(context, job)) {
    return;
  } else if (geometry->groups > 1 && geometry->groups == geometry->channels &&
             job->dtype != TF_INT32) {
    threads_for(context, pixels, window_pixel_work(job),
                job->dtype == TF_FLOAT ? depthwise_float : depthwise_double, (void *)job);
  } else {
    run_by_patches(context, job);
  }
}
