/* Making functions of graphs, and keeping them in graphs. */
#include "graphs.h"

static TF_Graph *body;
static TF_Output x, y, axis, halves, sum;
static TF_Operation *gate;

#define OPERATIONS(...)                                                                       \
  (int)(sizeof((TF_Operation *[]){__VA_ARGS__}) / sizeof(void *)), (const TF_Operation *[]) { \
    __VA_ARGS__                                                                               \
  }
#define WHOLE_GRAPH -1, NULL
#define NONE 0, NULL
#define NAMES(...) ((const char *[]){__VA_ARGS__})

static void make_body(void) {
  body = TF_NewGraph();
  x = add_placeholder(body, "1st/In-put", TF_FLOAT, (shape){1, {4}});
  TF_OperationDescription *description = TF_NewOperation(body, "Placeholder", "Sum");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrString(description, "_user_specified_name", "y", 1);
  y = finish(description);
  axis = add_constant(body, "42", TF_INT32, (shape){0}, (double[]){0});
  description = describe(body, "Split", "halves", OUTPUTS(axis, x));
  TF_SetAttrInt(description, "num_split", 2);
  halves = finish(description);
  gate = finish(TF_NewOperation(body, "NoOp", "gate")).oper;
  description = describe(body, "AddV2", "sum", OUTPUTS({halves.oper, 1}, y));
  TF_AddControlInput(description, gate);
  TF_SetDevice(description, "/cpu:0");
  sum = finish(description);
}

static void show(const char *label, TF_Function *function) {
  if (report("%s", label)) print_function("  function", function);
  TF_DeleteFunction(function);
}

static void convert(const char *label, int count, const TF_Operation *const *operations,
                    int input_count, const TF_Output *inputs, int output_count,
                    const TF_Output *outputs, const char *const *names) {
  show(label, TF_GraphToFunction(body, "f", false, count, operations, input_count, inputs,
                                 output_count, outputs, names, NULL, NULL, status));
}

static void with_controls(const char *label, int count, const TF_Operation *const *controls,
                          const char *const *names) {
  show(label,
       TF_GraphToFunctionWithControlOutputs(body, "f", false, WHOLE_GRAPH, OUTPUTS(x, y), NONE,
                                            NULL, count, controls, names, NULL, "Adds.", status));
}

static void conversions(void) {
  TF_Output second = {halves.oper, 1};
  convert("the whole graph", WHOLE_GRAPH, OUTPUTS(x, y), OUTPUTS(sum, halves, sum, axis), NULL);
  convert("named results", WHOLE_GRAPH, OUTPUTS(y, x), OUTPUTS(sum, x), NAMES("halves", "sum"));
  convert("a placeholder in the body", WHOLE_GRAPH, OUTPUTS(x), NONE, NULL);
  convert("a part", OPERATIONS(sum.oper, gate), OUTPUTS(second, y), OUTPUTS(sum), NULL);
  convert("an input's operation in the body", OPERATIONS(halves.oper, axis.oper),
          OUTPUTS(x, second), OUTPUTS(halves, second), NULL);
  convert("no body", NONE, OUTPUTS(x, y), OUTPUTS(y, x), NULL);
  convert("an input twice", WHOLE_GRAPH, OUTPUTS(x, x), NONE, NULL);
  convert("one name twice", WHOLE_GRAPH, OUTPUTS(x, y), OUTPUTS(sum, sum), NAMES("a", "a"));
  convert("an input among several outputs", WHOLE_GRAPH, OUTPUTS(second), NONE, NULL);
  convert("no such input", WHOLE_GRAPH, OUTPUTS({x.oper, 1}), NONE, NULL);
  convert("no such output", WHOLE_GRAPH, OUTPUTS(x), OUTPUTS({sum.oper, 1}), NULL);
  convert("a missing input", OPERATIONS(sum.oper, gate), OUTPUTS(y), NONE, NULL);
  convert("a missing control input", OPERATIONS(sum.oper), OUTPUTS(second, y), NONE, NULL);
  convert("an output from outside", NONE, OUTPUTS(x), OUTPUTS(sum), NULL);
  with_controls("control outputs", OPERATIONS(sum.oper, gate), NULL);
  with_controls("named ones", OPERATIONS(sum.oper, gate), NAMES("z", "a"));
  with_controls("one name twice", OPERATIONS(sum.oper, gate), NAMES("a", "a"));

  TF_OperationDescription *description =
      describe(body, "VarIsInitializedOp", "state",
               OUTPUTS(add_placeholder(body, "v", TF_RESOURCE, (shape){0})));
  TF_Output state = finish(description);
  convert("a stateful op", OPERATIONS(state.oper),
          OUTPUTS(TF_OperationInput((TF_Input){state.oper, 0})), OUTPUTS(state), NULL);
  description = describe(body, "LeakyRelu", "leaky", OUTPUTS(y));
  TF_SetAttrPlaceholder(description, "alpha", "slope");
  TF_Output leaky = finish(description);
  convert("an attribute to be given later", OPERATIONS(leaky.oper), OUTPUTS(y), OUTPUTS(leaky),
          NULL);
}

