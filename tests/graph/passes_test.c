/* Each pass does its job, and leaves the results of the unoptimized run. */
#include <math.h>
#include <stdlib.h>

#include "tests/support/network.h"

static void skip_passes(const char *names) { setenv("OPYARD_SKIP_PASSES", names, 1); }

/* Which kernels run */

static const char dense[] = FEED("x", FLOAT) ONES("w", DIM(2) DIM(2)) ONES("b", DIM(2))
    NODE("w2", "Identity", IN("w") FLOATS) NODE("scale", "Exp", IN("b") FLOATS) NODE(
        "m", "MatMul", IN("x") IN("w2") FLOATS) NODE("scaled", "Mul", IN("m") IN("scale") FLOATS)
        NODE("biased", "BiasAdd", IN("scaled") IN("b") FLOATS)
            NODE("active", "Relu", IN("biased") FLOATS) NODE("y", "f", IN("active"))
                LIBRARY(FUNCTION("f", FLOAT, FLOAT, "x", INNER("idle", "Sin", IN("x") FLOATS)));

static const struct kernels_row {
  const char *skipped, *kernels;
} kernel_rows[] = {
    {"", "MatMul+Mul+BiasAdd+Relu "},
    {"all", "Identity Exp MatMul Mul BiasAdd Relu "},
    {"fold, fuse", "MatMul Exp Mul+BiasAdd+Relu "},
    {"order,forward,fold,chain", "Identity Exp MatMul Mul BiasAdd Relu "},
    {"fuse,chain", "MatMul Mul BiasAdd Relu "},
};

static void assert_kernels(const char *graph_def, const char *wanted, float first) {
  TF_Graph *graph = test_import(graph_def);
  TF_Session *session = test_session(graph);
  const char *kernels = test_watch_kernels(session);
  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(1, 2), (float[]){1, 2});
  TF_Tensor *y = test_fetch(session, graph, x, "y");
  assert_ok(test_status);
  assert_string_equal(kernels, wanted);
  assert_float_equal(*(float *)TF_TensorData(y), first, 1e-5);
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteSession(session, test_status);
}

static void these_kernels_run(void **state) {
  const struct kernels_row *row = *state;
  skip_passes(row->skipped);
  assert_kernels(dense, row->kernels, 3 * expf(1) + 1);
}

/* The shapes prove that the bounds are scalars, which leaves the op nothing of its own to check. */
static void the_parts_of_an_op_are_fused(void **state UNUSED) {
  static const char clipped[] =
      NODE("x", "Placeholder", TYPE("dtype", FLOAT) ATTR("shape", "shape { " DIM(1) DIM(2) " }"))
          NODE("low", "Const", NUMBER(1.5)) NODE("high", "Const", NUMBER(4))
              NODE("within", "ClipByValue", IN("x") IN("low") IN("high") FLOATS)
                  NODE("y", "Neg", IN("within") FLOATS);
  skip_passes("");
  assert_kernels(clipped, "Minimum+Maximum+Neg ", -1.5F);
  skip_passes("decompose");
  assert_kernels(clipped, "ClipByValue Neg ", -1.5F);
}

static void an_unknown_pass_is_an_error(void **state UNUSED) {
  skip_passes("fold,fuze");
  TF_Graph *graph = test_import(NODE("y", "Const", NUMBER(1)));
  TF_Session *session = test_session(graph);
  assert_null(test_fetch(session, graph, NULL, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "'fuze'", "all, freeze");
  TF_DeleteSession(session, test_status);
}

static const void *seen[2];
static int seen_count;

static void note_bytes(void *state, TF_OpKernelContext *context) {
  TF_Tensor *input;
  TF_GetInput(context, 0, &input, NULL);
  seen[seen_count++ % 2] = TF_TensorData(input);
  TF_DeleteTensor(input);
  test_pass_through(state, context);
}

static void only_a_last_reader_writes_over_a_tensor(void **state UNUSED) {
  test_register_op("Peek", .inputs = {"x: float"}, .outputs = {"y: float"},
                   .shape_fn = TF_ShapeInferenceContextSetUnknownShape);
  test_register_kernel("Peek", .compute = note_bytes);
  for (int releases = 0; releases < 2; releases++) {
    skip_passes(releases ? "" : "release");
    TF_Graph *graph = test_import(FEED("x", FLOAT) NODE("a", "Neg", IN("x") FLOATS) NODE(
        "b", "Peek", IN("a")) NODE("c", "Square", IN("b") FLOATS) NODE("y", "Peek", IN("c")));
    TF_Session *session = test_session(graph);
    TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(5000), NULL);
    *(float *)TF_TensorData(x) = 3;
    TF_DeleteTensor(test_fetch(session, graph, x, "y"));
    assert_int_equal(seen[0] == seen[1], releases);
    assert_float_equal(*(float *)TF_TensorData(x), 3, 0);
    TF_DeleteTensor(x);
    TF_DeleteSession(session, test_status);
  }
}

