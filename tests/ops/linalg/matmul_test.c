/* MatMul and BatchMatMulV2, against the definition of a product. */
#include <math.h>

#include "devices/cpu/half.h"
#include "devices/cpu/simd.h"
#include "tests/support/numbers.h"

static TFE_Context *ctx;

static const TF_DataType dtypes[] = {TF_FLOAT, TF_DOUBLE, TF_INT32, TF_INT64, TF_HALF, TF_BFLOAT16};

static TFE_Op *product_op(TF_DataType dtype, numbers a, numbers b, bool turn_a, bool turn_b) {
  bool is_batch = a.rank > 2 || b.rank > 2;
  TFE_Op *op = numbers_op(ctx, is_batch ? "BatchMatMulV2" : "MatMul", dtype, (numbers[]){a, b}, 2);
  TFE_OpSetAttrBool(op, is_batch ? "adj_x" : "transpose_a", turn_a);
  TFE_OpSetAttrBool(op, is_batch ? "adj_y" : "transpose_b", turn_b);
  return op;
}

static TFE_TensorHandle *multiply(TF_DataType dtype, numbers a, numbers b) {
  return test_try(product_op(dtype, a, b, false, false));
}

static void test_known_values(void **state UNUSED) {
  numbers a = NUMBERS((2, 3), 1, 2, 3, 4, 5, 6), b = NUMBERS((3, 2), 7, 8, 9, 10, 11, 12);
  for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
    assert_numbers(multiply(dtypes[i], a, b), NUMBERS((2, 2), 58, 64, 139, 154), 0);
    assert_numbers(test_run(product_op(dtypes[i], b, a, true, true)),
                   NUMBERS((2, 2), 58, 139, 64, 154), 0);
    assert_numbers(multiply(dtypes[i], NUMBERS((2, 1, 1, 1), 1, 2), NUMBERS((3, 1, 1), 3, 4, 5)),
                   NUMBERS((2, 3, 1, 1), 3, 4, 5, 6, 8, 10), 0);
  }
}

static void test_integers_wrap(void **state UNUSED) {
  assert_numbers(multiply(TF_INT32, NUMBERS((1, 2), INT32_MAX, 1), NUMBERS((2, 1), 1, 1)),
                 NUMBERS((1, 1), INT32_MIN), 0);
}

static void test_halves_add_up_as_floats(void **state UNUSED) {
  numbers a = NUMBERS((1, 3), 2048, 1, -2048), ones = NUMBERS((3, 1), 1, 1, 1);
  assert_numbers(multiply(TF_HALF, a, ones), NUMBERS((1, 1), 1), 0);
  assert_numbers(multiply(TF_BFLOAT16, a, ones), NUMBERS((1, 1), 1), 0);
}

static void test_zero_times_infinity(void **state UNUSED) {
  assert_numbers(multiply(TF_FLOAT, NUMBERS((2, 1), 0, 1), NUMBERS((1, 2), INFINITY, 1)),
                 NUMBERS((2, 2), NAN, 0, INFINITY, 1), 0);
}

static void test_empty(void **state UNUSED) {
  numbers no_columns = {2, {2, 0}, 0, NULL}, no_rows = {2, {0, 2}, 0, NULL};
  assert_numbers(multiply(TF_FLOAT, no_columns, no_rows), NUMBERS((2, 2), 0, 0, 0, 0), 0);
  assert_numbers(multiply(TF_FLOAT, no_rows, no_columns), ((numbers){2, {0, 0}, 0, NULL}), 0);
  numbers no_batch = {3, {0, 1, 1}, 0, NULL};
  assert_numbers(multiply(TF_HALF, no_batch, NUMBERS((1, 1), 1)), no_batch, 0);
}

