/* The CUDA driver on the test double. GPUs last as long as their process, so each test has one. */
#include <cublas_v2.h>
#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/half.h"
#include "devices/gpu/driver.h"
#include "runtime/eager/handle.h"
#include "tests/devices/gpu/cuda_double/double.h"
#include "tests/support/gpu.h"
#include "tests/support/spans.h"
#include "tests/support/state.h"

static TFE_Context *ctx;

/* Returns the child's exit status. A failed assertion aborts it. */
static int run_in_child(int (*body)(const void *data), const void *data) {
  (void)fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    cuda_double_machine.runs_programs = false;
    exit(body(data));
  }
  int outcome = -1;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_true(WIFEXITED(outcome));
  return WEXITSTATUS(outcome);
}

static TF_Status *open_context(const char *choice) {
  setenv("OPYARD_GPU", choice, 1);
  TFE_DeleteContext(ctx);
  TFE_ContextOptions *options = TFE_NewContextOptions();
  ctx = TFE_NewContext(options, test_status);
  TFE_DeleteContextOptions(options);
  return test_status;
}

/* Discovery. */

static const struct machine_row {
  const char *name;
  double_machine machine;
  int gpus;
  const char *phrase; /* in the last device's description, or else in the refusal */
} machine_rows[] = {
    {"two GPUs", {2, {9, 8}, CUDA_VERSION, 1000, false}, 2, "CUDA, TEST DOUBLE 1 (not a GPU), "},
    {"none", {0, {0}, CUDA_VERSION, 1000, false}, 0, "CUDA_ERROR_NO_DEVICE"},
    {"an old card", {1, {7}, CUDA_VERSION, 1000, false}, 0, "capability 7.0, and the kernels need"},
    {"an old card first", {2, {7, 9}, CUDA_VERSION, 1000, false}, 1, "DOUBLE 1"},
    {"an old card last", {2, {9, 7}, CUDA_VERSION, 1000, false}, 1, "DOUBLE 0"},
    {"a newer card", {1, {12}, CUDA_VERSION, 1000, false}, 1, "compute capability 12.0"},
    {"an old driver", {1, {9}, 11080, 1000, false}, 0, "driver is for CUDA 11.8"},
};

static int discover(const void *data) {
  const struct machine_row *row = data;
  cuda_double_machine = row->machine;
  assert_status(open_context("cuda"), row->gpus ? TF_OK : TF_UNAVAILABLE,
                row->gpus ? "" : row->phrase);
  long calls = cuda_double_counts().calls;
  assert_ok(open_context("auto"));
  TF_DeviceList *list = TFE_ContextListDevices(ctx, test_status);
  assert_int_equal(TF_DeviceListCount(list), 1 + row->gpus);
  if (row->gpus) {
    assert_string_equal(TF_DeviceListName(list, 1, test_status), TEST_GPU);
    assert_non_null(strstr(opyard_device_list_description(list, row->gpus, NULL), row->phrase));
    assert_int_equal(TF_DeviceListMemoryBytes(list, 1, test_status), 1000);
    assert_null(opyard_device_list_missing_library(list, 1, test_status));
  }
  TF_DeleteDeviceList(list);
  assert_int_equal(cuda_double_counts().calls, calls);
  assert_int_equal(cuda_double_counts().objects.contexts, 0);
  return 0;
}

static void test_machine(void **state) { assert_int_equal(run_in_child(discover, *state), 0); }

/* Waiting, contexts and threads. */

static TFE_TensorHandle *add_on(const char *device, TFE_TensorHandle *x) {
  return test_try(test_on(device, test_op(ctx, "AddV2", x, x)));
}

static void nothing_waits_until_a_value_is_needed(void) {
  TFE_TensorHandle *sum = test_handle(TF_FLOAT, DIMS(1000), NULL);
  for (int i = 0; i < 100; i++) {
    TFE_TensorHandle *next = add_on(i % 5 ? TEST_GPU : TEST_OTHER_GPU, sum);
    TFE_DeleteTensorHandle(sum);
    sum = next;
  }
  assert_int_equal(cuda_double_counts().waits, 0);
  assert_true(cuda_double_counts().objects.blocks <= 8);
  test_take_float(sum);
  assert_int_equal(cuda_double_counts().waits, 1);
}

