#include "graph/api/session.h"

#include "core/lock.h"
#include "graph/api/session_options.h"
#include "graph/exec/compile.h"
#include "graph/shapes/shapes.h"
#include "opyard/delegate.h"
#include "proto/model.pb-c.h"
#include "runtime/async/cancellation.h"
#include "runtime/async/deadline.h"
#include "runtime/resource/resources.h"

/* Gives a new reference to a snapshot that is up to date, and the options for a run. */
static TF_Code begin_run(TF_Session *self, snapshot **out, run_options *out_options,
                         TF_Status *status) {
  TF_Code code = TF_OK;
  snapshot *outdated = NULL;
  mutex_lock(&self->lock);
  *out_options = self->options;
  snapshot *current = self->current;
  if (cancellation_has_begun(self->options.cancellation))
    STATUS_TRY(status_set(status, TF_CANCELLED, "the session has been closed"));
  if (!current || !snapshot_begin_run(current, self->graph)) {
    STATUS_TRY(snapshot_new(self->graph, self->context, self->current, false, &current, status));
    outdated = self->current;
    self->current = current;
  }
  refcount_retain(&current->refs);
  *out = current;
done:
  mutex_unlock(&self->lock);
  snapshot_release(outdated);
  return code;
}

TF_Code session_snapshot_for_plan(TF_Session *self, snapshot **out, TF_Status *status) {
  snapshot *current;
  run_options unused;
  STATUS_RETURN_IF_ERROR(begin_run(self, &current, &unused, status));
  TF_Code code = snapshot_new(self->graph, self->context, current, true, out, status);
  snapshot_release(current);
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
  refcount_retain(&graph->refs);
  *self =
      (TF_Session){graph, api_new_context(graph, opts->context, status), PTHREAD_MUTEX_INITIALIZER,
                   .options = {.cancellation = TFE_NewCancellationManager()}};
  if (self->context) self->context->settings.is_of_session = true;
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
  snapshot_release(session->current);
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
  mutex_lock(&session->lock);
  session->options.observer = observer;
  session->options.observer_arg = arg;
  mutex_unlock(&session->lock);
}

opyard_partitions *opyard_session_delegated(TF_Session *session, TF_Status *status) {
  if (!status_require(session, "the session", status)) return NULL;
  return opyard_context_delegated(session->context, status);
}

/* Runs */

/* The arguments of one TF_SessionRun. */
typedef struct request {
  const TF_Session *session;
  snapshot *snapshot;
  const TF_Output *feeds, *fetches;
  const TF_Operation *const *targets;
  TF_Tensor *const *values;
  int feed_count, fetch_count, target_count;
  TF_Status *status;
} request;

/* A program's key is one of these for each feed, fetch and target. */
typedef struct key_item {
  enum end_role {
    END_FEED = 1,
    END_MISSHAPEN_FEED, /* not of the shape that the graph has for it, which TensorFlow allows */
    END_FETCH,
    END_TARGET,
  } role;
  uint32_t node;
  int output;
} key_item;

static graph_value *value_of(const request *self, TF_Output end) {
  return snapshot_value_of(self->snapshot, end);
}

static TF_Code check_end(const request *self, const char *what, int index, TF_Output end,
                         bool is_tensor) {
  return snapshot_check_end(self->snapshot, self->session->graph, what, index, end, is_tensor,
                            self->status);
}

static TF_Code check_feed(const request *self, int index) {
  STATUS_RETURN_IF_ERROR(check_end(self, "input", index, self->feeds[index], true));
  const graph_value *fed = value_of(self, self->feeds[index]);
  const TF_Tensor *value = self->values[index];
  if (value && value->dtype == graph_base_type(fed->dtype)) return TF_OK;
  return status_invalid(self->status, "output %d of node %s is %s, but was fed %s",
                        graph_value_index(fed), QUOTED(fed->node->name),
                        dtype_name(graph_base_type(fed->dtype)),
                        value ? dtype_name(value->dtype) : "NULL");
}

static bool has_declared_shape(const request *self, int feed) {
  return shape_fits(value_of(self, self->feeds[feed])->shape, tensor_shape(self->values[feed]));
}

