/* CropAndResize. A box is [top, left, bottom, right], where 0 is the first pixel and 1 the last. */
#include "ops/host.h"
#include "ops/image/resample/grid.h"

enum { CROP_IMAGES, CROP_BOXES, CROP_IMAGE_INDICES, CROP_SIZE };

typedef struct crop_attrs {
  bool nearest;
  float outside; /* the value of what lies outside the image */
} crop_attrs;

static TF_Code read_attrs(const attr_set *attrs, crop_attrs *out, TF_Status *status) {
  static const char *const methods[] = {"bilinear", "nearest"};
  int method;
  STATUS_RETURN_IF_ERROR(RULE_ATTR_CHOICE(attrs, "method", methods, &method, status));
  out->nearest = method == 1;
  return rule_attr_float(attrs, "extrapolation_value", &out->outside, status);
}

static TF_Code crop_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  int64_t boxes[] = {SHAPE_UNKNOWN, 4};
  STATUS_RETURN_IF_ERROR(image_rule_resized(inputs, CROP_SIZE, "crop_size", out, status));
  STATUS_RETURN_IF_ERROR(
      image_rule_sides(rule_shape(inputs, CROP_IMAGES), INT32_MAX - 1, "image", status));
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, CROP_IMAGE_INDICES, "box_ind", 1, boxes, status));
  /* TensorFlow's kernel takes any empty matrix for no boxes. */
  if (rule_is_in_kernel(inputs) && boxes[0] == 0 && rule_value(inputs, CROP_BOXES)->count == 0)
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, CROP_BOXES), 2, "boxes", status));
  else
    STATUS_RETURN_IF_ERROR(image_rule_input(inputs, CROP_BOXES, "boxes", 2, boxes, status));
  out->dims[IMAGE_BATCH] = boxes[0];
  return TF_OK;
}

static TF_Code check_boxes(TF_Tensor *const *inputs, TF_Status *status) {
  const int32_t *indices = tensor_data(inputs[CROP_IMAGE_INDICES]);
  const float *sides = tensor_data(inputs[CROP_BOXES]);
  int64_t batch = image_dims_of(inputs[CROP_IMAGES]).batch;
  for (int64_t i = 0; i < inputs[CROP_IMAGE_INDICES]->count; i++)
    if (indices[i] < 0 || indices[i] >= batch)
      return status_set(status, TF_OUT_OF_RANGE,
                        "element %lld of box_ind is %d, but must be in [0, %lld)", (long long)i,
                        indices[i], (long long)batch);
  for (int64_t i = 0; i < inputs[CROP_BOXES]->count; i++)
    if (!isfinite(sides[i]))
      return status_invalid(status, "box %lld has the side %g, but all must be finite",
                            (long long)(i / 4), (double)sides[i]);
  return TF_OK;
}

/* One axis of a box, which `count` samples span on an axis of `size` pixels. */
typedef struct crop_axis {
  float start; /* as a part of the image */
  float step;  /* in pixels */
  int64_t size;
} crop_axis;

static crop_axis axis_of(float start, float end, int64_t size, int64_t count) {
  if (count == 1) return (crop_axis){(start + end) / 2, 0, size};
  return (crop_axis){start, (end - start) * (float)(size - 1) / (float)(count - 1), size};
}

/* Of the samples in `wanted`, gives the range that is inside the image, and the taps of those. */
static image_range set_taps(crop_axis axis, image_range wanted, bool nearest, image_tap *taps) {
  image_range inside = {wanted.begin, wanted.begin};
  for (int64_t i = wanted.begin; i < wanted.end; i++) {
    float position = resize_multiply_add(axis.start, (float)(axis.size - 1), (float)i * axis.step);
    if (!(position >= 0 && position <= (float)(axis.size - 1))) continue;
    image_tap tap = resize_tap_at(position, axis.size);
    if (nearest && tap.fraction >= 0.5F) tap.lower = tap.upper;
    if (inside.begin == inside.end) inside.begin = i;
    inside.end = i + 1;
    taps[i - inside.begin] = tap;
  }
  return inside;
}

typedef struct cropping {
  const crop_attrs *attrs;
  const image_engines *engines;
  TF_Tensor *const *inputs;
  TF_Tensor *output;
} cropping;

static void crop_band(const cropping *self, resize_band band, void *scratch) {
  image_dims to = image_dims_of(self->output);
  const float *box = (const float *)tensor_data(self->inputs[CROP_BOXES]) + 4 * band.image;
  const int32_t *indices = tensor_data(self->inputs[CROP_IMAGE_INDICES]);
  image_view source = resize_view(self->inputs[CROP_IMAGES], indices[band.image]);
  image_tap *row_taps =
      (void *)((char *)scratch + image_interpolation_scratch(source.width, to.width, to.channels));
  image_tap *column_taps = row_taps + to.height;
  bool nearest = self->attrs->nearest;
  image_range wanted = {band.first_row, band.first_row + band.row_count};
  image_range rows =
      set_taps(axis_of(box[0], box[2], source.height, to.height), wanted, nearest, row_taps);
  image_range columns = set_taps(axis_of(box[1], box[3], source.width, to.width),
                                 (image_range){0, to.width}, nearest, column_taps);

  int64_t stride = to.width * to.channels;
  int64_t height = rows.end - rows.begin, width = columns.end - columns.begin;
  float *crop = (float *)tensor_data(self->output) + band.image * to.height * stride;
  if (height < band.row_count || width < to.width) {
    float outside = self->attrs->outside;
    for (int64_t i = wanted.begin * stride; i < wanted.end * stride; i++) crop[i] = outside;
  }
  if (height == 0 || width == 0) return;
  float *corner = crop + rows.begin * stride + columns.begin * to.channels;
  self->engines->interpolate(
      &(image_interpolation){source, row_taps, column_taps, height, width, nearest, corner, stride},
      scratch);
}

static void crop_rows(void *job, int64_t begin, int64_t end, void *scratch) {
  const cropping *self = job;
  for (resize_band band; begin < end; begin += band.row_count) {
    band = resize_band_at(begin, end, image_dims_of(self->output).height);
    crop_band(self, band, scratch);
  }
}

static void compute(void *state, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (crop_rule(&inputs, &result, &context->status) != TF_OK ||
      check_boxes(context->inputs, &context->status) != TF_OK)
    return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output || output->count == 0) return;
  image_dims to = image_dims_of(output);
  size_t scratch = image_interpolation_scratch(image_dims_of(context->inputs[CROP_IMAGES]).width,
                                               to.width, to.channels) +
                   (size_t)(to.height + to.width) * sizeof(image_tap);
  kernel_parallel_for_with_scratch(
      context, to.batch * to.height, to.width * (60 + 16 * to.channels), scratch, crop_rows,
      &(cropping){state, kernel_host_engines(context)->image, context->inputs, output});
}

CREATE_FUNCTION(create, crop_attrs, read_attrs)
CHECKED_SHAPE_FUNCTION(infer, crop_attrs, read_attrs, crop_rule)

static const builtin_op ops[] = {
    OP("CropAndResize", infer,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"),
              .code = {.create = create, .compute = compute, .destroy = mem_free})),
};

OP_TABLE(image_crop_ops, ops);
