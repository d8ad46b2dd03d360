/* Plans that run a program: of a function, an op with constants, a session or a signature. */
#include <float.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/float_mode.h"
#include "tests/support/dataflow.h"
#include "tests/support/heap.h"
#include "tests/support/model_files.h"
#include "tests/support/plans.h"

static TFE_Context *ctx;

enum { GUARD_BYTES = 64, GARBAGE = 0xff };

/* A scratch buffer full of NaNs, with more of them after its end. */
static opyard_call_options with_scratch(const opyard_plan *plan) {
  size_t size = opyard_plan_scratch_size(plan);
  void *bytes = aligned_alloc(OPYARD_SCRATCH_ALIGNMENT, size + GUARD_BYTES);
  memset(bytes, GARBAGE, size + GUARD_BYTES);
  return (opyard_call_options){sizeof(opyard_call_options), .scratch = bytes, .scratch_size = size};
}

static void free_scratch(opyard_call_options options) {
  for (int i = 0; i < GUARD_BYTES; i++)
    assert_int_equal(((uint8_t *)options.scratch)[options.scratch_size + (size_t)i], GARBAGE);
  free(options.scratch);
}

static TF_Status *call(const opyard_plan *plan, DLTensor x, DLTensor y) {
  TF_Code code = opyard_plan_call(plan, &x, 1, &y, 1, test_status);
  assert_int_equal(code, TF_GetCode(test_status));
  return test_status;
}

static opyard_plan *plan_with(const char *op, const TF_ShapeAndTypeList *inputs, TF_Tensor *second,
                              unsigned flags) {
  TF_AttrBuilder *node = TF_NewAttrBuilder(op);
  opyard_plan *plan = opyard_plan_new_with_constants(
      ctx, node, NULL, inputs, second ? (const TF_Tensor *[]){NULL, second} : NULL, flags,
      test_status);
  TF_DeleteAttrBuilder(node);
  TF_DeleteTensor(second);
  return plan;
}

static void assert_dims(const DLTensor *pattern, const int64_t *dims, int rank) {
  assert_int_equal(pattern->ndim, rank);
  for (int i = 0; i < rank; i++) assert_int_equal(pattern->shape[i], dims[i]);
}

/* Random graphs */

/* The second call has an input at an offset, and the third has the plan allocate an output. */
static void compare_with_session(dataflow *random) {
  TF_Session *plain = dataflow_session(random), *planned = dataflow_session(random);
  opyard_plan *plan =
      opyard_plan_from_session(planned, random->feeds, DATAFLOW_FEEDS, random->fetches,
                               DATAFLOW_FETCHES, NULL, 0, test_status);
  assert_ok(test_status);
  opyard_call_options options = with_scratch(plan);
  for (int run = 0; run < 3; run++) {
    dataflow_results expected, got;
    dataflow_run(random, plain, expected);
    DLTensor in[DATAFLOW_FEEDS], out[DATAFLOW_FETCHES];
    int64_t dims[] = {2, 2};
    DLTensor square = dl_host_tensor(NULL, (DLDataType){kDLFloat, 32, 1}, dims, 2);
    for (int i = 0; i < DATAFLOW_FEEDS; i++) (in[i] = square, &in[i])->data = random->inputs[i];
    for (int i = 0; i < DATAFLOW_FETCHES; i++) (out[i] = square, &out[i])->data = got[i];
    TF_Tensor *allocated[DATAFLOW_FETCHES] = {0};
    if (run == 1) in[1] = in[0], in[1].byte_offset = sizeof *random->inputs;
    if (run == 2) out[1].data = NULL, options.allocated = allocated;
    test_heap_in_use();
    long requests = test_heap_requests();
    opyard_plan_call_with(plan, in, DATAFLOW_FEEDS, out, DATAFLOW_FETCHES, &options, test_status);
    assert_ok(test_status);
    if (run < 2 && !random->has_state && !random->has_branch)
      assert_int_equal(test_heap_requests(), requests);
    if (run == 2) memcpy(got[1], TF_TensorData(allocated[1]), sizeof got[1]);
    assert_memory_equal(got, expected, sizeof got);
    assert_true(!allocated[0] && !allocated[2]);
    TF_DeleteTensor(allocated[1]);
  }
  free_scratch(options);
  opyard_plan_delete(plan);
  TF_DeleteSession(plain, test_status);
  TF_DeleteSession(planned, test_status);
}