static void checks_wait_only_when_their_table_is_full(void) {
  cuda_double_machine.runs_programs = true;
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_handle(TF_INT32, SCALAR, &(int32_t){1}));
  TFE_TensorHandle *zero = test_move(ctx, TEST_GPU, test_handle(TF_INT32, SCALAR, NULL));
  for (int i = 0; i <= GPU_CHECK_SLOTS; i++) {
    assert_int_equal(cuda_double_counts().waits, 0);
    TFE_TensorHandle *next = test_run(test_on(TEST_GPU, test_op(ctx, "Div", x, i == 9 ? zero : x)));
    TFE_DeleteTensorHandle(x);
    x = i == 20 ? test_move(ctx, TEST_OTHER_GPU, next) : next;
  }
  assert_int_equal(cuda_double_counts().waits, 1);
  assert_null(TFE_TensorHandleResolve(x, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "Div on GPU:0: integer division by zero");
  assert_handle(zero, TF_INT32, SCALAR, &(int32_t){0});
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(zero);
}

static void many_updates_wait_once(void) {
  cuda_double_machine.runs_programs = true;
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_handle(TF_INT32, SCALAR, &(int32_t){1}));
  TFE_TensorHandle *variable = test_variable(ctx, TEST_GPU, NULL, x), *steps[8];
  test_update(ctx, "AssignAddVariableOp", variable, x);
  for (size_t i = 0; i < COUNT_OF(steps); i++) steps[i] = test_run(test_op(ctx, "Div", x, x));
  assert_int_equal(cuda_double_counts().waits, 0);
  for (size_t i = 0; i < COUNT_OF(steps); i++) {
    test_update(ctx, "AssignAddVariableOp", variable, steps[i]);
    TFE_DeleteTensorHandle(steps[i]);
  }
  assert_int_equal(cuda_double_counts().waits, 1);
  TFE_DeleteTensorHandle(variable);
  TFE_DeleteTensorHandle(x);
}

static void a_copy_within_a_gpu_is_only_queued_and_takes_the_checks_along(void) {
  cuda_double_machine.runs_programs = true;
  TFE_TensorHandle *zero = test_move(ctx, TEST_GPU, test_handle(TF_INT32, SCALAR, NULL));
  TFE_TensorHandle *bad = test_run(test_op(ctx, "Div", zero, zero));
  TFE_TensorHandle *target = test_move(ctx, TEST_GPU, test_handle(TF_INT32, SCALAR, &(int32_t){7}));
  assert_int_equal(device_overwrite(&target->tensor, &bad->tensor, test_status), TF_OK);
  assert_int_equal(cuda_double_counts().waits, 0);
  assert_null(TFE_TensorHandleResolve(target, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "integer division by zero");
  assert_int_equal(device_overwrite(&target->tensor, &zero->tensor, test_status), TF_OK);
  assert_handle(target, TF_INT32, SCALAR, &(int32_t){0});
  TFE_TensorHandle *const all[] = {zero, bad, target};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
}

static CUcontext current_context(void) {
  CUcontext current = NULL;
  cuCtxGetCurrent(&current);
  return current;
}

static CUcontext primary_context(int ordinal) {
  CUdevice id = 0;
  CUcontext context = NULL;
  cuDeviceGet(&id, ordinal);
  cuDevicePrimaryCtxRetain(&context, id);
  return context;
}

static void the_hosts_context_stays_current(void) {
  TFE_TensorHandle *x = test_float(1);
  test_take_float(add_on(TEST_OTHER_GPU, x));
  assert_null(current_context());
  assert_int_equal(cuda_double_counts().objects.contexts, 1); /* the idle GPU has none */
  CUcontext own = primary_context(1);
  cuCtxSetCurrent(own);
  test_take_float(test_move(ctx, TEST_OTHER_GPU, add_on(TEST_GPU, x)));
  assert_ptr_equal(current_context(), own);
  TFE_DeleteTensorHandle(x);
}

static struct {
  CUcontext on_create, on_compute, on_destroy;
  const char *driver;
  CUstream stream;
} seen;

static void *note_create(TF_OpKernelConstruction *construction UNUSED) {
  seen.on_create = current_context();
  return &seen;
}

static void note_destroy(void *state UNUSED) { seen.on_destroy = current_context(); }

static void note_and_switch(void *state UNUSED, TF_OpKernelContext *context) {
  seen.on_compute = current_context();
  seen.driver = opyard_kernel_context_driver(context);
  seen.stream = (CUstream)TF_GetStream(context, NULL);
  cuCtxSetCurrent(primary_context(0));
}

static void a_users_kernel_runs_in_its_devices_context(void) {
  test_register_op("Note", .stateful = true);
  test_register_kernel("Note", .device = "GPU", .create = note_create, .compute = note_and_switch,
                       .destroy = note_destroy);
  test_run(test_on(TEST_OTHER_GPU, test_op(ctx, "Note")));
  assert_ok(open_context("cuda"));
  assert_null(current_context());
  assert_string_equal(seen.driver, "cuda");
  assert_ptr_equal(seen.on_create, primary_context(1));
  assert_ptr_equal(seen.on_compute, seen.on_create);
  assert_ptr_equal(seen.on_destroy, seen.on_create);
  cuCtxSetCurrent(seen.on_compute);
  assert_int_equal(cuStreamSynchronize(seen.stream), CUDA_SUCCESS);
}

static void crash(void *state UNUSED, TF_OpKernelContext *context) {
  cuda_double_queue_fault((CUstream)TF_GetStream(context, NULL));
}

static void a_sticky_error_ruins_only_its_gpu(void) {
  test_register_op("Crash", .stateful = true);
  test_register_kernel("Crash", .device = "GPU", .compute = crash);
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_handle(TF_FLOAT, DIMS(64, 64), NULL));
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "MatMul", x, x)));
  test_run(test_op(ctx, "Crash"));
  assert_null(TFE_TensorHandleResolve(x, test_status));
  assert_status(test_status, TF_INTERNAL, "CUDA_ERROR_ILLEGAL_ADDRESS", "CUDA_LAUNCH_BLOCKING=1");
  const char *ops[] = {"AddV2", "MatMul"};
  for (size_t i = 0; i < COUNT_OF(ops); i++) {
    assert_null(test_try(test_op(ctx, ops[i], x, x)));
    assert_status(test_status, TF_INTERNAL, ops[i], "cannot use the GPU again");
  }
  TFE_DeleteTensorHandle(x);
  assert_int_equal(opyard_gpu_set_memory_limit(ctx, TEST_GPU, 0, test_status), TF_OK);
  assert_true(test_take_float(test_move(ctx, TEST_OTHER_GPU, test_float(3))) == 3);
}

