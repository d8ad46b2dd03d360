/* Convolution and pooling. Each width of vector is held against the definition. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "devices/cpu/simd.h"
#include "ops/nn/window.h"
#include "tests/support/numbers.h"

static TFE_Context *ctx;

static const char *const op_names[] = {[WINDOW_CONV] = "Conv2D",
                                       [WINDOW_DEPTHWISE_CONV] = "DepthwiseConv2dNative",
                                       [WINDOW_MAX_POOL] = "MaxPool",
                                       [WINDOW_AVG_POOL] = "AvgPool"};

/* Pairs are for the height and the width. A stride or dilation of 0 stands for 1. */
typedef struct call {
  window_op op;
  const char *padding;
  int64_t taps[2], strides[2], dilations[2], pads[2][2];
  bool channels_first;
} call;

static void set_pair(TFE_Op *op, const call *self, const char *name, const int64_t pair[2]) {
  int64_t list[] = {1, 1, 1, 1};
  for (int i = 0; i < 2; i++) list[1 + self->channels_first + i] = pair[i] ? pair[i] : 1;
  TFE_OpSetAttrIntList(op, name, list, 4);
}

static void set_attrs(TFE_Op *op, const call *self) {
  TFE_OpSetAttrString(op, "padding", self->padding, strlen(self->padding));
  TFE_OpSetAttrString(op, "data_format", self->channels_first ? "NCHW" : "NHWC", 4);
  set_pair(op, self, "strides", self->strides);
  if (window_is_pooling(self->op))
    set_pair(op, self, "ksize", self->taps);
  else
    set_pair(op, self, "dilations", self->dilations);
  int64_t pads[8] = {0};
  memcpy(&pads[self->channels_first ? 4 : 2], self->pads, sizeof self->pads);
  if (self->padding[0] == 'E') TFE_OpSetAttrIntList(op, "explicit_paddings", pads, 8);
}

static TFE_Op *new_op(window_op kind, TF_DataType dtype, numbers images, numbers filter) {
  return numbers_op(ctx, op_names[kind], dtype, (numbers[]){images, filter},
                    window_is_pooling(kind) ? 1 : 2);
}

static TFE_TensorHandle *slide(call self, TF_DataType dtype, numbers images, numbers filter) {
  TFE_Op *op = new_op(self.op, dtype, images, filter);
  set_attrs(op, &self);
  return test_try(op);
}

static TFE_TensorHandle *pool(call self, TF_DataType dtype, numbers images) {
  return slide(self, dtype, images, images);
}

#define NINE NUMBERS((1, 3, 3, 1), 1, 2, 3, 4, 5, 6, 7, 8, 9)

static void test_known_convolutions(void **state UNUSED) {
  numbers filter = NUMBERS((2, 2, 1, 1), 1, 0, 0, 10);
  assert_numbers(slide((call){WINDOW_CONV, .padding = "VALID"}, TF_FLOAT, NINE, filter),
                 NUMBERS((1, 2, 2, 1), 51, 62, 84, 95), 0);
  assert_numbers(slide((call){WINDOW_CONV, "SAME", .strides = {2, 2}}, TF_INT32, NINE, filter),
                 NUMBERS((1, 2, 2, 1), 51, 3, 7, 9), 0);
  assert_numbers(slide((call){WINDOW_CONV, "VALID", .dilations = {2, 2}}, TF_HALF, NINE, filter),
                 NUMBERS((1, 1, 1, 1), 91), 0);
  assert_numbers(slide((call){WINDOW_DEPTHWISE_CONV, .padding = "SAME"}, TF_DOUBLE,
                       NUMBERS((1, 1, 1, 2), 1, 10), NUMBERS((1, 1, 2, 2), 1, 2, 3, 4)),
                 NUMBERS((1, 1, 1, 4), 1, 2, 30, 40), 0);
}

static void test_known_pools(void **state UNUSED) {
  static const TF_DataType dtypes[] = {TF_FLOAT, TF_DOUBLE, TF_HALF,  TF_BFLOAT16,
                                       TF_INT8,  TF_UINT8,  TF_INT32, TF_INT64};
  call max = {WINDOW_MAX_POOL, "SAME", {2, 2}, .strides = {2, 2}}, average = max;
  average.op = WINDOW_AVG_POOL;
  assert_numbers(pool(average, TF_FLOAT, NINE), NUMBERS((1, 2, 2, 1), 3, 4.5, 7.5, 9), 0);
  for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
    assert_numbers(pool(max, dtypes[i], NINE), NUMBERS((1, 2, 2, 1), 5, 6, 8, 9), 0);
    numbers pixel = NUMBERS((1, 1, 1, 4), 1, 2, 4, 3);
    TFE_Op *across = new_op(WINDOW_MAX_POOL, dtypes[i], pixel, pixel);
    TFE_OpSetAttrIntList(across, "ksize", DIMS(1, 1, 1, 2));
    TFE_OpSetAttrIntList(across, "strides", DIMS(1, 1, 1, 2));
    TFE_OpSetAttrString(across, "padding", "VALID", 5);
    assert_numbers(test_run(across), NUMBERS((1, 1, 1, 2), 2, 4), 0);
  }
}

