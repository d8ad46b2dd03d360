/* PNG files, through libpng. It reports an error by calling a function that must not return, so
 * each job runs under a setjmp and keeps what must be freed outside its own frame. */
#include "ops/image/codec/codec.h"
#include "ops/library.h"

#if __has_include(<png.h>)
#include <png.h>
#include <setjmp.h>

/* clang-format off */
#define PNG_FUNCTIONS(X, table)                                                                    \
  X(table, png_create_read_struct_2) X(table, png_create_write_struct_2)                           \
  X(table, png_create_info_struct) X(table, png_destroy_read_struct)                               \
  X(table, png_destroy_write_struct) X(table, png_get_error_ptr) X(table, png_get_mem_ptr)         \
  X(table, png_error) X(table, png_set_read_fn) X(table, png_set_keep_unknown_chunks)              \
  X(table, png_read_info) X(table, png_get_IHDR) X(table, png_get_valid)                           \
  X(table, png_get_channels) X(table, png_get_rowbytes) X(table, png_set_tRNS_to_alpha)            \
  X(table, png_set_add_alpha) X(table, png_set_strip_alpha) X(table, png_set_strip_16)             \
  X(table, png_set_swap) X(table, png_set_palette_to_rgb)                                          \
  X(table, png_set_expand_gray_1_2_4_to_8) X(table, png_set_rgb_to_gray)                           \
  X(table, png_set_gray_to_rgb) X(table, png_set_interlace_handling)                               \
  X(table, png_read_update_info) X(table, png_read_row) X(table, png_read_end)                     \
  X(table, png_set_write_fn) X(table, png_set_compression_level)                                   \
  X(table, png_set_compression_mem_level) X(table, png_set_IHDR) X(table, png_write_info)          \
  X(table, png_write_row) X(table, png_write_end)
/* clang-format on */
OPTIONAL_LIBRARY(lib, PNG_FUNCTIONS, .file = "libpng16.so.16", .package = "libpng16-16");

TF_Code codec_require_png(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_open(&lib_library, status);
}

/* A job of reading or of writing. */
typedef struct session {
  png_structp png;
  png_infop info;
  jmp_buf escape;
  bool lacks_memory;
  TF_Status *status;
  decoding *job;   /* NULL when writing */
  size_t position; /* in the job's bytes */
  const image_view *image;
  int compression;
  text *file;
} session;

static void fail(png_structp png, png_const_charp reason) {
  session *self = lib.png_get_error_ptr(png);
  if (self->job)
    status_format(self->status, TF_INVALID_ARGUMENT, "the PNG cannot be decoded: %s", reason);
  else
    status_format(self->status, TF_INTERNAL, "the image cannot be encoded as a PNG: %s", reason);
  longjmp(self->escape, 1);
}

static void ignore_warning(png_structp png UNUSED, png_const_charp reason UNUSED) {}

static png_voidp allocate(png_structp png, png_alloc_size_t size) {
  void *block = mem_alloc(size);
  if (!block) ((session *)lib.png_get_mem_ptr(png))->lacks_memory = true;
  return block;
}

static void release(png_structp png UNUSED, png_voidp block) { mem_free(block); }

/* Without memory, the library may skip a chunk and go on. That fails the job too. */
static TF_Code run_trapped(session *self, TF_Code (*work)(session *self)) {
  STATUS_RETURN_IF_ERROR(codec_require_png(NULL, self->status));
  if (setjmp(self->escape) == 0) {
    self->png = (self->job ? lib.png_create_read_struct_2 : lib.png_create_write_struct_2)(
        PNG_LIBPNG_VER_STRING, self, fail, ignore_warning, self, allocate, release);
    self->info = lib.png_create_info_struct(self->png);
    if (self->info) work(self);
  }
  bool lacks_memory = self->lacks_memory || !self->info;
  if (self->job)
    lib.png_destroy_read_struct(&self->png, &self->info, NULL);
  else
    lib.png_destroy_write_struct(&self->png, &self->info);
  return lacks_memory ? status_no_memory(self->status) : self->status->code;
}

/* Decoding. */

static void read_bytes(png_structp png, png_bytep to, size_t count) {
  session *self = lib.png_get_error_ptr(png);
  if (count > self->job->size - self->position) lib.png_error(png, "it is cut short");
  memcpy(to, self->job->bytes + self->position, count);
  self->position += count;
}

