/* What variables do beyond the transcript that they share with TensorFlow. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include "runtime/eager/context.h"
#include "runtime/eager/handle.h"
#include "runtime/resource/resources.h"
#include "runtime/resource/variable.h"
#include "tests/support/gpu.h"
#include "tests/support/state.h"

static TFE_Context *ctx;
static TFE_TensorHandle *one;

static int set_up(void **state UNUSED) {
  ctx = test_context(2);
  one = test_float(1);
  return 0;
}

static int tear_down(void **state UNUSED) {
  TFE_DeleteTensorHandle(one);
  TFE_DeleteContext(ctx);
  return 0;
}

static float value_of(TFE_TensorHandle *held) {
  return test_take_float(test_run(test_read_op(ctx, held, TF_FLOAT)));
}

static void *bytes_of(TFE_TensorHandle *held) {
  TFE_TensorHandle *read = test_run(test_read_op(ctx, held, TF_FLOAT));
  void *bytes = TFE_TensorHandleDevicePointer(read, test_status);
  TFE_DeleteTensorHandle(read);
  return bytes;
}

static void check_reads_never_change(const char *device) {
  enum { COUNT = 4096 };
  static float ones[COUNT], twos[COUNT], threes[COUNT];
  for (int i = 0; i < COUNT; i++) ones[i] = 1, twos[i] = 2, threes[i] = 3;
  TFE_TensorHandle *step = test_move(ctx, device, test_handle(TF_FLOAT, DIMS(COUNT), ones));
  TFE_TensorHandle *held = test_variable(ctx, device, NULL, step);
  test_update(ctx, "AssignAddVariableOp", held, step);
  TFE_TensorHandle *earlier = test_run(test_read_op(ctx, held, TF_FLOAT));
  test_update(ctx, "AssignAddVariableOp", held, earlier);
  void *bytes = bytes_of(held);
  test_update(ctx, "AssignSubVariableOp", held, step);
  assert_ptr_equal(bytes_of(held), bytes); /* no one shared them, so it was done in place */

  TFE_TensorHandle *later = test_run(test_on(TEST_CPU, test_read_op(ctx, held, TF_FLOAT)));
  assert_placed(held, device, TEST_CPU);
  assert_placed(later, device, device);
  assert_handle(step, TF_FLOAT, DIMS(COUNT), ones);
  assert_handle(earlier, TF_FLOAT, DIMS(COUNT), twos);
  assert_handle(later, TF_FLOAT, DIMS(COUNT), threes);
  TFE_TensorHandle *const all[] = {step, held, earlier, later};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
}

static void what_was_read_on_the_cpu_never_changes(void **state UNUSED) {
  check_reads_never_change(TEST_CPU);
}

static void what_was_read_on_a_gpu_never_changes(void **state UNUSED) {
  TFE_Context *gpus = test_gpu_context();
  TFE_DeleteContext(ctx);
  ctx = gpus;
  check_reads_never_change(TEST_OTHER_GPU);
}

static void check_every_declared_update(const char *device, const char *type) {
  int count = 0;
  for (TF_DataType dtype = TF_FLOAT; dtype <= TF_UINT4; dtype++) {
    TF_AttrBuilder *builder = TF_NewAttrBuilder("AssignSubVariableOp");
    TF_AttrBuilderSetType(builder, "dtype", dtype);
    TF_AttrBuilderCheckCanRunOnDevice(builder, type, test_status);
    TF_DeleteAttrBuilder(builder);
    if (TF_GetCode(test_status) != TF_OK) continue;
    TFE_TensorHandle *value = test_handle(dtype, SCALAR, "0123456789abcdef");
    TFE_TensorHandle *held = test_variable(ctx, device, NULL, value);
    test_update(ctx, "AssignSubVariableOp", held, value);
    test_update(ctx, "AssignAddVariableOp", held, value);
    TFE_TensorHandle *read = test_run(test_read_op(ctx, held, dtype));
    assert_handle(read, dtype, SCALAR, "0123456789abcdef");
    TFE_TensorHandle *const all[] = {value, held, read};
    for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
    count++;
  }
  assert_true(count >= 4);
}

static void every_update_that_passes_the_check_runs(void **state UNUSED) {
  check_every_declared_update(TEST_CPU, "CPU");
  TFE_Context *gpus = test_gpu_context();
  TFE_DeleteContext(ctx);
  ctx = gpus;
  check_every_declared_update(TEST_GPU, "GPU");
}

