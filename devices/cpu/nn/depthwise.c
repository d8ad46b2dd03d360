#include "devices/cpu/nn/depthwise.h"

#include "devices/cpu/move/strided.h"
#include "devices/cpu/threads.h"

/* So much of the output stays in the first cache, for the epilogue. */
enum { CACHED_BYTES = 16 * 1024 };

/* Lines */

static int64_t pixel_bytes_of(const window_job *window) {
  return window->geometry.output_channels * (int64_t)dtype_size(window->dtype);
}

static int run_inputs(const depthwise_loops *loops, int pixels) {
  return (pixels - 1) * loops->stride + loops->taps;
}

depthwise_method depthwise_choose_method(const window_job *window) {
  const window_axis *y = &window->geometry.y, *x = &window->geometry.x;
  int64_t pixel_bytes = pixel_bytes_of(window);
  depthwise_method self = {
      window, depthwise_loops_for(window->dtype, x, window->geometry.output_channels),
      .most_repeats = loop_min(1 + CACHED_BYTES / DEPTHWISE_LONG_STEP / pixel_bytes / x->stride,
                               loop_parts(x->output, DEPTHWISE_LONG_STEP))};
  int64_t zeros = 1 + (self.most_repeats - 1) * DEPTHWISE_LONG_STEP * x->stride;
  int64_t entries =
      y->taps * x->taps / self.loops->taps * run_inputs(self.loops, DEPTHWISE_LONG_STEP);
  self.zero_bytes = mem_padded((size_t)(zeros * pixel_bytes));
  self.table_bytes = mem_padded((size_t)entries * sizeof(void *));
  return self;
}

/* For a step of `pixels` from `first` on. */
static void find_sources(const depthwise_method *self, const depthwise_line *line, int64_t first,
                         int pixels, const void **table) {
  const window_axis y = self->window->geometry.y, x = self->window->geometry.x;
  const int inputs = run_inputs(self->loops, pixels), taps = self->loops->taps;
  const char *zeros = self->zeros;
  /* Unsigned, so that a position before the input is past its end, and a far one may wrap. */
  const uint64_t bytes = (uint64_t)pixel_bytes_of(self->window), width = (uint64_t)x.input;
  const uint64_t step = taps > 1 ? 1 : (uint64_t)x.stride, ring = (uint64_t)line->ring;
  for (int64_t tap_y = 0; tap_y < y.taps; tap_y++) {
    uint64_t row = (uint64_t)window_source(&y, line->y, tap_y);
    uint64_t end = row < (uint64_t)y.input ? width : 0;
    uint64_t start = (end && row >= ring ? row % ring : row) * width;
    for (int64_t tap_x = 0; tap_x < x.taps; tap_x += taps) {
      uint64_t column = (uint64_t)window_source(&x, first, tap_x);
      uint64_t offset = (start + column) * bytes;
      for (int i = 0; i < inputs; i++, column += step, offset += step * bytes)
        *table++ = column < end ? (const char *)line->image + offset : zeros;
    }
  }
}

/* How many long steps from pixel `x` on have no tap in the padding to the left or right. */
static int64_t steps_inside(const window_axis *axis, int64_t x) {
  int64_t room = axis->input - 1 - window_source(axis, x, axis->taps - 1);
  if (window_source(axis, x, 0) < 0 || room < 0) return 0;
  return (room / axis->stride + 1) / DEPTHWISE_LONG_STEP;
}

