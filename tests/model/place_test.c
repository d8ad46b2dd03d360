/* Graphs on other registries, and where opyard_graph_place and opyard_function_place put nodes. */
#include "opyard/device_type.h"
#include "opyard/graph.h"
#include "proto/model.pb-c.h"
#include "tests/support/heap.h"
#include "tests/support/messages.h"
#include "tests/support/running.h"

#define X FEED("x", FLOAT)
#define UNARY(name, op, input, rest) NODE(name, op, IN(input) FLOATS rest)
#define DOUBLES(op) FEED("d", DOUBLE) NODE("y", op, IN("d") TYPE("T", DOUBLE))
#define VARIABLE_ON_CPU \
  NODE("v", "VarHandleOp", ON("/cpu:0") TYPE("dtype", FLOAT) ATTR("shape", "shape {}"))
#define READ(name) NODE(name, "ReadVariableOp", IN("v") TYPE("dtype", FLOAT))

static opyard_registry *own;

static void add_kernel(const char *op, const char *type, TF_DataType dtype, int priority) {
  TF_KernelBuilder *builder = TF_NewKernelBuilder(op, type, NULL, test_pass_through, NULL);
  if (dtype) TF_KernelBuilder_TypeConstraint(builder, "T", dtype, test_status);
  TF_KernelBuilder_Priority(builder, priority);
  assert_int_equal(opyard_registry_add_kernel(own, op, builder, NULL, test_status), TF_OK);
}

static void keep_shape(TF_ShapeInferenceContext *context, TF_Status *status) {
  TF_ShapeHandle *handle = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, handle, status);
  if (TF_GetCode(status) == TF_OK) TF_ShapeInferenceContextSetOutput(context, 0, handle, status);
  TF_DeleteShapeHandle(handle);
}

/* DSP asks for decompositions, and FPGA has a fallback. */
static void fill_registry(void) {
  own = opyard_registry_new(test_status);
  TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("Mine");
  TF_OpDefinitionBuilderAddInput(op, "x: T");
  TF_OpDefinitionBuilderAddOutput(op, "y: T");
  TF_OpDefinitionBuilderAddAttr(op, "T: type");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, keep_shape);
  assert_int_equal(opyard_registry_add_op(own, op, test_status), TF_OK);
  add_kernel("Mine", "CPU", TF_FLOAT, 0);
  add_kernel("Neg", "NPU", TF_FLOAT, 0);
  add_kernel("Neg", "DSP", 0, 5);
  add_kernel("Square", "NPU", TF_FLOAT, 0);
  add_kernel("Mul", "DSP", TF_FLOAT, 0);
  add_kernel("Tanh", "FPGA", TF_FLOAT, 0);
  add_kernel("Shape", "NPU", 0, 0);
  add_kernel("Shape", "DSP", 0, 0);
  add_kernel("Const", "NPU", 0, 0);
  add_kernel("VarHandleOp", "NPU", 0, 0);
  add_kernel("VarHandleOp", "DSP", 0, 0);
  add_kernel("ReadVariableOp", "DSP", 0, 0);
  assert_int_equal(opyard_registry_use_decompositions(own, "DSP", test_status), TF_OK);
  assert_int_equal(opyard_registry_add_cpu_fallback(own, "FPGA", test_status), TF_OK);
}

static TF_Output output_of(TF_Graph *graph, const char *name) {
  return (TF_Output){TF_GraphOperationByName(graph, name), 0};
}

static const opyard_report_node *find_node(const opyard_report *report, const char *name) {
  assert_non_null(report);
  const opyard_report_node *node;
  for (size_t i = 0; (node = opyard_report_node_at(report, i)); i++)
    if (strcmp(node->name, name) == 0) break;
  return node;
}

static const opyard_partition *partition_at(const opyard_report *report, size_t index) {
  return opyard_partitions_at(opyard_report_partitions(report), index);
}

#define TYPES_OF(...)                            \
  .device_types = (const char *[]){__VA_ARGS__}, \
  .num_device_types = (int)COUNT_OF(((const char *[]){__VA_ARGS__}))
#define OPTIONS(...) (&(opyard_place_options){sizeof(opyard_place_options), __VA_ARGS__})

/* Reasons */

#define USUAL \
  { "NPU", "DSP", "FPGA" }
