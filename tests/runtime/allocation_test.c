/* The linker wraps the heap's functions. A warm op calls none, and what no_memory_test.c cannot
 * fail may fail too: first uses by the process or a thread, and long strings. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>

#include "opyard/plan.h"
#include "tests/support/messages.h"

static _Thread_local long allocations, first_to_fail, last_to_fail;

static bool refuse(void) { return ++allocations >= first_to_fail && allocations <= last_to_fail; }

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
int __real_posix_memalign(void **out, size_t alignment, size_t size);

void *__wrap_malloc(size_t size) { return refuse() ? NULL : __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) {
  return refuse() ? NULL : __real_calloc(count, size);
}
void *__wrap_realloc(void *block, size_t size) {
  return refuse() ? NULL : __real_realloc(block, size);
}
int __wrap_posix_memalign(void **out, size_t alignment, size_t size) {
  return refuse() ? ENOMEM : __real_posix_memalign(out, alignment, size);
}

static void run_common_calls(TFE_Context *ctx, TFE_TensorHandle *matrix) {
  TF_Status *status = TF_NewStatus();
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "AddV2", matrix, matrix)));
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "Identity", matrix)));
  TFE_Op *op = test_op(ctx, "MatMul", matrix, matrix);
  TFE_OpSetAttrBool(op, "transpose_a", true);
  TFE_OpSetDevice(op, "/cpu:0", status);
  assert_true(test_take_float(test_run(op)) == 10);
  op = test_op(ctx, "PassThrough", matrix);
  TFE_OpSetAttrString(op, "padding", "SAME", 4);
  TFE_OpSetAttrIntList(op, "strides", DIMS(1, 2, 2, 1));
  TFE_DeleteTensorHandle(test_run(op));
  assert_ok(test_can_run("AddV2", TF_FLOAT, "CPU"));
  TF_DeleteStatus(status);
}

static void a_warm_op_or_check_calls_no_malloc(void **state UNUSED) {
  if (OPYARD_ADDRESS_SANITIZER) skip(); /* which turns the free lists off */
  test_register_op("PassThrough", .inputs = {"x: T"}, .outputs = {"y: T"}, .attrs = {"T: type"});
  test_register_kernel("PassThrough");
  TFE_Context *ctx = test_context(1);
  TFE_TensorHandle *matrix = test_handle(TF_FLOAT, DIMS(2, 2), (float[]){1, 2, 3, 4});
  allocations = 0;
  for (int i = 0; i < 2; i++) run_common_calls(ctx, matrix);
  assert_int_not_equal(allocations, 0);
  allocations = 0;
  for (int i = 0; i < 100; i++) run_common_calls(ctx, matrix);
  assert_int_equal(allocations, 0);
  TFE_DeleteTensorHandle(matrix);
  TFE_DeleteContext(ctx);
}

/* The first has a direct call, and allocates nothing even once. The second uses the free lists. */
static void a_plan_call_calls_no_malloc(void **state UNUSED) {
  TFE_Context *ctx = test_context(1);
  TF_ShapeAndType matrix = {2, (int64_t[]){2, 2}, TF_FLOAT};
  for (int is_product = 0; is_product < (OPYARD_ADDRESS_SANITIZER ? 1 : 2); is_product++) {
    TF_AttrBuilder *node = TF_NewAttrBuilder(is_product ? "MatMul" : "AddV2");
    opyard_plan *held = opyard_plan_new(
        ctx, node, NULL, &(TF_ShapeAndTypeList){2, (TF_ShapeAndType[]){matrix, matrix}}, 0, NULL);
    float x[] = {1, 2, 3, 4}, z[4];
    DLTensor input = *opyard_plan_input(held, 0), output = *opyard_plan_output(held, 0);
    input.data = x;
    output.data = z;
    for (int i = 0; i < 100; i++) {
      if (i == is_product) allocations = 0;
      opyard_plan_call(held, (DLTensor[]){input, input}, 2, &output, 1, test_status);
    }
    assert_int_equal(allocations, 0);
    assert_true(z[3] == (is_product ? 22 : 8));
    opyard_plan_delete(held);
    TF_DeleteAttrBuilder(node);
  }
  TFE_DeleteContext(ctx);
}

/* Scenarios. Each returns whether it got the right result, and stops at the first failure, which
 * stays in test_status unless it was that of a function without a status. */

static bool is_ok(void) { return TF_GetCode(test_status) == TF_OK; }

/* A decomposition brings its parts into the registry too. */
static bool create_the_default_registry(void) {
  TF_OpIsStateful("L2Loss", test_status);
  return is_ok();
}

static void *read_the_tensor(TF_OpKernelConstruction *kernel) {
  TF_Tensor *tensor = NULL;
  TF_DeleteBuffer(TF_OpKernelConstruction_GetNodeDef(kernel, test_status));
  if (is_ok()) TF_OpKernelConstruction_GetAttrTensor(kernel, "value", &tensor, test_status);
  TF_OpKernelConstruction_Failure(kernel, test_status);
  return tensor;
}