static void every_sticky_error_is_called_so(void) {
  /* Those of CUDA 13.0's cuda.h, and then one that is not sticky. */
  const int errors[] = {226, 700, 702, 710, 714, 715, 716,
                        717, 718, 719, 721, 810, 911, CUDA_ERROR_INVALID_VALUE};
  TFE_TensorHandle *x = test_float(1);
  for (size_t i = 0; i < COUNT_OF(errors); i++) {
    cuda_double_fail("cuLaunchKernel", 0, errors[i]);
    assert_null(add_on(TEST_GPU, x));
    assert_int_equal(strstr(TF_Message(test_status), "cannot use the GPU again") != NULL,
                     i + 1 < COUNT_OF(errors));
  }
  TFE_DeleteTensorHandle(x);
}

static void free_block(void *data, size_t size UNUSED, void *arg UNUSED) {
  cuMemFree((uintptr_t)data);
}

static void lent_memory_goes_back_after_the_work_on_it(void) {
  CUdeviceptr block = 0;
  cuCtxSetCurrent(primary_context(0));
  cuMemAlloc(&block, 4);
  TFE_TensorHandle *lent = TFE_NewTensorHandleFromDeviceMemory(
      ctx, TEST_GPU, TF_INT32, SCALAR, (void *)(uintptr_t)block, 4, free_block, NULL, test_status);
  TFE_TensorHandle *copy = test_move(ctx, TEST_OTHER_GPU, lent);
  assert_handle(copy, TF_INT32, SCALAR, &(uint32_t){0xA5A5A5A5});
  TFE_DeleteTensorHandle(copy);
}

/* Memory. */

static TFE_TensorHandle *try_bytes(int64_t size) {
  TFE_TensorHandle *on_host = test_handle(TF_UINT8, DIMS(size), NULL);
  TFE_TensorHandle *copy = TFE_TensorHandleCopyToDevice(on_host, ctx, TEST_GPU, test_status);
  TFE_DeleteTensorHandle(on_host);
  return copy;
}

