#include "tests/support/dataflow.h"

#include <stdio.h>

#include "core/text.h"

#define INTS(name, count, values) \
  NODE(name, "Const", SCALAR_VALUE(INT32, "tensor_shape { " DIM(count) " } int_val: " values))
#define SQUARE "shape { " DIM(2) DIM(2) " }"

/* clang-format off */
static const char shared_nodes[] =
    NODE("n0", "Placeholder", TYPE("dtype", FLOAT) ATTR("shape", SQUARE))
    NODE("n1", "Placeholder", TYPE("dtype", FLOAT) ATTR("shape", SQUARE))
    NODE("zero", "Const", SCALAR_VALUE(INT32, "int_val: 0"))
    NODE("half", "Const", NUMBER(0.5))
    INTS("flat", 1, "4") INTS("square", 2, "[2, 2]") INTS("swap", 2, "[1, 0]")
    ONES("ones", DIM(2) DIM(2))
    NODE("v", "VarHandleOp", TYPE("dtype", FLOAT) ATTR("shape", SQUARE) ATTR("shared_name", "s: 'v'"))
    NODE("init", "AssignVariableOp", IN("v") IN("ones") TYPE("dtype", FLOAT))
    LIBRARY(
        FUNCTION("soften", FLOAT, FLOAT, "b:y:0",
                 INNER("a", "Neg", IN("x") FLOATS) INNER("b", "Tanh", IN("a:y:0") FLOATS))
        FUNCTION("keep", FLOAT, FLOAT, "x", ""));

/* In these, @ stands for the node's name, X and Y in an input for earlier nodes, and ~ for its
 * control inputs. Those with state come last. */
static const char *const templates[] = {
    NODE("@", "AddV2", IN("X") IN("Y") "~" FLOATS),
    NODE("@", "Sub", IN("X") IN("Y") "~" FLOATS),
    NODE("@", "Maximum", IN("X") IN("Y") "~" FLOATS),
    NODE("@", "Mul", IN("X") IN("half") "~" FLOATS),
    NODE("@", "Tanh", IN("X") "~" FLOATS),
    NODE("@", "Neg", IN("X") "~" FLOATS),
    NODE("@", "Identity", IN("X") "~" FLOATS),
    NODE("@", "Const", "~" SCALAR_VALUE(FLOAT, "float_val: 3 tensor_" SQUARE)),
    NODE("@", "Transpose", IN("X") IN("swap") "~" FLOATS),
    NODE("@/a", "Tanh", IN("X") FLOATS) NODE("@", "MatMul", IN("@/a") IN("Y") "~" FLOATS),
    NODE("@/a", "Reshape", IN("X") IN("flat") FLOATS)
        NODE("@", "Reshape", IN("@/a") IN("square") "~" FLOATS),
    NODE("@/a", "Split", IN("zero") IN("X") FLOATS ATTR("num_split", "i: 2"))
        NODE("@", "ConcatV2", IN("@/a:1") IN("@/a") IN("zero") "~" FLOATS ATTR("N", "i: 2")),
    NODE("@/a", "Mean", IN("X") IN("zero") FLOATS) NODE("@", "Sub", IN("Y") IN("@/a") "~" FLOATS),
    NODE("@/a", "NoOp", "~") NODE("@", "Abs", IN("X") IN("^@/a") FLOATS),
    NODE("@", "PartitionedCall", IN("X") "~" CALL("soften", "DT_FLOAT", "DT_FLOAT")),
    NODE("@/a", "Max", IN("Y") IN("swap") FLOATS) NODE("@/b", "Less", IN("@/a") IN("half") FLOATS)
        NODE("@", "StatelessIf", IN("@/b") IN("X") "~" TYPE("Tcond", BOOL) TYPES("Tin", "DT_FLOAT")
             TYPES("Tout", "DT_FLOAT") FUNC("then_branch", "soften") FUNC("else_branch", "keep")),
    NODE("@", "ReadVariableOp", IN("v") "~" TYPE("dtype", FLOAT)),
    NODE("@/a", "AssignAddVariableOp", IN("v") IN("X") "~" TYPE("dtype", FLOAT))
        NODE("@", "ReadVariableOp", IN("v") IN("^@/a") TYPE("dtype", FLOAT)),
};
/* clang-format on */

