#include <float.h>
#include <pthread.h>
#include <string.h>

#include "tests/support/gpu.h"
#include "tests/support/plans.h"

static TFE_Context *ctx;

static int set_up(void **state UNUSED) {
  ctx = test_context(1);
  return 0;
}

static int tear_down(void **state UNUSED) {
  TFE_DeleteContext(ctx);
  return 0;
}

static opyard_plan *new_plan(const char *op, const TF_ShapeAndTypeList *inputs, unsigned flags) {
  TF_AttrBuilder *node = TF_NewAttrBuilder(op);
  opyard_plan *made = opyard_plan_new(ctx, node, NULL, inputs, flags, test_status);
  TF_DeleteAttrBuilder(node);
  return made;
}

static TF_Status *call(const opyard_plan *held, DLTensor x, DLTensor y, DLTensor z) {
  int inputs = opyard_plan_input(held, 1) ? 2 : 1;
  TF_Code code = opyard_plan_call(held, (DLTensor[]){x, y}, inputs, &z, 1, test_status);
  assert_int_equal(code, TF_GetCode(test_status));
  return test_status;
}

static void a_plan_describes_itself_and_outlives_its_context(void **state UNUSED) {
  opyard_plan *held = new_plan("MatMul", ITEMS(ITEM(TF_FLOAT, -1, 3), ITEM(0, 3, 1)), 0);
  TFE_DeleteContext(ctx);
  ctx = NULL;
  const DLTensor *output = opyard_plan_output(held, 0);
  assert_int_equal(output->ndim, 2);
  assert_memory_equal(output->shape, ((int64_t[]){-1, 1}), 16);
  assert_int_equal(output->device.device_type, kDLCPU);
  assert_int_equal(opyard_dtype_from_dlpack(opyard_plan_input(held, 1)->dtype), TF_FLOAT);
  assert_null(opyard_plan_output(held, 1));
  assert_string_equal(opyard_plan_device(held), TEST_CPU);
  assert_string_equal(opyard_kernel_def_op(opyard_plan_kernel(held)), "MatMul");
  assert_null(opyard_plan_stream(held));

  float x[] = {1, 2, 3, 4, 5, 6}, z[3] = {0, 0, -1};
  assert_ok(call(held, DL_FLOATS(x, 2, 3), DL_FLOATS(x, 3, 1), DL_FLOATS(z, 2, 1)));
  assert_memory_equal(z, ((float[]){14, 32, -1}), sizeof z);
  assert_ok(call(held, DL_FLOATS(NULL, 0, 3), DL_FLOATS(x, 3, 1), DL_FLOATS(NULL, 0, 1)));
  assert_status(call(held, DL_FLOATS(x, 2, 3), DL_FLOATS(x, 3, 1), DL_FLOATS(z + 2, 1, 1)),
                TF_INVALID_ARGUMENT, "output 0 of MatMul",
                "has shape [1,1], but the op gives [2,1]");
  assert_true(z[2] == -1);
  opyard_plan_delete(held);
}

/* Lengths on both sides of where the direct call ends, and where threads begin. */
static void plans_give_what_execute_gives(void **state UNUSED) {
  static const char *const ops[] = {"AddV2", "Maximum", "Tanh", "Identity", "Softmax", "Relu"};
  static const int64_t lengths[] = {1, 4, 4096, 4097, 100000};
  static float x[100001], y[100001], z[100001];
  uint64_t seed = 1;
  for (size_t i = 0; i < COUNT_OF(x); i++) {
    x[i] = (float)test_random(&seed, 200) / 50 - 2;
    y[i] = i % 3 ? FLT_MIN / 4 : 1;
  }
  x[1] = x[2] = FLT_MIN / 2;
  for (size_t run = 0; run < 2 * COUNT_OF(ops) * COUNT_OF(lengths); run++) {
    size_t op = run / 2 % COUNT_OF(ops);
    int64_t length = lengths[run / 2 / COUNT_OF(ops)];
    TF_ShapeAndType item = ITEM(TF_FLOAT, run % 2 ? length : -1);
    opyard_plan *held = new_plan(
        ops[op], &(TF_ShapeAndTypeList){op < 2 ? 2 : 1, (TF_ShapeAndType[]){item, item}}, 0);
    assert_ok(
        call(held, DL_FLOATS(x + 1, length), DL_FLOATS(y + 1, length), DL_FLOATS(z + 1, length)));
    TFE_TensorHandle *a = test_handle(TF_FLOAT, DIMS(length), x + 1);
    TFE_TensorHandle *b = op < 2 ? test_handle(TF_FLOAT, DIMS(length), y + 1) : NULL;
    TFE_TensorHandle *eager = test_run(test_op(ctx, ops[op], a, b));
    assert_handle(eager, TF_FLOAT, DIMS(length), z + 1);
    TFE_TensorHandle *const all[] = {a, b, eager};
    for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
    opyard_plan_delete(held);
  }
}

