/* What tensor lists do beyond the transcript that they share with TensorFlow. */
#include "ops/list/list.h"
#include "ops/list/serial.h"
#include "proto/tensor.h"
#include "runtime/eager/handle.h"
#include "tests/support/gpu.h"
#include "tests/support/heap.h"
#include "tests/support/running.h"

static TFE_Context *ctx;
static TFE_TensorHandle *unknown, *zero, *first, *row, *rows; /* -1, 0, [0], [16] and [1, 16] */

static int set_up(void **state UNUSED) {
  ctx = test_context(1);
  unknown = test_handle(TF_INT32, SCALAR, &(int32_t){-1});
  zero = test_handle(TF_INT32, SCALAR, NULL);
  first = test_handle(TF_INT32, DIMS(1), NULL);
  row = test_handle(TF_FLOAT, DIMS(16), (float[16]){3});
  rows = test_handle(TF_FLOAT, DIMS(1, 16), (float[16]){5});
  return 0;
}

static int tear_down(void **state UNUSED) {
  TFE_TensorHandle *const all[] = {unknown, zero, first, row, rows};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
  TFE_DeleteContext(ctx);
  return 0;
}

static TFE_Op *of_type(TF_DataType dtype, TFE_Op *op) {
  TFE_OpSetAttrType(op, "element_dtype", dtype);
  return op;
}

static TFE_TensorHandle *empty_list(TF_DataType dtype) {
  return test_run(of_type(dtype, test_op(ctx, "EmptyTensorList", unknown, unknown)));
}

/* Deletes `list` before the op runs. */
static TFE_TensorHandle *spend(TFE_TensorHandle *list, TFE_Op *op) {
  TFE_DeleteTensorHandle(list);
  return test_run(op);
}

static TFE_TensorHandle *push(TFE_TensorHandle *list, TFE_TensorHandle *item) {
  return spend(list, test_op(ctx, "TensorListPushBack", list, item));
}

static const tensor_list *list_in(TFE_TensorHandle *handle) {
  return object_in(tensor_data(&handle->tensor), &list_type);
}

static void a_spent_list_changes_in_place(void **state UNUSED) {
  TFE_TensorHandle *list = empty_list(TF_FLOAT);
  const tensor_list *original = list_in(list);
  list = push(list, row);
  list = spend(list, test_op(ctx, "TensorListSetItem", list, zero, row));
  list = spend(list, test_op(ctx, "TensorListScatterIntoExistingList", list, rows, first));
  assert_ptr_equal(list_in(list), original);
  assert_ptr_equal(tensor_data(&original->items[0]), tensor_data(&rows->tensor));
  list = spend(list, of_type(TF_FLOAT, test_op(ctx, "TensorListPopBack", list, unknown)));
  assert_ptr_equal(list_in(list), original);
  TFE_DeleteTensorHandle(list);
}

static void a_list_that_another_can_see_never_changes(void **state UNUSED) {
  TFE_TensorHandle *one = test_handle(TF_INT32, DIMS(1), &(int32_t){1});
  for (int way = 0; way < 3; way++) {
    TFE_TensorHandle *list = empty_list(TF_FLOAT);
    TFE_TensorHandle *other = way == 0   ? TFE_TensorHandleCopySharingTensor(list, test_status)
                              : way == 1 ? test_run(test_op(ctx, "Identity", list))
                                         : test_run(test_op(ctx, "Fill", one, list));
    list = push(list, row);
    assert_int_equal(list_in(list)->count, 1);
    assert_int_equal(list_in(other)->count, 0);
    TFE_DeleteTensorHandle(list);
    TFE_DeleteTensorHandle(other);
  }
  TFE_DeleteTensorHandle(one);
}

static void a_list_that_is_pushed_onto_itself_holds_its_earlier_value(void **state UNUSED) {
  TFE_TensorHandle *list = empty_list(TF_VARIANT);
  list = push(list, list);
  const tensor_list *inner = object_in(tensor_data(&list_in(list)->items[0]), &list_type);
  assert_int_equal(inner->count, 0);
  TFE_DeleteTensorHandle(list);
}

