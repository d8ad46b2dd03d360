#include "ops/image/resample/grid.h"

static TF_Code resize_read_alignment(const attr_set *attrs, resize_alignment *out,
                                     TF_Status *status) {
  bool corners, edges = false;
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "align_corners", &corners, status));
  if (attr_set_lookup(attrs, "half_pixel_centers")) /* which ResizeArea lacks */
    STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "half_pixel_centers", &edges, status));
  if (corners && edges)
    return status_invalid(
        status, "align_corners and half_pixel_centers are both true, but only one can be");
  *out = corners ? RESIZE_CORNERS : edges ? RESIZE_EDGES : RESIZE_FIRST_PIXELS;
  return TF_OK;
}

void *resize_new_alignment(TF_OpKernelConstruction *construction) {
  resize_alignment *alignment = kernel_new_state(construction, sizeof *alignment);
  if (alignment) resize_read_alignment(&construction->attrs, alignment, &construction->status);
  return alignment;
}

TF_Code resize_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape images = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(image_rule_resized(inputs, 1, "size", out, status));
  if (out->dims[IMAGE_CHANNELS] == 0)
    return status_invalid(status, "images is %s, but needs a channel", SHAPE_STRING(images));
  return image_rule_sides(images, INT32_MAX - 1, "images", status);
}

void resize_infer_by(TF_ShapeInferenceContext *context, shape_rule rule, TF_Status *status) {
  resize_alignment alignment;
  if (resize_read_alignment(&context->attrs, &alignment, status) == TF_OK)
    rule_infer(context, rule, status);
}

void resize_infer(TF_ShapeInferenceContext *context, TF_Status *status) {
  resize_infer_by(context, resize_rule, status);
}

static image_tap nearest_tap(resize_alignment alignment, float step, int64_t index, int64_t size) {
  float position = ((float)index + (alignment == RESIZE_EDGES ? 0.5F : 0)) * step;
  if (alignment == RESIZE_CORNERS) position = roundf(position);
  int32_t pixel = (int32_t)image_clamp((int64_t)position, 0, size - 1);
  return (image_tap){pixel, pixel, 0};
}

static void set_taps(resize_alignment alignment, bool nearest, int64_t original, int64_t resized,
                     image_tap *taps) {
  float step = resize_step(alignment, original, resized);
  for (int64_t i = 0; i < resized; i++)
    taps[i] = nearest ? nearest_tap(alignment, step, i, original)
                      : resize_tap_at(resize_position(alignment, step, i), original);
}

image_tap *resize_new_taps(workspace *space, resize_alignment alignment, bool nearest,
                           image_dims original, image_dims resized) {
  image_tap *taps = workspace_take(space, resized.height + resized.width, sizeof *taps);
  if (!taps) return NULL;
  set_taps(alignment, nearest, original.height, resized.height, taps);
  set_taps(alignment, nearest, original.width, resized.width, taps + resized.height);
  return taps;
}