static TF_Function *new_function(const char *name, bool appends_hash, TF_Output result) {
  TF_Function *function = TF_GraphToFunction(body, name, appends_hash, NONE, OUTPUTS(x, y), 1,
                                             &result, NULL, NULL, NULL, status);
  require("TF_GraphToFunction");
  return function;
}

static void hashes(void) {
  TF_Function *functions[] = {new_function("f", true, x), new_function("f", true, x),
                              new_function("f", true, y)};
  const char *name = TF_FunctionName(functions[0]);
  say("a hash follows '%.2s'; the same again: %d; another function's: %d", name,
      strcmp(name, TF_FunctionName(functions[1])) == 0,
      strcmp(name, TF_FunctionName(functions[2])) == 0);
  for (int i = 0; i < COUNT(functions); i++) TF_DeleteFunction(functions[i]);
}

static void attributes(void) {
  TF_Function *function = new_function("f", false, x);
  TF_Buffer *bytes = TF_NewBuffer();
  TF_FunctionGetAttrValueProto(function, "_noinline", bytes, status);
  report("an attribute that is not there");
  TF_FunctionSetAttrValueProto(function, "_noinline", "\x28", 1, status);
  report("a value that is cut off");
  TF_FunctionSetAttrValueProto(function, "_noinline", "\x18\x07", 2, status);
  TF_FunctionSetAttrValueProto(function, "other", "\x18\x08", 2, status);
  TF_FunctionSetAttrValueProto(function, "_noinline", "\x28\x01", 2, status);
  TF_FunctionGetAttrValueProto(function, "_noinline", bytes, status);
  report("the last value");
  print_proto("  value", PROTO_ATTR_VALUE, bytes->data, bytes->length);
  TF_DeleteBuffer(bytes);
  bytes = TF_NewBuffer();
  TF_FunctionToFunctionDef(function, bytes, status);
  TF_DeleteFunction(function);
  show("exported and imported", TF_FunctionImportFunctionDef(bytes->data, bytes->length, status));
  show("cut off", TF_FunctionImportFunctionDef(bytes->data, bytes->length - 1, status));
  TF_DeleteBuffer(bytes);
}

/* Consumes the functions. */
static void copy(const char *label, TF_Graph *graph, TF_Function *function, TF_Function *gradient) {
  TF_GraphCopyFunction(graph, function, gradient, status);
  report("%s leaves %d", label, TF_GraphNumFunctions(graph));
  TF_DeleteFunction(function);
  TF_DeleteFunction(gradient);
}