#define NO_KERNEL(op, type) op " has no kernel for device type '" type "'"
#define FIRST OPYARD_REASON_PREFERRED, "that is the first preference"

static const struct choice {
  const char *name, *graph, *types[3];
  const char *device; /* of the node "y" */
  opyard_reason reason;
  const char *explanation;
} choices[] = {
    {"the first type, whatever the priorities", X UNARY("y", "Neg", "x", ""), USUAL, "NPU:0",
     FIRST},
    {"another order", X UNARY("y", "Neg", "x", ""), {"DSP", "NPU"}, "DSP:0", FIRST},
    {"a dtype that the first lacks", DOUBLES("Neg"), USUAL, "DSP:0", OPYARD_REASON_PASSED_OVER,
     "Neg has no NPU kernel for T=double"},
    {"the third", X UNARY("y", "Tanh", "x", ""), USUAL, "FPGA:0", OPYARD_REASON_PASSED_OVER,
     NO_KERNEL("Tanh", "NPU") "; " NO_KERNEL("Tanh", "DSP")},
    {"a decomposition before a later kernel",
     X UNARY("y", "Square", "x", ""),
     {"DSP", "NPU"},
     "DSP:0",
     FIRST},
    {"a later kernel before a fallback",
     X UNARY("y", "Neg", "x", ""),
     {"FPGA", "NPU"},
     "NPU:0",
     OPYARD_REASON_PASSED_OVER,
     "FPGA has only its fallback for Neg"},
    {"a fallback before the CPU",
     X UNARY("y", "Mine", "x", ""),
     {"FPGA", "NPU"},
     "FPGA:0",
     OPYARD_REASON_FALLBACK,
     "FPGA has only its fallback for Mine; " NO_KERNEL("Mine", "NPU")},
    {"a listed CPU before a fallback",
     X UNARY("y", "Mine", "x", ""),
     {"FPGA", "CPU"},
     "CPU:0",
     OPYARD_REASON_PASSED_OVER,
     "FPGA has only its fallback for Mine"},
    {"the CPU last",
     X UNARY("y", "Mine", "x", ""),
     {"NPU"},
     "CPU:0",
     OPYARD_REASON_PASSED_OVER,
     NO_KERNEL("Mine", "NPU")},
    {"the CPU first", X UNARY("y", "Neg", "x", ""), {"CPU", "NPU", "DSP"}, "CPU:0", FIRST},
    {"no types", X UNARY("y", "Neg", "x", ""), {NULL}, "CPU:0", FIRST},
    {"a request", X UNARY("y", "Neg", "x", ON("/device:DSP:2")), USUAL, "DSP:2",
     OPYARD_REASON_REQUESTED, "it asks for that device"},
    {"a request that cannot be met", X UNARY("y", "Neg", "x", ON("/device:TPU:0")), USUAL, "NPU:0",
     FIRST},
    {"the request of a call",
     X NODE("call", "PartitionedCall", IN("x") ON("/cpu:0") CALL("f", "DT_FLOAT", "DT_FLOAT"))
         LIBRARY(FUNCTION("f", FLOAT, FLOAT, "y_:y:0", INNER("y_", "Neg", IN("x") FLOATS))),
     USUAL, "CPU:0", OPYARD_REASON_REQUESTED,
     "the node that calls its function asks for that device"},
    {"colocation",
     X UNARY("a", "Tanh", "x", "") UNARY("y", "Neg", "x", WITH("a")),
     {"NPU", "DSP"},
     "CPU:0",
     OPYARD_REASON_TIED,
     "colocation or a resource ties it to node 'a'"},
    {"a resource", VARIABLE_ON_CPU READ("y"), USUAL, "CPU:0", OPYARD_REASON_TIED,
     "colocation or a resource ties it to node 'v'"},
    {"only a shape", X NODE("a", "Mul", IN("x") IN("x") FLOATS) UNARY("y", "Shape", "a", ""), USUAL,
     "DSP:0", OPYARD_REASON_FOLLOWS, "it reads only the shape of an input that is there"},
    {"no input",
     NODE("y", "Const", NUMBER(1)) UNARY("a", "Tanh", "y", ""),
     {"NPU"},
     "CPU:0",
     OPYARD_REASON_FOLLOWS,
     "it has no input, and its readers are there"},
    {"nowhere",
     DOUBLES("Mine"),
     {"NPU"},
     NULL,
     OPYARD_REASON_NOWHERE,
     "Mine has no CPU kernel for T=double"},
};

