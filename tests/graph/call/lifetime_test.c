/* Calls whose function, context or caller goes away or changes meanwhile. */
#include <pthread.h>
#include <unistd.h>

#include "opyard/plan.h"
#include "tests/graph/call/calling.h"
#include "tests/support/state.h"

static float call_through_op(const char *function) {
  TFE_Op *op = call_op("PartitionedCall", 5), *callee = test_op(ctx, function);
  TFE_OpSetAttrTypeList(op, "Tin", (TF_DataType[]){TF_FLOAT}, 1);
  TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  TFE_OpSetAttrFunction(op, "f", callee);
  TFE_DeleteOp(callee);
  return test_take_float(test_run(op));
}

#define HANDLE              \
  INNER("v", "VarHandleOp", \
        TYPE("dtype", FLOAT) ATTR("shape", "shape {}") ATTR("shared_name", "s: 'v'"))
#define KEEP       \
  FLOAT_FUNCTION(  \
      "keep", "x", \
      HANDLE INNER("set", "AssignVariableOp", IN("v:resource:0") IN("x") TYPE("dtype", FLOAT)))
#define RECALL FLOAT_FUNCTION("recall", "r:value:0", HANDLE READ("r", "v:resource:0", ""))

static void a_plan_keeps_neither_its_buffer_nor_its_context(void **state UNUSED) {
  test_add_functions(ctx, LIBRARY(KEEP RECALL));
  TF_AttrBuilder *node = TF_NewAttrBuilder("StatefulPartitionedCall");
  TF_AttrBuilderSetTypeList(node, "Tin", (TF_DataType[]){TF_FLOAT}, 1);
  TF_AttrBuilderSetTypeList(node, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  TF_AttrBuilder *callee = TF_NewAttrBuilder("keep");
  opyard_attr_builder_set_func(node, "f", callee);
  TF_DeleteAttrBuilder(callee);
  opyard_plan *held = opyard_plan_new(ctx, node, NULL, NULL, 0, test_status);
  assert_ok(test_status);
  float x = 3, y = 0;
  DLTensor input = {&x, {kDLCPU, 0}, 0, .dtype = {kDLFloat, 32, 1}}, output = input;
  output.data = &y;
  opyard_plan_call(held, &input, 1, &output, 1, test_status);
  assert_ok(test_status);
  assert_float(y, 3);
  x = 4;
  assert_float(call("recall", x), 3);

  TFE_DeleteContext(ctx);
  ctx = test_context(1);
  opyard_plan_call(held, &input, 1, &output, 1, test_status);
  assert_status(test_status, TF_FAILED_PRECONDITION, "context or a session that has been deleted");
  opyard_plan_delete(held);
  TF_DeleteAttrBuilder(node);
}

static void a_replaced_function_is_not_run(void **state UNUSED) {
  test_add_functions(ctx,
                     LIBRARY(TWICE FLOAT_FUNCTION("outer", "c:y:0", INNER("c", "twice", IN("x")))));
  assert_float(call("outer", 5) + call_through_op("twice"), 20);
  TFE_Op *stale = call_op("twice", 5);
  TFE_ContextRemoveFunction(ctx, "twice", test_status);
  assert_null(test_try(stale));
  assert_status(test_status, TF_NOT_FOUND, "'twice'");
  test_add_functions(ctx, LIBRARY(WITH_NUMBER("twice", FLOAT, "Mul", 3)));
  assert_float(call("outer", 5) + call_through_op("twice"), 30);
}

static void a_queued_call_outlives_its_function(void **state UNUSED) {
  test_register_gate();
  test_add_functions(
      ctx, LIBRARY(TWICE FLOAT_FUNCTION(
               "gated", "c:y:0", INNER("g", "Gated", IN("x")) INNER("c", "twice", IN("g:y:0")))));
  test_go_async(ctx);
  TFE_TensorHandle *pending = test_run(call_op("gated", 4));
  TFE_ContextRemoveFunction(ctx, "gated", test_status);
  TFE_ContextRemoveFunction(ctx, "twice", test_status);
  test_open_gate();
  assert_float(test_take_float(pending), 8);
}

static void an_op_outlives_its_context(void **state UNUSED) {
  test_add_functions(ctx, LIBRARY(TWICE));
  TFE_Op *op = call_op("twice", 1);
  assert_float(call("twice", 1), 2);
  TFE_DeleteContext(ctx);
  ctx = test_context(1);
  assert_null(test_try(op));
  assert_status(test_status, TF_FAILED_PRECONDITION, "twice");
  assert_false(TFE_ContextHasFunction(ctx, "twice"));
}

static void *call_often(void *failures) {
  TF_Status *status = TF_NewStatus();
  TFE_TensorHandle *x = TFE_NewTensorHandleFromScalar(TF_FLOAT, &(float){9}, sizeof(float), status);
  for (int i = 0; i < 200; i++) {
    execution work = {TFE_NewOp(ctx, "triangle", status), NULL, status};
    TFE_OpAddInput(work.op, x, status);
    execute(&work);
    TF_Tensor *sum = TFE_TensorHandleResolve(work.result, status);
    *(int *)failures += !sum || *(float *)TF_TensorData(sum) != 45;
    TF_DeleteTensor(sum);
    TFE_DeleteTensorHandle(work.result);
    if (i % 50 == 0) TFE_ContextClearCaches(ctx);
  }
  TFE_DeleteTensorHandle(x);
  TF_DeleteStatus(status);
  return NULL;
}

static void threads_share_a_function(void **state UNUSED) {
  test_add_functions(ctx, LIBRARY(TRIANGLE));
  pthread_t threads[3];
  int failures[3] = {0};
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, call_often, &failures[i]);
  for (int i = 0; i < 20; i++) {
    test_add_functions(ctx, LIBRARY(TWICE));
    TFE_ContextRemoveFunction(ctx, "twice", test_status);
  }
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  assert_int_equal(failures[0] + failures[1] + failures[2], 0);
}

static void assert_cancellable(const char *function) {
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  execution work = {call_op(function, 1), NULL, test_status};
  TFE_OpSetCancellationManager(work.op, manager, test_status);
  pthread_t thread;
  pthread_create(&thread, NULL, execute, &work);
  usleep(20000);
  TFE_CancellationManagerStartCancel(manager);
  pthread_join(thread, NULL);
  TFE_DeleteCancellationManager(manager);
  assert_status(test_status, TF_CANCELLED, "cancelled");
}

static void what_would_never_end_can_be_cancelled(void **state UNUSED) {
  test_add_functions(
      ctx, LIBRARY(FLOAT_FUNCTION("same", "x", "") FLOAT_FUNCTION(
               "endless", "w:output:0",
               INNER("w", "While",
                     IN("x") TYPES("T", "DT_FLOAT") FUNC("cond", "same") FUNC("body", "same")))
                       FLOAT_FUNCTION("stood_up", "x",
                                      REDUCE("a", "x", 1, "") REDUCE("b", "x", 2, ""))));
  assert_cancellable("endless");
  assert_cancellable("stood_up");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_plan_keeps_neither_its_buffer_nor_its_context),
      TEST(a_replaced_function_is_not_run),
      TEST(a_queued_call_outlives_its_function),
      TEST(an_op_outlives_its_context),
      TEST(threads_share_a_function),
      TEST(what_would_never_end_can_be_cancelled),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