static void the_cache_goes_back_when_others_fill_the_gpu(void) {
  CUdeviceptr others;
  cuCtxSetCurrent(primary_context(0));
  cuMemAlloc(&others, cuda_double_machine.memory_bytes - (1 << 20));
  TFE_DeleteTensorHandle(try_bytes(600 << 10));
  TFE_TensorHandle *held = try_bytes(768 << 10);
  assert_ok(test_status);
  assert_null(try_bytes(600 << 10));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "hold 786432", "the driver gives no more");
  TFE_DeleteTensorHandle(held);
  TFE_DeleteTensorHandle(try_bytes(600 << 10));
  assert_ok(test_status);
}

static void the_cache_goes_back_for_any_call_that_lacks_memory(void) {
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_handle(TF_FLOAT, DIMS(64, 64), NULL));
  const struct {
    const char *op, *call;
    int error;
  } needs[] = {{"AddV2", "cuModuleLoadData", CUDA_ERROR_OUT_OF_MEMORY},
               {"Pow", "cuModuleGetFunction", CUDA_ERROR_OUT_OF_MEMORY},
               {"AddV2", "cuLaunchKernel", CUDA_ERROR_OUT_OF_MEMORY},
               {"MatMul", "cublasCreate_v2", CUBLAS_STATUS_NOT_INITIALIZED},
               {"MatMul", "cublasGemmStridedBatchedEx", CUBLAS_STATUS_ALLOC_FAILED},
               {"MatMul", "cublasGemmStridedBatchedEx", CUBLAS_STATUS_EXECUTION_FAILED}};
  for (size_t i = 0; i < COUNT_OF(needs); i++) {
    TFE_DeleteTensorHandle(try_bytes(1 << 20));
    cuda_double_fail(needs[i].call, 0, needs[i].error);
    TFE_DeleteTensorHandle(test_run(test_op(ctx, needs[i].op, x, x)));
    assert_int_equal(cuda_double_counts().objects.blocks, 2);
  }
  assert_int_equal(cuda_double_counts().products, 3);
  const char *calls[] = {"cuMemHostAlloc", "cuEventCreate"};
  for (size_t i = 0; i < COUNT_OF(calls); i++) {
    cuda_double_fail(calls[i], 0, CUDA_ERROR_OUT_OF_MEMORY);
    TFE_TensorHandle *copy =
        TFE_TensorHandleCopyToDevice(x, ctx, i ? TEST_OTHER_GPU : TEST_CPU, test_status);
    assert_ok(test_status);
    TFE_DeleteTensorHandle(copy);
  }
  TFE_DeleteTensorHandle(x);
}

/* Memory that is not opyard's. */

static void *new_block(void) {
  CUdeviceptr block = 0;
  cuCtxSetCurrent(primary_context(0));
  cuMemAlloc(&block, 256);
  return (void *)(uintptr_t)block;
}

static DLManagedTensor complex_pair(DLDevice place, void *data, uint64_t offset) {
  static int64_t length = 2;
  return (DLManagedTensor){
      .dl_tensor = {data, place, 1, {kDLComplex, 64, 1}, &length, NULL, offset}};
}

static void a_misaligned_element_never_reaches_a_kernel(void) {
  char *block = new_block();
  const DLDeviceType types[] = {kDLCUDA, kDLCUDAManaged};
  for (size_t i = 0; i < COUNT_OF(types); i++) {
    DLManagedTensor theirs = complex_pair((DLDevice){types[i], 0}, block, 4);
    assert_null(TFE_HandleFromDLPack(&theirs, test_status, ctx));
    assert_status(test_status, TF_INVALID_ARGUMENT, "not a multiple of 8", "complex64");
  }
  const TF_DataType dtypes[] = {TF_COMPLEX128, TF_COMPLEX64, TF_FLOAT};
  for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
    size_t size = TF_DataTypeSize(dtypes[i]);
    assert_null(TFE_NewTensorHandleFromDeviceMemory(
        ctx, TEST_GPU, dtypes[i], SCALAR, block + size / 2, size, NULL, NULL, test_status));
    assert_status(test_status, TF_INVALID_ARGUMENT, "not a multiple of");
  }
  TFE_TensorHandle *parts = TFE_NewTensorHandleFromDeviceMemory(
      ctx, TEST_GPU, TF_FLOAT, DIMS(2), block + 4, 8, NULL, NULL, test_status);
  TFE_Op *bitcast = test_op(ctx, "Bitcast", parts);
  TFE_OpSetAttrType(bitcast, "type", TF_COMPLEX64);
  TFE_TensorHandle *whole = test_run(bitcast);
  assert_int_equal((uintptr_t)TFE_TensorHandleDevicePointer(whole, test_status) % 8, 0);
  assert_handle(whole, TF_COMPLEX64, SCALAR, (uint32_t[]){0xA5A5A5A5, 0xA5A5A5A5});
  TFE_DeleteTensorHandle(whole);
  TFE_DeleteTensorHandle(parts);
}