static void an_unnamed_variable_without_a_value_cannot_be_read(void **state UNUSED) {
  TFE_TensorHandle *held = test_variable(ctx, "", NULL, NULL);
  assert_null(test_try(test_read_op(ctx, held, TF_FLOAT)));
  assert_status(test_status, TF_FAILED_PRECONDITION, "has no value");
  TFE_DeleteTensorHandle(held);
}

static void an_update_of_another_dtype_is_refused(void **state UNUSED) {
  TFE_TensorHandle *held = test_variable(ctx, "", "w\n", one);
  TFE_TensorHandle *integer = test_handle(TF_INT32, SCALAR, NULL);
  test_try(test_op(ctx, "AssignAddVariableOp", held, integer));
  assert_status(test_status, TF_INVALID_ARGUMENT, "'w\\x0a' holds float, not int32");
  assert_true(value_of(held) == 1);
  TFE_DeleteTensorHandle(integer);
  TFE_DeleteTensorHandle(held);
}

static void variables_that_no_one_can_reach_are_freed(void **state UNUSED) {
  for (int i = 0; i < PLAN_CACHE_LIMIT + 100; i++) {
    char name[16];
    assert_true(snprintf(name, sizeof name, "v%d", i) > 0);
    TFE_TensorHandle *named = test_variable(ctx, "", name, i % 2 ? one : NULL);
    test_run(test_op(ctx, "DestroyResourceOp", named));
    TFE_DeleteTensorHandle(named);
    TFE_DeleteTensorHandle(test_variable(ctx, "", NULL, one));
  }
  assert_null(ctx->settings.resources->variables);
  assert_true(HASH_COUNT(ctx->plans.table) <= PLAN_CACHE_LIMIT);
}

static void a_variable_outlives_its_context_but_its_name_does_not(void **state UNUSED) {
  TFE_TensorHandle *held = test_variable(ctx, "", "w", one);
  TFE_DeleteContext(ctx);
  ctx = test_context(1);
  TFE_TensorHandle *namesake = test_variable(ctx, "", "w", NULL);
  assert_true(value_of(held) == 1);
  assert_null(test_try(test_read_op(ctx, namesake, TF_FLOAT)));
  TFE_DeleteTensorHandle(held);
  TFE_DeleteTensorHandle(namesake);
}

static void a_variable_lasts_while_any_tensor_holds_its_handle(void **state UNUSED) {
  TFE_TensorHandle *pair[] = {test_variable(ctx, "", NULL, one), test_variable(ctx, "", "b", NULL)};
  TFE_Op *op = test_op(ctx, "Pack");
  TFE_OpAddInputList(op, pair, 2, test_status);
  TFE_TensorHandle *both = test_run(op);
  for (int i = 0; i < 2; i++) TFE_DeleteTensorHandle(pair[i]);
  op = test_op(ctx, "Unpack", both);
  TFE_DeleteTensorHandle(both);
  TFE_OpSetAttrInt(op, "num", 2);
  TFE_TensorHandle *first = test_run(op);
  test_update(ctx, "AssignAddVariableOp", first, one);
  assert_true(value_of(first) == 2);
  TFE_DeleteTensorHandle(first);
  assert_null(ctx->settings.resources->variables);
}

