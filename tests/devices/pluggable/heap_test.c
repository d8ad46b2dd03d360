/* When a plug-in gets its memory back, seen with a stream that the test can hold up. */
#include <semaphore.h>
#include <stdatomic.h>

#include "registry/library.h"
#include "runtime/eager/handle.h"
#include "tests/devices/pluggable/example.h"
#include "tests/support/gpu.h"
#include "tests/support/spans.h"

#define PLAIN "/device:PLAIN:0"
#define POOLED "/device:POOLED:0"

enum { PAYLOAD = 77 };

static SP_PlatformFns example;
static SP_StreamExecutor inner;
static atomic_int allocations, deallocations, lost_payloads;
static TF_Code stream_code;
static sem_t gate;

static void allocate(const SP_Device *device, uint64_t size, int64_t space,
                     SP_DeviceMemoryBase *memory) {
  inner.allocate(device, size, space, memory);
  memory->payload = PAYLOAD;
  allocations += memory->opaque != NULL;
}

static void deallocate(const SP_Device *device, SP_DeviceMemoryBase *memory) {
  lost_payloads += memory->payload != PAYLOAD;
  inner.deallocate(device, memory);
  deallocations++;
}

static void get_stream_status(const SP_Device *device UNUSED, SP_Stream stream UNUSED,
                              TF_Status *status) {
  TF_SetStatus(status, stream_code, "overheated");
}

static void create_executor(const SP_Platform *platform, SE_CreateStreamExecutorParams *params,
                            TF_Status *status) {
  example.create_stream_executor(platform, params, status);
  inner = *params->stream_executor;
  params->stream_executor->allocate = allocate;
  params->stream_executor->deallocate = deallocate;
  params->stream_executor->get_stream_status = get_stream_status;
}

static void init_pooled(SE_PlatformRegistrationParams *params, TF_Status *status) {
  example_init(params, status);
  example = *params->platform_fns;
  params->platform_fns->create_stream_executor = create_executor;
  params->platform->name = params->platform->type = "POOLED";
}

static void init_plain(SE_PlatformRegistrationParams *params, TF_Status *status) {
  init_pooled(params, status);
  params->platform->name = params->platform->type = "PLAIN";
  params->platform->use_bfc_allocator = false;
}

static void wait_at_gate(const xpu_command *command UNUSED) { sem_wait(&gate); }

static void hold_up(void *state UNUSED, TF_OpKernelContext *ctx) {
  xpu_stream_add(TF_GetStream(ctx, NULL), (xpu_command){.run = wait_at_gate});
}

static void delete_tensor(const xpu_command *command) { TF_DeleteTensor(command->to); }

/* Gives uninitialized bytes. If the size is a vector, the stream's thread holds them too. */
static void make_bytes(void *state UNUSED, TF_OpKernelContext *ctx) {
  TF_Status *status = TF_NewStatus();
  TF_Tensor *size;
  TF_GetInput(ctx, 0, &size, status);
  TF_Tensor *output = TF_AllocateOutput(ctx, 0, TF_UINT8, TF_TensorData(size), 1, 0, status);
  TF_OpKernelContext_Failure(ctx, status);
  if (TF_NumDims(size) == 1)
    xpu_stream_add(TF_GetStream(ctx, NULL), (xpu_command){delete_tensor, .to = output});
  else
    TF_DeleteTensor(output);
  TF_DeleteTensor(size);
  TF_DeleteStatus(status);
}

/* The example's memory is the host's, so this can work on it once the streams are idle. */
static void add(void *state UNUSED, TF_OpKernelContext *ctx) {
  TF_Tensor *x, *y;
  TF_GetInput(ctx, 0, &x, NULL);
  TF_GetInput(ctx, 1, &y, NULL);
  TF_Tensor *sum = TF_AllocateOutput(ctx, 0, TF_FLOAT, DIMS(TF_Dim(x, 0)), 0, NULL);
  xpu_wait_for_all();
  const float *xs = TF_TensorData(x), *ys = TF_TensorData(y);
  for (int64_t i = 0; i < TF_Dim(x, 0); i++) ((float *)TF_TensorData(sum))[i] = xs[i] + ys[i];
  TF_Tensor *const all[] = {x, y, sum};
  for (size_t i = 0; i < COUNT_OF(all); i++) TF_DeleteTensor(all[i]);
}

