/* Defines a loop for each row, and their table, for one type of element. The includer sets ELEMENT,
 * UNSIGNED_ELEMENT for an integer, and TYPED, which adds the type to a name. See formulas.inc. */

#define DEFINE_LOOP(name) SIMD_FUNCTION(name, (loop_run * run), (run))
#if NUMBER_IS_REAL
#define ELEMENTWISE(name, kind, real, integer, cost) \
  DEFINE_LOOP(TYPED(name)) { real }
#else
#define ELEMENTWISE(name, kind, real, integer, cost) \
  DEFINE_LOOP(TYPED(name)) { integer }
#endif

#define LAST_OPERAND 0
#include "ops/elementwise/unary.inc"
#undef LAST_OPERAND
#define LAST_OPERAND 1
#include "ops/elementwise/binary.inc"
#undef LAST_OPERAND
#undef ELEMENTWISE

#define ELEMENTWISE(name, kind, real, integer, cost) \
  [MAP_##name] = KEPT_OP(#name) ? TYPED(name) : NULL,
const loop_fn TYPED(map_loops)[MAP_FUNCTION_COUNT] = {
#include "ops/elementwise/binary.inc"
#include "ops/elementwise/unary.inc"
};

#undef ELEMENTWISE
#undef ELEMENT
#undef UNSIGNED_ELEMENT
#undef TYPED
