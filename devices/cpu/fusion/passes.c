#include "devices/cpu/fusion/passes.h"

#include "devices/cpu/fusion/convolution.h"
#include "devices/cpu/fusion/pack.h"

/* Of the heads that only the chain reads, finds the latest. */
static bool find_latest_head(const found_chain *tail, found_head *out) {
  graph_node *latest = NULL;
  for (int i = 0; i < tail->chain.input_count; i++) {
    graph_node *maker = tail->inputs[i]->node;
    if (tail->inputs[i]->readers == tail->reads[i] && !maker->is_awaited &&
        maker->where.device == tail->nodes[0]->where.device &&
        (!latest || maker->id > latest->id) && find_head(maker, out))
      latest = maker;
  }
  return latest;
}

/* Fuses the elementwise ops after a convolution or a product into it: a scale, a bias, a residual
 * sum, an activation. A dilated convolution gains even if none follow. */
static TF_Code fuse(compiler *self) {
  const node_list *nodes = &self->graph.nodes;
  size_t earliest = 0;
  while (earliest < nodes->count && !head_can_center_on(nodes->items[earliest])) earliest++;
  for (size_t id = nodes->count; id-- > earliest;) {
    found_chain tail;
    found_head first;
    STATUS_RETURN_IF_ERROR(find_chain(self, nodes->items[id], &tail));
    if (tail.chain.link_count > 0
            ? find_latest_head(&tail, &first)
            : find_head(nodes->items[id], &first) && first.head.stages[0].kind == STAGE_TO_BATCH)
      STATUS_RETURN_IF_ERROR(fused_replace(self, &first, &tail));
  }
  return TF_OK;
}

/* In a plan, ops on a few elements are direct calls, which cost less than starting a chain. */
static bool is_quicker_apart(const compiler *self, const found_chain *found) {
  enum { FEW_ELEMENTS = 256 };
  shape result = found->nodes[found->chain.link_count - 1]->outputs->shape;
  int64_t count;
  bool is =
      self->is_laid_out && shape_count(result, &count, NULL) == TF_OK && count <= FEW_ELEMENTS;
  for (int i = 0; is && i < found->chain.input_count; i++)
    is = compiler_constant(found->inputs[i]) || shape_equal(found->inputs[i]->shape, result);
  for (int i = 0; is && i < found->chain.link_count; i++) is = !found->chain.links[i].is_bias_add;
  return is;
}

/* Makes each run of elementwise ops one kernel. */
static TF_Code make_chains(compiler *self) {
  const kernel_code code = {.compute = chain_compute, .destroy = mem_free};
  for (size_t id = self->graph.nodes.count; id--;) {
    found_chain found;
    STATUS_RETURN_IF_ERROR(find_chain(self, self->graph.nodes.items[id], &found));
    if (found.chain.link_count < 2 || is_quicker_apart(self, &found)) continue;
    chain *state = mem_alloc(sizeof *state);
    if (state) *state = found.chain;
    fusion whole = {found.nodes, found.inputs, found.chain.link_count, found.chain.input_count};
    STATUS_RETURN_IF_ERROR(fusion_replace(self, whole, code, state));
  }
  return TF_OK;
}

static const graph_pass passes[] = {{"pack", pass_pack}, {"fuse", fuse}, {"chain", make_chains}};

device_passes cpu_passes = {"CPU", PHASE_PROGRAM, passes, COUNT_OF(passes), NULL};