static TFE_TensorHandle *try_bytes(TFE_Context *ctx, const char *device, int64_t size, int rank) {
  TFE_TensorHandle *input = test_handle(TF_INT64, (int64_t[]){1}, rank, &size);
  TFE_TensorHandle *bytes = test_try(test_on(device, test_op(ctx, "Bytes", input)));
  TFE_DeleteTensorHandle(input);
  return bytes;
}

static void allocate_and_delete(TFE_Context *ctx, const char *device, int64_t size) {
  TFE_DeleteTensorHandle(try_bytes(ctx, device, size, 0));
  assert_ok(test_status);
}

static int set_up(void **state) {
  allocations = deallocations = 0;
  *state = test_context(1);
  return 0;
}

static int tear_down(void **state) {
  TFE_DeleteContext(*state);
  return lost_payloads;
}

static void memory_goes_back_only_when_the_stream_has_passed_it(void **state) {
  test_run(test_on(PLAIN, test_op(*state, "HoldUp")));
  for (int i = 0; i < 10; i++) allocate_and_delete(*state, PLAIN, 1000);
  int early = deallocations;
  sem_post(&gate);
  assert_int_equal(early, 0);
  /* No one waits for the device here: later allocations notice that it has moved on. */
  for (int i = 0; i < 2; i++) {
    xpu_wait_for_all();
    allocate_and_delete(*state, PLAIN, 1000);
  }
  assert_in_range(deallocations, 10, 11);
}

static void a_pool_serves_nearby_sizes_without_waiting(void **state) {
  test_run(test_on(POOLED, test_op(*state, "HoldUp")));
  for (int size = 961; size <= 1024; size++) allocate_and_delete(*state, POOLED, size);
  sem_post(&gate);
  assert_int_equal(allocations, 1);
  allocate_and_delete(*state, POOLED, 1025);
  assert_int_equal(allocations, 2);
  assert_int_equal(deallocations, 0);
}

static void a_pool_gives_way_to_a_tensor_that_just_fits(void **state) {
  allocate_and_delete(*state, POOLED, 100 << 20);
  TFE_TensorHandle *held = try_bytes(*state, POOLED, 32 << 20, 0);
  allocate_and_delete(*state, POOLED, 479 << 20);
  TFE_DeleteTensorHandle(held);
  assert_null(try_bytes(*state, POOLED, INT64_C(1) << 60, 0));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "POOLED:0 has no room");
}

static void the_stream_may_delete_tensors(void **state) {
  for (int i = 0; i < 300; i++) {
    TFE_TensorHandle *bytes = try_bytes(*state, PLAIN, 64, 1);
    if (i % 2) assert_non_null(TFE_TensorHandleDevicePointer(bytes, test_status));
    TFE_DeleteTensorHandle(bytes);
  }
  assert_in_range(deallocations, 290, 302);
}

static void a_failed_stream_fails_the_copy(void **state) {
  TFE_TensorHandle *x = test_move(*state, PLAIN, test_float(5));
  stream_code = TF_DATA_LOSS;
  assert_null(TFE_TensorHandleResolve(x, test_status));
  assert_status(test_status, TF_DATA_LOSS, "overheated");
  stream_code = TF_UNIMPLEMENTED;
  assert_true(test_take_float(x) == 5);
}

static void only_a_pools_memory_is_divided(void **state) {
  test_divide_a_buffer(*state, POOLED, false);
  TFE_TensorHandle *plain = test_move(*state, PLAIN, test_float(5));
  assert_false(device_can_span(plain->tensor.storage->device, 0));
  TFE_DeleteTensorHandle(plain);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
  sem_init(&gate, 0, 0);
  if (library_add_devices(init_plain, NULL) || library_add_devices(init_pooled, NULL)) return 1;
  test_register_kernel("AddV2", .device = "POOLED", .compute = add, .T = TF_FLOAT);
  test_register_op("HoldUp", .stateful = true);
  test_register_kernel("HoldUp", .device = "DEFAULT", .compute = hold_up);
  test_register_op("Bytes", .inputs = {"size: int64"}, .outputs = {"y: uint8"});
  test_register_kernel("Bytes", .device = "DEFAULT", .compute = make_bytes, .host_memory = "size");
  const struct CMUnitTest tests[] = {
      TEST(memory_goes_back_only_when_the_stream_has_passed_it),
      TEST(a_pool_serves_nearby_sizes_without_waiting),
      TEST(a_pool_gives_way_to_a_tensor_that_just_fits),
      TEST(the_stream_may_delete_tensors),
      TEST(only_a_pools_memory_is_divided),
      TEST(a_failed_stream_fails_the_copy),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
