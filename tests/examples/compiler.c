/* The delegate of examples/compiler gives what opyard's own kernels do. */
#include <float.h>
#include <math.h>
#include <opyard/kernel.h>
#include <opyard/plan.h>

#include "core/text.h"
#include "examples/compiler/delegate.h"
#include "tests/support/running.h"

enum { MOST_ENDS = 3, MOST_RANK = 4 };

/* A graph that is fed "x0", "x1" and so on, and gives "y0", "y1" and so on. */
typedef struct trial {
  text graph_def;
  TF_Tensor *inputs[MOST_ENDS];
  int input_count, output_count;
  double relative, absolute; /* the tolerances */
} trial;

static void add_input(trial *self, TF_Tensor *value, const int64_t *declared, int rank) {
  text_format(&self->graph_def, "node { name: 'x%d' op: 'Placeholder' " TYPE("dtype", FLOAT),
              self->input_count);
  text_format(&self->graph_def, "attr { key: 'shape' value { shape { %s",
              rank < 0 ? "unknown_rank: true" : "");
  for (int d = 0; d < rank; d++)
    text_format(&self->graph_def, "dim { size: %lld } ", (long long)declared[d]);
  text_add(&self->graph_def, "} } } }\n");
  self->inputs[self->input_count++] = value;
}

static TF_Tensor *random_tensor(const int64_t *dims, int rank, uint64_t *seed) {
  TF_Tensor *tensor = test_tensor(TF_FLOAT, dims, rank, NULL);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++)
    ((float *)TF_TensorData(tensor))[i] = (float)test_random(seed, 17) / 8 - 1;
  return tensor;
}

static void assert_close(const trial *self, TF_Tensor *got, TF_Tensor *wanted) {
  opyard_view x = opyard_tensor_view(got), y = opyard_tensor_view(wanted);
  assert_int_equal(x.rank, y.rank);
  for (int d = 0; d < x.rank; d++) assert_int_equal(x.dims[d], y.dims[d]);
  for (int64_t i = 0; i < x.count; i++) {
    double a = ((float *)x.data)[i], b = ((float *)y.data)[i];
    bool is_near = isfinite(b) && fabs(a - b) <= self->absolute + self->relative * fabs(b);
    if (a != b && !is_near && !(isnan(a) && isnan(b)))
      fail_msg("element %lld is %.9g, not %.9g, in\n%s", (long long)i, a, b, self->graph_def.data);
  }
  TF_DeleteTensor(got);
}

static void find_ends(TF_Graph *graph, char letter, int count, TF_Output *out) {
  for (int i = 0; i < count; i++)
    out[i] = (TF_Output){TF_GraphOperationByName(graph, (char[]){letter, (char)('0' + i), 0}), 0};
}

/* A plan that knows every shape uses the direct call. */
static void run_as_plan(const trial *self, TF_Session *session, const TF_Output *feeds,
                        const TF_Output *fetches, TF_Tensor **out) {
  TF_ShapeAndTypeList *shapes = TF_NewShapeAndTypeList(self->input_count);
  for (int i = 0; i < self->input_count; i++) {
    opyard_view view = opyard_tensor_view(self->inputs[i]);
    TF_ShapeAndTypeListSetShape(shapes, i, view.dims, view.rank);
    TF_ShapeAndTypeListSetDtype(shapes, i, TF_FLOAT);
  }
  opyard_plan *plan = opyard_plan_from_session(session, feeds, self->input_count, fetches,
                                               self->output_count, shapes, 0, test_status);
  assert_ok(test_status);
  DLTensor inputs[MOST_ENDS], outputs[MOST_ENDS];
  for (int i = 0; i < self->input_count; i++) {
    inputs[i] = *opyard_plan_input(plan, i);
    inputs[i].data = TF_TensorData(self->inputs[i]);
  }
  for (int i = 0; i < self->output_count; i++) {
    outputs[i] = *opyard_plan_output(plan, i);
    out[i] = test_tensor(TF_FLOAT, outputs[i].shape, outputs[i].ndim, NULL);
    outputs[i].data = TF_TensorData(out[i]);
  }
  opyard_plan_call(plan, inputs, self->input_count, outputs, self->output_count, test_status);
  assert_ok(test_status);
  opyard_plan_delete(plan);
  TF_DeleteShapeAndTypeList(shapes);
}

