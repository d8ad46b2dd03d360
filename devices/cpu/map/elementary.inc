/* Functions of a VECTOR of floats that take the same time for any values. They are within four
 * epsilons, relatively, and a result below the least normal number may be zero. The polynomials are
 * minimax fits. None relies on a multiplication being fused with its addition. */
#include "devices/cpu/vector.inc"

#ifndef POLYNOMIAL
/* The coefficients start with the constant. */
#define POLYNOMIAL(x, ...)                              \
  VECTORED(polynomial)                                  \
  (x, (const float[]){__VA_ARGS__}, (int)(sizeof(float[]){__VA_ARGS__} / sizeof(float)))
#define SIZE_OF(x) ((VECTOR)((LANE_BITS)(x)&INT32_MAX))
#define WITHIN(x, most) AT_MOST(AT_LEAST(x, REPEATED(-(most))), REPEATED(most))

/* Adding this rounds a float to a whole number, whose power of two the low bits then spell. */
#define EXPONENT_SHIFTER (0x1.8p23F + 127)
#endif

typedef uint32_t VECTORED(words) __attribute__((vector_size(VECTOR_BYTES)));

VECTOR_INLINE VECTOR VECTORED(polynomial)(VECTOR x, const float *coefficients, int count) {
  VECTOR sum = REPEATED(coefficients[count - 1]);
  UNROLLED for (int i = 1; i < count; i++) sum = sum * x + coefficients[count - 1 - i];
  return sum;
}

/* Of a number from -127, which gives 0, to 128, which gives infinity. */
VECTOR_INLINE VECTOR VECTORED(power_of_two)(VECTOR shifted) {
  return (VECTOR)((VECTORED(words))shifted << 23);
}

/* exp(x + more) / 2^n, where `*out_shifted` is n + EXPONENT_SHIFTER. `more` may be NULL, and is so
 * small that the sum would lose its digits. */
VECTOR_INLINE VECTOR VECTORED(exp_mantissa)(VECTOR x, const VECTOR *more, VECTOR *out_shifted) {
  *out_shifted = (more ? x + *more : x) * 1.44269504F + EXPONENT_SHIFTER;
  VECTOR n = *out_shifted - EXPONENT_SHIFTER;
  VECTOR rest = x - n * 0.693359375F + n * 2.12194440e-4F; /* the first product is exact */
  return POLYNOMIAL(more ? rest + *more : rest, 1, 0.999999702F, 0.499991477F, 0.166676372F,
                    0.0418980978F, 0.00829028338F);
}

/* For x below 88.37. From there to 89 it is infinite. */
VECTOR_INLINE VECTOR VECTORED(exp_of_small)(VECTOR x) {
  VECTOR shifted, mantissa = VECTORED(exp_mantissa)(AT_LEAST(x, REPEATED(-88)), NULL, &shifted);
  return mantissa * VECTORED(power_of_two)(shifted);
}

VECTOR_INLINE UNUSED VECTOR VECTORED(exp)(VECTOR x) {
  x = AT_MOST(AT_LEAST(x, REPEATED(-88)), REPEATED(89));
  VECTOR shifted, mantissa = VECTORED(exp_mantissa)(x, NULL, &shifted);
  /* 2^128 is too large for a float, but the result may not be. */
  VECTOR most = AT_MOST(shifted, REPEATED(EXPONENT_SHIFTER + 127));
  return mantissa * VECTORED(power_of_two)(most) * (shifted - most + 1);
}

VECTOR_INLINE UNUSED VECTOR VECTORED(one_plus_exp)(VECTOR x) {
  return VECTORED(exp_of_small)(AT_MOST(x, REPEATED(89))) + 1;
}

VECTOR_INLINE UNUSED VECTOR VECTORED(sigmoid)(VECTOR x) { return 1 / VECTORED(one_plus_exp)(-x); }

