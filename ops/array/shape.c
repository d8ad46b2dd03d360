/* The ops that tell a tensor's shape. */
#include "ops/array/metadata.h"

static void infer_shapes(TF_ShapeInferenceContext *context, TF_Status *status) {
  for (int i = 0; i < context->output_count; i++) {
    int64_t rank = context->inputs[i].rank;
    if (shape_inference_set_output(context, i, (shape){1, &rank}, status) != TF_OK) return;
  }
}

static void compute_shapes(void *state UNUSED, TF_OpKernelContext *context) {
  for (int i = 0; i < context->plan->output_count; i++)
    if (!kernel_output_shape(context, i, tensor_shape(context->inputs[i]))) return;
}

static void compute_size(void *state UNUSED, TF_OpKernelContext *context) {
  kernel_output_integers(context, 0, (shape){0}, &context->inputs[0]->count);
}

static void compute_rank(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){0});
  if (output) *(int32_t *)tensor_data(output) = context->inputs[0]->rank;
}

static const builtin_op ops[] = {
    OP_WITH_TRAITS(
        "Shape", OP_READS_ONLY_SHAPES | OP_COMPUTES_SHAPES, infer_shapes,
        METADATA_KERNELS("T", METADATA_TYPES | DTYPE_BIT(TF_VARIANT), .index_attr = "out_type",
                         .host_memory = {"output"}, KERNEL_MOVES(compute_shapes))),
    OP_WITH_TRAITS("ShapeN", OP_READS_ONLY_SHAPES | OP_COMPUTES_SHAPES, infer_shapes,
                   METADATA_KERNELS("T", METADATA_TYPES, .index_attr = "out_type",
                                    .host_memory = {"output"}, KERNEL_MOVES(compute_shapes))),
    OP_WITH_TRAITS(
        "Size", OP_READS_ONLY_SHAPES | OP_COMPUTES_SHAPES, rule_infer_scalar,
        METADATA_KERNELS("T", METADATA_TYPES | DTYPE_BIT(TF_VARIANT), .index_attr = "out_type",
                         .host_memory = {"output"}, KERNEL_MOVES(compute_size))),
    OP_WITH_TRAITS("Rank", OP_READS_ONLY_SHAPES | OP_COMPUTES_SHAPES, rule_infer_scalar,
                   METADATA_KERNELS("T", METADATA_TYPES | DTYPE_BIT(TF_VARIANT),
                                    .host_memory = {"output"}, KERNEL_MOVES(compute_rank))),
};

OP_TABLE(array_shape_ops, ops);
