/* Functions in a context: adding them, calling them, and the ops that call them. */
#include "bodies.h"

static TFE_Context *context;

static void add(TF_Function *function) {
  TFE_ContextAddFunction(context, function, status);
  report("add %s", TF_FunctionName(function));
  TF_DeleteFunction(function);
}

static TFE_TensorHandle *number(double value) { return new_handle(TF_FLOAT, scalar, &value); }

/* Takes over `input`. */
static TFE_Op *with(TFE_Op *op, TFE_TensorHandle *input) {
  TFE_OpAddInput(op, input, status);
  require("TFE_OpAddInput");
  TFE_DeleteTensorHandle(input);
  return op;
}

static TFE_Op *call(const char *name, double x) {
  return with(new_op(context, name, NULL), number(x));
}

static TFE_Op *on(const char *device, TFE_Op *op) {
  TFE_OpSetDevice(op, device, status);
  require("TFE_OpSetDevice");
  return op;
}

static void remove_function(const char *name) {
  TFE_ContextRemoveFunction(context, name, status);
  report("remove %s", name);
  say("  still there: %d", TFE_ContextHasFunction(context, name));
}

static void library(void) {
  say("before: %d", TFE_ContextHasFunction(context, "twice"));
  add(function_with_number("twice", "Mul", 2));
  add(function_with_number("twice", "Mul", 2));
  add(function_with_number("twice", "Mul", 3));
  add(function_with_number("Identity", "Mul", 3));
  TFE_ContextAddFunctionDef(context, "\xff\xff", 2, status);
  report("add what is no FunctionDef");

  TF_Buffer *bytes = TF_NewBuffer();
  TFE_ContextGetFunctionDef(context, "missing", bytes, status);
  report("the FunctionDef of a missing function");
  TFE_ContextGetFunctionDef(context, "twice", bytes, status);
  report("the FunctionDef of twice");
  TFE_ContextGetFunction(context, "missing", status);
  report("get a missing function");
  TF_Function *copy = TFE_ContextGetFunction(context, "twice", status);
  if (report("get twice")) say("  named %s", TF_FunctionName(copy));
  TF_DeleteFunction(copy);

  remove_function("twice");
  execute_once("after one removal", call("twice", 4));
  remove_function("twice");
  remove_function("twice");
  TFE_NewOp(context, "twice", status);
  report("an op of a removed function");
  add(function_with_number("twice", "AddV2", 100));
  execute_once("another function of that name", call("twice", 4));
  remove_function("twice");
  TFE_ContextAddFunctionDef(context, bytes->data, bytes->length, status);
  report("add the FunctionDef");
  TF_DeleteBuffer(bytes);
}

static void plain_calls(void) {
  execute_once("twice", call("twice", 21));
  execute_once("on another CPU", on("/cpu:1", call("twice", 1)));
  execute_once("on a missing device", on("/cpu:7", call("twice", 1)));
  execute_once("a wrong dtype",
               with(new_op(context, "twice", NULL), new_handle(TF_INT32, scalar, NULL)));
  TFE_Op *op = call("twice", 1);
  TFE_TensorHandle *result;
  TFE_Execute(op, &result, &(int){0}, status);
  report("no room for the result");
  TFE_DeleteOp(op);

  TF_Graph *graph = TF_NewGraph();
  TF_Output x = add_placeholder(graph, "x", TF_FLOAT, UNKNOWN_RANK);
  TF_Output far = add_on(graph, "/cpu:1", "Neg", "far", OUTPUTS(x));
  TF_Output near = add_on(graph, "/cpu:0", "Square", "near", OUTPUTS(far));
  add(to_function(graph, "spans", OUTPUTS(x), OUTPUTS(near, far, near)));
  execute_once("a body on two devices", call("spans", 3));

  graph = TF_NewGraph();
  x = add_placeholder(graph, "x", TF_FLOAT, UNKNOWN_RANK);
  add(to_function(graph, "nowhere", OUTPUTS(x),
                  OUTPUTS(add_on(graph, "/cpu:5", "Neg", "y", OUTPUTS(x)))));
  execute_once("a node on a missing device", call("nowhere", 3));

  graph = TF_NewGraph();
  x = add_placeholder(graph, "x", TF_FLOAT, UNKNOWN_RANK);
  add(to_function(graph, "product", OUTPUTS(x),
                  OUTPUTS(add_op(graph, "MatMul", "y", OUTPUTS(x, x)))));
  execute_once("a kernel that fails", call("product", 3));

  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  TFE_CancellationManagerStartCancel(manager);
  op = call("twice", 1);
  TFE_OpSetCancellationManager(op, manager, status);
  execute_once("cancelled", op);
  TFE_DeleteCancellationManager(manager);
}