static void a_plan_gives_what_a_session_gives(void **state UNUSED) {
  static const char *const skipped[] = {"", "chain,fuse", "forward,fold,release"};
  for (uint64_t seed = 0; seed < (TEST_BUILD_IS_SLOW ? 45 : 450); seed++) {
    dataflow random = dataflow_new(seed);
    setenv("OPYARD_SKIP_PASSES", skipped[seed % COUNT_OF(skipped)], 1);
    compare_with_session(&random);
    TF_DeleteGraph(random.graph);
  }
  unsetenv("OPYARD_SKIP_PASSES");
}

/* Constants */

static void a_constant_gives_the_output_its_shape(void **state UNUSED) {
  TFE_Context *lasting = ctx;
  ctx = test_context(1);
  int32_t axis = 1;
  opyard_plan *plan =
      plan_with("Sum", ITEMS(ITEM(TF_FLOAT, 2, 3), {0}), test_tensor(TF_INT32, SCALAR, &axis), 0);
  TFE_DeleteContext(ctx);
  ctx = lasting;
  assert_ok(test_status);
  assert_null(opyard_plan_input(plan, 1));
  assert_dims(opyard_plan_output(plan, 0), DIMS(2));
  assert_string_equal(opyard_kernel_def_op(opyard_plan_kernel(plan)), "Sum");
  float x[] = {1, 2, 3, 4, 5, 6}, y[2];
  assert_ok(call(plan, DL_FLOATS(x, 2, 3), DL_FLOATS(y, 2)));
  assert_true(y[0] == 6 && y[1] == 15);
  assert_status(call(plan, DL_FLOATS(x, 3, 2), DL_FLOATS(y, 2)), TF_INVALID_ARGUMENT,
                "input 0 of Sum");
  opyard_plan_delete(plan);
}

static void a_constant_broadcasts_on_either_side(void **state UNUSED) {
  TF_Tensor *column = test_tensor(TF_FLOAT, DIMS(2, 1), (float[]){10, 20});
  TF_AttrBuilder *node = TF_NewAttrBuilder("Sub");
  for (int side = 0; side < 2; side++) {
    const TF_Tensor *constants[2] = {0};
    constants[side] = column;
    opyard_plan *plan = opyard_plan_new_with_constants(
        ctx, node, NULL, ITEMS(ITEM(TF_FLOAT, 2, 2, 2), ITEM(TF_FLOAT, 2, 2, 2)), constants, 0,
        test_status);
    float x[] = {0, 1, 2, 3, 4, 5, 6, 7}, y[8], differences[] = {10, 9, 18, 17, 6, 5, 14, 13};
    assert_ok(call(plan, DL_FLOATS(x, 2, 2, 2), DL_FLOATS(y, 2, 2, 2)));
    for (int i = 0; i < 8; i++) assert_true(y[i] == (side ? -differences[i] : differences[i]));
    opyard_plan_delete(plan);
  }
  TF_DeleteAttrBuilder(node);
  TF_DeleteTensor(column);
}

static void a_constant_is_copied(void **state UNUSED) {
  TF_Tensor *weights = test_tensor(TF_FLOAT, DIMS(2, 1), (float[]){1, 10});
  TF_AttrBuilder *node = TF_NewAttrBuilder("MatMul");
  opyard_plan *plan =
      opyard_plan_new_with_constants(ctx, node, NULL, ITEMS(ITEM(TF_FLOAT, -1, 2), {0}),
                                     (const TF_Tensor *[]){NULL, weights}, 0, test_status);
  memset(TF_TensorData(weights), 0, TF_TensorByteSize(weights));
  assert_dims(opyard_plan_output(plan, 0), DIMS(-1, 1));
  float x[] = {1, 2, 3, 4}, y[2];
  assert_ok(call(plan, DL_FLOATS(x, 2, 2), DL_FLOATS(y, 2, 1)));
  assert_true(y[0] == 21 && y[1] == 43);
  assert_status(call(plan, DL_FLOATS(x, 1, 2), DL_FLOATS(y, 2, 1)), TF_INVALID_ARGUMENT,
                "output 0 of MatMul", "[1,1]");
  opyard_plan_delete(plan);
  TF_DeleteAttrBuilder(node);
  TF_DeleteTensor(weights);
}

