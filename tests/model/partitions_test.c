/* A report's partitions are the run: their functions, called in order, give a session's results.
 * And those that a check lists for delegates are the ones that a session compiles.
 *
 * For a longer search, give a count of seeds and then the first one as arguments. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "opyard/delegate.h"
#include "opyard/graph.h"
#include "tests/support/graphs.h"
#include "tests/support/heap.h"
#include "tests/support/random_graph.h"

enum { MOST_VALUES = 1024, REFERENCE_OFFSET = 100 };

static uint64_t first_seed, seed_count = TEST_BUILD_IS_SLOW ? 150 : 600;
static const char soft_placement[] = {7 << 3, 1}; /* a ConfigProto */
static const char *const types[] = {"NPU", "DSP", "GPU"};

static bool may_declare_wrong_shapes; /* the present graph */

static bool succeeded(void) { return TF_GetCode(test_status) == TF_OK; }

/* Running partitions */

typedef struct values {
  const char *names[MOST_VALUES];
  TFE_TensorHandle *handles[MOST_VALUES];
  int count;
} values;

static void add_value(values *known, const char *name, TFE_TensorHandle *handle) {
  assert_in_range(known->count, 0, MOST_VALUES - 1);
  for (int i = 0; i < known->count; i++) assert_string_not_equal(known->names[i], name);
  known->names[known->count] = name;
  known->handles[known->count++] = handle;
}

static TFE_TensorHandle *find_value(const values *known, const opyard_graph_value *value) {
  int i = 0;
  while (i < known->count && strcmp(known->names[i], value->name) != 0) i++;
  assert_in_range(i, 0, known->count - 1);
  TFE_TensorHandle *handle = known->handles[i];
  assert_int_equal(TFE_TensorHandleDataType(handle), value->dtype);
  if (may_declare_wrong_shapes) return handle;
  if (value->rank >= 0) assert_int_equal(TFE_TensorHandleNumDims(handle, NULL), value->rank);
  for (int k = 0; k < value->rank; k++)
    if (value->dims[k] >= 0) assert_int_equal(TFE_TensorHandleDim(handle, k, NULL), value->dims[k]);
  return handle;
}

static void run_partition(TFE_Context *ctx, const opyard_partition *partition, values *known) {
  TF_Function *function = opyard_partition_to_function(partition, NULL, test_status);
  TF_Buffer *bytes = TF_NewBuffer();
  TF_FunctionToFunctionDef(function, bytes, test_status);
  TFE_ContextAddFunctionDef(ctx, bytes->data, bytes->length, test_status);
  assert_ok(test_status);
  TF_DeleteBuffer(bytes);
  TF_DeleteFunction(function);
  TFE_Op *call = TFE_NewOp(ctx, partition->name, test_status);
  for (int i = 0; i < partition->num_inputs; i++)
    TFE_OpAddInput(call, find_value(known, partition->inputs[i]), test_status);
  TFE_TensorHandle *outputs[MOST_VALUES];
  TFE_Execute(call, outputs, &(int){MOST_VALUES}, test_status);
  assert_ok(test_status);
  TFE_DeleteOp(call);
  for (int i = 0; i < partition->num_outputs; i++)
    add_value(known, partition->outputs[i]->name, outputs[i]);
}

static void assert_same(const TF_Tensor *expected, const TF_Tensor *actual) {
  TF_DataType dtype = TF_TensorType(expected);
  assert_int_equal(TF_TensorType(actual), dtype);
  assert_int_equal(TF_TensorElementCount(actual), TF_TensorElementCount(expected));
  if (dtype != TF_STRING && dtype != TF_RESOURCE && dtype != TF_VARIANT &&
      TF_TensorByteSize(actual))
    assert_memory_equal(TF_TensorData(expected), TF_TensorData(actual), TF_TensorByteSize(actual));
}

