/* Calling a function that is wrong or damaged. */
#include "proto/model.pb-c.h"
#include "proto/wire.h"
#include "tests/graph/call/calling.h"
#include "tests/support/messages.h"

#define BRANCH(condition, dtype)                                            \
  INNER("if", "If",                                                         \
        IN(condition) IN("x") TYPE("Tcond", dtype) TYPES("Tin", "DT_FLOAT") \
            TYPES("Tout", "DT_FLOAT") FUNC("then_branch", "same") FUNC("else_branch", "same"))

static const struct flaw_row {
  const char *name, *library;
  TF_Code code;
  const char *phrases[3];
} flaws[] = {
    {"every node that cannot run is listed",
     LIBRARY(FLOAT_FUNCTION("g", "x", INNER("inner", "Erf", IN("x") TYPE("T", INT32)))
                 FLOAT_FUNCTION("f", "c:y:0",
                                INNER("c", "g", IN("x")) INNER("typo", "Mull", IN("x"))
                                    INNER("far", "Neg", IN("x") ON("/gpu:3") FLOATS))),
     TF_NOT_FOUND,
     {"'inner' in function 'g'", "'typo' in function 'f': no op named 'Mull'", "3 nodes"}},
    {"an input of another type",
     LIBRARY(FLOAT_FUNCTION("f", "x", INNER("n", "Neg", IN("x") TYPE("T", INT32)))),
     TF_INVALID_ARGUMENT,
     {"'n'", "must be int32, but is float"}},
    {"a result of another type",
     LIBRARY(FUNCTION("f", FLOAT, INT32, "x", "")),
     TF_INVALID_ARGUMENT,
     {"result 'y'", "declared as int32"}},
    {"a call whose types are not its function's",
     LIBRARY(FUNCTION("g", INT32, FLOAT, "c:output:0", INNER("c", "Const", NUMBER(1)))
                 FLOAT_FUNCTION(
                     "f", "c:output:0",
                     INNER("c", "PartitionedCall", IN("x") CALL("g", "DT_FLOAT", "DT_FLOAT")))),
     TF_INVALID_ARGUMENT,
     {"argument 0 of function 'g' is int32"}},
    {"a cycle",
     LIBRARY(FLOAT_FUNCTION("f", "n:y:0", INNER("n", "Neg", IN("n:y:0") FLOATS))),
     TF_INVALID_ARGUMENT,
     {"cycle"}},
    {"a constant of another type",
     LIBRARY(FLOAT_FUNCTION(
         "f", "c:output:0",
         INNER("c", "Const", TYPE("dtype", FLOAT) ATTR("value", "tensor { dtype: DT_INT8 }")))),
     TF_INVALID_ARGUMENT,
     {"'c' in function 'f'", "int8"}},
    {"an output of an argument",
     LIBRARY(FLOAT_FUNCTION("f", "x:y:0", "")),
     TF_INVALID_ARGUMENT,
     {"result 'y'", "'x:y:0' names an output"}},
    {"a condition that is no real number",
     LIBRARY(FLOAT_FUNCTION("same", "x", "") FLOAT_FUNCTION(
         "f", "if:output:0",
         INNER("c", "Const", SCALAR_VALUE(COMPLEX64, "")) BRANCH("c:output:0", COMPLEX64))),
     TF_INVALID_ARGUMENT,
     {"node 'if'", "complex64 is neither true nor false"}},
    {"too few arguments",
     LIBRARY("function { signature { name: 'f' } }"),
     TF_INVALID_ARGUMENT,
     {"takes 0 arguments, but was given 1"}},
};

static void a_flaw_is_named(void **state) {
  const struct flaw_row *row = *state;
  set_up(NULL);
  test_add_functions(ctx, row->library);
  assert_null(test_try(call_op("f", 1)));
  tear_down(NULL);
  assert_status(test_status, row->code, row->phrases[0], row->phrases[1], row->phrases[2]);
}

#define MATRIX(value) \
  SCALAR_VALUE(FLOAT, "float_val: " #value " tensor_shape { dim { size: 1 } dim { size: 1 } }")

/* Adds the functions of a GraphDef, and calls "f" unless one is refused. */
static TF_Tensor *add_and_call(const TF_Buffer *graph_def) {
  TFE_Context *own = test_context(1);
  TFE_TensorHandle *x = test_handle(TF_FLOAT, DIMS(1, 1), &(float){3}), *y = NULL;
  proto_reader rest = wire_get(wire_of(graph_def->data, graph_def->length), WIRE_GRAPH_LIBRARY);
  for (proto_reader function;
       TF_GetCode(test_status) == TF_OK && wire_next(&rest, WIRE_LIBRARY_FUNCTION, &function);)
    TFE_ContextAddFunctionDef(own, wire_chars(function), wire_length(function), test_status);
  TFE_Op *op = TF_GetCode(test_status) == TF_OK ? TFE_NewOp(own, "f", test_status) : NULL;
  if (op) TFE_OpAddInput(op, x, test_status);
  if (op) TFE_Execute(op, &y, &(int){1}, test_status);
  TF_Tensor *result = y ? TFE_TensorHandleResolve(y, test_status) : NULL;
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(y);
  TFE_DeleteContext(own);
  return result;
}

static void a_damaged_function_runs_or_is_refused(void **state UNUSED) {
  /* Without the loop, which a changed number could make endless. */
  TF_Buffer *sound =
      test_message(&pb__graph_def__descriptor,
                   LIBRARY(FUNCTION("g", FLOAT, FLOAT, "r:activations:0",
                                    INNER("c", "Const", MATRIX(2))
                                        INNER("m", "MatMul", IN("x") IN("c:output:0") FLOATS)
                                            INNER("r", "Relu", IN("m:product:0") IN("^c") FLOATS))
                               FUNCTION("f", FLOAT, FLOAT, "p:output:0",
                                        INNER("d", "g", IN("x") ON("/cpu:0"))
                                            INNER("p", "PartitionedCall",
                                                  IN("d:y:0") CALL("g", "DT_FLOAT", "DT_FLOAT")))));
  uint64_t seed = 1;
  int runs = 0;
  for (int i = 0; i < 3000; i++) {
    TF_Buffer *damaged = test_mutate(sound, &seed);
    TF_Tensor *y = add_and_call(damaged);
    assert_int_equal(y != NULL, TF_GetCode(test_status) == TF_OK);
    runs += y != NULL;
    TF_DeleteTensor(y);
    TF_DeleteBuffer(damaged);
  }
  TF_DeleteBuffer(sound);
  assert_in_range(runs, 1, 2000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_damaged_function_runs_or_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL) + test_run_rows(flaws, a_flaw_is_named);
}
