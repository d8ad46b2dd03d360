/* The elementwise ops of two operands. ops/elementwise/map.h explains the rows:
 *
 *   ELEMENTWISE(name, kind, formulas for floats, integers and complex numbers, cost) */
/* clang-format off */

ELEMENTWISE(Add, OLD_ADDITION, EXPRESSION(x + y), WRAPPING(x + y), EXPRESSION(x + y), 0)
ELEMENTWISE(AddV2, BINARY_FOR_SHAPES, EXPRESSION(x + y), WRAPPING(x + y), EXPRESSION(x + y), 0)
ELEMENTWISE(Sub, BINARY_FOR_SHAPES, EXPRESSION(x - y), WRAPPING(x - y), EXPRESSION(x - y), 0)
ELEMENTWISE(Mul, BINARY_FOR_SHAPES, EXPRESSION(x * y), WRAPPING(x * y), EXPRESSION(times(x, y)), 0)
ELEMENTWISE(SquaredDifference, BINARY_FOR_SHAPES,
            EXPRESSION((x - y) * (x - y)), WRAPPING((x - y) * (x - y)),
            EXPRESSION(times(conj(x - y), x - y)), 0)

/* A NaN wins. With `||`, GCC would not vectorize these. */
ELEMENTWISE(Maximum, BINARY_FOR_SHAPES,
            EXPRESSION(((x > y) | (x != x)) ? x : y), EXPRESSION(x > y ? x : y), NONE, 0)
ELEMENTWISE(Minimum, BINARY_FOR_SHAPES,
            EXPRESSION(((x < y) | (x != x)) ? x : y), EXPRESSION(x < y ? x : y), NONE, 0)

ELEMENTWISE(RealDiv, BINARY, EXPRESSION(x / y), NONE, EXPRESSION(over(x, y)), 0)
ELEMENTWISE(Div, BINARY_FOR_SHAPES,
            EXPRESSION(x / y), DIVIDING(truncated_division(x, y).whole), EXPRESSION(over(x, y)),
            1)
/* A 16-bit quotient is rounded before it is made whole, which can make it one more. */
ELEMENTWISE(FloorDiv, BINARY_FOR_SHAPES,
            HEAVY(ROUNDING(floor(rounded(dtype, x / y)))), DIVIDING(floor_division(x, y).whole),
            NONE, 1)
ELEMENTWISE(TruncateDiv, BINARY,
            HEAVY(ROUNDING(trunc(rounded(dtype, x / y)))), DIVIDING(truncated_division(x, y).whole),
            NONE, 1)
ELEMENTWISE(FloorMod, BINARY_FOR_SHAPES,
            HEAVY(EXPRESSION(floor_modulo(x, y))), DIVIDING(floor_division(x, y).rest), NONE, 16)
ELEMENTWISE(TruncateMod, BINARY_FOR_SHAPES,
            HEAVY(EXPRESSION(fmod(x, y))), DIVIDING(truncated_division(x, y).rest), NONE, 16)
ELEMENTWISE(Mod, BINARY_FOR_SHAPES,
            HEAVY(EXPRESSION(fmod(x, y))), DIVIDING(truncated_division(x, y).rest), NONE, 16)
ELEMENTWISE(Pow, BINARY,
            HEAVY(LIBRARY(pow)),
            HEAVY(CHECKED(y < 0, "an integer cannot be raised to a negative power", power(x, y))),
            EXPRESSION(pow(x, y)), 4)
ELEMENTWISE(Atan2, BINARY, HEAVY(LIBRARY(atan2)), NONE, NONE, 4)
ELEMENTWISE(NextAfter, BINARY, HEAVY(EXPRESSION(nextafter(x, y))), NONE, NONE, 8)
ELEMENTWISE(Complex, TO_COMPLEX, PAIR(pair_of(x, y)), NONE, NONE, 0)

/* A zero in one operand gives zero, whatever the other is. */
ELEMENTWISE(DivNoNan, BINARY,
            EXPRESSION(y == 0 ? 0 : x / y), NONE, EXPRESSION(y == 0 ? 0 : over(x, y)), 0)
ELEMENTWISE(MulNoNan, BINARY,
            EXPRESSION(y == 0 ? 0 : x * y), NONE, EXPRESSION(y == 0 ? 0 : times(x, y)), 0)
ELEMENTWISE(Xdivy, BINARY,
            EXPRESSION(x == 0 ? 0 : x / y), NONE, EXPRESSION(x == 0 ? 0 : over(x, y)), 0)
ELEMENTWISE(Xlogy, BINARY,
            HEAVY(STEPS(CALL(log, x == 0 ? 1 : y), x * v)), NONE,
            EXPRESSION(x == 0 ? 0 : times(x, log(y))), 2)
ELEMENTWISE(Xlog1py, BINARY,
            HEAVY(STEPS(CALL(log1p, x == 0 ? 0 : y), x * v)), NONE,
            EXPRESSION(x == 0 ? 0 : times(x, complex_log1p(y))), 2)

