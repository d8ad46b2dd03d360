/* Handles to and from DLPack. tests/compare/numpy_exchange.py does the same with real arrays. */
#include <string.h>

#include "runtime/dlpack/managed.h"
#include "tests/support/gpu.h"
#include "tests/support/state.h"

static TFE_Context *ctx;
static int deletions;

static int set_up(void **state UNUSED) {
  ctx = test_context(1);
  deletions = 0;
  return 0;
}

static int tear_down(void **state UNUSED) {
  TFE_DeleteContext(ctx);
  return 0;
}

static void count_legacy(DLManagedTensor *managed UNUSED) { deletions++; }

static void count_versioned(dl_versioned *managed UNUSED) { deletions++; }

static DLTensor floats(float *data, const int64_t *dims, int rank) {
  return (DLTensor){data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, (int64_t *)dims, NULL, 0};
}

static void *address_of(TFE_TensorHandle *handle) {
  return TFE_TensorHandleDevicePointer(handle, test_status);
}

static void an_export_describes_the_tensor_and_outlives_the_handle(void **state UNUSED) {
  static const int32_t values[] = {1, 2, 3, 4, 5, 6};
  TFE_TensorHandle *handle = test_handle(TF_INT32, DIMS(2, 1, 3), values);
  DLManagedTensor *managed = TFE_HandleToDLPack(handle, test_status);
  const DLTensor *view = &managed->dl_tensor;
  assert_ptr_equal(view->data, address_of(handle));
  TFE_DeleteTensorHandle(handle);
  assert_int_equal(view->device.device_type, kDLCPU);
  assert_memory_equal(&view->dtype, &((DLDataType){kDLInt, 32, 1}), sizeof view->dtype);
  assert_int_equal(view->ndim, 3);
  assert_memory_equal(view->shape, ((int64_t[]){2, 1, 3}), 24);
  assert_memory_equal(view->strides, ((int64_t[]){3, 3, 1}), 24);
  assert_memory_equal(view->data, values, sizeof values);
  TFE_CallDLManagedTensorDeleter(managed);
}

enum { LARGE = 4096 }; /* enough for a kernel to reuse a spent input */

static TFE_TensorHandle *spend_on_exp(TFE_TensorHandle *handle) {
  TFE_Op *op = test_op(ctx, "Exp", handle);
  TFE_DeleteTensorHandle(handle);
  return test_run(op);
}

