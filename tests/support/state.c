#include "tests/support/state.h"

#include <semaphore.h>
#include <string.h>

#include "runtime/resource/variable.h"
#include "tests/support/gpu.h"

TFE_TensorHandle *test_variable(TFE_Context *ctx, const char *device, const char *name,
                                TFE_TensorHandle *value) {
  if (!name) name = VARIABLE_UNNAMED;
  TFE_Op *op = test_on(device, test_op(ctx, "VarHandleOp"));
  TFE_OpSetAttrType(op, "dtype", value ? TFE_TensorHandleDataType(value) : TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, -1, test_status);
  TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
  TFE_TensorHandle *made = test_run(op);
  if (value) test_update(ctx, "AssignVariableOp", made, value);
  return made;
}

TFE_Op *test_read_op(TFE_Context *ctx, TFE_TensorHandle *variable, TF_DataType dtype) {
  TFE_Op *op = test_op(ctx, "ReadVariableOp", variable);
  TFE_OpSetAttrType(op, "dtype", dtype);
  return op;
}

void test_update(TFE_Context *ctx, const char *op, TFE_TensorHandle *variable,
                 TFE_TensorHandle *value) {
  assert_null(test_run(test_op(ctx, op, variable, value)));
}

TFE_Op *test_reduce_op(TFE_Context *ctx, const char *device, TFE_TensorHandle *input,
                       const char *merge_op, int group_size, int instance_key) {
  TFE_Op *op = test_on(device, test_op(ctx, "CollectiveReduce", input));
  TFE_OpSetAttrInt(op, "group_size", group_size);
  TFE_OpSetAttrInt(op, "group_key", 1);
  TFE_OpSetAttrInt(op, "instance_key", instance_key);
  TFE_OpSetAttrString(op, "merge_op", merge_op, strlen(merge_op));
  TFE_OpSetAttrString(op, "final_op", "Id", 2);
  TFE_OpSetAttrIntList(op, "subdiv_offsets", NULL, 0);
  return op;
}

static sem_t gate;

static void compute_gated(void *state, TF_OpKernelContext *ctx) {
  sem_wait(&gate);
  test_pass_through(state, ctx);
}

static void compute_failure(void *state UNUSED, TF_OpKernelContext *ctx) {
  TF_Status *failure = TF_NewStatus();
  TF_SetStatus(failure, TF_DATA_LOSS, "on purpose");
  TF_SetPayload(failure, "why", "a test");
  TF_OpKernelContext_Failure(ctx, failure);
  TF_DeleteStatus(failure);
}

void test_register_gate(void) {
  static bool registered;
  if (registered) return;
  registered = true;
  sem_init(&gate, 0, 0);
  test_register_op("Gated", .inputs = {"x: float"}, .outputs = {"y: float"});
  test_register_kernel("Gated", .compute = compute_gated);
  test_register_op("Fails", .inputs = {"x: float"}, .outputs = {"y: float"});
  test_register_kernel("Fails", .compute = compute_failure);
}

void test_open_gate(void) { sem_post(&gate); }

void test_go_async(TFE_Context *ctx) {
  TFE_Executor *queue = TFE_NewExecutor(true, true, 0);
  TFE_ContextSetExecutorForThread(ctx, queue);
  TFE_DeleteExecutor(queue);
}

TF_Status *test_outcome(TFE_TensorHandle *handle) {
  TFE_TensorHandleGetStatus(handle, test_status);
  TFE_DeleteTensorHandle(handle);
  return test_status;
}
