#include <math.h>
#include <string.h>

#include "tests/support/numbers.h"

enum { OUTPUTS = 6 };

static TFE_Context *ctx;
static TFE_TensorHandle *outputs[OUTPUTS];

/* Takes scale 2 and 3, offset 1 and -1, and the given means, with variances of 4 and 16. */
static void normalize(TF_DataType dtype, numbers x, const char *format, bool is_training,
                      float weight, numbers mean) {
  numbers vectors[] = {NUMBERS((2), 2, 3), NUMBERS((2), 1, -1), mean,
                       mean.count ? NUMBERS((2), 4, 16) : mean};
  TFE_Op *op = numbers_op(ctx, "FusedBatchNormV3", dtype, &x, 1);
  for (size_t i = 0; i < COUNT_OF(vectors); i++) {
    TFE_TensorHandle *vector = numbers_handle(TF_FLOAT, vectors[i]);
    TFE_OpAddInput(op, vector, test_status);
    TFE_DeleteTensorHandle(vector);
  }
  TFE_OpSetAttrString(op, "data_format", format, strlen(format));
  TFE_OpSetAttrBool(op, "is_training", is_training);
  TFE_OpSetAttrFloat(op, "exponential_avg_factor", weight);
  TFE_OpSetAttrFloat(op, "epsilon", 0);
  TFE_Execute(op, outputs, &(int){OUTPUTS}, test_status);
  TFE_DeleteOp(op);
}

static void assert_outputs(numbers y, numbers running_mean, numbers running_variance, numbers mean,
                           numbers variance) {
  numbers wanted[] = {y,    running_mean, running_variance,
                      mean, variance,     {0, {0}, 1, (double[]){0}}};
  assert_ok(test_status);
  for (int i = 0; i < OUTPUTS; i++) assert_numbers(outputs[i], wanted[i], 1e-5);
}

static const numbers unused = {1, {0}, 0, NULL};

static void test_inference(void **state UNUSED) {
  static const TF_DataType dtypes[] = {TF_FLOAT, TF_HALF, TF_BFLOAT16};
  numbers mean = NUMBERS((2), 1, 2), variance = NUMBERS((2), 4, 16);
  for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
    normalize(dtypes[i], NUMBERS((1, 1, 2, 2), 1, 2, 3, 6), "NHWC", false, 1, mean);
    assert_outputs(NUMBERS((1, 1, 2, 2), 1, -1, 3, 2), mean, variance, mean, variance);
    normalize(dtypes[i], NUMBERS((1, 2, 1, 1, 2), 1, 3, 2, 6), "NCDHW", false, 1, mean);
    assert_outputs(NUMBERS((1, 2, 1, 1, 2), 1, 3, -1, 2), mean, variance, mean, variance);
  }
}

static void test_training(void **state UNUSED) {
  numbers mean = NUMBERS((2), 2, 4), variance = NUMBERS((2), 1, 4);
  normalize(TF_FLOAT, NUMBERS((1, 1, 2, 2), 1, 2, 3, 6), "NHWC", true, 1, unused);
  assert_outputs(NUMBERS((1, 1, 2, 2), -1, -4, 3, 2), mean, NUMBERS((2), 2, 8), mean, variance);
  normalize(TF_FLOAT, NUMBERS((1, 2, 2, 1), 1, 3, 2, 6), "NCHW", true, 0.25F, NUMBERS((2), 6, 0));
  assert_outputs(NUMBERS((1, 2, 2, 1), -1, 3, -4, 2), NUMBERS((2), 5, 1), NUMBERS((2), 3.5, 14),
                 mean, variance);
}

/* Summing floats, or squares about 0, would lose this variance. */
static void test_large_batch_far_from_zero(void **state UNUSED) {
  enum { PIXELS = 1 << 17, CENTRE = 100000 };
  numbers x = numbers_new(DIMS(PIXELS, 1, 1, 2)), y = numbers_new(x.dims, x.rank);
  for (int64_t i = 0; i < x.count; i++) {
    double sign = i / 2 % 2 ? 1 : -1;
    x.values[i] = CENTRE + sign;
    y.values[i] = i % 2 ? 3 * sign - 1 : 2 * sign + 1;
  }
  normalize(TF_FLOAT, x, "NHWC", true, 1, unused);
  numbers mean = NUMBERS((2), CENTRE, CENTRE), variance = NUMBERS((2), 1, 1);
  assert_outputs(y, mean, variance, mean, variance);
  numbers_delete(x);
  numbers_delete(y);
}

static void test_empty_batch_has_no_statistics(void **state UNUSED) {
  numbers x = {4, {0, 1, 1, 2}, 0, NULL};
  normalize(TF_FLOAT, x, "NHWC", true, 1, unused);
  assert_outputs(x, NUMBERS((2), NAN, NAN), NUMBERS((2), NAN, NAN), NUMBERS((2), 0, 0),
                 NUMBERS((2), 0, 0));
}

static void test_refusals(void **state UNUSED) {
  normalize(TF_FLOAT, NUMBERS((1, 2), 1, 2), "NHWC", true, 1, unused);
  assert_status(test_status, TF_INVALID_ARGUMENT, "x has shape [1,2]");
  normalize(TF_FLOAT, NUMBERS((1, 1, 1, 3), 1, 2, 3), "NHWC", true, 1, unused);
  assert_status(test_status, TF_INVALID_ARGUMENT, "scale is [2], but there are 3 channels");
  normalize(TF_FLOAT, NUMBERS((1, 1, 1, 2), 1, 2), "NHWC", true, 0.5F, unused);
  assert_status(test_status, TF_INVALID_ARGUMENT, "mean is [0]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_inference),
      cmocka_unit_test(test_training),
      cmocka_unit_test(test_large_batch_far_from_zero),
      cmocka_unit_test(test_empty_batch_has_no_statistics),
      cmocka_unit_test(test_refusals),
  };
  ctx = numbers_context(0);
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