static void no_kernel_reuses_exported_memory(void **state UNUSED) {
  TFE_TensorHandle *zeros = test_handle(TF_FLOAT, DIMS(LARGE), NULL);
  dl_versioned *managed = opyard_handle_to_dlpack(zeros, test_status);
  assert_int_equal(managed->version.major, 1);
  assert_int_equal(managed->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  assert_float_equal(test_take_float(spend_on_exp(zeros)), 1, 0);
  assert_float_equal(*(float *)managed->dl_tensor.data, 0, 0);
  managed->deleter(managed);
}

static void an_import_is_shared_until_its_last_use(void **state UNUSED) {
  float values[] = {9, 1, 2};
  DLManagedTensor managed = {floats(values, DIMS(2)), NULL, count_legacy};
  managed.dl_tensor.byte_offset = sizeof(float);
  TFE_TensorHandle *handle = TFE_HandleFromDLPack(&managed, test_status, ctx);
  assert_ptr_equal(address_of(handle), values + 1);
  TFE_TensorHandle *same = test_run(test_op(ctx, "Identity", handle));
  void *again = TFE_HandleToDLPack(same, test_status);
  TFE_DeleteTensorHandle(handle);
  assert_float_equal(test_take_float(same), 1, 0);
  assert_int_equal(deletions, 0);
  TFE_CallDLManagedTensorDeleter(again);
  assert_int_equal(deletions, 1);
}

static void read_only_memory_is_neither_written_nor_passed_on_as_writable(void **state UNUSED) {
  static const float constant[LARGE] = {0, 1}; /* where a write would crash */
  dl_versioned managed = {{1, 7},
                          NULL,
                          count_versioned,
                          DLPACK_FLAG_BITMASK_READ_ONLY,
                          floats((float *)constant, DIMS(LARGE))};
  TFE_TensorHandle *handle = opyard_handle_from_dlpack(ctx, &managed, test_status);
  assert_ptr_equal(address_of(handle), constant);
  TFE_TensorHandle *same = test_run(test_op(ctx, "Identity", handle));
  assert_null(TFE_HandleToDLPack(same, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "read-only", "opyard_handle_to_dlpack");
  TFE_DeleteTensorHandle(same);
  assert_float_equal(test_take_float(spend_on_exp(handle)), 1, 0);
  assert_int_equal(deletions, 1);

  handle = opyard_handle_from_dlpack(ctx, &managed, test_status);
  TFE_TensorHandle *variable = test_variable(ctx, TEST_CPU, NULL, handle);
  TFE_DeleteTensorHandle(handle);
  TFE_TensorHandle *ones = spend_on_exp(test_handle(TF_FLOAT, DIMS(LARGE), NULL));
  test_update(ctx, "AssignAddVariableOp", variable, ones);
  assert_float_equal(test_take_float(test_run(test_read_op(ctx, variable, TF_FLOAT))), 1, 0);
  assert_int_equal(deletions, 2);
  TFE_DeleteTensorHandle(ones);
  TFE_DeleteTensorHandle(variable);
}

static void any_strides_give_the_elements_in_order(void **state UNUSED) {
  enum { RANK = 4, REACH = 128 };
  float numbers[2 * REACH];
  for (int i = 0; i < 2 * REACH; i++) numbers[i] = (float)i;
  uint64_t seed = 8;
  for (int round = 1; round <= 500; round++) {
    int64_t dims[RANK], strides[RANK], count = 1;
    int rank = (int)test_random(&seed, RANK + 1);
    for (int d = rank - 1; d >= 0; d--) {
      dims[d] = 1 + (int64_t)test_random(&seed, 3);
      strides[d] = test_random(&seed, 2) ? count : (int64_t)test_random(&seed, 15) - 7;
      count *= dims[d];
    }
    float expected[81];
    for (int64_t i = 0; i < count; i++) {
      int64_t at = REACH, rest = i;
      for (int d = rank - 1; d >= 0; rest /= dims[d--]) at += rest % dims[d] * strides[d];
      expected[i] = numbers[at];
    }
    DLManagedTensor managed = {floats(numbers + REACH, dims, rank), NULL, count_legacy};
    managed.dl_tensor.strides = strides;
    TFE_TensorHandle *handle = TFE_HandleFromDLPack(&managed, test_status, ctx);
    assert_handle(handle, TF_FLOAT, dims, rank, expected);
    TFE_DeleteTensorHandle(handle);
    assert_int_equal(deletions, round);
  }
}

static void assert_refused(DLTensor tensor, const char *phrase) {
  DLManagedTensor managed = {tensor, NULL, count_legacy};
  assert_null(TFE_HandleFromDLPack(&managed, test_status, ctx));
  assert_status(test_status, TF_INVALID_ARGUMENT, phrase);
  assert_int_equal(deletions, 0);
}

static void a_refused_tensor_stays_the_callers(void **state UNUSED) {
  float values[2];
  DLTensor good = floats(values, DIMS(1)), vector = good, absent = good, misaligned = good;
  vector.dtype.lanes = 4;
  absent.device = (DLDevice){kDLCUDA, 3};
  misaligned.byte_offset = 1;
  assert_refused(vector, "4 lanes");
  assert_refused(absent, "(2, 3)");
  assert_refused(misaligned, "multiple of 4");
  assert_refused(floats(NULL, DIMS(1)), "NULL");
  assert_refused(floats(values, DIMS(-2)), "-2");
  dl_versioned newer = {{2, 0}, NULL, count_versioned, 0, good};
  assert_null(opyard_handle_from_dlpack(ctx, &newer, test_status));
  assert_status(test_status, TF_UNIMPLEMENTED, "DLPack 2.0");
  assert_int_equal(deletions, 0);
}

static void strings_cannot_be_exported(void **state UNUSED) {
  TFE_TensorHandle *words = test_handle(TF_STRING, SCALAR, (const char *[]){"word"});
  assert_null(TFE_HandleToDLPack(words, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "string");
  TFE_DeleteTensorHandle(words);
}

static void gpu_memory_goes_out_and_comes_back(void **state UNUSED) {
  TFE_DeleteContext(ctx);
  ctx = NULL;
  ctx = test_gpu_context();
  static const float values[] = {1, 2, 3, 4};
  TFE_TensorHandle *first =
      test_move(ctx, TEST_OTHER_GPU, test_handle(TF_FLOAT, DIMS(2, 2), values));
  DLManagedTensor *managed = TFE_HandleToDLPack(first, test_status);
  DLTensor view = managed->dl_tensor;
  assert_ptr_equal(view.data, address_of(first));
  assert_true(view.device.device_type == kDLOpenCL || view.device.device_type == kDLCUDA);
  assert_int_equal(view.device.device_id, 1);
  TFE_DeleteTensorHandle(first);

  view.strides = (int64_t[]){1, 2};
  assert_refused(view, "strides");
  TFE_TensorHandle *second = TFE_HandleFromDLPack(managed, test_status, ctx);
  assert_placed(second, TEST_OTHER_GPU, TEST_OTHER_GPU);
  assert_ptr_equal(address_of(second), view.data);
  assert_handle(second, TF_FLOAT, DIMS(2, 2), values);
  TFE_DeleteTensorHandle(second);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(an_export_describes_the_tensor_and_outlives_the_handle),
      TEST(no_kernel_reuses_exported_memory),
      TEST(an_import_is_shared_until_its_last_use),
      TEST(read_only_memory_is_neither_written_nor_passed_on_as_writable),
      TEST(any_strides_give_the_elements_in_order),
      TEST(a_refused_tensor_stays_the_callers),
      TEST(strings_cannot_be_exported),
      TEST(gpu_memory_goes_out_and_comes_back),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
