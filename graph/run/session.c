/* A session is a context of its own, and a program for each set of feeds, fetches and targets. */
#include "graph/run/lower.h"
#include "graph/run/session_options.h"
#include "graph/snapshot.h"
#include "proto/model.pb-c.h"
#include "runtime/async/cancellation.h"

/* Past this many programs, a session starts afresh. */
enum { MOST_PROGRAMS = 1024 };

/* The graph as it was at one moment, placed, with the programs that have been made from it. */
typedef struct stage {
  refcount refs;
  graph_snapshot snapshot;
  placed_graph placed;
  linker *linker;
} stage;

struct TF_Session {
  TF_Graph *graph;
  TFE_Context *context;
  int64_t timeout_ms;
  pthread_mutex_t lock; /* for what follows */
  run_options options;  /* closing the session cancels their manager */
  stage *current;
};

/* Stages */

static void stage_release(stage *self) {
  if (!self || !refcount_release(&self->refs)) return;
  linker_release(self->linker);
  placed_graph_destroy(&self->placed);
  snapshot_destroy(&self->snapshot);
  mem_free(self);
}

/* A node that has state stays with it, whatever has been added to the graph since. */
static void keep_stateful_nodes(graph *grown, const placed_graph *earlier) {
  for (node_id id = 0; id < earlier->graph.bodies->end; id++) {
    const graph_kind *kind = earlier->graph.nodes[id].kind;
    if (!kind->returning && (kind->signature->def->flags & OP_STATEFUL))
      grown->nodes[id].request = &earlier->placement.nodes[id].device->name;
  }
}

static TF_Code stage_new(const TF_Session *session, stage **out, TF_Status *status) {
  stage *self = mem_zeroed(1, sizeof *self);
  if (!self) return status_no_memory(status);
  refcount_init(&self->refs);
  TFE_Context *context = session->context;
  TF_Code code;
  if (!(self->linker = linker_new(context, status))) STATUS_TRY(TF_RESOURCE_EXHAUSTED);
  STATUS_TRY(snapshot_take(session->graph, &self->snapshot, status));
  STATUS_TRY(linker_add_functions(self->linker, self->snapshot.graph_def, status));
  STATUS_TRY(
      graph_read(&self->placed.graph, self->snapshot.graph_def, context->registry, NULL, status));
  self->placed.weights = self->snapshot.weights;
  if (session->current) keep_stateful_nodes(&self->placed.graph, &session->current->placed);
  STATUS_TRY(placed_graph_init(&self->placed, context, status));
  *out = self;
  self = NULL;
done:
  stage_release(self);
  return code;
}

/* Gives a new reference to a stage that is up to date, and the options for a run. */
static TF_Code begin_run(TF_Session *self, stage **out, run_options *out_options,
                         TF_Status *status) {
  TF_Code code = TF_OK;
  stage *outdated = NULL;
  pthread_mutex_lock(&self->lock);
  *out_options = self->options;
  stage *current = self->current;
  if (cancellation_has_begun(self->options.cancellation))
    STATUS_TRY(status_set(status, TF_CANCELLED, "the session has been closed"));
  if (!current || current->snapshot.revision != editor_revision(self->graph) ||
      !linker_is_current(current->linker) ||
      linker_program_count(current->linker) > MOST_PROGRAMS) {
    STATUS_TRY(stage_new(self, &current, status));
    outdated = self->current;
    self->current = current;
  }
  refcount_retain(&current->refs);
  *out = current;
done:
  pthread_mutex_unlock(&self->lock);
  stage_release(outdated);
  return code;
}

/* Sessions */

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *opts, TF_Status *status) {
  if (!status_require(graph && opts, "the graph or the options object", status)) return NULL;
  if (opts->target.length) {
    status_format(status, TF_NOT_FOUND,
                  "a session runs in this process, so its target must be empty, and not %s",
                  QUOTED(text_string(&opts->target)));
    return NULL;
  }
  TF_Session *self = opts->target.failed ? NULL : mem_alloc(sizeof *self);
  if (!self) {
    status_no_memory(status);
    return NULL;
  }
  editor_retain(graph);
  *self = (TF_Session){graph, TFE_NewContext(opts->context, status), opts->timeout_ms,
                       PTHREAD_MUTEX_INITIALIZER,
                       .options = {.cancellation = TFE_NewCancellationManager()}};
  if (self->context && self->options.cancellation) return self;
  if (self->context) status_no_memory(status);
  TF_DeleteSession(self, NULL);
  return NULL;
}

void TF_CloseSession(TF_Session *session, TF_Status *status) {
  if (status_require(session, "the session", status))
    TFE_CancellationManagerStartCancel(session->options.cancellation);
}

void TF_DeleteSession(TF_Session *session, TF_Status *status) {
  if (!status_require(session, "the session", status)) return;
  stage_release(session->current);
  TFE_DeleteContext(session->context);
  cancellation_release(session->options.cancellation);
  TF_DeleteGraph(session->graph);
  pthread_mutex_destroy(&session->lock);
  mem_free(session);
}

TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status) {
  if (!status_require(session, "the session", status)) return NULL;
  return TFE_ContextListDevices(session->context, status);
}

void opyard_session_set_timing_handler(TF_Session *session, opyard_timing_handler observer,
                                       void *arg) {
  if (!session) return;
  pthread_mutex_lock(&session->lock);
  session->options.observer = observer;
  session->options.observer_arg = arg;
  pthread_mutex_unlock(&session->lock);
}

/* Runs */

/* A run's key is a header of two edges, and then its feeds, fetches and targets. */
typedef struct request {
  const TF_Session *session;
  stage *stage;
  text key;
  TF_Status *status;
} request;

