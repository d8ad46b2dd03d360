#include "graph/exec/slice.h"

#include "graph/constant.h"
#include "graph/place/place.h"
#include "graph/v1/structure.h"

TF_Code slice_init(slice *self, compiler *into, const graph *from, const graph_needs *needs) {
  *self = (slice){into,
                  from,
                  needs,
                  &from->outermost,
                  mem_zeroed(from->value_count, sizeof(sliced_value)),
                  .nodes = mem_zeroed(from->nodes.count, sizeof(void *)),
                  .references.into = into};
  into->graph.producer_version = from->producer_version;
  return self->values && self->nodes ? TF_OK : status_no_memory(into->status);
}

void slice_destroy(slice *self) {
  v1_references_destroy(&self->references);
  mem_free(self->values);
  mem_free((void *)self->nodes);
  mem_free((void *)self->controls.items);
}

static sliced_value *sliced(const slice *self, const graph_value *value) {
  return &self->values[graph_value_id(value)];
}

/* Packed values */

static TF_Code make_packed(slice *self, sliced_value *value, uint32_t count) {
  value->packed =
      arena_alloc(&self->into->graph.memory, sizeof *value->packed + count * sizeof(void *));
  if (!value->packed) return status_no_memory(self->into->status);
  value->packed->count = count;
  self->has_packed = true;
  return TF_OK;
}

TF_Code slice_add_parameter(slice *self, const graph_value *fed, const argument_home *homes) {
  sliced_value *own = sliced(self, fed);
  if (!homes->parts)
    return compiler_add_parameter(self->into, fed->dtype, homes->device, &own->value);
  STATUS_RETURN_IF_ERROR(make_packed(self, own, (uint32_t)homes->parts));
  for (uint32_t i = 0; i < own->packed->count; i++)
    STATUS_RETURN_IF_ERROR(
        compiler_add_parameter(self->into, fed->dtype, homes[i].device, &own->packed->items[i]));
  own->value = own->packed->items[0];
  return TF_OK;
}

/* NULL if no component's device fits. */
static graph_value *component_on(const struct packed_components *packed,
                                 const device_name *request) {
  for (uint32_t i = 0; i < packed->count; i++)
    if (device_name_fits(request, &packed->items[i]->device->name)) return packed->items[i];
  return NULL;
}

static TF_Code choose_value(const slice *self, const graph_value *value, const device_name *request,
                            graph_value **out) {
  const sliced_value *found = sliced(self, value);
  const char *name = value->node->name;
  if ((*out = found->packed ? component_on(found->packed, request) : found->value)) return TF_OK;
  return status_invalid(self->into->status, "%s is packed, and has no component on %s",
                        QUOTED(name), request->canonical);
}

static const struct packed_components *find_packed_resource(const slice *self,
                                                            const graph_node *node) {
  for (uint32_t i = 0; self->has_packed && i < node->input_count; i++)
    if (sliced(self, node->inputs[i])->packed && node->inputs[i]->dtype == TF_RESOURCE)
      return sliced(self, node->inputs[i])->packed;
  return NULL;
}

/* A call hands on all the components of what is packed. */
static const struct packed_components *passed_whole(const slice *self, const graph_node *node,
                                                    uint32_t input) {
  bool is_call = graph_runs_function(node) && node->signature->control->kind == CONTROL_CALL;
  return is_call ? sliced(self, node->inputs[input])->packed : NULL;
}

/* Edges */

static TF_Code wait_for(slice *self, const graph_node *original) {
  graph_node *copy = self->nodes[original->id];
  const node_list *controls = &self->controls;
  if (!copy || (controls->count && controls->items[controls->count - 1] == copy)) return TF_OK;
  return node_list_add(&self->controls, copy, self->into->status);
}

static TF_Code list_controls(slice *self, const graph_node *original) {
  self->controls.count = 0;
  const graph_scope *inlined = graph_inlined(original);
  if (inlined && inlined->entry) STATUS_RETURN_IF_ERROR(wait_for(self, inlined->entry));
  for (uint32_t i = 0; i < original->control_count; i++)
    STATUS_RETURN_IF_ERROR(wait_for(self, graph_controls(original)[i]));
  for (size_t i = 0; inlined && i < inlined->effect_count; i++)
    STATUS_RETURN_IF_ERROR(wait_for(self, inlined->effects[i]));
  for (uint32_t i = 0; !inlined && i < original->input_count; i++) {
    const graph_value *input = original->inputs[i];
    if (graph_inlined(input->node) && self->needs->values[graph_value_id(input)] != VALUE_FED)
      STATUS_RETURN_IF_ERROR(wait_for(self, input->node));
  }
  return TF_OK;
}

static TF_Code make_edges(slice *self, graph_node *node, size_t input_count) {
  STATUS_RETURN_IF_ERROR(graph_make_edges(&self->into->graph, node, input_count,
                                          self->controls.count, self->into->status));
  for (uint32_t i = 0; i < node->control_count; i++)
    graph_controls(node)[i] = self->controls.items[i];
  return TF_OK;
}

