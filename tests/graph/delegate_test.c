/* Delegates. The one here compiles a partition to a plan of its function. */
#include "opyard/delegate.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/hash.h"
#include "core/text.h"
#include "opyard/kernel.h"
#include "tests/support/dataflow.h"
#include "tests/support/heap.h"
#include "tests/support/plans.h"

enum { MOST_ARGUMENTS = 64 };

typedef struct fake {
  const char *ops;     /* that it takes, each followed by a space; NULL for some of all */
  uint64_t seed;       /* which of those */
  const char *refused; /* it fails to compile a partition that starts with this op */
  void (*inspect)(const opyard_node *node);
  void (*compute)(void *state, TF_OpKernelContext *ctx); /* instead of the plan */
  _Atomic int compiled, ran, unloaded, released;
  opyard_delegate *delegate;
} fake;

typedef struct fake_kernel {
  fake *owner;
  TFE_Context *ctx;
  opyard_plan *plan;
} fake_kernel;

static bool takes(void *arg, const opyard_node *node) {
  const fake *self = arg;
  if (self->inspect) self->inspect(node);
  if (!self->ops)
    return hash_mix(hash_bytes(node->name, strlen(node->name)), self->seed) % 100 < 60;
  const char *found = strstr(self->ops, node->op);
  return found && found[strlen(node->op)] == ' ';
}

static void run_plan(void *state, TF_OpKernelContext *ctx) {
  fake_kernel *self = state;
  self->owner->ran++;
  DLTensor inputs[MOST_ARGUMENTS];
  TF_Tensor *outputs[MOST_ARGUMENTS];
  for (int i = 0; i < TF_NumInputs(ctx); i++) {
    opyard_view view = opyard_kernel_context_input(ctx, i);
    inputs[i] =
        dl_host_tensor(view.data, opyard_plan_input(self->plan, i)->dtype, view.dims, view.rank);
  }
  TF_Status *status = TF_NewStatus();
  opyard_call_options options = {sizeof options, .allocated = outputs};
  opyard_plan_call_with(self->plan, inputs, TF_NumInputs(ctx), NULL, TF_NumOutputs(ctx), &options,
                        status);
  for (int i = 0; i < TF_NumOutputs(ctx); i++) {
    if (TF_GetCode(status) == TF_OK) TF_SetOutput(ctx, i, outputs[i], status);
    TF_DeleteTensor(outputs[i]);
  }
  TF_OpKernelContext_Failure(ctx, status);
  TF_DeleteStatus(status);
}

static void unload(void *state) {
  fake_kernel *self = state;
  self->owner->unloaded++;
  opyard_plan_delete(self->plan);
  TFE_DeleteContext(self->ctx);
  free(self);
}

/* By way of its serialized form. */
static opyard_plan *plan_function(TFE_Context *ctx, const opyard_partition *part,
                                  TF_Status *status) {
  TF_Function *function = opyard_partition_to_function(part, NULL, status);
  TF_Buffer bytes = {0};
  if (function) TF_FunctionToFunctionDef(function, &bytes, status);
  if (bytes.data) TFE_ContextAddFunctionDef(ctx, bytes.data, bytes.length, status);
  if (bytes.data) bytes.data_deallocator((void *)bytes.data, bytes.length);
  TF_DeleteFunction(function);
  if (TF_GetCode(status) != TF_OK) return NULL;
  TF_ShapeAndType items[MOST_ARGUMENTS];
  for (int i = 0; i < part->num_inputs; i++) {
    const opyard_graph_value *input = part->inputs[i];
    items[i] = (TF_ShapeAndType){input->rank, (int64_t *)input->dims, input->dtype};
  }
  TF_AttrBuilder *node = TF_NewAttrBuilder(part->name);
  opyard_plan *plan =
      opyard_plan_new(ctx, node, NULL, &(TF_ShapeAndTypeList){part->num_inputs, items}, 0, status);
  TF_DeleteAttrBuilder(node);
  return plan;
}

