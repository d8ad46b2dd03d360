/* Errors that only the GPU can see reach the results that depend on them, and no others. */
#include <pthread.h>

#include "devices/gpu/checks.h"
#include "opyard/plan.h"
#include "tensorflow/c/eager/dlpack.h"
#include "tests/devices/gpu/kept.h"
#include "tests/support/heap.h"
#include "tests/support/running.h"
#include "tests/support/state.h"

#define GPU_OP(...) test_on(TEST_GPU, test_op(ctx, __VA_ARGS__))
#define RUN(...) keep(test_run(GPU_OP(__VA_ARGS__)))

/* Both are vectors of two int32 that are still to be checked. */
static TFE_TensorHandle *good(void) { return RUN("Div", INTS(6, 8), INTS(3, 2)); }
static TFE_TensorHandle *bad(void) { return RUN("Div", INTS(6, 8), INTS(3, 0)); }

#define BY_ZERO "Div on GPU:0: integer division by zero"

#define assert_fails(handle, ...)                                 \
  do {                                                            \
    assert_null(TFE_TensorHandleResolve(handle, test_status));    \
    assert_status(test_status, TF_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

#define assert_refused(call) \
  (assert_null(call), assert_status(test_status, TF_INVALID_ARGUMENT, BY_ZERO))

#define assert_ints(handle, ...)                                              \
  assert_handle(handle, TF_INT32, DIMS(COUNT_OF(((int32_t[]){__VA_ARGS__}))), \
                (int32_t[]){__VA_ARGS__})

/* The faults. */

static void every_integer_type_refuses_a_zero_divisor(void **state UNUSED) {
  ctx = test_gpu_context();
  const char *ops[] = {"Div", "FloorDiv", "FloorMod"};
  const TF_DataType dtypes[] = {TF_INT8, TF_UINT8, TF_INT32, TF_INT64};
  for (size_t t = 0; t < COUNT_OF(dtypes); t++) {
    TFE_TensorHandle *x = keep(test_handle(dtypes[t], DIMS(300, 1), NULL));
    TFE_TensorHandle *y = keep(test_handle(dtypes[t], DIMS(2), NULL));
    for (size_t i = 0; i < COUNT_OF(ops); i++)
      assert_fails(RUN(ops[i], x, y), ops[i], "on GPU:0: integer division by zero");
  }
}

static void a_negative_power_is_refused(void **state UNUSED) {
  ctx = test_gpu_context();
  assert_fails(RUN("Pow", INTS(2, 1), INTS(5, -1)), "Pow on GPU:0", "negative power");
  assert_fails(RUN("Pow", LONGS(2), LONGS(INT64_MIN)), "negative power");
  assert_ints(RUN("Pow", INTS(2, 0), INTS(5, 0)), 32, 1);
}

static void a_bad_index_is_named(void **state UNUSED) {
  ctx = test_gpu_context();
  TFE_TensorHandle *table = keep(test_handle(TF_FLOAT, DIMS(8, 5), NULL));
  assert_fails(RUN("GatherV2", table, INTS(0, 7, 1, 9), INT(0)),
               "GatherV2 on GPU:0: element 3 of indices is 9, but must be in [0, 8)");
  assert_fails(RUN("GatherV2", table, LONGS(4, INT64_MIN), INT(1)),
               "element 1 of indices is -9223372036854775808, but must be in [0, 5)");
  assert_fails(RUN("GatherV2", keep(test_handle(TF_FLOAT, DIMS(0, 2), NULL)), INTS(0), INT(0)),
               "must be in [0, 0)");
}

/* Where the error goes. */

static void only_dependent_results_fail(void **state UNUSED) {
  ctx = test_gpu_context();
  TFE_TensorHandle *before = good(), *wrong = bad(), *after = good();
  TFE_TensorHandle *mixed = RUN("AddV2", after, RUN("Mul", wrong, before));
  assert_ints(RUN("AddV2", before, after), 4, 8);
  assert_fails(mixed, BY_ZERO);
  assert_fails(mixed, BY_ZERO);
  assert_fails(RUN("Sum", RUN("Reshape", mixed, INTS(2, 1)), INT(0)), BY_ZERO);
  assert_fails(RUN("ClipByValue", before, wrong, after), BY_ZERO);
  assert_ints(RUN("Shape", wrong), 2);
  assert_ints(before, 2, 4);
  assert_ints(good(), 2, 4);

  TFE_Op *both = GPU_OP("IdentityN");
  TFE_OpAddInputList(both, (TFE_TensorHandle *[]){after, wrong}, 2, test_status);
  assert_ints(keep(test_run(both)), 2, 4);
}

static void the_first_error_is_the_one_reported(void **state UNUSED) {
  ctx = test_gpu_context();
  TFE_TensorHandle *zeros = RUN("GatherV2", INTS(1, 2), INTS(0, 5), INT(0));
  assert_fails(RUN("Div", good(), zeros), "element 1 of indices is 5");
}

static void an_overwritten_input_and_a_piece_keep_the_error(void **state UNUSED) {
  ctx = test_gpu_context();
  TFE_TensorHandle *x = good(), *spent = test_run(GPU_OP("Neg", x));
  void *buffer = TFE_TensorHandleDevicePointer(spent, test_status);
  TFE_Op *op = GPU_OP("AddV2", spent, bad());
  TFE_DeleteTensorHandle(spent);
  TFE_TensorHandle *sum = test_run(op);
  assert_fails(sum, BY_ZERO);
  TFE_DeleteTensorHandle(sum);
  TFE_TensorHandle *reused = RUN("Neg", x);
  assert_ptr_equal(TFE_TensorHandleDevicePointer(reused, test_status), buffer);
  assert_ints(reused, -2, -4);

  TFE_Op *split = GPU_OP("Split", INT(0), RUN("Tile", bad(), INTS(1024)));
  TFE_OpSetAttrInt(split, "num_split", 2);
  assert_fails(keep(test_run(split)), BY_ZERO);
}

static void every_way_off_the_gpu_reports(void **state UNUSED) {
  ctx = test_gpu_context();
  assert_refused(TFE_TensorHandleCopyToDevice(bad(), ctx, TEST_CPU, test_status));
  assert_refused(TFE_TensorHandleDevicePointer(bad(), test_status));
  assert_refused(TFE_HandleToDLPack(bad(), test_status));
  assert_refused(opyard_handle_to_dlpack(bad(), test_status));
  assert_refused(test_try(test_on(TEST_CPU, test_op(ctx, "Neg", bad()))));
  assert_refused(test_try(GPU_OP("Fill", bad(), INT(1)))); /* its shape is in host memory */
  TFE_TensorHandleGetStatus(bad(), test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, BY_ZERO);
  TFE_TensorHandleGetStatus(good(), test_status);
  assert_ok(test_status);
}

static void the_error_crosses_to_another_gpu(void **state UNUSED) {
  ctx = test_gpu_context();
  TFE_TensorHandle *there =
      keep(test_run(test_on(TEST_OTHER_GPU, test_op(ctx, "FloorMod", INTS(7, 9), good()))));
  TFE_TensorHandle *wrong =
      keep(test_run(test_on(TEST_OTHER_GPU, test_op(ctx, "Sub", there, bad()))));
  assert_ints(RUN("Neg", there), -1, -1);
  assert_fails(RUN("Neg", wrong), BY_ZERO);
  assert_fails(
      RUN("Neg", keep(test_run(test_on(TEST_OTHER_GPU, test_op(ctx, "Pow", good(), INT(-1)))))),
      "Pow on GPU:1");
}

static void an_async_executor_goes_on(void **state UNUSED) {
  ctx = test_gpu_context();
  test_go_async(ctx);
  TFE_TensorHandle *wrong = RUN("Neg", bad());
  assert_fails(wrong, BY_ZERO);
  assert_ints(good(), 2, 4);
}

static TFE_TensorHandle *read_variable(TFE_TensorHandle *variable) {
  return keep(test_run(test_read_op(ctx, variable, TF_INT32)));
}

static void a_variable_refuses_the_error_and_keeps_its_value(void **state UNUSED) {
  ctx = test_gpu_context();
  const char *devices[] = {TEST_GPU, TEST_OTHER_GPU, TEST_CPU};
  const char *updates[] = {"AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"};
  for (size_t d = 0; d < COUNT_OF(devices); d++) {
    TFE_TensorHandle *variable = keep(test_variable(ctx, devices[d], NULL, good()));
    for (size_t i = 0; i < COUNT_OF(updates); i++) {
      test_update(ctx, "AssignAddVariableOp", variable, good()); /* so that the next is in place */
      assert_refused(test_try(test_op(ctx, updates[i], variable, bad())));
    }
    assert_ints(read_variable(variable), 8, 16);
  }
}

static void a_bad_index_into_a_variable_is_named(void **state UNUSED) {
  ctx = test_gpu_context();
  TFE_TensorHandle *variable = keep(test_variable(ctx, TEST_GPU, NULL, good()));
  TFE_Op *gather = test_op(ctx, "ResourceGather", variable, INTS(2));
  TFE_OpSetAttrType(gather, "dtype", TF_INT32);
  assert_fails(keep(test_run(gather)), "ResourceGather on GPU:0: element 0 of indices is 2");
  assert_ints(read_variable(variable), 2, 4);
}

static void a_collective_fails_for_all_its_members(void **state UNUSED) {
  ctx = test_gpu_context();
  TFE_TensorHandle *values[] = {bad(), good()}, *results[2];
  const char *devices[] = {TEST_GPU, TEST_OTHER_GPU};
  TFE_Executor *queues[] = {TFE_NewExecutor(true, true, 0), TFE_NewExecutor(true, true, 0)};
  for (int i = 0; i < 2; i++) {
    TFE_ContextSetExecutorForThread(ctx, queues[i]);
    results[i] = test_run(test_reduce_op(ctx, devices[i], values[i], "Add", 2, 1));
  }
  for (int i = 0; i < 2; i++) {
    assert_status(test_outcome(results[i]), TF_INVALID_ARGUMENT, BY_ZERO);
    TFE_DeleteExecutor(queues[i]);
  }
}

/* Graphs and plans. */

#define INT32S TYPE("T", INT32)
#define ON_GPU ON("/device:GPU:0")
#define SIX SCALAR_VALUE(INT32, "int_val: 6")
#define SIX_OVER                                    \
  FUNCTION("SixOver", INT32, INT32, "quotient:z:0", \
           INNER("six", "Const", SIX)               \
               INNER("quotient", "Div", IN("six:output:0") IN("x") INT32S ON_GPU))

static void a_session_and_a_function_report(void **state UNUSED) {
  ctx = test_gpu_context();
  TF_Graph *graph = test_import(FEED("x", INT32) NODE(
      "call", "PartitionedCall", IN("x") CALL("SixOver", "DT_INT32", "DT_INT32") ON_GPU)
                                    NODE("y", "Neg", IN("call") INT32S ON_GPU) LIBRARY(SIX_OVER));
  TF_Session *session = test_session(graph);
  test_add_functions(ctx, LIBRARY(SIX_OVER));
  for (int32_t x = 0; x < 3; x += 2) {
    TF_Tensor *fed = test_tensor(TF_INT32, SCALAR, &x), *y = test_fetch(session, graph, fed, "y");
    assert_status(test_status, x ? TF_OK : TF_INVALID_ARGUMENT, x ? "" : BY_ZERO);
    assert_true(x ? *(int32_t *)TF_TensorData(y) == -3 : !y);
    TF_DeleteTensor(fed);
    TF_DeleteTensor(y);
  }
  TF_DeleteSession(session, test_status);
  TFE_TensorHandle *wrong = RUN("SixOver", INTS(0));
  assert_ints(RUN("SixOver", good()), 3, 1);
  assert_fails(wrong, BY_ZERO);
}

static void a_run_that_fetches_nothing_reports_a_bad_update(void **state UNUSED) {
  ctx = test_gpu_context();
  TF_Graph *graph = test_import(
      FEED("x", INT32) NODE("six", "Const", SIX)
          NODE("v", "VarHandleOp", TYPE("dtype", INT32) ATTR("shape", "shape {}") ON_GPU)
              NODE("quotient", "Div", IN("six") IN("x") INT32S ON_GPU)
                  NODE("set", "AssignVariableOp", IN("v") IN("quotient") TYPE("dtype", INT32))
                      NODE("get", "ReadVariableOp", IN("v") TYPE("dtype", INT32)));
  TF_Session *session = test_session(graph);
  TF_Output x = {TF_GraphOperationByName(graph, "x"), 0};
  const TF_Operation *set = TF_GraphOperationByName(graph, "set");
  for (int32_t divisor = 2; divisor >= 0; divisor -= 2) {
    TF_Tensor *fed = test_tensor(TF_INT32, SCALAR, &divisor);
    TF_SessionRun(session, NULL, &x, &fed, 1, NULL, NULL, 0, &set, 1, NULL, test_status);
    assert_status(test_status, divisor ? TF_OK : TF_INVALID_ARGUMENT, divisor ? "" : BY_ZERO);
    TF_DeleteTensor(fed);
  }
  TF_Tensor *value = test_fetch(session, graph, NULL, "get");
  assert_int_equal(*(int32_t *)TF_TensorData(value), 3);
  TF_DeleteTensor(value);
  TF_DeleteSession(session, test_status);
}

#define QUOTIENT FEED("x", INT32) NODE("quotient", "Div", IN("x") IN("x") INT32S ON_GPU)
#define LAST(op, rest) NODE("last", op, rest ON_GPU)
#define SAME(name, input) NODE(name, "Identity", IN(input) INT32S ON_GPU)
#define MEMBER(name, device)                                                                     \
  NODE(name, "CollectiveReduce",                                                                 \
       IN("x") IN("^quotient") INT32S ATTR("group_size", "i: 2") ATTR("group_key", "i: 7")       \
           ATTR("instance_key", "i: 7") ATTR("merge_op", "s: 'Add'") ATTR("final_op", "s: 'Id'") \
               ATTR("subdiv_offsets", "list {}") ON(device))
#define MINUS_ONE      \
  TYPE("dtype", INT32) \
  ATTR("value", "tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: -1 }")
#define IGNORES FUNCTION("Ignores", INT32, INT32, "six:output:0", INNER("six", "Const", SIX))
#define CONTROL_RESULT(name, node) \
  FUNCTION(name, INT32, INT32, "x",                                                            \
           INNER("quotient", "Div", IN("x") IN("x") INT32S ON_GPU)                             \
               INNER("same", "Identity", IN("quotient:z:0") INT32S ON_GPU) "control_ret { key: " \
               "'done' value: '" node "' }")

/* Each graph divides x by itself, and no result holds the quotient. */
static void a_target_or_a_control_edge_reports(void **state UNUSED) {
  const struct {
    const char *name, *graph;
  } rows[] = {
      {"a target", FEED("x", INT32) LAST("Div", IN("x") IN("x") INT32S)},
      {"a target that depends on it", QUOTIENT LAST("Neg", IN("quotient") INT32S)},
      {"a target that is forwarded", QUOTIENT SAME("last", "quotient")},
      {"a control edge", QUOTIENT LAST("Neg", IN("x") IN("^quotient") INT32S)},
      {"a control edge from a node that is forwarded",
       QUOTIENT SAME("same", "quotient") LAST("NoOp", IN("^same"))},
      {"a control edge to a constant", QUOTIENT LAST("Const", IN("^quotient") SIX)},
      {"only its shape",
       QUOTIENT NODE("size", "Reshape", IN("x") IN("flat") INT32S) NODE("flat", "Const", MINUS_ONE)
           NODE("many", "Fill", IN("more") IN("quotient") INT32S ON_GPU)
               NODE("more", "Sub", IN("size") IN("flat") INT32S) LAST("Shape", IN("many") INT32S)},
      {"a call",
       FEED("x", INT32) LAST("PartitionedCall", IN("x") CALL("SixOver", "DT_INT32", "DT_INT32"))
           LIBRARY(SIX_OVER)},
      {"a branch that ignores it",
       QUOTIENT LAST("If", IN("x") IN("quotient") TYPE("Tcond", INT32) TYPES("Tin", "DT_INT32")
                               TYPES("Tout", "DT_INT32") FUNC("then_branch", "Ignores")
                                   FUNC("else_branch", "Ignores")) LIBRARY(IGNORES)},
      {"a program with a schedule", QUOTIENT MEMBER("a", "/device:GPU:0") MEMBER(
                                        "b", "/device:GPU:1") LAST("NoOp", IN("^a") IN("^b"))},
  };
  ctx = test_gpu_context();
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    TF_Graph *graph = test_import(rows[i].graph);
    TF_Session *session = test_session(graph);
    TF_Output x = {TF_GraphOperationByName(graph, "x"), 0};
    const TF_Operation *last = TF_GraphOperationByName(graph, "last");
    for (int32_t divisor = 0; divisor < 2; divisor++) {
      TF_Tensor *fed = test_tensor(TF_INT32, SCALAR, &divisor);
      TF_SessionRun(session, NULL, &x, &fed, 1, NULL, NULL, 0, &last, 1, NULL, test_status);
      if (divisor ? TF_GetCode(test_status) != TF_OK : !strstr(TF_Message(test_status), BY_ZERO))
        fail_msg("%s, with %d: '%s'", rows[i].name, divisor, TF_Message(test_status));
      TF_DeleteTensor(fed);
    }
    TF_DeleteSession(session, test_status);
  }
}

static void a_control_result_reports(void **state UNUSED) {
  ctx = test_gpu_context();
  test_add_functions(
      ctx, LIBRARY(CONTROL_RESULT("Direct", "quotient") CONTROL_RESULT("Forwarded", "same")));
  const char *functions[] = {"Direct", "Forwarded"};
  for (size_t i = 0; i < COUNT_OF(functions); i++) {
    assert_refused(test_try(GPU_OP(functions[i], INTS(0))));
    assert_ints(RUN(functions[i], good()), 2, 4);
  }
}

static void an_update_does_not_follow_a_failed_control_input(void **state UNUSED) {
  ctx = test_gpu_context();
  TF_Graph *graph = test_import(
      QUOTIENT NODE("v", "VarHandleOp", TYPE("dtype", INT32) ATTR("shape", "shape {}") ON_GPU)
          NODE("set", "AssignVariableOp", IN("v") IN("x") IN("^quotient") TYPE("dtype", INT32))
              NODE("update", "Neg", IN("x") IN("^set") INT32S)
                  NODE("get", "ReadVariableOp", IN("v") TYPE("dtype", INT32)));
  TF_Session *session = test_session(graph);
  for (int32_t x = 2; x >= 0; x -= 2) {
    TF_Tensor *fed = test_tensor(TF_INT32, SCALAR, &x);
    TF_DeleteTensor(test_fetch(session, graph, fed, "update"));
    assert_status(test_status, x ? TF_OK : TF_INVALID_ARGUMENT, x ? "" : BY_ZERO);
    TF_DeleteTensor(fed);
  }
  TF_Tensor *value = test_fetch(session, graph, NULL, "get");
  assert_int_equal(*(int32_t *)TF_TensorData(value), 2);
  TF_DeleteTensor(value);
  TF_DeleteSession(session, test_status);
}

/* With the zero that the kernel leaves, this loop would never end. */
static void a_loop_stops_at_the_error(void **state UNUSED) {
  ctx = test_gpu_context();
  test_add_functions(ctx, LIBRARY(SIX_OVER FUNCTION(
                              "IsSmall", INT32, BOOL, "less:z:0",
                              INNER("six", "Const", SIX) INNER(
                                  "less", "Less", IN("x") IN("six:output:0") INT32S ON_GPU))));
  TFE_Op *loop = GPU_OP("While");
  TFE_OpAddInputList(loop, (TFE_TensorHandle *[]){INT(0)}, 1, test_status);
  TFE_OpSetAttrFunctionName(loop, "cond", "IsSmall", strlen("IsSmall"));
  TFE_OpSetAttrFunctionName(loop, "body", "SixOver", strlen("SixOver"));
  assert_refused(test_try(loop));
}

static void a_plan_reports_before_its_buffer_is_read(void **state UNUSED) {
  ctx = test_gpu_context();
  TF_AttrBuilder *node = TF_NewAttrBuilder("Div");
  TF_ShapeAndType types[] = {{1, (int64_t[]){2}, TF_INT32}, {1, (int64_t[]){2}, TF_INT32}};
  opyard_plan *divide =
      opyard_plan_new(ctx, node, TEST_GPU, &(TF_ShapeAndTypeList){2, types}, 0, test_status);
  TF_DeleteAttrBuilder(node);
  TFE_TensorHandle *result = good();
  DLTensor in[] = {*opyard_plan_input(divide, 0), *opyard_plan_input(divide, 1)};
  DLTensor out = *opyard_plan_output(divide, 0);
  out.data = TFE_TensorHandleDevicePointer(result, test_status);
  in[0].data = TFE_TensorHandleDevicePointer(good(), test_status);
  in[1].data = TFE_TensorHandleDevicePointer(RUN("Identity", INTS(1, 0)), test_status);
  opyard_plan_call(divide, in, 2, &out, 1, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, BY_ZERO);
  in[1].data = in[0].data;
  assert_int_equal(opyard_plan_call(divide, in, 2, &out, 1, test_status), TF_OK);
  assert_ints(result, 1, 1);
  opyard_plan_delete(divide);
}

/* Users' kernels. */

static int runs;

static void allocate_output(void *state UNUSED, TF_OpKernelContext *context) {
  TF_DeleteTensor(TF_AllocateOutput(context, 0, TF_INT32, DIMS(2), 8, NULL));
  runs++;
}

static void a_users_kernel_cannot_hide_the_error(void **state UNUSED) {
  ctx = test_gpu_context();
  const char *ops[] = {"Plain", "ToHost", "Stateful"};
  for (size_t i = 0; i < COUNT_OF(ops); i++) {
    test_register_op(ops[i], .inputs = {"x: int32"}, .outputs = {"y: int32"}, .stateful = i == 2);
    test_register_kernel(ops[i], .device = "GPU", .compute = allocate_output,
                         .host_memory = i == 1 ? "y" : NULL);
    RUN(ops[i], good());
  }
  assert_fails(RUN("Plain", bad()), BY_ZERO);
  runs = 0;
  assert_refused(test_try(GPU_OP("ToHost", bad())));
  assert_refused(test_try(GPU_OP("Stateful", bad())));
  assert_int_equal(runs, 0);

  test_register_op("First", .inputs = {"x: int32", "other: int32"}, .outputs = {"y: int32"});
  test_register_kernel("First", .device = "GPU");
  TFE_TensorHandle *shared = good();
  assert_refused(test_try(GPU_OP("First", shared, bad())));
  assert_ints(shared, 2, 4);
}

/* Long runs. */

/* Takes over `total`, and adds so many quotients to it. */
static TFE_TensorHandle *add_quotients(TFE_TensorHandle *total, TFE_TensorHandle *x,
                                       TFE_TensorHandle *y, int count) {
  while (count--) {
    TFE_TensorHandle *quotient = test_run(GPU_OP("Div", x, y));
    TFE_Op *add = GPU_OP("AddV2", total, quotient);
    TFE_DeleteTensorHandle(total);
    TFE_DeleteTensorHandle(quotient);
    total = test_run(add);
  }
  return total;
}

static void an_error_outlasts_the_table_in_bounded_memory(void **state UNUSED) {
  ctx = test_gpu_context();
  TFE_TensorHandle *x = RUN("Identity", INTS(1, 2)), *zeros = RUN("Identity", INTS(0, 0));
  TFE_TensorHandle *unread = bad(), *sound = test_run(GPU_OP("Identity", zeros));
  TFE_TensorHandle *wrong = test_run(GPU_OP("Pow", x, INT(-1)));
  long blocks[3];
  for (size_t round = 0; round < COUNT_OF(blocks); round++) {
    sound = add_quotients(sound, x, x, GPU_CHECK_SLOTS / 2);
    wrong = add_quotients(wrong, x, zeros, GPU_CHECK_SLOTS / 2);
    blocks[round] = test_heap_in_use().blocks;
  }
  assert_int_equal(blocks[2], blocks[1]);
  assert_ints(keep(sound), 3 * GPU_CHECK_SLOTS / 2, 3 * GPU_CHECK_SLOTS / 2);
  assert_fails(keep(wrong), "negative power");
  assert_fails(unread, BY_ZERO);
}

typedef struct worker {
  pthread_t thread;
  TFE_TensorHandle *x, *divisors[2]; /* the second is bad */
  uint64_t seed;
  int mistakes;
} worker;

static void *divide_and_read(void *argument) {
  worker *self = argument;
  TF_Status *status = TF_NewStatus();
  for (int i = 0; i < GPU_CHECK_SLOTS / 3; i++) {
    bool is_bad = test_random(&self->seed, 2);
    TFE_Op *op = TFE_NewOp(ctx, "Div", status);
    TFE_OpAddInput(op, self->x, status);
    TFE_OpAddInput(op, self->divisors[is_bad], status);
    TFE_TensorHandle *result = NULL;
    TFE_Execute(op, &result, &(int){1}, status);
    TFE_TensorHandleGetStatus(result, status);
    self->mistakes += !result || TF_GetCode(status) != (is_bad ? TF_INVALID_ARGUMENT : TF_OK);
    TFE_DeleteTensorHandle(result);
    TFE_DeleteOp(op);
  }
  TF_DeleteStatus(status);
  return NULL;
}

static void each_thread_gets_only_its_own_errors(void **state UNUSED) {
  ctx = test_gpu_context();
  worker workers[4];
  for (size_t i = 0; i < COUNT_OF(workers); i++) {
    workers[i] =
        (worker){.x = good(), .divisors = {good(), RUN("Identity", INTS(1, 0))}, .seed = i};
    assert_int_equal(pthread_create(&workers[i].thread, NULL, divide_and_read, &workers[i]), 0);
  }
  for (size_t i = 0; i < COUNT_OF(workers); i++) pthread_join(workers[i].thread, NULL);
  for (size_t i = 0; i < COUNT_OF(workers); i++) assert_int_equal(workers[i].mistakes, 0);
}

static TFE_TensorHandle *try_on_gpu(const char *name, TFE_TensorHandle *x, TFE_TensorHandle *y) {
  TFE_TensorHandle *result = NULL;
  TFE_Op *op = TFE_NewOp(ctx, name, test_status);
  if (op) TFE_OpAddInput(op, x, test_status);
  if (TF_GetCode(test_status) == TF_OK) TFE_OpAddInput(op, y, test_status);
  if (TF_GetCode(test_status) == TF_OK) TFE_Execute(op, &result, &(int){1}, test_status);
  TFE_DeleteOp(op);
  return result;
}

static void fail_and_report(void) {
  TFE_TensorHandle *steps[3];
  RETRY(steps[0] = try_on_gpu("Div", kept[0], kept[0]));
  RETRY(steps[1] = try_on_gpu("Div", kept[0], kept[1]));
  RETRY(steps[2] = try_on_gpu("AddV2", steps[0], steps[1]));
  TF_Code code;
  RETRY(TFE_TensorHandleGetStatus(steps[2], test_status), code = TF_GetCode(test_status),
        test_forgive(TF_INVALID_ARGUMENT));
  assert_int_equal(code, TF_INVALID_ARGUMENT);
  for (size_t i = 0; i < COUNT_OF(steps); i++) TFE_DeleteTensorHandle(steps[i]);
}

static void a_failed_allocation_loses_no_error(void **state UNUSED) {
  ctx = test_gpu_context();
  INTS(1, 2);
  INTS(1, 0);
  assert_true(test_fail_each_allocation(fail_and_report, true) > 0);
}

#define TEST(name) cmocka_unit_test_teardown(name, end)

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      TEST(every_integer_type_refuses_a_zero_divisor),
      TEST(a_negative_power_is_refused),
      TEST(a_bad_index_is_named),
      TEST(only_dependent_results_fail),
      TEST(the_first_error_is_the_one_reported),
      TEST(an_overwritten_input_and_a_piece_keep_the_error),
      TEST(every_way_off_the_gpu_reports),
      TEST(the_error_crosses_to_another_gpu),
      TEST(an_async_executor_goes_on),
      TEST(a_variable_refuses_the_error_and_keeps_its_value),
      TEST(a_bad_index_into_a_variable_is_named),
      TEST(a_collective_fails_for_all_its_members),
      TEST(a_session_and_a_function_report),
      TEST(a_run_that_fetches_nothing_reports_a_bad_update),
      TEST(a_target_or_a_control_edge_reports),
      TEST(a_control_result_reports),
      TEST(an_update_does_not_follow_a_failed_control_input),
      TEST(a_loop_stops_at_the_error),
      TEST(a_plan_reports_before_its_buffer_is_read),
      TEST(a_users_kernel_cannot_hide_the_error),
      TEST(an_error_outlasts_the_table_in_bounded_memory),
      TEST(each_thread_gets_only_its_own_errors),
      TEST(a_failed_allocation_loses_no_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
