/* Collectives, with an async executor for each member. */
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/gpu.h"
#include "tests/support/state.h"

static TFE_Context *ctx;
static TFE_Executor *queues[3];
static TFE_TensorHandle *two;

static int set_up(void **state UNUSED) {
  ctx = test_context(3);
  two = test_float(2);
  for (size_t i = 0; i < COUNT_OF(queues); i++) queues[i] = TFE_NewExecutor(true, true, 0);
  return 0;
}

static int tear_down(void **state UNUSED) {
  TFE_DeleteContext(ctx);
  TFE_DeleteTensorHandle(two);
  for (size_t i = 0; i < COUNT_OF(queues); i++) TFE_DeleteExecutor(queues[i]);
  return 0;
}

static TFE_TensorHandle *start(int member, TFE_Op *op) {
  TFE_ExecutorClearError(queues[member]);
  TFE_ContextSetExecutorForThread(ctx, queues[member]);
  return test_run(op);
}

static TFE_Op *sum_op(int member, int group_size) {
  const char *const devices[] = {"/cpu:0", "/cpu:1", "/cpu:2"};
  return test_reduce_op(ctx, devices[member], two, "Add", group_size, 7);
}

static void check_pair_sums(void) {
  TFE_TensorHandle *first = start(0, sum_op(0, 2));
  assert_true(test_take_float(start(1, sum_op(1, 2))) == 4);
  assert_true(test_take_float(first) == 4);
}

static void cpus_and_gpus_reduce_together(void **state UNUSED) {
  TFE_Context *gpus = test_gpu_context();
  TFE_DeleteContext(ctx);
  ctx = gpus;
  const char *const devices[] = {TEST_OTHER_GPU, TEST_CPU, TEST_GPU};
  const uint16_t halves[][2] = {
      {0x3c00, 0x4400}, {0x4000, 0xbc00}, {0x4200, 0}}; /* 1 4, 2 -1, 3 0 */
  TFE_TensorHandle *results[3];
  for (int i = 0; i < 3; i++) {
    TFE_TensorHandle *input = test_handle(TF_HALF, DIMS(2), halves[i]);
    TFE_Op *op = test_op(ctx, "CollectiveReduce", input);
    TFE_OpSetAttrString(op, "final_op", "Div", 3);
    TFE_Op *rest = test_reduce_op(ctx, "", input, "Add", 3, 1);
    TFE_OpAddAttrs(op, TFE_OpGetAttrs(rest));
    TFE_DeleteOp(rest);
    results[i] = start(i, test_on(devices[i], op));
    TFE_DeleteTensorHandle(input);
  }
  for (int i = 0; i < 3; i++) {
    assert_placed(results[i], devices[i], devices[i]);
    assert_handle(results[i], TF_HALF, DIMS(2), ((uint16_t[]){0x4000, 0x3c00}));
    TFE_DeleteTensorHandle(results[i]);
  }
}

static void the_sum_does_not_depend_on_who_arrives_first(void **state UNUSED) {
  const char *const devices[] = {"/cpu:0", "/cpu:1", "/cpu:2"};
  const float terms[] = {1e8F, -1e8F, 1};
  for (int round = 0; round < 60; round++) {
    TFE_TensorHandle *results[3];
    for (int i = 0; i < 3; i++) {
      int member = (i + round) % 3;
      TFE_TensorHandle *term = test_float(terms[member]);
      results[i] = start(member, test_reduce_op(ctx, devices[member], term, "Add", 3, 7));
      TFE_DeleteTensorHandle(term);
    }
    for (int i = 0; i < 3; i++) assert_true(test_take_float(results[i]) == 1);
  }
}

static void a_nan_reaches_every_member(void **state UNUSED) {
  const char *const merge_ops[] = {"Add", "Mul", "Min", "Max"};
  TFE_TensorHandle *terms[] = {two, test_float(NAN), two};
  for (size_t i = 0; i < 2 * COUNT_OF(merge_ops); i++) {
    const char *merge_op = merge_ops[i / 2];
    TFE_TensorHandle *first = start(0, test_reduce_op(ctx, "/cpu:0", terms[i % 2], merge_op, 2, 7));
    TFE_Op *second = test_reduce_op(ctx, "/cpu:1", terms[i % 2 + 1], merge_op, 2, 7);
    assert_true(isnan(test_take_float(start(1, second))));
    assert_true(isnan(test_take_float(first)));
  }
  TFE_DeleteTensorHandle(terms[1]);
}