/* For a graph of the private registry, and the target tensorflow-cuda. */
static const struct choice choices_of_target[] = {
    {
        "a target's second type",
        X UNARY("y", "Tanh", "x", ""),
        {"NPU", "GPU", "CPU"},
        "GPU:0",
        OPYARD_REASON_PASSED_OVER,
        NO_KERNEL("Tanh", "NPU"),
    },
    {
        "a target's third type",
        FEED("i", INT64) NODE("y", "MatMul", IN("i") IN("i") TYPE("T", INT64)),
        {"GPU", "NPU", "CPU"},
        "CPU:0",
        OPYARD_REASON_PASSED_OVER,
        "MatMul has no GPU kernel for T=int64; " NO_KERNEL("MatMul", "NPU"),
    },
    {
        "a target's CPU first",
        X UNARY("y", "Tanh", "x", ""),
        {"CPU", "GPU", "NPU"},
        "CPU:0",
        FIRST,
    },
    {
        "an op that the target lacks",
        X UNARY("y", "Mine", "x", ""),
        {"GPU"},
        NULL,
        OPYARD_REASON_NOWHERE,
        "no op named 'Mine' is registered",
    },
};

static void check_choice(const struct choice *row, opyard_registry *registry) {
  int count = 0;
  while (count < 3 && row->types[count]) count++;
  TF_Graph *graph = test_import_into(own, row->graph);
  opyard_report *report = opyard_graph_place(
      graph, OPTIONS(registry, .device_types = row->types, .num_device_types = count), test_status);
  TF_DeleteGraph(graph);
  assert_ok(test_status);
  const opyard_report_node *node = find_node(report, "y");
  if (!node) node = find_node(report, "y_");
  assert_int_equal(node->reason, row->reason);
  if (row->device) {
    assert_string_equal(strstr(node->device, "/device:") + strlen("/device:"), row->device);
    assert_string_equal(node->explanation, row->explanation);
    assert_null(opyard_report_partitions_problem(report));
    if (node->partition) assert_string_equal(node->partition->device, node->device);
  } else {
    assert_null(node->device);
    assert_non_null(strstr(node->explanation, row->explanation));
    assert_non_null(strstr(opyard_report_partitions_problem(report), "cannot run"));
    assert_null(partition_at(report, 0));
    assert_null(opyard_report_ends(report));
  }
  opyard_report_delete(report);
}

static void test_choice(void **state) { check_choice(*state, NULL); }
static void test_choice_of_target(void **state) { check_choice(*state, test_cuda_target()); }

static void a_check_of_a_model_has_reasons_too(void **state UNUSED) {
  opyard_report *report =
      test_check(FEED("i", INT64) NODE("y", "MatMul", IN("i") IN("i") TYPE("T", INT64)), "GPU");
  assert_int_equal(find_node(report, "y")->reason, OPYARD_REASON_PASSED_OVER);
  assert_string_equal(find_node(report, "y")->explanation, "MatMul has no GPU kernel for T=int64");
  assert_null(partition_at(report, 0));
  assert_null(opyard_report_partitions_problem(report));
  opyard_report_delete(report);
}

static void strictness_refuses_a_fallback(void **state UNUSED) {
  TF_Graph *graph = test_import_into(own, X UNARY("y", "Mine", "x", ""));
  for (unsigned flags = 0; flags <= OPYARD_CHECK_STRICT; flags++) {
    opyard_report *report =
        opyard_graph_place(graph, OPTIONS(.flags = flags, TYPES_OF("NPU", "FPGA")), test_status);
    assert_int_equal(opyard_report_finding_at(report, 0)->kind, OPYARD_FINDING_FALLBACK);
    assert_int_equal(find_node(report, "y")->refusal != NULL, flags);
    opyard_report_delete(report);
  }
  TF_DeleteGraph(graph);
}

/* Graphs on other registries */

