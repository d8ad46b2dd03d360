/* Spans of a storage, and borrowed bytes. */
#include "core/tensor.h"
#include "tests/support/heap.h"
#include "tests/support/spans.h"
#include "tests/support/state.h"

static void count_call(void *data UNUSED, size_t size UNUSED, void *calls) { ++*(int *)calls; }

static void a_span_keeps_its_parent_alive_and_has_its_restrictions(void **state UNUSED) {
  char bytes[64];
  int calls = 0;
  storage *parent = storage_wrap(bytes, sizeof bytes, count_call, &calls);
  storage *own = storage_span(parent, 8, 16);
  assert_true(storage_is_exclusive(own));
  storage *inner = storage_span(own, 4, 4);
  assert_ptr_equal(inner->data, bytes + 12);
  assert_false(storage_is_exclusive(own));
  parent->borrowed = parent->read_only = parent->expires = true;
  storage *lent = storage_span(parent, 32, 32);
  assert_true(lent->borrowed && lent->read_only && lent->expires);
  storage_release(parent);
  storage_release(own);
  storage_release(lent);
  assert_int_equal(calls, 0);
  storage_release(inner);
  assert_int_equal(calls, 1);
}

static void borrowed_spans_of_spans_form_no_chain(void **state UNUSED) {
  storage *rest = storage_new(100000);
  long before = test_heap_in_use().blocks;
  while (rest->size > 0) {
    storage *next = storage_span(rest, 1, rest->size - 1);
    next->borrowed = true;
    storage_release(rest);
    rest = next;
  }
  assert_int_equal(test_heap_in_use().blocks, before + 1);
  storage_release(rest);
}

static void kernels_work_on_spans(void **state UNUSED) {
  TFE_Context *ctx = test_context(2);
  test_divide_a_buffer(ctx, "/device:CPU:0", true);
  test_cut_without_copying(ctx, "/device:CPU:0", "/device:CPU:1");
  TFE_DeleteContext(ctx);
}

static void a_variable_copies_strings_that_expire(void **state UNUSED) {
  char word[] = "too long to be kept inside a TF_TString";
  TF_Tensor *fed = test_tensor(TF_STRING, SCALAR, (const char *[]){word});
  fed->storage->borrowed = fed->storage->expires = true;
  TFE_Context *ctx = test_context(1);
  TFE_TensorHandle *value = TFE_NewTensorHandle(fed, test_status);
  TFE_TensorHandle *variable = test_variable(ctx, "/device:CPU:0", NULL, value);
  TFE_DeleteTensorHandle(value);
  TF_DeleteTensor(fed);
  word[0] = '?';
  value = test_run(test_read_op(ctx, variable, TF_STRING));
  assert_memory_equal(TF_StringGetDataPointer(TFE_TensorHandleDevicePointer(value, test_status)),
                      "too long", 8);
  TFE_DeleteTensorHandle(value);
  TFE_DeleteTensorHandle(variable);
  TFE_DeleteContext(ctx);
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_span_keeps_its_parent_alive_and_has_its_restrictions),
      cmocka_unit_test(borrowed_spans_of_spans_form_no_chain),
      cmocka_unit_test(kernels_work_on_spans),
      cmocka_unit_test(a_variable_copies_strings_that_expire),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
