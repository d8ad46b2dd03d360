/* DecodeWav and EncodeWav: RIFF files of 16-bit PCM samples. */
#include <math.h>

#include "core/tstring.h"
#include "ops/family.h"

enum { RIFF_HEADER = 12, CHUNK_HEADER = 8, FORMAT_SIZE = 16, SAMPLE_SIZE = 2, PCM = 1 };
enum { WHOLE_HEADER = RIFF_HEADER + CHUNK_HEADER + FORMAT_SIZE + CHUNK_HEADER };
/* Where a format chunk's fields start. */
enum {
  AT_ENCODING = 0,
  AT_CHANNELS = 2,
  AT_RATE = 4,
  AT_BYTE_RATE = 8,
  AT_FRAME = 12,
  AT_BITS = 14
};

static const float full_scale = 32768;

static uint32_t read_little_endian(const unsigned char *bytes, int size) {
  uint32_t value = 0;
  for (int i = 0; i < size; i++) value |= (uint32_t)bytes[i] << 8 * i;
  return value;
}

static void write_little_endian(unsigned char *bytes, int size, uint64_t value) {
  for (int i = 0; i < size; i++) bytes[i] = (unsigned char)(value >> 8 * i);
}

/* A frame has one sample of each channel. */
typedef struct wav_audio {
  uint32_t sample_rate;
  int64_t channels, frames;
  const unsigned char *samples;
} wav_audio;

static TF_Code read_format(const unsigned char *chunk, size_t size, wav_audio *audio,
                           TF_Status *status) {
  if (size != FORMAT_SIZE && size != FORMAT_SIZE + 2)
    return status_invalid(status, "the WAV format chunk has %zu bytes, but PCM's has 16 or 18",
                          size);
  uint32_t encoding = read_little_endian(chunk + AT_ENCODING, 2);
  uint32_t bits = read_little_endian(chunk + AT_BITS, 2);
  if (encoding != PCM || bits != 8 * SAMPLE_SIZE)
    return status_invalid(
        status, "the WAV file has encoding %u with %u bits, but must have 1 (PCM) with 16",
        encoding, bits);
  audio->channels = read_little_endian(chunk + AT_CHANNELS, 2);
  audio->sample_rate = read_little_endian(chunk + AT_RATE, 4);
  if (audio->channels == 0) return status_invalid(status, "the WAV file has no channels");
  uint32_t frame_size = read_little_endian(chunk + AT_FRAME, 2);
  uint32_t byte_rate = read_little_endian(chunk + AT_BYTE_RATE, 4);
  if (frame_size == audio->channels * SAMPLE_SIZE &&
      byte_rate == (uint64_t)frame_size * audio->sample_rate)
    return TF_OK;
  return status_invalid(status,
                        "the WAV header says %u bytes a frame and %u a second, which does not fit "
                        "%lld channels at %u Hz",
                        frame_size, byte_rate, (long long)audio->channels, audio->sample_rate);
}

/* `left` bytes follow the chunk's header. Only a part of its last frame may be missing. */
static TF_Code read_data(const unsigned char *chunk, size_t size, size_t left, wav_audio *audio,
                         TF_Status *status) {
  if (audio->channels == 0 || audio->samples)
    return status_invalid(status, "a WAV file must have one data chunk, after its format chunk");
  audio->frames = (int64_t)size / (audio->channels * SAMPLE_SIZE);
  audio->samples = chunk;
  if ((size_t)(audio->frames * audio->channels * SAMPLE_SIZE) <= left) return TF_OK;
  return status_invalid(status, "the WAV data chunk says it has %zu bytes, but only %zu follow",
                        size, left);
}

