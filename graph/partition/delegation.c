/* Offering a graph's nodes to the delegates, and grouping those that they take. */
#include "graph/partition/delegate.h"
#include "graph/passes/passes.h"
#include "graph/shapes/shapes.h"

/* Simplifying */

/* A node that is forwarded or folded away would leave a gap in the paths that lead through it. So
 * control edges are added beside some data edges. */

/* From those of the node's inputs whose makers are `among` these, by id, or from all for NULL. */
static TF_Code await_makers(compiler *self, graph_node *node, const bool *among) {
  node_list makers = {0};
  TF_Code code = TF_OK;
  for (uint32_t i = 0; i < node->input_count && code == TF_OK; i++)
    if (!among || among[node->inputs[i]->node->id])
      code = node_list_add(&makers, node->inputs[i]->node, self->status);
  for (size_t i = 0; i < makers.count; i++) makers.items[i]->is_awaited = true;
  if (code == TF_OK)
    code = graph_add_controls(&self->graph, node, makers.items, makers.count, self->status);
  mem_free((void *)makers.items);
  return code;
}

static TF_Code keep_paths(compiler *self) {
  graph_node **nodes = self->graph.nodes.items;
  size_t count = self->results->id;
  bool *is_constant = arena_alloc(&self->graph.memory, count);
  bool *vanishes_and_waits = arena_alloc(&self->graph.memory, count);
  if (self->graph.memory.failed) return status_no_memory(self->status);
  for (size_t id = count; id--;)
    if (nodes[id]->is_awaited && graph_has_trait(nodes[id], OP_FORWARDS_INPUTS))
      STATUS_RETURN_IF_ERROR(await_makers(self, nodes[id], NULL));
  for (size_t id = 0; id < count; id++) {
    graph_node *node = nodes[id];
    STATUS_RETURN_IF_ERROR(await_makers(self, node, vanishes_and_waits));
    is_constant[id] = node->is_removed || graph_is_pure(node);
    for (uint32_t i = 0; i < node->input_count; i++)
      is_constant[id] &= is_constant[node->inputs[i]->node->id];
    vanishes_and_waits[id] =
        node->control_count && (is_constant[id] || graph_has_trait(node, OP_FORWARDS_INPUTS));
  }
  return TF_OK;
}

/* A run has the shapes of the variables that it takes for constants. A report believes the model.
 */
static TF_Code infer_variables(compiler *self) {
  for (size_t id = 0; !self->out->linker && id < self->results->id; id++) {
    graph_node *node = self->graph.nodes.items[id];
    if (!node->is_removed && graph_infer_handles(&self->graph, node, NULL) == TF_RESOURCE_EXHAUSTED)
      return status_no_memory(self->status);
  }
  return TF_OK;
}

/* For a report: what the passes "freeze" and "fold" would make constants of. */
static void find_followers_of_variables(const compiler *self, bool *follows) {
  /* Only a session freezes variables, and a function by itself is not run by one. */
  if (self->source->outermost.instance) return;
  for (size_t id = 0; !self->out->writes_resources && id < self->results->id; id++) {
    const graph_node *node = self->graph.nodes.items[id];
    if (node->is_removed) continue;
    if (graph_has_trait(node, OP_READS_VARIABLE))
      follows[id] =
          !node->where.device->driver &&
          (self->out->function || graph_has_trait(node->inputs[0]->node, OP_NAMES_VARIABLE));
    if (!compiler_may_replace(node) || !graph_is_pure(node)) continue;
    bool has_variable = false, has_other = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
      has_variable |= follows[node->inputs[i]->node->id];
      has_other |= !follows[node->inputs[i]->node->id] && !compiler_constant(node->inputs[i]);
    }
    follows[id] = has_variable && !has_other;
  }
}

/* Offering */

static bool may_offer(const delegation *self, const graph_node *node, const char *device_type) {
  if (node->is_removed || self->groups.numbers[node->id] || !node->where.kernel ||
      strcmp(node->where.device->name.type, device_type) != 0 || !graph_is_pure(node) ||
      (self->maker.follows_variables && self->maker.follows_variables[node->id]) ||
      attr_set_lookup(&node->signature->attrs, PARTITION_DELEGATE_ATTR))
    return false;
  for (uint32_t i = 0; i < node->input_count; i++)
    if (node->inputs[i]->dtype == TF_RESOURCE) return false;
  return true;
}

