/* Adding up many floats, with a rounding error that does not grow with their number.
 *
 * A sum is kept in two parts, `high + low`. Terms are added to `low`, and after each block of them
 * the sum is compensated. So no term is rounded against more than a few others. */
#ifndef OPYARD_DEVICES_CPU_REDUCE_LONG_SUM_H
#define OPYARD_DEVICES_CPU_REDUCE_LONG_SUM_H

#include "core/compiler.h"

enum { SUM_BLOCK = 32 };

/* Moves `low` into `high`, and leaves in it what the addition rounded off (Knuth's TwoSum). A sum
 * that is not finite has no such remainder. */
#define DEFINE_COMPENSATION(T)                                                        \
  static ALWAYS_INLINE void compensate_##T(__typeof__(T) *high, __typeof__(T) *low) { \
    T sum = *high + *low, added = sum - *high;                                        \
    T error = (*high - (sum - added)) + (*low - added);                               \
    *high = sum;                                                                      \
    *low = error == error ? error : 0;                                                \
  }

DEFINE_COMPENSATION(float)
DEFINE_COMPENSATION(double)

#endif