/* Added in order, 32 of these come out 3% low. */
static void a_large_groups_sum_does_not_drift(void **state UNUSED) {
  enum { MEMBERS = 32 };
  const uint16_t term = 0x3f88, sum = 0x4208; /* 1.0625 and 34, as bfloat16 */
  TFE_DeleteContext(ctx);
  ctx = test_context(MEMBERS);
  TFE_TensorHandle *input = test_handle(TF_BFLOAT16, DIMS(1), &term), *results[MEMBERS];
  TFE_Executor *executors[MEMBERS];
  for (int i = 0; i < MEMBERS; i++) {
    char device[24];
    (void)snprintf(device, sizeof device, "/cpu:%d", i);
    TFE_ContextSetExecutorForThread(ctx, executors[i] = TFE_NewExecutor(true, true, 0));
    results[i] = test_run(test_reduce_op(ctx, device, input, "Add", MEMBERS, 7));
  }
  TFE_ContextSetExecutorForThread(ctx, queues[0]);
  for (int i = 0; i < MEMBERS; i++) {
    assert_handle(results[i], TF_BFLOAT16, DIMS(1), &sum);
    TFE_DeleteTensorHandle(results[i]);
    TFE_DeleteExecutor(executors[i]);
  }
  TFE_DeleteTensorHandle(input);
}

static void members_that_differ_all_fail(void **state UNUSED) {
  TFE_TensorHandle *vector = test_handle(TF_FLOAT, DIMS(1), NULL);
  TFE_TensorHandle *integer = test_handle(TF_INT32, SCALAR, NULL);
  const struct {
    const char *device, *merge_op;
    TFE_TensorHandle *input;
    int group_size;
    const char *phrase;
  } odd[] = {{"/cpu:1", "Add", vector, 2, "CPU:1 has float[1]"},
             {"/cpu:1", "Add", integer, 2, "CPU:1 has int32[]"},
             {"/cpu:1", "Max", two, 2, "merge_op Max"},
             {"/cpu:0", "Add", two, 2, "two members are on"},
             {"/cpu:1", "Add", two, 3, "group_size 3"}};
  for (size_t i = 0; i < COUNT_OF(odd); i++) {
    TFE_TensorHandle *first = start(0, sum_op(0, 2));
    TFE_TensorHandle *second = start(
        1, test_reduce_op(ctx, odd[i].device, odd[i].input, odd[i].merge_op, odd[i].group_size, 7));
    assert_status(test_outcome(first), TF_INVALID_ARGUMENT, "instance 7", odd[i].phrase);
    assert_status(test_outcome(second), TF_INVALID_ARGUMENT, odd[i].phrase);
  }
  assert_status(test_outcome(start(2, sum_op(2, 3))), TF_INVALID_ARGUMENT, "do not match");
  check_pair_sums();
  TFE_DeleteTensorHandle(vector);
  TFE_DeleteTensorHandle(integer);
}

static TFE_Op *impatient(TFE_Op *op) {
  TFE_OpSetAttrFloat(op, "timeout_seconds", 0.02F);
  return op;
}

static void a_time_out_reaches_late_members_and_can_be_retried(void **state UNUSED) {
  for (int i = 0; i < 2; i++)
    assert_status(test_outcome(start(0, impatient(sum_op(0, 2)))), TF_DEADLINE_EXCEEDED,
                  "only 1 of 2 members had arrived: CPU:0");
  assert_status(test_outcome(start(1, sum_op(1, 2))), TF_DEADLINE_EXCEEDED, "CPU:0");
  check_pair_sums();
}

static void cancelling_withdraws_one_member(void **state UNUSED) {
  for (int i = 0; i < 50; i++) {
    TFE_CancellationManager *manager = TFE_NewCancellationManager();
    TFE_Op *op = sum_op(0, 2);
    TFE_OpSetCancellationManager(op, manager, test_status);
    TFE_TensorHandle *result = start(0, op);
    for (int k = 0; k < i; k++) sched_yield();
    TFE_CancellationManagerStartCancel(manager);
    TFE_DeleteCancellationManager(manager);
    assert_status(test_outcome(result), TF_CANCELLED, "CollectiveReduce on CPU:0");
    check_pair_sums();
  }
}

static void deleting_the_context_does_not_wait_for_missing_members(void **state UNUSED) {
  TFE_TensorHandle *result = start(0, sum_op(0, 2));
  TFE_DeleteContext(ctx);
  ctx = NULL;
  assert_status(test_outcome(result), TF_CANCELLED, "being deleted");
}

static void deleting_the_context_cancels_a_member_behind_an_incomplete_collective(
    void **state UNUSED) {
  TFE_TensorHandle *results[3];
  results[0] = start(0, test_reduce_op(ctx, "/cpu:0", two, "Add", 2, 9));
  results[1] = start(0, sum_op(0, 2));
  results[2] = start(1, sum_op(1, 2));
  TFE_DeleteContext(ctx);
  ctx = NULL;
  for (size_t i = 0; i < COUNT_OF(results); i++)
    assert_status(test_outcome(results[i]), TF_CANCELLED, "being deleted");
}

static void pass_slowly(void *state, TF_OpKernelContext *kernel) {
  usleep(30000);
  test_pass_through(state, kernel);
}

