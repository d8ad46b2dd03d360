/* A convolution is a matrix product. What one pixel of the output reads, its patch, is a row of the
 * left matrix, and the filter is the right one. The product asks for the patches a block at a time,
 * so they never leave the cache. */
#include "devices/cpu/nn/convolution.h"

#include "devices/cpu/loops.h"
#include "devices/cpu/move/planes.h"

/* A stretch of every patch that is contiguous in the images: `bytes` bytes, which start `offset`
 * bytes after the first channel of the tap (`tap_z`, `tap_y`, `tap_x`) and may reach into the next
 * taps. */
typedef struct stretch {
  int64_t tap_z, tap_y, tap_x, offset, bytes;
} stretch;

static ALWAYS_INLINE void copy_stretch(const window_job *job, stretch part, window_pixel at,
                                       int64_t count, char *to, int64_t to_stride) {
  const window_geometry *geometry = &job->geometry;
  int64_t pixel_bytes = geometry->channels * (int64_t)dtype_size(job->dtype);
  int64_t line_bytes = geometry->x.input * pixel_bytes;
  while (count > 0) {
    int64_t run = loop_min(count, geometry->x.output - at.x);
    window_pixel start = {at.image, window_source(&geometry->z, at.z, part.tap_z),
                          window_source(&geometry->y, at.y, part.tap_y), 0};
    bool has_line =
        start.z >= 0 && start.z < geometry->z.input && start.y >= 0 && start.y < geometry->y.input;
    int64_t line = has_line ? window_input_pixel(geometry, start) * pixel_bytes : 0;
    for (int64_t i = 0; i < run; i++, to += to_stride) {
      /* Far out in the padding, the distance in bytes could overflow. */
      int64_t x = loop_min(window_source(&geometry->x, at.x + i, part.tap_x), geometry->x.input);
      int64_t begin = (x > -geometry->x.taps ? x : -geometry->x.taps) * pixel_bytes + part.offset;
      if (LIKELY(has_line && begin >= 0 && begin + part.bytes <= line_bytes)) {
        plane_move(to, (const char *)job->images + line + begin, part.bytes);
        continue;
      }
      memset(to, 0, (size_t)part.bytes);
      int64_t first = begin > 0 ? begin : 0, end = loop_min(begin + part.bytes, line_bytes);
      if (has_line && first < end)
        memcpy(to + (first - begin), (const char *)job->images + line + first,
               (size_t)(end - first));
    }
    count -= run;
    at.x += run - 1;
    window_advance(geometry, &at);
  }
}

SIMD_FUNCTION(read_patches,
              (const void *data, int64_t group, matrix_block block, char *to, int64_t row_bytes),
              (data, group, block, to, row_bytes)) {
  const window_job job = *(const window_job *)data;
  const window_geometry *geometry = &job.geometry;
  int64_t size = (int64_t)dtype_size(job.dtype), channels = geometry->channels / geometry->groups;
  int64_t taps = geometry->groups == 1 && geometry->x.dilation == 1 ? geometry->x.taps : 1;
  window_pixel at = window_pixel_at(geometry, block.top);
  for (int64_t done = 0, length; done < block.columns; done += length) {
    int64_t tap = (block.left + done) / (taps * channels) * taps;
    int64_t skipped = block.left + done - tap * channels;
    length = loop_min(taps * channels - skipped, block.columns - done);
    int64_t line = tap / geometry->x.taps;
    stretch part = {line / geometry->y.taps, line % geometry->y.taps, tap % geometry->x.taps,
                    (group * channels + skipped) * size, length * size};
    copy_stretch(&job, part, at, block.rows, to + done * size, row_bytes);
  }
}

bool convolution_find_patches(const window_job *job, matrix_source *out) {
  const window_geometry *geometry = &job->geometry;
  *out = (matrix_source){read_patches, job};
  return !window_is_pointwise(&geometry->z) || !window_is_pointwise(&geometry->y) ||
         !window_is_pointwise(&geometry->x);
}

void convolution_run(TF_OpKernelContext *context, const window_job *job, const epilogue *after) {
  const window_geometry *geometry = &job->geometry;
  if (job->is_transposed) {
    transposed_run(context, job, after);
    return;
  }
  if (depthwise_suits(job)) {
    depthwise_run(context, job, after);
    return;
  }
  int64_t depth = window_patch_count(geometry), outputs = geometry->output_channels;
  int64_t columns = outputs / geometry->groups;
  product first = {.dtype = job->dtype,
                   .sizes = {window_pixels(geometry), depth, columns},
                   .a = job->images,
                   .b = job->filter,
                   .c = job->output,
                   .a_strides = {geometry->channels, 1},
                   .b_strides = {outputs, 1},
                   .c_row_stride = outputs};
  matrix_source patches;
  bool needs_patches = convolution_find_patches(job, &patches);
  product_dim groups = {geometry->groups, needs_patches ? 0 : depth, columns, columns};
  product_run_with(context, &first, &groups, geometry->groups > 1, needs_patches ? &patches : NULL,
                   after);
}