static void library(void) {
  TF_Graph *graph = TF_NewGraph(), *other = TF_NewGraph();
  copy("a function", graph, new_function("first", false, x), NULL);
  copy("the same again", graph, new_function("first", false, x), NULL);
  copy("another of that name", graph, new_function("first", false, y), NULL);
  copy("an op's name", graph, new_function("AddV2", false, x), NULL);
  copy("no function", graph, NULL, NULL);
  TF_Function *copies[2];
  int count = TF_GraphGetFunctions(graph, copies, 2, status);
  say("got %d, named %s", count, TF_FunctionName(copies[0]));
  TF_Function *gradient = new_function("second", false, y);
  copy("its gradient", graph, copies[0], gradient);
  TF_Function *first = new_function("first", false, x);
  TF_Function *third = new_function("third", false, y);
  TF_GraphCopyFunction(graph, first, third, status);
  report("another gradient");
  TF_GraphCopyFunction(graph, third, NULL, status);
  TF_DeleteFunction(first);
  TF_DeleteFunction(third);

  TF_Output a = add_placeholder(graph, "a", TF_FLOAT, (shape){0}),
            whole = add_placeholder(graph, "whole", TF_INT32, (shape){0});
  print_shape(graph, add_op(graph, "first", "call", OUTPUTS(a, a)));
  try_finish("a call with a wrong type", describe(graph, "first", "wrong", OUTPUTS(a, whole)));
  try_finish("a call from another graph", TF_NewOperation(other, "first", "wrong"));
  TF_Buffer *bytes = TF_NewBuffer();
  TF_GraphGetOpDef(graph, "second", bytes, status);
  print_proto("its definition", PROTO_OP_DEF, bytes->data, bytes->length);
  TF_DeleteBuffer(bytes);

  bytes = export_graph(graph);
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(other, bytes, options, status);
  TF_ImportGraphDefOptionsSetPrefix(options, "again");
  TF_GraphImportGraphDef(other, bytes, options, status);
  report("importing it twice");
  print_graph("imported", other, 0);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(bytes);
  TF_DeleteGraph(other);
  TF_DeleteGraph(graph);
}

static void run_call(const char *label, TF_Graph *graph, TF_Output call) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_EnableXLACompilation(options, 0);
  TF_Session *session = TF_NewSession(graph, options, status);
  TF_Buffer *run_options = TF_CreateRunOptions(1);
  TF_Tensor *result = NULL;
  TF_SessionRun(session, run_options, NULL, NULL, 0, &call, &result, 1, NULL, 0, NULL, status);
  say("%s: runs %d", label, TF_GetCode(status) == TF_OK);
  if (result) print_tensor("  result", result);
  TF_DeleteTensor(result);
  TF_DeleteBuffer(run_options);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
}

static void removal(void) {
  TF_Graph *graph = TF_NewGraph();
  copy("a function", graph, new_function("first", false, x), NULL);
  TF_Output a = add_constant(graph, "a", TF_FLOAT, (shape){1, {4}}, NULL),
            b = add_constant(graph, "b", TF_FLOAT, (shape){0}, (double[]){7}),
            call = add_op(graph, "first", "call", OUTPUTS(a, b));
  run_call("with it", graph, call);
  for (int i = 0; i < 2; i++) {
    TF_GraphRemoveFunction(graph, "first", status);
    report("removing it leaves %d", TF_GraphNumFunctions(graph));
  }
  try_finish("a new call", TF_NewOperation(graph, "first", "late"));
  run_call("without it", graph, call);
  copy("another of its name", graph, new_function("first", false, y), NULL);
  run_call("with that", graph, call);
  TF_DeleteGraph(graph);
}

static void switches(void) {
  for (int traces = 0; traces < 2; traces++) {
    TF_Buffer *options = TF_CreateRunOptions(traces);
    write_quoted(stdout, options->data, options->length);
    say(" are the run options");
    TF_DeleteBuffer(options);
  }
  TF_SetXlaAutoJitMode("0");
  TF_SetXlaMinClusterSize(4);
  TF_SetXlaConstantFoldingDisabled(0);
  TF_SetXlaEnableLazyCompilation(0);
  say("XLA: %d %d %d %d", TF_GetXlaAutoJitEnabled(), TF_GetXlaConstantFoldingDisabled(),
      TF_SetXlaEnableLazyCompilation(0), TF_SetTfXlaCpuGlobalJit(0));
  TFE_ContextOptions *options = new_options(1, false);
  TFE_ContextOptionsSetTfrt(options, false);
  TFE_Context *context = new_context(options);
  TFE_ContextStartStep(context);
  TFE_ContextSetJitCompileRewrite(context, 0, status);
  report("no rewriting for XLA");
  TFE_ContextEndStep(context);
  TFE_DeleteContext(context);
}

void transcript(void) {
  make_body();
  conversions();
  hashes();
  attributes();
  library();
  removal();
  switches();
  TF_DeleteGraph(body);
}