void depthwise_run_line(const depthwise_method *self, const depthwise_line *line, void *table) {
  const window_geometry *geometry = &self->window->geometry;
  const window_axis *x = &geometry->x;
  int64_t channels = geometry->output_channels, pixel_bytes = pixel_bytes_of(self->window);
  depthwise_step step = {
      .sources = table,
      .runs = self->loops->taps > 1 ? geometry->y.taps : geometry->y.taps * x->taps,
      .channels = channels,
      .weights = self->window->filter,
      .source_advance = self->most_repeats > 1 ? DEPTHWISE_LONG_STEP * x->stride * channels : 0};
  int64_t next_row = window_source(&geometry->y, line->y, geometry->y.taps - 1) + 1;
  bool fetches_ahead = line->fetches_ahead && next_row >= 0 && next_row < geometry->y.input;
  for (int64_t at = line->begin; at < line->end; at += step.repeats * step.pixels) {
    int64_t left = line->end - at, done = at - line->begin;
    bool is_long = left > DEPTHWISE_SHORT_STEP && left != 2 * (int64_t)DEPTHWISE_SHORT_STEP;
    int pixels = is_long ? DEPTHWISE_LONG_STEP : DEPTHWISE_SHORT_STEP;
    step.pixels = (int)loop_min(left, pixels);
    step.repeats = loop_min(self->most_repeats, left / DEPTHWISE_LONG_STEP);
    if (step.repeats > 1) step.repeats = loop_min(step.repeats, steps_inside(x, at));
    if (step.repeats < 1) step.repeats = 1;
    step.output = (char *)line->output + done * pixel_bytes;
    step.scaling = scaling_from(line->scaling, 0, done * channels);
    if (fetches_ahead)
      step.ahead = (const char *)line->image +
                   (next_row * x->input + loop_min(at * x->stride, x->input)) * pixel_bytes;
    find_sources(self, line, at, pixels, table);
    (is_long ? self->loops->long_step : self->loops->short_step)(&step);
  }
}

/* Whole convolutions */

/* Its items are lines of the output or, where those are long, parts of them. */
typedef struct depthwise_job {
  depthwise_method method;
  const epilogue *after;
  int64_t part_pixels, line_parts, items, pieces;
  bool fetches_ahead;
  char *tables; /* one for each thread */
} depthwise_job;

static void run_piece(void *data, int64_t piece, int thread) {
  const depthwise_job *job = data;
  const window_job *window = job->method.window;
  const window_axis *y = &window->geometry.y, *x = &window->geometry.x;
  int64_t channels = window->geometry.channels, pixel_bytes = pixel_bytes_of(window);
  threads_range own = threads_share(job->items, job->pieces, piece);
  for (int64_t item = own.begin; item < own.end; item++) {
    int64_t number = item / job->line_parts, begin = item % job->line_parts * job->part_pixels;
    int64_t first = number * x->output + begin;
    depthwise_line line = {.image = (const char *)window->images +
                                    number / y->output * y->input * x->input * pixel_bytes,
                           .ring = y->input,
                           .y = number % y->output,
                           .begin = begin,
                           .end = loop_min(begin + job->part_pixels, x->output),
                           .output = (char *)window->output + first * pixel_bytes,
                           .fetches_ahead = job->fetches_ahead};
    if (job->after) line.scaling = scaling_from(job->after->scaling, 0, first * channels);
    depthwise_run_line(&job->method, &line, job->tables + (size_t)thread * job->method.table_bytes);
    if (job->after)
      epilogue_finish(job->after, window->output, first * channels, (line.end - begin) * channels,
                      thread);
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
  enum { PART_BYTES = 4 * CACHED_BYTES, FAR_BYTES = 1 << 20 };
  window_job repeated = *window;
  const window_geometry *geometry = &window->geometry;
  int64_t pixels = window_pixels(geometry), pixel_work = window_pixel_work(window);
  int threads = after ? after->threads : threads_wanted(context, pixels, pixel_work);
  depthwise_job job = {
      depthwise_choose_method(&repeated), after,
      .part_pixels = DEPTHWISE_LONG_STEP *
                     loop_parts(PART_BYTES / DEPTHWISE_LONG_STEP, pixel_bytes_of(window))};
  job.fetches_ahead = pixels > FAR_BYTES / pixel_bytes_of(window);
  job.line_parts = loop_parts(geometry->x.output, job.part_pixels);
  job.items = geometry->batch * geometry->y.output * job.line_parts;
  job.pieces = loop_min(job.items, threads_pieces(threads, threads_total_work(pixels, pixel_work)));
  workspace space = {.context = context};
  job.method.zeros = workspace_zeroed(&space, 1, job.method.zero_bytes);
  job.tables = workspace_take(&space, threads, job.method.table_bytes);
  if (job.method.zeros && job.tables && repeat_channels(&space, &repeated))
    threads_run(threads, job.pieces, run_piece, &job);
  workspace_release(&space);
}