static TF_KernelBuilder *compile(void *arg, const opyard_partition *part, TF_Status *status) {
  fake *self = arg;
  self->compiled++;
  fake_kernel *kernel = calloc(1, sizeof *kernel);
  kernel->owner = self;
  TF_KernelBuilder *builder =
      TF_NewKernelBuilder(part->name, "CPU", NULL, self->compute ? self->compute : run_plan, NULL);
  opyard_kernel_builder_set_user_data(builder, kernel, unload);
  if (self->refused && strcmp(part->nodes[0]->op, self->refused) == 0) {
    TF_SetStatus(status, TF_UNIMPLEMENTED, "no registers left");
  } else if (self->compute) {
    opyard_kernel_builder_use_shape_function(builder);
  } else {
    TFE_ContextOptions *options = TFE_NewContextOptions();
    if ((kernel->ctx = TFE_NewContext(options, status)))
      kernel->plan = plan_function(kernel->ctx, part, status);
    TFE_DeleteContextOptions(options);
  }
  return builder;
}

static void release(void *arg) { ((fake *)arg)->released++; }

static opyard_delegate *try_add(fake *self, const char *name, opyard_registry *registry) {
  opyard_delegate_def def = {sizeof def, name, NULL, takes, compile, self, release};
  return self->delegate = opyard_delegate_new(registry, &def, test_status);
}

static void add(fake *self, const char *name) { assert_non_null(try_add(self, name, NULL)); }

/* Once nothing uses it. */
static void take_away(fake *self) {
  opyard_delegate_delete(self->delegate);
  assert_int_equal(self->unloaded, self->compiled);
  assert_int_equal(self->released, 1);
}

/* "a b | c", for the nodes of each partition. It lasts until the next call. */
static const char *describe(TF_Session *session) {
  static char names[256];
  opyard_partitions *list = opyard_session_delegated(session, test_status);
  const opyard_partition *part;
  size_t length = 0;
  *names = 0;
  for (size_t i = 0; (part = opyard_partitions_at(list, i)); i++)
    for (int k = 0; k < part->num_nodes; k++)
      length += (size_t)snprintf(names + length, sizeof names - length, "%s%s",
                                 k   ? " "
                                 : i ? " | "
                                     : "",
                                 part->nodes[k]->name);
  opyard_partitions_delete(list);
  return names;
}

/* Which partitions are formed */

#define UNARY(name, op, inputs) NODE(name, op, inputs FLOATS)

/* clang-format off */
static const struct grouping {
  const char *name, *graph, *partitions;
  float result; /* of "y", for an "x" of 3 */
} groupings[] = {
    {"a chain", UNARY("a", "Neg", IN("x")) UNARY("y", "Square", IN("a")), "a y", 9},
    {"a path through another node splits",
     UNARY("a", "Neg", IN("x")) UNARY("b", "Abs", IN("a")) UNARY("y", "Mul", IN("a") IN("b")),
     "a | y", -9},
    {"a control path splits",
     UNARY("a", "Neg", IN("x")) UNARY("b", "Abs", IN("x") IN("^a"))
     UNARY("y", "Square", IN("a") IN("^b")), "a | y", 9},
    {"so does one through a forwarder",
     UNARY("a", "Neg", IN("x")) UNARY("b", "Abs", IN("a")) UNARY("c", "Identity", IN("a") IN("^b"))
     UNARY("y", "Square", IN("c")), "a | y", 9},
    {"and one through folded constants",
     UNARY("a", "Neg", IN("x")) UNARY("b", "Abs", IN("a")) NODE("c", "Const", IN("^b") NUMBER(2))
     UNARY("d", "Neg", IN("c")) UNARY("e", "Neg", IN("d")) UNARY("y", "Mul", IN("a") IN("e")),
     "a | y", -6},
    {"what only orders does not split",
     UNARY("a", "Neg", IN("x")) NODE("b", "NoOp", IN("^a")) UNARY("c", "Identity", IN("a") IN("^b"))
     UNARY("y", "Square", IN("c")), "a y", 9},
    {"a node joins its readers",
     UNARY("a", "Neg", IN("x")) UNARY("b", "Square", IN("x")) UNARY("c", "Abs", IN("a"))
     UNARY("y", "Mul", IN("b") IN("c")), "a | b y", 27},
    {"calls are seen through",
     LIBRARY(FUNCTION("f", FLOAT, FLOAT, "a:y:0", INNER("a", "Neg", IN("x") FLOATS)))
     UNARY("a", "Neg", IN("x")) NODE("b", "PartitionedCall", IN("a") CALL("f", "DT_FLOAT", "DT_FLOAT"))
     UNARY("y", "Square", IN("b")), "a b/a y", 9},
    {"names of the function's own",
     UNARY("input_0", "Neg", IN("x")) UNARY("output_0", "Neg", IN("input_0"))
     UNARY("y", "Square", IN("output_0")), "input_0 output_0 y", 9},
    {"a node can refuse delegates",
     UNARY("a", "Neg", IN("x") ATTR("_delegate", "s: ''")) UNARY("y", "Square", IN("a")), "y", 9},
    {"TensorFlow 1's branches",
     NODE("t", "Const", SCALAR_VALUE(BOOL, "bool_val: true")) UNARY("s", "Switch", IN("x") IN("t"))
     UNARY("a", "Neg", IN("s:1")) UNARY("b", "Square", IN("a")) UNARY("c", "Abs", IN("s"))
     UNARY("y", "Merge", IN("b") IN("c") ATTR("N", "i: 2")), "a b", 9},
};
/* clang-format on */

