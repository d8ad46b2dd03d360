/* The CPU's engine for moving data: transposing, slicing, repeating and filling, for any dtype.
 *
 *   strided_map map;
 *   strided_map_transpose(&map, tensor_shape(x), (int[]){0, 3, 1, 2});
 *   if (!cpu_copy(context, x->dtype, scratch, tensor_data(x), &map)) return;
 *
 * Source and target must not overlap. Boxed elements in the target must be initialized, and only
 * copying those can fail, when memory runs out. */
#ifndef OPYARD_DEVICES_CPU_MOVE_STRIDED_H
#define OPYARD_DEVICES_CPU_MOVE_STRIDED_H

#include "devices/cpu/cpu.h"

/* Does what cpu_copy does, on the calling thread and without a context, so that a threads_body can
 * use it. */
bool strided_copy_alone(TF_DataType dtype, void *to, const void *from, const strided_map *map);

#endif
