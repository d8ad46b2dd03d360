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

/* In the next three, floats are computed as doubles. Their squares then cannot overflow, and the
 * plain formulas are far quicker than the maths library's careful ones. */

FUNCTION number magnitude(complex_number x) {
  if (sizeof(number) == sizeof(double)) return fabs(x);
  double real = creal(x), imaginary = cimag(x);
  bool is_infinite = (int)(fabs(real) == INFINITY) | (int)(fabs(imaginary) == INFINITY);
  return (number)(is_infinite ? INFINITY : sqrt(real * real + imaginary * imaginary));
}

FUNCTION complex_number over(complex_number x, complex_number y) {
  double a = creal(x), b = cimag(x), c = creal(y), d = cimag(y), scale = 1 / (c * c + d * d);
  if (sizeof(number) == sizeof(double) || !(scale > 0 && scale < INFINITY)) return x / y;
  return pair_of((number)((a * c + b * d) * scale), (number)((b * c - a * d) * scale));
}

FUNCTION complex_number root(complex_number x) {
  double real = creal(x), imaginary = cimag(x), size = sqrt(real * real + imaginary * imaginary);
  if (sizeof(number) == sizeof(double) || !(size > 0 && size < INFINITY)) return sqrt(x);
  double parts[2] = {sqrt((size + fabs(real)) / 2)}; /* the larger, and then the smaller */
  parts[1] = fabs(imaginary) / (2 * parts[0]);
  return pair_of((number)parts[real < 0], (number)copysign(parts[real >= 0], imaginary));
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
