/* The elementwise ops of two operands, which broadcast. ops/elementwise/map.h explains the rows:
 *
 *   ELEMENTWISE(name, kind, formula for floats, formula for integers, cost) */

ELEMENTWISE(Add, BINARY_FOR_SHAPES, EXPRESSION(x + y), WRAPPING(x + y), 0)
ELEMENTWISE(AddV2, BINARY_FOR_SHAPES, EXPRESSION(x + y), WRAPPING(x + y), 0)
ELEMENTWISE(Sub, BINARY_FOR_SHAPES, EXPRESSION(x - y), WRAPPING(x - y), 0)
ELEMENTWISE(Mul, BINARY_FOR_SHAPES, EXPRESSION(x *y), WRAPPING(x *y), 0)
ELEMENTWISE(SquaredDifference, BINARY_FOR_SHAPES, EXPRESSION((x - y) * (x - y)),
            WRAPPING((x - y) * (x - y)), 0)

/* A NaN wins. With `||`, GCC would not vectorize these. */
ELEMENTWISE(Maximum, BINARY_FOR_SHAPES, EXPRESSION(((x > y) | (x != x)) ? x : y),
            EXPRESSION(x > y ? x : y), 0)
ELEMENTWISE(Minimum, BINARY_FOR_SHAPES, EXPRESSION(((x < y) | (x != x)) ? x : y),
            EXPRESSION(x < y ? x : y), 0)

ELEMENTWISE(RealDiv, BINARY, EXPRESSION(x / y), NONE, 0)
ELEMENTWISE(Div, BINARY_FOR_SHAPES, EXPRESSION(x / y),
            HEAVY(CHECKED(y == 0, DIVISION_BY_ZERO, truncated_division(x, y).whole)), 1)
/* A 16-bit quotient is rounded before its floor is taken, which can make it one more. */
ELEMENTWISE(FloorDiv, BINARY_FOR_SHAPES, HEAVY(ROUNDING(floor(rounded(dtype, x / y)))),
            HEAVY(CHECKED(y == 0, DIVISION_BY_ZERO, floor_division(x, y).whole)), 1)
ELEMENTWISE(FloorMod, BINARY_FOR_SHAPES, HEAVY(EXPRESSION(floor_modulo(x, y))),
            HEAVY(CHECKED(y == 0, DIVISION_BY_ZERO, floor_division(x, y).rest)), 16)
ELEMENTWISE(Pow, BINARY, HEAVY(LIBRARY(pow)),
            HEAVY(CHECKED(y < 0, "an integer cannot be raised to a negative power", power(x, y))),
            4)

ELEMENTWISE(Equal, EQUALITY, TEST(x == y), TEST(x == y), 0)
ELEMENTWISE(NotEqual, EQUALITY, TEST(x != y), TEST(x != y), 0)
ELEMENTWISE(Less, BINARY_FOR_SHAPES, TEST(x < y), TEST(x < y), 0)
ELEMENTWISE(LessEqual, BINARY_FOR_SHAPES, TEST(x <= y), TEST(x <= y), 0)
ELEMENTWISE(Greater, BINARY_FOR_SHAPES, TEST(x > y), TEST(x > y), 0)
ELEMENTWISE(GreaterEqual, BINARY_FOR_SHAPES, TEST(x >= y), TEST(x >= y), 0)

/* A bool is read as a byte, of which any but 0 is true. */
ELEMENTWISE(LogicalAnd, BINARY, NONE, TEST((x != 0) & (y != 0)), 0)
ELEMENTWISE(LogicalOr, BINARY, NONE, TEST((x | y) != 0), 0)
