/* The array ops' kernels: known values, strings, shared storage, large sizes and refusals. */
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/eager/handle.h"
#include "tests/support/testing.h"

static TFE_Context *context;

/* A tensor of small integers: the given ones, or else 1, 2, 3... */
typedef struct values {
  const int64_t *dims;
  int rank;
  const int64_t *elements;
  bool is_data; /* of the dtype under test, rather than an index */
  bool is_given;
} values;

#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define COUNTING(...) \
  { DIMS(__VA_ARGS__), NULL, true, true }
#define DATA(dims, ...) \
  { dims, LIST(__VA_ARGS__), true, true }
#define INTS(dims, ...) \
  { dims, LIST(__VA_ARGS__), false, true }
#define VECTOR(...) \
  { LIST(COUNT_OF(LIST(__VA_ARGS__))), 1, LIST(__VA_ARGS__), false, true }
#define INT(value) \
  { SCALAR, LIST(value), false, true }
#define CALL(...) \
  { .op = __VA_ARGS__ }

enum { MAX_ELEMENTS = 64, MAX_TENSORS = 4, BIG = INT32_MAX };

typedef struct call {
  const char *op;
  values inputs[MAX_TENSORS];
  struct {
    const char *name;
    int64_t value;
  } attrs[4];
} call;

/* As a string, 0 is empty, and the others are too long to be kept inside a TF_TString. */
static const char *string_for(int64_t number) {
  static const char dots[] =
      "........................................................................";
  return number ? dots + sizeof dots - 25 - number : "";
}

static TFE_TensorHandle *new_handle(values given, TF_DataType dtype) {
  union {
    int32_t int32s[MAX_ELEMENTS];
    int8_t int8s[MAX_ELEMENTS];
    double doubles[MAX_ELEMENTS];
    const char *strings[MAX_ELEMENTS];
  } data;
  int64_t count;
  assert_int_equal(shape_count((shape){given.rank, given.dims}, &count, NULL), TF_OK);
  if (!given.is_data) dtype = TF_INT32;
  for (int64_t i = 0; i < count; i++) {
    int64_t number = given.elements ? given.elements[i] : i + 1;
    if (dtype == TF_INT32) data.int32s[i] = (int32_t)number;
    if (dtype == TF_INT8) data.int8s[i] = (int8_t)number;
    if (dtype == TF_DOUBLE) data.doubles[i] = (double)number;
    if (dtype == TF_STRING) data.strings[i] = string_for(number);
  }
  return test_handle(dtype, given.dims, given.rank, &data);
}

static TFE_Op *new_call(const call *self, TF_DataType dtype) {
  TFE_Op *op = test_op(context, self->op);
  TFE_TensorHandle *inputs[MAX_TENSORS];
  int count = 0;
  for (; count < MAX_TENSORS && self->inputs[count].is_given; count++)
    inputs[count] = new_handle(self->inputs[count], dtype);
  int listed = strcmp(self->op, "ConcatV2") == 0 ? count - 1 : strcmp(self->op, "Pack") ? 0 : count;
  if (listed) TFE_OpAddInputList(op, inputs, listed, test_status);
  for (int i = listed; i < count; i++) TFE_OpAddInput(op, inputs[i], test_status);
  for (int i = 0; i < count; i++) TFE_DeleteTensorHandle(inputs[i]);
  for (size_t i = 0; i < COUNT_OF(self->attrs) && self->attrs[i].name; i++)
    TFE_OpSetAttrInt(op, self->attrs[i].name, self->attrs[i].value);
  return op;
}

static void check_same(TFE_TensorHandle *got, TFE_TensorHandle *want) {
  const TF_Tensor *a = &got->tensor, *b = &want->tensor;
  assert_int_equal(a->dtype, b->dtype);
  assert_string_equal(SHAPE_STRING(tensor_shape(a)), SHAPE_STRING(tensor_shape(b)));
  const TF_TString *strings[] = {tensor_data(a), tensor_data(b)};
  if (a->dtype != TF_STRING) assert_memory_equal(tensor_data(a), tensor_data(b), tensor_bytes(a));
  for (int64_t i = 0; a->dtype == TF_STRING && i < a->count; i++)
    assert_int_equal(TF_StringGetSize(&strings[0][i]), TF_StringGetSize(&strings[1][i]));
  TFE_DeleteTensorHandle(got);
  TFE_DeleteTensorHandle(want);
}