static void no_kernel_writes_over_a_row_that_is_shared_with_its_source(void **state UNUSED) {
  TFE_TensorHandle *whole = test_handle(TF_FLOAT, DIMS(1, 4096), (float[4096]){2});
  TFE_TensorHandle *list = test_run(test_op(ctx, "TensorListFromTensor", whole, unknown));
  TFE_TensorHandle *item =
      spend(list, of_type(TF_FLOAT, test_op(ctx, "TensorListGetItem", list, zero, unknown)));
  assert_float_equal(test_take_float(spend(item, test_op(ctx, "Neg", item))), -2, 0);
  assert_float_equal(test_take_float(whole), 2, 0);
}

static void a_list_copies_bytes_that_expire(void **state UNUSED) {
  TFE_TensorHandle *lent = test_handle(TF_FLOAT, DIMS(1, 16), NULL);
  lent->tensor.storage->borrowed = lent->tensor.storage->expires = true;
  TFE_TensorHandle *list =
      push(test_run(test_op(ctx, "TensorListFromTensor", lent, unknown)), lent);
  for (int i = 0; i < 2; i++) assert_false(list_in(list)->items[i].storage->expires);
  assert_true(refcount_is_one(&lent->tensor.storage->refs));
  TFE_DeleteTensorHandle(list);
  TFE_DeleteTensorHandle(lent);
}

/* Where TensorFlow reads out of bounds, or gives a tensor of the wrong dtype. */
static void items_are_checked_against_a_whole_element_shape(void **state UNUSED) {
  TFE_TensorHandle *list = push(empty_list(TF_FLOAT), row);
  TFE_TensorHandle *longer = test_handle(TF_INT32, DIMS(1), &(int32_t){17});
  assert_null(test_try(of_type(TF_FLOAT, test_op(ctx, "TensorListStack", list, longer))));
  assert_status(test_status, TF_INVALID_ARGUMENT, "[17]", "[16]");
  list = spend(list, test_op(ctx, "TensorListScatterIntoExistingList", list, rows, longer));
  assert_int_equal(list_in(list)->count, 18);
  assert_null(list_in(list)->items[1].storage);
  TFE_Op *op = test_op(ctx, "TensorListSetItem", list, unknown, row);
  TFE_OpSetAttrBool(op, "resize_if_index_out_of_bounds", true);
  assert_null(test_try(op));
  assert_status(test_status, TF_INVALID_ARGUMENT, "index is -1");
  TFE_DeleteTensorHandle(list);
  TFE_DeleteTensorHandle(longer);
}

/* Loops. */

#define INTEGER(value) SCALAR_VALUE(INT32, "int_val: " #value)
#define INTS TYPE("T", INT32)
#define ITEMS TYPE("element_dtype", FLOAT)
#define LOOP_ARGS(side, suffix)                                                       \
  side "_arg { name: 'i" suffix "' type: DT_INT32 } " side "_arg { name: 'set" suffix \
       "' type: DT_VARIANT } " side "_arg { name: 'pushed" suffix "' type: DT_VARIANT } "
#define RETURN(name, value) "ret { key: '" name "' value: '" value "' } "

/* Twice the sum of 0 to x - 1, by way of a list that is set and one that is pushed to. OUT(node,
 * arg, index) names an output, which a graph and a function do differently. */
#define SUM(N, OUT)                                                                               \
  N("zero", "Const", INTEGER(0))                                                                  \
  N("any", "Const", INTEGER(-1))                                                                  \
  N("count", "Cast", IN("x") TYPE("SrcT", FLOAT) TYPE("DstT", INT32))                             \
  N("set", "TensorListReserve",                                                                   \
    OUT("any", "output", 0) OUT("count", "y", 0) ITEMS TYPE("shape_type", INT32))                 \
  N("pushed", "EmptyTensorList",                                                                  \
    OUT("any", "output", 0) OUT("any", "output", 0) ITEMS TYPE("shape_type", INT32))              \
  N("loop", "While",                                                                              \
    OUT("zero", "output", 0) OUT("set", "handle", 0) OUT("pushed", "handle", 0)                   \
        TYPES("T", "DT_INT32, DT_VARIANT, DT_VARIANT") FUNC("cond", "more") FUNC("body", "step")) \
  N("a", "TensorListStack", OUT("loop", "output", 1) OUT("any", "output", 0) ITEMS)               \
  N("b", "TensorListStack", OUT("loop", "output", 2) OUT("any", "output", 0) ITEMS)               \
  N("both", "AddV2", OUT("a", "tensor", 0) OUT("b", "tensor", 0) FLOATS)                          \
  N("sum", "Sum", OUT("both", "z", 0) OUT("zero", "output", 0) FLOATS TYPE("Tidx", INT32))
