#include "graph/api/snapshot.h"

#include "graph/constant.h"
#include "graph/exec/compile.h"
#include "graph/import/colocation.h"
#include "graph/import/inline.h"
#include "graph/sort.h"

/* Past this many programs, a session starts afresh. */
enum { MOST_PROGRAMS = 1024 };

/* Copying, under the TF_Graph's lock */

/* An op that was merely known when the node was added is now the program's own. */
static TF_Code follow_new_definition(graph *into, graph_node *node, TF_Status *status) {
  attr_set attrs;
  attr_set_init(&attrs);
  graph_node *fresh;
  TF_Code code = graph_node_attrs(node, &attrs, status);
  if (code == TF_OK) code = graph_new_op(into, node->signature->op, &attrs, &fresh, NULL);
  if (code == TF_OK && api_signatures_agree(node->signature, fresh->signature))
    node->signature = fresh->signature;
  attr_set_destroy(&attrs);
  return code == TF_RESOURCE_EXHAUSTED ? status_no_memory(status) : TF_OK;
}

static TF_Code copy_node(snapshot *self, const graph_node *original, TF_Status *status) {
  graph_node *node;
  STATUS_RETURN_IF_ERROR(graph_copy_node(&self->graph, original, &node, status));
  STATUS_RETURN_IF_ERROR(node_list_add(&self->operations, node, status));
  node->scope = &self->graph.outermost;
  for (int i = 0; i < graph_output_count(node); i++)
    node->outputs[i].shape = original->outputs[i].shape;
  if (original->has_weights)
    STATUS_RETURN_IF_ERROR(graph_set_constant(node->outputs, original->outputs->constant, status));
  if (node->signature->entry && node->signature->entry->is_replaced)
    STATUS_RETURN_IF_ERROR(follow_new_definition(&self->graph, node, status));
  const char *device = original->operation->device;
  TF_Code code =
      device[0] ? device_name_parse(&self->graph.requests, device, &node->request, status) : TF_OK;
  if (code != TF_OK) status_prefix(status, "node %s: ", QUOTED(node->name));
  return code;
}

static TF_Code copy_edges(snapshot *self, const graph_node *original, TF_Status *status) {
  graph_node **copies = self->operations.items, *node = copies[original->id];
  STATUS_RETURN_IF_ERROR(
      graph_make_edges(&self->graph, node, original->input_count, original->control_count, status));
  for (uint32_t i = 0; i < node->input_count; i++) {
    const graph_value *input = original->inputs[i];
    node->inputs[i] = &copies[input->node->id]->outputs[graph_value_index(input)];
  }
  for (uint32_t i = 0; i < node->control_count; i++)
    graph_controls(node)[i] = copies[graph_controls(original)[i]->id];
  return TF_OK;
}

typedef struct name_search {
  const snapshot *snapshot;
  const TF_Graph *source;
} name_search;

static graph_node *find_copy(void *owner, proto_reader name) {
  const name_search *search = owner;
  const TF_Operation *found = api_find(search->source, name);
  return found ? search->snapshot->operations.items[found->node->id] : NULL;
}

static TF_Code copy_graph(snapshot *self, TF_Graph *source, TF_Status *status) {
  const graph *from = &source->graph;
  STATUS_RETURN_IF_ERROR(api_take_error(source, status));
  self->revision = source->revision;
  self->graph.producer_version = from->producer_version;
  self->graph.signatures.count = from->signatures.count;
  for (const graph_function *each = from->library.functions; each; each = each->hh.next)
    STATUS_RETURN_IF_ERROR(linker_add_function(self->linker, each->wire, status));
  for (size_t id = 0; id < from->nodes.count; id++)
    STATUS_RETURN_IF_ERROR(copy_node(self, from->nodes.items[id], status));
  for (size_t id = 0; id < from->nodes.count; id++)
    STATUS_RETURN_IF_ERROR(copy_edges(self, from->nodes.items[id], status));
  return colocation_note(&self->graph, &self->operations,
                         (node_finder){find_copy, &(name_search){self, source}}, status);
}

/* Preparing the copy */

