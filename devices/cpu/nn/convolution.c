/* A convolution is a matrix product. What one pixel of the output reads, its patch, is a row of the
 * left matrix, and the filter is the right one. The product asks for the patches a block at a time.
 * It reads each tap's channels where they lie or, if they are few, a copy that never leaves the
 * cache. */
#include "devices/cpu/nn/convolution.h"

#include "devices/cpu/loops.h"
#include "devices/cpu/move/planes.h"
#include "devices/cpu/nn/depthwise.h"

/* A stretch of every patch that is contiguous in the images: `bytes` bytes, which start `offset`
 * bytes after the first channel of the tap (`tap_z`, `tap_y`, `tap_x`) and may reach into the next
 * taps. */
typedef struct stretch {
  int64_t tap_z, tap_y, tap_x, offset, bytes;
} stretch;

/* The pixels of the output that are next in one line, and where a tap reads for them. */
typedef struct line_run {
  int64_t begin, end; /* along x */
  const char *line;   /* of the images; NULL in the padding */
} line_run;

/* Takes at most `count` pixels from `*at` on, and moves that past them. */
static ALWAYS_INLINE line_run take_line(const window_job *job, int64_t tap_z, int64_t tap_y,
                                        int64_t pixel_bytes, window_pixel *at, int64_t count) {
  const window_geometry *geometry = &job->geometry;
  line_run run = {at->x, loop_min(at->x + count, geometry->x.output), NULL};
  window_pixel start = {at->image, window_source(&geometry->z, at->z, tap_z),
                        window_source(&geometry->y, at->y, tap_y), 0};
  if (start.z >= 0 && start.z < geometry->z.input && start.y >= 0 && start.y < geometry->y.input)
    run.line = (const char *)job->images + window_input_pixel(geometry, start) * pixel_bytes;
  at->x = run.end - 1;
  window_advance(geometry, at);
  return run;
}

/* For a stretch that meets the padding. */
static NOINLINE void copy_edge(const window_axis *axis, const char *line, int64_t pixel_bytes,
                               stretch part, int64_t x, char *to) {
  memset(to, 0, (size_t)part.bytes);
  /* Far out in the padding, the distance in bytes could overflow. */
  int64_t source = loop_min(window_source(axis, x, part.tap_x), axis->input);
  int64_t begin = (source > -axis->taps ? source : -axis->taps) * pixel_bytes + part.offset;
  int64_t first = begin > 0 ? begin : 0,
          end = loop_min(begin + part.bytes, axis->input * pixel_bytes);
  if (line && first < end) memcpy(to + (first - begin), line + first, (size_t)(end - first));
}

/* Copies `count` runs of `bytes`, which is from `width` to twice that. */
static ALWAYS_INLINE void copy_runs(char *to, int64_t to_stride, const char *from,
                                    int64_t from_stride, int64_t count, int64_t bytes,
                                    size_t width) {
  for (int64_t i = 0; i < count; i++)
    plane_move_ends(to + i * to_stride, from + i * from_stride, bytes, width);
}

static ALWAYS_INLINE void copy_inside(char *to, int64_t to_stride, const char *from,
                                      int64_t from_stride, int64_t count, int64_t bytes) {
  if (bytes > 128)
    for (int64_t i = 0; i < count; i++)
      memcpy(to + i * to_stride, from + i * from_stride, (size_t)bytes);
  else if (bytes >= 64)
    copy_runs(to, to_stride, from, from_stride, count, bytes, 64);
  else if (bytes >= 32)
    copy_runs(to, to_stride, from, from_stride, count, bytes, 32);
  else if (bytes >= 16)
    copy_runs(to, to_stride, from, from_stride, count, bytes, 16);
  else if (bytes >= 8)
    copy_runs(to, to_stride, from, from_stride, count, bytes, 8);
  else
    copy_runs(to, to_stride, from, from_stride, count, bytes, 4);
}

