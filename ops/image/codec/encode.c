/* The ops that encode images as JPEG and PNG files. */
#include "core/tstring.h"
#include "ops/image/codec/codec.h"

/* An image's shape ends with its height, width and channels. */
static image_view view_of(const TF_Tensor *images, int64_t index) {
  shape dims = tensor_shape(images);
  image_view view = {images->dtype, NULL, rule_dim(dims, -3), rule_dim(dims, -2),
                     rule_dim(dims, -1)};
  if (images->count > 0)
    view.data = (const char *)tensor_data(images) +
                (size_t)(index * view.height * view.width * view.channels) * dtype_size(view.dtype);
  return view;
}

/* Moves an encoder's result into an element of output 0. Returns whether there was one. */
static bool put_file(TF_OpKernelContext *context, int64_t index, TF_Code code, text *file) {
  TF_TString *strings = tensor_data(context->outputs[0]);
  if (code == TF_OK && (file->failed || !tstring_assign(&strings[index], file->data, file->length)))
    code = status_no_memory(&context->status);
  text_destroy(file);
  return code == TF_OK;
}

static TF_Code check_range(const char *what, int64_t value, int64_t least, int64_t most,
                           TF_Status *status) {
  if (value >= least && value <= most) return TF_OK;
  return status_invalid(status, "%s is %lld, but must be in [%lld, %lld]", what, (long long)value,
                        (long long)least, (long long)most);
}

static TF_Code read_int(const attr_set *attrs, const char *name, int64_t least, int64_t most,
                        int *out, TF_Status *status) {
  int64_t value;
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, name, &value, status));
  *out = (int)value;
  return check_range(name, value, least, most, status);
}

/* JPEG. */

typedef struct jpeg_attrs {
  int channels; /* that `format` demands, or 0 */
  jpeg_settings settings;
} jpeg_attrs;

static const jpeg_attrs default_jpeg_attrs = {
    .settings = {.subsamples_chroma = true, .x_density = 300, .y_density = 300}};

/* As in TensorFlow, the file gets the low 16 bits of a density. */
static TF_Code read_jpeg_attrs(const attr_set *attrs, jpeg_attrs *out, TF_Status *status) {
  static const char *const formats[] = {"", "grayscale", "rgb"};
  static const char *const units[] = {"in", "cm"};
  jpeg_settings *settings = &out->settings;
  int format, unit, x_density, y_density;
  attr_value xmp;
  STATUS_RETURN_IF_ERROR(RULE_ATTR_CHOICE(attrs, "format", formats, &format, status));
  STATUS_RETURN_IF_ERROR(RULE_ATTR_CHOICE(attrs, "density_unit", units, &unit, status));
  STATUS_RETURN_IF_ERROR(read_int(attrs, "x_density", INT32_MIN, INT32_MAX, &x_density, status));
  STATUS_RETURN_IF_ERROR(read_int(attrs, "y_density", INT32_MIN, INT32_MAX, &y_density, status));
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "xmp_metadata", ATTR_STRING, false, &xmp, status));
  *out = (jpeg_attrs){format == 2 ? 3 : format,
                      {.is_metric = unit == 1,
                       .x_density = (uint16_t)x_density,
                       .y_density = (uint16_t)y_density,
                       .xmp = attr_bytes(xmp),
                       .xmp_length = attr_length(xmp)}};
  if (settings->xmp_length > JPEG_MAX_XMP)
    return status_set(status, TF_INTERNAL,
                      "xmp_metadata has %zu bytes, but a JPEG holds at most %d",
                      settings->xmp_length, JPEG_MAX_XMP);
  STATUS_RETURN_IF_ERROR(read_int(attrs, "quality", 0, 100, &settings->quality, status));
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "progressive", &settings->is_progressive, status));
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "optimize_size", &settings->optimizes, status));
  return rule_attr_bool(attrs, "chroma_downsampling", &settings->subsamples_chroma, status);
}

