#include "devices/cpu/nn/winograd.h"

#include "devices/cpu/threads.h"

/* The sides of the filter, of a square of outputs, and of its inputs. */
enum { TAPS = 3, SQUARE = 2, SIDE = 4, PRODUCTS = SIDE * SIDE };

/* Each of these is one transform's work. `apart` is the distance between the 16 matrices. */

typedef struct square_inputs {
  const float *pixels[PRODUCTS];
  float *to;
  int64_t channels, apart;
} square_inputs;

typedef struct filter_panel {
  const float *from;
  float *to;
  int64_t channels, columns, from_stride, width, apart;
} filter_panel;

typedef struct square_outputs {
  const float *from;
  int64_t columns, apart;
  float *output;
  int64_t places[SQUARE * SQUARE]; /* in `output` and the residual; -1 past the image's end */
  scaling scaling;
} square_outputs;

typedef struct transforms {
  void (*inputs)(const square_inputs *square);
  void (*filter)(const filter_panel *panel);
  bool (*outputs)(const square_outputs *square); /* whether all were finite */
} transforms;

#define SIMD_TEMPLATE "devices/cpu/nn/winograd.inc"
#define ELEMENT float
#include "devices/cpu/simd_levels.inc"

/* Choosing it */

/* The transforms cost more than they save with fewer. A block of squares shares that of the filter.
 */
enum { LEAST_CHANNELS = 32, MOST_CHANNELS = 2048, LEAST_SQUARES = 24, BLOCK_SQUARES = 72 };

static const float *filter_at(const window_job *job, int64_t row, int64_t column) {
  return (const float *)job->filter + (job->packed ? packed_offset(job->packed, row, column)
                                                   : row * job->geometry.output_channels + column);
}

bool winograd_suits_filter(const TF_Tensor *filter) {
  const int64_t *dims = tensor_dims(filter);
  if (filter->rank != WINDOW_IMAGES || dims[0] != TAPS || dims[1] != TAPS ||
      dims[2] < LEAST_CHANNELS || dims[2] > MOST_CHANNELS || dims[3] < LEAST_CHANNELS)
    return false;
  window_job job = {.geometry.output_channels = dims[3]};
  window_set_filter(&job, filter);
  for (int64_t tap = 0; tap < (int64_t)TAPS * TAPS; tap++) {
    int64_t row = tap * dims[2], end = row + dims[2];
    while (row < end && *filter_at(&job, row, 0) == 0) row++; /* one column stands for all */
    if (row == end) return false;
  }
  return true;
}

static int64_t squares_along(const window_axis *axis) { return loop_parts(axis->output, SQUARE); }

static int64_t count_squares(const window_geometry *geometry) {
  return geometry->batch * squares_along(&geometry->y) * squares_along(&geometry->x);
}

bool winograd_suits(const window_job *job) {
  const window_geometry *geometry = &job->geometry;
  const window_axis *y = &geometry->y, *x = &geometry->x;
  int64_t squares = count_squares(geometry);
  return !job->is_transposed && geometry->groups == 1 && y->stride == 1 && x->stride == 1 &&
         y->dilation == 1 && x->dilation == 1 && squares >= LEAST_SQUARES &&
         window_pixels(geometry) >= 3 * squares;
}

/* Running it. A piece is a block of squares, and some of the filter's panels. */

typedef struct winograd_job {
  const window_job *window;
  const epilogue *after;
  const product_loops *loops;
  const transforms *transforms;
  int64_t width, panels, squares, blocks, column_parts;
  /* Each thread has 16 matrices of inputs, of a panel, and of results, which are so far apart. */
  int64_t inputs_apart, panel_apart, results_apart;
  float *scratch;
  const float *zeros;
  atomic_bool is_finite;
} winograd_job;

/* The first of a square's outputs. */
static window_pixel square_at(const window_geometry *geometry, int64_t square) {
  int64_t across = squares_along(&geometry->x), down = squares_along(&geometry->y);
  return (window_pixel){square / across / down, 0, square / across % down * SQUARE,
                        square % across * SQUARE};
}