static TF_Code parse_wav(const unsigned char *file, size_t size, wav_audio *audio,
                         TF_Status *status) {
  *audio = (wav_audio){0};
  if (size < RIFF_HEADER || memcmp(file, "RIFF", 4) != 0 || memcmp(file + 8, "WAVE", 4) != 0)
    return status_invalid(status,
                          "the contents do not start as a WAV file does, with RIFF....WAVE");
  for (size_t at = RIFF_HEADER; at < size;) {
    if (size - at < CHUNK_HEADER)
      return status_invalid(status, "the WAV file ends within a chunk's header, at byte %zu", size);
    const unsigned char *name = file + at, *chunk = name + CHUNK_HEADER;
    size_t chunk_size = read_little_endian(name + 4, 4), left = size - at - CHUNK_HEADER;
    if (memcmp(name, "data", 4) == 0)
      STATUS_RETURN_IF_ERROR(read_data(chunk, chunk_size, left, audio, status));
    else if (memcmp(name, "fmt ", 4) == 0 && audio->channels == 0 && chunk_size <= left)
      STATUS_RETURN_IF_ERROR(read_format(chunk, chunk_size, audio, status));
    if (chunk_size >= left) break;
    /* A zero should follow a chunk of odd size, but not every program writes it. */
    at += CHUNK_HEADER + chunk_size + (chunk_size % 2 == 1 && chunk[chunk_size] == 0);
  }
  return audio->samples ? TF_OK : status_invalid(status, "the WAV file has no data chunk");
}

/* The shape that the attributes ask for, where -1 leaves a size to the file. */
static TF_Code read_desired(const attr_set *attrs, int64_t dims[2], TF_Status *status) {
  static const char *const names[] = {"desired_samples", "desired_channels"};
  for (int i = 0; i < 2; i++) {
    STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, names[i], &dims[i], status));
    if (dims[i] < SHAPE_UNKNOWN || dims[i] > INT32_MAX)
      return status_invalid(status, "%s is %lld, but must be in [-1, 2^31)", names[i],
                            (long long)dims[i]);
  }
  return TF_OK;
}

static void infer_decode(TF_ShapeInferenceContext *context, TF_Status *status) {
  int64_t dims[2];
  if (rule_rank(context->inputs[0], 0, "the tensor of contents", status) == TF_OK &&
      read_desired(&context->attrs, dims, status) == TF_OK &&
      shape_inference_set_output(context, 0, (shape){2, dims}, status) == TF_OK)
    shape_inference_set_output(context, 1, (shape){0, NULL}, status);
}

static void *create_decode(TF_OpKernelConstruction *construction) {
  int64_t *dims = kernel_new_state(construction, 2 * sizeof *dims);
  if (dims) read_desired(&construction->attrs, dims, &construction->status);
  return dims;
}

/* Missing channels repeat the last one, and missing frames are silent. */
static void decode_samples(float *out, const int64_t dims[2], const wav_audio *audio) {
  int64_t frames = dims[0] < audio->frames ? dims[0] : audio->frames;
  for (int64_t channel = 0; channel < dims[1]; channel++) {
    int64_t source = channel < audio->channels ? channel : audio->channels - 1;
    for (int64_t i = 0; i < frames; i++) {
      const unsigned char *sample = audio->samples + (i * audio->channels + source) * SAMPLE_SIZE;
      out[i * dims[1] + channel] = (float)(int16_t)(sample[0] | sample[1] << 8) / full_scale;
    }
  }
  memset(out + frames * dims[1], 0, (size_t)((dims[0] - frames) * dims[1]) * sizeof *out);
}

static void compute_decode(void *state, TF_OpKernelContext *context) {
  const int64_t *desired = state;
  TF_Status *status = &context->status;
  if (rule_rank(tensor_shape(context->inputs[0]), 0, "the tensor of contents", status) != TF_OK)
    return;
  const TF_TString *contents = tensor_data(context->inputs[0]);
  wav_audio audio;
  if (parse_wav((const unsigned char *)TF_StringGetDataPointer(contents),
                TF_StringGetSize(contents), &audio, status) != TF_OK)
    return;
  const int64_t dims[] = {desired[0] == SHAPE_UNKNOWN ? audio.frames : desired[0],
                          desired[1] == SHAPE_UNKNOWN ? audio.channels : desired[1]};
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){2, dims});
  if (!output) return;
  if (output->count > 0) decode_samples(tensor_data(output), dims, &audio);
  kernel_output_integers(context, 1, (shape){0, NULL}, &(int64_t){audio.sample_rate});
}

