/* What a comparison with TensorFlow cannot show of the random ops. */
#include <string.h>
#include <sys/mman.h>

#include "ops/random/philox.h"
#include "tests/support/heap.h"
#include "tests/support/numbers.h"
#include "tests/support/process.h"
#include "tests/support/running.h"

enum { DRAWN = 4 };

static TFE_Context *ctx;

static void add(TFE_Op *op, TFE_TensorHandle *input) {
  TFE_OpAddInput(op, input, test_status);
  TFE_DeleteTensorHandle(input);
}

static TF_Tensor *take_tensor(TFE_TensorHandle *handle) {
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, test_status);
  TFE_DeleteTensorHandle(handle);
  return tensor;
}

static bool take_same(TF_Tensor *a, TF_Tensor *b) {
  assert_int_equal(TF_TensorByteSize(a), TF_TensorByteSize(b));
  bool are_same = memcmp(TF_TensorData(a), TF_TensorData(b), TF_TensorByteSize(a)) == 0;
  TF_DeleteTensor(a);
  TF_DeleteTensor(b);
  return are_same;
}

/* Shared with the children of forks. Each draw takes the next row. */
static struct {
  int count;
  double rows[6][DRAWN];
} * draws;

static void draw_unseeded(void) {
  TFE_Op *op = test_op(ctx, "RandomUniform");
  add(op, test_handle(TF_INT32, DIMS(1), &(int32_t){DRAWN}));
  TFE_OpSetAttrType(op, "dtype", TF_DOUBLE);
  TF_Tensor *numbers = take_tensor(test_run(op));
  memcpy(draws->rows[draws->count++], TF_TensorData(numbers), sizeof *draws->rows);
  TF_DeleteTensor(numbers);
}

static void unseeded_numbers_differ_between_runs_and_processes(void **state UNUSED) {
  draws = mmap(NULL, sizeof *draws, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  assert_true(draws != MAP_FAILED);
  for (int i = 0; i < 2; i++) { /* before this process has a seed, and after */
    test_in_child(draw_unseeded);
    test_in_child(draw_unseeded);
    draw_unseeded();
  }
  assert_int_equal(draws->count, COUNT_OF(draws->rows));
  for (int i = 0; i < draws->count; i++)
    for (int k = 0; k < i; k++)
      assert_memory_not_equal(draws->rows[i], draws->rows[k], sizeof *draws->rows);
  munmap(draws, sizeof *draws);
}

#define SIZE NODE("size", "Const", SCALAR_VALUE(INT32, "int_val: 8 tensor_shape { " DIM(1) "}"))
#define UNIFORM(name, seed)   \
  NODE(name, "RandomUniform", \
       IN("size") TYPE("T", INT32) TYPE("dtype", FLOAT) ATTR("seed", "i: " #seed))
#define DIFFERENCE NODE("difference", "Sub", IN("a") IN("b") FLOATS)

static void a_graph_neither_folds_nor_merges_them(void **state UNUSED) {
  TF_Graph *graph = test_import(SIZE UNIFORM("a", 0) UNIFORM("b", 0) DIFFERENCE);
  TF_Session *session = test_session(graph);
  TF_Tensor *first = test_fetch(session, graph, NULL, "difference");
  assert_ok(test_status);
  assert_false(take_same(first, test_fetch(session, graph, NULL, "difference")));
  assert_false(take_same(test_fetch(session, graph, NULL, "difference"),
                         test_tensor(TF_FLOAT, DIMS(8), NULL)));
  TF_DeleteSession(session, test_status);
}

static void each_seeded_node_has_its_own_stream(void **state UNUSED) {
  TF_Graph *graph = test_import(SIZE UNIFORM("a", 1) UNIFORM("b", 1));
  TF_Session *session = test_session(graph);
  TF_Tensor *first = test_fetch(session, graph, NULL, "a");
  TF_Tensor *second = test_fetch(session, graph, NULL, "a");
  assert_memory_not_equal(TF_TensorData(first), TF_TensorData(second), TF_TensorByteSize(first));
  assert_true(take_same(first, test_fetch(session, graph, NULL, "b")));
  assert_true(take_same(second, test_fetch(session, graph, NULL, "b")));
  TF_DeleteSession(session, test_status);
}

static TFE_Op *multinomial(TFE_Context *where) {
  TFE_Op *op = test_op(where, "StatelessMultinomial");
  add(op, test_handle(TF_FLOAT, DIMS(1001, 7), NULL));
  add(op, test_handle(TF_INT32, SCALAR, &(int32_t){3}));
  add(op, test_handle(TF_INT32, DIMS(2), (int32_t[]){1, 2}));
  return op;
}

static void samples_do_not_depend_on_the_threads(void **state UNUSED) {
  assert_true(take_same(take_tensor(test_run(multinomial(numbers_context(1)))),
                        take_tensor(test_run(multinomial(numbers_context(3))))));
}

static TFE_Op *make_multinomial(const void *arg UNUSED) { return multinomial(ctx); }

static TFE_Op *make_shuffle(const void *arg UNUSED) {
  TFE_Op *op = test_op(ctx, "RandomShuffle");
  add(op, test_handle(TF_STRING, DIMS(3), (const char *[]){"a", "b", "c"}));
  TFE_OpSetAttrInt(op, "seed", 1);
  return op;
}

static void they_survive_a_lack_of_memory(void **state UNUSED) {
  assert_true(test_fail_each_allocation_of_op(make_multinomial, NULL) > 0);
  assert_true(test_fail_each_allocation_of_op(make_shuffle, NULL) > 0);
}

static void without_random123_a_check_names_the_package(void **state UNUSED) {
  assert_status(test_can_run("RandomShuffle", TF_FLOAT, "CPU"), TF_NOT_FOUND, "librandom123-dev");
}

int main(void) {
  test_heap_install();
  if (philox_require(NULL, NULL) != TF_OK) {
    const struct CMUnitTest only[] = {
        cmocka_unit_test(without_random123_a_check_names_the_package)};
    return cmocka_run_group_tests(only, NULL, NULL);
  }
  ctx = test_context(1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(unseeded_numbers_differ_between_runs_and_processes),
      cmocka_unit_test(a_graph_neither_folds_nor_merges_them),
      cmocka_unit_test(each_seeded_node_has_its_own_stream),
      cmocka_unit_test(they_survive_a_lack_of_memory),
      cmocka_unit_test(samples_do_not_depend_on_the_threads),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
