/* Each allocation fails in turn through eager execution. After a failure the same step is taken
 * again, on the same objects, and must give the right result. */
#include <stdio.h>
#include <string.h>

#include "opyard/plan.h"
#include "runtime/dlpack/managed.h"
#include "runtime/resource/variable.h"
#include "tests/support/heap.h"

#define CUSTOM "/job:localhost/replica:0/task:0/device:CUSTOM:0"

static TFE_Context *ctx;
static opyard_registry *registry; /* NULL unless a scenario has its own */

static void open_context(bool is_async) {
  /* ConfigProto {device_count {"CPU": 2} device_count {"GPU": 0}} */
  static const char config[] = {10, 7, 10, 3, 'C', 'P', 'U', 16, 2,
                                10, 7, 10, 3, 'G', 'P', 'U', 16, 0};
  TFE_ContextOptions *options;
  RETRY_IF_NULL(options = TFE_NewContextOptions());
  RETRY(TFE_ContextOptionsSetConfig(options, config, sizeof config, test_status));
  TFE_ContextOptionsSetAsync(options, is_async);
  opyard_context_options_set_registry(options, registry);
  RETRY(ctx = TFE_NewContext(options, test_status));
  TFE_DeleteContextOptions(options);
}

static TFE_TensorHandle *new_float(float value) {
  TFE_TensorHandle *handle;
  RETRY(handle = TFE_NewTensorHandleFromScalar(TF_FLOAT, &value, sizeof value, test_status));
  return handle;
}

/* Compares the last element, and deletes the handle. */
static void check_float(TFE_TensorHandle *handle, float expected) {
  TF_Tensor *tensor;
  RETRY(tensor = TFE_TensorHandleResolve(handle, test_status));
  assert_float_equal(((float *)TF_TensorData(tensor))[TF_TensorElementCount(tensor) - 1], expected,
                     0);
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(handle);
}

/* Waits for an async step, whose results are deleted if it failed. */
static void settle(TFE_TensorHandle **results, int count) {
  TFE_ContextAsyncWait(ctx, TF_GetCode(test_status) == TF_OK ? test_status : NULL);
  for (int i = 0; i < count && TF_GetCode(test_status) != TF_OK; i++) {
    TFE_DeleteTensorHandle(results[i]);
    results[i] = NULL;
  }
}

typedef struct call {
  const char *op;
  TFE_TensorHandle *inputs[2];
  bool inputs_are_a_list;
  const char *device;
  void (*set_attrs)(TFE_Op *op);
  TFE_TensorHandle *outputs[2];
} call;

/* An op is not retried alone, because it keeps a setter's error and a kernel spends its inputs. */
static void attempt(call *self) {
  TFE_Op *op;
  RETRY(op = TFE_NewOp(ctx, self->op, test_status));
  RETRY(TFE_OpSetDevice(op, self->device, test_status));
  if (self->inputs_are_a_list) RETRY(TFE_OpAddInputList(op, self->inputs, 2, test_status));
  for (int i = 0; !self->inputs_are_a_list && i < 2 && self->inputs[i]; i++)
    RETRY(TFE_OpAddInput(op, self->inputs[i], test_status));
  if (self->set_attrs) self->set_attrs(op);
  TFE_Execute(op, self->outputs, &(int){2}, test_status);
  TFE_DeleteOp(op);
  settle(self->outputs, 2);
}

static TFE_TensorHandle *run_call(call *self) {
  RETRY(attempt(self));
  return self->outputs[0];
}

#define run(...) run_call(&(call){.op = __VA_ARGS__})

static TFE_TensorHandle *copy_to(TFE_TensorHandle *handle, const char *device) {
  TFE_TensorHandle *copy;
  RETRY(copy = TFE_TensorHandleCopyToDevice(handle, ctx, device, test_status), settle(&copy, 1));
  return copy;
}

static void set_variable_attrs(TFE_Op *op) {
  RETRY(TFE_OpSetAttrShape(op, "shape", NULL, -1, test_status));
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
}

static void set_named_variable_attrs(TFE_Op *op) {
  set_variable_attrs(op);
  TFE_OpSetAttrString(op, "shared_name", "weights", 7);
}

static void set_unnamed_variable_attrs(TFE_Op *op) {
  set_variable_attrs(op);
  TFE_OpSetAttrString(op, "shared_name", VARIABLE_UNNAMED, strlen(VARIABLE_UNNAMED));
}

