/* Every allocation fails in turn. The step that needed it must say so, succeed when it is tried
 * again, and lead to what an undisturbed run gives. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/shape.h"
#include "proto/model.pb-c.h"
#include "proto/wire.h"
#include "tests/support/heap.h"
#include "tests/support/messages.h"
#include "tests/support/running.h"

/* What a scenario has seen. It is kept outside the library's heap. */
static FILE *transcript;
/* The GraphDef of the scenario's row and, for the scenarios that only run it, its graph. */
static TF_Buffer *file;
static TF_Graph *imported;

#define NOTE(...) (void)fprintf(transcript, __VA_ARGS__)

static bool is_ok(void) { return TF_GetCode(test_status) == TF_OK; }

static void note_bytes(const void *bytes, size_t length) {
  (void)fwrite(bytes, 1, length, transcript);
}

static void note_tensor(TF_Tensor *tensor) {
  note_bytes(TF_TensorData(tensor), TF_TensorByteSize(tensor));
  TF_DeleteTensor(tensor);
}

/* Notes what a call writes to `buffer`. */
#define NOTE_BUFFER(...)                      \
  do {                                        \
    TF_Buffer *buffer;                        \
    RETRY_IF_NULL(buffer = TF_NewBuffer());   \
    RETRY(__VA_ARGS__);                       \
    note_bytes(buffer->data, buffer->length); \
    TF_DeleteBuffer(buffer);                  \
  } while (0)

static void note_graph(TF_Graph *graph) {
  NOTE_BUFFER(TF_GraphToGraphDef(graph, buffer, test_status));
  size_t position = 0;
  for (TF_Output at = {0}; (at.oper = TF_GraphNextOperation(graph, &position));) {
    int64_t dims[4];
    int rank = TF_GraphGetTensorNumDims(graph, at, NULL);
    TF_GraphGetTensorShape(graph, at, dims, rank, NULL);
    NOTE("\n%s, read %d times:", TF_OperationName(at.oper), TF_OperationOutputNumConsumers(at));
    for (int i = 0; i < rank; i++) NOTE(" %lld", (long long)dims[i]);
  }
}

static TF_Output output_of(TF_Graph *graph, const char *name) {
  return (TF_Output){TF_GraphOperationByName(graph, name), 0};
}

static TF_Graph *import_file(void) {
  TF_Graph *graph;
  TF_ImportGraphDefOptions *options;
  RETRY_IF_NULL(graph = TF_NewGraph());
  RETRY_IF_NULL(options = TF_NewImportGraphDefOptions());
  RETRY(TF_GraphImportGraphDef(graph, file, options, test_status));
  TF_DeleteImportGraphDefOptions(options);
  return graph;
}

static TF_Tensor *new_matrix(float value) {
  TF_Tensor *tensor;
  RETRY_IF_NULL(tensor = TF_AllocateTensor(TF_FLOAT, DIMS(1, 1), sizeof value));
  *(float *)TF_TensorData(tensor) = value;
  return tensor;
}

/* Editing */

#define INT32S TYPE("T", INT32)
#define SIZES(name, bytes) \
  NODE(name, "Const",      \
       SCALAR_VALUE(INT32, "tensor_shape { dim { size: 2 } } tensor_content: '" bytes "'"))
#define NEGATE(attrs) FUNCTION("negate", FLOAT, FLOAT, "n:y:0", INNER("n", "Neg", attrs IN("x")))
#define A_NOTE ATTR("_note", "i: 1")

static const char editable[] = FEED("x", FLOAT) SIZES("sizes", "\\2\\0\\0\\0\\3\\0\\0\\0")
    NODE("doubled", "AddV2", IN("sizes") IN("sizes") INT32S) NODE(
        "v", "VarHandleOp", TYPE("dtype", FLOAT) ATTR("shape", "shape { dim { size: 5 } }"))
        NODE("a/b/read", "ReadVariableOp", IN("v") IN("^x") TYPE("dtype", FLOAT) WITH("v"))
            NODE("call", "negate", IN("a/b/read")) NODE(
                "known", "Neg",
                IN("x") FLOATS ATTR("_output_shapes", "list { shape { dim { size: 7 } } }"))
                LIBRARY(NEGATE(
                    FLOATS A_NOTE) "gradient { function_name: 'negate' gradient_func: 'negate' }");

