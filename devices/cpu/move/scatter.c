/* The scatter of ops/scatter/scatter.h. Each thread owns a range of the target's rows, and looks
 * through all the indices for those, so no two write to the same element. */
#include "devices/cpu/move/scatter.h"

#include <complex.h>

#include "devices/cpu/move/planes.h"
#include "devices/cpu/simd.h"
#include "devices/cpu/threads.h"

enum {
  BATCH_ROWS = 256,
  LONG_ROW = 6,              /* in elements */
  LONG_SEGMENT = 32,         /* in rows */
  ROW_BYTES_PER_THREAD = 64, /* with less, reading the indices costs a thread more than its rows */
  WORK_PER_ROW = 64,
  PREFETCH_DISTANCE = 8,
  PREFETCHED_BYTES = 512,
};

/* Some rows to update, by their offsets in elements. */
typedef struct row_batch {
  scatter_op op;
  TF_DataType dtype;
  void *target;
  const void *updates;
  int64_t run; /* the length of a row */
  int count;
  bool is_sorted;
  bool failed; /* for want of memory */
  int64_t to[BATCH_ROWS], from[BATCH_ROWS];
} row_batch;

typedef void (*batch_loop)(row_batch *batch);

/* Whether runs of many short rows go to the same place. Their total then stays in a register. */
static bool has_long_segments(const row_batch *batch) {
  return batch->is_sorted && batch->run < LONG_ROW && batch->count > 0 &&
         batch->to[batch->count - 1] - batch->to[0] <= batch->count / LONG_SEGMENT * batch->run;
}

/* A thread skips the others' rows of updates, so the processor cannot guess where it reads next. */
static ALWAYS_INLINE void prefetch_row(const void *row, int64_t size) {
  for (int64_t at = 0; at < size && at < PREFETCHED_BYTES; at += CACHE_LINE)
    __builtin_prefetch((const char *)row + at);
}

/* Defines a loop that replaces each `x`, of type T, by an expression of it and the update `y`. */
#define SCATTER_LOOP(FUNCTION, name, T, U, expression)                                          \
  FUNCTION(name, (row_batch * batch), (batch)) {                                                \
    typedef T element;                                                                          \
    typedef U update;                                                                           \
    element *target = batch->target;                                                            \
    const update *updates = batch->updates;                                                     \
    const int64_t *to = batch->to, *from = batch->from, run = batch->run, count = batch->count; \
    bool in_registers = has_long_segments(batch);                                               \
    for (int64_t j = 0; in_registers && j < run; j++) {                                         \
      for (int64_t i = 0; i < count;) {                                                         \
        int64_t row = to[i];                                                                    \
        element x = target[row + j];                                                            \
        for (; i < count && to[i] == row; i++) {                                                \
          element y = updates[from[i] + j];                                                     \
          x = (expression);                                                                     \
        }                                                                                       \
        target[row + j] = x;                                                                    \
      }                                                                                         \
    }                                                                                           \
    if (in_registers) return;                                                                   \
    for (int64_t i = 0; run == 1 && i < count; i++) {                                           \
      element x = target[to[i]], y = updates[from[i]];                                          \
      target[to[i]] = (expression);                                                             \
    }                                                                                           \
    for (int64_t i = 0; run > 1 && i < count; i++) {                                            \
      element *xs = target + to[i];                                                             \
      const update *ys = updates + from[i];                                                     \
      if (i + PREFETCH_DISTANCE < count) {                                                      \
        __builtin_prefetch(target + to[i + PREFETCH_DISTANCE]);                                 \
        prefetch_row(updates + from[i + PREFETCH_DISTANCE], run * (int64_t)sizeof *ys);         \
      }                                                                                         \
      SIMD_LOOP for (int64_t j = 0; j < run; j++) {                                             \
        element x = xs[j], y = ys[j];                                                           \
        xs[j] = (expression);                                                                   \
      }                                                                                         \
    }                                                                                           \
  }

#define PLAIN_LOOP(name, T, expression) SCATTER_LOOP(SIMD_BASELINE_FUNCTION, name, T, T, expression)

/* A NaN wins. */
#define LEAST(x, y) ((y) != (y) ? (y) : (y) < (x) ? (y) : (x))
#define GREATEST(x, y) ((y) != (y) ? (y) : (y) > (x) ? (y) : (x))

/* Knuth's two-sum. */
static ALWAYS_INLINE double complex add_with_error(double complex total, double term) {
  double sum = creal(total) + term, added = sum - creal(total);
  double error = (creal(total) - (sum - added)) + (term - added);
  return __builtin_complex(sum, cimag(total) + error);
}

