/* Adding inputs to an op, for transcript programs. */
#ifndef OPYARD_TESTS_COMPARE_INPUTS_H
#define OPYARD_TESTS_COMPARE_INPUTS_H

#include "transcript.h"

static inline void add(TFE_Op *op, TF_DataType dtype, shape size, const double *values) {
  TFE_TensorHandle *handle = new_handle(dtype, size, values);
  TFE_OpAddInput(op, handle, status);
  TFE_DeleteTensorHandle(handle);
}

#define ADD_VECTOR(op, dtype, ...) \
  add(op, dtype, (shape){1, {COUNT(((double[]){__VA_ARGS__}))}}, (double[]){__VA_ARGS__})

static inline void add_scalar(TFE_Op *op, TF_DataType dtype, double value) {
  add(op, dtype, (shape){0}, &value);
}

#endif