static void a_graph_has_the_ops_of_its_registry(void **state UNUSED) {
  TF_Graph *graph = test_import_into(
      own, ONES("c", DIM(3)) UNARY("m", "Mine", "c", "") X UNARY("y", "Mine", "x", ""));
  assert_int_equal(TF_GraphGetTensorNumDims(graph, output_of(graph, "m"), test_status), 1);
  TF_Buffer *def = TF_NewBuffer();
  TF_GraphGetOpDef(graph, "Mine", def, test_status);
  assert_ok(test_status);
  TF_DeleteBuffer(def);
  TF_Tensor *value;
  assert_true(TF_TryEvaluateConstant(graph, output_of(graph, "m"), &value, test_status));
  TF_DeleteTensor(value);

  TF_Output x = output_of(graph, "x"), y = output_of(graph, "y");
  const TF_Operation *body = y.oper;
  TF_Function *function =
      TF_GraphToFunction(graph, "f", false, 1, &body, 1, &x, 1, &y, NULL, NULL, NULL, test_status);
  TF_GraphCopyFunction(graph, function, NULL, test_status);
  TF_DeleteFunction(function);
  TF_OperationDescription *call = TF_NewOperation(graph, "f", "call");
  TF_AddInput(call, x);
  TF_FinishOperation(call, test_status);
  assert_ok(test_status);
  TF_Session *session = test_session(graph);
  assert_true(test_fetch_float(session, graph, 3, "call") == 3);
  TF_DeleteSession(session, NULL);

  graph = TF_NewGraph();
  TF_FinishOperation(TF_NewOperation(graph, "Mine", "m"), test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "no op named 'Mine'");
  TF_DeleteGraph(graph);
}

static void a_graph_keeps_its_registry(void **state UNUSED) {
  opyard_registry *registry = opyard_registry_new(test_status);
  TF_Graph *graph = test_import_into(registry, X UNARY("y", "Neg", "x", ""));
  opyard_registry_release(registry);
  opyard_report *report = opyard_graph_place(graph, NULL, test_status);
  TF_Session *session = test_session(graph);
  assert_true(test_fetch_float(session, graph, 3, "y") == -3);
  TF_DeleteSession(session, NULL);
  TF_DeleteFunction(opyard_partition_to_function(partition_at(report, 0), NULL, test_status));
  assert_ok(test_status);
  opyard_report_delete(report);
}

#define MATRIX \
  NODE("x", "Placeholder", TYPE("dtype", FLOAT) ATTR("shape", "shape {" DIM(-1) DIM(4) "}"))

static void a_graph_of_a_target_is_placed_but_not_run(void **state UNUSED) {
  TF_Graph *graph = test_import_into(test_cuda_target(), MATRIX UNARY("y", "Tanh", "x", ""));
  TF_GraphSetTensorShape(graph, output_of(graph, "y"), DIMS(7, 4), test_status);
  opyard_report *report = opyard_graph_place(graph, OPTIONS(TYPES_OF("GPU")), test_status);
  const opyard_partition *only = partition_at(report, 0);
  assert_non_null(strstr(only->device, "GPU:0"));
  assert_int_equal(only->inputs[0]->dims[1], 4);
  assert_int_equal(only->outputs[0]->dims[0], 7);
  opyard_report_delete(report);

  TF_SessionOptions *options = TF_NewSessionOptions();
  assert_null(TF_NewSession(graph, options, test_status));
  assert_status(test_status, TF_FAILED_PRECONDITION, "is a target", "no code");
  TF_DeleteSessionOptions(options);
  TF_Tensor *value;
  assert_false(TF_TryEvaluateConstant(graph, output_of(graph, "y"), &value, test_status));
  assert_status(test_status, TF_FAILED_PRECONDITION, "is a target");
  TF_DeleteGraph(graph);
}