/* Each partition's ops, or else its failure, and then a semicolon. */
static const char *describe_partitions(TF_Session *session) {
  static text found;
  text_clear(&found);
  opyard_partitions *list = opyard_session_delegated(session, test_status);
  const opyard_partition *each;
  for (size_t i = 0; (each = opyard_partitions_at(list, i)); i++) {
    if (each->failure) text_format(&found, "failed: %s", each->failure);
    for (int k = 0; !each->failure && k < each->num_nodes; k++)
      text_format(&found, k ? " %s" : "%s", each->nodes[k]->op);
    text_add(&found, ";");
  }
  opyard_partitions_delete(list);
  return text_string(&found);
}

/* Compares a run and a plan with the delegate to a run without it, and ends the trial. Describes
 * the run's partitions. */
static const char *compare(trial *self) {
  TF_Graph *graph = test_import(text_string(&self->graph_def));
  TF_Session *session = test_session(graph);
  TF_Output feeds[MOST_ENDS], fetches[MOST_ENDS];
  find_ends(graph, 'x', self->input_count, feeds);
  find_ends(graph, 'y', self->output_count, fetches);
  TF_Tensor *results[3][MOST_ENDS];
  opyard_delegate *delegate = NULL;
  for (int run = 0; run < 2; run++) {
    if (run) assert_non_null(delegate = llvm_delegate_new(NULL, test_status));
    TF_SessionRun(session, NULL, feeds, self->inputs, self->input_count, fetches, results[run],
                  self->output_count, NULL, 0, NULL, test_status);
    assert_ok(test_status);
  }
  const char *partitions = describe_partitions(session);
  run_as_plan(self, session, feeds, fetches, results[2]);
  opyard_delegate_delete(delegate);
  TF_DeleteSession(session, test_status);
  for (int i = 0; i < self->output_count; i++) {
    assert_close(self, results[1][i], results[0][i]);
    assert_close(self, results[2][i], results[0][i]);
    TF_DeleteTensor(results[0][i]);
  }
  for (int i = 0; i < self->input_count; i++) TF_DeleteTensor(self->inputs[i]);
  text_destroy(&self->graph_def);
  return partitions;
}

#define AXIS(name, value) NODE(name, "Const", SCALAR_VALUE(INT32, "int_val: " #value))
#define KEEPS ATTR("keep_dims", "b: true")

/* Each op */

typedef struct op_case {
  const char *op, *rest;
  double relative;
} op_case;

static const op_case ops[] = {
    {"Add", IN("x1"), 0},
    {"AddV2", IN("x1"), 0},
    {"Sub", IN("x1"), 0},
    {"Mul", IN("x1"), 0},
    {"RealDiv", IN("x1"), 0},
    {"SquaredDifference", IN("x1"), 0},
    {"Maximum", IN("x1"), 0},
    {"Minimum", IN("x1"), 0},
    {"Neg", "", 0},
    {"Abs", "", 0},
    {"Square", "", 0},
    {"Relu", "", 0},
    {"Sqrt", "", 0},
    {"Rsqrt", "", 2e-7},
    {"Exp", "", 6e-7},
    {"Sigmoid", "", 6e-7},
    {"Tanh", "", 6e-7},
    {"Erf", "", 6e-7},
    {"Erfc", "", 1e-6},
    {"Max", IN("last") KEEPS, 0},
    {"Sum", IN("last") KEEPS, 1e-5},
    {"Mean", IN("last") KEEPS, 1e-5},
};

/* The first rows pair every two special values, and the others sweep from 1e-6 to 120, both ways. A
 * row fills one vector and has some left over. */
static void an_op_agrees_on_all_kinds_of_numbers(void **state) {
  static const float special[] = {0, -0.F, 1, -1, 1e30F, -FLT_MAX, INFINITY, -INFINITY, NAN};
  enum { SPECIAL = COUNT_OF(special), HEIGHT = 2000, WIDTH = 3 * SPECIAL };
  const op_case *row = *state;
  trial run = {.output_count = 1, .relative = row->relative, .absolute = 2 * FLT_MIN};
  for (int side = 0; side < 2; side++) {
    add_input(&run, test_tensor(TF_FLOAT, DIMS(HEIGHT, WIDTH), NULL), DIMS(-1, WIDTH));
    float *x = TF_TensorData(run.inputs[side]);
    for (int i = 0; i < HEIGHT * WIDTH; i++)
      x[i] = i < SPECIAL * WIDTH ? special[side ? i / WIDTH : i % SPECIAL]
                                 : (i / WIDTH % 2 ? -120.F : 120.F) *
                                       expf((float)(i * (1 + side)) * -18.F / (HEIGHT * WIDTH));
  }
  text_format(&run.graph_def, AXIS("last", 1) NODE("y0", "%s", IN("x0") "%s" FLOATS), row->op,
              row->rest);
  const char *partitions = compare(&run);
  assert_int_equal(strlen(partitions), strlen(row->op) + 1);
  assert_memory_equal(partitions, row->op, strlen(row->op));
}