static void a_plan_allocates_outputs_whose_shapes_were_open(void **state UNUSED) {
  float x[] = {5, 0, 7, 0};
  static const char *const ops[] = {"Where", "Identity"};
  for (size_t i = 0; i < COUNT_OF(ops); i++) {
    opyard_plan *plan = plan_with(ops[i], ITEMS(ITEM(TF_FLOAT, -1)), NULL, 0);
    TF_Tensor *made;
    opyard_call_options options = {sizeof options, .allocated = &made};
    DLTensor input = DL_FLOATS(x, 4);
    assert_int_equal(opyard_plan_call_with(plan, &input, 1, NULL, 1, &options, test_status), TF_OK);
    assert_int_equal(TF_Dim(made, 0), i ? 4 : 2);
    assert_ptr_not_equal(TF_TensorData(made), x);
    assert_memory_equal(TF_TensorData(made), i ? (void *)x : (void *)((int64_t[]){0, 2}), 16);
    TF_DeleteTensor(made);
    input.ndim = 0;
    assert_int_equal(opyard_plan_call_with(plan, &input, 1, NULL, 1, &options, NULL),
                     TF_INVALID_ARGUMENT);
    assert_null(made);
    opyard_plan_delete(plan);
  }
}

/* Functions */

/* clang-format off */
#define BINARY_FUNCTION(name, second_type, result, nodes)                                       \
  "function { signature { name: '" name "' input_arg { name: 'x' type: DT_FLOAT } input_arg { " \
  "name: 'w' type: DT_" #second_type " } output_arg { name: 'y' type: DT_FLOAT } } "            \
  "ret { key: 'y' value: '" result "' }\n" nodes "}\n"

static const char library[] = LIBRARY(
    FUNCTION("f", FLOAT, FLOAT, "b:z:0",
             INNER("a", "Neg", IN("x") FLOATS) INNER("b", "Mul", IN("a:y:0") IN("x") FLOATS))
    FUNCTION("same", FLOAT, FLOAT, "x", "")
    FUNCTION("halve", FLOAT, FLOAT, "b:z:0",
             INNER("a", "Const", NUMBER(0.5)) INNER("b", "Mul", IN("x") IN("a:output:0") FLOATS))
    FUNCTION("branch", FLOAT, FLOAT, "a:output:0",
             INNER("t", "Less", IN("x") IN("x") FLOATS)
             INNER("a", "StatelessIf", IN("t:z:0") IN("x") TYPE("Tcond", BOOL) TYPES("Tin", "DT_FLOAT")
                   TYPES("Tout", "DT_FLOAT") FUNC("then_branch", "halve") FUNC("else_branch", "halve")))
    FUNCTION("users", FLOAT, FLOAT, "c:y:0",
             INNER("a", "Neg", IN("x") FLOATS) INNER("b", "Keep", IN("a:y:0"))
             INNER("c", "Neg", IN("b:y:0") FLOATS))
    FUNCTION("lies", FLOAT, FLOAT, "b:y:0",
             INNER("a", "Lie", IN("x")) INNER("b", "Neg", IN("a:y:0") FLOATS))
    BINARY_FUNCTION("scale", RESOURCE, "b:z:0",
                    INNER("a", "ReadVariableOp", IN("w") TYPE("dtype", FLOAT))
                    INNER("b", "Mul", IN("x") IN("a:value:0") FLOATS)));
/* clang-format on */

