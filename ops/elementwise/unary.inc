/* The elementwise ops of one operand. ops/elementwise/map.h explains the rows:
 *
 *   ELEMENTWISE(name, kind, formulas for floats, integers and complex numbers, cost)
 *
 * ops/elementwise/made_of.h explains the lines under them, which serve devices that lack the op. */
/* clang-format off */

ELEMENTWISE(Neg, UNARY_FOR_SHAPES, EXPRESSION(-x), WRAPPING(0 - x), EXPRESSION(-x), 0)
  MADE_OF(Neg, SIGNED, "x * -1")
  MADE_OF(Neg, SIGNED, "-0 - x")
ELEMENTWISE(Abs, UNARY_FOR_SHAPES,
            EXPRESSION(fabs(x)), WRAPPING(x >> (8 * sizeof x - 1) ? 0 - x : x), NONE, 0)
  /* Adding 0 takes the sign off a zero. */
  MADE_OF(Abs, SIGNED, "Maximum(x, -x) + 0")
ELEMENTWISE(Sign, UNARY_FOR_SHAPES,
            EXPRESSION(x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x), EXPRESSION((x > 0) - (x < 0)),
            EXPRESSION(x == 0 ? 0 : x / magnitude(x)), 0)
  MADE_OF(Sign, SIGNED, "0 < x ? 1 : x < 0 ? -1 : x + 0")
ELEMENTWISE(Square, UNARY_FOR_SHAPES,
            EXPRESSION(x * x), WRAPPING(x * x), EXPRESSION(times(x, x)), 0)
  MADE_OF(Square, NUMBERS, "x * x")
ELEMENTWISE(Round, UNARY, EXPRESSION(rint(x)), EXPRESSION(x), NONE, 0)
  MADE_OF(Round, FLOATS, "Rint(x)")
ELEMENTWISE(Rint, UNARY, EXPRESSION(rint(x)), NONE, NONE, 0)
  MADE_OF(Rint, FLOATS, "Round(x)")
ELEMENTWISE(Floor, UNARY, EXPRESSION(floor(x)), NONE, NONE, 0)
  MADE_OF(Floor, FLOATS, "-Ceil(-x)")
ELEMENTWISE(Ceil, UNARY, EXPRESSION(ceil(x)), NONE, NONE, 0)
  MADE_OF(Ceil, FLOATS, "-Floor(-x)")
ELEMENTWISE(Reciprocal, UNARY, EXPRESSION(1 / x), NONE, EXPRESSION(over(1, x)), 0)
  MADE_OF(Reciprocal, FLOATS, "1 / x")
  MADE_OF(Reciprocal, FLOATS, "Inv(x)")
ELEMENTWISE(Inv, UNARY, EXPRESSION(1 / x), NONE, EXPRESSION(over(1, x)), 0)
  MADE_OF(Inv, FLOATS, "Reciprocal(x)")
ELEMENTWISE(Sqrt, UNARY, EXPRESSION(sqrt(x)), NONE, EXPRESSION(root(x)), 1)
  MADE_OF(Sqrt, WIDENED, "Reciprocal(Rsqrt(x))")
ELEMENTWISE(Rsqrt, UNARY, EXPRESSION(rsqrt(x)), NONE, EXPRESSION(over(1, root(x))), 1)
  MADE_OF(Rsqrt, WIDENED, "Reciprocal(Sqrt(x))")

ELEMENTWISE(Exp, UNARY, LIBRARY(exp), NONE, LIBRARY(complex_exp), 1)
ELEMENTWISE(Expm1, UNARY, HEAVY(LIBRARY(expm1)), NONE, EXPRESSION(complex_expm1(x)), 1)
  MADE_OF(Expm1, WIDENED, "Tanh(x * 0.5) * (Exp(x) + 1)")
  /* A continued fraction serves up to the nearest point `a` of [-1/2, 1/2], and Exp from there on. */
  MADE_OF(Expm1, SINGLE,
          "a = Maximum(Minimum(x, 0.5), -0.5); s = a * a; "
          "Maximum(a / (1 + a * -0.5 + s / (12 + s / (5 + s / 28))) - (Exp(a) - Exp(x)), -1)")
  MADE_OF(Expm1, DOUBLE,
          "a = Maximum(Minimum(x, 0.5), -0.5); s = a * a; "
          "t = 12 + s / (5 + s / (28 + s / (9 + s / (44 + s / 13)))); "
          "Maximum(a / (1 + a * -0.5 + s / t) - (Exp(a) - Exp(x)), -1)")