static TF_Operation *finish(TF_OperationDescription *description) {
  return description ? TF_FinishOperation(description, test_status) : NULL;
}

static TF_Operation *add_reshape(TF_Graph *graph) {
  TF_OperationDescription *reshape = TF_NewOperation(graph, "Reshape", "reshaped");
  TF_AddInput(reshape, output_of(graph, "x"));
  TF_AddInput(reshape, output_of(graph, "doubled"));
  TF_AddControlInput(reshape, output_of(graph, "v").oper);
  TF_ColocateWith(reshape, output_of(graph, "x").oper);
  TF_SetDevice(reshape, "/cpu:0");
  return finish(reshape);
}

static TF_Operation *add_sum(TF_Graph *graph, TF_Output term) {
  TF_OperationDescription *sum = TF_NewOperation(graph, "AddN", "sum");
  TF_AddInputList(sum, (TF_Output[]){term, term, term}, 3);
  TF_SetAttrString(sum, "_string", "text", 4);
  TF_SetAttrIntList(sum, "_ints", (int64_t[]){1, 2}, 2);
  TF_SetAttrShapeList(sum, "_shapes", (const int64_t *[]){(int64_t[]){1}, (int64_t[]){2}},
                      (int[]){1, 1}, 2);
  TF_SetAttrFuncName(sum, "_function", "negate", 6);
  return finish(sum);
}

static TF_Operation *add_weights(TF_Graph *graph, TF_Tensor *value) {
  TF_OperationDescription *constant = TF_NewOperation(graph, "Const", "weights");
  if (!constant) return NULL;
  TF_SetAttrType(constant, "dtype", TF_FLOAT);
  TF_SetAttrTensor(constant, "value", value, test_status);
  if (is_ok())
    TF_SetAttrTensorList(constant, "_two", (TF_Tensor *[]){value, value}, 2, test_status);
  if (is_ok()) return finish(constant);
  TF_AddControlInput(constant, NULL); /* the only way to abandon it */
  return TF_FinishOperation(constant, NULL);
}

static void build(void) {
  TF_Graph *graph = import_file();
  TF_Operation *reshaped, *sum, *weights;
  RETRY_IF_NULL(reshaped = add_reshape(graph));
  RETRY_IF_NULL(sum = add_sum(graph, (TF_Output){reshaped, 0}));
  TF_Tensor *value = new_matrix(3), *two[2];
  RETRY_IF_NULL(weights = add_weights(graph, value));
  TF_DeleteTensor(value);

  RETRY(TF_TryEvaluateConstant(graph, output_of(graph, "doubled"), &value, test_status));
  note_tensor(value);
  RETRY(TF_OperationGetAttrTensor(weights, "value", &value, test_status));
  note_tensor(value);
  RETRY(TF_OperationGetAttrTensorList(weights, "_two", two, 2, test_status));
  for (int i = 0; i < 2; i++) note_tensor(two[i]);
  TF_Buffer *shapes[2];
  RETRY(TF_OperationGetAttrTensorShapeProtoList(sum, "_shapes", shapes, 2, test_status));
  for (int i = 0; i < 2; i++) TF_DeleteBuffer(shapes[i]);
  NOTE_BUFFER(TF_OperationGetAttrValueProto(weights, "value", buffer, test_status));
  NOTE_BUFFER(TF_OperationGetAttrValueProto(sum, "_ints", buffer, test_status));
  NOTE_BUFFER(TF_OperationToNodeDef(weights, buffer, test_status));
  NOTE_BUFFER(TF_GraphGetOpDef(graph, "AddN", buffer, test_status));
  NOTE_BUFFER(TF_GraphVersions(graph, buffer, test_status));
  note_graph(graph);
  TF_DeleteGraph(graph);
}

