/* Finding chains in a graph, and putting kernels in their place. */
#include "devices/cpu/fusion/chain.h"

bool has_channels_last(const graph_node *node) {
  const attr_value *format = attr_set_lookup(&node->signature->attrs, "data_format");
  return !format || strcmp(attr_bytes(*format), "NHWC") == 0 ||
         strcmp(attr_bytes(*format), "NDHWC") == 0;
}

static bool can_link(const graph_node *node) {
  if (!compiler_may_replace(node) || graph_output_count(node) != 1 ||
      node->outputs->dtype != TF_FLOAT)
    return false;
  const kernel_code *code = &node->where.kernel->code;
  if (code->create == elementwise_create && code->compute == elementwise_compute)
    return node->inputs[0]->dtype == TF_FLOAT &&
           !((const elementwise_op *)code->data)->real.failure;
  return !node->where.device->driver && compiler_is_op(node, "BiasAdd") && has_channels_last(node);
}

static int index_of_input(const found_chain *self, graph_value *value) {
  int index = 0;
  while (index < self->chain.input_count && self->inputs[index] != value) index++;
  return index;
}

/* There must be room for two more inputs. */
static void add_node(found_chain *self, graph_node *node) {
  self->nodes[self->chain.link_count++] = node;
  for (uint32_t i = 0; i < node->input_count; i++) {
    graph_value *value = node->inputs[i];
    int index = index_of_input(self, value);
    if (index == self->chain.input_count) self->reads[self->chain.input_count++] = 0;
    self->inputs[index] = value;
    self->reads[index]++;
  }
}

/* Takes in the maker of an input that only the chain reads. Each is taken after its readers. */
static bool grow(found_chain *self) {
  int *count = &self->chain.input_count;
  if (self->chain.link_count == CHAIN_MAX_LINKS || *count == CHAIN_MAX_INPUTS) return false;
  for (int i = 0; i < *count; i++) {
    const graph_value *input = self->inputs[i];
    if (input->readers != self->reads[i]) continue;
    graph_node *maker = input->node;
    if (maker->is_awaited || !can_link(maker) ||
        maker->where.device != self->nodes[0]->where.device)
      continue;
    --*count;
    self->inputs[i] = self->inputs[*count];
    self->reads[i] = self->reads[*count];
    add_node(self, maker);
    return true;
  }
  return false;
}

static uint8_t operand_for(const found_chain *self, graph_value *value) {
  for (int i = 0; i < self->chain.link_count; i++)
    if (self->nodes[i]->outputs == value) return (uint8_t)(CHAIN_MAX_INPUTS + i);
  return (uint8_t)index_of_input(self, value);
}

/* A link takes the first buffer whose tile no later link reads. */
static void assign_buffers(chain *self) {
  int busy_until[CHAIN_MAX_LINKS] = {0};
  for (int i = 0; i + 1 < self->link_count; i++) {
    uint8_t buffer = 0;
    while (busy_until[buffer] > i) buffer++;
    self->links[i].buffer = buffer;
    busy_until[buffer] = self->links[i].last_reader;
    if (buffer == self->buffer_count) self->buffer_count++;
  }
}

TF_Code find_chain(compiler *from, graph_node *last, found_chain *out) {
  chain *self = &out->chain;
  self->input_count = self->link_count = self->buffer_count = self->work = 0;
  if (!can_link(last)) return TF_OK;
  add_node(out, last);
  while (grow(out)) continue;
  for (int i = 0, j = self->link_count - 1; i < j; i++, j--) {
    graph_node *earlier = out->nodes[j];
    out->nodes[j] = out->nodes[i];
    out->nodes[i] = earlier;
  }
  for (int i = 0; i < self->link_count; i++) {
    graph_node *node = out->nodes[i];
    STATUS_RETURN_IF_ERROR(compiler_plan(from, node));
    graph_value *const *inputs = node->inputs;
    self->links[i] = (chain_link){
        node->plan, node->plan->code.compute != elementwise_compute,
        .operands = {operand_for(out, inputs[0]), operand_for(out, inputs[node->input_count - 1])}};
    for (int k = 0; k < 2; k++)
      if (self->links[i].operands[k] >= CHAIN_MAX_INPUTS)
        self->links[self->links[i].operands[k] - CHAIN_MAX_INPUTS].last_reader = (uint8_t)i;
    self->work += ((const elementwise_kernel *)node->plan->state)->work;
  }
  assign_buffers(self);
  return TF_OK;
}

/* Named as "Conv2D+BiasAdd+Relu". NULL if memory ran out. */
static const op_def *define(arena *memory, graph_node *const *nodes, int count) {
  text name = {0};
  for (int i = 0; i < count; i++) {
    if (i) text_add(&name, "+");
    text_add(&name, nodes[i]->signature->op);
  }
  op_def *def = arena_zeroed(memory, 1, sizeof *def);
  if (def && !name.failed) def->name = arena_string(memory, name.data, name.length);
  text_destroy(&name);
  return def && def->name ? def : NULL;
}

TF_Code fusion_replace(compiler *from, fusion whole, kernel_code code, void *state) {
  graph_node *const *nodes = whole.nodes, *first = nodes[0], *last = nodes[whole.node_count - 1];
  device *where = last->where.device;
  uint32_t count = (uint32_t)whole.input_count;
  const op_def *def = state ? define(&from->out->memory, nodes, whole.node_count) : NULL;
  cached_plan *made =
      def ? cached_plan_new(def, where, &from->out->linker->context->settings, count, 1) : NULL;
  if (made) {
    made->plan.code = code;
    made->plan.state = state;
    for (uint32_t i = 0; i <= count; i++)
      made->plan.inputs[i] = (plan_arg){
          .dtype = i < count ? whole.inputs[i]->dtype : TF_FLOAT, .home = where, .device = where};
  } else if (state) {
    code.destroy(state);
  }
  STATUS_RETURN_IF_ERROR(compiler_keep_plan(from, made));
  STATUS_RETURN_IF_ERROR(compiler_set_inputs(from, last, whole.inputs, count));
  last->name = first->name;
  last->scope = first->scope;
  last->where.kernel = NULL;
  last->plan = &made->plan;
  for (int i = 0; i + 1 < whole.node_count; i++) compiler_remove(nodes[i]);
  return TF_OK;
}
