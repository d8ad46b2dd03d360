/* A context and handles that last until the end of a test, whose teardown must be `end`. */
#ifndef OPYARD_TESTS_DEVICES_GPU_KEPT_H
#define OPYARD_TESTS_DEVICES_GPU_KEPT_H

#include "tests/support/gpu.h"

static TFE_Context *ctx;
static TFE_TensorHandle *kept[128];
static size_t kept_count;

static inline TFE_TensorHandle *keep(TFE_TensorHandle *handle) {
  assert_true(kept_count < COUNT_OF(kept));
  return kept[kept_count++] = handle;
}

static inline int end(void **state UNUSED) {
  while (kept_count > 0) TFE_DeleteTensorHandle(kept[--kept_count]);
  TFE_DeleteContext(ctx);
  ctx = NULL;
  return 0;
}

#define VECTOR(dtype, T, ...) \
  keep(test_handle(dtype, DIMS(COUNT_OF(((T[]){__VA_ARGS__}))), (T[]){__VA_ARGS__}))
#define INTS(...) VECTOR(TF_INT32, int32_t, __VA_ARGS__)
#define LONGS(...) VECTOR(TF_INT64, int64_t, __VA_ARGS__)
#define INT(value) keep(test_handle(TF_INT32, SCALAR, &(int32_t){value}))

#endif