/* Returns how many there are. */
static size_t run_report(const opyard_report *report, TF_Tensor *const *inputs,
                         TF_Tensor *const *expected) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, soft_placement, sizeof soft_placement, test_status);
  TFE_Context *ctx = TFE_NewContext(options, test_status);
  TFE_DeleteContextOptions(options);
  const TF_Function *callee;
  for (size_t i = 0; (callee = opyard_report_function_at(report, i)); i++)
    TFE_ContextAddFunction(ctx, (TF_Function *)callee, test_status);
  const opyard_partition *ends = opyard_report_ends(report), *partition;
  static values known;
  known.count = 0;
  for (int i = 0; i < ends->num_inputs; i++)
    add_value(&known, ends->inputs[i]->name, TFE_NewTensorHandle(inputs[i], test_status));
  size_t count = 0;
  for (; (partition = opyard_partitions_at(opyard_report_partitions(report), count)); count++)
    run_partition(ctx, partition, &known);
  for (int i = 0; i < ends->num_outputs; i++) {
    const opyard_graph_value *fetch = ends->outputs[i];
    TF_Tensor *made =
        fetch->constant ? NULL : TFE_TensorHandleResolve(find_value(&known, fetch), test_status);
    if (fetch->dtype != TF_RESOURCE) assert_same(expected[i], made ? made : fetch->constant);
    TF_DeleteTensor(made);
  }
  for (int i = 0; i < known.count; i++) TFE_DeleteTensorHandle(known.handles[i]);
  TFE_DeleteContext(ctx);
  return count;
}

/* Random graphs */

/* Each of two types of device has about half of these ops. Their kernels never run. */
static opyard_registry *random_registry(uint64_t seed) {
  static const char *const ops[] = {
      "Neg",  "AddV2",   "Mul",   "AddN",      "MatMul",      "Less",           "SelectV2",
      "Cast", "Reshape", "Shape", "Transpose", "Sum",         "BiasAdd",        "ConcatV2",
      "Own",  "Split",   "Pack",  "Relu",      "VarHandleOp", "ReadVariableOp", "AssignVariableOp"};
  opyard_registry *registry = opyard_registry_new(test_status);
  for (size_t i = 0; i < 2 * COUNT_OF(ops); i++) {
    if (test_random(&seed, 2)) continue;
    TF_KernelBuilder *builder =
        TF_NewKernelBuilder(ops[i / 2], types[i % 2], NULL, test_pass_through, NULL);
    assert_int_equal(opyard_registry_add_kernel(registry, "k", builder, NULL, test_status), TF_OK);
  }
  return registry;
}

static int compile_count;

static TF_KernelBuilder *decline(void *arg UNUSED, const opyard_partition *partition UNUSED,
                                 TF_Status *status) {
  compile_count++;
  TF_SetStatus(status, TF_UNIMPLEMENTED, "not today");
  return NULL;
}

static bool takes_at_random(void *seed, const opyard_node *node UNUSED) {
  return test_random(seed, 2);
}

typedef struct request {
  TF_Output feeds[MOST_VALUES], fetches[MOST_VALUES];
  const TF_Operation *targets[MOST_VALUES];
  TF_Tensor *inputs[MOST_VALUES], *outputs[MOST_VALUES];
  int feed_count, fetch_count, target_count;
} request;

static TF_Tensor *input_for(TF_Output feed, uint64_t *seed) {
  TF_DataType dtype = (TF_DataType)(TF_OperationOutputType(feed) % REFERENCE_OFFSET);
  if (strcmp(TF_OperationName(feed.oper), RANDOM_GRAPH_SCALAR) == 0 && dtype != TF_STRING)
    return test_tensor(dtype, SCALAR, NULL);
  const char *strings[] = {"", "", "", ""};
  TF_Tensor *matrix = test_tensor(dtype, DIMS(2, 2), dtype == TF_STRING ? strings : NULL);
  for (int i = 0; i < 4; i++) {
    int number = (int)test_random(seed, 5) - 2;
    if (dtype == TF_FLOAT) ((float *)TF_TensorData(matrix))[i] = (float)number;
    if (dtype == TF_DOUBLE) ((double *)TF_TensorData(matrix))[i] = number;
    if (dtype == TF_INT32) ((int32_t *)TF_TensorData(matrix))[i] = number;
    if (dtype == TF_INT64) ((int64_t *)TF_TensorData(matrix))[i] = number;
  }
  return matrix;
}