static void set_dtype(TFE_Op *op) { TFE_OpSetAttrType(op, "dtype", TF_FLOAT); }

/* An update that fails has changed nothing, or its retry would add twice. */
static void update_a_variable(void (*set_attrs)(TFE_Op *), const char *update) {
  TFE_TensorHandle *three = new_float(3), *held = run("VarHandleOp", .set_attrs = set_attrs);
  run("AssignVariableOp", {held, three});
  TFE_TensorHandle *before = run("ReadVariableOp", {held}, .set_attrs = set_dtype);
  run(update, {held, three});
  check_float(run("ReadVariableOp", {held}, .set_attrs = set_dtype), 6);
  check_float(before, 3);
  TFE_DeleteTensorHandle(held);
  TFE_DeleteTensorHandle(three);
}

static void compute_and_copy(bool is_async) {
  open_context(is_async);
  TFE_TensorHandle *x = new_float(3), *copy = copy_to(x, "CPU:1");
  check_float(run("Mul", {x, copy}, .device = "/cpu:1"), 9);
  check_float(copy, 3);
  TFE_DeleteTensorHandle(x);
  update_a_variable(set_named_variable_attrs, "AssignAddVariableOp");
  update_a_variable(set_unnamed_variable_attrs, "AssignAddVariableOp");
  TFE_DeleteContext(ctx);
}

static void compute_at_once(void) { compute_and_copy(false); }

static void compute_later(void) { compute_and_copy(true); }

static TFE_Executor *queue;

/* A setting that was lost fails the next op, and is then made again. */
static void choose_settings(TFE_Op *op UNUSED) {
  TFE_ContextSetThreadLocalDevicePlacementPolicy(ctx, TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32);
  TFE_ContextSetExecutorForThread(ctx, queue);
}

static void choose_an_async_executor(void) {
  RETRY_IF_NULL(queue = TFE_NewExecutor(true, true, 0));
  run("NoOp", .set_attrs = choose_settings);
  TFE_DeleteExecutor(queue);
}

static void check_the_choice(void) {
  RETRY_IF_NULL(queue = TFE_ContextGetExecutorForThread(ctx));
  assert_true(TFE_ExecutorIsAsync(queue));
  TFE_DeleteExecutor(queue);
  assert_int_equal(TFE_ContextGetDevicePlacementPolicy(ctx), TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32);
}

static void change_the_threads_settings(void) {
  open_context(false);
  choose_an_async_executor();
  check_the_choice();
  TFE_DeleteContext(ctx);
}

static TFE_CancellationManager *manager;

static void count_call(void *calls) { ++*(int *)calls; }

static void cancel(void) {
  int calls = 0;
  RETRY_IF_NULL(manager = TFE_NewCancellationManager());
  RETRY_IF_NULL(
      TFE_CancellationManagerRegisterCallback(manager, TFE_CancellationManagerGetToken(manager),
                                              &(TFE_CancelCallback){count_call, &calls}, "count"));
  TFE_DeleteCancellationManager(manager);
  assert_int_equal(calls, 1);
}

static void describe_things(void) {
  open_context(false);
  TFE_TensorHandle *x = new_float(3), *packed;
  TF_DeviceList *devices;
  TFE_TensorDebugInfo *info;
  TF_Buffer *summary, *attrs;
  TFE_Op *op;
  RETRY(devices = TFE_ContextListDevices(ctx, test_status));
  assert_int_equal(TF_DeviceListCount(devices), 2);
  RETRY(packed = TFE_CreatePackedTensorHandle(ctx, (TFE_TensorHandle *[]){x, x}, &(int){2},
                                              test_status));
  check_float(run("Neg", {packed}), -3);
  RETRY(info = TFE_TensorHandleTensorDebugInfo(x, test_status));
  assert_int_equal(TFE_TensorDebugInfoOnDeviceNumDims(info), 0);
  RETRY(summary = opyard_handle_summary(x, test_status));
  assert_memory_equal(summary->data, "float[] on CPU:0", 16);
  RETRY(op = TFE_NewOp(ctx, "MatMul", test_status));
  RETRY_IF_NULL(attrs = TF_NewBuffer());
  RETRY(TFE_OpAttrsSerialize(TFE_OpGetAttrs(op), attrs, test_status));
  assert_non_null(memmem(attrs->data, attrs->length, "transpose_b", 11));
  TF_DeleteBuffer(attrs);
  TFE_DeleteOp(op);
  TF_DeleteBuffer(summary);
  TFE_DeleteTensorDebugInfo(info);
  TF_DeleteDeviceList(devices);
  TFE_DeleteTensorHandle(packed);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
}

