/* The pass "delegates" puts the kernel of each compiled partition in the place of its nodes. */
#include "graph/partition/compiled.h"
#include "graph/passes/passes.h"
#include "graph/place/place.h"

/* The node that stands for a group, and the values that its outputs stand for. */
typedef struct replacement {
  graph_node *node;
  graph_value **outputs;
} replacement;

typedef struct replacer {
  compiler *compiler;
  delegation delegation;
  replacement *replacements; /* by the number of a group */
  uint32_t *awaited_by;      /* by node: the last group that was found to wait for it */
  graph_value **stand_ins;
  node_list controls, sorted;
} replacer;

static TF_Code keep(compiler *self, compiled_partition *compiled) {
  program *out = self->out;
  compiled_partition **kept = mem_grow((void *)out->partitions, out->partition_count,
                                       &out->partition_capacity, sizeof(void *));
  if (!kept) {
    compiled_partition_release(compiled);
    return status_no_memory(self->status);
  }
  (out->partitions = kept)[out->partition_count++] = compiled;
  return TF_OK;
}

static const graph_node *first_op(graph_node *const *members) {
  while (graph_only_orders(*members)) members++;
  return *members;
}

/* The maker must have just made the group's partition. */
static TF_Code make_node(replacer *self, const graph_node *first,
                         const compiled_partition *compiled, replacement *out) {
  graph *into = &self->compiler->graph;
  TF_Status *status = self->compiler->status;
  const partition_maker *maker = &self->delegation.maker;
  size_t inputs = (size_t)compiled->def.input_count, outputs = (size_t)compiled->def.output_count;
  graph_signature *signature = arena_zeroed(&into->memory, 1, sizeof *signature);
  out->outputs = arena_alloc(&into->memory, outputs * sizeof(void *));
  if (!signature || !out->outputs) return status_no_memory(status);
  signature->op = compiled->def.name;
  signature->def = &compiled->def;
  attr_set_init(&signature->attrs);
  STATUS_RETURN_IF_ERROR(graph_resolve_sides(signature, &into->memory, status));
  graph_node *node;
  STATUS_RETURN_IF_ERROR(graph_new_node(into, first->name, signature, first->scope, &node, status));
  STATUS_RETURN_IF_ERROR(graph_make_edges(into, node, inputs, 0, status));
  for (size_t i = 0; i < inputs; i++) node->inputs[i] = maker->inputs[i];
  for (size_t i = 0; i < outputs; i++)
    node->outputs[i].shape = (out->outputs[i] = maker->outputs[i])->shape;
  graph_place_node(node, (placement){first->where.device, compiled->kernel});
  node->plan = &compiled->plan;
  out->node = node;
  return TF_OK;
}

static TF_Code compile_group(replacer *self, uint32_t start) {
  const graph_groups *groups = &self->delegation.groups;
  const graph_node *first = first_op(groups->order + start);
  partition *part;
  compiled_partition *compiled;
  STATUS_RETURN_IF_ERROR(delegation_partition(&self->delegation, start, &part));
  TF_Code code = compiled_partition_get(delegation_owner(&self->delegation, start), part,
                                        self->compiler->out->linker->context, first->where.device,
                                        &compiled, self->compiler->status);
  partition_release(part);
  if (!compiled) return code;
  STATUS_RETURN_IF_ERROR(keep(self->compiler, compiled));
  replacement *own = &self->replacements[groups->numbers[first->id]];
  return compiled->kernel ? make_node(self, first, compiled, own) : TF_OK;
}

/* Lists what a member waits for outside its group. A constant can have to wait, too. */
static TF_Code list_controls(replacer *self, const graph_node *member) {
  const uint32_t *numbers = self->delegation.groups.numbers, number = numbers[member->id];
  for (uint32_t i = 0; i < graph_edge_count(member); i++) {
    graph_node *source = graph_source(member, i);
    bool is_control = i >= member->input_count || compiler_constant(member->inputs[i]);
    if (!is_control || numbers[source->id] == number || self->awaited_by[source->id] == number)
      continue;
    self->awaited_by[source->id] = number;
    STATUS_RETURN_IF_ERROR(node_list_add(&self->controls, source, self->compiler->status));
  }
  return TF_OK;
}

/* The members stay as removed nodes that wait for the new one, for whatever waits for them. */
static TF_Code replace(replacer *self, graph_node *const *members, uint32_t count,
                       const replacement *by) {
  compiler *into = self->compiler;
  graph_node *node = by->node;
  self->controls.count = 0;
  for (uint32_t i = 0; i < count; i++) STATUS_RETURN_IF_ERROR(list_controls(self, members[i]));
  compiler_take_stand_ins(node, self->stand_ins);
  STATUS_RETURN_IF_ERROR(compiler_append(into, node));
  STATUS_RETURN_IF_ERROR(graph_add_controls(&into->graph, node, self->controls.items,
                                            self->controls.count, into->status));
  STATUS_RETURN_IF_ERROR(node_list_add(&self->sorted, node, into->status));
  for (uint32_t i = 0; i < count; i++) {
    node->is_awaited |= members[i]->is_awaited;
    compiler_take_stand_ins(members[i], self->stand_ins);
    compiler_remove(members[i]);
    STATUS_RETURN_IF_ERROR(graph_make_edges(&into->graph, members[i], 0, 1, into->status));
    graph_controls(members[i])[0] = node;
  }
  for (int i = 0; i < graph_output_count(node); i++)
    compiler_redirect(by->outputs[i], &node->outputs[i], self->stand_ins);
  return TF_OK;
}

static TF_Code replace_all(replacer *self) {
  const graph_groups *groups = &self->delegation.groups;
  for (uint32_t place = 0, end; place < groups->node_count; place = end) {
    const replacement *by = &self->replacements[groups->numbers[groups->order[place]->id]];
    end = graph_groups_end(groups, place);
    if (by->node) STATUS_RETURN_IF_ERROR(replace(self, groups->order + place, end - place, by));
    for (uint32_t i = place; i < end; i++) {
      compiler_take_stand_ins(groups->order[i], self->stand_ins);
      STATUS_RETURN_IF_ERROR(
          node_list_add(&self->sorted, groups->order[i], self->compiler->status));
    }
  }
  compiler_reorder(self->compiler, self->sorted);
  self->sorted = (node_list){0};
  return TF_OK;
}

static TF_Code delegate_groups(replacer *self) {
  graph_groups *groups = &self->delegation.groups;
  arena *memory = &groups->memory;
  self->replacements = arena_zeroed(memory, groups->group_count + 1, sizeof(replacement));
  self->awaited_by = arena_zeroed(memory, groups->node_count, sizeof(uint32_t));
  self->stand_ins = arena_zeroed(memory, self->compiler->graph.value_count, sizeof(void *));
  if (memory->failed) return status_no_memory(self->compiler->status);
  for (uint32_t place = 0; place < groups->node_count; place = graph_groups_end(groups, place))
    if (delegation_owner(&self->delegation, place))
      STATUS_RETURN_IF_ERROR(compile_group(self, place));
  return replace_all(self);
}

TF_Code pass_delegate(compiler *self) {
  replacer pass = {.compiler = self};
  TF_Code code = delegation_init(&pass.delegation, self, false);
  if (code == TF_OK && pass.delegation.groups.group_count) code = delegate_groups(&pass);
  mem_free((void *)pass.controls.items);
  mem_free((void *)pass.sorted.items);
  delegation_destroy(&pass.delegation);
  return code;
}
