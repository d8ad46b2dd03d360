/* Down the columns, the loops are plain vector loops. Along a row, a pixel of two to four channels
 * is one short vector, whose spare lanes spill into the next pixel and are overwritten. Floats and
 * bytes have loops of their own, and the other types share one. */
#include "devices/cpu/image/resample.h"

#include "devices/cpu/simd.h"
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

/* Interpolation, along the rows first. In this form, equal pixels give exactly their value. */

#define BETWEEN(lower, upper, fraction) ((lower) + ((upper) - (lower)) * (fraction))

static ALWAYS_INLINE float interpolate_one(TF_DataType dtype, bool takes_lower, const void *row,
                                           image_tap tap, int64_t channels, int64_t channel) {
  float lower = load(dtype, row, tap.lower * channels + channel);
  if (takes_lower) return lower;
  return BETWEEN(lower, load(dtype, row, tap.upper * channels + channel), tap.fraction);
}

static ALWAYS_INLINE void interpolate_row(const image_interpolation *job, TF_DataType dtype,
                                          bool has_quads, const void *row, float *to) {
  const image_tap *taps = job->columns;
  int64_t count = job->column_count, channels = job->source.channels;
  bool takes_lower = job->takes_lower;
  if (channels == 1) {
    for (int64_t x = 0; x < count; x++)
      to[x] = interpolate_one(dtype, takes_lower, row, taps[x], 1, 0);
    return;
  }
  /* A quad must not be read from past the end of the row. */
  int64_t last_quad = has_quads && channels <= QUAD ? job->source.width * channels - QUAD : -1;
  for (int64_t x = 0; x < count; x++, to += channels) {
    image_tap tap = taps[x];
    if (has_quads && tap.upper * channels <= last_quad) {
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

SIMD_FUNCTION(stretch_floats, (const image_interpolation *job, const void *row, float *to),
              (job, row, to)) {
  interpolate_row(job, TF_FLOAT, true, row, to);
}

SIMD_FUNCTION(stretch_bytes, (const image_interpolation *job, const void *row, float *to),
              (job, row, to)) {
  interpolate_row(job, TF_UINT8, true, row, to);
}

static void stretch(const image_interpolation *job, int64_t y, float *to) {
  const void *row = row_at(&job->source, y);
  if (job->source.dtype == TF_FLOAT)
    stretch_floats(job, row, to);
  else if (job->source.dtype == TF_UINT8)
    stretch_bytes(job, row, to);
  else
    interpolate_row(job, job->source.dtype, false, row, to);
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
  for (int64_t y = 0; y < job->row_count; y++) {
    image_tap tap = job->rows[y];
    for (int32_t row = tap.lower; row <= (job->takes_lower ? tap.lower : tap.upper); row++) {
      if (kept[row & 1] != row) stretch(job, row, lines[row & 1]);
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

static ALWAYS_INLINE void sum_rows(const image_filter *job, TF_DataType dtype, int most_at_once,
                                   image_span span, float *sums) {
  const image_view *source = &job->source;
  for (int64_t done = 0, count; done < span.count; done += count) {
    const void *rows[QUAD];
    count = span.count - done >= most_at_once ? most_at_once : 1;
    for (int k = 0; k < most_at_once; k++)
      rows[k] = row_at(source, image_clamp(span.start + done + k, 0, source->height - 1));
    for (const image_range *used = job->used; used < job->used + job->used_count; used++) {
      image_range range = {used->begin * source->channels, used->end * source->channels};
      if (count == 1)
        add_rows(dtype, rows, span.weights + done, 1, done == 0, range, sums);
      else
        add_rows(dtype, rows, span.weights + done, most_at_once, done == 0, range, sums);
    }
  }
}

SIMD_FUNCTION(sum_float_rows, (const image_filter *job, image_span span, float *sums),
              (job, span, sums)) {
  sum_rows(job, TF_FLOAT, QUAD, span, sums);
}

SIMD_FUNCTION(sum_byte_rows, (const image_filter *job, image_span span, float *sums),
              (job, span, sums)) {
  sum_rows(job, TF_UINT8, QUAD, span, sums);
}

static ALWAYS_INLINE quad sum_quads(const float *line, image_span span, int64_t channels) {
  quad sum = {0};
  for (int64_t k = 0; k < span.count; k++)
    sum += load_quad(TF_FLOAT, line, (span.start + k) * channels) * span.weights[k];
  return sum;
}

SIMD_FUNCTION(sum_columns, (const image_filter *job, const float *line, float *to),
              (job, line, to)) {
  int64_t channels = job->source.channels;
  float factor = job->factor;
  const float *end = to + job->column_count * channels;
  for (const image_span *next = job->columns; to < end; to += channels) {
    image_span span = *next++;
    if (channels == 1) {
      float sum = 0;
      for (int64_t k = 0; k < span.count; k++) sum += line[span.start + k] * span.weights[k];
      *to = sum * factor;
    } else if (channels <= QUAD) {
      quad sum = sum_quads(line, span, channels) * factor;
      if (end - to >= QUAD)
        memcpy(to, &sum, sizeof sum);
      else
        for (int64_t c = 0; c < channels; c++) to[c] = sum[c];
    } else {
      if (span.count == 0) memset(to, 0, (size_t)channels * sizeof *to);
      for (int64_t k = 0; k < span.count; k++)
        add_rows(TF_FLOAT, &(const void *){line + (span.start + k) * channels}, span.weights + k, 1,
                 k == 0, (image_range){0, channels}, to);
      if (factor != 1)
        for (int64_t c = 0; c < channels; c++) to[c] *= factor;
    }
  }
}

static void filter(const image_filter *job, float *scratch) {
  int64_t channels = job->source.channels, length = job->column_count * channels;
  size_t pixel_bytes = (size_t)channels * sizeof(float);
  float *line = scratch + IMAGE_FILTER_MARGIN * channels;
  float *last = line + (job->source.width - 1) * channels;
  for (int64_t y = 0; y < job->row_count; y++) {
    image_span span = job->rows[y];
    float *to = job->output + y * length;
    if (span.count == 0) {
      memset(to, 0, (size_t)length * sizeof *to);
      continue;
    }
    if (job->source.dtype == TF_FLOAT)
      sum_float_rows(job, span, line);
    else if (job->source.dtype == TF_UINT8)
      sum_byte_rows(job, span, line);
    else
      sum_rows(job, job->source.dtype, 1, span, line);
    for (int64_t i = 1; i <= IMAGE_FILTER_MARGIN; i++) {
      memcpy(line - i * channels, line, pixel_bytes);
      memcpy(last + i * channels, last, pixel_bytes);
    }
    sum_columns(job, line, to);
  }
}

const image_engines cpu_image_engines = {interpolate, filter};
