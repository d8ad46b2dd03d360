/* What a comparison with TensorFlow cannot show of the sparse, ragged and parsing ops: sizes that
 * no memory holds, input that TensorFlow misreads, and a lack of memory. */
#include <string.h>

#include "tests/support/heap.h"

#define HUGE_SIZE (INT64_C(1) << 50)

static TFE_Context *ctx;

static TFE_Op *add(TFE_Op *op, TFE_TensorHandle *input) {
  TFE_OpAddInput(op, input, test_status);
  assert_ok(test_status);
  TFE_DeleteTensorHandle(input);
  return op;
}

#define ARRAY(T, ...) DIMS(COUNT_OF(((T[]){__VA_ARGS__}))), ((T[]){__VA_ARGS__})
#define LONGS(...) test_handle(TF_INT64, ARRAY(int64_t, __VA_ARGS__))
#define REALS(...) test_handle(TF_FLOAT, ARRAY(float, __VA_ARGS__))
#define LONG(value) test_handle(TF_INT64, SCALAR, &(int64_t){value})
#define WORD(value) test_handle(TF_STRING, SCALAR, (const char *[]){value})
#define NO_WORDS test_handle(TF_STRING, DIMS(0), NULL)

/* An op whose first inputs are a sparse matrix with the values 1 and 2 in the given rows. */
static TFE_Op *on_matrix(const char *name, int64_t first, int64_t second, int64_t rows) {
  TFE_Op *op = test_op(ctx, name);
  TFE_OpSetAttrInt(op, "N", 1);
  TFE_OpSetAttrTypeList(op, "sparse_types", (TF_DataType[]){TF_INT64}, 1);
  TFE_OpSetAttrTypeList(op, "dense_types", NULL, 0);
  add(op, test_handle(TF_INT64, DIMS(2, 2), (int64_t[]){first, 1, second, 0}));
  add(op, strstr(name, "Cross") ? LONGS(1, 2) : REALS(1, 2));
  return add(op, LONGS(rows, 2));
}

static TFE_Op *padded(int64_t first_id, int64_t rows, int64_t wanted_rows) {
  TFE_Op *op = test_op(ctx, "RaggedTensorToTensor");
  TFE_OpSetAttrInt(op, "num_row_partition_tensors", 2);
  TFE_OpSetAttrType(op, "Tindex", TF_INT64);
  TFE_OpSetAttrStringList(op, "row_partition_types",
                          (const void *[]){"FIRST_DIM_SIZE", "VALUE_ROWIDS"}, (size_t[]){14, 12},
                          2);
  add(add(add(op, LONGS(wanted_rows, -1)), REALS(1, 2)), test_float(9));
  return add(add(op, LONG(rows)), LONGS(first_id, 1));
}

/* Asks for the dense int64 feature "x" of the first `size` bytes. */
static TFE_Op *parsed(const char *example, size_t size, int64_t count) {
  TFE_Op *op = test_op(ctx, "ParseExampleV2");
  TF_Tensor *bytes = test_tensor(TF_STRING, SCALAR, (const char *[]){""});
  TF_StringAssignView(TF_TensorData(bytes), example, size);
  add(op, TFE_NewTensorHandle(bytes, test_status));
  TF_DeleteTensor(bytes);
  add(add(add(add(add(op, WORD("first")), NO_WORDS), WORD("x")), NO_WORDS),
      test_handle(TF_INT64, DIMS(0), NULL));
  TFE_OpSetAttrInt(op, "num_sparse", 0);
  TFE_OpSetAttrTypeList(op, "Tdense", (TF_DataType[]){TF_INT64}, 1);
  TFE_OpSetAttrShapeList(op, "dense_shapes", (const int64_t *[]){&count}, (int[]){1}, 1,
                         test_status);
  TFE_OpSetAttrTypeList(op, "sparse_types", NULL, 0);
  TFE_OpSetAttrTypeList(op, "ragged_value_types", NULL, 0);
  TFE_OpSetAttrTypeList(op, "ragged_split_types", NULL, 0);
  return op;
}