static TF_Graph *import_with_x(const char *nodes) {
  static char whole[4096];
  (void)snprintf(whole, sizeof whole, "%s%s", FEED("x", FLOAT), nodes);
  return test_import(whole);
}

static void partitions_are_formed(void **state) {
  const struct grouping *row = *state;
  fake own = {.ops = "Neg Square Mul "};
  add(&own, "fake");
  TF_Graph *graph = import_with_x(row->graph);
  TF_Session *session = test_session(graph);
  for (int run = 0; run < 2; run++)
    assert_true(test_fetch_float(session, graph, 3, "y") == row->result);
  assert_string_equal(describe(session), row->partitions);
  assert_int_equal(own.ran, 2 * own.compiled);
  TF_DeleteSession(session, test_status);
  take_away(&own);
}

/* The property. A graph's units are its operations, or the partitions that those are in. */

enum { MOST_UNITS = 128 };

typedef struct units {
  TF_Operation *operations[MOST_UNITS];
  int of_operation[MOST_UNITS], count;
  const char *delegates[MOST_UNITS];
  bool is_step[MOST_UNITS]; /* others are folded or forwarded, and so can be inside a partition */
  bool reaches[MOST_UNITS][MOST_UNITS];
} units;

static text offered; /* each name between spaces */

static void note_offer(const opyard_node *node) { text_format(&offered, " %s ", node->name); }

static bool is_step(TF_Operation *operation) {
  const char *op = TF_OperationOpType(operation);
  char name[32];
  (void)snprintf(name, sizeof name, " %s%s ", TF_OperationName(operation),
                 strcmp(op, "PartitionedCall") == 0 ? "/a" : "");
  return strstr(text_string(&offered), name) || strcmp(op, "AssignAddVariableOp") == 0 ||
         strcmp(op, "StatelessIf") == 0;
}

static int index_of(const units *self, const TF_Operation *operation) {
  int index = 0;
  while (self->operations[index] != operation) index++;
  return index;
}

static void add_edge(units *self, const TF_Operation *from, int to) {
  int source = self->of_operation[index_of(self, from)], target = self->of_operation[to];
  self->reaches[source][target] |= source != target;
}

/* To wait for a call is to wait for what it waits for and for its effects, but not for its inputs.
 */
static void add_controls(units *self, TF_Operation *of, int to) {
  TF_Operation *controls[4];
  for (int k = TF_OperationGetControlInputs(of, controls, 4); k--;) {
    if (strcmp(TF_OperationOpType(controls[k]), "PartitionedCall") == 0)
      add_controls(self, controls[k], to);
    else
      add_edge(self, controls[k], to);
  }
}

/* Gives false if a partition has a node of a function, which is no operation. */
static bool find_units(units *self, TF_Graph *graph, const opyard_partitions *list) {
  for (size_t at = 0; (self->operations[self->count] = TF_GraphNextOperation(graph, &at));)
    self->of_operation[self->count] = self->count, self->count++;
  int operations = self->count;
  bool is_whole = true;
  const opyard_partition *part;
  for (size_t i = 0; (part = opyard_partitions_at(list, i)); i++) {
    assert_null(part->failure);
    for (int k = 0; !part->function && k < part->num_nodes; k++) {
      TF_Operation *member = TF_GraphOperationByName(graph, part->nodes[k]->name);
      if (member) self->of_operation[index_of(self, member)] = self->count;
      is_whole &= member != NULL;
    }
    if (part->function) continue;
    self->is_step[self->count] = true;
    self->delegates[self->count++] = part->delegate;
  }
  for (int i = 0; i < operations; i++) {
    TF_Operation *operation = self->operations[i];
    for (int k = 0; k < TF_OperationNumInputs(operation); k++)
      add_edge(self, TF_OperationInput((TF_Input){operation, k}).oper, i);
    add_controls(self, operation, i);
    self->is_step[i] = is_step(operation);
  }
  return is_whole;
}

