/* Constant weights are packed once, and give the results that they give as they are. */
#include <stdio.h>
#include <stdlib.h>

#include "devices/cpu/fusion/passes.h"
#include "devices/cpu/simd.h"
#include "graph/passes/passes.h"
#include "tests/support/heap.h"
#include "tests/support/numbers.h"
#include "tests/support/running.h"

/* Two passes of the test's own. One has a session's program compiled as a plan's is, and the other
 * notes the packed inputs that the CPU's passes have left. */

static bool is_for_plan;
static struct {
  int programs, readers;
  const storage *last;
} seen;

static TF_Code choose_purpose(compiler *self) {
  self->out->linker->is_for_plan = is_for_plan;
  return TF_OK;
}

static TF_Code note_packed(compiler *self) {
  seen.programs++;
  for (size_t id = 0; id < self->graph.nodes.count; id++) {
    const graph_node *node = self->graph.nodes.items[id];
    const TF_Tensor *weights = node->input_count > 1 ? compiler_constant(node->inputs[1]) : NULL;
    if (!weights || !weights->storage->is_packed) continue;
    seen.readers++;
    seen.last = weights->storage;
  }
  return TF_OK;
}

static void prepare(bool for_plan, const char *skipped) {
  is_for_plan = for_plan;
  memset(&seen, 0, sizeof seen);
  setenv("OPYARD_SKIP_PASSES", skipped, 1);
}

/* Building graphs. Their numbers are small and whole, so every order of adding is exact. */

typedef struct builder {
  TF_Graph *graph;
  TF_DataType dtype;
  uint64_t seed;
  int node_count;
  TF_Tensor *x; /* what to feed */
} builder;

static int64_t draw(builder *self, int64_t least, int64_t most) {
  return least + (int64_t)test_random(&self->seed, (uint64_t)(most - least + 1));
}

static TF_Tensor *random_tensor(builder *self, const int64_t *dims, int rank) {
  numbers values = numbers_random(dims, rank, &self->seed);
  TFE_TensorHandle *handle = numbers_handle(self->dtype, values);
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, test_status);
  TFE_DeleteTensorHandle(handle);
  numbers_delete(values);
  return tensor;
}

static TF_Output finish(TF_OperationDescription *description) {
  TF_Output output = {TF_FinishOperation(description, test_status), 0};
  assert_ok(test_status);
  return output;
}

/* `name` may be NULL, and the inputs unset. */
static TF_OperationDescription *describe(builder *self, const char *name, const char *op,
                                         TF_Output a, TF_Output b) {
  char numbered[16];
  (void)snprintf(numbered, sizeof numbered, "n%d", self->node_count++);
  TF_OperationDescription *description = TF_NewOperation(self->graph, op, name ? name : numbered);
  if (a.oper) TF_AddInput(description, a);
  if (b.oper) TF_AddInput(description, b);
  return description;
}

static const TF_Output none;

static TF_Output add_constant(builder *self, TF_Tensor *value) {
  TF_OperationDescription *description = describe(self, NULL, "Const", none, none);
  TF_SetAttrType(description, "dtype", TF_TensorType(value));
  TF_SetAttrTensor(description, "value", value, test_status);
  TF_DeleteTensor(value);
  return finish(description);
}

static TF_Output add_weights(builder *self, const int64_t *dims, int rank) {
  return add_constant(self, random_tensor(self, dims, rank));
}

static TF_Output add_feed(builder *self, bool declares_shape, const int64_t *dims, int rank) {
  self->x = random_tensor(self, dims, rank);
  TF_OperationDescription *description = describe(self, "x", "Placeholder", none, none);
  TF_SetAttrType(description, "dtype", self->dtype);
  if (declares_shape) TF_SetAttrShape(description, "shape", dims, rank);
  return finish(description);
}

static TF_Output multiply(builder *self, const char *name, TF_Output a, TF_Output b,
                          bool transposes_b) {
  TF_OperationDescription *description = describe(self, name, "MatMul", a, b);
  TF_SetAttrBool(description, "transpose_b", transposes_b);
  return finish(description);
}

/* Half of the time, in a way that is fused. */
static void end_in_y(builder *self, TF_Output value) {
  finish(describe(self, "y", draw(self, 0, 1) ? "Relu" : "Identity", value, none));
}