/* These have no status, so the export after them speaks for them. */
static void change_and_export(TF_Graph *graph, TF_Operation *operation, TF_Buffer *out) {
  static char large[20000]; /* for the graph to need more memory */
  memset(large, 'a', sizeof large - 1);
  TF_RemoveAllControlInputs(graph, operation);
  TF_AddOperationControlInput(graph, operation, output_of(graph, "sizes").oper);
  TF_SetRequestedDevice(graph, operation, large);
  TF_SetFullType(graph, operation, &(TF_Buffer){.data = "\x08\x01", .length = 2});
  TF_GraphToGraphDef(graph, out, test_status);
}

static void change(void) {
  TF_Graph *graph = import_file();
  TF_Output x = output_of(graph, "x"), read = output_of(graph, "a/b/read");
  int64_t ones[SHAPE_MAX_RANK];
  for (size_t i = 0; i < COUNT_OF(ones); i++) ones[i] = 1;
  RETRY(TF_UpdateEdge(graph, x, (TF_Input){output_of(graph, "call").oper, 0}, test_status));
  RETRY(TF_GraphSetTensorShape(graph, x, ones, (int)COUNT_OF(ones), test_status));
  RETRY(TF_SetAttr(graph, read.oper, "_new", &(TF_Buffer){.data = "\x18\x01", .length = 2},
                   test_status));
  RETRY(TF_ClearAttr(graph, read.oper, "_class", test_status));
  TF_Buffer *held;
  RETRY_IF_NULL(held = TF_GetHandleShapeAndType(graph, output_of(graph, "v")));
  RETRY(TF_SetHandleShapeAndType(graph, x, held->data, held->length, test_status));
  TF_DeleteBuffer(held);
  NOTE_BUFFER(change_and_export(graph, read.oper, buffer));
  TF_DeleteGraph(graph);
}

/* A failure must leave no operation and no reader behind. */
static TF_ImportGraphDefResults *import_again(TF_Graph *graph, const char *prefix) {
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  if (!options) return NULL;
  TF_Output x = output_of(graph, "x");
  TF_ImportGraphDefOptionsSetPrefix(options, prefix);
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, true);
  TF_ImportGraphDefOptionsSetUniquifyNames(options, true);
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/cpu:0");
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, x);
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, x);
  TF_ImportGraphDefOptionsRemapControlDependency(options, "x", x.oper);
  TF_ImportGraphDefOptionsAddControlDependency(options, x.oper);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "call", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "v");
  size_t end = 0;
  while (TF_GraphNextOperation(graph, &end)) continue;
  int waiters = TF_OperationNumControlOutputs(x.oper);
  TF_ImportGraphDefResults *results =
      TF_GraphImportGraphDefWithResults(graph, file, options, test_status);
  TF_DeleteImportGraphDefOptions(options);
  if (results) return results;
  assert_null(TF_GraphNextOperation(graph, &end));
  assert_int_equal(TF_OperationNumControlOutputs(x.oper), waiters);
  return NULL;
}

static void import(void) {
  TF_Graph *graph = import_file();
  for (const char *const *prefix = (const char *[]){"a", "", NULL}; *prefix; prefix++) {
    TF_ImportGraphDefResults *results;
    RETRY_IF_NULL(results = import_again(graph, *prefix));
    TF_Output *outputs;
    TF_Operation **operations;
    const char **missing;
    TF_ImportGraphDefResultsReturnOutputs(results, NULL, &outputs);
    TF_ImportGraphDefResultsReturnOperations(results, NULL, &operations);
    TF_ImportGraphDefResultsMissingUnusedInputMappings(results, NULL, &missing, NULL);
    NOTE("%s %s %s", TF_OperationName(outputs->oper), TF_OperationName(*operations), *missing);
    TF_DeleteImportGraphDefResults(results);
  }
  note_graph(graph);
  TF_DeleteGraph(graph);
}

static TF_Buffer *reordered; /* a library whose function has other bytes but the same meaning */