static void close_paths(units *self, bool through_steps) {
  for (int via = 0; via < self->count; via++)
    for (int from = 0; self->is_step[via] == through_steps && from < self->count; from++)
      for (int to = 0; self->reaches[from][via] && to < self->count; to++)
        self->reaches[from][to] |= self->reaches[via][to] && (through_steps || from != to);
}

static bool has_path_by_another(const units *self, int from, int to) {
  for (int via = 0; via < self->count; via++)
    if (self->is_step[via] && self->reaches[from][via] && self->reaches[via][to]) return true;
  return false;
}

/* Returns how many pairs it has found to be inseparable. Nodes with state are kept in an
 * order that the edges do not show. */
static int check_partitions(const dataflow *random, const opyard_partitions *list) {
  static units found;
  memset(&found, 0, sizeof found);
  bool is_whole = find_units(&found, random->graph, list);
  close_paths(&found, false);
  close_paths(&found, true);
  int pairs = 0;
  for (int a = 0; is_whole && a < found.count; a++) {
    assert_false(found.is_step[a] && found.reaches[a][a]);
    for (int b = 0; !random->has_state && found.delegates[a] && b < a; b++) {
      if (!found.delegates[b] || strcmp(found.delegates[a], found.delegates[b]) != 0) continue;
      assert_true(has_path_by_another(&found, b, a));
      pairs++;
    }
  }
  return pairs;
}

static void random_claims_make_no_cycle_and_change_no_result(void **state UNUSED) {
  int pairs = 0, compiled = 0;
  for (uint64_t seed = 0; seed < (TEST_BUILD_IS_SLOW ? 60 : 600); seed++) {
    dataflow random = dataflow_new(seed);
    dataflow_results expected[2], got;
    TF_Session *session = dataflow_session(&random);
    for (int run = 0; run < 2; run++) dataflow_run(&random, session, expected[run]);
    TF_DeleteSession(session, test_status);

    fake first = {.seed = seed, .inspect = note_offer}, second = {.seed = ~seed};
    add(&first, "first");
    if (seed % 2) add(&second, "second");
    session = dataflow_session(&random);
    for (int run = 0; run < 2; run++) {
      dataflow_run(&random, session, got);
      assert_memory_equal(got, expected[run], sizeof got);
    }
    opyard_partitions *list = opyard_session_delegated(session, test_status);
    pairs += check_partitions(&random, list);
    text_destroy(&offered);
    offered = (text){0};
    compiled += first.compiled;
    assert_null(opyard_partitions_at(list, (size_t)(first.compiled + second.compiled)));
    opyard_partitions_delete(list);
    TF_DeleteSession(session, test_status);
    TF_DeleteGraph(random.graph);
    take_away(&first);
    if (seed % 2) take_away(&second);
  }
  assert_true(pairs > 20 && compiled > 100);
}

/* What a delegate sees */

static int inspected;

static void inspect_product(const opyard_node *node) {
  bool transposes;
  assert_string_equal(node->op, "MatMul");
  assert_int_equal(opyard_attr_builder_get_bool(node->attrs, "transpose_b", &transposes, NULL),
                   TF_OK);
  assert_false(transposes);
  const opyard_graph_value *x = node->inputs[0], *weights = node->inputs[1], *y = node->outputs[0];
  assert_string_equal(x->name, "x:0");
  assert_false(x->is_constant);
  assert_true(weights->is_constant);
  assert_true(((const float *)TF_TensorData(weights->constant))[5] == -1);
  assert_ptr_equal(y->maker, node);
  assert_int_equal(y->dtype, TF_FLOAT);
  assert_int_equal(y->rank, 2);
  assert_memory_equal(y->dims, ((int64_t[]){-1, 3}), 2 * sizeof(int64_t));
  inspected++;
}