/* A user's optimizer. */

static void copy_float(TF_OpKernelContext *kernel UNUSED, TF_Tensor *source, TF_Tensor *dest) {
  *(float *)TF_TensorData(dest) = *(float *)TF_TensorData(source);
  TF_DeleteTensor(source);
  TF_DeleteTensor(dest);
}

static void add_float(TF_OpKernelContext *kernel UNUSED, TF_Tensor *held, TF_Tensor *value,
                      int op UNUSED) {
  *(float *)TF_TensorData(held) += *(float *)TF_TensorData(value);
  TF_DeleteTensor(held);
  TF_DeleteTensor(value);
}

static void add_by_callback(void *state UNUSED, TF_OpKernelContext *kernel) {
  TF_AssignUpdateVariable(kernel, 0, 1, 0, false, copy_float, add_float, NULL);
}

static void add_under_lock(void *state UNUSED, TF_OpKernelContext *kernel) {
  TF_VariableInputLockHolder *lock;
  TF_Tensor *held = NULL, *value = NULL;
  TF_MaybeLockVariableInputMutexesInOrder(kernel, true, false, (int[]){0}, 1, copy_float, &lock,
                                          test_status);
  if (lock) TF_GetInputTensorFromVariable(kernel, 0, true, 0, 0, copy_float, &held, test_status);
  if (held) TF_GetInputByName(kernel, "value", &value, test_status);
  if (value)
    add_float(kernel, held, value, 0);
  else
    TF_DeleteTensor(held);
  TF_ReleaseVariableInputLockHolder(lock);
  TF_OpKernelContext_Failure(kernel, test_status);
}

static void update_from_user_kernels(void) {
  open_context(false);
  update_a_variable(set_unnamed_variable_attrs, "AddByCallback");
  update_a_variable(set_unnamed_variable_attrs, "AddUnderLock");
  TFE_DeleteContext(ctx);
}

/* A custom device whose handles wrap a plain one. */

static int live_devices;

static int wrapped_rank(void *inner, TF_Status *status) {
  return TFE_TensorHandleNumDims(inner, status);
}

static int64_t wrapped_dim(void *inner, int index, TF_Status *status) {
  return TFE_TensorHandleDim(inner, index, status);
}

static void delete_wrapped(void *inner) { TFE_DeleteTensorHandle(inner); }

static TFE_TensorHandle *wrap(TFE_Context *context, TFE_TensorHandle *plain, TF_Status *status,
                              void *info UNUSED) {
  TFE_CustomDeviceTensorHandle methods = {TFE_CUSTOM_DEVICE_VERSION, wrapped_rank, wrapped_dim,
                                          delete_wrapped, NULL};
  return TFE_NewCustomDeviceTensorHandle(
      context, CUSTOM, TF_FLOAT, TFE_TensorHandleCopySharingTensor(plain, status), methods, status);
}

static TFE_TensorHandle *unwrap(TFE_Context *context, TFE_TensorHandle *wrapped, const char *target,
                                TF_Status *status, void *info UNUSED) {
  return TFE_TensorHandleCopyToDevice(TFE_TensorHandleDevicePointer(wrapped, status), context,
                                      target, status);
}

static void rewrap(const TFE_Op *op, int *count, TFE_TensorHandle **outputs, TF_Status *status,
                   void *info) {
  TFE_TensorHandle *input = TFE_OpGetFlatInput(op, 0, status);
  outputs[0] = wrap(ctx, TFE_TensorHandleDevicePointer(input, status), status, info);
  *count = 1;
}

static void delete_device(void *info UNUSED) { live_devices--; }

static void use_a_custom_device(void) {
  TFE_CustomDevice device = {
      TFE_CUSTOM_DEVICE_VERSION, wrap, unwrap, rewrap, delete_device, NULL, NULL};
  open_context(false);
  RETRY(live_devices++, TFE_RegisterCustomDevice(ctx, device, CUSTOM, NULL, test_status));
  TFE_TensorHandle *x = new_float(3), *wrapped = copy_to(x, CUSTOM);
  check_float(run("Identity", {wrapped}), 3);
  check_float(run("Neg", {wrapped}, .device = "/cpu:1"), -3);
  TFE_DeleteTensorHandle(wrapped);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
  assert_int_equal(live_devices, 0);
}

