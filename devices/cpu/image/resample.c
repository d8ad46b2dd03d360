/* Down the columns, the loops are plain vector loops. Along a row, a pixel of two to four channels
 * is one short vector, whose spare lanes spill into the next pixel and are overwritten. Floats and
 * bytes have loops of their own, and the other types are converted to floats a row at a time. */
#include "devices/cpu/image/resample.h"

#include "devices/cpu/cast.h"
#include "ops/image/image.h"

enum { QUAD = 4 };
typedef float quad __attribute__((vector_size(QUAD * sizeof(float))));
typedef int32_t quad_of_ints __attribute__((vector_size(QUAD * sizeof(int32_t))));

static ALWAYS_INLINE float load(TF_DataType dtype, const void *data, int64_t index) {
  if (dtype == TF_UINT8) return ((const uint8_t *)data)[index];
  return (float)image_load(dtype, data, index);
}

/* For floats and bytes. */
static ALWAYS_INLINE quad load_quad(TF_DataType dtype, const void *data, int64_t index) {
  if (dtype == TF_FLOAT) {
    quad values;
    memcpy(&values, (const float *)data + index, sizeof values);
    return values;
  }
  int32_t bytes;
  memcpy(&bytes, (const uint8_t *)data + index, sizeof bytes);
  quad_of_ints spread = (quad_of_ints){bytes, bytes, bytes, bytes} >> (quad_of_ints){0, 8, 16, 24};
  return __builtin_convertvector(spread & 0xff, quad);
}

static ALWAYS_INLINE const void *row_at(const image_view *image, int64_t row) {
  return (const char *)image->data +
         (size_t)(row * image->width * image->channels) * dtype_size(image->dtype);
}

/* Converts some pixels of a row to floats, at the same place in `line`. */
static void widen(const image_view *image, const cast *to_float, const void *row,
                  image_range pixels, float *line) {
  int64_t first = pixels.begin * image->channels;
  cast_apply(to_float, (const char *)row + first * to_float->from_size, line + first,
             (pixels.end - pixels.begin) * image->channels);
}

/* Interpolation, along the rows first. In this form, equal pixels give exactly their value. */

#define BETWEEN(lower, upper, fraction) ((lower) + ((upper) - (lower)) * (fraction))

static ALWAYS_INLINE float interpolate_one(TF_DataType dtype, bool takes_lower, const void *row,
                                           image_tap tap, int64_t channels, int64_t channel) {
  float lower = load(dtype, row, tap.lower * channels + channel);
  if (takes_lower) return lower;
  return BETWEEN(lower, load(dtype, row, tap.upper * channels + channel), tap.fraction);
}

static ALWAYS_INLINE void interpolate_row(const image_interpolation *job, TF_DataType dtype,
                                          bool has_quads, int64_t channels, bool takes_lower,
                                          const void *row, float *to) {
  const image_tap *taps = job->columns;
  int64_t count = job->column_count;
  if (channels == 1) {
    for (int64_t x = 0; x < count; x++)
      to[x] = interpolate_one(dtype, takes_lower, row, taps[x], 1, 0);
    return;
  }
  /* A quad must not be read from past the end of the row. */
  int64_t last_quad = has_quads && channels <= QUAD ? job->source.width * channels - QUAD : -1;
  for (int64_t x = 0; x < count; x++, to += channels) {
    image_tap tap = taps[x];
    if (has_quads && LIKELY(tap.upper * channels <= last_quad)) {
      quad pixel = load_quad(dtype, row, tap.lower * channels);
      if (!takes_lower)
        pixel = BETWEEN(pixel, load_quad(dtype, row, tap.upper * channels), tap.fraction);
      memcpy(to, &pixel, sizeof pixel);
    } else {
      SIMD_LOOP for (int64_t c = 0; c < channels; c++) to[c] =
          interpolate_one(dtype, takes_lower, row, tap, channels, c);
    }
  }
}

/* Colour is the usual case, and has a loop whose sizes are constants. */
static ALWAYS_INLINE void stretch_by_quads(const image_interpolation *job, TF_DataType dtype,
                                           const void *row, float *to) {
  if (job->source.channels == 3 && !job->takes_lower)
    interpolate_row(job, dtype, true, 3, false, row, to);
  else
    interpolate_row(job, dtype, true, job->source.channels, job->takes_lower, row, to);
}

SIMD_FUNCTION(stretch_floats, (const image_interpolation *job, const void *row, float *to),
              (job, row, to)) {
  stretch_by_quads(job, TF_FLOAT, row, to);
}

SIMD_FUNCTION(stretch_bytes, (const image_interpolation *job, const void *row, float *to),
              (job, row, to)) {
  stretch_by_quads(job, TF_UINT8, row, to);
}

