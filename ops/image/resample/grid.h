/* Where the pixels of a resized image lie in the original.
 *
 * Positions are floats, and are rounded step by step as in TensorFlow. With more precision, a
 * position on the border between two pixels would at times fall to the other side. */
#ifndef OPYARD_OPS_IMAGE_RESAMPLE_GRID_H
#define OPYARD_OPS_IMAGE_RESAMPLE_GRID_H

#include "ops/image/engines.h"
#include "ops/image/image.h"

typedef enum resize_alignment {
  RESIZE_FIRST_PIXELS, /* the first pixels coincide */
  RESIZE_CORNERS,      /* the last do too: align_corners */
  RESIZE_EDGES         /* the outer edges do: half_pixel_centers */
} resize_alignment;

/* A `create` whose state is the op's resize_alignment. */
void *resize_new_alignment(TF_OpKernelConstruction *construction);

#define RESIZE_CODE(function) \
  .code = {.create = resize_new_alignment, .compute = (function), .destroy = mem_free}

/* rule_infer that also checks the alignment. */
void resize_infer_by(TF_ShapeInferenceContext *context, shape_rule rule, TF_Status *status);

/* For an op that takes images and a size. */
TF_Code resize_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);
void resize_infer(TF_ShapeInferenceContext *context, TF_Status *status);

/* a * b + c with the product exact, as TensorFlow computes it where it fuses the two. */
static inline float resize_multiply_add(float a, float b, float c) {
  return (float)((double)a * b + c);
}

/* The distance between resized pixels, in original ones. */
static inline float resize_step(resize_alignment alignment, int64_t original, int64_t resized) {
  int64_t ends = alignment == RESIZE_CORNERS && original > 1 && resized > 1;
  return (float)(original - ends) / (float)(resized - ends);
}

/* Where a resized pixel lies, if original pixel i lies at i. */
static inline float resize_position(resize_alignment alignment, float step, int64_t index) {
  return alignment == RESIZE_EDGES ? resize_multiply_add((float)index + 0.5F, step, -0.5F)
                                   : (float)index * step;
}

/* The pixels around a position of at least -1, on an axis of `size` pixels. */
static inline image_tap resize_tap_at(float position, int64_t size) {
  int64_t lower = (int64_t)position - (position < 0);
  float fraction = position - (float)lower;
  return (image_tap){(int32_t)image_clamp(lower, 0, size - 1),
                     (int32_t)image_clamp(lower + (fraction > 0), 0, size - 1), fraction};
}

/* A tap for each resized row, and then one for each column. With `nearest`,
 * each is on one pixel. Without memory it fails the op, and gives NULL. */
image_tap *resize_new_taps(workspace *space, resize_alignment alignment, bool nearest,
                           image_dims original, image_dims resized);

static inline image_view resize_view(const TF_Tensor *images, int64_t index) {
  image_dims dims = image_dims_of(images);
  size_t bytes = (size_t)(dims.height * dims.width * dims.channels) * dtype_size(images->dtype);
  return (image_view){images->dtype, (const char *)tensor_data(images) + (size_t)index * bytes,
                      dims.height, dims.width, dims.channels};
}

/* Rows are numbered through a whole batch. Of rows `begin` to `end - 1`, these are the first ones,
 * which lie in one image. */
typedef struct resize_band {
  int64_t image, first_row, row_count;
} resize_band;

static inline resize_band resize_band_at(int64_t begin, int64_t end, int64_t height) {
  int64_t first = begin % height;
  return (resize_band){begin / height, first, image_clamp(end - begin, 0, height - first)};
}

#endif
