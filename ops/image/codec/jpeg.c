/* JPEG files, through libjpeg-turbo. It reports an error by calling a function that must not
 * return, so each job runs under a setjmp and keeps what must be freed outside its own frame. */
#include <setjmp.h>
#include <stdio.h>

#include "ops/image/codec/codec.h"
#include "ops/library.h"

#if __has_include(<jpeglib.h>)
#include <jpeglib.h>
/* This needs the one above. */
#include <jerror.h>
#endif

#ifdef LIBJPEG_TURBO_VERSION

/* The library's structs differ between its sonames, so it must be the one that the header is of. */
#if JPEG_LIB_VERSION >= 80
#define JPEG_LIBRARY .file = "libjpeg.so.8", .package = "libjpeg-turbo8"
#else
#define JPEG_LIBRARY .file = "libjpeg.so.62", .package = "libjpeg62-turbo"
#endif

/* clang-format off */
#define JPEG_FUNCTIONS(X, table)                                                                   \
  X(table, jpeg_std_error) X(table, jpeg_destroy) X(table, jpeg_CreateDecompress)                  \
  X(table, jpeg_resync_to_restart) X(table, jpeg_read_header) X(table, jpeg_has_multiple_scans)    \
  X(table, jpeg_calc_output_dimensions) X(table, jpeg_start_decompress)                            \
  X(table, jpeg_crop_scanline) X(table, jpeg_skip_scanlines) X(table, jpeg_read_scanlines)         \
  X(table, jpeg_finish_decompress) X(table, jpeg_CreateCompress) X(table, jpeg_set_defaults)       \
  X(table, jpeg_set_quality) X(table, jpeg_simple_progression) X(table, jpeg_start_compress)       \
  X(table, jpeg_write_m_header) X(table, jpeg_write_m_byte) X(table, jpeg_write_scanlines)         \
  X(table, jpeg_finish_compress)
/* clang-format on */
OPTIONAL_LIBRARY(lib, JPEG_FUNCTIONS, JPEG_LIBRARY);

TF_Code codec_require_jpeg(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_open(&lib_library, status);
}

/* Errors. */

typedef struct trap {
  struct jpeg_error_mgr manager; /* first, for the callbacks to find the rest */
  jmp_buf escape;
  TF_Status *status;
} trap;

static _Noreturn void escape(j_common_ptr codec) { longjmp(((trap *)codec->err)->escape, 1); }

static void fail(j_common_ptr codec) {
  TF_Status *status = ((trap *)codec->err)->status;
  char reason[JMSG_LENGTH_MAX];
  codec->err->format_message(codec, reason);
  if (codec->err->msg_code == JERR_OUT_OF_MEMORY)
    status_no_memory(status);
  else if (codec->is_decompressor)
    status_format(status, TF_INVALID_ARGUMENT, "the JPEG cannot be decoded: %s", reason);
  else
    status_format(status, TF_INTERNAL, "the image cannot be encoded as a JPEG: %s", reason);
  escape(codec);
}

static void ignore_warning(j_common_ptr codec UNUSED, int level UNUSED) {}

/* Runs `work`, which creates the zeroed `codec`, and then destroys that. */
static TF_Code run_trapped(j_common_ptr codec, TF_Code (*work)(void *job), void *job,
                           TF_Status *status) {
  STATUS_RETURN_IF_ERROR(codec_require_jpeg(NULL, status));
  trap errors = {.status = status};
  codec->err = lib.jpeg_std_error(&errors.manager);
  errors.manager.error_exit = fail;
  errors.manager.emit_message = ignore_warning;
  if (setjmp(errors.escape) == 0) work(job);
  lib.jpeg_destroy(codec);
  codec->err = NULL;
  return status->code;
}

/* Decoding. */

enum {
  /* Each scan of a progressive file may visit every block, and take only a few bytes. Encoders
   * write about ten. */
  MAX_SCANS = 500,
  MAX_SCANNED_BLOCKS = 1 << 28,
  /* Up to this many blocks, a file may be too short for them. What it lacks is then grey. */
  SMALL_IMAGE_BLOCKS = 1 << 18
};

typedef struct reader {
  struct jpeg_decompress_struct codec; /* first, for the callbacks to find the rest */
  struct jpeg_source_mgr source;
  struct jpeg_progress_mgr progress;
  decoding *job;
  bool has_ended; /* the source has given an end marker of its own */
  int most_scans;
} reader;

