/* The ops that work along axes, against plain loops and known values. */
#include <float.h>
#include <math.h>
#include <sys/mman.h>

#include "devices/cpu/loops.h"
#include "ops/engines.h"
#include "ops/reduce/axes.h"
#include "runtime/eager/handle.h"
#include "tests/support/numbers.h"

static TFE_Context *context;
static simd_level best_level;

#define ONE_NUMBER(value) ((numbers){.count = 1, .values = (double[]){value}})

/* An op on `x` and an int32 tensor: axes, an axis or k. */
static TFE_Op *op_with(const char *name, TF_DataType dtype, numbers x, numbers integers) {
  TFE_Op *op = numbers_op(context, name, dtype, &x, 1);
  numbers_add_input(op, TF_INT32, integers);
  return op;
}

static TFE_TensorHandle *run_along(const char *name, TF_DataType dtype, numbers x, int axis) {
  return test_run(op_with(name, dtype, x, ONE_NUMBER(axis)));
}

/* Its sizes fall on both sides of those of vectors, tiles, panels and chunks. Each call moves on to
 * the next width of vector. */
static numbers random_input(int most_rank, uint64_t *seed) {
  static const int64_t sizes[] = {1, 2, 2, 3, 3, 7, 16, 65, 129, 513, 1025, 4100, 8200, 23000};
  simd_in_use = (simd_level)((simd_in_use + 1) % (best_level + 1));
  int64_t dims[NUMBERS_MAX_RANK], count = 1;
  int rank = 1 + (int)test_random(seed, (uint64_t)most_rank);
  for (int i = 0; i < rank; i++) {
    int64_t size = sizes[test_random(seed, COUNT_OF(sizes))];
    count *= dims[i] = count * size > 80000 ? 1 : size;
  }
  return numbers_random(dims, rank, seed);
}

static TF_DataType random_type(dtype_set types, uint64_t *seed) {
  for (uint64_t skipped = test_random(seed, (uint64_t)__builtin_popcountll(types)); skipped;
       skipped--)
    types &= types - 1;
  return dtype_set_first(types);
}

#define SIGNED (ENGINE_NUMBERS & ~DTYPE_BIT(TF_UINT8))
#define SUMMABLE (SIGNED & ~DTYPE_BIT(TF_INT8))

static double add(double total, double x) { return total + x; }
static double multiply(double total, double x) { return total * x; }
static double both(double total, double x) { return total != 0 && x != 0; }
static double either(double total, double x) { return total != 0 || x != 0; }

static const struct reduction_row {
  const char *op;
  double (*combine)(double total, double x);
  double start;
  dtype_set types;
  double usual; /* nearly every element has this value, so that a lost one shows */
} reduction_rows[] = {
    {"Sum", add, 0, SUMMABLE, NAN},
    {"Mean", add, 0, SIGNED, NAN},
    {"Prod", multiply, 1, SUMMABLE, -1},
    {"Max", fmax, -INFINITY, SIGNED, -3},
    {"Min", fmin, INFINITY, SIGNED, 3},
    {"All", both, 1, DTYPE_BIT(TF_BOOL), 1},
    {"Any", either, 0, DTYPE_BIT(TF_BOOL), 0},
};

static int64_t reduced_index(const numbers *x, const numbers *result, int64_t index) {
  int64_t offset = 0, stride = 1;
  for (int i = x->rank - 1; i >= 0; index /= x->dims[i], stride *= result->dims[i], i--)
    if (result->dims[i] > 1) offset += index % x->dims[i] * stride;
  return offset;
}

