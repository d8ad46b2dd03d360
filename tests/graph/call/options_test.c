/* What a ConfigProto and RunOptions do to runs: time-outs, above all. */
#include "core/clock.h"
#include "core/trace.h"
#include "proto/model.pb-c.h"
#include "tests/graph/call/calling.h"
#include "tests/support/gpu.h"
#include "tests/support/messages.h"
#include "tests/support/state.h"

#define TWO_CPUS "device_count { key: 'CPU' value: 2 } device_count { key: 'GPU' value: 0 } "
#define SOON "operation_timeout_in_ms: 20"
#define LOOP TYPES("T", "DT_FLOAT") FUNC("cond", "same") FUNC("body", "same")

/* With any x but 0, only "quick" ever ends. */
#define FUNCTIONS                                                                              \
  LIBRARY(FLOAT_FUNCTION("same", "x", "")                                                      \
              FLOAT_FUNCTION("endless", "loop:output:0", INNER("loop", "While", IN("x") LOOP)) \
                  FLOAT_FUNCTION("alone", "r:data:0", REDUCE("r", "x", 1, "")) FLOAT_FUNCTION( \
                      "strangers", "sum:z:0",                                                  \
                      REDUCE("a", "x", 2, ON("/cpu:0")) REDUCE("b", "x", 3, ON("/cpu:1"))      \
                          INNER("sum", "AddV2", IN("a:data:0") IN("b:data:0") FLOATS)))
#define GRAPH                          \
  FEED("x", FLOAT)                     \
  NODE("quick", "Neg", IN("x") FLOATS) \
  NODE("endless", "endless", IN("x"))  \
  NODE("alone", "alone", IN("x"))      \
  NODE("strangers", "strangers", IN("x")) NODE("nested", "CallsEndless", IN("x")) FUNCTIONS

static TF_Graph *graph;
static TF_Session *session;

static void open_session(const char *source, const char *config_source) {
  TF_Buffer *config = test_message(&pb__config__descriptor, config_source);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, config->data, config->length, test_status);
  session = TF_NewSession(graph = test_import(source), options, test_status);
  assert_ok(test_status);
  TF_DeleteGraph(graph);
  TF_DeleteSessionOptions(options);
  TF_DeleteBuffer(config);
}

/* Deletes `options`, which may be NULL. */
static TF_Status *run(const char *node, TF_Buffer *options) {
  TF_Tensor *x = test_tensor(TF_FLOAT, SCALAR, &(float){1}), *y;
  TF_SessionRun(session, options, &(TF_Output){TF_GraphOperationByName(graph, "x"), 0}, &x, 1,
                &(TF_Output){TF_GraphOperationByName(graph, node), 0}, &y, 1, NULL, 0, NULL,
                test_status);
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteBuffer(options);
  return test_status;
}

static TF_Buffer *run_options(const char *source) {
  return test_message(&pb__run_options__descriptor, source);
}

/* A user's kernel that runs a function of a context which has no time-out. */
static void call_endless(void *state UNUSED, TF_OpKernelContext *kernel) {
  execution call = {call_op("endless", 1), .status = TF_NewStatus()};
  execute(&call);
  TF_OpKernelContext_Failure(kernel, call.status);
  TF_DeleteStatus(call.status);
}

static const char *const stuck[] = {"endless", "alone", "strangers", "nested"};

static void a_run_times_out_wherever_it_is(void **state UNUSED) {
  test_add_functions(ctx, FUNCTIONS);
  for (int by_config = 0; by_config < 2; by_config++) {
    open_session(GRAPH, by_config ? TWO_CPUS SOON : TWO_CPUS);
    for (size_t i = 0; i < 2 * COUNT_OF(stuck); i++)
      assert_status(run(stuck[i / 2], by_config ? NULL : run_options("timeout_in_ms: 20")),
                    TF_DEADLINE_EXCEEDED, "timeout_in_ms");
    assert_ok(run("quick", run_options("timeout_in_ms: 9223372036854775807")));
    TF_DeleteSession(session, test_status);
  }
  assert_float(call("same", 1), 1); /* no deadline has stayed on the thread */
}

static void a_runs_own_time_out_replaces_the_sessions(void **state UNUSED) {
  open_session(GRAPH, TWO_CPUS "operation_timeout_in_ms: 1");
  uint64_t start = clock_now();
  assert_status(run("alone", run_options("timeout_in_ms: 50")), TF_DEADLINE_EXCEEDED, "");
  assert_true(clock_now() - start >= 50000000);
  TF_DeleteSession(session, test_status);
}

