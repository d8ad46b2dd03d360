/* The ops that slide a window over images: convolutions and pooling. */
#ifndef OPYARD_OPS_NN_WINDOW_H
#define OPYARD_OPS_NN_WINDOW_H

#include "attrs/rules.h"

typedef enum window_op {
  WINDOW_CONV,
  WINDOW_DEPTHWISE_CONV,
  WINDOW_MAX_POOL,
  WINDOW_AVG_POOL,
} window_op;

static inline bool window_is_pooling(window_op op) {
  return op == WINDOW_MAX_POOL || op == WINDOW_AVG_POOL;
}

typedef enum window_padding { WINDOW_VALID, WINDOW_SAME, WINDOW_EXPLICIT } window_padding;

typedef enum window_format { WINDOW_NHWC, WINDOW_NCHW, WINDOW_NCHW_VECT_C } window_format;

enum { WINDOW_BATCH, WINDOW_HEIGHT, WINDOW_WIDTH, WINDOW_CHANNELS, WINDOW_RANK };

/* The lists are in the order above, whatever the format. Those that the op lacks are all 1. */
typedef struct window_attrs {
  window_op op;
  window_format format;
  window_padding padding;
  int64_t sizes[WINDOW_RANK];
  int64_t strides[WINDOW_RANK];
  int64_t dilations[WINDOW_RANK];
  int64_t pads[WINDOW_RANK][2]; /* before and after; 0 unless the padding is explicit */
} window_attrs;

/* For a kernel. Errors: also TF_UNIMPLEMENTED, for a window that moves along the batch, say. */
TF_Code window_read_attrs(const attr_set *attrs, window_op op, window_attrs *out,
                          TF_Status *status);

/* Tap `t` of output `o` reads input `o * stride + t * dilation - before`, if there is one. */
typedef struct window_axis {
  int64_t input;
  int64_t output;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;
} window_axis;

/* A depthwise convolution has a group for each channel, as its filter is laid out like that of
 * such a Conv2D. Pooling has one group. */
typedef struct window_geometry {
  int64_t batch;
  window_axis y;
  window_axis x;
  int64_t channels;
  int64_t output_channels; /* fewer than `channels` in pooling, if it is across them */
  int64_t groups;
} window_geometry;

/* The inputs are the images and, for a convolution, the filter. */
TF_Code window_rule(const window_attrs *attrs, const rule_inputs *inputs, window_geometry *geometry,
                    shape_buffer *output, TF_Status *status);

/* The rest is for kernels, whose output is not empty. */

/* The position that a tap reads, which is outside the input where it meets the padding. */
static inline int64_t window_source(const window_axis *axis, int64_t output, int64_t tap) {
  return output * axis->stride + tap * axis->dilation - axis->before;
}

/* How many inputs one output of a convolution reads. */
static inline int64_t window_patch_count(const window_geometry *geometry) {
  return geometry->y.taps * geometry->x.taps * (geometry->channels / geometry->groups);
}

static inline int64_t window_filter_count(const window_geometry *geometry) {
  return window_patch_count(geometry) * geometry->output_channels;
}

/* The output's pixels, numbered through the whole batch. */

typedef struct window_pixel {
  int64_t image, y, x;
} window_pixel;

static inline int64_t window_pixels(const window_geometry *geometry) {
  return geometry->batch * geometry->y.output * geometry->x.output;
}

static inline window_pixel window_pixel_at(const window_geometry *geometry, int64_t index) {
  int64_t row = index / geometry->x.output;
  return (window_pixel){row / geometry->y.output, row % geometry->y.output,
                        index % geometry->x.output};
}

static inline void window_advance(const window_geometry *geometry, window_pixel *pixel) {
  if (++pixel->x < geometry->x.output) return;
  pixel->x = 0;
  if (++pixel->y < geometry->y.output) return;
  pixel->y = 0;
  pixel->image++;
}

#endif
