/* OpenCL as a guest in the user's process, and the user's own calls to it. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/gpu.h"
#include "tests/support/process.h"

#if OPYARD_HAS_OPENCL
#include "devices/gpu/opencl/api.h"

static float late_result;

static void read_later(void *state UNUSED, TF_OpKernelContext *ctx) {
  TF_Tensor *x;
  TF_GetInput(ctx, 0, &x, NULL);
  opencl.EnqueueReadBuffer((cl_command_queue)TF_GetStream(ctx, NULL), TF_TensorData(x), CL_FALSE, 0,
                           sizeof late_result, &late_result, 0, NULL, NULL);
  TF_DeleteTensor(x);
}

static void exit_by_result(void) { _exit(late_result == 5 ? EXIT_SUCCESS : EXIT_FAILURE); }

static void queue_work_and_exit(void) {
  TFE_Context *ctx = test_gpu_context();
  test_register_op("ReadLater", .inputs = {"x: float"});
  test_register_kernel("ReadLater", .device = "GPU", .compute = read_later);
  TFE_TensorHandle *zeros = test_handle(TF_FLOAT, DIMS(400, 400), NULL);
  TFE_TensorHandle *five = test_move(ctx, TEST_GPU, test_float(5));
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "MatMul", zeros, zeros)));
  test_run(test_op(ctx, "ReadLater", five));
  atexit(exit_by_result);
  exit(EXIT_FAILURE);
}

static void test_exit_waits_for_queued_work(void **state UNUSED) {
  test_in_child(queue_work_and_exit);
}

static TFE_Context *inherited;
static TFE_TensorHandle *on_gpu;

static void find_only_the_cpu_working(void) {
  TFE_TensorHandle *two = test_float(2);
  assert_null(TFE_TensorHandleResolve(on_gpu, test_status));
  assert_status(test_status, TF_FAILED_PRECONDITION, "forked");
  assert_null(test_try(test_op(inherited, "Mul", on_gpu, two)));
  assert_status(test_status, TF_FAILED_PRECONDITION, "forked");
  assert_true(test_take_float(test_run(test_on(TEST_CPU, test_op(inherited, "Neg", two)))) == -2);
  TFE_DeleteTensorHandle(on_gpu);
  TFE_DeleteContext(inherited);
}

static void test_a_forked_child_is_refused_the_gpu(void **state UNUSED) {
  inherited = test_gpu_context();
  on_gpu = test_move(inherited, TEST_GPU, test_float(3));
  test_in_busy_child(find_only_the_cpu_working);
  assert_true(test_take_float(on_gpu) == 3);
  TFE_DeleteContext(inherited);
}

static void test_signal_handlers_are_left_alone(void **state UNUSED) {
  struct sigaction before[SIGSYS + 1] = {0}, after[SIGSYS + 1] = {0};
  for (int number = 1; number <= SIGSYS; number++) sigaction(number, NULL, &before[number]);
  TFE_Context *ctx = test_gpu_context();
  TFE_TensorHandle *two = test_float(2);
  assert_true(test_take_float(test_run(test_op(ctx, "Mul", two, two))) == 4);
  for (int number = 1; number <= SIGSYS; number++) {
    sigaction(number, NULL, &after[number]);
    assert_true(after[number].sa_handler == before[number].sa_handler);
  }
  TFE_DeleteTensorHandle(two);
  TFE_DeleteContext(ctx);
}

static struct {
  const char *driver;
  cl_command_queue queue;
  bool x_on_host, start_on_host;
  cl_int error;
} seen;

/* y = x[start:], where `start` is in host memory. */
static void tail(void *state UNUSED, TF_OpKernelContext *ctx) {
  seen.driver = opyard_kernel_context_driver(ctx);
  seen.queue = (cl_command_queue)TF_GetStream(ctx, NULL);
  seen.x_on_host = TF_IsHostMemoryInput(ctx, 0, NULL);
  seen.start_on_host = TF_IsHostMemoryInput(ctx, 1, NULL);
  TF_Tensor *x, *start;
  TF_GetInput(ctx, 0, &x, NULL);
  TF_GetInput(ctx, 1, &start, NULL);
  int32_t first = *(const int32_t *)TF_TensorData(start);
  int64_t count = TF_TensorElementCount(x) - first;
  size_t size = (size_t)count * sizeof(float);
  TF_Tensor *scratch = TF_AllocateTemp(ctx, TF_FLOAT, &count, 1, NULL, NULL);
  TF_Tensor *y = TF_AllocateOutput(ctx, 0, TF_FLOAT, &count, 1, size, NULL);
  seen.error = opencl.EnqueueCopyBuffer(seen.queue, TF_TensorData(x), TF_TensorData(scratch),
                                        (size_t)first * sizeof(float), 0, size, 0, NULL, NULL);
  seen.error |= opencl.EnqueueCopyBuffer(seen.queue, TF_TensorData(scratch), TF_TensorData(y), 0, 0,
                                         size, 0, NULL, NULL);
  TF_DeleteTensor(x);
  TF_DeleteTensor(start);
  TF_DeleteTensor(scratch);
  TF_DeleteTensor(y);
}

