/* ImageProjectiveTransformV2 and V3. The transform [a0, a1, a2, b0, b1, b2, c0, c1] gives output
 * pixel (x, y) the input at ((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k), where
 * k = c0 x + c1 y + 1. */
#include "ops/host.h"
#include "ops/image/resample/grid.h"

enum { TRANSFORM_IMAGES, TRANSFORM_MATRICES, TRANSFORM_SIZE, TRANSFORM_FILL, TRANSFORM_TERMS = 8 };
enum { SAMPLE_NEAREST, SAMPLE_BILINEAR };
enum { FILL_CONSTANT, FILL_NEAREST, FILL_REFLECT, FILL_WRAP };

typedef struct transform_attrs {
  int interpolation, fill_mode;
} transform_attrs;

static TF_Code read_attrs(const attr_set *attrs, transform_attrs *out, TF_Status *status) {
  static const char *const interpolations[] = {"NEAREST", "BILINEAR"};
  static const char *const modes[] = {"CONSTANT", "NEAREST", "REFLECT", "WRAP"};
  STATUS_RETURN_IF_ERROR(
      RULE_ATTR_CHOICE(attrs, "interpolation", interpolations, &out->interpolation, status));
  return RULE_ATTR_CHOICE(attrs, "fill_mode", modes, &out->fill_mode, status);
}

static TF_Code transform_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  int64_t dims[] = {SHAPE_UNKNOWN, TRANSFORM_TERMS};
  STATUS_RETURN_IF_ERROR(image_rule_resized(inputs, TRANSFORM_SIZE, "output_shape", out, status));
  STATUS_RETURN_IF_ERROR(
      image_rule_input(inputs, TRANSFORM_MATRICES, "transforms", 2, dims, status));
  if (dims[0] != 1 && !rule_merge_dim(&out->dims[IMAGE_BATCH], dims[0]))
    return status_invalid(status, "there are %lld transforms, but must be 1 or %lld, one an image",
                          (long long)dims[0], (long long)out->dims[IMAGE_BATCH]);
  if (inputs->count <= TRANSFORM_FILL) return TF_OK;
  return rule_rank(rule_shape(inputs, TRANSFORM_FILL), 0, "fill_value", status);
}

/* Brings a position that is outside an axis of `size` pixels onto it. As in TensorFlow, wrapping
 * counts periods of one pixel less than it then takes away. */
static float fold(int mode, float position, float size) {
  float last = size - 1;
  if (size <= 1) return position == position ? 0 : position;
  if (mode == FILL_REFLECT) {
    float period = 2 * size;
    position -= period * truncf(position / period);
    if (position < -size)
      position += period;
    else if (position < 0)
      position = -position - 1;
    else if (position >= size)
      position = period - position - 1;
  } else if (mode == FILL_WRAP) {
    position -= size * (truncf(position / last) - (position < 0 ? 1.0F : 0));
  }
  return position < 0 ? 0 : position > last ? last : position;
}

static ALWAYS_INLINE float place(int mode, float position, int64_t size) {
  bool is_inside = position >= 0 && position <= (float)(size - 1);
  return mode == FILL_CONSTANT || is_inside ? position : fold(mode, position, (float)size);
}

/* floorf, which without SSE4.1 would be a call. */
static ALWAYS_INLINE float round_down(float value) {
  if (!(fabsf(value) < 0x1p23F)) return value;
  float whole = (float)(int32_t)value;
  return whole - (float)(whole > value);
}

typedef struct transforming {
  const transform_attrs *attrs;
  TF_Tensor *const *inputs;
  TF_Tensor *output;
  const void *fill; /* a whole pixel */
} transforming;

/* The pixel at whole coordinates, which may be outside the image, or NaN. */
static ALWAYS_INLINE const char *pixel_at(const transforming *self, const image_view *image,
                                          size_t pixel_bytes, float y, float x) {
  if (!(y >= 0 && y < (double)image->height && x >= 0 && x < (double)image->width))
    return self->fill;
  return (const char *)image->data + (size_t)((int64_t)y * image->width + (int64_t)x) * pixel_bytes;
}

