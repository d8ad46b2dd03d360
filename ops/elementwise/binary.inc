/* The elementwise ops of two operands, which broadcast. ops/elementwise/map.h explains the rows:
 *
 *   ELEMENTWISE(name, definition, formula for floats, formula for integers, cost) */

ELEMENTWISE(Add, BINARY(FLOATS ", uint8" SIGNED COMPLEX ", string", FOR_SHAPES),
            EXPRESSION(x + y), WRAPPING(x + y), 0)
ELEMENTWISE(AddV2,
            BINARY(FLOATS UNSIGNED SIGNED COMPLEX, FOR_SHAPES,
                   .flags = OP_COMMUTATIVE | OP_AGGREGATE),
            EXPRESSION(x + y), WRAPPING(x + y), 0)
ELEMENTWISE(Sub,
            BINARY(FLOATS ", uint8, int8, uint16, int16, int32, int64" COMPLEX ", uint32, uint64",
                   FOR_SHAPES),
            EXPRESSION(x - y), WRAPPING(x - y), 0)
ELEMENTWISE(Mul, BINARY(PRODUCT_TYPES, FOR_SHAPES, .flags = OP_COMMUTATIVE),
            EXPRESSION(x * y), WRAPPING(x * y), 0)
ELEMENTWISE(SquaredDifference,
            BINARY(FLOATS ", int32, int64" COMPLEX, FOR_SHAPES, .flags = OP_COMMUTATIVE),
            EXPRESSION((x - y) * (x - y)), WRAPPING((x - y) * (x - y)), 0)

/* A NaN wins. With `||`, GCC would not vectorize these. */
ELEMENTWISE(Maximum, BINARY(EXTREME_TYPES, FOR_SHAPES),
            EXPRESSION(((x > y) | (x != x)) ? x : y), EXPRESSION(x > y ? x : y), 0)
ELEMENTWISE(Minimum, BINARY(EXTREME_TYPES, FOR_SHAPES),
            EXPRESSION(((x < y) | (x != x)) ? x : y), EXPRESSION(x < y ? x : y), 0)

ELEMENTWISE(RealDiv, BINARY(PRODUCT_TYPES, PLAIN), EXPRESSION(x / y), NONE, 0)
ELEMENTWISE(Div, BINARY(PRODUCT_TYPES, FOR_SHAPES),
            EXPRESSION(x / y),
            HEAVY(CHECKED(y == 0, DIVISION_BY_ZERO, truncated_division(x, y).whole)), 1)
/* A 16-bit quotient is rounded before its floor is taken, which can make it one more. */
ELEMENTWISE(FloorDiv, BINARY(PRODUCT_TYPES, FOR_SHAPES),
            HEAVY(ROUNDING(floor(rounded(dtype, x / y)))),
            HEAVY(CHECKED(y == 0, DIVISION_BY_ZERO, floor_division(x, y).whole)), 1)
ELEMENTWISE(FloorMod, BINARY("int8, int16, int32, int64" UNSIGNED ", " FLOATS, FOR_SHAPES),
            HEAVY(EXPRESSION(floor_modulo(x, y))),
            HEAVY(CHECKED(y == 0, DIVISION_BY_ZERO, floor_division(x, y).rest)), 16)
ELEMENTWISE(Pow, BINARY("bfloat16, float, half, double" SIGNED COMPLEX, PLAIN),
            HEAVY(LIBRARY(pow)),
            HEAVY(CHECKED(y < 0, "an integer cannot be raised to a negative power", power(x, y))),
            4)

ELEMENTWISE(Equal, EQUALITY, TEST(x == y), TEST(x == y), 0)
ELEMENTWISE(NotEqual, EQUALITY, TEST(x != y), TEST(x != y), 0)
ELEMENTWISE(Less, ORDERING, TEST(x < y), TEST(x < y), 0)
ELEMENTWISE(LessEqual, ORDERING, TEST(x <= y), TEST(x <= y), 0)
ELEMENTWISE(Greater, ORDERING, TEST(x > y), TEST(x > y), 0)
ELEMENTWISE(GreaterEqual, ORDERING, TEST(x >= y), TEST(x >= y), 0)

/* A bool is read as a byte, of which any but 0 is true. */
ELEMENTWISE(LogicalAnd, OF_TWO_BOOLS, NONE, TEST((x != 0) & (y != 0)), 0)
ELEMENTWISE(LogicalOr, OF_TWO_BOOLS, NONE, TEST((x | y) != 0), 0)
