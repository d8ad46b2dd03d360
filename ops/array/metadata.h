/* Rows for kernels that never touch an element, and so can serve any device. Their DEFAULT kernels
 * have TensorFlow's types, so that a plug-in's ops are placed alike on both libraries. */
#ifndef OPYARD_OPS_ARRAY_METADATA_H
#define OPYARD_OPS_ARRAY_METADATA_H

#include "ops/family.h"
#include "ops/numbers.h"

/* int32 is left to OP_COMPUTES_SHAPES. */
#define METADATA_TYPES ((DTYPES_NUMBERS | DTYPE_BIT(TF_BOOL)) & ~DTYPE_BIT(TF_INT32))

/* A kernel for any type on the devices with engines, and the same for `types` as DEFAULT. */
#define METADATA_KERNELS(attr, types, ...)                             \
  KERNEL(.devices = ON_CPU, __VA_ARGS__),                              \
      KERNEL(.devices = ON_GPU, TYPES(attr, AS_DEFINED), __VA_ARGS__), \
      KERNEL(.devices = ON_DEFAULT, TYPES(attr, types), __VA_ARGS__)

#endif