static const struct result_row {
  const char *name;
  call call;
  values outputs[MAX_TENSORS];
} result_rows[] = {
    {"Size", CALL("Size", .inputs = {COUNTING(2, 3)}), {INT(6)}},
    {"Rank", CALL("Rank", .inputs = {COUNTING(2, 3)}), {INT(2)}},
    {"StopGradient", CALL("StopGradient", .inputs = {COUNTING(2)}), {COUNTING(2)}},
    {"Reshape works out -1",
     CALL("Reshape", .inputs = {COUNTING(2, 3), VECTOR(-1, 2)}),
     {COUNTING(3, 2)}},
    {"Reshape of nothing",
     CALL("Reshape", .inputs = {COUNTING(0, 6), VECTOR(0, -1, 2)}),
     {COUNTING(0, 3, 2)}},
    {"Squeeze", CALL("Squeeze", .inputs = {COUNTING(1, 2, 1)}), {COUNTING(2)}},
    {"ExpandDims at the end",
     CALL("ExpandDims", .inputs = {COUNTING(2), INT(-1)}),
     {COUNTING(2, 1)}},
    {"Fill", CALL("Fill", .inputs = {VECTOR(1, 3), DATA(SCALAR, 7)}), {DATA(DIMS(1, 3), 7, 7, 7)}},
    {"ZerosLike", CALL("ZerosLike", .inputs = {COUNTING(2)}), {DATA(DIMS(2), 0, 0)}},
    {"Range downwards", CALL("Range", .inputs = {INT(5), INT(-2), INT(-3)}), {VECTOR(5, 2, -1)}},
    {"Range across all of int32",
     CALL("Range", .inputs = {INT(-BIG), INT(BIG), INT(BIG)}),
     {VECTOR(-BIG, 0)}},
    {"Transpose with negative axes",
     CALL("Transpose", .inputs = {COUNTING(2, 3), VECTOR(-1, -2)}),
     {DATA(DIMS(3, 2), 1, 4, 2, 5, 3, 6)}},
    {"Transpose of rank 9",
     CALL("Transpose",
          .inputs = {COUNTING(2, 1, 1, 1, 2, 1, 1, 1, 2), VECTOR(8, 7, 6, 5, 4, 3, 2, 1, 0)}),
     {DATA(DIMS(2, 1, 1, 1, 2, 1, 1, 1, 2), 1, 5, 3, 7, 2, 6, 4, 8)}},
    {"ConcatV2 around an empty value",
     CALL("ConcatV2", .inputs = {COUNTING(2, 2), COUNTING(2, 0), COUNTING(2, 1), INT(-1)}),
     {DATA(DIMS(2, 3), 1, 2, 1, 3, 4, 2)}},
    {"Pack",
     CALL("Pack", .inputs = {COUNTING(2), DATA(DIMS(2), 8, 9)}, .attrs = {{"axis", 1}}),
     {DATA(DIMS(2, 2), 1, 8, 2, 9)}},
    {"Split",
     CALL("Split", .inputs = {INT(1), COUNTING(2, 2)}, .attrs = {{"num_split", 2}}),
     {DATA(DIMS(2, 1), 1, 3), DATA(DIMS(2, 1), 2, 4)}},
    {"SplitV works out -1",
     CALL("SplitV", .inputs = {COUNTING(4), VECTOR(1, -1, 0), INT(0)}, .attrs = {{"num_split", 3}}),
     {COUNTING(1), DATA(DIMS(3), 2, 3, 4), COUNTING(0)}},
    {"Unpack",
     CALL("Unpack", .inputs = {COUNTING(2, 2)}, .attrs = {{"num", 2}, {"axis", -1}}),
     {DATA(DIMS(2), 1, 3), DATA(DIMS(2), 2, 4)}},
    {"Slice",
     CALL("Slice", .inputs = {COUNTING(3, 3), VECTOR(1, 1), VECTOR(-1, 1)}),
     {DATA(DIMS(2, 1), 5, 8)}},
    {"x[::-1, 1::2]",
     CALL("StridedSlice", .inputs = {COUNTING(2, 4), VECTOR(0, 1), VECTOR(0, 0), VECTOR(-1, 2)},
          .attrs = {{"begin_mask", 1}, {"end_mask", 3}}),
     {DATA(DIMS(2, 2), 6, 8, 2, 4)}},
    {"x[None, ..., -1]",
     CALL("StridedSlice",
          .inputs = {COUNTING(2, 1, 3), VECTOR(0, 0, -1), VECTOR(0, 0, 0), VECTOR(1, 1, 1)},
          .attrs = {{"new_axis_mask", 1}, {"ellipsis_mask", 2}, {"shrink_axis_mask", 4}}),
     {DATA(DIMS(1, 2, 1), 3, 6)}},
    {"x[big:-big:-big]",
     CALL("StridedSlice", .inputs = {COUNTING(3), VECTOR(BIG), VECTOR(-BIG), VECTOR(-BIG)}),
     {DATA(DIMS(1), 3)}},
    {"Pad",
     CALL("Pad", .inputs = {COUNTING(1, 2), INTS(DIMS(2, 2), 1, 0, 1, 1)}),
     {DATA(DIMS(2, 4), 0, 0, 0, 0, 0, 1, 2, 0)}},
    {"PadV2 of nothing",
     CALL("PadV2", .inputs = {COUNTING(0), INTS(DIMS(1, 2), 1, 1), DATA(SCALAR, 9)}),
     {DATA(DIMS(2), 9, 9)}},
    {"Tile",
     CALL("Tile", .inputs = {COUNTING(2, 1), VECTOR(2, 2)}),
     {DATA(DIMS(4, 2), 1, 1, 2, 2, 1, 1, 2, 2)}},
    {"BroadcastTo",
     CALL("BroadcastTo", .inputs = {COUNTING(2, 1), VECTOR(2, 2, 2)}),
     {DATA(DIMS(2, 2, 2), 1, 1, 2, 2, 1, 1, 2, 2)}},
    {"GatherV2 of rows",
     CALL("GatherV2", .inputs = {COUNTING(3, 2), VECTOR(2, 0), INT(0)}),
     {DATA(DIMS(2, 2), 5, 6, 1, 2)}},
    {"GatherV2 in batches",
     CALL("GatherV2", .inputs = {COUNTING(2, 2, 3), INTS(DIMS(2, 1), 2, 0), INT(-1)},
          .attrs = {{"batch_dims", -1}}),
     {DATA(DIMS(2, 2, 1), 3, 6, 7, 10)}},
    {"OneHot skips what is out of range",
     CALL("OneHot", .inputs = {VECTOR(1, -1, 2), INT(2), DATA(SCALAR, 5), DATA(SCALAR, 3)},
          .attrs = {{"axis", 0}}),
     {DATA(DIMS(2, 3), 3, 3, 3, 5, 3, 3)}},
    {"MatrixBandPart of a tall matrix",
     CALL("MatrixBandPart", .inputs = {COUNTING(4, 2), INT(1), INT(0)}),
     {DATA(DIMS(4, 2), 1, 0, 3, 4, 0, 6, 0, 0)}},
};

