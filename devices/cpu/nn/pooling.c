/* Pooling, which leaves the padding out. A NaN wins a maximum, as it does in Max.
 *
 * A pixel's channels are pooled a block at a time, so that the block's results stay in registers
 * while the window is read. Most windows are squares of 2 or 3 that lie inside the image, and a row
 * of those has a loop of its own, in which the taps are unrolled. */
#include <math.h>

#include "devices/cpu/nn/window.h"
#include "devices/cpu/reduce/long_sum.h"
#include "devices/cpu/reduce/reducers.h"
#include "devices/cpu/threads.h"

/* The part of the images under one window: `rows` by `columns` pixels from element `first` on. */
typedef struct patch {
  int64_t first, rows, columns;
  int64_t row_stride, column_stride;
} patch;

static ALWAYS_INLINE patch patch_of(const window_geometry *geometry, window_pixel at) {
  int64_t top, left;
  patch self = {.rows = window_cover(&geometry->y, at.y, &top),
                .columns = window_cover(&geometry->x, at.x, &left),
                .row_stride = geometry->x.input * geometry->channels,
                .column_stride = geometry->channels};
  self.first = (at.image * geometry->y.input + top) * self.row_stride + left * self.column_stride;
  return self;
}

/* Sets `tap` to the first element of each pixel in turn. */
#define FOR_TAPS(window)                                                                      \
  for (int64_t y = 0; y < (window).rows; y++)                                                 \
    for (int64_t x = 0, tap = (window).first + y * (window).row_stride; x < (window).columns; \
         x++, tap += (window).column_stride)

/* A block is so many vectors of channels side by side. Both numbers are constants. */
typedef struct block {
  int vectors, lanes;
} block;

enum { MOST_VECTORS = 4, WIDEST_VECTOR = 64 /* bytes */ };

#define FOR_BLOCK(size) \
  _Pragma("GCC unroll 4") for (int v = 0; v < (size).vectors; v++) FOR_LANES((size).lanes)
#define PLACE(size) ((int64_t)v * (size).lanes + lane)
#define BLOCK_OF(T, name) T name[MOST_VECTORS][WIDEST_VECTOR / sizeof(T)]

/* Each of these defines NAME_block, which pools a block of channels of one window. */

/* A sum of squares is NaN only if a term is, and is the cheapest way to notice one. */
#define DEFINE_MAX_BLOCK(name, T, lowest, is_real)                                    \
  static ALWAYS_INLINE void name##_block(__typeof__(T) *restrict to, const T *images, \
                                         patch window, block size) {                  \
    BLOCK_OF(T, most);                                                                \
    BLOCK_OF(T, squares);                                                             \
    if (window.rows == 0 || window.columns == 0) {                                    \
      FOR_BLOCK(size) { to[PLACE(size)] = (lowest); }                                 \
      return;                                                                         \
    }                                                                                 \
    FOR_BLOCK(size) {                                                                 \
      most[v][lane] = images[window.first + PLACE(size)];                             \
      squares[v][lane] = 0;                                                           \
    }                                                                                 \
    FOR_TAPS(window) {                                                                \
      FOR_BLOCK(size) {                                                               \
        T next = images[tap + PLACE(size)];                                           \
        most[v][lane] = most[v][lane] > next ? most[v][lane] : next;                  \
        if (is_real) squares[v][lane] += next * next;                                 \
      }                                                                               \
    }                                                                                 \
    FOR_BLOCK(size) {                                                                 \
      T probe = squares[v][lane], largest = most[v][lane];                            \
      to[PLACE(size)] = probe == probe ? largest : probe;                             \
    }                                                                                 \
  }

