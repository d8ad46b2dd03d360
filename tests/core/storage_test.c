/* Spans of a storage, and mapped files. */
#include <stdio.h>
#include <unistd.h>

#include "core/tensor.h"
#include "runtime/dlpack/managed.h"
#include "tests/support/heap.h"
#include "tests/support/spans.h"
#include "tests/support/state.h"

enum { COUNT = 1 << 16, SKIPPED = 16 }; /* floats in the file, and before the span */

static FILE *file; /* holds 0, 1, 2... */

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

/* The file but for its first floats. */
static TF_Tensor mapped_tensor(void) {
  storage *whole, *span;
  RETRY_IF_NULL(whole = storage_map_file(fileno(file), 0, COUNT * sizeof(float)));
  tensor_layout layout = {TF_FLOAT,
                          {1, (int64_t[]){COUNT - SKIPPED}},
                          COUNT - SKIPPED,
                          (COUNT - SKIPPED) * sizeof(float)};
  RETRY_IF_NULL(span = storage_span(whole, SKIPPED * sizeof(float), layout.bytes));
  storage_release(whole);
  TF_Tensor tensor;
  assert_int_equal(tensor_init(&tensor, &layout, span, NULL), TF_OK);
  return tensor;
}

static TFE_TensorHandle *mapped_handle(void) {
  TF_Tensor tensor = mapped_tensor();
  TFE_TensorHandle *handle = TFE_NewTensorHandle(&tensor, test_status);
  tensor_clear(&tensor);
  return handle;
}

static void map_and_release(void) {
  TF_Tensor tensor = mapped_tensor();
  tensor_clear(&tensor);
}

static void mapping_survives_failed_allocations(void **state UNUSED) {
  assert_true(test_fail_each_allocation(map_and_release, false) > 0);
}

static void a_failed_mapping_is_null(void **state UNUSED) {
  assert_null(storage_map_file(-1, 0, 8));
}

static void paging_out_changes_no_value(void **state UNUSED) {
  TF_Tensor mapped = mapped_tensor();
  TF_Tensor *own = test_tensor(TF_FLOAT, DIMS(COUNT - SKIPPED), tensor_data(&mapped));
  storage_page_out(mapped.storage);
  storage_page_out(own->storage);
  for (int i = 0; i < mapped.count; i++)
    assert_true(((float *)tensor_data(&mapped))[i] == (float)(i + SKIPPED));
  assert_memory_equal(tensor_data(own), tensor_data(&mapped), tensor_bytes(own));
  TF_DeleteTensor(own);
  tensor_clear(&mapped);
}

static void no_kernel_writes_to_a_mapping(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  TFE_TensorHandle *handle = mapped_handle();
  TFE_Op *negate = test_op(ctx, "Neg", handle);
  TFE_DeleteTensorHandle(handle);
  assert_float_equal(test_take_float(test_run(negate)), -SKIPPED, 0);

  handle = mapped_handle();
  TFE_TensorHandle *variable = test_variable(ctx, "/device:CPU:0", NULL, handle);
  TFE_DeleteTensorHandle(handle);
  handle = mapped_handle();
  test_update(ctx, "AssignAddVariableOp", variable, handle);
  assert_float_equal(test_take_float(test_run(test_read_op(ctx, variable, TF_FLOAT))), 2 * SKIPPED,
                     0);
  TFE_DeleteTensorHandle(handle);
  TFE_DeleteTensorHandle(variable);
  TFE_DeleteContext(ctx);
}

static void a_user_can_write_to_any_address_without_changing_the_file(void **state UNUSED) {
  enum { MIDDLE = COUNT / 2 };
  TFE_TensorHandle *handle = mapped_handle();
  TF_Tensor *resolved = TFE_TensorHandleResolve(handle, test_status);
  *(float *)TF_TensorData(resolved) = -1;
  TF_DeleteTensor(resolved);
  DLManagedTensor *managed = TFE_HandleToDLPack(handle, test_status);
  ((float *)managed->dl_tensor.data)[MIDDLE] = -2;
  managed->deleter(managed);
  assert_float_equal(test_take_float(handle), SKIPPED, 0);

  TF_Tensor tensor = mapped_tensor();
  handle = TFE_NewTensorHandle(&tensor, test_status);
  float *elements = TFE_TensorHandleDevicePointer(handle, test_status);
  assert_float_equal(elements[MIDDLE], MIDDLE + SKIPPED, 0);
  elements[MIDDLE] = -3;
  storage_page_out(tensor.storage);
  assert_float_equal(elements[MIDDLE], -3, 0);
  TFE_DeleteTensorHandle(handle);
  tensor_clear(&tensor);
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

static int write_file(void **state UNUSED) {
  if (!(file = tmpfile())) return 1;
  for (int i = 0; i < COUNT; i++)
    if (fwrite(&(float){(float)i}, sizeof(float), 1, file) != 1) return 1;
  return fflush(file);
}

static int close_file(void **state UNUSED) { return fclose(file); }

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_span_keeps_its_parent_alive_and_has_its_restrictions),
      cmocka_unit_test(borrowed_spans_of_spans_form_no_chain),
      cmocka_unit_test(kernels_work_on_spans),
      cmocka_unit_test(mapping_survives_failed_allocations),
      cmocka_unit_test(a_failed_mapping_is_null),
      cmocka_unit_test(paging_out_changes_no_value),
      cmocka_unit_test(no_kernel_writes_to_a_mapping),
      cmocka_unit_test(a_user_can_write_to_any_address_without_changing_the_file),
      cmocka_unit_test(a_variable_copies_strings_that_expire),
  };
  return cmocka_run_group_tests(tests, write_file, close_file);
}
