/* The reduction engine. A pass reduces the middle of [outer, length, inner], a chunk of `length` at
 * a time, and passes repeat until nothing is left to reduce. Chunks give threads work whatever the
 * shape, and keep the rounding error of long sums small. They depend on the shape alone, so the
 * result does not change with the number of threads. */
#include "devices/cpu/cast.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/reduce/long_product.h"
#include "devices/cpu/reduce/reducers.h"
#include "devices/cpu/threads.h"
#include "ops/family.h"
#include "ops/numbers.h"
#include "ops/reduce/axes.h"

enum {
  ROW_CHUNK = 8192,        /* elements, where inner is 1 */
  COLUMN_CHUNK = 128,      /* rows */
  PANEL_BYTES = 16 * 1024, /* of the results that the first-level cache holds at once */
  FOLD_BYTES = 1024,       /* a row of under a quarter of this is too short for vectors */
};

typedef struct reduction_kernel {
  reduction how;
  reducer reducer;
  TF_DataType accumulator; /* DTYPE_NONE for a long_product */
  cast load, store;        /* to the accumulator and back */
} reduction_kernel;

/* Its tasks are [outer, chunks, panels], and its results [outer, chunks, inner]. */
typedef struct reduction_pass {
  const reducer *reducer;
  const cast *load; /* NULL if the input is of the accumulator's type */
  const char *input;
  char *results;
  int64_t input_size, size; /* of an element of each */
  axis_view view;
  int64_t chunk, chunks;
  int64_t panel, panels; /* columns in a task */
  int64_t fold;          /* how many short rows are taken as one */
} reduction_pass;

static void reduce_rows(const reduction_pass *pass, int64_t first, char *results, int64_t count,
                        int64_t length) {
  const char *input = pass->input + first * pass->input_size;
  if (!pass->load) {
    pass->reducer->rows(input, results, count, length);
    return;
  }
  _Alignas(MEM_ALIGNMENT) char loaded[LOOP_TILE_BYTES];
  int64_t batch = LOOP_TILE_BYTES / pass->size / length;
  for (int64_t row = 0; row < count; row += batch) {
    int64_t rows = loop_min(batch, count - row);
    cast_apply(pass->load, input + row * length * pass->input_size, loaded, rows * length);
    pass->reducer->rows(loaded, results + row * pass->size, rows, length);
  }
}

static void run_row_tasks(void *argument, int64_t begin, int64_t end) {
  const reduction_pass *pass = argument;
  int64_t length = pass->view.length;
  if (pass->chunks == 1) {
    reduce_rows(pass, begin * length, pass->results + begin * pass->size, end - begin, length);
    return;
  }
  for (int64_t task = begin; task < end; task++) {
    int64_t start = task % pass->chunks * pass->chunk;
    reduce_rows(pass, task / pass->chunks * length + start, pass->results + task * pass->size, 1,
                loop_min(pass->chunk, length - start));
  }
}

/* `count` is at least 1. */
static void reduce_columns(const reduction_pass *pass, int64_t first, char *results, int64_t count,
                           int64_t width, int64_t stride, bool resumes) {
  const char *input = pass->input + first * pass->input_size;
  if (!pass->load) {
    pass->reducer->columns(input, results, count, width, stride, resumes);
    return;
  }
  _Alignas(MEM_ALIGNMENT) char loaded[LOOP_TILE_BYTES];
  int64_t batch = width == stride ? LOOP_TILE_BYTES / pass->size / width : 1;
  for (int64_t row = 0; row < count; row += batch) {
    int64_t rows = loop_min(batch, count - row);
    cast_apply(pass->load, input + row * stride * pass->input_size, loaded, rows * width);
    pass->reducer->columns(loaded, results, rows, width, width, resumes || row > 0);
  }
}

/* Reduces `fold` rows side by side, as one long row, and then those results. */
static void reduce_short_columns(const reduction_pass *pass, int64_t first, char *results,
                                 int64_t count) {
  _Alignas(MEM_ALIGNMENT) char folded[FOLD_BYTES];
  int64_t inner = pass->view.inner, width = pass->fold * inner;
  int64_t whole = count / pass->fold, rest = count % pass->fold * inner;
  reduce_columns(pass, first, folded, whole, width, width, false);
  if (rest > 0) reduce_columns(pass, first + whole * width, folded, 1, rest, rest, true);
  pass->reducer->columns(folded, results, pass->fold, inner, inner, false);
}