static void test_window_far_larger_than_image(void **state UNUSED) {
  call all = {WINDOW_AVG_POOL, "SAME", {INT32_MAX, INT32_MAX}, .strides = {3, 3}};
  assert_numbers(pool(all, TF_FLOAT, NINE), NUMBERS((1, 1, 1, 1), 5), 0);
}

static void test_empty(void **state UNUSED) {
  numbers no_batch = {4, {0, 3, 3, 1}, 0, NULL}, no_rows = {4, {1, 0, 1, 1}, 0, NULL};
  numbers one = NUMBERS((1, 1, 1, 1), 1);
  for (int op = WINDOW_CONV; op <= WINDOW_AVG_POOL; op++)
    assert_numbers(slide((call){(window_op)op, .padding = "SAME"}, TF_FLOAT, no_batch, one),
                   no_batch, 0);
  call padded = {WINDOW_CONV, "EXPLICIT", {2, 1}, .pads = {{1, 1}}};
  assert_numbers(slide(padded, TF_FLOAT, no_rows, one), NUMBERS((1, 2, 1, 1), 0, 0), 0);
  padded.op = WINDOW_MAX_POOL;
  assert_numbers(pool(padded, TF_FLOAT, no_rows), NUMBERS((1, 1, 1, 1), -INFINITY), 0);
}

