#include "devices/cpu/fusion/passes.h"

#include "devices/cpu/fusion/chain.h"
#include "devices/cpu/fusion/pack.h"

/* In a plan, ops on a few elements are direct calls, which cost less than starting a chain. */
static bool is_quicker_apart(const fusion *found, shape result) {
  enum { FEW_ELEMENTS = 256 };
  int64_t count;
  bool is = found->from->is_laid_out && shape_count(result, &count, NULL) == TF_OK &&
            count <= FEW_ELEMENTS;
  for (int i = 0; is && i < found->node_count; i++) {
    for (uint32_t k = 0; k < found->nodes[i]->input_count; k++) {
      const graph_value *input = found->nodes[i]->inputs[k];
      is &= compiler_constant(input) || shape_equal(input->shape, result);
    }
  }
  return is;
}

/* Makes each run of elementwise ops one kernel. */
static TF_Code make_chains(compiler *self) {
  for (size_t id = self->graph.nodes.count; id--;) {
    graph_node *last = self->graph.nodes.items[id];
    fusion whole;
    found_chain found;
    fusion_init(&whole, self, last);
    find_chain(&whole, last, &found);
    if (whole.node_count < 2 || is_quicker_apart(&whole, last->outputs->shape)) continue;
    chain_kernel made = {0};
    STATUS_RETURN_IF_ERROR(found_chain_compile(&found, &whole, 0, NULL, &made.chain));
    STATUS_RETURN_IF_ERROR(fusion_replace(&whole, chain_compute, &made.base, sizeof made));
  }
  return TF_OK;
}

static const graph_pass passes[] = {{"batch_norm", pass_batch_norm},
                                    {"layer_norm", pass_layer_norm},
                                    {"attention", pass_attention},
                                    {"pack", pass_pack},
                                    {"read_ahead", pass_read_ahead},
                                    {"fuse", pass_fuse},
                                    {CPU_WINOGRAD, NULL},
                                    {"bands", pass_bands},
                                    {"chain", make_chains}};

device_passes cpu_passes = {"CPU", PHASE_PROGRAM, passes, COUNT_OF(passes), NULL};