static void run_column_tasks(void *argument, int64_t begin, int64_t end) {
  const reduction_pass *pass = argument;
  int64_t length = pass->view.length, inner = pass->view.inner;
  int64_t result_row = begin / pass->panels, column = begin % pass->panels * pass->panel;
  int64_t outer = result_row / pass->chunks, row = result_row % pass->chunks * pass->chunk;
  char *results = pass->results + (result_row * inner + column) * pass->size;
  for (int64_t task = begin; task < end; task++) {
    int64_t count = loop_min(pass->chunk, length - row),
            width = loop_min(pass->panel, inner - column);
    int64_t first = (outer * length + row) * inner + column;
    if (pass->fold > 1 && count >= 2 * pass->fold)
      reduce_short_columns(pass, first, results, count);
    else
      reduce_columns(pass, first, results, count, width, inner, false);
    results += width * pass->size;
    if ((column += width) < inner) continue;
    column = 0;
    if ((row += count) < length) continue;
    row = 0;
    outer++;
  }
}

static void plan_pass(reduction_pass *pass) {
  int64_t inner = pass->view.inner, row_bytes = inner * pass->size;
  int64_t most_loaded = LOOP_TILE_BYTES / pass->size;
  pass->fold = pass->panel = pass->panels = 1;
  if (inner == 1) {
    pass->chunk = pass->load ? most_loaded : ROW_CHUNK;
  } else {
    if (row_bytes < FOLD_BYTES / 4) pass->fold = FOLD_BYTES / row_bytes;
    int64_t widest = pass->load ? most_loaded : PANEL_BYTES / pass->size;
    pass->chunk = COLUMN_CHUNK * pass->fold;
    pass->panel = loop_min(inner, widest);
    pass->panels = loop_parts(inner, widest);
  }
  pass->chunks = loop_parts(pass->view.length, pass->chunk);
}

static void run_pass(reduction_pass *pass, const TF_OpKernelContext *context) {
  threads_for(context, pass->view.outer * pass->chunks * pass->panels,
              loop_min(pass->chunk, pass->view.length) * pass->panel * pass->size,
              pass->view.inner == 1 ? run_row_tasks : run_column_tasks, pass);
}

static void average(TF_DataType dtype, void *sums, int64_t count, int64_t terms) {
  if (dtype_is_complex(dtype)) /* as in TensorFlow, the mean of none is 0 */
    average(dtype_of_part(dtype), sums, 2 * count, terms > 0 ? terms : 1);
  else if (dtype == TF_FLOAT)
    for (int64_t i = 0; i < count; i++) ((float *)sums)[i] /= (float)terms;
  else if (dtype == TF_DOUBLE)
    for (int64_t i = 0; i < count; i++) ((double *)sums)[i] /= (double)terms;
  else if (terms > 0 && dtype == TF_UINT64)
    for (int64_t i = 0; i < count; i++) ((uint64_t *)sums)[i] /= (uint64_t)terms;
  else if (terms > 0)
    for (int64_t i = 0; i < count; i++) ((int64_t *)sums)[i] /= terms;
}

/* `results` are the output's own bytes unless they need converting. */
static void finish(const reduction_kernel *kernel, void *results, int64_t terms,
                   TF_Tensor *output) {
  if (kernel->how.averages) average(kernel->accumulator, results, output->count, terms);
  if (kernel->accumulator != output->dtype)
    cast_apply(&kernel->store, results, tensor_data(output), output->count);
}

/* Narrowing the extreme of no wide integers would wrap it, so those get their own. */
static bool set_extreme_of_nothing(reduce_op op, TF_DataType dtype, void *result) {
  if ((op != REDUCE_MAX && op != REDUCE_MIN) || !dtype_set_has(DTYPES_INTEGER, dtype)) return false;
  uint64_t top_bit = UINT64_C(1) << (8 * dtype_size(dtype) - 1);
  uint64_t lowest = dtype_set_has(DTYPES_UNSIGNED, dtype) ? 0 : top_bit;
  /* An integer's low bytes come first. */
  memcpy(result, &(uint64_t){op == REDUCE_MAX ? lowest : lowest - 1}, dtype_size(dtype));
  return true;
}