static void test_refusals(void **state UNUSED) {
  assert_null(multiply(TF_FLOAT, NUMBERS((1, 2), 1, 2), NUMBERS((1, 2), 1, 2)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "[1,2] by [1,2]", "inner sizes differ");
  assert_null(multiply(TF_FLOAT, NUMBERS((2), 1, 2), NUMBERS((2, 1), 1, 2)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "must be matrices");
  assert_null(multiply(TF_FLOAT, NUMBERS((2, 1, 1), 1, 2), NUMBERS((3, 1, 1), 1, 2, 3)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "cannot be broadcast");
  numbers tall = {2, {1LL << 31, 0}, 0, NULL}, wide = {2, {0, 1LL << 31}, 0, NULL};
  assert_null(multiply(TF_FLOAT, tall, wide));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "too large");
}

/* Each row takes another way through the engine. A batch of 0 means a plain matrix. */
static const struct size_row {
  const char *name;
  int64_t rows, depth, columns, a_batch, b_batch;
} size_rows[] = {
    {"a few elements", 3, 5, 4, 0, 0},
    {"a few long sums", 3, 4200, 2, 0, 0},
    {"one long row", 1, 7, 1030, 0, 0},
    {"one deep row", 1, 135, 70, 0, 0},
    {"one column", 250, 135, 1, 0, 0},
    {"outer product", 37, 1, 41, 0, 0},
    {"narrow", 50, 20, 3, 0, 0},
    {"whole panels", 12, 128, 64, 0, 0},
    {"several blocks each way", 247, 131, 35, 0, 0},
    {"wide", 20, 40, 401, 0, 0},
    {"several tiles each way, over a few blocks of depth", 250, 300, 530, 0, 0},
    {"so deep that sums are carried in double", 13, 17000, 17, 0, 0},
    {"a few rows through a large right matrix", 7, 300, 1100, 0, 0},
    {"many small", 5, 6, 7, 101, 101},
    {"an odd batch for two threads", 40, 50, 60, 3, 3},
    {"one right matrix", 9, 130, 70, 13, 0},
    {"one right matrix for single rows", 1, 40, 40, 30, 1},
    {"one left matrix", 20, 30, 40, 1, 5},
};

static numbers random_matrices(int64_t batch, int64_t rows, int64_t columns, bool is_turned,
                               uint64_t *seed) {
  int64_t dims[] = {batch, is_turned ? columns : rows, is_turned ? rows : columns};
  return numbers_random(dims + !batch, 3 - !batch, seed);
}

static numbers by_definition(const struct size_row *n, numbers a, numbers b, bool turn_a,
                             bool turn_b) {
  int64_t batch = n->a_batch > n->b_batch ? n->a_batch : n->b_batch;
  numbers c = numbers_new((int64_t[]){batch, n->rows, n->columns} + !batch, 3 - !batch);
  for (int64_t at = 0; at < c.count; at++) {
    int64_t j = at % n->columns, i = at / n->columns % n->rows, member = at / n->columns / n->rows;
    const double *x = a.values + member * n->rows * n->depth % a.count;
    const double *y = b.values + member * n->depth * n->columns % b.count;
    for (int64_t k = 0; k < n->depth; k++)
      c.values[at] += x[turn_a ? k * n->rows + i : i * n->depth + k] *
                      y[turn_b ? j * n->depth + k : k * n->columns + j];
  }
  return c;
}

static void test_sizes(void **state) {
  const struct size_row *n = *state;
  uint64_t seed = 1;
  simd_level best = simd_in_use;
  bool is_costly = TEST_BUILD_IS_SLOW && n->rows * n->depth * n->columns > 10000000;
  for (int form = 0; form < 4; form++) {
    bool turn_a = form & 1, turn_b = form & 2;
    numbers a = random_matrices(n->a_batch, n->rows, n->depth, turn_a, &seed);
    numbers b = random_matrices(n->b_batch, n->depth, n->columns, turn_b, &seed);
    numbers c = by_definition(n, a, b, turn_a, turn_b);
    for (int level = SIMD_BASELINE; level <= (int)best; level++) {
      simd_in_use = (simd_level)level;
      for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (is_costly ? dtypes[i] == TF_FLOAT : level == (int)best || !dtype_is_half(dtypes[i]))
          assert_numbers(test_run(product_op(dtypes[i], a, b, turn_a, turn_b)), c, 0);
    }
    numbers_delete(a);
    numbers_delete(b);
    numbers_delete(c);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_known_values),
      cmocka_unit_test(test_integers_wrap),
      cmocka_unit_test(test_halves_add_up_as_floats),
      cmocka_unit_test(test_zero_times_infinity),
      cmocka_unit_test(test_empty),
      cmocka_unit_test(test_refusals),
  };
  ctx = numbers_context(0);
  int failures = cmocka_run_group_tests(tests, NULL, NULL) + test_run_rows(size_rows, test_sizes);
  TFE_DeleteContext(ctx);
  return failures;
}