static void managed_memory_goes_to_the_gpu_that_it_names_or_to_the_first(void) {
  const char *homes[] = {TEST_GPU, TEST_OTHER_GPU, TEST_GPU, TEST_CPU};
  void *block = new_block();
  for (int id = 0; id < (int)COUNT_OF(homes); id++) {
    if (id == 3) assert_ok(open_context("off"));
    DLManagedTensor theirs = complex_pair((DLDevice){kDLCUDAManaged, id}, block, 8);
    TFE_TensorHandle *taken = TFE_HandleFromDLPack(&theirs, test_status, ctx);
    assert_placed(taken, homes[id], homes[id]);
    assert_ptr_equal(TFE_TensorHandleDevicePointer(taken, test_status), (char *)block + 8);
    TFE_DeleteTensorHandle(taken);
  }
}

/* It is larger than the ring, which a lazy stream has not begun to read when it is full. */
static void large_copies_keep_their_bytes(void) {
  enum { COUNT = GPU_STAGING_PARTS * GPU_STAGING_PART_SIZE / 4 + 1000003 };
  uint32_t *values = malloc(COUNT * sizeof *values);
  for (uint32_t i = 0; i < COUNT; i++) values[i] = i;
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_handle(TF_UINT32, DIMS(COUNT), values));
  TF_Tensor *back = TFE_TensorHandleResolve(x, test_status);
  assert_int_equal(memcmp(TF_TensorData(back), values, COUNT * sizeof *values), 0);
  TF_DeleteTensor(back);
  TFE_DeleteTensorHandle(x);
  free(values);
}

/* Products. */

enum { BATCH = 3, ROWS = 37, DEPTH = 41, COLUMNS = 47, SLACK = 5, SPAN = 3000 };

/* Small integers, whose products' sums every type holds exactly. */
static float element(int64_t i) { return (float)(i * 7 % 11 % 3 - 1); }

static void store(TF_DataType dtype, void *data, int64_t i, float value) {
  if (dtype == TF_FLOAT) ((float *)data)[i] = value;
  if (dtype == TF_DOUBLE) ((double *)data)[i] = value;
  if (dtype_is_half(dtype)) ((uint16_t *)data)[i] = half_narrow(dtype, value);
}

static int64_t index_in(const gpu_matrices *m, int64_t i, int64_t row, int64_t column) {
  return m->offset + i * m->batch_stride +
         (m->is_transposed ? column * m->row_stride + row : row * m->row_stride + column);
}

static void check_product(gpu_device *gpu, gpu_product p) {
  static double values[BATCH * SPAN];
  for (int64_t i = 0; i < (int64_t)COUNT_OF(values); i++) store(p.dtype, values, i, element(i));
  TFE_TensorHandle *handles[2];
  for (int i = 0; i < 2; i++)
    handles[i] = test_move(ctx, TEST_GPU, test_handle(p.dtype, DIMS(COUNT_OF(values)), values));
  p.a.buffer = p.b.buffer = TFE_TensorHandleDevicePointer(handles[0], test_status);
  p.c.buffer = TFE_TensorHandleDevicePointer(handles[1], test_status);
  bool queued = false;
  assert_int_equal(gpu->driver->multiply(gpu, &p, &queued, test_status), TF_OK);
  assert_true(queued);
  for (int64_t cell = 0; cell < p.batch * ROWS * COLUMNS; cell++) {
    int64_t i = cell / COLUMNS / ROWS, row = cell / COLUMNS % ROWS, column = cell % COLUMNS;
    float sum = 0;
    for (int64_t k = 0; k < DEPTH; k++)
      sum += element(index_in(&p.a, i, row, k)) * element(index_in(&p.b, i, k, column));
    store(p.dtype, values, index_in(&p.c, i, row, column), sum);
  }
  assert_handle(handles[1], p.dtype, DIMS(COUNT_OF(values)), values);
  for (int i = 0; i < 2; i++) TFE_DeleteTensorHandle(handles[i]);
}

static gpu_device *first_gpu(void) {
  device *const *devices;
  int count;
  assert_int_equal(device_builtin_gpus(&devices, &count, test_status), TF_OK);
  return gpu_device_of(devices[0]);
}

