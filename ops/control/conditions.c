/* The ops that TensorFlow puts into the functions of branches and loops. */
#include "graph/exec/control_kernel.h"
#include "ops/family.h"

static void compute_to_bool(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){0});
  if (output) control_read_condition(context->inputs[0], tensor_data(output), &context->status);
}

static void infer_fake(TF_ShapeInferenceContext *context, TF_Status *status) {
  attr_value declared;
  if (attr_set_get(&context->attrs, "shape", ATTR_SHAPE, false, &declared, status) != TF_OK) return;
  rule_set_outputs(context, attr_as_shape(declared), status);
}

/* It stands for a result that only another branch has, and that nothing will read. */
static void compute_fake(void *declared, TF_OpKernelContext *context) {
  shape_buffer dims;
  shape_buffer_set(&dims, attr_as_shape(*(const attr_value *)declared));
  if (dims.rank == SHAPE_UNKNOWN) dims.rank = 0;
  for (int i = 0; i < dims.rank; i++)
    if (dims.dims[i] == SHAPE_UNKNOWN) dims.dims[i] = 0;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
  if (output && output->count > 0) memset(tensor_data(output), 0, tensor_bytes(output));
}

static const builtin_op ops[] = {
    OP("ToBool", rule_infer_scalar, KERNEL(.devices = ON_CPU, KERNEL_MOVES(compute_to_bool))),
    OP("FakeParam", infer_fake,
       KERNEL(.devices = ON_CPU, KERNEL_MOVES_WITH(compute_fake, "shape"))),
};

OP_TABLE(control_condition_ops, ops);