static void weights_are_not_copied(void **state UNUSED) {
  enum { SIDE = 1024 };
  TF_Graph *graph = test_import_into(NULL, X);
  TF_Tensor *weights = test_tensor(TF_FLOAT, DIMS(SIDE, SIDE), NULL);
  ((float *)TF_TensorData(weights))[5] = 2;
  TF_OperationDescription *made = TF_NewOperation(graph, "Const", "w");
  TF_SetAttrType(made, "dtype", TF_FLOAT);
  TF_SetAttrTensor(made, "value", weights, test_status);
  TF_DeleteTensor(weights);
  TF_Output constant = {TF_FinishOperation(made, test_status), 0};
  made = TF_NewOperation(graph, "MatMul", "y");
  TF_AddInput(made, output_of(graph, "x"));
  TF_AddInput(made, constant);
  TF_FinishOperation(made, test_status);
  const opyard_place_options *options = OPTIONS(test_cuda_target(), TYPES_OF("GPU"));
  test_heap_take_largest();
  opyard_report *report = opyard_graph_place(graph, options, test_status);
  assert_in_range(test_heap_take_largest(), 0, SIDE * SIDE);
  TF_DeleteGraph(graph);
  const opyard_node *product = partition_at(report, 0)->nodes[0];
  assert_true(((const float *)TF_TensorData(product->inputs[1]->constant))[5] == 2);
  assert_int_equal(product->outputs[0]->dims[1], SIDE);
  opyard_report_delete(report);
}

/* Runs */

#define CHAIN \
  MATRIX UNARY("a", "Neg", "x", "") UNARY("b", "Tanh", "a", "") UNARY("y", "Neg", "b", "")

static void a_run_has_its_ends_shapes_and_copies(void **state UNUSED) {
  TF_Graph *graph = test_import_into(own, CHAIN UNARY("after", "Neg", "y", ""));
  TF_Output a = output_of(graph, "a"), y = output_of(graph, "y");
  TF_ShapeAndTypeList inputs = {1, &(TF_ShapeAndType){2, (int64_t[]){5, -1}, TF_FLOAT}};
  opyard_report *report =
      opyard_graph_place(graph,
                         OPTIONS(TYPES_OF("NPU"), .feeds = &a, .num_feeds = 1, .fetches = &y,
                                 .num_fetches = 1, .inputs = &inputs),
                         test_status);
  assert_null(find_node(report, "after"));
  const opyard_partition *ends = opyard_report_ends(report);
  assert_string_equal(ends->inputs[0]->name, "a:0");
  assert_string_equal(ends->outputs[0]->name, "y:0");
  assert_memory_equal(ends->outputs[0]->dims, ((int64_t[]){5, 4}), 2 * sizeof(int64_t));
  assert_ptr_equal(find_node(report, "b")->partition, partition_at(report, 0));
  assert_ptr_equal(find_node(report, "y")->partition, partition_at(report, 1));
  assert_null(partition_at(report, 2));
  const opyard_report_copy *copy = opyard_report_copy_at(report, 0);
  assert_ptr_equal(opyard_report_node_at(report, copy->producer), find_node(report, "b"));
  assert_non_null(strstr(copy->to, "NPU:0"));
  opyard_report_delete(report);
  TF_DeleteGraph(graph);
}

static void a_fed_constant_decides_no_shape(void **state UNUSED) {
  TF_Graph *graph = test_import_into(
      NULL, X NODE("size", "Const", SCALAR_VALUE(INT32, "int_val: 3 tensor_shape {" DIM(1) "}"))
                NODE("y", "Reshape", IN("x") IN("size") FLOATS));
  TF_Output feeds[] = {output_of(graph, "x"), output_of(graph, "size")};
  for (int count = 1; count <= 2; count++) {
    opyard_report *report =
        opyard_graph_place(graph, OPTIONS(.feeds = feeds, .num_feeds = count), test_status);
    assert_int_equal(opyard_report_ends(report)->outputs[0]->dims[0], count == 1 ? 3 : -1);
    opyard_report_delete(report);
  }
  TF_DeleteGraph(graph);
}

static void switches_give_a_report_without_partitions(void **state UNUSED) {
  TF_Graph *graph = test_import_into(
      own, X FEED("p", BOOL) NODE("s", "Switch", IN("x") IN("p") FLOATS) UNARY("y", "Neg", "s", "")
               NODE("m", "Merge", IN("y") IN("s:1") FLOATS ATTR("N", "i: 2")));
  opyard_report *report = opyard_graph_place(graph, OPTIONS(TYPES_OF("NPU")), test_status);
  assert_non_null(strstr(find_node(report, "y")->device, "NPU"));
  assert_non_null(strstr(opyard_report_partitions_problem(report), "Switch and Merge"));
  assert_null(partition_at(report, 0));
  opyard_report_delete(report);
  TF_DeleteGraph(graph);
}