enum { WITH_STATE = 2, BRANCH = COUNT_OF(templates) - WITH_STATE - 1 };

/* Mostly a recent one, so that paths are long. */
static int earlier_node(uint64_t *seed, int node) {
  uint64_t reach = test_random(seed, 3) && node > 4 ? 4 : (uint64_t)node;
  return node - 1 - (int)test_random(seed, reach);
}

static void write_node(text *out, const char *template, int node, uint64_t *seed) {
  for (const char *at = template; *at; at++) {
    if (*at == '@')
      text_format(out, "n%d", node);
    else if ((*at == 'X' || *at == 'Y') && at[-1] == '\'')
      text_format(out, "n%d", earlier_node(seed, node));
    else if (*at != '~')
      text_add_bytes(out, at, 1);
    else if (test_random(seed, 4) == 0)
      text_format(out, "input: '^n%d' ", earlier_node(seed, node));
  }
}

static TF_Output output_of(TF_Graph *graph, int node) {
  char name[16];
  (void)snprintf(name, sizeof name, "n%d", node);
  return (TF_Output){TF_GraphOperationByName(graph, name), 0};
}

dataflow dataflow_new(uint64_t seed) {
  dataflow self = {.has_state = test_random(&seed, 3) == 0};
  bool may_branch = test_random(&seed, 3) == 0;
  text graph_def = {0};
  text_add(&graph_def, shared_nodes);
  for (int node = DATAFLOW_FEEDS; node < DATAFLOW_NODES; node++) {
    uint64_t chosen = test_random(&seed, COUNT_OF(templates) - (self.has_state ? 0 : WITH_STATE));
    if (chosen == BRANCH && !may_branch) chosen = 0;
    self.has_branch |= chosen == BRANCH;
    write_node(&graph_def, templates[chosen], node, &seed);
  }
  self.graph = test_import(graph_def.data);
  text_destroy(&graph_def);
  for (int i = 0; i < DATAFLOW_FEEDS; i++) {
    self.feeds[i] = output_of(self.graph, i);
    for (int k = 0; k < 4; k++) self.inputs[i][k] = (float)test_random(&seed, 200) / 100 - 1;
  }
  for (int i = 0; i < DATAFLOW_FETCHES; i++)
    self.fetches[i] =
        output_of(self.graph, DATAFLOW_NODES - 1 - (int)test_random(&seed, 1 + 5 * i));
  return self;
}

TF_Session *dataflow_session(const dataflow *self) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = TF_NewSession(self->graph, options, test_status);
  assert_ok(test_status);
  TF_DeleteSessionOptions(options);
  test_run_target(session, self->graph, NULL, "init");
  return session;
}

void dataflow_run(const dataflow *self, TF_Session *session, dataflow_results out) {
  TF_Tensor *inputs[DATAFLOW_FEEDS], *outputs[DATAFLOW_FETCHES];
  for (int i = 0; i < DATAFLOW_FEEDS; i++)
    inputs[i] = test_tensor(TF_FLOAT, DIMS(2, 2), self->inputs[i]);
  TF_SessionRun(session, NULL, self->feeds, inputs, DATAFLOW_FEEDS, self->fetches, outputs,
                DATAFLOW_FETCHES, NULL, 0, NULL, test_status);
  assert_ok(test_status);
  for (int i = 0; i < DATAFLOW_FETCHES; i++) {
    assert_int_equal(TF_TensorByteSize(outputs[i]), sizeof out[i]);
    memcpy(out[i], TF_TensorData(outputs[i]), sizeof out[i]);
    TF_DeleteTensor(outputs[i]);
  }
  for (int i = 0; i < DATAFLOW_FEEDS; i++) TF_DeleteTensor(inputs[i]);
}