static void make_functions(void) {
  TF_Graph *graph = import_file();
  TF_Output x = output_of(graph, "x"), call = output_of(graph, "call");
  const TF_Operation *target = output_of(graph, "known").oper;
  TF_Function *made, *same, *all[2];
  RETRY(made = TF_GraphToFunctionWithControlOutputs(graph, "made", true, -1, NULL, 1, &x, 1, &call,
                                                    NULL, 1, &target, NULL, NULL, "Its description",
                                                    test_status));
  RETRY(TF_FunctionSetAttrValueProto(made, "_note", "\x18\x01", 2, test_status));
  NOTE_BUFFER(TF_FunctionGetAttrValueProto(made, "_note", buffer, test_status));
  NOTE_BUFFER(TF_FunctionToFunctionDef(made, buffer, test_status));
  proto_reader wire =
      wire_get(wire_get(wire_of(reordered->data, reordered->length), WIRE_GRAPH_LIBRARY),
               WIRE_LIBRARY_FUNCTION);
  RETRY(same = TF_FunctionImportFunctionDef(wire.at, wire_length(wire), test_status));
  RETRY(TF_GraphCopyFunction(graph, made, same, test_status));
  RETRY(TF_GraphGetFunctions(graph, all, 2, test_status));
  for (int i = 0; i < 2; i++) {
    NOTE("%s", TF_FunctionName(all[i]));
    TF_DeleteFunction(all[i]);
  }
  TF_DeleteFunction(made);
  TF_DeleteFunction(same);
  note_graph(graph);
  TF_DeleteGraph(graph);
}

/* Running */

#define MATRIX(value) \
  SCALAR_VALUE(FLOAT, "float_val: " #value " tensor_shape { dim { size: 1 } dim { size: 1 } }")
#define ONE_FLOAT "DT_FLOAT"

/* "f" leads from [[3]] to [[24]], through every pass, each kind of site, and two devices. */
#define FUNCTIONS                                                                                 \
  FUNCTION("test", FLOAT, BOOL, "b:output:0",                                                     \
           INNER("n", "Const", NUMBER(20)) INNER("less", "Less", IN("x") IN("n:output:0") FLOATS) \
               INNER("b", "Squeeze", IN("less:z:0") TYPE("T", BOOL)))                             \
  FUNCTION("twice", FLOAT, FLOAT, "r:activations:0",                                              \
           INNER("c", "Const", MATRIX(-2)) INNER("w", "Neg", IN("c:output:0") FLOATS)             \
               INNER("m", "MatMul", IN("x") IN("w:y:0") FLOATS)                                   \
                   INNER("r", "Relu", IN("m:product:0") FLOATS))                                  \
  FUNCTION(                                                                                       \
      "f", FLOAT, FLOAT, "a:y:0",                                                                 \
      INNER("t", "PartitionedCall", IN("x") CALL("test", ONE_FLOAT, "DT_BOOL") ON("/cpu:1"))      \
          INNER("if", "If",                                                                       \
                IN("t:output:0") IN("x") TYPE("Tcond", BOOL) TYPES("Tin", ONE_FLOAT) TYPES(       \
                    "Tout", ONE_FLOAT) FUNC("then_branch", "twice") FUNC("else_branch", "twice")) \
              INNER("w", "While",                                                                 \
                    IN("if:output:0") TYPES("T", ONE_FLOAT) FUNC("cond", "test")                  \
                        FUNC("body", "twice")) INNER("i", "Identity", IN("w:output:0") FLOATS)    \
                  INNER("n", "Neg", IN("i:output:0") FLOATS)                                      \
                      INNER("a", "Abs", IN("n:y:0") FLOATS))

#define LONE_REDUCE(name, input)                                                                 \
  NODE(name, "CollectiveReduce",                                                                 \
       IN(input) FLOATS ATTR("group_size", "i: 1") ATTR("group_key", "i: 1")                     \
           ATTR("instance_key", "i: 1") ATTR("merge_op", "s: 'Add'") ATTR("final_op", "s: 'Id'") \
               ATTR("subdiv_offsets", "list {}"))

static const char runnable[] = FEED("x", FLOAT) NODE("y", "f", IN("x")) LIBRARY(FUNCTIONS);
/* Two nodes that may block give it a schedule, and threads. */
static const char scheduled[] = FEED("x", FLOAT) NODE("first", "Neg", IN("x") FLOATS)
    LONE_REDUCE("r", "first") LONE_REDUCE("y", "r");
static const char stateful[] = FEED("x", FLOAT)
    NODE("v", "VarHandleOp",
         TYPE("dtype", FLOAT) ATTR("shape", "shape { unknown_rank: true }") ON("/cpu:1"))
        NODE("set", "AssignVariableOp", IN("v") IN("x") TYPE("dtype", FLOAT))
            NODE("y", "read", IN("v") IN("^set"))
                LIBRARY(FUNCTION("read", RESOURCE, FLOAT, "r:value:0",
                                 INNER("r", "ReadVariableOp", IN("x") TYPE("dtype", FLOAT))));

static TF_Buffer *two_cpus; /* a ConfigProto */

static TF_Session *new_session(TF_Graph *graph) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  if (!options) return NULL;
  TF_SetTarget(options, "");
  TF_SetConfig(options, two_cpus->data, two_cpus->length, test_status);
  TF_Session *session = is_ok() ? TF_NewSession(graph, options, test_status) : NULL;
  TF_DeleteSessionOptions(options);
  return session;
}