static void add_product(builder *self) {
  static const char *const ops[] = {"MatMul", "BatchMatMulV2", "BatchMatMulV2", "BatchMatMul"};
  int64_t form = draw(self, 0, 3), rows = draw(self, 0, 2) ? draw(self, 0, 30) : 1;
  int64_t depth = draw(self, 30, 300), columns = draw(self, 2, 200);
  if (draw(self, 0, 9) == 0) { /* so deep that it is summed in double */
    depth = 17000;
    columns = 33;
    rows %= 3;
    form = 0;
  } else if (draw(self, 0, 9) == 0) { /* several tiles in both directions */
    rows = draw(self, 0, 1) ? 250 : 1;
    depth = 9;
    columns = 1100;
  }
  bool transposes_a = draw(self, 0, 3) == 0, transposes_b = draw(self, 0, 1);
  int64_t a[] = {2, form == 3 ? 3 : 1, transposes_a ? depth : rows, transposes_a ? rows : depth};
  int64_t b[] = {form == 3 ? 2 : 1, 3, transposes_b ? columns : depth,
                 transposes_b ? depth : columns};
  int a_rank = form == 0 ? 2 : 4, b_rank = form < 2 ? 2 : 4;
  TF_Output x = add_feed(self, draw(self, 0, 1), a + 4 - a_rank, a_rank);
  TF_OperationDescription *description =
      describe(self, NULL, ops[form], x, add_weights(self, b + 4 - b_rank, b_rank));
  TF_SetAttrBool(description, form ? "adj_x" : "transpose_a", transposes_a);
  TF_SetAttrBool(description, form ? "adj_y" : "transpose_b", transposes_b);
  end_in_y(self, finish(description));
}

/* What a convolution and its transpose both have. The lists are for volumes, and images skip the
 * depth. */
typedef struct window {
  int rank;
  bool has_channels_first;
  int64_t groups, inputs, outputs; /* channels of each group */
  int64_t sides[3], taps[3], strides[3], dilations[3];
} window;

static window draw_window(builder *self) {
  window out = {.rank = draw(self, 0, 3) ? 4 : 5, .groups = 1};
  if (out.rank == 4 && draw(self, 0, 2) == 0) out.groups = draw(self, 2, 3);
  out.has_channels_first = out.rank == 4 && draw(self, 0, 3) == 0;
  out.inputs = draw(self, 12, 40);
  out.outputs = draw(self, 0, 1) ? 64 : draw(self, 20, 50);
  for (int i = 0; i < 3; i++) {
    out.sides[i] = draw(self, 1, out.rank == 4 ? 6 : 3);
    out.taps[i] = draw(self, 1, out.rank == 4 ? 4 : 2);
    out.strides[i] = draw(self, 1, 3);
    out.dilations[i] = out.rank == 4 ? draw(self, 1, 2) : 1;
  }
  return out;
}

static int64_t *lay_out(const window *of, int64_t batch, const int64_t *sides, int64_t channels,
                        int64_t *out) {
  out[0] = batch;
  out[of->has_channels_first ? 1 : of->rank - 1] = channels;
  memcpy(out + 1 + of->has_channels_first, sides, (size_t)(of->rank - 2) * sizeof *out);
  return out;
}

static TF_Output add_filter(builder *self, const window *of) {
  int64_t dims[5];
  memcpy(dims, of->taps, sizeof of->taps);
  dims[of->rank - 2] = of->inputs;
  dims[of->rank - 1] = of->groups * of->outputs;
  return add_weights(self, dims, of->rank);
}

static TF_Output finish_window(TF_OperationDescription *description, const window *of) {
  int64_t list[5];
  TF_SetAttrIntList(description, "strides", lay_out(of, 1, of->strides, 1, list), of->rank);
  TF_SetAttrIntList(description, "dilations", lay_out(of, 1, of->dilations, 1, list), of->rank);
  TF_SetAttrString(description, "padding", "SAME", 4);
  if (of->has_channels_first) TF_SetAttrString(description, "data_format", "NCHW", 4);
  return finish(description);
}

static void add_convolution(builder *self) {
  window with = draw_window(self);
  int64_t dims[5];
  lay_out(&with, draw(self, 1, 2), with.sides, with.groups * with.inputs, dims);
  TF_Output x = add_feed(self, draw(self, 0, 1), dims, with.rank);
  const char *op = with.rank == 4 ? "Conv2D" : "Conv3D";
  end_in_y(self, finish_window(describe(self, NULL, op, x, add_filter(self, &with)), &with));
}

/* Half of the time, the result's sizes are hidden from the passes behind a sum that is 0. */
static TF_Output add_sizes(builder *self, TF_Output x, const int64_t *dims, int rank) {
  int32_t narrow[5];
  for (int i = 0; i < rank; i++) narrow[i] = (int32_t)dims[i];
  TF_Output sizes = add_constant(self, test_tensor(TF_INT32, DIMS(rank), narrow));
  if (draw(self, 0, 1)) return sizes;
  TF_Output size = finish(describe(self, NULL, "Size", x, none));
  return finish(
      describe(self, NULL, "AddV2", sizes, finish(describe(self, NULL, "Sub", size, size))));
}

