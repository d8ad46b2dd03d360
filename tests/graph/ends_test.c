/* A run needs only what its fetches need, and what it fetches is the caller's. */
#include <stdio.h>

#include "tests/support/running.h"

typedef struct row {
  const char *name, *nodes;
} row;

static TF_Graph *import_with(const char *common, const char *nodes) {
  char source[4096];
  assert_in_range(snprintf(source, sizeof source, "%s%s", common, nodes), 1, sizeof source - 1);
  return test_import(source);
}

/* What a run needs. In each row "y" is -x, and "other" is what cannot run. */

#define PAIR(name, y, other, nodes)                                                      \
  "function { signature { name: '" name                                                  \
  "' input_arg { name: 'x' type: DT_FLOAT } "                                            \
  "input_arg { name: 'labels' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT } " \
  "output_arg { name: 'other' type: DT_FLOAT } } ret { key: 'y' value: '" y              \
  "' } "                                                                                 \
  "ret { key: 'other' value: '" other "' }\n" nodes "}\n"
#define CALLS(function) CALL(function, "DT_FLOAT, DT_FLOAT", "DT_FLOAT, DT_FLOAT")
#define BOTH(op, second, ...)                      \
  NODE("both", op, IN("x") IN(second) __VA_ARGS__) \
  NODE("y", "Identity", IN("both") FLOATS) NODE("other", "Identity", IN("both:1") FLOATS)

// clang-format off
static const char functions[] =
    FEED("x", FLOAT) FEED("labels", FLOAT)
    LIBRARY(
        PAIR("loss", "y:y:0", "loss:z:0",
             INNER("y", "Neg", IN("x") FLOATS) INNER("loss", "Sub", IN("y:y:0") IN("labels") FLOATS))
        PAIR("nested", "both:output:0", "both:output:1",
             INNER("both", "PartitionedCall", IN("x") IN("labels") CALLS("loss")))
        PAIR("exotic", "y:y:0", "root:output:0",
             INNER("y", "Neg", IN("x") FLOATS)
             INNER("root", "MatrixSquareRoot", IN("labels") FLOATS)));

static const struct need_row {
  const char *name, *nodes, *complaint;
} need_rows[] = {
    {"an argument of a call", BOTH("PartitionedCall", "labels", CALLS("loss")), "must be fed"},
    {"of a stateful call", BOTH("StatefulPartitionedCall", "labels", CALLS("loss")), "must be fed"},
    {"of a call by name", BOTH("loss", "labels", ""), "must be fed"},
    {"of a nested call", BOTH("PartitionedCall", "labels", CALLS("nested")), "must be fed"},
    {"an op without a kernel in a call", BOTH("PartitionedCall", "x", CALLS("exotic")), "MatrixSquareRoot"},
    {"a placeholder whose shape is known, and all that is read",
     NODE("y", "Neg", IN("x") FLOATS) NODE("other", "Shape", IN("sized") FLOATS)
     NODE("sized", "Placeholder", TYPE("dtype", FLOAT) ATTR("shape", "shape { " DIM(2) " }")), "must be fed"},
    {"an op without a kernel",
     NODE("y", "Neg", IN("x") FLOATS) NODE("other", "MatrixSquareRoot", IN("x") FLOATS), "MatrixSquareRoot"},
};
// clang-format on

static void only_a_run_that_needs_it_fails(void **state) {
  const struct need_row *row = *state;
  TF_Graph *graph = import_with(functions, row->nodes);
  TF_Session *session = test_session(graph);
  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(1, 1), NULL);
  assert_null(test_fetch(session, graph, x, "other"));
  assert_status(test_status, TF_INVALID_ARGUMENT, row->complaint);
  assert_float_equal(test_fetch_float(session, graph, 2, "y"), -2, 0);
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

/* Whose a fetch is. In each row "y" is all ones, as are "x", the constants and the variable. */

