/* A session treats the variables that a run only reads as constants, and nobody can tell. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/support/heap.h"
#include "tests/support/running.h"

#define OF_FLOATS TYPE("dtype", FLOAT)
#define ARGUMENTS \
  "input_arg { name: 'v' type: DT_RESOURCE } input_arg { name: 'x' type: DT_FLOAT } "
#define BRANCH(name, result, rest)                                                     \
  "function { signature { name: '" name "' " ARGUMENTS                                 \
  "output_arg { name: 'y' type: DT_FLOAT } is_stateful: true } ret { key: 'y' value: " \
  "'" result "' }\n" rest "}\n"
#define PASSES(function) CALL(function, "DT_RESOURCE, DT_FLOAT", "DT_FLOAT")
#define CHOOSES(function)       \
  IN("yes")                     \
  IN("v")                       \
  IN("x")                       \
  TYPE("Tcond", BOOL)           \
  FUNC("then_branch", function) \
  FUNC("else_branch", function) TYPES("Tin", "DT_RESOURCE, DT_FLOAT") TYPES("Tout", "DT_FLOAT")

// clang-format off
/* Every way to read computes x * v, and every way to write sets v to x. */
static const char model[] =
    FEED("x", FLOAT)
    NODE("yes", "Const", SCALAR_VALUE(BOOL, "bool_val: true"))
    NODE("v", "VarHandleOp", OF_FLOATS ATTR("shape", "shape { unknown_rank: true }") ATTR("shared_name", "s: 'v'"))
    NODE("alias", "VarHandleOp", OF_FLOATS ATTR("shape", "shape { unknown_rank: true }") ATTR("shared_name", "s: 'v'"))
    NODE("value", "ReadVariableOp", IN("v") OF_FLOATS)

    NODE("read", "Mul", IN("x") IN("value") FLOATS)
    NODE("read_in_call", "StatefulPartitionedCall", IN("v") IN("x") PASSES("reads"))
    NODE("read_in_branch", "If", CHOOSES("reads"))

    NODE("write", "AssignVariableOp", IN("v") IN("x") OF_FLOATS)
    NODE("write_alias", "AssignVariableOp", IN("alias") IN("x") OF_FLOATS)
    NODE("forwarded", "Identity", IN("v") TYPE("T", RESOURCE))
    NODE("write_forwarded", "AssignVariableOp", IN("forwarded") IN("x") OF_FLOATS)
    NODE("change", "Sub", IN("x") IN("value") FLOATS)
    NODE("write_in_place", "AssignAddVariableOp", IN("v") IN("change") OF_FLOATS)
    NODE("write_in_call", "StatefulPartitionedCall", IN("v") IN("x") PASSES("writes"))
    NODE("write_in_branch", "If", CHOOSES("writes"))

    NODE("after_write", "ReadVariableOp", IN("v") IN("^write_alias") OF_FLOATS)
    NODE("after_call", "ReadVariableOp", IN("v") IN("^write_in_call") OF_FLOATS)
    NODE("after_branch", "If", CHOOSES("reads") IN("^write_in_branch"))

    NODE("product", "MatMul", IN("x") IN("value") FLOATS)
    NODE("layer", "Relu", IN("product") FLOATS)

    NODE("one", "Const", SCALAR_VALUE(INT32, "int_val: 1"))
    NODE("row", "ResourceGather", IN("v") IN("one") OF_FLOATS TYPE("Tindices", INT32))
    NODE("row_size", "Size", IN("row") FLOATS)
    NODE("row_after_write", "ResourceGather", IN("v") IN("one") IN("^write") OF_FLOATS TYPE("Tindices", INT32))
    LIBRARY(
        BRANCH("reads", "product:z:0",
               INNER("value", "ReadVariableOp", IN("v") OF_FLOATS)
               INNER("product", "Mul", IN("x") IN("value:value:0") FLOATS))
        BRANCH("writes", "x", INNER("write", "AssignVariableOp", IN("v") IN("x") OF_FLOATS)));
// clang-format on

static const char *const readers[] = {"read", "read_in_call", "read_in_branch"};
static const char *const writers[] = {"write",          "write_alias",   "write_forwarded",
                                      "write_in_place", "write_in_call", "write_in_branch"};

