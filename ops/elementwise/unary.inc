/* The elementwise ops of one operand. ops/elementwise/map.h explains the rows:
 *
 *   ELEMENTWISE(name, kind, formulas for floats, integers and complex numbers, cost) */
/* clang-format off */

ELEMENTWISE(Neg, UNARY_FOR_SHAPES, EXPRESSION(-x), WRAPPING(0 - x), EXPRESSION(-x), 0)
ELEMENTWISE(Abs, UNARY_FOR_SHAPES,
            EXPRESSION(fabs(x)), WRAPPING(x >> (8 * sizeof x - 1) ? 0 - x : x), NONE, 0)
ELEMENTWISE(Sign, UNARY_FOR_SHAPES,
            EXPRESSION(x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x), EXPRESSION((x > 0) - (x < 0)),
            EXPRESSION(x == 0 ? 0 : x / magnitude(x)), 0)
ELEMENTWISE(Square, UNARY_FOR_SHAPES,
            EXPRESSION(x * x), WRAPPING(x * x), EXPRESSION(times(x, x)), 0)
ELEMENTWISE(Round, UNARY, EXPRESSION(rint(x)), EXPRESSION(x), NONE, 0)
ELEMENTWISE(Rint, UNARY, EXPRESSION(rint(x)), NONE, NONE, 0)
ELEMENTWISE(Floor, UNARY, EXPRESSION(floor(x)), NONE, NONE, 0)
ELEMENTWISE(Ceil, UNARY, EXPRESSION(ceil(x)), NONE, NONE, 0)
ELEMENTWISE(Reciprocal, UNARY, EXPRESSION(1 / x), NONE, EXPRESSION(over(1, x)), 0)
ELEMENTWISE(Inv, UNARY, EXPRESSION(1 / x), NONE, EXPRESSION(over(1, x)), 0)
ELEMENTWISE(Sqrt, UNARY, EXPRESSION(sqrt(x)), NONE, EXPRESSION(root(x)), 1)
ELEMENTWISE(Rsqrt, UNARY, EXPRESSION(rsqrt(x)), NONE, EXPRESSION(over(1, root(x))), 1)

ELEMENTWISE(Exp, UNARY, LIBRARY(exp), NONE, LIBRARY(complex_exp), 1)
ELEMENTWISE(Expm1, UNARY, HEAVY(LIBRARY(expm1)), NONE, EXPRESSION(complex_expm1(x)), 1)
ELEMENTWISE(Log, UNARY, LIBRARY(log), NONE, EXPRESSION(log(x)), 1)
ELEMENTWISE(Log1p, UNARY, HEAVY(LIBRARY(log1p)), NONE, EXPRESSION(complex_log1p(x)), 1)

ELEMENTWISE(Sin, UNARY, HEAVY(LIBRARY(sin)), NONE, EXPRESSION(sin(x)), 1)
ELEMENTWISE(Cos, UNARY, HEAVY(LIBRARY(cos)), NONE, EXPRESSION(cos(x)), 1)
ELEMENTWISE(Tan, UNARY, HEAVY(LIBRARY(tan)), NONE, EXPRESSION(tan(x)), 2)
ELEMENTWISE(Asin, UNARY, HEAVY(LIBRARY(asin)), NONE, EXPRESSION(asin(x)), 2)
ELEMENTWISE(Acos, UNARY, HEAVY(LIBRARY(acos)), NONE, EXPRESSION(acos(x)), 2)
ELEMENTWISE(Atan, UNARY, HEAVY(LIBRARY(atan)), NONE, EXPRESSION(atan(x)), 2)
ELEMENTWISE(Sinh, UNARY, HEAVY(LIBRARY(sinh)), NONE, EXPRESSION(sinh(x)), 2)
ELEMENTWISE(Cosh, UNARY, HEAVY(LIBRARY(cosh)), NONE, EXPRESSION(cosh(x)), 2)
ELEMENTWISE(Tanh, UNARY, LIBRARY(tanh), NONE, EXPRESSION(tanh(x)), 1)
ELEMENTWISE(Asinh, UNARY, HEAVY(LIBRARY(asinh)), NONE, EXPRESSION(asinh(x)), 4)
ELEMENTWISE(Acosh, UNARY, HEAVY(LIBRARY(acosh)), NONE, EXPRESSION(acosh(x)), 4)
ELEMENTWISE(Atanh, UNARY, HEAVY(LIBRARY(atanh)), NONE, EXPRESSION(atanh(x)), 4)