static void test_random_reductions(void **state) {
  const struct reduction_row *row = *state;
  uint64_t seed = 1;
  for (int round = 0; round < 120; round++) {
    numbers x = random_input(6, &seed), kept = x;
    double listed[NUMBERS_MAX_RANK];
    numbers axes = {.rank = 1, .values = listed};
    for (int i = 0; i < x.rank; i++) {
      if (test_random(&seed, 2)) continue;
      listed[axes.count++] = test_random(&seed, 2) ? i : i - x.rank;
      kept.dims[i] = 1;
    }
    axes.dims[0] = axes.count;
    numbers wanted = numbers_new(kept.dims, kept.rank);
    int64_t terms = x.count / wanted.count;
    for (int64_t i = 0; i < wanted.count; i++) wanted.values[i] = row->start;
    for (int64_t i = 0; i < x.count; i++) {
      if (!isnan(row->usual) && test_random(&seed, (uint64_t)terms) > 0) x.values[i] = row->usual;
      double *total = &wanted.values[reduced_index(&x, &wanted, i)];
      *total = row->combine(*total, x.values[i]);
    }
    for (int64_t i = 0; strcmp(row->op, "Mean") == 0 && i < wanted.count; i++)
      wanted.values[i] /= (double)terms;
    TFE_Op *op = op_with(row->op, random_type(row->types, &seed), x, axes);
    TFE_OpSetAttrBool(op, "keep_dims", true);
    assert_numbers(test_run(op), wanted, 0);
    numbers_delete(x);
    numbers_delete(wanted);
  }
}

static void test_empty_reductions(void **state UNUSED) {
  numbers x = {.rank = 2, .dims = {2, 0}};
  assert_numbers(run_along("Sum", TF_HALF, x, 1), NUMBERS((2), 0, 0), 0);
  assert_numbers(run_along("Prod", TF_INT8, x, 1), NUMBERS((2), 1, 1), 0);
  assert_numbers(run_along("Mean", TF_FLOAT, x, 1), NUMBERS((2), NAN, NAN), 0);
  assert_numbers(run_along("Mean", TF_INT32, x, 1), NUMBERS((2), 0, 0), 0);
  assert_numbers(run_along("Max", TF_BFLOAT16, x, 1), NUMBERS((2), -INFINITY, -INFINITY), 0);
  assert_numbers(run_along("Min", TF_INT8, x, 1), NUMBERS((2), 127, 127), 0);
  assert_numbers(run_along("All", TF_BOOL, x, 1), NUMBERS((2), 1, 1), 0);
  assert_numbers(run_along("Sum", TF_FLOAT, x, 0), ((numbers){.rank = 1}), 0);
}

static void test_a_nan_anywhere_wins(void **state UNUSED) {
  numbers x = numbers_new(DIMS(103));
  for (int at = 0; at < x.count; at++) {
    simd_in_use = (simd_level)(at % ((int)best_level + 1));
    x.values[at] = NAN;
    assert_numbers(run_along("Max", TF_FLOAT, x, 0), ONE_NUMBER(NAN), 0);
    assert_numbers(run_along("Min", TF_DOUBLE, x, 0), ONE_NUMBER(NAN), 0);
    numbers all_nan = numbers_new(DIMS(103));
    for (int i = 0; i < x.count; i++) all_nan.values[i] = NAN;
    assert_numbers(test_run(numbers_op(context, "Softmax", TF_FLOAT, &x, 1)), all_nan, 0);
    numbers_delete(all_nan);
    x.values[at] = at;
  }
  numbers_delete(x);
}

static void test_long_sums_stay_accurate(void **state UNUSED) {
  numbers x = numbers_new(DIMS(300000, 2));
  for (int64_t i = 0; i < x.count; i++) x.values[i] = 0.1;
  assert_numbers(run_along("Sum", TF_FLOAT, x, 0), NUMBERS((2), 30000, 30000), 0.02);
  assert_numbers(run_along("Mean", TF_HALF, x, 0), NUMBERS((2), 0.1, 0.1), 0);
  numbers_delete(x);
  assert_numbers(run_along("Mean", TF_INT32, NUMBERS((2), INT32_MAX, INT32_MAX - 1), 0),
                 ONE_NUMBER(INT32_MAX - 1), 0);
  assert_numbers(run_along("Sum", TF_UINT8, NUMBERS((2), 200, 100), 0), ONE_NUMBER(44), 0);
}

