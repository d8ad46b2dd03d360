/* Eight threads execute, register, cancel, and delete contexts, executors and handles in a seeded
 * order. The sanitizers look for races and leaks, the test's time limit for hangs, and the threads
 * for wrong values. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/resource/variable.h"
#include "tests/support/state.h"

enum { THREADS = 8, STEPS = 2500, CONTEXTS = 2, SLOTS = 6 };

#define PARALLEL "/job:localhost/replica:0/task:0/device:CUSTOM:0"

/* A context must not be deleted while it is in use, so users share its lock. All else is passed
 * through slots: whoever takes an object out owns it. */
static struct {
  pthread_rwlock_t lock;
  TFE_Context *context;
} contexts[CONTEXTS];
static _Atomic(TFE_TensorHandle *) handles[SLOTS]; /* each is 1, unless it has failed */
static _Atomic(TFE_Executor *) executors[SLOTS];
static _Atomic(TFE_CancellationManager *) managers[SLOTS];
static _Atomic(TFE_Op *) leftover_ops[SLOTS];
static atomic_int values_seen, errors_seen, wrong_results, kernels_added;

typedef struct actor {
  uint64_t seed;
  TF_Status *status;
  TFE_Context *context;
} actor;

static size_t pick(actor *self, size_t bound) { return test_random(&self->seed, bound); }

static void note_outcome(actor *self) {
  TF_Code code = TF_GetCode(self->status);
  if (code == TF_OK) return;
  errors_seen++;
  if (code == TF_DATA_LOSS || code == TF_CANCELLED || code == TF_DEADLINE_EXCEEDED ||
      strstr(TF_Message(self->status), "two members"))
    return;
  print_error("unexpected: %s\n", TF_Message(self->status));
  wrong_results++;
}

static TFE_TensorHandle *take_handle(actor *self) {
  TFE_TensorHandle *handle = atomic_exchange(&handles[pick(self, SLOTS)], NULL);
  return handle ? handle : TFE_NewTensorHandleFromScalar(TF_FLOAT, &(float){1}, 4, NULL);
}

static void put_handle(actor *self, TFE_TensorHandle *handle) {
  TFE_DeleteTensorHandle(atomic_exchange(&handles[pick(self, SLOTS)], handle));
}

static TFE_Op *new_op(actor *self, const char *name, TFE_TensorHandle *first, int random_inputs) {
  TFE_Op *op = TFE_NewOp(self->context, name, NULL);
  TFE_OpSetDevice(op, pick(self, 2) ? "/cpu:0" : "/cpu:1", NULL);
  if (first) TFE_OpAddInput(op, first, NULL);
  for (int i = 0; i < random_inputs; i++) {
    TFE_TensorHandle *input = take_handle(self);
    TFE_OpAddInput(op, input, NULL);
    put_handle(self, input);
  }
  return op;
}

/* The op may be deleted by another thread, after its context. */
static TFE_TensorHandle *finish(actor *self, TFE_Op *op) {
  TFE_TensorHandle *result = NULL;
  TFE_Execute(op, &result, &(int){1}, self->status);
  note_outcome(self);
  TFE_DeleteOp(atomic_exchange(&leftover_ops[pick(self, SLOTS)], op));
  return result;
}

static void multiply(actor *self) { put_handle(self, finish(self, new_op(self, "Mul", NULL, 2))); }

static void run_users_kernel(actor *self) {
  put_handle(self, finish(self, new_op(self, pick(self, 20) ? "Stressed" : "Fails", NULL, 1)));
}

static void add_kernel(actor *self UNUSED) {
  if (kernels_added > 200) return;
  TF_KernelBuilder *builder = TF_NewKernelBuilder("Stressed", "CPU", NULL, test_pass_through, NULL);
  TF_KernelBuilder_Priority(builder, ++kernels_added);
  TF_RegisterKernelBuilder("Stressed", builder, NULL);
}

static void copy(actor *self) {
  TFE_TensorHandle *source = take_handle(self);
  put_handle(self, TFE_TensorHandleCopyToDevice(source, self->context, "CPU:1", self->status));
  note_outcome(self);
  TFE_DeleteTensorHandle(source);
}

static void look_at_value(actor *self) {
  TFE_TensorHandle *handle = take_handle(self);
  TF_Tensor *value = TFE_TensorHandleResolve(handle, self->status);
  note_outcome(self);
  if (value) *(*(float *)TF_TensorData(value) == 1 ? &values_seen : &wrong_results) += 1;
  TF_DeleteTensor(value);
  TFE_DeleteTensorHandle(handle);
}

static void use_variable(actor *self) {
  const char *name = pick(self, 2) ? "shared" : VARIABLE_UNNAMED;
  TFE_Op *op = new_op(self, "VarHandleOp", NULL, 0);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, 0, NULL);
  TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
  TFE_TensorHandle *held = finish(self, op);
  if (!held) return;
  finish(self, new_op(self, "AssignVariableOp", held, 1));
  TFE_DeleteTensorHandle(finish(self, new_op(self, "VarIsInitializedOp", held, 0)));
  if (pick(self, 2)) finish(self, new_op(self, "DestroyResourceOp", held, 0));
  TFE_DeleteTensorHandle(held);
}

