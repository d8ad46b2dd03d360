/* Puts arithmetic in the place of each FusedBatchNorm whose statistics are constants, so that it
 * can be fused as any other. */
#include "ops/nn/batch_norm.h"

#include "devices/cpu/fusion/fusion.h"
#include "devices/cpu/fusion/passes.h"

static bool is_constant_norm(const compiler *self UNUSED, const graph_node *node) {
  if (!compiler_is_op(node, "FusedBatchNormV3") && !compiler_is_op(node, "FusedBatchNormV2") &&
      !compiler_is_op(node, "FusedBatchNorm"))
    return false;
  shape x = node->inputs[BATCH_NORM_X]->shape;
  bool is = !node->where.device->driver && node->outputs->dtype == TF_FLOAT &&
            !has_flag(node, "is_training") && has_channels_last(node) &&
            x.rank == node->outputs->shape.rank && (x.rank == 4 || x.rank == 5);
  for (int i = BATCH_NORM_SCALE; is && i <= BATCH_NORM_VARIANCE; i++) {
    const TF_Tensor *vector = compiler_constant(node->inputs[i]);
    is = vector && vector->rank == 1 && vector->count == rule_dim(x, -1);
  }
  for (int i = BATCH_NORM_Y + 1; is && i < graph_output_count(node); i++)
    is = node->outputs[i].readers == 0;
  return is;
}

static void write_arithmetic(recipe *r) {
  recipe_output(r, batch_norm_write_inference(r, recipe_input(BATCH_NORM_X)));
  for (int i = BATCH_NORM_Y + 1; i < r->def->output_count; i++)
    recipe_output(r, recipe_input(BATCH_NORM_MEAN)); /* nothing reads them */
}

TF_Code pass_batch_norm(compiler *self) {
  static const kernel_code code = {.decompose = write_arithmetic};
  size_t count = self->graph.nodes.count;
  STATUS_RETURN_IF_ERROR(compiler_decompose(self, is_constant_norm, &code));
  return self->graph.nodes.count > count ? pass_fold(self) : TF_OK;
}
