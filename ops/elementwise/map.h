/* An elementwise op is one row of unary.inc or binary.inc:
 *
 *   ELEMENTWISE(Neg, UNARY, EXPRESSION(-x), WRAPPING(0 - x), EXPRESSION(-x), 0)
 *
 * These are its name, its kind (see map.c), its formulas for floats, for integers and for complex
 * numbers, and its cost. Each device includes the rows to make its own code, so no device can lack
 * one. The op has kernels for the types that it is defined for, that it has a formula for, and that
 * the device computes with (see ops/numbers.h). A bool counts as an integer.
 *
 * A formula is C that is OpenCL C and CUDA too. It reads the operands `x` and `y`, the op's
 * attribute `alpha`, and the `width` of an integer type in bits. The 16-bit floats are computed as
 * float, and narrow integers may be computed as wider ones. It may call functions.inc. One for
 * complex numbers is plain C, and may call complex.inc too.
 *
 *   NONE                       there is no kernel for these types
 *   EXPRESSION(e)              the result is `e`
 *   TEST(e)                    the same for a result of one byte, such as a bool
 *   PART(e), PAIR(e)           the same for a real result of complex operands, and the reverse
 *   WRAPPING(e)                the same with unsigned operands, so that overflow wraps
 *   ROUNDING(e)                the same, where `rounded(dtype, value)` rounds as storing would
 *   CHECKED(fault, why, e)     the same, but the op fails if `fault` holds for an element
 *   DIVIDING(e)                the same, but the op fails if `y` is 0 for an element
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
#include "ops/numbers.h"

typedef struct map_formula {
  bool exists, is_heavy;
  const char *failure; /* of a CHECKED one */
} map_formula;

/* How the shapes of two operands must relate. With the last, the result has the first's shape. */
typedef enum map_shapes { MAP_BROADCASTS, MAP_SAME_SHAPES, MAP_SAME_SIZES } map_shapes;

/* What a row says, apart from its expressions. It is the `data` of the op's kernels. */
typedef struct elementwise_op {
  map_function function;
  map_formula real, integer, pair; /* the last is for complex numbers */
  int cost;
  map_shapes shapes;
} elementwise_op;

static inline const map_formula *map_formula_for(const elementwise_op *op, TF_DataType dtype) {
  if (dtype_is_complex(dtype)) return &op->pair;
  return dtype_set_has(DTYPES_FLOATING, dtype) ? &op->real : &op->integer;
}

/* The start of every device's state for an elementwise kernel. */
typedef struct map_state {
  bool flag; /* for an op that uses the engine and has a setting of its own */
} map_state;

/* The attribute `alpha` or `tolerance`, rounded to the type of the first input. 0 if the op has
 * neither. */
float map_alpha(const TF_OpKernelConstruction *construction);

/* Finds the shape of the result from those of two operands, and may change how the second is read.
 * `result` may borrow `dims`. If this returns false, it has failed the op or, for an equality that
 * was told to answer with a scalar, has done that. */
bool map_match_shapes(TF_OpKernelContext *context, shape operands[2], int64_t dims[SHAPE_MAX_RANK],
                      shape *result);

#endif
