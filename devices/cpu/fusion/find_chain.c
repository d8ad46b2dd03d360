/* Finding chains in a graph. */
#include "devices/cpu/fusion/chain.h"

static bool can_link(const graph_node *node) {
  return elementwise_op_of(node) ||
         (fusion_can_end_in(node) && compiler_is_op(node, "BiasAdd") && has_channels_last(node));
}

static bool add_link(found_chain *self, fusion *into, graph_node *node) {
  if (self->link_count == CHAIN_MAX_LINKS || !can_link(node)) return false;
  found_link link = {node, .operands = {node->inputs[0], node->inputs[node->input_count - 1]}};
  graph_value *gated = find_gate(into, node, &link.gate);
  if (!gated && !fusion_add(into, node)) return false;
  link.is_gate = gated;
  if (gated) link.operands[0] = link.operands[1] = gated;
  self->links[self->link_count++] = link;
  return true;
}

/* The link that makes the value, or else the number of links. */
static int maker_of(const found_chain *self, const graph_value *value) {
  int index = 0;
  while (index < self->link_count && self->links[index].node->outputs != value) index++;
  return index;
}

/* Whether the shapes show that it is broadcast. Tiles would compute it many times over. */
static bool is_smaller(shape part, shape whole) {
  if (part.rank == SHAPE_UNKNOWN) return false;
  for (int i = 0; i < whole.rank; i++)
    if (broadcast_dim_from_end(part, i) == 1 && broadcast_dim_from_end(whole, i) != 1) return true;
  return false;
}

/* Takes in the maker of an operand that only the chain reads. */
static bool grow(found_chain *self, fusion *into) {
  shape result = self->links[0].node->outputs->shape;
  for (int i = 0; i < self->link_count; i++) {
    for (int k = 0; k < 2; k++) {
      const graph_value *operand = self->links[i].operands[k];
      if (!operand->node->is_removed && maker_of(self, operand) == self->link_count &&
          !is_smaller(operand->shape, result) && fusion_owns(into, operand) &&
          add_link(self, into, operand->node))
        return true;
    }
  }
  return false;
}

void find_chain(fusion *into, graph_node *last, found_chain *out) {
  out->link_count = 0;
  if (!add_link(out, into, last)) return;
  while (out->link_count < CHAIN_MAX_LINKS && grow(out, into)) continue;
  for (int i = 0, j = out->link_count - 1; i < j; i++, j--) {
    found_link earlier = out->links[j];
    out->links[j] = out->links[i];
    out->links[i] = earlier;
  }
}

void found_chain_keep_readers(found_chain *self, fusion *in, const graph_value *source) {
  found_chain all = *self;
  self->link_count = in->node_count = 0;
  for (const found_link *link = all.links; link < all.links + all.link_count; link++) {
    bool depends = false;
    for (int k = 0; k < 2; k++)
      depends |=
          link->operands[k] == source || maker_of(self, link->operands[k]) < self->link_count;
    if (depends) add_link(self, in, link->node);
  }
}

/* A link takes the first buffer whose tile no later link reads. */
static void assign_buffers(chain *self, chain_link *links) {
  int last_readers[CHAIN_MAX_LINKS] = {0}, busy_until[CHAIN_MAX_LINKS] = {0};
  for (int i = 0; i < self->link_count; i++)
    for (int k = 0; k < 2; k++)
      if (links[i].operands[k] >= CHAIN_MAX_INPUTS)
        last_readers[links[i].operands[k] - CHAIN_MAX_INPUTS] = i;
  for (int i = 0; i + 1 < self->link_count; i++) {
    uint8_t buffer = 0;
    while (busy_until[buffer] > i) buffer++;
    links[i].buffer = buffer;
    busy_until[buffer] = last_readers[i];
    if (buffer == self->buffer_count) self->buffer_count++;
  }
}

static uint8_t add_input(chain *self, fusion *in, graph_value *value, bool is_fed) {
  if (is_fed && self->fed < 0) self->fed = self->input_count++;
  if (is_fed) return (uint8_t)self->fed;
  fused_input input = fusion_input(in, value);
  int index = 0;
  while (index < self->input_count && (index == self->fed || self->inputs[index] != input)) index++;
  if (index == self->input_count) self->inputs[self->input_count++] = input;
  return (uint8_t)index;
}

TF_Code found_chain_compile(const found_chain *self, fusion *in, int first, const graph_value *fed,
                            chain *out) {
  *out = (chain){.link_count = self->link_count - first, .fed = -1};
  if (out->link_count == 0) return TF_OK;
  chain_link *links = fusion_alloc(in, (size_t)out->link_count, sizeof *links);
  if (!links) return status_no_memory(in->from->status);
  for (int i = 0; i < out->link_count; i++) {
    const found_link *found = &self->links[first + i];
    chain_link *link = &links[i];
    for (int k = 0; k < 2; k++) {
      graph_value *operand = found->operands[k];
      int maker = maker_of(self, operand);
      link->operands[k] = operand == fed || maker == self->link_count
                              ? add_input(out, in, operand, operand == fed)
                              : (uint8_t)(CHAIN_MAX_INPUTS + maker - first);
    }
    link->gate = found->gate;
    if (!found->is_gate) {
      STATUS_RETURN_IF_ERROR(compiler_plan(in->from, found->node));
      const plan *own = found->node->plan;
      link->kernel = own->state;
      link->is_bias_add = own->code.compute != elementwise_compute;
      link->broadcasts = ((const elementwise_op *)own->code.data)->shapes == MAP_BROADCASTS;
    }
    out->work += link->kernel ? link->kernel->work : GATE_WORK;
  }
  assign_buffers(out, links);
  out->links = links;
  return TF_OK;
}
