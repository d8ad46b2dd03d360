/* A byte of options, and then an image file, which each decoder is given whatever it starts with.
 */
#include <stdlib.h>

#include "ops/image/codec/codec.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_BYTES = 1 << 22 };

typedef struct attempt {
  decoding job; /* first, for `allocate` to find the rest */
  uint8_t *pixels;
  size_t bytes;
  uint8_t filler;
} attempt;

static void *allocate(decoding *job, image_dims dims, int sample_bytes) {
  attempt *self = (attempt *)job;
  FUZZ_CHECK(!self->pixels && dims.batch > 0 && dims.height > 0 && dims.width > 0);
  FUZZ_CHECK(dims.batch * dims.height * dims.width < CODEC_MAX_PIXELS);
  FUZZ_CHECK(job->channels == 0 || dims.channels == job->channels);
  self->bytes = (size_t)(dims.batch * dims.height * dims.width * dims.channels * sample_bytes);
  self->pixels = self->bytes <= MOST_BYTES ? malloc(self->bytes) : NULL;
  if (self->pixels) return memset(self->pixels, self->filler, self->bytes);
  status_no_memory(job->status);
  return NULL;
}

/* libjpeg takes memory of its own for all the blocks that a file declares. */
static bool is_large_jpeg(decoding *job) {
  int64_t dims[3];
  bool is_large = codec_measure_jpeg(job, dims) == TF_OK && dims[0] * dims[1] > MOST_BYTES / 16;
  status_clear(job->status);
  return is_large;
}

/* Two runs into memory that starts out differently must agree, or some of it was left unset. */
static bool decodes(TF_Code (*decode)(decoding *job), decoding job) {
  attempt runs[] = {{job, .filler = 0}, {job, .filler = 0xff}};
  status_clear(job.status);
  TF_Code code = decode(&runs[0].job);
  FUZZ_CHECK(code == TF_GetCode(job.status));
  fuzz_check_message(job.status);
  if (code == TF_OK) {
    FUZZ_CHECK(decode(&runs[1].job) == TF_OK && runs[0].bytes == runs[1].bytes);
    FUZZ_CHECK(memcmp(runs[0].pixels, runs[1].pixels, runs[0].bytes) == 0);
  }
  free(runs[0].pixels);
  free(runs[1].pixels);
  return code == TF_OK;
}

bool fuzz_image(const char *data, size_t size, TF_Status *status) {
  static const int channels[] = {0, 1, 3, 4};
  static const int32_t window[] = {3, 5, 4, 9};
  if (size == 0) return false;
  unsigned options = (uint8_t)data[0];
  decoding job = {.bytes = (const uint8_t *)data + 1,
                  .size = size - 1,
                  .channels = channels[options & 3],
                  .wants_16_bits = options & 4,
                  .wants_one_frame = options & 8,
                  .jpeg = {.ratio = options & 4 ? 2 : 1,
                           .smooths_chroma = options & 8,
                           .is_accurate = options & 16,
                           .recovers = options & 32,
                           .least_fraction = options & 64 ? 0 : 1},
                  .window = options & 128 ? window : NULL,
                  .allocate = allocate,
                  .status = status};
  if (is_large_jpeg(&job)) return false;
  return decodes(codec_decode_jpeg, job) || decodes(codec_decode_png, job) ||
         decodes(codec_decode_gif, job) || decodes(codec_decode_bmp, job);
}