static void test_result(void **state) {
  const struct result_row *row = *state;
  static const TF_DataType dtypes[] = {TF_INT8, TF_INT32, TF_DOUBLE, TF_STRING};
  for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
    TFE_Op *op = new_call(&row->call, dtypes[i]);
    TFE_TensorHandle *outputs[MAX_TENSORS];
    int count = MAX_TENSORS;
    TFE_Execute(op, outputs, &count, test_status);
    TFE_DeleteOp(op);
    assert_ok(test_status);
    assert_false(row->outputs[count].is_given);
    for (int k = 0; k < count; k++) check_same(outputs[k], new_handle(row->outputs[k], dtypes[i]));
  }
}

static const struct refusal_row {
  const char *phrase;
  call call;
} refusal_rows[] = {
    {"cannot reshape [2,3] to [4,?]", CALL("Reshape", .inputs = {COUNTING(2, 3), VECTOR(4, -1)})},
    {"only one size may be -1", CALL("Reshape", .inputs = {COUNTING(1), VECTOR(-1, -1)})},
    {"there are 2^63 elements", CALL("Reshape", .inputs = {COUNTING(1), VECTOR(BIG, BIG, BIG)})},
    {"has 2^63 elements", CALL("Fill", .inputs = {VECTOR(BIG, BIG, BIG), DATA(SCALAR, 1)})},
    {"2^63 elements or more", CALL("Tile", .inputs = {COUNTING(2, 2, 2), VECTOR(BIG, BIG, BIG)})},
    {"dims[1] is -1", CALL("Fill", .inputs = {VECTOR(2, -1), DATA(SCALAR, 1)})},
    {"dim is 2, but must be in [-2, 2)", CALL("ExpandDims", .inputs = {COUNTING(2), INT(2)})},
    {"delta must lead", CALL("Range", .inputs = {INT(0), INT(1), INT(0)})},
    {"perm has dimension 1 twice", CALL("Transpose", .inputs = {COUNTING(2, 2), VECTOR(1, -1)})},
    {"differ only along the axis",
     CALL("ConcatV2", .inputs = {COUNTING(2, 2), COUNTING(2, 3), INT(0)})},
    {"into 2 equal pieces",
     CALL("Split", .inputs = {INT(0), COUNTING(3)}, .attrs = {{"num_split", 2}})},
    {"add up to 5",
     CALL("SplitV", .inputs = {COUNTING(4), VECTOR(5, -1), INT(0)}, .attrs = {{"num_split", 2}})},
    {"num is 2", CALL("Unpack", .inputs = {COUNTING(3)}, .attrs = {{"num", 2}})},
    {"size[0] is 3", CALL("Slice", .inputs = {COUNTING(3), VECTOR(1), VECTOR(3)})},
    {"stride of dimension 0 is 0",
     CALL("StridedSlice", .inputs = {COUNTING(3), VECTOR(0), VECTOR(1), VECTOR(0)})},
    {"index 3 is outside",
     CALL("StridedSlice", .inputs = {COUNTING(3), VECTOR(3), VECTOR(4), VECTOR(1)},
          .attrs = {{"shrink_axis_mask", 1}})},
    {"neither may be negative", CALL("Pad", .inputs = {COUNTING(2), INTS(DIMS(1, 2), 1, -1)})},
    {"cannot broadcast [2] to [3]", CALL("BroadcastTo", .inputs = {COUNTING(2), VECTOR(3)})},
    {"element 1 of indices is -1",
     CALL("GatherV2", .inputs = {COUNTING(3), VECTOR(2, -1), INT(0)})},
    {"must be in [0, 0)", CALL("GatherV2", .inputs = {COUNTING(0), VECTOR(0), INT(0)})},
    {"num_upper is 3", CALL("MatrixBandPart", .inputs = {COUNTING(2, 2), INT(0), INT(3)})},
};