#define IN_GRAPH(node, arg, index) IN(node ":" #index)
#define IN_FUNCTION(node, arg, index) IN(node ":" arg ":" #index)

// clang-format off
#define LOOP_FUNCTIONS \
  "function { signature { name: 'more' " LOOP_ARGS("input", "") \
  "output_arg { name: 'y' type: DT_BOOL } } " RETURN("y", "less:z:0") \
  INNER("length", "TensorListLength", IN("set")) \
  INNER("less", "Less", IN("i") IN("length:length:0") INTS) "}\n" \
  "function { signature { name: 'step' " LOOP_ARGS("input", "") LOOP_ARGS("output", "2") "} " \
  RETURN("i2", "next:z:0") RETURN("set2", "out:output:0") RETURN("pushed2", "push:output_handle:0") \
  INNER("one", "Const", INTEGER(1)) \
  INNER("next", "AddV2", IN("i") IN("one:output:0") INTS) \
  INNER("item", "Cast", IN("i") TYPE("SrcT", INT32) TYPE("DstT", FLOAT)) \
  INNER("write", "TensorListSetItem", IN("set") IN("i") IN("item:y:0") ITEMS) \
  INNER("out", "Identity", IN("write:output_handle:0") TYPE("T", VARIANT)) \
  INNER("push", "TensorListPushBack", IN("pushed") IN("item:y:0") ITEMS) "}\n"
// clang-format on

static const char graph_def[] = FEED("x", FLOAT) SUM(NODE, IN_GRAPH) LIBRARY(LOOP_FUNCTIONS);

enum { STEPS = 1000 };

/* Each step makes one item, which may take a new block. Copying a list would take two more. Under
 * AddressSanitizer no block is reused, so the count says nothing. */
#define assert_no_copies(run)                                                                \
  do {                                                                                       \
    assert_float_equal(run, STEPS *(STEPS - 1), 0);                                          \
    long before = test_heap_requests();                                                      \
    assert_float_equal(run, STEPS *(STEPS - 1), 0);                                          \
    if (!TEST_BUILD_IS_SLOW) assert_in_range(test_heap_requests() - before, 0, STEPS + 100); \
  } while (0)

static void a_loop_in_a_session_copies_no_list(void **state UNUSED) {
  TF_Graph *graph = test_import(graph_def);
  TF_Session *session = test_session(graph);
  assert_no_copies(test_fetch_float(session, graph, STEPS, "sum"));
  TF_DeleteSession(session, test_status);
}

static void add_functions(TFE_Context *to) {
  test_add_functions(to, LIBRARY(LOOP_FUNCTIONS FUNCTION("total", FLOAT, FLOAT, "sum:output:0",
                                                         SUM(INNER, IN_FUNCTION))));
}

static void a_loop_in_a_function_copies_no_list(void **state UNUSED) {
  TFE_TensorHandle *x = test_float(STEPS);
  add_functions(ctx);
  assert_no_copies(test_take_float(test_run(test_op(ctx, "total", x))));
  TFE_DeleteTensorHandle(x);
}