#define DEFINE_AVERAGE_BLOCK(name, T, is_long)                                             \
  static ALWAYS_INLINE void name##_block(__typeof__(T) *restrict to, const T *images,      \
                                         patch window, block size) {                       \
    BLOCK_OF(T, high);                                                                     \
    BLOCK_OF(T, low);                                                                      \
    T count = (T)(window.rows * window.columns);                                           \
    unsigned terms = 0;                                                                    \
    FOR_BLOCK(size) { high[v][lane] = low[v][lane] = 0; }                                  \
    FOR_TAPS(window) {                                                                     \
      FOR_BLOCK(size) { low[v][lane] += images[tap + PLACE(size)]; }                       \
      if (!(is_long) || ++terms % SUM_BLOCK != 0) continue;                                \
      FOR_BLOCK(size) { compensate_##T(&high[v][lane], &low[v][lane]); }                   \
    }                                                                                      \
    FOR_BLOCK(size) {                                                                      \
      to[PLACE(size)] = ((is_long) ? high[v][lane] + low[v][lane] : low[v][lane]) / count; \
    }                                                                                      \
  }

/* How many windows of a row, from `window` at `x` on, can be pooled as squares of 2 or 3 in whole
 * vectors. A pixel's last vector may run over into the next pixels, which then overwrite that. So
 * some of the `most` pixels may have to be left. */
static ALWAYS_INLINE int64_t count_squares(const window_geometry *geometry, patch window, int64_t x,
                                           int64_t most, int lanes) {
  const window_axis *axis = &geometry->x;
  if (axis->taps != window.rows || axis->taps != window.columns || axis->taps < 2 || axis->taps > 3)
    return 0;
  int64_t inside = (axis->input - axis->taps - window_source(axis, x, 0)) / axis->stride + 1;
  int64_t overrun = -geometry->channels & (lanes - 1);
  int64_t count = loop_min(inside, most);
  if (axis->stride == 1 && (geometry->channels & (lanes - 1)) != 0) overrun = lanes - 1;
  return overrun ? count - loop_parts(overrun, geometry->channels) : count;
}

#define DEFINE_POOL(FUNCTION, name, T, has_squares)                                              \
  /* The channels fill blocks of `size`. The last vector may overlap the one before it. */       \
  static ALWAYS_INLINE void name##_blocks(__typeof__(T) *to, const T *images, patch window,      \
                                          block size) {                                          \
    int64_t channels = window.column_stride, width = (int64_t)size.vectors * size.lanes, c = 0;  \
    for (; size.vectors > 1 && c + width <= channels; c += width)                                \
      name##_block(to + c, images + c, window, size);                                            \
    for (; c < channels; c += size.lanes) {                                                      \
      int64_t first = loop_min(c, channels - size.lanes);                                        \
      name##_block(to + first, images + first, window, (block){1, size.lanes});                  \
    }                                                                                            \
  }                                                                                              \
                                                                                                 \
  /* Windows that are one pixel apart are like one with all of their channels. */                \
  static ALWAYS_INLINE void name##_squares(__typeof__(T) *to, const T *images, patch window,     \
                                           int side, int64_t count, int64_t stride, int lanes) { \
    int64_t length = window.column_stride * (stride == 1 ? count : 1);                           \
    window.rows = window.columns = side;                                                         \
    for (int64_t left = stride == 1 ? 1 : count; left > 0; left--, to += length) {               \
      for (int64_t c = 0; c < length; c += lanes)                                                \
        name##_block(to + c, images + c, window, (block){1, lanes});                             \
      window.first += stride * length;                                                           \
    }                                                                                            \
  }                                                                                              \
                                                                                                 \
  FUNCTION(name, (void *data, int64_t begin, int64_t end), (data, begin, end)) {                 \
    const window_job job = *(const window_job *)data;                                            \
    const int64_t channels = job.geometry.channels, stride = job.geometry.x.stride;              \
    const int fewest = 16 / sizeof(T), lanes = fewest << level;                                  \
    window_pixel at = window_pixel_at(&job.geometry, begin);                                     \
    for (; begin < end; begin++, window_advance(&job.geometry, &at)) {                           \
      __typeof__(T) *to = (T *)job.output + begin * channels;                                    \
      patch window = patch_of(&job.geometry, at);                                                \
      int64_t squares =                                                                          \
          (has_squares) ? count_squares(&job.geometry, window, at.x, end - begin, lanes) : 0;    \
      if (squares > 0) {                                                                         \
        if (window.rows == 2)                                                                    \
          name##_squares(to, job.images, window, 2, squares, stride, lanes);                     \
        else                                                                                     \
          name##_squares(to, job.images, window, 3, squares, stride, lanes);                     \
        begin += squares - 1;                                                                    \
        at.x += squares - 1;                                                                     \
      } else if (channels >= lanes) {                                                            \
        name##_blocks(to, job.images, window, (block){MOST_VECTORS, lanes});                     \
      } else if (channels >= fewest) {                                                           \
        name##_blocks(to, job.images, window, (block){1, fewest});                               \
      } else {                                                                                   \
        name##_blocks(to, job.images, window, (block){1, 1});                                    \
      }                                                                                          \
    }                                                                                            \
  }

