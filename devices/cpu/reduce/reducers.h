/* Reducers: the loops that combine elements of one type, along rows or down columns. The order in
 * which they do so depends on the sizes alone, and not on the processor. */
#ifndef OPYARD_DEVICES_CPU_REDUCE_REDUCERS_H
#define OPYARD_DEVICES_CPU_REDUCE_REDUCERS_H

#include "devices/cpu/loops.h"

/* GCC would unroll a loop over a vector's lanes before it tries to vectorize it, and then fail. */
#ifdef __clang__
#define FOR_LANES(count) for (int lane = 0; lane < (count); lane++)
#else
#define FOR_LANES(count) _Pragma("GCC unroll 1") for (int lane = 0; lane < (count); lane++)
#endif

typedef struct reducer {
  /* Sets a result for each of `count` rows of `length` elements. */
  void (*rows)(const void *input, void *results, int64_t count, int64_t length);
  /* Combines `count` rows of `width` elements, which start `stride` apart, into one. It includes
   * what `results` held if it `resumes`. */
  void (*columns)(const void *input, void *results, int64_t count, int64_t width, int64_t stride,
                  bool resumes);
} reducer;

/* By dtype. Each has the wide types, except that floats and their complex pairs are multiplied as
 * doubles. The last two have bytes and bool, and no complex numbers. */
extern const reducer sum_reducers[LOOP_DTYPES];
extern const reducer product_reducers[LOOP_DTYPES];
extern const reducer max_reducers[LOOP_DTYPES];
extern const reducer min_reducers[LOOP_DTYPES];

/* For float and double: quicker than max_reducers, but undefined for a row that has a NaN. */
extern const reducer loose_max_reducers[LOOP_DTYPES];

#endif
