/* OpenCL and CLBlast when they run out of memory, which PoCL never says. Here each call that can do
 * so is replaced by one that does for as long as the GPU's cache holds a large block. */
#include <pthread.h>
#include <time.h>

#include "devices/gpu/opencl/device.h"
#include "tests/devices/gpu/clblast_double.h"
#include "tests/support/gpu.h"

enum { FILLER = 1 << 20 };

static TFE_Context *ctx;
static opencl_api real;
static const char *starved; /* the call that lacks memory */
static cl_int starved_error;
static int refusals;

static size_t cached_bytes(void) {
  size_t cached = 0;
  opyard_gpu_memory_use(ctx, TEST_GPU, NULL, &cached, NULL);
  return cached;
}

static cl_int refusal(const char *call) {
  if (!starved || strcmp(call, starved) != 0 || cached_bytes() < FILLER) return CL_SUCCESS;
  refusals++;
  return starved_error;
}

#define STARVED(name, parameters, ...)             \
  static cl_int starved_##name parameters {        \
    cl_int error = refusal(#name);                 \
    return error ? error : real.name(__VA_ARGS__); \
  }
#define STARVED_MAKER(Result, name, parameters, ...)                         \
  static Result starved_##name parameters {                                  \
    return (*error = refusal(#name)) ? NULL : real.name(__VA_ARGS__, error); \
  }
#define EVENTS cl_uint n, const cl_event *waits, cl_event *event

STARVED(EnqueueWriteBuffer,
        (cl_command_queue q, cl_mem m, cl_bool b, size_t at, size_t size, const void *from, EVENTS),
        q, m, b, at, size, from, n, waits, event)
STARVED(EnqueueReadBuffer,
        (cl_command_queue q, cl_mem m, cl_bool b, size_t at, size_t size, void *to, EVENTS), q, m,
        b, at, size, to, n, waits, event)
STARVED(EnqueueCopyBuffer,
        (cl_command_queue q, cl_mem from, cl_mem to, size_t i, size_t j, size_t size, EVENTS), q,
        from, to, i, j, size, n, waits, event)
STARVED(EnqueueMigrateMemObjects,
        (cl_command_queue q, cl_uint count, const cl_mem *m, cl_mem_migration_flags f, EVENTS), q,
        count, m, f, n, waits, event)
STARVED(EnqueueMarkerWithWaitList, (cl_command_queue q, EVENTS), q, n, waits, event)
STARVED(EnqueueNDRangeKernel,
        (cl_command_queue q, cl_kernel k, cl_uint rank, const size_t *at, const size_t *items,
         const size_t *group, EVENTS),
        q, k, rank, at, items, group, n, waits, event)
STARVED(Flush, (cl_command_queue q), q)
STARVED_MAKER(cl_kernel, CreateKernel, (cl_program program, const char *name, cl_int *error),
              program, name)

static void fill_cache(void) {
  TFE_DeleteTensorHandle(test_move(ctx, TEST_GPU, test_handle(TF_UINT8, DIMS(FILLER), NULL)));
}

static void begin(void) {
  starved = NULL;
  refusals = 0;
  if (!ctx) {
    ctx = test_gpu_context();
    real = opencl;
  }
#define REPLACE(name) opencl.name = starved_##name
  REPLACE(EnqueueWriteBuffer);
  REPLACE(EnqueueReadBuffer);
  REPLACE(EnqueueCopyBuffer);
  REPLACE(EnqueueMigrateMemObjects);
  REPLACE(EnqueueMarkerWithWaitList);
  REPLACE(EnqueueNDRangeKernel);
  REPLACE(Flush);
  REPLACE(CreateKernel);
  fill_cache();
}

static const struct call_row {
  const char *name;
  cl_int error;
} call_rows[] = {
    {"CreateKernel", CL_OUT_OF_HOST_MEMORY}, /* only the first row makes one */
    {"EnqueueWriteBuffer", CL_MEM_OBJECT_ALLOCATION_FAILURE},
    {"EnqueueReadBuffer", CL_OUT_OF_RESOURCES},
    {"EnqueueCopyBuffer", CL_MEM_OBJECT_ALLOCATION_FAILURE},
    {"EnqueueMigrateMemObjects", CL_MEM_OBJECT_ALLOCATION_FAILURE},
    {"EnqueueMarkerWithWaitList", CL_OUT_OF_RESOURCES},
    {"EnqueueNDRangeKernel", CL_MEM_OBJECT_ALLOCATION_FAILURE},
};

static void test_call_is_retried(void **state) {
  const struct call_row *row = *state;
  begin();
  starved = row->name;
  starved_error = row->error;
  TFE_TensorHandle *here = test_move(ctx, TEST_GPU, test_float(3));
  TFE_TensorHandle *across =
      test_move(ctx, TEST_GPU, test_move(ctx, TEST_OTHER_GPU, test_float(4)));
  TFE_Op *add = test_on(TEST_GPU, test_op(ctx, "AddV2", here, across));
  TFE_DeleteTensorHandle(here); /* so that the sum is in place, and a second run would show */
  assert_true(test_take_float(test_run(add)) == 7);
  assert_true(refusals > 0);
  TFE_DeleteTensorHandle(across);
}

static void test_a_failed_flush_fails_only_one_op(void **state UNUSED) {
  begin();
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_float(3));
  starved = "Flush";
  starved_error = CL_OUT_OF_RESOURCES;
  assert_null(test_try(test_op(ctx, "AddV2", x, x)));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "CL_OUT_OF_RESOURCES");
  assert_true(test_take_float(test_run(test_op(ctx, "AddV2", x, x))) == 6);
  TFE_DeleteTensorHandle(x);
}