static TF_Code cut_short(const reader *self) {
  return status_invalid(self->job->status, "the JPEG is cut short after %zu bytes",
                        self->job->size);
}

static void do_nothing(j_decompress_ptr codec UNUSED) {}

/* Called at the end of the file. If the library is in the middle of something, it can stop there
 * and keep the rows that it has. */
static boolean reach_end(j_decompress_ptr codec) {
  static const JOCTET end_marker[] = {0xff, JPEG_EOI};
  reader *self = (reader *)codec;
  if (!self->job->jpeg.recovers && self->source.bytes_in_buffer > 0) return FALSE;
  if (!self->job->jpeg.recovers || self->has_ended) {
    cut_short(self);
    escape((j_common_ptr)codec);
  }
  self->has_ended = true;
  self->source.next_input_byte = end_marker;
  self->source.bytes_in_buffer = sizeof end_marker;
  return TRUE;
}

static void skip_bytes(j_decompress_ptr codec, long count) {
  int64_t skipped = image_clamp(count, 0, (int64_t)codec->src->bytes_in_buffer);
  codec->src->next_input_byte += skipped;
  codec->src->bytes_in_buffer -= (size_t)skipped;
}

static void count_scans(j_common_ptr codec) {
  const reader *self = (const reader *)codec;
  if (self->codec.input_scan_number <= self->most_scans) return;
  status_format(self->job->status, TF_INVALID_ARGUMENT,
                "the JPEG has more than the %d scans that one of its size may have",
                self->most_scans);
  escape(codec);
}

static TF_Code read_header(void *job) {
  reader *self = job;
  lib.jpeg_CreateDecompress(&self->codec, JPEG_LIB_VERSION, sizeof self->codec);
  self->source = (struct jpeg_source_mgr){.next_input_byte = self->job->bytes,
                                          .bytes_in_buffer = self->job->size,
                                          .init_source = do_nothing,
                                          .fill_input_buffer = reach_end,
                                          .skip_input_data = skip_bytes,
                                          .resync_to_restart = lib.jpeg_resync_to_restart,
                                          .term_source = do_nothing};
  self->codec.src = &self->source;
  return lib.jpeg_read_header(&self->codec, TRUE) == JPEG_HEADER_OK ? TF_OK : cut_short(self);
}

/* The library keeps all the blocks of a file that has several scans, however small the output is.
 * With Huffman's codes, each block takes at least a bit of the file. */
static TF_Code limit_work(reader *self) {
  struct jpeg_decompress_struct *codec = &self->codec;
  const decoding *job = self->job;
  int64_t blocks = 0;
  for (int i = 0; i < codec->num_components; i++)
    blocks += (int64_t)codec->comp_info[i].width_in_blocks * codec->comp_info[i].height_in_blocks;
  int64_t pixels = lib.jpeg_has_multiple_scans(codec)
                       ? (int64_t)codec->image_width * codec->image_height
                       : (int64_t)codec->output_width * codec->output_height;
  if (pixels * codec->num_components >= CODEC_MAX_PIXELS)
    return status_invalid(job->status, "the JPEG is %u by %u by %d, but must have under %d samples",
                          codec->image_width, codec->image_height, codec->num_components,
                          CODEC_MAX_PIXELS);
  bool may_be_short = codec->arith_code || job->jpeg.recovers || job->jpeg.least_fraction < 1;
  if (!may_be_short && blocks > SMALL_IMAGE_BLOCKS && (size_t)blocks / 8 > job->size)
    return status_invalid(job->status, "the JPEG is %u by %u pixels, which %zu bytes cannot hold",
                          codec->image_width, codec->image_height, job->size);
  self->most_scans = (int)image_clamp(MAX_SCANNED_BLOCKS / (blocks + 1), MAX_COMPONENTS, MAX_SCANS);
  self->progress.progress_monitor = count_scans;
  codec->progress = &self->progress;
  return TF_OK;
}

/* Adobe's files hold what is left of each ink, and others how much there is. */
static void cmyk_to_rgb(const uint8_t *from, uint8_t *to, int64_t width, bool is_inverted) {
  unsigned flip = is_inverted ? 0 : UINT8_MAX;
  for (int64_t x = 0; x < width; x++, from += 4, to += 3)
    for (int c = 0; c < 3; c++) to[c] = (uint8_t)((from[c] ^ flip) * (from[3] ^ flip) / UINT8_MAX);
}