static void add_key_item(text *key, enum end_role role, TF_Output end) {
  text_add_bytes(key, &(key_item){role, end.oper->node->id, end.index}, sizeof(key_item));
}

static TF_Code write_key(const request *self, text *key) {
  for (int i = 0; i < self->feed_count; i++) {
    STATUS_RETURN_IF_ERROR(check_feed(self, i));
    add_key_item(key, has_declared_shape(self, i) ? END_FEED : END_MISSHAPEN_FEED, self->feeds[i]);
  }
  for (int i = 0; i < self->fetch_count; i++) {
    STATUS_RETURN_IF_ERROR(check_end(self, "output", i, self->fetches[i], true));
    add_key_item(key, END_FETCH, self->fetches[i]);
  }
  for (int i = 0; i < self->target_count; i++) {
    TF_Output target = {(TF_Operation *)self->targets[i], 0};
    STATUS_RETURN_IF_ERROR(check_end(self, "target", i, target, false));
    add_key_item(key, END_TARGET, target);
  }
  return key->failed ? status_no_memory(self->status) : TF_OK;
}

static TF_Code compile(const request *self, program **out) {
  arena scratch = {0};
  size_t feeds = (size_t)self->feed_count, fetches = (size_t)self->fetch_count;
  graph_value **values = arena_alloc(&scratch, (feeds + fetches) * sizeof(void *));
  graph_node **targets = arena_alloc(&scratch, (size_t)self->target_count * sizeof(void *));
  shape *shapes = arena_alloc(&scratch, feeds * sizeof *shapes);
  TF_Code code;
  if (scratch.failed) STATUS_TRY(status_no_memory(self->status));
  for (int i = 0; i < self->feed_count; i++) {
    values[i] = value_of(self, self->feeds[i]);
    shapes[i] = has_declared_shape(self, i) ? values[i]->shape : SHAPE_OF_UNKNOWN_RANK;
  }
  for (size_t i = 0; i < fetches; i++) values[feeds + i] = value_of(self, self->fetches[i]);
  for (int i = 0; i < self->target_count; i++)
    targets[i] = self->snapshot->operations.items[self->targets[i]->node->id];
  graph_ends ends = {values, values + feeds, targets, feeds, fetches, (size_t)self->target_count};
  code = compile_run(self->snapshot->linker, &self->snapshot->graph, &ends,
                     &(run_terms){.shapes = shapes}, out, self->status);
done:
  arena_destroy(&scratch);
  return code;
}

static TF_Code find_program(const request *self, const program **out) {
  linker *owner = self->snapshot->linker;
  text key = {0};
  program *compiled;
  TF_Code code = write_key(self, &key);
  if (code == TF_OK && !(*out = linker_find(owner, &key)) &&
      (code = compile(self, &compiled)) == TF_OK)
    code = linker_keep(owner, &key, compiled, out, self->status);
  text_destroy(&key);
  return code;
}

/* Whether a fed tensor might outlast the run, in a variable or in a fetched list or array. */
static bool may_keep_feeds(const request *self, const program *code) {
  bool may = code->writes_resources;
  for (int i = 0; i < self->fetch_count; i++)
    may |= code->result_args[i].dtype == TF_VARIANT || code->result_args[i].dtype == TF_RESOURCE;
  return may && self->feed_count;
}

/* The caller may write to a tensor after feeding it. So the program gets its bytes as a loan that
 * expires, and whatever keeps them takes a copy. */
