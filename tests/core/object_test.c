/* Objects in resource and variant tensors, with a type of the test's own. */
#include "core/tensor.h"
#include "proto/tensor.h"
#include "runtime/eager/handle.h"
#include "tests/support/testing.h"

typedef struct token {
  int64_t number;
} token;

static int destroyed;

static void destroy_token(void *fields UNUSED) { destroyed++; }

static const object_type token_type = {"token", sizeof(token), destroy_token, NULL};

static TFE_TensorHandle *new_token(TF_DataType dtype) {
  TF_Tensor tensor;
  token *made = tensor_init_object(&tensor, dtype, &token_type, "label", 5, test_status);
  made->number = 7;
  TFE_TensorHandle *handle = TFE_NewTensorHandle(&tensor, test_status);
  tensor_clear(&tensor);
  destroyed = 0;
  return handle;
}

/* An op whose inputs are spelled by `form`: x is a matrix of one element, s a scalar with the same,
 * X a list of two x, b a bool and a digit an entry of `integers`. */
static const struct move {
  const char *op, *form, *int_attr;
} moves[] = {
    {"Identity", "x", NULL},      {"Reshape", "x2", NULL},   {"ExpandDims", "x0", NULL},
    {"Pack", "X", NULL},          {"Unpack", "x", "num"},    {"ConcatV2", "X0", NULL},
    {"Split", "0x", "num_split"}, {"Slice", "x12", NULL},    {"StridedSlice", "x122", NULL},
    {"GatherV2", "x10", NULL},    {"Fill", "3s", NULL},      {"Tile", "x3", NULL},
    {"BroadcastTo", "x3", NULL},  {"Transpose", "x4", NULL}, {"SelectV2", "bxs", NULL},
    {"PadV2", "x5s", NULL},       {"OneHot", "16ss", NULL},
};

static TFE_TensorHandle *integers(char digit) {
  static const int32_t values[][4] = {{0}, {0, 0}, {1, 1}, {3, 2}, {1, 0}, {1, 0, 0, 2}, {2}};
  const int32_t *data = values[digit - '0'];
  if (digit == '0' || digit == '6') return test_handle(TF_INT32, SCALAR, data);
  return digit == '5' ? test_handle(TF_INT32, DIMS(2, 2), data)
                      : test_handle(TF_INT32, DIMS(2), data);
}

static TFE_TensorHandle *run_move(TFE_Context *ctx, const struct move *row, TF_DataType dtype) {
  TFE_TensorHandle *scalar = new_token(dtype), *dims = integers('2');
  TFE_TensorHandle *matrix = test_run(test_op(ctx, "Reshape", scalar, dims));
  TFE_Op *op = test_op(ctx, row->op);
  for (const char *at = row->form; *at; at++) {
    TFE_TensorHandle *made = NULL;
    if (*at == 'b') made = test_handle(TF_BOOL, DIMS(2), (bool[]){true, false});
    if (*at <= '9') made = integers(*at);
    if (*at == 'X')
      TFE_OpAddInputList(op, (TFE_TensorHandle *[]){matrix, matrix}, 2, test_status);
    else
      TFE_OpAddInput(op, made ? made : *at == 'x' ? matrix : scalar, test_status);
    TFE_DeleteTensorHandle(made);
  }
  if (row->int_attr) TFE_OpSetAttrInt(op, row->int_attr, 1);
  TFE_DeleteTensorHandle(scalar);
  TFE_DeleteTensorHandle(dims);
  TFE_DeleteTensorHandle(matrix);
  return test_run(op);
}

static void every_element_holds_the_object(void **state) {
  TFE_Context *ctx = test_context(1);
  for (TF_DataType dtype = TF_RESOURCE; dtype <= TF_VARIANT; dtype++) {
    TFE_TensorHandle *result = run_move(ctx, *state, dtype);
    assert_true(result->tensor.count > 0);
    for (int64_t i = 0; i < result->tensor.count; i++) {
      const token *found = object_in((TF_TString *)tensor_data(&result->tensor) + i, &token_type);
      assert_true(found && found->number == 7);
    }
    assert_int_equal(destroyed, 0);
    TFE_DeleteTensorHandle(result);
    assert_int_equal(destroyed, 1);
  }
  TFE_DeleteContext(ctx);
}

static void a_user_sees_the_label_and_may_overwrite_it(void **state UNUSED) {
  TFE_TensorHandle *handle = new_token(TF_VARIANT);
  TF_TString *element = TFE_TensorHandleDevicePointer(handle, test_status);
  assert_int_equal(TF_StringGetSize(element), 5);
  assert_string_equal(TF_StringGetDataPointer(element), "label");
  assert_null(object_in(element, &(object_type){0}));
  TF_StringCopy(element, TF_StringGetDataPointer(element), 3);
  assert_int_equal(destroyed, 1);
  assert_string_equal(TF_StringGetDataPointer(element), "lab");
  TFE_DeleteTensorHandle(handle);
  assert_int_equal(destroyed, 1);
}

/* TensorFlow's inline code sets the first two words of a view, and leaves the third. */
static void a_view_with_a_stale_seal_holds_no_object(void **state UNUSED) {
  TFE_TensorHandle *handle = new_token(TF_VARIANT);
  object_element stale = *(object_element *)tensor_data(&handle->tensor);
  stale.label = "other";
  assert_null(object_header_in((TF_TString *)&stale));
  TFE_DeleteTensorHandle(handle);
}

static void an_object_without_a_serializer_is_sent_as_its_label(void **state UNUSED) {
  TFE_TensorHandle *handle = new_token(TF_RESOURCE);
  attr_value sent;
  TF_Tensor received;
  assert_int_equal(proto_tensor_to_attr(&handle->tensor, &sent, NULL), TF_OK);
  assert_int_equal(proto_decode_tensor(attr_bytes(sent), attr_length(sent), &received, NULL),
                   TF_OK);
  assert_string_equal(TF_StringGetDataPointer(tensor_data(&received)), "label");
  assert_null(object_header_in(tensor_data(&received)));
  attr_release(sent);
  tensor_clear(&received);
  TFE_DeleteTensorHandle(handle);
}

static void a_variable_op_names_the_type_that_it_was_given(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  TFE_TensorHandle *handle = new_token(TF_RESOURCE);
  assert_null(test_try(test_op(ctx, "VarIsInitializedOp", handle)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "is a token, not a variable");
  TFE_DeleteTensorHandle(handle);
  TFE_DeleteContext(ctx);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_user_sees_the_label_and_may_overwrite_it),
      cmocka_unit_test(a_view_with_a_stale_seal_holds_no_object),
      cmocka_unit_test(an_object_without_a_serializer_is_sent_as_its_label),
      cmocka_unit_test(a_variable_op_names_the_type_that_it_was_given),
  };
  return cmocka_run_group_tests(tests, NULL, NULL) +
         test_run_rows(moves, every_element_holds_the_object);
}
