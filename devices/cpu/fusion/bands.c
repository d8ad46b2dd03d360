/* Makes one kernel of a fused depthwise convolution and the fused convolutions on either side of
 * it, which runs them in bands (devices/cpu/nn/bands.h) where the sizes call for that. */
#include "devices/cpu/nn/bands.h"

#include "devices/cpu/fusion/convolution.h"
#include "devices/cpu/fusion/passes.h"
#include "devices/cpu/threads.h"

enum { MOST_LAYERS = 3 };

/* Its parts are the layers. */
typedef struct banded_kernel {
  fused_kernel base;
  int depthwise; /* the part */
} banded_kernel;

/* Takes `dims` through one layer. Returns its work, or 0 if its inputs do not suit it. */
static int64_t measure_layer(const fused_part *part, bool is_first,
                             const TF_OpKernelContext *context, shape_buffer *dims,
                             band_layer *out) {
  const fused_convolution *layer = part->plan->state;
  TF_Tensor *inputs[FUSION_MAX_INPUTS];
  for (int i = 0; i < part->plan->input_count; i++)
    inputs[i] =
        part->operands[i] < context->plan->input_count ? context->inputs[part->operands[i]] : NULL;
  const TF_Tensor *images = inputs[layer->source];
  if (is_first) shape_buffer_set(dims, tensor_shape(images));
  if ((is_first && images->count == 0) ||
      !fused_convolution_measure(layer, inputs, dims, &out->job, &out->epilogue) ||
      shape_count(shape_of(dims), &(int64_t){0}, NULL) != TF_OK)
    return 0;
  if (is_first) out->job.images = tensor_data(images);
  return fused_convolution_work(layer, &out->job);
}

/* False if the inputs do not suit bands. */
static bool run_in_bands(const banded_kernel *self, TF_OpKernelContext *context) {
  band_layer layers[MOST_LAYERS];
  shape_buffer dims;
  dims.rank = 0;
  int count = self->base.part_count, middle = self->depthwise;
  int64_t most_work = 0;
  for (int i = 0; i < count; i++) {
    int64_t work = measure_layer(&self->base.parts[i], i == 0, context, &dims, &layers[i]);
    if (work == 0) return false;
    if (work > most_work) most_work = work;
  }
  banded_layers all = {middle > 0 ? layers : NULL, &layers[middle],
                       middle + 1 < count ? &layers[middle + 1] : NULL,
                       threads_wanted(context, most_work, 1)};
  if (!bands_suit(&all)) return false;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
  if (!output) return true;
  layers[count - 1].job.output = tensor_data(output);
  bands_run(context, &all);
  return true;
}

static void compute(void *state, TF_OpKernelContext *context) {
  if (!run_in_bands(state, context)) fused_run_apart(state, context);
}

/* The pass */

/* NULL unless the node is a fused convolution that could be a layer. */
static const fused_convolution *as_layer(const graph_node *node, bool may_have_residual) {
  const fused_convolution *layer = fused_convolution_of(node);
  if (!layer || layer->prologue.piece_count > 0 || layer->tail.link_count > 0) return NULL;
  return !layer->has_residual || (may_have_residual && layer->residual != layer->source) ? layer
                                                                                         : NULL;
}

/* Adds the layer that makes the input of `*node`, if there is one, and moves on to it. */
static bool add_maker(fusion *into, graph_node **node, bool is_depthwise) {
  const graph_value *input = (*node)->inputs[fused_convolution_of(*node)->source];
  const fused_convolution *maker = as_layer(input->node, false);
  if (!maker || maker->is_depthwise != is_depthwise || !has_one_reader(input) ||
      !fusion_add(into, input->node))
    return false;
  *node = input->node;
  return true;
}

TF_Code pass_bands(compiler *self) {
  for (size_t id = self->graph.nodes.count; id--;) {
    graph_node *node = self->graph.nodes.items[id];
    const fused_convolution *last = as_layer(node, true);
    fusion whole;
    fusion_init(&whole, self, node);
    if (!last || !fusion_add(&whole, node) ||
        (last->is_depthwise ? last->has_residual
                            : !last->is_pointwise || !add_maker(&whole, &node, true)))
      continue;
    banded_kernel made = {.depthwise = add_maker(&whole, &node, false)};
    if (whole.node_count > 1)
      STATUS_RETURN_IF_ERROR(fusion_replace(&whole, compute, &made.base, sizeof made));
  }
  return TF_OK;
}
