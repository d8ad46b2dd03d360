/* The ops that decode image files. As in TensorFlow, a file's first bytes choose the decoder, so
 * DecodeJpeg, DecodePng and DecodeGif each take the others' formats too. */
#include "ops/image/codec/codec.h"

enum { JPEG = 1, PNG = 2, GIF = 4, BMP = 8 };

static const struct format {
  unsigned bit;
  const char *name, *signature;
  TF_Code (*decode)(decoding *job);
} formats[] = {{JPEG, "JPEG", "\xff\xd8\xff", codec_decode_jpeg},
               {PNG, "PNG", "\x89PNG\r\n\x1a\n", codec_decode_png},
               {GIF, "GIF", "GIF8", codec_decode_gif},
               {BMP, "BMP", "BM", codec_decode_bmp}};

/* Whether the output has a dimension for frames. */
typedef enum framing { ONE_FRAME, ALL_FRAMES, FRAMES_OF_GIFS, FIRST_FRAME } framing;

typedef struct decoder {
  unsigned formats;
  framing framing;
  bool has_jpeg_options;
  int channels;
  jpeg_options jpeg;
} decoder;

static const decoder jpeg_decoder = {JPEG | PNG | GIF, ONE_FRAME, .has_jpeg_options = true};
static const decoder crop_decoder = {JPEG, ONE_FRAME, .has_jpeg_options = true};
static const decoder png_decoder = {JPEG | PNG | GIF, .framing = ONE_FRAME};
static const decoder gif_decoder = {JPEG | PNG | GIF, ALL_FRAMES, .channels = 3};
static const decoder bmp_decoder = {BMP, .framing = ONE_FRAME};
static const decoder any_decoder = {JPEG | PNG | GIF | BMP, .framing = FRAMES_OF_GIFS};

static TF_Code read_jpeg_options(const attr_set *attrs, jpeg_options *out, TF_Status *status) {
  static const char *const methods[] = {"", "INTEGER_FAST", "INTEGER_ACCURATE"};
  int64_t ratio;
  int method;
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "ratio", &ratio, status));
  if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8)
    return status_invalid(status, "ratio is %lld, but must be 1, 2, 4 or 8", (long long)ratio);
  STATUS_RETURN_IF_ERROR(RULE_ATTR_CHOICE(attrs, "dct_method", methods, &method, status));
  out->ratio = (int)ratio;
  out->is_accurate = method == 2;
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "fancy_upscaling", &out->smooths_chroma, status));
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "try_recover_truncated", &out->recovers, status));
  return rule_attr_float(attrs, "acceptable_fraction", &out->least_fraction, status);
}

/* Completes one of the decoders above with an op's attributes. */
static TF_Code read_attrs(const decoder *model, const attr_set *attrs, decoder *out,
                          TF_Status *status) {
  int64_t channels = model->channels;
  bool expands = true;
  *out = *model;
  out->jpeg = (jpeg_options){.ratio = 1, .smooths_chroma = true, .least_fraction = 1};
  if (channels == 0) STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "channels", &channels, status));
  if (channels < 0 || channels == 2 || channels > 4)
    return status_invalid(status, "channels is %lld, but must be 0, 1, 3 or 4",
                          (long long)channels);
  out->channels = (int)channels;
  if ((out->formats == JPEG && channels == 4) || (out->formats == BMP && channels == 1))
    return status_invalid(status, "channels is %d, but must be 0, 3 or %d for this op's format",
                          out->channels, 5 - out->channels);
  if (model->framing == FRAMES_OF_GIFS)
    STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "expand_animations", &expands, status));
  if (!expands) out->framing = FIRST_FRAME;
  return model->has_jpeg_options ? read_jpeg_options(attrs, &out->jpeg, status) : TF_OK;
}

