#include "ops/sparse/number.h"

#include "ops/elements.h"

wide_number wide_load(TF_DataType dtype, const void *data, int64_t at) {
  if (dtype_set_has(DTYPES_INTEGER, dtype))
    return (wide_number){.bits = (uint64_t)integer_at(dtype, data, at)};
  if (!dtype_is_complex(dtype)) return (wide_number){.real = real_at(dtype, data, at)};
  TF_DataType part = dtype_of_part(dtype);
  return (wide_number){0, real_at(part, data, 2 * at), real_at(part, data, 2 * at + 1)};
}

void wide_store(TF_DataType dtype, void *data, int64_t at, wide_number value) {
  if (dtype_set_has(DTYPES_INTEGER, dtype)) {
    set_bits(data, at, dtype_size(dtype), value.bits);
  } else if (!dtype_is_complex(dtype)) {
    set_real(dtype, data, at, value.real);
  } else {
    set_real(dtype_of_part(dtype), data, 2 * at, value.real);
    set_real(dtype_of_part(dtype), data, 2 * at + 1, value.imaginary);
  }
}
