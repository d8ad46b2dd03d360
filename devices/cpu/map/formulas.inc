/* Says what each formula of ops/elementwise/map.h is on the CPU: the body of a loop.
 *
 * A source includes this once, after it has defined `number`, `wrapping` and NUMBER_IS_REAL. It
 * then includes loops.inc for each type of element that it computes as that number, or as a pair of
 * them. */
#include <tgmath.h>

#include "core/half.h"
#include "devices/cpu/map/formulas.h"
#include "devices/cpu/map/vector_math.h"
#include "ops/kept.h"

/* A formula serves signed and unsigned integers alike, so `x < 0` may never hold. */
#pragma GCC diagnostic ignored "-Wtype-limits"

#define FUNCTION static ALWAYS_INLINE
#define LONG_FUNCTION static NOINLINE UNUSED
#define OPAQUE volatile
#include "ops/elementwise/functions.inc"

#if NUMBER_IS_REAL
#include "ops/elementwise/complex.inc"

FUNCTION number rsqrt(number x) { return 1 / sqrt(x); }

/* The usual one writes to a global variable. */
#undef lgamma
#define lgamma(x) _Generic((x), float : lgammaf_r, double : lgamma_r)(x, &(int){0})

FUNCTION number rounded(TF_DataType dtype, number value) {
  return dtype_is_half(dtype) ? half_widen(dtype, half_narrow(dtype, (float)value)) : value;
}
#endif

#define LOOP(Operand, Result, result)                                                             \
  {                                                                                               \
    const Operand *xs = run->inputs[0], *ys = run->inputs[LAST_OPERAND];                          \
    Result *results = run->output;                                                                \
    int64_t count = run->count;                                                                   \
    Operand alpha UNUSED = (Operand)run->parameter;                                               \
    int width UNUSED = 8 * (int)(run->widened_from ? dtype_size(run->widened_from) : sizeof *xs); \
    SIMD_LOOP for (int64_t i = 0; i < count; i++) {                                               \
      Operand x = xs[i], y UNUSED = ys[i];                                                        \
      results[i] = (Result)(result);                                                              \
    }                                                                                             \
  }

#define NONE (void)run;
#define HEAVY(formula) formula
#define EXPRESSION(result) LOOP(ELEMENT, ELEMENT, result)
#define TEST(result) LOOP(ELEMENT, uint8_t, result)
#define PART(result) LOOP(ELEMENT, number, result)
#define PAIR(result) LOOP(ELEMENT, complex_number, result)
#define WRAPPING(result) LOOP(UNSIGNED_ELEMENT, UNSIGNED_ELEMENT, result)

/* The op will fail, so the loop stops at the first fault. */
#define CHECKED(fault, why, result)                                    \
  const ELEMENT *xs = run->inputs[0], *ys = run->inputs[LAST_OPERAND]; \
  ELEMENT *results = run->output;                                      \
  for (int64_t i = 0, count = run->count; i < count; i++) {            \
    ELEMENT x = xs[i], y UNUSED = ys[i];                               \
    if (UNLIKELY(fault)) {                                             \
      run->failed = true;                                              \
      return;                                                          \
    }                                                                  \
    results[i] = (ELEMENT)(result);                                    \
  }

/* The second loop has nothing to round, so that it can be vectorized. */
#define ROUNDING(result)                   \
  if (dtype_is_half(run->widened_from)) {  \
    TF_DataType dtype = run->widened_from; \
    EXPRESSION(result)                     \
  } else {                                 \
    const TF_DataType dtype = DTYPE_NONE;  \
    EXPRESSION(result)                     \
  }

#define VECTOR_MATH(function) \
  _Generic((number)0, float : vector_##function##_float, double : vector_##function##_double)

#define LIBRARY(function) VECTOR_MATH(function)(run);

/* Each call is a pass over a tile of `v`. That lies in the output, unless an input does. */
#define STEPS(calls, result)                                                                    \
  enum { TILE = LOOP_TILE_BYTES / sizeof(number) };                                             \
  _Alignas(MEM_ALIGNMENT) number spare[TILE];                                                   \
  bool is_in_place = run->output == run->inputs[0] || run->output == run->inputs[LAST_OPERAND]; \
  for (int64_t done = 0; done < run->count; done += TILE) {                                     \
    const number *xs = (const number *)run->inputs[0] + done;                                   \
    const number *ys = (const number *)run->inputs[LAST_OPERAND] + done;                        \
    number *results = (number *)run->output + done, *vs = is_in_place ? spare : results;        \
    int64_t count = loop_min(TILE, run->count - done);                                          \
    calls STEP(results, result)                                                                 \
  }

#define STEP(targets, value)                      \
  SIMD_LOOP for (int64_t i = 0; i < count; i++) { \
    number x UNUSED = xs[i], y UNUSED = ys[i];    \
    (targets)[i] = (value);                       \
  }
#define v (vs[i])

#define CALL(function, argument) \
  STEP(vs, argument)             \
  VECTOR_MATH(function)          \
  (&(loop_run){.inputs = {vs}, .output = vs, .count = count, .upcoming = xs + count});
