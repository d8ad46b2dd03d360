/* The loops of float_math.c, for one width of vector. See simd_levels.inc. */
#include "devices/cpu/map/elementary.inc"

#ifndef VECTOR_LOOP
/* `result` is of the vector `x`, and the numbers `a`, `b` and `c`. The arithmetic keeps the
 * processor from looking far enough ahead, hence the prefetch. */
#define VECTOR_LOOP(name, result)                                                           \
  static VECTOR_TARGET void VECTORED(name##_loop)(const float *from, float *to, int64_t count, \
                                                  const float *numbers) {                   \
    const float a UNUSED = numbers[0], b UNUSED = numbers[1], c UNUSED = numbers[2];        \
    for (int64_t i = 0; i < count; i += LANES) {                                            \
      loop_fetch_ahead(from + i, LOOP_TILE_BYTES / 2);                                       \
      VECTOR x = AT(from + i);                                               \
      AT(to + i) = (result);                                                       \
    }                                                                                       \
  }
#endif

VECTOR_LOOP(exp, VECTORED(exp)(x))
VECTOR_LOOP(sigmoid, VECTORED(sigmoid)(x))
VECTOR_LOOP(tanh, VECTORED(tanh)(x))
VECTOR_LOOP(erf, VECTORED(erf)(x))
VECTOR_LOOP(erfc, VECTORED(erfc)(x))
VECTOR_LOOP(sin, VECTORED(sine)(x, 0))
VECTOR_LOOP(cos, VECTORED(sine)(x, 1))
VECTOR_LOOP(tan, VECTORED(sine)(x, 0) / VECTORED(sine)(x, 1))

VECTOR_LOOP(swish, x / VECTORED(one_plus_exp)(x * -a))
VECTOR_LOOP(cubic_swish, x / VECTORED(one_plus_exp)(x * (x * x * -b - a)))
VECTOR_LOOP(gelu, x *VECTORED(normal_integral)(x))
VECTOR_LOOP(hard_swish, x *AT_MOST(AT_LEAST(x * a + b, REPEATED(0)), REPEATED(c)))