static void test_sums_are_the_same_everywhere(void **state UNUSED) {
  numbers x = numbers_new(DIMS(9, 9001, 2));
  for (int64_t i = 0; i < x.count; i++) x.values[i] = sin((double)i);
  TFE_Context *alone = numbers_context(1);
  const numbers axes[] = {NUMBERS((1), 1), NUMBERS((2), 1, 2), NUMBERS((2), 0, 2)};
  for (size_t i = 0; i < COUNT_OF(axes); i++) {
    simd_in_use = SIMD_BASELINE;
    TFE_Op *op = numbers_op(alone, "Sum", TF_FLOAT, &x, 1);
    numbers_add_input(op, TF_INT64, axes[i]);
    TFE_TensorHandle *plain = test_run(op);
    simd_in_use = best_level;
    TFE_TensorHandle *fast = test_run(op_with("Sum", TF_FLOAT, x, axes[i]));
    assert_handle(fast, TF_FLOAT, tensor_dims(&plain->tensor), plain->tensor.rank,
                  tensor_data(&plain->tensor));
    TFE_DeleteTensorHandle(plain);
    TFE_DeleteTensorHandle(fast);
  }
  TFE_DeleteContext(alone);
  numbers_delete(x);
}

static void check_arg_extreme(numbers x, int axis, TF_DataType dtype, int direction) {
  axis_view view = axis_view_of((shape){x.rank, x.dims}, axis);
  int64_t dims[NUMBERS_MAX_RANK];
  for (int i = 0; i + 1 < x.rank; i++) dims[i] = x.dims[i + (i >= axis)];
  numbers wanted = numbers_new(dims, x.rank - 1);
  for (int64_t i = 0; i < wanted.count; i++) {
    const double *line = x.values + i / view.inner * view.length * view.inner + i % view.inner;
    int64_t best = 0;
    for (int64_t j = 1; j < view.length; j++)
      if (direction * line[j * view.inner] > direction * line[best * view.inner]) best = j;
    wanted.values[i] = (double)best;
  }
  assert_numbers(run_along(direction > 0 ? "ArgMax" : "ArgMin", dtype, x, axis), wanted, 0);
  numbers_delete(wanted);
}

static void test_random_arg_extremes(void **state UNUSED) {
  uint64_t seed = 2;
  for (int round = 0; round < 120; round++) {
    numbers x = random_input(3, &seed);
    int axis = (int)test_random(&seed, (uint64_t)x.rank);
    /* A few stand out, so that the best is not always among the first. */
    for (int64_t i = 0; i < x.count; i++)
      if (test_random(&seed, (uint64_t)x.dims[axis]) < 2) x.values[i] *= 9;
    check_arg_extreme(x, axis, random_type(SIGNED, &seed), round % 2 ? 1 : -1);
    numbers_delete(x);
  }
}

static void test_ranks_of_special_values(void **state UNUSED) {
  assert_numbers(run_along("ArgMax", TF_FLOAT, NUMBERS((3), NAN, -2, NAN), 0), ONE_NUMBER(1), 0);
  assert_numbers(run_along("ArgMin", TF_DOUBLE, NUMBERS((3), NAN, 2, NAN), 0), ONE_NUMBER(1), 0);
  assert_numbers(run_along("ArgMax", TF_FLOAT, NUMBERS((2), -INFINITY, -FLT_MAX), 0), ONE_NUMBER(1),
                 0);
  assert_numbers(run_along("ArgMax", TF_DOUBLE, NUMBERS((2), -0.0, 0), 0), ONE_NUMBER(0), 0);
  assert_numbers(run_along("ArgMin", TF_INT64, NUMBERS((2), 0, -0x1p63), 0), ONE_NUMBER(1), 0);
  assert_numbers(run_along("ArgMax", TF_BOOL, NUMBERS((3), 0, 1, 1), 0), ONE_NUMBER(1), 0);
  assert_numbers(run_along("TopKV2", TF_HALF, NUMBERS((3), 1, NAN, 2), 3), NUMBERS((3), 2, 1, NAN),
                 0);
}