static TF_Code encode_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape audio = rule_shape(inputs, 0);
  rule_int rate;
  out->rank = 0;
  STATUS_RETURN_IF_ERROR(rule_rank(audio, 2, "the audio", status));
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 1, 0, "sample_rate", &rate, status));
  int64_t frames = rule_dim(audio, 0), channels = rule_dim(audio, 1);
  if (rate.known && rate.value <= 0)
    return status_invalid(status, "sample_rate is %lld, but must be positive",
                          (long long)rate.value);
  if (channels == 0 || channels > UINT16_MAX)
    return status_invalid(status, "the audio has %lld channels, but a WAV file has 1 to 65535",
                          (long long)channels);
  if (channels > 0 && frames > (UINT32_MAX - WHOLE_HEADER) / SAMPLE_SIZE / channels)
    return status_invalid(status, "audio of the shape %s does not fit a WAV file's 4 GB",
                          SHAPE_STRING(audio));
  return TF_OK;
}

SHAPE_FUNCTION(infer_encode, encode_rule)

static void write_header(unsigned char *file, size_t size, uint64_t channels, uint64_t rate) {
  static const char names[WHOLE_HEADER + 1] = "RIFF....WAVEfmt ....................data....";
  unsigned char *format = file + RIFF_HEADER + CHUNK_HEADER;
  memcpy(file, names, WHOLE_HEADER);
  write_little_endian(file + 4, 4, size - CHUNK_HEADER);
  write_little_endian(format - 4, 4, FORMAT_SIZE);
  write_little_endian(format + AT_ENCODING, 2, PCM);
  write_little_endian(format + AT_CHANNELS, 2, channels);
  write_little_endian(format + AT_RATE, 4, rate);
  write_little_endian(format + AT_BYTE_RATE, 4, rate * channels * SAMPLE_SIZE);
  write_little_endian(format + AT_FRAME, 2, channels * SAMPLE_SIZE);
  write_little_endian(format + AT_BITS, 2, 8 * (uint64_t)SAMPLE_SIZE);
  write_little_endian(file + WHOLE_HEADER - 4, 4, size - WHOLE_HEADER);
}

/* A NaN becomes silence. */
static uint16_t encode_sample(float value) {
  float scaled = roundf(value * full_scale);
  if (fabsf(scaled) <= INT16_MAX) return (uint16_t)(int16_t)scaled;
  return (uint16_t)(scaled > 0 ? INT16_MAX : scaled < 0 ? INT16_MIN : 0);
}

static void compute_encode(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, encode_rule);
  if (!output) return;
  const TF_Tensor *audio = context->inputs[0];
  const float *samples = tensor_data(audio);
  const int32_t *rate = tensor_data(context->inputs[1]);
  size_t size = WHOLE_HEADER + (size_t)audio->count * SAMPLE_SIZE;
  unsigned char *file = mem_alloc(size);
  if (file) write_header(file, size, (uint64_t)tensor_dims(audio)[1], (uint64_t)*rate);
  for (int64_t i = 0; file && i < audio->count; i++)
    write_little_endian(file + WHOLE_HEADER + i * SAMPLE_SIZE, 2, encode_sample(samples[i]));
  if (!file || !tstring_assign(tensor_data(output), (const char *)file, size))
    status_no_memory(&context->status);
  mem_free(file);
}

static const builtin_op ops[] = {
    OP("DecodeWav", infer_decode,
       KERNEL(.devices = ON_CPU,
              .code = {.create = create_decode, .compute = compute_decode, .destroy = mem_free})),
    OP("EncodeWav", infer_encode, KERNEL(.devices = ON_CPU, .code = {.compute = compute_encode})),
};

OP_TABLE(signal_wav_ops, ops);
