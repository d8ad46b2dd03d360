/* The ops that the delegate knows, and their arithmetic on vectors in LLVM's IR. */
#ifndef OPERATIONS_H
#define OPERATIONS_H

#include <llvm-c/Core.h>
#include <stdbool.h>

typedef enum operation {
  /* Elementwise, of two operands. */
  ADD,
  BIAS_ADD,
  SUBTRACT,
  MULTIPLY,
  DIVIDE,
  SQUARED_DIFFERENCE,
  MAXIMUM,
  MINIMUM,
  /* Of one. */
  NEGATE,
  ABSOLUTE,
  SQUARE,
  SQRT,
  RSQRT,
  RELU,
  EXP,
  SIGMOID,
  TANH,
  ERF,
  ERFC,
  /* Reductions. */
  SUM,
  MEAN,
  MAX,
  UNKNOWN_OPERATION
} operation;

operation operation_of(const char *op);

static inline int operation_arity(operation kind) { return kind < NEGATE ? 2 : 1; }
static inline bool operation_reduces(operation kind) { return kind >= SUM; }

/* `y` is ignored by an elementwise op of one operand. A reduction combines it with `x`, and there
 * the two may be vectors of doubles. A NaN gives a NaN, as it does in opyard's kernels. */
LLVMValueRef operation_emit(LLVMBuilderRef b, operation kind, LLVMValueRef x, LLVMValueRef y);

#endif