static void test_random_top_k(void **state UNUSED) {
  uint64_t seed = 3;
  for (int round = 0; round < 60; round++) {
    numbers x = random_input(2, &seed), cut = x;
    int64_t length = x.dims[x.rank - 1];
    int64_t k = cut.dims[x.rank - 1] = (int64_t)test_random(&seed, (uint64_t)length + 1);
    numbers values = numbers_new(cut.dims, cut.rank), indices = numbers_new(cut.dims, cut.rank);
    for (int64_t row = 0, at = 0; row < x.count / length; row++) {
      for (int value = 3; value >= -3; value--) {
        for (int64_t j = 0; j < length && at < (row + 1) * k; j++) {
          if (x.values[row * length + j] != value) continue;
          values.values[at] = value;
          indices.values[at++] = (double)j;
        }
      }
    }
    TFE_Op *op = op_with("TopKV2", random_type(SIGNED, &seed), x, ONE_NUMBER((double)k));
    TFE_TensorHandle *outputs[2];
    TFE_Execute(op, outputs, &(int){2}, test_status);
    TFE_DeleteOp(op);
    assert_ok(test_status);
    assert_numbers(outputs[0], values, 0);
    assert_numbers(outputs[1], indices, 0);
    numbers_delete(x);
    numbers_delete(values);
    numbers_delete(indices);
  }
}

static void test_random_cumsums(void **state UNUSED) {
  uint64_t seed = 4;
  for (int round = 0; round < 120; round++) {
    numbers x = random_input(3, &seed), wanted = numbers_new(x.dims, x.rank);
    int axis = (int)test_random(&seed, (uint64_t)x.rank);
    bool exclusive = round & 1, reverse = round & 2;
    axis_view view = axis_view_of((shape){x.rank, x.dims}, axis);
    for (int64_t line = 0; line < view.outer * view.inner; line++) {
      double total = 0;
      for (int64_t j = 0; j < view.length; j++) {
        int64_t row = line / view.inner * view.length + (reverse ? view.length - 1 - j : j);
        int64_t at = row * view.inner + line % view.inner;
        total += x.values[at];
        wanted.values[at] = exclusive ? total - x.values[at] : total;
      }
    }
    TFE_Op *op = op_with("Cumsum", random_type(SUMMABLE, &seed), x, ONE_NUMBER(axis));
    TFE_OpSetAttrBool(op, "exclusive", exclusive);
    TFE_OpSetAttrBool(op, "reverse", reverse);
    assert_numbers(test_run(op), wanted, 0);
    numbers_delete(x);
    numbers_delete(wanted);
  }
}

static void test_random_softmaxes(void **state UNUSED) {
  static const double epsilons[] = {[TF_FLOAT] = 4 * FLT_EPSILON,
                                    [TF_DOUBLE] = 1e-13,
                                    [TF_HALF] = 0x1p-10,
                                    [TF_BFLOAT16] = 0x1p-7};
  uint64_t seed = 5;
  for (int round = 0; round < 60; round++) {
    numbers x = random_input(2, &seed), wanted = numbers_new(x.dims, x.rank);
    int64_t length = x.dims[x.rank - 1];
    bool takes_log = round % 2;
    for (int64_t start = 0; start < x.count; start += length) {
      double total = 0;
      for (int64_t i = start; i < start + length; i++) total += exp(x.values[i]);
      for (int64_t i = start; i < start + length; i++) {
        wanted.values[i] = takes_log ? x.values[i] - log(total) : exp(x.values[i]) / total;
        x.values[i] += 120; /* which changes nothing, unless a power overflows */
      }
    }
    TF_DataType dtype = random_type(DTYPES_FLOATING, &seed);
    assert_numbers(
        test_run(numbers_op(context, takes_log ? "LogSoftmax" : "Softmax", dtype, &x, 1)), wanted,
        epsilons[dtype] * (takes_log ? 16 : 1));
    numbers_delete(x);
    numbers_delete(wanted);
  }
}

static void test_masked_logits_get_exactly_nothing(void **state UNUSED) {
  numbers x = NUMBERS((3), -INFINITY, 0, -1e9);
  for (int level = 0; level <= (int)best_level; level++) {
    simd_in_use = (simd_level)level;
    for (TF_DataType dtype = TF_FLOAT; dtype <= TF_DOUBLE; dtype++) {
      assert_numbers(test_run(numbers_op(context, "Softmax", dtype, &x, 1)), NUMBERS((3), 0, 1, 0),
                     0);
      assert_numbers(test_run(numbers_op(context, "LogSoftmax", dtype, &x, 1)), x, 0);
    }
  }
}