static void set_two_replicas(TFE_Op *op) { TFE_OpSetAttrInt(op, "num_replicas", 2); }

static void set_sum_of_two(TFE_Op *op) {
  static int64_t instance;
  TFE_OpSetCancellationManager(op, manager, NULL);
  TFE_OpSetAttrInt(op, "group_size", 2);
  TFE_OpSetAttrInt(op, "group_key", 1);
  TFE_OpSetAttrInt(op, "instance_key", ++instance);
  TFE_OpSetAttrString(op, "merge_op", "Add", 3);
  TFE_OpSetAttrString(op, "final_op", "Id", 2);
  TFE_OpSetAttrIntList(op, "subdiv_offsets", NULL, 0);
}

/* A component that fails must not leave the other one waiting in the collective. */
static void use_a_parallel_device(void) {
  open_context(false);
  choose_an_async_executor();
  RETRY_IF_NULL(manager = TFE_NewCancellationManager());
  RETRY(opyard_parallel_device_register(ctx, CUSTOM, (const char *[]){"CPU:0", "CPU:1"}, 2,
                                        test_status));
  TFE_TensorHandle *two = new_float(2), *three = new_float(3), *moved = copy_to(three, "CPU:1");
  TFE_TensorHandle *both =
      run("TPUReplicatedInput", {two, moved}, .inputs_are_a_list = true, .device = CUSTOM);
  TFE_TensorHandle *squares = run("Square", {both});
  TFE_TensorHandle *sums = run("CollectiveReduce", {squares}, .set_attrs = set_sum_of_two);
  call parts = {"TPUReplicatedOutput", {sums}, .set_attrs = set_two_replicas};
  check_float(run_call(&parts), 13);
  check_float(parts.outputs[1], 13);
  check_the_choice();
  TFE_DeleteCancellationManager(manager);
  TFE_TensorHandle *const all[] = {two, three, moved, both, squares, sums};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
  TFE_DeleteContext(ctx);
}

static void call_plans(void) {
  open_context(false);
  TF_ShapeAndType known = {2, (int64_t[]){2, 2}, TF_FLOAT}, unknown = {-1, NULL, TF_FLOAT};
  for (int i = 0; i < 4; i++) {
    TF_ShapeAndType operands[] = {i % 2 ? known : unknown, known};
    float x[] = {1, 2, 3, 4}, z[4];
    TF_AttrBuilder *node;
    opyard_plan *held;
    RETRY_IF_NULL(node = TF_NewAttrBuilder(i < 2 ? "MatMul" : "AddV2"));
    RETRY(held = opyard_plan_new(ctx, node, NULL, &(TF_ShapeAndTypeList){2, operands}, 0,
                                 test_status));
    DLTensor input = *opyard_plan_input(held, 1), output = input;
    input.data = x;
    output.data = z;
    RETRY(opyard_plan_call(held, (DLTensor[]){input, input}, 2, &output, 1, test_status));
    assert_float_equal(z[3], i < 2 ? 22 : 8, 0);
    opyard_plan_delete(held);
    TF_DeleteAttrBuilder(node);
  }
  TFE_DeleteContext(ctx);
}

static void count_deletion(DLManagedTensor *managed) { ++*(int *)managed->manager_ctx; }

/* An import that fails leaves the tensor to its owner. */
static void exchange_through_dlpack(void) {
  open_context(false);
  for (int64_t stride = 1; stride <= 2; stride++) {
    float values[] = {1, 2, 3};
    int deletions = 0;
    DLManagedTensor foreign = {
        {values, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){2}, &stride, 0},
        &deletions,
        count_deletion};
    TFE_TensorHandle *imported, *again;
    dl_versioned *versioned;
    DLManagedTensor *legacy;
    RETRY(imported = TFE_HandleFromDLPack(&foreign, test_status, ctx));
    RETRY(legacy = TFE_HandleToDLPack(imported, test_status));
    TFE_CallDLManagedTensorDeleter(legacy);
    RETRY(versioned = opyard_handle_to_dlpack(imported, test_status));
    RETRY(again = opyard_handle_from_dlpack(ctx, versioned, test_status));
    TFE_DeleteTensorHandle(imported);
    check_float(again, values[stride]);
    assert_int_equal(deletions, 1);
  }
  TFE_DeleteContext(ctx);
}

static void give_five(void *state UNUSED, TF_OpKernelContext *kernel) {
  TF_Tensor *output = TF_AllocateOutput(kernel, 0, TF_FLOAT, SCALAR, sizeof(float), test_status);
  if (output) *(float *)TF_TensorData(output) = 5;
  TF_DeleteTensor(output);
  TF_OpKernelContext_Failure(kernel, test_status);
}

