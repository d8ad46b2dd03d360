/* A client of two TensorFlow workers. It runs under tests/workers/with-workers. */
#include <pthread.h>

#include "../workers/cluster.h"
#include "transcript.h"

static TFE_Context *context;

static void connect_to(const char *definition, bool is_update) {
  TF_Buffer *bytes = TFE_GetServerDef(definition, status);
  require("TFE_GetServerDef");
  (is_update ? TFE_ContextUpdateServerDef : TFE_ContextSetServerDef)(context, 60, bytes->data,
                                                                     bytes->length, status);
  report("%s the server definition", is_update ? "update" : "set");
  TF_DeleteBuffer(bytes);
}

static int by_text(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list_devices(void) {
  TF_DeviceList *list = TFE_ContextListDevices(context, status);
  const char *names[16];
  int count = TF_DeviceListCount(list);
  for (int i = 0; i < count; i++) names[i] = TF_DeviceListName(list, i, status);
  qsort(names, (size_t)count, sizeof *names, by_text);
  for (int i = 0; i < count; i++) say("device %s", names[i]);
  TF_DeleteDeviceList(list);
}

/* `x` and `y` may be NULL. */
static TFE_Op *op_on(const char *device, const char *name, TFE_TensorHandle *x,
                     TFE_TensorHandle *y) {
  TFE_Op *op = new_op(context, name, x);
  if (y) TFE_OpAddInput(op, y, status);
  TFE_OpSetDevice(op, device, status);
  return op;
}

/* libtensorflow wants the exact number of a remote op's outputs. */
static void run(const char *label, int count, TFE_Op *op) {
  TFE_TensorHandle *results[MAX_OUTPUTS];
  require(label);
  TFE_Execute(op, results, &count, status);
  TFE_DeleteOp(op);
  if (!report("%s", label)) return;
  for (int i = 0; i < count; i++) {
    print_handle("  result", results[i]);
    TFE_DeleteTensorHandle(results[i]);
  }
}

static TFE_TensorHandle *copy_to(const char *device, TFE_TensorHandle *handle) {
  TFE_TensorHandle *copy = TFE_TensorHandleCopyToDevice(handle, context, device, status);
  require("TFE_TensorHandleCopyToDevice");
  return copy;
}

static void delete_all(TFE_TensorHandle **handles, int count) {
  for (int i = 0; i < count; i++) TFE_DeleteTensorHandle(handles[i]);
}

#define DELETE(...) \
  delete_all((TFE_TensorHandle *[]){__VA_ARGS__}, COUNT(((TFE_TensorHandle *[]){__VA_ARGS__})))

static void ops(void) {
  TFE_TensorHandle *local = new_handle(TF_FLOAT, (shape){2, {2, 2}}, NULL);
  TFE_TensorHandle *first = take_result(op_on(CPU_OF(1), "MatMul", local, local));
  int rank = TFE_TensorHandleNumDims(first, status);
  say("rank %d, %" PRId64 " elements, on %s number %d", rank,
      TFE_TensorHandleNumElements(first, status), TFE_TensorHandleDeviceType(first, status),
      TFE_TensorHandleDeviceID(first, status));
  print_handle("a product on a worker", first);
  run("both inputs there", 1, op_on(CPU_OF(1), "AddV2", first, first));
  run("on its other CPU", 1, op_on(TASK(1) "/device:CPU:1", "AddV2", first, local));
  run("an input from another worker", 1, op_on(CPU_OF(2), "Sub", first, local));
  run("a remote input of a local op", 1, op_on(CPU_OF(0), "Mul", first, local));
  run("no device asked for", 1, op_on("", "Neg", first, NULL));
  TFE_Op *unpack = op_on(CPU_OF(2), "Unpack", first, NULL);
  TFE_OpSetAttrInt(unpack, "num", 2);
  run("two outputs", 2, unpack);
  DELETE(local, first);
}

/* Consumes `local`. */
static void tour(const char *label, TFE_TensorHandle *local) {
  TFE_TensorHandle *first = copy_to(CPU_OF(1), local), *second = copy_to(CPU_OF(2), first);
  TFE_TensorHandle *back = copy_to(CPU_OF(0), second);
  print_handle(label, second);
  print_handle("  and back", back);
  DELETE(local, first, second, back);
}

static void copies(void) {
  tour("a scalar", new_handle(TF_INT64, (shape){0}, (double[]){-5}));
  tour("bools", new_handle(TF_BOOL, (shape){1, {3}}, (double[]){1, 0, 1}));
  tour("nothing", new_handle(TF_FLOAT, (shape){2, {0, 3}}, NULL));
  tour("rank 8", new_handle(TF_UINT8, (shape){8, {1, 2, 1, 2, 1, 2, 1, 2}}, NULL));
  tour("a string", new_string_handle("text that is too long to lie in its header\n\xff"));
  tour("an odd 12 MB", new_handle(TF_INT32, (shape){1, {3000001}}, NULL));
}

static TFE_TensorHandle *new_variable(const char *device, const char *name) {
  TFE_Op *op = op_on(device, "VarHandleOp", NULL, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", (int64_t[]){2}, 1, status);
  TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
  return take_result(op);
}

static void read_variable(const char *label, const char *device, TFE_TensorHandle *variable) {
  TFE_Op *op = op_on(device, "ReadVariableOp", variable, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  run(label, 1, op);
}

static void variables(void) {
  TFE_TensorHandle *variable = new_variable(CPU_OF(2), "v"), *again = new_variable(CPU_OF(2), "v");
  TFE_TensorHandle *value = new_handle(TF_FLOAT, (shape){1, {2}}, NULL);
  run("assign", 0, op_on(CPU_OF(2), "AssignVariableOp", variable, value));
  run("add, with no device", 0, op_on("", "AssignAddVariableOp", variable, value));
  read_variable("read by another handle", "", again);
  read_variable("read on another worker", CPU_OF(1), variable);
  DELETE(variable, again, value);
}

/* A list is made here, grows on a worker, and is read on the other worker and here. */
static void lists(void) {
  TFE_TensorHandle *rows = new_handle(TF_FLOAT, (shape){2, {2, 2}}, NULL);
  TFE_TensorHandle *row = new_handle(TF_FLOAT, (shape){1, {2}}, NULL);
  TFE_TensorHandle *unknown = new_handle(TF_INT32, (shape){0}, (double[]){-1});
  TFE_TensorHandle *local = take_result(op_on(CPU_OF(0), "TensorListFromTensor", rows, unknown));
  TFE_TensorHandle *longer = take_result(op_on(CPU_OF(1), "TensorListPushBack", local, row));
  const char *const readers[] = {CPU_OF(2), CPU_OF(0)};
  for (int i = 0; i < COUNT(readers); i++) {
    TFE_Op *stack = op_on(readers[i], "TensorListStack", longer, unknown);
    TFE_OpSetAttrType(stack, "element_dtype", TF_FLOAT);
    run("a list from a worker", 1, stack);
  }
  DELETE(rows, row, unknown, local, longer);
}

static void errors(void) {
  TFE_TensorHandle *two = new_handle(TF_FLOAT, (shape){1, {2}}, NULL);
  TFE_TensorHandle *three = new_handle(TF_FLOAT, (shape){1, {3}}, NULL);
  run("shapes that differ", 1, op_on(CPU_OF(1), "AddV2", two, three));
  TFE_ContextAsyncWait(context, status);
  TF_SetStatus(status, TF_OK, "");
  run("the next op", 1, op_on(CPU_OF(1), "AddV2", two, two));
  TFE_TensorHandleCopyToDevice(two, context, CPU_OF(7), status);
  report("a copy to a task that is not there");
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_EXPLICIT);
  run("a copy that the policy forbids", 1, op_on(CPU_OF(1), "Neg", two, NULL));
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_SILENT);
  DELETE(two, three);
}

/* y = op(x, x), or op(x) if that is a function. */
static void add_function(const char *name, const char *op, bool calls_function) {
  wire_writer x = {0}, y = {0}, signature = {0}, type = {0}, attr = {0}, node = {0}, ret = {0},
              function = {0};
  wire_put_string(&x, 1, "x");
  wire_put_int(&x, 3, TF_FLOAT);
  wire_put_string(&y, 1, "y");
  wire_put_int(&y, 3, TF_FLOAT);
  wire_put_string(&signature, 1, name);
  wire_put_message(&signature, 2, &x);
  wire_put_message(&signature, 3, &y);
  wire_put_int(&type, 6, TF_FLOAT);
  wire_put_string(&attr, 1, "T");
  wire_put_message(&attr, 2, &type);
  wire_put_string(&node, 1, "node");
  wire_put_string(&node, 2, op);
  for (int i = 0; i < (calls_function ? 1 : 2); i++) wire_put_string(&node, 3, "x");
  if (!calls_function) wire_put_message(&node, 5, &attr);
  wire_put_string(&ret, 1, "y");
  wire_put_string(&ret, 2, calls_function ? "node:y:0" : "node:z:0");
  wire_put_message(&function, 1, &signature);
  wire_put_message(&function, 3, &node);
  wire_put_message(&function, 4, &ret);
  TFE_ContextAddFunctionDef(context, function.data, function.size, status);
  require(name);
}

static void functions(void) {
  add_function("inner", "AddV2", false);
  add_function("outer", "inner", true);
  TFE_TensorHandle *local = new_handle(TF_FLOAT, (shape){1, {3}}, NULL);
  TFE_TensorHandle *remote = copy_to(CPU_OF(1), local);
  run("a function that calls another", 1, op_on(CPU_OF(1), "outer", remote, NULL));
  run("a function with a local input", 1, op_on(CPU_OF(2), "inner", local, NULL));
  run("a local function with a remote input", 1, op_on(CPU_OF(0), "inner", remote, NULL));
  TFE_ContextRemoveFunction(context, "outer", status);
  TFE_ContextRemoveFunction(context, "inner", status);
  add_function("inner", "Mul", false);
  run("a function that was replaced", 1, op_on(CPU_OF(2), "inner", local, NULL));
  TFE_ContextRemoveFunction(context, "inner", status);
  DELETE(local, remote);
}

typedef struct member {
  TFE_Op *op;
  TF_Status *status;
  TFE_TensorHandle *result;
} member;

static void *run_member(void *argument) {
  member *self = argument;
  TFE_Executor *own = TFE_NewExecutor(false, true, 0);
  TFE_ContextSetExecutorForThread(context, own);
  TFE_Execute(self->op, &self->result, &(int){1}, self->status);
  return own;
}

static void collective(void) {
  member members[2];
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) {
    TFE_TensorHandle *input = new_handle(TF_FLOAT, (shape){1, {2}}, (double[]){i + 1, 10 * i});
    TFE_Op *op = op_on(i ? CPU_OF(2) : CPU_OF(1), "CollectiveReduce", input, NULL);
    TFE_OpSetAttrInt(op, "group_size", 2);
    TFE_OpSetAttrInt(op, "group_key", 1);
    TFE_OpSetAttrInt(op, "instance_key", 1);
    TFE_OpSetAttrString(op, "merge_op", "Add", 3);
    TFE_OpSetAttrString(op, "final_op", "Id", 2);
    TFE_OpSetAttrIntList(op, "subdiv_offsets", (int64_t[]){0}, 1);
    TFE_OpSetAttrFloat(op, "timeout_seconds", 60);
    members[i] = (member){op, TF_NewStatus(), NULL};
    pthread_create(&threads[i], NULL, run_member, &members[i]);
    TFE_DeleteTensorHandle(input);
  }
  for (int i = 0; i < 2; i++) {
    void *executor;
    pthread_join(threads[i], &executor);
    say("all-reduce, member %d: %s", i, code_name(TF_GetCode(members[i].status)));
    if (members[i].result) print_handle("  result", members[i].result);
    TFE_DeleteTensorHandle(members[i].result);
    TFE_DeleteOp(members[i].op);
    TF_DeleteStatus(members[i].status);
    TFE_DeleteExecutor(executor);
  }
}