#if OPYARD_HAS_CLBLAST
enum { SIDE = 256 }; /* the least that goes to CLBlast */

static _Atomic int products, running, overlaps;

static int compile_slowly(void) {
  overlaps += running++ > 0;
  nanosleep(&(struct timespec){0, 20000000}, NULL);
  running--;
  products++;
  return CL_SUCCESS;
}

static void *multiply_on(void *gpu) {
  gpu_matrices square = {.row_stride = SIDE};
  bool queued = false;
  opencl_multiply(gpu, &(gpu_product){TF_DOUBLE, 1, SIDE, SIDE, SIDE, square, square, square},
                  &queued, NULL);
  return NULL;
}

static void test_first_products_take_turns(void **state UNUSED) {
  begin();
  device *const *gpus;
  int count;
  assert_int_equal(device_builtin_gpus(&gpus, &count, test_status), TF_OK);
  clblast_double_product = compile_slowly;
  pthread_t threads[2];
  for (int i = 0; i < 2; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, multiply_on, gpus[i]), 0);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  assert_int_equal(products, 2);
  assert_int_equal(overlaps, 0);
}

static int need_the_cache(void) {
  products++;
  return cached_bytes() ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_SUCCESS;
}

static int need_too_much(void) { return CL_OUT_OF_RESOURCES; }

static void test_a_product_is_retried_and_then_done_without_clblast(void **state UNUSED) {
  begin();
  static float ones[SIDE * SIDE];
  for (size_t i = 0; i < COUNT_OF(ones); i++) ones[i] = 1;
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_handle(TF_FLOAT, DIMS(SIDE, SIDE), ones));
  products = 0;
  clblast_double_product = need_the_cache;
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "MatMul", x, x)));
  assert_int_equal(products, 2);
  clblast_double_product = need_too_much;
  assert_true(test_take_float(test_run(test_op(ctx, "MatMul", x, x))) == SIDE);
  TFE_DeleteTensorHandle(x);
}
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
    cmocka_unit_test(test_a_failed_flush_fails_only_one_op),
#if OPYARD_HAS_CLBLAST
    cmocka_unit_test(test_first_products_take_turns),
    cmocka_unit_test(test_a_product_is_retried_and_then_done_without_clblast),
#endif
  };
  int failures = test_run_rows(call_rows, test_call_is_retried);
  failures += cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