static void advance(const window_geometry *geometry, window_pixel *at) {
  if ((at->x += SQUARE) < geometry->x.output) return;
  at->x = 0;
  if ((at->y += SQUARE) < geometry->y.output) return;
  at->y = 0;
  at->image++;
}

static void transform_inputs(const winograd_job *job, threads_range block, float *to) {
  const window_geometry *geometry = &job->window->geometry;
  square_inputs square = {.to = to, .channels = geometry->channels, .apart = job->inputs_apart};
  window_pixel at = square_at(geometry, block.begin);
  for (int64_t left = block.end - block.begin; left > 0; left--, advance(geometry, &at)) {
    for (int i = 0; i < PRODUCTS; i++) {
      window_pixel from = {at.image, 0, window_source(&geometry->y, at.y, i / SIDE),
                           window_source(&geometry->x, at.x, i % SIDE)};
      bool is_inside =
          from.y >= 0 && from.y < geometry->y.input && from.x >= 0 && from.x < geometry->x.input;
      square.pixels[i] = is_inside ? (const float *)job->window->images +
                                         window_input_pixel(geometry, from) * square.channels
                                   : job->zeros;
    }
    job->transforms->inputs(&square);
    square.to += square.channels;
  }
}

/* Meanwhile it fetches the filter's next panel. */
static void multiply(const winograd_job *job, int64_t rows, int64_t left, int64_t columns,
                     const float *inputs, const float *panel, float *results) {
  enum { BLOCK_DEPTH = 256 };
  const window_job *window = job->window;
  int64_t channels = window->geometry.channels, width = job->width,
          steps = loop_parts(rows, PANEL_STEP_ROWS);
  int64_t lanes = job->loops->vector_bytes / (int64_t)sizeof(float);
  panel_job step = {
      .product = {TF_FLOAT, .a_strides = {channels, 1}, .b_strides = {width, 1},
                  .c_row_stride = width},
      .upcoming_row_bytes =
          (uint64_t)(window->packed ? width : window->geometry.output_channels) * sizeof(float),
      .pace = (uint64_t)loop_parts(4 * (int64_t)PANEL_PACE_UNIT * TAPS * TAPS / PRODUCTS, steps)};
  uintptr_t upcoming = (uintptr_t)filter_at(
      window, 0, left + width < window->geometry.output_channels ? left + width : 0);
  for (int64_t i = 0; i < PRODUCTS; i++) {
    for (int64_t k = 0; k < channels; k += BLOCK_DEPTH) {
      step.product.sizes = (matmul_sizes){rows, loop_min(channels - k, BLOCK_DEPTH),
                                          loop_parts(columns, lanes) * lanes};
      step.product.a = inputs + i * job->inputs_apart + k;
      step.product.b = panel + i * job->panel_apart + k * width;
      step.product.c = results + i * job->results_apart;
      step.adds = k > 0;
      step.upcoming = upcoming + (uint64_t)(i * channels + k) * TAPS * TAPS / PRODUCTS *
                                     step.upcoming_row_bytes;
      job->loops->panel(&step);
    }
  }
}

static void find_places(const window_geometry *geometry, window_pixel at, int64_t *out) {
  for (int i = 0; i < SQUARE * SQUARE; i++) {
    int64_t y = at.y + i / SQUARE, x = at.x + i % SQUARE;
    out[i] = y < geometry->y.output && x < geometry->x.output
                 ? ((at.image * geometry->y.output + y) * geometry->x.output + x) *
                       geometry->output_channels
                 : -1;
  }
}

static void transform_outputs(winograd_job *job, threads_range block, int64_t left, int64_t columns,
                              const float *results) {
  const window_geometry *geometry = &job->window->geometry;
  square_outputs square = {results, columns, job->results_apart,
                           (float *)job->window->output + left,
                           .scaling = scaling_from(job->after->scaling, left, left)};
  window_pixel at = square_at(geometry, block.begin);
  for (int64_t i = block.begin; i < block.end;
       i++, advance(geometry, &at), square.from += job->width) {
    find_places(geometry, at, square.places);
    if (!job->transforms->outputs(&square))
      atomic_store_explicit(&job->is_finite, false, memory_order_relaxed);
  }
}