static void add_transposed(builder *self) {
  window with = draw_window(self);
  int64_t batch = draw(self, 1, 2), dims[5], given[3];
  for (int i = 0; i < 3; i++) given[i] = (with.sides[i] - 1) / with.strides[i] + 1;
  TF_Output x = add_feed(self, draw(self, 0, 1),
                         lay_out(&with, batch, given, with.groups * with.outputs, dims), with.rank);
  TF_Output sizes = add_sizes(
      self, x, lay_out(&with, batch, with.sides, with.groups * with.inputs, dims), with.rank);
  const char *op = with.rank == 4 ? "Conv2DBackpropInput" : "Conv3DBackpropInputV2";
  TF_OperationDescription *description = describe(self, NULL, op, sizes, add_filter(self, &with));
  TF_AddInput(description, x);
  end_in_y(self, finish_window(description, &with));
}

/* Comparing */

static TF_Tensor *evaluate(void (*add)(builder *), uint64_t seed, const char *skipped) {
  static const TF_DataType dtypes[] = {TF_FLOAT, TF_FLOAT, TF_DOUBLE,  TF_FLOAT,
                                       TF_HALF,  TF_FLOAT, TF_BFLOAT16};
  prepare(true, skipped);
  builder made = {TF_NewGraph(), dtypes[seed % COUNT_OF(dtypes)], .seed = seed};
  add(&made);
  TF_Session *session = test_session(made.graph);
  TF_Tensor *y = test_fetch(session, made.graph, made.x, "y");
  assert_ok(test_status);
  TF_DeleteTensor(made.x);
  TF_DeleteSession(session, test_status);
  return y;
}

static void assert_same(TF_Tensor *got, TF_Tensor *wanted) {
  assert_true(shape_equal(tensor_shape(got), tensor_shape(wanted)));
  assert_memory_equal(tensor_data(got), tensor_data(wanted), tensor_bytes(wanted));
  TF_DeleteTensor(got);
  TF_DeleteTensor(wanted);
}

static const struct family {
  const char *name;
  void (*add)(builder *);
} families[] = {{"products", add_product},
                {"convolutions", add_convolution},
                {"transposed convolutions", add_transposed}};

static void packing_keeps_the_results(void **state) {
  enum { CASES = 60 };
  const struct family *row = *state;
  const simd_level best = simd_in_use;
  int packed = 0;
  for (uint64_t seed = 1; seed <= CASES; seed++) {
    simd_in_use = (simd_level)(seed % (best + 1));
    TF_Tensor *wanted = evaluate(row->add, seed, "pack");
    assert_int_equal(seen.readers, 0);
    assert_same(evaluate(row->add, seed, ""), wanted);
    packed += seen.readers;
  }
  simd_in_use = best;
  assert_in_range(packed, CASES / 3, CASES);
}

/* Packing once */

enum { SIDE = 256, WEIGHT_BYTES = sizeof(float[SIDE][SIDE]) };

static builder start(void) { return (builder){TF_NewGraph(), TF_FLOAT, .seed = 1}; }

static void fetch(TF_Session *session, const builder *from, const char *node) {
  TF_DeleteTensor(test_fetch(session, from->graph, from->x, node));
  assert_ok(test_status);
}

static void end(TF_Session *session, const builder *from) {
  TF_DeleteTensor(from->x);
  TF_DeleteSession(session, test_status);
}

/* The weights are folded, so that nothing but the programs has them. */
static void programs_hold_one_copy_and_only_the_packed_one(void **state UNUSED) {
  prepare(true, "");
  builder made = start();
  TF_Output x = add_feed(&made, false, DIMS(3, SIDE));
  TF_Output weights =
      finish(describe(&made, NULL, "Neg", add_weights(&made, DIMS(SIDE, SIDE)), none));
  finish(describe(&made, "other", "Neg", x, none));
  multiply(&made, "twice", multiply(&made, "once", x, weights, true), weights, true);
  TF_Session *session = test_session(made.graph);
  fetch(session, &made, "other");
  long before = test_heap_in_use().bytes;
  fetch(session, &made, "once");
  const storage *first = seen.last;
  fetch(session, &made, "twice");
  assert_int_equal(seen.readers, 3);
  assert_ptr_equal(seen.last, first);
  assert_in_range(test_heap_in_use().bytes - before, WEIGHT_BYTES, 3 * WEIGHT_BYTES / 2);

  /* A run needs no room for even one panel of them. */
  (void)test_heap_take_largest();
  fetch(session, &made, "twice");
  assert_in_range(test_heap_take_largest(), 0, sizeof(float[4][SIDE]));
  assert_int_equal(seen.programs, 3);
  end(session, &made);
}