/* Returns how many rows the file had. The library's rows start `margin` pixels too early. */
static int64_t read_rows(reader *self, uint8_t *pixels, image_dims dims, int64_t margin) {
  struct jpeg_decompress_struct *codec = &self->codec;
  bool is_cmyk = codec->out_color_space == JCS_CMYK;
  size_t row_bytes = (size_t)(dims.width * dims.channels);
  JSAMPARRAY line = NULL;
  if (is_cmyk || codec->output_width != dims.width)
    line = codec->mem->alloc_sarray((j_common_ptr)codec, JPOOL_IMAGE,
                                    codec->output_width * (JDIMENSION)codec->output_components, 1);
  for (int64_t y = 0; y < dims.height; y++, pixels += row_bytes) {
    if (lib.jpeg_read_scanlines(codec, line ? line : &pixels, 1) == 0) return y;
    if (!line) continue;
    if (is_cmyk)
      cmyk_to_rgb(*line + 4 * margin, pixels, dims.width, codec->saw_Adobe_marker);
    else
      memcpy(pixels, *line + dims.channels * margin, row_bytes);
  }
  return dims.height;
}

static TF_Code read_window(reader *self, const int32_t window[4], int channels) {
  struct jpeg_decompress_struct *codec = &self->codec;
  decoding *job = self->job;
  image_dims dims = {1, window[2], window[3], channels};
  JDIMENSION top = (JDIMENSION)window[0], left = (JDIMENSION)window[1];
  if (top + dims.height > codec->output_height || left + dims.width > codec->output_width)
    return status_invalid(
        job->status, "crop_window is [%d, %d, %d, %d], but the image is %u high and %u wide",
        window[0], window[1], window[2], window[3], codec->output_height, codec->output_width);
  if (!lib.jpeg_start_decompress(codec)) return cut_short(self);
  if (job->window) {
    lib.jpeg_crop_scanline(codec, &left, &(JDIMENSION){(JDIMENSION)dims.width});
    if (lib.jpeg_skip_scanlines(codec, top) != top) return cut_short(self);
  }
  uint8_t *pixels = job->allocate(job, dims, 1);
  if (!pixels) return job->status->code;
  int64_t rows = read_rows(self, pixels, dims, window[1] - (int64_t)left);
  if (rows < dims.height && !((float)rows / (float)dims.height >= job->jpeg.least_fraction))
    return cut_short(self);
  int64_t row_bytes = dims.width * channels;
  memset(pixels + rows * row_bytes, 0, (size_t)((dims.height - rows) * row_bytes));
  if (codec->output_scanline == codec->output_height) lib.jpeg_finish_decompress(codec);
  return TF_OK;
}

static TF_Code read_image(void *job) {
  reader *self = job;
  struct jpeg_decompress_struct *codec = &self->codec;
  const jpeg_options *options = &self->job->jpeg;
  STATUS_RETURN_IF_ERROR(read_header(self));
  int channels = self->job->channels ? self->job->channels : codec->num_components == 1 ? 1 : 3;
  bool has_inks = codec->jpeg_color_space == JCS_CMYK || codec->jpeg_color_space == JCS_YCCK;
  codec->out_color_space = channels == 1 ? JCS_GRAYSCALE : has_inks ? JCS_CMYK : JCS_RGB;
  codec->do_fancy_upsampling = options->smooths_chroma;
  codec->dct_method = options->is_accurate ? JDCT_ISLOW : JDCT_IFAST;
  codec->scale_num = 1;
  codec->scale_denom = (unsigned)options->ratio;
  lib.jpeg_calc_output_dimensions(codec);
  STATUS_RETURN_IF_ERROR(limit_work(self));
  int32_t whole[] = {0, 0, (int32_t)codec->output_height, (int32_t)codec->output_width};
  return read_window(self, self->job->window ? self->job->window : whole, channels);
}

TF_Code codec_decode_jpeg(decoding *job) {
  if (job->channels == 4)
    return status_invalid(job->status, "channels is 4, but must be 0, 1 or 3 for a JPEG");
  reader self = {.job = job};
  return run_trapped((j_common_ptr)&self.codec, read_image, &self, job->status);
}