static void lists_work_beside_a_gpu(void **state UNUSED) {
  TFE_Context *with_gpu = test_gpu_context();
  TFE_TensorHandle *x = test_move(with_gpu, TEST_GPU, test_float(10));
  add_functions(with_gpu);
  assert_float_equal(test_take_float(test_run(test_op(with_gpu, "total", x))), 90, 0);
  TFE_TensorHandle *list = empty_list(TF_FLOAT);
  list = spend(list, test_op(with_gpu, "TensorListPushBack", list, x));
  TFE_Op *get = of_type(TF_FLOAT, test_op(with_gpu, "TensorListGetItem", list, zero, unknown));
  assert_float_equal(test_take_float(spend(list, get)), 10, 0);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(with_gpu);

  TF_Graph *graph = test_import(graph_def);
  TF_Session *session = test_session(graph);
  assert_float_equal(test_fetch_float(session, graph, 10, "sum"), 90, 0);
  TF_DeleteSession(session, test_status);
}

/* Nesting and serializing. */

static TFE_TensorHandle *nested_lists(int depth) {
  TFE_TensorHandle *list = push(empty_list(TF_FLOAT), row);
  for (int i = 1; i < depth; i++) {
    TFE_TensorHandle *outer = push(empty_list(TF_VARIANT), list);
    TFE_DeleteTensorHandle(list);
    list = outer;
  }
  return list;
}

static void *delete_handle(void *handle) {
  TFE_DeleteTensorHandle(handle);
  return NULL;
}

static void deeply_nested_lists_are_freed_on_a_small_stack(void **state UNUSED) {
  test_on_small_stack(delete_handle, nested_lists(20000));
  assert_true(refcount_is_one(&row->tensor.storage->refs));
}

/* The same value by way of a TensorProto. NULL on failure, which is in test_status. */
static TFE_TensorHandle *through_proto(TFE_TensorHandle *handle) {
  attr_value bytes;
  TF_Tensor tensor = {0};
  status_clear(test_status);
  if (proto_tensor_to_attr(&handle->tensor, &bytes, test_status) != TF_OK) return NULL;
  proto_decode_tensor(attr_bytes(bytes), attr_length(bytes), &tensor, test_status);
  attr_release(bytes);
  TFE_TensorHandle *copy = tensor.storage ? TFE_NewTensorHandle(&tensor, test_status) : NULL;
  tensor_clear(&tensor);
  return copy;
}