ELEMENTWISE(Equal, EQUALITY, TEST(x == y), TEST(x == y), TEST(x == y), 0)
ELEMENTWISE(NotEqual, EQUALITY, TEST(x != y), TEST(x != y), TEST(x != y), 0)
ELEMENTWISE(ApproximateEqual, OF_ONE_SHAPE, TEST(fabs(x - y) <= alpha), NONE, NONE, 0)
ELEMENTWISE(Less, BINARY_FOR_SHAPES, TEST(x < y), TEST(x < y), NONE, 0)
ELEMENTWISE(LessEqual, BINARY_FOR_SHAPES, TEST(x <= y), TEST(x <= y), NONE, 0)
ELEMENTWISE(Greater, BINARY_FOR_SHAPES, TEST(x > y), TEST(x > y), NONE, 0)
ELEMENTWISE(GreaterEqual, BINARY_FOR_SHAPES, TEST(x >= y), TEST(x >= y), NONE, 0)

/* A bool is read as a byte, of which any but 0 is true. */
ELEMENTWISE(LogicalAnd, BINARY, NONE, TEST((x != 0) & (y != 0)), NONE, 0)
ELEMENTWISE(LogicalOr, BINARY, NONE, TEST((x | y) != 0), NONE, 0)

ELEMENTWISE(BitwiseAnd, BINARY, NONE, WRAPPING(x & y), NONE, 0)
ELEMENTWISE(BitwiseOr, BINARY, NONE, WRAPPING(x | y), NONE, 0)
ELEMENTWISE(BitwiseXor, BINARY, NONE, WRAPPING(x ^ y), NONE, 0)
ELEMENTWISE(LeftShift, BINARY, NONE, EXPRESSION((wrapping)x << shift_of(y, width)), NONE, 0)
ELEMENTWISE(RightShift, BINARY, NONE, EXPRESSION(x >> shift_of(y, width)), NONE, 0)

/* Gradients of activations. `x` is the incoming gradient, and `y` the activation's input or, for
 * Elu and Selu, its output. Multiplying by 0 lets a NaN in the gradient through. */
ELEMENTWISE(ReluGrad, OF_ONE_SHAPE,
            EXPRESSION(x * (y > 0 ? (number)1 : 0)), EXPRESSION(y > 0 ? x : 0), NONE, 0)
ELEMENTWISE(Relu6Grad, OF_ONE_SHAPE,
            EXPRESSION(x * (((y > 0) & (y < 6)) ? (number)1 : 0)),
            EXPRESSION(((y > 0) & (y < 6)) ? x : 0), NONE, 0)
ELEMENTWISE(LeakyReluGrad, OF_ONE_SHAPE, EXPRESSION(y > 0 ? x : x * alpha), NONE, NONE, 0)
ELEMENTWISE(EluGrad, OF_ONE_SHAPE, EXPRESSION(y < 0 ? (y + 1) * x : x), NONE, NONE, 0)
ELEMENTWISE(SeluGrad, OF_ONE_SHAPE,
            EXPRESSION(x * (y < 0 ? y + SELU_FLOOR : SELU_SLOPE)), NONE, NONE, 0)
ELEMENTWISE(SoftplusGrad, OF_ONE_SHAPE, HEAVY(STEPS(CALL(exp, -y), x / (v + 1))), NONE, NONE, 2)
ELEMENTWISE(SoftsignGrad, OF_ONE_SHAPE,
            HEAVY(EXPRESSION(x / ((fabs(y) + 1) * (fabs(y) + 1)))), NONE, NONE, 0)

/* Gradients of other functions. `x` is the function's output, and `y` the incoming gradient. */
ELEMENTWISE(TanhGrad, OF_ONE_SIZE,
            EXPRESSION(y * (1 - x * x)), NONE, EXPRESSION(times(y, 1 - times(x, x))), 0)
ELEMENTWISE(SigmoidGrad, OF_ONE_SIZE,
            EXPRESSION(y * x * (1 - x)), NONE, EXPRESSION(times(times(y, x), 1 - x)), 0)
ELEMENTWISE(SqrtGrad, OF_ONE_SIZE,
            HEAVY(EXPRESSION(y / 2 / x)), NONE, EXPRESSION(y / 2 / conj(x)), 0)
ELEMENTWISE(RsqrtGrad, OF_ONE_SIZE,
            EXPRESSION(-(y * x) / 2 * (x * x)), NONE,
            EXPRESSION(times(times(y, conj(x)) / -2, conj(times(x, x)))), 0)
ELEMENTWISE(ReciprocalGrad, OF_ONE_SIZE,
            EXPRESSION(-y * x * x), NONE, EXPRESSION(times(times(-y, conj(x)), conj(x))), 0)
ELEMENTWISE(InvGrad, OF_ONE_SIZE,
            EXPRESSION(-y * x * x), NONE, EXPRESSION(times(times(-y, conj(x)), conj(x))), 0)
