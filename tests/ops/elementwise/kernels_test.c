/* The elementwise ops and their engine, against known values and plain loops. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "devices/cpu/loops.h"
#include "ops/engines.h"
#include "runtime/eager/handle.h"
#include "tests/support/numbers.h"

static TFE_Context *context;
static simd_level best_level;

#define FLOATS DTYPES_FLOATING
#define ALL ENGINE_NUMBERS
#define SIGNED (ALL & ~DTYPE_BIT(TF_UINT8))
#define ONLY(type) DTYPE_BIT(TF_##type)
#define CASES(...) (const double[][3]){__VA_ARGS__}, COUNT_OF(((const double[][3]){__VA_ARGS__}))

/* A case is the result, and then the operands. */
static const struct known_row {
  const char *name, *op;
  int operands;
  dtype_set types;
  const double (*cases)[3];
  size_t count;
} known_rows[] = {
    {"add", "Add", 2, ALL, CASES({5, 2, 3}, {7, 7, 0})},
    {"infinities cancel to NaN", "AddV2", 2, FLOATS, CASES({NAN, INFINITY, -INFINITY}, {0, 1, -1})},
    {"a sum wraps", "AddV2", 2, ONLY(INT32), CASES({INT32_MIN, INT32_MAX, 1})},
    {"subtract", "Sub", 2, SIGNED, CASES({-1, 2, 3}, {9, 4, -5})},
    {"a difference of bytes wraps", "Sub", 2, ONLY(UINT8), CASES({255, 0, 1})},
    {"multiply", "Mul", 2, SIGNED, CASES({-6, 2, -3}, {0, 0, 9})},
    {"a product wraps", "Mul", 2, ONLY(INT64), CASES({0, 0x1p40, 0x1p40})},
    {"divide", "RealDiv", 2, FLOATS, CASES({1.5, 3, 2}, {-INFINITY, -1, 0}, {NAN, 0, 0})},
    {"division truncates", "Div", 2, SIGNED & ~FLOATS,
     CASES({-3, -7, 2}, {-3, 7, -2}, {-5, 5, -1})},
    {"the lowest int32 over -1", "Div", 2, ONLY(INT32), CASES({INT32_MIN, INT32_MIN, -1})},
    {"the lowest int64 over -1", "FloorDiv", 2, ONLY(INT64), CASES({-0x1p63, -0x1p63, -1})},
    {"and its remainder", "FloorMod", 2, ONLY(INT64), CASES({0, -0x1p63, -1})},
    {"floor division", "FloorDiv", 2, SIGNED,
     CASES({-4, -7, 2}, {-4, 7, -2}, {3, -7, -2}, {-3, -6, 2})},
    {"a quotient is rounded first", "FloorDiv", 2, ONLY(BFLOAT16), CASES({342, 1024, 3})},
    {"a modulo has the divisor's sign", "FloorMod", 2, SIGNED,
     CASES({1, -7, 2}, {-1, 7, -2}, {-1, -7, -2}, {0, -6, 2})},
    {"integer powers", "Pow", 2, SIGNED, CASES({-27, -3, 3}, {1, 0, 0}, {64, 2, 6}, {16, -2, 4})},
    {"real powers", "Pow", 2, FLOATS,
     CASES({3, 9, 0.5}, {NAN, -9, 0.5}, {-0.125, -2, -3}, {1, NAN, 0}, {1, -1, INFINITY},
           {INFINITY, -INFINITY, 0.5}, {-INFINITY, -0.0, -1}, {1, -1, 0x1p15}, {NAN, -1, NAN})},
    {"a denormal base is zero", "Pow", 2, ONLY(FLOAT), CASES({INFINITY, 1e-40, -0.5})},
    {"maximum", "Maximum", 2, ALL, CASES({3, 2, 3}, {127, 127, 0})},
    {"minimum", "Minimum", 2, SIGNED, CASES({2, 2, 3}, {-128, 0, -128})},
    {"a NaN is the maximum", "Maximum", 2, FLOATS, CASES({NAN, NAN, 1}, {NAN, 1, NAN})},
    {"a NaN is the minimum", "Minimum", 2, FLOATS, CASES({NAN, NAN, 1}, {NAN, 1, NAN})},
    {"squared difference", "SquaredDifference", 2, FLOATS | ONLY(INT32), CASES({25, 2, 7})},
    {"negate", "Neg", 1, SIGNED, CASES({-2, 2}, {3, -3})},
    {"absolute", "Abs", 1, SIGNED, CASES({2, 2}, {3, -3})},
    {"the lowest integer has no size", "Abs", 1, ONLY(INT32), CASES({INT32_MIN, INT32_MIN})},
    {"sign", "Sign", 1, SIGNED, CASES({1, 9}, {-1, -9}, {0, 0})},
    {"the sign of NaN", "Sign", 1, FLOATS, CASES({NAN, NAN})},
    {"square", "Square", 1, ALL, CASES({121, 11})},
    {"root", "Sqrt", 1, FLOATS, CASES({3, 9}, {NAN, -1})},
    {"reciprocal root", "Rsqrt", 1, FLOATS, CASES({0.25, 16}, {INFINITY, 0})},
    {"reciprocal", "Reciprocal", 1, FLOATS, CASES({-0.25, -4}, {0, INFINITY})},
    {"floor", "Floor", 1, FLOATS, CASES({1, 1.5}, {-2, -1.5}, {INFINITY, INFINITY})},
    {"ceiling", "Ceil", 1, FLOATS, CASES({2, 1.5}, {-1, -1.5}, {NAN, NAN})},
    {"halves round to even", "Round", 1, FLOATS, CASES({2, 1.5}, {2, 2.5}, {-4, -3.5}, {1, 1.25})},
    {"integers are round", "Round", 1, ONLY(INT32) | ONLY(INT64), CASES({7, 7}, {-7, -7})},
    {"exp's ends", "Exp", 1, FLOATS,
     CASES({0, -INFINITY}, {0, -1000}, {INFINITY, 1000}, {NAN, NAN})},
    {"log's ends", "Log", 1, FLOATS, CASES({-INFINITY, 0}, {NAN, -1}, {INFINITY, INFINITY})},
    {"a denormal's log", "Log", 1, ONLY(FLOAT), CASES({-INFINITY, 1e-40})},
    {"sigmoid's ends", "Sigmoid", 1, FLOATS, CASES({0, -1000}, {1, 1000}, {0.5, 0}, {NAN, NAN})},
    {"relu", "Relu", 1, SIGNED, CASES({0, -3}, {9, 9})},
    {"relu6", "Relu6", 1, SIGNED, CASES({0, -3}, {5, 5}, {6, 9})},
    {"relu passes NaN", "Relu", 1, FLOATS, CASES({NAN, NAN})},
    {"relu6 passes NaN", "Relu6", 1, FLOATS, CASES({NAN, NAN})},
    {"leaky relu", "LeakyRelu", 1, FLOATS & ~ONLY(DOUBLE), CASES({-0.4, -2}, {2, 2}, {NAN, NAN})},
    {"equal", "Equal", 2, ALL | ONLY(BOOL), CASES({1, 1, 1}, {0, 1, 0}, {1, 0, 0})},
    {"not equal", "NotEqual", 2, ALL | ONLY(BOOL), CASES({0, 1, 1}, {1, 1, 0}, {0, 0, 0})},
    {"NaN equals nothing", "NotEqual", 2, FLOATS, CASES({1, NAN, NAN}, {0, 0, -0.0})},
    {"less", "Less", 2, SIGNED, CASES({1, -1, 2}, {0, 2, 2}, {0, 3, 2})},
    {"at most", "LessEqual", 2, ALL, CASES({1, 1, 2}, {1, 2, 2}, {0, 3, 2})},
    {"greater", "Greater", 2, ALL, CASES({0, 1, 2}, {0, 2, 2}, {1, 3, 2})},
    {"at least", "GreaterEqual", 2, ALL, CASES({0, 1, 2}, {1, 2, 2}, {1, 3, 2})},
    {"NaN has no order", "GreaterEqual", 2, FLOATS, CASES({0, NAN, 1}, {0, 1, NAN})},
    {"bytes compare unsigned", "Greater", 2, ONLY(UINT8), CASES({1, 200, 100})},
    {"and", "LogicalAnd", 2, ONLY(BOOL), CASES({1, 1, 1}, {0, 1, 0}, {0, 0, 1})},
    {"or", "LogicalOr", 2, ONLY(BOOL), CASES({1, 0, 1}, {1, 1, 0}, {0, 0, 0})},
    {"a shift stops at the type's width", "LeftShift", 2, ONLY(INT8),
     CASES({-128, 1, 7}, {-128, 1, 100}, {3, 3, -1})},
    {"a shift keeps the sign", "RightShift", 2, SIGNED & ~FLOATS,
     CASES({-1, -8, 100}, {-2, -8, 2})},
    {"ones are counted in the type's width", "PopulationCount", 1, ONLY(INT8),
     CASES({8, -1}, {0, 0})},
    {"the angle of a zero keeps its sign", "Atan2", 2, ONLY(FLOAT) | ONLY(DOUBLE),
     CASES({-M_PI, -0.0, -1}, {M_PI, 0, -0.0}, {0, 0, 0}, {NAN, NAN, 1})},
    {"zero times any logarithm", "Xlogy", 2, FLOATS,
     CASES({0, 0, 0}, {0, 0, NAN}, {-INFINITY, 1, 0})},
    {"the ends of erf's inverse", "Erfinv", 1, FLOATS,
     CASES({INFINITY, 1}, {-INFINITY, -1}, {NAN, 2}, {0, 0})},
    {"far out in the normal tail", "Ndtri", 1, ONLY(DOUBLE),
     CASES({-37.0470962993612, 1e-300}, {-INFINITY, 0}, {0, 0.5}, {NAN, -1})},
    {"digamma's poles", "Digamma", 1, FLOATS, CASES({NAN, 0}, {NAN, -3}, {INFINITY, INFINITY})},
    {"not", "LogicalNot", 1, ONLY(BOOL), CASES({1, 0}, {0, 1})},
};