SCATTER_LOOP(SIMD_BASELINE_FUNCTION, add_compensated, double complex, double,
             add_with_error(x, creal(y)))
SCATTER_LOOP(SIMD_FUNCTION, add_float, float, float, x + y)
SCATTER_LOOP(SIMD_FUNCTION, add_float_to_double, double, float, x + y)
PLAIN_LOOP(add_double, double, x + y)
PLAIN_LOOP(add_32, uint32_t, x + y)
PLAIN_LOOP(add_64, uint64_t, x + y)
PLAIN_LOOP(subtract_float, float, x - y)
PLAIN_LOOP(multiply_float, float, (x) * (y))
PLAIN_LOOP(min_float, float, LEAST(x, y))
SCATTER_LOOP(SIMD_FUNCTION, max_float, float, float, GREATEST(x, y))
PLAIN_LOOP(min_int32, int32_t, y < x ? y : x)
PLAIN_LOOP(max_int32, int32_t, y > x ? y : x)
PLAIN_LOOP(min_int64, int64_t, y < x ? y : x)
PLAIN_LOOP(max_int64, int64_t, y > x ? y : x)

/* The rarer ops and types share one loop, which computes in the widest type of their kind. */

static double combine_reals(scatter_op op, double x, double y) {
  switch (op) {
    case SCATTER_ADD: return x + y;
    case SCATTER_SUBTRACT: return x - y;
    case SCATTER_MULTIPLY: return x * y;
    case SCATTER_DIVIDE: return x / y;
    case SCATTER_MIN: return LEAST(x, y);
    default: return GREATEST(x, y);
  }
}

static uint64_t combine_integers(scatter_op op, bool is_signed, uint64_t x, uint64_t y) {
  switch (op) {
    case SCATTER_ADD: return x + y;
    case SCATTER_SUBTRACT: return x - y;
    case SCATTER_MULTIPLY: return x * y;
    case SCATTER_DIVIDE:
      if (!is_signed) return x / y;
      return y == UINT64_MAX ? -x : (uint64_t)((int64_t)x / (int64_t)y);
    default: return (is_signed ? (int64_t)y < (int64_t)x : y < x) == (op == SCATTER_MIN) ? y : x;
  }
}

static double complex combine_complex(scatter_op op, double complex x, double complex y) {
  switch (op) {
    case SCATTER_ADD: return x + y;
    case SCATTER_SUBTRACT: return x - y;
    case SCATTER_MULTIPLY: return x * y;
    default: return x / y;
  }
}

static void combine_element(scatter_op op, TF_DataType dtype, void *to, const void *from) {
  if (dtype_set_has(DTYPES_INTEGER, dtype)) {
    set_bits(to, 0, dtype_size(dtype),
             combine_integers(op, dtype != TF_UINT64, (uint64_t)integer_at(dtype, to, 0),
                              (uint64_t)integer_at(dtype, from, 0)));
  } else if (dtype_set_has(DTYPES_FLOATING, dtype)) {
    double result = combine_reals(op, real_at(dtype, to, 0), real_at(dtype, from, 0));
    if (dtype == TF_DOUBLE)
      *(double *)to = result;
    else if (dtype == TF_FLOAT)
      *(float *)to = (float)result;
    else
      *(uint16_t *)to = half_narrow(dtype, (float)result);
  } else if (dtype == TF_BOOL) {
    bool x = *(uint8_t *)to, y = *(const uint8_t *)from;
    *(uint8_t *)to = op == SCATTER_ADD ? x || y : x != y;
  } else if (dtype == TF_COMPLEX64) {
    float complex *x = to;
    *x = (float complex)combine_complex(op, *x, *(const float complex *)from);
  } else {
    double complex *x = to;
    *x = combine_complex(op, *x, *(const double complex *)from);
  }
}

static void combine_any(row_batch *batch) {
  int64_t size = (int64_t)dtype_size(batch->dtype);
  for (int i = 0; i < batch->count; i++)
    for (int64_t j = 0; j < batch->run; j++)
      combine_element(batch->op, batch->dtype, (char *)batch->target + (batch->to[i] + j) * size,
                      (const char *)batch->updates + (batch->from[i] + j) * size);
}

static ALWAYS_INLINE bool assign_rows(row_batch *batch, int64_t size, bool boxed, int64_t bytes) {
  for (int i = 0; i < batch->count; i++) {
    char *to = (char *)batch->target + batch->to[i] * size;
    const char *from = (const char *)batch->updates + batch->from[i] * size;
    if (!boxed)
      plane_move(to, from, bytes);
    else if (tensor_copy_elements(to, from, batch->dtype, (size_t)batch->run, NULL) != TF_OK)
      return false;
  }
  return true;
}