/* The columns run one way or the other. If they skip most pixels, converting all does not pay. */
static void stretch_others(const image_interpolation *job, const void *row, float *to,
                           float *line) {
  enum { MOST_PIXELS_FOR_A_COLUMN = 32 };
  const image_view *source = &job->source;
  image_tap first = job->columns[0], last = job->columns[job->column_count - 1];
  image_range pixels = {loop_min(first.lower, last.lower),
                        (first.upper > last.upper ? first.upper : last.upper) + 1};
  if (pixels.end - pixels.begin > MOST_PIXELS_FOR_A_COLUMN * job->column_count) {
    interpolate_row(job, source->dtype, false, source->channels, job->takes_lower, row, to);
    return;
  }
  cast to_float = cast_between(source->dtype, TF_FLOAT);
  widen(source, &to_float, row, pixels, line);
  stretch_floats(job, line, to);
}

static void stretch(const image_interpolation *job, int64_t y, float *to, float *spare) {
  const void *row = row_at(&job->source, y);
  if (job->source.dtype == TF_FLOAT)
    stretch_floats(job, row, to);
  else if (job->source.dtype == TF_UINT8)
    stretch_bytes(job, row, to);
  else
    stretch_others(job, row, to, spare);
}

SIMD_FUNCTION(blend,
              (const float *lower, const float *upper, float fraction, float *to, int64_t count),
              (lower, upper, fraction, to, count)) {
  SIMD_LOOP for (int64_t i = 0; i < count; i++) to[i] = BETWEEN(lower[i], upper[i], fraction);
}

/* The scratch memory keeps the latest even and odd rows of the source, stretched to the output's
 * width. So each is stretched once, however many rows of the output it goes into. */
static void interpolate(const image_interpolation *job, float *scratch) {
  int64_t length = job->column_count * job->source.channels, kept[2] = {-1, -1};
  float *lines[2] = {scratch, scratch + length + IMAGE_ROW_SLACK};
  float *spare = lines[1] + length + IMAGE_ROW_SLACK;
  for (int64_t y = 0; y < job->row_count; y++) {
    image_tap tap = job->rows[y];
    for (int32_t row = tap.lower; row <= (job->takes_lower ? tap.lower : tap.upper); row++) {
      if (kept[row & 1] != row) stretch(job, row, lines[row & 1], spare);
      kept[row & 1] = row;
    }
    float *to = job->output + y * job->output_stride;
    if (job->takes_lower)
      memcpy(to, lines[tap.lower & 1], (size_t)length * sizeof *to);
    else
      blend(lines[tap.lower & 1], lines[tap.upper & 1], tap.fraction, to, length);
  }
}

/* Filters. Every sum adds its terms in order, so the width of the vectors changes no bit. */

/* Adds `count` rows, of 1 or QUAD, times their weights to the elements `range` of `sums`. The first
 * rows of a sum replace what is there. */
static ALWAYS_INLINE void add_rows(TF_DataType dtype, const void *const *rows, const float *weights,
                                   int count, bool are_first, image_range range, float *sums) {
  const void *from[QUAD];
  float factors[QUAD];
  for (int k = 0; k < count; k++) from[k] = rows[k], factors[k] = weights[k];
  SIMD_LOOP for (int64_t i = range.begin; i < range.end; i++) {
    float sum = are_first ? 0 : sums[i];
    for (int k = 0; k < count; k++) sum += load(dtype, from[k], i) * factors[k];
    sums[i] = sum;
  }
}

static ALWAYS_INLINE void add_used(const image_filter *job, TF_DataType dtype,
                                   const void *const *rows, const float *weights, int count,
                                   bool are_first, float *sums) {
  int64_t channels = job->source.channels;
  for (const image_range *used = job->used; used < job->used + job->used_count; used++) {
    image_range range = {used->begin * channels, used->end * channels};
    if (count == 1)
      add_rows(dtype, rows, weights, 1, are_first, range, sums);
    else
      add_rows(dtype, rows, weights, QUAD, are_first, range, sums);
  }
}

SIMD_FUNCTION(add_floats,
              (const image_filter *job, const void *const *rows, const float *weights, int count,
               bool are_first, float *sums),
              (job, rows, weights, count, are_first, sums)) {
  add_used(job, TF_FLOAT, rows, weights, count, are_first, sums);
}

SIMD_FUNCTION(add_bytes,
              (const image_filter *job, const void *const *rows, const float *weights, int count,
               bool are_first, float *sums),
              (job, rows, weights, count, are_first, sums)) {
  add_used(job, TF_UINT8, rows, weights, count, are_first, sums);
}