static TFE_TensorHandle *run_on(const char *op, TF_DataType dtype, const numbers *inputs,
                                int count) {
  return test_run(numbers_op(context, op, dtype, inputs, count));
}

/* The cases repeat to a length that takes whole vectors and a rest, at every width. */
static void test_known(void **state) {
  const struct known_row *row = *state;
  numbers columns[3];
  for (int k = 0; k < 3; k++) {
    columns[k] = numbers_new(DIMS(167));
    for (int64_t i = 0; i < columns[k].count; i++)
      columns[k].values[i] = row->cases[(size_t)i % row->count][k];
  }
  for (int level = 0; level <= (int)best_level; level++) {
    simd_in_use = (simd_level)level;
    for (dtype_set types = row->types; types; types &= types - 1)
      assert_numbers(run_on(row->op, dtype_set_first(types), columns + 1, row->operands),
                     columns[0], 1e-12);
  }
  for (int k = 0; k < 3; k++) numbers_delete(columns[k]);
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

/* On ranges where results are at most about 1, so that one absolute tolerance will do. */
static const struct function_row {
  const char *op;
  double (*function)(double);
  double from, to;
} function_rows[] = {
    {"Exp", exp, -8, 0},         {"Log", log, 0.5, 2.5},        {"Sin", sin, -8, 8},
    {"Cos", cos, -8, 8},         {"Tanh", tanh, -8, 8},         {"Sigmoid", sigmoid, -8, 8},
    {"Erf", erf, -4, 4},         {"Erfc", erfc, 0, 4},          {"Tan", tan, -0.75, 0.75},
    {"Asin", asin, -0.75, 0.75}, {"Acos", acos, 0.5, 1},        {"Atan", atan, -1, 1},
    {"Sinh", sinh, -1, 1},       {"Cosh", cosh, -0.5, 0.5},     {"Asinh", asinh, -1, 1},
    {"Acosh", acosh, 1, 1.5},    {"Atanh", atanh, -0.75, 0.75},
};

static void test_function(void **state) {
  const struct function_row *row = *state;
  numbers x = numbers_new(DIMS(129)), wanted = numbers_new(DIMS(129));
  for (int i = 0; i < x.count; i++) {
    x.values[i] = row->from + (row->to - row->from) * i / 128;
    wanted.values[i] = row->function(x.values[i]);
  }
  for (int level = 0; level <= (int)best_level; level++) {
    simd_in_use = (simd_level)level;
    assert_numbers(run_on(row->op, TF_DOUBLE, &x, 1), wanted, 4 * DBL_EPSILON);
    assert_numbers(run_on(row->op, TF_FLOAT, &x, 1), wanted, 4 * FLT_EPSILON);
    assert_numbers(run_on(row->op, TF_HALF, &x, 1), wanted, 0x1p-10);
  }
  numbers_delete(x);
  numbers_delete(wanted);
}

/* Has each of the result's last dimensions, or 1 in its place. */
static numbers random_operand(numbers result, uint64_t *seed) {
  int64_t dims[NUMBERS_MAX_RANK];
  int skipped = test_random(seed, 4) ? 0 : (int)test_random(seed, (uint64_t)result.rank + 1);
  for (int i = 0; i < result.rank; i++) dims[i] = test_random(seed, 3) ? result.dims[i] : 1;
  return numbers_random(dims + skipped, result.rank - skipped, seed);
}

static numbers zeros_of_broadcast(const numbers *operands, int count) {
  int64_t dims[NUMBERS_MAX_RANK];
  int rank = 0;
  for (int i = 0; i < NUMBERS_MAX_RANK; i++) dims[i] = 1;
  for (int k = 0; k < count; k++) {
    if (operands[k].rank > rank) rank = operands[k].rank;
    for (int i = 0; i < operands[k].rank; i++)
      if (operands[k].dims[i] != 1)
        dims[NUMBERS_MAX_RANK - operands[k].rank + i] = operands[k].dims[i];
  }
  return numbers_new(dims + NUMBERS_MAX_RANK - rank, rank);
}

static double broadcast_element(const numbers *operand, const numbers *result, int64_t index) {
  int64_t offset = 0, stride = 1;
  for (int i = 1; i <= operand->rank; i++) {
    int64_t size = operand->dims[operand->rank - i];
    offset += index % size * stride;
    stride *= size;
    index /= result->dims[result->rank - i];
  }
  return operand->values[offset];
}

/* The sizes fall on both sides of a vector's and a tile's, and some results are shared by threads.
 */
static void test_random_broadcasts(void **state UNUSED) {
  static const int64_t sizes[] = {1, 2, 2, 3, 3, 5, 16, 33, 511, 513, 1025, 4100};
  static const TF_DataType types[] = {TF_FLOAT, TF_DOUBLE, TF_HALF, TF_INT8, TF_INT64};
  uint64_t seed = 1;
  for (int round = 0; round < 400; round++) {
    simd_in_use = (simd_level)(round % ((int)best_level + 1));
    numbers limit = {.rank = (int)test_random(&seed, NUMBERS_MAX_RANK + 1), .count = 1};
    for (int i = 0; i < limit.rank; i++) {
      int64_t size = sizes[test_random(&seed, COUNT_OF(sizes))];
      limit.count *= limit.dims[i] = limit.count * size > 60000 ? 1 : size;
    }
    numbers operands[3];
    for (int k = 0; k < 3; k++) operands[k] = random_operand(limit, &seed);
    numbers difference = zeros_of_broadcast(operands + 1, 2),
            choice = zeros_of_broadcast(operands, 3);
    for (int64_t i = 0; i < difference.count; i++)
      difference.values[i] = broadcast_element(&operands[1], &difference, i) -
                             broadcast_element(&operands[2], &difference, i);
    for (int64_t i = 0; i < choice.count; i++)
      choice.values[i] = broadcast_element(
          &operands[broadcast_element(&operands[0], &choice, i) != 0 ? 1 : 2], &choice, i);

    TF_DataType dtype = types[test_random(&seed, COUNT_OF(types))];
    assert_numbers(run_on("Sub", dtype, operands + 1, 2), difference, 0);
    TFE_Op *select = numbers_op(context, "SelectV2", TF_BOOL, operands, 1);
    for (int k = 1; k < 3; k++) numbers_add_input(select, dtype, operands[k]);
    assert_numbers(test_run(select), choice, 0);
    for (int k = 0; k < 3; k++) numbers_delete(operands[k]);
    numbers_delete(difference);
    numbers_delete(choice);
  }
}

static void test_threads_change_no_bit(void **state UNUSED) {
  numbers x = numbers_new(DIMS(301, 333));
  for (int64_t i = 0; i < x.count; i++) x.values[i] = sin((double)i) * 5;
  TFE_Context *alone = numbers_context(1);
  TFE_TensorHandle *shared = run_on("Tanh", TF_FLOAT, &x, 1);
  TFE_TensorHandle *single = test_run(numbers_op(alone, "Tanh", TF_FLOAT, &x, 1));
  assert_handle(shared, TF_FLOAT, DIMS(301, 333), tensor_data(&single->tensor));
  TFE_DeleteTensorHandle(shared);
  TFE_DeleteTensorHandle(single);
  TFE_DeleteContext(alone);
  numbers_delete(x);
}

static void test_only_a_spent_input_is_overwritten(void **state UNUSED) {
  uint64_t seed = 2;
  numbers x = numbers_random(DIMS(90, 100), &seed), triple = numbers_new(DIMS(90, 100));
  for (int64_t i = 0; i < x.count; i++) triple.values[i] = 3 * x.values[i];
  for (dtype_set types = ONLY(FLOAT) | ONLY(HALF); types; types &= types - 1) {
    TFE_TensorHandle *kept = numbers_handle(dtype_set_first(types), x);
    TFE_TensorHandle *spent = test_run(test_op(context, "Maximum", kept, kept));
    const void *bytes = tensor_data(&spent->tensor);
    assert_ptr_not_equal(bytes, tensor_data(&kept->tensor));
    TFE_Op *op = test_op(context, "AddN");
    TFE_OpAddInputList(op, (TFE_TensorHandle *[]){kept, kept, spent}, 3, test_status);
    TFE_DeleteTensorHandle(spent);
    spent = test_run(op);
    assert_ptr_equal(tensor_data(&spent->tensor), bytes);
    op = test_op(context, "Round", spent);
    TFE_DeleteTensorHandle(spent);
    spent = test_run(op);
    assert_ptr_equal(tensor_data(&spent->tensor), bytes);
    assert_numbers(spent, triple, 0);
    assert_numbers(kept, x, 0);
  }
  numbers_delete(x);
  numbers_delete(triple);
}

/* TensorFlow's own has lost the digits of a small argument, so no comparison can show this. */
static void test_erf_undoes_its_inverse(void **state UNUSED) {
  numbers x = NUMBERS((7), 1e-300, -1e-9, 0.01, 0.4999, -0.5, 0.9, 1 - 1e-12);
  TFE_TensorHandle *inverse = run_on("Erfinv", TF_DOUBLE, &x, 1);
  const double *got = tensor_data(&inverse->tensor);
  for (int i = 0; i < x.count; i++)
    assert_true(fabs(erf(got[i]) / x.values[i] - 1) <= 4 * DBL_EPSILON);
  TFE_DeleteTensorHandle(inverse);
}

static void test_lgamma_leaves_its_global_alone(void **state UNUSED) {
  signgam = 7;
  assert_numbers(run_on("Lgamma", TF_DOUBLE, &NUMBERS((1), -0.5), 1),
                 NUMBERS((1), log(2 * sqrt(M_PI))), 1e-15);
  assert_int_equal(signgam, 7);
}

static void test_undefined_integers_are_refused(void **state UNUSED) {
  static const char *const divisions[] = {"Div", "FloorDiv", "FloorMod"};
  numbers operands[] = {NUMBERS((1), 2), numbers_new(DIMS(50000))};
  for (int64_t i = 0; i + 1 < operands[1].count; i++) operands[1].values[i] = 1;
  for (size_t i = 0; i < COUNT_OF(divisions); i++) {
    assert_null(test_try(numbers_op(context, divisions[i], i ? TF_INT8 : TF_INT64, operands, 2)));
    assert_status(test_status, TF_INVALID_ARGUMENT, divisions[i], "division by zero");
  }
  numbers_delete(operands[1]);
  operands[1] = NUMBERS((1), -1);
  assert_null(test_try(numbers_op(context, "Pow", TF_INT32, operands, 2)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "negative power");
}

static void test_shapes_that_do_not_broadcast(void **state UNUSED) {
  numbers operands[] = {NUMBERS((2), 1, 2), NUMBERS((3), 1, 2, 3)};
  assert_null(test_try(numbers_op(context, "NotEqual", TF_FLOAT, operands, 2)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "[2] and [3]");
  TFE_Op *op = numbers_op(context, "NotEqual", TF_FLOAT, operands, 2);
  TFE_OpSetAttrBool(op, "incompatible_shape_error", false);
  assert_numbers(test_run(op), ((numbers){.count = 1, .values = (double[]){1}}), 0);
}

static void test_bias_follows_the_channels(void **state UNUSED) {
  numbers operands[] = {NUMBERS((1, 2, 2), 1, 2, 3, 4), NUMBERS((2), 10, 20)};
  assert_numbers(run_on("BiasAdd", TF_INT32, operands, 2), NUMBERS((1, 2, 2), 11, 22, 13, 24), 0);
  TFE_Op *op = numbers_op(context, "BiasAdd", TF_HALF, operands, 2);
  TFE_OpSetAttrString(op, "data_format", "NCHW", 4);
  assert_numbers(test_run(op), NUMBERS((1, 2, 2), 11, 12, 23, 24), 0);
  operands[1] = NUMBERS((1), 10);
  assert_null(test_try(numbers_op(context, "BiasAdd", TF_FLOAT, operands, 2)));
  assert_status(test_status, TF_INVALID_ARGUMENT, "must match dimension 2");
}

static void test_strings_are_selected(void **state UNUSED) {
  const char *long_text = "a string that is too long to be kept inline";
  TFE_TensorHandle *inputs[] = {test_handle(TF_BOOL, DIMS(2, 1), (bool[]){false, true}),
                                test_handle(TF_STRING, DIMS(2), (const char *[]){"a", long_text}),
                                test_handle(TF_STRING, SCALAR, (const char *[]){"else"})};
  TFE_TensorHandle *result =
      test_run(test_op(context, "SelectV2", inputs[0], inputs[1], inputs[2]));
  for (int k = 0; k < 3; k++) TFE_DeleteTensorHandle(inputs[k]);
  const char *wanted[] = {"else", "else", "a", long_text};
  const TF_TString *got = tensor_data(&result->tensor);
  for (int i = 0; i < 4; i++) {
    assert_int_equal(TF_StringGetSize(&got[i]), strlen(wanted[i]));
    assert_memory_equal(TF_StringGetDataPointer(&got[i]), wanted[i], strlen(wanted[i]));
  }
  TFE_DeleteTensorHandle(result);
}

static TFE_TensorHandle *run_cast(TF_DataType from, TF_DataType to, numbers x, bool truncates) {
  TFE_Op *op = numbers_op(context, "Cast", from, &x, 1);
  TFE_OpSetAttrType(op, "DstT", to);
  TFE_OpSetAttrBool(op, "Truncate", truncates);
  return test_run(op);
}

static void test_every_pair_of_types_casts(void **state UNUSED) {
  numbers x = numbers_new(DIMS(1100)), truth = numbers_new(DIMS(1100));
  for (int i = 0; i < x.count; i++) truth.values[i] = (x.values[i] = i % 127) != 0;
  for (int level = 0; level <= (int)best_level; level++) {
    simd_in_use = (simd_level)level;
    for (dtype_set from = ALL | ONLY(BOOL); from; from &= from - 1)
      for (dtype_set to = ALL | ONLY(BOOL); to; to &= to - 1)
        assert_numbers(run_cast(dtype_set_first(from), dtype_set_first(to), x, false),
                       dtype_set_first(from) == TF_BOOL ? truth : x, 0);
  }
  numbers_delete(x);
  numbers_delete(truth);
}

static void test_casts_that_lose_something(void **state UNUSED) {
  numbers x = NUMBERS((5), -1.75, 300, NAN, 3e9, 0.25);
  assert_numbers(run_cast(TF_FLOAT, TF_INT32, x, false),
                 NUMBERS((5), -1, 300, INT32_MIN, INT32_MIN, 0), 0);
  assert_numbers(run_cast(TF_DOUBLE, TF_INT64, x, false), NUMBERS((5), -1, 300, -0x1p63, 3e9, 0),
                 0);
  assert_numbers(run_cast(TF_FLOAT, TF_UINT8, x, false), NUMBERS((5), 255, 44, 0, 0, 0), 0);
  assert_numbers(run_cast(TF_HALF, TF_BOOL, x, false), NUMBERS((5), 1, 1, 1, 1, 1), 0);
  x = NUMBERS((2), 1.9999999999, NAN);
  assert_numbers(run_cast(TF_DOUBLE, TF_HALF, x, false), NUMBERS((2), 2, NAN), 0);
  assert_numbers(run_cast(TF_DOUBLE, TF_HALF, x, true), NUMBERS((2), 2 - 0x1p-10, NAN), 0);
  assert_numbers(run_cast(TF_DOUBLE, TF_FLOAT, x, true), NUMBERS((2), 2 - 0x1p-23, NAN), 0);
  assert_numbers(run_cast(TF_FLOAT, TF_BFLOAT16, NUMBERS((1), 1.9999), true),
                 NUMBERS((1), 2 - 0x1p-7), 0);
}

static void test_indexing_past_32_bits(void **state UNUSED) {
  if (TEST_BUILD_IS_SLOW) skip(); /* two billion writes */
  enum { ROWS = (1 << 15) + 2, COLUMNS = 1 << 16 };
  simd_in_use = best_level;
  uint64_t seed = 3;
  numbers operands[] = {numbers_random(DIMS(ROWS, 1), &seed), numbers_random(DIMS(COLUMNS), &seed)};
  TFE_TensorHandle *sum = run_on("AddV2", TF_INT8, operands, 2);
  const int8_t *got = tensor_data(&sum->tensor);
  for (int64_t i = (int64_t)ROWS * COLUMNS - 1; i >= 0; i -= 9973)
    assert_int_equal(got[i],
                     (int)(operands[0].values[i / COLUMNS] + operands[1].values[i % COLUMNS]));
  TFE_DeleteTensorHandle(sum);
  for (int k = 0; k < 2; k++) numbers_delete(operands[k]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_random_broadcasts),
      cmocka_unit_test(test_threads_change_no_bit),
      cmocka_unit_test(test_only_a_spent_input_is_overwritten),
      cmocka_unit_test(test_erf_undoes_its_inverse),
      cmocka_unit_test(test_lgamma_leaves_its_global_alone),
      cmocka_unit_test(test_undefined_integers_are_refused),
      cmocka_unit_test(test_shapes_that_do_not_broadcast),
      cmocka_unit_test(test_bias_follows_the_channels),
      cmocka_unit_test(test_strings_are_selected),
      cmocka_unit_test(test_every_pair_of_types_casts),
      cmocka_unit_test(test_casts_that_lose_something),
      cmocka_unit_test(test_indexing_past_32_bits),
  };
  best_level = simd_in_use;
  context = numbers_context(0);
  int failures =
      test_run_rows(known_rows, test_known) + test_run_rows(function_rows, test_function);
  failures += cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(context);
  return failures;
}
