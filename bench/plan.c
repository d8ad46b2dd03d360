/* A call through a plan, beside a bare call of the same sum through a function pointer. */
#include <opyard/plan.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../core/float_mode.h"
#include "dispatch_values.h"
#include "harness.h"
#include "plain_add.h"

static void require_sum(const float *sum) {
  for (int i = 0; i < 4; i++) bench_require(sum[i] == x_plus_y[i], "a result is wrong");
}

static void loop_pointer(const void *data, long calls) {
  (void)data;
  void (*volatile add)(const float *, const float *, float *, int64_t) = plain_add;
  float sum[4] = {0};
  while (calls-- > 0) add(x_values, y_values, sum, 4);
  require_sum(sum);
}

/* The least that any call with default flags can cost. */
static void loop_pointer_flushing(const void *data, long calls) {
  (void)data;
  void (*volatile add)(const float *, const float *, float *, int64_t) = plain_add;
  float sum[4] = {0};
  while (calls-- > 0) {
    float_mode outer = float_mode_enter();
    add(x_values, y_values, sum, 4);
    float_mode_set(outer);
  }
  require_sum(sum);
}

static TF_Code add_directly(void *state, const DLTensor *inputs, const DLTensor *outputs,
                            TF_Status *status) {
  (void)state, (void)status;
  plain_add(inputs[0].data, inputs[1].data, outputs[0].data, outputs[0].shape[0]);
  return TF_OK;
}

static void refuse_compute(void *state, TF_OpKernelContext *context) {
  (void)state, (void)context;
  bench_fail("the plan did not use the direct call");
}

static void register_own_kernel(const void *data) {
  (void)data;
  TF_KernelBuilder *builder = TF_NewKernelBuilder("AddV2", "CPU", NULL, refuse_compute, NULL);
  TF_KernelBuilder_Label(builder, "own");
  opyard_kernel_builder_set_direct_call(builder, add_directly);
  TF_RegisterKernelBuilder("OwnAdd", builder, NULL);
}

typedef struct plan_case {
  int64_t length;
  unsigned flags;
  const char *label;
  bool has_own_dims;
} plan_case;

static void loop_plan(const void *data, long calls) {
  const plan_case *timed = data;
  TF_Status *status = TF_NewStatus();
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_Context *context = TFE_NewContext(options, status);
  TF_AttrBuilder *node = TF_NewAttrBuilder("AddV2");
  opyard_attr_builder_set_string(node, "_kernel", timed->label, strlen(timed->label));
  TF_ShapeAndType vector = {1, (int64_t[]){timed->length}, TF_FLOAT};
  TF_ShapeAndTypeList both = {2, (TF_ShapeAndType[]){vector, vector}};
  opyard_plan *plan = opyard_plan_new(context, node, "/cpu:0", &both, timed->flags, status);
  bench_require(plan != NULL, TF_Message(status));

  float sum[4] = {0};
  int64_t length = 4;
  DLTensor tensors[3];
  for (int i = 0; i < 3; i++) {
    tensors[i] = i < 2 ? *opyard_plan_input(plan, i) : *opyard_plan_output(plan, 0);
    if (timed->has_own_dims) tensors[i].shape = &length;
  }
  tensors[0].data = (void *)x_values;
  tensors[1].data = (void *)y_values;
  tensors[2].data = sum;
  while (calls-- > 0)
    if (opyard_plan_call(plan, tensors, 2, tensors + 2, 1, status) != TF_OK)
      bench_fail(TF_Message(status));
  require_sum(sum);

  opyard_plan_delete(plan);
  TF_DeleteAttrBuilder(node);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
}

/* Functions: a chain of small ops that no pass fuses. Its figure is for one of them. */

enum { CHAIN_LENGTH = 100 };

typedef struct chain_case {
  const char *op;
  bool is_binary; /* its second input is the function's */
} chain_case;

static TF_Output add_node(TF_Graph *graph, const char *op, const TF_Output *inputs, int count) {
  static int serial;
  char name[32];
  snprintf(name, sizeof name, "node%d", serial++);
  TF_OperationDescription *node = TF_NewOperation(graph, op, name);
  for (int i = 0; i < count; i++) TF_AddInput(node, inputs[i]);
  if (count == 0) TF_SetAttrType(node, "dtype", TF_FLOAT);
  TF_Output output = {TF_FinishOperation(node, NULL), 0};
  bench_require(output.oper != NULL, "a node was refused");
  return output;
}

