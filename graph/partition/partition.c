#include "graph/partition/partition.h"

#include <stdio.h>

#include "attrs/builder.h"
#include "graph/partition/groups.h"

/* These count only while their `serial` is the maker's. */

typedef struct made_node {
  uint32_t serial;
  partition_node *copy;
} made_node;

typedef struct made_value {
  uint32_t serial;
  uint32_t reads; /* by the partition's own nodes */
  partition_value *copy;
} made_value;

TF_Code partition_maker_init(partition_maker *self, const compiler *of) {
  *self = (partition_maker){.compiler = of};
  size_t values = of->graph.value_count;
  self->names = partition_name_nodes(of, &self->memory);
  self->nodes = arena_zeroed(&self->memory, of->graph.nodes.count, sizeof *self->nodes);
  self->values = arena_zeroed(&self->memory, values, sizeof *self->values);
  self->inputs = arena_alloc(&self->memory, values * sizeof(void *));
  self->outputs = arena_alloc(&self->memory, values * sizeof(void *));
  return self->memory.failed ? status_no_memory(of->status) : TF_OK;
}

void partition_maker_destroy(partition_maker *self) { arena_destroy(&self->memory); }

const char *partition_keep(partition *self, const char *string) {
  return string ? arena_string(&self->memory, string, strlen(string)) : NULL;
}

void partition_release(partition *self) {
  if (!self || !refcount_release(&self->refs)) return;
  for (uint32_t i = 0; i < self->node_count; i++)
    TF_DeleteAttrBuilder((TF_AttrBuilder *)self->nodes[i].base.attrs);
  for (int id = 0; id < self->base.num_values; id++)
    TF_DeleteTensor((TF_Tensor *)self->values[id]->base.constant);
  arena_destroy(&self->memory);
  mem_free(self);
}

/* Values. A lack of memory is left for the partition's arena to tell. */

static const char *join_name(partition *self, const char *name, int index) {
  size_t size = strlen(name) + sizeof ":2147483647";
  char *joined = arena_alloc(&self->memory, size);
  if (joined) (void)snprintf(joined, size, "%s:%d", name, index);
  return joined;
}

static partition_node *member(const partition_maker *maker, const graph_node *node) {
  const made_node *made = &maker->nodes[node->id];
  return made->serial == maker->serial ? made->copy : NULL;
}

static partition_value *find_value(const partition_maker *maker, const graph_value *value) {
  const made_value *made = &maker->values[graph_value_id(value)];
  return made->serial == maker->serial ? made->copy : NULL;
}

static partition_value *add_value(partition_maker *maker, partition *self,
                                  const graph_value *value) {
  const graph_node *node = value->node;
  const graph_value *feed = partition_feed_of(maker->compiler, node);
  const TF_Tensor *constant = compiler_constant(value);
  shape known = constant ? tensor_shape(constant) : value->shape;
  size_t size = known.rank > 0 ? (size_t)known.rank * sizeof(int64_t) : 0;
  partition_value *copy = arena_alloc(&self->memory, sizeof *copy + size);
  if (!copy) return NULL;
  *copy = (partition_value){
      .base = {sizeof(opyard_graph_value),
               join_name(self, maker->names[node->id], graph_value_index(feed ? feed : value)),
               .id = self->base.num_values, .output = -1, .dtype = value->dtype, .rank = known.rank,
               .dims = size ? memcpy(copy + 1, known.dims, size) : NULL,
               .is_constant =
                   constant || (maker->follows_variables && maker->follows_variables[node->id]),
               .constant = constant ? tensor_new_shared(constant, NULL) : NULL}};
  self->memory.failed |= constant && !copy->base.constant;
  maker->values[graph_value_id(value)] = (made_value){maker->serial, 0, copy};
  return self->values[self->base.num_values++] = copy;
}

static void add_inputs(partition_maker *maker, partition *self, const graph_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    graph_value *value = node->inputs[i];
    if (!member(maker, value->node) && !compiler_constant(value) && !find_value(maker, value) &&
        add_value(maker, self, value))
      maker->inputs[self->base.num_inputs++] = value;
  }
}

static void add_output(partition_maker *maker, partition *self, const graph_value *value,
                       const opyard_graph_value **out) {
  partition_value *copy = add_value(maker, self, value);
  if (!copy) return;
  const graph_side *side = &value->node->signature->outputs;
  int index = graph_value_index(value);
  const op_arg *arg = graph_side_slot(side, index).arg;
  copy->port = join_name(self, arg->name, index - graph_side_start(side, (int)(arg - side->args)));
  copy->base.maker = &member(maker, value->node)->base;
  *out = &copy->base;
}