/* Asks the library for samples of 8 or 16 bits, and returns how many channels they will have. */
static int choose_channels(const session *self, int color_type, int bits) {
  png_structp png = self->png;
  bool has_palette = color_type == PNG_COLOR_TYPE_PALETTE;
  bool has_color = color_type & PNG_COLOR_MASK_COLOR, has_alpha = color_type & PNG_COLOR_MASK_ALPHA;
  bool has_clear_color = lib.png_get_valid(png, self->info, PNG_INFO_tRNS);
  int channels = self->job->channels;
  if (channels == 0)
    channels = has_palette ? 3 + has_clear_color : lib.png_get_channels(png, self->info);

  if (channels % 2 == 1) {
    if (has_alpha || has_clear_color) lib.png_set_strip_alpha(png);
  } else if (has_clear_color) {
    lib.png_set_tRNS_to_alpha(png);
  } else if (!has_alpha) {
    lib.png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
  }
  if (bits == 16) (self->job->wants_16_bits ? lib.png_set_swap : lib.png_set_strip_16)(png);
  if (bits < 8 && !has_color) lib.png_set_expand_gray_1_2_4_to_8(png);
  if (has_palette) lib.png_set_palette_to_rgb(png);
  if (channels >= 3 && !has_color) lib.png_set_gray_to_rgb(png);
  if (channels < 3 && has_color)
    lib.png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587); /* the weights of BT.601 */
  return channels;
}

static TF_Code read_image(session *self) {
  enum { DEFLATE_BEST_RATIO = 1032, CHUNK_NAME_BYTES = 5 };
  /* These change no pixel, and a small file could unpack to gigabytes of them. */
  static const png_byte skipped[] = "tEXt\0zTXt\0iTXt\0sPLT";
  png_structp png = self->png;
  decoding *job = self->job;
  png_uint_32 width, height;
  int bits, color_type;
  lib.png_set_read_fn(png, self, read_bytes);
  lib.png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, skipped,
                                  sizeof skipped / CHUNK_NAME_BYTES);
  lib.png_read_info(png, self->info);
  lib.png_get_IHDR(png, self->info, &width, &height, &bits, &color_type, NULL, NULL, NULL);
  int64_t pixel_count = (int64_t)width * height;
  if (pixel_count >= CODEC_MAX_PIXELS)
    return status_invalid(job->status, "the PNG is %u by %u pixels, but must have under %d", width,
                          height, CODEC_MAX_PIXELS);
  int64_t stored_bytes = pixel_count * bits * lib.png_get_channels(png, self->info) / 8;
  if ((size_t)stored_bytes / DEFLATE_BEST_RATIO > job->size)
    return status_invalid(job->status, "the PNG is %u by %u pixels, which %zu bytes cannot hold",
                          width, height, job->size);

  image_dims dims = {1, height, width, choose_channels(self, color_type, bits)};
  int passes = lib.png_set_interlace_handling(png);
  int sample_bytes = bits == 16 && job->wants_16_bits ? 2 : 1;
  size_t row_bytes = (size_t)(dims.width * dims.channels * sample_bytes);
  lib.png_read_update_info(png, self->info);
  if (lib.png_get_rowbytes(png, self->info) != row_bytes)
    lib.png_error(png, "its pixels cannot be given the channels that were asked for");
  uint8_t *pixels = job->allocate(job, dims, sample_bytes);
  if (!pixels) return job->status->code;
  for (int pass = 0; pass < passes; pass++)
    for (size_t y = 0; y < height; y++) lib.png_read_row(png, pixels + y * row_bytes, NULL);
  lib.png_read_end(png, self->info);
  return TF_OK;
}

TF_Code codec_decode_png(decoding *job) {
  return run_trapped(&(session){.status = job->status, .job = job}, read_image);
}

/* Encoding. */

static void write_bytes(png_structp png, png_bytep bytes, size_t count) {
  text_add_bytes(((session *)lib.png_get_error_ptr(png))->file, bytes, count);
}

static void flush_nothing(png_structp png UNUSED) {}

static TF_Code write_image(session *self) {
  enum { ZLIB_MOST_MEMORY = 9 };
  static const int color_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                    PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  png_structp png = self->png;
  const image_view *image = self->image;
  int sample_bytes = (int)dtype_size(image->dtype);
  lib.png_set_write_fn(png, self, write_bytes, flush_nothing);
  lib.png_set_compression_level(png, self->compression);
  lib.png_set_compression_mem_level(png, ZLIB_MOST_MEMORY);
  lib.png_set_IHDR(png, self->info, (png_uint_32)image_clamp(image->width, 0, INT32_MAX),
                   (png_uint_32)image_clamp(image->height, 0, INT32_MAX), 8 * sample_bytes,
                   color_types[image->channels - 1], PNG_INTERLACE_NONE,
                   PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  lib.png_write_info(png, self->info);
  if (sample_bytes == 2) lib.png_set_swap(png);
  for (int64_t y = 0; y < image->height; y++)
    lib.png_write_row(
        png, (png_const_bytep)image->data + y * image->width * image->channels * sample_bytes);
  lib.png_write_end(png, NULL);
  return TF_OK;
}

TF_Code codec_encode_png(const image_view *image, int compression, text *out, TF_Status *status) {
  return run_trapped(
      &(session){.status = status, .image = image, .compression = compression, .file = out},
      write_image);
}

#else

TF_Code codec_require_png(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_not_built("libpng-dev", status);
}

TF_Code codec_decode_png(decoding *job) { return codec_require_png(NULL, job->status); }

TF_Code codec_encode_png(const image_view *image UNUSED, int compression UNUSED, text *out UNUSED,
                         TF_Status *status) {
  return codec_require_png(NULL, status);
}

#endif
