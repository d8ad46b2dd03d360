/* Defines the libmvec_loops named LOOPS. libmvec's names follow the x86-64 vector function ABI:
 * PREFIX_float or PREFIX_double, which has the instruction set and the lanes, a `v` for each
 * argument, and libm's name. */
#include <math.h>
#include <string.h>

/* libmvec takes one lane at a time, ten times slower, for values that are common in networks, and
 * goes wrong on denormals when they count as zero. The CALL macros keep such values from it. Each
 * is the body of a function of the vectors `x` and `y`. A comparison sets all of a lane's bits. */

#define ONLY_WHERE(condition, value) ((vector)((lane_bits)(value) & (condition)))
#define SIGN_BIT ((lane_bits) - (vector){0})
#define SIZE_OF(value) ONLY_WHERE(~SIGN_BIT, value)
#define IS_WHOLE(size) \
  (((size) >= ALL_WHOLE_FROM) | ((size) + ALL_WHOLE_FROM - ALL_WHOLE_FROM == (size)))
#define ALL_WHOLE_FROM BY_TYPE(0x1p23, 0x1p52)

#define CALL_PLAINLY(function) return function(x)

#define EITHER(condition, then, otherwise)           \
  ((vector)((lane_bits)ONLY_WHERE(condition, then) | \
            (lane_bits)ONLY_WHERE(~(condition), otherwise)))
#define ALL(number) ((element)(number) - (vector){0})
#define BY_TYPE(single, double) ((element)(sizeof(element) == sizeof(float) ? (single) : (double)))
#define INFINITE ((element)INFINITY)

/* libmvec gets `harmless` in the place of the other values, whose results are `otherwise`. */
#define CALL_WHERE(function, is_usual, harmless, otherwise) \
  lane_bits usual = (is_usual);                             \
  return EITHER(usual, function(EITHER(usual, x, ALL(harmless))), otherwise)

/* Where the exponential function has just become infinite, and is about to become denormal. */
#define EXP_MOST BY_TYPE(88.8, 709.8)
#define EXP_LEAST BY_TYPE(-87.3365, -708.3964)

/* The logarithm of a `size` that is 0, negative, infinite or NaN. */
#define LOG_AT_ENDS(size) EITHER((size) == 0, ALL(-INFINITY), EITHER((size) < 0, ALL(NAN), x))

#define CALL_EXP(function) \
  CALL_WHERE(function, (x >= EXP_LEAST) & (x < EXP_MOST), 0, ONLY_WHERE(~(x < 0), x * INFINITE))
#define CALL_EXPM1(function) \
  CALL_WHERE(function, (x > -80) & (x < EXP_MOST), 0, EITHER(x < 0, ALL(-1), x * INFINITE))
#define CALL_LOG(function) CALL_WHERE(function, (x > 0) & (x < INFINITE), 1, LOG_AT_ENDS(x))
#define CALL_LOG1P(function) CALL_WHERE(function, (x > -1) & (x < INFINITE), 0, LOG_AT_ENDS(x + 1))
#define CALL_PERIODIC(function) CALL_WHERE(function, SIZE_OF(x) < INFINITE, 0, x - x)
#define CALL_ARC(function) CALL_WHERE(function, SIZE_OF(x) <= 1, 0, ALL(NAN))
#define CALL_SINH(function) CALL_WHERE(function, SIZE_OF(x) < EXP_MOST + 1, 0, x * INFINITE)
#define CALL_COSH(function) \
  CALL_WHERE(function, SIZE_OF(x) < EXP_MOST + 1, 0, SIZE_OF(x) * INFINITE)
#define CALL_TANH(function) \
  CALL_WHERE(function, SIZE_OF(x) < 20, 0, EITHER(x < 0, ALL(-1), EITHER(x > 0, ALL(1), x)))
#define CALL_ASINH(function) CALL_WHERE(function, SIZE_OF(x) < INFINITE, 0, x)
#define CALL_ACOSH(function) \
  CALL_WHERE(function, (x > 1) & (x < INFINITE), 2, EITHER(x < 1, ALL(NAN), x - 1))
#define CALL_ATANH(function) \
  CALL_WHERE(function, SIZE_OF(x) < 1, 0, EITHER(SIZE_OF(x) == 1, x * INFINITE, ALL(NAN)))
