/* A GPU without double precision, played by PoCL. */
#include <float.h>
#include <math.h>

#include "devices/gpu/driver.h"
#include "tests/support/gpu.h"

static void test_checks_and_runs_agree(void **state UNUSED) {
  test_enable_gpus();
  device *const *gpus;
  int count;
  assert_int_equal(device_builtin_gpus(&gpus, &count, test_status), TF_OK);
  gpu_device_of(gpus[0])->has_double = false; /* before the registry is first used */

  assert_ok(test_can_run("Mul", TF_FLOAT, "GPU"));
  assert_status(test_can_run("Mul", TF_DOUBLE, "GPU"), TF_NOT_FOUND, "no GPU kernel for T=double");
  TFE_Context *ctx = test_gpu_context();
  TFE_TensorHandle *x = test_move(ctx, TEST_GPU, test_handle(TF_DOUBLE, SCALAR, &(double){3}));
  TFE_TensorHandle *y = test_run(test_op(ctx, "Mul", x, x));
  assert_placed(y, TEST_CPU, TEST_CPU);
  assert_handle(y, TF_DOUBLE, SCALAR, &(double){9});
  assert_null(test_try(test_on(TEST_GPU, test_op(ctx, "Mul", x, x))));
  assert_status(test_status, TF_INVALID_ARGUMENT, "no GPU kernel for T=double");
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(y);
  TFE_DeleteContext(ctx);
}

static float product_of(TFE_Context *ctx, const char *device, const float ends[2], float middle) {
  enum { COUNT = 1000000 };
  static float factors[COUNT];
  for (int i = 0; i < COUNT; i++) factors[i] = i == 0 ? ends[0] : i == COUNT - 1 ? ends[1] : middle;
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(COUNT), factors);
  TFE_TensorHandle *axis = test_handle(TF_INT32, SCALAR, &(int32_t){0});
  float result = test_take_float(test_run(test_on(device, test_op(ctx, "Prod", x, axis))));
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(axis);
  return result;
}

static void a_long_product_needs_no_double(void **state UNUSED) {
  const struct {
    float ends[2], middle, product;
  } rows[] = {
      {{1, 1}, 1.00001F, (float)pow(1.00001F, 999998)},
      {{-1e30F, 1e30F}, 1, -INFINITY},
      {{1e-30F, -1e-30F}, 1, -0.0F},
      {{-1, 1}, 1.001F, -INFINITY},
      {{-0.0F, 3}, 1.00001F, -0.0F},
      {{INFINITY, -3}, 1.00001F, -INFINITY},
      {{INFINITY, 0}, 1.00001F, NAN},
      {{0, NAN}, 1.00001F, NAN},
  };
  TFE_Context *ctx = test_gpu_context();
  for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
    const char *device = i % 2 ? TEST_GPU : TEST_CPU;
    float got = product_of(ctx, device, rows[i / 2].ends, rows[i / 2].middle);
    float wanted = rows[i / 2].product;
    bool is_close = got == wanted || fabsf(got / wanted - 1) <= FLT_EPSILON;
    if (isnan(wanted) ? !isnan(got) : !is_close || !signbit(got) != !signbit(wanted))
      fail_msg("row %zu on %s: %.9g instead of %.9g", i / 2, device, got, wanted);
  }
  TFE_DeleteContext(ctx);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_checks_and_runs_agree),
                                     cmocka_unit_test(a_long_product_needs_no_double)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