static void products_are_row_major(void) {
  const TF_DataType dtypes[] = {TF_FLOAT, TF_DOUBLE, TF_HALF, TF_BFLOAT16};
  for (int form = 0; form < 8 * (int)COUNT_OF(dtypes); form++) {
    bool turns_a = form & 1, turns_b = form & 2;
    check_product(first_gpu(),
                  (gpu_product){dtypes[form / 8], form & 4 ? BATCH : 1, ROWS, DEPTH, COLUMNS,
                                .a = {NULL, 1, (turns_a ? ROWS : DEPTH) + SLACK, SPAN, turns_a},
                                .b = {NULL, 2, (turns_b ? DEPTH : COLUMNS) + SLACK, 0, turns_b},
                                .c = {NULL, 3, COLUMNS + SLACK, SPAN, false}});
  }
}

static void cublas_is_not_given_what_it_cannot_take(void) {
  const gpu_product products[] = {
      {TF_INT32, 1, 100, 100, 100, .a.row_stride = 100},
      {TF_FLOAT, 1, (int64_t)1 << 31, 1, 1, .a.row_stride = 1},
      {TF_FLOAT, 1, 100, 100, 100, .a.row_stride = (int64_t)1 << 32},
  };
  for (size_t i = 0; i < COUNT_OF(products); i++) {
    bool queued = false;
    assert_int_equal(first_gpu()->driver->multiply(first_gpu(), &products[i], &queued, NULL),
                     TF_OK);
    assert_false(queued);
  }
  assert_int_equal(cuda_double_counts().objects.blas_handles, 0);
}

/* Callers' streams. tests/devices/gpu/plans has the tests that a real GPU can run too. */

static CUstream new_stream(void) {
  CUstream stream = NULL;
  cuCtxSetCurrent(primary_context(0));
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

static void count_call(void *count) { ++*(int *)count; }

static void many_busy_streams_take_turns_with_the_lanes(void) {
  device *gpu = &first_gpu()->base;
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_handle(TF_FLOAT, DIMS(64, 64), NULL));
  CUstream stream = NULL;
  int started = 0;
  for (int i = 0; i < 40; i++) {
    cuLaunchHostFunc(stream = new_stream(), count_call, &started);
    assert_int_equal(gpu_begin_on_stream(gpu, stream, test_status), TF_OK);
    TFE_DeleteTensorHandle(test_run(test_op(ctx, "MatMul", x, x)));
    assert_int_equal(gpu_end_on_stream(gpu, test_status), TF_OK);
  }
  assert_int_equal(cuda_double_counts().waits, 0);
  assert_int_equal(cuda_double_counts().objects.blas_handles, 16);
  assert_int_equal(cuda_double_counts().objects.blocks, 1 + 16);
  cuStreamSynchronize(stream);
  assert_true(started > 1);
  TFE_DeleteTensorHandle(x);
}

static void results_of_busy_streams_do_not_pile_up(void) {
  device *gpu = &first_gpu()->base;
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_float(1));
  CUstream streams[] = {new_stream(), new_stream()};
  for (int i = 0; i < 100; i++) {
    assert_int_equal(gpu_begin_on_stream(gpu, streams[i % 2], test_status), TF_OK);
    TFE_TensorHandle *sum = add_on(TEST_GPU, x);
    assert_int_equal(gpu_end_on_stream(gpu, test_status), TF_OK);
    TFE_DeleteTensorHandle(sum);
  }
  assert_int_equal(cuda_double_counts().waits, 0);
  assert_true(cuda_double_counts().objects.blocks < 20);
  TFE_DeleteTensorHandle(x);
}

