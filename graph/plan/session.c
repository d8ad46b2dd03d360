/* Plans of a part of a session's graph. Each has a snapshot of its own, so that it watches only the
 * variables that it has taken for constants itself. */
#include "graph/api/session.h"

#include "graph/exec/compile.h"
#include "graph/plan/program_plan.h"
#include "graph/shapes/shapes.h"

/* What the program borrows from. */
typedef struct source {
  snapshot *snapshot;
  TF_Graph *graph;
  TF_Session *session; /* NULL unless it is the plan's own */
} source;

static void release_source(void *owner) {
  source *self = owner;
  snapshot_release(self->snapshot);
  TF_DeleteGraph(self->graph);
  if (self->session) TF_DeleteSession(self->session, NULL);
  mem_free(self);
}

static TF_Code find_values(const source *self, const char *what, const TF_Output *ends, int count,
                           graph_value **out, TF_Status *status) {
  for (int i = 0; i < count; i++) {
    STATUS_RETURN_IF_ERROR(
        snapshot_check_end(self->snapshot, self->graph, what, i, ends[i], true, status));
    out[i] = snapshot_value_of(self->snapshot, ends[i]);
  }
  return TF_OK;
}

static TF_Code compile(const source *self, const session_plan_request *asked, program **out,
                       TF_Status *status) {
  graph *of = &self->snapshot->graph;
  size_t feeds = (size_t)asked->feed_count, fetches = (size_t)asked->fetch_count;
  graph_value **values = arena_alloc(&of->memory, (feeds + fetches) * sizeof(void *));
  shape *shapes = arena_alloc(&of->memory, feeds * sizeof *shapes);
  if (of->memory.failed) return status_no_memory(status);
  STATUS_RETURN_IF_ERROR(
      find_values(self, "input", asked->feeds, asked->feed_count, values, status));
  STATUS_RETURN_IF_ERROR(
      find_values(self, "output", asked->fetches, asked->fetch_count, values + feeds, status));
  for (size_t i = 0; i < feeds; i++) {
    TF_Code code =
        asked->inputs ? graph_refine_feed(of, values[i], &asked->inputs->items[i], status) : TF_OK;
    if (code != TF_OK) {
      status_prefix(status, "input %zu, from node %s: ", i, QUOTED(values[i]->node->name));
      return code;
    }
    shapes[i] = values[i]->shape;
  }
  graph_ends ends = {values, values + feeds, .feed_count = feeds, .fetch_count = fetches};
  return compile_run(self->snapshot->linker, of, &ends, &(run_terms){.shapes = shapes}, out,
                     status);
}

static TF_Code check_request(const session_plan_request *asked, TF_Status *status) {
  const TF_ShapeAndTypeList *inputs = asked->inputs;
  if (asked->feed_count < 0 || asked->fetch_count <= 0)
    return status_invalid(
        status, "a plan needs an output, and no negative count, but has %d inputs and %d outputs",
        asked->feed_count, asked->fetch_count);
  if (inputs && (inputs->num_items != asked->feed_count || (inputs->num_items && !inputs->items)))
    return status_invalid(status, "there are %d inputs, but their list has %d items",
                          asked->feed_count, inputs->items ? inputs->num_items : 0);
  return held_plan_check_flags(asked->flags,
                               OPYARD_PLAN_KEEP_FLOAT_MODE | OPYARD_PLAN_READ_VARIABLES, status);
}

opyard_plan *program_plan_of_session(const session_plan_request *asked, TF_Status *status) {
  TF_Session *session = asked->session;
  source *self = mem_alloc(sizeof *self);
  if (!self) {
    if (asked->owns_session) TF_DeleteSession(session, NULL);
    status_no_memory(status);
    return NULL;
  }
  refcount_retain(&session->graph->refs);
  *self = (source){NULL, session->graph, asked->owns_session ? session : NULL};
  program *code = NULL;
  if (check_request(asked, status) == TF_OK &&
      session_snapshot_for_plan(session, &self->snapshot, status) == TF_OK) {
    if (asked->flags & OPYARD_PLAN_READ_VARIABLES) self->snapshot->linker->watch = NULL;
    compile(self, asked, &code, status);
  }
  if (!code) {
    release_source(self);
    return NULL;
  }
  status_clear(status);
  return program_plan_new(&(program_plan_parts){code, asked->name, .flags = asked->flags,
                                                .owner = self, .release = release_source},
                          status);
}

opyard_plan *opyard_plan_from_session(TF_Session *session, const TF_Output *feeds, int num_feeds,
                                      const TF_Output *fetches, int num_fetches,
                                      const TF_ShapeAndTypeList *inputs, unsigned flags,
                                      TF_Status *status) {
  if (!status_require(session && (feeds || num_feeds <= 0) && (fetches || num_fetches <= 0),
                      "the session or an array", status))
    return NULL;
  return program_plan_of_session(
      &(session_plan_request){session, false, "the graph", feeds, fetches, num_feeds, num_fetches,
                              inputs, flags},
      status);
}