static void output_the_tensor(void *tensor, TF_OpKernelContext *kernel) {
  for (int i = 0; i < TF_NumOutputs(kernel); i++) {
    TF_SetOutput(kernel, i, tensor, test_status);
    TF_OpKernelContext_Failure(kernel, test_status);
  }
}

static void delete_the_tensor(void *tensor) { TF_DeleteTensor(tensor); }

static TF_Tensor *long_string;
static TFE_ContextOptions *two_cpus;

static void prepare_the_wide_op(void) {
  long_string = test_tensor(TF_STRING, DIMS(1, 1, 1, 1, 1, 1, 1),
                            (const char *[]){"too long to be stored in place"});
  TF_Buffer *config = test_message(&pb__config__descriptor,
                                   "device_count [{ key: 'CPU' value: 2 }, { key: 'GPU' }]");
  two_cpus = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(two_cpus, config->data, config->length, test_status);
  TF_DeleteBuffer(config);
  test_register_op("Wide", .inputs = {"x: N * T"}, .outputs = {"y: N * T"},
                   .attrs = {"N: int", "T: type", "value: tensor"});
  test_register_kernel("Wide", .create = read_the_tensor, .compute = output_the_tensor,
                       .destroy = delete_the_tensor);
}

/* More inputs, outputs and dimensions than fit in place, and a copy between devices. */
static bool execute_a_wide_op(void) {
  enum { WIDTH = 10 };
  TFE_TensorHandle *inputs[WIDTH], *outputs[WIDTH] = {0};
  TFE_Context *ctx = TFE_NewContext(two_cpus, test_status);
  TFE_TensorHandle *input = ctx ? TFE_NewTensorHandle(long_string, test_status) : NULL;
  for (int i = 0; i < WIDTH; i++) inputs[i] = input;
  TFE_Op *op = input ? TFE_NewOp(ctx, "Wide", test_status) : NULL;
  if (is_ok()) TFE_OpAddInputList(op, inputs, WIDTH, test_status);
  if (is_ok()) TFE_OpSetDevice(op, "/cpu:1", test_status);
  if (is_ok()) TFE_OpSetAttrTensor(op, "value", long_string, test_status);
  if (is_ok()) TFE_Execute(op, outputs, &(int){WIDTH}, test_status);
  TF_Tensor *last = is_ok() ? TFE_TensorHandleResolve(outputs[WIDTH - 1], test_status) : NULL;
  bool right =
      last && TF_StringGetSize(TF_TensorData(last)) == TF_StringGetSize(TF_TensorData(long_string));
  TF_DeleteTensor(last);
  for (int i = 0; i < WIDTH; i++) TFE_DeleteTensorHandle(outputs[i]);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(input);
  TFE_DeleteContext(ctx);
  return right;
}

typedef struct attempt {
  bool (*scenario)(void);
  long first_to_fail, last_to_fail, allocations;
  bool succeeded;
} attempt;

/* On a new thread, whose free lists are empty. */
static void *make_attempt(void *argument) {
  attempt *self = argument;
  first_to_fail = self->first_to_fail;
  last_to_fail = self->last_to_fail;
  self->succeeded = self->scenario();
  self->allocations = allocations;
  return NULL;
}

/* Whether the scenario got as far as allocation number `first`. */
static bool fails_cleanly(bool (*scenario)(void), long first, long last) {
  attempt self = {scenario, first, last, 0, false};
  pthread_t thread;
  status_clear(test_status);
  assert_int_equal(pthread_create(&thread, NULL, make_attempt, &self), 0);
  pthread_join(thread, NULL);
  if (!is_ok()) assert_status(test_status, TF_RESOURCE_EXHAUSTED, "");
  assert_true(self.succeeded || self.allocations >= first);
  return self.allocations >= first;
}

static void the_default_registry_can_be_created_after_failures(void **state UNUSED) {
  long first = 1;
  while (fails_cleanly(create_the_default_registry, first, first)) first++;
  assert_true(first > 10);
}

/* Each allocation fails alone, and then with all that follow. ASan sees what that leaks. */
static void a_threads_first_op_succeeds_or_reports_no_memory(void **state UNUSED) {
  prepare_the_wide_op();
  long first = 1;
  while (fails_cleanly(execute_a_wide_op, first, first))
    fails_cleanly(execute_a_wide_op, first++, LONG_MAX);
  assert_true(first > 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_default_registry_can_be_created_after_failures), /* must be first */
      cmocka_unit_test(a_warm_op_or_check_calls_no_malloc),
      cmocka_unit_test(a_plan_call_calls_no_malloc),
      cmocka_unit_test(a_threads_first_op_succeeds_or_reports_no_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