static void reduce(actor *self) {
  TFE_Op *op = new_op(self, "CollectiveReduce", NULL, 1);
  TFE_OpSetAttrInt(op, "group_size", 2);
  TFE_OpSetAttrInt(op, "group_key", 1);
  TFE_OpSetAttrInt(op, "instance_key", 1);
  TFE_OpSetAttrString(op, "merge_op", "Add", 3);
  TFE_OpSetAttrString(op, "final_op", "Div", 3);
  TFE_OpSetAttrIntList(op, "subdiv_offsets", NULL, 0);
  TFE_OpSetAttrFloat(op, "timeout_seconds", 0.0005F);
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  TFE_OpSetCancellationManager(op, manager, NULL);
  TFE_DeleteCancellationManager(atomic_exchange(&managers[pick(self, SLOTS)], manager));
  put_handle(self, finish(self, op));
}

static void cancel(actor *self) {
  TFE_CancellationManager *manager = atomic_exchange(&managers[pick(self, SLOTS)], NULL);
  TFE_CancellationManagerStartCancel(manager);
  TFE_DeleteCancellationManager(manager);
}

static void run_in_parallel(actor *self) {
  if (!TFE_IsCustomDevice(self->context, PARALLEL))
    opyard_parallel_device_register(self->context, PARALLEL, (const char *[]){"CPU:0", "CPU:1"}, 2,
                                    NULL);
  TFE_Op *op = new_op(self, "TPUReplicatedInput", NULL, 2);
  TFE_OpSetDevice(op, PARALLEL, NULL);
  TFE_TensorHandle *packed = finish(self, op);
  if (!packed) return;
  op = new_op(self, "Neg", packed, 0);
  TFE_OpSetDevice(op, PARALLEL, NULL);
  TFE_DeleteTensorHandle(finish(self, op));
  TFE_DeleteTensorHandle(packed);
}

static void change_executor(actor *self) {
  TFE_Executor *chosen = atomic_exchange(&executors[pick(self, SLOTS)], NULL);
  if (!chosen) chosen = TFE_NewExecutor(pick(self, 4) > 0, true, (int)pick(self, 4));
  TFE_ContextSetExecutorForThread(self->context, chosen);
  TFE_DeleteExecutor(atomic_exchange(&executors[pick(self, SLOTS)], chosen));
}

static void recover(actor *self) {
  TFE_Executor *own = TFE_ContextGetExecutorForThread(self->context);
  TFE_ExecutorClearError(own);
  TFE_DeleteExecutor(own);
}

static void wait_for_all(actor *self) {
  TFE_ContextAsyncWait(self->context, self->status);
  note_outcome(self);
}

static void clear_caches(actor *self) { TFE_ContextClearCaches(self->context); }

static TFE_Context *new_context(bool async) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetAsync(options, async);
  TFE_Context *context = TFE_NewContext(options, NULL);
  TFE_SetLogicalCpuDevices(context, 2, "", NULL);
  TFE_DeleteContextOptions(options);
  return context;
}

static void *act(void *argument) {
  static void (*const actions[])(actor *) = {
      multiply,        multiply,     multiply,        run_users_kernel, run_users_kernel,
      add_kernel,      copy,         look_at_value,   look_at_value,    use_variable,
      reduce,          cancel,       run_in_parallel, recover,          recover,
      change_executor, wait_for_all, clear_caches};
  actor *self = argument;
  for (int step = 0; step < STEPS; step++) {
    size_t which = pick(self, CONTEXTS);
    if (pick(self, 200) == 0) {
      pthread_rwlock_wrlock(&contexts[which].lock);
      TFE_DeleteContext(contexts[which].context);
      contexts[which].context = new_context(pick(self, 2));
    } else {
      pthread_rwlock_rdlock(&contexts[which].lock);
      self->context = contexts[which].context;
      actions[pick(self, COUNT_OF(actions))](self);
    }
    pthread_rwlock_unlock(&contexts[which].lock);
  }
  return NULL;
}

static void anything_can_happen_in_any_order(void **state UNUSED) {
  test_register_gate();
  test_register_op("Stressed", .inputs = {"x: float"}, .outputs = {"y: float"});
  test_register_kernel("Stressed");
  for (int i = 0; i < CONTEXTS; i++) {
    pthread_rwlock_init(&contexts[i].lock, NULL);
    contexts[i].context = new_context(i);
  }
  actor actors[THREADS];
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    actors[i] = (actor){.seed = (uint64_t)i + 1, .status = TF_NewStatus()};
    pthread_create(&threads[i], NULL, act, &actors[i]);
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
    TF_DeleteStatus(actors[i].status);
  }
  for (int i = 0; i < CONTEXTS; i++) TFE_DeleteContext(contexts[i].context);
  for (int i = 0; i < SLOTS; i++) {
    TFE_DeleteTensorHandle(handles[i]);
    TFE_DeleteExecutor(executors[i]);
    TFE_DeleteCancellationManager(managers[i]);
    TFE_DeleteOp(leftover_ops[i]);
  }
  assert_int_equal(wrong_results, 0);
  assert_true(values_seen > STEPS / 10);
  assert_true(errors_seen > 0);
}

int main(void) {
  setenv("OPYARD_GPU", "off", 1);
  const struct CMUnitTest tests[] = {cmocka_unit_test(anything_can_happen_in_any_order)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
