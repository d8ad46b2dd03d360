/* A fork, and the end of the process, while other threads are using the library. */
#include "core/fork.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/lock.h"
#include "tests/support/gpu.h"
#include "tests/support/numbers.h"
#include "tests/support/process.h"
#include "tests/support/state.h"

/* Locks */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int stage;

static void *hold_until_a_fork_waits(void *unused) {
  mutex_lock(&lock);
  stage = 1;
  while (!fork_awaits_jobs()) sched_yield();
  usleep(5000);
  stage = 2;
  mutex_unlock(&lock);
  while (stage != 3) sched_yield();
  return unused;
}

static void find_the_lock_free(void) {
  assert_int_equal(stage, 2);
  assert_true(mutex_try_lock(&lock));
}

static void a_fork_waits_for_a_lock_to_be_released(void **state UNUSED) {
  pthread_t holder;
  assert_int_equal(pthread_create(&holder, NULL, hold_until_a_fork_waits, NULL), 0);
  while (stage != 1) sched_yield();
  test_in_child(find_the_lock_free);
  stage = 3;
  pthread_join(holder, NULL);
}

/* Busy threads */

enum { SIDE = 160, SERVERS = 3 };

static TFE_Context *ctx;
static TFE_TensorHandle *ones, *one, *counter;
static atomic_bool stops;
static atomic_int failures, rounds;

/* For any thread. Executes and deletes the op, and gives the first float of its output, if any. */
static float evaluate(TFE_Op *op, TFE_TensorHandle *x, TFE_TensorHandle *y, TF_Status *status) {
  TFE_OpAddInput(op, x, status);
  if (y) TFE_OpAddInput(op, y, status);
  TFE_TensorHandle *result = NULL;
  TFE_Execute(op, &result, &(int){1}, status);
  TF_Tensor *tensor = result ? TFE_TensorHandleResolve(result, status) : NULL;
  failures += TF_GetCode(status) != TF_OK;
  float first = tensor ? *(float *)TF_TensorData(tensor) : 0;
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(result);
  TFE_DeleteOp(op);
  return first;
}

/* Uses the pool of threads, large buffers, a variable, and a plan that no one has made before. */
static void do_a_round(void) {
  TF_Status *status = TF_NewStatus();
  failures += evaluate(TFE_NewOp(ctx, "MatMul", status), ones, ones, status) != SIDE;
  evaluate(TFE_NewOp(ctx, "AssignAddVariableOp", status), counter, one, status);
  TFE_Op *op = TFE_NewOp(ctx, "LeakyRelu", status);
  TFE_OpSetAttrFloat(op, "alpha", (float)++rounds);
  failures += evaluate(op, one, NULL, status) != 1;
  TF_DeleteStatus(status);
}

static void *serve(void *is_async) {
  TFE_Executor *queue = TFE_NewExecutor(is_async != NULL, false, 0);
  TFE_ContextSetExecutorForThread(ctx, queue);
  while (!stops) do_a_round();
  TFE_DeleteExecutor(queue);
  return NULL;
}

static void set_up(void) {
  ctx = numbers_context(8);
  numbers all = numbers_new(DIMS(SIDE, SIDE));
  for (int64_t i = 0; i < all.count; i++) all.values[i] = 1;
  ones = numbers_handle(TF_FLOAT, all);
  numbers_delete(all);
  one = test_float(1);
  counter = test_variable(ctx, TEST_CPU, NULL, one);
}

static bool have_warmed_up(void) { return rounds > 3 * SERVERS; }

static void start_servers(pthread_t servers[SERVERS]) {
  set_up();
  for (int i = 0; i < SERVERS; i++)
    assert_int_equal(pthread_create(&servers[i], NULL, serve, i ? NULL : ctx), 0);
  assert_true(test_comes_true(have_warmed_up));
}

static void work_with_threads(void) {
  for (int i = 0; i < 3; i++) do_a_round();
  assert_true(test_count_threads("opyard-worker", NULL) > 0);
  test_go_async(ctx);
  do_a_round();
  assert_int_equal(failures, 0);
  TFE_DeleteContext(ctx);
}

static void fork_among_servers(void) {
  pthread_t servers[SERVERS];
  start_servers(servers);
  for (int i = 0; i < 30; i++) test_in_busy_child(work_with_threads);
  stops = true;
  for (int i = 0; i < SERVERS; i++) pthread_join(servers[i], NULL);
  assert_int_equal(failures, 0);
}