/* x is 1, 2 and 3, in two packed runs and one value alone. */
static const char example[] =
    "\x0a\x11\x0a\x0f\x0a\x01x\x12\x0a\x1a\x08\x0a\x01\x01\x0a\x01\x02\x08\x03";
enum { EXAMPLE_SIZE = sizeof example - 1 };

#define assert_refused(op, code, ...)              \
  do {                                             \
    assert_null(test_try(op));                     \
    assert_status(test_status, code, __VA_ARGS__); \
  } while (0)

#define assert_gives(op, ...)                \
  do {                                       \
    TFE_TensorHandle *result = test_run(op); \
    assert_handle(result, __VA_ARGS__);      \
    TFE_DeleteTensorHandle(result);          \
  } while (0)

static void declared_sizes_take_no_memory_and_no_time(void **state UNUSED) {
  assert_gives(padded(1, 2, 2), TF_FLOAT, DIMS(2, 2), ((float[]){9, 9, 1, 2}));
  test_heap_take_largest();
  assert_gives(padded(1, HUGE_SIZE, 2), TF_FLOAT, DIMS(2, 2), ((float[]){9, 9, 1, 2}));
  assert_gives(add(on_matrix("SparseCrossV2", 3, HUGE_SIZE - 1, HUGE_SIZE), WORD("")), TF_INT64,
               DIMS(2, 2), ((int64_t[]){3, 0, HUGE_SIZE - 1, 0}));
  assert_gives(add(on_matrix("SparseReduceSum", 3, HUGE_SIZE - 1, HUGE_SIZE),
                   test_handle(TF_INT32, SCALAR, NULL)),
               TF_FLOAT, DIMS(2), ((float[]){2, 1}));
  assert_refused(parsed(example, EXAMPLE_SIZE, HUGE_SIZE), TF_INVALID_ARGUMENT, "has 3 values");
  assert_refused(padded(-1, HUGE_SIZE, -1), TF_INVALID_ARGUMENT, "row -1");
  TFE_Op *op =
      add(test_op(ctx, "ParseTensor"), WORD("\x08\x01\x12\x08\x12\x06\x08\x80\x80\x80\x80\x04"));
  TFE_OpSetAttrType(op, "out_type", TF_FLOAT);
  assert_refused(op, TF_INVALID_ARGUMENT, "declares the shape [1073741824]");
  assert_true(test_heap_take_largest() < 1 << 20);
}

static void a_result_that_no_memory_holds_is_refused(void **state UNUSED) {
  assert_refused(padded(1, HUGE_SIZE, -1), TF_RESOURCE_EXHAUSTED, "memory");
  assert_refused(padded(1, INT64_MAX, -1), TF_INVALID_ARGUMENT, "elements");
  assert_refused(add(on_matrix("SparseFillEmptyRows", 0, 1, HUGE_SIZE), test_float(0)),
                 TF_RESOURCE_EXHAUSTED, "memory");
  assert_refused(
      add(add(add(test_op(ctx, "SparseSegmentSum"), REALS(1)), LONGS(0)), LONGS(HUGE_SIZE)),
      TF_RESOURCE_EXHAUSTED, "memory");
}

static void entries_out_of_order_are_not_lost(void **state UNUSED) {
  assert_refused(add(on_matrix("SparseCrossV2", 1, 0, 2), WORD("")), TF_INVALID_ARGUMENT,
                 "entry 1 of a sparse column is in row 0, but must be in [1, 2)");
  assert_refused(padded(2, 3, -1), TF_INVALID_ARGUMENT, "row 1, which must be in [2, 3)");
  TFE_TensorHandle *weights = test_run(on_matrix("SparseSoftmax", 0, 0, 1));
  assert_float_equal(test_take_float(weights), 0.268941F, 1e-6F);
}

