/* How oneDNN lives in the process: loading, threads, their mode, and the cache. The first three
 * tests need a fresh process, so the order matters. */
#include "tests/support/numbers.h"

#if OPYARD_ONEDNN
#include <dirent.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "devices/cpu/onednn/cache.h"
#include "devices/cpu/threads.h"

static TFE_Context *ctx;

static TFE_TensorHandle *filled(const int64_t *dims, int rank, double value) {
  numbers all = numbers_new(dims, rank);
  for (int64_t i = 0; i < all.count; i++) all.values[i] = value;
  TFE_TensorHandle *handle = numbers_handle(TF_FLOAT, all);
  numbers_delete(all);
  return handle;
}

/* For any thread. Whether the op succeeds, and fills its output with the bits of `wanted`. */
static bool gives(TFE_Context *context, const char *name, TFE_TensorHandle *a, TFE_TensorHandle *b,
                  float wanted) {
  TF_Status *status = TF_NewStatus();
  TFE_Op *op = TFE_NewOp(context, name, status);
  TFE_OpAddInput(op, a, status);
  TFE_OpAddInput(op, b, status);
  TFE_OpSetAttrIntList(op, "strides", DIMS(1, 1, 1, 1));
  TFE_OpSetAttrString(op, "padding", "VALID", 5);
  TFE_TensorHandle *result = NULL;
  TFE_Execute(op, &result, &(int){1}, status);
  TF_Tensor *tensor = result ? TFE_TensorHandleResolve(result, status) : NULL;
  bool right = tensor;
  for (int64_t i = 0; right && i < tensor->count; i++)
    right = ((const float *)tensor_data(tensor))[i] == wanted;
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(result);
  TFE_DeleteOp(op);
  TF_DeleteStatus(status);
  return right;
}

static bool square_gives(TFE_Context *context, int64_t side, double value, float wanted) {
  TFE_TensorHandle *matrix = filled(DIMS(side, side), value);
  bool right = gives(context, "MatMul", matrix, matrix, wanted);
  TFE_DeleteTensorHandle(matrix);
  return right;
}

static int count_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  while (tasks && readdir(tasks)) count++;
  if (tasks) closedir(tasks);
  return count;
}

static void test_small_ops_do_not_load_it(void **state UNUSED) {
  assert_true(square_gives(ctx, 32, 1, 32));
  assert_null(onednn.engine);
}

static void test_one_thread_is_honoured(void **state UNUSED) {
  TFE_Context *alone = numbers_context(1);
  int before = count_threads();
  assert_true(square_gives(alone, 200, 1, 200));
  assert_non_null(onednn.engine);
  assert_int_equal(onednn_cache_count(), 1);
  assert_int_equal(count_threads(), before);
  TFE_DeleteContext(alone);
}

/* What the host program's own OpenMP code would see. */
__attribute__((no_sanitize("thread"))) static bool any_thread_flushes(void) {
  bool flushes = false;
#pragma omp parallel reduction(|| : flushes)
  flushes = float_mode_get() & FLOAT_MODE_FLUSH;
  return flushes;
}

static void test_hosts_threads_flush_denormals_meanwhile(void **state UNUSED) {
  if (FLOAT_MODE_FLUSH == 0) skip();
  assert_false(any_thread_flushes());
  assert_true(square_gives(ctx, 200, 1e-22, 0));
  assert_false(any_thread_flushes());
}

static void test_forked_child_multiplies(void **state UNUSED) {
  assert_true(square_gives(ctx, 200, 1, 200));
  pid_t child = fork();
  assert_int_not_equal(child, -1);
  if (child == 0) {
    alarm(30);
    _exit(!square_gives(ctx, 200, 1, 200));
  }
  int outcome;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(outcome, 0);
}

enum { CALLERS = 4, SHAPES = ONEDNN_CACHE_CAPACITY + 20, CHANNELS = 16 };

static TFE_TensorHandle *images[SHAPES], *filter;
static atomic_int wrong_results;

/* Two callers go each way, so they make the same primitives at once, and evict the others'. */
static void *convolve_all(void *goes_backwards) {
  for (int i = 0; i < SHAPES; i++)
    if (!gives(ctx, "Conv2D", images[goes_backwards ? SHAPES - 1 - i : i], filter, 2 * CHANNELS))
      wrong_results++;
  return NULL;
}

static void test_cache_is_bounded_under_many_callers(void **state UNUSED) {
  filter = filled(DIMS(1, 2, CHANNELS, 4), 1);
  for (int i = 0; i < SHAPES; i++)
    images[i] = filled(DIMS(1, 20 + i / 16, 12 + i % 16, CHANNELS), 1);
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; i++)
    assert_int_equal(pthread_create(&callers[i], NULL, convolve_all, i % 2 ? filter : NULL), 0);
  for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
  assert_int_equal(wrong_results, 0);
  assert_int_equal(onednn_cache_count(), ONEDNN_CACHE_CAPACITY);
  for (int i = 0; i < SHAPES; i++) TFE_DeleteTensorHandle(images[i]);
  TFE_DeleteTensorHandle(filter);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_small_ops_do_not_load_it),
      cmocka_unit_test(test_one_thread_is_honoured),
      cmocka_unit_test(test_hosts_threads_flush_denormals_meanwhile),
      cmocka_unit_test(test_forked_child_multiplies),
      cmocka_unit_test(test_cache_is_bounded_under_many_callers),
  };
  ctx = numbers_context(0);
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}

#else

static void test_needs_onednn(void **state UNUSED) { skip(); }

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_needs_onednn)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