#define DEFINE_AVERAGE_POOLS(FUNCTION, T)         \
  DEFINE_AVERAGE_BLOCK(average_##T, T, false)     \
  DEFINE_POOL(FUNCTION, average_##T, T, true)     \
  DEFINE_AVERAGE_BLOCK(long_average_##T, T, true) \
  DEFINE_POOL(FUNCTION, long_average_##T, T, false)

#define DEFINE_MAX_POOLS(FUNCTION, T, lowest, is_real)                           \
  DEFINE_MAX_BLOCK(max_##T, T, lowest, is_real)                                  \
  DEFINE_POOL(FUNCTION, max_##T, T, true)                                        \
  static void max_across_##T(void *data, int64_t begin, int64_t end) {           \
    const window_job *job = data;                                                \
    int64_t outputs = job->geometry.output_channels;                             \
    int64_t taps = job->geometry.channels / outputs;                             \
    for (int64_t i = begin * outputs; i < end * outputs; i++) {                  \
      patch window = {i * taps, .rows = 1, .columns = taps, .column_stride = 1}; \
      max_##T##_block((T *)job->output + i, job->images, window, (block){1, 1}); \
    }                                                                            \
  }

DEFINE_AVERAGE_POOLS(SIMD_FUNCTION, float)
DEFINE_AVERAGE_POOLS(SIMD_BASELINE_FUNCTION, double)
DEFINE_MAX_POOLS(SIMD_FUNCTION, float, -INFINITY, true)
DEFINE_MAX_POOLS(SIMD_BASELINE_FUNCTION, double, -INFINITY, true)
DEFINE_MAX_POOLS(SIMD_BASELINE_FUNCTION, int8_t, INT8_MIN, false)
DEFINE_MAX_POOLS(SIMD_BASELINE_FUNCTION, uint8_t, 0, false)
DEFINE_MAX_POOLS(SIMD_BASELINE_FUNCTION, int16_t, INT16_MIN, false)
DEFINE_MAX_POOLS(SIMD_BASELINE_FUNCTION, uint16_t, 0, false)
DEFINE_MAX_POOLS(SIMD_BASELINE_FUNCTION, int32_t, INT32_MIN, false)
DEFINE_MAX_POOLS(SIMD_BASELINE_FUNCTION, int64_t, INT64_MIN, false)

static const struct {
  threads_body max, max_across, average, long_average;
} loops[] = {
    [TF_FLOAT] = {max_float, max_across_float, average_float, long_average_float},
    [TF_DOUBLE] = {max_double, max_across_double, average_double, long_average_double},
    [TF_INT8] = {.max = max_int8_t, .max_across = max_across_int8_t},
    [TF_UINT8] = {.max = max_uint8_t, .max_across = max_across_uint8_t},
    [TF_INT16] = {.max = max_int16_t, .max_across = max_across_int16_t},
    [TF_UINT16] = {.max = max_uint16_t, .max_across = max_across_uint16_t},
    [TF_INT32] = {.max = max_int32_t, .max_across = max_across_int32_t},
    [TF_INT64] = {.max = max_int64_t, .max_across = max_across_int64_t},
};

static threads_body loop_for(const window_job *job) {
  const window_geometry *geometry = &job->geometry;
  if (job->op == WINDOW_AVG_POOL) {
    bool is_long = geometry->y.taps * geometry->x.taps > 2 * (int64_t)SUM_BLOCK;
    return is_long ? loops[job->dtype].long_average : loops[job->dtype].average;
  }
  bool is_across = geometry->output_channels != geometry->channels;
  return is_across ? loops[job->dtype].max_across : loops[job->dtype].max;
}

static void pool_images(TF_OpKernelContext *context, window_job job) {
  threads_for(context, window_pixels(&job.geometry), window_pixel_work(&job), loop_for(&job), &job);
}

/* A volume is pooled as a batch of images, and then as one column of pixels, each of which has a
 * whole pooled image as its channels. */
void pooling_run(TF_OpKernelContext *context, const window_job *job) {
  const window_geometry *whole = &job->geometry;
  window_job planes = *job, column = *job;
  planes.geometry.batch *= whole->z.input;
  planes.geometry.z = WINDOW_UNIT_AXIS;
  if (window_is_pointwise(&whole->z)) {
    pool_images(context, planes);
    return;
  }
  int64_t channels = whole->y.output * whole->x.output * whole->channels;
  column.geometry = (window_geometry){whole->batch, WINDOW_UNIT_AXIS, whole->z, WINDOW_UNIT_AXIS,
                                      channels,     channels,         1};
  workspace space = {.context = context};
  column.images = planes.output =
      workspace_take(&space, planes.geometry.batch, (size_t)channels * dtype_size(job->dtype));
  if (planes.output) {
    pool_images(context, planes);
    pool_images(context, column);
  }
  workspace_release(&space);
}
