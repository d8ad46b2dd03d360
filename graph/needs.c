#include "graph/needs.h"

typedef struct search {
  graph_needs *needs;
  node_list pending;
  TF_Status *status;
} search;

graph_ends graph_ends_of_scope(const graph_scope *scope) {
  const graph_signature *signature = &scope->instance->signature;
  return (graph_ends){.feeds = scope->arguments,
                      .fetches = scope->results,
                      .targets = scope->effects,
                      .feed_count = (size_t)signature->inputs.count,
                      .fetch_count = (size_t)signature->outputs.count,
                      .target_count = scope->effect_count};
}

static TF_Code need_node(search *self, graph_node *node) {
  if (self->needs->nodes[node->id]) return TF_OK;
  /* To wait for a placeholder that is fed is to wait for nothing. */
  if ((node->signature->traits & OP_IS_PLACEHOLDER) &&
      self->needs->values[node->first_value] == VALUE_FED)
    return TF_OK;
  self->needs->nodes[node->id] = true;
  return node_list_add(&self->pending, node, self->status);
}

static TF_Code need_value(search *self, const graph_value *value) {
  for (uint8_t *need; *(need = &self->needs->values[graph_value_id(value)]) == VALUE_UNUSED;) {
    *need = VALUE_COMPUTED;
    STATUS_RETURN_IF_ERROR(need_node(self, value->node));
    const graph_scope *inlined = graph_inlined(value->node);
    if (inlined) value = inlined->results[graph_value_index(value)];
  }
  return TF_OK;
}

static TF_Code need_ends(search *self, graph_ends ends) {
  for (size_t i = 0; i < ends.fetch_count; i++)
    STATUS_RETURN_IF_ERROR(need_value(self, ends.fetches[i]));
  for (size_t i = 0; i < ends.target_count; i++)
    STATUS_RETURN_IF_ERROR(need_node(self, ends.targets[i]));
  return TF_OK;
}

static void find_fed_reference(graph_needs *needs, const graph_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    const op_arg *arg = graph_side_slot(&node->signature->inputs, i).arg;
    if (arg && arg->is_ref && needs->values[graph_value_id(node->inputs[i])] == VALUE_FED)
      needs->fed_reference = node->inputs[i];
  }
}

static TF_Code need_sources(search *self, const graph_node *node) {
  for (uint32_t i = 0; i < node->control_count; i++)
    STATUS_RETURN_IF_ERROR(need_node(self, graph_controls(node)[i]));
  const graph_scope *inlined = graph_inlined(node);
  if (inlined) {
    self->needs->scopes[inlined->index] = true;
    if (inlined->entry) STATUS_RETURN_IF_ERROR(need_node(self, inlined->entry));
    return need_ends(
        self, (graph_ends){.targets = inlined->effects, .target_count = inlined->effect_count});
  }
  for (uint32_t i = 0; i < node->input_count; i++)
    STATUS_RETURN_IF_ERROR(need_value(self, node->inputs[i]));
  if (node->signature->has_references) find_fed_reference(self->needs, node);
  for (uint32_t i = 0; node->has_call && i < node->call->callee_count; i++) {
    const graph_scope *body = node->call->callees[i];
    if (self->needs->scopes[body->index]) continue;
    self->needs->scopes[body->index] = true;
    STATUS_RETURN_IF_ERROR(need_ends(self, graph_ends_of_scope(body)));
  }
  return TF_OK;
}

/* A session that is told to run a call runs all of it, since nothing says which results matter. */
static TF_Code need_whole_calls(search *self, const graph_ends *ends) {
  for (size_t i = 0; i < ends->target_count; i++) {
    const graph_node *call = ends->targets[i];
    for (int k = 0; !call->scope->instance && graph_inlined(call) && k < graph_output_count(call);
         k++)
      STATUS_RETURN_IF_ERROR(need_value(self, &call->outputs[k]));
  }
  return TF_OK;
}

TF_Code graph_find_needs(const graph *of, const graph_ends *ends, graph_needs *out,
                         TF_Status *status) {
  *out = (graph_needs){.nodes = mem_zeroed(of->nodes.count, sizeof(bool)),
                       .scopes = mem_zeroed(of->scope_count, sizeof(bool)),
                       .values = mem_zeroed(of->value_count, 1)};
  if (!out->nodes || !out->scopes || !out->values) return status_no_memory(status);
  search self = {out, .status = status};
  TF_Code code;
  out->scopes[of->outermost.index] = true;
  for (size_t i = 0; i < ends->feed_count; i++) {
    uint8_t *need = &out->values[graph_value_id(ends->feeds[i])];
    if (*need == VALUE_FED) out->fed_twice = ends->feeds[i];
    *need = VALUE_FED;
  }
  STATUS_TRY(need_ends(&self, *ends));
  STATUS_TRY(need_whole_calls(&self, ends));
  while (self.pending.count)
    STATUS_TRY(need_sources(&self, self.pending.items[--self.pending.count]));
done:
  mem_free((void *)self.pending.items);
  return code;
}

const graph_value *graph_find_bad_feed(const graph_needs *needs, const graph_ends *ends,
                                       TF_Status *why) {
  const graph_value *bad = needs->fed_twice;
  for (size_t i = 0; !bad && i < ends->fetch_count; i++)
    if (needs->values[graph_value_id(ends->fetches[i])] == VALUE_FED) bad = ends->fetches[i];
  const char *problem = needs->fed_twice ? "fed twice" : "both fed and fetched";
  if (!bad && (bad = needs->fed_reference))
    problem = "fed, but the run also needs it as a reference to its variable";
  if (bad)
    status_format(why, TF_INVALID_ARGUMENT, "output %d of node %s is %s", graph_value_index(bad),
                  QUOTED(bad->node->name), problem);
  return bad;
}

void graph_needs_destroy(graph_needs *self) {
  mem_free(self->nodes);
  mem_free(self->scopes);
  mem_free(self->values);
}
