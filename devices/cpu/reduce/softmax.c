/* Softmax and LogSoftmax, on as many rows at a time as fit a tile, or on one longer row. */
#include "attrs/rules.h"
#include "devices/cpu/cast.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/map/vector_math.h"
#include "devices/cpu/reduce/float_rows.h"
#include "devices/cpu/reduce/long_sum.h"
#include "devices/cpu/reduce/reducers.h"
#include "devices/cpu/threads.h"

enum { MAX_BATCH = 128, WORK_PER_BYTE = 4 };

/* Rows of `length` elements, with a value for each in `maxima` and in `totals`. */
typedef struct row_run {
  const void *input, *maxima, *totals;
  void *output;
  int64_t rows, length;
} row_run;

/* The expression is of an element `x`, and of its row's `largest` and `total`. */
#define DEFINE_ROW_LOOP(name, T, expression)                                         \
  SIMD_FUNCTION(name, (const row_run *run), (run)) {                                 \
    typedef T element;                                                               \
    const element *input = run->input, *maxima = run->maxima, *totals = run->totals; \
    element *output = run->output;                                                   \
    int64_t rows = run->rows, length = run->length;                                  \
    for (int64_t r = 0; r < rows; r++, input += length, output += length) {          \
      element largest UNUSED = maxima[r], total UNUSED = totals[r];                  \
      SIMD_LOOP for (int64_t i = 0; i < length; i++) {                               \
        element x = input[i];                                                        \
        output[i] = (expression);                                                    \
      }                                                                              \
    }                                                                                \
  }

FOR_FLOATS(DEFINE_ROW_LOOP, shift, x - largest)
FOR_FLOATS(DEFINE_ROW_LOOP, divide, (1 / total) * x)
FOR_FLOATS(DEFINE_ROW_LOOP, subtract, x - largest - total)

/* A row that is longer than a tile adds up its pieces' sums in a compensated one. */
#define DEFINE_ADD_PIECE(T)                                                    \
  static void add_piece_##T(void *total, void *remainder, const void *piece) { \
    *(T *)remainder += *(const T *)piece;                                      \
    compensate_##T(total, remainder);                                          \
  }

DEFINE_ADD_PIECE(float)
DEFINE_ADD_PIECE(double)

typedef struct softmax_loops {
  int64_t size;
  const reducer *max, *sum;
  void (*shift)(const row_run *), (*divide)(const row_run *), (*subtract)(const row_run *);
  void (*add_piece)(void *total, void *remainder, const void *piece);
  loop_fn exp, log;
} softmax_loops;

#define LOOPS(type, dtype)                                                                       \
  {                                                                                              \
    sizeof(type), &loose_max_reducers[dtype], &sum_reducers[dtype], shift_##type, divide_##type, \
        subtract_##type, add_piece_##type, vector_exp_##type, vector_log_##type                  \
  }

static const softmax_loops float_loops = LOOPS(float, TF_FLOAT);
static const softmax_loops double_loops = LOOPS(double, TF_DOUBLE);

/* Its tasks are batches of rows. */
typedef struct softmax_job {
  const softmax_loops *loops;
  const TF_Tensor *input, *output;
  int64_t rows, length, batch;
  bool takes_log;
} softmax_job;

/* `output` may be `input`. `next` is the input that will follow, or NULL. */
static void normalize(const softmax_job *job, const char *input, char *output, int64_t rows,
                      const char *next) {
  const softmax_loops *loops = job->loops;
  if (loops == &float_loops && !job->takes_log && float_rows_suit(job->length)) {
    float_rows_softmax((float_rows){(const float *)input, (float *)output, rows, job->length});
    return;
  }
  _Alignas(MEM_ALIGNMENT) char scratch[LOOP_TILE_BYTES], maxima[MAX_BATCH * sizeof(double)],
      sums[sizeof maxima], totals[sizeof maxima], remainder[sizeof(double)] = {0};
  int64_t length = job->length, size = loops->size;
  loops->max->rows(input, maxima, rows, length); /* a NaN will reach the total anyway */
  for (int64_t at = 0, piece; at < length; at += piece) {
    piece = loop_min(length - at, LOOP_TILE_BYTES / size);
    char *powers = job->takes_log ? scratch : output + at * size;
    loops->shift(&(row_run){input + at * size, maxima, maxima, powers, rows, piece});
    loops->exp(&(loop_run){.inputs = {powers},
                           .output = powers,
                           .count = rows * piece,
                           .upcoming = next ? next + at * size : NULL});
    loops->sum->rows(powers, at == 0 ? totals : sums, rows, piece);
    if (at > 0) loops->add_piece(totals, remainder, sums);
  }
  if (job->takes_log) {
    loop_apply(loops->log, totals, totals, rows);
    loops->subtract(&(row_run){input, maxima, totals, output, rows, length});
  } else {
    loops->divide(&(row_run){output, maxima, totals, output, rows, length});
  }
}

/* `wide` has room for a batch of a narrow type's rows as floats, and is NULL for other types. */
static void run_widened_batches(void *argument, int64_t begin, int64_t end, void *wide) {
  const softmax_job *job = argument;
  TF_DataType dtype = job->input->dtype;
  for (int64_t task = begin; task < end; task++) {
    int64_t row = task * job->batch, rows = loop_min(job->batch, job->rows - row);
    size_t at = (size_t)(row * job->length) * dtype_size(dtype);
    char *input = (char *)tensor_data(job->input) + at,
         *output = (char *)tensor_data(job->output) + at;
    if (wide) {
      loop_apply(cast_widening(dtype), input, wide, rows * job->length);
      normalize(job, wide, wide, rows, NULL);
      loop_apply(cast_narrowing(dtype), wide, output, rows * job->length);
    } else {
      normalize(job, input, output, rows,
                task + 2 < end ? input + rows * job->length * job->loops->size : NULL);
    }
  }
}

static void run_batches(void *job, int64_t begin, int64_t end) {
  run_widened_batches(job, begin, end, NULL);
}

void cpu_softmax(TF_OpKernelContext *context, bool takes_log, TF_Tensor *output,
                 const TF_Tensor *input) {
  shape result = tensor_shape(input);
  softmax_job job = {.loops = output->dtype == TF_DOUBLE ? &double_loops : &float_loops,
                     .input = input,
                     .output = output,
                     .rows = rule_span(result, 0, result.rank - 1),
                     .length = result.dims[result.rank - 1],
                     .takes_log = takes_log};
  int64_t row_bytes = job.length * job.loops->size;
  job.batch = row_bytes < LOOP_TILE_BYTES ? loop_min(LOOP_TILE_BYTES / row_bytes, MAX_BATCH) : 1;
  int64_t batches = loop_parts(job.rows, job.batch), bytes = job.batch * row_bytes;
  if (cast_widening(input->dtype))
    threads_for_with_scratch(context, batches, bytes * WORK_PER_BYTE, (size_t)bytes,
                             run_widened_batches, &job);
  else
    threads_for(context, batches, bytes * WORK_PER_BYTE, run_batches, &job);
}
