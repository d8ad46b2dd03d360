/* Folding leaves a large output to the run, and does not compute it to find that out. */
#include <stdio.h>

#include "tests/support/heap.h"
#include "tests/support/running.h"

enum { MEGABYTE = 1 << 20 };

#define INTS(name, shape, values) \
  NODE(name, "Const", SCALAR_VALUE(INT32, "tensor_shape { " shape " } int_val: [" values "]"))

static const char constants[] = FEED("x", FLOAT) ONES("one", "") ONES("cell", DIM(1) DIM(1))
    ONES("row", DIM(1) DIM(1024)) ONES("column", DIM(1024) DIM(1)) INTS("zero", "", "0")
        INTS("step", "", "1") INTS("side", "", "1024") INTS("area", "", "1048576")
            INTS("zeros", DIM(1024), "0") INTS("sides", DIM(2), "1024, 1024")
                INTS("margins", DIM(2) DIM(2), "0, 1023, 0, 1023")
                    INTS("small", DIM(2), "512, 512");

static const struct row {
  const char *op, *rest;
} rows[] = {
    {"Fill", IN("sides") IN("one") FLOATS},
    {"Tile", IN("cell") IN("sides") FLOATS},
    {"BroadcastTo", IN("one") IN("sides") FLOATS},
    {"Pad", IN("cell") IN("margins") FLOATS},
    {"Range", IN("zero") IN("area") IN("step")},
    {"OneHot", IN("zeros") IN("side") IN("one") IN("one") FLOATS TYPE("TI", INT32)},
    {"GatherV2", IN("row") IN("zeros") IN("zero") TYPE("Tparams", FLOAT) TYPE("Tindices", INT32)
                     TYPE("Taxis", INT32)},
    {"AddV2", IN("column") IN("row") FLOATS},
    {"MatMul", IN("column") IN("row") FLOATS},
    {"Einsum", IN("column") IN("row") FLOATS ATTR("N", "i: 2") ATTR("equation", "s: 'ij,jk->ik'")},
};

static TF_Graph *import_with(const char *op, const char *rest) {
  char source[sizeof constants + 512];
  (void)snprintf(source, sizeof source, "%s" NODE("y", "%s", "%s" IN("^x")), constants, op, rest);
  return test_import(source);
}

/* The program is made, but its run ends at the placeholder that "y" waits for. */
static size_t largest_block_to_prepare(TF_Session *session, TF_Graph *graph) {
  test_heap_take_largest();
  assert_null(test_fetch(session, graph, NULL, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "must be fed");
  return test_heap_take_largest();
}

static void a_large_output_waits_for_the_run(void **state) {
  const struct row *row = *state;
  TF_Graph *graph = import_with(row->op, row->rest);
  TF_Session *session = test_session(graph);
  assert_in_range(largest_block_to_prepare(session, graph), 1, MEGABYTE - 1);
  TF_Tensor *x = test_tensor(TF_FLOAT, SCALAR, NULL), *y = test_fetch(session, graph, x, "y");
  TF_DeleteTensor(x);
  assert_int_equal(TF_TensorByteSize(y), 4 * MEGABYTE);
  TF_DeleteTensor(y);
  TF_DeleteSession(session, test_status);
}

static void a_megabyte_is_folded(void **state UNUSED) {
  TF_Graph *graph = import_with("Fill", IN("small") IN("one") FLOATS);
  TF_Session *session = test_session(graph);
  assert_true(largest_block_to_prepare(session, graph) >= MEGABYTE);
  TF_DeleteSession(session, test_status);
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_megabyte_is_folded)};
  return cmocka_run_group_tests(tests, NULL, NULL) +
         test_run_rows(rows, a_large_output_waits_for_the_run);
}