/* If there is a second input, it replaces the quality in `attrs`. */
static TF_Code jpeg_rule(jpeg_attrs *attrs, const rule_inputs *inputs, TF_Status *status) {
  int64_t dims[] = {SHAPE_UNKNOWN, SHAPE_UNKNOWN,
                    attrs->channels ? attrs->channels : SHAPE_UNKNOWN};
  rule_int quality;
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, 0, "image", 3, dims, status));
  if (dims[2] != 1 && dims[2] != 3 && dims[2] != SHAPE_UNKNOWN)
    return status_invalid(status, "image has %lld channels, but needs 1 or 3", (long long)dims[2]);
  if (inputs->count == 1) return TF_OK;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 1, 0, "quality", &quality, status));
  attrs->settings.quality = (int)quality.value;
  return check_range("quality", quality.value, 0, 100, status);
}

static void infer_jpeg(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  jpeg_attrs attrs = default_jpeg_attrs;
  if ((inputs.count > 1 || read_jpeg_attrs(&context->attrs, &attrs, status) == TF_OK) &&
      jpeg_rule(&attrs, &inputs, status) == TF_OK)
    rule_infer_scalar(context, status);
}

CREATE_FUNCTION(create_jpeg, jpeg_attrs, read_jpeg_attrs)

static void compute_jpeg(void *state, TF_OpKernelContext *context) {
  jpeg_attrs attrs = *(const jpeg_attrs *)state;
  rule_inputs inputs = kernel_rule_inputs(context);
  if (jpeg_rule(&attrs, &inputs, &context->status) != TF_OK ||
      !kernel_allocate_output(context, 0, (shape){0, NULL}))
    return;
  image_view image = view_of(context->inputs[0], 0);
  text file = {0};
  put_file(context, 0, codec_encode_jpeg(&image, &attrs.settings, &file, &context->status), &file);
}

/* PNG, which takes a batch of any rank. */

static TF_Code read_compression(const attr_set *attrs, int *out, TF_Status *status) {
  return read_int(attrs, "compression", -1, 9, out, status);
}

static TF_Code png_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape images = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(images, 3, "image", status));
  shape_buffer_set(out, images);
  if (images.rank == SHAPE_UNKNOWN) return TF_OK;
  out->rank -= 3;
  int64_t channels = rule_dim(images, -1);
  return channels == SHAPE_UNKNOWN ? TF_OK
                                   : check_range("the number of channels", channels, 1, 4, status);
}

CREATE_FUNCTION(create_png, int, read_compression)
CHECKED_SHAPE_FUNCTION(infer_png, int, read_compression, png_rule)

static void compute_png(void *state, TF_OpKernelContext *context) {
  const TF_Tensor *output = kernel_output_by_rule(context, png_rule);
  for (int64_t i = 0; output && i < output->count; i++) {
    image_view image = view_of(context->inputs[0], i);
    text file = {0};
    TF_Code code = codec_encode_png(&image, *(const int *)state, &file, &context->status);
    if (!put_file(context, i, code, &file)) return;
  }
}

static const builtin_op ops[] = {
    OP("EncodeJpeg", infer_jpeg,
       KERNEL(.devices = ON_CPU, .code = {.create = create_jpeg,
                                          .compute = compute_jpeg,
                                          .destroy = mem_free,
                                          .require = codec_require_jpeg})),
    OP("EncodeJpegVariableQuality", infer_jpeg,
       KERNEL(.devices = ON_CPU, .code = {.compute = compute_jpeg,
                                          .data = &default_jpeg_attrs,
                                          .require = codec_require_jpeg})),
    OP("EncodePng", infer_png,
       KERNEL(.devices = ON_CPU, .code = {.create = create_png,
                                          .compute = compute_png,
                                          .destroy = mem_free,
                                          .require = codec_require_png})),
};

OP_TABLE(image_encode_ops, ops);