static void test_refusal(void **state) {
  const struct refusal_row *row = *state;
  assert_null(test_try(new_call(&row->call, TF_DOUBLE)));
  assert_status(test_status, TF_INVALID_ARGUMENT, row->call.op, row->phrase);
}

/* Runs an op on a handle that stays the caller's, and on indices. */
static TFE_TensorHandle *run_on(const char *name, TFE_TensorHandle *x, const values indices[3]) {
  TFE_Op *op = test_op(context, name, x);
  for (int i = 0; i < 3 && indices[i].is_given; i++) {
    TFE_TensorHandle *index = new_handle(indices[i], TF_INT32);
    TFE_OpAddInput(op, index, test_status);
    TFE_DeleteTensorHandle(index);
  }
  return test_run(op);
}

#define RUN_ON(name, x, ...) run_on(name, x, (const values[3]){__VA_ARGS__})

static void test_unchanged_bytes_are_shared(void **state UNUSED) {
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(4, 1, 3), NULL);
  TFE_TensorHandle *views[] = {
      RUN_ON("Reshape", x, VECTOR(12)),
      RUN_ON("Transpose", x, VECTOR(1, 0, 2)),
      RUN_ON("Slice", x, VECTOR(0, 0, 0), VECTOR(-1, 1, 3)),
      RUN_ON("Tile", x, VECTOR(1, 1, 1)),
      RUN_ON("BroadcastTo", x, VECTOR(1, 4, 1, 3)),
      RUN_ON("Pad", x, INTS(DIMS(3, 2), 0, 0, 0, 0, 0, 0)),
      RUN_ON("MatrixBandPart", x, INT(0), INT(-1)),
  };
  for (size_t i = 0; i < COUNT_OF(views); i++) {
    assert_ptr_equal(tensor_data(&views[i]->tensor), tensor_data(&x->tensor));
    TFE_DeleteTensorHandle(views[i]);
  }
  TFE_DeleteTensorHandle(x);
}

