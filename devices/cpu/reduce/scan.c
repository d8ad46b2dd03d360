/* Cumsum and its kin. The running totals are of the wide type, so 16-bit floats add up in float.
 * Along a long axis the totals have twice the digits, so that the last is as exact as the first. */
#include <math.h>

#include "devices/cpu/cast.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/reduce/long_sum.h"
#include "devices/cpu/threads.h"
#include "ops/family.h"
#include "ops/reduce/axes.h"

/* Contiguous rows, whose columns each have a total. `output` may be `input`. */
typedef struct scan_tile {
  const void *input;
  void *output, *totals;
  int64_t done; /* rows that the totals hold already */
  int64_t rows, width;
  bool exclusive, reverse;
} scan_tile;

typedef void (*scan_loop)(const scan_tile *tile);

/* The totals of no rows are zero bytes, unless `start` is something else. */
#define SCAN_WITH(FUNCTION, name, T, Total, start, combine)                                     \
  FUNCTION(name, (const scan_tile *tile), (tile)) {                                             \
    typedef T element;                                                                          \
    typedef Total running;                                                                      \
    const element *input = tile->input;                                                         \
    element *output = tile->output;                                                             \
    running *totals = tile->totals;                                                             \
    int64_t rows = tile->rows, width = tile->width;                                             \
    int64_t step = tile->reverse ? -width : width;                                              \
    int64_t at = tile->reverse ? (rows - 1) * width : 0;                                        \
    bool exclusive = tile->exclusive;                                                           \
    for (int64_t j = 0; (start) != 0 && tile->done == 0 && j < width; j++) totals[j] = (start); \
    if (width == 1) {                                                                           \
      running before = *totals;                                                                 \
      for (int64_t r = 0; r < rows; r++, at += step) {                                          \
        running after = combine(before, input[at]);                                             \
        output[at] = (element)(exclusive ? before : after);                                     \
        before = after;                                                                         \
      }                                                                                         \
      *totals = before;                                                                         \
      return;                                                                                   \
    }                                                                                           \
    for (int64_t r = 0; r < rows; r++, at += step) {                                            \
      SIMD_LOOP for (int64_t j = 0; j < width; j++) {                                           \
        running before = totals[j], after = combine(before, input[at + j]);                     \
        output[at + j] = (element)(exclusive ? before : after);                                 \
        totals[j] = after;                                                                      \
      }                                                                                         \
    }                                                                                           \
  }

#define PLUS(x, y) ((x) + (y))
#define TIMES(x, y) ((x) * (y))
#define DEFINE_SCAN(name, T, Total) SCAN_WITH(SIMD_FUNCTION, name, T, Total, 0, PLUS)
#define RARE_SCAN(...) SCAN_WITH(SIMD_BASELINE_FUNCTION, __VA_ARGS__)

/* A NaN wins, and an infinity is not subtracted from itself. */
static double log_sum_exp(double x, double y) {
  if (x == y && isinf(x)) return x;
  return fmax(x, y) + log1p(exp(-fabs(x - y)));
}

DEFINE_SCAN(running_sum_float, float, float)
DEFINE_SCAN(running_sum_double, double, double)
DEFINE_SCAN(running_sum_int32, uint32_t, uint32_t)
DEFINE_SCAN(running_sum_int64, uint64_t, uint64_t)
DEFINE_SCAN(long_sum_float, float, double)
RARE_SCAN(running_sum_complex64, float _Complex, double _Complex, 0, PLUS)
RARE_SCAN(running_sum_complex128, double _Complex, double _Complex, 0, PLUS)
RARE_SCAN(running_product_float, float, double, 1, TIMES)
RARE_SCAN(running_product_double, double, double, 1, TIMES)
RARE_SCAN(running_product_int32, uint32_t, uint32_t, 1, TIMES)
RARE_SCAN(running_product_int64, uint64_t, uint64_t, 1, TIMES)
RARE_SCAN(running_product_complex64, float _Complex, double _Complex, 1, TIMES)
RARE_SCAN(running_product_complex128, double _Complex, double _Complex, 1, TIMES)
RARE_SCAN(running_log_float, float, double, -INFINITY, log_sum_exp)
RARE_SCAN(running_log_double, double, double, -INFINITY, log_sum_exp)

static ALWAYS_INLINE void scan_compensated(scan_tile tile, double *restrict high,
                                           double *restrict low) {
  const double *input = tile.input;
  double *output = tile.output;
  int64_t step = tile.reverse ? -tile.width : tile.width;
  int64_t at = tile.reverse ? (tile.rows - 1) * tile.width : 0;
  for (int64_t row = tile.done, end = row + tile.rows; row < end;) {
    for (int64_t stop = loop_min(end, (row / SUM_BLOCK + 1) * SUM_BLOCK); row < stop;
         row++, at += step) {
      SIMD_LOOP for (int64_t j = 0; j < tile.width; j++) {
        double before = low[j], after = before + input[at + j];
        output[at + j] = high[j] + (tile.exclusive ? before : after);
        low[j] = after;
      }
    }
    if (row % SUM_BLOCK != 0) continue;
    SIMD_LOOP for (int64_t j = 0; j < tile.width; j++) compensate_double(&high[j], &low[j]);
  }
}

