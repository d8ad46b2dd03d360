/* Short ways to describe a plan's inputs, and its tensors. */
#ifndef OPYARD_TESTS_SUPPORT_PLANS_H
#define OPYARD_TESTS_SUPPORT_PLANS_H

#include "opyard/plan.h"
#include "tests/support/testing.h"

#define ITEM(dtype, ...) \
  { (int)COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}, dtype }
#define ITEMS(...)                                                                         \
  &(TF_ShapeAndTypeList) {                                                                 \
    (int)COUNT_OF(((TF_ShapeAndType[]){__VA_ARGS__})), (TF_ShapeAndType[]) { __VA_ARGS__ } \
  }
#define DL_FLOATS(values, ...) \
  dl_host_tensor(values, (DLDataType){kDLFloat, 32, 1}, DIMS(__VA_ARGS__))

static inline DLTensor dl_host_tensor(void *data, DLDataType dtype, const int64_t *dims, int rank) {
  return (DLTensor){data, {kDLCPU, 0}, rank, dtype, (int64_t *)dims, NULL, 0};
}

#endif
