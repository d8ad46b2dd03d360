#include "devices/cpu/nn/bands.h"

#include "devices/cpu/linalg/tile.h"
#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/nn/depthwise.h"
#include "devices/cpu/threads.h"

/* Planning */

/* How many lines of its input one line of the output spans. */
static int64_t span_of(const window_axis *y) { return (y->taps - 1) * y->dilation + 1; }

/* Each piece has lines of the output of its own. Where two meet in an image, both compute the lines
 * of the depthwise input that they share, so a piece must be long enough to hide that. */
static int64_t most_pieces(const banded_layers *layers) {
  enum { LINES_FOR_EACH_SHARED = 12 };
  const window_geometry *geometry = &layers->depthwise->job.geometry;
  int64_t shared = layers->before ? span_of(&geometry->y) - geometry->y.stride : 0;
  int64_t each =
      shared > 0 ? geometry->y.input / (shared * LINES_FOR_EACH_SHARED / 2) : geometry->y.output;
  return geometry->batch * (each > 1 ? loop_min(each, geometry->y.output) : 1);
}

static bool is_plain(const window_job *job) {
  return !job->is_transposed && job->geometry.groups == 1 && job->geometry.z.output == 1;
}

bool bands_suit(const banded_layers *layers) {
  /* Less fits the threads' caches as it is. A smaller image would read the weights too often. */
  enum { CACHED_ELEMENTS = 64 * 1024, LEAST_PIXELS = 128 };
  const window_job *middle = &layers->depthwise->job;
  const window_geometry *own = &middle->geometry;
  if (middle->is_transposed || middle->packed || !depthwise_suits(middle) ||
      own->output_channels != own->channels || own->y.input < 2 * span_of(&own->y) ||
      own->y.input * own->x.input < LEAST_PIXELS || most_pieces(layers) < layers->threads)
    return false;
  if (layers->before) {
    const window_geometry *before = &layers->before->job.geometry;
    if (!is_plain(&layers->before->job) || before->output_channels != own->channels) return false;
  }
  if (layers->after) {
    const window_job *after = &layers->after->job;
    if (!is_plain(after) || after->geometry.channels != own->channels ||
        convolution_find_patches(after, &(matrix_source){0}))
      return false;
  }
  int64_t count;
  return !__builtin_mul_overflow(own->batch * own->y.input * own->x.input, own->channels, &count) &&
         count > (int64_t)CACHED_ELEMENTS * layers->threads;
}

/* An outer layer, as a product whose method is the one that it would have alone. */
typedef struct band_product {
  const epilogue *epilogue;
  product whole;
  matrix_source patches;
  tile_method method;
} band_product;

/* Returns how much scratch memory it needs, for at most so many pixels at a time. */
static size_t prepare_product(band_product *self, const band_layer *layer, int64_t pixels) {
  if (!layer) return 0;
  self->epilogue = &layer->epilogue;
  self->whole = convolution_product(&layer->job);
  bool has_patches = convolution_find_patches(&layer->job, &self->patches);
  self->method =
      tile_choose_method(&self->whole, has_patches ? &self->patches : NULL, layer->job.packed);
  return tile_rows_scratch_bytes(&self->method, &self->whole, pixels);
}

typedef struct band_job {
  banded_layers layers;
  band_product before, after;
  depthwise_method depthwise;
  int64_t pieces, band_lines, ring_lines;
  /* Each thread has a ring of the depthwise input's latest lines, a band of its output, and the
   * memory of the engines. */
  char *scratch;
  size_t ring_bytes, band_bytes, engine_bytes;
} band_job;

/* Running */

/* Computes `rows` rows of a product from `top` on. */
static void multiply(const band_product *self, const product *whole, int64_t top, int64_t rows,
                     float *to, scaling how, char *scratch) {
  tile_run_rows(&self->method, whole, top, rows, &(tile_output){to, how}, scratch);
  epilogue_finish(self->epilogue, to, 0, rows * whole->sizes.columns, 0);
}

/* Puts the lines from `begin` to `end - 1` of an image's depthwise input into the ring. */
static void fill_ring(const band_job *job, int64_t image, int64_t begin, int64_t end, float *ring,
                      char *scratch) {
  const window_geometry *geometry = &job->layers.depthwise->job.geometry;
  int64_t width = geometry->x.input;
  for (int64_t count; begin < end; begin += count) {
    int64_t place = begin % job->ring_lines;
    count = loop_min(end - begin, job->ring_lines - place);
    multiply(&job->before, &job->before.whole, (image * geometry->y.input + begin) * width,
             count * width, ring + place * width * geometry->channels,
             job->before.epilogue->scaling, scratch);
  }
}