static void a_resource_that_was_copied_as_bytes_is_found_by_its_name(void **state UNUSED) {
  TFE_TensorHandle *held = test_variable(ctx, "", NULL, one);
  const TF_TString *element = TFE_TensorHandleDevicePointer(held, test_status);
  TF_TString bytes = {0};
  TF_StringCopy(&bytes, TF_StringGetDataPointer(element), TF_StringGetSize(element));
  TFE_TensorHandle *copy = TFE_NewTensorHandleFromScalar(TF_RESOURCE, &bytes, sizeof bytes, NULL);
  TF_StringDealloc(&bytes);
  test_update(ctx, "AssignAddVariableOp", copy, one);
  assert_true(value_of(held) == 2);

  TFE_TensorHandle *nonsense = test_handle(TF_RESOURCE, SCALAR, NULL);
  assert_null(test_try(test_read_op(ctx, nonsense, TF_FLOAT)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "is a resource of device ''");
  TFE_TensorHandle *const all[] = {held, copy, nonsense};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
}

static void a_gpu_gathers_from_its_variables(void **state UNUSED) {
  TFE_Context *with_gpu = test_gpu_context();
  TFE_TensorHandle *indices = test_handle(TF_INT64, DIMS(2), (int64_t[]){1, 0});
  TFE_TensorHandle *values[] = {test_handle(TF_FLOAT, DIMS(2, 2), (float[]){1, 2, 3, 4}),
                                test_handle(TF_STRING, DIMS(2), (const char *[]){"a", "b"})};
  TFE_TensorHandle *rows[2];
  for (int i = 0; i < 2; i++) {
    TFE_TensorHandle *table = test_variable(with_gpu, TEST_GPU, NULL, values[i]);
    TFE_Op *op = test_op(with_gpu, "ResourceGather", table, indices);
    TFE_OpSetAttrType(op, "dtype", values[i]->dtype);
    TFE_OpSetAttrInt(op, "batch_dims", !i);
    rows[i] = test_run(op);
    TFE_TensorHandle *dims = test_run(test_op(with_gpu, "VariableShape", table));
    assert_handle(dims, TF_INT32, DIMS(2 - i), (int32_t[]){2, 2});
    TFE_DeleteTensorHandle(dims);
    TFE_DeleteTensorHandle(table);
  }
  assert_placed(rows[0], TEST_GPU, TEST_GPU);
  assert_handle(rows[0], TF_FLOAT, DIMS(2), (float[]){2, 3});
  assert_string_equal(TF_StringGetDataPointer(tensor_data(&rows[1]->tensor)), "b");
  TFE_TensorHandle *const all[] = {indices, values[0], values[1], rows[0], rows[1]};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
  TFE_DeleteContext(with_gpu);
}

static void copy_float(TF_OpKernelContext *kernel UNUSED, TF_Tensor *source, TF_Tensor *dest) {
  *(float *)TF_TensorData(dest) = *(float *)TF_TensorData(source);
  TF_DeleteTensor(source);
  TF_DeleteTensor(dest);
}

/* Adds 1 to each of two variables, which may be the same, holding both tensors at once. */
static void compute_bump_both(void *state UNUSED, TF_OpKernelContext *kernel) {
  TF_VariableInputLockHolder *locks;
  TF_MaybeLockVariableInputMutexesInOrder(kernel, false, false, (int[]){0, 1}, 2, copy_float,
                                          &locks, NULL);
  TF_Tensor *values[2];
  for (int i = 0; i < 2; i++)
    TF_GetInputTensorFromVariable(kernel, i, false, false, false, copy_float, &values[i], NULL);
  for (int i = 0; i < 2; i++) {
    *(float *)TF_TensorData(values[i]) += 1;
    TF_DeleteTensor(values[i]);
  }
  TF_ReleaseVariableInputLockHolder(locks);
}

static void an_update_in_place_changes_the_version(void **state UNUSED) {
  TFE_TensorHandle *held = test_variable(ctx, "", NULL, one);
  const variable *inside = variable_behind(&held->tensor);
  for (int i = 0; i < 4; i++) {
    uint64_t before = inside->version;
    test_update(ctx, i % 2 ? "BumpBoth" : "AssignAddVariableOp", held, i % 2 ? held : one);
    assert_true(inside->version != before);
  }
  assert_true(value_of(held) == 7);
  TFE_DeleteTensorHandle(held);
}

static void never_update(TF_OpKernelContext *kernel UNUSED, TF_Tensor *tensor UNUSED,
                         TF_Tensor *value UNUSED, int op UNUSED) {
  fail();
}

static void compute_update(void *state UNUSED, TF_OpKernelContext *kernel) {
  TF_AssignUpdateVariable(kernel, 0, 1, 0, 0, copy_float, never_update, NULL);
}

static void a_kernel_cannot_update_a_variable_without_a_value(void **state UNUSED) {
  test_register_op("OwnUpdate", .inputs = {"a: resource", "b: float"});
  test_register_kernel("OwnUpdate", .compute = compute_update);
  TFE_TensorHandle *held = test_variable(ctx, "", "w", NULL);
  test_try(test_op(ctx, "OwnUpdate", held, one));
  assert_status(test_status, TF_NOT_FOUND, "'w' has no value");
  TFE_DeleteTensorHandle(held);
}

enum { ROUNDS = 2000 };

typedef struct updater {
  const char *op;
  TFE_TensorHandle *inputs[2];
} updater;

static void *update_often(void *argument) {
  const updater *self = argument;
  for (int i = 0; i < ROUNDS; i++) {
    TFE_Op *op = TFE_NewOp(ctx, self->op, NULL);
    for (int k = 0; k < 2; k++) TFE_OpAddInput(op, self->inputs[k], NULL);
    TFE_Execute(op, NULL, &(int){0}, NULL);
    TFE_DeleteOp(op);
  }
  return NULL;
}

static void no_update_is_lost_among_threads(void **state UNUSED) {
  TFE_TensorHandle *a = test_variable(ctx, "", "a", one), *b = test_variable(ctx, "", NULL, one);
  updater updaters[] = {{"BumpBoth", {a, b}},
                        {"BumpBoth", {b, a}},
                        {"BumpBoth", {a, a}},
                        {"AssignAddVariableOp", {a, one}}};
  pthread_t threads[COUNT_OF(updaters)];
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    pthread_create(&threads[i], NULL, update_often, &updaters[i]);
  for (int i = 0; i < ROUNDS; i++) assert_true(value_of(a) >= 1);
  for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  assert_true(value_of(a) == 1 + 5 * ROUNDS);
  assert_true(value_of(b) == 1 + 2 * ROUNDS);
  assert_handle(one, TF_FLOAT, SCALAR, &(float){1});
  TFE_DeleteTensorHandle(a);
  TFE_DeleteTensorHandle(b);
}

static void *open_gate_once_closed(void *argument) {
  resources *owner = argument;
  for (bool closed = false; !closed; sched_yield()) {
    pthread_mutex_lock(&owner->lock);
    closed = owner->phase != RESOURCES_OPEN;
    pthread_mutex_unlock(&owner->lock);
  }
  test_open_gate();
  return NULL;
}

static void names_last_until_a_deleted_context_has_run_its_queue(void **state UNUSED) {
  test_register_gate();
  test_go_async(ctx);
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "Gated", one)));
  TFE_DeleteTensorHandle(test_variable(ctx, "", "w", one));
  TFE_TensorHandle *again = test_variable(ctx, "", "w", NULL);
  TFE_TensorHandle *read = test_run(test_read_op(ctx, again, TF_FLOAT));
  TFE_DeleteTensorHandle(again);
  pthread_t opener;
  pthread_create(&opener, NULL, open_gate_once_closed, ctx->settings.resources);
  TFE_DeleteContext(ctx);
  ctx = NULL;
  pthread_join(opener, NULL);
  assert_true(test_take_float(read) == 1);
}