static TF_Code run_on_loans(const request *self, const program *code, TF_Tensor **outputs,
                            const run_options *options) {
  TF_Tensor **loans = mem_zeroed((size_t)self->feed_count, sizeof(void *));
  TF_Code outcome = loans ? TF_OK : status_no_memory(self->status);
  for (int i = 0; i < self->feed_count && outcome == TF_OK; i++) {
    if (!(loans[i] = tensor_new_shared(self->values[i], self->status)))
      outcome = TF_RESOURCE_EXHAUSTED;
    if (!loans[i] || loans[i]->storage->device || loans[i]->dtype == TF_RESOURCE ||
        loans[i]->dtype == TF_VARIANT)
      continue;
    storage *whole = loans[i]->storage, *loan = storage_span(whole, 0, whole->size);
    if (!loan) {
      outcome = status_no_memory(self->status);
      continue;
    }
    loan->borrowed = loan->expires = true;
    loans[i]->storage = loan;
    storage_release(whole);
  }
  if (outcome == TF_OK) outcome = program_run(code, loans, outputs, NULL, options, self->status);
  for (int i = 0; loans && i < self->feed_count; i++) TF_DeleteTensor(loans[i]);
  mem_free((void *)loans);
  return outcome;
}

/* A fetched tensor is the caller's to write to, so it must not be a constant's, a variable's, a
 * feed's or another fetch's bytes. Resources and variants are only handles. */
static TF_Code make_callers_own(TF_Tensor **fetched, TF_Status *status) {
  TF_Tensor *shared = *fetched;
  if (storage_is_exclusive(shared->storage) || shared->dtype == TF_RESOURCE ||
      shared->dtype == TF_VARIANT)
    return TF_OK;
  *fetched = tensor_new_copy(shared, status);
  TF_DeleteTensor(shared);
  return *fetched ? TF_OK : TF_RESOURCE_EXHAUSTED;
}

static TF_Code run(const request *self, TF_Tensor **outputs, int64_t timeout_ms,
                   run_options options) {
  const program *code;
  STATUS_RETURN_IF_ERROR(find_program(self, &code));
  for (int i = 0; i < self->fetch_count; i++)
    if (!(outputs[i] = tensor_new(self->status))) return TF_RESOURCE_EXHAUSTED;
  options.deadline = timeout_ms > 0
                         ? deadline_after((double)timeout_ms)
                         : deadline_inherit(self->session->context->settings.resources->timeout_ms);
  STATUS_RETURN_IF_ERROR(may_keep_feeds(self, code) ? run_on_loans(self, code, outputs, &options)
                                                    : program_run(code, self->values, outputs, NULL,
                                                                  &options, self->status));
  for (int i = 0; i < self->fetch_count; i++)
    STATUS_RETURN_IF_ERROR(make_callers_own(&outputs[i], self->status));
  return TF_OK;
}

static TF_Code read_run_options(const TF_Buffer *serialized, int64_t *timeout_ms,
                                TF_Status *status) {
  arena memory = {0};
  Pb__RunOptions *options;
  TF_Code code = proto_decode(&pb__run_options__descriptor, serialized->data, serialized->length,
                              &memory, &options, status);
  if (code == TF_OK) *timeout_ms = options->timeout_in_ms;
  if (code == TF_OK && options->debug_options && options->debug_options->n_debug_tensor_watch_opts)
    code = status_set(status, TF_UNIMPLEMENTED,
                      "the RunOptions set debug_options.debug_tensor_watch_opts, but there is no "
                      "debugger to send tensors to. Fetch them instead");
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
  for (int i = 0; output_values && i < noutputs; i++) output_values[i] = NULL;
  if (!status_require(session && (ninputs <= 0 || (inputs && input_values)) &&
                          (noutputs <= 0 || (outputs && output_values)) &&
                          (ntargets <= 0 || target_opers),
                      "the session or an array", status))
    return;
  TF_Code code;
  request self = {session,      NULL,    inputs,   outputs,  target_opers,
                  input_values, ninputs, noutputs, ntargets, status};
  int64_t timeout_ms = 0;
  struct run_options options;
  STATUS_TRY(check_counts(ninputs, noutputs, ntargets, run_metadata, status));
  if (run_options) STATUS_TRY(read_run_options(run_options, &timeout_ms, status));
  STATUS_TRY(begin_run(session, &self.snapshot, &options, status));
  STATUS_TRY(run(&self, output_values, timeout_ms, options));
  status_clear(status);
done:
  for (int i = 0; code != TF_OK && i < noutputs; i++) {
    TF_DeleteTensor(output_values[i]);
    output_values[i] = NULL;
  }
  snapshot_release(self.snapshot);
}
