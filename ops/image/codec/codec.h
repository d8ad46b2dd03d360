/* Decoders and encoders of image files, which the ops of decode.c and encode.c call.
 *
 * Each opens its library when it is called, and fails with the package's name if that is absent.
 * A decoder checks the size that a file declares before it asks for memory. A file that is cut
 * short, corrupt or too large is TF_INVALID_ARGUMENT. */
#ifndef OPYARD_OPS_IMAGE_CODEC_CODEC_H
#define OPYARD_OPS_IMAGE_CODEC_CODEC_H

#include "ops/image/engines.h"
#include "ops/image/image.h"

/* TensorFlow's limit: an image has fewer pixels, or a JPEG fewer samples, than this. */
enum { CODEC_MAX_PIXELS = 1 << 29 };

typedef struct jpeg_options {
  int ratio; /* by which to shrink the image: 1, 2, 4 or 8 */
  bool smooths_chroma, is_accurate;
  bool recovers;        /* a file that is cut short is read as if it ended there */
  float least_fraction; /* otherwise it needs this part of its rows, and the rest are black */
} jpeg_options;

typedef struct decoding {
  const uint8_t *bytes;
  size_t size;
  int channels; /* 1, 3 or 4, or 0 for those that the file has */
  bool wants_16_bits;
  bool wants_one_frame;
  jpeg_options jpeg;
  const int32_t *window; /* NULL, or the top, left, height and width of a JPEG's part */
  /* Gives room for frames of samples of 1 or 2 bytes. Otherwise it sets the status, and gives NULL.
   * A decoder calls it once. */
  void *(*allocate)(struct decoding *self, image_dims dims, int sample_bytes);
  TF_Status *status; /* not NULL */
} decoding;

TF_Code codec_decode_jpeg(decoding *job);
TF_Code codec_decode_png(decoding *job);
TF_Code codec_decode_gif(decoding *job);
TF_Code codec_decode_bmp(decoding *job);

/* The height, width and channels that a JPEG declares. */
TF_Code codec_measure_jpeg(decoding *job, int64_t out[3]);

/* What is left of a segment of the file after its length and the name of XMP. */
enum { JPEG_MAX_XMP = 65504 };

typedef struct jpeg_settings {
  int quality;
  bool is_progressive, optimizes, subsamples_chroma;
  bool is_metric; /* the densities are pixels per centimetre, and not per inch */
  uint16_t x_density, y_density;
  const char *xmp;
  size_t xmp_length;
} jpeg_settings;

/* These append a file to `out`. As in TensorFlow, an image that the format cannot hold, such as an
 * empty one, is TF_INTERNAL. */
TF_Code codec_encode_jpeg(const image_view *image, const jpeg_settings *settings, text *out,
                          TF_Status *status);
TF_Code codec_encode_png(const image_view *image, int compression, text *out, TF_Status *status);

/* For a kernel's `require`. They ignore `attrs`. */
TF_Code codec_require_jpeg(const attr_set *attrs, TF_Status *status);
TF_Code codec_require_png(const attr_set *attrs, TF_Status *status);
TF_Code codec_require_gif(const attr_set *attrs, TF_Status *status);

#endif