static ALWAYS_INLINE void copy_stretch(const window_job *job, stretch part, window_pixel at,
                                       int64_t count, char *to, int64_t to_stride) {
  const window_axis *axis = &job->geometry.x;
  int64_t pixel_bytes = job->geometry.channels * (int64_t)dtype_size(job->dtype);
  int64_t last_tap = part.tap_x + (part.offset + part.bytes - 1) / pixel_bytes;
  window_range inside = {window_readers(axis, part.tap_x).begin,
                         window_readers(axis, last_tap).end};
  while (count > 0) {
    line_run run = take_line(job, part.tap_z, part.tap_y, pixel_bytes, &at, count);
    for (int64_t x = run.begin, done; x < run.end; x += done, to += done * to_stride) {
      done = 1;
      if (!run.line || x < inside.begin || x >= inside.end) {
        copy_edge(axis, run.line, pixel_bytes, part, x, to);
        continue;
      }
      done = loop_min(run.end, inside.end) - x;
      copy_inside(to, to_stride,
                  run.line + window_source(axis, x, part.tap_x) * pixel_bytes + part.offset,
                  axis->stride * pixel_bytes, done, part.bytes);
    }
    count -= run.end - run.begin;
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

/* A segment is a group's channels at one tap. */
SIMD_FUNCTION(locate_taps,
              (const void *data, int64_t group, matrix_block block, const void *zeros,
               const void **to),
              (data, group, block, zeros, to)) {
  const window_job job = *(const window_job *)data;
  const window_geometry *geometry = &job.geometry;
  int64_t size = (int64_t)dtype_size(job.dtype), channels = geometry->channels / geometry->groups;
  int64_t pixel_bytes = geometry->channels * size;
  const window_pixel first = window_pixel_at(geometry, block.top);
  for (int64_t tap = block.left / channels; tap * channels < block.left + block.columns; tap++) {
    int64_t line = tap / geometry->x.taps, tap_x = tap % geometry->x.taps;
    int64_t tap_z = line / geometry->y.taps, tap_y = line % geometry->y.taps;
    window_range inside = window_readers(&geometry->x, tap_x);
    window_pixel at = first;
    for (int64_t count = block.rows; count > 0;) {
      line_run run = take_line(&job, tap_z, tap_y, pixel_bytes, &at, count);
      int64_t x = run.begin, end = run.line ? loop_min(run.end, inside.end) : 0;
      for (; x < loop_min(run.end, inside.begin); x++) *to++ = zeros;
      for (; x < end; x++)
        *to++ = run.line + window_source(&geometry->x, x, tap_x) * pixel_bytes +
                group * channels * size;
      for (; x < run.end; x++) *to++ = zeros;
      count -= run.end - run.begin;
    }
  }
}

bool convolution_find_patches(const window_job *job, matrix_source *out) {
  const window_geometry *geometry = &job->geometry;
  *out = job->source ? *job->source
                     : (matrix_source){read_patches, job, geometry->channels / geometry->groups,
                                       locate_taps};
  return job->source || !window_is_pointwise(&geometry->z) || !window_is_pointwise(&geometry->y) ||
         !window_is_pointwise(&geometry->x);
}

product convolution_product(const window_job *job) {
  const window_geometry *geometry = &job->geometry;
  int64_t outputs = geometry->output_channels;
  return (product){
      .dtype = job->dtype,
      .sizes = {window_pixels(geometry), window_patch_count(geometry), outputs / geometry->groups},
      .a = job->images,
      .b = job->filter,
      .c = job->output,
      .a_strides = {geometry->channels, 1},
      .b_strides = {job->packed ? job->packed->width : outputs, 1},
      .c_row_stride = outputs};
}

static void multiply_patches(TF_OpKernelContext *context, const window_job *job,
                             const epilogue *after) {
  const window_geometry *geometry = &job->geometry;
  product first = convolution_product(job);
  int64_t depth = first.sizes.depth, columns = first.sizes.columns;
  matrix_source patches;
  bool needs_patches = convolution_find_patches(job, &patches);
  product_dim groups = {geometry->groups, needs_patches ? 0 : depth,
                        job->packed ? packed_offset(job->packed, 0, columns) : columns, columns};
  product_run_with(context, &first, &groups, geometry->groups > 1,
                   (product_options){needs_patches ? &patches : NULL, job->packed, after});
}

/* For a packed filter, where a group would start in the middle of a panel. */
static COLD void run_unpacked(TF_OpKernelContext *context, window_job job, const epilogue *after) {
  workspace space = {.context = context};
  job.filter = packed_matrix_unpack(job.packed, &space);
  job.packed = NULL;
  if (job.filter) convolution_run(context, &job, after);
  workspace_release(&space);
}

void convolution_run(TF_OpKernelContext *context, const window_job *job, const epilogue *after) {
  int64_t groups = job->geometry.groups;
  if (job->is_transposed)
    transposed_run(context, job, after);
  else if (job->packed && groups > 1 && job->packed->columns / groups % job->packed->width != 0)
    run_unpacked(context, *job, after);
  else if (!job->packed && depthwise_suits(job))
    depthwise_run(context, job, after);
  else
    multiply_patches(context, job, after);
}
