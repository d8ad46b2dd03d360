/* The trace, read back by a strict JSON parser. */
#include <jansson.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opyard/plan.h"
#include "proto/model.pb-c.h"
#include "tests/support/gpu.h"
#include "tests/support/graphs.h"
#include "tests/support/messages.h"

static char path[] = "/tmp/opyard-trace-XXXXXX";
static json_t *events;

static void start(void) { assert_int_equal(opyard_trace_start(path, 0, test_status), TF_OK); }

static void read_events(void) {
  json_error_t error;
  json_decref(events);
  events = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
  if (!events) fail_msg("line %d: %s", error.line, error.text);
}

static void stop_and_read(void) {
  assert_int_equal(opyard_trace_stop(test_status), TF_OK);
  read_events();
}

static const char *string_of(const json_t *object, const char *key) {
  const char *value = json_string_value(json_object_get(object, key));
  return value ? value : "";
}

static double number_of(const json_t *event, const char *key) {
  return json_number_value(json_object_get(event, key));
}

static const char *detail_of(const json_t *event, const char *key) {
  return string_of(json_object_get(event, "args"), key);
}

/* The event of that name after `skipped` others, or NULL. */
static const json_t *find(const char *name, int skipped) {
  for (size_t i = 0; i < json_array_size(events); i++) {
    const json_t *event = json_array_get(events, i);
    if (strcmp(string_of(event, "name"), name) == 0 && skipped-- == 0) return event;
  }
  return NULL;
}

static void run_unary(TFE_Context *ctx, const char *op) {
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(2, 3), NULL);
  test_take_float(test_run(test_op(ctx, op, x)));
  TFE_DeleteTensorHandle(x);
}

static void run_in_child(void (*work)(void)) {
  (void)fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    work();
    exit(EXIT_SUCCESS);
  }
  int outcome;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(outcome, 0);
}

static void run_neg(void) {
  TFE_Context *ctx = test_context(1);
  run_unary(ctx, "Neg");
  TFE_DeleteContext(ctx);
}

/* Comes first, as the variable is read with the first context. */
static void the_environment_starts_a_trace_and_exit_ends_it(void **state UNUSED) {
  setenv("OPYARD_TRACE", path, 1);
  run_in_child(run_neg);
  unsetenv("OPYARD_TRACE");
  read_events();
  assert_non_null(find("Neg", 0));
}

static void trace_beside_the_parent(void) {
  run_neg();
  char own[4096];
  (void)snprintf(own, sizeof own, "%s.%d", path, getpid());
  if (opyard_trace_stop(NULL) != TF_OK || unlink(own) != 0 ||
      opyard_trace_start(path, 0, NULL) != TF_ALREADY_EXISTS)
    _exit(1);
}

static void another_process_leaves_a_trace_alone(void **state UNUSED) {
  start();
  setenv("OPYARD_TRACE", path, 1);
  run_in_child(trace_beside_the_parent);
  unsetenv("OPYARD_TRACE");
  stop_and_read();
  assert_null(find("Neg", 0));
}

static void only_ops_between_start_and_stop_are_in_it(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  run_unary(ctx, "Abs");
  start();
  run_unary(ctx, "Abs");
  run_neg();
  stop_and_read();
  run_unary(ctx, "Abs");
  const json_t *first = find("Abs", 0), *second = find("Neg", 0);
  assert_null(find("Abs", 1));
  assert_string_equal(string_of(first, "ph"), "X");
  assert_string_equal(string_of(first, "cat"), "eager");
  assert_string_equal(detail_of(first, "device"), TEST_CPU);
  assert_string_equal(detail_of(first, "inputs"), "float[2,3]");
  assert_true(number_of(first, "dur") > 0);
  assert_true(number_of(first, "ts") + number_of(first, "dur") <= number_of(second, "ts"));
  TFE_DeleteContext(ctx);
}

static void queued_ops_are_on_the_executors_thread(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  TFE_Executor *queue = TFE_NewExecutor(true, true, 0);
  TFE_ContextSetExecutorForThread(ctx, queue);
  start();
  run_unary(ctx, "Neg");
  stop_and_read();
  assert_string_equal(string_of(find("Neg", 0), "cat"), "async");
  assert_string_equal(detail_of(find("thread_name", 0), "name"), "opyard-executor");
  assert_true(number_of(find("thread_name", 0), "tid") == number_of(find("Neg", 0), "tid"));
  TFE_DeleteExecutor(queue);
  TFE_DeleteContext(ctx);
}