/* The run that empty options stand for or, if it `is_random`, some other. */
static void choose_ends(TF_Graph *graph, uint64_t seed, bool is_random, request *out) {
  size_t position = 0;
  for (TF_Operation *each; (each = TF_GraphNextOperation(graph, &position));) {
    if (strcmp(TF_OperationOpType(each), "Placeholder") == 0) {
      out->inputs[out->feed_count] = input_for((TF_Output){each, 0}, &seed);
      out->feeds[out->feed_count++] = (TF_Output){each, 0};
      continue;
    }
    int count = TF_OperationNumOutputs(each);
    for (TF_Output output = {each, 0}; output.index < count; output.index++)
      if (is_random ? !test_random(&seed, 4) : !TF_OperationOutputNumConsumers(output))
        out->fetches[out->fetch_count++] = output;
    if (is_random ? !test_random(&seed, 8) : !count && !TF_OperationNumControlOutputs(each))
      out->targets[out->target_count++] = each;
  }
}

static TF_Graph *import_random_graph(uint64_t seed) {
  text source = {0};
  random_graph_write(seed, &source);
  may_declare_wrong_shapes = strstr(source.data, "_output_shapes");
  opyard_model *model = opyard_model_from_bytes(source.data, source.length, NULL, test_status);
  TF_Buffer graph_def = opyard_model_graph_def(model);
  TF_Graph *graph = TF_NewGraph();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, &graph_def, options, test_status);
  TF_DeleteImportGraphDefOptions(options);
  opyard_model_delete(model);
  text_destroy(&source);
  return graph;
}

static bool run_session(TF_Graph *graph, request *ends) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, soft_placement, sizeof soft_placement, test_status);
  TF_Session *session = TF_NewSession(graph, options, test_status);
  TF_DeleteSessionOptions(options);
  TF_SessionRun(session, NULL, ends->feeds, ends->inputs, ends->feed_count, ends->fetches,
                ends->outputs, ends->fetch_count, ends->targets, ends->target_count, NULL,
                test_status);
  TF_DeleteSession(session, NULL);
  return succeeded();
}

typedef struct tally {
  size_t graphs, partitions, with_callees;
} tally;

static void compare(TF_Graph *graph, uint64_t seed, bool is_random, const request *ends,
                    tally *seen) {
  opyard_place_options options = {sizeof options, random_registry(seed), .device_types = types,
                                  .num_device_types = 2 + (int)(seed / 2 % 2)};
  if (is_random) {
    options.fetches = ends->fetches;
    options.num_fetches = ends->fetch_count;
    options.targets = ends->targets;
    options.num_targets = ends->target_count;
  }
  uint64_t dice = seed;
  opyard_delegate_def def = {sizeof def,      "some",  seed % 2 ? "NPU" : "CPU",
                             takes_at_random, decline, .arg = &dice};
  opyard_delegate *delegate =
      seed % 3 ? NULL : opyard_delegate_new(options.registry, &def, test_status);
  opyard_report *report = opyard_graph_place(graph, &options, test_status);
  assert_ok(test_status);
  opyard_delegate_delete(delegate);
  opyard_registry_release(options.registry);
  const char *problem = opyard_report_partitions_problem(report);
  /* A report also refuses a node of a branch that the session has not taken. */
  const opyard_report_finding *first = opyard_report_finding_at(report, 0);
  if (problem && !strstr(problem, "Switch and Merge") &&
      !(first && first->kind == OPYARD_FINDING_INVALID_NODE && first->examples[0]->function))
    fail_msg("%s", problem);
  if (!problem) {
    assert_int_equal(opyard_report_ends(report)->num_inputs, ends->feed_count);
    assert_int_equal(opyard_report_ends(report)->num_outputs, ends->fetch_count);
    seen->graphs++;
    seen->partitions += run_report(report, ends->inputs, ends->outputs);
    seen->with_callees += opyard_report_function_at(report, 0) != NULL;
  }
  opyard_report_delete(report);
}

static uint64_t current_seed;

static int tell_seed(void **state UNUSED) {
  if (current_seed < first_seed + seed_count) print_error("at seed %" PRIu64 "\n", current_seed);
  return 0;
}

