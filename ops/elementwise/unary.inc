/* The elementwise ops of one operand. ops/elementwise/map.h explains the rows:
 *
 *   ELEMENTWISE(name, kind, formula for floats, formula for integers, cost) */

ELEMENTWISE(Neg, UNARY_FOR_SHAPES, EXPRESSION(-x), WRAPPING(0 - x), 0)
ELEMENTWISE(Abs, UNARY_FOR_SHAPES, EXPRESSION(fabs(x)),
            WRAPPING(x >> (8 * sizeof x - 1) ? 0 - x : x), 0)
ELEMENTWISE(Sign, UNARY_FOR_SHAPES,
            EXPRESSION(x > 0    ? 1
                       : x < 0  ? -1
                       : x == 0 ? 0
                                : x),
            EXPRESSION((x > 0) - (x < 0)), 0)
ELEMENTWISE(Square, UNARY_FOR_SHAPES, EXPRESSION(x *x), WRAPPING(x *x), 0)
ELEMENTWISE(Round, UNARY, EXPRESSION(rint(x)), EXPRESSION(x), 0)
ELEMENTWISE(Floor, UNARY, EXPRESSION(floor(x)), NONE, 0)
ELEMENTWISE(Ceil, UNARY, EXPRESSION(ceil(x)), NONE, 0)
ELEMENTWISE(Reciprocal, UNARY, EXPRESSION(1 / x), NONE, 0)
ELEMENTWISE(Sqrt, UNARY, EXPRESSION(sqrt(x)), NONE, 1)
ELEMENTWISE(Rsqrt, UNARY, EXPRESSION(rsqrt(x)), NONE, 1)

ELEMENTWISE(Exp, UNARY, LIBRARY(exp), NONE, 1)
ELEMENTWISE(Expm1, UNARY, HEAVY(LIBRARY(expm1)), NONE, 1)
ELEMENTWISE(Log, UNARY, LIBRARY(log), NONE, 1)
ELEMENTWISE(Log1p, UNARY, HEAVY(LIBRARY(log1p)), NONE, 1)
ELEMENTWISE(Sin, UNARY, HEAVY(LIBRARY(sin)), NONE, 1)
ELEMENTWISE(Cos, UNARY, HEAVY(LIBRARY(cos)), NONE, 1)
ELEMENTWISE(Tanh, UNARY, LIBRARY(tanh), NONE, 1)
ELEMENTWISE(Erf, UNARY, LIBRARY(erf), NONE, 2)
ELEMENTWISE(Erfc, UNARY, HEAVY(LIBRARY(erfc)), NONE, 4)

ELEMENTWISE(IsNan, UNARY, TEST(x != x), NONE, 0)
ELEMENTWISE(IsInf, UNARY, TEST(fabs(x) == INFINITY), NONE, 0)
ELEMENTWISE(IsFinite, UNARY, TEST(fabs(x) < INFINITY), NONE, 0)
ELEMENTWISE(LogicalNot, UNARY, NONE, TEST(x == 0), 0)

/* Activations. Each lets a NaN through. */
ELEMENTWISE(Sigmoid, UNARY, STEPS(CALL(exp, -x), 1 / (1 + v)), NONE, 2)
ELEMENTWISE(Relu, UNARY, EXPRESSION(x < 0 ? 0 : x), EXPRESSION(x < 0 ? 0 : x), 0)
ELEMENTWISE(Relu6, UNARY, EXPRESSION(x<0 ? 0 : x> 6 ? 6 : x), EXPRESSION(x<0 ? 0 : x> 6 ? 6 : x), 0)
ELEMENTWISE(LeakyRelu, UNARY, EXPRESSION(x > 0 ? x : x * alpha), NONE, 0)
ELEMENTWISE(Elu, UNARY, HEAVY(STEPS(CALL(expm1, x < 0 ? x : 0), x < 0 ? v : x)), NONE, 2)
ELEMENTWISE(Selu, UNARY,
            HEAVY(STEPS(CALL(expm1, x < 0 ? x : 0),
                        x < 0 ? (number)1.7580993408473766 * v : (number)1.0507009873554805 * x)),
            NONE, 2)
ELEMENTWISE(Softplus, UNARY, HEAVY(STEPS(CALL(exp, -fabs(x)) CALL(log1p, v), (x > 0 ? x : 0) + v)),
            NONE, 3)
ELEMENTWISE(Softsign, UNARY, EXPRESSION(x / (fabs(x) + 1)), NONE, 0)
