/* A depthwise convolution filters each channel by itself, so its vectors run along the channels. It
 * does a few pixels at a time, which share the weights, and reads them through a table of addresses
 * in which the padding is zeros. Away from the sides, one table serves for several such steps. */
#include "devices/cpu/loops.h"
#include "devices/cpu/move/strided.h"
#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/threads.h"
#include "devices/cpu/workspace.h"

enum { STEP_PIXELS = 4 };

/* So much of the output stays in the first cache, for the epilogue. */
enum { CACHED_BYTES = 16 * 1024 };

typedef struct depthwise_step {
  const void *(*sources)[STEP_PIXELS]; /* for each tap */
  int64_t taps, channels;
  const void *weights;
  void *outputs[STEP_PIXELS];
  /* It is done this many times, each with the sources so many elements further on. */
  int64_t repeats, source_advance;
} depthwise_step;

#define UNROLLED _Pragma("GCC unroll 4")

#define SIMD_TEMPLATE "devices/cpu/nn/depthwise.inc"
#define ELEMENT float
#include "devices/cpu/simd_levels.inc"
#define ELEMENT double
#include "devices/cpu/simd_levels.inc"

typedef void (*depthwise_loop)(const depthwise_step *step);

static depthwise_loop choose_loop(const window_job *job, int64_t pixel_bytes) {
  static const depthwise_loop floats[] = SIMD_LEVELS(depthwise, float);
  static const depthwise_loop doubles[] = SIMD_LEVELS(depthwise, double);
  simd_level level = simd_in_use;
  while (level > SIMD_BASELINE && pixel_bytes < 16 << level) level--;
  return (job->dtype == TF_FLOAT ? floats : doubles)[level];
}

typedef struct depthwise_job {
  window_job window; /* with as many channels in as out */
  const epilogue *after;
  depthwise_loop loop;
  int64_t pixel_bytes, piece_pixels, most_repeats;
  const void *zeros; /* enough for a step that is repeated that often */
  const void *(*tables)[STEP_PIXELS];
  int64_t table_length; /* for each thread */
} depthwise_job;

static ALWAYS_INLINE void find_sources(const depthwise_job *job, window_pixel at,
                                       const void *(*table)[STEP_PIXELS], int pixel) {
  const window_axis y = job->window.geometry.y, x = job->window.geometry.x;
  const char *images = job->window.images, *zeros = job->zeros;
  /* Unsigned, so that a position before the input is past its end, and a far one may wrap. */
  uint64_t bytes = (uint64_t)job->pixel_bytes, left = (uint64_t)window_source(&x, at.x, 0);
  uint64_t height = (uint64_t)y.input, width = (uint64_t)x.input, step = (uint64_t)x.dilation;
  for (int64_t tap_y = 0; tap_y < y.taps; tap_y++) {
    uint64_t row = (uint64_t)window_source(&y, at.y, tap_y), column = left;
    uint64_t offset = (((uint64_t)at.image * height + row) * width + left) * bytes;
    uint64_t end = row < height ? width : 0;
    for (int64_t tap_x = 0; tap_x < x.taps; tap_x++, column += step, offset += step * bytes)
      (*table++)[pixel] = column < end ? images + offset : zeros;
  }
}

/* How many whole steps from pixel `x` on have no tap in the padding to the left or right. */
static int64_t steps_inside(const window_axis *axis, int64_t x) {
  int64_t room = axis->input - 1 - window_source(axis, x, axis->taps - 1);
  if (window_source(axis, x, 0) < 0 || room < 0) return 0;
  return loop_min(room / axis->stride + 1, axis->output - x) / STEP_PIXELS;
}