static void nested_lists_are_serialized_up_to_a_limit(void **state UNUSED) {
  TFE_TensorHandle *list = nested_lists(PROTO_MAX_OBJECT_DEPTH), *at = through_proto(list);
  for (int left = PROTO_MAX_OBJECT_DEPTH - 1; left >= 0; left--)
    at = spend(at, of_type(left ? TF_VARIANT : TF_FLOAT,
                           test_op(ctx, "TensorListGetItem", at, zero, unknown)));
  assert_float_equal(test_take_float(at), 3, 0);
  TFE_TensorHandle *deeper = push(empty_list(TF_VARIANT), list);
  assert_null(through_proto(deeper));
  assert_status(test_status, TF_INVALID_ARGUMENT, "nested more than 32 deep");
  assert_null(test_try(test_op(ctx, "ZerosLike", deeper)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "nested more than 32 deep");
  TFE_DeleteTensorHandle(list);
  TFE_DeleteTensorHandle(deeper);
}

static void damaged_bytes_give_a_sound_list_or_an_error(void **state UNUSED) {
  TFE_TensorHandle *list = push(empty_list(TF_INT32), first), *three;
  three = test_handle(TF_INT32, SCALAR, &(int32_t){3});
  list = push(spend(list, test_op(ctx, "TensorListResize", list, three)), three);
  TF_Buffer bytes = {0};
  assert_int_equal(list_serialize(list_in(list), &bytes, test_status), TF_OK);
  int refusals = 0;
  for (size_t i = 0; i < bytes.length * 9; i++) {
    char damaged[128];
    size_t at = i / 9, bit = i % 9; /* the ninth kind of damage is a cut */
    memcpy(damaged, bytes.data, bytes.length);
    damaged[at] = (char)(damaged[at] ^ (1 << bit));
    TF_TString element = {0};
    TF_Code code = list_decode(damaged, bit == 8 ? at : bytes.length, &element, test_status);
    const tensor_list *read = object_in(&element, &list_type);
    for (int64_t k = 0; code == TF_OK && k < read->count; k++)
      assert_true(!read->items[k].storage || read->items[k].dtype == read->dtype);
    assert_true(code == TF_OK || code == TF_INVALID_ARGUMENT);
    refusals += code != TF_OK;
    TF_StringDealloc(&element);
  }
  assert_true(refusals > 100);
  bytes.data_deallocator((void *)bytes.data, bytes.length);
  TFE_DeleteTensorHandle(list);
  TFE_DeleteTensorHandle(three);
}

/* Failed allocations. */

static TFE_TensorHandle *try_op(const char *name, TFE_TensorHandle *const *inputs) {
  TFE_TensorHandle *results[2] = {0};
  TFE_Op *op = TFE_NewOp(ctx, name, test_status);
  if (op) TFE_OpSetAttrType(op, "element_dtype", TF_FLOAT);
  if (op && strcmp(name, "AddN") == 0) {
    TFE_OpSetAttrInt(op, "N", 2);
    TFE_OpSetAttrType(op, "T", TF_VARIANT);
  }
  for (; *inputs && TF_GetCode(test_status) == TF_OK; inputs++)
    TFE_OpAddInput(op, *inputs, test_status);
  if (TF_GetCode(test_status) == TF_OK) TFE_Execute(op, results, &(int){2}, test_status);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(results[1]);
  return results[0];
}

static TFE_TensorHandle *made[24], *sizes, *lengths;
static int made_count;

#define RUN(name, ...) run_until_done(name, (TFE_TensorHandle *[]){__VA_ARGS__, NULL})

static TFE_TensorHandle *run_until_done(const char *name, TFE_TensorHandle *const *inputs) {
  RETRY(made[made_count] = try_op(name, inputs));
  return made[made_count++];
}

static void use_every_op(void) {
  RUN("EmptyTensorList", sizes, unknown);
  RUN("TensorListScatterV2", rows, first, sizes, unknown);
  RUN("TensorListSplit", row, sizes, lengths);
  TFE_TensorHandle *list = RUN("TensorListFromTensor", rows, sizes);
  list = RUN("TensorListPushBack", list, row);
  list = RUN("TensorListScatterIntoExistingList", list, rows, sizes);
  RETRY(made[made_count] = through_proto(list));
  list = RUN("TensorListSetItem", made[made_count++], zero, row);
  RUN("AddN", list, RUN("ZerosLike", list));
  RUN("TensorListConcatLists", list, list);
  RUN("TensorListGetItem", list, zero, unknown);
  RUN("TensorListPopBack", list, unknown);
  RUN("TensorListConcatV2", list, unknown, lengths);
  assert_int_equal(RUN("TensorListStack", list, unknown)->tensor.count, 17 * 16);
  while (made_count > 0) TFE_DeleteTensorHandle(made[--made_count]);
}

static void every_failed_allocation_is_survived(void **state UNUSED) {
  sizes = test_handle(TF_INT32, DIMS(1), &(int32_t){16});
  lengths = test_handle(TF_INT64, DIMS(2), (int64_t[]){3, 13});
  assert_true(test_fail_each_allocation(use_every_op, false) > 30);
  TFE_DeleteTensorHandle(sizes);
  TFE_DeleteTensorHandle(lengths);
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_spent_list_changes_in_place),
      cmocka_unit_test(a_list_that_another_can_see_never_changes),
      cmocka_unit_test(a_list_that_is_pushed_onto_itself_holds_its_earlier_value),
      cmocka_unit_test(no_kernel_writes_over_a_row_that_is_shared_with_its_source),
      cmocka_unit_test(a_list_copies_bytes_that_expire),
      cmocka_unit_test(items_are_checked_against_a_whole_element_shape),
      cmocka_unit_test(a_loop_in_a_session_copies_no_list),
      cmocka_unit_test(a_loop_in_a_function_copies_no_list),
      cmocka_unit_test(deeply_nested_lists_are_freed_on_a_small_stack),
      cmocka_unit_test(nested_lists_are_serialized_up_to_a_limit),
      cmocka_unit_test(damaged_bytes_give_a_sound_list_or_an_error),
      cmocka_unit_test(every_failed_allocation_is_survived),
      cmocka_unit_test(lists_work_beside_a_gpu),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
