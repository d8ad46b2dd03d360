/* Engines: the few things that a device can do with elements, over which every kernel is written.
 *
 * A kernel checks its arguments, sets its outputs and deals with empty tensors. It then hands the
 * elements to an engine of the device that it runs on:
 *
 *   kernel_engines(context)->copy(context, dtype, tensor_data(y), tensor_data(x), &map);
 *
 * Tensors and addresses are in that device's memory, unless noted. An engine that fails also fails
 * the op. It may only queue its work, so a kernel never reads what an engine has written. */
#ifndef OPYARD_OPS_ENGINES_H
#define OPYARD_OPS_ENGINES_H

#include "ops/kept.h"
#include "ops/strided_map.h"
#include "runtime/kernel_api/kernel.h"

/* The numbers that every device computes with. Those that only move elements take any type. */
#define ENGINE_NUMBERS                                                                \
  (DTYPES_FLOATING | DTYPE_BIT(TF_INT8) | DTYPE_BIT(TF_UINT8) | DTYPE_BIT(TF_INT32) | \
   DTYPE_BIT(TF_INT64))

/* Moving elements. */

/* Carries out a map between arrays that do not overlap. Returns whether it could. */
typedef bool copy_engine(TF_OpKernelContext *context, TF_DataType dtype, void *to, const void *from,
                         const strided_map *map);

/* Puts `*value`, which is in host memory, at each of the map's targets. NULL stands for zero, or
 * the empty string. */
typedef bool spread_engine(TF_OpKernelContext *context, TF_DataType dtype, void *to,
                           const void *value, const strided_map *map);

/* Copies pieces that lie side by side along `axis` into a whole that is not empty, or out of it. */
typedef void move_pieces_engine(TF_OpKernelContext *context, const TF_Tensor *whole, int axis,
                                TF_Tensor *const *pieces, int piece_count, bool joins);

#define FOR_EACH_ENGINE(X, device) X(device, copy) X(device, spread) X(device, move_pieces)

#define ENGINE_MEMBER(device, name) name##_engine *name;

typedef struct engines {
  FOR_EACH_ENGINE(ENGINE_MEMBER, )
} engines;

/* A device defines a function DEVICE_NAME for each engine, such as cpu_copy. These declare them all
 * and initialize its table, so a device that lacks one does not link. */
#define ENGINE_DECLARATION(device, name) name##_engine device##_##name;
#define DECLARE_ENGINES(device) FOR_EACH_ENGINE(ENGINE_DECLARATION, device)
#define ENGINE_ENTRY(device, name) .name = KEPT_ENGINE(#name) ? device##_##name : NULL,
#define ENGINES_OF(device) FOR_EACH_ENGINE(ENGINE_ENTRY, device)

static inline const engines *kernel_engines(const TF_OpKernelContext *context) {
  return context->plan->code.engines;
}

/* Sets every element to `*value`, as for a spread_engine. */
static inline bool kernel_fill(TF_OpKernelContext *context, TF_Tensor *tensor, const void *value) {
  if (tensor->count == 0) return true;
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, tensor->count, 1, 0);
  return kernel_engines(context)->spread(context, tensor->dtype, tensor_data(tensor), value, &map);
}

#endif
