/* Building operations, asking about them and changing them. */
#include "graphs.h"

static TF_Graph *graph;
static TF_Output x, y, count;

static void print_structure(TF_Operation *operation) {
  printf("%s is a %s on '%s':", TF_OperationName(operation), TF_OperationOpType(operation),
         TF_OperationDevice(operation));
  TF_Output all[8];
  TF_OperationAllInputs(operation, all, COUNT(all));
  for (int i = 0; i < TF_OperationNumInputs(operation); i++) {
    TF_Output from = TF_OperationInput((TF_Input){operation, i});
    printf(" reads %s:%d (%s, type %d)", TF_OperationName(from.oper), from.index,
           TF_OperationName(all[i].oper), TF_OperationInputType((TF_Input){operation, i}));
  }
  for (int i = 0; i < TF_OperationNumOutputs(operation); i++) {
    TF_Input readers[8];
    TF_Output output = {operation, i};
    printf(" gives type %d to %d", TF_OperationOutputType(output),
           TF_OperationOutputNumConsumers(output));
    for (int k = 0, n = TF_OperationOutputConsumers(output, readers, COUNT(readers)); k < n; k++)
      printf(" %s:%d", TF_OperationName(readers[k].oper), readers[k].index);
  }
  TF_Operation *others[8];
  printf(" waits for %d", TF_OperationNumControlInputs(operation));
  for (int i = 0, n = TF_OperationGetControlInputs(operation, others, COUNT(others)); i < n; i++)
    printf(" %s", TF_OperationName(others[i]));
  printf(" holds up %d", TF_OperationNumControlOutputs(operation));
  for (int i = 0, n = TF_OperationGetControlOutputs(operation, others, COUNT(others)); i < n; i++)
    printf(" %s", TF_OperationName(others[i]));
  putchar('\n');
}

static void print_all(void) {
  size_t position = 0;
  for (TF_Operation *operation; (operation = TF_GraphNextOperation(graph, &position));)
    print_structure(operation);
}

static void start_graph(void) {
  TF_DeleteGraph(graph);
  graph = TF_NewGraph();
  x = add_placeholder(graph, "x", TF_FLOAT, (shape){2, {-1, 4}});
  y = add_constant(graph, "y", TF_FLOAT, (shape){2, {1, 4}}, NULL);
  count = add_constant(graph, "count", TF_INT32, (shape){0}, NULL);
}

static void structure(void) {
  start_graph();
  TF_OperationDescription *split = describe(graph, "Split", "split", OUTPUTS(count, x));
  TF_SetAttrInt(split, "num_split", 2);
  TF_SetDevice(split, "/cpu:0");
  TF_Operation *halves = finish(split).oper;
  TF_OperationDescription *join = TF_NewOperationLocked(graph, "ConcatV2", "scope/join");
  TF_AddInputList(join, (TF_Output[]){{halves, 1}, {halves, 0}, {halves, 1}}, 3);
  TF_AddInput(join, count);
  TF_AddControlInput(join, x.oper);
  TF_AddControlInput(join, y.oper);
  TF_AddControlInput(join, x.oper);
  TF_ColocateWith(join, y.oper);
  TF_ColocateWith(join, x.oper);
  TF_ColocateWith(join, y.oper);
  TF_Operation *joined = TF_FinishOperationLocked(join, status);
  require("ConcatV2");
  TF_OperationDescription *both = TF_NewOperation(graph, "IdentityN", "both");
  TF_AddInputList(both, (TF_Output[]){y, count}, 2);
  TF_ColocateWith(both, x.oper);
  TF_SetAttrStringList(both, "_class", (const void *[]){"loc:@y", "loc:@count"}, (size_t[]){6, 10},
                       2);
  finish(both);
  TF_OperationDescription *apart = describe(graph, "Identity", "apart", OUTPUTS(y));
  TF_ColocateWith(apart, x.oper);
  TF_SetAttrValueProto(apart, "_class", "", 0, status);
  finish(apart);
  print_all();
  print_graph("exported", graph, 0);

  static const char *const arguments[] = {"values", "axis", "output", "nothing"};
  for (int i = 0; i < COUNT(arguments); i++) {
    report("input %s has %d", arguments[i],
           TF_OperationInputListLength(joined, arguments[i], status));
    report("output %s has %d", arguments[i],
           TF_OperationOutputListLength(halves, arguments[i], status));
  }
  say("by name: %d %d", TF_GraphOperationByName(graph, "scope/join") == joined,
      !TF_GraphOperationByName(graph, "scope"));
  TF_Input one;
  say("with room for one: %d", TF_OperationOutputConsumers((TF_Output){halves, 1}, &one, 1));

  TF_Buffer *bytes = TF_NewBuffer();
  TF_GraphGetOpDef(graph, "Nothing", bytes, status);
  report("the definition of an unknown op");
  TF_GraphGetOpDef(graph, "Split", bytes, status);
  print_proto("Split", PROTO_OP_DEF, bytes->data, bytes->length);
  TF_GraphToGraphDef(graph, bytes, status);
  report("exporting into a used buffer");
  TF_DeleteBuffer(bytes);
}