static ALWAYS_INLINE void sample(const transforming *self, TF_DataType dtype,
                                 const image_view *image, size_t pixel_bytes, float y, float x,
                                 char *to) {
  float top = round_down(y), left = round_down(x), bottom = top + 1, right = left + 1;
  if (self->attrs->interpolation == SAMPLE_NEAREST) {
    /* Halves round away from zero, so -0.5 is outside. */
    float row = top + (float)(y - top >= 0.5F && y > -0.5F);
    float column = left + (float)(x - left >= 0.5F && x > -0.5F);
    memcpy(to, pixel_at(self, image, pixel_bytes, row, column), pixel_bytes);
    return;
  }
  const char *corners[] = {pixel_at(self, image, pixel_bytes, top, left),
                           pixel_at(self, image, pixel_bytes, top, right),
                           pixel_at(self, image, pixel_bytes, bottom, left),
                           pixel_at(self, image, pixel_bytes, bottom, right)};
  for (int64_t c = 0; c < image->channels; c++) {
    float above = (right - x) * (float)image_load(dtype, corners[0], c) +
                  (x - left) * (float)image_load(dtype, corners[1], c);
    float below = (right - x) * (float)image_load(dtype, corners[2], c) +
                  (x - left) * (float)image_load(dtype, corners[3], c);
    image_store(dtype, to, c, (bottom - y) * above + (y - top) * below);
  }
}

static ALWAYS_INLINE void transform_row(const transforming *self, TF_DataType dtype, int64_t row) {
  image_dims dims = image_dims_of(self->output);
  const TF_Tensor *matrices = self->inputs[TRANSFORM_MATRICES];
  image_view image = resize_view(self->inputs[TRANSFORM_IMAGES], row / dims.height);
  const float *t = tensor_data(matrices);
  if (matrices->count > TRANSFORM_TERMS) t += row / dims.height * TRANSFORM_TERMS;
  size_t pixel_bytes = (size_t)dims.channels * dtype_size(dtype);
  char *to = (char *)tensor_data(self->output) + (size_t)(row * dims.width) * pixel_bytes;
  int mode = self->attrs->fill_mode;
  float y = (float)(row % dims.height);
  for (int64_t column = 0; column < dims.width; column++, to += pixel_bytes) {
    float x = (float)column, k = resize_multiply_add(t[6], x, t[7] * y) + 1;
    if (k == 0)
      memcpy(to, self->fill, pixel_bytes);
    else
      sample(self, dtype, &image, pixel_bytes,
             place(mode, (resize_multiply_add(t[3], x, t[4] * y) + t[5]) / k, image.height),
             place(mode, (resize_multiply_add(t[0], x, t[1] * y) + t[2]) / k, image.width), to);
  }
}

static void transform_rows(void *job, int64_t begin, int64_t end) {
  const transforming *self = job;
  for (int64_t row = begin; row < end; row++) {
    if (self->output->dtype == TF_FLOAT)
      transform_row(self, TF_FLOAT, row);
    else
      transform_row(self, self->output->dtype, row);
  }
}

static void compute(void *state, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, transform_rule);
  if (!output) return;
  image_dims dims = image_dims_of(output);
  workspace space = {.context = context};
  void *fill = workspace_zeroed(&space, dims.channels, dtype_size(output->dtype));
  if (!fill) return;
  for (int64_t c = 0; context->plan->input_count > TRANSFORM_FILL && c < dims.channels; c++)
    image_store(output->dtype, fill, c,
                *(const float *)tensor_data(context->inputs[TRANSFORM_FILL]));
  kernel_parallel_for(context, dims.batch * dims.height, dims.width * (400 + 50 * dims.channels),
                      transform_rows, &(transforming){state, context->inputs, output, fill});
  workspace_release(&space);
}

CREATE_FUNCTION(create, transform_attrs, read_attrs)
CHECKED_SHAPE_FUNCTION(infer, transform_attrs, read_attrs, transform_rule)

static const builtin_kernel kernel = {
    .devices = ON_CPU,
    ANY_TYPE("dtype"),
    .code = {.create = create, .compute = compute, .destroy = mem_free}};

static const builtin_op ops[] = {
    OP("ImageProjectiveTransformV2", infer, &kernel),
    OP("ImageProjectiveTransformV3", infer, &kernel),
};

OP_TABLE(image_transform_ops, ops);
