/* Calls, branches and loops: the ops that run functions. */
#include "graph/exec/control_kernel.h"
#include "ops/family.h"

/* From `output_shapes`. Where that is empty, a loop's variables keep their shapes. */
static TF_Code take_declared(TF_ShapeInferenceContext *context, bool is_loop, TF_Status *status) {
  attr_value declared = *attr_set_lookup(&context->attrs, "output_shapes");
  size_t count = attr_length(declared);
  if (count && count != (size_t)context->output_count)
    return status_invalid(status, "output_shapes has %zu shapes for %d outputs", count,
                          context->output_count);
  for (int i = 0; i < context->output_count && (count || is_loop); i++)
    STATUS_RETURN_IF_ERROR(shape_inference_set_output(
        context, i, count ? attr_as_shape(attr_items(declared)[i]) : context->inputs[i], status));
  return TF_OK;
}

static void infer_branch(TF_ShapeInferenceContext *context, TF_Status *status) {
  take_declared(context, false, status);
}

static void infer_loop(TF_ShapeInferenceContext *context, TF_Status *status) {
  take_declared(context, true, status);
}

#define RUNS_FUNCTIONS                                                        \
  .devices = ON_CPU | ON_DEFAULT, .code = {.create = control_kernel_create,   \
                                           .compute = control_kernel_compute, \
                                           .destroy = control_kernel_destroy, \
                                           .ignores_float_mode = true,        \
                                           .is_disposable = true}

static const builtin_op ops[] = {
    OP("PartitionedCall", rule_infer_unknown, KERNEL(RUNS_FUNCTIONS)),
    OP("StatefulPartitionedCall", rule_infer_unknown, KERNEL(RUNS_FUNCTIONS)),
    OP("StatelessIf", infer_branch, KERNEL(RUNS_FUNCTIONS, .host_memory = {"cond"})),
    OP("If", infer_branch, KERNEL(RUNS_FUNCTIONS, .host_memory = {"cond"})),
    OP("StatelessCase", infer_branch, KERNEL(RUNS_FUNCTIONS, .host_memory = {"branch_index"})),
    OP("Case", infer_branch, KERNEL(RUNS_FUNCTIONS, .host_memory = {"branch_index"})),
    OP("StatelessWhile", infer_loop, KERNEL(RUNS_FUNCTIONS)),
    OP("While", infer_loop, KERNEL(RUNS_FUNCTIONS)),
};
OP_TABLE(control_function_ops, ops);