static void compile(void *arg UNUSED, opyard_registry *own, TF_AttrBuilder *node,
                    const char *device_type, TF_Status *status) {
  TF_KernelBuilder *kernel =
      TF_NewKernelBuilder(opyard_attr_builder_op(node), device_type, NULL, give_five, NULL);
  if (kernel)
    opyard_registry_add_kernel(own, "Compiled", kernel, NULL, status);
  else
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "no builder");
}

static void compile_on_a_miss(void) {
  RETRY(registry = opyard_registry_new(test_status));
  RETRY(opyard_registry_set_miss_handler(registry, compile, NULL, test_status));
  open_context(false);
  check_float(run("Uncompiled"), 5);
  TFE_DeleteContext(ctx);
  opyard_registry_release(registry);
  registry = NULL;
}

/* Events that were lost fail the trace when it stops, and never the op. */
static void trace_an_op(void) {
  open_context(false);
  TFE_TensorHandle *x = new_float(3);
  RETRY(opyard_trace_start("/dev/null", 0, test_status));
  check_float(run("Neg", {x}, .device = "/cpu:1"), -3);
  if (opyard_trace_stop(test_status) != TF_OK)
    assert_status(test_status, TF_RESOURCE_EXHAUSTED, "");
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
}

static void allocate_strings(void) {
  enum { COUNT = 1000 };
  TF_Tensor *tensor;
  RETRY_IF_NULL(tensor = TF_AllocateTensor(TF_STRING, DIMS(COUNT), COUNT * sizeof(TF_TString)));
  TF_StringCopy(TF_TensorData(tensor), CUSTOM, sizeof CUSTOM);
  TF_DeleteTensor(tensor);
}

static const test_scenario scenarios[] = {
    {"a tensor of strings", allocate_strings},
    {"ops, copies and variables", compute_at_once},
    {"the same, async", compute_later},
    {"a thread's settings", change_the_threads_settings},
    {"cancellation", cancel},
    {"packing, and queries", describe_things},
    {"variables in users' kernels", update_from_user_kernels},
    {"a custom device", use_a_custom_device},
    {"a parallel device", use_a_parallel_device},
    {"plans", call_plans},
    {"DLPack", exchange_through_dlpack},
    {"the miss handler", compile_on_a_miss},
    {"tracing", trace_an_op},
};

/* Names and devices are stored once, so only new ones reach those allocations. */
static void use_new_names(void) {
  static int runs;
  char attr[32], device[32];
  (void)snprintf(attr, sizeof attr, "_attempt%d", runs);
  (void)snprintf(device, sizeof device, "/device:NEW%d:0", runs++);
  TF_AttrBuilder *node;
  RETRY_IF_NULL(node = TF_NewAttrBuilder("NoOp"));
  opyard_placement_options *soft;
  RETRY(soft = opyard_placement_options_new(test_status));
  opyard_placement_options_set_soft(soft, true);
  RETRY(opyard_attr_builder_check(node, device, soft, NULL, 0, NULL, test_status));
  opyard_attr_builder_set_int(node, attr, 7);
  int64_t value = 7;
  if (opyard_attr_builder_get_int(node, attr, &value, test_status) != TF_OK)
    assert_status(test_status, TF_RESOURCE_EXHAUSTED, "");
  assert_int_equal(value, 7);
  opyard_placement_options_delete(soft);
  TF_DeleteAttrBuilder(node);
}

static void new_names_can_fail_to_be_stored(void **state UNUSED) {
  assert_true(test_fail_each_allocation(use_new_names, true) > 3);
}

int main(void) {
  test_heap_install();
  test_register_op("AddByCallback", .inputs = {"held: resource", "value: float"}, .stateful = true);
  test_register_kernel("AddByCallback", .compute = add_by_callback);
  test_register_op("AddUnderLock", .inputs = {"held: resource", "value: float"}, .stateful = true);
  test_register_kernel("AddUnderLock", .compute = add_under_lock);
  test_register_op("Uncompiled", .outputs = {"y: float"});
  const struct CMUnitTest growing[] = {cmocka_unit_test(new_names_can_fail_to_be_stored)};
  int failures = test_run_rows(scenarios, test_scenario_without_memory);
  return failures + cmocka_run_group_tests(growing, NULL, NULL);
}
