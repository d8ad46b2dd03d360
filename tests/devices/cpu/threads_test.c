/* The CPU's pool of threads. Each test has a process of its own, which starts with no worker. */
#include "devices/cpu/threads.h"

#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "devices/cpu/cores.h"
#include "tests/support/numbers.h"
#include "tests/support/process.h"

static int count_workers(void) { return test_count_threads("opyard-worker", NULL); }

static TFE_TensorHandle *filled(int64_t side, double value) {
  numbers all = numbers_new(DIMS(side, side));
  for (int64_t i = 0; i < all.count; i++) all.values[i] = value;
  TFE_TensorHandle *handle = numbers_handle(TF_FLOAT, all);
  numbers_delete(all);
  return handle;
}

/* Multiplies a matrix of `value` by itself. */
static void assert_square(TFE_Context *ctx, int64_t side, double value, double wanted) {
  TFE_TensorHandle *matrix = filled(side, value);
  numbers all = numbers_new(DIMS(side, side));
  for (int64_t i = 0; i < all.count; i++) all.values[i] = wanted;
  assert_numbers(test_run(test_op(ctx, "MatMul", matrix, matrix)), all, 0);
  numbers_delete(all);
  TFE_DeleteTensorHandle(matrix);
}

/* The size */

static void workers_start_on_first_need(void) {
  TFE_Context *ctx = numbers_context(3);
  assert_square(ctx, 32, 1, 32);
  assert_square(numbers_context(1), 200, 1, 200);
  assert_int_equal(count_workers(), 0);
  assert_square(ctx, 200, 1, 200);
  assert_int_equal(count_workers(), 2);
}

static void report_limit(void *state UNUSED, TF_OpKernelContext *context) {
  test_output_float(context, (float)threads_limit(context));
}

static int limit_with(unsigned char intra_op_threads) {
  static bool is_registered;
  if (!is_registered) {
    test_register_op("Limit", .outputs = {"y: float"});
    test_register_kernel("Limit", .compute = report_limit);
  }
  is_registered = true;
  return (int)test_take_float(test_run(test_op(numbers_context(intra_op_threads), "Limit")));
}

static void the_config_beats_tensorflows_variable_and_that_openmps(void) {
  setenv("TF_NUM_INTRAOP_THREADS", "5", 1);
  setenv("OMP_NUM_THREADS", "7", 1);
  assert_int_equal(limit_with(0), 5);
  assert_int_equal(limit_with(3), 3);
}

static void openmps_variable_may_be_a_list(void) {
  setenv("TF_NUM_INTRAOP_THREADS", "0", 1);
  setenv("OMP_NUM_THREADS", "7,2", 1);
  assert_int_equal(limit_with(0), 7);
}

static void a_variable_that_is_no_count_leaves_the_default(void) {
  setenv("TF_NUM_INTRAOP_THREADS", "-1", 1);
  setenv("OMP_NUM_THREADS", "many", 1);
  assert_int_equal(limit_with(0), cores_usable());
}

static bool has_one_core(void) { return cores_usable() == 1; }

static void the_default_follows_the_affinity(void) {
  assert_int_equal(limit_with(0), cores_usable());
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_true(test_comes_true(has_one_core));
  assert_square(numbers_context(0), 200, 1, 200);
  assert_int_equal(count_workers(), 0);
}

static void an_op_runs_on_its_caller_if_no_thread_can_start(void) {
  pthread_attr_t impossible;
  pthread_attr_init(&impossible);
  assert_int_equal(pthread_attr_setstacksize(&impossible, (size_t)1 << 60), 0);
  assert_int_equal(pthread_setattr_default_np(&impossible), 0);
  TFE_Context *ctx = numbers_context(4);
  for (int i = 0; i < 3; i++) assert_square(ctx, 200, 1, 200);
  assert_int_equal(count_workers(), 0);
}

/* Sharing */

enum { THREADS = 4, CALLERS = 8, MOST_PIECES = 70 };

typedef struct tally {
  int visits[MOST_PIECES];
  atomic_bool is_in_use[THREADS];
} tally;