static TFE_TensorHandle *new_counting(int64_t rows, int64_t columns) {
  TFE_TensorHandle *x = test_handle(TF_INT32, DIMS(rows, columns), NULL);
  for (int32_t i = 0; i < rows * columns; i++) ((int32_t *)tensor_data(&x->tensor))[i] = i;
  return x;
}

/* Large enough for threads, which share the rows of one shape and the columns of the other. */
static void test_large_split_and_join(void **state UNUSED) {
  for (int64_t rows = 3; rows <= 3001; rows += 2998) {
    int64_t columns = 300000 / rows;
    TFE_TensorHandle *x = new_counting(rows, columns), *pieces[3];
    TFE_TensorHandle *sizes = test_handle(TF_INT8, DIMS(3), (int8_t[]){1, -1, 40});
    TFE_TensorHandle *axis = new_handle((values)INT(1), TF_INT32);
    TFE_Op *op = test_op(context, "SplitV", x, sizes, axis);
    TFE_OpSetAttrInt(op, "num_split", 3);
    TFE_Execute(op, pieces, &(int){3}, test_status);
    assert_ok(test_status);
    TFE_DeleteOp(op);
    op = test_op(context, "ConcatV2");
    TFE_OpAddInputList(op, pieces, 3, test_status);
    TFE_OpAddInput(op, axis, test_status);
    check_same(pieces[1], RUN_ON("Slice", x, VECTOR(0, 1), VECTOR(-1, columns - 41)));
    check_same(test_run(op), x);
    TFE_TensorHandle *rest[] = {pieces[0], pieces[2], sizes, axis};
    for (size_t i = 0; i < COUNT_OF(rest); i++) TFE_DeleteTensorHandle(rest[i]);
  }
}

static void test_large_gather_and_band(void **state UNUSED) {
  enum { SIDE = 401 };
  int64_t backwards[SIDE];
  for (int i = 0; i < SIDE; i++) backwards[i] = SIDE - 1 - i;
  TFE_TensorHandle *x = new_counting(SIDE, SIDE), *axis = new_handle((values)INT(1), TF_INT32);
  TFE_TensorHandle *indices = test_handle(TF_INT64, DIMS(SIDE), backwards);
  check_same(test_run(test_op(context, "GatherV2", x, indices, axis)),
             RUN_ON("StridedSlice", x, VECTOR(0, BIG), VECTOR(BIG, -BIG), VECTOR(1, -1)));

  /* With the caller's handle gone, the band is cut in place. */
  const int32_t *elements = tensor_data(&x->tensor);
  TFE_Op *op = test_op(context, "MatrixBandPart", x, axis, axis);
  TFE_DeleteTensorHandle(x);
  TFE_TensorHandle *band = test_run(op);
  assert_ptr_equal(tensor_data(&band->tensor), elements);
  for (int i = 0; i < SIDE * SIDE; i++)
    if (elements[i] != (abs(i / SIDE - i % SIDE) <= 1 ? i : 0)) fail_msg("element %d", i);
  TFE_DeleteTensorHandle(band);
  TFE_DeleteTensorHandle(indices);
  TFE_DeleteTensorHandle(axis);
}

static void unmap(void *data, size_t size, void *arg UNUSED) { munmap(data, size); }