static void run_piece(void *data, int64_t piece, int thread) {
  const depthwise_job *job = data;
  const window_geometry *geometry = &job->window.geometry;
  int64_t begin = piece * job->piece_pixels, finished = begin;
  int64_t end = loop_min(begin + job->piece_pixels, window_pixels(geometry));
  depthwise_step step = {
      .sources = job->tables + thread * job->table_length,
      .taps = geometry->y.taps * geometry->x.taps,
      .channels = geometry->channels,
      .weights = job->window.filter,
      .source_advance =
          job->most_repeats > 1 ? STEP_PIXELS * geometry->x.stride * geometry->channels : 0};
  window_pixel at = window_pixel_at(geometry, begin);
  for (int64_t pixel = begin; pixel < end;) {
    step.repeats = loop_min(job->most_repeats, (end - pixel) / STEP_PIXELS);
    if (step.repeats > 1) step.repeats = loop_min(step.repeats, steps_inside(&geometry->x, at.x));
    if (step.repeats < 1) step.repeats = 1;
    /* A last step that is not full does its last pixel several times. */
    for (int i = 0; i < STEP_PIXELS; i++) {
      find_sources(job, at, step.sources, i);
      step.outputs[i] =
          (char *)job->window.output + loop_min(pixel + i, end - 1) * job->pixel_bytes;
      if (i == STEP_PIXELS - 1) at.x += (step.repeats - 1) * STEP_PIXELS; /* the repeats do these */
      if (pixel + i + 1 < end) window_advance(geometry, &at);
    }
    job->loop(&step);
    pixel = loop_min(pixel + step.repeats * STEP_PIXELS, end);
    if (job->after && (pixel == end || (pixel - finished) * job->pixel_bytes >= CACHED_BYTES)) {
      job->after->apply(job->after->job, finished * step.channels, pixel * step.channels, thread);
      finished = pixel;
    }
  }
}

/* Where a channel has several filters, copies it once for each. False if memory ran out. */
static bool repeat_channels(workspace *space, window_job *job) {
  window_geometry *geometry = &job->geometry;
  int64_t copies = geometry->output_channels / geometry->channels;
  if (copies == 1) return true;
  int64_t count = geometry->batch * geometry->y.input * geometry->x.input * geometry->channels;
  void *repeated = workspace_take(space, count, (size_t)copies * dtype_size(job->dtype));
  if (!repeated) return false;
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, copies, 1, 0);
  strided_map_add(&map, count, copies, 1);
  if (count > 0) cpu_copy(space->context, job->dtype, repeated, job->images, &map);
  job->images = repeated;
  geometry->channels = geometry->output_channels;
  return true;
}

bool depthwise_suits(const window_job *job) {
  /* The sum over a larger window would drift, and a larger copy would waste memory. */
  enum { MOST_TAPS = 1024, MOST_COPIED_PER_OUTPUT = 8 };
  const window_geometry *geometry = &job->geometry;
  const window_axis *y = &geometry->y, *x = &geometry->x;
  if (geometry->groups == 1 || geometry->groups != geometry->channels || job->dtype == TF_INT32 ||
      y->taps * x->taps > MOST_TAPS || geometry->z.input != 1 || !window_is_pointwise(&geometry->z))
    return false;
  return geometry->output_channels == geometry->channels ||
         y->input * x->input / MOST_COPIED_PER_OUTPUT <= y->output * x->output;
}

void depthwise_run(TF_OpKernelContext *context, const window_job *window, const epilogue *after) {
  enum { LINE_ENTRIES = MEM_ALIGNMENT / sizeof(void *[STEP_PIXELS]) };
  const window_geometry *geometry = &window->geometry;
  int64_t pixels = window_pixels(geometry), steps = loop_parts(pixels, STEP_PIXELS);
  int64_t pixel_work = window_pixel_work(window);
  int threads = after ? after->threads : threads_wanted(context, pixels, pixel_work);
  int64_t pieces = threads_pieces(threads, threads_total_work(pixels, pixel_work));
  depthwise_job job = {
      .window = *window,
      .after = after,
      .pixel_bytes = geometry->output_channels * (int64_t)dtype_size(window->dtype),
      .piece_pixels = loop_parts(steps, pieces) * STEP_PIXELS,
      .table_length = loop_parts(geometry->y.taps * geometry->x.taps, LINE_ENTRIES) * LINE_ENTRIES};
  job.loop = choose_loop(window, job.pixel_bytes);
  workspace space = {.context = context};
  job.most_repeats = loop_min(1 + CACHED_BYTES / STEP_PIXELS / job.pixel_bytes / geometry->x.stride,
                              loop_parts(geometry->x.output, STEP_PIXELS));
  int64_t zero_bytes =
      (1 + (job.most_repeats - 1) * STEP_PIXELS * geometry->x.stride) * job.pixel_bytes;
  void *zeros = workspace_take(&space, zero_bytes, 1);
  job.tables = workspace_take(&space, threads * job.table_length, sizeof *job.tables);
  if (zeros && job.tables && repeat_channels(&space, &job.window)) {
    job.zeros = memset(zeros, 0, (size_t)zero_bytes);
    threads_run(threads, loop_parts(pixels, job.piece_pixels), run_piece, &job);
  }
  workspace_release(&space);
}