static void bad_options_are_errors(void **state UNUSED) {
  TF_Graph *graph = test_import_into(own, CHAIN), *other = test_import_into(own, X);
  TF_Output foreign = output_of(other, "x"), missing = {output_of(graph, "y").oper, 1};
  TF_ShapeAndType vector = {1, (int64_t[]){4}, TF_FLOAT}, doubles = {-1, NULL, TF_DOUBLE};
  const char *many[32] = {0};
  const struct {
    const opyard_place_options *options;
    const char *message;
  } rows[] = {
      {&(opyard_place_options){0}, "struct_size is 0"},
      {OPTIONS(.flags = 2), "the flags are 0x2"},
      {OPTIONS(.num_device_types = 1), "the array is NULL"},
      {OPTIONS(.device_types = many, .num_device_types = 32), "the limit is 31"},
      {OPTIONS(.device_types = many, .num_device_types = 1), "type of device 0 is NULL"},
      {OPTIONS(TYPES_OF("NPU", "NPU")), "'NPU' is listed twice"},
      {OPTIONS(TYPES_OF("no such")), "there can be no device"},
      {OPTIONS(.num_fetches = -1), "num_fetches is -1"},
      {OPTIONS(.feeds = &foreign, .num_feeds = 1), "another graph"},
      {OPTIONS(.targets = (const TF_Operation *[]){NULL}, .num_targets = 1), "is NULL"},
      {OPTIONS(.num_functions = 1), "are for a function"},
      {OPTIONS(.inputs = &(TF_ShapeAndTypeList){0}), "has 1 inputs, but `inputs` describes 0"},
      {OPTIONS(.inputs = &(TF_ShapeAndTypeList){1, &vector}), "input 0, 'x'"},
      {OPTIONS(.inputs = &(TF_ShapeAndTypeList){1, &doubles}), "it is float, and not double"},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    assert_null(opyard_graph_place(graph, rows[i].options, test_status));
    assert_status(test_status, TF_INVALID_ARGUMENT, rows[i].message);
  }
  assert_null(
      opyard_graph_place(graph, OPTIONS(.fetches = &missing, .num_fetches = 1), test_status));
  assert_status(test_status, TF_OUT_OF_RANGE, "no output 1");
  TF_DeleteGraph(graph);
  TF_DeleteGraph(other);
}

/* Functions */

#define GENERIC                                                                        \
  "function { signature { name: 'outer' attr { name: 'T' type: 'type' }"               \
  "  input_arg { name: 'x' type_attr: 'T' } output_arg { name: 'y' type_attr: 'T' } }" \
  "  ret { key: 'y' value: 'n:y:0' }" INNER("n", "Neg", IN("x") ATTR("T", "placeholder: 'T'")) "}"
#define CALLER FUNCTION("caller", FLOAT, FLOAT, "c:y:0", INNER("c", "outer", IN("x") FLOATS))

