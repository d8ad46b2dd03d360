/* A number of any type, widened, so that one loop serves all the types of an op that is not hot. */
#ifndef OPYARD_OPS_SPARSE_NUMBER_H
#define OPYARD_OPS_SPARSE_NUMBER_H

#include "ops/numbers.h"

/* The members that its type does not use are 0. */
typedef struct wide_number {
  uint64_t bits; /* of an integer, with its sign extended; arithmetic wraps */
  double real, imaginary;
} wide_number;

wide_number wide_load(TF_DataType dtype, const void *data, int64_t at);
void wide_store(TF_DataType dtype, void *data, int64_t at, wide_number value);

static inline wide_number wide_at(const TF_Tensor *tensor, int64_t at) {
  return wide_load(tensor->dtype, tensor_data(tensor), at);
}

static inline void wide_set(TF_Tensor *tensor, int64_t at, wide_number value) {
  wide_store(tensor->dtype, tensor_data(tensor), at, value);
}

typedef enum wide_op { WIDE_ADD, WIDE_MULTIPLY, WIDE_DIVIDE, WIDE_MAX, WIDE_MIN } wide_op;

/* The last three take no complex numbers. An integer divisor is not 0. A NaN is passed on. */
wide_number wide_apply(wide_op op, TF_DataType dtype, wide_number a, wide_number b);

#endif