static TFE_TensorHandle *new_variable(const char *device, const char *name, double value) {
  TFE_Op *op = on(device, new_op(context, "VarHandleOp", NULL));
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, 0, status);
  TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
  TFE_TensorHandle *variable;
  TFE_Execute(op, &variable, &(int){1}, status);
  require("VarHandleOp");
  TFE_DeleteOp(op);
  execute_once("assign", with(new_op(context, "AssignVariableOp", variable), number(value)));
  return variable;
}

static void print_variable(const char *label, TFE_TensorHandle *variable) {
  TFE_Op *op = new_op(context, "ReadVariableOp", variable);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  execute_once(label, op);
}

static void variables(void) {
  TFE_TensorHandle *pair[] = {new_variable("/cpu:0", "a", 10), new_variable("/cpu:1", "b", 20)};
  TF_Graph *graph = TF_NewGraph();
  TF_Output v = add_placeholder(graph, "v", TF_RESOURCE, scalar);
  TF_Output x = add_placeholder(graph, "x", TF_FLOAT, scalar);
  TF_Output added = add_variable_op(graph, "AssignAddVariableOp", "add", OUTPUTS(v, x), NULL, NULL);
  TF_Output read = add_variable_op(graph, "ReadVariableOp", "read", OUTPUTS(v), added.oper, NULL);
  add(to_function(graph, "accumulate", OUTPUTS(v, x), OUTPUTS(read)));
  for (int i = 0; i < 4; i++)
    execute_once("accumulate", with(new_op(context, "accumulate", pair[i % 2]), number(1)));

  graph = TF_NewGraph();
  v = add_placeholder(graph, "v", TF_RESOURCE, scalar);
  TF_Output first = add_variable_op(graph, "ReadVariableOp", "first", OUTPUTS(v), NULL,
                                    "/job:localhost/replica:0/task:0/device:CPU:0");
  TF_Output second = add_variable_op(graph, "ReadVariableOp", "second", OUTPUTS(v), NULL,
                                     "/job:localhost/replica:0/task:0/device:CPU:1");
  TF_Output difference = add_on(graph, "/cpu:0", "Sub", "difference", OUTPUTS(second, first));
  add(to_function(graph, "compare", OUTPUTS(v), OUTPUTS(difference)));
  TFE_TensorHandle *packed = TFE_CreatePackedTensorHandle(context, pair, &(int){2}, status);
  require("TFE_CreatePackedTensorHandle");
  execute_once("a packed variable, read on each device", new_op(context, "compare", packed));

  graph = TF_NewGraph();
  v = add_placeholder(graph, "v", TF_RESOURCE, scalar);
  x = add_placeholder(graph, "x", TF_FLOAT, scalar);
  added = add_variable_op(graph, "AssignAddVariableOp", "add", OUTPUTS(v, x), NULL, NULL);
  add(TF_GraphToFunctionWithControlOutputs(graph, "update", 0, -1, NULL, OUTPUTS(v, x), 0, NULL,
                                           NULL, 1, (const TF_Operation *[]){added.oper}, NULL,
                                           NULL, NULL, status));
  TF_DeleteGraph(graph);
  execute_once("a packed variable, updated", with(new_op(context, "update", packed), number(100)));
  TFE_DeleteTensorHandle(packed);
  for (int i = 0; i < 2; i++) {
    print_variable("a component", pair[i]);
    TFE_DeleteTensorHandle(pair[i]);
  }
}

static void collectives(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = add_placeholder(graph, "x", TF_FLOAT, scalar);
  TF_Output a = add_all_reduce(graph, "/cpu:0", "a", x, 1);
  TF_Output b = add_all_reduce(graph, "/cpu:1", "b", add_op(graph, "Square", "s", OUTPUTS(x)), 1);
  add(to_function(graph, "all_reduce", OUTPUTS(x), OUTPUTS(a, b)));
  execute_once("both members of a collective", call("all_reduce", 3));
}

static const TF_DataType floats[] = {TF_FLOAT};

static void set_function(TFE_Op *op, const char *attr, const char *name) {
  TFE_OpSetAttrFunctionName(op, attr, name, strlen(name));
}

static TFE_Op *partitioned(const char *op_name, const char *function) {
  TFE_Op *op = call(op_name, 5);
  TFE_OpSetAttrTypeList(op, "Tin", floats, 1);
  TFE_OpSetAttrTypeList(op, "Tout", floats, 1);
  set_function(op, "f", function);
  return op;
}

