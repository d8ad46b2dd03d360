#include "operations.h"

#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

operation operation_of(const char *op) {
  static const struct {
    const char *op;
    operation kind;
  } known[] = {
      {"Add", ADD},         {"AddV2", ADD},       {"BiasAdd", BIAS_ADD},
      {"Sub", SUBTRACT},    {"Mul", MULTIPLY},    {"RealDiv", DIVIDE},
      {"Maximum", MAXIMUM}, {"Minimum", MINIMUM}, {"SquaredDifference", SQUARED_DIFFERENCE},
      {"Neg", NEGATE},      {"Abs", ABSOLUTE},    {"Square", SQUARE},
      {"Sqrt", SQRT},       {"Rsqrt", RSQRT},     {"Relu", RELU},
      {"Exp", EXP},         {"Sigmoid", SIGMOID}, {"Tanh", TANH},
      {"Erf", ERF},         {"Erfc", ERFC},       {"Sum", SUM},
      {"Mean", MEAN},       {"Max", MAX},
  };
  for (size_t i = 0; i < COUNT_OF(known); i++)
    if (strcmp(op, known[i].op) == 0) return known[i].kind;
  return UNKNOWN_OPERATION;
}

/* Short names for LLVM's calls. `b` is always the builder. */

typedef LLVMValueRef vector;

static vector like(vector x, double number) { return LLVMConstReal(LLVMTypeOf(x), number); }
static vector add(LLVMBuilderRef b, vector x, vector y) { return LLVMBuildFAdd(b, x, y, ""); }
static vector subtract(LLVMBuilderRef b, vector x, vector y) { return LLVMBuildFSub(b, x, y, ""); }
static vector multiply(LLVMBuilderRef b, vector x, vector y) { return LLVMBuildFMul(b, x, y, ""); }
static vector divide(LLVMBuilderRef b, vector x, vector y) { return LLVMBuildFDiv(b, x, y, ""); }
static vector square(LLVMBuilderRef b, vector x) { return multiply(b, x, x); }

/* x < y ? then : otherwise. So a NaN in `x` or `y` gives `otherwise`. */
static vector if_less(LLVMBuilderRef b, vector x, vector y, vector then, vector otherwise) {
  return LLVMBuildSelect(b, LLVMBuildFCmp(b, LLVMRealOLT, x, y, ""), then, otherwise, "");
}

static vector clamp(LLVMBuilderRef b, vector x, double low, double high) {
  x = if_less(b, x, like(x, low), like(x, low), x);
  return if_less(b, like(x, high), x, like(x, high), x);
}

static vector call(LLVMBuilderRef b, const char *intrinsic, vector *arguments, unsigned count) {
  LLVMModuleRef module = LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInsertBlock(b)));
  LLVMTypeRef type = LLVMTypeOf(arguments[0]);
  LLVMValueRef callee = LLVMGetIntrinsicDeclaration(
      module, LLVMLookupIntrinsicID(intrinsic, strlen(intrinsic)), &type, 1);
  return LLVMBuildCall2(b, LLVMGlobalGetValueType(callee), callee, arguments, count, "");
}

static vector multiply_add(LLVMBuilderRef b, vector x, vector y, vector z) {
  return call(b, "llvm.fmuladd", (vector[]){x, y, z}, 3);
}

/* The coefficients start with the constant term. */
static vector polynomial(LLVMBuilderRef b, vector x, const double *coefficients, size_t count) {
  vector sum = like(x, coefficients[--count]);
  while (count) sum = multiply_add(b, sum, x, like(x, coefficients[--count]));
  return sum;
}

/* LLVM would call libm for each element of these functions, so they are written out. */

/* Adding this rounds a small float to a whole number, which is then in the sum's lowest bits. */
#define ROUNDER 0x1.8p23

/* Moves a whole number from -126 to 127 into a float's exponent. */
static vector power_of_two(LLVMBuilderRef b, vector n) {
  LLVMTypeRef reals = LLVMTypeOf(n);
  LLVMTypeRef integers =
      LLVMVectorType(LLVMInt32TypeInContext(LLVMGetTypeContext(reals)), LLVMGetVectorSize(reals));
  vector bits = LLVMBuildBitCast(b, add(b, n, like(n, ROUNDER + 127)), integers, "");
  vector shift = LLVMBuildFPToUI(b, like(n, 23), integers, "");
  return LLVMBuildBitCast(b, LLVMBuildShl(b, bits, shift, ""), reals, "");
}

static vector round_product(LLVMBuilderRef b, vector x, double factor) {
  return subtract(b, multiply_add(b, x, like(x, factor), like(x, ROUNDER)), like(x, ROUNDER));
}

