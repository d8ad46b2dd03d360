/* What comparing the scatters and searches with TensorFlow's cannot show. */
#include <math.h>

#include "runtime/eager/handle.h"
#include "tests/support/gpu.h"
#include "tests/support/heap.h"

static TFE_Context *context;

#define LENGTH(...) DIMS(COUNT_OF(((const double[]){__VA_ARGS__})))
#define INTS(...) test_handle(TF_INT32, LENGTH(__VA_ARGS__), (const int32_t[]){__VA_ARGS__})
#define FLOATS(...) test_handle(TF_FLOAT, LENGTH(__VA_ARGS__), (const float[]){__VA_ARGS__})
#define INT(value) test_handle(TF_INT32, SCALAR, &(int32_t){value})
#define ZEROS(dtype, ...) test_handle(dtype, DIMS(__VA_ARGS__), NULL)

#define assert_floats(handle, ...) \
  assert_handle(handle, TF_FLOAT, LENGTH(__VA_ARGS__), (const float[]){__VA_ARGS__})

/* An op that is the only holder of its inputs. */
static TFE_Op *op_of(const char *name, TFE_TensorHandle *const *inputs) {
  TFE_Op *op = test_op(context, name);
  for (; *inputs; inputs++) {
    TFE_OpAddInput(op, *inputs, test_status);
    TFE_DeleteTensorHandle(*inputs);
  }
  return op;
}

#define OP(name, ...) op_of(name, (TFE_TensorHandle *[]){__VA_ARGS__, NULL})

static TFE_TensorHandle *shared(TFE_TensorHandle *handle) {
  return TFE_TensorHandleCopySharingTensor(handle, test_status);
}

static void *data_of(TFE_TensorHandle *handle) { return tensor_data(&handle->tensor); }

static TFE_Op *update_op(int which, TFE_TensorHandle *x) {
  if (which == 0) return OP("XlaDynamicUpdateSlice", x, FLOATS(7), INTS(0));
  if (which == 1) return OP("TensorScatterAdd", x, ZEROS(TF_INT32, 1, 1), FLOATS(7));
  return OP("TensorStridedSliceUpdate", x, INTS(0), INTS(1), INTS(1), FLOATS(7));
}

static void an_update_reuses_only_a_spent_input(void **state UNUSED) {
  for (int which = 0; which < 3; which++) {
    TFE_TensorHandle *x = ZEROS(TF_FLOAT, 10000);
    float *bytes = data_of(x);
    TFE_TensorHandle *copy = test_run(update_op(which, shared(x)));
    assert_true(bytes[0] == 0 && *(float *)data_of(copy) == 7);
    TFE_TensorHandle *in_place = test_run(update_op(which, x));
    assert_ptr_equal(data_of(in_place), bytes);
    assert_true(bytes[0] == 7);
    TFE_DeleteTensorHandle(copy);
    TFE_DeleteTensorHandle(in_place);
  }
}

static TFE_TensorHandle *new_variable(const char *device, TFE_TensorHandle *value) {
  TFE_Op *op = test_on(device, test_op(context, "VarHandleOp"));
  TFE_OpSetAttrType(op, "dtype", TFE_TensorHandleDataType(value));
  TFE_OpSetAttrShape(op, "shape", NULL, -1, test_status);
  TFE_TensorHandle *variable = test_run(op);
  test_run(OP("AssignVariableOp", shared(variable), value));
  return variable;
}

static TFE_TensorHandle *read_floats(TFE_TensorHandle *variable) {
  TFE_Op *op = test_op(context, "ReadVariableOp", variable);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  return test_run(op);
}

static void check_variable_on(const char *device) {
  TFE_TensorHandle *variable = new_variable(device, FLOATS(1, 2, 3));
  TFE_TensorHandle *before = read_floats(variable);
  test_run(OP("ResourceScatterAdd", shared(variable), INTS(2, 2), FLOATS(10, 20)));
  test_run(OP("ResourceScatterNdUpdate", shared(variable), INTS(1, 0), FLOATS(5, 6)));
  test_run(
      OP("ResourceStridedSliceAssign", shared(variable), INTS(1), INTS(2), INTS(1), FLOATS(8)));
  assert_null(test_try(OP("ResourceScatterMul", shared(variable), INTS(0, 3), FLOATS(0, 0))));
  assert_status(test_status, TF_INVALID_ARGUMENT, "element 1 of indices is 3", "[0, 3)");
  TFE_Op *gather = OP("ResourceGatherNd", shared(variable), INTS(2));
  TFE_OpSetAttrType(gather, "dtype", TF_FLOAT);
  assert_true(test_take_float(test_run(gather)) == 33);
  TFE_TensorHandle *after = read_floats(variable);
  assert_floats(before, 1, 2, 3);
  assert_floats(after, 6, 8, 33);
  TFE_DeleteTensorHandle(before);
  TFE_DeleteTensorHandle(after);
  TFE_DeleteTensorHandle(variable);
}