static void a_function_takes_attributes_and_callees(void **state UNUSED) {
  TF_Graph *graph = test_import_into(NULL, LIBRARY(GENERIC CALLER));
  TF_Function *functions[2];
  assert_int_equal(TF_GraphGetFunctions(graph, functions, 2, test_status), 2);
  TF_DeleteGraph(graph);

  assert_null(opyard_function_place(functions[0], NULL, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "'T' is not set");
  TF_AttrBuilder *attrs = TF_NewAttrBuilder("outer");
  TF_AttrBuilderSetType(attrs, "T", TF_DOUBLE);
  TF_ShapeAndTypeList inputs = {1, &(TF_ShapeAndType){1, (int64_t[]){6}, TF_DOUBLE}};
  opyard_report *report = opyard_function_place(
      functions[0], OPTIONS(own, TYPES_OF("NPU", "DSP"), .inputs = &inputs, .attrs = attrs),
      test_status);
  TF_DeleteAttrBuilder(attrs);
  assert_string_equal(find_node(report, "n")->explanation, "Neg has no NPU kernel for T=double");
  assert_string_equal(partition_at(report, 0)->inputs[0]->name, "x:0");
  assert_int_equal(opyard_report_ends(report)->outputs[0]->dims[0], 6);
  opyard_report_delete(report);

  report = opyard_function_place(functions[1], NULL, test_status);
  assert_int_equal(find_node(report, "c")->refusal->kind, OPYARD_FINDING_UNKNOWN_OP);
  opyard_report_delete(report);
  report = opyard_function_place(
      functions[1],
      OPTIONS(own, TYPES_OF("NPU"), .functions = (const TF_Function *const *)functions,
              .num_functions = 2),
      test_status);
  for (int i = 0; i < 2; i++) TF_DeleteFunction(functions[i]);
  assert_string_equal(partition_at(report, 0)->nodes[0]->name, "c/n");
  assert_ptr_equal(find_node(report, "n")->partition, partition_at(report, 0));
  assert_null(opyard_report_function_at(report, 0));
  opyard_report_delete(report);
}

/* Failed allocations */

static TF_Graph *busy_graph;
static TF_Function *busy_function;

#define BUSY                                                                                       \
  CHAIN VARIABLE_ON_CPU READ("r") FEED("p", BOOL) ONES("c", DIM(4))                                \
      NODE("sum", "AddV2", IN("y") IN("c") IN("^r") FLOATS) NODE(                                  \
          "if", "If",                                                                              \
          IN("p") IN("sum") TYPE("Tcond", BOOL) TYPES("Tin", "DT_FLOAT") TYPES("Tout", "DT_FLOAT") \
              FUNC("then_branch", "caller") FUNC("else_branch", "caller")) LIBRARY(GENERIC CALLER)

static void place_busy_graph(void) {
  opyard_report *report;
  RETRY(report = opyard_graph_place(busy_graph, OPTIONS(TYPES_OF("NPU", "DSP")), test_status));
  assert_null(opyard_report_partitions_problem(report));
  assert_int_equal(find_node(report, "r")->reason, OPYARD_REASON_TIED);
  assert_int_equal(find_node(report, "b")->reason, OPYARD_REASON_PASSED_OVER);
  assert_non_null(strstr(find_node(report, "b")->explanation, "'DSP'"));
  assert_non_null(opyard_report_function_at(report, 1));
  opyard_report_delete(report);
}

static void place_busy_function(void) {
  opyard_report *report;
  RETRY(report = opyard_function_place(busy_function, OPTIONS(own, TYPES_OF("NPU")), test_status));
  assert_non_null(partition_at(report, 2));
  opyard_report_delete(report);
}

static void make_graph(void) {
  TF_Graph *graph;
  RETRY(graph = opyard_graph_new(own, test_status));
  TF_DeleteGraph(graph);
}

static const test_scenario scenarios[] = {
    {"placing a graph", place_busy_graph},
    {"placing a function", place_busy_function},
    {"making a graph", make_graph},
};

static int fail_allocations(void) {
  busy_graph = test_import_into(own, BUSY);
  TF_Graph *chain = test_import_into(own, CHAIN);
  TF_Output x = output_of(chain, "x"), y = output_of(chain, "y");
  busy_function =
      TF_GraphToFunction(chain, "f", false, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, test_status);
  int failures = test_run_rows(scenarios, test_scenario_without_memory);
  TF_DeleteFunction(busy_function);
  TF_DeleteGraph(chain);
  TF_DeleteGraph(busy_graph);
  return failures;
}

int main(void) {
  test_heap_install();
  fill_registry();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_check_of_a_model_has_reasons_too),
      cmocka_unit_test(strictness_refuses_a_fallback),
      cmocka_unit_test(a_graph_has_the_ops_of_its_registry),
      cmocka_unit_test(a_graph_keeps_its_registry),
      cmocka_unit_test(a_graph_of_a_target_is_placed_but_not_run),
      cmocka_unit_test(weights_are_not_copied),
      cmocka_unit_test(a_run_has_its_ends_shapes_and_copies),
      cmocka_unit_test(a_fed_constant_decides_no_shape),
      cmocka_unit_test(switches_give_a_report_without_partitions),
      cmocka_unit_test(bad_options_are_errors),
      cmocka_unit_test(a_function_takes_attributes_and_callees),
  };
  int failures = test_run_rows(choices, test_choice) +
                 test_run_rows(choices_of_target, test_choice_of_target) +
                 cmocka_run_group_tests(tests, NULL, NULL) + fail_allocations();
  opyard_registry_release(own);
  return failures;
}