/* clang-format off */
static const char product[] =
    NODE("x", "Placeholder", TYPE("dtype", FLOAT) ATTR("shape", "shape { " DIM(-1) DIM(2) " }"))
    ONES("ones", DIM(2) DIM(3))
    NODE("v", "VarHandleOp", TYPE("dtype", FLOAT) ATTR("shape", "shape { " DIM(2) DIM(3) " }")
                                 ATTR("shared_name", "s: 'v'"))
    NODE("init", "AssignVariableOp", IN("v") IN("ones") TYPE("dtype", FLOAT))
    NODE("read", "ReadVariableOp", IN("v") TYPE("dtype", FLOAT))
    UNARY("w", "Neg", IN("read")) UNARY("y", "MatMul", IN("x") IN("w"))
    UNARY("z", "Identity", IN("y"));
/* clang-format on */

static void fill_with_rows(void *state UNUSED, TF_OpKernelContext *ctx) {
  opyard_view y = opyard_kernel_context_output(ctx, 0);
  for (int64_t i = 0; i < y.count; i++) ((float *)y.data)[i] = (float)y.dims[0];
}

static void it_sees_attributes_shapes_and_weights_and_compiles_once(void **state UNUSED) {
  fake own = {.ops = "MatMul ", .inspect = inspect_product, .compute = fill_with_rows};
  add(&own, "fake");
  TF_Graph *graph = test_import(product);
  TF_Session *session = test_session(graph);
  test_run_target(session, graph, NULL, "init");
  for (int64_t rows = 1; rows < 4; rows++) {
    TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(rows, 2), NULL);
    TF_Tensor *y = test_fetch(session, graph, x, rows == 2 ? "z" : "y");
    assert_int_equal(TF_TensorElementCount(y), 3 * rows);
    assert_true(*(float *)TF_TensorData(y) == (float)rows);
    TF_DeleteTensor(x);
    TF_DeleteTensor(y);
  }
  assert_int_equal(inspected, 2);
  assert_int_equal(own.compiled, 1);
  TF_DeleteSession(session, test_status);
  take_away(&own);
}

/* Failures */

static const char two_partitions[] =
    UNARY("a", "Neg", IN("x")) UNARY("b", "Abs", IN("a")) UNARY("y", "Square", IN("b"));

static void nodes_run_as_usual_if_compiling_fails(void **state UNUSED) {
  fake own = {.ops = "Neg Square ", .refused = "Square"};
  add(&own, "fake");
  TF_Graph *graph = import_with_x(two_partitions);
  TF_Session *session = test_session(graph);
  const char *kernels = test_watch_kernels(session);
  assert_true(test_fetch_float(session, graph, 3, "y") == 9);
  assert_string_equal(kernels, "fake_0 Abs+Square ");
  opyard_partitions *list = opyard_session_delegated(session, test_status);
  TF_DeleteSession(session, test_status);
  take_away(&own);
  assert_null(opyard_partitions_at(list, 0)->failure);
  assert_string_equal(opyard_partitions_at(list, 1)->failure, "no registers left");
  assert_string_equal(opyard_partitions_at(list, 1)->inputs[0]->name, "b:0");
  opyard_partitions_delete(list);
}

static void give_a_scalar(void *state UNUSED, TF_OpKernelContext *ctx) {
  test_output_float(ctx, 1);
}

static TF_KernelBuilder *compile_badly(void *arg, const opyard_partition *part,
                                       TF_Status *status UNUSED) {
  return arg ? TF_NewKernelBuilder(part->name, "CPU", NULL, give_a_scalar, NULL) : NULL;
}

static bool takes_all(void *arg UNUSED, const opyard_node *node UNUSED) { return true; }

static void a_wrong_answer_is_named(void **state UNUSED) {
  TF_Graph *graph = test_import(product);
  TF_Session *session = test_session(graph);
  test_run_target(session, graph, NULL, "init");
  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(1, 2), NULL);
  opyard_delegate_def def = {sizeof def, "bad", "CPU", takes_all, compile_badly, .arg = &def};
  opyard_delegate *bad = opyard_delegate_new(NULL, &def, test_status);
  assert_null(test_fetch(session, graph, x, "y"));
  assert_status(test_status, TF_INTERNAL, "bad_0", "'y:0' the shape []", "[?,3]");
  opyard_delegate_delete(bad);

  def.arg = NULL;
  bad = opyard_delegate_new(NULL, &def, test_status);
  TF_DeleteTensor(test_fetch(session, graph, x, "y"));
  assert_ok(test_status);
  opyard_partitions *list = opyard_session_delegated(session, test_status);
  assert_non_null(strstr(opyard_partitions_at(list, 0)->failure, "gave no builder"));
  opyard_partitions_delete(list);
  opyard_delegate_delete(bad);
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

