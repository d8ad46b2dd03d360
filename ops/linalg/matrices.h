/* Ops that factor or solve each matrix of a batch, one task for each.
 *
 * A task copies its operands into LAPACK's layout, works on them with the functions of lapack.h,
 * and copies its results out. It computes in double or complex128 whatever the op's type is. After
 * a failure every function here does nothing, so a task need not check each step:
 *
 *   matrix a = task_read(task, 0, false);
 *   lapack_cholesky(task, a);
 *   task_write(task, 0, a, LOWER_TRIANGLE); */
#ifndef OPYARD_OPS_LINALG_MATRICES_H
#define OPYARD_OPS_LINALG_MATRICES_H

#include <complex.h>

#include "ops/family.h"
#include "ops/numbers.h"

enum { MATRIX_MAX_OUTPUTS = 3 };

#define MATRIX_TYPES (DTYPE_BIT(TF_FLOAT) | DTYPE_BIT(TF_DOUBLE) | DTYPES_COMPLEX)

/* Stored by columns, which are `step` elements apart. */
typedef struct matrix {
  void *data;
  int rows, columns, step;
  bool is_complex;
} matrix;

static inline double complex matrix_get(matrix m, int row, int column) {
  size_t at = (size_t)column * (size_t)m.step + (size_t)row;
  return m.is_complex ? ((const double complex *)m.data)[at] : ((const double *)m.data)[at];
}

static inline void matrix_set(matrix m, int row, int column, double complex value) {
  size_t at = (size_t)column * (size_t)m.step + (size_t)row;
  if (m.is_complex)
    ((double complex *)m.data)[at] = value;
  else
    ((double *)m.data)[at] = creal(value);
}

typedef struct matrix_task {
  TF_OpKernelContext *context;
  const bool *flags; /* the values of the op's attributes */
  int batch_rank;
  int64_t index, input_index[2]; /* in the batch of each output, and of the inputs */
  arena memory;
  TF_Code code;
  const char *fault; /* completes "matrix 3 of the batch ..." */
} matrix_task;

/* Only the first failure counts. */
void task_fail(matrix_task *task, TF_Code code, const char *fault);

/* Zeros that last as long as the task. After a failure they are NULL, and a matrix is 0 by 0. */
void *task_alloc(matrix_task *task, int64_t count, size_t size);
matrix task_matrix(matrix_task *task, int rows, int columns);
matrix task_identity(matrix_task *task, int rows, int columns);
/* The same in real numbers, whatever the op's type is. */
matrix task_real_row(matrix_task *task, int length);

/* A copy of the task's matrix of an input, or its conjugate transpose. */
matrix task_read(matrix_task *task, int input, bool is_adjoint);

/* Copies the top left corner of `from`, as much as both have. */
void matrix_copy(matrix to, matrix from);

/* Scales a matrix by the power of two that brings its largest part near 1, and returns what undoes
 * that. NaN if it has an element that is not finite, which could make LAPACK hang or exit. */
double matrix_normalize(matrix m);
void matrix_scale(matrix m, double factor);

typedef enum matrix_part { WHOLE, ADJOINT, LOWER_TRIANGLE, UPPER_TRIANGLE } matrix_part;

/* Sets the task's share of an output to the top left corner of `m`, with zeros outside the part. A
 * vector or a scalar is taken from the first row. */
void task_write(matrix_task *task, int output, matrix m, matrix_part part);

/* The sizes of the first input's matrices, and the columns of the second's. Any may be unknown. */
typedef struct matrix_sizes {
  int64_t rows, columns, least, rhs_columns;
} matrix_sizes;

/* The dimensions that follow the batch's in an output. */
typedef struct matrix_result {
  int rank;
  int64_t dims[2];
} matrix_result;

/* An output that was not asked for is an empty vector, without a batch. */
#define UNWANTED_RESULT ((matrix_result){-1, {0}})

typedef struct matrix_op {
  const char *flags[2]; /* the names of bool attributes */
  bool is_square, has_rhs, broadcasts;
  /* Changes `out`, whose first item starts as the shape of an inverse or a solution. May be NULL.
   */
  void (*results)(matrix_sizes sizes, const bool *flags, matrix_result *out);
  void (*run)(matrix_task *task);
} matrix_op;

void matrix_op_infer(const matrix_op *op, TF_ShapeInferenceContext *context, TF_Status *status);
void *matrix_op_create(TF_OpKernelConstruction *construction);
void matrix_op_compute(void *state, TF_OpKernelContext *context);

/* Defines `name`, and its shape function infer_`name`. That does not refer to `function`, which so
 * goes when the kernel is not kept. */
#define MATRIX_OP(name, function, ...)                                             \
  static const matrix_op name = {.run = (function), __VA_ARGS__};                  \
  static void infer_##name(TF_ShapeInferenceContext *context, TF_Status *status) { \
    static const matrix_op shapes_only = {__VA_ARGS__};                            \
    matrix_op_infer(&shapes_only, context, status);                                \
  }

#define MATRIX_KERNEL(op, ...)                  \
  KERNEL(.devices = ON_CPU, __VA_ARGS__,        \
         .code = {.create = matrix_op_create,   \
                  .compute = matrix_op_compute, \
                  .destroy = mem_free,          \
                  .require = lapack_require,    \
                  .data = &(op)})

#endif