static void *delete_on_thread(void *handle) {
  TFE_DeleteTensorHandle(handle);
  return NULL;
}

static void a_chain_of_variables_is_freed_on_a_small_stack(void **state UNUSED) {
  TFE_TensorHandle *last = test_variable(ctx, "", NULL, one);
  for (int i = 0; i < 20000; i++) {
    TFE_TensorHandle *holder = test_variable(ctx, "", NULL, last);
    TFE_DeleteTensorHandle(last);
    last = holder;
  }
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, &small, delete_on_thread, last), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&small);
  assert_null(ctx->settings.resources->variables);
}

static int register_ops(void **state UNUSED) {
  test_register_op("BumpBoth", .inputs = {"a: resource", "b: resource"});
  test_register_kernel("BumpBoth", .compute = compute_bump_both);
  return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(what_was_read_on_the_cpu_never_changes),
      TEST(an_unnamed_variable_without_a_value_cannot_be_read),
      TEST(an_update_of_another_dtype_is_refused),
      TEST(variables_that_no_one_can_reach_are_freed),
      TEST(a_variable_outlives_its_context_but_its_name_does_not),
      TEST(a_variable_lasts_while_any_tensor_holds_its_handle),
      TEST(a_resource_that_was_copied_as_bytes_is_found_by_its_name),
      TEST(an_update_in_place_changes_the_version),
      TEST(a_kernel_cannot_update_a_variable_without_a_value),
      TEST(no_update_is_lost_among_threads),
      TEST(what_was_read_on_a_gpu_never_changes),
      TEST(a_gpu_gathers_from_its_variables),
      TEST(every_update_that_passes_the_check_runs),
      TEST(names_last_until_a_deleted_context_has_run_its_queue),
      TEST(a_chain_of_variables_is_freed_on_a_small_stack),
  };
  return cmocka_run_group_tests(tests, register_ops, NULL);
}