static void a_function_is_planned_by_name_or_by_its_call(void **state UNUSED) {
  TF_AttrBuilder *by_name = TF_NewAttrBuilder("f"), *by_call = TF_NewAttrBuilder("PartitionedCall");
  opyard_attr_builder_set_func(by_call, "f", by_name);
  TF_AttrBuilderSetTypeList(by_call, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  TF_AttrBuilder *nodes[] = {by_name, by_call};
  for (int i = 0; i < 2; i++) {
    opyard_plan *plan =
        opyard_plan_new(ctx, nodes[i], "/cpu:0", ITEMS(ITEM(TF_FLOAT, 2)), 0, test_status);
    assert_ok(test_status);
    assert_dims(opyard_plan_output(plan, 0), DIMS(2));
    float x[] = {2, 3}, y[2];
    test_heap_in_use();
    long requests = test_heap_requests();
    assert_ok(call(plan, DL_FLOATS(x, 2), DL_FLOATS(y, 2)));
    assert_int_equal(test_heap_requests(), requests);
    assert_true(y[0] == -4 && y[1] == -9);
    opyard_plan_delete(plan);
  }
  assert_null(opyard_plan_new(ctx, by_name, NULL, ITEMS(ITEM(TF_INT32, 2)), 0, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "input 0 of f must be float");
  assert_null(opyard_plan_new(ctx, by_name, "/job:none/device:GPU:7", NULL, 0, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "GPU:7");
  TF_DeleteAttrBuilder(by_name);
  TF_DeleteAttrBuilder(by_call);
}

static void shapes_can_be_open_empty_or_of_high_rank(void **state UNUSED) {
  static const char *const functions[] = {"f", "same"};
  float x[] = {2, 3}, y[2];
  for (int i = 0; i < 2; i++) {
    const TF_ShapeAndTypeList *declared[] = {NULL, ITEMS(ITEM(TF_FLOAT, 1, 1, 1, 1, 1, 1, 2))};
    for (int k = 0; k < 2; k++) {
      opyard_plan *plan = plan_with(functions[i], declared[k], NULL, 0);
      y[1] = 0;
      assert_ok(call(plan, DL_FLOATS(x, 1, 1, 1, 1, 1, 1, 2), DL_FLOATS(y, 1, 1, 1, 1, 1, 1, 2)));
      assert_true(y[1] == (i ? 3 : -9));
      opyard_plan_delete(plan);
    }
    opyard_plan *plan = plan_with(functions[i], ITEMS(ITEM(TF_FLOAT, 0)), NULL, 0);
    assert_ok(call(plan, DL_FLOATS(NULL, 0), DL_FLOATS(NULL, 0)));
    opyard_plan_delete(plan);
  }
}

static void the_float_mode_holds_in_branches_too(void **state UNUSED) {
  if (FLOAT_MODE_FLUSH == 0) skip();
  static const char *const functions[] = {"halve", "branch"};
  for (unsigned i = 0; i < 4; i++) {
    opyard_plan *plan = plan_with(functions[i / 2], ITEMS({0, NULL, TF_FLOAT}), NULL,
                                  i % 2 ? OPYARD_PLAN_KEEP_FLOAT_MODE : 0);
    float x = FLT_MIN, y = 1;
    DLDataType real = {kDLFloat, 32, 1};
    assert_ok(call(plan, dl_host_tensor(&x, real, SCALAR), dl_host_tensor(&y, real, SCALAR)));
    assert_true(y == (i % 2 ? FLT_MIN / 2 : 0));
    opyard_plan_delete(plan);
  }
}

static void an_output_that_overlaps_is_refused(void **state UNUSED) {
  const TF_ShapeAndTypeList *declared[] = {NULL, ITEMS(ITEM(TF_FLOAT, 2))};
  for (int i = 0; i < 2; i++) {
    opyard_plan *plan = plan_with("f", declared[i], NULL, 0);
    float x[] = {2, 3, 0, 0};
    for (int shift = 0; shift < 2; shift++)
      assert_status(call(plan, DL_FLOATS(x, 2), DL_FLOATS(x + shift, 2)), TF_INVALID_ARGUMENT,
                    "output 0 of f overlaps input 0");
    assert_ok(call(plan, DL_FLOATS(x, 2), DL_FLOATS(x + 2, 2)));
    assert_true(x[3] == -9);
    opyard_plan_delete(plan);
  }
}

static void shapes_that_cannot_fit_give_no_plan(void **state UNUSED) {
  assert_null(
      plan_with("AddV2", ITEMS(ITEM(TF_FLOAT, 2), {0}), test_tensor(TF_FLOAT, DIMS(3), NULL), 0));
  assert_status(test_status, TF_INVALID_ARGUMENT, "AddV2", "[2]", "[3]");
}

static void a_plan_of_a_branch_keeps_its_functions(void **state UNUSED) {
  test_add_functions(
      ctx, LIBRARY(FUNCTION("gone", FLOAT, FLOAT, "a:y:0", INNER("a", "Neg", IN("x") FLOATS))));
  TF_AttrBuilder *node = TF_NewAttrBuilder("StatelessIf"), *branch = TF_NewAttrBuilder("gone");
  opyard_attr_builder_set_func(node, "then_branch", branch);
  opyard_attr_builder_set_func(node, "else_branch", branch);
  TF_AttrBuilderSetTypeList(node, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  opyard_plan *plan =
      opyard_plan_new(ctx, node, NULL, ITEMS(ITEM(TF_FLOAT, 1), ITEM(TF_FLOAT, 1)), 0, test_status);
  assert_ok(test_status);
  TFE_ContextRemoveFunction(ctx, "gone", test_status);
  float x = 3, y = 0;
  DLTensor tensors[] = {DL_FLOATS(&x, 1), DL_FLOATS(&x, 1), DL_FLOATS(&y, 1)};
  assert_int_equal(opyard_plan_call(plan, tensors, 2, tensors + 2, 1, test_status), TF_OK);
  assert_true(y == -3);
  opyard_plan_delete(plan);
  TF_DeleteAttrBuilder(branch);
  TF_DeleteAttrBuilder(node);
}

static void assign(TFE_TensorHandle *variable, float value) {
  TFE_TensorHandle *scalar = test_float(value);
  test_try(test_op(ctx, "AssignVariableOp", variable, scalar));
  assert_ok(test_status);
  TFE_DeleteTensorHandle(scalar);
}

static void a_function_reads_its_variables_in_each_call(void **state UNUSED) {
  TFE_Op *op = test_op(ctx, "VarHandleOp");
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, 0, test_status);
  TFE_TensorHandle *variable = test_run(op);
  opyard_plan *plan = plan_with("scale", ITEMS(ITEM(TF_FLOAT, 1), {0}),
                                TFE_TensorHandleResolve(variable, test_status), 0);
  assert_ok(test_status);
  float x = 3, y;
  assert_status(call(plan, DL_FLOATS(&x, 1), DL_FLOATS(&y, 1)), TF_FAILED_PRECONDITION,
                "node 'a' in function 'scale'");
  for (int factor = 2; factor < 4; factor++) {
    assign(variable, (float)factor);
    assert_ok(call(plan, DL_FLOATS(&x, 1), DL_FLOATS(&y, 1)));
    assert_true(y == 3 * (float)factor);
  }
  opyard_plan_delete(plan);
  TFE_DeleteTensorHandle(variable);
}

/* Users' kernels */

static TF_Tensor *kept;
static int keep_runs;

static void keep_until_later(void *state, TF_OpKernelContext *context) {
  keep_runs++;
  TF_DeleteTensor(kept);
  TF_GetInput(context, 0, &kept, NULL);
  test_pass_through(state, context);
}

static void give_a_scalar(void *state UNUSED, TF_OpKernelContext *context) {
  test_output_float(context, 1);
}

static void infer_unchanged(TF_ShapeInferenceContext *context, TF_Status *status) {
  TF_ShapeHandle *shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, shape, status);
  TF_ShapeInferenceContextSetOutput(context, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}

static void a_users_kernel_runs_only_in_calls_and_keeps_to_its_shapes(void **state UNUSED) {
  test_register_op("Keep", .inputs = {"x: float"}, .outputs = {"y: float"},
                   .shape_fn = infer_unchanged);
  test_register_op("Lie", .inputs = {"x: float"}, .outputs = {"y: float"},
                   .shape_fn = infer_unchanged);
  test_register_kernel("Keep", .compute = keep_until_later);
  test_register_kernel("Lie", .compute = give_a_scalar);
  opyard_plan *plan = plan_with("users", ITEMS(ITEM(TF_FLOAT, 2)), NULL, 0);
  assert_dims(opyard_plan_output(plan, 0), DIMS(2));
  assert_int_equal(keep_runs, 0);
  float x[] = {2, 3}, y[2];
  DLTensor tensors[] = {DL_FLOATS(x, 2), DL_FLOATS(y, 2)};
  opyard_call_options options = with_scratch(plan);
  assert_int_equal(opyard_plan_call_with(plan, tensors, 1, tensors + 1, 1, &options, NULL), TF_OK);
  assert_memory_equal(x, y, sizeof x);
  free_scratch(options);
  opyard_plan_delete(plan);
  TF_DeleteTensor(kept);

  plan = plan_with("lies", ITEMS(ITEM(TF_FLOAT, 2)), NULL, 0);
  assert_status(call(plan, tensors[0], tensors[1]), TF_INVALID_ARGUMENT,
                "node 'a' in function 'lies'", "shape function of Lie", "[2]", "[]");
  opyard_plan_delete(plan);
}

/* Wrong calls */

static void wrong_options_and_a_deleted_context_are_named(void **state UNUSED) {
  TFE_Context *lasting = ctx;
  test_add_functions(ctx = test_context(1), library);
  opyard_plan *plan = plan_with("f", ITEMS(ITEM(TF_FLOAT, 1)), NULL, 0);
  float x = 2, y;
  DLTensor tensors[] = {DL_FLOATS(&x, 1), DL_FLOATS(&y, 1)};
  opyard_call_options good = with_scratch(plan), bad[] = {good, good, good, good};
  bad[0].struct_size = 0;
  bad[1].scratch_size--;
  bad[2].scratch = (char *)good.scratch + 4;
  bad[3].stream = &x;
  static const char *const phrases[] = {"struct_size", "the plan needs", "multiple of 64",
                                        "stream"};
  for (size_t i = 0; i < COUNT_OF(bad); i++) {
    opyard_plan_call_with(plan, tensors, 1, tensors + 1, 1, &bad[i], test_status);
    assert_status(test_status, TF_INVALID_ARGUMENT, phrases[i]);
  }
  TFE_DeleteContext(ctx);
  ctx = lasting;
  assert_status(call(plan, tensors[0], tensors[1]), TF_FAILED_PRECONDITION, "has been deleted");
  free_scratch(good);
  opyard_plan_delete(plan);
}

/* Signatures */

enum { ROWS = 300, THREADS = 4 };

typedef struct caller {
  const opyard_plan *plan;
  pthread_barrier_t *barrier;
  opyard_call_options options;
  float x[ROWS][3], y[ROWS][3];
  bool is_right;
} caller;

static void *call_many_times(void *argument) {
  caller *self = argument;
  DLTensor x = *opyard_plan_input(self->plan, 0), y = *opyard_plan_output(self->plan, 0);
  x.data = self->x;
  y.data = self->y;
  pthread_barrier_wait(self->barrier);
  self->is_right = true;
  for (int round = 0; round < 200; round++) {
    float number = self->x[ROWS - 1][2] += 1;
    self->is_right &=
        opyard_plan_call_with(self->plan, &x, 1, &y, 1, &self->options, NULL) == TF_OK &&
        self->y[ROWS - 1][2] == 4 * number;
  }
  return NULL;
}

static opyard_model *load_model(void) {
  opyard_model *model = opyard_model_load("model", "serve,cpu", test_status);
  assert_ok(test_status);
  return model;
}

static void threads_run_a_signature_with_no_allocation(void **state UNUSED) {
  opyard_model *model = load_model();
  opyard_plan *plan =
      opyard_plan_from_signature(model, NULL, NULL, ITEMS(ITEM(0, ROWS, 3)), 0, test_status);
  opyard_model_delete(model);
  assert_ok(test_status);
  static caller callers[THREADS];
  pthread_t threads[THREADS];
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, THREADS);
  long requests = test_heap_requests();
  for (int i = 0; i < THREADS; i++) {
    callers[i] = (caller){plan, &barrier, with_scratch(plan), .x[ROWS - 1][2] = 1000.0F * (float)i};
    assert_int_equal(pthread_create(&threads[i], NULL, call_many_times, &callers[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
    assert_true(callers[i].is_right);
    free_scratch(callers[i].options);
  }
  assert_int_equal(test_heap_requests(), requests);
  pthread_barrier_destroy(&barrier);
  opyard_plan_delete(plan);
}

#define INDEX(name, value) \
  NODE(name, "Const",      \
       TYPE("dtype", INT32) ATTR("value", "tensor { dtype: DT_INT32 int_val: " #value " }"))

/* A write keeps its input, so it must never become a fixed step. Here the second item would then
 * take the bytes of the first. */
static void a_tensor_array_keeps_nothing_in_the_scratch(void **state UNUSED) {
  TF_Graph *graph = test_import(
      FEED("x", FLOAT) INDEX("0", 0) INDEX("1", 1) INDEX("2", 2) NODE(
          "array", "TensorArrayV3", IN("2") TYPE("dtype", FLOAT)) NODE("a", "Neg", IN("x") FLOATS)
          NODE("first", "TensorArrayWriteV3", IN("array") IN("0") IN("a") IN("array:1") FLOATS)
              NODE("b", "Sub", IN("x") IN("first") FLOATS) NODE(
                  "second", "TensorArrayWriteV3", IN("array") IN("1") IN("b") IN("first") FLOATS)
                  NODE("y", "TensorArrayReadV3",
                       IN("array") IN("0") IN("second") TYPE("dtype", FLOAT)));
  TF_Output x = {TF_GraphOperationByName(graph, "x"), 0},
            y = {TF_GraphOperationByName(graph, "y"), 0};
  TF_Session *session = test_session(graph);
  opyard_plan *plan =
      opyard_plan_from_session(session, &x, 1, &y, 1, ITEMS(ITEM(TF_FLOAT, 1)), 0, test_status);
  float in = 3, out;
  assert_ok(call(plan, DL_FLOATS(&in, 1), DL_FLOATS(&out, 1)));
  assert_true(out == -3);
  opyard_plan_delete(plan);
  TF_DeleteSession(session, test_status);
}

static void an_assigned_variable_never_gives_a_stale_result(void **state UNUSED) {
  TF_Graph *graph =
      test_import(FEED("x", FLOAT) NODE("v", "VarHandleOp",
                                        TYPE("dtype", FLOAT) ATTR("shape", "shape {}")
                                            ATTR("shared_name", "s: 'gain'"))
                      NODE("set", "AssignVariableOp", IN("v") IN("x") TYPE("dtype", FLOAT))
                          NODE("read", "ReadVariableOp", IN("v") TYPE("dtype", FLOAT))
                              NODE("y", "Mul", IN("x") IN("read") FLOATS));
  TF_Output x = {TF_GraphOperationByName(graph, "x"), 0},
            y = {TF_GraphOperationByName(graph, "y"), 0};
  TF_Session *session = test_session(graph);
  TF_Tensor *gain = test_tensor(TF_FLOAT, SCALAR, (float[]){2});
  test_run_target(session, graph, gain, "set");
  opyard_plan *plans[2];
  float in = 3, out;
  for (int i = 0; i < 2; i++) {
    plans[i] = opyard_plan_from_session(session, &x, 1, &y, 1, ITEMS(ITEM(TF_FLOAT, 1)),
                                        i ? OPYARD_PLAN_READ_VARIABLES : 0, test_status);
    assert_ok(call(plans[i], DL_FLOATS(&in, 1), DL_FLOATS(&out, 1)));
    assert_true(out == 6);
  }
  *(float *)TF_TensorData(gain) = 5;
  test_run_target(session, graph, gain, "set");
  assert_status(call(plans[0], DL_FLOATS(&in, 1), DL_FLOATS(&out, 1)), TF_FAILED_PRECONDITION,
                "'gain'", "OPYARD_PLAN_READ_VARIABLES");
  assert_ok(call(plans[1], DL_FLOATS(&in, 1), DL_FLOATS(&out, 1)));
  assert_true(out == 15);
  assert_null(
      opyard_plan_from_session(session, &x, 1, &y, 1, ITEMS(ITEM(TF_INT32, 1)), 0, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "node 'x'", "float, and not int32");
  TF_DeleteSession(session, test_status);
  assert_status(call(plans[1], DL_FLOATS(&in, 1), DL_FLOATS(&out, 1)), TF_FAILED_PRECONDITION,
                "deleted");
  for (int i = 0; i < 2; i++) opyard_plan_delete(plans[i]);
  TF_DeleteTensor(gain);
}

/* Running out of memory */

static void call_and_delete(opyard_plan *plan, float expected) {
  float x[] = {1, 2, 3};
  DLTensor input = DL_FLOATS(x, 1, 3);
  TF_Tensor *y;
  opyard_call_options options = {sizeof options, .allocated = &y};
  RETRY(opyard_plan_call_with(plan, &input, 1, NULL, 1, &options, test_status));
  assert_true(((float *)TF_TensorData(y))[TF_TensorElementCount(y) - 1] == expected);
  TF_DeleteTensor(y);
  opyard_plan_delete(plan);
}

static TF_AttrBuilder *function_node, *product_node;
static TF_Tensor *column;
static opyard_model *saved;

static void plan_a_function(void) {
  opyard_plan *plan;
  RETRY(plan =
            opyard_plan_new(ctx, function_node, NULL, ITEMS(ITEM(TF_FLOAT, 1, 3)), 0, test_status));
  call_and_delete(plan, -9);
}

static void plan_a_product(void) {
  opyard_plan *plan;
  RETRY(plan = opyard_plan_new_with_constants(ctx, product_node, NULL,
                                              ITEMS(ITEM(TF_FLOAT, -1, 3), {0}),
                                              (const TF_Tensor *[]){NULL, column}, 0, test_status));
  call_and_delete(plan, 6);
}

static void plan_a_signature(void) {
  opyard_plan *plan;
  RETRY(plan = opyard_plan_from_signature(saved, NULL, NULL, ITEMS(ITEM(0, 1, 3)), 0, test_status));
  call_and_delete(plan, 12);
}

static void any_allocation_can_fail(void **state UNUSED) {
  function_node = TF_NewAttrBuilder("f");
  product_node = TF_NewAttrBuilder("MatMul");
  column = test_tensor(TF_FLOAT, DIMS(3, 1), (float[]){1, 1, 1});
  saved = load_model();
  test_fail_each_allocation(plan_a_function, false);
  test_fail_each_allocation(plan_a_product, false);
  test_fail_each_allocation(plan_a_signature, false);
  opyard_model_delete(saved);
  TF_DeleteTensor(column);
  TF_DeleteAttrBuilder(product_node);
  TF_DeleteAttrBuilder(function_node);
}

static int set_up(void **state UNUSED) {
  test_add_functions(ctx = test_context(1), library);
  files_enter_scratch_folder();
  files_write_saved_model("model", (float[]){2, 3, 4}, 3, MODEL_WHOLE);
  return 0;
}

static int tear_down(void **state UNUSED) {
  TFE_DeleteContext(ctx);
  return 0;
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_plan_gives_what_a_session_gives),
      cmocka_unit_test(a_constant_gives_the_output_its_shape),
      cmocka_unit_test(a_constant_broadcasts_on_either_side),
      cmocka_unit_test(a_constant_is_copied),
      cmocka_unit_test(a_plan_allocates_outputs_whose_shapes_were_open),
      cmocka_unit_test(a_function_is_planned_by_name_or_by_its_call),
      cmocka_unit_test(shapes_can_be_open_empty_or_of_high_rank),
      cmocka_unit_test(the_float_mode_holds_in_branches_too),
      cmocka_unit_test(an_output_that_overlaps_is_refused),
      cmocka_unit_test(shapes_that_cannot_fit_give_no_plan),
      cmocka_unit_test(a_plan_of_a_branch_keeps_its_functions),
      cmocka_unit_test(a_function_reads_its_variables_in_each_call),
      cmocka_unit_test(a_users_kernel_runs_only_in_calls_and_keeps_to_its_shapes),
      cmocka_unit_test(wrong_options_and_a_deleted_context_are_named),
      cmocka_unit_test(threads_run_a_signature_with_no_allocation),
      cmocka_unit_test(a_tensor_array_keeps_nothing_in_the_scratch),
      cmocka_unit_test(an_assigned_variable_never_gives_a_stale_result),
      cmocka_unit_test(any_allocation_can_fail),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
