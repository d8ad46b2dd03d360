/* BMP files, as TensorFlow reads them: uncompressed, with 8, 24 or 32 bits for a pixel. With 8 a
 * pixel is a grey level, whatever the palette says. */
#include <stdlib.h>

#include "ops/image/codec/codec.h"

/* Where the header's fields are. */
enum { PIXELS_AT = 10, WIDTH_AT = 18, HEIGHT_AT = 22, BITS_AT = 28, HEADER_BYTES = 32 };

static int64_t field(const decoding *job, size_t offset) {
  int32_t value;
  memcpy(&value, job->bytes + offset, sizeof value);
  return value;
}

/* The file has blue, green, red and perhaps alpha. */
static void convert_row(const uint8_t *from, int64_t stored, uint8_t *to, image_dims dims) {
  for (int64_t x = 0; x < dims.width; x++, from += stored, to += dims.channels) {
    for (int64_t c = 0; c < dims.channels && c < 3; c++) to[c] = from[stored == 1 ? 0 : 2 - c];
    if (dims.channels == 4) to[3] = stored == 4 ? from[3] : UINT8_MAX;
  }
}

TF_Code codec_decode_bmp(decoding *job) {
  if (job->channels == 1)
    return status_invalid(job->status, "channels is 1, but must be 0, 3 or 4 for a BMP");
  if (job->size < HEADER_BYTES)
    return status_invalid(job->status, "the BMP has %zu bytes, but its header alone takes %d",
                          job->size, HEADER_BYTES);
  int bits = (int16_t)field(job, BITS_AT);
  int64_t stored = bits / 8, start = field(job, PIXELS_AT);
  if (stored != 1 && stored != 3 && stored != 4)
    return status_invalid(job->status, "the BMP has %d bits for a pixel, but needs 8, 24 or 32",
                          bits);
  bool is_top_down = field(job, HEIGHT_AT) < 0;
  image_dims dims = {1, llabs(field(job, HEIGHT_AT)), field(job, WIDTH_AT),
                     job->channels ? job->channels : stored};
  if (dims.width <= 0 || dims.height == 0 || dims.width * dims.height >= INT32_MAX / 8)
    return status_invalid(job->status, "the BMP is %lld by %lld pixels, but must have 1 to %d",
                          (long long)dims.width, (long long)dims.height, INT32_MAX / 8 - 1);
  int64_t stride = (dims.width * stored + 3) / 4 * 4, end = start + stride * dims.height;
  if (start < 0 || end != (int64_t)job->size)
    return status_invalid(job->status,
                          "the BMP has %zu bytes, but its pixels lie from %lld to %lld", job->size,
                          (long long)start, (long long)end);
  uint8_t *pixels = job->allocate(job, dims, 1);
  if (!pixels) return job->status->code;
  for (int64_t y = 0; y < dims.height; y++)
    convert_row(job->bytes + start + (is_top_down ? y : dims.height - 1 - y) * stride, stored,
                pixels + y * dims.width * dims.channels, dims);
  return TF_OK;
}