static void the_callers_float_mode_can_be_kept(void **state UNUSED) {
  for (int64_t length = -1; length <= 1; length += 2) {
    opyard_plan *held = new_plan("AddV2", ITEMS(ITEM(TF_FLOAT, length), ITEM(TF_FLOAT, 1)),
                                 OPYARD_PLAN_KEEP_FLOAT_MODE);
    float x = FLT_MIN / 4;
    assert_ok(call(held, DL_FLOATS(&x, 1), DL_FLOATS(&x, 1), DL_FLOATS(&x, 1)));
    assert_true(x == FLT_MIN / 2 && x > 0);
    opyard_plan_delete(held);
  }
}

static void wrong_tensors_are_refused_by_name(void **state UNUSED) {
  opyard_plan *held = new_plan("Sub", ITEMS(ITEM(TF_FLOAT, 2, 2), ITEM(TF_FLOAT, 2, 2)), 0);
  float x[] = {1, 2, 3, 4, 5}, z[4];
  DLTensor good = *opyard_plan_input(held, 0), bad[8];
  good.data = x;
  const char *const phrases[] = {"int32[2,2], but the plan has float[2,2]",
                                 "float[4]",
                                 "strides",
                                 "data is NULL",
                                 "multiple of 4",
                                 "device (2, 0)",
                                 "2 lanes",
                                 "NULL"};
  for (size_t i = 0; i < COUNT_OF(bad); i++) bad[i] = good;
  bad[0].dtype.code = kDLInt;
  bad[1] = DL_FLOATS(x, 4);
  bad[2].strides = (int64_t[]){1, 2};
  bad[3].data = NULL;
  bad[4].byte_offset = 1;
  bad[5].device.device_type = kDLCUDA;
  bad[6].dtype.lanes = 2;
  bad[7].shape = NULL;
  for (size_t i = 0; i < COUNT_OF(bad); i++) {
    assert_status(call(held, good, bad[i], DL_FLOATS(z, 2, 2)), TF_INVALID_ARGUMENT,
                  "input 1 of Sub", phrases[i]);
    assert_status(call(held, good, good, bad[i]), TF_INVALID_ARGUMENT, "output 0 of Sub",
                  phrases[i]);
  }
  opyard_plan_call(held, &good, 1, &good, 1, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "has 2 inputs and 1 outputs");

  DLTensor shifted = good;
  shifted.byte_offset = sizeof(float);
  good.strides = (int64_t[]){2, 1};
  assert_ok(call(held, shifted, good, DL_FLOATS(z, 2, 2)));
  assert_memory_equal(z, ((float[]){1, 1, 1, 1}), sizeof z);
  opyard_plan_delete(held);
}

static void what_cannot_be_planned_is_refused(void **state UNUSED) {
  assert_null(new_plan("AddV2", ITEMS(ITEM(TF_FLOAT, 2), ITEM(TF_FLOAT, 3)), 0));
  assert_status(test_status, TF_INVALID_ARGUMENT, "[2]", "[3]");
  assert_null(new_plan("AddV2", ITEMS(ITEM(TF_FLOAT, 2), ITEM(TF_INT32, 2)), 0));
  assert_status(test_status, TF_INVALID_ARGUMENT, "input 1 of AddV2 must be float");
  assert_null(new_plan("AddV2", NULL, 0));
  assert_status(test_status, TF_NOT_FOUND, "'T'");
  assert_null(new_plan("Identity", ITEMS(ITEM(TF_STRING, 2)), 0));
  assert_status(test_status, TF_UNIMPLEMENTED, "string");
  assert_null(new_plan("Identity", ITEMS(ITEM(TF_FLOAT, 2)), 2));
  assert_status(test_status, TF_INVALID_ARGUMENT, "flags");

  opyard_plan *held = new_plan("Div", ITEMS(ITEM(TF_INT32, 1), ITEM(TF_INT32, 1)), 0);
  DLTensor zero = dl_host_tensor(&(int32_t){0}, (DLDataType){kDLInt, 32, 1}, DIMS(1));
  assert_status(call(held, zero, zero, zero), TF_INVALID_ARGUMENT, "Div on CPU:0", "zero");
  opyard_plan_delete(held);
}