static const struct refusal_row {
  const char *name, *op;
  int64_t length; /* of the second dimension; the first is 2 */
  int rank;       /* of the arguments: 1 has both */
  double arguments[2];
  const char *index_attr, *phrase;
} refusal_rows[] = {
    {"an axis out of range", "Sum", 3, 0, {2}, NULL, "must be in [-2, 2)"},
    {"an axis twice", "Max", 3, 1, {1, -1}, NULL, "axis 1 is listed twice"},
    {"a list for one axis", "Cumsum", 3, 1, {0, 1}, NULL, "must have rank 0"},
    {"the best of nothing", "ArgMax", 0, 0, {1}, NULL, "is empty"},
    {"too large a k", "TopKV2", 3, 0, {4}, NULL, "k is 4"},
    {"a negative k", "TopKV2", 3, 0, {-1}, NULL, "negative"},
    {"too narrow a result", "ArgMax", 32769, 0, {1}, "output_type", "do not fit int16"},
    {"too narrow an index", "TopKV2", 32769, 0, {1}, "index_type", "do not fit int16"},
};

static void test_refusal(void **state) {
  struct refusal_row row = *(const struct refusal_row *)*state;
  numbers x = numbers_new(DIMS(2, row.length));
  TFE_Op *op = op_with(row.op, TF_FLOAT, x, (numbers){row.rank, {2}, 1 + row.rank, row.arguments});
  if (row.index_attr) TFE_OpSetAttrType(op, row.index_attr, TF_INT16);
  numbers_delete(x);
  assert_null(test_try(op));
  assert_status(test_status, TF_INVALID_ARGUMENT, row.phrase);
}

static void unmap(void *data, size_t size, void *arg UNUSED) { munmap(data, size); }

/* Pages that are only read take no memory. */
static void test_indexing_past_32_bits(void **state UNUSED) {
  if (TEST_BUILD_IS_SLOW) skip(); /* billions of reads */
  simd_in_use = best_level;
  int64_t count = (INT64_C(1) << 31) + 1000;
  int8_t *bytes = mmap(NULL, (size_t)count, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_ptr_not_equal(bytes, MAP_FAILED);
  bytes[count - 3] = 7;
  TF_Tensor *tensor = TF_NewTensor(TF_INT8, DIMS(count), bytes, (size_t)count, unmap, NULL);
  TFE_TensorHandle *x = TFE_NewTensorHandle(tensor, test_status);
  TFE_TensorHandle *axis = numbers_handle(TF_INT32, ONE_NUMBER(0));
  TFE_TensorHandle *dims = numbers_handle(TF_INT64, NUMBERS((2), -1, 4));
  TFE_TensorHandle *matrix = test_run(test_op(context, "Reshape", x, dims));
  assert_numbers(test_run(test_op(context, "Sum", x, axis)), ONE_NUMBER(7), 0);
  assert_numbers(test_run(test_op(context, "Max", matrix, axis)), NUMBERS((4), 0, 7, 0, 0), 0);
  assert_numbers(test_run(test_op(context, "ArgMax", x, axis)), ONE_NUMBER((double)count - 3), 0);
  TF_DeleteTensor(tensor);
  TFE_TensorHandle *handles[] = {x, axis, dims, matrix};
  for (size_t i = 0; i < COUNT_OF(handles); i++) TFE_DeleteTensorHandle(handles[i]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_empty_reductions),
      cmocka_unit_test(test_a_nan_anywhere_wins),
      cmocka_unit_test(test_long_sums_stay_accurate),
      cmocka_unit_test(test_sums_are_the_same_everywhere),
      cmocka_unit_test(test_random_arg_extremes),
      cmocka_unit_test(test_ranks_of_special_values),
      cmocka_unit_test(test_random_top_k),
      cmocka_unit_test(test_random_cumsums),
      cmocka_unit_test(test_random_softmaxes),
      cmocka_unit_test(test_masked_logits_get_exactly_nothing),
      cmocka_unit_test(test_indexing_past_32_bits),
  };
  best_level = simd_in_use;
  context = numbers_context(0);
  int failures = test_run_rows(reduction_rows, test_random_reductions);
  failures += test_run_rows(refusal_rows, test_refusal) + cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(context);
  return failures;
}