static atomic_int mistakes;

static void visit(void *job, int64_t piece, int thread) {
  tally *self = job;
  mistakes += thread >= THREADS || atomic_exchange(&self->is_in_use[thread], true);
  self->visits[piece]++;
  if (piece % 5 == 0) sched_yield();
  self->is_in_use[thread] = false;
}

static void *run_many_loops(void *seed) {
  for (int round = 0; round < 300; round++) {
    tally job = {0};
    int64_t pieces = (int64_t)test_random(seed, MOST_PIECES);
    threads_run(1 + (int)test_random(seed, THREADS), pieces, visit, &job);
    for (int i = 0; i < MOST_PIECES; i++) mistakes += job.visits[i] != (i < pieces);
    if (round % 8 == 0) usleep(100); /* so that workers fall asleep, and find idle cores */
  }
  return NULL;
}

static void callers_share_the_workers_and_each_piece_runs_once(void) {
  pthread_t callers[CALLERS];
  uint64_t seeds[CALLERS];
  for (int i = 0; i < CALLERS; i++) {
    seeds[i] = (uint64_t)i;
    assert_int_equal(pthread_create(&callers[i], NULL, run_many_loops, &seeds[i]), 0);
  }
  for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
  assert_int_equal(mistakes, 0);
  assert_in_range(count_workers(), 1, THREADS - 1);
}

static void (*errand)(void);
static atomic_bool has_come;

/* The caller dawdles, so that a worker can get the other piece. */
static void await_worker(void *job UNUSED, int64_t piece UNUSED, int thread) {
  if (thread == 0 && !has_come) usleep(2000);
  if (thread > 0 && !atomic_exchange(&has_come, true)) errand();
}

static void *run_errand(void *unused) {
  for (has_come = false; !has_come;) threads_run(2, 2, await_worker, NULL);
  return unused;
}

static atomic_bool may_leave;

static bool is_let_go(void) { return may_leave; }

static bool worker_has_come(void) { return has_come; }

static void stay(void) { mistakes += !test_comes_true(is_let_go); }

static void a_caller_does_not_wait_for_a_busy_worker(void) {
  errand = stay;
  pthread_t other;
  assert_int_equal(pthread_create(&other, NULL, run_errand, NULL), 0);
  assert_true(test_comes_true(worker_has_come));
  tally job = {0};
  threads_run(2, MOST_PIECES, visit, &job);
  may_leave = true;
  pthread_join(other, NULL);
  for (int i = 0; i < MOST_PIECES; i++) assert_int_equal(job.visits[i], 1);
  assert_int_equal(mistakes, 0);
}

static void check_signals(void) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  mistakes += !sigismember(&blocked, SIGTERM) || !sigismember(&blocked, SIGCHLD);
}

static bool worker_sleeps(void) { return test_count_threads("opyard-worker", "S") == 1; }

static bool has_no_worker(void) { return count_workers() == 0; }

static void an_idle_worker_sleeps_and_then_ends_and_another_takes_its_place(void) {
  errand = check_signals;
  run_errand(NULL);
  assert_true(test_comes_true(worker_sleeps));
  run_errand(NULL);
  assert_true(test_comes_true(has_no_worker));
  run_errand(NULL);
  assert_int_equal(mistakes, 0);
}

/* Arithmetic */

static void kernels_have_their_own_mode_and_leave_the_hosts_alone(void) {
  if (FLOAT_MODE_FLUSH == 0) return;
  TFE_Context *ctx = numbers_context(3);
  TFE_TensorHandle *zeros = filled(600, 0), *ones = filled(600, 1);
  assert_square(ctx, 200, 1e-22, 0);
  assert_int_equal(float_mode_get() & FLOAT_MODE_FLUSH, 0);

  feclearexcept(FE_ALL_EXCEPT);
  if (FLOAT_MODE_NO_TRAPS != 0) feenableexcept(FE_DIVBYZERO);
  TFE_TensorHandle *quotient = test_run(test_op(ctx, "RealDiv", ones, zeros));
  assert_int_equal(fetestexcept(FE_DIVBYZERO), 0);
  assert_true(isinf(test_take_float(quotient)));
}