static void run_session(void) {
  TF_Session *session;
  RETRY_IF_NULL(session = new_session(imported));
  TF_Tensor *x = new_matrix(3), *y;
  RETRY(y = test_fetch(session, imported, x, "y"));
  note_tensor(y);
  TF_DeleteTensor(x);
  TF_DeleteSession(session, NULL);
}

static void grow_session(void) {
  TF_Graph *graph = import_file();
  TF_Session *session;
  RETRY_IF_NULL(session = new_session(graph));
  TF_Tensor *x = new_matrix(3), *y;
  RETRY(y = test_fetch(session, graph, x, "y"));
  note_tensor(y);
  RETRY_IF_NULL(add_weights(graph, x));
  RETRY(y = test_fetch(session, graph, x, "weights"));
  note_tensor(y);
  TF_DeleteTensor(x);
  TF_DeleteGraph(graph);
  TF_DeleteSession(session, NULL);
}

static TFE_Context *new_context(bool is_async) {
  TFE_ContextOptions *options;
  TFE_Context *context;
  RETRY_IF_NULL(options = TFE_NewContextOptions());
  TFE_ContextOptionsSetAsync(options, is_async);
  RETRY(TFE_ContextOptionsSetConfig(options, two_cpus->data, two_cpus->length, test_status));
  RETRY(context = TFE_NewContext(options, test_status));
  TFE_DeleteContextOptions(options);
  proto_reader library = wire_get(wire_of(file->data, file->length), WIRE_GRAPH_LIBRARY);
  for (proto_reader function; wire_next(&library, WIRE_LIBRARY_FUNCTION, &function);)
    RETRY(TFE_ContextAddFunctionDef(context, wire_chars(function), wire_length(function),
                                    test_status));
  return context;
}

typedef struct eager_call {
  const char *op;
  int input_count;
  const char *type_lists[2];
  const char *functions[2][2]; /* attributes and their values */
} eager_call;

static TF_Tensor *execute(TFE_Context *context, const eager_call *call, TFE_TensorHandle *x) {
  TFE_Op *op = TFE_NewOp(context, call->op, test_status);
  if (!op) return NULL;
  for (int i = 0; i < 2; i++) {
    const char *const *function = call->functions[i];
    if (call->type_lists[i])
      TFE_OpSetAttrTypeList(op, call->type_lists[i], &(TF_DataType){TF_FLOAT}, 1);
    if (function[0]) TFE_OpSetAttrFunctionName(op, function[0], function[1], strlen(function[1]));
  }
  for (int i = 0; i < call->input_count && is_ok(); i++) TFE_OpAddInput(op, x, test_status);
  TFE_TensorHandle *y = NULL;
  if (is_ok()) TFE_Execute(op, &y, &(int){1}, test_status);
  TF_Tensor *result = y ? TFE_TensorHandleResolve(y, test_status) : NULL;
  TFE_DeleteTensorHandle(y);
  TFE_DeleteOp(op);
  return result;
}

