/* opyard as a guest in its host's process: it leaves no thread, signal handler or output behind
 * unless it is asked to, and its log lines go where the host says. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/process.h"

typedef struct signal_handlers {
  void (*of[NSIG])(int);
} signal_handlers;

static signal_handlers read_handlers(void) {
  signal_handlers handlers = {0};
  struct sigaction action;
  /* The real-time signals include those that glibc keeps for itself. */
  for (int number = 1; number <= SIGSYS; number++)
    if (sigaction(number, NULL, &action) == 0) handlers.of[number] = action.sa_handler;
  return handlers;
}

/* How many bytes `work` writes to standard output and standard error. */
static long count_output(void (*work)(void)) {
  FILE *sink = tmpfile();
  int out = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO);
  (void)fflush(NULL);
  dup2(fileno(sink), STDOUT_FILENO);
  dup2(fileno(sink), STDERR_FILENO);
  work();
  (void)fflush(NULL);
  dup2(out, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  close(out);
  close(errors);
  long count = lseek(fileno(sink), 0, SEEK_END);
  (void)fclose(sink);
  return count;
}

static void run_large_and_failing_ops(void) {
  static const char one_intra_op_thread[] = {0x10, 1};
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, one_intra_op_thread, 2, test_status);
  TFE_Context *ctx = TFE_NewContext(options, test_status);
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(512, 512), NULL), *scalar = test_float(1);
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "MatMul", x, x)));
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "Tanh", x)));
  assert_null(test_try(test_op(ctx, "MatMul", x, scalar)));
  TFE_DeleteTensorHandle(scalar);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
  TFE_DeleteContextOptions(options);
}

static void a_context_of_one_thread_leaves_no_mark(void **state UNUSED) {
  setenv("OPYARD_GPU", "off", 1);
  int threads = test_count_threads("", NULL);
  signal_handlers before = read_handlers();
  assert_int_equal(count_output(run_large_and_failing_ops), 0);
  signal_handlers after = read_handlers();
  assert_int_equal(test_count_threads("", NULL), threads);
  assert_memory_equal(&before, &after, sizeof before);
}

static void keep_line(void *lines, opyard_log_level level, const char *line) {
  (void)fprintf(lines, "%s: %s\n", level == OPYARD_LOG_INFO ? "info" : "warning", line);
}

static void run_with_logging(void) {
  TFE_Context *ctx = test_context(2);
  TFE_ContextSetLogDevicePlacement(ctx, true, test_status);
  TFE_ContextSetThreadLocalDevicePlacementPolicy(ctx, TFE_DEVICE_PLACEMENT_WARN);
  TFE_TensorHandle *x = test_float(1);
  TFE_Op *op = test_op(ctx, "Neg", x);
  TFE_OpSetDevice(op, "/cpu:1", test_status);
  TFE_DeleteTensorHandle(test_run(op));
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
}

#define CPU "/job:localhost/replica:0/task:0/device:CPU:"

static void a_handler_gets_the_lines_instead_of_standard_error(void **state UNUSED) {
  char lines[512] = "";
  FILE *sink = fmemopen(lines, sizeof lines, "w");
  opyard_set_log_handler(keep_line, sink);
  assert_int_equal(count_output(run_with_logging), 0);
  opyard_set_log_handler(NULL, NULL);
  assert_true(count_output(run_with_logging) > 0);
  (void)fclose(sink);
  assert_string_equal(lines, "warning: copying input 0 of Neg from " CPU "0 to " CPU
                             "1\n"
                             "info: Neg runs on " CPU "1\n");
}

static void *refuse(void *arg UNUSED, size_t size UNUSED, size_t alignment UNUSED) { return NULL; }

static void *refuse_again(void *arg UNUSED, void *block UNUSED, size_t size UNUSED) { return NULL; }

static void ignore(void *arg UNUSED, void *block UNUSED) {}

static void an_allocator_that_comes_late_changes_nothing(void **state UNUSED) {
  TF_DeleteStatus(TF_NewStatus());
  opyard_allocator late = {sizeof late, NULL, refuse, refuse_again, ignore};
  assert_int_equal(opyard_set_allocator(&late), TF_FAILED_PRECONDITION);
  TF_Status *status = TF_NewStatus();
  assert_non_null(status);
  TF_DeleteStatus(status);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_context_of_one_thread_leaves_no_mark),
      cmocka_unit_test(a_handler_gets_the_lines_instead_of_standard_error),
      cmocka_unit_test(an_allocator_that_comes_late_changes_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
