#include "ops/linalg/lapack.h"

#include "ops/library.h"

/* These two are BLAS's, which LAPACKE loads. LAPACK's own triangular solver gives up on a zero in
 * the diagonal, where the op is to give infinities. Fortran takes the lengths of strings last. */
typedef void trsm_function(const char *side, const char *triangle, const char *form,
                           const char *diagonal, const int *m, const int *n, const void *alpha,
                           const void *a, const int *a_step, void *b, const int *b_step,
                           size_t side_length, size_t triangle_length, size_t form_length,
                           size_t diagonal_length);
trsm_function dtrsm_, ztrsm_;

#if __has_include(<lapacke.h>)
#include <lapacke.h>

/* For matrices by columns, the _work functions neither allocate nor print. */
#define BOTH(X, table, real, complex) \
  X(table, LAPACKE_##real##_work) X(table, LAPACKE_##complex##_work)
/* clang-format off */
#define LAPACK_FUNCTIONS(X, table)                                                             \
  BOTH(X, table, dpotrf, zpotrf) BOTH(X, table, dgetrf, zgetrf) BOTH(X, table, dgetrs, zgetrs) \
  BOTH(X, table, dgeqrf, zgeqrf) BOTH(X, table, dorgqr, zungqr) BOTH(X, table, dgesdd, zgesdd) \
  BOTH(X, table, dsyevd, zheevd) BOTH(X, table, dgelsy, zgelsy) X(table, dtrsm_) X(table, ztrsm_)
/* clang-format on */

OPTIONAL_LIBRARY(lapack, LAPACK_FUNCTIONS, .file = "liblapacke.so.3", .package = "liblapacke");

TF_Code lapack_require(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_open(&lapack_library, status);
}

#define CALL(routine, ...) lapack.LAPACKE_##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)
#define TRSM_FOR(a) ((a).is_complex ? lapack.ztrsm_ : lapack.dtrsm_)
#else
TF_Code lapack_require(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_not_built("liblapacke-dev", status);
}

/* No kernel gets past that, so these only let the rest compile. */
static int (*volatile absent_routine)(int layout, ...);
static trsm_function *volatile absent_trsm;
#define CALL(routine, ...) absent_routine(0, __VA_ARGS__)
#define TRSM_FOR(a) absent_trsm
#endif

#define CALL_FOR(a, real, complex, ...) \
  ((a).is_complex ? CALL(complex, __VA_ARGS__) : CALL(real, __VA_ARGS__))

static bool has_work(const matrix_task *task, matrix a) {
  return task->code == TF_OK && a.rows > 0 && a.columns > 0;
}

static int least_side(matrix a) { return a.rows < a.columns ? a.rows : a.columns; }

/* A routine is called twice. Given the size -1, it only puts the size that it wants into `query`.
 */
typedef struct workspace {
  void *data;
  int size;
  double query[2];
} workspace;

/* Whether to call the routine once more. A workspace starts as zeros. */
static bool workspace_next(workspace *self, matrix_task *task, size_t element_size) {
  if (self->size > 0) return false;
  if (self->size == 0) {
    self->size = -1;
    self->data = self->query;
  } else {
    self->data = task_alloc(task, (int64_t)self->query[0], element_size);
    self->size = self->query[0] >= 1 && self->data ? (int)self->query[0] : 1;
  }
  return task->code == TF_OK;
}

static size_t element_size(matrix a) { return (1 + a.is_complex) * sizeof(double); }

bool lapack_cholesky(matrix_task *task, matrix a) {
  return !has_work(task, a) || CALL_FOR(a, dpotrf, zpotrf, 'L', a.rows, a.data, a.step) == 0;
}

const int *lapack_lu(matrix_task *task, matrix a) {
  int *swaps = task_alloc(task, a.rows, sizeof *swaps);
  if (has_work(task, a)) CALL_FOR(a, dgetrf, zgetrf, a.rows, a.columns, a.data, a.step, swaps);
  return swaps;
}

void lapack_solve_with_lu(matrix_task *task, matrix lu, const int *swaps, matrix rhs) {
  if (!has_work(task, rhs)) return;
  CALL_FOR(lu, dgetrs, zgetrs, 'N', lu.rows, rhs.columns, lu.data, lu.step, swaps, rhs.data,
           rhs.step);
}

void lapack_solve_triangular(matrix_task *task, matrix a, bool is_lower, matrix rhs) {
  static const double one[2] = {1, 0};
  if (!has_work(task, rhs)) return;
  trsm_function *solve = TRSM_FOR(a);
  solve("L", is_lower ? "L" : "U", "N", "N", &rhs.rows, &rhs.columns, one, a.data, &a.step,
        rhs.data, &rhs.step, 1, 1, 1, 1);
}

void lapack_qr(matrix_task *task, matrix a, matrix q) {
  void *tau = task_alloc(task, least_side(a), element_size(a));
  for (workspace w = {0}; has_work(task, a) && workspace_next(&w, task, element_size(a));)
    CALL_FOR(a, dgeqrf, zgeqrf, a.rows, a.columns, a.data, a.step, tau, w.data, w.size);
  matrix_copy(q, a);
  for (workspace w = {0}; has_work(task, q) && workspace_next(&w, task, element_size(a));) {
    CALL_FOR(a, dorgqr, zungqr, q.rows, q.columns, least_side(a), q.data, q.step, tau, w.data,
             w.size);
  }
}

static void check_convergence(matrix_task *task, int result) {
  if (result != 0)
    task_fail(task, TF_INVALID_ARGUMENT, "has a decomposition that did not converge");
}

void lapack_svd(matrix_task *task, matrix a, matrix values, const matrix *u,
                const matrix *v_adjoint) {
  int64_t least = least_side(a), most = a.rows + a.columns - least;
  matrix left = u ? *u : (matrix){.step = 1}, right = u ? *v_adjoint : left;
  char job = (char)(!u ? 'N' : left.columns == a.rows && right.rows == a.columns ? 'A' : 'S');
  int *integers = task_alloc(task, 8 * least, sizeof *integers);
  int64_t real_count = least * (!u                     ? 7
                                : 2 * most > 3 * least ? 2 * (most + least) + 7
                                                       : 5 * least + 7);
  double *reals = a.is_complex ? task_alloc(task, real_count, sizeof *reals) : NULL;
  for (workspace w = {0}; has_work(task, a) && workspace_next(&w, task, element_size(a));) {
#define SVD_ARGUMENTS                                                                    \
  job, a.rows, a.columns, a.data, a.step, values.data, left.data, left.step, right.data, \
      right.step, w.data, w.size
    check_convergence(task, a.is_complex ? CALL(zgesdd, SVD_ARGUMENTS, reals, integers)
                                         : CALL(dgesdd, SVD_ARGUMENTS, integers));
  }
}

void lapack_eigen(matrix_task *task, matrix a, matrix values, bool wants_vectors) {
  char job = wants_vectors ? 'V' : 'N';
  int n = a.rows, integer_count = 3 + 5 * n,
      real_count = 1 + 5 * n + (wants_vectors ? 2 * n * n : 0);
  int *integers = task_alloc(task, integer_count, sizeof *integers);
  double *reals = a.is_complex ? task_alloc(task, real_count, sizeof *reals) : NULL;
  for (workspace w = {0}; has_work(task, a) && workspace_next(&w, task, element_size(a));) {
#define EIGEN_ARGUMENTS job, 'L', n, a.data, a.step, values.data, w.data, w.size
    check_convergence(task, a.is_complex ? CALL(zheevd, EIGEN_ARGUMENTS, reals, real_count,
                                                integers, integer_count)
                                         : CALL(dsyevd, EIGEN_ARGUMENTS, integers, integer_count));
  }
}

int lapack_least_squares(matrix_task *task, matrix a, matrix rhs, double epsilon) {
  int rank = 0, *order = task_alloc(task, a.columns, sizeof *order);
  double *reals = task_alloc(task, 2 * (int64_t)a.columns, sizeof *reals);
  for (workspace w = {0}; has_work(task, a) && workspace_next(&w, task, element_size(a));) {
#define SOLVE_ARGUMENTS                                                                      \
  a.rows, a.columns, rhs.columns, a.data, a.step, rhs.data, rhs.step, order, epsilon, &rank, \
      w.data, w.size
    check_convergence(
        task, a.is_complex ? CALL(zgelsy, SOLVE_ARGUMENTS, reals) : CALL(dgelsy, SOLVE_ARGUMENTS));
  }
  return rank;
}
