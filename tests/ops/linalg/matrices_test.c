/* What a comparison with TensorFlow cannot show of the ops that call LAPACK. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "ops/linalg/lapack.h"
#include "tests/support/heap.h"

static TFE_Context *ctx;

typedef struct op_row {
  const char *name;
  int input_count;
} op_row;

static const op_row rows[] = {{"Cholesky", 1},
                              {"MatrixInverse", 1},
                              {"MatrixDeterminant", 1},
                              {"LogMatrixDeterminant", 1},
                              {"Lu", 1},
                              {"Qr", 1},
                              {"Svd", 1},
                              {"SelfAdjointEigV2", 1},
                              {"MatrixSolve", 2},
                              {"MatrixTriangularSolve", 2},
                              {"MatrixSolveLs", 3}};

static TFE_Op *op_on(const op_row *row, TFE_TensorHandle *matrix) {
  TFE_TensorHandle *regularizer = test_handle(TF_DOUBLE, SCALAR, &(double){0.5});
  TFE_Op *op = test_op(ctx, row->name, matrix, row->input_count > 1 ? matrix : NULL,
                       row->input_count > 2 ? regularizer : NULL);
  TFE_DeleteTensorHandle(regularizer);
  return op;
}

/* LAPACK would exit with status 0, which would look like a test that passed. */
static bool is_finished;

static void fail_unless_finished(void) {
  if (!is_finished) _Exit(1);
}

static void survives_extreme_elements(void **state) {
  enum { SIDE = 30 }; /* LAPACK divides and conquers from 26 on */
  static const double extremes[] = {NAN, INFINITY, -INFINITY, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, 0};
  static double parts[2 * SIDE * SIDE];
  uint64_t seed = 1;
  for (size_t trial = 0; trial < 4 * COUNT_OF(extremes); trial++) {
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
      bool is_extreme = trial & 1 || i == SIDE * (size_t)SIDE / 2;
      parts[i] = is_extreme ? extremes[trial / 4] : (double)test_random(&seed, 9) - 4;
    }
    TFE_TensorHandle *a =
        test_handle(trial & 2 ? TF_COMPLEX128 : TF_DOUBLE, DIMS(SIDE, SIDE), parts);
    TFE_DeleteTensorHandle(test_try(op_on(*state, a)));
    if (TF_GetCode(test_status) != TF_OK)
      assert_status(test_status, TF_INVALID_ARGUMENT, "the matrix");
    TFE_DeleteTensorHandle(a);
  }
}

static TFE_Op *op_on_small_matrix(const void *row) {
  TFE_TensorHandle *a = test_handle(TF_COMPLEX128, DIMS(2, 2), (double[]){4, 0, 1, 1, 1, -1, 3, 0});
  TFE_Op *op = op_on(row, a);
  TFE_DeleteTensorHandle(a);
  return op;
}

static void survives_each_failed_allocation(void **state) {
  assert_true(test_fail_each_allocation_of_op(op_on_small_matrix, *state) > 0);
}

static float first_result(const char *name, const float elements[9]) {
  TFE_TensorHandle *a = test_handle(TF_FLOAT, DIMS(3, 3), elements);
  float result = test_take_float(test_run(test_op(ctx, name, a)));
  TFE_DeleteTensorHandle(a);
  return result;
}

static void a_nan_gives_no_number(void **state UNUSED) {
  static const float elements[] = {1, 0, 0, 0, NAN, 0, 0, 0, 1};
  assert_true(isnan(first_result("MatrixDeterminant", elements)));
  assert_true(isnan(first_result("LogMatrixDeterminant", elements)));
  assert_true(isnan(first_result("Svd", elements)));
}

static void a_determinant_does_not_overflow_on_the_way(void **state UNUSED) {
  static const double diagonal[4][4] = {
      {0x1p900}, {0, 0x1p900}, {0, 0, 0x3p-900}, {0, 0, 0, 0x1p-900}};
  TFE_TensorHandle *a = test_handle(TF_DOUBLE, DIMS(4, 4), diagonal);
  TFE_TensorHandle *result = test_run(test_op(ctx, "MatrixDeterminant", a));
  assert_handle(result, TF_DOUBLE, SCALAR, &(double){3});
  TFE_DeleteTensorHandle(result);
  TFE_DeleteTensorHandle(a);
}

static void names_the_first_singular_matrix(void **state UNUSED) {
  static float scalars[5000];
  for (int i = 0; i < 1234; i++) scalars[i] = 1;
  TFE_TensorHandle *batch = test_handle(TF_FLOAT, DIMS(5000, 1, 1), scalars);
  test_try(test_op(ctx, "MatrixInverse", batch));
  assert_status(test_status, TF_INVALID_ARGUMENT, "matrix 1234 of the batch is not invertible");
  TFE_DeleteTensorHandle(batch);
}

static void refuses_a_factor_that_lapack_cannot_index(void **state UNUSED) {
  TFE_TensorHandle *a = test_handle(TF_FLOAT, DIMS(1 << 20, 0), NULL);
  TFE_Op *op = test_op(ctx, "Qr", a);
  TFE_OpSetAttrBool(op, "full_matrices", true);
  test_heap_take_largest();
  test_try(op);
  assert_status(test_status, TF_UNIMPLEMENTED, "1048576 by 1048576 is too large");
  assert_true(test_heap_take_largest() < 1 << 20);
  TFE_DeleteTensorHandle(a);
}

static void names_the_missing_package(void **state UNUSED) {
  assert_status(test_can_run("Svd", TF_FLOAT, "CPU"), TF_NOT_FOUND, "install liblapacke");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_nan_gives_no_number),
      cmocka_unit_test(a_determinant_does_not_overflow_on_the_way),
      cmocka_unit_test(names_the_first_singular_matrix),
      cmocka_unit_test(refuses_a_factor_that_lapack_cannot_index),
  };
  test_heap_install();
  const struct CMUnitTest without[] = {cmocka_unit_test(names_the_missing_package)};
  if (lapack_require(NULL, NULL) != TF_OK) return cmocka_run_group_tests(without, NULL, NULL);
  if (atexit(fail_unless_finished) != 0) return 1;
  ctx = test_context(1);
  int failures = test_run_rows(rows, survives_extreme_elements) +
                 test_run_rows(rows, survives_each_failed_allocation) +
                 cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  is_finished = true;
  return failures;
}