/* Every result is that of an empty row. */
static void reduce_nothing(const reduction_kernel *kernel, TF_Tensor *output) {
  _Alignas(int64_t) char result[sizeof(long_product)] = {0};
  kernel->reducer.rows(result, result, 1, 0);
  if (kernel->how.averages) average(kernel->accumulator, result, 1, 0);
  char *bytes = tensor_data(output);
  size_t size = dtype_size(output->dtype);
  if (!set_extreme_of_nothing(kernel->how.op, output->dtype, bytes))
    cast_apply(&kernel->store, result, bytes, 1);
  for (size_t i = 1; i < (size_t)output->count; i++) memcpy(bytes + i * size, bytes, size);
}

/* For an input with more elements than the output. */
static TF_Code reduce(const reduction_kernel *kernel, TF_OpKernelContext *context,
                      TF_Tensor *output, const TF_Tensor *input, const bool *is_reduced) {
  bool converts = kernel->accumulator != input->dtype;
  reduction_pass pass = {.reducer = &kernel->reducer,
                         .load = converts ? &kernel->load : NULL,
                         .input = tensor_data(input),
                         .input_size = (int64_t)dtype_size(input->dtype),
                         .size = kernel->load.to_size};
  merged_axes axes;
  merge_axes(&axes, tensor_shape(input), is_reduced);
  storage *partial = NULL;
  int axis = longest_reduced_axis(&axes);
  do {
    shape dims = {axes.rank, axes.sizes};
    pass.view = axis_view_of(dims, axis);
    plan_pass(&pass);
    int64_t count = pass.view.outer * pass.chunks * pass.view.inner;
    bool fills_output = count == output->count && !converts;
    storage *next = fills_output ? NULL : storage_new((size_t)(count * pass.size));
    if (fills_output || next) {
      pass.results = next ? next->data : tensor_data(output);
      run_pass(&pass, context);
    }
    if (partial) storage_release(partial);
    if (!fills_output && !next) return status_no_memory(&context->status);
    partial = next;
    pass.input = pass.results;
    pass.input_size = pass.size;
    pass.load = NULL;
    axes.sizes[axis] = pass.chunks;
    merge_axes(&axes, dims, axes.is_reduced);
  } while ((axis = longest_reduced_axis(&axes)) >= 0);
  finish(kernel, pass.results, input->count / output->count, output);
  if (partial) storage_release(partial);
  return TF_OK;
}

void cpu_reduce(TF_OpKernelContext *context, const reduction *state, TF_Tensor *output,
                const TF_Tensor *input, const bool *is_reduced) {
  const reduction_kernel *kernel = (const reduction_kernel *)state;
  if (input->count == 0)
    reduce_nothing(kernel, output);
  else
    reduce(kernel, context, output, input, is_reduced);
}

reduction *cpu_reduction_new(TF_OpKernelConstruction *construction, reduction how) {
  static const reducer *const by_op[] = {[REDUCE_SUM] = sum_reducers,
                                         [REDUCE_PRODUCT] = product_reducers,
                                         [REDUCE_MAX] = max_reducers,
                                         [REDUCE_MIN] = min_reducers};
  _Static_assert(COUNT_OF(by_op) == REDUCE_OP_COUNT, "a reduce_op has no reducers");
  reduction_kernel *kernel = kernel_new_state(construction, sizeof *kernel);
  if (!kernel) return NULL;
  const reducer *reducers = by_op[how.op];
  TF_DataType dtype = construction->plan->inputs[0].dtype;
  if (how.op == REDUCE_PRODUCT && dtype == TF_DOUBLE) {
    *kernel = (reduction_kernel){how, long_product_reducer, DTYPE_NONE, long_product_from_double,
                                 long_product_to_double};
    return &kernel->how;
  }
  TF_DataType accumulator = reducers[dtype].rows ? dtype : cast_wide_dtype(dtype);
  if (how.averages && accumulator == TF_INT32) accumulator = TF_INT64;
  if (how.op == REDUCE_PRODUCT && accumulator == TF_FLOAT) accumulator = TF_DOUBLE;
  if (how.op == REDUCE_PRODUCT && accumulator == TF_COMPLEX64) accumulator = TF_COMPLEX128;
  *kernel = (reduction_kernel){.how = how,
                               .reducer = reducers[accumulator],
                               .accumulator = accumulator,
                               .load = cast_between(dtype, accumulator),
                               .store = cast_between(accumulator, dtype)};
  return &kernel->how;
}