/* `spare` has room for QUAD rows of the source. */
static void sum_rows(const image_filter *job, image_span span, float *sums, float *spare) {
  const image_view *source = &job->source;
  bool widens = source->dtype != TF_FLOAT && source->dtype != TF_UINT8;
  cast to_float = widens ? cast_between(source->dtype, TF_FLOAT) : (cast){0};
  for (int done = 0, count; done < span.count; done += count) {
    const void *rows[QUAD];
    count = span.count - done >= QUAD ? QUAD : 1;
    for (int k = 0; k < count; k++) {
      rows[k] = row_at(source, image_clamp((int64_t)span.start + done + k, 0, source->height - 1));
      if (!widens) continue;
      float *line = spare + k * source->width * source->channels;
      for (int64_t i = 0; i < job->used_count; i++)
        widen(source, &to_float, rows[k], job->used[i], line);
      rows[k] = line;
    }
    (source->dtype == TF_UINT8 ? add_bytes : add_floats)(job, rows, span.weights + done, count,
                                                         done == 0, sums);
  }
}

/* Adds the weighted pixels of a span, of which `term(k)` gives the k-th, to `sum`. Most spans are
 * short, so the loop is unrolled by hand. */
#define SUM_SPAN(sum, span, term)                                                        \
  do {                                                                                   \
    const float *w = (span).weights;                                                     \
    int64_t k = 0;                                                                       \
    for (; k + 4 <= (span).count; k += 4)                                                \
      (sum) = (sum) + term(k) * w[k] + term(k + 1) * w[k + 1] + term(k + 2) * w[k + 2] + \
              term(k + 3) * w[k + 3];                                                    \
    if (k == (span).count) break;                                                        \
    (sum) += term(k) * w[k];                                                             \
    if (k + 1 < (span).count) (sum) += term(k + 1) * w[k + 1];                           \
    if (k + 2 < (span).count) (sum) += term(k + 2) * w[k + 2];                           \
  } while (0)
#define FLOAT_TERM(k) first[k]
#define QUAD_TERM(k) load_quad(TF_FLOAT, first, (k)*channels)

static ALWAYS_INLINE void sum_grays(const image_filter *job, const float *line, float *to) {
  float factor = job->factor;
  for (const image_span *next = job->columns, *end = next + job->column_count; next < end; next++) {
    image_span span = *next;
    const float *first = line + span.start;
    float sum = 0;
    SUM_SPAN(sum, span, FLOAT_TERM);
    *to++ = sum * factor;
  }
}

static ALWAYS_INLINE void sum_quads(const image_filter *job, int64_t channels, const float *line,
                                    float *to) {
  float factor = job->factor;
  const float *end = to + job->column_count * channels;
  for (const image_span *next = job->columns; to < end; to += channels) {
    image_span span = *next++;
    const float *first = line + span.start * channels;
    quad sum = {0};
    SUM_SPAN(sum, span, QUAD_TERM);
    sum *= factor;
    if (LIKELY(end - to >= QUAD)) {
      memcpy(to, &sum, sizeof sum);
    } else {
      float last[QUAD] = {sum[0], sum[1], sum[2], sum[3]};
      memcpy(to, last, (size_t)channels * sizeof *to);
    }
  }
}

static ALWAYS_INLINE void sum_vectors(const image_filter *job, const float *line, float *to) {
  int64_t channels = job->source.channels;
  float factor = job->factor;
  for (int64_t x = 0; x < job->column_count; x++, to += channels) {
    image_span span = job->columns[x];
    if (span.count == 0) memset(to, 0, (size_t)channels * sizeof *to);
    for (int64_t k = 0; k < span.count; k++)
      add_rows(TF_FLOAT, &(const void *){line + (span.start + k) * channels}, span.weights + k, 1,
               k == 0, (image_range){0, channels}, to);
    if (factor != 1)
      for (int64_t c = 0; c < channels; c++) to[c] *= factor;
  }
}

SIMD_FUNCTION(sum_columns, (const image_filter *job, const float *line, float *to),
              (job, line, to)) {
  int64_t channels = job->source.channels;
  if (channels == 1)
    sum_grays(job, line, to);
  else if (channels == 3)
    sum_quads(job, 3, line, to);
  else if (channels <= QUAD)
    sum_quads(job, channels, line, to);
  else
    sum_vectors(job, line, to);
}

static void filter(const image_filter *job, float *scratch) {
  int64_t channels = job->source.channels, length = job->column_count * channels;
  size_t pixel_bytes = (size_t)channels * sizeof(float);
  float *line = scratch + IMAGE_FILTER_MARGIN * channels;
  float *last = line + (job->source.width - 1) * channels;
  float *spare = last + (1 + IMAGE_FILTER_MARGIN) * channels + IMAGE_ROW_SLACK;
  for (int64_t y = 0; y < job->row_count; y++) {
    image_span span = job->rows[y];
    float *to = job->output + y * length;
    if (span.count == 0) {
      memset(to, 0, (size_t)length * sizeof *to);
      continue;
    }
    sum_rows(job, span, line, spare);
    for (int64_t i = 1; i <= IMAGE_FILTER_MARGIN; i++) {
      memcpy(line - i * channels, line, pixel_bytes);
      memcpy(last + i * channels, last, pixel_bytes);
    }
    sum_columns(job, line, to);
  }
}

const image_engines cpu_image_engines = {interpolate, filter};