/* What it takes */

typedef struct graph_case {
  const char *name, *partitions;
  int output_count;
  const char *nodes; /* on an x0 of 3 x 3 x 3 */
} graph_case;

// clang-format off
static const graph_case graphs[] = {
    {"a bias", "BiasAdd;", 1, ONES("b", DIM(3)) NODE("y0", "BiasAdd", IN("x0") IN("b") FLOATS)},
    {"a bias on another axis", "", 1,
     NODE("b", "Const", SCALAR_VALUE(FLOAT, "float_val: [1, 2, 3] tensor_shape { " DIM(3) " }"))
     NODE("y0", "BiasAdd", IN("x0") IN("b") FLOATS ATTR("data_format", "s: 'NCHW'"))},
    {"a reduction over another axis", "", 1,
     AXIS("a", 1) NODE("y0", "Sum", IN("x0") IN("a") FLOATS KEEPS)},
    {"a reduction over two axes", "", 1,
     NODE("a", "Const", SCALAR_VALUE(INT32, "int_val: [2, 0] tensor_shape { " DIM(2) " }"))
     NODE("y0", "Sum", IN("x0") IN("a") FLOATS KEEPS)},
    {"a reduction that drops its axis", "", 1,
     AXIS("a", 2) NODE("y0", "Sum", IN("x0") IN("a") FLOATS)},
    {"an axis of 64 bits", "Sum;", 1,
     NODE("a", "Const", SCALAR_VALUE(INT64, "int64_val: -1"))
     NODE("y0", "Sum", IN("x0") IN("a") FLOATS KEEPS TYPE("Tidx", INT64))},
    {"doubles", "", 1,
     NODE("wide", "Cast", IN("x0") TYPE("SrcT", FLOAT) TYPE("DstT", DOUBLE))
     NODE("negated", "Neg", IN("wide") TYPE("T", DOUBLE))
     NODE("y0", "Cast", IN("negated") TYPE("SrcT", DOUBLE) TYPE("DstT", FLOAT))},
    {"an output that another reads", "Max Sub;", 2,
     AXIS("a", 2) NODE("y1", "Max", IN("x0") IN("a") FLOATS KEEPS)
     NODE("y0", "Sub", IN("x0") IN("y1") FLOATS)},
};
// clang-format on

static void it_takes_only_what_it_can_compute(void **state) {
  const graph_case *row = *state;
  trial run = {.output_count = row->output_count};
  add_input(&run, random_tensor(DIMS(3, 3, 3), &(uint64_t){1}), DIMS(-1, -1, -1));
  text_add(&run.graph_def, row->nodes);
  assert_string_equal(compare(&run), row->partitions);
}

static void a_nest_that_is_too_large_is_left_to_opyard(void **state UNUSED) {
  for (int adds = 0; adds < 2; adds++) {
    trial run = {.output_count = 1};
    add_input(&run, random_tensor(DIMS(5), &(uint64_t){1}), DIMS(-1));
    int length = adds ? 64 : 257;
    for (int i = 1; i <= length; i++) {
      text_format(&run.graph_def, "node { name: 'n%d' " FLOATS IN("n%d"), i, i - 1);
      if (adds)
        text_format(&run.graph_def, "op: 'AddV2' " IN("c%d") "}" ONES("c%d", DIM(5)), i, i);
      else
        text_add(&run.graph_def, "op: 'Neg' }");
    }
    text_format(&run.graph_def,
                NODE("n0", "Identity", IN("x0") FLOATS) NODE("y0", "Identity", IN("n%d") FLOATS),
                length);
    assert_non_null(strstr(compare(&run), "failed: a loop nest can have 256 nodes and read 64"));
  }
}