ELEMENTWISE(Erf, UNARY, LIBRARY(erf), NONE, NONE, 2)
ELEMENTWISE(Erfc, UNARY, HEAVY(LIBRARY(erfc)), NONE, NONE, 4)
ELEMENTWISE(Erfinv, UNARY, HEAVY(EXPRESSION(inverse_erf(x))), NONE, NONE, 200)
ELEMENTWISE(Ndtri, UNARY, HEAVY(EXPRESSION(normal_quantile(x))), NONE, NONE, 200)
ELEMENTWISE(Lgamma, UNARY, HEAVY(EXPRESSION(lgamma(x))), NONE, NONE, 100)
ELEMENTWISE(Digamma, UNARY, HEAVY(EXPRESSION(digamma(x))), NONE, NONE, 100)

ELEMENTWISE(IsNan, UNARY, TEST(x != x), NONE, NONE, 0)
ELEMENTWISE(IsInf, UNARY, TEST(fabs(x) == INFINITY), NONE, NONE, 0)
ELEMENTWISE(IsFinite, UNARY, TEST(fabs(x) < INFINITY), NONE, NONE, 0)
ELEMENTWISE(LogicalNot, UNARY, NONE, TEST(x == 0), NONE, 0)
ELEMENTWISE(Invert, UNARY, NONE, WRAPPING(~x), NONE, 0)
ELEMENTWISE(PopulationCount, UNARY, NONE, HEAVY(TEST(count_ones(x, width))), NONE, 8)

ELEMENTWISE(Conj, UNARY, NONE, NONE, EXPRESSION(conj(x)), 0)
ELEMENTWISE(Real, OF_COMPLEX, NONE, NONE, PART(creal(x)), 0)
ELEMENTWISE(Imag, OF_COMPLEX, NONE, NONE, PART(cimag(x)), 0)
ELEMENTWISE(Angle, OF_COMPLEX, NONE, NONE, PART(carg(x)), 4)
ELEMENTWISE(ComplexAbs, OF_COMPLEX, NONE, NONE, PART(magnitude(x)), 0)

/* Activations. Each lets a NaN through. */
ELEMENTWISE(Sigmoid, UNARY,
            STEPS(CALL(exp, -x), 1 / (1 + v)), NONE, EXPRESSION(1 / (1 + exp(-x))), 2)
ELEMENTWISE(Relu, UNARY, EXPRESSION(x < 0 ? 0 : x), EXPRESSION(x < 0 ? 0 : x), NONE, 0)
ELEMENTWISE(Relu6, UNARY,
            EXPRESSION(x < 0 ? 0 : x > 6 ? 6 : x), EXPRESSION(x < 0 ? 0 : x > 6 ? 6 : x), NONE, 0)
ELEMENTWISE(LeakyRelu, UNARY, EXPRESSION(x > 0 ? x : x * alpha), NONE, NONE, 0)
ELEMENTWISE(Elu, UNARY, HEAVY(STEPS(CALL(expm1, x < 0 ? x : 0), x < 0 ? v : x)), NONE, NONE, 2)
ELEMENTWISE(Selu, UNARY,
            HEAVY(STEPS(CALL(expm1, x < 0 ? x : 0), x < 0 ? SELU_FLOOR * v : SELU_SLOPE * x)),
            NONE, NONE, 2)
ELEMENTWISE(Softplus, UNARY,
            HEAVY(STEPS(CALL(exp, -fabs(x)) CALL(log1p, v), (x > 0 ? x : 0) + v)), NONE, NONE, 3)
ELEMENTWISE(Softsign, UNARY, EXPRESSION(x / (fabs(x) + 1)), NONE, NONE, 0)