VECTOR_INLINE UNUSED VECTOR VECTORED(tanh)(VECTOR x) {
  VECTOR a = WITHIN(x, 9.5F), s = a * a;
  VECTOR p = POLYNOMIAL(s, 1, 0.133775011F, 0.00349129224F, 2.05341257e-5F, 1.32429117e-8F);
  VECTOR q = POLYNOMIAL(s, 1, 0.46710822F, 0.0258609205F, 0.000327842426F, 7.73248416e-7F);
  return WITHIN(a * p / q, 1);
}

VECTOR_INLINE UNUSED VECTOR VECTORED(erf)(VECTOR x) {
  VECTOR a = WITHIN(x, 4.2F), s = a * a;
  VECTOR p = POLYNOMIAL(s, 1.12837914F, 0.19354546F, 0.0531017927F, 0.00388335968F, 0.000284566013F,
                        1.98677608e-6F);
  VECTOR q =
      POLYNOMIAL(s, 1, 0.504857754F, 0.115350159F, 0.0152072825F, 0.00118557451F, 3.74201159e-5F);
  return WITHIN(a * p / q, 1);
}

/* p / q is erfc(a) * exp(a * a). `high` is `a` with so few bits that its square is exact. */
VECTOR_INLINE UNUSED VECTOR VECTORED(erfc)(VECTOR x) {
  VECTOR a = AT_MOST(SIZE_OF(x), REPEATED(9.38F)), high = (VECTOR)((LANE_BITS)a & ~0xfff);
  VECTOR p = POLYNOMIAL(a, 1, 1.24165255F, 0.735005566F, 0.23084226F, 0.0331380424F);
  VECTOR q = POLYNOMIAL(a, 1, 2.37003233F, 2.40929072F, 1.33171886F, 0.409182105F, 0.0587350059F);
  VECTOR more = (high - a) * (high + a), shifted;
  VECTOR tail = p / q * VECTORED(exp_mantissa)(high * -high, &more, &shifted);
  tail *= VECTORED(power_of_two)(shifted);
  return EITHER(x < 0, 2 - tail, tail);
}

/* The standard normal distribution's integral up to x. It is within 3e-7, and relatively within
 * 0.1% down to x = -5. */
VECTOR_INLINE UNUSED VECTOR VECTORED(normal_integral)(VECTOR x) {
  VECTOR logarithm =
      POLYNOMIAL(AT_MOST(SIZE_OF(x), REPEATED(13.08F)), -1, -1.15113068F, -0.458962858F,
                 -0.0532343425F, 0.00804330688F, -0.000791085535F, 4.26958795e-5F, -9.11160043e-7F);
  VECTOR shifted = logarithm + EXPONENT_SHIFTER;
  VECTOR tail = POLYNOMIAL(logarithm - (shifted - EXPONENT_SHIFTER), 1, 0.693147004F, 0.240222424F,
                           0.0555073358F, 0.00967151299F, 0.00132647273F);
  tail *= VECTORED(power_of_two)(shifted);
  return EITHER(x < 0, tail, 1 - tail);
}

/* sin(x + quarters * pi / 2), for x below 2^27 in size. The nearest multiple of pi is taken off in
 * double, where the first product is exact. */
VECTOR_INLINE UNUSED VECTOR VECTORED(sine)(VECTOR x, int quarters) {
  typedef double wide __attribute__((vector_size(2 * VECTOR_BYTES)));
  wide exact = __builtin_convertvector(x, wide);
  wide turns = exact * 0.31830988618379067;
  if (quarters) turns += 0.5;
  turns = turns + 0x1.8p52 - 0x1.8p52;
  wide times = quarters ? turns - 0.5 : turns;
  VECTOR rest = __builtin_convertvector(
      exact - times * 0x1.921fb5p1 - times * 0x1.110b4611a6263p-25, VECTOR);
  VECTOR sine = rest * POLYNOMIAL(rest * rest, 1, -0.166666597F, 0.00833306555F, -0.000198095222F,
                                  2.60559023e-6F);
  VECTORED(words) is_odd = (VECTORED(words))__builtin_convertvector(turns, LANE_BITS) << 31;
  return (VECTOR)((VECTORED(words))WITHIN(sine, 1) ^ is_odd);
}
