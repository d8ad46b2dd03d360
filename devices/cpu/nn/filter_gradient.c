/* The gradient of a convolution's filter is the product of its transposed patches and the gradient
 * of its output. */
#include "devices/cpu/loops.h"
#include "devices/cpu/move/planes.h"
#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/threads.h"

typedef struct transposing {
  matrix_source patches;
  int64_t size; /* of an element */
} transposing;

/* Reads a few patches at a time, and transposes them while they are in the nearest cache. */
static void read_transposed(const void *data, int64_t group, matrix_block block, char *to,
                            int64_t row_bytes) {
  enum { PIXELS = 32, PATCH_BYTES = 512 };
  const transposing *self = data;
  _Alignas(MEM_ALIGNMENT) char patches[PIXELS * PATCH_BYTES];
  int64_t size = self->size, most = PATCH_BYTES / size;
  for (int64_t row = 0; row < block.rows; row += most) {
    for (int64_t pixel = 0; pixel < block.columns; pixel += PIXELS) {
      matrix_block part = {block.left + pixel, loop_min(PIXELS, block.columns - pixel),
                           block.top + row, loop_min(most, block.rows - row)};
      self->patches.read(self->patches.data, group, part, patches, PATCH_BYTES);
      plane moves = {.inner = {part.rows, size, PATCH_BYTES},
                     .outer = {part.columns, row_bytes, size},
                     .unit = size};
      (void)plane_transpose(to + row * row_bytes + pixel * size, patches, &moves);
    }
  }
}

/* In a depthwise convolution those products would be thin, so vectors run along the channels. An
 * item is a block of output channels at one tap. Runs of pixels are summed, and then added to
 * totals of a wider type, so that a long sum does not drift. */
enum { BLOCK_CHANNELS = 32, RUN_PIXELS = 64 };

#define DEFINE_DEPTHWISE(FUNCTION, T, Total)                                                   \
  static ALWAYS_INLINE void add_run_##T(__typeof__(Total) *totals, const T *images,            \
                                        const T *gradient, const window_geometry *geometry,    \
                                        int64_t pixels, int64_t first, int64_t count,          \
                                        int64_t copies) {                                      \
    T sums[BLOCK_CHANNELS] = {0};                                                              \
    for (int64_t i = 0; i < pixels; i++) {                                                     \
      const T *x = images + i * geometry->x.stride * geometry->channels;                       \
      const T *y = gradient + i * geometry->output_channels + first;                           \
      SIMD_LOOP for (int64_t c = 0; c < count; c++) sums[c] += x[(first + c) / copies] * y[c]; \
    }                                                                                          \
    for (int64_t c = 0; c < count; c++) totals[c] += sums[c];                                  \
  }                                                                                            \
                                                                                               \
  FUNCTION(depthwise_##T, (void *data, int64_t begin, int64_t end), (data, begin, end)) {      \
    const window_job job = *(const window_job *)data;                                          \
    const window_geometry *geometry = &job.geometry;                                           \
    int64_t outputs = geometry->output_channels, copies = outputs / geometry->channels;        \
    int64_t blocks = loop_parts(outputs, BLOCK_CHANNELS);                                      \
    for (int64_t item = begin; item < end; item++) {                                           \
      int64_t tap = item / blocks, first = item % blocks * BLOCK_CHANNELS;                     \
      int64_t count = loop_min(BLOCK_CHANNELS, outputs - first);                               \
      Total totals[BLOCK_CHANNELS] = {0};                                                      \
      for (pixel_run run = {0}; next_run(geometry, tap, &run);) {                              \
        const T *x = (const T *)job.images + run.input * geometry->channels;                   \
        const T *y = (const T *)job.filter + run.output * outputs;                             \
        if (copies > 1)                                                                        \
          add_run_##T(totals, x, y, geometry, run.count, first, count, copies);                \
        else if (count == BLOCK_CHANNELS)                                                      \
          add_run_##T(totals, x, y, geometry, run.count, first, BLOCK_CHANNELS, 1);            \
        else                                                                                   \
          add_run_##T(totals, x, y, geometry, run.count, first, count, 1);                     \
      }                                                                                        \
      for (int64_t c = 0; c < count; c++)                                                      \
        ((T *)job.output)[tap * outputs + first + c] = (T)totals[c];                           \
    }                                                                                          \
  }

/* Neighbouring pixels of the output, and the pixel of the input that the first reads at a tap. */
typedef struct pixel_run {
  int64_t output, count, input;
} pixel_run;

/* Moves on from a run that starts zeroed, and skips the pixels whose tap is in the padding. */
static bool next_run(const window_geometry *geometry, int64_t tap, pixel_run *run) {
  int64_t tap_x = tap % geometry->x.taps, tap_y = tap / geometry->x.taps;
  window_range readers = window_readers(&geometry->x, tap_x);
  for (run->output += run->count; run->output < window_pixels(geometry);) {
    window_pixel at = window_pixel_at(geometry, run->output);
    int64_t x = at.x > readers.begin ? at.x : readers.begin;
    int64_t y = window_source(&geometry->y, at.y, tap_y);
    if (y < 0 || y >= geometry->y.input || x >= readers.end) {
      run->output += geometry->x.output - at.x;
      continue;
    }
    window_pixel source = {at.image, 0, y, window_source(&geometry->x, x, tap_x)};
    *run = (pixel_run){run->output + x - at.x, loop_min(RUN_PIXELS, readers.end - x),
                       window_input_pixel(geometry, source)};
    return true;
  }
  return false;
}

DEFINE_DEPTHWISE(SIMD_FUNCTION, float, double)
DEFINE_DEPTHWISE(SIMD_BASELINE_FUNCTION, double, long double)

void filter_gradient_run(TF_OpKernelContext *context, const window_job *job) {
  const window_geometry *geometry = &job->geometry;
  int64_t outputs = geometry->output_channels, columns = outputs / geometry->groups;
  int64_t size = (int64_t)dtype_size(job->dtype), rows = window_patch_count(geometry);
  if (job->op == WINDOW_DEPTHWISE_CONV) {
    threads_for(context, window_taps(geometry) * loop_parts(outputs, BLOCK_CHANNELS),
                window_pixels(geometry) * 2 * BLOCK_CHANNELS * size,
                job->dtype == TF_FLOAT ? depthwise_float : depthwise_double, (void *)job);
    return;
  }
  product first = {.dtype = job->dtype,
                   .sizes = {rows, window_pixels(geometry), columns},
                   .a = job->images,
                   .b = job->filter,
                   .c = job->output,
                   .a_strides = {1, geometry->channels},
                   .b_strides = {outputs, 1},
                   .c_row_stride = outputs};
  transposing source = {.size = size};
  bool needs_patches = convolution_find_patches(job, &source.patches);
  product_dim groups = {geometry->groups, needs_patches ? 0 : rows, columns, columns};
  matrix_source patches = {.read = read_transposed, .data = &source};
  product_run_with(context, &first, &groups, geometry->groups > 1,
                   (product_options){.a = needs_patches ? &patches : NULL});
}
