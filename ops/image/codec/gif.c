/* GIF files, through giflib.
 *
 * The frames are read a row at a time, so that memory grows with the pixels that the file has and
 * not with those that it declares. They are then painted as TensorFlow paints them: each over the
 * one before, whatever the file says of disposal, on a canvas as large as the largest. */
#include "ops/image/codec/codec.h"
#include "ops/library.h"

#if __has_include(<gif_lib.h>)
#include <gif_lib.h>

/* clang-format off */
#define GIF_FUNCTIONS(X, table)                                                                    \
  X(table, DGifOpen) X(table, DGifCloseFile) X(table, DGifGetRecordType)                           \
  X(table, DGifGetImageHeader) X(table, DGifGetLine) X(table, DGifGetExtension)                    \
  X(table, DGifGetExtensionNext) X(table, DGifExtensionToGCB) X(table, GifErrorString)
/* clang-format on */
OPTIONAL_LIBRARY(lib, GIF_FUNCTIONS, .file = "libgif.so.7", .package = "libgif7");

TF_Code codec_require_gif(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_open(&lib_library, status);
}

enum { RGB = 3 };

typedef struct frame {
  int left, top, width, height;
  bool is_interlaced;
  int clear_index; /* of the colour that lets the last frame show, or NO_TRANSPARENT_COLOR */
  int color_count;
  size_t colors, indices; /* where they start in the reader's store */
} frame;

typedef struct reader {
  decoding *job;
  size_t position;
  GifFileType *file;
  text store; /* the file's palette, and then each frame's own palette and its indices */
  frame *frames;
  size_t frame_count, frame_capacity;
  int64_t height, width, stored_pixels;
  int clear_index; /* for the next frame */
} reader;

static int read_bytes(GifFileType *file, GifByteType *to, int wanted) {
  reader *self = file->UserData;
  int64_t count = image_clamp(wanted, 0, (int64_t)(self->job->size - self->position));
  memcpy(to, self->job->bytes + self->position, (size_t)count);
  self->position += (size_t)count;
  return (int)count;
}

/* The next three give whether to read on. What stops them is in the file's Error or the status. */

static bool lack_memory(reader *self) {
  self->file->Error = D_GIF_ERR_NOT_ENOUGH_MEM;
  return false;
}