static void test_a_kernel_reaches_its_queue_and_buffers(void **state UNUSED) {
  TFE_Context *ctx = test_gpu_context();
  test_register_op("Tail", .inputs = {"x: float", "start: int32"}, .outputs = {"y: float"});
  test_register_kernel("Tail", .device = "GPU", .compute = tail, .host_memory = "start");
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(4), (float[]){1, 2, 3, 4});
  TFE_TensorHandle *start = test_move(ctx, TEST_GPU, test_handle(TF_INT32, SCALAR, &(int32_t){2}));

  const char *devices[] = {TEST_GPU, TEST_OTHER_GPU};
  for (size_t i = 0; i < COUNT_OF(devices); i++) {
    cl_command_queue earlier_queue = seen.queue;
    TFE_TensorHandle *squares = test_run(test_on(devices[i], test_op(ctx, "Mul", x, x)));
    TFE_TensorHandle *y = test_run(test_on(devices[i], test_op(ctx, "Tail", squares, start)));
    assert_string_equal(seen.driver, "opencl");
    assert_ptr_not_equal(seen.queue, earlier_queue);
    assert_true(!seen.x_on_host && seen.start_on_host);
    assert_int_equal(seen.error, CL_SUCCESS);
    assert_handle(y, TF_FLOAT, DIMS(2), (float[]){9, 16});
    TFE_DeleteTensorHandle(squares);
    TFE_DeleteTensorHandle(y);
  }
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(start);
  TFE_DeleteContext(ctx);
}

static void output_from_the_host(void *state UNUSED, TF_OpKernelContext *ctx) {
  TF_Tensor *y = TF_AllocateTensor(TF_FLOAT, SCALAR, sizeof(float));
  TF_SetOutput(ctx, 0, y, NULL);
  TF_DeleteTensor(y);
}

static void test_host_bytes_are_no_gpu_output(void **state UNUSED) {
  TFE_Context *ctx = test_gpu_context();
  test_register_op("Stray", .outputs = {"y: float"});
  test_register_kernel("Stray", .device = "GPU", .compute = output_from_the_host);
  assert_null(test_try(test_op(ctx, "Stray")));
  assert_status(test_status, TF_INTERNAL, "Stray", "not in its device's memory");
  TFE_DeleteContext(ctx);
}

static void delete_lender(void *data UNUSED, size_t size UNUSED, void *lender) {
  TFE_DeleteTensorHandle(*(TFE_TensorHandle **)lender);
  *(TFE_TensorHandle **)lender = NULL;
}

static void test_a_device_pointer_can_be_wrapped_again(void **state UNUSED) {
  TFE_Context *ctx = test_gpu_context();
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(4), (float[]){1, 2, 3, 4});
  TFE_TensorHandle *lender = test_run(test_op(ctx, "Mul", x, x));
  cl_mem buffer = TFE_TensorHandleDevicePointer(lender, test_status);
  TFE_TensorHandle *matrix = TFE_NewTensorHandleFromDeviceMemory(
      ctx, TEST_GPU, TF_FLOAT, DIMS(2, 2), buffer, 16, delete_lender, &lender, test_status);
  assert_placed(matrix, TEST_GPU, TEST_GPU);
  assert_ptr_equal(TFE_TensorHandleDevicePointer(matrix, test_status), buffer);
  TFE_TensorHandle *twice = test_run(test_op(ctx, "AddV2", matrix, matrix));
  assert_handle(twice, TF_FLOAT, DIMS(2, 2), (float[]){2, 8, 18, 32});
  assert_non_null(lender);
  TFE_DeleteTensorHandle(matrix);
  assert_null(lender);
  TFE_DeleteTensorHandle(twice);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
}

static void test_an_empty_tensor_has_no_buffer(void **state UNUSED) {
  TFE_Context *ctx = test_gpu_context();
  TFE_TensorHandle *empty = test_move(ctx, TEST_GPU, test_handle(TF_FLOAT, DIMS(0), NULL));
  assert_null(TFE_TensorHandleDevicePointer(empty, test_status));
  assert_ok(test_status);
  TFE_DeleteTensorHandle(empty);
  TFE_DeleteContext(ctx);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      /* These two must start before the process has loaded OpenCL. */
      cmocka_unit_test(test_exit_waits_for_queued_work),
      cmocka_unit_test(test_signal_handlers_are_left_alone),
      cmocka_unit_test(test_a_forked_child_is_refused_the_gpu),
      cmocka_unit_test(test_a_kernel_reaches_its_queue_and_buffers),
      cmocka_unit_test(test_host_bytes_are_no_gpu_output),
      cmocka_unit_test(test_a_device_pointer_can_be_wrapped_again),
      cmocka_unit_test(test_an_empty_tensor_has_no_buffer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) { return 0; }
#endif
