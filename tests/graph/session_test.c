/* Sessions. tests/compare has what TensorFlow can vouch for. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/text_wire.h"
#include "proto/wire.h"
#include "tests/support/running.h"

#define X FEED("x", FLOAT)

static void a_refusal_lists_every_node(void **state UNUSED) {
  test_register_op("Kernelless", .inputs = {"x: float"}, .outputs = {"y: float"},
                   .shape_fn = TF_ShapeInferenceContextSetUnknownShape);
  TF_Graph *graph = test_import(
      X NODE("a", "Kernelless", IN("x")) NODE("b", "Kernelless", IN("x"))
          NODE("far", "Neg", IN("x") ON("/cpu:5") FLOATS) NODE("idle", "Kernelless", IN("x"))
              NODE("sum", "AddV2", IN("a") IN("b") FLOATS)
                  NODE("near", "Neg", IN("x") ON("/cpu:0") FLOATS)
                      NODE("torn", "Neg", IN("x") ON("/cpu:1") WITH("near") FLOATS));
  TF_Session *session = test_session(graph);
  const char *kernels = test_watch_kernels(session);
  TF_Tensor *x = test_tensor(TF_FLOAT, SCALAR, NULL);
  assert_null(test_fetch(session, graph, x, "sum"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "4 nodes cannot run",
                "'a', 'b': Kernelless has no kernel", "'far': ", "no such device",
                "'torn': the node asks for /device:CPU:1, but colocation");
  assert_string_equal(kernels, "");
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

static void a_cycle_made_by_a_change_is_refused(void **state UNUSED) {
  TF_Graph *graph =
      test_import(X NODE("a", "Neg", IN("x") FLOATS) NODE("y", "Neg", IN("a") FLOATS));
  TF_Session *session = test_session(graph);
  TF_Output x = {TF_GraphOperationByName(graph, "x"), 0},
            y = {TF_GraphOperationByName(graph, "y"), 0};
  TF_Input first = {TF_GraphOperationByName(graph, "a"), 0};
  TF_UpdateEdge(graph, y, first, test_status);
  assert_ok(test_status);
  assert_null(test_fetch(session, graph, NULL, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "is in a cycle");
  TF_UpdateEdge(graph, x, first, test_status);
  assert_float_equal(test_fetch_float(session, graph, 2, "y"), 2, 0);
  TF_DeleteSession(session, test_status);
}

static void tied_kernels_are_refused_by_checks_and_runs(void **state UNUSED) {
  static const char source[] = X NODE("y", "Tied", IN("x") FLOATS);
  test_register_op("Tied", .inputs = {"x: T"}, .outputs = {"y: T"}, .attrs = {"T: type"},
                   .shape_fn = TF_ShapeInferenceContextSetUnknownShape);
  test_register_kernel("Tied", .name = "ForAll");
  test_register_kernel("Tied", .name = "ForFloat", .T = TF_FLOAT);
  opyard_model *model = opyard_model_from_bytes(source, strlen(source), NULL, test_status);
  opyard_report *report = opyard_model_check(model, NULL, "CPU", NULL, 0, test_status);
  const opyard_report_finding *finding = opyard_report_finding_at(report, 0);
  assert_true(finding->refuses);
  assert_non_null(strstr(finding->problem, "ForFloat"));
  opyard_report_delete(report);
  opyard_model_delete(model);

  TF_Graph *graph = test_import(source);
  TF_Session *session = test_session(graph);
  assert_null(test_fetch(session, graph, NULL, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "'y'", "ForAll", "ForFloat");
  TF_DeleteSession(session, test_status);
}

/* The node was made for TensorFlow's definition, so the program's kernel must never get it. */
static void a_node_outlasts_the_definition_of_its_op(void **state UNUSED) {
  TF_Graph *graph = test_import(X NODE("y", "Zeta", IN("x") IN("x") FLOATS));
  TF_Session *session = test_session(graph);
  test_register_op("Zeta", .inputs = {"x: int8"}, .outputs = {"y: int8"});
  test_register_kernel("Zeta");
  TF_Tensor *x = test_tensor(TF_FLOAT, SCALAR, NULL);
  assert_null(test_fetch(session, graph, x, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "'y'", "Zeta");
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

static void wrong_arguments_are_named(void **state UNUSED) {
  TF_Graph *graph = test_import(X NODE("y", "Neg", IN("x") FLOATS)), *other = test_import(X);
  TF_Session *session = test_session(graph);
  TF_Tensor *x = test_tensor(TF_INT32, SCALAR, NULL);
  assert_null(test_fetch(session, graph, x, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "node 'x' is float, but was fed int32");
  assert_null(test_fetch(session, graph, NULL, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "node 'x'", "must be fed");
  assert_null(test_fetch(session, other, NULL, "x"));
  assert_status(test_status, TF_INVALID_ARGUMENT,
                "output 0 is no operation of the session's graph");
  TF_DeleteTensor(x);
  TF_DeleteGraph(other);
  TF_DeleteSession(session, test_status);
}

/* TensorFlow's optimizer loses this feed. */
static void one_output_of_several_can_be_fed(void **state UNUSED) {
  TF_Graph *graph = test_import(NODE("two", "Const", NUMBER(2)) NODE(
      "both", "IdentityN", IN("two") IN("two") TYPES("T", "DT_FLOAT, DT_FLOAT"))
                                    NODE("y", "Sub", IN("both:1") IN("both:0") FLOATS));
  TF_Session *session = test_session(graph);
  TF_Tensor *nine = test_tensor(TF_FLOAT, SCALAR, &(float){9}), *y;
  TF_SessionRun(session, NULL, &(TF_Output){TF_GraphOperationByName(graph, "both"), 1}, &nine, 1,
                &(TF_Output){TF_GraphOperationByName(graph, "y"), 0}, &y, 1, NULL, 0, NULL,
                test_status);
  assert_ok(test_status);
  assert_float_equal(*(float *)TF_TensorData(y), 7, 0);
  TF_DeleteTensor(y);
  TF_DeleteTensor(nine);
  TF_DeleteSession(session, test_status);
}

/* A run on another thread, from node "x" to node "y". */
typedef struct runner {
  TF_Session *session;
  TF_Graph *graph;
  float x, y;
  int runs;
  TF_Code code;
  pthread_t thread;
} runner;

static void *run(void *argument) {
  runner *self = argument;
  TF_Status *status = TF_NewStatus();
  TF_Output fed = {TF_GraphOperationByName(self->graph, "x"), 0};
  TF_Output fetched = {TF_GraphOperationByName(self->graph, "y"), 0};
  TF_Tensor *x = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float)), *y;
  *(float *)TF_TensorData(x) = self->x;
  for (int i = 0; i < self->runs && self->code == TF_OK; i++) {
    TF_SessionRun(self->session, NULL, &fed, &x, 1, &fetched, &y, 1, NULL, 0, NULL, status);
    self->code = TF_GetCode(status);
    if (y) self->y += *(float *)TF_TensorData(y);
    TF_DeleteTensor(y);
  }
  TF_DeleteTensor(x);
  TF_DeleteStatus(status);
  return NULL;
}

static void threads_run_while_the_graph_grows(void **state UNUSED) {
  TF_Graph *graph =
      test_import(X NODE("s", "Square", IN("x") FLOATS) NODE("y", "AddV2", IN("s") IN("x") FLOATS));
  TF_Session *session = test_session(graph);
  runner runners[3];
  for (int i = 0; i < 3; i++) {
    runners[i] = (runner){session, graph, (float)i + 1, .runs = 500};
    pthread_create(&runners[i].thread, NULL, run, &runners[i]);
  }
  for (int i = 0; i < 30; i++) {
    char name[16];
    (void)snprintf(name, sizeof name, "n%d", i);
    TF_OperationDescription *added = TF_NewOperation(graph, "Neg", name);
    TF_AddInput(added, (TF_Output){TF_GraphOperationByName(graph, "y"), 0});
    TF_FinishOperation(added, test_status);
    assert_float_equal(test_fetch_float(session, graph, 2, name), -6, 0);
  }
  for (int i = 0; i < 3; i++) pthread_join(runners[i].thread, NULL);
  for (int i = 0; i < 3; i++) assert_float_equal(runners[i].y, 500 * (i + 1) * (i + 2), 0);
  TF_DeleteSession(session, test_status);
}

static void closing_ends_a_run(void **state UNUSED) {
  TF_Graph *graph = test_import(
      X NODE("y", "While", IN("x") TYPES("T", "DT_FLOAT") FUNC("cond", "same") FUNC("body", "same"))
          LIBRARY(FUNCTION("same", FLOAT, FLOAT, "x", "")));
  runner endless = {test_session(graph), graph, 1, .runs = 1};
  pthread_create(&endless.thread, NULL, run, &endless);
  usleep(20000);
  TF_CloseSession(endless.session, test_status);
  pthread_join(endless.thread, NULL);
  assert_int_equal(endless.code, TF_CANCELLED);
  TF_DeleteSession(endless.session, test_status);
}

enum { CHAIN_LENGTH = TEST_BUILD_IS_SLOW ? 20000 : 1000000 };

/* Each node adds "x" to the one after it in the file, and the first is "y". */
static void write_chain(text *out) {
  static const char float_attr[] = "\x0a\x01T\x12\x02\x30\x01";
  for (int i = 0; i < CHAIN_LENGTH; i++) {
    char name[16] = "y", input[16] = "x";
    if (i > 0) (void)snprintf(name, sizeof name, "n%d", i);
    if (i + 1 < CHAIN_LENGTH) (void)snprintf(input, sizeof input, "n%d", i + 1);
    size_t node = text_wire_open(out, WIRE_GRAPH_NODE);
    text_wire_add_string(out, WIRE_NAME, name);
    text_wire_add_string(out, WIRE_NODE_OP, "AddV2");
    text_wire_add_string(out, WIRE_NODE_INPUT, input);
    text_wire_add_string(out, WIRE_NODE_INPUT, "x");
    text_wire_add_string(out, WIRE_NODE_ATTR, float_attr);
    text_wire_close(out, node);
  }
}

static void *import_and_run(void *argument) {
  runner *self = argument;
  text bytes = {0};
  write_chain(&bytes);
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddInputMapping(
      options, "x", 0, (TF_Output){TF_GraphOperationByName(self->graph, "x"), 0});
  TF_GraphImportGraphDef(self->graph, &(TF_Buffer){.data = bytes.data, .length = bytes.length},
                         options, test_status);
  TF_DeleteImportGraphDefOptions(options);
  text_destroy(&bytes);
  run(self);
  TF_DeleteSession(self->session, NULL);
  return NULL;
}

static void a_huge_chain_needs_no_stack(void **state UNUSED) {
  TF_Graph *graph = test_import(X);
  runner chain = {test_session(graph), graph, 1, .runs = 1};
  test_on_small_stack(import_and_run, &chain);
  assert_ok(test_status);
  assert_int_equal(chain.code, TF_OK);
  assert_float_equal(chain.y, CHAIN_LENGTH + 1, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_refusal_lists_every_node),
      cmocka_unit_test(a_cycle_made_by_a_change_is_refused),
      cmocka_unit_test(tied_kernels_are_refused_by_checks_and_runs),
      cmocka_unit_test(a_node_outlasts_the_definition_of_its_op),
      cmocka_unit_test(wrong_arguments_are_named),
      cmocka_unit_test(one_output_of_several_can_be_fed),
      cmocka_unit_test(threads_run_while_the_graph_grows),
      cmocka_unit_test(closing_ends_a_run),
      cmocka_unit_test(a_huge_chain_needs_no_stack),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