#define SCENE(function) \
  { #function, function }
static const struct scene_row {
  const char *name;
  void (*play)(void);
} scene_rows[] = {
    SCENE(nothing_waits_until_a_value_is_needed),
    SCENE(checks_wait_only_when_their_table_is_full),
    SCENE(many_updates_wait_once),
    SCENE(a_copy_within_a_gpu_is_only_queued_and_takes_the_checks_along),
    SCENE(the_hosts_context_stays_current),
    SCENE(a_users_kernel_runs_in_its_devices_context),
    SCENE(a_sticky_error_ruins_only_its_gpu),
    SCENE(every_sticky_error_is_called_so),
    SCENE(lent_memory_goes_back_after_the_work_on_it),
    SCENE(the_cache_goes_back_when_others_fill_the_gpu),
    SCENE(the_cache_goes_back_for_any_call_that_lacks_memory),
    SCENE(a_misaligned_element_never_reaches_a_kernel),
    SCENE(managed_memory_goes_to_the_gpu_that_it_names_or_to_the_first),
    SCENE(large_copies_keep_their_bytes),
    SCENE(many_busy_streams_take_turns_with_the_lanes),
    SCENE(results_of_busy_streams_do_not_pile_up),
    SCENE(products_are_row_major),
    SCENE(cublas_is_not_given_what_it_cannot_take),
};

static int play(const void *data) {
  assert_ok(open_context("cuda"));
  ((const struct scene_row *)data)->play();
  return 0;
}

static void test_scene(void **state) { assert_int_equal(run_in_child(play, *state), 0); }

/* DLPack. */

static long waits_at_deletion;

static void note_deletion(DLManagedTensor *managed UNUSED) {
  waits_at_deletion = cuda_double_counts().waits;
}

static int exchange(const void *data UNUSED) {
  cuda_double_machine.majors[0] = 7; /* too old, so GPU:0 is CUDA's device 1 */
  assert_ok(open_context("cuda"));
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(4), NULL), *sum = add_on(TEST_GPU, x);
  TFE_DeleteTensorHandle(x);
  long waits = cuda_double_counts().waits;
  DLManagedTensor *lent = TFE_HandleToDLPack(sum, test_status);
  assert_int_equal(cuda_double_counts().waits, waits + 1);
  assert_int_equal(lent->dl_tensor.device.device_type, kDLCUDA);
  assert_int_equal(lent->dl_tensor.device.device_id, 1);
  assert_ptr_equal(lent->dl_tensor.data, TFE_TensorHandleDevicePointer(sum, test_status));

  DLManagedTensor theirs = {lent->dl_tensor, NULL, note_deletion};
  TFE_TensorHandle *taken = TFE_HandleFromDLPack(&theirs, test_status, ctx);
  assert_placed(taken, TEST_GPU, TEST_GPU);
  assert_ptr_equal(TFE_TensorHandleDevicePointer(taken, test_status), lent->dl_tensor.data);
  TFE_DeleteTensorHandle(add_on(TEST_GPU, taken));
  waits = cuda_double_counts().waits;
  TFE_DeleteTensorHandle(taken);
  assert_int_equal(waits_at_deletion, waits + 1);
  TFE_CallDLManagedTensorDeleter(lent);
  TFE_DeleteTensorHandle(sum);
  return 0;
}

static void test_dlpack_has_cudas_ordinal_and_waits_both_ways(void **state UNUSED) {
  assert_int_equal(run_in_child(exchange, NULL), 0);
}

/* Every call's failure. */

/* Uses each part of the driver. Returns whether it got to the end. */
static bool tour(void) {
  static float values[64 * 64] = {1, 2, 3};
  TFE_TensorHandle *steps[5] = {test_handle(TF_FLOAT, DIMS(64, 64), values)};
  TF_Tensor *back = NULL;
  if ((steps[1] = TFE_TensorHandleCopyToDevice(steps[0], ctx, TEST_GPU, test_status)) &&
      (steps[2] = TFE_TensorHandleCopyToDevice(steps[1], ctx, TEST_OTHER_GPU, test_status)) &&
      (steps[3] = test_try(test_on(TEST_OTHER_GPU, test_op(ctx, "MatMul", steps[2], steps[2])))) &&
      (steps[4] = add_on(TEST_OTHER_GPU, steps[2])) &&
      (back = TFE_TensorHandleResolve(steps[2], test_status)))
    assert_memory_equal(TF_TensorData(back), values, sizeof values);
  TF_DeleteTensor(back);
  for (size_t i = 0; i < COUNT_OF(steps); i++) TFE_DeleteTensorHandle(steps[i]);
  return back != NULL;
}

enum { NO_CALL_LEFT = 3 };

static int fail_one_call(const void *number) {
  assert_ok(open_context("cuda"));
  long failing = cuda_double_counts().calls + *(const long *)number;
  cuda_double_fail(NULL, *(const long *)number, CUDA_ERROR_UNKNOWN);
  if (!tour()) assert_status(test_status, TF_INTERNAL, " could not ");
  if (cuda_double_counts().calls <= failing) return NO_CALL_LEFT;
  assert_true(tour());
  assert_true(current_context() != primary_context(1));
  assert_int_equal(opyard_gpu_set_memory_limit(ctx, TEST_GPU, 0, test_status), TF_OK);
  assert_int_equal(opyard_gpu_set_memory_limit(ctx, TEST_OTHER_GPU, 0, test_status), TF_OK);
  double_objects left = cuda_double_counts().objects;
  assert_int_equal(left.blocks, 0);
  assert_int_equal(left.contexts, 2 + 1); /* and this test's */
  assert_int_equal(left.streams, 2);
  assert_int_equal(left.events, 3);
  assert_int_equal(left.pinned_blocks, 2);
  assert_int_equal(left.blas_handles, 1);
  return 0;
}

