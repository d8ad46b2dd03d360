/* What the formulas of unary.inc and binary.inc call, beside the maths library. This compiles as C,
 * OpenCL C and CUDA. A device first defines the type `number`, its unsigned twin `wrapping`, and
 * NUMBER_IS_REAL, FUNCTION, LONG_FUNCTION (for one that is not worth inlining) and OPAQUE. */

/* Whether a truncated division that left this remainder went above the floor. */
FUNCTION bool rounded_up(number rest, number divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

#if NUMBER_IS_REAL
/* Without OPAQUE, Clang adds zero in the other case, which flushes a denormal remainder. */
FUNCTION number floor_modulo(number x, number y) {
  number rest = fmod(x, y);
  OPAQUE number wrapped = rest + y;
  return rounded_up(rest, y) ? wrapped : rest;
}

FUNCTION number sigmoid(number x) { return 1 / (1 + exp(-x)); }

/* Selu's slope above zero, and how far below zero it can go. */
#define SELU_SLOPE ((number)1.0507009873554805)
#define SELU_FLOOR ((number)1.7580993408473766)

#define NUMBER_PI ((number)3.14159265358979323846)

/* The z whose erf is `size`, and whose erfc is `rest`. Both are given, since only the smaller has
 * all its digits. A guess that is good to three digits is refined by Halley's method, each step of
 * which triples them. */
LONG_FUNCTION number inverse_error(number size, number rest) {
  if (!(rest > 0)) return rest == 0 ? INFINITY : NAN;
  bool is_small = size < rest;
  number half_root_of_pi = (number)0.88622692545275801365, z;
  if (is_small) { /* the Maclaurin series */
    number square = size * size * NUMBER_PI;
    z = half_root_of_pi * size * (1 + square * (1 + square * 7 / 40) / 12);
  } else { /* Abramowitz and Stegun, 26.2.23 */
    number t = sqrt((number)1.38629436 - 2 * log(rest));
    number above = (number)2.515517 + t * ((number)0.802853 + t * (number)0.010328);
    number below = 1 + t * ((number)1.432788 + t * ((number)0.189269 + t * (number)0.001308));
    z = (t - above / below) * (number)0.70710678;
  }
  for (int steps = sizeof z / 4; steps > 0; steps--) {
    /* Newton's step. Far out, the plain difference would underflow. */
    number step =
        is_small ? (erf(z) - size) * exp(z * z) : (1 - erfc(z) / rest) * exp(z * z + log(rest));
    step *= half_root_of_pi;
    z -= step / (1 + z * step);
  }
  return z;
}

FUNCTION number inverse_erf(number x) { return copysign(inverse_error(fabs(x), 1 - fabs(x)), x); }

/* The quantile of the standard normal distribution. */
FUNCTION number normal_quantile(number p) {
  number centred = 2 * p - 1, tails = 2 * (centred < 0 ? p : 1 - p);
  return copysign(inverse_error(fabs(centred), tails), centred) * (number)1.41421356237309504880;
}

/* A negative argument is reflected, and a small one is raised until the asymptotic series holds. */
LONG_FUNCTION number digamma(number x) {
  number result = 0;
  if (x <= 0) {
    number fraction = x - rint(x);
    if (fraction == 0 || fraction != fraction) return NAN;
    if (2 * fabs(fraction) != 1) result = -NUMBER_PI / tan(NUMBER_PI * fraction);
    x = 1 - x;
  }
  number skipped = 0;
  while (x < 12) {
    skipped += 1 / x;
    x += 1;
  }
  number w = 1 / (x * x);
  number last = (number)(1.0 / 240) - w * ((number)(1.0 / 132) - w * (number)(691.0 / 32760));
  number series =
      (number)(1.0 / 12) - w * ((number)(1.0 / 120) - w * ((number)(1.0 / 252) - w * last));
  return result + (log(x) - 1 / (2 * x) - w * series - skipped);
}

#else
typedef struct division {
  number whole, rest;
} division;

/* Dividing by 0 gives 0, and the lowest integer divided by -1 wraps to itself. Neither divisor
 * reaches the division, where it could trap. */
FUNCTION division truncated_division(number x, number y) {
  division result = {(number)((wrapping)x * (wrapping)y), 0};
  if (y != 0 && !(y < 0 && y == (number)-1)) {
    result.whole = x / y;
    result.rest = x - result.whole * y;
  }
  return result;
}

FUNCTION division floor_division(number x, number y) {
  division result = truncated_division(x, y);
  if (rounded_up(result.rest, y)) {
    result.whole--;
    result.rest += y;
  }
  return result;
}

/* A negative exponent fails the op, so its result does not matter. */
FUNCTION number power(number base, number exponent) {
  wrapping result = 1;
  for (wrapping square = (wrapping)base; exponent > 0; exponent >>= 1, square *= square)
    if (exponent & 1) result *= square;
  return (number)result;
}

/* A shift by less than 0, or by all of the bits or more, counts as the nearest valid one. */
FUNCTION int shift_of(number y, int width) {
  return y < 0 ? 0 : y < (number)width ? (int)y : width - 1;
}

/* Among the low `width` bits. */
FUNCTION number count_ones(number x, int width) {
  number count = 0;
  for (wrapping bits = (wrapping)x << (8 * (int)sizeof x - width); bits; bits &= bits - 1) count++;
  return count;
}
#endif