TF_Code codec_measure_jpeg(decoding *job, int64_t out[3]) {
  reader self = {.job = job};
  STATUS_RETURN_IF_ERROR(run_trapped((j_common_ptr)&self.codec, read_header, &self, job->status));
  out[0] = self.codec.image_height;
  out[1] = self.codec.image_width;
  out[2] = self.codec.num_components;
  return TF_OK;
}

/* Encoding. */

typedef struct writer {
  struct jpeg_compress_struct codec; /* first, for the callbacks to find the rest */
  struct jpeg_destination_mgr destination;
  const image_view *image;
  const jpeg_settings *settings;
  text *file;
  JOCTET buffer[4096];
} writer;

static void empty_buffer(j_compress_ptr codec) {
  writer *self = (writer *)codec;
  self->destination.next_output_byte = self->buffer;
  self->destination.free_in_buffer = sizeof self->buffer;
}

static boolean write_buffer(j_compress_ptr codec) {
  writer *self = (writer *)codec;
  text_add_bytes(self->file, self->buffer, sizeof self->buffer);
  empty_buffer(codec);
  return TRUE;
}

static void write_rest(j_compress_ptr codec) {
  writer *self = (writer *)codec;
  text_add_bytes(self->file, self->buffer, sizeof self->buffer - self->destination.free_in_buffer);
}

static void write_xmp(j_compress_ptr codec, const char *xmp, size_t length) {
  static const char name[] = "http://ns.adobe.com/xap/1.0/";
  lib.jpeg_write_m_header(codec, JPEG_APP0 + 1, (unsigned)(sizeof name + length));
  for (size_t i = 0; i < sizeof name; i++) lib.jpeg_write_m_byte(codec, name[i]);
  for (size_t i = 0; i < length; i++) lib.jpeg_write_m_byte(codec, (unsigned char)xmp[i]);
}

static TF_Code write_image(void *job) {
  writer *self = job;
  struct jpeg_compress_struct *codec = &self->codec;
  const jpeg_settings *settings = self->settings;
  const image_view *image = self->image;
  lib.jpeg_CreateCompress(codec, JPEG_LIB_VERSION, sizeof *codec);
  codec->dest = &self->destination;
  codec->image_height = (JDIMENSION)image_clamp(image->height, 0, INT32_MAX);
  codec->image_width = (JDIMENSION)image_clamp(image->width, 0, INT32_MAX);
  codec->input_components = (int)image->channels;
  codec->in_color_space = image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  lib.jpeg_set_defaults(codec);
  lib.jpeg_set_quality(codec, settings->quality, TRUE);
  codec->optimize_coding = settings->optimizes;
  codec->density_unit = settings->is_metric ? 2 : 1;
  codec->X_density = settings->x_density;
  codec->Y_density = settings->y_density;
  if (settings->is_progressive) lib.jpeg_simple_progression(codec);
  if (!settings->subsamples_chroma)
    codec->comp_info[0].h_samp_factor = codec->comp_info[0].v_samp_factor = 1;
  lib.jpeg_start_compress(codec, TRUE);
  if (settings->xmp_length > 0) write_xmp(codec, settings->xmp, settings->xmp_length);
  for (int64_t y = 0; y < image->height; y++) {
    JSAMPROW row = (JSAMPROW)image->data + y * image->width * image->channels;
    lib.jpeg_write_scanlines(codec, &row, 1);
  }
  lib.jpeg_finish_compress(codec);
  return TF_OK;
}

TF_Code codec_encode_jpeg(const image_view *image, const jpeg_settings *settings, text *out,
                          TF_Status *status) {
  writer self = {.destination = {.init_destination = empty_buffer,
                                 .empty_output_buffer = write_buffer,
                                 .term_destination = write_rest},
                 .image = image,
                 .settings = settings,
                 .file = out};
  return run_trapped((j_common_ptr)&self.codec, write_image, &self, status);
}

#else

TF_Code codec_require_jpeg(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_not_built("libjpeg62-turbo-dev", status);
}

TF_Code codec_decode_jpeg(decoding *job) { return codec_require_jpeg(NULL, job->status); }

TF_Code codec_measure_jpeg(decoding *job, int64_t out[3] UNUSED) {
  return codec_require_jpeg(NULL, job->status);
}

TF_Code codec_encode_jpeg(const image_view *image UNUSED, const jpeg_settings *settings UNUSED,
                          text *out UNUSED, TF_Status *status) {
  return codec_require_jpeg(NULL, status);
}

#endif
