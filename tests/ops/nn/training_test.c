/* Gradients, volumes and optimizers: what a comparison with TensorFlow cannot show. */
#include <pthread.h>
#include <string.h>

#include "tests/support/heap.h"
#include "tests/support/numbers.h"

static TFE_Context *ctx, *one_thread;

/* An input is random numbers of a shape or, if it `is_sizes`, that shape itself. */
typedef struct input {
  bool is_sizes;
  int64_t dims[5];
} input;

/* Sizes and strides are the same along each axis of pixels. */
static const struct row {
  const char *op;
  int rank, size, stride;
  input inputs[3];
} rows[] = {
    {"Conv3D", 5, 0, 1, {{false, {2, 5, 9, 9, 16}}, {false, {2, 3, 3, 16, 8}}}},
    {"MaxPool3D", 5, 2, 2, {{false, {2, 8, 20, 20, 32}}}},
    {"Conv2DBackpropInput",
     4,
     0,
     2,
     {{true, {2, 29, 30, 20}}, {false, {3, 3, 20, 24}}, {false, {2, 15, 15, 24}}}},
    {"Conv2DBackpropFilter",
     4,
     0,
     2,
     {{false, {2, 29, 30, 20}}, {true, {3, 3, 20, 24}}, {false, {2, 15, 15, 24}}}},
    {"DepthwiseConv2dNativeBackpropInput",
     4,
     0,
     2,
     {{true, {2, 40, 40, 40}}, {false, {3, 3, 40, 1}}, {false, {2, 20, 20, 40}}}},
    {"DepthwiseConv2dNativeBackpropFilter",
     4,
     0,
     2,
     {{false, {2, 40, 40, 40}}, {true, {3, 3, 40, 1}}, {false, {2, 20, 20, 40}}}},
    {"MaxPoolGrad",
     4,
     3,
     2,
     {{false, {2, 20, 20, 40}}, {false, {2, 10, 10, 40}}, {false, {2, 10, 10, 40}}}},
    {"AvgPoolGrad", 4, 3, 2, {{true, {2, 20, 20, 40}}, {false, {2, 10, 10, 40}}}},
    {"MaxPoolWithArgmax", 4, 3, 2, {{false, {2, 20, 20, 40}}}},
};

static void set_list(TFE_Op *op, const char *name, int rank, int64_t value) {
  int64_t list[] = {1, value, value, value, 1};
  list[rank - 1] = 1;
  TFE_OpSetAttrIntList(op, name, list, rank);
}

static TFE_Op *new_op(TFE_Context *context, const struct row *row, TF_DataType dtype) {
  TFE_Op *op = test_op(context, row->op);
  uint64_t seed = 1;
  for (const input *next = row->inputs; next < row->inputs + 3 && next->dims[0]; next++) {
    numbers values = next->is_sizes ? numbers_new(DIMS(row->rank))
                                    : numbers_random(next->dims, row->rank, &seed);
    for (int64_t i = 0; i < values.count; i++)
      values.values[i] = next->is_sizes ? (double)next->dims[i] : values.values[i] / 7;
    numbers_add_input(op, next->is_sizes ? TF_INT32 : dtype, values);
    numbers_delete(values);
  }
  TFE_OpSetAttrString(op, "padding", "SAME", 4);
  set_list(op, "strides", row->rank, row->stride);
  if (row->size) set_list(op, "ksize", row->rank, row->size);
  return op;
}

static void threads_change_no_bit(void **state) {
  TFE_TensorHandle *alone = test_run(new_op(one_thread, *state, TF_FLOAT));
  TFE_TensorHandle *shared = test_run(new_op(ctx, *state, TF_FLOAT));
  TF_Tensor *wanted = TFE_TensorHandleResolve(alone, test_status);
  TF_Tensor *got = TFE_TensorHandleResolve(shared, test_status);
  assert_memory_equal(TF_TensorData(got), TF_TensorData(wanted), TF_TensorByteSize(wanted));
  TF_DeleteTensor(wanted);
  TF_DeleteTensor(got);
  TFE_DeleteTensorHandle(alone);
  TFE_DeleteTensorHandle(shared);
}

/* A 16-bit float needs the most temporary memory. */
static TFE_Op *new_narrow_op(const void *row) { return new_op(one_thread, row, TF_BFLOAT16); }

static void survives_each_failed_allocation(void **state) {
  assert_true(test_fail_each_allocation_of_op(new_narrow_op, *state) > 0);
}