static void chain(void) {
  TFE_TensorHandle *one = new_handle(TF_INT32, (shape){0}, NULL), *sum = copy_to(CPU_OF(1), one);
  for (int i = 0; i < 600; i++) {
    const char *const places[] = {CPU_OF(1), CPU_OF(2), CPU_OF(0)};
    TFE_TensorHandle *next = take_result(op_on(places[i / 100 % 3], "AddV2", sum, one));
    TFE_DeleteTensorHandle(sum);
    sum = next;
  }
  print_handle("a chain over three tasks", sum);
  DELETE(one, sum);
}

static void changes(void) {
  TFE_TensorHandle *value = new_handle(TF_FLOAT, (shape){1, {2}}, NULL);
  TFE_TensorHandle *variable = new_variable(CPU_OF(1), "kept");
  run("assign", 0, op_on("", "AssignVariableOp", variable, value));
  connect_to(SERVER_DEF(LISTED_AT(1, 2223)), true);
  list_devices();
  read_variable("read after another worker left", "", variable);
  connect_to(SERVER_DEF(TWO_WORKERS), true);
  run("on the worker that came back", 1, op_on(CPU_OF(2), "Neg", value, NULL));
  const char *const tasks[] = {TASK(0), TASK(2), TASK(7)};
  for (int i = 0; i < COUNT(tasks); i++) {
    bool alive = TFE_ContextCheckAlive(context, tasks[i], status);
    report("%s is %s", tasks[i], alive ? "alive" : "not alive");
  }
  DELETE(value, variable);
}

void transcript(void) {
  if (!worker_program()) TF_SetStatus(status, TF_FAILED_PRECONDITION, "use with-workers");
  require("finding the workers");
  context = new_context(new_options(1, false));
  connect_to(SERVER_DEF(TWO_WORKERS) WITH_LEADER, false);
  list_devices();
  ops();
  copies();
  variables();
  lists();
  functions();
  collective();
  changes();
  errors();

  say("With an async executor:");
  TFE_Executor *original = TFE_ContextGetExecutorForThread(context);
  TFE_Executor *executor = TFE_NewExecutor(true, true, 0);
  TFE_ContextSetExecutorForThread(context, executor);
  ops();
  copies();
  variables();
  chain();
  TFE_ContextAsyncWait(context, status);
  report("wait");
  TFE_ContextSetExecutorForThread(context, original);
  TFE_DeleteExecutor(executor);
  TFE_DeleteExecutor(original);
  TFE_DeleteContext(context);
}