/* Nodes */

static TF_Code copy_attrs(const graph_node *node, opyard_registry *registry, opyard_node *copy,
                          TF_Status *status) {
  TF_AttrBuilder *attrs = opyard_attr_builder_new(registry, node->signature->op);
  if (!(copy->attrs = attrs)) return status_no_memory(status);
  opyard_attr_builder_set_name(attrs, copy->name);
  STATUS_RETURN_IF_ERROR(builder_check_error(attrs, status));
  return graph_node_attrs(node, &attrs->attrs, status);
}

static void add_edges(partition_maker *maker, partition *self, const graph_node *node,
                      const opyard_graph_value **inputs) {
  partition_node *copy = member(maker, node);
  for (uint32_t i = 0; i < graph_edge_count(node); i++) {
    const partition_node *source = member(maker, graph_source(node, i));
    if (source && (i >= node->input_count || !source->base.attrs))
      copy->controls[copy->control_count++] = source;
    if (i >= node->input_count) continue;
    const partition_value *input = find_value(maker, node->inputs[i]);
    if (!input && !(input = add_value(maker, self, node->inputs[i]))) return;
    maker->values[graph_value_id(node->inputs[i])].reads++;
    inputs[i] = &input->base;
  }
}

static TF_Code add_node(partition_maker *maker, partition *self, const graph_node *node) {
  TF_Status *status = maker->compiler->status;
  partition_node *copy = &self->nodes[self->node_count++];
  bool is_shown = !graph_only_orders(node);
  int inputs = (int)node->input_count, outputs = is_shown ? graph_output_count(node) : 0;
  const opyard_graph_value **values = (const opyard_graph_value **)arena_alloc(
      &self->memory, (size_t)(inputs + outputs) * sizeof(void *));
  copy->controls =
      (const partition_node **)arena_alloc(&self->memory, graph_edge_count(node) * sizeof(void *));
  const char *name = partition_keep(self, maker->names[node->id]);
  const char *op = is_shown ? partition_keep(self, node->signature->op) : "NoOp";
  if (self->memory.failed) return status_no_memory(status);
  copy->base =
      (opyard_node){sizeof(opyard_node), name, op, NULL, values, values + inputs, inputs, outputs};
  copy->must_run = is_shown && (node->has_effects || node->is_awaited);
  self->is_stateful |= is_shown && graph_is_stateful(node);
  add_edges(maker, self, node, values);
  for (int i = 0; i < outputs; i++) add_output(maker, self, &node->outputs[i], &values[inputs + i]);
  if (self->memory.failed) return status_no_memory(status);
  return is_shown ? copy_attrs(node, maker->compiler->graph.registry, &copy->base, status) : TF_OK;
}

/* The whole */

static void number_outputs(partition *self) {
  for (int i = self->base.num_outputs; self->base.outputs && i--;)
    self->values[self->base.outputs[i]->id]->base.output = i;
}

static void find_outputs(partition_maker *maker, partition *self, graph_node *node) {
  for (int i = 0; !graph_only_orders(node) && i < graph_output_count(node); i++)
    if (node->outputs[i].readers > maker->values[graph_value_id(&node->outputs[i])].reads)
      maker->outputs[self->base.num_outputs++] = &node->outputs[i];
}

static const opyard_graph_value *const *list_values(const partition_maker *maker, partition *self,
                                                    graph_value *const *values, int count) {
  const opyard_graph_value **list =
      (const opyard_graph_value **)arena_alloc(&self->memory, (size_t)count * sizeof(void *));
  for (int i = 0; list && i < count; i++) list[i] = &find_value(maker, values[i])->base;
  return list;
}