static TF_Code copy_edges(slice *self, const graph_node *original, graph_node *node) {
  size_t count = original->input_count;
  for (uint32_t i = 0; self->has_packed && i < original->input_count; i++)
    if (passed_whole(self, original, i)) count += passed_whole(self, original, i)->count - 1;
  STATUS_RETURN_IF_ERROR(list_controls(self, original));
  STATUS_RETURN_IF_ERROR(make_edges(self, node, count));
  graph_value **next = node->inputs;
  uint32_t back_edge = (uint32_t)v1_back_edge(original);
  for (uint32_t i = 0; i < original->input_count; i++) {
    const struct packed_components *whole = passed_whole(self, original, i);
    for (uint32_t k = 0; whole && k < whole->count; k++) *next++ = whole->items[k];
    if (i == back_edge) /* see close_loops */
      *next++ = node->outputs;
    else if (!whole)
      STATUS_RETURN_IF_ERROR(
          choose_value(self, original->inputs[i], &node->where.device->name, next++));
  }
  return TF_OK;
}

/* Nodes */

static bool may_block(const graph_node *node) {
  return node->where.kernel && !graph_runs_function(node) &&
         (node->where.kernel->code.compute_async ||
          (node->signature->def->flags & OP_DISTRIBUTED_COMMUNICATION));
}

static TF_Code add_site(slice *self, const graph_node *original, graph_node *node) {
  STATUS_RETURN_IF_ERROR(compiler_add_site(self->into, node, graph_request_of(original)));
  call_terms *terms = &node->site->terms;
  argument_home *homes = terms->homes;
  for (uint32_t i = 0; self->has_packed && i < original->input_count; i++) {
    const struct packed_components *whole = passed_whole(self, original, i);
    for (uint32_t k = 0; whole && k < whole->count; k++)
      homes[k] = (argument_home){whole->items[k]->device, k ? 0 : whole->count};
    homes += whole ? whole->count : 1;
  }
  terms->is_checked = true;
  terms->may_block = node->may_block = self->into->callees_may_block;
  node->has_effects |= !node->where.kernel;
  return TF_OK;
}

/* `beside` is NULL, or a resource whose device it goes to instead of its own. */
static TF_Code copy_node(slice *self, const graph_node *original, const graph_value *beside,
                         graph_node **out) {
  compiler *into = self->into;
  STATUS_RETURN_IF_ERROR(graph_copy_node(&into->graph, original, out, into->status));
  graph_node *node = *out;
  if (beside) {
    device *home = beside->device;
    placement where = {home, NULL};
    if (node->signature->entry)
      STATUS_RETURN_IF_ERROR(placer_choose(node->signature->entry, &node->signature->attrs,
                                           &home->pin, &(placer_options){&home, 1, .soft = false},
                                           &where, into->status));
    graph_place_node(node, where);
  }
  node->may_block = may_block(node);
  STATUS_RETURN_IF_ERROR(copy_edges(self, original, node));
  if (self->references.has_any) STATUS_RETURN_IF_ERROR(v1_read_references(&self->references, node));
  if (v1_is_lowered(node)) return v1_lower(&self->references, node, out);
  if (v1_has_kernel_on_references(node)) return v1_append_with_handles(&self->references, node);
  into->graph.has_v1_flow |= node->signature->v1 != V1_NONE;
  STATUS_RETURN_IF_ERROR(compiler_append(into, node));
  if (graph_runs_function(node)) return add_site(self, original, node);
  if (original->has_weights)
    STATUS_RETURN_IF_ERROR(
        graph_set_constant(node->outputs, original->outputs->constant, into->status));
  if (!graph_has_trait(node, OP_IS_CONSTANT)) return TF_OK;
  STATUS_RETURN_IF_ERROR(graph_decode_constant(node, into->status));
  compiler_remove(node);
  return TF_OK;
}

/* Makes what waits for `original` wait for the `controls`. */
static TF_Code add_barrier(slice *self, const graph_node *original) {
  uint32_t inputs = original->signature->role == GRAPH_BARRIER ? original->input_count : 0;
  if (self->controls.count == 0 && inputs == 0) return TF_OK;
  graph_node **barrier = &self->nodes[original->id];
  STATUS_RETURN_IF_ERROR(graph_new_node(&self->into->graph, original->name,
                                        &graph_barrier_signature, original->scope, barrier,
                                        self->into->status));
  STATUS_RETURN_IF_ERROR(make_edges(self, *barrier, inputs));
  for (uint32_t i = 0; i < inputs; i++)
    (*barrier)->inputs[i] = sliced(self, original->inputs[i])->value;
  /* A call is live if its entry is, whichever of its effects are. */
  const graph_scope *inlined = graph_inlined(original);
  (*barrier)->only_orders = inlined;
  (*barrier)->position = inlined && inlined->entry && self->nodes[inlined->entry->id];
  return compiler_append(self->into, *barrier);
}

