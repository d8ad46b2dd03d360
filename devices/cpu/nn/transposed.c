/* A transposed convolution, as several plain ones.
 *
 * With a stride of s, the results along an axis fall into s phases by their position modulo s. All
 * results of one phase get their terms through the same taps, so they are a convolution with a
 * stride of 1, by a filter that has those taps in reverse order and its channels transposed. No
 * time goes into the zeros that a stride would put between the pixels. */
#include "devices/cpu/loops.h"
#include "devices/cpu/move/planes.h"
#include "devices/cpu/move/strided.h"
#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/threads.h"

/* Along one axis. */
typedef struct phase {
  window_axis axis;           /* of the plain convolution */
  int64_t first;              /* result */
  int64_t last_tap, tap_step; /* of the whole filter */
} phase;

/* How far apart the taps of one phase are. */
static int64_t tap_step(const window_axis *axis) {
  int64_t divisor = axis->stride;
  for (int64_t rest = axis->dilation; rest != 0;) {
    int64_t next = divisor % rest;
    divisor = rest;
    rest = next;
  }
  return axis->stride / divisor;
}

/* The phase whose first tap is `tap`. False if the result is too short to have it. */
static bool find_phase(const window_axis *whole, int64_t tap, phase *out) {
  int64_t stride = whole->stride, step = tap_step(whole), source = window_source(whole, 0, tap);
  int64_t first = (source % stride + stride) % stride;
  if (first >= whole->input) return false;
  int64_t taps = loop_parts(whole->taps - tap, step), dilation = whole->dilation * step / stride;
  *out = (phase){.axis = {.input = whole->output,
                          .output = loop_parts(whole->input - first, stride),
                          .taps = taps,
                          .stride = 1,
                          .dilation = dilation,
                          .before = (taps - 1) * dilation - (first - source) / stride},
                 .first = first,
                 .last_tap = tap + (taps - 1) * step,
                 .tap_step = step};
  return true;
}

typedef struct transposed_job {
  const window_job *whole;
  window_job plain; /* of the phase in progress */
  phase phases[3];  /* along x, y and z */
} transposed_job;

static void arrange_filter(TF_OpKernelContext *context, const transposed_job *job) {
  const window_geometry *whole = &job->whole->geometry;
  const window_axis *axes[] = {&whole->x, &whole->y, &whole->z};
  int64_t inputs = whole->channels / whole->groups,
          outputs = whole->output_channels / whole->groups;
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, inputs, 1, whole->output_channels);
  strided_map_add(&map, whole->groups, inputs, outputs);
  strided_map_add(&map, outputs, whole->channels, 1);
  int64_t to = outputs * whole->channels, from = to;
  for (int i = 0; i < 3; i++) {
    const phase *part = &job->phases[i];
    if (part->axis.taps > 1) strided_map_add(&map, part->axis.taps, to, -part->tap_step * from);
    map.from_offset += part->last_tap * from;
    to *= part->axis.taps;
    from *= axes[i]->taps;
  }
  cpu_copy(context, job->whole->dtype, (void *)job->plain.filter, job->whole->filter, &map);
}

/* An epilogue, which moves a phase's results to their places. */
SIMD_FUNCTION(place_results, (void *data, int64_t begin, int64_t end, int thread),
              (data, begin, end, thread)) {
  const transposed_job *job = data;
  const window_geometry *whole = &job->whole->geometry, *plain = &job->plain.geometry;
  int64_t size = (int64_t)dtype_size(job->whole->dtype), pixel_bytes = whole->channels * size;
  int64_t skipped = begin % whole->channels * size, left = (end - begin) * size;
  const char *from = (const char *)job->plain.output + begin * size;
  (void)thread;
  for (window_pixel at = window_pixel_at(plain, begin / whole->channels); left > 0;) {
    int64_t pixel = window_input_pixel(
        whole, (window_pixel){at.image, job->phases[2].first + at.z * whole->z.stride,
                              job->phases[1].first + at.y * whole->y.stride,
                              job->phases[0].first + at.x * whole->x.stride});
    for (int64_t x = at.x, step = whole->x.stride; x < plain->x.output && left > 0;
         x++, pixel += step) {
      int64_t bytes = loop_min(pixel_bytes - skipped, left);
      plane_move((char *)job->whole->output + pixel * pixel_bytes + skipped, from, bytes);
      from += bytes;
      left -= bytes;
      skipped = 0;
    }
    at.x = plain->x.output - 1;
    window_advance(plain, &at);
  }
}

static void run_phase(TF_OpKernelContext *context, transposed_job *job, const epilogue *after) {
  window_geometry *plain = &job->plain.geometry;
  plain->x = job->phases[0].axis;
  plain->y = job->phases[1].axis;
  plain->z = job->phases[2].axis;
  arrange_filter(context, job);
  int64_t work = threads_total_work(window_pixels(plain), window_pixel_work(&job->plain));
  epilogue places = {place_results, job, threads_wanted(context, work, 1)};
  convolution_run(context, &job->plain, job->plain.output == job->whole->output ? after : &places);
}

static void run_phases(TF_OpKernelContext *context, transposed_job *job, const epilogue *after) {
  const window_geometry *whole = &job->whole->geometry;
  int64_t xs = loop_min(whole->x.taps, tap_step(&whole->x));
  int64_t ys = loop_min(whole->y.taps, tap_step(&whole->y));
  int64_t zs = loop_min(whole->z.taps, tap_step(&whole->z));
  if (xs < whole->x.stride || ys < whole->y.stride || zs < whole->z.stride)
    window_clear_result(context, job->whole); /* for the phases that have no taps */
  for (int64_t i = 0; i < xs * ys * zs && context->status.code == TF_OK; i++)
    if (find_phase(&whole->x, i % xs, &job->phases[0]) &&
        find_phase(&whole->y, i / xs % ys, &job->phases[1]) &&
        find_phase(&whole->z, i / xs / ys, &job->phases[2]))
      run_phase(context, job, after);
}

typedef struct finishing {
  const epilogue *after;
  int64_t count, piece_size;
} finishing;

static void finish_piece(void *data, int64_t piece, int thread) {
  const finishing *job = data;
  job->after->apply(job->after->job, piece * job->piece_size,
                    loop_min((piece + 1) * job->piece_size, job->count), thread);
}

void transposed_run(TF_OpKernelContext *context, const window_job *whole, const epilogue *after) {
  enum { PIECE_SIZE = 16 * 1024 };
  const window_geometry *geometry = &whole->geometry;
  const window_axis *z = &geometry->z, *y = &geometry->y, *x = &geometry->x;
  bool has_phases = z->stride > 1 || y->stride > 1 || x->stride > 1;
  size_t size = dtype_size(whole->dtype);
  transposed_job job = {.whole = whole, .plain = *whole};
  job.plain.is_transposed = false;
  job.plain.geometry.channels = geometry->output_channels;
  job.plain.geometry.output_channels = geometry->channels;
  workspace space = {.context = context};
  job.plain.filter = workspace_take(&space, window_filter_count(geometry), size);
  if (has_phases)
    job.plain.output =
        workspace_take(&space,
                       geometry->batch * loop_parts(z->input, z->stride) *
                           loop_parts(y->input, y->stride) * loop_parts(x->input, x->stride),
                       (size_t)geometry->channels * size);
  if (context->status.code == TF_OK) run_phases(context, &job, after);
  workspace_release(&space);
  if (!after || !has_phases || context->status.code != TF_OK) return;
  finishing rest = {after, window_input_count(geometry), PIECE_SIZE};
  threads_run(after->threads, loop_parts(rest.count, rest.piece_size), finish_piece, &rest);
}
