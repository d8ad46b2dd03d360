/* TensorFlow 1's branches, loops and references: what tests/compare/v1_graphs.c cannot show. */
#include <stdlib.h>

#include "core/text.h"
#include "tests/support/heap.h"
#include "tests/support/running.h"

#define FRAME(name) ATTR("frame_name", "s: '" name "'")
#define ENTER(name, input) NODE(name, "Enter", IN(input) FLOATS FRAME("loop"))
#define ENTER_CONSTANT(name, input) \
  NODE(name, "Enter", IN(input) FLOATS FRAME("loop") ATTR("is_constant", "b: true"))
#define UNARY(name, op, input) NODE(name, op, IN(input) FLOATS)
#define BINARY(name, op, a, b) NODE(name, op, IN(a) IN(b) FLOATS)
#define MERGE(name, a, b) NODE(name, "Merge", IN(a) IN(b) FLOATS ATTR("N", "i: 2"))
#define VARIABLE(name) NODE(name, "VariableV2", TYPE("dtype", FLOAT) ATTR("shape", "shape { }"))

/* A loop from 1 to x, which lacks only the node "next". */
/* clang-format off */
#define LOOP                                                             \
  FEED("x", FLOAT)                                                       \
  NODE("one", "Const", NUMBER(1))                                        \
  ENTER("start", "one")                                                  \
  ENTER_CONSTANT("limit", "x")                                           \
  MERGE("head", "start", "next")                                         \
  BINARY("less", "Less", "head", "limit")                                \
  BINARY("switch", "Switch", "head", "less")                             \
  UNARY("exit", "Exit", "switch")
/* clang-format on */
#define DOUBLING \
  LOOP BINARY("twice", "AddV2", "switch:1", "switch:1") UNARY("next", "NextIteration", "twice")

/* Refusals. In each row the run feeds "x" and fetches "y". */

// clang-format off
static const struct refusal {
  const char *name, *nodes, *culprit, *phrase, *also_fed;
} refusals[] = {
    {"a fetch inside a loop", DOUBLING UNARY("y", "Neg", "twice"), "y", "inside the loop 'loop'", NULL},
    {"a feed inside a loop", DOUBLING UNARY("y", "Neg", "exit"), "less", "none can be fed inside", "limit"},
    {"a fed Enter", DOUBLING UNARY("y", "Neg", "exit"), "head", "nothing can be fed", "start"},
    {"a value that no Enter brings in",
     LOOP BINARY("sum", "AddV2", "switch:1", "x") UNARY("next", "NextIteration", "sum")
     UNARY("y", "Neg", "exit"), "sum", "another from outside any loop", NULL},
    {"a loop without an end", LOOP UNARY("next", "NextIteration", "head") UNARY("y", "Neg", "exit"),
     "next", "would never end", NULL},
    {"an Exit in each round", DOUBLING UNARY("y", "Exit", "twice"), "y", "in every round", NULL},
    {"an Exit without a loop", FEED("x", FLOAT) UNARY("y", "Exit", "x"), "y", "in no loop", NULL},
    {"a loop that waits for itself", DOUBLING ENTER("again", "exit") UNARY("y", "Exit", "again"),
     "", "depends on what the loop computes", NULL},
    {"a cycle without an Enter", FEED("x", FLOAT) MERGE("y", "x", "next") UNARY("next", "NextIteration", "y"),
     "y", "an Enter and a NextIteration", NULL},
    {"another reader of a NextIteration", DOUBLING UNARY("y", "Exit", "next"), "y", "only a Merge", NULL},
    {"a call that waits for a node of another frame",
     DOUBLING NODE("y", "PartitionedCall", IN("exit") IN("^twice") CALL("f", "DT_FLOAT", "DT_FLOAT"))
     LIBRARY(FUNCTION("f", FLOAT, FLOAT, "x", "")), "y", "another from the loop", NULL},
    {"a fed reference", FEED("x", FLOAT) VARIABLE("v") BINARY("y", "Assign", "v", "x"),
     "v", "needs it as a reference", "v"},
};
// clang-format on

static void check_refuses(const struct refusal *row) {
  text source = {0};
  text_format(&source,
              "meta_graphs { meta_info_def { tags: 'serve' } graph_def { %s } signature_def { key: "
              "'s' value {"
              " inputs { key: 'x' value { name: 'x' } } outputs { key: 'y' value { name: 'y' } }",
              row->nodes);
  if (row->also_fed)
    text_format(&source, " inputs { key: 'z' value { name: '%s' } }", row->also_fed);
  text_add(&source, " } } }");
  opyard_model *model = opyard_model_from_bytes(source.data, source.length, NULL, test_status);
  assert_ok(test_status);
  opyard_report *report = opyard_model_check(model, NULL, "CPU", "s", 0, test_status);
  assert_ok(test_status);
  const opyard_report_finding *finding = opyard_report_finding_at(report, 0);
  assert_true(finding && finding->refuses);
  assert_non_null(strstr(finding->problem, row->phrase));
  assert_non_null(strstr(finding->examples[0]->name, row->culprit));
  opyard_report_delete(report);
  opyard_model_delete(model);
  text_destroy(&source);
}

