/* Registering, checking, executing and clearing at the same time. Best run under TSan. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/testing.h"

enum { THREADS = 3, GENERATIONS = 200 };

static TFE_Context *ctx;
static TFE_TensorHandle *x;
static atomic_int failures, created, alive;
static atomic_int generation; /* everything up to this one has been registered */
static atomic_int laps;       /* of the threads' loops */
static atomic_bool stop;
static pthread_t threads[THREADS];

static void start_threads(void *(*work)(void *)) {
  stop = false;
  for (int i = 0; i < THREADS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, work, NULL), 0);
}

static void let_threads_run(void) {
  for (int seen = laps; laps == seen;) usleep(50);
}

static void end_lap(void) {
  atomic_fetch_add_explicit(&laps, 1, memory_order_relaxed); /* so as to hide no race from TSan */
  sched_yield();
}

static void join_threads(void) {
  stop = true;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  assert_int_equal(failures, 0);
}

/* The op's float output, or -1. Each of its `inputs` is x. */
static float run(TFE_Context *context, const char *name, int inputs) {
  TFE_Op *op = TFE_NewOp(context, name, NULL);
  while (inputs--) TFE_OpAddInput(op, x, NULL);
  TFE_TensorHandle *output = NULL;
  TFE_Execute(op, &output, &(int){1}, NULL);
  TFE_DeleteOp(op);
  TF_Tensor *tensor = TFE_TensorHandleResolve(output, NULL);
  float value = tensor ? *(float *)TF_TensorData(tensor) : -1;
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(output);
  return value;
}

static TF_Code check(const char *op, const char *device_type) {
  TF_Status *status = TF_NewStatus();
  TF_AttrBuilder *node = TF_NewAttrBuilder(op);
  TF_AttrBuilderCheckCanRunOnDevice(node, device_type, status);
  TF_Code code = TF_GetCode(status);
  TF_DeleteAttrBuilder(node);
  TF_DeleteStatus(status);
  return code;
}

typedef struct op_name {
  char string[32];
} op_name;

static op_name name_of(int number) {
  op_name name;
  (void)snprintf(name.string, sizeof name.string, "Generation%d", number);
  return name;
}

static void give_zero(void *state UNUSED, TF_OpKernelContext *kernel) {
  test_output_float(kernel, 0);
}

static void give_one(void *state UNUSED, TF_OpKernelContext *kernel) {
  test_output_float(kernel, 1);
}

static void *use_what_is_registered(void *unused) {
  for (int lap = 0; !stop; lap++, end_lap()) {
    int known = generation;
    failures += check(name_of(known).string, "CPU") != TF_OK;
    failures += check(name_of(known + 1).string, "GPU") != TF_NOT_FOUND;
    failures += run(ctx, name_of(known).string, 0) != 1;
    (void)run(ctx, name_of(known + 1).string, 0); /* absent, or at either stage */
    failures += run(ctx, "AddV2", 2) != 6;
    TF_DeleteBuffer(TF_GetRegisteredKernelsForOp(name_of(known + 1).string, NULL));
    if (lap % 64 == 0) TF_DeleteBuffer(TF_GetAllOpList());
  }
  return unused;
}

static void register_generation(int number) {
  op_name name = name_of(number);
  test_register_kernel(name.string, .compute = give_zero);
  test_register_op(name.string, .outputs = {"y: float"});
  if (number) let_threads_run();
  test_register_kernel(name.string, .compute = give_one, .priority = 1);
  generation = number;
}

static void threads_see_each_registration_once_it_has_returned(void **state UNUSED) {
  register_generation(0);
  start_threads(use_what_is_registered);
  for (int number = 1; number < GENERATIONS; number++) register_generation(number);
  join_threads();
}

static atomic_int wins;

static void *register_contested_ops(void *unused) {
  TF_Status *status = TF_NewStatus();
  for (int number = GENERATIONS + 1; number <= 2 * GENERATIONS; number++, end_lap()) {
    TF_RegisterOpDefinition(TF_NewOpDefinitionBuilder(name_of(number).string), status);
    wins += TF_GetCode(status) == TF_OK;
    failures += TF_GetCode(status) != TF_OK && TF_GetCode(status) != TF_ALREADY_EXISTS;
  }
  TF_DeleteStatus(status);
  return unused;
}

static void one_of_the_threads_that_define_an_op_wins(void **state UNUSED) {
  start_threads(register_contested_ops);
  join_threads();
  assert_int_equal(wins, GENERATIONS);
}

static void *create_slowly(TF_OpKernelConstruction *kernel UNUSED) {
  created++;
  alive++;
  usleep(200);
  return calloc(1, sizeof(atomic_int));
}

static void count_runs(void *runs, TF_OpKernelContext *kernel) {
  test_output_float(kernel, (float)++*(atomic_int *)runs);
}

static void delete_counter(void *runs) {
  alive--;
  free(runs);
}

static void *run_the_counter(void *unused) {
  for (; !stop; end_lap()) failures += run(ctx, "Counter", 0) < 1;
  return unused;
}

static void threads_share_one_instance_of_a_kernel(void **state UNUSED) {
  laps = created = 0;
  start_threads(run_the_counter);
  for (int i = 0; i < 20; i++) let_threads_run();
  join_threads();
  assert_int_equal(created, 1);
  assert_int_equal(run(ctx, "Counter", 0), laps + 1);
}

static void caches_can_be_cleared_while_threads_execute(void **state UNUSED) {
  start_threads(run_the_counter);
  for (int i = 0; i < GENERATIONS; i++) {
    let_threads_run();
    TFE_ContextClearCaches(ctx);
    TFE_ContextSetSoftDevicePlacement(ctx, i % 2, NULL);
  }
  join_threads();
  TFE_ContextClearCaches(ctx);
  assert_int_equal(alive, 0);
}

static pthread_barrier_t barrier;

static void *run_once_and_linger(void *context) {
  failures += run(context, "Counter", 0) != 1;
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return NULL;
}

static void deleting_a_context_deletes_the_kernels_that_idle_threads_ran(void **state UNUSED) {
  TFE_Context *own = test_context(1);
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&threads[0], NULL, run_once_and_linger, own);
  pthread_barrier_wait(&barrier);
  int before = alive;
  TFE_DeleteContext(own);
  int after = alive;
  pthread_barrier_wait(&barrier);
  pthread_join(threads[0], NULL);
  pthread_barrier_destroy(&barrier);
  assert_int_equal(before - after, 1);
  assert_int_equal(failures, 0);
}

static int set_up(void **state UNUSED) {
  ctx = test_context(1);
  x = test_float(3);
  test_register_op("Counter", .outputs = {"runs: float"}, .stateful = true);
  test_register_kernel("Counter", .create = create_slowly, .compute = count_runs,
                       .destroy = delete_counter);
  return 0;
}

static int tear_down(void **state UNUSED) {
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_see_each_registration_once_it_has_returned),
      cmocka_unit_test(one_of_the_threads_that_define_an_op_wins),
      cmocka_unit_test(threads_share_one_instance_of_a_kernel),
      cmocka_unit_test(caches_can_be_cleared_while_threads_execute),
      cmocka_unit_test(deleting_a_context_deletes_the_kernels_that_idle_threads_ran),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