static void partitions_give_a_sessions_results(void **state UNUSED) {
  tally seen = {0};
  static request ends;
  for (current_seed = first_seed; current_seed < first_seed + seed_count; current_seed++) {
    TF_Graph *graph = import_random_graph(current_seed);
    ends = (request){0};
    bool is_random = current_seed % 2;
    choose_ends(graph, current_seed, is_random, &ends);
    if (run_session(graph, &ends)) compare(graph, current_seed, is_random, &ends, &seen);
    for (int i = 0; i < ends.feed_count; i++) TF_DeleteTensor(ends.inputs[i]);
    for (int i = 0; i < ends.fetch_count; i++) TF_DeleteTensor(ends.outputs[i]);
    TF_DeleteGraph(graph);
  }
  print_message("%zu graphs in %zu partitions; %zu call functions\n", seen.graphs, seen.partitions,
                seen.with_callees);
  assert_true(seen.graphs > seed_count / 8 && seen.partitions > 2 * seen.graphs);
  assert_true(seen.with_callees > seen.graphs / 20);
}

/* Delegates */

static bool takes_all_but_softmax(void *arg UNUSED, const opyard_node *node) {
  return strcmp(node->op, "Softmax") != 0;
}

static opyard_registry *delegated;

/* All that a check and a session agree on. A report has variables as inputs. */
static void describe(const opyard_partitions *list, text *out) {
  const opyard_partition *each;
  for (size_t i = 0; (each = opyard_partitions_at(list, i)); i++) {
    text_format(out, "%s in %s:", each->delegate, each->function ? each->function : "the graph");
    for (int k = 0; k < each->num_nodes; k++) {
      const opyard_node *node = each->nodes[k];
      text_format(out, " %s(", node->name);
      for (int n = 0; n < node->num_inputs; n++)
        text_format(out, "%s%d", node->inputs[n]->is_constant ? "c" : "v", node->inputs[n]->rank);
      text_add(out, ")");
    }
    text_format(out, " gives %d\n", each->num_outputs);
  }
}

static void a_check_lists_what_a_session_compiles(void **state UNUSED) {
  const char *folder = TEST_SOURCE_DIR "/examples/models/classifier";
  opyard_model *model = opyard_model_load(folder, NULL, test_status);
  compile_count = 0;
  opyard_report *report = opyard_model_check(model, delegated, "CPU", NULL, 0, test_status);
  assert_int_equal(compile_count, 0);
  opyard_model_delete(model);

  TF_Graph *graph = opyard_graph_new(delegated, test_status);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = TF_LoadSessionFromSavedModel(
      options, NULL, folder, (const char *[]){"serve"}, 1, graph, NULL, test_status);
  TF_DeleteSessionOptions(options);
  TF_Output x = {TF_GraphOperationByName(graph, "serving_default_x"), 0};
  TF_Operation *call = TF_GraphOperationByName(graph, "StatefulPartitionedCall");
  int64_t dims[2];
  TF_GraphGetTensorShape(graph, x, dims, 2, test_status);
  TF_Tensor *input = test_tensor(TF_FLOAT, DIMS(1, dims[1]), NULL), *outputs[2];
  TF_SessionRun(session, NULL, &x, &input, 1, (TF_Output[]){{call, 0}, {call, 1}}, outputs, 2, NULL,
                0, NULL, test_status);
  assert_ok(test_status);
  opyard_partitions *compiled = opyard_session_delegated(session, test_status);
  assert_int_equal(compile_count, 2);

  text foreseen = {0}, seen = {0};
  describe(opyard_report_partitions(report), &foreseen);
  describe(compiled, &seen);
  assert_string_equal(text_string(&foreseen), text_string(&seen));
  text_destroy(&foreseen);
  text_destroy(&seen);
  opyard_partitions_delete(compiled);
  for (int i = 0; i < 2; i++) TF_DeleteTensor(outputs[i]);
  TF_DeleteTensor(input);
  TF_DeleteSession(session, NULL);
  TF_DeleteGraph(graph);
  opyard_report_delete(report);
}

#define FLOATS TYPE("T", FLOAT)
#define SIGNATURE(name, output)                                                           \
  "signature_def { key: '" name                                                           \
  "' value { inputs { key: 'x' value { name: 'x:0' } }"                                   \
  "  inputs { key: 'p' value { name: 'p:0' } } outputs { key: 'y' value { name: '" output \
  "' } } } }"