static void a_wrong_definition_is_refused_and_released(void **state UNUSED) {
  fake own = {.ops = ""}, other = {.ops = ""};
  assert_null(try_add(&own, "no good", NULL));
  assert_status(test_status, TF_INVALID_ARGUMENT, "'no good'");
  assert_int_equal(own.released--, 1);
  add(&own, "fake");
  opyard_registry *registry = opyard_registry_new(test_status);
  assert_null(try_add(&other, "fake", registry));
  assert_status(test_status, TF_ALREADY_EXISTS, "'fake'");
  assert_int_equal(other.released, 1);
  opyard_registry_release(registry);
  take_away(&own);
}

static void square(void *state UNUSED, TF_OpKernelContext *ctx) {
  float x = *(const float *)opyard_kernel_context_input(ctx, 0).data;
  *(float *)opyard_kernel_context_output(ctx, 0).data = x * x;
}

static TF_Graph *starved_graph;
static TF_Tensor *three;

/* A partition that gets no memory may run as usual, which gives the same result. */
static void delegate_and_run(void) {
  fake own = {.ops = "Square ", .compute = square};
  RETRY(try_add(&own, "fake", NULL));
  own.released = 0; /* by a try that failed */
  TF_SessionOptions *options;
  RETRY_IF_NULL(options = TF_NewSessionOptions());
  TF_Session *session;
  RETRY(session = TF_NewSession(starved_graph, options, test_status));
  TF_DeleteSessionOptions(options);
  TF_Output x = {TF_GraphOperationByName(starved_graph, "x"), 0};
  TF_Output y = {TF_GraphOperationByName(starved_graph, "y"), 0};
  TF_Tensor *result;
  RETRY(TF_SessionRun(session, NULL, &x, &three, 1, &y, &result, 1, NULL, 0, NULL, test_status));
  assert_true(*(float *)TF_TensorData(result) == 9);
  TF_DeleteTensor(result);
  opyard_partitions *list;
  RETRY(list = opyard_session_delegated(session, test_status));
  TF_Function *function;
  RETRY(function = opyard_partition_to_function(opyard_partitions_at(list, 0), NULL, test_status));
  TF_DeleteFunction(function);
  opyard_partitions_delete(list);
  TF_DeleteSession(session, test_status);
  take_away(&own);
}

static void any_allocation_can_fail(void **state UNUSED) {
  starved_graph = import_with_x(two_partitions);
  three = test_tensor(TF_FLOAT, NULL, 0, &(float){3});
  test_fail_each_allocation(delegate_and_run, false);
  TF_DeleteTensor(three);
}

/* Functions, registries and threads */

static void *call_function(void *ctx) {
  TF_Status *status = TF_NewStatus();
  TF_Tensor *value = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
  *(float *)TF_TensorData(value) = 3;
  TFE_TensorHandle *x = TFE_NewTensorHandle(value, status), *y = NULL;
  TFE_Op *op = TFE_NewOp(ctx, "f", status);
  TFE_OpAddInput(op, x, status);
  TFE_Execute(op, &y, &(int){1}, status);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(x);
  TF_DeleteTensor(value);
  TF_DeleteStatus(status);
  return y;
}

