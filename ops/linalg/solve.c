/* Ops that solve linear systems, and the determinants that come from the same factors. */
#include <float.h>
#include <math.h>

#include "ops/linalg/lapack.h"

/* Factors `a`, and fails the task if it is singular. */
static const int *factor_invertible(matrix_task *task, matrix a) {
  const int *swaps = lapack_lu(task, a);
  for (int i = 0; i < a.rows; i++) {
    if (matrix_get(a, i, i) == 0) task_fail(task, TF_INVALID_ARGUMENT, "is not invertible");
  }
  return swaps;
}

static void solve_general(matrix_task *task, matrix a, matrix rhs) {
  lapack_solve_with_lu(task, a, factor_invertible(task, a), rhs);
  task_write(task, 0, rhs, WHOLE);
}

static void run_inverse(matrix_task *task) {
  matrix a = task_read(task, 0, task->flags[0]);
  solve_general(task, a, task_identity(task, a.rows, a.rows));
}

static void run_solve(matrix_task *task) {
  matrix a = task_read(task, 0, task->flags[0]);
  solve_general(task, a, task_read(task, 1, false));
}

static void run_triangular_solve(matrix_task *task) {
  bool is_lower = task->flags[0], is_adjoint = task->flags[1];
  matrix a = task_read(task, 0, is_adjoint), rhs = task_read(task, 1, false);
  lapack_solve_triangular(task, a, is_lower != is_adjoint, rhs);
  task_write(task, 0, rhs, WHOLE);
}

/* A penalty on the solution's norm is the same as more equations that ask for zero or, where there
 * are too few equations, as more unknowns that take up the residual. */
static matrix with_penalty(matrix_task *task, matrix a, double penalty) {
  bool is_tall = a.rows >= a.columns;
  int added = is_tall ? a.columns : a.rows;
  matrix larger =
      task_matrix(task, a.rows + (is_tall ? added : 0), a.columns + (is_tall ? 0 : added));
  matrix_copy(larger, a);
  for (int i = 0; larger.data && i < added; i++)
    matrix_set(larger, is_tall ? a.rows + i : i, is_tall ? i : a.columns + i, sqrt(penalty));
  return larger;
}

/* `fast` names TensorFlow's method, which takes the regularizer, and needs full rank. */
static void run_least_squares(matrix_task *task) {
  bool is_fast = task->flags[0];
  double penalty = *(const double *)tensor_data(task->context->inputs[2]);
  matrix a = task_read(task, 0, false), rhs = task_read(task, 1, false);
  int least = a.rows < a.columns ? a.rows : a.columns;
  if (is_fast && penalty > 0) a = with_penalty(task, a, penalty);
  matrix x = task_matrix(task, a.rows > a.columns ? a.rows : a.columns, rhs.columns);
  matrix_copy(x, rhs);
  double scale = matrix_normalize(x) / matrix_normalize(a);
  TF_DataType dtype = task->context->inputs[0]->dtype;
  bool is_single = !is_fast && (dtype == TF_FLOAT || dtype == TF_COMPLEX64);
  double epsilon = (is_single ? FLT_EPSILON : DBL_EPSILON) * least;
  if (!isnan(scale) && lapack_least_squares(task, a, x, epsilon) < least && is_fast)
    task_fail(task, TF_INVALID_ARGUMENT,
              "lacks full rank; give a regularizer, or set fast to false");
  matrix_scale(x, scale);
  task_write(task, 0, x, WHOLE);
}

/* mantissa * 2^exponent, so that no partial product overflows. */
typedef struct determinant {
  double complex mantissa;
  int exponent;
} determinant;

static double complex times_power_of_two(double complex value, int exponent) {
  double parts[] = {ldexp(creal(value), exponent), ldexp(cimag(value), exponent)};
  memcpy(&value, parts, sizeof value);
  return value;
}

/* Moves the size of `value` into `*exponent`. */
static double complex take_exponent(double complex value, int *exponent) {
  double size = fmax(fabs(creal(value)), fabs(cimag(value)));
  if (size == 0 || !isfinite(size)) return value;
  *exponent += ilogb(size);
  return times_power_of_two(value, -ilogb(size));
}