static const char two_signatures[] =
    "meta_graphs { meta_info_def { tags: 'serve' } graph_def {" FEED("x", FLOAT) FEED("p", BOOL)
        NODE("shared", "Neg", IN("x") FLOATS) NODE("soft", "Softmax", IN("shared") FLOATS)
            NODE("if", "If",
                 IN("p") IN("soft") TYPE("Tcond", BOOL) TYPES("Tin", "DT_FLOAT")
                     TYPES("Tout", "DT_FLOAT") FUNC("then_branch", "f") FUNC("else_branch", "f"))
                LIBRARY(FUNCTION("f", FLOAT, FLOAT, "t:y:0",
                                 INNER("t", "Tanh", IN("x") FLOATS))) "}" SIGNATURE("a", "soft:0")
                    SIGNATURE("b", "if:0") "}";

static opyard_model *branching;

static void check_two_signatures(void) {
  opyard_report *report;
  RETRY(report = opyard_model_check(branching, delegated, "CPU", NULL, 0, test_status));
  const opyard_partitions *list = opyard_report_partitions(report);
  assert_string_equal(opyard_partitions_at(list, 0)->nodes[0]->name, "shared");
  assert_string_equal(opyard_partitions_at(list, 1)->name, "most_1");
  assert_string_equal(opyard_partitions_at(list, 1)->function, "f");
  assert_null(opyard_partitions_at(list, 2));
  const opyard_report_node *node;
  for (size_t i = 0; (node = opyard_report_node_at(report, i)); i++) {
    bool is_taken = strcmp(node->op, "Neg") == 0 || strcmp(node->op, "Tanh") == 0;
    assert_ptr_equal(node->partition,
                     is_taken ? opyard_partitions_at(list, node->function != NULL) : NULL);
  }
  opyard_report_delete(report);
}

static void a_check_lists_each_partition_once_whatever_fails(void **state UNUSED) {
  branching = opyard_model_from_bytes(two_signatures, strlen(two_signatures), NULL, test_status);
  test_fail_each_allocation(check_two_signatures, false);
  opyard_model_delete(branching);
}

/* A delegate is offered a gather from a variable as a GatherV2. */
static void a_node_has_the_partition_of_what_replaces_it(void **state UNUSED) {
  static const char source[] = FEED("i", INT32)
      NODE("v", "VarHandleOp", TYPE("dtype", FLOAT) ATTR("shape", "shape { dim { size: 4 } }"))
          NODE("y", "ResourceGather", IN("v") IN("i") TYPE("dtype", FLOAT) TYPE("Tindices", INT32));
  opyard_model *model = opyard_model_from_bytes(source, strlen(source), NULL, test_status);
  opyard_report *report = opyard_model_check(model, delegated, "CPU", NULL, 0, test_status);
  assert_null(opyard_report_node_at(report, 0)->partition);
  assert_non_null(opyard_report_node_at(report, 2)->partition);
  assert_string_equal(opyard_report_node_at(report, 2)->partition->nodes[0]->op, "GatherV2");
  opyard_report_delete(report);
  opyard_model_delete(model);
}

int main(int argc, char **argv) {
  if (argc > 1) seed_count = strtoull(argv[1], NULL, 10);
  if (argc > 2) first_seed = strtoull(argv[2], NULL, 10);
  test_heap_install();
  random_graph_register_ops();
  delegated = opyard_registry_new(test_status);
  opyard_delegate_def def = {sizeof def, "most", .takes = takes_all_but_softmax,
                             .compile = decline};
  opyard_delegate *delegate = opyard_delegate_new(delegated, &def, test_status);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(partitions_give_a_sessions_results, tell_seed),
      cmocka_unit_test(a_check_lists_what_a_session_compiles),
      cmocka_unit_test(a_node_has_the_partition_of_what_replaces_it),
      cmocka_unit_test(a_check_lists_each_partition_once_whatever_fails),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  opyard_delegate_delete(delegate);
  opyard_registry_release(delegated);
  return failures;
}