static void a_variable_changes_wholly_or_not_at_all(void **state UNUSED) {
  check_variable_on(TEST_CPU);
}

static void so_does_one_on_a_gpu(void **state UNUSED) {
  TFE_Context *with_gpu = test_gpu_context(), *usual = context;
  context = with_gpu;
  check_variable_on(TEST_GPU);
  context = usual;
  TFE_DeleteContext(with_gpu);
}

static void check_result(TFE_Op *op, const float *expected, int64_t count) {
  TFE_TensorHandle *result = test_run(op);
  assert_handle(result, TF_FLOAT, &count, 1, expected);
  TFE_DeleteTensorHandle(result);
}

static void extrema_keep_nan_and_infinity(void **state UNUSED) {
  check_result(
      OP("UnsortedSegmentMax", FLOATS(NAN, 1, 1, NAN, -INFINITY), INTS(0, 0, 1, 1, 2), INT(4)),
      (const float[]){NAN, NAN, -INFINITY, -0x1.fffffep127F}, 4);
  check_result(OP("SegmentMin", FLOATS(NAN, 1, INFINITY), INTS(0, 0, 2)),
               (const float[]){NAN, 0, INFINITY}, 3);
}

static void stitching_zeroes_gaps_and_lets_the_last_win(void **state UNUSED) {
  TFE_Op *op = OP("DynamicStitch", INTS(3, 0), INTS(0), FLOATS(1, 2), FLOATS(3));
  TFE_OpSetAttrInt(op, "N", 2);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  check_result(op, (const float[]){3, 0, 0, 1}, 4);
}

/* If they shared a slot of the hash table, this would take quadratic time. */
static void every_nan_is_unique(void **state UNUSED) {
  enum { COUNT = 500000 };
  TFE_TensorHandle *x = ZEROS(TF_FLOAT, COUNT);
  for (int i = 0; i < COUNT; i++) ((float *)data_of(x))[i] = NAN;
  TFE_TensorHandle *y = test_run(OP("Unique", x));
  assert_int_equal(y->tensor.count, COUNT);
  TFE_DeleteTensorHandle(y);
}

/* TensorFlow stops at a rank of 5 to 8. */
static void any_rank_will_do(void **state UNUSED) {
  enum { RANK = 100 };
  int64_t dims[RANK], last[RANK] = {[0] = 1, [RANK - 1] = 1};
  int32_t paddings[RANK][2] = {{1, 0}};
  for (int i = 0; i < RANK; i++) dims[i] = last[i] + 1;
  TFE_TensorHandle *x = test_handle(TF_FLOAT, dims, RANK, (const float[]){0, 0, 0, 4});
  TFE_TensorHandle *where = test_run(OP("Where", shared(x)));
  assert_handle(where, TF_INT64, DIMS(1, RANK), last);
  check_result(OP("GatherNd", shared(x), where), (const float[]){4}, 1);
  TFE_Op *op = OP("MirrorPad", x, test_handle(TF_INT32, DIMS(RANK, 2), paddings));
  TFE_OpSetAttrString(op, "mode", "REFLECT", 7);
  check_result(OP("Reshape", test_run(op), INTS(-1)), (const float[]){0, 4, 0, 0, 0, 4}, 6);
}

static void absurd_sizes_are_refused(void **state UNUSED) {
  enum { BIG = INT32_MAX };
  TFE_TensorHandle *huge = test_handle(TF_INT64, SCALAR, &(int64_t){INT64_MAX / 8});
  TFE_Op *ops[] = {
      OP("ScatterNd", ZEROS(TF_INT32, 1, 3), FLOATS(1), INTS(BIG, BIG, BIG)),
      OP("UnsortedSegmentSum", FLOATS(1), INTS(0), shared(huge)),
      OP("SegmentSum", FLOATS(1), test_handle(TF_INT64, DIMS(1), &(int64_t){INT64_MAX})),
      OP("DenseBincount", ZEROS(TF_INT64, 9, 1), huge, ZEROS(TF_FLOAT, 0)),
      OP("MatrixDiagV3", FLOATS(1), INT(BIG), INT(-1), INT(-1), test_float(0)),
      OP("SpaceToBatchND", ZEROS(TF_FLOAT, 1, 0, 0, 0), INTS(BIG, BIG, BIG), ZEROS(TF_INT32, 3, 2)),
  };
  for (size_t i = 0; i < COUNT_OF(ops); i++) {
    assert_null(test_try(ops[i]));
    TF_Code code = TF_GetCode(test_status);
    assert_true(code == TF_INVALID_ARGUMENT || code == TF_RESOURCE_EXHAUSTED);
  }
}