static void refusals(void) {
  start_graph();
  define_op(&(op_spec){.name = "Shapeless", .outputs = {"y: float"}});
  TF_OpDefinitionBuilder *old =
      new_op_builder(&(op_spec){.name = "Bygone", .shape_function = unknown_shapes});
  TF_OpDefinitionBuilderDeprecated(old, 7, "use another");
  TF_RegisterOpDefinition(old, status);
  try_finish("an unknown op", TF_NewOperation(graph, "Nothing", "a"));
  try_finish("a deprecated op", TF_NewOperation(graph, "Bygone", "a"));
  try_finish("a name that is taken", TF_NewOperation(graph, "NoOp", "x"));
  try_finish("too few inputs", describe(graph, "AddV2", "a", OUTPUTS(x)));
  try_finish("too many inputs", describe(graph, "Neg", "a", OUTPUTS(x, x)));
  try_finish("two types", describe(graph, "AddV2", "a", OUTPUTS(x, count)));
  try_finish("a wrong fixed type", describe(graph, "LogicalNot", "a", OUTPUTS(x)));
  try_finish("a forbidden type", describe(graph, "Tanh", "a", OUTPUTS(count)));
  try_finish("no such output", describe(graph, "Neg", "a", OUTPUTS({x.oper, 1})));
  try_finish("one tensor for a list", describe(graph, "AddN", "a", OUTPUTS(x)));
  try_finish("a missing type", TF_NewOperation(graph, "Placeholder", "a"));
  try_finish("a missing length", describe(graph, "Split", "a", OUTPUTS(count, x)));
  try_finish("shapes that do not fit", describe(graph, "MatMul", "a", OUTPUTS(x, y)));

  TF_OperationDescription *description = TF_NewOperation(graph, "Neg", "a");
  TF_AddInputList(description, &x, 1);
  try_finish("a list for one tensor", description);
  description = TF_NewOperation(graph, "AddN", "a");
  TF_AddInputList(description, (TF_Output[]){x, count}, 2);
  try_finish("a list of two types", description);
  description = TF_NewOperation(graph, "AddN", "a");
  TF_AddInputList(description, &x, 0);
  try_finish("an empty list", description);
  description = TF_NewOperation(graph, "Const", "a");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  try_finish("a missing value", description);
  description = describe(graph, "Neg", "a", OUTPUTS(x));
  TF_SetAttrType(description, "T", TF_DOUBLE);
  try_finish("a type against its input's", description);
  description = describe(graph, "LeakyRelu", "a", OUTPUTS(x));
  TF_SetAttrInt(description, "alpha", 1);
  try_finish("an attribute of the wrong kind", description);
  description = describe(graph, "LeakyRelu", "a", OUTPUTS(x));
  TF_SetAttrFloat(description, "alpha", 1);
  TF_SetAttrFloat(description, "alpha", 2);
  try_finish("two values", description);
  print_all();

  description = describe(graph, "LeakyRelu", "twice", OUTPUTS(x));
  TF_SetAttrFloat(description, "alpha", 2);
  TF_SetAttrFloat(description, "alpha", 2);
  TF_SetAttrInt(description, "unheard_of", 2);
  TF_SetDevice(description, "no device at all");
  try_finish("one value twice, a strange attribute and a strange device", description);
  try_finish("no shape function", TF_NewOperation(graph, "Shapeless", "shapeless"));
  TF_SetRequireShapeInferenceFns(graph, false);
  try_finish("none is required", TF_NewOperation(graph, "Shapeless", "allowed"));
}

static void changes(void) {
  start_graph();
  TF_Output wide = add_placeholder(graph, "wide", TF_FLOAT, (shape){2, {1, 5}});
  TF_Operation *relu = add_op(graph, "LeakyRelu", "relu", OUTPUTS(x)).oper;
  TF_UpdateEdge(graph, wide, (TF_Input){relu, 0}, status);
  report("an edge of another shape");
  TF_UpdateEdge(graph, (TF_Output){y.oper, 1}, (TF_Input){relu, 0}, status);
  report("an edge from no output");
  TF_UpdateEdge(graph, y, (TF_Input){relu, 0}, status);
  report("an edge that fits");
  TF_AddOperationControlInput(graph, relu, count.oper);
  TF_AddOperationControlInput(graph, relu, wide.oper);
  TF_AddOperationControlInput(graph, relu, count.oper);
  TF_SetRequestedDevice(graph, relu, "/device:GPU:1");
  TF_SetAttr(graph, relu, "alpha", &(TF_Buffer){.data = "\x25\x00\x00\x00\x3f", .length = 5},
             status);
  report("a new alpha");
  TF_SetAttr(graph, relu, "_note", &(TF_Buffer){.data = "\x18\x07", .length = 2}, status);
  report("a note");
  TF_SetAttr(graph, relu, "_note", &(TF_Buffer){.data = "\x18", .length = 1}, status);
  report("a value that is cut off");
  print_all();
  print_graph("changed", graph, 4);
  TF_ClearAttr(graph, relu, "_note", status);
  report("clearing the note");
  TF_RemoveAllControlInputs(graph, relu);
  print_structure(count.oper);
  print_graph("changed again", graph, 4);
}

void transcript(void) {
  structure();
  refusals();
  changes();
  TF_DeleteGraph(graph);
}
