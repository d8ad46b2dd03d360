#include "graph/api/snapshot.h"

#include "graph/api/copy.h"
#include "graph/exec/compile.h"

/* Past this many programs, a session starts afresh. */
enum { MOST_PROGRAMS = 1024 };

/* Under the TF_Graph's lock. */
static TF_Code copy_graph(snapshot *self, TF_Graph *source, TF_Status *status) {
  self->revision = source->revision;
  for (const graph_function *each = source->graph.library.functions; each; each = each->hh.next)
    STATUS_RETURN_IF_ERROR(linker_add_function(self->linker, each->wire, status));
  return api_copy_nodes(source, &self->graph, COPY_AS_IS, &self->operations, status);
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
  STATUS_RETURN_IF_ERROR(api_append_copies(&self->graph, &self->operations, status));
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
  api_forget_copies(&self->operations);
  graph_destroy(&self->graph);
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
