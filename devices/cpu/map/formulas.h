/* The CPU's loops for the rows of ops/elementwise/, by type and then by map_function. A formula
 * that is NONE has no loop, and no kernel is registered that could reach it. */
#ifndef OPYARD_DEVICES_CPU_MAP_FORMULAS_H
#define OPYARD_DEVICES_CPU_MAP_FORMULAS_H

#include "devices/cpu/loops.h"
#include "ops/elementwise/map.h"

extern const loop_fn map_loops_float[], map_loops_double[], map_loops_int8[], map_loops_uint8[],
    map_loops_int32[], map_loops_int64[], map_loops_uint64[], map_loops_complex64[],
    map_loops_complex128[];

#endif