static bool read_extension(reader *self) {
  int kind;
  GifByteType *block; /* starts with its length */
  GraphicsControlBlock control;
  if (lib.DGifGetExtension(self->file, &kind, &block) != GIF_OK) return false;
  if (kind == GRAPHICS_EXT_FUNC_CODE && block &&
      lib.DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
    self->clear_index = control.TransparentColor;
  while (block)
    if (lib.DGifGetExtensionNext(self->file, &block) != GIF_OK) return false;
  return true;
}

static TF_Code check_pixels(const reader *self, int64_t count) {
  if (count < CODEC_MAX_PIXELS) return TF_OK;
  return status_invalid(self->job->status,
                        "the GIF's frames have %lld pixels, but must have under %d",
                        (long long)count, CODEC_MAX_PIXELS);
}

static bool read_frame(reader *self) {
  const GifImageDesc *header = &self->file->Image;
  if (lib.DGifGetImageHeader(self->file) != GIF_OK || header->Width <= 0 || header->Height <= 0)
    return false;
  self->stored_pixels += (int64_t)header->Width * header->Height;
  if (check_pixels(self, self->stored_pixels) != TF_OK) return false;
  const ColorMapObject *own = header->ColorMap, *palette = own ? own : self->file->SColorMap;
  frame next = {header->Left,
                header->Top,
                header->Width,
                header->Height,
                header->Interlace,
                self->clear_index,
                palette ? palette->ColorCount : 0,
                .colors = own ? self->store.length : 0};
  if (own) text_add_bytes(&self->store, own->Colors, (size_t)own->ColorCount * RGB);
  next.indices = self->store.length;
  for (int y = 0; y < next.height; y++, self->store.length += (size_t)next.width) {
    if (self->store.failed || !text_reserve(&self->store, (size_t)next.width))
      return lack_memory(self);
    GifPixelType *row = (GifPixelType *)self->store.data + self->store.length;
    if (lib.DGifGetLine(self->file, row, next.width) != GIF_OK) return false;
  }
  frame *frames = mem_grow(self->frames, self->frame_count, &self->frame_capacity, sizeof next);
  if (!frames) return lack_memory(self);
  self->frames = frames;
  frames[self->frame_count++] = next;
  if (next.height > self->height) self->height = next.height;
  if (next.width > self->width) self->width = next.width;
  self->clear_index = NO_TRANSPARENT_COLOR;
  return true;
}

static TF_Code refuse(const decoding *job, int error) {
  if (error == D_GIF_ERR_NOT_ENOUGH_MEM) return status_no_memory(job->status);
  const char *reason = lib.GifErrorString(error);
  return status_invalid(job->status, "the GIF of %zu bytes cannot be decoded: %s", job->size,
                        reason ? reason : "it has no frame");
}

/* As in TensorFlow, a file that breaks off gives its whole frames. */
static TF_Code read_frames(reader *self) {
  const ColorMapObject *palette = self->file->SColorMap;
  GifRecordType type;
  if (palette) text_add_bytes(&self->store, palette->Colors, (size_t)palette->ColorCount * RGB);
  while (lib.DGifGetRecordType(self->file, &type) == GIF_OK && type != TERMINATE_RECORD_TYPE)
    if (!(type == IMAGE_DESC_RECORD_TYPE ? read_frame(self) : read_extension(self))) break;
  STATUS_RETURN_IF_ERROR(self->job->status->code);
  int error = self->file->Error;
  return error == D_GIF_ERR_NOT_ENOUGH_MEM || self->frame_count == 0 ? refuse(self->job, error)
                                                                     : TF_OK;
}

static TF_Code paint_row(const reader *self, const frame *source, const uint8_t *indices,
                         uint8_t *row) {
  const char *colors = self->store.data + source->colors;
  for (int64_t x = 0; x < source->width && source->left + x < self->width; x++) {
    if (indices[x] == source->clear_index) continue;
    if (indices[x] >= source->color_count)
      return status_invalid(self->job->status, "the GIF uses colour %d of a palette that has %d",
                            indices[x], source->color_count);
    memcpy(row + (source->left + x) * RGB, colors + (size_t)indices[x] * RGB, RGB);
  }
  return TF_OK;
}

/* An interlaced frame has its rows in four passes. */
static TF_Code paint_frame(const reader *self, const frame *source, uint8_t *canvas) {
  static const struct { int first, step; } passes[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}, {0, 1}};
  const uint8_t *indices = (const uint8_t *)self->store.data + source->indices;
  for (int pass = source->is_interlaced ? 0 : 4; pass < (source->is_interlaced ? 4 : 5); pass++) {
    for (int64_t y = passes[pass].first; y < source->height; y += passes[pass].step) {
      if (source->top + y < self->height)
        STATUS_RETURN_IF_ERROR(
            paint_row(self, source, indices, canvas + (source->top + y) * self->width * RGB));
      indices += source->width;
    }
  }
  return TF_OK;
}

static TF_Code paint_frames(const reader *self) {
  decoding *job = self->job;
  image_dims dims = {job->wants_one_frame ? 1 : (int64_t)self->frame_count, self->height,
                     self->width, RGB};
  STATUS_RETURN_IF_ERROR(check_pixels(self, dims.batch * dims.height * dims.width));
  size_t bytes = (size_t)(dims.height * dims.width * RGB);
  uint8_t *canvas = job->allocate(job, dims, 1);
  if (!canvas) return job->status->code;
  memset(canvas, 0, bytes);
  for (int64_t i = 0; i < dims.batch; i++, canvas += bytes) {
    if (i > 0) memcpy(canvas, canvas - bytes, bytes);
    STATUS_RETURN_IF_ERROR(paint_frame(self, &self->frames[i], canvas));
  }
  return TF_OK;
}

TF_Code codec_decode_gif(decoding *job) {
  if (job->channels != 0 && job->channels != RGB)
    return status_invalid(job->status, "channels is %d, but must be 0 or 3 for a GIF",
                          job->channels);
  STATUS_RETURN_IF_ERROR(codec_require_gif(NULL, job->status));
  reader self = {.job = job, .clear_index = NO_TRANSPARENT_COLOR};
  int error = D_GIF_ERR_READ_FAILED;
  self.file = lib.DGifOpen(&self, read_bytes, &error);
  if (!self.file) return refuse(job, error);
  TF_Code code = read_frames(&self);
  if (code == TF_OK) code = paint_frames(&self);
  lib.DGifCloseFile(self.file, NULL);
  text_destroy(&self.store);
  mem_free(self.frames);
  return code;
}

#else

TF_Code codec_require_gif(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_not_built("libgif-dev", status);
}

TF_Code codec_decode_gif(decoding *job) { return codec_require_gif(NULL, job->status); }

#endif