/* The second member waits for another executor's slow op, and its own executor is no longer the
 * thread's. Each later round needs the one before. */
static void deleting_the_context_finishes_members_that_are_all_queued(void **state UNUSED) {
  enum { ROUNDS = 20 };
  test_register_op("Slow", .inputs = {"x: float"}, .outputs = {"y: float"});
  test_register_kernel("Slow", .compute = pass_slowly);
  TFE_TensorHandle *late = start(2, test_op(ctx, "Slow", two)), *results[2 * ROUNDS];
  for (int i = 0; i < 2 * ROUNDS; i++)
    results[i] =
        start(i % 2, i % 2 ? test_reduce_op(ctx, "/cpu:1", late, "Add", 2, 7) : sum_op(0, 2));
  TFE_TensorHandle *alone = start(0, sum_op(0, 2));
  TFE_ContextSetExecutorForThread(ctx, NULL);
  TFE_DeleteContext(ctx);
  ctx = NULL;
  for (int i = 0; i < 2 * ROUNDS; i++) assert_true(test_take_float(results[i]) == 4);
  assert_status(test_outcome(alone), TF_CANCELLED, "being deleted");
  TFE_DeleteTensorHandle(late);
}

static void members_outlive_the_context_on_executors_that_it_does_not_wait_for(
    void **state UNUSED) {
  test_register_gate();
  TFE_TensorHandle *gated = start(2, test_op(ctx, "Gated", two));
  TFE_TensorHandle *first = start(0, sum_op(0, 2));
  TFE_TensorHandle *second = start(1, test_reduce_op(ctx, "/cpu:1", gated, "Add", 2, 7));
  TFE_TensorHandle *alone = start(0, sum_op(0, 2));
  TFE_ContextSetExecutorForThread(ctx, NULL);
  TFE_DeleteContext(ctx);
  ctx = NULL;
  test_open_gate();
  assert_true(test_take_float(first) == 4);
  assert_true(test_take_float(second) == 4);
  assert_status(test_outcome(alone), TF_CANCELLED, "being deleted");
  TFE_DeleteTensorHandle(gated);
}

static void deleting_the_context_ends_members_that_wait_for_each_other(void **state UNUSED) {
  TFE_TensorHandle *first = start(0, sum_op(0, 2));
  TFE_TensorHandle *second = start(1, test_reduce_op(ctx, "/cpu:1", first, "Add", 2, 7));
  TFE_DeleteContext(ctx);
  ctx = NULL;
  assert_status(test_outcome(first), TF_CANCELLED, "being deleted");
  assert_status(test_outcome(second), TF_CANCELLED, "being deleted");
}

static void a_cancelled_member_leaves_no_failure_for_its_next_try(void **state UNUSED) {
  assert_status(test_outcome(start(0, impatient(sum_op(0, 2)))), TF_DEADLINE_EXCEEDED, "CPU:0");
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  TFE_CancellationManagerStartCancel(manager);
  TFE_Op *op = sum_op(1, 2);
  TFE_OpSetCancellationManager(op, manager, test_status);
  assert_status(test_outcome(start(1, op)), TF_DEADLINE_EXCEEDED, "CPU:0");
  TFE_DeleteCancellationManager(manager);
  assert_status(test_outcome(start(1, impatient(sum_op(1, 2)))), TF_DEADLINE_EXCEEDED,
                "had arrived: CPU:1");
}

static void a_group_that_can_never_be_complete_is_refused(void **state UNUSED) {
  assert_status(test_outcome(start(0, sum_op(0, 4))), TF_INVALID_ARGUMENT, "group_size is 4",
                "the context has 3");
  TFE_DeleteContext(ctx);
  ctx = test_context(1);
  assert_status(test_outcome(start(0, sum_op(0, 2))), TF_INVALID_ARGUMENT, "the context has 1");
  TFE_SetLogicalCpuDevices(ctx, 2, "", test_status);
  check_pair_sums();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(the_sum_does_not_depend_on_who_arrives_first),
      TEST(a_nan_reaches_every_member),
      TEST(a_large_groups_sum_does_not_drift),
      TEST(members_that_differ_all_fail),
      TEST(a_time_out_reaches_late_members_and_can_be_retried),
      TEST(cancelling_withdraws_one_member),
      TEST(deleting_the_context_does_not_wait_for_missing_members),
      TEST(deleting_the_context_cancels_a_member_behind_an_incomplete_collective),
      TEST(deleting_the_context_finishes_members_that_are_all_queued),
      TEST(members_outlive_the_context_on_executors_that_it_does_not_wait_for),
      TEST(deleting_the_context_ends_members_that_wait_for_each_other),
      TEST(cpus_and_gpus_reduce_together),
      TEST(a_cancelled_member_leaves_no_failure_for_its_next_try),
      TEST(a_group_that_can_never_be_complete_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
