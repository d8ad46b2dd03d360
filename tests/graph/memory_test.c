/* A session's memory depends on the model, and not on how it was written or is asked. */
#include <stdio.h>

#include "core/text.h"
#include "tests/support/heap.h"
#include "tests/support/running.h"

enum { MEGABYTE = 1 << 20 };

/* Peak memory and the order of nodes */

enum { BRANCHES = 24, STAGES = 3, SIDE = 512 }; /* a square of floats is a megabyte */

/* A branch makes two large tensors and then a small one. Half of them start from no feed. */
static void add_stage(text *nodes, const char *keyword, int branch, int stage) {
  bool is_inner = strcmp(keyword, "node_def") == 0;
  text_format(nodes, "%s { name: 'n%d_%d' " FLOATS, keyword, branch, stage);
  if (stage == 0 && branch % 2)
    text_format(nodes, "op: 'Mul' input: 'x' input: 'k%d%s'", branch, is_inner ? ":output:0" : "");
  if (stage == 0 && branch % 2 == 0)
    text_format(nodes, "op: 'Fill' input: 'sides%s' input: 'k%d%s'", is_inner ? ":output:0" : "",
                branch, is_inner ? ":output:0" : "");
  if (stage == 1)
    text_format(nodes, "op: 'Softmax' input: 'n%d_0%s'", branch,
                !is_inner    ? ""
                : branch % 2 ? ":z:0"
                             : ":output:0");
  if (stage == 2)
    text_format(nodes, "op: 'L2Loss' input: 'n%d_1%s'", branch, is_inner ? ":softmax:0" : "");
  text_format(nodes, " }\n");
}

/* Seed 0 adds the nodes layer by layer, and the others in an order of their own. */
static void add_branches(text *nodes, const char *keyword, uint64_t seed) {
  text_format(nodes, "%s { name: 'sides' op: 'Const' %s }", keyword,
              SCALAR_VALUE(INT32, "tensor_shape { " DIM(2) " } int_val: [1024, 512]"));
  for (int i = 0; i < BRANCHES; i++)
    text_format(nodes, "%s { name: 'k%d' op: 'Const' " SCALAR_VALUE(FLOAT, "float_val: %d") " }",
                keyword, i, i + 2);
  bool is_random = seed;
  int added[BRANCHES] = {0};
  for (int count = 0; count < BRANCHES * STAGES;) {
    int branch = is_random ? (int)test_random(&seed, BRANCHES) : count % BRANCHES;
    if (added[branch] == STAGES) continue;
    add_stage(nodes, keyword, branch, added[branch]++);
    count++;
  }
  text_format(nodes, "%s { name: 'sum' op: 'AddN' " FLOATS ATTR("N", "i: %d"), keyword, BRANCHES);
  for (int i = 0; i < BRANCHES; i++)
    text_format(nodes, "input: 'n%d_2%s' ", i, strcmp(keyword, "node") ? ":output:0" : "");
  text_format(nodes, "}\n");
}

static void note_peak(void *peak, const char *node UNUSED, const char *op UNUSED,
                      const char *device UNUSED, uint64_t nanoseconds UNUSED) {
  long bytes = test_heap_in_use().bytes;
  if (bytes > *(long *)peak) *(long *)peak = bytes;
}

static void assert_small_peak(const char *source) {
  TF_Graph *graph = test_import(source);
  TF_Session *session = test_session(graph);
  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(SIDE, SIDE), NULL);
  long before = test_heap_in_use().bytes, peak = 0;
  opyard_session_set_timing_handler(session, note_peak, &peak);
  TF_DeleteTensor(test_fetch(session, graph, x, "sum"));
  assert_ok(test_status);
  assert_in_range(peak - before, MEGABYTE, 6 * MEGABYTE);
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

static void the_order_of_nodes_does_not_matter(void **state UNUSED) {
  for (uint64_t seed = 0; seed < 4; seed++) {
    text outer = {0}, inner = {0}, called = {0};
    text_format(&outer, FEED("x", FLOAT));
    add_branches(&outer, "node", seed);
    assert_small_peak(outer.data);
    add_branches(&inner, "node_def", seed);
    text_format(&called,
                FEED("x", FLOAT) NODE("sum", "f", IN("x"))
                    LIBRARY(FUNCTION("f", FLOAT, FLOAT, "sum:sum:0", "%s")),
                inner.data);
    assert_small_peak(called.data);
    text_destroy(&outer);
    text_destroy(&inner);
    text_destroy(&called);
  }
}

/* Sets of fetches. Each row makes "w", a megabyte of weights. */

#define SQUARE DIM(512) DIM(512)
#define VARIABLE                                                                       \
  NODE("v", "VarHandleOp", TYPE("dtype", FLOAT) ATTR("shape", "shape { " SQUARE " }")) \
  NODE("init", "AssignVariableOp", IN("v") IN("ones") TYPE("dtype", FLOAT))
#define NO_INIT NODE("init", "NoOp", "")

static const struct weights_row {
  const char *name, *nodes;
} weights_rows[] = {
    {"a constant", NO_INIT NODE("w", "Identity", IN("ones") FLOATS)},
    {"a folded constant", NO_INIT NODE("w", "Sin", IN("ones") FLOATS)},
    {"a variable", VARIABLE NODE("w", "ReadVariableOp", IN("v") TYPE("dtype", FLOAT))},
    {"a folded variable", VARIABLE NODE("read", "ReadVariableOp", IN("v") TYPE("dtype", FLOAT))
                              NODE("w", "Sin", IN("read") FLOATS)},
};

static void sets_of_fetches_share_their_weights(void **state) {
  enum { HEADS = 4 };
  static const char *const heads[HEADS] = {"product", "Relu", "Tanh", "Neg"};
  text source = {0};
  text_format(&source, FEED("x", FLOAT) ONES("ones", SQUARE) "%s",
              ((const struct weights_row *)*state)->nodes);
  text_format(&source, NODE("product", "MatMul", IN("x") IN("w") FLOATS));
  for (int i = 1; i < HEADS; i++)
    text_format(&source, NODE("%s", "%s", IN("product") FLOATS), heads[i], heads[i]);
  TF_Graph *graph = test_import(source.data);
  text_destroy(&source);
  TF_Session *session = test_session(graph);
  test_run_target(session, graph, NULL, "init");

  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(16, SIDE), NULL), *results[HEADS];
  TF_Output fed = {TF_GraphOperationByName(graph, "x"), 0}, fetches[HEADS];
  long after_first = 0;
  for (int set = 1; set < 1 << HEADS; set++) {
    int count = 0;
    for (int i = 0; i < HEADS; i++)
      if (set >> i & 1) fetches[count++] = (TF_Output){TF_GraphOperationByName(graph, heads[i]), 0};
    TF_SessionRun(session, NULL, &fed, &x, 1, fetches, results, count, NULL, 0, NULL, test_status);
    assert_ok(test_status);
    while (count) TF_DeleteTensor(results[--count]);
    if (set == 1) after_first = test_heap_in_use().bytes;
  }
  assert_in_range(test_heap_in_use().bytes - after_first, 0, MEGABYTE - 1);
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {cmocka_unit_test(the_order_of_nodes_does_not_matter)};
  return cmocka_run_group_tests(tests, NULL, NULL) +
         test_run_rows(weights_rows, sets_of_fetches_share_their_weights);
}