static TF_Code offer(delegation *self, const opyard_delegate *to, bool *out_taken) {
  const node_list *nodes = &self->maker.compiler->graph.nodes;
  for (size_t id = 0; id < nodes->count && !to->is_deleted; id++) {
    if (!may_offer(self, nodes->items[id], to->def.device_type)) continue;
    partition *alone;
    STATUS_RETURN_IF_ERROR(partition_new(&self->maker, &nodes->items[id], 1, &alone));
    out_taken[id] = to->def.takes(to->def.arg, alone->base.nodes[0]);
    partition_release(alone);
  }
  return TF_OK;
}

static TF_Code claim(delegation *self, struct delegate_claim *own) {
  bool *taken = arena_zeroed(&self->groups.memory, self->groups.node_count, sizeof *taken);
  if (!taken) return status_no_memory(self->maker.compiler->status);
  TF_Code code = TF_OK;
  if (delegate_begin_turn(own->delegate)) {
    code = offer(self, own->delegate, taken);
    delegate_end_turn(own->delegate);
  }
  if (code == TF_OK) code = graph_groups_form(&self->groups, taken);
  own->last_group = self->groups.group_count;
  return code;
}

static bool has_work(const delegation *self, const compiler *of) {
  for (size_t i = 0; i < self->claim_count; i++)
    if (compiler_uses_device_type(of, self->claims[i].delegate->def.device_type)) return true;
  return false;
}

TF_Code delegation_init(delegation *self, compiler *of, bool always_groups) {
  *self = (delegation){0};
  STATUS_RETURN_IF_ERROR(delegates_list(self, of->graph.registry, of->status));
  bool is_offered = has_work(self, of);
  if (!is_offered && !always_groups) return TF_OK;
  if (is_offered && !of->out->linker) STATUS_RETURN_IF_ERROR(compiler_split_gathers(of));
  STATUS_RETURN_IF_ERROR(infer_variables(of));
  if (is_offered) STATUS_RETURN_IF_ERROR(keep_paths(of));
  STATUS_RETURN_IF_ERROR(compiler_simplify(of, is_offered, is_offered));
  STATUS_RETURN_IF_ERROR(graph_groups_init(&self->groups, of));
  STATUS_RETURN_IF_ERROR(partition_maker_init(&self->maker, of));
  if (!of->out->linker) {
    bool *follows = arena_zeroed(&self->maker.memory, of->graph.nodes.count, sizeof *follows);
    if (!follows) return status_no_memory(of->status);
    find_followers_of_variables(of, follows);
    self->maker.follows_variables = follows;
  }
  for (size_t i = 0; is_offered && i < self->claim_count; i++)
    STATUS_RETURN_IF_ERROR(claim(self, &self->claims[i]));
  return TF_OK;
}

void delegation_destroy(delegation *self) {
  while (self->claim_count) delegate_release(self->claims[--self->claim_count].delegate);
  mem_free(self->claims);
  partition_maker_destroy(&self->maker);
  graph_groups_destroy(&self->groups);
}

opyard_delegate *delegation_owner(const delegation *self, uint32_t place) {
  uint32_t number = self->groups.numbers[self->groups.order[place]->id];
  for (size_t i = 0; number && i < self->claim_count; i++)
    if (number <= self->claims[i].last_group) return self->claims[i].delegate;
  return NULL;
}

TF_Code delegation_partition(delegation *self, uint32_t start, partition **out) {
  const opyard_delegate *owner = delegation_owner(self, start);
  STATUS_RETURN_IF_ERROR(partition_new(&self->maker, self->groups.order + start,
                                       graph_groups_end(&self->groups, start) - start, out));
  if (!owner || ((*out)->base.delegate = partition_keep(*out, owner->def.name))) return TF_OK;
  partition_release(*out);
  *out = NULL;
  return status_no_memory(self->maker.compiler->status);
}
