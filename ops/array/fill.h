/* The constant elements that kernels fill tensors with. */
#ifndef OPYARD_OPS_ARRAY_FILL_H
#define OPYARD_OPS_ARRAY_FILL_H

#include "core/dtype.h"
#include "ops/numbers.h"

/* Zero bytes are a zero of these types; as a string, the empty one. */
#define DTYPES_WITH_ZERO (DTYPES_ALL & ~DTYPE_BIT(TF_RESOURCE) & ~DTYPE_BIT(TF_VARIANT))

#define DTYPES_WITH_ONE (DTYPES_NUMBERS | DTYPE_BIT(TF_BOOL))

/* The element that OnesLike repeats, for one of those types. */
const void *one_of(TF_DataType dtype);

#endif