ELEMENTWISE(Log, UNARY, LIBRARY(log), NONE, EXPRESSION(log(x)), 1)
ELEMENTWISE(Log1p, UNARY, HEAVY(LIBRARY(log1p)), NONE, EXPRESSION(complex_log1p(x)), 1)
  /* The second term makes up for the rounding of 1 + x, where that matters. */
  MADE_OF(Log1p, WIDENED,
          "a = Maximum(Minimum(x, 1), -0.5); u = 1 + a; Log(1 + x) - (u + -1 - a) / u")

ELEMENTWISE(Sin, UNARY, HEAVY(LIBRARY(sin)), NONE, EXPRESSION(sin(x)), 1)
ELEMENTWISE(Cos, UNARY, HEAVY(LIBRARY(cos)), NONE, EXPRESSION(cos(x)), 1)
ELEMENTWISE(Tan, UNARY, HEAVY(LIBRARY(tan)), NONE, EXPRESSION(tan(x)), 2)
ELEMENTWISE(Asin, UNARY, HEAVY(LIBRARY(asin)), NONE, EXPRESSION(asin(x)), 2)
ELEMENTWISE(Acos, UNARY, HEAVY(LIBRARY(acos)), NONE, EXPRESSION(acos(x)), 2)
ELEMENTWISE(Atan, UNARY, HEAVY(LIBRARY(atan)), NONE, EXPRESSION(atan(x)), 2)
ELEMENTWISE(Sinh, UNARY, HEAVY(LIBRARY(sinh)), NONE, EXPRESSION(sinh(x)), 2)
ELEMENTWISE(Cosh, UNARY, HEAVY(LIBRARY(cosh)), NONE, EXPRESSION(cosh(x)), 2)
ELEMENTWISE(Tanh, UNARY, LIBRARY(tanh), NONE, EXPRESSION(tanh(x)), 1)
  MADE_OF(Tanh, WIDENED, "e = Expm1(2 * Minimum(x, 20)); e / (e + 2)")
ELEMENTWISE(Asinh, UNARY, HEAVY(LIBRARY(asinh)), NONE, EXPRESSION(asinh(x)), 4)
ELEMENTWISE(Acosh, UNARY, HEAVY(LIBRARY(acosh)), NONE, EXPRESSION(acosh(x)), 4)
ELEMENTWISE(Atanh, UNARY, HEAVY(LIBRARY(atanh)), NONE, EXPRESSION(atanh(x)), 4)

ELEMENTWISE(Erf, UNARY, LIBRARY(erf), NONE, NONE, 2)
  /* A minimax fit of erf(a) / a, whose relative error is below 3e-8. */
  MADE_OF(Erf, SINGLE,
          "a = Maximum(Minimum(x, 4), -4); s = a * a; "
          "p = polynomial(s, 1.12837914, 0.19354546, 0.0531017927, 0.00388335968, "
          "               0.000284566013, 0.00000198677608); "
          "q = polynomial(s, 1, 0.504857754, 0.115350159, 0.0152072825, 0.00118557451, "
          "               0.0000374201159); "
          "Maximum(Minimum(a * p / q, 1), -1)")
ELEMENTWISE(Erfc, UNARY, HEAVY(LIBRARY(erfc)), NONE, NONE, 4)
  /* p / q is a minimax fit of erfc(a) * exp(a * a), whose relative error is below 1e-8. `h` is `a`
   * with so few bits that its square is exact. `s` is the sign, wherever that changes the result. */
  MADE_OF(Erfc, SINGLE,
          "a = Minimum(Maximum(x, -x), 10.5); h = a + 32768 + -32768; "
          "p = polynomial(a, 1, 1.24165255, 0.735005566, 0.23084226, 0.0331380424); "
          "q = polynomial(a, 1, 2.37003233, 2.40929072, 1.33171886, 0.409182105, 0.0587350059); "
          "s = Maximum(Minimum(x * 1000000000000, 1), -1); "
          "1 - s + s * (p / q * Exp((h - a) * (h + a)) * Exp(h * -h))")