static void branch(const char *label, const char *op_name, TFE_TensorHandle *condition) {
  TFE_Op *op = with(with(new_op(context, op_name, NULL), condition), number(5));
  TFE_OpSetAttrTypeList(op, "Tin", floats, 1);
  TFE_OpSetAttrTypeList(op, "Tout", floats, 1);
  set_function(op, "then_branch", "twice");
  set_function(op, "else_branch", "less_one");
  execute_once(label, op);
}

static void loop(const char *label, const char *op_name, const char *condition, const char *body,
                 double start) {
  TFE_Op *op = call(op_name, start);
  TFE_OpSetAttrTypeList(op, "T", floats, 1);
  set_function(op, "cond", condition);
  set_function(op, "body", body);
  execute_once(label, op);
}

static void control_flow(void) {
  add(function_with_number("less_one", "Sub", 1));
  add(function_with_number("is_small", "Less", 100));
  execute_once("PartitionedCall", partitioned("PartitionedCall", "twice"));
  execute_once("StatefulPartitionedCall", partitioned("StatefulPartitionedCall", "less_one"));
  execute_once("a call of a missing function", partitioned("PartitionedCall", "missing"));

  branch("true", "If", new_handle(TF_BOOL, scalar, &(double){1}));
  branch("false", "StatelessIf", new_handle(TF_BOOL, scalar, &(double){0}));
  branch("an int32 of 256", "If", new_handle(TF_INT32, scalar, &(double){256}));
  branch("an int64 of 0", "If", new_handle(TF_INT64, scalar, &(double){0}));
  branch("a float of minus zero", "If", number(-0.0));
  branch("a double of a half", "If", new_handle(TF_DOUBLE, scalar, &(double){0.5}));
  branch("a string", "If", new_string_handle("no"));
  branch("an empty string", "If", new_string_handle(""));
  branch("a vector of false", "If", new_handle(TF_BOOL, (shape){1, {1}}, &(double){0}));
  branch("an empty vector", "If", new_handle(TF_BOOL, (shape){1, {0}}, NULL));

  loop("a loop", "While", "is_small", "twice", 3);
  loop("a loop of no rounds", "StatelessWhile", "is_small", "twice", 300);
  loop("a float as the condition", "While", "twice", "less_one", 4);
  loop("a condition with three results", "While", "spans", "twice", 3);
  loop("a body that fails", "While", "is_small", "product", 3);
}

/* Each call has a stream of its own, so both draw the same numbers. */
static void seeded_calls(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = add_placeholder(graph, "x", TF_FLOAT, scalar);
  TF_Output size = add_constant(graph, "size", TF_INT32, (shape){1, {0}}, NULL);
  TF_OperationDescription *draw = describe(graph, "RandomUniform", "draw", OUTPUTS(size));
  TF_SetAttrType(draw, "dtype", TF_FLOAT);
  TF_SetAttrInt(draw, "seed", 7);
  add(to_function(graph, "seeded", OUTPUTS(x), OUTPUTS(finish(draw))));
  graph = TF_NewGraph();
  x = add_placeholder(graph, "x", TF_FLOAT, scalar);
  TF_Output results[2];
  for (int i = 0; i < 2; i++) {
    TF_OperationDescription *caller =
        TF_NewOperation(graph, "StatefulPartitionedCall", i ? "second" : "first");
    TF_AddInputList(caller, &x, 1);
    TF_SetAttrTypeList(caller, "Tout", floats, 1);
    TF_SetAttrFuncName(caller, "f", "seeded", strlen("seeded"));
    results[i] = finish(caller);
  }
  add(to_function(graph, "seeded_twice", OUTPUTS(x), 2, results));
  for (int i = 0; i < 2; i++) execute_once("a seeded function twice", call("seeded_twice", 0));
}

static void queued_calls(void) {
  TFE_Executor *executor = TFE_NewExecutor(true, false, 0);
  TFE_Executor *before = TFE_ContextGetExecutorForThread(context);
  TFE_ContextSetExecutorForThread(context, executor);
  execute_once("queued", call("spans", 2));
  TFE_Op *op = call("product", 3);
  TFE_TensorHandle *result;
  TFE_Execute(op, &result, &(int){1}, status);
  report("queued, and about to fail");
  TFE_ExecutorWaitForAllPendingNodes(executor, status);
  report("the wait");
  TFE_ExecutorClearError(executor);
  TFE_DeleteTensorHandle(result);
  TFE_DeleteOp(op);
  TFE_ContextSetExecutorForThread(context, before);
  TFE_DeleteExecutor(before);
  TFE_DeleteExecutor(executor);
}

void transcript(void) {
  context = new_context(new_options(2, false));
  library();
  plain_calls();
  variables();
  collectives();
  control_flow();
  seeded_calls();
  queued_calls();
  TFE_DeleteContext(context);
}