static void threads_compile_a_function_once_on_its_own_registry(void **state UNUSED) {
  opyard_registry *registry = opyard_registry_new(test_status);
  TFE_ContextOptions *options = TFE_NewContextOptions();
  opyard_context_options_set_registry(options, registry);
  TFE_Context *contexts[] = {TFE_NewContext(options, test_status), test_context(1)};
  TFE_DeleteContextOptions(options);
  fake own = {.ops = "Neg "};
  assert_non_null(try_add(&own, "fake", registry));
  opyard_registry_release(registry);
  for (int i = 0; i < 2; i++) {
    test_add_functions(contexts[i], LIBRARY(FUNCTION("f", FLOAT, FLOAT, "a:y:0",
                                                     INNER("a", "Neg", IN("x") FLOATS))));
    pthread_t threads[4];
    for (size_t k = 0; k < COUNT_OF(threads); k++)
      assert_int_equal(pthread_create(&threads[k], NULL, call_function, contexts[i]), 0);
    for (size_t k = 0; k < COUNT_OF(threads); k++) {
      void *y;
      pthread_join(threads[k], &y);
      assert_true(test_take_float(y) == -3);
    }
    assert_int_equal(own.compiled, 1);
    assert_int_equal(own.ran, 4);
  }
  opyard_partitions *list = opyard_context_delegated(contexts[0], test_status);
  assert_string_equal(opyard_partitions_at(list, 0)->function, "f");
  opyard_partitions_delete(list);

  /* A plan keeps its kernels, and a function is prepared anew. */
  TF_AttrBuilder *node = TF_NewAttrBuilder("f");
  opyard_plan *plan =
      opyard_plan_new(contexts[0], node, NULL, ITEMS(ITEM(TF_FLOAT, 1)), 0, test_status);
  TF_DeleteAttrBuilder(node);
  opyard_delegate_delete(own.delegate);
  assert_true(test_take_float(call_function(contexts[0])) == -3);
  float x = 2, y;
  DLTensor tensors[] = {DL_FLOATS(&x, 1), DL_FLOATS(&y, 1)};
  assert_int_equal(opyard_plan_call(plan, tensors, 1, tensors + 1, 1, test_status), TF_OK);
  assert_true(y == -2 && own.ran == 5 && !own.released);
  opyard_plan_delete(plan);
  assert_true(own.unloaded == 2 && own.released == 1);
  for (int i = 0; i < 2; i++) TFE_DeleteContext(contexts[i]);
}

/* clang-format off */
static const char with_a_loop[] =
    LIBRARY(FUNCTION("body", FLOAT, FLOAT, "a:y:0", INNER("a", "Square", IN("x") FLOATS))
            FUNCTION("is_small", FLOAT, BOOL, "b:z:0",
                     INNER("a", "Const", NUMBER(50)) INNER("b", "Less", IN("x") IN("a:output:0") FLOATS)))
    NODE("y", "While", IN("x") TYPES("T", "DT_FLOAT") FUNC("cond", "is_small") FUNC("body", "body"));
/* clang-format on */

static void a_plan_compiles_its_loops_when_it_is_made(void **state UNUSED) {
  fake own = {.ops = "Square "};
  add(&own, "fake");
  TF_Graph *graph = import_with_x(with_a_loop);
  TF_Session *session = test_session(graph);
  TF_Output ends[] = {{TF_GraphOperationByName(graph, "x"), 0},
                      {TF_GraphOperationByName(graph, "y"), 0}};
  opyard_plan *plan = opyard_plan_from_session(session, ends, 1, ends + 1, 1, NULL, 0, test_status);
  assert_int_equal(own.compiled, 1);
  opyard_delegate_delete(own.delegate);
  float x = 3, y;
  DLDataType real = {kDLFloat, 32, 1};
  DLTensor tensors[] = {dl_host_tensor(&x, real, SCALAR), dl_host_tensor(&y, real, SCALAR)};
  assert_int_equal(opyard_plan_call(plan, tensors, 1, tensors + 1, 1, test_status), TF_OK);
  assert_true(y == 81 && own.ran == 2);
  opyard_plan_delete(plan);
  TF_DeleteSession(session, test_status);
  assert_int_equal(own.released, 1);
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_claims_make_no_cycle_and_change_no_result),
      cmocka_unit_test(it_sees_attributes_shapes_and_weights_and_compiles_once),
      cmocka_unit_test(nodes_run_as_usual_if_compiling_fails),
      cmocka_unit_test(a_wrong_answer_is_named),
      cmocka_unit_test(a_wrong_definition_is_refused_and_released),
      cmocka_unit_test(any_allocation_can_fail),
      cmocka_unit_test(a_plan_compiles_its_loops_when_it_is_made),
      cmocka_unit_test(threads_compile_a_function_once_on_its_own_registry),
  };
  return test_run_rows(groupings, partitions_are_formed) +
         cmocka_run_group_tests(tests, NULL, NULL);
}
