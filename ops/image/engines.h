/* The host engines that resample images. Each makes some rows of floats from one image of any real
 * type. The kernel says which pixels go into each result, and shares the rows among threads. */
#ifndef OPYARD_OPS_IMAGE_ENGINES_H
#define OPYARD_OPS_IMAGE_ENGINES_H

#include "core/dtype.h"

typedef struct image_view {
  TF_DataType dtype;
  const void *data;
  int64_t height, width, channels;
} image_view;

/* An engine may write so many floats past the end of a row in its scratch memory. */
enum { IMAGE_ROW_SLACK = 4 };

/* A place on one axis, which lies `fraction` of the way from one pixel to another. */
typedef struct image_tap {
  int32_t lower, upper;
  float fraction;
} image_tap;

/* Bilinear interpolation at every pair of a row and a column. */
typedef struct image_interpolation {
  image_view source;
  const image_tap *rows, *columns;
  int64_t row_count, column_count;
  bool takes_lower; /* the results are the lower pixels as they are, even if infinite */
  float *output;
  int64_t output_stride; /* floats from one row to the next */
} image_interpolation;

/* The bytes of scratch memory: two rows of the output, and one of the source. */
static inline size_t image_interpolation_scratch(int64_t source_width, int64_t column_count,
                                                 int64_t channels) {
  return (size_t)(2 * (column_count * channels + IMAGE_ROW_SLACK) + source_width * channels) *
         sizeof(float);
}

/* A filter can reach so many pixels past each edge of the image, where the edge repeats. */
enum { IMAGE_FILTER_MARGIN = 2 };

/* The weighted sum of `count` neighbouring pixels on one axis. Without any, it is zero. */
typedef struct image_span {
  int32_t start, count;
  const float *weights;
} image_span;

typedef struct image_range {
  int64_t begin, end;
} image_range;

/* A separable filter, which is applied down the columns and then along the rows. */
typedef struct image_filter {
  image_view source;
  const image_span *rows, *columns;
  int64_t row_count, column_count;
  const image_range *used; /* ranges of the source's columns, which cover those in the spans */
  int64_t used_count;
  float factor; /* multiplies each result */
  float *output;
} image_filter;

/* The bytes of scratch memory: a row of sums with its margins, and four rows of the source. */
static inline size_t image_filter_scratch(int64_t source_width, int64_t channels) {
  int64_t pixels = 5 * source_width + IMAGE_FILTER_MARGIN + IMAGE_FILTER_MARGIN;
  return (size_t)(pixels * channels + IMAGE_ROW_SLACK) * sizeof(float);
}

typedef struct image_engines {
  void (*interpolate)(const image_interpolation *job, float *scratch);
  void (*filter)(const image_filter *job, float *scratch);
} image_engines;

#endif