static TF_Graph *graph;
static TF_Session *session;

static void write_with(const char *writer, float value) {
  TF_Tensor *x = test_tensor(TF_FLOAT, SCALAR, &value);
  test_run_target(session, graph, x, writer);
  TF_DeleteTensor(x);
}

static int set_up(void **state UNUSED) {
  session = test_session(graph = test_import(model));
  write_with("write", 1);
  return 0;
}

static int tear_down(void **state UNUSED) {
  TF_DeleteSession(session, test_status);
  return 0;
}

/* Quiet spells of every length, so that writes meet the variable both frozen and not. */
static void the_next_run_sees_an_assignment(void **state UNUSED) {
  uint64_t seed = 1;
  for (int value = 2; value < 100; value++) {
    write_with(writers[test_random(&seed, COUNT_OF(writers))], (float)value);
    for (uint64_t runs = 1 << test_random(&seed, 9); runs--;) {
      const char *reader = readers[test_random(&seed, COUNT_OF(readers))];
      assert_float_equal(test_fetch_float(session, graph, 2, reader), 2 * value, 0);
    }
  }
}

static void a_run_sees_its_own_assignment(void **state UNUSED) {
  assert_float_equal(test_fetch_float(session, graph, 1, "read"), 1, 0);
  assert_float_equal(test_fetch_float(session, graph, 2, "after_write"), 2, 0);
  assert_float_equal(test_fetch_float(session, graph, 3, "after_call"), 3, 0);
  assert_float_equal(test_fetch_float(session, graph, 4, "after_branch"), 16, 0);
}

enum { SIDE = 128 }; /* large enough to be shared */

static TF_Tensor *square_of(float value) {
  TF_Tensor *square = test_tensor(TF_FLOAT, DIMS(SIDE, SIDE), NULL);
  for (int i = 0; i < SIDE * SIDE; i++) ((float *)TF_TensorData(square))[i] = value;
  return square;
}

static void settled_weights_are_fused_again(void **state UNUSED) {
  const char *kernels = test_watch_kernels(session);
  TF_Tensor *ones = square_of(1);
  for (int weight = 1; weight <= 3; weight++) {
    TF_Tensor *weights = square_of((float)weight);
    test_run_target(session, graph, weights, "write");
    TF_DeleteTensor(weights);
    for (int run = 0; run < 40; run++) {
      TF_Tensor *y = test_fetch(session, graph, ones, "layer");
      assert_float_equal(*(float *)TF_TensorData(y), SIDE * weight, 0);
      TF_DeleteTensor(y);
      if (weight == 1) assert_string_equal(kernels, "MatMul+Relu ");
    }
    assert_string_equal(kernels, "MatMul+Relu ");
  }
  TF_DeleteTensor(ones);
}

static void assert_fetches(const char *node, TF_Tensor *x, const void *expected, size_t size) {
  TF_Tensor *y = test_fetch(session, graph, x, node);
  assert_ok(test_status);
  assert_int_equal(TF_TensorByteSize(y), size);
  assert_memory_equal(TF_TensorData(y), expected, size);
  TF_DeleteTensor(y);
}

static void a_gather_from_a_frozen_variable_has_a_certain_shape(void **state UNUSED) {
  const float values[] = {1, 2, 3, 4, 5, 6};
  TF_Tensor *wide = test_tensor(TF_FLOAT, DIMS(2, 3), values);
  TF_Tensor *tall = test_tensor(TF_FLOAT, DIMS(3, 2), values);
  const char *kernels = test_watch_kernels(session);
  test_run_target(session, graph, wide, "write");
  assert_fetches("row_size", NULL, &(int32_t){3}, sizeof(int32_t));
  assert_string_equal(kernels, "");
  assert_fetches("row", NULL, values + 3, 3 * sizeof(float));
  assert_fetches("row_after_write", tall, values + 2, 2 * sizeof(float));
  assert_fetches("row_size", NULL, &(int32_t){2}, sizeof(int32_t));
  assert_fetches("row", NULL, values + 2, 2 * sizeof(float));
  TF_DeleteTensor(wide);
  TF_DeleteTensor(tall);
}

