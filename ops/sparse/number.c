#include "ops/sparse/number.h"

#include "core/half.h"

#define FOR_EACH_INTEGER(X) \
  X(TF_INT8, int8_t)        \
  X(TF_INT16, int16_t)      \
  X(TF_INT32, int32_t)      \
  X(TF_INT64, int64_t)      \
  X(TF_UINT8, uint8_t) X(TF_UINT16, uint16_t) X(TF_UINT32, uint32_t) X(TF_UINT64, uint64_t)

wide_number wide_load(TF_DataType dtype, const void *data, int64_t at) {
  const float *floats = data;
  const double *doubles = data;
  switch (dtype) {
#define LOAD(name, T) \
  case name: return (wide_number){.bits = (uint64_t)(int64_t)((const T *)data)[at]};
    FOR_EACH_INTEGER(LOAD)
    case TF_FLOAT: return (wide_number){0, floats[at], 0};
    case TF_DOUBLE: return (wide_number){0, doubles[at], 0};
    case TF_COMPLEX64: return (wide_number){0, floats[2 * at], floats[2 * at + 1]};
    case TF_COMPLEX128: return (wide_number){0, doubles[2 * at], doubles[2 * at + 1]};
    default: return (wide_number){0, half_widen(dtype, ((const uint16_t *)data)[at]), 0};
  }
}

void wide_store(TF_DataType dtype, void *data, int64_t at, wide_number value) {
  float *floats = data;
  double *doubles = data;
  switch (dtype) {
#define STORE(name, T) \
  case name: ((T *)data)[at] = (T)value.bits; break;
    FOR_EACH_INTEGER(STORE)
    case TF_FLOAT: floats[at] = (float)value.real; break;
    case TF_DOUBLE: doubles[at] = value.real; break;
    case TF_COMPLEX64:
      floats[2 * at] = (float)value.real;
      floats[2 * at + 1] = (float)value.imaginary;
      break;
    case TF_COMPLEX128:
      doubles[2 * at] = value.real;
      doubles[2 * at + 1] = value.imaginary;
      break;
    default: ((uint16_t *)data)[at] = half_narrow(dtype, (float)value.real);
  }
}
