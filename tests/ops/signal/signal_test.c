/* What a comparison with TensorFlow cannot show of the signal ops. */
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/simd.h"
#include "tests/support/heap.h"

static TFE_Context *ctx;

/* Each line is an impulse at its own place, so its spectrum is known without a sum. */
static TFE_TensorHandle *impulses(TF_DataType dtype, int64_t lines, int64_t length) {
  TF_Tensor *tensor = test_tensor(dtype, DIMS(lines, length), NULL);
  for (int64_t i = 0; i < lines; i++) {
    int64_t at = i * length + (7 * i + length / 3) % length;
    if (dtype == TF_COMPLEX64) ((float complex *)TF_TensorData(tensor))[at] = 1;
    if (dtype == TF_COMPLEX128) ((double complex *)TF_TensorData(tensor))[at] = 1;
  }
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, test_status);
  TF_DeleteTensor(tensor);
  return handle;
}

/* The largest error of a sample of the spectra's elements. Deletes the handle. */
static double error_of_spectra(TFE_TensorHandle *spectra, TF_Status *status) {
  TF_Tensor *tensor = TFE_TensorHandleResolve(spectra, status);
  int64_t length = TF_Dim(tensor, 1);
  double largest = 0;
  for (int64_t at = TF_TensorElementCount(tensor) - 1; at >= 0; at -= 1 + length / 40) {
    int64_t turns = (7 * (at / length) + length / 3) % length * (at % length) % length;
    double complex got = TF_TensorType(tensor) == TF_COMPLEX64
                             ? ((float complex *)TF_TensorData(tensor))[at]
                             : ((double complex *)TF_TensorData(tensor))[at];
    double error = cabs(got - cexp(-2 * M_PI * I * ((double)turns / (double)length)));
    if (!(error <= largest)) largest = isnan(error) ? INFINITY : error;
  }
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(spectra);
  return largest;
}

static void check_length(int64_t lines, int64_t length) {
  for (int is_double = 0; is_double < 2; is_double++) {
    TFE_TensorHandle *input = impulses(is_double ? TF_COMPLEX128 : TF_COMPLEX64, lines, length);
    double error = error_of_spectra(test_run(test_op(ctx, "FFT", input)), test_status);
    if (error > (is_double ? 1e-14 : 4e-6))
      fail_msg("%ld lines of length %ld are off by %g", (long)lines, (long)length, error);
    TFE_DeleteTensorHandle(input);
  }
}

static void every_short_length_is_right_at_every_width(void **state UNUSED) {
  simd_level widest = simd_in_use;
  for (int level = SIMD_BASELINE; level <= (int)widest; level++) {
    simd_in_use = (simd_level)level;
    for (int64_t length = 1; length <= 270; length++) check_length(length % 2 ? 9 : 1, length);
  }
}

/* A quadratic method would take hours. */
static void long_lengths_are_right(void **state UNUSED) {
  check_length(1, TEST_BUILD_IS_SLOW ? 10007 : 1000003);
  check_length(1, TEST_BUILD_IS_SLOW ? 1 << 14 : 1 << 20);
  check_length(2, INT64_C(131) * 137);
  check_length(9, 4099);
}

static void a_line_is_not_disturbed_by_its_neighbours(void **state UNUSED) {
  const float lines[2][4] = {{NAN, INFINITY, 1e30F, 1}, {1, 2, 3, 4}};
  TFE_TensorHandle *input = test_handle(TF_FLOAT, DIMS(2, 4), lines);
  TFE_TensorHandle *length = test_handle(TF_INT32, DIMS(1), (int32_t[]){4});
  TFE_TensorHandle *spectra = test_run(test_op(ctx, "RFFT", input, length));
  TF_Tensor *tensor = TFE_TensorHandleResolve(spectra, test_status);
  const float complex *got = TF_TensorData(tensor);
  assert_true(isnan(crealf(got[0])));
  assert_true(got[3] == 10 && got[4] == -2 + 2 * I && got[5] == -2);
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(spectra);
  TFE_DeleteTensorHandle(length);
  TFE_DeleteTensorHandle(input);
}

/* More lengths than the kernel keeps plans for. */
enum { SHARED_LENGTHS = 7 };
static TFE_TensorHandle *shared_inputs[SHARED_LENGTHS];

static void *transform_in_turn(void *out_error) {
  TF_Status *status = TF_NewStatus();
  double *largest = out_error;
  for (int i = 0; i < 20 * SHARED_LENGTHS; i++) {
    TFE_Op *op = TFE_NewOp(ctx, "FFT", status);
    TFE_TensorHandle *spectra = NULL;
    TFE_OpAddInput(op, shared_inputs[i % SHARED_LENGTHS], status);
    TFE_Execute(op, &spectra, &(int){1}, status);
    TFE_DeleteOp(op);
    *largest = fmax(*largest, spectra ? error_of_spectra(spectra, status) : INFINITY);
  }
  TF_DeleteStatus(status);
  return NULL;
}

static void threads_share_one_kernels_plans(void **state UNUSED) {
  pthread_t threads[3];
  double errors[COUNT_OF(threads)] = {0};
  for (int i = 0; i < SHARED_LENGTHS; i++) shared_inputs[i] = impulses(TF_COMPLEX64, 2, 127 + i);
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, transform_in_turn, &errors[i]), 0);
  for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  for (size_t i = 0; i < COUNT_OF(threads); i++) assert_true(errors[i] < 4e-6);
  for (int i = 0; i < SHARED_LENGTHS; i++) TFE_DeleteTensorHandle(shared_inputs[i]);
}

typedef struct op_row {
  const char *name;
  TF_DataType dtype;
  int rank;
  int64_t dims[3];
  int second_rank; /* of an input of int32, or -1 */
  int32_t second[2];
} op_row;

static const op_row rows[] = {
    {"FFT", TF_COMPLEX64, 1, {INT64_C(131) * 8}, -1, {0}},
    {"RFFT2D", TF_FLOAT, 2, {4, 300}, 1, {3, 262}},
    {"IRFFT2D", TF_COMPLEX64, 2, {3, 200}, 1, {3, 399}},
    {"AudioSpectrogram", TF_FLOAT, 2, {1000, 1}, -1, {0}},
    {"Mfcc", TF_FLOAT, 3, {1, 2, 257}, 0, {16000}},
    {"EncodeWav", TF_FLOAT, 2, {100, 2}, 0, {16000}},
};

static TFE_Op *make_op(const void *arg) {
  const op_row *row = arg;
  TFE_TensorHandle *first = test_handle(row->dtype, row->dims, row->rank, NULL), *second = NULL;
  if (row->second_rank >= 0)
    second = test_handle(TF_INT32, (int64_t[]){2}, row->second_rank, row->second);
  TFE_Op *op = test_op(ctx, row->name, first, second);
  if (strcmp(row->name, "AudioSpectrogram") == 0) {
    TFE_OpSetAttrInt(op, "window_size", 300);
    TFE_OpSetAttrInt(op, "stride", 100);
  }
  TFE_DeleteTensorHandle(first);
  TFE_DeleteTensorHandle(second);
  return op;
}

static void survives_each_failed_allocation(void **state) {
  assert_true(test_fail_each_allocation_of_op(make_op, *state) > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_short_length_is_right_at_every_width),
      cmocka_unit_test(long_lengths_are_right),
      cmocka_unit_test(a_line_is_not_disturbed_by_its_neighbours),
      cmocka_unit_test(threads_share_one_kernels_plans),
  };
  test_heap_install();
  ctx = test_context(1);
  int failures = test_run_rows(rows, survives_each_failed_allocation) +
                 cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