/* exp(x + small) = 2^n exp(r), where r is near 0. It takes two factors to reach every 2^n. */
static vector exp_of_sum(LLVMBuilderRef b, vector x, vector small) {
  static const double series[] = {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040};
  x = clamp(b, x, -105, 89);
  vector n = round_product(b, x, 1.44269504), half = round_product(b, n, 0.5);
  vector r = multiply_add(b, n, like(x, -0.693359375), x); /* exact, with most of log(2) */
  r = add(b, r, multiply_add(b, n, like(x, 2.12194440e-4), small));
  vector scaled = multiply(b, polynomial(b, r, series, COUNT_OF(series)), power_of_two(b, half));
  return multiply(b, scaled, power_of_two(b, subtract(b, n, half)));
}

static vector sigmoid(LLVMBuilderRef b, vector x) {
  vector e = exp_of_sum(b, LLVMBuildFNeg(b, x, ""), like(x, 0));
  return divide(b, like(x, 1), add(b, like(x, 1), e));
}

/* 2 sigmoid(2x) - 1 would lose digits near 0, so there a continued fraction serves. */
static vector hyperbolic_tangent(LLVMBuilderRef b, vector x) {
  static const double p[] = {945, 105, 1}, q[] = {945, 420, 15};
  vector s = square(b, x);
  vector ratio = divide(b, polynomial(b, s, p, COUNT_OF(p)), polynomial(b, s, q, COUNT_OF(q)));
  vector far = multiply_add(b, sigmoid(b, add(b, x, x)), like(x, 2), like(x, -1));
  return if_less(b, s, like(x, 0.6), multiply(b, x, ratio), far);
}

/* p / q is a minimax fit of erf(x) / x. */
static vector error_function(LLVMBuilderRef b, vector x) {
  static const double p[] = {1.12837914,    0.19354546,    0.0531017927,
                             3.88335968e-3, 2.84566013e-4, 1.98677608e-6};
  static const double q[] = {
      1, 0.504857754, 0.115350159, 0.0152072825, 1.18557451e-3, 3.74201159e-5};
  x = clamp(b, x, -4, 4);
  vector s = square(b, x);
  vector ratio = divide(b, polynomial(b, s, p, COUNT_OF(p)), polynomial(b, s, q, COUNT_OF(q)));
  return clamp(b, multiply(b, x, ratio), -1, 1);
}

/* p / q is a minimax fit of erfc(a) exp(a^2). `h` is `a` with so few bits that its square is exact.
 */
static vector complementary_error_function(LLVMBuilderRef b, vector x) {
  static const double p[] = {1, 1.24165255, 0.735005566, 0.23084226, 0.0331380424};
  static const double q[] = {1, 2.37003233, 2.40929072, 1.33171886, 0.409182105, 0.0587350059};
  vector a = clamp(b, call(b, "llvm.fabs", &x, 1), 0, 10.5);
  vector h = subtract(b, add(b, a, like(x, 32768)), like(x, 32768));
  vector ratio = divide(b, polynomial(b, a, p, COUNT_OF(p)), polynomial(b, a, q, COUNT_OF(q)));
  vector rest = multiply(b, subtract(b, h, a), add(b, h, a));
  vector tail = multiply(b, ratio, exp_of_sum(b, LLVMBuildFNeg(b, square(b, h), ""), rest));
  return if_less(b, x, like(x, 0), subtract(b, like(x, 2), tail), tail);
}

static vector unless_nan(LLVMBuilderRef b, vector x, vector result) {
  return LLVMBuildSelect(b, LLVMBuildFCmp(b, LLVMRealUNO, x, x, ""), x, result, "");
}

LLVMValueRef operation_emit(LLVMBuilderRef b, operation kind, LLVMValueRef x, LLVMValueRef y) {
  switch (kind) {
    case ADD:
    case BIAS_ADD:
    case SUM:
    case MEAN: return add(b, x, y);
    case SUBTRACT: return subtract(b, x, y);
    case MULTIPLY: return multiply(b, x, y);
    case DIVIDE: return divide(b, x, y);
    case SQUARED_DIFFERENCE: return square(b, subtract(b, x, y));
    case MAXIMUM:
    case MAX: return unless_nan(b, x, if_less(b, y, x, x, y));
    case MINIMUM: return unless_nan(b, x, if_less(b, x, y, x, y));
    case NEGATE: return LLVMBuildFNeg(b, x, "");
    case ABSOLUTE: return call(b, "llvm.fabs", &x, 1);
    case SQUARE: return square(b, x);
    case SQRT: return call(b, "llvm.sqrt", &x, 1);
    case RSQRT: return divide(b, like(x, 1), call(b, "llvm.sqrt", &x, 1));
    case RELU: return if_less(b, x, like(x, 0), like(x, 0), x);
    case EXP: return exp_of_sum(b, x, like(x, 0));
    case SIGMOID: return sigmoid(b, x);
    case TANH: return hyperbolic_tangent(b, x);
    case ERF: return error_function(b, x);
    case ERFC: return complementary_error_function(b, x);
    case UNKNOWN_OPERATION: break;
  }
  return NULL;
}