#define CALL_ERFC(function) CALL_WHERE(function, x < 27, 0, ONLY_WHERE(~(x > 0), x))

/* A denormal becomes a zero of the same sign. */
#define FLUSHED(value) ((vector)((lane_bits)(value) & (((value) != 0) | SIGN_BIT)))
#define CALL_ATAN2(function) return function(FLUSHED(x), FLUSHED(y))

/* A negative base keeps its sign under an odd power, and gives NaN under a fractional one. */
#define CALL_POW(function)                                                                      \
  lane_bits is_whole = IS_WHOLE(SIZE_OF(y)), is_even = IS_WHOLE(SIZE_OF(y) / 2);                \
  lane_bits sign = (lane_bits)x & SIGN_BIT & is_whole & ~is_even;                               \
  lane_bits is_undefined = (x < 0) & (x > -INFINITY) & ~is_whole;                               \
  vector of_zero = EITHER(y < 0, ALL(INFINITY), EITHER(y == 0, ALL(1), ONLY_WHERE(y != y, y))); \
  vector size = function(EITHER(x != 0, SIZE_OF(x), ALL(1)), ONLY_WHERE(y != 0, y));            \
  size = EITHER(x != 0, size, of_zero);                                                         \
  return (vector)((lane_bits)size | sign | is_undefined)

#define PARAMETERS_1(type) type
#define PARAMETERS_2(type) type, type
#define JOIN(a, b) JOIN_NOW(a, b)
#define JOIN_NOW(a, b) a##b
#define SYMBOL_1(T, function) JOIN(PREFIX_##T, v_##function)
#define SYMBOL_2(T, function) JOIN(PREFIX_##T, vv_##function)

/* The arithmetic keeps the processor from looking far enough ahead, hence the prefetches. A last,
 * partial vector is filled up with ones. */
#define DEFINE_LOOP(name, T, CALL, function, inputs_used)                                     \
  typedef T name##_vector __attribute__((vector_size(VECTOR_BYTES)));                         \
  name##_vector function(PARAMETERS_##inputs_used(name##_vector));                            \
                                                                                              \
  static ALWAYS_INLINE name##_vector name##_step(name##_vector x, name##_vector y UNUSED) {   \
    typedef T element UNUSED;                                                                 \
    typedef name##_vector vector UNUSED;                                                      \
    typedef __typeof__(x < y) lane_bits UNUSED;                                               \
    CALL(function);                                                                           \
  }                                                                                           \
                                                                                              \
  static void name(const loop_run *run) {                                                     \
    const char *xs = run->inputs[0], *ys = run->inputs[(inputs_used)-1];                      \
    char *results = run->output;                                                              \
    uintptr_t upcoming =                                                                      \
        run->upcoming ? (uintptr_t)run->upcoming : (uintptr_t)xs + LOOP_TILE_BYTES;           \
    size_t size = (size_t)run->count * sizeof(T), at = 0;                                     \
    for (name##_vector x, y; at + sizeof x <= size; at += sizeof x) {                         \
      __builtin_prefetch((const void *)(upcoming + at));                                      \
      loop_fetch_ahead(results, LOOP_TILE_BYTES + (int64_t)at);                               \
      memcpy(&x, xs + at, sizeof x);                                                          \
      memcpy(&y, ys + at, sizeof y);                                                          \
      x = name##_step(x, y);                                                                  \
      memcpy(results + at, &x, sizeof x);                                                     \
    }                                                                                         \
    if (at == size) return;                                                                   \
    name##_vector last[2] = {(name##_vector){0} + 1, (name##_vector){0} + 1};                 \
    for (int k = 0; k < (inputs_used); k++) memcpy(&last[k], (k ? ys : xs) + at, size - at);  \
    last[0] = name##_step(last[0], last[1]);                                                  \
    memcpy(results + at, last, size - at);                                                    \
  }

#define DEFINE_ROW(name, T, function, arguments, CALL) \
  DEFINE_LOOP(name##_##T, T, CALL, SYMBOL_##arguments(T, function), arguments)
#define LIST_ROW(name, T, ...) name##_##T,

LIBMVEC_FUNCTIONS(DEFINE_ROW)
const libmvec_loops LOOPS = {LIBMVEC_FUNCTIONS(LIST_ROW)};
