/* Task 3 is absent, silent, killed and restarted, while the others go on. */
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/framework.pb-c.h"
#include "tests/devices/remote/remote.h"
#include "tests/support/messages.h"
#include "tests/support/process.h"

/* A busy machine may be this late, in seconds. The default time-out is three times as long. */
enum { LATENESS = 10, START_MS = 120000 };

static pid_t third;

static void start_third(void) {
  char *arguments[] = {(char *)worker_program(), "3", NULL};
  assert_int_equal(posix_spawn(&third, arguments[0], NULL, NULL, arguments, environ), 0);
}

static int kill_third(void **state UNUSED) {
  if (third > 0 && kill(third, SIGKILL) == 0) waitpid(third, NULL, 0);
  third = 0;
  return 0;
}

static void stop_third(void) {
  assert_int_equal(kill(third, SIGSTOP), 0);
  assert_int_equal(waitpid(third, NULL, WUNTRACED), third);
}

static TF_Status *negate_on(const char *device) {
  TFE_TensorHandle *one = test_float(1),
                   *result = test_try(on(device, test_op(context, "Neg", one)));
  TFE_DeleteTensorHandle(one);
  if (result) assert_true(test_take_float(result) == -1);
  return test_status;
}

static void assert_others_go_on(void) {
  assert_ok(negate_on(CPU_OF(0)));
  assert_ok(negate_on(CPU_OF(1)));
}

static bool third_is_alive(void) {
  bool is_alive = TFE_ContextCheckAlive(context, TASK(3), test_status);
  assert_ok(test_status);
  return is_alive;
}

static void absent(void **state UNUSED) {
  double start = seconds_now();
  assert_status(update_cluster(SERVER_DEF(THREE_WORKERS), 1000), TF_DEADLINE_EXCEEDED, TASK(3),
                "2225");
  TF_Buffer *bytes = TFE_GetServerDef(SERVER_DEF(LISTED_AT(3, 2225)), test_status);
  TFE_ContextSetServerDefWithTimeoutAndRetries(context, 0, bytes->data, bytes->length, 200, 2,
                                               test_status, false);
  TF_DeleteBuffer(bytes);
  assert_status(test_status, TF_DEADLINE_EXCEEDED, TASK(3));
  assert_true(seconds_now() - start > 1.5 && seconds_now() - start < LATENESS);
  assert_others_go_on();
}

static void silent(void **state UNUSED) {
  start_third();
  assert_ok(update_cluster(SERVER_DEF(THREE_WORKERS), START_MS));
  TFE_TensorHandle *one = test_float(1), *counter = test_variable(context, CPU_OF(3), NULL, one);
  opyard_remote_set_timeout(context, 1000, test_status);
  stop_third();
  double start = seconds_now();
  test_try(test_op(context, "AssignAddVariableOp", counter, one));
  assert_status(test_status, TF_DEADLINE_EXCEEDED, TASK(3), "silent");
  assert_true(seconds_now() - start > 0.9 && seconds_now() - start < LATENESS);
  assert_false(third_is_alive());
  assert_status(update_cluster(SERVER_DEF(THREE_WORKERS), 1000), TF_DEADLINE_EXCEEDED, TASK(3));
  opyard_remote_set_timeout(context, 30000, test_status);
  assert_others_go_on();

  assert_int_equal(kill(third, SIGCONT), 0);
  assert_true(third_is_alive());
  test_try(test_op(context, "AssignAddVariableOp", counter, one));
  assert_status(test_status, TF_DEADLINE_EXCEEDED, "TFE_ContextUpdateServerDef");
  assert_ok(update_cluster(SERVER_DEF(THREE_WORKERS), START_MS));
  /* The update that was under way ran once or never, and the later one was not sent. */
  float count = read_float(counter);
  assert_true(count == 1 || count == 2);
  TFE_DeleteTensorHandle(counter);
  TFE_DeleteTensorHandle(one);
}

static void killed_and_restarted(void **state UNUSED) {
  if (!third) start_third();
  assert_ok(update_cluster(SERVER_DEF(THREE_WORKERS), START_MS));
  TFE_TensorHandle *one = test_float(1), *lost = copy_to(CPU_OF(3), one);
  TFE_TensorHandle *kept = test_variable(context, CPU_OF(1), NULL, one);

  stop_third();
  test_go_async(context);
  TFE_TensorHandle *under_way = test_run(on(CPU_OF(3), test_op(context, "Neg", lost)));
  assert_others_go_on();
  kill_third(NULL);
  assert_status(test_outcome(under_way), TF_UNAVAILABLE, TASK(3));
  TFE_ContextAsyncWait(context, test_status);
  assert_status(test_status, TF_UNAVAILABLE, TASK(3));
  TFE_ContextSetExecutorForThread(context, NULL);
  assert_status(negate_on(CPU_OF(3)), TF_UNAVAILABLE, TASK(3));
  assert_false(third_is_alive());
  assert_others_go_on();

  start_third();
  for (double end = seconds_now() + START_MS * 1e-3; !third_is_alive(); pause_ms(50))
    assert_true(seconds_now() < end);
  assert_status(negate_on(CPU_OF(3)), TF_ABORTED, TASK(3));
  assert_ok(update_cluster(SERVER_DEF(THREE_WORKERS), START_MS));
  assert_ok(negate_on(CPU_OF(3)));
  test_try(on(CPU_OF(3), test_op(context, "Neg", lost)));
  assert_status(test_status, TF_ABORTED, TASK(3), "gone");
  assert_true(read_float(kept) == 1);
  TFE_DeleteTensorHandle(one);
  TFE_DeleteTensorHandle(lost);
  TFE_DeleteTensorHandle(kept);
}

static void filters_leave_out_an_absent_task(void **state UNUSED) {
  TF_Buffer *config =
      test_message(&pb__config__descriptor, "device_filters: ['/job:ps', '" CPU_OF(1) "']");
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, config->data, config->length, test_status);
  TFE_DeleteContext(context);
  context = TFE_NewContext(options, test_status);
  assert_ok(set_cluster(SERVER_DEF(THREE_WORKERS), 60));
  assert_others_go_on();
  assert_status(negate_on(CPU_OF(2)), TF_INVALID_ARGUMENT, TASK(2));
  TFE_DeleteContextOptions(options);
  TF_DeleteBuffer(config);
}

static void find_workers_out_of_reach(void) {
  assert_status(negate_on(CPU_OF(1)), TF_FAILED_PRECONDITION, TASK(1), "forked");
  assert_ok(negate_on(CPU_OF(0)));
  TFE_DeleteContext(context);
}

static void a_child_leaves_its_parents_workers_alone(void **state UNUSED) {
  assert_others_go_on();
  test_in_busy_child(find_workers_out_of_reach);
  assert_others_go_on();
}

int run_fault_tests(void) {
  const struct CMUnitTest tests[] = {
      REMOTE_TEST(absent), REMOTE_TEST(filters_leave_out_an_absent_task), REMOTE_TEST(silent),
      REMOTE_TEST(killed_and_restarted), REMOTE_TEST(a_child_leaves_its_parents_workers_alone)};
  return cmocka_run_group_tests(tests, NULL, kill_third);
}