/* Unusual cases. fusion_test.c has the usual ones. */

#define CONVOLUTION(weight)                                                                    \
  FEED("x", FLOAT)                                                                             \
  ONES("b", DIM(8))                                                                            \
  NODE("w", "Const",                                                                           \
       SCALAR_VALUE(FLOAT, "float_val: [" weight ", 0.5] tensor_shape { " DIM(3) DIM(3) DIM(8) \
                               DIM(8) " }"))                                                   \
  NODE("c", "Conv2D",                                                                          \
       IN("x") IN("w") FLOATS ATTR("strides", "list { i: [1, 1, 1, 1] }")                      \
           ATTR("padding", "s: 'SAME'"))                                                       \
  NODE("biased", "BiasAdd", IN("c") IN("b") FLOATS)                                            \
  NODE("sum", "AddV2", IN("biased") IN("x") FLOATS) NODE("y", "Relu", IN("sum") FLOATS)

#define PADDED(op)                                                                \
  FEED("x", FLOAT)                                                                \
  ONES("w", DIM(1) DIM(1) DIM(2) DIM(2))                                          \
  NODE("c", op,                                                                   \
       IN("x") IN("w") FLOATS ATTR("strides", "list { i: [1, 1, 1, 1] }")         \
           ATTR("padding", "s: 'EXPLICIT'")                                       \
               ATTR("explicit_paddings", "list { i: [0, 0, 1, 1, 0, 0, 0, 0] }")) \
  NODE("y", "Exp", IN("c") FLOATS)

static const struct unusual_row {
  const char *name, *graph;
  int64_t dims[4];
} unusual_rows[] = {
    {"a batch that is done in parts", CONVOLUTION("-2"), {6, 150, 150, 8}},
    {"padding under an infinite weight", CONVOLUTION("inf"), {1, 20, 20, 8}},
    {"an image that is all padding", PADDED("Conv2D"), {1, 0, 3, 2}},
    {"the same, depthwise", PADDED("DepthwiseConv2dNative"), {1, 0, 3, 2}},
    {"an empty batch", CONVOLUTION("-2"), {0, 20, 20, 8}},
    {"a period longer than a tile",
     FEED("x", FLOAT)
         NODE("p", "Const",
              SCALAR_VALUE(FLOAT, "float_val: [1, 2, 3] tensor_shape { " DIM(37) DIM(41) " }"))
             NODE("a", "Mul", IN("x") IN("p") FLOATS) NODE("y", "Sub", IN("p") IN("a") FLOATS),
     {5, 7, 37, 41}},
};

static void an_unusual_case_keeps_its_result(void **state) {
  const struct unusual_row *row = *state;
  TF_Tensor *x = network_input(1, row->dims, 4);
  skip_passes("all");
  TF_Tensor *wanted = network_evaluate(test_import(row->graph), 2, x, x);
  skip_passes("");
  assert_near(network_evaluate(test_import(row->graph), 2, x, x), wanted, 1e-5F);
  TF_DeleteTensor(wanted);
  TF_DeleteTensor(x);
}

