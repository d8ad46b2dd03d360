/* An elementwise op is one row of unary.inc or binary.inc:
 *
 *   ELEMENTWISE(Square, UNARY, EXPRESSION(x * x), WRAPPING(x * x), 0)
 *
 * These are its name, its kind (see map.c), its formulas for floats and for integers, and its
 * cost. Each device includes the rows to make its own code, so no device can lack one. The op has
 * kernels for those of ENGINE_NUMBERS and bool that it is defined for and has a formula for.
 *
 * A formula is C that is OpenCL C and CUDA too. It reads the operands `x` and `y`, and the op's
 * attribute `alpha`. The 16-bit floats are computed as float. It may call functions.inc.
 *
 *   NONE                       there is no kernel for these types
 *   EXPRESSION(e)              the result is `e`
 *   TEST(e)                    the same for a result of bool
 *   WRAPPING(e)                the same with unsigned operands, so that overflow wraps
 *   ROUNDING(e)                the same, where `rounded(dtype, value)` rounds as storing would
 *   CHECKED(fault, why, e)     the same, but the op fails if `fault` holds for an element
 *   LIBRARY(f)                 the maths library's function of the operands, such as exp
 *   STEPS(CALL(f, a) ..., e)   each CALL sets `v` to f(a), and then the result is `e`
 *   HEAVY(formula)             its code is long, so a GPU keeps it apart from the short ones
 *
 * Call exp and its kin through LIBRARY or CALL, which the CPU runs on whole vectors. The cost is
 * the time of the arithmetic as a multiple of that to move the data, and decides when threads
 * start. */
#ifndef OPYARD_OPS_ELEMENTWISE_MAP_H
#define OPYARD_OPS_ELEMENTWISE_MAP_H

#include "ops/elementwise/numbering.inc"
#include "runtime/kernel_api/kernel.h"

typedef struct map_formula {
  bool exists, is_heavy;
  const char *failure; /* of a CHECKED one */
} map_formula;

/* What a row says, apart from its expressions. It is the `data` of the op's kernels. */
typedef struct elementwise_op {
  map_function function;
  map_formula real, integer;
  int cost;
} elementwise_op;

static inline const map_formula *map_formula_for(const elementwise_op *op, TF_DataType dtype) {
  return dtype_set_has(DTYPES_FLOATING, dtype) ? &op->real : &op->integer;
}

/* The start of every device's state for an elementwise kernel. */
typedef struct map_state {
  bool flag; /* for an op that uses the engine and has a setting of its own */
} map_state;

/* The attribute `alpha`, rounded to the type of the first input. 0 if the op has none. */
float map_alpha(const TF_OpKernelConstruction *construction);

/* For two inputs whose shapes do not broadcast. It fails the op, unless that is an equality that
 * was told to answer with a scalar instead. */
COLD void map_handle_mismatch(TF_OpKernelContext *context);

#endif