static void absurd_sizes_are_refused(void **state UNUSED) {
  const struct row absurd[] = {
      {"Conv2DBackpropInput",
       4,
       0,
       INT32_MAX,
       {{true, {1, INT32_MAX, INT32_MAX, 1}}, {false, {1, 1, 1, 1}}, {false, {1, 1, 1, 1}}}},
      {"AvgPoolGrad",
       4,
       1,
       INT32_MAX,
       {{true, {1, INT32_MAX, INT32_MAX, 1}}, {false, {1, 1, 1, 1}}}},
      {"Conv2DBackpropFilter",
       4,
       0,
       1,
       {{false, {1, 1, 1, 1}}, {true, {INT32_MAX, INT32_MAX, 1, 1}}, {false, {1, 1, 1, 1}}}},
  };
  for (size_t i = 0; i < COUNT_OF(absurd); i++) {
    assert_null(test_try(new_op(ctx, &absurd[i], TF_FLOAT)));
    assert_status(test_status, TF_RESOURCE_EXHAUSTED, "too large");
  }
}

static void a_stride_may_be_far_longer_than_the_result(void **state UNUSED) {
  const struct row far = {"Conv2DBackpropInput",
                          4,
                          0,
                          INT32_MAX,
                          {{true, {1, 1, 2, 1}}, {false, {1, 1, 1, 1}}, {false, {1, 1, 1, 1}}}};
  TFE_TensorHandle *result = test_run(new_op(ctx, &far, TF_DOUBLE));
  uint64_t seed = 1;
  numbers both = numbers_random(DIMS(2), &seed);
  assert_numbers(result, NUMBERS((1, 1, 2, 1), both.values[0] * both.values[1] / 49, 0), 1e-12);
  numbers_delete(both);
}

/* Optimizers */

enum { STEPS = 2000 };

static TFE_TensorHandle *new_variable(const char *name) {
  TFE_Op *op = test_op(ctx, "VarHandleOp");
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, 0, test_status);
  TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
  TFE_TensorHandle *variable = test_run(op), *zero = test_float(0);
  test_run(test_op(ctx, "AssignVariableOp", variable, zero));
  TFE_DeleteTensorHandle(zero);
  return variable;
}

static float take_value(TFE_TensorHandle *variable) {
  TFE_Op *op = test_op(ctx, "ReadVariableOp", variable);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_DeleteTensorHandle(variable);
  return test_take_float(test_run(op));
}

/* Returns NULL if all steps succeed. */
static void *take_steps(void *handles) {
  TF_Status *status = TF_NewStatus();
  TFE_Op *op = TFE_NewOp(ctx, "ResourceApplyKerasMomentum", status);
  for (int step = 0; step < STEPS && TF_GetCode(status) == TF_OK; step++) {
    for (int i = 0; i < 5; i++) TFE_OpAddInput(op, ((TFE_TensorHandle **)handles)[i], status);
    TFE_Execute(op, NULL, &(int){0}, status);
  }
  bool failed = TF_GetCode(status) != TF_OK;
  TFE_DeleteOp(op);
  TF_DeleteStatus(status);
  return failed ? handles : NULL;
}

/* The first two threads each take the other's variable for a slot, and must not deadlock. The last
 * two each take 1 from the same variable, and must lose no step. */
static void steps_are_atomic(void **state UNUSED) {
  TFE_TensorHandle *a = new_variable("a"), *b = new_variable("b"), *c = new_variable("c");
  TFE_TensorHandle *zero = test_float(0), *one = test_float(1);
  TFE_TensorHandle *jobs[][5] = {{a, b, one, zero, one},
                                 {b, a, one, zero, one},
                                 {c, new_variable("d"), one, one, zero},
                                 {c, new_variable("e"), one, one, zero}};
  pthread_t threads[COUNT_OF(jobs)];
  for (size_t i = 0; i < COUNT_OF(jobs); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, take_steps, (void *)jobs[i]), 0);
  for (size_t i = 0; i < COUNT_OF(jobs); i++) {
    void *failure;
    pthread_join(threads[i], &failure);
    assert_null(failure);
  }
  assert_true(take_value(a) == 0 && take_value(b) == 0);
  assert_true(take_value(jobs[2][1]) == -1 && take_value(jobs[3][1]) == -1);
  assert_true(take_value(c) == -2 * STEPS);
  TFE_DeleteTensorHandle(zero);
  TFE_DeleteTensorHandle(one);
}

static void a_variable_of_another_type_is_refused(void **state UNUSED) {
  TFE_TensorHandle *variable = new_variable("f"),
                   *one = test_handle(TF_DOUBLE, SCALAR, &(double){1});
  assert_null(test_try(test_op(ctx, "ResourceApplyGradientDescent", variable, one, one)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "holds float, not double");
  assert_true(take_value(variable) == 0);
  TFE_DeleteTensorHandle(one);
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(absurd_sizes_are_refused),
      cmocka_unit_test(a_stride_may_be_far_longer_than_the_result),
      cmocka_unit_test(steps_are_atomic),
      cmocka_unit_test(a_variable_of_another_type_is_refused),
  };
  ctx = numbers_context(3);
  one_thread = numbers_context(1);
  int failures = test_run_rows(rows, survives_each_failed_allocation);
  failures += test_run_rows(rows, threads_change_no_bit);
  failures += cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  TFE_DeleteContext(one_thread);
  return failures;
}