/* Gives the dimensions as far as they are known without the file. */
static TF_Code decode_rule(const decoder *self, const rule_inputs *inputs, int64_t dims[IMAGE_RANK],
                           TF_Status *status) {
  rule_ints window;
  shape_of_unknown_dims(IMAGE_RANK, dims);
  if (self->channels > 0) dims[IMAGE_CHANNELS] = self->channels;
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 0), 0, "contents", status));
  if (inputs->count == 1) return TF_OK;
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, 1, "crop_window", 1, &(int64_t){4}, status));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 1, 1, "crop_window", &window, status));
  for (int i = 0; window.known && window.count == 4 && i < 4; i++) {
    int64_t value = rule_int_at(&window, i), least = i >= 2;
    if (value < least)
      return status_invalid(status, "element %d of crop_window is %lld, but must be %lld or more",
                            i, (long long)value, (long long)least);
    if (i >= 2) dims[IMAGE_HEIGHT + i - 2] = value;
  }
  return TF_OK;
}

static shape shape_with_frames(const int64_t dims[IMAGE_RANK], bool has_frames) {
  return has_frames ? (shape){IMAGE_RANK, dims} : (shape){IMAGE_RANK - 1, dims + IMAGE_HEIGHT};
}

static void infer_by(const decoder *model, TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  decoder self;
  int64_t dims[IMAGE_RANK];
  if (read_attrs(model, &context->attrs, &self, status) == TF_OK &&
      decode_rule(&self, &inputs, dims, status) == TF_OK && self.framing != FRAMES_OF_GIFS)
    rule_set_outputs(context, shape_with_frames(dims, self.framing == ALL_FRAMES), status);
}

#define DECODER_INFER(format)                                                        \
  static void infer_##format(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer_by(&format##_decoder, context, status);                                    \
  }

DECODER_INFER(jpeg)
DECODER_INFER(crop)
DECODER_INFER(png)
DECODER_INFER(gif)
DECODER_INFER(bmp)
DECODER_INFER(any)

static void *create(TF_OpKernelConstruction *construction) {
  decoder *self = kernel_new_state(construction, sizeof *self);
  if (self)
    read_attrs(construction->plan->code.data, &construction->attrs, self, &construction->status);
  return self;
}

typedef struct decoding_run {
  decoding job; /* first, for allocate_output to find the rest */
  TF_OpKernelContext *context;
  bool has_frames;
  int sample_bytes;
} decoding_run;

/* The samples go to the start of the output, whose elements may be larger. */
static void *allocate_output(decoding *job, image_dims dims, int sample_bytes) {
  decoding_run *run = (decoding_run *)job;
  if (dims.batch > 1 && !run->has_frames) {
    status_format(job->status, TF_INVALID_ARGUMENT,
                  "the GIF has %lld frames, but only DecodeGif and DecodeImage take more than 1",
                  (long long)dims.batch);
    return NULL;
  }
  run->sample_bytes = sample_bytes;
  int64_t sizes[] = {dims.batch, dims.height, dims.width, dims.channels};
  TF_Tensor *output =
      kernel_allocate_output(run->context, 0, shape_with_frames(sizes, run->has_frames));
  return output ? tensor_data(output) : NULL;
}

/* Turns the samples into the output's elements, from the end so that none is overwritten. In
 * TensorFlow a PNG's bytes become 16 bits first, up to 65535, and other formats' only up to 65280.
 */
static void widen_samples(TF_Tensor *output, int sample_bytes, bool is_png) {
  uint8_t *bytes = tensor_data(output);
  if (dtype_size(output->dtype) == (size_t)sample_bytes) return;
  for (int64_t i = output->count; i-- > 0;) {
    uint16_t wide;
    if (sample_bytes == 2)
      memcpy(&wide, bytes + 2 * i, sizeof wide);
    else
      wide = (uint16_t)(bytes[i] * (is_png ? 257 : 256));
    float real = is_png ? (float)wide * (1.0F / 65535) : (float)bytes[i] * (1.0F / 255);
    if (output->dtype == TF_FLOAT)
      memcpy(bytes + 4 * i, &real, sizeof real);
    else
      memcpy(bytes + 2 * i, &wide, sizeof wide);
  }
}