static void a_child_works_with_threads_whenever_it_was_forked(void **state UNUSED) {
  test_in_child(fork_among_servers);
}

static void run_at_exit(void) {
  do_a_round();
  if (failures) _exit(EXIT_FAILURE);
}

/* The handler is older than anything that the library sets up, so it runs after all of that. */
static void exit_among_servers(void) {
  assert_int_equal(atexit(run_at_exit), 0);
  pthread_t servers[SERVERS];
  start_servers(servers);
  for (int i = 0; i < SERVERS; i++) pthread_detach(servers[i]);
  exit(EXIT_SUCCESS);
}

static void first_use_at_exit(void) {
  assert_int_equal(atexit(run_at_exit), 0);
  assert_int_equal(atexit(set_up), 0);
  exit(EXIT_SUCCESS);
}

static void exit_and_its_handlers_do_not_disturb_ops(void **state UNUSED) {
  test_in_child(first_use_at_exit);
  for (int i = 0; i < (TEST_BUILD_IS_SLOW ? 2 : 20); i++) test_in_child(exit_among_servers);
}

/* The library's own threads */

enum { QUEUED = 50 };
static TFE_TensorHandle *sum;

static void wait_for_a_fork(void *state, TF_OpKernelContext *context) {
  stage = 1;
  while (!fork_awaits_jobs()) sched_yield();
  test_pass_through(state, context);
}

static void finish_the_queue(void) {
  assert_true(test_take_float(sum) == 1 + QUEUED);
  assert_true(test_take_float(test_run(test_op(ctx, "Neg", one))) == -1);
  TFE_DeleteContext(ctx);
}

static void fork_with_a_queue(void) {
  test_register_op("WaitForFork", .inputs = {"x: float"}, .outputs = {"y: float"});
  test_register_kernel("WaitForFork", .compute = wait_for_a_fork);
  set_up();
  test_go_async(ctx);
  stage = 0;
  sum = test_run(test_op(ctx, "WaitForFork", one));
  for (int i = 0; i < QUEUED; i++) sum = test_run(test_op(ctx, "AddV2", sum, one));
  while (stage != 1) sched_yield();
  test_in_busy_child(finish_the_queue);
  finish_the_queue();
}

static void both_processes_finish_what_an_executor_had_queued(void **state UNUSED) {
  test_in_child(fork_with_a_queue);
}

static void find_the_op_aborted(void) {
  assert_status(test_outcome(sum), TF_ABORTED, "forked");
  TFE_ContextAsyncWait(ctx, test_status);
  assert_true(test_take_float(test_run(test_op(ctx, "Neg", one))) == -1);
}

static void wait_for_the_child(void *state, TF_OpKernelContext *context) {
  for (stage = 1; stage != 2;) usleep(1000);
  test_pass_through(state, context);
}

static void fork_during_an_endless_op(void) {
  test_register_op("WaitForChild", .inputs = {"x: float"}, .outputs = {"y: float"});
  test_register_kernel("WaitForChild", .compute = wait_for_the_child);
  set_up();
  test_go_async(ctx);
  stage = 0;
  sum = test_run(test_op(ctx, "WaitForChild", one));
  while (stage != 1) sched_yield();
  test_in_busy_child(find_the_op_aborted);
  stage = 2;
  assert_true(test_take_float(sum) == 1);
}

static void a_fork_does_not_wait_for_ever(void **state UNUSED) {
  test_in_child(fork_during_an_endless_op);
}

#define PARALLEL "/job:localhost/replica:0/task:0/device:CUSTOM:0"

static void use_the_parallel_device(void) {
  TFE_Op *pack = test_on(PARALLEL, test_op(ctx, "TPUReplicatedInput"));
  TFE_OpAddInputList(pack, (TFE_TensorHandle *[]){one, one}, 2, test_status);
  sum = test_run(test_reduce_op(ctx, PARALLEL, test_run(pack), "Add", 2, 1));
  TFE_Op *unpack = test_op(ctx, "TPUReplicatedOutput", sum);
  TFE_OpSetAttrInt(unpack, "num_replicas", 2);
  assert_true(test_take_float(test_run(unpack)) == 2);
}