static _Atomic int instances, direct_calls;

static void *count_instance(TF_OpKernelConstruction *construction UNUSED) {
  instances++;
  return &instances;
}

static TF_Code copy_directly(void *state, const DLTensor *inputs, const DLTensor *outputs,
                             TF_Status *status UNUSED) {
  direct_calls += state == &instances;
  *(float *)outputs->data = *(float *)inputs->data;
  return TF_OK;
}

enum { CALLS = 5000 };

static void *call_often(void *held) {
  for (int i = 0; i < CALLS; i++) {
    float x = (float)i, z = -1;
    DLTensor input = DL_FLOATS(&x, 1), output = DL_FLOATS(&z, 1);
    if (opyard_plan_call(held, &input, 1, &output, 1, NULL) != TF_OK || z != x) return held;
  }
  return NULL;
}

static void threads_and_execute_share_one_instance(void **state UNUSED) {
  TF_KernelBuilder *kernel =
      TF_NewKernelBuilder("StopGradient", "CPU", count_instance, test_pass_through, NULL);
  TF_KernelBuilder_Priority(kernel, 1);
  opyard_kernel_builder_set_direct_call(kernel, copy_directly);
  TF_RegisterKernelBuilder("Own", kernel, test_status);
  opyard_plan *plans[] = {new_plan("StopGradient", ITEMS(ITEM(TF_FLOAT, 1)), 0),
                          new_plan("StopGradient", ITEMS(ITEM(TF_FLOAT, -1)), 0)};
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, call_often, plans[i % 2]);
  TFE_TensorHandle *x = test_float(3);
  assert_true(test_take_float(test_run(test_op(ctx, "StopGradient", x))) == 3);
  for (int i = 0; i < 4; i++) {
    void *failed;
    pthread_join(threads[i], &failed);
    assert_null(failed);
  }
  assert_int_equal(instances, 1);
  assert_int_equal(direct_calls, 2 * CALLS);
  TFE_DeleteTensorHandle(x);
  for (int i = 0; i < 2; i++) opyard_plan_delete(plans[i]);
}

static void a_gpu_plan_works_in_the_callers_buffers(void **state UNUSED) {
  TFE_Context *gpus = test_gpu_context();
  TFE_DeleteContext(ctx);
  ctx = gpus;
  TFE_TensorHandle *handles[3];
  DLTensor tensors[3];
  opyard_plan *square = new_plan("Mul", ITEMS(ITEM(TF_FLOAT, 2), ITEM(TF_FLOAT, 2)), 0);
  for (int i = 0; i < 3; i++) {
    handles[i] = test_move(ctx, "GPU:0", test_handle(TF_FLOAT, DIMS(2), (float[]){2, 3}));
    tensors[i] = *opyard_plan_output(square, 0);
    tensors[i].data = TFE_TensorHandleDevicePointer(handles[i], test_status);
  }
  assert_int_equal(tensors[0].device.device_type, kDLOpenCL);
  assert_non_null(opyard_plan_stream(square));
  opyard_plan *copy = new_plan("Identity", ITEMS(ITEM(TF_FLOAT, 2)), 0);
  assert_ok(call(square, tensors[0], tensors[0], tensors[1]));
  assert_ok(call(copy, tensors[1], tensors[1], tensors[2]));
  assert_handle(handles[0], TF_FLOAT, DIMS(2), ((float[]){2, 3}));
  assert_handle(handles[2], TF_FLOAT, DIMS(2), ((float[]){4, 9}));

  opyard_plan *measure = new_plan("Shape", ITEMS(ITEM(TF_FLOAT, 2)), 0);
  DLTensor on_host = *opyard_plan_output(measure, 0);
  assert_int_equal(on_host.device.device_type, kDLCPU);
  on_host.data = &(int32_t){0};
  assert_ok(call(measure, tensors[0], tensors[0], on_host));
  assert_int_equal(*(int32_t *)on_host.data, 2);
  for (int i = 0; i < 3; i++) TFE_DeleteTensorHandle(handles[i]);
  opyard_plan *const all[] = {square, copy, measure};
  for (size_t i = 0; i < COUNT_OF(all); i++) opyard_plan_delete(all[i]);
}

