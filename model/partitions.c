/* A report's partitions: all of a graph's or a function's run, or else those that delegates would
 * take of a model's runs. */
#include "graph/api/graph.h"
#include "graph/partition/preview.h"
#include "model/check.h"
#include "opyard/graph.h"

typedef struct lister {
  preview preview; /* first, for its callbacks */
  check *check;
  name_entry *listed; /* the keys of the partitions so far */
  bool *entered;      /* by scope: whether a run that has its partitions enters it */
} lister;

static void note_member(preview *from, const graph_node *node, const partition *of) {
  opyard_report_node *record = check_record_of(((lister *)from)->check, node);
  if (!record->partition) record->partition = &of->base;
}

/* Signatures can share partitions */

static void add_name(text *key, const char *name) { text_add_bytes(key, name, strlen(name) + 1); }

static void add_values(text *key, const opyard_graph_value *const *values, int count) {
  for (int i = 0; i < count; i++) {
    add_name(key, values[i]->name);
    text_add_bytes(key, &values[i]->rank, sizeof values[i]->rank);
    if (values[i]->rank > 0)
      text_add_bytes(key, values[i]->dims, (size_t)values[i]->rank * sizeof(int64_t));
  }
  add_name(key, "");
}

static TF_Code admit_once(preview *from, const partition *found, bool *out_admitted,
                          TF_Status *status) {
  lister *self = (lister *)from;
  arena *scratch = &self->check->scratch;
  const opyard_partition *base = &found->base;
  text key = {0};
  add_name(&key, base->delegate);
  add_name(&key, base->function ? base->function : "");
  add_values(&key, base->inputs, base->num_inputs);
  add_values(&key, base->outputs, base->num_outputs);
  for (int i = 0; i < base->num_nodes; i++) add_name(&key, base->nodes[i]->name);
  scratch->failed |= key.failed;
  *out_admitted = !name_table_find(self->listed, wire_of_text(&key));
  const char *kept = *out_admitted ? arena_string(scratch, text_string(&key), key.length) : NULL;
  if (kept) name_table_enter(&self->listed, wire_of(kept, key.length), scratch);
  text_destroy(&key);
  return scratch->failed ? status_no_memory(status) : TF_OK;
}

/* Runs */

/* As a session would find, but for the nodes that the run does not need. */
static TF_Code require_runnable(const check *self, const graph_needs *needs, const graph_ends *ends,
                                TF_Status *why) {
  const graph *of = &self->graph;
  if (!of->outermost.instance && graph_find_bad_feed(needs, ends, why)) return TF_INVALID_ARGUMENT;
  TF_Code code = graph_require_runnable(of, &self->machine, needs, true, NULL);
  if (code == TF_OK) return TF_OK;
  if (code == TF_RESOURCE_EXHAUSTED) return status_no_memory(why);
  return status_set(why, code, "the run needs nodes that cannot run, which the findings list");
}

/* Only a lack of memory is an error. The report keeps the first other failure. */
static TF_Code note_problem(check *self, TF_Status *why) {
  opyard_report *report = self->report;
  if (why->code == TF_OK || why->code == TF_RESOURCE_EXHAUSTED)
    return status_finish(why, self->status);
  if (!report->partitions_problem)
    report->partitions_problem =
        arena_string(&report->memory, text_string(&why->message), why->message.length);
  report->memory.failed |= why->message.failed;
  status_destroy(why);
  return report->memory.failed ? status_no_memory(self->status) : TF_OK;
}

static TF_Code list_run(lister *self, const graph_ends *ends) {
  const graph *of = &self->check->graph;
  TF_Status why = {0};
  graph_needs needs;
  self->preview.ends = ends;
  if (graph_find_needs(of, ends, &needs, &why) == TF_OK &&
      require_runnable(self->check, &needs, ends, &why) == TF_OK &&
      preview_partitions(&self->preview, &of->outermost, &why) == TF_OK)
    for (uint32_t i = 0; i < of->scope_count; i++) self->entered[i] |= needs.scopes[i];
  graph_needs_destroy(&needs);
  return note_problem(self->check, &why);
}

/* Functions */

static TF_Code list_bodies(lister *self) {
  for (const graph_scope *scope = self->check->graph.outermost.next; scope; scope = scope->next) {
    if (!self->entered[scope->index] || scope->body != scope) continue;
    graph_ends ends = graph_ends_of_scope(scope);
    TF_Status why = {0};
    self->preview.ends = &ends;
    preview_partitions(&self->preview, scope, &why);
    self->preview.ends = NULL;
    STATUS_RETURN_IF_ERROR(note_problem(self->check, &why));
  }
  return TF_OK;
}

static TF_Code add_function(lister *self, proto_reader wire) {
  check *owner = self->check;
  opyard_report *report = owner->report;
  name_entry *entry = name_table_enter(&self->listed, function_def_name(wire), &owner->scratch);
  if (!entry) return status_no_memory(owner->status);
  if (entry->number++) return TF_OK;
  text copy = {0};
  text_add_bytes(&copy, wire.at, wire_length(wire));
  TF_Function *function = function_adopt(&copy, owner->status);
  if (function) report->functions[report->function_count++] = function;
  return function ? TF_OK : TF_RESOURCE_EXHAUSTED;
}

/* A body may name a function that it does not need, and cannot be imported without that. */
static TF_Code list_functions(lister *self) {
  const graph *of = &self->check->graph;
  opyard_report *report = self->check->report;
  report->functions = arena_alloc(&report->memory, of->scope_count * sizeof(void *));
  if (!report->functions) return status_no_memory(self->check->status);
  for (const graph_scope *scope = of->outermost.next; scope; scope = scope->next)
    if (scope->body != &of->outermost &&
        (self->entered[scope->index] |= scope->caller->scope->body != &of->outermost &&
                                        self->entered[scope->caller->scope->index]))
      STATUS_RETURN_IF_ERROR(add_function(self, scope->instance->key.function->wire));
  return TF_OK;
}

TF_Code check_list_partitions(check *self) {
  if (!self->runs) return TF_OK;
  opyard_report *report = self->report;
  bool is_whole = !self->model;
  lister state = {.preview = {.graph = &self->graph,
                              .is_whole = is_whole,
                              .partitions = &report->partitions,
                              .admit = is_whole ? NULL : admit_once,
                              .note_member = note_member,
                              .out_ends = is_whole ? &report->ends : NULL},
                  .check = self,
                  .entered = arena_zeroed(&self->scratch, self->graph.scope_count, sizeof(bool))};
  TF_Code code = state.entered ? TF_OK : status_no_memory(self->status);
  for (const check_run *run = self->runs; run && code == TF_OK; run = run->next)
    code = list_run(&state, &run->ends);
  if (code == TF_OK) code = is_whole ? list_functions(&state) : list_bodies(&state);
  HASH_CLEAR(hh, state.listed);
  return code;
}

/* Reading a report */

const opyard_partitions *opyard_report_partitions(const opyard_report *report) {
  return report ? &report->partitions : NULL;
}

const char *opyard_report_partitions_problem(const opyard_report *report) {
  return report ? report->partitions_problem : NULL;
}

const opyard_partition *opyard_report_ends(const opyard_report *report) {
  return report && report->ends ? &report->ends->base : NULL;
}

const TF_Function *opyard_report_function_at(const opyard_report *report, size_t index) {
  return report && index < report->function_count ? report->functions[index] : NULL;
}