static TF_Code replicate(slice *self, const graph_node *original,
                         const struct packed_components *resource) {
  if (graph_runs_function(original))
    return status_set(self->into->status, TF_UNIMPLEMENTED,
                      "a branch or a loop that takes a packed resource must ask for one device");
  graph_node **replicas = arena_alloc(&self->into->graph.memory, resource->count * sizeof(void *));
  if (!replicas) return status_no_memory(self->into->status);
  for (uint32_t k = 0; k < resource->count; k++)
    STATUS_RETURN_IF_ERROR(copy_node(self, original, resource->items[k], &replicas[k]));
  for (int i = 0; i < graph_output_count(original); i++) {
    sliced_value *output = sliced(self, &original->outputs[i]);
    STATUS_RETURN_IF_ERROR(make_packed(self, output, resource->count));
    for (uint32_t k = 0; k < resource->count; k++)
      output->packed->items[k] = &replicas[k]->outputs[i];
    output->value = output->packed->items[0];
  }
  self->controls.count = 0;
  for (uint32_t k = 0; k < resource->count; k++)
    STATUS_RETURN_IF_ERROR(node_list_add(&self->controls, replicas[k], self->into->status));
  return add_barrier(self, original);
}

static TF_Code add_op(slice *self, const graph_node *original) {
  const struct packed_components *resource = find_packed_resource(self, original);
  if (graph_runs_function(original) && original->signature->control->kind == CONTROL_CALL)
    resource = NULL;
  if (resource && device_name_is_open(original->request))
    return replicate(self, original, resource);
  graph_node **copy = &self->nodes[original->id];
  STATUS_RETURN_IF_ERROR(
      copy_node(self, original, resource ? component_on(resource, original->request) : NULL, copy));
  for (int i = 0; i < graph_output_count(original); i++) {
    sliced_value *output = sliced(self, &original->outputs[i]);
    if (!output->value) output->value = &(*copy)->outputs[i];
  }
  return TF_OK;
}

static TF_Code add_node(slice *self, const graph_node *original) {
  const graph_scope *inlined = graph_inlined(original);
  if (!inlined && original->signature->role == GRAPH_OP) return add_op(self, original);
  for (int i = 0; inlined && i < graph_output_count(original); i++)
    if (self->needs->values[original->first_value + (uint32_t)i] == VALUE_COMPUTED)
      *sliced(self, &original->outputs[i]) = *sliced(self, inlined->results[i]);
  STATUS_RETURN_IF_ERROR(list_controls(self, original));
  return add_barrier(self, original);
}

/* What the bodies may do, which are compiled apart. */
static void survey_bodies(slice *self) {
  const graph *from = self->from;
  compiler *into = self->into;
  for (size_t id = from->nodes.count;
       id-- && from->nodes.items[id]->scope->body != &from->outermost;) {
    if (!self->needs->nodes[id]) continue;
    into->callees_may_block |= may_block(from->nodes.items[id]);
    into->callees_write_resources |= graph_writes_resources(from->nodes.items[id]);
  }
  into->out->writes_resources = into->callees_write_resources;
}

static void await_value(const slice *self, const graph_value *value) {
  graph_value *copy = sliced(self, value)->value;
  if (copy) copy->node->is_awaited = true;
}

static TF_Code add_ends(slice *self, const graph_ends *ends) {
  for (size_t i = 0; i < ends->target_count; i++) {
    const graph_node *target = ends->targets[i];
    if (self->nodes[target->id]) self->nodes[target->id]->is_awaited = true;
    for (int k = 0;
         graph_inlined(target) && !target->scope->instance && k < graph_output_count(target); k++)
      await_value(self, &target->outputs[k]);
  }
  graph_value **results =
      arena_alloc(&self->into->graph.memory, ends->fetch_count * sizeof(void *));
  if (!results) return status_no_memory(self->into->status);
  for (size_t i = 0; i < ends->fetch_count; i++) {
    STATUS_RETURN_IF_ERROR(
        choose_value(self, ends->fetches[i], self->from->outermost.request, &results[i]));
    STATUS_RETURN_IF_ERROR(v1_read_fetch(&self->references, ends->fetches[i], &results[i]));
  }
  return compiler_add_results(self->into, results, ends->fetch_count);
}

/* A loop's Merge was copied before the NextIteration that it reads. */
static void close_loops(slice *self) {
  for (size_t id = 0; id < self->from->nodes.count; id++) {
    const graph_node *original = self->from->nodes.items[id];
    int edge = self->nodes[id] ? v1_back_edge(original) : -1;
    if (edge >= 0) self->nodes[id]->inputs[edge] = sliced(self, original->inputs[edge])->value;
  }
}

TF_Code slice_add_nodes(slice *self, const graph_ends *ends) {
  const graph *from = self->from;
  survey_bodies(self);
  for (size_t id = 0; id < from->nodes.count; id++) {
    const graph_node *node = from->nodes.items[id];
    bool is_copied = self->needs->nodes[id] && node->scope->body == self->body;
    TF_Code code = is_copied ? add_node(self, node) : TF_OK;
    if (code == TF_OK) continue;
    program_name_node(self->into->status, node->name, graph_function_name(node));
    return code;
  }
  if (self->into->graph.has_v1_flow) close_loops(self);
  return add_ends(self, ends);
}