static void plans_that_were_made_before_it_are_in_it(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  TF_AttrBuilder *node = TF_NewAttrBuilder("Neg");
  float value = 2;
  DLTensor tensor = {&value, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){1}, NULL, 0};
  /* Only the plan with a fixed size is called directly. */
  for (int64_t size = -1; size <= 1; size += 2) {
    TF_ShapeAndTypeList inputs = {1, &(TF_ShapeAndType){1, &size, TF_FLOAT}};
    opyard_plan *held =
        opyard_plan_new(ctx, node, NULL, &inputs, OPYARD_PLAN_KEEP_FLOAT_MODE, test_status);
    start();
    assert_int_equal(opyard_plan_call(held, &tensor, 1, &tensor, 1, NULL), TF_OK);
    stop_and_read();
    assert_float_equal(value, 2.0F * (float)size, 0);
    assert_string_equal(string_of(find("Neg", 0), "cat"), "plan");
    assert_string_equal(detail_of(find("Neg", 0), "inputs"), "float[1]");
    opyard_plan_delete(held);
  }
  TF_DeleteAttrBuilder(node);
  TFE_DeleteContext(ctx);
}

static void a_sessions_kernels_have_their_nodes_names(void **state UNUSED) {
  TF_Buffer *model =
      test_message(&pb__graph_def__descriptor,
                   FEED("x", FLOAT) NODE("layer/odds", "Softmax", IN("x") TYPE("T", FLOAT)));
  TF_Graph *graph = TF_NewGraph();
  TF_ImportGraphDefOptions *importing = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, model, importing, test_status);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = TF_NewSession(graph, options, test_status);
  TF_Output in = {TF_GraphOperationByName(graph, "x"), 0};
  TF_Output out = {TF_GraphOperationByName(graph, "layer/odds"), 0};
  TF_Tensor *value = test_tensor(TF_FLOAT, DIMS(1, 3), NULL), *result = NULL;
  start();
  TF_SessionRun(session, NULL, &in, &value, 1, &out, &result, 1, NULL, 0, NULL, test_status);
  assert_ok(test_status);
  stop_and_read();
  assert_string_equal(string_of(find("Softmax", 0), "cat"), "session");
  assert_string_equal(detail_of(find("Softmax", 0), "node"), "layer/odds");
  TF_DeleteTensor(result);
  TF_DeleteTensor(value);
  TF_DeleteSession(session, test_status);
  TF_DeleteSessionOptions(options);
  TF_DeleteImportGraphDefOptions(importing);
  TF_DeleteGraph(graph);
  TF_DeleteBuffer(model);
}

static void fail_oddly(void *state UNUSED, TF_OpKernelContext *ctx) {
  TF_Status *status = TF_NewStatus();
  TF_SetStatus(status, TF_ABORTED, "it \"broke\"\n");
  TF_OpKernelContext_Failure(ctx, status);
  TF_DeleteStatus(status);
}

#define UNKNOWN "\xef\xbf\xbd"

static void users_text_stays_text(void **state UNUSED) {
  static char name[2000] = "\"},{\\\x1b[0m é😀 \xff \xc0\x80 \xed\xa0\x80 \xe2\x82 ";
  memset(name + strlen(name), 'x', 1000);
  test_register_op("Odd");
  test_register_kernel("Odd", .name = name, .compute = fail_oddly);
  TFE_Context *ctx = test_context(1);
  start();
  test_try(test_op(ctx, "Odd"));
  stop_and_read();
  const char *kernel = detail_of(find("Odd", 0), "kernel");
  static const char expected[] = "\"},{\\\x1b[0m é😀 " UNKNOWN " " UNKNOWN UNKNOWN
                                 " " UNKNOWN UNKNOWN UNKNOWN " " UNKNOWN UNKNOWN " xx";
  assert_memory_equal(kernel, expected, strlen(expected));
  assert_string_equal(kernel + strlen(kernel) - 4, "x...");
  assert_non_null(strstr(detail_of(find("Odd", 0), "error"), "it \"broke\"\n"));
  TFE_DeleteContext(ctx);
}