/* For any thread. */
static void *keep_the_parallel_device_busy(void *unused) {
  TF_Status *status = TF_NewStatus();
  for (; !stops; rounds++) {
    TFE_Op *op = TFE_NewOp(ctx, "Neg", status);
    TFE_OpSetDevice(op, PARALLEL, status);
    TFE_OpAddInput(op, sum, status);
    TFE_TensorHandle *result = NULL;
    TFE_Execute(op, &result, &(int){1}, status);
    failures += !result;
    TFE_DeleteTensorHandle(result);
    TFE_DeleteOp(op);
  }
  TF_DeleteStatus(status);
  return unused;
}

static void fork_with_a_parallel_device(void) {
  ctx = test_context(2);
  one = test_float(1);
  opyard_parallel_device_register(ctx, PARALLEL, (const char *[]){"CPU:0", "CPU:1"}, 2,
                                  test_status);
  use_the_parallel_device();
  pthread_t callers[SERVERS];
  for (int i = 0; i < SERVERS; i++)
    assert_int_equal(pthread_create(&callers[i], NULL, keep_the_parallel_device_busy, NULL), 0);
  assert_true(test_comes_true(have_warmed_up));
  for (int i = 0; i < 10; i++) test_in_busy_child(use_the_parallel_device);
  stops = true;
  for (int i = 0; i < SERVERS; i++) pthread_join(callers[i], NULL);
  assert_int_equal(failures, 0);
}

static void a_parallel_device_works_in_a_child(void **state UNUSED) {
  test_in_child(fork_with_a_parallel_device);
}

static void *wait_for_a_peer(void *op) {
  pthread_setname_np(pthread_self(), "member");
  TFE_Execute(op, &sum, &(int){1}, NULL);
  return NULL;
}

static bool member_sleeps(void) { return test_count_threads("member", "S") == 1; }

static void reduce_on_two_threads(void) {
  pthread_t other;
  TFE_Op *op = test_reduce_op(ctx, TEST_CPU, test_float(2), "Add", 2, 1);
  assert_int_equal(pthread_create(&other, NULL, wait_for_a_peer, op), 0);
  assert_true(test_take_float(test_run(test_reduce_op(ctx, "/device:CPU:1", one, "Add", 2, 1))) ==
              3);
}

static void fork_while_a_member_waits(void) {
  ctx = test_context(2);
  one = test_float(1);
  pthread_t member;
  TFE_Op *op = test_reduce_op(ctx, TEST_CPU, one, "Add", 2, 1);
  assert_int_equal(pthread_create(&member, NULL, wait_for_a_peer, op), 0);
  assert_true(test_comes_true(member_sleeps));
  test_in_busy_child(reduce_on_two_threads);
  assert_true(test_take_float(test_run(test_reduce_op(ctx, "/device:CPU:1", one, "Add", 2, 1))) ==
              2);
  pthread_join(member, NULL);
}

static void a_child_does_not_meet_its_parents_members(void **state UNUSED) {
  test_in_child(fork_while_a_member_waits);
}

/* The host's allocator */

static void lock_heap(void) { pthread_mutex_lock(&lock); }

static void unlock_heap(void) { pthread_mutex_unlock(&lock); }

static void *reallocate(void *arg UNUSED, void *block, size_t size) {
  lock_heap();
  block = realloc(block, size);
  unlock_heap();
  return block;
}

static void *allocate(void *arg UNUSED, size_t size, size_t alignment) {
  void *block = NULL;
  lock_heap();
  int failure = posix_memalign(&block, alignment, size);
  unlock_heap();
  return failure ? NULL : block;
}

static void deallocate(void *arg UNUSED, void *block) { free(block); }

static void fork_with_a_locking_allocator(void) {
  pthread_atfork(lock_heap, unlock_heap, unlock_heap);
  opyard_allocator own = {sizeof own, NULL, allocate, reallocate, deallocate};
  assert_int_equal(opyard_set_allocator(&own), TF_OK);
  fork_among_servers();
}

static void an_allocator_may_lock_itself_for_a_fork(void **state UNUSED) {
  test_in_child(fork_with_a_locking_allocator);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_fork_waits_for_a_lock_to_be_released),
      cmocka_unit_test(a_child_works_with_threads_whenever_it_was_forked),
      cmocka_unit_test(exit_and_its_handlers_do_not_disturb_ops),
      cmocka_unit_test(both_processes_finish_what_an_executor_had_queued),
      cmocka_unit_test(a_fork_does_not_wait_for_ever),
      cmocka_unit_test(a_parallel_device_works_in_a_child),
      cmocka_unit_test(a_child_does_not_meet_its_parents_members),
      cmocka_unit_test(an_allocator_may_lock_itself_for_a_fork),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