static void add_other_readers(builder *self) {
  TF_Output x = add_feed(self, false, DIMS(SIDE, SIDE));
  TF_Output weights = add_weights(self, DIMS(SIDE, SIDE));
  TF_Output sum =
      finish(describe(self, NULL, "AddV2", multiply(self, NULL, x, weights, true), weights));
  finish(describe(self, "y", "AddV2", sum, multiply(self, NULL, weights, x, false)));
}

static void other_readers_get_the_weights_as_they_were(void **state UNUSED) {
  TF_Tensor *wanted = evaluate(add_other_readers, 1, "pack");
  assert_same(evaluate(add_other_readers, 1, ""), wanted);
  assert_int_equal(seen.readers, 1);
}

static void a_packed_product_is_fused_and_still_checks_its_input(void **state UNUSED) {
  prepare(true, "");
  builder made = start();
  TF_Output x = add_feed(&made, false, DIMS(2, SIDE / 2));
  TF_Output product = multiply(&made, NULL, x, add_weights(&made, DIMS(SIDE, SIDE / 2)), true);
  finish(describe(&made, "y", "Relu", product, none));
  TF_Session *session = test_session(made.graph);
  const char *kernels = test_watch_kernels(session);
  fetch(session, &made, "y");
  assert_string_equal(kernels, "MatMul+Relu ");
  TF_Tensor *wrong = random_tensor(&made, DIMS(2, SIDE));
  assert_null(test_fetch(session, made.graph, wrong, "y"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "[2,256] by [256,128] transposed");
  TF_DeleteTensor(wrong);
  end(session, &made);
}

static const struct choice {
  const char *name;
  int64_t rows, depth, columns;
  bool is_for_plan, declares_shape, transposes, packs;
} choices[] = {
    {"a plan", 64, SIDE, SIDE, .is_for_plan = true, .declares_shape = true, .packs = true},
    {"a plan with small weights", 4, 16, 64, .is_for_plan = true},
    {"a plan with one column", 4, 4096, 1, .is_for_plan = true},
    {"a session", 64, SIDE, SIDE, .declares_shape = true, .packs = true},
    {"a session with an open shape", 4, SIDE, SIDE, .packs = true},
    {"a session with transposed weights", 64, SIDE, SIDE, .transposes = true, .packs = true},
    {"a session with weights over its budget", 1, 3000, 3000, .transposes = true},
};

static void weights_are_packed_where_that_gains(void **state) {
  const struct choice *row = *state;
  prepare(row->is_for_plan, "");
  builder made = start();
  TF_Output x = add_feed(&made, row->declares_shape, DIMS(row->rows, row->depth));
  TF_Output weights =
      add_constant(&made, test_tensor(TF_FLOAT, DIMS(row->depth, row->columns), NULL));
  multiply(&made, "y", x, weights, row->transposes);
  TF_Session *session = test_session(made.graph);
  fetch(session, &made, "y");
  assert_int_equal(seen.readers, row->packs);
  end(session, &made);
}

/* Running out of memory */

static void pack_a_transposed_filter(void) {
  static builder made;
  static TF_SessionOptions *options;
  if (!made.graph) {
    made = (builder){TF_NewGraph(), TF_HALF, .seed = 2};
    add_transposed(&made);
    options = TF_NewSessionOptions();
  }
  prepare(true, "");
  TF_Session *session;
  TF_Tensor *y;
  RETRY(session = TF_NewSession(made.graph, options, test_status));
  RETRY(y = test_fetch(session, made.graph, made.x, "y"));
  assert_true(seen.readers > 0);
  TF_DeleteTensor(y);
  TF_DeleteSession(session, test_status);
}

static void packing_survives_a_lack_of_memory(void **state UNUSED) {
  pack_a_transposed_filter();
  test_fail_each_allocation(pack_a_transposed_filter, false);
}

int main(void) {
  static const graph_pass first = {"purpose", choose_purpose}, last = {"note", note_packed};
  static device_passes before = {NULL, PHASE_MODEL, &first, 1, NULL};
  static device_passes after = {NULL, PHASE_PROGRAM, &last, 1, NULL};
  test_heap_install();
  graph_register_passes(&cpu_passes);
  graph_register_passes(&before);
  graph_register_passes(&after);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(programs_hold_one_copy_and_only_the_packed_one),
      cmocka_unit_test(other_readers_get_the_weights_as_they_were),
      cmocka_unit_test(a_packed_product_is_fused_and_still_checks_its_input),
      cmocka_unit_test(packing_survives_a_lack_of_memory),
  };
  int failures = test_run_rows(families, packing_keeps_the_results);
  failures += test_run_rows(choices, weights_are_packed_where_that_gains);
  return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