static TF_Code add_end(request *self, const char *what, int index, TF_Output end, bool is_tensor) {
  const graph *of = &self->stage->placed.graph;
  graph_edge edge = {editor_node_id(self->session->graph, end.oper), end.index};
  if (edge.node >= of->bodies->end)
    return status_invalid(self->status, "%s %d is no operation of the session's graph", what,
                          index);
  const graph_node *node = &of->nodes[edge.node];
  int count = node->kind->signature->outputs.tensor_count;
  if (is_tensor && (end.index < 0 || end.index >= count))
    return status_set(self->status, TF_OUT_OF_RANGE, "%s %d is output %d of node %s, which has %d",
                      what, index, end.index, QUOTED(node->name), count);
  text_add_bytes(&self->key, &edge, sizeof edge);
  return TF_OK;
}

static TF_Code find_program(request *self, graph_ends *ends, const program **out) {
  if (self->key.failed) return status_no_memory(self->status);
  ends->feeds = (const graph_edge *)(const void *)self->key.data + 2;
  ends->fetches = ends->feeds + ends->feed_count;
  ends->targets = ends->fetches + ends->fetch_count;
  linker *owner = self->stage->linker;
  if ((*out = linker_find(owner, &self->key))) return TF_OK;
  program *prepared;
  STATUS_RETURN_IF_ERROR(lower_graph(owner, &self->stage->placed, ends, &prepared, self->status));
  return linker_keep(owner, &self->key, prepared, out, self->status);
}

static TF_Code check_feeds(const request *self, const graph_ends *ends, const program *code,
                           TF_Tensor *const *values) {
  for (size_t i = 0; i < ends->feed_count; i++) {
    if (values[i] && values[i]->dtype == code->parameter_dtypes[i]) continue;
    return status_invalid(
        self->status, "output %d of node %s is %s, but was fed %s", ends->feeds[i].output,
        QUOTED(self->stage->placed.graph.nodes[ends->feeds[i].node].name),
        dtype_name(code->parameter_dtypes[i]), values[i] ? dtype_name(values[i]->dtype) : "NULL");
  }
  return TF_OK;
}

static TF_Code read_timeout(const TF_Buffer *serialized, int64_t *timeout_ms, TF_Status *status) {
  arena memory = {0};
  Pb__RunOptions *options;
  TF_Code code = proto_decode(&pb__run_options__descriptor, serialized->data, serialized->length,
                              &memory, &options, status);
  if (code == TF_OK && options->timeout_in_ms > 0) *timeout_ms = options->timeout_in_ms;
  arena_destroy(&memory);
  return code;
}

static TF_Code check_counts(int inputs, int outputs, int targets, const TF_Buffer *metadata,
                            TF_Status *status) {
  if (inputs < 0 || outputs < 0 || targets < 0 || (outputs == 0 && targets == 0))
    return status_invalid(status,
                          "a run needs an output or a target, and no negative count, but has %d "
                          "inputs, %d outputs and %d targets",
                          inputs, outputs, targets);
  return metadata && metadata->data ? status_invalid(status, "run_metadata must be empty") : TF_OK;
}

void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options, const TF_Output *inputs,
                   TF_Tensor *const *input_values, int ninputs, const TF_Output *outputs,
                   TF_Tensor **output_values, int noutputs, const TF_Operation *const *target_opers,
                   int ntargets, TF_Buffer *run_metadata, TF_Status *status) {
  enum { NANOSECONDS_PER_MS = 1000000 };
  for (int i = 0; output_values && i < noutputs; i++) output_values[i] = NULL;
  if (!status_require(session && (ninputs <= 0 || (inputs && input_values)) &&
                          (noutputs <= 0 || (outputs && output_values)) &&
                          (ntargets <= 0 || target_opers),
                      "the session or an array", status))
    return;
  TF_Code code;
  request self = {.session = session, .status = status};
  int64_t timeout_ms = session->timeout_ms;
  struct run_options options;
  STATUS_TRY(check_counts(ninputs, noutputs, ntargets, run_metadata, status));
  if (run_options) STATUS_TRY(read_timeout(run_options, &timeout_ms, status));
  STATUS_TRY(begin_run(session, &self.stage, &options, status));

  const graph_edge header[] = {{NODE_NONE, ninputs}, {NODE_NONE, noutputs}};
  text_add_bytes(&self.key, header, sizeof header);
  for (int i = 0; i < ninputs; i++) STATUS_TRY(add_end(&self, "input", i, inputs[i], true));
  for (int i = 0; i < noutputs; i++) STATUS_TRY(add_end(&self, "output", i, outputs[i], true));
  for (int i = 0; i < ntargets; i++)
    STATUS_TRY(add_end(&self, "target", i, (TF_Output){(TF_Operation *)target_opers[i], 0}, false));
  graph_ends ends = {.feed_count = (size_t)ninputs,
                     .fetch_count = (size_t)noutputs,
                     .target_count = (size_t)ntargets};
  const program *prepared;
  STATUS_TRY(find_program(&self, &ends, &prepared));
  STATUS_TRY(check_feeds(&self, &ends, prepared, input_values));

  for (int i = 0; i < noutputs; i++)
    if (!(output_values[i] = tensor_new(status))) STATUS_TRY(TF_RESOURCE_EXHAUSTED);
  if (timeout_ms > 0 && timeout_ms < INT64_MAX / NANOSECONDS_PER_MS)
    options.deadline = trace_clock() + (uint64_t)timeout_ms * NANOSECONDS_PER_MS;
  STATUS_TRY(program_run(prepared, input_values, output_values, NULL, &options, status));
  status_clear(status);
done:
  for (int i = 0; code != TF_OK && i < noutputs; i++) {
    TF_DeleteTensor(output_values[i]);
    output_values[i] = NULL;
  }
  text_destroy(&self.key);
  stage_release(self.stage);
}