static TFE_TensorHandle *new_handle(float value) {
  TF_Tensor *tensor = new_matrix(value);
  TFE_TensorHandle *handle;
  RETRY(handle = TFE_NewTensorHandle(tensor, test_status));
  TF_DeleteTensor(tensor);
  return handle;
}

static void call_each(const eager_call *calls, size_t count) {
  TFE_Context *context = new_context(false);
  TFE_TensorHandle *x = new_handle(3);
  TF_Tensor *y;
  for (size_t i = 0; i < count; i++) {
    RETRY(y = execute(context, &calls[i], x));
    note_tensor(y);
  }
  TF_Function *copy;
  RETRY(copy = TFE_ContextGetFunction(context, "twice", test_status));
  RETRY(TFE_ContextRemoveFunction(context, "twice", test_status));
  RETRY(TFE_ContextAddFunction(context, copy, test_status));
  TF_DeleteFunction(copy);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
}

static void call_function(void) { call_each(&(eager_call){.op = "f", .input_count = 1}, 1); }

static void call_sites(void) {
  static const eager_call calls[] = {
      {"PartitionedCall", 1, {"Tin", "Tout"}, {{"f", "twice"}}},
      {"If", 2, {"Tin", "Tout"}, {{"then_branch", "twice"}, {"else_branch", "f"}}},
      {"While", 1, {"T"}, {{"cond", "test"}, {"body", "twice"}}},
  };
  call_each(calls, COUNT_OF(calls));
}

static void call_in_queue(void) {
  TFE_Context *context = new_context(true);
  TFE_TensorHandle *x = new_handle(3);
  TFE_Executor *executor;
  RETRY_IF_NULL(executor = TFE_ContextGetExecutorForThread(context));
  TF_Tensor *y;
  RETRY(TFE_ExecutorClearError(executor),
        y = execute(context, &(eager_call){.op = "twice", .input_count = 1}, x));
  note_tensor(y);
  TFE_DeleteExecutor(executor);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
}

/* Models */

/* Each kind of finding, a copy, a generic function, and a group that is named after no node. */
#define FLAWED                                                                            \
  FEED("x", FLOAT)                                                                        \
  NODE("call", "PartitionedCall",                                                         \
       IN("x") TYPES("Tin", ONE_FLOAT) TYPES("Tout", ONE_FLOAT) WITH("gone")              \
           ATTR("f", "func { name: 'f' " FLOATS " }") ON("/job:localhost"))               \
  NODE("text", "AsString", IN("call:0") IN("^x") FLOATS ON("/gpu:1") ATTR("fil", "i: 1")) \
  NODE("typo", "Mull", IN("x")) NODE("bare", "Neg", IN("x"))                                  \
  NODE("mixed", "Neg", IN("x") INT32S)                                                        \
  "library { function { signature { name: 'f' input_arg { name: 'x' type_attr: 'T' }"         \
  " output_arg { name: 'y' type_attr: 'T' } attr { name: 'T' type: 'type' } }"                \
  " ret { key: 'y' value: 'neg:y:0' }" INNER("neg", "Neg", IN("x") ATTR("T", "placeholder: 'T'")) \
      INNER("host", "AsString", IN("x") FLOATS) "} }"

static const char flawed[] = FLAWED;
static const char saved_model[] =
    "meta_graphs { meta_info_def { tags: 'serve' } graph_def { " FLAWED
    " } signature_def { key: 'run' value { inputs { key: 'x' value { name: 'x:0' } }"
    " outputs { key: 'y' value { name: 'text:0' } } } } }";
static char folder[] = "/tmp/opyard-model-XXXXXX";