static determinant find_determinant(matrix_task *task) {
  matrix a = task_read(task, 0, false);
  const int *swaps = lapack_lu(task, a);
  determinant d = {1, 0};
  for (int i = 0; swaps && i < a.rows; i++) {
    double complex pivot = take_exponent(matrix_get(a, i, i), &d.exponent);
    double complex product = a.is_complex ? d.mantissa * pivot : creal(d.mantissa) * creal(pivot);
    d.mantissa = take_exponent(swaps[i] == i + 1 ? product : -product, &d.exponent);
  }
  if (d.mantissa == 0) d.mantissa = 0; /* without a sign */
  return d;
}

static void write_scalar(matrix_task *task, int output, double complex value) {
  task_write(task, output, (matrix){&value, 1, 1, 1, true}, WHOLE);
}

static void run_determinant(matrix_task *task) {
  determinant d = find_determinant(task);
  write_scalar(task, 0, times_power_of_two(d.mantissa, d.exponent));
}

static void run_log_determinant(matrix_task *task) {
  determinant d = find_determinant(task);
  double size = cabs(d.mantissa);
  write_scalar(task, 0,
               size == 0     ? 0
               : isinf(size) ? copysign(1, creal(d.mantissa))
                             : d.mantissa / size);
  write_scalar(task, 1, log(size) + d.exponent * M_LN2);
}

static void scalar_results(matrix_sizes sizes UNUSED, const bool *flags UNUSED,
                           matrix_result *out) {
  out[0] = out[1] = (matrix_result){0};
}

static void run_lu(matrix_task *task) {
  matrix a = task_read(task, 0, false), order = task_real_row(task, a.rows);
  const int *swaps = factor_invertible(task, a);
  double *rows = order.data;
  for (int i = 0; i < order.columns; i++) rows[i] = i;
  for (int i = 0; swaps && i < order.columns; i++) {
    double other = rows[swaps[i] - 1];
    rows[swaps[i] - 1] = rows[i];
    rows[i] = other;
  }
  task_write(task, 0, a, WHOLE);
  task_write(task, 1, order, WHOLE);
}

static void lu_results(matrix_sizes sizes, const bool *flags UNUSED, matrix_result *out) {
  out[1] = (matrix_result){1, {sizes.rows}};
}

MATRIX_OP(inverse, run_inverse, .flags = {"adjoint"}, .is_square = true)
MATRIX_OP(solve, run_solve, .flags = {"adjoint"}, .is_square = true, .has_rhs = true)
MATRIX_OP(triangular_solve, run_triangular_solve, .flags = {"lower", "adjoint"}, .is_square = true,
          .has_rhs = true, .broadcasts = true)
MATRIX_OP(least_squares, run_least_squares, .flags = {"fast"}, .has_rhs = true)
MATRIX_OP(plain_determinant, run_determinant, .is_square = true, .results = scalar_results)
MATRIX_OP(log_determinant, run_log_determinant, .is_square = true, .results = scalar_results)
MATRIX_OP(lu, run_lu, .is_square = true, .results = lu_results)

static const builtin_op ops[] = {
    OP("MatrixInverse", infer_inverse,
       MATRIX_KERNEL(inverse, TYPES("T", MATRIX_TYPES | DTYPE_BIT(TF_HALF)))),
    OP("MatrixSolve", infer_solve, MATRIX_KERNEL(solve, TYPES("T", MATRIX_TYPES))),
    OP("MatrixTriangularSolve", infer_triangular_solve,
       MATRIX_KERNEL(triangular_solve, TYPES("T", MATRIX_TYPES))),
    OP("MatrixSolveLs", infer_least_squares,
       MATRIX_KERNEL(least_squares, TYPES("T", MATRIX_TYPES))),
    OP("MatrixDeterminant", infer_plain_determinant,
       MATRIX_KERNEL(plain_determinant, TYPES("T", MATRIX_TYPES))),
    OP("LogMatrixDeterminant", infer_log_determinant,
       MATRIX_KERNEL(log_determinant, TYPES("T", MATRIX_TYPES))),
    OP("Lu", infer_lu,
       MATRIX_KERNEL(lu, TYPES("T", MATRIX_TYPES), .index_attr = "output_idx_type")),
};

OP_TABLE(linalg_solve_ops, ops);
