/* ScaleAndTranslate, which tf.image.resize runs to antialias, and for its other filters. */
#include "ops/image/resample/filter.h"

/* Each filter is a function of the distance in pixels, which is not negative. */

static float lanczos(float x, float radius) {
  const float pi = 3.14159265359F;
  if (x > radius) return 0;
  return x <= 1e-3 ? 1 : radius * sinf(pi * x) * sinf(pi * x / radius) / (pi * pi * x * x);
}

/* Its standard deviation is half a pixel. */
static float gaussian(float x, float radius) { return x < radius ? expf(-2 * x * x) : 0; }

static float box(float x, float radius UNUSED) { return x < 0.5F ? 1 : x == 0.5F ? 0.5F : 0; }

static float triangle(float x, float radius) { return x < radius ? 1 - x : 0; }

static float keys(float x, float radius) {
  if (x >= radius) return 0;
  return x < 1 ? (1.5F * x - 2.5F) * x * x + 1 : ((2.5F - 0.5F * x) * x - 4) * x + 2;
}

/* Mitchell and Netravali's, with B = C = 1/3. */
static float mitchell(float x, float radius) {
  if (x >= radius) return 0;
  if (x < 1) return (7.0F / 6 * x - 2) * x * x + 8.0F / 9;
  return ((2 - 7.0F / 18 * x) * x - 10.0F / 3) * x + 16.0F / 9;
}

static const struct filter_kind {
  const char *name;
  float (*weight)(float distance, float radius);
  float radius;
} filters[] = {{"lanczos1", lanczos, 1}, {"lanczos3", lanczos, 3},
               {"lanczos5", lanczos, 5}, {"gaussian", gaussian, 1.5F},
               {"box", box, 1},          {"triangle", triangle, 1},
               {"keyscubic", keys, 2},   {"mitchellcubic", mitchell, 2}};

typedef struct scale_attrs {
  const struct filter_kind *filter;
  bool antialias;
} scale_attrs;

static bool spells_in_any_case(attr_value value, const char *name) {
  const char *bytes = attr_bytes(value);
  if (attr_length(value) != strlen(name)) return false;
  for (size_t i = 0; name[i]; i++)
    if (bytes[i] != name[i] && !(name[i] >= 'a' && bytes[i] == name[i] - 'a' + 'A')) return false;
  return true;
}

static TF_Code read_attrs(const attr_set *attrs, scale_attrs *out, TF_Status *status) {
  attr_value name;
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "antialias", &out->antialias, status));
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "kernel_type", ATTR_STRING, false, &name, status));
  for (out->filter = filters; out->filter < filters + COUNT_OF(filters); out->filter++)
    if (spells_in_any_case(name, out->filter->name)) return TF_OK;
  status_format(status, TF_INVALID_ARGUMENT, "kernel_type is %s, but must be one of",
                QUOTED_BYTES(attr_bytes(name), attr_length(name)));
  for (size_t i = 0; i < COUNT_OF(filters); i++)
    text_format(status_text(status), " '%s'", filters[i].name);
  return TF_INVALID_ARGUMENT;
}

/* Here pixel i covers the positions from i to i + 1. */
static float centre(const filter_axis *axis, int64_t index) {
  return resize_multiply_add((float)index + 0.5F, axis->step, axis->offset);
}

/* To antialias, the filter is widened by as much as the image shrinks. */
static float widening(const filter_axis *axis) {
  return ((const scale_attrs *)axis->attrs)->antialias && axis->step > 1 ? axis->step : 1;
}

static int64_t pixel_within(const filter_axis *axis, float pixel) {
  return pixel < 0 ? 0 : pixel < (double)axis->size ? (int64_t)pixel : axis->size - 1;
}

static image_span locate(const filter_axis *axis, int64_t index) {
  float middle = centre(axis, index);
  if (!(middle >= 0 && middle <= (float)axis->size)) return (image_span){0};
  float reach = ((const scale_attrs *)axis->attrs)->filter->radius * widening(axis);
  int64_t first = pixel_within(axis, ceilf(middle - reach - 0.5F));
  int64_t last = pixel_within(axis, floorf(middle + reach - 0.5F));
  return (image_span){.start = (int32_t)first, .count = (int32_t)(last + 1 - first)};
}

static void weigh(const filter_axis *axis, int64_t index, image_span span, float *weights) {
  const struct filter_kind *filter = ((const scale_attrs *)axis->attrs)->filter;
  float middle = centre(axis, index), narrowing = 1 / widening(axis);
  for (int32_t i = 0; i < span.count; i++)
    weights[i] = filter->weight(fabsf(((float)(span.start + i) + 0.5F - middle) * narrowing),
                                filter->radius);
  filter_normalize(weights, span.count);
}

static TF_Code scale_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(resize_rule(inputs, out, status));
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, 2, "scale", 1, &(int64_t){2}, status));
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, 3, "translation", 1, &(int64_t){2}, status));
  if (!rule_is_in_kernel(inputs)) return TF_OK;
  const float *scale = tensor_data(rule_value(inputs, 2));
  if (scale[0] > 0 && scale[1] > 0) return TF_OK;
  return status_invalid(status, "scale is [%g, %g], but both must be above 0", (double)scale[0],
                        (double)scale[1]);
}

static void compute(void *state, TF_OpKernelContext *context) {
  if (!kernel_output_by_rule(context, scale_rule)) return;
  const int64_t *sides = tensor_dims(context->inputs[0]) + IMAGE_HEIGHT;
  const float *scale = tensor_data(context->inputs[2]);
  const float *translation = tensor_data(context->inputs[3]);
  filter_axis axes[2];
  for (int i = 0; i < 2; i++) {
    float step = 1 / scale[i];
    axes[i] = (filter_axis){locate, weigh, state, sides[i], step, -step * translation[i]};
  }
  filter_images(context, axes, 1);
}

CREATE_FUNCTION(create, scale_attrs, read_attrs)
CHECKED_SHAPE_FUNCTION(infer, scale_attrs, read_attrs, scale_rule)

static const builtin_op ops[] = {
    OP("ScaleAndTranslate", infer,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"),
              .code = {.create = create, .compute = compute, .destroy = mem_free})),
};

OP_TABLE(image_scale_ops, ops);
