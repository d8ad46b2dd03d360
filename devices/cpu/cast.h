/* Converting arrays between the numeric types and bool, as Cast does. */
#ifndef OPYARD_DEVICES_CPU_CAST_H
#define OPYARD_DEVICES_CPU_CAST_H

#include "devices/cpu/loops.h"

/* The type that stands in for one without loops of its own: float for the 16-bit floats, int32 for
 * bool and the narrower integers, int64 for uint32, and otherwise the type itself. */
TF_DataType cast_wide_dtype(TF_DataType dtype);

/* Loops from `dtype` to its wide type, and back. NULL if they are the same. */
loop_fn cast_widening(TF_DataType dtype);
loop_fn cast_narrowing(TF_DataType dtype);

/* A conversion goes by way of both sides' wide types, leaving out the steps that change nothing. */
typedef struct cast {
  loop_fn steps[3];
  int step_count;
  int from_size, to_size;
  int truncated_bits; /* for Cast's Truncate */
} cast;

cast cast_between(TF_DataType from, TF_DataType to);

/* The arrays must not overlap. */
void cast_apply(const cast *self, const void *from, void *to, int64_t count);

#endif
