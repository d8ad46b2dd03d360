/* The CPU's engine for moving data: transposing, slicing, repeating and filling, for any dtype.
 *
 *   strided_map map;
 *   strided_map_transpose(&map, tensor_shape(x), (int[]){0, 3, 1, 2});
 *   if (!cpu_copy(context, x->dtype, scratch, tensor_data(x), &map)) return;
 *
 * Source and target must not overlap. Boxed elements in the target must be initialized, and only
 * copying those can fail, when memory runs out. */
#ifndef OPYARD_DEVICES_CPU_STRIDED_H
#define OPYARD_DEVICES_CPU_STRIDED_H

#include "devices/cpu/cpu.h"

/* The same on the calling thread and without a context, so that a threads_body can use it. */
bool strided_copy_alone(TF_DataType dtype, void *to, const void *from, const strided_map *map);

/* Sets every element of `tensor` to `*value`, or to zero if that is NULL. */
bool strided_fill(TF_OpKernelContext *context, TF_Tensor *tensor, const void *value);

#define STRIDED_DTYPES_WITH_ZERO (DTYPES_ALL & ~DTYPE_BIT(TF_RESOURCE) & ~DTYPE_BIT(TF_VARIANT))

/* A zero of any of those types; as a string, the empty one. */
extern const TF_TString strided_zero;

#endif