static TFE_Context *chain_context;
static opyard_plan *chain_plan;

static void plan_chain(const void *data) {
  const chain_case *chain = data;
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  TF_Output arguments[] = {add_node(graph, "Placeholder", NULL, 0),
                           add_node(graph, "Placeholder", NULL, 0)};
  TF_Output last = arguments[0];
  for (int i = 0; i < CHAIN_LENGTH; i++)
    last = add_node(graph, chain->op, (TF_Output[]){last, arguments[1]}, 1 + chain->is_binary);
  TF_Function *function = TF_GraphToFunction(graph, "chain", 0, -1, NULL, 2, arguments, 1, &last,
                                             NULL, NULL, NULL, status);
  opyard_plan_delete(chain_plan);
  TFE_DeleteContext(chain_context);
  TFE_ContextOptions *options = TFE_NewContextOptions();
  chain_context = TFE_NewContext(options, status);
  TFE_ContextAddFunction(chain_context, function, status);
  TF_AttrBuilder *call = TF_NewAttrBuilder("chain");
  TF_ShapeAndType square = {2, (int64_t[]){2, 2}, TF_FLOAT};
  setenv("OPYARD_SKIP_PASSES", "fuse,chain", 1);
  chain_plan =
      opyard_plan_new(chain_context, call, "/cpu:0",
                      &(TF_ShapeAndTypeList){2, (TF_ShapeAndType[]){square, square}}, 0, status);
  bench_require(chain_plan != NULL, TF_Message(status));
  TF_DeleteAttrBuilder(call);
  TFE_DeleteContextOptions(options);
  TF_DeleteFunction(function);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
}

/* The second input is the identity matrix. */
static void loop_chain(const void *data, long calls) {
  const chain_case *chain = data;
  float x[] = {1, 2, 3, 4}, y[] = {1, 0, 0, 1}, z[4] = {0};
  DLTensor tensors[] = {*opyard_plan_input(chain_plan, 0), *opyard_plan_input(chain_plan, 1),
                        *opyard_plan_output(chain_plan, 0)};
  tensors[0].data = x;
  tensors[1].data = y;
  tensors[2].data = z;
  for (; calls > 0; calls -= CHAIN_LENGTH)
    bench_require(opyard_plan_call(chain_plan, tensors, 2, tensors + 2, 1, NULL) == TF_OK,
                  "a call failed");
  bench_require(z[3] == (strcmp(chain->op, "AddV2") == 0 ? 4.0F + CHAIN_LENGTH : 4),
                "a result is wrong");
}

int main(int argc, char **argv) {
  enum { KEEP = OPYARD_PLAN_KEEP_FLOAT_MODE };
  static const plan_case fixed = {4, 0, "", false}, kept = {4, KEEP, "", false},
                         own_dims = {4, KEEP, "", true}, own = {4, KEEP, "own", false},
                         open = {-1, 0, "", true};
  static const chain_case sums = {"AddV2", true}, negations = {"Neg", false},
                          products = {"MatMul", true};
  static const bench_case cases[] = {
      {"plan_pointer", loop_pointer, NULL, NULL},
      {"plan_pointer_flushing", loop_pointer_flushing, NULL, NULL},
      {"plan_fixed", loop_plan, &fixed, NULL},
      {"plan_kept_mode", loop_plan, &kept, NULL},
      {"plan_own_dims", loop_plan, &own_dims, NULL},
      {"plan_own_kernel", loop_plan, &own, register_own_kernel},
      {"plan_open_shapes", loop_plan, &open, NULL},
      {"plan_step_add", loop_chain, &sums, plan_chain},
      {"plan_step_neg", loop_chain, &negations, plan_chain},
      {"plan_step_matmul", loop_chain, &products, plan_chain},
  };
  return bench_main(argc, argv, &(bench_program){cases, sizeof cases / sizeof *cases, NULL, NULL});
}