static void the_check_and_the_run_refuse_it(void **state) {
  const struct refusal *row = *state;
  check_refuses(row);
  TF_Graph *graph = test_import(row->nodes);
  TF_Session *session = test_session(graph);
  TF_Tensor *x = test_tensor(TF_FLOAT, SCALAR, NULL), *y;
  TF_Output feeds[2] = {{TF_GraphOperationByName(graph, "x"), 0}};
  if (row->also_fed) feeds[1].oper = TF_GraphOperationByName(graph, row->also_fed);
  TF_SessionRun(session, NULL, feeds, (TF_Tensor *[]){x, x}, row->also_fed ? 2 : 1,
                &(TF_Output){TF_GraphOperationByName(graph, "y"), 0}, &y, 1, NULL, 0, NULL,
                test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, row->culprit, row->phrase);
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

/* Runs */

static void errors_name_the_node_and_spare_other_runs(void **state UNUSED) {
  TF_Graph *graph = test_import(
      DOUBLING UNARY("stray", "Exit", "x") BINARY("big", "Greater", "x", "one")
          BINARY("ways", "Switch", "x", "big") BINARY("product", "MatMul", "ways:1", "ways:1")
              UNARY("small", "Neg", "ways") MERGE("y", "small", "product"));
  TF_Session *session = test_session(graph);
  TF_Tensor *x = test_tensor(TF_FLOAT, SCALAR, &(float){5});
  assert_null(test_fetch(session, graph, x, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "node 'product': MatMul");
  assert_null(test_fetch(session, graph, x, "small"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "node 'small'", "not taken");
  assert_float_equal(test_fetch_float(session, graph, -2, "y"), 2, 0);
  assert_float_equal(test_fetch_float(session, graph, 5, "exit"), 8, 0);
  assert_string_equal(TF_OperationOpType(TF_GraphOperationByName(graph, "head")), "Merge");
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

static void a_variable_that_a_loop_only_reads_is_frozen(void **state UNUSED) {
  TF_Graph *graph = test_import(LOOP VARIABLE("v") BINARY("set", "Assign", "v", "x")
                                    UNARY("read", "Identity", "v") ENTER_CONSTANT("factor", "read")
                                        BINARY("grown", "Mul", "switch:1", "factor")
                                            UNARY("next", "NextIteration", "grown"));
  TF_Session *session = test_session(graph);
  const char *kernels = test_watch_kernels(session);
  test_fetch_float(session, graph, 3, "set");
  assert_float_equal(test_fetch_float(session, graph, 5, "exit"), 9, 0);
  assert_string_equal(kernels, "Less Mul Less Mul Less ");
  test_fetch_float(session, graph, 2, "set");
  assert_float_equal(test_fetch_float(session, graph, 5, "exit"), 8, 0);
  TF_DeleteSession(session, test_status);
}

/* Sizes. Each level of these graphs is inside the one before it. */

typedef struct deep_run {
  TF_Graph *graph;
  TF_Session *session;
  TF_Tensor *x, *y;
  TF_Status *status;
} deep_run;

static void *run_and_close(void *argument) {
  deep_run *run = argument;
  TF_SessionRun(run->session, NULL, &(TF_Output){TF_GraphOperationByName(run->graph, "a0"), 0},
                &run->x, 1, &(TF_Output){TF_GraphOperationByName(run->graph, "z0"), 0}, &run->y, 1,
                NULL, 0, NULL, run->status);
  TF_DeleteSession(run->session, NULL);
  return NULL;
}

/* `level` leads from "a#" to "a+", and back from "z+" to "z#". The innermost node negates. */
static TF_Code run_nested(const char *level, int depth) {
  text source = {0};
  text_format(&source, FEED("a0", FLOAT) UNARY("z%d", "Neg", "a%d"), depth, depth);
  for (int i = 0; i < depth; i++) {
    for (const char *at = level; *at; at++) {
      if (*at == '#' || *at == '+')
        text_add_int(&source, i + (*at == '+'));
      else
        text_add_bytes(&source, at, 1);
    }
  }
  deep_run run = {test_import(source.data), .x = test_tensor(TF_FLOAT, SCALAR, &(float){3}),
                  .status = test_status};
  run.session = test_session(run.graph);
  test_on_small_stack(run_and_close, &run);
  if (run.y) assert_float_equal(*(float *)TF_TensorData(run.y), -3, 0);
  TF_DeleteTensor(run.x);
  TF_DeleteTensor(run.y);
  text_destroy(&source);
  return TF_GetCode(test_status);
}

static void nesting_takes_no_stack(void **state UNUSED) {
  const char *branch = BINARY("p#", "Less", "a#", "a#") BINARY("s#", "Switch", "a#", "p#")
      UNARY("a+", "Identity", "s#") MERGE("z#", "z+", "s#:1");
  const char *loop = NODE("a+", "Enter", IN("a#") FLOATS FRAME("loop#")) UNARY("z#", "Exit", "z+");
  assert_int_equal(run_nested(branch, 3000), TF_OK);
  assert_int_equal(run_nested(loop, 1000), TF_OK);
  run_nested(loop, 1001);
  assert_status(test_status, TF_INVALID_ARGUMENT, "nested more than 1000 deep");
}

/* Memory */

#define LIST_TYPES TYPE("element_dtype", FLOAT)
#define LISTS TYPE("T", VARIANT)
#define INTEGER(name, value) NODE(name, "Const", SCALAR_VALUE(INT32, "int_val: " #value))

/* It counts to x, and in each round a branch adds to a list. "y" is the list's length. */
// clang-format off
static const char list_in_branch[] =
    LOOP ENTER_CONSTANT("step", "one") BINARY("sum", "AddV2", "switch:1", "step") UNARY("next", "NextIteration", "sum")
    INTEGER("any", -1) NODE("empty", "EmptyTensorList", IN("any") IN("any") LIST_TYPES TYPE("shape_type", INT32))
    NODE("first", "Enter", IN("empty") LISTS FRAME("loop"))
    NODE("list", "Merge", IN("first") IN("later") LISTS ATTR("N", "i: 2"))
    NODE("goes_on", "Switch", IN("list") IN("less") LISTS) BINARY("adds", "Greater", "sum", "step")
    NODE("taken", "Switch", IN("goes_on:1") IN("adds") LISTS) NODE("skipped", "Switch", IN("goes_on:1") IN("adds") LISTS)
    NODE("longer", "TensorListPushBack", IN("taken:1") IN("sum") LIST_TYPES)
    NODE("either", "Merge", IN("longer") IN("skipped") LISTS ATTR("N", "i: 2"))
    NODE("later", "NextIteration", IN("either") LISTS) NODE("last", "Exit", IN("goes_on") LISTS)
    NODE("length", "TensorListLength", IN("last"))
    NODE("y", "Cast", IN("length") TYPE("SrcT", INT32) TYPE("DstT", FLOAT));

static const char with_state[] =
    DOUBLING VARIABLE("v") BINARY("set", "Assign", "v", "exit") BINARY("added", "AssignAdd", "set", "x")
    BINARY("big", "Greater", "added", "one") BINARY("ways", "Switch", "x", "big") MERGE("either", "ways:1", "ways")
    INTEGER("zero", 0) NODE("array", "TensorArrayV3", IN("zero") TYPE("dtype", FLOAT) ATTR("dynamic_size", "b: true"))
    ONES("row", DIM(1)) BINARY("item", "Mul", "row", "either")
    NODE("write", "TensorArrayWriteV3", IN("array") IN("zero") IN("item") IN("array:1") FLOATS)
    NODE("items", "TensorArrayConcatV3", IN("array") IN("write") TYPE("dtype", FLOAT))
    BINARY("y", "AddV2", "items", "added");
// clang-format on

/* A copy of the list would be a new block, with many bytes for each round. */
static void a_list_grows_in_place_through_switches(void **state UNUSED) {
  enum { ROUNDS = 2000 };
  TF_Graph *graph = test_import(list_in_branch);
  TF_Session *session = test_session(graph);
  assert_float_equal(test_fetch_float(session, graph, 3, "y"), 2, 0);
  test_heap_take_largest();
  assert_float_equal(test_fetch_float(session, graph, ROUNDS + 1, "y"), ROUNDS, 0);
  assert_in_range(test_heap_take_largest(), 1, ROUNDS);
  TF_DeleteSession(session, test_status);
}

static TF_Graph *shared_graph;
static TF_SessionOptions *options;
static TF_Tensor *five;

static void run_with_state(void) {
  TF_Output x = {TF_GraphOperationByName(shared_graph, "x"), 0},
            y = {TF_GraphOperationByName(shared_graph, "y"), 0};
  TF_Session *session;
  TF_Tensor *result;
  RETRY(session = TF_NewSession(shared_graph, options, test_status));
  RETRY(TF_SessionRun(session, NULL, &x, &five, 1, &y, &result, 1, NULL, 0, NULL, test_status));
  assert_float_equal(*(float *)TF_TensorData(result), 18, 0);
  TF_DeleteTensor(result);
  TF_DeleteSession(session, test_status);
}

static void survives_each_failed_allocation(void **state UNUSED) {
  shared_graph = test_import(with_state);
  options = TF_NewSessionOptions();
  five = test_tensor(TF_FLOAT, SCALAR, &(float){5});
  assert_true(test_fail_each_allocation(run_with_state, false) > 100);
  TF_DeleteTensor(five);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(shared_graph);
}

int main(void) {
  test_heap_install();
  setenv("OPYARD_GPU", "off", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(errors_name_the_node_and_spare_other_runs),
      cmocka_unit_test(a_variable_that_a_loop_only_reads_is_frozen),
      cmocka_unit_test(nesting_takes_no_stack),
      cmocka_unit_test(a_list_grows_in_place_through_switches),
      cmocka_unit_test(survives_each_failed_allocation),
  };
  return test_run_rows(refusals, the_check_and_the_run_refuse_it) +
         cmocka_run_group_tests(tests, NULL, NULL);
}
