#include "devices/cpu/fusion/passes.h"

#include "devices/cpu/fusion/convolution.h"

/* Of the nodes that only the chain reads, the latest that can be its head; or NULL. */
static graph_node *find_head(const found_chain *tail) {
  graph_node *head = NULL;
  for (int i = 0; i < tail->chain.input_count; i++) {
    graph_node *maker = tail->inputs[i]->node;
    if (tail->inputs[i]->readers == tail->reads[i] && !maker->is_awaited &&
        fused_can_start(maker) && maker->where.device == tail->nodes[0]->where.device &&
        (!head || maker->id > head->id))
      head = maker;
  }
  return head;
}

/* Fuses the elementwise ops after a convolution or a product into it: a scale, a bias, a residual
 * sum, an activation. */
static TF_Code fuse(compiler *self) {
  const node_list *nodes = &self->graph.nodes;
  size_t first_head = 0;
  while (first_head < nodes->count && !fused_can_start(nodes->items[first_head])) first_head++;
  for (size_t id = nodes->count; id-- > first_head;) {
    found_chain tail;
    STATUS_RETURN_IF_ERROR(find_chain(self, nodes->items[id], &tail));
    graph_node *head = find_head(&tail);
    if (head) STATUS_RETURN_IF_ERROR(fused_replace(self, head, &tail));
  }
  return TF_OK;
}

/* Makes each run of elementwise ops one kernel. */
static TF_Code make_chains(compiler *self) {
  const kernel_code code = {.compute = chain_compute, .destroy = mem_free};
  for (size_t id = self->graph.nodes.count; id--;) {
    found_chain found;
    STATUS_RETURN_IF_ERROR(find_chain(self, self->graph.nodes.items[id], &found));
    if (found.chain.link_count < 2) continue;
    chain *state = mem_alloc(sizeof *state);
    if (state) *state = found.chain;
    STATUS_RETURN_IF_ERROR(chain_replace(self, NULL, &found, found.inputs,
                                         (uint32_t)found.chain.input_count, code, state));
  }
  return TF_OK;
}

static const graph_pass passes[] = {{"fuse", fuse}, {"chain", make_chains}};

device_passes cpu_passes = {"CPU", passes, COUNT_OF(passes), NULL};
