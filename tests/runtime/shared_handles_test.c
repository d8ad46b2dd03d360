/* Threads keep spare references to the handles that they use much, and nobody can tell. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/support/testing.h"

enum { THREADS = 3, USES = 200 };

static TFE_Context *ctx;
static atomic_int frees, failures;
static pthread_barrier_t barrier;

static void note_free(void *data UNUSED, size_t length UNUSED, void *arg UNUSED) { frees++; }

static TFE_TensorHandle *watched_handle(void) {
  static _Alignas(64) float ones[64] = {1};
  TF_Tensor *tensor = TF_NewTensor(TF_FLOAT, DIMS(64), ones, sizeof ones, note_free, NULL);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, test_status);
  TF_DeleteTensor(tensor);
  return handle;
}

static TFE_Op *sum_of(TFE_TensorHandle *x) {
  TFE_Op *op = TFE_NewOp(ctx, "AddV2", NULL);
  TFE_OpAddInput(op, x, NULL);
  TFE_OpAddInput(op, x, NULL);
  return op;
}

static void run(TFE_Op *op) {
  TFE_TensorHandle *sum = NULL;
  TFE_Execute(op, &sum, &(int){1}, NULL);
  TFE_DeleteOp(op);
  TF_Tensor *tensor = TFE_TensorHandleResolve(sum, NULL);
  failures += !tensor || *(float *)TF_TensorData(tensor) != 2;
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(sum);
}

static void *use_and_idle(void *x) {
  for (int i = 0; i < USES; i++) run(sum_of(x));
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return NULL;
}

/* Its last op runs while the handle is being deleted. */
static void *use_and_race(void *x) {
  for (int i = 0; i < USES; i++) run(sum_of(x));
  TFE_Op *last = sum_of(x);
  pthread_barrier_wait(&barrier);
  run(last);
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return NULL;
}

static void delete_while_threads_live(void *(*work)(void *)) {
  pthread_t threads[THREADS];
  TFE_TensorHandle *x = watched_handle();
  frees = 0;
  for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, work, x), 0);
  pthread_barrier_wait(&barrier);
  int early = frees;
  TFE_DeleteTensorHandle(x);
  if (work == use_and_race) pthread_barrier_wait(&barrier);
  int in_time = frees;
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  assert_int_equal(early, 0);
  assert_int_equal(in_time, 1);
  assert_int_equal(failures, 0);
}

static void deleting_a_handle_frees_it_at_once(void **state UNUSED) {
  delete_while_threads_live(use_and_idle);
}

static void or_else_its_last_op_does(void **state UNUSED) {
  for (int round = 0; round < 100; round++) delete_while_threads_live(use_and_race);
}

static void *use_all(void *handles) {
  for (int i = 0; i < USES; i++)
    for (TFE_TensorHandle **x = handles; *x; x++) run(sum_of(*x));
  return NULL;
}

static void a_thread_may_use_many_and_end(void **state UNUSED) {
  enum { HANDLES = 150 };
  TFE_TensorHandle *handles[HANDLES + 1] = {0};
  for (int i = 0; i < HANDLES; i++) handles[i] = watched_handle();
  frees = 0;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, use_all, (void *)handles), 0);
  use_all((void *)handles);
  pthread_join(thread, NULL);
  for (int i = 0; i < HANDLES; i++) {
    TFE_DeleteTensorHandle(handles[i]);
    assert_int_equal(frees, i + 1);
  }
  assert_int_equal(failures, 0);
}

int main(void) {
  ctx = test_context(1);
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(deleting_a_handle_frees_it_at_once),
      cmocka_unit_test(or_else_its_last_op_does),
      cmocka_unit_test(a_thread_may_use_many_and_end),
  };
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failed;
}
