/* Transcendental functions, as loops. They use glibc's libmvec where there is one, and else libm.
 * An element's result does not depend on its place in the array. */
#ifndef OPYARD_DEVICES_CPU_MAP_VECTOR_MATH_H
#define OPYARD_DEVICES_CPU_MAP_VECTOR_MATH_H

#include "devices/cpu/loops.h"

#define VECTOR_MATH_DECLARE(name)            \
  void vector_##name##_float(loop_run *run); \
  void vector_##name##_double(loop_run *run)

/* Just above the logarithm of the least normal number of a type. */
#define VECTOR_EXP_LEAST(T) ((T)(sizeof(T) == sizeof(float) ? -87.3365 : -708.3964))

VECTOR_MATH_DECLARE(exp);
/* A little quicker from VECTOR_EXP_LEAST up, and far slower below it. */
VECTOR_MATH_DECLARE(normal_exp);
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

#endif