static void an_integer_division_never_traps(void **state UNUSED) {
  for (int64_t divisor = -1; divisor <= 0; divisor++) {
    TFE_Op *op = add(test_op(ctx, "SparseDenseCwiseDiv"), test_handle(TF_INT64, DIMS(1, 1), NULL));
    add(add(add(op, LONGS(INT64_MIN)), LONGS(1)), LONG(divisor));
    if (divisor)
      assert_gives(op, TF_INT64, DIMS(1), &(int64_t){INT64_MIN});
    else
      assert_refused(op, TF_INVALID_ARGUMENT, "element 0 of dense is 0");
  }
}

static void an_example_is_read_whole_or_refused(void **state UNUSED) {
  assert_gives(parsed(example, EXAMPLE_SIZE, 3), TF_INT64, DIMS(3), ((int64_t[]){1, 2, 3}));
  assert_refused(parsed(example, 0, 3), TF_INVALID_ARGUMENT,
                 "example 0, named 'first': the feature 'x' is missing");
  for (size_t size = 1; size < EXAMPLE_SIZE; size++)
    assert_refused(parsed(example, size, 3), TF_INVALID_ARGUMENT, "cut off");
}

static TFE_Op *make_op(const void *arg) {
  const char *name = arg;
  if (strcmp(name, "ParseExampleV2") == 0) return parsed(example, EXAMPLE_SIZE, 3);
  if (strcmp(name, "RaggedTensorToTensor") == 0) return padded(0, 2, -1);
  if (strncmp(name, "Ragged", strlen("Ragged")) == 0) {
    TFE_Op *op = test_op(ctx, name);
    TFE_TensorHandle *splits[] = {LONGS(0, 1, 2), LONGS(0, 0, 2)};
    TFE_OpAddInputList(op, splits, 2, test_status);
    for (int i = 0; i < 2; i++) TFE_DeleteTensorHandle(splits[i]);
    TFE_OpSetAttrBool(op, "batched_input", true);
    TFE_OpSetAttrInt(op, "OUTPUT_RAGGED_RANK", 2);
    add(op, REALS(1, 2));
    return strstr(name, "Gather") ? add(op, LONGS(1, 0)) : op;
  }
  TFE_Op *op = on_matrix(name, 1, 1, 3);
  if (strstr(name, "MatMul")) {
    TFE_OpSetAttrBool(op, "adjoint_b", true);
    return add(op, test_handle(TF_FLOAT, DIMS(3, 2), NULL));
  }
  if (strstr(name, "Reduce")) return add(op, test_handle(TF_INT32, SCALAR, NULL));
  if (strstr(name, "Cross")) return add(op, WORD(""));
  return strstr(name, "Fill") ? add(op, test_float(0)) : op;
}

static void it_survives_a_lack_of_memory(void **state) {
  assert_true(test_fail_each_allocation_of_op(make_op, *(const char **)*state) > 0);
}

int main(void) {
  static const char *const names[] = {
      "ParseExampleV2",          "RaggedTensorToTensor", "RaggedTensorToVariant", "RaggedGather",
      "SparseReorder",           "SparseFillEmptyRows",  "SparseReduceSumSparse", "SparseSoftmax",
      "SparseTensorDenseMatMul", "SparseCrossV2"};
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(declared_sizes_take_no_memory_and_no_time),
      cmocka_unit_test(a_result_that_no_memory_holds_is_refused),
      cmocka_unit_test(entries_out_of_order_are_not_lost),
      cmocka_unit_test(an_integer_division_never_traps),
      cmocka_unit_test(an_example_is_read_whole_or_refused),
  };
  test_heap_install();
  ctx = test_context(1);
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  failures += test_run_rows(names, it_survives_a_lack_of_memory);
  TFE_DeleteContext(ctx);
  return failures;
}
