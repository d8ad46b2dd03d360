/* A loop that multiplies each item of a list by the same weights does many at once. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/network.h"

#define INTEGER(value) SCALAR_VALUE(INT32, "int_val: " #value)
#define INTS TYPE("T", INT32)
#define ITEMS TYPE("element_dtype", FLOAT)
#define ARGUMENT(side, name, dtype) side "_arg { name: '" name "' type: DT_" #dtype " } "
#define ARGUMENTS(side, suffix)     \
  ARGUMENT(side, "i" suffix, INT32) \
  ARGUMENT(side, "list" suffix, VARIANT) ARGUMENT(side, "state" suffix, FLOAT)
#define RETURN(name, value) "ret { key: '" name "' value: '" value "' } "

// clang-format off
/* A recurrent cell. In round i it reads item `first + step * i`, counting around the list. */
#define RECURRENT(first, step) \
  FEED("x", FLOAT) \
  NODE("zero", "Const", INTEGER(0)) NODE("any", "Const", INTEGER(-1)) NODE("start", "Const", NUMBER(0)) \
  NODE("list", "TensorListFromTensor", IN("x") IN("any") ITEMS TYPE("shape_type", INT32)) \
  NODE("loop", "While", IN("zero") IN("list") IN("start") TYPES("T", "DT_INT32, DT_VARIANT, DT_FLOAT") \
       FUNC("cond", "more") FUNC("body", "cell")) \
  NODE("y", "Identity", IN("loop:2") FLOATS) \
  LIBRARY( \
    "function { signature { name: 'more' " ARGUMENTS("input", "") ARGUMENT("output", "y", BOOL) "} " \
    RETURN("y", "less:z:0") \
    INNER("rounds", "Const", INTEGER(70)) \
    INNER("less", "Less", IN("i") IN("rounds:output:0") INTS) "}\n" \
    "function { signature { name: 'cell' " ARGUMENTS("input", "") ARGUMENTS("output", "2") "} " \
    RETURN("i2", "next:z:0") RETURN("list2", "list") RETURN("state2", "sum:z:0") \
    INNER("one", "Const", INTEGER(1)) INNER("any", "Const", INTEGER(-1)) \
    INNER("first", "Const", INTEGER(first)) INNER("step", "Const", INTEGER(step)) \
    INNER("length", "Const", INTEGER(70)) INNER("decay", "Const", NUMBER(0.97)) \
    INNER("next", "AddV2", IN("i") IN("one:output:0") INTS) \
    INNER("way", "Mul", IN("i") IN("step:output:0") INTS) \
    INNER("place", "AddV2", IN("way:z:0") IN("first:output:0") INTS) \
    INNER("index", "FloorMod", IN("place:z:0") IN("length:output:0") INTS) \
    INNER("item", "TensorListGetItem", IN("list") IN("index:z:0") IN("any:output:0") ITEMS) \
    INNER("w", "Const", SCALAR_VALUE(FLOAT, "float_val: [1, -2, 3, 5, -4, 2, 7, -1] tensor_shape { " DIM(5) DIM(3) " }")) \
    INNER("product", "MatMul", IN("item:item:0") IN("w:output:0") FLOATS) \
    INNER("squashed", "Sin", IN("product:product:0") FLOATS) \
    INNER("older", "Mul", IN("state") IN("decay:output:0") FLOATS) \
    INNER("sum", "AddV2", IN("older:z:0") IN("squashed:y:0") FLOATS) "}\n")
// clang-format on

static const struct order_row {
  const char *name, *graph;
} orders[] = {{"forwards", RECURRENT(0, 1)},
              {"backwards", RECURRENT(69, -1)},
              {"in leaps", RECURRENT(3, 33)}};

static void the_results_stay(void **state) {
  const struct order_row *row = *state;
  static const int64_t batches[] = {0, 1, 3, 48, 49};
  for (size_t i = 0; i < COUNT_OF(batches); i++) {
    TF_Tensor *first = network_input(1, DIMS(70, batches[i], 5));
    TF_Tensor *x = network_input(2, DIMS(70, batches[i], 5));
    setenv("OPYARD_SKIP_PASSES", "read_ahead", 1);
    TF_Tensor *wanted = network_evaluate(test_import(row->graph), 2, NULL, x);
    setenv("OPYARD_SKIP_PASSES", "", 1);
    assert_near(network_evaluate(test_import(row->graph), 2, first, x), wanted, 1e-5F);
    TF_DeleteTensor(wanted);
    TF_DeleteTensor(first);
    TF_DeleteTensor(x);
  }
}

static void the_errors_stay(void **state UNUSED) {
  TF_Graph *graph = test_import(orders->graph);
  TF_Session *session = test_session(graph);
  const char *kernels = test_watch_kernels(session);
  TF_Tensor *too_few = network_input(1, DIMS(9, 2, 5)),
            *too_deep = network_input(1, DIMS(70, 2, 6));
  assert_null(test_fetch(session, graph, too_few, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "TensorListGetItem", "9");
  assert_non_null(strstr(kernels, "TensorListGetItem+MatMul "));
  assert_null(test_fetch(session, graph, too_deep, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "MatMul", "[2,6]");
  TF_DeleteTensor(too_few);
  TF_DeleteTensor(too_deep);
  TF_DeleteSession(session, test_status);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(the_errors_stay)};
  return test_run_rows(orders, the_results_stay) + cmocka_run_group_tests(tests, NULL, NULL);
}
