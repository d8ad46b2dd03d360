/* Transcendental functions, as loops. The commonest ones of floats are opyard's own
 * (float_math.c). The others use glibc's libmvec where there is one, and else libm. An element's
 * result does not depend on its place in the array. */
#ifndef OPYARD_DEVICES_CPU_MAP_VECTOR_MATH_H
#define OPYARD_DEVICES_CPU_MAP_VECTOR_MATH_H

#include "devices/cpu/loops.h"

#define VECTOR_MATH_DECLARE(name)            \
  void vector_##name##_float(loop_run *run); \
  void vector_##name##_double(loop_run *run)

VECTOR_MATH_DECLARE(exp);
VECTOR_MATH_DECLARE(sigmoid);
/* Of complex numbers, whose parts have the type. */
VECTOR_MATH_DECLARE(complex_exp);
VECTOR_MATH_DECLARE(expm1);
VECTOR_MATH_DECLARE(log);
VECTOR_MATH_DECLARE(log1p);
VECTOR_MATH_DECLARE(sin);
VECTOR_MATH_DECLARE(cos);
VECTOR_MATH_DECLARE(tan);
VECTOR_MATH_DECLARE(asin);
VECTOR_MATH_DECLARE(acos);
VECTOR_MATH_DECLARE(atan);
VECTOR_MATH_DECLARE(sinh);
VECTOR_MATH_DECLARE(cosh);
VECTOR_MATH_DECLARE(asinh);
VECTOR_MATH_DECLARE(acosh);
VECTOR_MATH_DECLARE(atanh);
VECTOR_MATH_DECLARE(tanh);
VECTOR_MATH_DECLARE(erf);
VECTOR_MATH_DECLARE(erfc);
VECTOR_MATH_DECLARE(pow);
VECTOR_MATH_DECLARE(atan2);

/* An activation that multiplies a float by a function of itself. */
enum { GATE_NUMBERS = 3, GATE_WORK = 24 /* per element, for threads_for */ };
typedef struct gate {
  enum {
    GATE_SWISH,       /* x * sigmoid(a * x) */
    GATE_CUBIC_SWISH, /* x * sigmoid(a * x + b * x^3), the GELU that is written with tanh */
    GATE_GELU,
    GATE_HARD_SWISH, /* x * clamp(a * x + b, 0, c) */
  } kind;
  float numbers[GATE_NUMBERS]; /* a, b and c */
} gate;

void gate_apply(const gate *self, const loop_run *run);

#endif
