/* What the formulas for complex numbers call, beside <tgmath.h>. Only the CPU has them, so this is
 * plain C. It follows functions.inc, and `complex_number` is a pair of `number`. */

/* `real + imaginary * I` would turn an infinite part into a NaN in the other. */
FUNCTION complex_number pair_of(number real, number imaginary) {
  return __builtin_complex(real, imaginary);
}

/* C's own product tries to recover infinities from NaNs, and so is not vectorized. */
FUNCTION complex_number times(complex_number x, complex_number y) {
  return pair_of(creal(x) * creal(y) - cimag(x) * cimag(y),
                 creal(x) * cimag(y) + cimag(x) * creal(y));
}

/* Floats cannot overflow when they are squared as doubles, which is far quicker than hypot. */
FUNCTION number magnitude(complex_number x) {
  if (sizeof(number) == sizeof(double)) return fabs(x);
  double real = creal(x), imaginary = cimag(x);
  bool is_infinite = (fabs(real) == INFINITY) | (fabs(imaginary) == INFINITY);
  return (number)(is_infinite ? INFINITY : sqrt(real * real + imaginary * imaginary));
}

/* These two keep the digits of a small argument. */

FUNCTION complex_number complex_expm1(complex_number x) {
  if (!(magnitude(x) < 1)) return exp(x) - 1;
  number half_sine = sin(cimag(x) / 2);
  return pair_of(expm1(creal(x)) * cos(cimag(x)) - 2 * half_sine * half_sine,
                 exp(creal(x)) * sin(cimag(x)));
}

FUNCTION complex_number complex_log1p(complex_number x) {
  if (!(2 * magnitude(x) < 1)) return log(1 + x);
  return pair_of(log1p(creal(x) * (2 + creal(x)) + cimag(x) * cimag(x)) / 2, carg(1 + x));
}