/* Only the pages that are touched take memory. */
static void test_indexing_past_32_bits(void **state UNUSED) {
  enum { ROWS = 5, COLUMNS = 1 << 30 };
  size_t size = (size_t)ROWS * COLUMNS;
  int8_t *bytes =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_ptr_not_equal(bytes, MAP_FAILED);
  for (size_t row = 1; row <= ROWS; row++) bytes[row * COLUMNS - 1] = (int8_t)row;
  TF_Tensor *tensor = TF_NewTensor(TF_INT8, DIMS(ROWS, COLUMNS), bytes, size, unmap, NULL);
  TFE_TensorHandle *x = TFE_NewTensorHandle(tensor, test_status);
  TF_DeleteTensor(tensor);

  check_same(RUN_ON("Slice", x, VECTOR(0, COLUMNS - 1), VECTOR(-1, -1)),
             new_handle((values)COUNTING(ROWS, 1), TF_INT8));
  check_same(RUN_ON("StridedSlice", x, VECTOR(-1, -1), VECTOR(-BIG, BIG), VECTOR(-2, 1)),
             new_handle((values)DATA(DIMS(3, 1), 5, 3, 1), TF_INT8));
  check_same(RUN_ON("GatherV2", x, INT(COLUMNS - 1), INT(1)),
             new_handle((values)COUNTING(ROWS), TF_INT8));
  assert_null(test_try(test_op(context, "Size", x)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "does not fit int32");
  TFE_DeleteTensorHandle(x);
}

static void test_absurd_size_is_refused(void **state UNUSED) {
  call fill = CALL("Fill", .inputs = {VECTOR(BIG, BIG), DATA(SCALAR, 1)});
  assert_null(test_try(new_call(&fill, TF_INT8)));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "out of host memory");
  assert_null(test_try(new_call(&fill, TF_DOUBLE)));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "too large");
}

static TFE_Op *new_const(TF_DataType dtype) {
  TF_Tensor *value = test_tensor(TF_INT32, DIMS(2), (int32_t[]){1, 2});
  TFE_Op *op = test_op(context, "Const");
  TFE_OpSetAttrTensor(op, "value", value, test_status);
  TFE_OpSetAttrType(op, "dtype", dtype);
  TF_DeleteTensor(value);
  return op;
}

static void test_const_and_placeholder(void **state UNUSED) {
  check_same(test_run(new_const(TF_INT32)), new_handle((values)COUNTING(2), TF_INT32));
  assert_null(test_try(new_const(TF_FLOAT)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "tensor of int32, but dtype is float");
  TFE_Op *op = test_op(context, "Placeholder");
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  assert_null(test_try(op));
  assert_status(test_status, TF_INVALID_ARGUMENT, "must be fed");
}

static void test_ops_on_floats(void **state UNUSED) {
  TFE_TensorHandle *zero = test_float(0), *step = test_float(0.75F),
                   *endless = test_float(INFINITY);
  TFE_TensorHandle *one = test_run(test_op(context, "OnesLike", zero));
  check_same(test_run(test_op(context, "Range", zero, one, step)),
             test_handle(TF_FLOAT, DIMS(2), (float[]){0, 0.75F}));
  assert_null(test_try(test_op(context, "Range", zero, endless, step)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "2^63 elements");
  TFE_Op *op = test_op(context, "Bitcast", one);
  TFE_OpSetAttrType(op, "type", TF_UINT16);
  check_same(test_run(op), test_handle(TF_UINT16, DIMS(2), &(float){1}));
  TFE_TensorHandle *all[] = {zero, step, endless, one};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_unchanged_bytes_are_shared),
      cmocka_unit_test(test_large_split_and_join),
      cmocka_unit_test(test_large_gather_and_band),
      cmocka_unit_test(test_indexing_past_32_bits),
      cmocka_unit_test(test_absurd_size_is_refused),
      cmocka_unit_test(test_const_and_placeholder),
      cmocka_unit_test(test_ops_on_floats),
  };
  context = test_context(1);
  int failures = cmocka_run_group_tests(tests, NULL, NULL) +
                 test_run_rows(result_rows, test_result) +
                 test_run_rows(refusal_rows, test_refusal);
  TFE_DeleteContext(context);
  return failures;
}