static void eager_calls_and_collectives_time_out(void **state UNUSED) {
  TF_Buffer *config = test_message(&pb__config__descriptor, TWO_CPUS SOON);
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, config->data, config->length, test_status);
  TFE_DeleteContext(ctx);
  ctx = TFE_NewContext(options, test_status);
  test_add_functions(ctx, FUNCTIONS);
  for (size_t i = 0; i < 3; i++) {
    assert_null(test_try(call_op(stuck[i], 1)));
    assert_status(test_status, TF_DEADLINE_EXCEEDED, "operation_timeout_in_ms");
  }
  TFE_TensorHandle *one = test_float(1);
  TFE_Op *loop = test_op(ctx, "While");
  TFE_OpAddInputList(loop, &one, 1, test_status);
  TFE_OpSetAttrFunctionName(loop, "cond", "same", 4);
  TFE_OpSetAttrFunctionName(loop, "body", "same", 4);
  assert_null(test_try(loop));
  assert_status(test_status, TF_DEADLINE_EXCEEDED, "operation_timeout_in_ms");
  test_go_async(ctx);
  assert_status(test_outcome(test_run(test_reduce_op(ctx, "", one, "Add", 2, 7))),
                TF_DEADLINE_EXCEEDED, "operation_timeout_in_ms");
  TFE_DeleteTensorHandle(one);
  TFE_DeleteContextOptions(options);
  TF_DeleteBuffer(config);
}

static void a_pruned_graph_is_not_refused_for_other_nodes(void **state UNUSED) {
  static const char source[] = FEED("x", FLOAT) NODE("near", "Neg", IN("x") FLOATS)
      NODE("far", "Neg", IN("x") ON("/cpu:5") FLOATS);
  open_session(source, TWO_CPUS);
  assert_status(run("near", NULL), TF_INVALID_ARGUMENT, "'far'");
  TF_DeleteSession(session, test_status);
  open_session(source, TWO_CPUS "graph_options { place_pruned_graph: true }");
  assert_ok(run("near", NULL));
  assert_status(run("far", NULL), TF_INVALID_ARGUMENT, "'far'");
  TF_DeleteSession(session, test_status);
}

static void watches_are_refused_and_tuning_passes(void **state UNUSED) {
  /* TensorFlow's bytes for FULL_TRACE, output_partition_graphs, the choice of a pool and so on. */
  static const char tuning[] =
      "\x08\x03\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x28\x01\x32\x02\x50\x01\x38\x01\x42\x02"
      "\x10\x01";
  open_session(GRAPH, TWO_CPUS);
  assert_ok(run("quick", TF_NewBufferFromString(tuning, sizeof tuning - 1)));
  assert_status(
      run("quick", run_options("debug_options { debug_tensor_watch_opts { node_name: 'x' } }")),
      TF_UNIMPLEMENTED, "debug_tensor_watch_opts");
  TF_DeleteSession(session, test_status);
}

/* Deleting a context ends no call that can finish, and waits for none that cannot. */
static void queued_calls_finish_their_collectives(void **state UNUSED) {
  test_add_functions(ctx, FUNCTIONS);
  test_add_functions(ctx, LIBRARY(FLOAT_FUNCTION(
                              "pair", "sum:z:0",
                              REDUCE("a", "x", 4, ON("/cpu:0")) REDUCE("b", "x", 4, ON("/cpu:1"))
                                  INNER("sum", "AddV2", IN("a:data:0") IN("b:data:0") FLOATS))));
  test_go_async(ctx);
  TFE_TensorHandle *sums[50];
  for (size_t i = 0; i < COUNT_OF(sums); i++) sums[i] = test_run(call_op("pair", 1));
  TFE_TensorHandle *doomed = test_run(call_op("strangers", 1));
  TFE_DeleteContext(ctx);
  ctx = NULL;
  for (size_t i = 0; i < COUNT_OF(sums); i++) assert_float(test_take_float(sums[i]), 4);
  assert_status(test_outcome(doomed), TF_CANCELLED, "");
}

int main(void) {
  test_register_op("CallsEndless", .inputs = {"x: float"}, .outputs = {"y: float"},
                   .shape_fn = TF_ShapeInferenceContextSetUnknownShape);
  test_register_kernel("CallsEndless", .compute = call_endless);
  const struct CMUnitTest tests[] = {
      TEST(a_run_times_out_wherever_it_is),
      TEST(a_runs_own_time_out_replaces_the_sessions),
      TEST(eager_calls_and_collectives_time_out),
      TEST(a_pruned_graph_is_not_refused_for_other_nodes),
      TEST(watches_are_refused_and_tuning_passes),
      TEST(queued_calls_finish_their_collectives),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
