/* Memory stays flat while ops run, and while threads come and go. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

#include "runtime/plan/cache.h"
#include "tests/support/gpu.h"
#include "tests/support/heap.h"
#include "tests/support/state.h"

enum { MIXED_OPS = TEST_BUILD_IS_SLOW ? 20000 : 10000000 };

static TFE_Context *ctx;
static TFE_TensorHandle *one, *matrix, *words, *counter;
static long executed, counted;
static uint64_t seed;

static void run_and_drop(TFE_Op *op) {
  TFE_DeleteTensorHandle(test_run(op));
  executed++;
}

static void compute(void) {
  run_and_drop(test_op(ctx, "AddV2", matrix, one));
  run_and_drop(test_op(ctx, "MatMul", matrix, matrix));
  run_and_drop(test_op(ctx, "Tanh", matrix));
  run_and_drop(test_on("/cpu:1", test_op(ctx, "Mul", one, matrix)));
  run_and_drop(test_op(ctx, "Identity", words));
}

static void vary_the_size(void) {
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS((int64_t)test_random(&seed, 3000)), NULL);
  run_and_drop(test_op(ctx, "Neg", x));
  TFE_DeleteTensorHandle(test_move(ctx, "CPU:1", x));
}

/* No two have the same kernel instance, so the cache must evict. */
static void vary_an_attribute(void) {
  TFE_Op *op = test_op(ctx, "LeakyRelu", one);
  TFE_OpSetAttrFloat(op, "alpha", (float)executed);
  run_and_drop(op);
}

static void count(void) {
  run_and_drop(test_op(ctx, "AssignAddVariableOp", counter, one));
  run_and_drop(test_read_op(ctx, counter, TF_FLOAT));
  counted++;
}

static void make_a_variable(void) {
  TFE_DeleteTensorHandle(test_variable(ctx, "", NULL, matrix));
  executed += 2;
}

static void fail_twice(void) {
  assert_null(test_try(test_op(ctx, "AddV2", one, words)));
  assert_null(test_try(test_op(ctx, "MatMul", matrix, one)));
  executed += 2;
}

/* A tenth of the ops, in a hundred bursts that each start a thread. */
static void queue_ops(void) {
  static long next_burst;
  if (executed < next_burst) return;
  next_burst = executed + MIXED_OPS / 100;
  test_go_async(ctx);
  for (long end = executed + MIXED_OPS / 1000; executed < end;) compute();
  run_and_drop(test_op(ctx, "Fails", one));
  TFE_ContextAsyncWait(ctx, test_status);
  assert_status(test_status, TF_DATA_LOSS, "");
  TFE_ContextSetExecutorForThread(ctx, NULL);
}

static void check_and_export(void) {
  assert_ok(test_can_run("AddV2", TF_FLOAT, "CPU"));
  TFE_DeleteTensorHandle(
      TFE_HandleFromDLPack(TFE_HandleToDLPack(matrix, test_status), test_status, ctx));
  assert_ok(test_status);
}

static void run_mixed_ops(long how_many) {
  static void (*const kinds[])(void) = {compute, vary_the_size, vary_an_attribute, make_a_variable,
                                        count,   fail_twice,    check_and_export,  queue_ops};
  for (long end = executed + how_many; executed < end;) {
    compute();
    kinds[test_random(&seed, COUNT_OF(kinds))]();
  }
}

static long blocks_without_caches(void) {
  TFE_ContextClearCaches(ctx);
  return test_heap_in_use().blocks;
}

/* With malloc's count, which includes other libraries and is 0 under a sanitizer. */
static long peak_bytes_while_running(long ops) {
  enum { SAMPLES = 50 };
  long peak = 0;
  for (int i = 0; i < SAMPLES; i++) {
    run_mixed_ops(ops / SAMPLES);
    long own = test_heap_in_use().bytes, all = (long)mallinfo2().uordblks;
    if (own > peak) peak = own;
    if (all > peak) peak = all;
  }
  return peak;
}

static void mixed_ops_leave_memory_flat(void **state UNUSED) {
  opyard_free(opyard_registry_ops(NULL, test_status)); /* which makes every op's entry now */
  run_mixed_ops(2000);
  long blocks = blocks_without_caches();
  for (int i = 0; i < PLAN_CACHE_LIMIT; i++) vary_an_attribute();
  long early = peak_bytes_while_running(MIXED_OPS / 2);
  long late = peak_bytes_while_running(MIXED_OPS / 2);
  print_message("%ld ops: at most %ld bytes in the first half, %ld in the second\n", executed,
                early, late);
  assert_in_range(late, 1, early + (128 << 10));
  assert_in_range(blocks_without_caches(), 1, blocks + 8);
  assert_true(test_take_float(test_run(test_read_op(ctx, counter, TF_FLOAT))) == (float)counted);
}

static atomic_int right_results;
static pthread_key_t farewell_key;

static void negate(void *unused UNUSED) {
  TFE_TensorHandle *result = NULL;
  TFE_Op *op = TFE_NewOp(ctx, "Neg", NULL);
  TFE_OpAddInput(op, one, NULL);
  TFE_Execute(op, &result, &(int){1}, NULL);
  TF_Tensor *value = TFE_TensorHandleResolve(result, NULL);
  right_results += value && *(float *)TF_TensorData(value) == -1;
  TF_DeleteTensor(value);
  TFE_DeleteTensorHandle(result);
  TFE_DeleteOp(op);
}

/* It leaves its settings behind, and runs one more op after the library has seen it end. */
static void *visit(void *is_async) {
  TFE_Executor *queue = TFE_NewExecutor(*(bool *)is_async, true, 0);
  TFE_ContextSetExecutorForThread(ctx, queue);
  TFE_DeleteExecutor(queue);
  TFE_ContextSetThreadLocalDevicePlacementPolicy(ctx, TFE_DEVICE_PLACEMENT_EXPLICIT);
  negate(NULL);
  pthread_setspecific(farewell_key, ctx);
  return NULL;
}

static void threads_that_have_ended_leave_nothing(void **state UNUSED) {
  enum { WAVES = 50, THREADS = 4 };
  assert_int_equal(pthread_key_create(&farewell_key, negate), 0);
  long blocks = 0;
  for (int wave = 0; wave < WAVES; wave++) {
    pthread_t threads[THREADS];
    bool is_async[THREADS] = {true, false, true, false};
    for (int i = 0; i < THREADS; i++)
      assert_int_equal(pthread_create(&threads[i], NULL, visit, &is_async[i]), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    if (wave == 0) blocks = test_heap_in_use().blocks;
  }
  assert_int_equal(right_results, 2 * WAVES * THREADS);
  assert_int_equal(test_heap_in_use().blocks, blocks);
}

static int set_up(void **state UNUSED) {
  test_register_gate();
  ctx = test_context(2);
  one = test_float(1);
  matrix = test_handle(TF_FLOAT, DIMS(4, 4), NULL);
  words = test_handle(TF_STRING, DIMS(1), (const char *[]){"too long to be stored in place"});
  TFE_TensorHandle *zero = test_float(0);
  counter = test_variable(ctx, "", "counter", zero);
  TFE_DeleteTensorHandle(zero);
  return 0;
}

static int tear_down(void **state UNUSED) {
  TFE_TensorHandle *const all[] = {one, matrix, words, counter};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
  TFE_DeleteContext(ctx);
  return 0;
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(mixed_ops_leave_memory_flat),
      cmocka_unit_test(threads_that_have_ended_leave_nothing),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