/* Random graphs */

/* It has some of the last axes of `whole`, any of which may be 1. Its node hides some of that. */
static void add_random_input(trial *self, const int64_t *whole, uint64_t *seed) {
  int rank = self->input_count == 2 ? (int)test_random(seed, MOST_RANK + 1)
                                    : 1 + (int)test_random(seed, MOST_RANK);
  int64_t dims[MOST_RANK], declared[MOST_RANK];
  for (int d = 0; d < rank; d++) {
    dims[d] = test_random(seed, 4) ? whole[MOST_RANK - rank + d] : 1;
    declared[d] = test_random(seed, 2) ? dims[d] : -1;
  }
  add_input(self, random_tensor(dims, rank, seed), declared, test_random(seed, 6) ? rank : -1);
}

/* Nodes 0 and 1 are x0 and x1. Only x2 can be a scalar, which has no axis to reduce, so it is only
 * ever a second operand. */
static void add_random_node(trial *self, int number, uint64_t *seed) {
  static const char *const names[] = {"AddV2", "Sub", "Mul",  "Maximum", "Tanh",
                                      "Neg",   "Sum", "Mean", "Max"};
  uint64_t kind = test_random(seed, COUNT_OF(names));
  text *out = &self->graph_def;
  text_format(out, "node { name: 'n%d' op: '%s' " FLOATS IN("n%d"), number, names[kind],
              (int)test_random(seed, (uint64_t)number));
  if (kind < 4 && test_random(seed, 3))
    text_format(out, IN("n%d"), (int)test_random(seed, (uint64_t)number));
  else
    text_add(out, kind < 4 ? IN("x2") : kind < 6 ? "" : IN("last") KEEPS);
  text_add(out, "}\n");
}

static void random_graphs_agree_on_shapes_that_broadcast(void **state UNUSED) {
  enum { NODES = 9 };
  static const int64_t widths[] = {0, 1, 5, 16, 37, 37, 64, 1001};
  for (uint64_t first = 1; first <= 24; first++) {
    uint64_t seed = first;
    int64_t whole[MOST_RANK];
    for (int d = 0; d < MOST_RANK; d++)
      whole[d] = test_random(&seed, 20) ? 2 + (int64_t)test_random(&seed, 6) : 0;
    whole[MOST_RANK - 1] = widths[first % COUNT_OF(widths)];
    trial run = {.output_count = MOST_ENDS, .relative = 1e-4, .absolute = 1e-3};
    for (int i = 0; i < MOST_ENDS; i++) add_random_input(&run, whole, &seed);
    text_add(&run.graph_def, AXIS("last", -1) NODE("n0", "Identity", IN("x0") FLOATS)
                                 NODE("n1", "Identity", IN("x1") FLOATS));
    for (int i = 2; i < NODES; i++) add_random_node(&run, i, &seed);
    for (int i = 0; i < MOST_ENDS; i++)
      text_format(&run.graph_def, NODE("y%d", "Identity", IN("n%d") FLOATS), i, NODES - 1 - i);
    const char *partitions = compare(&run);
    assert_null(strstr(partitions, "failed"));
    assert_non_null(strchr(partitions, ';'));
  }
}

static void shapes_that_do_not_fit_are_an_error(void **state UNUSED) {
  TF_Graph *graph =
      test_import(FEED("x", FLOAT) ONES("b", DIM(32)) NODE("y", "AddV2", IN("x") IN("b") FLOATS));
  TF_Session *session = test_session(graph);
  opyard_delegate *delegate = llvm_delegate_new(NULL, test_status);
  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(2, 3), NULL);
  assert_null(test_fetch(session, graph, x, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "'y'", "[2,3]", "[32]");
  assert_string_equal(describe_partitions(session), "AddV2;");
  TF_DeleteTensor(x);
  opyard_delegate_delete(delegate);
  TF_DeleteSession(session, test_status);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_nest_that_is_too_large_is_left_to_opyard),
      cmocka_unit_test(random_graphs_agree_on_shapes_that_broadcast),
      cmocka_unit_test(shapes_that_do_not_fit_are_an_error),
  };
  return test_run_rows(ops, an_op_agrees_on_all_kinds_of_numbers) +
         test_run_rows(graphs, it_takes_only_what_it_can_compute) +
         cmocka_run_group_tests(tests, NULL, NULL);
}
