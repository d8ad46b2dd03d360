/* The types of numbers that kernels compute with.
 *
 * Every device's engines have ENGINE_NUMBERS. The CPU's map, cast, reduce, scan and ranking engines
 * also have the other integers and, where no order is needed, complex numbers. */
#ifndef OPYARD_OPS_NUMBERS_H
#define OPYARD_OPS_NUMBERS_H

#include "ops/engines.h"

#define DTYPES_UNSIGNED \
  (DTYPE_BIT(TF_UINT8) | DTYPE_BIT(TF_UINT16) | DTYPE_BIT(TF_UINT32) | DTYPE_BIT(TF_UINT64))
#define DTYPES_COMPLEX (DTYPE_BIT(TF_COMPLEX64) | DTYPE_BIT(TF_COMPLEX128))
#define DTYPES_NUMBERS (DTYPES_REAL | DTYPES_COMPLEX)

/* For a kernel's constraint: those of `types` that the device's engines compute with. The mark is
 * the bit of DTYPE_NONE, which is in no other set. */
#define COMPUTABLE(types) ((types) | DTYPE_BIT(DTYPE_NONE))

static inline bool dtype_is_complex(TF_DataType dtype) {
  return dtype_set_has(DTYPES_COMPLEX, dtype);
}

/* The type of each half of a complex number. Any other type is its own. */
static inline TF_DataType dtype_of_part(TF_DataType dtype) {
  return dtype == TF_COMPLEX64 ? TF_FLOAT : dtype == TF_COMPLEX128 ? TF_DOUBLE : dtype;
}

#endif
