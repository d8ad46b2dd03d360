/* Cholesky, Qr, Svd and SelfAdjointEigV2. */
#include <math.h>

#include "ops/linalg/lapack.h"

static void run_cholesky(matrix_task *task) {
  matrix a = task_read(task, 0, false);
  if (!lapack_cholesky(task, a)) matrix_scale(a, NAN);
  task_write(task, 0, a, LOWER_TRIANGLE);
}

static void run_qr(matrix_task *task) {
  matrix a = task_read(task, 0, false);
  matrix q = task_matrix(task, a.rows, task->flags[0] || a.rows < a.columns ? a.rows : a.columns);
  lapack_qr(task, a, q);
  task_write(task, 0, q, WHOLE);
  task_write(task, 1, a, UPPER_TRIANGLE);
}

static void qr_results(matrix_sizes sizes, const bool *flags, matrix_result *out) {
  int64_t inner = flags[0] ? sizes.rows : sizes.least;
  out[0] = (matrix_result){2, {sizes.rows, inner}};
  out[1] = (matrix_result){2, {inner, sizes.columns}};
}

/* The vectors of an empty matrix stay the identity, and a matrix that is not finite gives NaNs. */
static void run_svd(matrix_task *task) {
  bool wants_vectors = task->flags[0], is_full = task->flags[1];
  matrix a = task_read(task, 0, false), u = {0}, v = {0};
  int least = a.rows < a.columns ? a.rows : a.columns;
  matrix values = task_real_row(task, least);
  if (wants_vectors) {
    u = task_identity(task, a.rows, is_full ? a.rows : least);
    v = task_identity(task, is_full ? a.columns : least, a.columns);
  }
  double scale = matrix_normalize(a);
  if (isnan(scale)) {
    matrix_scale(u, NAN);
    matrix_scale(v, NAN);
  } else {
    lapack_svd(task, a, values, wants_vectors ? &u : NULL, wants_vectors ? &v : NULL);
  }
  matrix_scale(values, scale);
  task_write(task, 0, values, WHOLE);
  task_write(task, 1, u, WHOLE);
  task_write(task, 2, v, ADJOINT);
}

static void svd_results(matrix_sizes sizes, const bool *flags, matrix_result *out) {
  out[0] = (matrix_result){1, {sizes.least}};
  out[1] = (matrix_result){2, {sizes.rows, flags[1] ? sizes.rows : sizes.least}};
  out[2] = (matrix_result){2, {sizes.columns, flags[1] ? sizes.columns : sizes.least}};
  if (!flags[0]) out[1] = out[2] = UNWANTED_RESULT;
}

static void run_eigen(matrix_task *task) {
  matrix a = task_read(task, 0, false), values = task_real_row(task, a.rows);
  for (int j = 1; j < a.columns; j++) {
    for (int i = 0; i < j; i++) matrix_set(a, i, j, 0); /* these may hold anything */
  }
  double scale = matrix_normalize(a);
  if (isnan(scale)) task_fail(task, TF_INVALID_ARGUMENT, "has an element that is not finite");
  lapack_eigen(task, a, values, task->flags[0]);
  matrix_scale(values, scale);
  task_write(task, 0, values, WHOLE);
  task_write(task, 1, a, WHOLE);
}

static void eigen_results(matrix_sizes sizes, const bool *flags, matrix_result *out) {
  out[1] = flags[0] ? out[0] : UNWANTED_RESULT;
  out[0] = (matrix_result){1, {sizes.rows}};
}

MATRIX_OP(cholesky, run_cholesky, .is_square = true)
MATRIX_OP(qr, run_qr, .flags = {"full_matrices"}, .results = qr_results)
MATRIX_OP(svd, run_svd, .flags = {"compute_uv", "full_matrices"}, .results = svd_results)
MATRIX_OP(eigen, run_eigen, .flags = {"compute_v"}, .is_square = true, .results = eigen_results)

static const builtin_op ops[] = {
    OP("Cholesky", infer_cholesky, MATRIX_KERNEL(cholesky, TYPES("T", MATRIX_TYPES))),
    OP("Qr", infer_qr, MATRIX_KERNEL(qr, TYPES("T", MATRIX_TYPES | DTYPE_BIT(TF_HALF)))),
    OP("Svd", infer_svd, MATRIX_KERNEL(svd, TYPES("T", MATRIX_TYPES))),
    OP("SelfAdjointEigV2", infer_eigen, MATRIX_KERNEL(eigen, TYPES("T", MATRIX_TYPES))),
};

OP_TABLE(linalg_factor_ops, ops);