static void errors_stay_errors(void **state UNUSED) {
  skip_passes("");
  TF_Graph *graph =
      test_import(FEED("x", FLOAT) ONES("b", DIM(1)) NODE("n", "Neg", IN("x") FLOATS) NODE(
          "y", "BiasAdd", IN("n") IN("b") FLOATS) NODE("zero", "Const", SCALAR_VALUE(INT32, ""))
                      NODE("q", "Div", IN("zero") IN("zero") TYPE("T", INT32)));
  TF_Session *session = test_session(graph);
  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(2, 2), NULL);
  assert_null(test_fetch(session, graph, x, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "BiasAdd");
  assert_null(test_fetch(session, graph, x, "q"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "node 'q'", "zero");
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

#define ANY_SHAPE ATTR("shape", "shape { unknown_rank: true }")
#define VARIABLE \
  NODE("v", "VarHandleOp", TYPE("dtype", FLOAT) ANY_SHAPE ATTR("shared_name", "s: 'v'"))
#define READ NODE("read", "ReadVariableOp", IN("v") TYPE("dtype", FLOAT))
#define ASSIGN NODE("set", "AssignVariableOp", IN("v") IN("x") IN("^awaited") TYPE("dtype", FLOAT))
/* If `awaited` were fused into `y`, it would run after the assignment. */
#define ASSIGNS_AFTER(awaited) \
  FEED("x", FLOAT)             \
  ONES("w", DIM(3) DIM(3))     \
  VARIABLE READ awaited ASSIGN NODE("y", "Relu", IN("awaited") IN("^set") FLOATS)

static void a_failure_stops_what_awaits_it(void **state UNUSED) {
  static const char *const graphs[] = {
      ASSIGNS_AFTER(NODE("awaited", "Mul", IN("x") IN("w") FLOATS)),
      ASSIGNS_AFTER(NODE("m", "MatMul", IN("x") IN("w") FLOATS)
                        NODE("awaited", "Identity", IN("m") FLOATS))};
  skip_passes("");
  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(2, 2), NULL);
  for (size_t i = 0; i < COUNT_OF(graphs); i++) {
    TF_Graph *graph = test_import(graphs[i]);
    TF_Session *session = test_session(graph);
    assert_null(test_fetch(session, graph, x, "y"));
    assert_status(test_status, TF_INVALID_ARGUMENT, "Mul");
    assert_null(test_fetch(session, graph, x, "read"));
    assert_status(test_status, TF_FAILED_PRECONDITION, "'read'");
    TF_DeleteSession(session, test_status);
  }
  TF_DeleteTensor(x);
}

/* Users' kernels. These stay registered, so this comes last. */

static void *read_value(TF_OpKernelConstruction *construction) {
  TF_Tensor *value;
  TF_OpKernelConstruction_GetAttrTensor(construction, "value", &value, NULL);
  return value;
}

static void output_value(void *value, TF_OpKernelContext *context) {
  TF_SetOutput(context, 0, value, NULL);
}

static void delete_value(void *value) { TF_DeleteTensor(value); }

static void no_pass_bypasses_a_users_kernel(void **state UNUSED) {
  skip_passes("");
  test_register_kernel("Exp", .priority = 1);
  assert_kernels(dense, "Exp MatMul+Mul+BiasAdd+Relu ", 4);
  test_register_kernel("BiasAdd", .priority = 1);
  assert_kernels(dense, "Exp MatMul+Mul BiasAdd Relu ", 3);
  test_register_kernel("MatMul", .priority = 1);
  test_register_kernel("Identity", .priority = 1);
  assert_kernels(dense, "Identity MatMul Exp Mul BiasAdd Relu ", 1);

  test_register_kernel("Const", .create = read_value, .compute = output_value,
                       .destroy = delete_value, .priority = 1);
  network big = network_new(1, 1);
  big.last = network_constant(&big, network_input(1, DIMS(5000)));
  TF_Tensor *value = network_input(1, DIMS(5000));
  assert_near(network_evaluate(network_end(&big), 2, NULL, NULL), value, 0);
  TF_DeleteTensor(value);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_parts_of_an_op_are_fused),
      cmocka_unit_test(an_unknown_pass_is_an_error),
      cmocka_unit_test(only_a_last_reader_writes_over_a_tensor),
      cmocka_unit_test(errors_stay_errors),
      cmocka_unit_test(a_failure_stops_what_awaits_it),
      cmocka_unit_test(no_pass_bypasses_a_users_kernel),
  };
  int failures = test_run_rows(kernel_rows, these_kernels_run);
  failures += test_run_rows(unusual_rows, an_unusual_case_keeps_its_result);
  return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