ELEMENTWISE(Erfinv, UNARY, HEAVY(EXPRESSION(inverse_erf(x))), NONE, NONE, 200)
ELEMENTWISE(Ndtri, UNARY, HEAVY(EXPRESSION(normal_quantile(x))), NONE, NONE, 200)
ELEMENTWISE(Lgamma, UNARY, HEAVY(EXPRESSION(lgamma(x))), NONE, NONE, 100)
ELEMENTWISE(Digamma, UNARY, HEAVY(EXPRESSION(digamma(x))), NONE, NONE, 100)

ELEMENTWISE(IsNan, UNARY, TEST(x != x), NONE, NONE, 0)
  MADE_OF(IsNan, FLOATS, "NotEqual(x, x)")
ELEMENTWISE(IsInf, UNARY, TEST(fabs(x) == INFINITY), NONE, NONE, 0)
  MADE_OF(IsInf, FLOATS, "Equal(Abs(x), inf)")
ELEMENTWISE(IsFinite, UNARY, TEST(fabs(x) < INFINITY), NONE, NONE, 0)
  MADE_OF(IsFinite, FLOATS, "Abs(x) < inf")
ELEMENTWISE(LogicalNot, UNARY, NONE, TEST(x == 0), NONE, 0)
ELEMENTWISE(Invert, UNARY, NONE, WRAPPING(~x), NONE, 0)
ELEMENTWISE(PopulationCount, UNARY, NONE, HEAVY(TEST(count_ones(x, width))), NONE, 8)

ELEMENTWISE(Conj, UNARY, NONE, NONE, EXPRESSION(conj(x)), 0)
ELEMENTWISE(Real, OF_COMPLEX, NONE, NONE, PART(creal(x)), 0)
ELEMENTWISE(Imag, OF_COMPLEX, NONE, NONE, PART(cimag(x)), 0)
ELEMENTWISE(Angle, OF_COMPLEX, NONE, NONE, PART(carg(x)), 4)
ELEMENTWISE(ComplexAbs, OF_COMPLEX, NONE, NONE, PART(magnitude(x)), 0)

/* Activations. Each lets a NaN through. */
ELEMENTWISE(Sigmoid, UNARY, LIBRARY(sigmoid), NONE, EXPRESSION(1 / (1 + exp(-x))), 2)
  MADE_OF(Sigmoid, WIDENED, "Reciprocal(1 + Exp(-x))")
ELEMENTWISE(Relu, UNARY, EXPRESSION(x < 0 ? 0 : x), EXPRESSION(x < 0 ? 0 : x), NONE, 0)
  MADE_OF(Relu, REALS, "Maximum(0, x)")
ELEMENTWISE(Relu6, UNARY,
            EXPRESSION(x < 0 ? 0 : x > 6 ? 6 : x), EXPRESSION(x < 0 ? 0 : x > 6 ? 6 : x), NONE, 0)
  MADE_OF(Relu6, REALS, "Minimum(6, Relu(x))")
ELEMENTWISE(LeakyRelu, UNARY, EXPRESSION(x > 0 ? x : x * alpha), NONE, NONE, 0)
  MADE_OF(LeakyRelu, FLOATS, "0 < x ? x : x * alpha")
  MADE_OF(LeakyRelu, FLOATS, "Relu(x) + Minimum(0, x) * alpha")
ELEMENTWISE(Elu, UNARY, HEAVY(STEPS(CALL(expm1, x < 0 ? x : 0), x < 0 ? v : x)), NONE, NONE, 2)
  MADE_OF(Elu, FLOATS, "Relu(x) + Expm1(Minimum(0, x))")
ELEMENTWISE(Selu, UNARY,
            HEAVY(STEPS(CALL(expm1, x < 0 ? x : 0), x < 0 ? SELU_FLOOR * v : SELU_SLOPE * x)),
            NONE, NONE, 2)
  MADE_OF(Selu, WIDENED, "1.0507009873554805 * Relu(x) + 1.7580993408473766 * Expm1(Minimum(0, x))")
ELEMENTWISE(Softplus, UNARY,
            HEAVY(STEPS(CALL(exp, -fabs(x)) CALL(log1p, v), (x > 0 ? x : 0) + v)), NONE, NONE, 3)
  MADE_OF(Softplus, WIDENED, "Relu(x) + Log1p(Exp(Minimum(x, -x)))")
ELEMENTWISE(Softsign, UNARY, EXPRESSION(x / (fabs(x) + 1)), NONE, NONE, 0)
  MADE_OF(Softsign, WIDENED, "x / (Abs(x) + 1)")