/* Inference, which plans are made with. */

static void check_inferred(opyard_registry *registry, const char *op,
                           const TF_ShapeAndTypeList *inputs, const TF_Tensor *const *values,
                           TF_ShapeAndType expected) {
  TF_AttrBuilder *node = opyard_attr_builder_new(registry, op);
  TF_ShapeAndTypeList *outputs = opyard_attr_builder_infer(node, inputs, values, test_status);
  assert_ok(test_status);
  const TF_ShapeAndType *last = &outputs->items[outputs->num_items - 1];
  assert_int_equal(last->dtype, expected.dtype);
  assert_int_equal(last->num_dims, expected.num_dims);
  for (int d = 0; d < last->num_dims; d++) assert_int_equal(last->dims[d], expected.dims[d]);
  TF_DeleteShapeAndTypeList(outputs);
  TF_DeleteAttrBuilder(node);
}

#define EXPECT(dtype, ...) ((TF_ShapeAndType)ITEM(dtype, __VA_ARGS__))

static void types_and_shapes_are_inferred_on_any_registry(void **state UNUSED) {
  opyard_registry *target = opyard_registry_load("tensorflow-cpu", test_status);
  TF_Tensor *axis = test_tensor(TF_INT32, SCALAR, &(int32_t){1});
  for (int i = 0; i < 2; i++) {
    opyard_registry *registry = i ? target : NULL;
    check_inferred(registry, "Less", ITEMS(ITEM(TF_HALF, -1, 1), ITEM(0, 5)), NULL,
                   EXPECT(TF_BOOL, -1, 5));
    check_inferred(registry, "ConcatV2",
                   ITEMS(ITEM(TF_INT8, -1, 2), ITEM(TF_INT8, 7, 3), {0, NULL, TF_INT32}),
                   (const TF_Tensor *[]){NULL, NULL, axis}, EXPECT(TF_INT8, 7, 5));
    check_inferred(registry, "IdentityN", ITEMS(ITEM(TF_INT8, 1), ITEM(TF_STRING, 2)), NULL,
                   EXPECT(TF_STRING, 2));
    check_inferred(registry, "Shape", ITEMS({-1, NULL, TF_FLOAT}), NULL, EXPECT(TF_INT32, -1));
  }
  check_inferred(target, "MatrixSquareRoot", ITEMS(ITEM(TF_DOUBLE, 3, 3)), NULL,
                 (TF_ShapeAndType){-1, NULL, TF_DOUBLE});
  const struct {
    const char *op, *phrase;
  } wrong[] = {{"MatMul", "takes 2 inputs, but was given 1"}, {"Exp", "int8"}, {"If", "set"}};
  for (size_t i = 0; i < COUNT_OF(wrong); i++) {
    TF_AttrBuilder *node = opyard_attr_builder_new(target, wrong[i].op);
    assert_null(opyard_attr_builder_infer(node, ITEMS(ITEM(TF_INT8, 1)), NULL, test_status));
    assert_non_null(strstr(TF_Message(test_status), wrong[i].phrase));
    TF_DeleteAttrBuilder(node);
  }
  TF_DeleteTensor(axis);
  opyard_registry_release(target);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_plan_describes_itself_and_outlives_its_context),
      TEST(plans_give_what_execute_gives),
      TEST(the_callers_float_mode_can_be_kept),
      TEST(wrong_tensors_are_refused_by_name),
      TEST(what_cannot_be_planned_is_refused),
      TEST(threads_and_execute_share_one_instance),
      TEST(types_and_shapes_are_inferred_on_any_registry),
      TEST(a_gpu_plan_works_in_the_callers_buffers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
