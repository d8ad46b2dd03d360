#include "tests/support/spans.h"

#include "runtime/eager/handle.h"
#include "tests/support/gpu.h"

/* In floats. A part is large enough for a kernel to write over it. */
enum { PART = 2048, WHOLE = 3 * PART };

static TFE_TensorHandle *span_of(TFE_TensorHandle *whole, size_t first, int64_t count) {
  tensor_layout layout = {TF_FLOAT, {1, &count}, count, (size_t)count * sizeof(float)};
  storage *parent = whole->tensor.storage, *bytes;
  assert_true(device_can_span(parent->device, first * sizeof(float)));
  assert_int_equal(device_span(parent, first * sizeof(float), layout.bytes, &bytes, test_status),
                   TF_OK);
  TF_Tensor tensor;
  assert_int_equal(tensor_init(&tensor, &layout, bytes, test_status), TF_OK);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(&tensor, test_status);
  tensor_clear(&tensor);
  return handle;
}

void test_divide_a_buffer(TFE_Context *ctx, const char *device_name, bool reuses_inputs) {
  static float values[WHOLE];
  for (int i = 0; i < WHOLE; i++) values[i] = (float)i;
  TFE_TensorHandle *whole = test_move(ctx, device_name, test_handle(TF_FLOAT, DIMS(WHOLE), values));
  assert_false(device_can_span(whole->tensor.storage->device, sizeof(float)));
  TFE_TensorHandle *first = span_of(whole, 0, PART), *rest = span_of(whole, PART, WHOLE - PART);
  TFE_TensorHandle *middle = span_of(rest, 0, PART), *last = span_of(rest, PART, PART);
  TFE_TensorHandle *nothing = span_of(whole, WHOLE, 0);
  TFE_DeleteTensorHandle(rest);
  assert_handle(last, TF_FLOAT, DIMS(PART), values + WHOLE - PART);
  assert_handle(nothing, TF_FLOAT, DIMS(0), values);

  /* The middle is spent, so the sum can take its place. */
  TFE_Op *add = test_on(device_name, test_op(ctx, "AddV2", middle, last));
  TFE_DeleteTensorHandle(middle);
  middle = test_run(add);
  for (int i = PART; i < 2 * PART; i++) values[i] += values[i + PART];
  if (!reuses_inputs) {
    TFE_TensorHandle *sum = middle;
    middle = span_of(whole, PART, PART);
    assert_int_equal(device_overwrite(&middle->tensor, &sum->tensor, test_status), TF_OK);
    TFE_DeleteTensorHandle(sum);
  }
  assert_int_equal(device_overwrite(&first->tensor, &last->tensor, test_status), TF_OK);
  memcpy(values, values + WHOLE - PART, sizeof(float) * PART);
  assert_handle(whole, TF_FLOAT, DIMS(WHOLE), values);

  /* The parts keep the bytes from going to another tensor. */
  TFE_DeleteTensorHandle(whole);
  TFE_DeleteTensorHandle(test_move(ctx, device_name, test_handle(TF_FLOAT, DIMS(WHOLE), NULL)));
  assert_handle(middle, TF_FLOAT, DIMS(PART), values + PART);
  TFE_TensorHandle *const all[] = {first, middle, last, nothing};
  for (size_t i = 0; i < COUNT_OF(all); i++) TFE_DeleteTensorHandle(all[i]);
}

void test_cut_without_copying(TFE_Context *ctx, const char *device_name, const char *other) {
  static float values[WHOLE];
  for (int i = 0; i < WHOLE; i++) values[i] = (float)i;
  TFE_TensorHandle *whole =
      test_move(ctx, device_name, test_handle(TF_FLOAT, DIMS(1, 3, PART), values));
  TFE_Op *op = test_on(device_name, test_op(ctx, "Unpack", whole));
  TFE_OpSetAttrInt(op, "num", 3);
  TFE_OpSetAttrInt(op, "axis", 1);
  TFE_TensorHandle *parts[3];
  TFE_Execute(op, parts, &(int){3}, test_status);
  assert_ok(test_status);
  TFE_DeleteOp(op);
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    assert_true(parts[i]->tensor.storage->is_span);
    TFE_TensorHandle *copy = TFE_TensorHandleCopyToDevice(parts[i], ctx, other, test_status);
    assert_handle(copy, TF_FLOAT, DIMS(1, PART), values + i * PART);
    TFE_DeleteTensorHandle(copy);
    op = test_on(device_name, test_op(ctx, "Neg", parts[i]));
    TFE_DeleteTensorHandle(parts[i]);
    assert_true(test_take_float(test_run(op)) == -values[i * PART]);
  }
  assert_handle(whole, TF_FLOAT, DIMS(1, 3, PART), values);
  TFE_DeleteTensorHandle(whole);
}