static TF_Code fill(partition_maker *maker, partition *self, graph_node *const *nodes,
                    uint32_t count) {
  size_t most_values = 0;
  for (uint32_t i = 0; i < count; i++)
    most_values += nodes[i]->input_count + (size_t)graph_output_count(nodes[i]);
  self->nodes = arena_zeroed(&self->memory, count, sizeof *self->nodes);
  self->values = arena_alloc(&self->memory, most_values * sizeof(void *));
  const opyard_node **shown =
      (const opyard_node **)arena_alloc(&self->memory, count * sizeof(void *));
  if (self->memory.failed) return status_no_memory(maker->compiler->status);
  for (uint32_t i = 0; i < count; i++)
    maker->nodes[nodes[i]->id] = (made_node){maker->serial, &self->nodes[i]};
  for (uint32_t i = 0; i < count; i++) add_inputs(maker, self, nodes[i]);
  opyard_partition *base = &self->base;
  for (uint32_t i = 0; i < count; i++) {
    STATUS_RETURN_IF_ERROR(add_node(maker, self, nodes[i]));
    if (!self->nodes[i].base.attrs) continue;
    shown[base->num_nodes++] = &self->nodes[i].base;
    if (!base->device) base->device = partition_keep(self, nodes[i]->where.device->name.canonical);
  }
  for (uint32_t i = 0; i < count; i++) find_outputs(maker, self, nodes[i]);
  base->nodes = shown;
  base->inputs = list_values(maker, self, maker->inputs, base->num_inputs);
  base->outputs = list_values(maker, self, maker->outputs, base->num_outputs);
  number_outputs(self);
  base->function = partition_keep(self, maker->compiler->out->function);
  return self->memory.failed ? status_no_memory(maker->compiler->status) : TF_OK;
}

static TF_Code fill_with_ends(partition_maker *maker, partition *self) {
  const compiler *of = maker->compiler;
  uint32_t inputs = of->out->parameter_count, outputs = of->results->input_count;
  self->values = arena_alloc(&self->memory, ((size_t)inputs + outputs) * sizeof(void *));
  for (uint32_t i = 0; i < inputs && !self->memory.failed; i++)
    add_value(maker, self, maker->inputs[i] = of->graph.nodes.items[i]->outputs);
  for (uint32_t i = 0; i < outputs && !self->memory.failed; i++)
    if (!find_value(maker, of->results->inputs[i])) add_value(maker, self, of->results->inputs[i]);
  if (self->memory.failed) return status_no_memory(of->status);
  opyard_partition *base = &self->base;
  base->name = base->device = "";
  base->inputs = list_values(maker, self, maker->inputs, base->num_inputs = (int)inputs);
  base->outputs = list_values(maker, self, of->results->inputs, base->num_outputs = (int)outputs);
  number_outputs(self);
  return self->memory.failed ? status_no_memory(of->status) : TF_OK;
}

static partition *begin(partition_maker *maker) {
  partition *self = mem_alloc(sizeof *self);
  if (self) *self = (partition){.base.struct_size = sizeof self->base, .refs = 1};
  maker->serial++;
  return self;
}

static TF_Code finish(partition **made, TF_Code code) {
  if (code == TF_OK) return TF_OK;
  partition_release(*made);
  *made = NULL;
  return code;
}

TF_Code partition_new(partition_maker *maker, graph_node *const *nodes, uint32_t count,
                      partition **out) {
  if (!(*out = begin(maker))) return status_no_memory(maker->compiler->status);
  return finish(out, fill(maker, *out, nodes, count));
}

TF_Code partition_of_ends(partition_maker *maker, partition **out) {
  if (!(*out = begin(maker))) return status_no_memory(maker->compiler->status);
  return finish(out, fill_with_ends(maker, *out));
}

TF_Code partition_set_name(partition *self, size_t number, TF_Status *status) {
  text name = {0};
  text_format(&name, "%s_%zu", self->base.delegate ? self->base.delegate : "partition", number);
  self->base.name = name.failed ? NULL : partition_keep(self, name.data);
  text_destroy(&name);
  return self->base.name ? TF_OK : status_no_memory(status);
}

/* Lists */

TF_Code partitions_add(opyard_partitions *list, partition *added, TF_Status *status) {
  partition **items = mem_grow((void *)list->items, list->count, &list->capacity, sizeof(void *));
  if (!items) return status_no_memory(status);
  refcount_retain(&added->refs);
  (list->items = items)[list->count++] = added;
  return TF_OK;
}

void partitions_destroy(opyard_partitions *list) {
  while (list->count) partition_release(list->items[--list->count]);
  mem_free((void *)list->items);
}

const opyard_partition *opyard_partitions_at(const opyard_partitions *list, size_t index) {
  return list && index < list->count ? &list->items[index]->base : NULL;
}

void opyard_partitions_delete(opyard_partitions *list) {
  if (list) partitions_destroy(list);
  mem_free(list);
}
