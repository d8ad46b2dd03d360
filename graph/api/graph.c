/* The life of a TF_Graph, and the frame around each change to it. */
#include "graph/api/graph.h"

#include <utlist.h>

#include "opyard/graph.h"
#include "registry/explain.h"
#include "runtime/eager/context.h"

TF_Graph *opyard_graph_new(opyard_registry *registry, TF_Status *status) {
  status_clear(status);
  if (!(registry = registry_or_default(registry, status))) return NULL;
  TF_Graph *self = mem_zeroed(1, sizeof *self);
  if (!self) {
    status_no_memory(status);
    return NULL;
  }
  refcount_init(&self->refs);
  pthread_mutex_init(&self->lock, NULL);
  registry_retain(registry);
  graph_init(&self->graph, registry);
  self->graph.producer_version = GRAPH_VERSION;
  self->graph.requires_shape_functions = !registry->producer; /* a target has none */
  return self;
}

TF_Graph *TF_NewGraph(void) { return opyard_graph_new(NULL, NULL); }

TFE_Context *api_new_context(const TF_Graph *self, const TFE_ContextOptions *options,
                             TF_Status *status) {
  TFE_ContextOptions own = *options;
  own.settings.registry = self->graph.registry;
  if (!own.settings.registry->producer) return TFE_NewContext(&own, status);
  status_format(status, TF_FAILED_PRECONDITION,
                "the graph's registry is a target (%s), which has no code to run. It can be placed "
                "with opyard_graph_place",
                own.settings.registry->producer);
  return NULL;
}

void TF_DeleteGraph(TF_Graph *graph) {
  if (!graph || !refcount_release(&graph->refs)) return;
  for (TF_Operation *each = graph->by_name; each; each = each->hh.next) api_destroy_operation(each);
  HASH_CLEAR(hh, graph->by_name);
  HASH_CLEAR(hh, graph->prefixes);
  for (graph_function *each = graph->removed; each; each = each->hh.next) op_def_delete(each->def);
  graph_destroy(&graph->graph);
  TFE_DeleteContext(graph->evaluator);
  opyard_registry_release(graph->graph.registry);
  status_destroy(&graph->kept_error);
  arena_destroy(&graph->prefix_memory);
  pthread_mutex_destroy(&graph->lock);
  mem_free(graph);
}

TF_Operation *api_find(const TF_Graph *self, proto_reader name) {
  TF_Operation *operation;
  HASH_FIND(hh, self->by_name, name.at, wire_length(name), operation);
  return operation;
}

TF_Code api_find_def(TF_Graph *self, const char *op, const op_def **out, TF_Status *status) {
  graph_function *function;
  STATUS_RETURN_IF_ERROR(graph_find_function(&self->graph, op, &function, status));
  const op_entry *entry = function ? NULL : registry_find(self->graph.registry, op);
  *out = function ? function->def : entry ? op_entry_def(entry) : NULL;
  return *out ? TF_OK : registry_refuse_op(self->graph.registry, op, status);
}

proto_reader api_keep(TF_Graph *self, proto_reader bytes) {
  size_t length = wire_length(bytes);
  const char *copy = length ? arena_string(&self->graph.memory, wire_chars(bytes), length) : NULL;
  return copy ? wire_of(copy, length) : wire_of_string("");
}

/* Checks */

TF_Code api_check_count(const char *what, int count, TF_Status *status) {
  return count >= 0 ? TF_OK
                    : status_invalid(status, "%s is %d, and cannot be negative", what, count);
}

TF_Code api_check_message(const char *what, const void *bytes, size_t length, TF_Status *status) {
  if (length && !bytes) return status_invalid(status, "%s is NULL", what);
  if (length <= PROTO_MAX_SIZE) return TF_OK;
  return status_invalid(status, "%s has %zu bytes, and the limit is 2 GB", what, length);
}

TF_Code api_check_operation(const TF_Graph *self, const TF_Operation *operation,
                            TF_Status *status) {
  if (!operation) return status_invalid(status, "an operation is NULL");
  if (operation->owner == self) return TF_OK;
  return status_invalid(status, "operation %s belongs to another graph",
                        QUOTED(operation->node->name));
}

TF_Code api_check_output(const TF_Graph *self, TF_Output output, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(api_check_operation(self, output.oper, status));
  int count = output.oper->node->signature->outputs.count;
  if (output.index >= 0 && output.index < count) return TF_OK;
  return status_set(status, TF_OUT_OF_RANGE, "operation %s has no output %d among its %d",
                    QUOTED(output.oper->node->name), output.index, count);
}

/* Edges */

static api_edge **list_of(const graph_node *source, int from) {
  return from == API_CONTROL ? &source->operation->waiters : &source->operation->readers[from];
}

void api_link(api_edge *edge, const graph_node *source, int from) {
  api_edge **list = list_of(source, from);
  DL_APPEND(*list, edge);
}

void api_unlink(api_edge *edge, const graph_node *source, int from) {
  api_edge **list = list_of(source, from);
  DL_DELETE(*list, edge);
}

static void link_inputs(graph_node *node) {
  TF_Operation *operation = node->operation;
  for (uint32_t i = 0; i < node->input_count; i++) {
    operation->inputs[i] = (api_edge){.to = {operation, (int)i}};
    api_link(&operation->inputs[i], node->inputs[i]->node, graph_value_index(node->inputs[i]));
  }
  graph_node **controls = graph_controls(node);
  api_edge **next_control = &operation->controls;
  operation->control_capacity = node->control_count;
  node->control_count = 0;
  for (uint32_t i = 0; i < operation->control_capacity; i++) {
    /* A repeated control input was the last to join its source's list. */
    const api_edge *waiters = controls[i]->operation->waiters;
    if (waiters && waiters->prev->to.oper == operation) continue;
    api_edge *edge = *next_control = &operation->inputs[node->input_count + i];
    *edge = (api_edge){.to = {operation, API_CONTROL}};
    api_link(edge, controls[i], API_CONTROL);
    controls[node->control_count++] = controls[i];
    next_control = &edge->next_control;
  }
}

/* Changes */

static void roll_back(TF_Graph *self, const graph_mark *mark) {
  while (HASH_COUNT(self->by_name) > mark->node_count) {
    TF_Operation *operation = TABLE_NEWEST(self->by_name);
    HASH_DEL(self->by_name, operation);
    api_destroy_operation(operation);
  }
  graph_roll_back(&self->graph, mark);
}

graph_mark api_begin(TF_Graph *self) {
  api_lock(self);
  return graph_mark_of(&self->graph);
}

TF_Code api_commit(TF_Graph *self, const graph_mark *mark, TF_Code code) {
  if (code != TF_OK) roll_back(self, mark);
  /* Only now, so that nothing older refers to a node that may be removed again. */
  for (size_t id = mark->node_count; id < self->graph.nodes.count; id++)
    link_inputs(self->graph.nodes.items[id]);
  /* A session must come back for a kept error too. */
  if (code == TF_OK || self->kept_error.code != TF_OK)
    atomic_fetch_add_explicit(&self->revision, 1, memory_order_release);
  api_unlock(self);
  return code;
}

TF_Code api_take_error(TF_Graph *self, TF_Status *status) {
  TF_Code code = self->kept_error.code;
  if (code != TF_OK) status_copy(status, &self->kept_error);
  status_clear(&self->kept_error);
  return code;
}
