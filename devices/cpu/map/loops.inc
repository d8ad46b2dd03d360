/* Defines a loop for each row, and their table, for one type of element. See formulas.inc. The
 * includer sets:
 *
 *   ELEMENT              the type
 *   UNSIGNED_ELEMENT     its unsigned twin, if it is an integer
 *   TYPED(name)          adds the type to a name
 *   ELEMENT_IS_COMPLEX   if it is
 *   ELEMENT_IS_RARE      if its loops are not worth a copy for each width of vector */

#ifdef ELEMENT_IS_COMPLEX
#define FORMULA(real, integer, pair) pair
#elif NUMBER_IS_REAL
#define FORMULA(real, integer, pair) real
#else
#define FORMULA(real, integer, pair) integer
#endif

#ifdef ELEMENT_IS_RARE
#define DEFINE_LOOP(name) SIMD_BASELINE_FUNCTION(name, (loop_run * run), (run))
#else
#define DEFINE_LOOP(name) SIMD_FUNCTION(name, (loop_run * run), (run))
#endif

/* The parentheses keep a formula's commas from parting FORMULA's arguments. */
#define UNWRAPPED(formula) SIMD_LIST formula
#define ELEMENTWISE(name, kind, real, integer, pair, cost) \
  DEFINE_LOOP(TYPED(name)) { UNWRAPPED(FORMULA((real), (integer), (pair))) }

#define LAST_OPERAND 0
#include "ops/elementwise/unary.inc"
#undef LAST_OPERAND
#define LAST_OPERAND 1
#include "ops/elementwise/binary.inc"
#undef LAST_OPERAND
#undef ELEMENTWISE

/* Every other formula is spelled longer than NONE. */
#define ELEMENTWISE(name, kind, real, integer, pair, cost)                                \
  [MAP_##name] = KEPT_OP(#name) && sizeof FORMULA(#real, #integer, #pair) > sizeof "NONE" \
                     ? TYPED(name)                                                        \
                     : NULL,
const loop_fn TYPED(map_loops)[MAP_FUNCTION_COUNT] = {
#include "ops/elementwise/binary.inc"
#include "ops/elementwise/unary.inc"
};

#undef ELEMENTWISE
#undef DEFINE_LOOP
#undef FORMULA
#undef ELEMENT
#undef UNSIGNED_ELEMENT
#undef TYPED
