/* Variables, collectives, and the two ops that go on and off a parallel device. */
#include "attrs/rules.h"
#include "ops/ops.h"

static void infer_like_first(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_set_outputs(context, context->inputs[0], status);
}

static TF_Code merge_replicas(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return rule_merge_inputs(inputs, "the replicas", out, status);
}

static void infer_merged(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_infer(context, merge_replicas, status);
}

static const char *const resource_and_value[] = {"resource: resource", "value: dtype", NULL};

#define COLLECTIVE_TYPE "T: {bfloat16, float, half, double, int32, int64}"
#define COLLECTIVE_OPS "merge_op: {'Min', 'Max', 'Mul', 'Add'}", "final_op: {'Id', 'Div'}"
#define COLLECTIVE_OPTIONS "communication_hint: string = 'auto'", "timeout_seconds: float = 0"

static const op_spec specs[] = {
    {.name = "VarHandleOp",
     .traits = OP_NAMES_VARIABLE | OP_CHANGES_NO_STATE,
     .outputs = SPECS("resource: resource"),
     .attrs = SPECS("container: string = ''", "shared_name: string = ''", "debug_name: string = ''",
                    "dtype: type", "shape: shape", "allowed_devices: list(string) = []"),
     .shape_fn = rule_infer_scalar},
    {.name = "ReadVariableOp",
     .traits = OP_READS_VARIABLE | OP_CHANGES_NO_STATE,
     .inputs = SPECS("resource: resource"),
     .outputs = SPECS("value: dtype"),
     .attrs = SPECS("dtype: type"),
     .shape_fn = rule_infer_unknown},
    {.name = "AssignVariableOp",
     .inputs = resource_and_value,
     .attrs = SPECS("dtype: type", "validate_shape: bool = false"),
     .shape_fn = rule_infer_unknown},
    {.name = "AssignAddVariableOp",
     .inputs = resource_and_value,
     .attrs = SPECS("dtype: type"),
     .shape_fn = rule_infer_unknown},
    {.name = "AssignSubVariableOp",
     .inputs = resource_and_value,
     .attrs = SPECS("dtype: type"),
     .shape_fn = rule_infer_unknown},
    {.name = "VarIsInitializedOp",
     .traits = OP_CHANGES_NO_STATE,
     .inputs = SPECS("resource: resource"),
     .outputs = SPECS("is_initialized: bool"),
     .shape_fn = rule_infer_scalar},
    {.name = "DestroyResourceOp",
     .inputs = SPECS("resource: resource"),
     .attrs = SPECS("ignore_lookup_error: bool = true"),
     .shape_fn = rule_infer_unknown},

    {.name = "CollectiveReduce",
     .inputs = SPECS("input: T"),
     .outputs = SPECS("data: T"),
     .attrs = SPECS(COLLECTIVE_TYPE, "group_size: int", "group_key: int", "instance_key: int",
                    COLLECTIVE_OPS, "subdiv_offsets: list(int)", "wait_for: list(int) = []",
                    COLLECTIVE_OPTIONS),
     .shape_fn = infer_like_first,
     .flags = OP_STATEFUL | OP_DISTRIBUTED_COMMUNICATION},
    {.name = "CollectiveReduceV2",
     .inputs = SPECS("input: T", "group_size: int32", "group_key: int32", "instance_key: int32",
                     "ordering_token: Nordering_token * resource"),
     .outputs = SPECS("data: T"),
     .attrs =
         SPECS(COLLECTIVE_TYPE, COLLECTIVE_OPS, COLLECTIVE_OPTIONS, "is_stateless: bool = false",
               "Nordering_token: int >= 0 = 0", "max_subdivs_per_device: int = -1"),
     .shape_fn = infer_like_first,
     .flags = OP_STATEFUL | OP_DISTRIBUTED_COMMUNICATION},

    /* Only a parallel device runs these, so they have no kernels. */
    {.name = "TPUReplicatedInput",
     .inputs = SPECS("inputs: N * T"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("N: int >= 1", "T: type", "is_mirrored_variable: bool = false",
                    "index: int = -1", "is_packed: bool = false"),
     .shape_fn = infer_merged},
    {.name = "TPUReplicatedOutput",
     .inputs = SPECS("input: T"),
     .outputs = SPECS("outputs: num_replicas * T"),
     .attrs = SPECS("num_replicas: int >= 1", "T: type"),
     .shape_fn = infer_like_first},
};

const op_table state_ops = {specs, COUNT_OF(specs)};