static void test_any_failed_call_is_survived_without_a_leak(void **state UNUSED) {
  long number = 0;
  for (int outcome; (outcome = run_in_child(fail_one_call, &number)) != NO_CALL_LEFT; number++)
    assert_int_equal(outcome, 0);
  assert_true(number > 40);
}

/* Passes a number from the own stream to a caller's and back, with each kind of order between the
 * two. Returns whether it got to the end. */
static bool relay(CUstream stream, float number) {
  device *gpu = &first_gpu()->base;
  TFE_TensorHandle *steps[3] = {test_float(number)};
  TF_Tensor copies[2] = {0}, *back = NULL;
  bool is_going =
      (steps[1] = TFE_TensorHandleCopyToDevice(steps[0], ctx, TEST_GPU, test_status)) != NULL;
  for (int i = 0; i < 2 && is_going; i++) {
    if (!(is_going = gpu_begin_on_stream(gpu, stream, test_status) == TF_OK)) break;
    if (i == 1) gpu_use_own_stream(gpu);
    is_going = device_duplicate(&copies[i], i ? copies : &steps[1]->tensor, test_status) == TF_OK;
    is_going &= gpu_end_on_stream(gpu, is_going ? test_status : NULL) == TF_OK;
  }
  if (is_going && (steps[2] = TFE_NewTensorHandle(&copies[1], test_status)) &&
      (back = TFE_TensorHandleResolve(steps[2], test_status)))
    assert_true(*(float *)TF_TensorData(back) == number);
  TF_DeleteTensor(back);
  for (size_t i = 0; i < COUNT_OF(copies); i++) tensor_clear(&copies[i]);
  for (size_t i = 0; i < COUNT_OF(steps); i++) TFE_DeleteTensorHandle(steps[i]);
  return back != NULL;
}

static int fail_one_call_of_a_relay(const void *number) {
  assert_ok(open_context("cuda"));
  CUstream stream = new_stream();
  long failing = cuda_double_counts().calls + *(const long *)number;
  cuda_double_fail(NULL, *(const long *)number, CUDA_ERROR_UNKNOWN);
  if (!relay(stream, 1)) assert_status(test_status, TF_INTERNAL, " could not ");
  if (cuda_double_counts().calls <= failing) return NO_CALL_LEFT;
  assert_true(relay(stream, 2));
  assert_int_equal(opyard_gpu_set_memory_limit(ctx, TEST_GPU, 0, test_status), TF_OK);
  assert_int_equal(cuda_double_counts().objects.blocks, 0);
  return 0;
}

static void test_no_failed_call_breaks_the_order_of_streams(void **state UNUSED) {
  long number = 0;
  for (int outcome; (outcome = run_in_child(fail_one_call_of_a_relay, &number)) != NO_CALL_LEFT;
       number++)
    assert_int_equal(outcome, 0);
  assert_true(number > 40);
}

static int divide(const void *data UNUSED) {
  cuda_double_machine.runs_programs = true;
  assert_ok(open_context("cuda"));
  test_divide_a_buffer(ctx, TEST_GPU, true);
  test_cut_without_copying(ctx, TEST_GPU, TEST_OTHER_GPU);
  assert_int_equal(opyard_gpu_set_memory_limit(ctx, TEST_GPU, 0, test_status), TF_OK);
  return 0;
}

static void test_a_buffer_can_be_divided(void **state UNUSED) {
  assert_int_equal(run_in_child(divide, NULL), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_buffer_can_be_divided),
      cmocka_unit_test(test_dlpack_has_cudas_ordinal_and_waits_both_ways),
      cmocka_unit_test(test_no_failed_call_breaks_the_order_of_streams),
      cmocka_unit_test(test_any_failed_call_is_survived_without_a_leak)};
  return test_run_rows(machine_rows, test_machine) + test_run_rows(scene_rows, test_scene) +
         cmocka_run_group_tests(tests, NULL, NULL);
}