static void finish_outputs(const winograd_job *job, threads_range block, int64_t left, int64_t end,
                           int thread) {
  const window_geometry *geometry = &job->window->geometry;
  window_pixel at = square_at(geometry, block.begin);
  for (int64_t i = block.begin, places[SQUARE * SQUARE]; i < block.end;
       i++, advance(geometry, &at)) {
    find_places(geometry, at, places);
    for (int k = 0; k < SQUARE * SQUARE; k++)
      if (places[k] >= 0)
        epilogue_finish(job->after, job->window->output, places[k] + left, end - left, thread);
  }
}

static int64_t scratch_elements(const winograd_job *job) {
  return PRODUCTS * (job->inputs_apart + job->panel_apart + job->results_apart);
}

static void run_piece(void *data, int64_t piece, int thread) {
  winograd_job *job = data;
  const window_job *window = job->window;
  float *inputs = job->scratch + thread * scratch_elements(job);
  float *panel = inputs + PRODUCTS * job->inputs_apart,
        *results = panel + PRODUCTS * job->panel_apart;
  threads_range block = threads_share(job->squares, job->blocks, piece / job->column_parts);
  threads_range panels = threads_share(job->panels, job->column_parts, piece % job->column_parts);
  int64_t outputs = window->geometry.output_channels, width = job->width,
          end = loop_min(panels.end * width, outputs);
  transform_inputs(job, block, inputs);
  for (int64_t left = panels.begin * width; left < end; left += width) {
    int64_t columns = loop_min(end - left, width);
    job->transforms->filter(
        &(filter_panel){filter_at(window, 0, left), panel, window->geometry.channels, columns,
                        window->packed ? width : outputs, width, job->panel_apart});
    multiply(job, block.end - block.begin, left, columns, inputs, panel, results);
    transform_outputs(job, block, left, columns, results);
  }
  if (job->after->gate || job->after->apply)
    finish_outputs(job, block, panels.begin * width, end, thread);
}

/* An odd number of cache lines, so that the 16 matrices do not compete for the same sets. */
static int64_t spaced(int64_t elements) {
  enum { LINE = CACHE_LINE / sizeof(float) };
  return (loop_parts(elements, LINE) | 1) * LINE;
}

bool winograd_run(TF_OpKernelContext *context, const window_job *window, const epilogue *after) {
  static const transforms *const by_level[] = SIMD_LEVELS(&transforms, float);
  const window_geometry *geometry = &window->geometry;
  simd_level level = window->packed ? window->packed->level : simd_in_use;
  winograd_job job = {window,
                      after,
                      product_loops_for(TF_FLOAT, level),
                      by_level[level],
                      .squares = count_squares(geometry),
                      .is_finite = true};
  int threads = after->threads;
  job.width = job.loops->panel_bytes / (int64_t)sizeof(float);
  job.panels = loop_parts(geometry->output_channels, job.width);
  job.blocks = loop_parts(job.squares, BLOCK_SQUARES);
  /* Threads share the squares evenly if there are enough, and else the panels. */
  int64_t even = loop_parts(job.blocks, threads) * threads;
  if (job.squares / even >= (job.panels > 2 ? BLOCK_SQUARES / 2 : LEAST_SQUARES / 2))
    job.blocks = even;
  job.column_parts = job.blocks % threads ? loop_min(job.panels, threads) : 1;
  int64_t rows = loop_parts(job.squares, job.blocks);
  job.inputs_apart = spaced(rows * geometry->channels);
  job.panel_apart = spaced(geometry->channels * job.width);
  job.results_apart = spaced(rows * job.width);

  workspace space = {.context = context};
  job.zeros = workspace_zeroed(&space, geometry->channels, sizeof(float));
  job.scratch = workspace_take(&space, threads * scratch_elements(&job), sizeof(float));
  if (job.zeros && job.scratch)
    threads_run(threads, job.blocks * job.column_parts, run_piece, &job);
  workspace_release(&space);
  return job.is_finite;
}
