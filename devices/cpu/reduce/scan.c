/* Cumsum. The running totals are of the wide type, so 16-bit floats add up in float. */
#include "devices/cpu/cast.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/threads.h"
#include "ops/family.h"
#include "ops/reduce/axes.h"

/* Contiguous rows, whose columns each have a total. `output` may be `input`. */
typedef struct scan_tile {
  const void *input;
  void *output, *totals;
  int64_t rows, width;
  bool exclusive, reverse;
} scan_tile;

#define DEFINE_SCAN(name, T, expression)                                \
  SIMD_FUNCTION(name, (const scan_tile *tile), (tile)) {                \
    typedef T element;                                                  \
    const element *input = tile->input;                                 \
    element *output = tile->output, *totals = tile->totals;             \
    int64_t rows = tile->rows, width = tile->width;                     \
    int64_t step = tile->reverse ? -width : width;                      \
    int64_t at = tile->reverse ? (rows - 1) * width : 0;                \
    bool exclusive = tile->exclusive;                                   \
    if (width == 1) {                                                   \
      element x = *totals;                                              \
      for (int64_t r = 0; r < rows; r++, at += step) {                  \
        element y = input[at], total = (expression);                    \
        output[at] = exclusive ? x : total;                             \
        x = total;                                                      \
      }                                                                 \
      *totals = x;                                                      \
      return;                                                           \
    }                                                                   \
    for (int64_t r = 0; r < rows; r++, at += step) {                    \
      SIMD_LOOP for (int64_t j = 0; j < width; j++) {                   \
        element x = totals[j], y = input[at + j], total = (expression); \
        output[at + j] = exclusive ? x : total;                         \
        totals[j] = total;                                              \
      }                                                                 \
    }                                                                   \
  }

FOR_FLOATS(DEFINE_SCAN, running_sum, x + y)
FOR_WRAPPING_INTEGERS(DEFINE_SCAN, running_sum, x + y)

typedef struct scan_kernel {
  void (*loop)(const scan_tile *tile);
  loop_fn widen, narrow; /* NULL for a wide type */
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
  _Alignas(MEM_ALIGNMENT) char totals[LOOP_TILE_BYTES], widened[LOOP_TILE_BYTES];
  int64_t length = job->view.length, inner = job->view.inner;
  int64_t batch = job->panels == 1 ? job->capacity / inner : 1;
  scan_tile tile = {.totals = totals, .exclusive = kernel->exclusive, .reverse = kernel->reverse};
  for (int64_t task = begin; task < end; task++) {
    int64_t outer = task / job->panels, column = task % job->panels * job->capacity;
    tile.width = loop_min(job->capacity, inner - column);
    memset(totals, 0, (size_t)(tile.width * kernel->wide_size));
    for (int64_t done = 0; done < length; done += batch) {
      tile.rows = loop_min(batch, length - done);
      int64_t row = kernel->reverse ? length - done - tile.rows : done;
      int64_t at = ((outer * length + row) * inner + column) * kernel->size;
      tile.input = kernel->widen ? widened : job->input + at;
      tile.output = kernel->widen ? widened : job->output + at;
      if (kernel->widen)
        loop_apply(kernel->widen, job->input + at, widened, tile.rows * tile.width);
      kernel->loop(&tile);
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
  static void (*const loops[LOOP_DTYPES])(const scan_tile *) = {FLOAT_LOOPS(running_sum),
                                                                INTEGER_LOOPS(running_sum)};
  scan_kernel *kernel = kernel_new_state(construction, sizeof *kernel);
  if (!kernel) return NULL;
  TF_DataType dtype = construction->plan->inputs[0].dtype, wide = cast_wide_dtype(dtype);
  *kernel = (scan_kernel){.loop = loops[wide],
                          .widen = cast_widening(dtype),
                          .narrow = cast_narrowing(dtype),
                          .size = (int64_t)dtype_size(dtype),
                          .wide_size = (int64_t)dtype_size(wide),
                          .exclusive = how.exclusive,
                          .reverse = how.reverse};
  return kernel;
}