static TF_Tensor *evaluate(unsigned char threads, const char *name, numbers a, numbers b) {
  TFE_Op *op = numbers_op(numbers_context(threads), name, TF_FLOAT, (numbers[]){a, b}, 2);
  if (a.rank == 4) {
    TFE_OpSetAttrIntList(op, "strides", DIMS(1, 1, 1, 1));
    TFE_OpSetAttrString(op, "padding", "SAME", 4);
  }
  return TFE_TensorHandleResolve(test_run(op), test_status);
}

static numbers inexact(const int64_t *dims, int rank) {
  static uint64_t seed = 1;
  numbers all = numbers_new(dims, rank);
  for (int64_t i = 0; i < all.count; i++) all.values[i] = (double)test_random(&seed, 999) / 7 - 70;
  return all;
}

static void assert_same_on_any_threads(const char *name, numbers a, numbers b) {
  TF_Tensor *alone = evaluate(1, name, a, b);
  for (unsigned char threads = 2; threads < 8; threads += 3)
    assert_memory_equal(TF_TensorData(evaluate(threads, name, a, b)), TF_TensorData(alone),
                        TF_TensorByteSize(alone));
}

static void products_have_the_same_bits_on_any_number_of_threads(void) {
  assert_same_on_any_threads("MatMul", inexact(DIMS(101, 600)), inexact(DIMS(600, 75)));
  assert_same_on_any_threads("MatMul", inexact(DIMS(1, 700)), inexact(DIMS(700, 333)));
  assert_same_on_any_threads("Conv2D", inexact(DIMS(1, 19, 17, 33)), inexact(DIMS(3, 3, 33, 21)));
  assert_same_on_any_threads("DepthwiseConv2dNative", inexact(DIMS(2, 39, 37, 21)),
                             inexact(DIMS(3, 3, 21, 1)));
}

/* With `k` above 0 the op takes that as well. */
static TF_Tensor *evaluate_halves(unsigned char threads, const char *name, numbers x, int32_t k) {
  TFE_Op *op = numbers_op(numbers_context(threads), name, TF_HALF, &x, 1);
  if (k > 0) TFE_OpAddInput(op, test_handle(TF_INT32, SCALAR, &k), test_status);
  return TFE_TensorHandleResolve(test_run(op), test_status);
}

static void each_thread_has_scratch_memory_of_its_own(void) {
  numbers x = inexact(DIMS(700, 1001));
  for (int32_t k = 0; k <= 33; k += 33) {
    const char *name = k ? "TopKV2" : "LogSoftmax";
    TF_Tensor *alone = evaluate_halves(1, name, x, k);
    assert_memory_equal(TF_TensorData(evaluate_halves(5, name, x, k)), TF_TensorData(alone),
                        TF_TensorByteSize(alone));
  }
}

#define ROW(test) \
  { #test, test }

static const struct row {
  const char *name;
  void (*test)(void);
} rows[] = {
    ROW(workers_start_on_first_need),
    ROW(the_config_beats_tensorflows_variable_and_that_openmps),
    ROW(openmps_variable_may_be_a_list),
    ROW(a_variable_that_is_no_count_leaves_the_default),
    ROW(the_default_follows_the_affinity),
    ROW(an_op_runs_on_its_caller_if_no_thread_can_start),
    ROW(callers_share_the_workers_and_each_piece_runs_once),
    ROW(a_caller_does_not_wait_for_a_busy_worker),
    ROW(an_idle_worker_sleeps_and_then_ends_and_another_takes_its_place),
    ROW(kernels_have_their_own_mode_and_leave_the_hosts_alone),
    ROW(products_have_the_same_bits_on_any_number_of_threads),
    ROW(each_thread_has_scratch_memory_of_its_own),
};

static void test_row(void **state) { test_in_child(((const struct row *)*state)->test); }

int main(void) {
  unsetenv("TF_NUM_INTRAOP_THREADS");
  unsetenv("OMP_NUM_THREADS");
  return test_run_rows(rows, test_row);
}