/* No type is wider, so the totals are the high parts of long sums, and then the low ones. */
SIMD_FUNCTION(long_sum_double, (const scan_tile *given), (given)) {
  scan_tile tile = *given;
  double *totals = tile.totals;
  if (tile.width > 1) {
    scan_compensated(tile, totals, totals + tile.width);
    return;
  }
  double high = totals[0], low = totals[1]; /* so that they stay in registers */
  tile.width = 1;
  scan_compensated(tile, &high, &low);
  totals[0] = high;
  totals[1] = low;
}

typedef struct scan_kernel {
  scan_loop loop, long_loop; /* the second is NULL but for sums of floats */
  loop_fn widen, narrow;     /* NULL for a wide type */
  int64_t size, wide_size;
  bool exclusive, reverse;
} scan_kernel;

/* Its tasks are [outer, panels]. */
typedef struct scan_job {
  const scan_kernel *kernel;
  const char *input;
  char *output;
  axis_view view;
  int64_t capacity, panels;
} scan_job;

static void run_scans(void *argument, int64_t begin, int64_t end) {
  const scan_job *job = argument;
  const scan_kernel *kernel = job->kernel;
  _Alignas(MEM_ALIGNMENT) char totals[2 * LOOP_TILE_BYTES], widened[LOOP_TILE_BYTES];
  int64_t length = job->view.length, inner = job->view.inner;
  int64_t batch = job->panels == 1 ? job->capacity / inner : 1;
  bool is_long = kernel->long_loop && length > SUM_BLOCK;
  scan_tile tile = {.totals = totals, .exclusive = kernel->exclusive, .reverse = kernel->reverse};
  for (int64_t task = begin; task < end; task++) {
    int64_t outer = task / job->panels, column = task % job->panels * job->capacity;
    tile.width = loop_min(job->capacity, inner - column);
    memset(totals, 0, (size_t)(2 * tile.width * kernel->wide_size));
    for (tile.done = 0; tile.done < length; tile.done += batch) {
      tile.rows = loop_min(batch, length - tile.done);
      int64_t row = kernel->reverse ? length - tile.done - tile.rows : tile.done;
      int64_t at = ((outer * length + row) * inner + column) * kernel->size;
      tile.input = kernel->widen ? widened : job->input + at;
      tile.output = kernel->widen ? widened : job->output + at;
      if (kernel->widen)
        loop_apply(kernel->widen, job->input + at, widened, tile.rows * tile.width);
      (is_long ? kernel->long_loop : kernel->loop)(&tile);
      if (kernel->widen)
        loop_apply(kernel->narrow, widened, job->output + at, tile.rows * tile.width);
    }
  }
}

void cpu_scan(TF_OpKernelContext *context, const void *state, TF_Tensor *output,
              const TF_Tensor *input, int axis) {
  const scan_kernel *kernel = state;
  scan_job job = {.kernel = kernel,
                  .input = tensor_data(input),
                  .output = tensor_data(output),
                  .view = axis_view_of(tensor_shape(input), axis),
                  .capacity = LOOP_TILE_BYTES / kernel->wide_size};
  job.panels = loop_parts(job.view.inner, job.capacity);
  /* A row takes as long as one addition at least, which is about as long as moving 32 bytes. */
  int64_t row_work = 32 + 2 * kernel->wide_size * loop_min(job.view.inner, job.capacity);
  threads_for(context, job.view.outer * job.panels, job.view.length * row_work, run_scans, &job);
}

void *cpu_scan_new(TF_OpKernelConstruction *construction, scan how) {
  static const scan_loop loops[][LOOP_DTYPES] = {
      [SCAN_SUM] = {FLOAT_LOOPS(running_sum), INTEGER_LOOPS(running_sum),
                    COMPLEX_LOOPS(running_sum)},
      [SCAN_PRODUCT] = {FLOAT_LOOPS(running_product), INTEGER_LOOPS(running_product),
                        COMPLEX_LOOPS(running_product)},
      [SCAN_LOG_SUM_EXP] = {FLOAT_LOOPS(running_log)}};
  static const scan_loop long_loops[LOOP_DTYPES] = {FLOAT_LOOPS(long_sum)};
  scan_kernel *kernel = kernel_new_state(construction, sizeof *kernel);
  if (!kernel) return NULL;
  TF_DataType dtype = construction->plan->inputs[0].dtype, wide = cast_wide_dtype(dtype);
  *kernel = (scan_kernel){.loop = loops[how.op][wide == TF_UINT64 ? TF_INT64 : wide],
                          .long_loop = how.op == SCAN_SUM ? long_loops[wide] : NULL,
                          .widen = cast_widening(dtype),
                          .narrow = cast_narrowing(dtype),
                          .size = (int64_t)dtype_size(dtype),
                          .wide_size = (int64_t)dtype_size(wide),
                          .exclusive = how.exclusive,
                          .reverse = how.reverse};
  return kernel;
}
