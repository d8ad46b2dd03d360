/* What the formulas of unary.inc and binary.inc call, beside the maths library. This compiles as C,
 * OpenCL C and CUDA. A device first defines the type `number`, its unsigned twin `wrapping`, and
 * NUMBER_IS_REAL, FUNCTION and OPAQUE. */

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

#else
typedef struct division {
  number whole, rest;
} division;

/* Dividing by 0 gives 0, and the lowest integer divided by -1 wraps to itself. Neither divisor
 * reaches the division, where it could trap. */
FUNCTION division truncated_division(number x, number y) {
  division result = {(number)((wrapping)x * (wrapping)y), 0};
  if (y != 0 && y != -1) {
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
#endif