static decoding decoding_of(TF_OpKernelContext *context) {
  const TF_TString *contents = tensor_data(context->inputs[0]);
  return (decoding){.bytes = (const uint8_t *)TF_StringGetDataPointer(contents),
                    .size = TF_StringGetSize(contents),
                    .status = &context->status};
}

/* NULL, with the status set, if the file is of no format in `allowed`. */
static const struct format *find_format(const decoding *job, unsigned allowed) {
  const struct format *found = NULL;
  for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
    size_t length = strlen(format->signature);
    if (job->size >= length && memcmp(job->bytes, format->signature, length) == 0) found = format;
  }
  if (found && (found->bit & allowed)) return found;
  status_format(job->status, TF_INVALID_ARGUMENT, "the %zu bytes of contents are %s%s, but must be",
                job->size, found ? "a " : "no known image file", found ? found->name : "");
  for (size_t i = 0; i < COUNT_OF(formats); i++)
    if (formats[i].bit & allowed)
      text_format(status_text(job->status), "%s a %s", allowed & (formats[i].bit - 1) ? " or" : "",
                  formats[i].name);
  return NULL;
}

static void compute(void *state, TF_OpKernelContext *context) {
  const decoder *self = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  int64_t dims[IMAGE_RANK];
  if (decode_rule(self, &inputs, dims, &context->status) != TF_OK) return;
  decoding_run run = {decoding_of(context), .context = context};
  const struct format *format = find_format(&run.job, self->formats);
  if (!format) return;
  run.has_frames =
      self->framing == ALL_FRAMES || (self->framing == FRAMES_OF_GIFS && format->bit == GIF);
  run.job.channels = self->channels;
  run.job.wants_16_bits = context->plan->outputs[0].dtype != TF_UINT8;
  run.job.wants_one_frame = self->framing == FIRST_FRAME;
  run.job.jpeg = self->jpeg;
  run.job.window = inputs.count > 1 ? tensor_data(context->inputs[1]) : NULL;
  run.job.allocate = allocate_output;
  if (format->decode(&run.job) == TF_OK)
    widen_samples(context->outputs[0], run.sample_bytes, format->bit == PNG);
}

static TF_Code measure_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape_buffer_set(out, (shape){1, &(int64_t){3}});
  return rule_rank(rule_shape(inputs, 0), 0, "contents", status);
}

SHAPE_FUNCTION(infer_measure, measure_rule)

static void compute_measure(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  int64_t dims[3];
  if (measure_rule(&inputs, &result, &context->status) != TF_OK) return;
  decoding job = decoding_of(context);
  if (codec_measure_jpeg(&job, dims) == TF_OK)
    kernel_output_integers(context, 0, shape_of(&result), dims);
}

static TF_Code require_jpeg_and_png(const attr_set *attrs, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(codec_require_jpeg(attrs, status));
  return codec_require_png(attrs, status);
}

#define DECODER_KERNEL(model, requirement)                \
  KERNEL(.devices = ON_CPU, .code = {.create = create,    \
                                     .compute = compute,  \
                                     .destroy = mem_free, \
                                     .data = &(model),    \
                                     .require = (requirement)})

static const builtin_op ops[] = {
    OP("DecodeJpeg", infer_jpeg, DECODER_KERNEL(jpeg_decoder, codec_require_jpeg)),
    OP("DecodeAndCropJpeg", infer_crop, DECODER_KERNEL(crop_decoder, codec_require_jpeg)),
    OP("DecodePng", infer_png, DECODER_KERNEL(png_decoder, codec_require_png)),
    OP("DecodeGif", infer_gif, DECODER_KERNEL(gif_decoder, codec_require_gif)),
    OP("DecodeBmp", infer_bmp, DECODER_KERNEL(bmp_decoder, NULL)),
    OP("DecodeImage", infer_any, DECODER_KERNEL(any_decoder, require_jpeg_and_png)),
    OP("ExtractJpegShape", infer_measure,
       KERNEL(.devices = ON_CPU, ANY_TYPE("output_type"),
              .code = {.compute = compute_measure, .require = codec_require_jpeg})),
};

OP_TABLE(image_decode_ops, ops);