// clang-format off
static const char ones[] =
    FEED("x", FLOAT) ONES("small", DIM(2)) ONES("large", DIM(2) DIM(4096))
    NODE("zero", "Const", SCALAR_VALUE(INT32, "int_val: 0"))
    NODE("flat", "Const", SCALAR_VALUE(INT32, "tensor_shape { " DIM(1) " } int_val: -1"))
    NODE("v", "VarHandleOp", TYPE("dtype", FLOAT) ATTR("shape", "shape { unknown_rank: true }"))
    NODE("init", "AssignVariableOp", IN("v") IN("large") TYPE("dtype", FLOAT))
    LIBRARY(FUNCTION("same", FLOAT, FLOAT, "x", ""));

static const row fetch_rows[] = {
    {"a small constant", ONES("y", DIM(2))},
    {"a large constant", ONES("y", DIM(2) DIM(4096))},
    {"a forwarded constant", NODE("y", "Identity", IN("large") FLOATS)},
    {"a folded constant", NODE("y", "Abs", IN("large") FLOATS)},
    {"a reshaped constant", NODE("y", "Reshape", IN("large") IN("flat") FLOATS)},
    {"part of a constant", NODE("y", "Split", IN("zero") IN("large") FLOATS ATTR("num_split", "i: 2"))},
    {"a constant through a call", NODE("y", "same", IN("small"))},
    {"a feed", NODE("y", "Identity", IN("x") FLOATS)},
    {"part of a feed", NODE("y", "Unpack", IN("x") FLOATS ATTR("num", "i: 2"))},
    {"a variable", NODE("y", "ReadVariableOp", IN("v") TYPE("dtype", FLOAT))},
    {"a variable just assigned", NODE("y", "ReadVariableOp", IN("v") IN("^init") TYPE("dtype", FLOAT))},
};
// clang-format on

static void overwrite_ones(TF_Tensor *tensor) {
  float *elements = TF_TensorData(tensor);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
    assert_true(elements[i] == 1);
    elements[i] = -7;
  }
  TF_DeleteTensor(tensor);
}

static void a_fetch_is_the_callers_to_write_to(void **state) {
  TF_Graph *graph = import_with(ones, ((const row *)*state)->nodes);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Output fed = {TF_GraphOperationByName(graph, "x"), 0};
  TF_Output y = {TF_GraphOperationByName(graph, "y"), 0};
  for (int sessions = 0; sessions < 2; sessions++) {
    TF_Session *session = TF_NewSession(graph, options, test_status);
    test_run_target(session, graph, NULL, "init");
    TF_Tensor *x = test_fetch(session, graph, NULL, "large"), *twice[2];
    for (int runs = 0; runs < 3; runs++) {
      TF_SessionRun(session, NULL, &fed, &x, 1, (TF_Output[]){y, y}, twice, runs ? 2 : 1, NULL, 0,
                    NULL, test_status);
      assert_ok(test_status);
      overwrite_ones(twice[0]);
      if (runs) overwrite_ones(twice[1]);
    }
    overwrite_ones(x);
    TF_DeleteSession(session, test_status);
  }
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
}

static void a_fetched_list_does_not_keep_the_callers_bytes(void **state UNUSED) {
#define ITEMS TYPE("element_dtype", FLOAT)
  TF_Graph *graph = import_with(
      ones, FEED("list", VARIANT) NODE("made", "TensorListFromTensor",
                                       IN("x") IN("flat") ITEMS TYPE("shape_type", INT32))
                NODE("y", "TensorListStack", IN("list") IN("flat") ITEMS));
  TF_Session *session = test_session(graph);
  TF_Tensor *x = test_fetch(session, graph, NULL, "large"), *y;
  TF_Tensor *list = test_fetch(session, graph, x, "made");
  overwrite_ones(x);
  TF_SessionRun(session, NULL, &(TF_Output){TF_GraphOperationByName(graph, "list"), 0}, &list, 1,
                &(TF_Output){TF_GraphOperationByName(graph, "y"), 0}, &y, 1, NULL, 0, NULL,
                test_status);
  assert_ok(test_status);
  overwrite_ones(y);
  TF_DeleteTensor(list);
  TF_DeleteSession(session, test_status);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_fetched_list_does_not_keep_the_callers_bytes)};
  return cmocka_run_group_tests(tests, NULL, NULL) +
         test_run_rows(need_rows, only_a_run_that_needs_it_fails) +
         test_run_rows(fetch_rows, a_fetch_is_the_callers_to_write_to);
}