static void note_report(const opyard_report *report) {
  const opyard_report_finding *finding;
  for (size_t i = 0; (finding = opyard_report_finding_at(report, i)); i++)
    NOTE("%zu: %s. %s\n", finding->node_count, finding->problem, finding->fix ? finding->fix : "");
  const opyard_report_node *node;
  for (size_t i = 0; (node = opyard_report_node_at(report, i)); i++)
    NOTE("%s on %s\n", node->name, node->device ? node->device : "nothing");
  const opyard_report_copy *copy;
  for (size_t i = 0; (copy = opyard_report_copy_at(report, i)); i++)
    NOTE("%u to %s\n", copy->producer, copy->to);
}

/* Deletes the model. */
static void inspect(opyard_model *model, const char *signature) {
  const opyard_port **ports;
  RETRY(ports = opyard_model_ports(model, signature, test_status));
  for (const opyard_port **port = ports; *port; port++) NOTE("%s\n", (*port)->tensor);
  opyard_free((void *)ports);
  opyard_report *report;
  RETRY(report =
            opyard_model_check(model, test_cuda_target(), "GPU", signature, false, test_status));
  opyard_model_delete(model);
  note_report(report);
  opyard_report_delete(report);
}

static void check_binary(void) {
  opyard_model *model;
  RETRY(model = opyard_model_from_bytes(file->data, file->length, NULL, test_status));
  inspect(model, NULL);
}

static void check_folder(void) {
  opyard_model *model;
  RETRY(model = opyard_model_load(folder, "serve", test_status));
  inspect(model, "run");
}

/* The sweep */

static const struct row {
  const char *name, *graph;
  void (*scenario)(void);
} rows[] = {
    {"building and reading a graph", editable, build},
    {"changing a graph", editable, change},
    {"importing with options", editable, import},
    {"making functions", editable, make_functions},
    {"a session with every pass", runnable, run_session},
    {"a session with threads", scheduled, run_session},
    {"a session with a variable, and a graph that grows", stateful, grow_session},
    {"calling a function", runnable, call_function},
    {"an eager call, branch and loop", runnable, call_sites},
    {"a queued call", runnable, call_in_queue},
    {"checking a binary GraphDef", flawed, check_binary},
    {"checking a SavedModel in text", flawed, check_folder},
};

static const struct row *current;
static char *expected;
static size_t expected_length;

static void run_and_compare(void) {
  char *seen;
  size_t length;
  transcript = open_memstream(&seen, &length);
  current->scenario();
  assert_int_equal(fclose(transcript), 0);
  if (!expected) {
    expected = seen;
    expected_length = length;
    return;
  }
  if (length != expected_length || memcmp(seen, expected, length) != 0)
    fail_msg("the result has changed to:\n%s\nfrom:\n%s", seen, expected);
  free(seen);
}

static void survives_each_failure(void **state) {
  test_heap_heal();
  current = *state;
  expected = NULL;
  file = test_message(&pb__graph_def__descriptor, current->graph);
  imported = current->scenario == run_session ? test_import(current->graph) : NULL;
  long allocations = test_fail_each_allocation(run_and_compare, false);
  print_message("%ld allocations\n", allocations);
  assert_true(allocations > 30);
  TF_DeleteGraph(imported);
  TF_DeleteBuffer(file);
  free(expected);
}

int main(void) {
  test_heap_install();
  setenv("OPYARD_GPU", "off", 1);
  test_cuda_target();
  two_cpus = TF_CreateConfig(0, 0, 2);
  reordered = test_message(&pb__graph_def__descriptor, LIBRARY(NEGATE(A_NOTE FLOATS)));
  char path[64];
  (void)snprintf(path, sizeof path, "%s/saved_model.pbtxt", mkdtemp(folder));
  FILE *out = fopen(path, "w");
  if (!out || fputs(saved_model, out) < 0 || fclose(out) != 0) return 1;

  int failures = test_run_rows(rows, survives_each_failure);
  unlink(path);
  rmdir(folder);
  TF_DeleteBuffer(two_cpus);
  TF_DeleteBuffer(reordered);
  return failures;
}