/* Inputs that are too large for a thread's free lists, so that every allocation can fail. */

enum { MANY = 3000 };

static TFE_TensorHandle *counting(void) {
  TFE_TensorHandle *x = ZEROS(TF_INT32, MANY);
  for (int i = 0; i < MANY; i++) ((int32_t *)data_of(x))[i] = i;
  return x;
}

static TFE_TensorHandle *long_strings(void) {
  const char *text = "too long to be kept inside a TF_TString";
  return test_handle(TF_STRING, DIMS(2), (const char *[]){text, text + 1});
}

static TFE_Op *unique(void) { return OP("UniqueWithCounts", counting()); }
static TFE_Op *list_diff(void) { return OP("ListDiff", long_strings(), ZEROS(TF_STRING, MANY)); }
static TFE_Op *where(void) { return OP("Where", ZEROS(TF_BOOL, 100, MANY)); }
static TFE_Op *nth_element(void) { return OP("NthElement", counting(), INT(5)); }
static TFE_Op *wide_mean(void) { return OP("SegmentMean", ZEROS(TF_HALF, MANY), counting()); }

static TFE_Op *bincount(void) {
  return OP("DenseBincount", ZEROS(TF_INT32, 2, MANY), INT(MANY), ZEROS(TF_FLOAT, 2, MANY));
}

static TFE_Op *joined_strings(void) {
  return OP("ScatterNd", ZEROS(TF_INT32, 2, 1), long_strings(), INTS(3));
}

static TFE_Op *assigned_strings(void) {
  return OP("TensorScatterUpdate", long_strings(), ZEROS(TF_INT32, 2, 1), long_strings());
}

static TFE_Op *ignoring_gather(void) {
  TFE_Op *op = OP("GatherNd", ZEROS(TF_FLOAT, 1, 1), ZEROS(TF_INT32, MANY, 2));
  TFE_OpSetAttrString(op, "bad_indices_policy", "IGNORE", 6);
  return op;
}

static TFE_Op *partition(void) {
  TFE_Op *op = OP("DynamicPartition", long_strings(), INTS(1, 0));
  TFE_OpSetAttrInt(op, "num_partitions", 2);
  return op;
}

static const struct allocating_row {
  const char *name;
  TFE_Op *(*make)(void);
} allocating_rows[] = {
    {"UniqueWithCounts", unique},
    {"ListDiff", list_diff},
    {"Where", where},
    {"NthElement", nth_element},
    {"SegmentMean", wide_mean},
    {"DenseBincount", bincount},
    {"ScatterNd", joined_strings},
    {"TensorScatterUpdate", assigned_strings},
    {"GatherNd", ignoring_gather},
    {"DynamicPartition", partition},
};

static TFE_Op *make_row(const void *row) { return ((const struct allocating_row *)row)->make(); }

static void survives_without_memory(void **state) {
  assert_true(test_fail_each_allocation_of_op(make_row, *state) > 0);
}

int main(void) {
  test_heap_install();
  context = test_context(1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_update_reuses_only_a_spent_input),
      cmocka_unit_test(a_variable_changes_wholly_or_not_at_all),
      cmocka_unit_test(extrema_keep_nan_and_infinity),
      cmocka_unit_test(stitching_zeroes_gaps_and_lets_the_last_win),
      cmocka_unit_test(every_nan_is_unique),
      cmocka_unit_test(any_rank_will_do),
      cmocka_unit_test(absurd_sizes_are_refused),
  };
  const struct CMUnitTest gpu_tests[] = {cmocka_unit_test(so_does_one_on_a_gpu)};
  int failures = cmocka_run_group_tests(tests, NULL, NULL) +
                 test_run_rows(allocating_rows, survives_without_memory) +
                 cmocka_run_group_tests(gpu_tests, NULL, NULL);
  TFE_DeleteContext(context);
  return failures;
}