/* A user may have changed edges, so the order of adding need not be a sorted one. */
static TF_Code sort_and_inline(snapshot *self, TF_Status *status) {
  graph_sorter sorter = {0};
  TF_Code code = TF_OK;
  for (size_t i = 0; i < self->operations.count && code == TF_OK; i++)
    code = graph_sort_from(&sorter, self->operations.items[i], status);
  if (code == TF_OK)
    code = graph_append_inlined(&self->graph, &sorter.sorted, INLINE_WITH_BODIES, status);
  graph_sorter_destroy(&sorter);
  return code;
}

static void keep_stateful_nodes(snapshot *self, const snapshot *earlier) {
  for (size_t i = 0; i < earlier->operations.count; i++) {
    const graph_node *node = earlier->operations.items[i];
    if (graph_is_stateful(node) && !node->signature->control && node->where.device &&
        !node->conflict)
      self->operations.items[i]->request = &node->where.device->name;
  }
}

static TF_Code prepare(snapshot *self, TF_Graph *source, snapshot *earlier, TF_Status *status) {
  self->linker->watch = &self->watch;
  self->graph.library.fallback = linker_functions(self->linker);
  api_lock(source);
  TF_Code code = copy_graph(self, source, status);
  api_unlock(source);
  if (code != TF_OK) return code;
  if (earlier) keep_stateful_nodes(self, earlier);
  STATUS_RETURN_IF_ERROR(sort_and_inline(self, status));
  graph_flow flow;
  code = place_for_linker(self->linker, &self->graph, &flow, status);
  flow_destroy(&flow);
  return code;
}

TF_Code snapshot_new(TF_Graph *source, TFE_Context *context, snapshot *earlier, bool is_for_plan,
                     snapshot **out, TF_Status *status) {
  snapshot *self = mem_zeroed(1, sizeof *self);
  if (!self) return status_no_memory(status);
  refcount_init(&self->refs);
  graph_init(&self->graph, context->registry);
  TF_Code code;
  STATUS_TRY(
      variable_watch_init(&self->watch, earlier && !is_for_plan ? &earlier->watch : NULL, status));
  if (!(self->linker = linker_new(context, status))) STATUS_TRY(TF_RESOURCE_EXHAUSTED);
  self->linker->is_for_plan = self->graph.ignores_noinline = is_for_plan;
  STATUS_TRY(prepare(self, source, earlier, status));
  *out = self;
  self = NULL;
done:
  snapshot_release(self);
  return code;
}

void snapshot_release(snapshot *self) {
  if (!self || !refcount_release(&self->refs)) return;
  linker_release(self->linker);
  variable_watch_destroy(&self->watch);
  /* After a failure, some copies may not be among the graph's nodes. */
  for (size_t i = 0; i < self->operations.count; i++) {
    graph_node *node = self->operations.items[i];
    if (!node->has_weights) continue;
    TF_DeleteTensor(node->outputs->constant);
    node->outputs->constant = NULL;
  }
  graph_destroy(&self->graph);
  mem_free((void *)self->operations.items);
  mem_free(self);
}

TF_Code snapshot_check_end(const snapshot *self, const TF_Graph *source, const char *what,
                           int index, TF_Output end, bool is_tensor, TF_Status *status) {
  if (!end.oper || end.oper->owner != source || end.oper->node->id >= self->operations.count)
    return status_invalid(status, "%s %d is no operation of the session's graph", what, index);
  const graph_node *node = self->operations.items[end.oper->node->id];
  int count = graph_output_count(node);
  if (!is_tensor || (end.index >= 0 && end.index < count)) return TF_OK;
  return status_set(status, TF_OUT_OF_RANGE, "%s %d is output %d of node %s, which has %d", what,
                    index, end.index, QUOTED(node->name), count);
}

bool snapshot_begin_run(snapshot *self, const TF_Graph *source) {
  return self->revision == atomic_load_explicit(&source->revision, memory_order_acquire) &&
         linker_is_current(self->linker) && linker_program_count(self->linker) <= MOST_PROGRAMS &&
         variable_watch_begin_run(&self->watch);
}