static void assign(row_batch *batch) {
  int64_t size = (int64_t)dtype_size(batch->dtype);
  batch->failed = !(dtype_is_boxed(batch->dtype)
                        ? assign_rows(batch, size, true, 0)
                        : PLANE_FOR_SIZE(batch->run * size, assign_rows, batch, size, false));
}

static batch_loop choose_loop(const scatter *job) {
  static const batch_loop loops[SCATTER_OP_COUNT][TF_INT64 + 1] = {
      [SCATTER_ADD] = {[TF_FLOAT] = add_float,
                       [TF_DOUBLE] = add_double,
                       [TF_INT32] = add_32,
                       [TF_INT64] = add_64},
      [SCATTER_SUBTRACT] = {[TF_FLOAT] = subtract_float},
      [SCATTER_MULTIPLY] = {[TF_FLOAT] = multiply_float},
      [SCATTER_MIN] = {[TF_FLOAT] = min_float, [TF_INT32] = min_int32, [TF_INT64] = min_int64},
      [SCATTER_MAX] = {[TF_FLOAT] = max_float, [TF_INT32] = max_int32, [TF_INT64] = max_int64},
  };
  TF_DataType dtype = job->target->dtype;
  if (job->op == SCATTER_ASSIGN) return assign;
  if (job->updates->dtype != dtype)
    return dtype == TF_DOUBLE ? add_float_to_double : add_compensated;
  return dtype <= TF_INT64 && loops[job->op][dtype] ? loops[job->op][dtype] : combine_any;
}

typedef struct shared_scatter {
  const scatter *job;
  int64_t run, rows_per_thread;
  atomic_bool failed;
} shared_scatter;

/* Fills the batch from the indices in [begin, end) that name one of `rows` rows from `first` on. */
static ALWAYS_INLINE void find_rows(row_batch *batch, const scatter *job, int64_t begin,
                                    int64_t end, int64_t first, int64_t rows, TF_DataType dtype) {
  int64_t run = batch->run, step = job->updates->count > run ? run : 0;
  const void *indices = job->indices.data;
  int count = 0;
  for (int64_t i = begin; i < end; i++) {
    uint64_t row = (uint64_t)integer_at(dtype, indices, i);
    batch->to[count] = (int64_t)(row * (uint64_t)run);
    batch->from[count] = i * step;
    count += row - (uint64_t)first < (uint64_t)rows;
  }
  batch->count = count;
}

static void scatter_to_range(void *state, int64_t piece, int thread UNUSED) {
  shared_scatter *shared = state;
  const scatter *job = shared->job;
  int64_t first = piece * shared->rows_per_thread, rows = job->rows - first;
  if (rows > shared->rows_per_thread) rows = shared->rows_per_thread;
  batch_loop loop = choose_loop(job);
  row_batch batch;
  batch.op = job->op;
  batch.dtype = job->target->dtype;
  batch.target = tensor_data(job->target);
  batch.updates = tensor_data(job->updates);
  batch.run = shared->run;
  batch.is_sorted = job->is_sorted;
  batch.failed = false;
  for (int64_t begin = 0, count = job->indices.count; begin < count && !batch.failed;) {
    int64_t end = count - begin > BATCH_ROWS ? begin + BATCH_ROWS : count;
    if (job->indices.dtype == TF_INT32)
      find_rows(&batch, job, begin, end, first, rows, TF_INT32);
    else if (job->indices.dtype == TF_INT64)
      find_rows(&batch, job, begin, end, first, rows, TF_INT64);
    else
      find_rows(&batch, job, begin, end, first, rows, TF_INT16);
    loop(&batch);
    begin = end;
  }
  if (batch.failed) shared->failed = true;
}

bool cpu_scatter(TF_OpKernelContext *context, const scatter *job) {
  shared_scatter shared = {job, job->target->count / job->rows, job->rows, false};
  int64_t row_bytes = shared.run * (int64_t)dtype_size(job->target->dtype);
  int threads = threads_wanted(context, job->indices.count, 3 * row_bytes + WORK_PER_ROW);
  if (threads > row_bytes / ROW_BYTES_PER_THREAD) threads = (int)(row_bytes / ROW_BYTES_PER_THREAD);
  if (threads > 1) {
    shared.rows_per_thread = (job->rows - 1) / threads + 1;
    threads_run(threads, (job->rows - 1) / shared.rows_per_thread + 1, scatter_to_range, &shared);
  } else {
    scatter_to_range(&shared, 0, 0);
  }
  if (shared.failed) status_no_memory(&context->status);
  return !shared.failed;
}