static void events_past_the_limit_are_counted(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  opyard_trace_start(path, 1000, test_status);
  for (int i = 0; i < 100; i++) run_unary(ctx, "Neg");
  stop_and_read();
  int kept = 0;
  while (find("Neg", kept)) kept++;
  assert_in_range(kept, 1, 10);
  const json_t *last = json_array_get(events, json_array_size(events) - 1);
  assert_int_equal(strtol(detail_of(last, "dropped"), NULL, 10), 100 - kept);
  TFE_DeleteContext(ctx);
}

static void a_long_trace_is_on_disk_and_not_in_memory(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  start();
  struct mallinfo2 before = mallinfo2();
  for (int i = 0; i < 20000; i++) run_unary(ctx, "Neg");
  struct mallinfo2 after = mallinfo2();
  assert_true(after.uordblks + after.hblkhd < before.uordblks + before.hblkhd + (512 << 10));
  struct stat info;
  assert_int_equal(stat(path, &info), 0);
  assert_true(info.st_size > 2 << 20);
  assert_int_equal(opyard_trace_stop(NULL), TF_OK);
  TFE_DeleteContext(ctx);
}

static void a_forked_child_leaves_the_file_alone(void **state UNUSED) {
  start();
  run_neg();
  run_in_child(run_neg);
  stop_and_read();
  assert_non_null(find("Neg", 0));
  assert_null(find("Neg", 1));
}

static void failures_name_the_file(void **state UNUSED) {
  opyard_trace_stop(test_status);
  assert_status(test_status, TF_FAILED_PRECONDITION, "no trace");
  opyard_trace_start("/no/such/folder/trace.json", 0, test_status);
  assert_status(test_status, TF_NOT_FOUND, "/no/such/folder/trace.json");
  assert_int_equal(opyard_trace_start("/dev/full", 0, test_status), TF_OK);
  opyard_trace_start(path, 0, test_status);
  assert_status(test_status, TF_FAILED_PRECONDITION, "already", "/dev/full");
  opyard_trace_stop(test_status);
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "cannot write", "/dev/full");
}

static atomic_int rounds;
static atomic_bool finished;

static void *keep_running(void *ctx) {
  for (; !finished; rounds++) {
    TFE_Op *op = TFE_NewOp(ctx, "NoOp", NULL);
    TFE_Execute(op, NULL, &(int){0}, NULL);
    TFE_DeleteOp(op);
    sched_yield();
  }
  return NULL;
}

static void it_starts_and_stops_while_threads_run(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, keep_running, ctx);
  for (int i = 0; i < 20; i++) {
    start();
    for (int enough = rounds + 5; rounds < enough;) sched_yield();
    stop_and_read();
    assert_non_null(find("NoOp", 0));
  }
  finished = true;
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  TFE_DeleteContext(ctx);
}

static void copies_say_where_and_how_much(void **state UNUSED) {
  TFE_Context *ctx = test_gpu_context();
  start();
  test_take_float(test_move(ctx, TEST_GPU, test_handle(TF_FLOAT, DIMS(5), NULL)));
  stop_and_read();
  assert_string_equal(detail_of(find("copy", 0), "from"), "host");
  assert_string_equal(detail_of(find("copy", 0), "to"), TEST_GPU);
  assert_string_equal(detail_of(find("copy", 0), "bytes"), "20");
  assert_string_equal(detail_of(find("copy", 1), "from"), TEST_GPU);
  TFE_DeleteContext(ctx);
}

int main(void) {
  if (close(mkstemp(path)) != 0) return EXIT_FAILURE;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_environment_starts_a_trace_and_exit_ends_it),
      cmocka_unit_test(another_process_leaves_a_trace_alone),
      cmocka_unit_test(only_ops_between_start_and_stop_are_in_it),
      cmocka_unit_test(a_forked_child_leaves_the_file_alone),
      cmocka_unit_test(queued_ops_are_on_the_executors_thread),
      cmocka_unit_test(plans_that_were_made_before_it_are_in_it),
      cmocka_unit_test(a_sessions_kernels_have_their_nodes_names),
      cmocka_unit_test(users_text_stays_text),
      cmocka_unit_test(events_past_the_limit_are_counted),
      cmocka_unit_test(a_long_trace_is_on_disk_and_not_in_memory),
      cmocka_unit_test(failures_name_the_file),
      cmocka_unit_test(it_starts_and_stops_while_threads_run),
      cmocka_unit_test(copies_say_where_and_how_much),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  json_decref(events);
  unlink(path);
  return failures;
}