/* The first run of `layer` leaves the variable only its packed weights. */
static void a_packed_variable_serves_every_other_use(void **state UNUSED) {
  static const char *const uses[] = {"value", "row", "product", "read_in_call", "write_in_place"};
  TF_Tensor *weights = square_of(0), *identity = square_of(0), *ones = square_of(1);
  float *elements = TF_TensorData(weights);
  for (int i = 0; i < SIDE * SIDE; i++) elements[i] = (float)i;
  for (int i = 0; i < SIDE * SIDE; i += SIDE + 1) ((float *)TF_TensorData(identity))[i] = 1;
  for (size_t i = 0; i < COUNT_OF(uses); i++) {
    tear_down(NULL);
    set_up(NULL);
    test_run_target(session, graph, weights, "write");
    long before = test_heap_in_use().bytes;
    assert_fetches("layer", identity, elements, sizeof(float[SIDE][SIDE]));
    assert_in_range(test_heap_in_use().bytes, 0, before + sizeof(float[SIDE][SIDE]) / 2);
    const float *expected = elements;
    if (strcmp(uses[i], "row") == 0) {
      assert_fetches("row", NULL, elements + SIDE, sizeof(float[SIDE]));
    } else if (strcmp(uses[i], "write_in_place") == 0) {
      test_run_target(session, graph, ones, uses[i]);
      expected = TF_TensorData(ones);
    } else {
      assert_fetches(uses[i], strcmp(uses[i], "product") == 0 ? identity : ones, elements,
                     sizeof(float[SIDE][SIDE]));
    }
    assert_fetches("layer", identity, expected, sizeof(float[SIDE][SIDE]));
  }
  TF_DeleteTensor(weights);
  TF_DeleteTensor(identity);
  TF_DeleteTensor(ones);
}

static void a_variable_does_not_keep_the_callers_bytes(void **state UNUSED) {
  for (size_t i = 0; i < COUNT_OF(writers); i++) {
    TF_Tensor *x = test_tensor(TF_FLOAT, SCALAR, &(float){5});
    test_run_target(session, graph, x, writers[i]);
    *(float *)TF_TensorData(x) = -1;
    assert_float_equal(test_fetch_float(session, graph, 1, "read"), 5, 0);
    TF_DeleteTensor(x);
  }
}

static atomic_int assigned, stale_reads;
static atomic_bool is_over;

static void *keep_reading(void *reader) {
  TF_Status *status = TF_NewStatus();
  TF_Tensor *one = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float)), *y;
  *(float *)TF_TensorData(one) = 1;
  TF_Output x = {TF_GraphOperationByName(graph, "x"), 0};
  TF_Output fetch = {TF_GraphOperationByName(graph, reader), 0};
  while (!is_over) {
    float least = (float)assigned;
    TF_SessionRun(session, NULL, &x, &one, 1, &fetch, &y, 1, NULL, 0, NULL, status);
    stale_reads += !y || *(float *)TF_TensorData(y) < least;
    TF_DeleteTensor(y);
  }
  TF_DeleteTensor(one);
  TF_DeleteStatus(status);
  return NULL;
}

static void other_threads_see_an_assignment(void **state UNUSED) {
  pthread_t threads[COUNT_OF(readers)];
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, keep_reading, (void *)readers[i]), 0);
  for (int value = 2; value < 60; value++) {
    write_with(writers[value % COUNT_OF(writers)], (float)value);
    assigned = value;
    for (int run = 0; run < 5 * value; run++) test_fetch_float(session, graph, 1, "read");
  }
  is_over = true;
  for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  assert_int_equal(stale_reads, 0);
}

#define IN_NEW_SESSION(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      IN_NEW_SESSION(the_next_run_sees_an_assignment),
      IN_NEW_SESSION(a_run_sees_its_own_assignment),
      IN_NEW_SESSION(settled_weights_are_fused_again),
      IN_NEW_SESSION(a_gather_from_a_frozen_variable_has_a_certain_shape),
      IN_NEW_SESSION(a_packed_variable_serves_every_other_use),
      IN_NEW_SESSION(a_variable_does_not_keep_the_callers_bytes),
      IN_NEW_SESSION(other_threads_see_an_assignment),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
