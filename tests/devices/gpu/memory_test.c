/* The caching allocator and its limit, which both drivers share. */
#include <stdlib.h>
#include <string.h>

#include "devices/gpu/memory.h"
#include "tests/support/gpu.h"
#include "tests/support/spans.h"

static TFE_Context *ctx;

static TF_Status *set_limit(size_t bytes) {
  opyard_gpu_set_memory_limit(ctx, "GPU:0", bytes, test_status);
  return test_status;
}

/* Starts a test with an empty cache. */
static void open_with_limit(size_t bytes) {
  TFE_DeleteContext(ctx);
  ctx = test_gpu_context();
  assert_ok(set_limit(0));
  assert_ok(set_limit(bytes));
}

static void assert_use(size_t in_use, size_t cached) {
  size_t got_in_use, got_cached;
  assert_int_equal(opyard_gpu_memory_use(ctx, "GPU:0", &got_in_use, &got_cached, NULL), TF_OK);
  assert_int_equal(got_in_use, in_use);
  assert_int_equal(got_cached, cached);
}

static TFE_TensorHandle *try_upload(size_t size, const void *bytes) {
  TFE_TensorHandle *on_host = test_handle(TF_UINT8, DIMS((int64_t)size), bytes);
  TFE_TensorHandle *copy = TFE_TensorHandleCopyToDevice(on_host, ctx, "GPU:0", test_status);
  TFE_DeleteTensorHandle(on_host);
  return copy;
}

static void test_sizes_are_rounded_up_by_at_most_an_eighth(void **state UNUSED) {
  const size_t sizes[][2] = {{1, 512},     {512, 512},   {513, 576},        {1024, 1024},
                             {1025, 1152}, {2047, 2048}, {1000000, 1 << 20}};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    open_with_limit(SIZE_MAX);
    TFE_TensorHandle *x = try_upload(sizes[i][0], NULL);
    assert_use(sizes[i][1], 0);
    void *block = TFE_TensorHandleDevicePointer(x, test_status);
    TFE_DeleteTensorHandle(x);
    assert_use(0, sizes[i][1]);
    x = try_upload(sizes[i][1], NULL);
    assert_ptr_equal(TFE_TensorHandleDevicePointer(x, test_status), block);
    assert_use(sizes[i][1], 0);
    TFE_DeleteTensorHandle(x);
  }
}

static void test_the_cache_goes_back_before_a_tensor_is_refused(void **state UNUSED) {
  open_with_limit(8192);
  TFE_DeleteTensorHandle(try_upload(1024, NULL));
  TFE_DeleteTensorHandle(try_upload(4096, NULL));
  TFE_TensorHandle *held = try_upload(6144, NULL);
  assert_use(6144, 1024);
  assert_null(try_upload(4096, NULL));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "GPU:0 has no room for a tensor of 4096 bytes",
                "hold 6144", "limit is 8192");
  assert_status(set_limit(6000), TF_FAILED_PRECONDITION, "hold 6144");
  TFE_TensorHandle *three = test_float(3);
  assert_true(test_take_float(test_run(test_op(ctx, "Mul", three, three))) == 9);
  TFE_DeleteTensorHandle(three);
  TFE_DeleteTensorHandle(held);
  TFE_DeleteTensorHandle(try_upload(8192, NULL));
  assert_ok(test_status);
}

static void test_only_a_gpu_has_a_limit(void **state UNUSED) {
  open_with_limit(SIZE_MAX);
  opyard_gpu_set_memory_limit(ctx, "CPU:0", 1, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "CPU:0 is not a CUDA or OpenCL device");
  opyard_gpu_memory_use(ctx, "GPU:99", NULL, NULL, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "no device is called");
  assert_int_equal(opyard_gpu_memory_use(ctx, "GPU:0", NULL, NULL, NULL), TF_OK);
  assert_int_equal(opyard_gpu_set_memory_limit(NULL, "GPU:0", 1, NULL), TF_INVALID_ARGUMENT);
}

/* Together they go round the ring of pinned memory more than once. */
static void test_tensors_keep_their_bytes_under_a_limit(void **state UNUSED) {
  enum { MOST = GPU_STAGING_PART_SIZE * 3 / 2, SLOTS = 6 };
  open_with_limit((size_t)MOST * 2);
  static uint8_t pattern[2 * MOST];
  uint64_t seed = 1;
  for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (uint8_t)(i % 251 + i / 65536);
  struct {
    TFE_TensorHandle *handle;
    size_t start, size;
  } slots[SLOTS] = {0};
  for (int step = 0; step < 90; step++) {
    __typeof__(&slots[0]) slot = &slots[test_random(&seed, SLOTS)];
    if (slot->handle && step % 3 == 0)
      assert_handle(slot->handle, TF_UINT8, DIMS((int64_t)slot->size), pattern + slot->start);
    TFE_DeleteTensorHandle(slot->handle);
    slot->start = test_random(&seed, MOST);
    slot->size = 1 + test_random(&seed, MOST >> test_random(&seed, 8));
    if (!(slot->handle = try_upload(slot->size, pattern + slot->start)))
      assert_status(test_status, TF_RESOURCE_EXHAUSTED, "has no room");
    size_t in_use, cached;
    opyard_gpu_memory_use(ctx, "GPU:0", &in_use, &cached, NULL);
    assert_true(in_use + cached <= (size_t)MOST * 2);
  }
  for (int i = 0; i < SLOTS; i++) TFE_DeleteTensorHandle(slots[i].handle);
  assert_ok(set_limit(0));
}

static void test_a_buffer_can_be_divided(void **state UNUSED) {
  open_with_limit(SIZE_MAX);
  test_divide_a_buffer(ctx, TEST_GPU, true);
  test_cut_without_copying(ctx, TEST_GPU, TEST_OTHER_GPU);
  assert_ok(set_limit(0));
}

int main(void) {
  unsetenv("OPYARD_GPU_CACHE");
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_sizes_are_rounded_up_by_at_most_an_eighth),
      cmocka_unit_test(test_the_cache_goes_back_before_a_tensor_is_refused),
      cmocka_unit_test(test_a_buffer_can_be_divided),
      cmocka_unit_test(test_only_a_gpu_has_a_limit),
      cmocka_unit_test(test_tensors_keep_their_bytes_under_a_limit),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