/* For `count` lines of the depthwise output, from line `number` of the whole batch on. */
static void filter_band(const band_job *job, int64_t number, int64_t count, const float *ring,
                        float *to, char *scratch) {
  const band_layer *layer = job->layers.depthwise;
  const window_geometry *geometry = &layer->job.geometry;
  const window_axis *y = &geometry->y, *x = &geometry->x;
  int64_t length = x->output * geometry->channels;
  depthwise_line line = {
      .image = ring, .ring = job->ring_lines, .end = x->output, .scaling = layer->epilogue.scaling};
  if (!job->layers.before) {
    line.image = (const float *)layer->job.images +
                 number / y->output * y->input * x->input * geometry->channels;
    line.ring = y->input;
  }
  for (int64_t i = 0; i < count; i++) {
    line.y = number % y->output + i;
    line.output = to + i * length;
    depthwise_run_line(&job->depthwise, &line, scratch);
    epilogue_finish(&layer->epilogue, to, i * length, length, 0);
  }
}

static void run_piece(void *data, int64_t piece, int thread) {
  const band_job *job = data;
  const band_layer *after = job->layers.after;
  const window_job *middle = &job->layers.depthwise->job;
  const window_axis *y = &middle->geometry.y;
  char *own =
      job->scratch + (size_t)thread * (job->ring_bytes + job->band_bytes + job->engine_bytes);
  float *ring = (void *)own, *band = (void *)(own + job->ring_bytes);
  char *scratch = own + job->ring_bytes + job->band_bytes;
  int64_t width = middle->geometry.x.output;
  threads_range lines = threads_share(middle->geometry.batch * y->output, job->pieces, piece);
  for (int64_t number = lines.begin, filled = 0, count; number < lines.end; number += count) {
    int64_t top = number % y->output, left = loop_min(lines.end - number, y->output - top);
    count = loop_parts(left, loop_parts(left, job->band_lines));
    if (top == 0) filled = 0;
    if (job->layers.before) {
      int64_t begin = window_source(y, top, 0);
      int64_t end = loop_min(window_source(y, top + count - 1, y->taps - 1) + 1, y->input);
      fill_ring(job, number / y->output, begin > filled ? begin : filled, end, ring, scratch);
      if (end > filled) filled = end;
    }
    filter_band(job, number, count, ring,
                after ? band : (float *)middle->output + number * width * middle->geometry.channels,
                scratch);
    if (!after) continue;
    product of_band = job->after.whole;
    of_band.a = band;
    int64_t first = number * width * of_band.sizes.columns;
    multiply(&job->after, &of_band, 0, count * width, (float *)after->job.output + first,
             scaling_from(after->epilogue.scaling, 0, first), scratch);
  }
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

void bands_run(TF_OpKernelContext *context, const banded_layers *layers) {
  enum { BAND_PIXELS = 96, MOST_PIECES_FOR_EACH = 8 };
  const window_job *middle = &layers->depthwise->job;
  const window_geometry *geometry = &middle->geometry;
  const window_axis *y = &geometry->y, *x = &geometry->x;
  int threads = layers->threads;
  band_job job = {
      *layers, .depthwise = depthwise_choose_method(middle),
      .pieces = threads == 1
                    ? 1
                    : threads * loop_min(most_pieces(layers) / threads, MOST_PIECES_FOR_EACH),
      .band_lines = loop_min(loop_parts(BAND_PIXELS, x->output * y->stride), y->output)};
  job.ring_lines = loop_min(span_of(y) + (job.band_lines - 1) * y->stride, y->input);
  size_t pixel_bytes = (size_t)geometry->channels * sizeof(float);
  if (layers->before)
    job.ring_bytes = mem_padded((size_t)(job.ring_lines * x->input) * pixel_bytes);
  if (layers->after)
    job.band_bytes = mem_padded((size_t)(job.band_lines * x->output) * pixel_bytes);
  job.engine_bytes =
      larger(job.depthwise.table_bytes,
             larger(prepare_product(&job.before, layers->before, job.ring_lines * x->input),
                    prepare_product(&job.after, layers->after, job.band_lines * x->output)));
  workspace space = {.context = context};
  job.depthwise.zeros = workspace_zeroed(&space, 1, job.depthwise.zero_bytes);
  job.scratch = workspace_take(&space, threads, job.ring_bytes + job.band_bytes + job.engine_bytes);
  if (job.depthwise.zeros && job.scratch) threads_run(threads, job.pieces, run_piece, &job);
  workspace_release(&space);
}