static void test_refusals(void **state UNUSED) {
  call conv = {WINDOW_CONV, .padding = "VALID"};
  assert_null(slide(conv, TF_FLOAT, NINE, NUMBERS((1, 1, 2, 1), 1, 1)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "1 channels", "multiple of 2");
  assert_null(slide(conv, TF_FLOAT, NUMBERS((1, 1, 1), 1), NINE));
  assert_status(test_status, TF_INVALID_ARGUMENT, "must have rank 4");
  assert_null(slide(conv, TF_FLOAT, NINE, NUMBERS((5, 1, 1, 1), 1, 1, 1, 1, 1)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "spans 5", "height is 3");
  assert_null(pool((call){WINDOW_AVG_POOL, "SAME", .strides = {1, -1}}, TF_FLOAT, NINE));
  assert_status(test_status, TF_INVALID_ARGUMENT, "strides has -1 for the width");
  assert_null(pool((call){WINDOW_MAX_POOL, "EXPLICIT", {2, 2}, .pads = {{2, 0}}}, TF_FLOAT, NINE));
  assert_status(test_status, TF_INVALID_ARGUMENT, "padded by 2");
  call vast = {WINDOW_CONV, "EXPLICIT", .pads = {{INT64_MAX, INT64_MAX}}};
  assert_null(slide(vast, TF_FLOAT, NINE, NUMBERS((1, 1, 1, 1), 1)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "overflows");
}

static double *element(const call *self, numbers images, const int64_t nhwc[4]) {
  static const int orders[2][4] = {{0, 1, 2, 3}, {0, 3, 1, 2}};
  int64_t at = 0;
  for (int i = 0; i < 4; i++) {
    int64_t index = nhwc[orders[self->channels_first][i]];
    if (index < 0 || index >= images.dims[i]) return NULL;
    at = at * images.dims[i] + index;
  }
  return &images.values[at];
}

static double one_output(const call *self, numbers images, numbers filter, int64_t outputs,
                         const int64_t before[2], const int64_t at[4]) {
  int64_t channels = images.dims[self->channels_first ? 1 : 3];
  int64_t depth = self->op == WINDOW_CONV ? filter.dims[2] : 1;
  int64_t first = at[3] / (outputs / (channels / depth)) * depth;
  double sum = 0, count = 0, largest = -INFINITY;
  for (int64_t tap = 0; tap < self->taps[0] * self->taps[1] * depth; tap++) {
    int64_t from[4] = {at[0], tap / depth / self->taps[1], tap / depth % self->taps[1],
                       first + tap % depth};
    for (int i = 0; i < 2; i++)
      from[1 + i] = at[1 + i] * self->strides[i] + from[1 + i] * self->dilations[i] - before[i];
    const double *input = element(self, images, from);
    double weight = window_is_pooling(self->op) ? 1 : filter.values[tap * outputs + at[3]];
    sum += (input ? *input : 0) * weight;
    count += input != NULL;
    if (input && (*input > largest || isnan(*input))) largest = *input;
  }
  return self->op == WINDOW_MAX_POOL ? largest : self->op == WINDOW_AVG_POOL ? sum / count : sum;
}

static numbers by_definition(const call *self, numbers images, numbers filter) {
  int channel_dim = self->channels_first ? 1 : 3;
  int64_t dims[4] = {images.dims[0]}, before[2], *plane = &dims[1 + self->channels_first];
  int64_t outputs = self->op == WINDOW_CONV ? 1 : images.dims[channel_dim];
  dims[channel_dim] = outputs *= window_is_pooling(self->op) ? 1 : filter.dims[3];
  for (int i = 0; i < 2; i++) {
    int64_t size = images.dims[1 + self->channels_first + i], stride = self->strides[i];
    int64_t extent = (self->taps[i] - 1) * self->dilations[i] + 1;
    bool same = self->padding[0] == 'S';
    plane[i] = (size + self->pads[i][0] + self->pads[i][1] - (same ? 1 : extent)) / stride + 1;
    int64_t missing = (plane[i] - 1) * stride + extent - size;
    before[i] = same && missing > 0 ? missing / 2 : self->pads[i][0];
  }
  numbers result = numbers_new(dims, 4);
  for (int64_t i = 0; i < result.count; i++) {
    int64_t pixel = i / outputs, row = pixel / plane[1];
    int64_t at[4] = {row / plane[0], row % plane[0], pixel % plane[1], i % outputs};
    *element(self, result, at) = one_output(self, images, filter, outputs, before, at);
  }
  return result;
}

/* Deletes the inputs. */
static void check(call self, TF_DataType other_dtype, numbers images, numbers filter) {
  numbers wanted = by_definition(&self, images, filter);
  double tolerance = self.op == WINDOW_AVG_POOL ? 1e-6 : 0;
  simd_level best = simd_in_use;
  for (int level = SIMD_BASELINE; level <= (int)best; level++) {
    simd_in_use = (simd_level)level;
    assert_numbers(slide(self, TF_FLOAT, images, filter), wanted, tolerance);
    assert_numbers(slide(self, other_dtype, images, filter), wanted, tolerance);
  }
  numbers_delete(wanted);
  numbers_delete(images);
  numbers_delete(filter);
}

static int64_t between(uint64_t *seed, int64_t low, int64_t high) {
  return low + (int64_t)test_random(seed, (uint64_t)(high - low + 1));
}

static const struct random_row {
  const char *name;
  window_op op;
  int64_t most_groups, most_depth, most_multiplier;
  TF_DataType other_dtypes[3];
} random_rows[] = {
    {"convolutions", WINDOW_CONV, 1, 9, 18, {TF_DOUBLE, TF_INT32, TF_HALF}},
    {"grouped convolutions", WINDOW_CONV, 4, 4, 5, {TF_DOUBLE, TF_INT32, TF_BFLOAT16}},
    {"depthwise convolutions", WINDOW_DEPTHWISE_CONV, 35, 1, 2, {TF_DOUBLE, TF_HALF, TF_BFLOAT16}},
    {"max pools", WINDOW_MAX_POOL, 90, 1, 1, {TF_INT8, TF_INT64, TF_HALF}},
    {"average pools", WINDOW_AVG_POOL, 90, 1, 1, {TF_DOUBLE, TF_DOUBLE, TF_DOUBLE}},
};

static void test_random_windows(void **state) {
  static const char *const paddings[] = {"VALID", "SAME", "EXPLICIT"};
  const struct random_row *row = *state;
  bool is_pooling = window_is_pooling(row->op);
  uint64_t seed = 1;
  for (int round = 0; round < 48; round++) {
    call self = {row->op, paddings[between(&seed, 0, row->op == WINDOW_AVG_POOL ? 1 : 2)],
                 .channels_first = between(&seed, 0, 3) == 0};
    int64_t groups = between(&seed, 1, row->most_groups),
            depth = between(&seed, 1, row->most_depth);
    int64_t multiplier = between(&seed, 1, row->most_multiplier), dims[4] = {between(&seed, 1, 2)};
    dims[self.channels_first ? 1 : 3] = groups * depth;
    for (int i = 0; i < 2; i++) {
      self.taps[i] = between(&seed, 1, 4);
      self.strides[i] = between(&seed, 0, 1) ? 1 : between(&seed, 2, 3);
      self.dilations[i] = is_pooling || between(&seed, 0, 2) ? 1 : between(&seed, 2, 3);
      int64_t reach = (self.taps[i] - 1) * self.dilations[i];
      for (int side = 0; side < 2 && self.padding[0] == 'E'; side++)
        self.pads[i][side] = between(&seed, 0, reach + !is_pooling);
      dims[1 + self.channels_first + i] =
          between(&seed, 1, 24) + (self.padding[0] == 'S' ? 0 : reach);
    }
    bool is_plain = row->op == WINDOW_CONV;
    numbers images = numbers_random(dims, 4, &seed);
    numbers filter = numbers_random(DIMS(self.taps[0], self.taps[1], is_plain ? depth : groups,
                                         is_plain ? groups * multiplier : multiplier),
                                    &seed);
    check(self, row->other_dtypes[round % 3], images, filter);
  }
}

static const call three_by_three = {WINDOW_CONV, "SAME", {3, 3}, {1, 1}, .dilations = {1, 1}};

static void test_several_blocks_of_patches(void **state UNUSED) {
  uint64_t seed = 1;
  numbers images = numbers_random(DIMS(1, 30, 30, 40), &seed);
  check(three_by_three, TF_DOUBLE, images, numbers_random(DIMS(3, 3, 40, 2), &seed));
}

static void test_depthwise_with_sparse_or_large_windows(void **state UNUSED) {
  uint64_t seed = 1;
  call sparse = {WINDOW_DEPTHWISE_CONV, "SAME", {2, 2}, {7, 7}, .dilations = {1, 1}};
  numbers images = numbers_random(DIMS(2, 20, 20, 3), &seed);
  check(sparse, TF_DOUBLE, images, numbers_random(DIMS(2, 2, 3, 20), &seed));
  call large = {WINDOW_DEPTHWISE_CONV, "VALID", {33, 33}, {1, 1}, .dilations = {1, 1}};
  images = numbers_random(DIMS(1, 34, 35, 9), &seed);
  check(large, TF_DOUBLE, images, numbers_random(DIMS(33, 33, 9, 1), &seed));
}

static void test_padding_whose_size_in_bytes_would_overflow(void **state UNUSED) {
  enum { CHANNELS = 32768 };
  uint64_t seed = 1;
  call far = {WINDOW_CONV, "EXPLICIT", {1, 1}, {1, INT32_MAX}, .dilations = {1, 1}};
  far.pads[1][0] = INT64_C(1) << 47;
  numbers images = numbers_random(DIMS(1, 1, 1, CHANNELS), &seed);
  TFE_TensorHandle *result =
      slide(far, TF_FLOAT, images, (numbers){4, {1, 1, CHANNELS, 1}, CHANNELS, images.values});
  assert_true(test_take_float(result) == 0);
  numbers_delete(images);
}

static void test_infinite_weight_meets_the_padding(void **state UNUSED) {
  uint64_t seed = 1;
  for (int op = WINDOW_CONV; op <= WINDOW_DEPTHWISE_CONV; op++) {
    call self = three_by_three;
    self.op = (window_op)op;
    numbers filter = numbers_random(DIMS(3, 3, 16, 1), &seed);
    filter.values[0] = INFINITY;
    check(self, TF_DOUBLE, numbers_random(DIMS(1, 20, 20, 16), &seed), filter);
  }
}

static void test_max_pool_invents_no_number(void **state UNUSED) {
  call self = {WINDOW_MAX_POOL, "SAME", {2, 2}, {1, 1}, .dilations = {1, 1}};
  uint64_t seed = 1;
  numbers images = numbers_random(DIMS(1, 20, 20, 19), &seed);
  for (int64_t i = 0; i < images.count; i++)
    if (images.values[i] < 1) images.values[i] = images.values[i] < -2 ? NAN : -INFINITY;
  check(self, TF_FLOAT, images, numbers_new(SCALAR));
  assert_numbers(pool(self, TF_HALF, NUMBERS((1, 1, 2, 1), NAN, -INFINITY)),
                 NUMBERS((1, 1, 2, 1), NAN, -INFINITY), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_known_convolutions),
      cmocka_unit_test(test_known_pools),
      cmocka_unit_test(test_window_far_larger_than_image),
      cmocka_unit_test(test_empty),
      cmocka_unit_test(test_refusals),
      cmocka_unit_test(test_several_blocks_of_patches),
      cmocka_unit_test(test_depthwise_with_sparse_or_large_windows),
      cmocka_unit_test(test_padding_whose_size_in_bytes_would_overflow),
      cmocka_unit_test(test_infinite_weight_meets_the_padding),
      cmocka_unit_test(test_max_pool_invents_no_number),
  };
  ctx = numbers_context(0);
  int failures =
      cmocka_run_group_tests(tests, NULL, NULL) + test_run_rows(random_rows, test_random_windows);
  TFE_DeleteContext(ctx);
  return failures;
}
