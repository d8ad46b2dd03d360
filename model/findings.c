/* A report's findings: the judge's, counted by node, with what only a report needs. */
#include <stdlib.h>

#include "model/check.h"

typedef struct reporter {
  check *check;
  graph_judge judge;
} reporter;

static opyard_report_node *record_of(const check *self, const graph_node *node) {
  return &self->report->nodes[self->records[node->id]];
}

/* The examples are its first nodes in the report. */
static void add_example(opyard_report_finding *record, const opyard_report_node *node) {
  for (size_t i = 0; node && i < COUNT_OF(record->examples); i++) {
    const opyard_report_node *other = record->examples[i];
    if (other && other < node) continue;
    record->examples[i] = node;
    node = other;
  }
}

/* A node is refused once, for the first cause, and a function's node counts once. */
static void count_node(void *owner, const graph_node *node, graph_finding *found) {
  const check *self = owner;
  opyard_report_node *listed = record_of(self, node);
  opyard_report_finding *record = &found->record;
  if (record->refuses ? listed->refusal != NULL : !self->is_first_use[node->id]) return;
  add_example(record, listed);
  record->node_count++;
  if (!record->refuses) return;
  listed->refusal = record;
  listed->is_pinned = false;
  if (!listed->device) listed->explanation = record->problem;
}

/* A target says what TensorFlow would do, perhaps on a machine that has the files. */
static void judge_files(reporter *self) {
  const check *of = self->check;
  if (of->bad_file.code == TF_OK || !of->file_reader) return;
  text_add(&self->judge.problem, text_string(&of->bad_file.message));
  graph_finding *found =
      graph_judge_finding(&self->judge, OPYARD_FINDING_FILE, !of->graph.registry->producer);
  if (found) count_node(self->check, of->file_reader, found);
}

/* The fallback */

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void write_fallback(reporter *self, const char *type, const char **ops, size_t count) {
  enum { MOST_NAMED = 8 };
  qsort((void *)ops, count, sizeof *ops, compare_names);
  text *problem = &self->judge.problem;
  text_format(problem, "%s has only its fallback for ", type);
  size_t different = 0;
  for (size_t i = 0; i < count; i++) {
    if ((i && strcmp(ops[i], ops[i - 1]) == 0) || different++ >= MOST_NAMED) continue;
    if (i) text_add(problem, ", ");
    text_add_name(problem, ops[i]);
  }
  if (different > MOST_NAMED) text_format(problem, " and %zu more", different - MOST_NAMED);
}

/* Whether nothing else would serve the node on the type of device, wherever it is placed. */
static bool needs_fallback(const graph_node *node, const char *type) {
  const kernel_def *kernel = node->where.kernel;
  if (!kernel || strcmp(node->where.device->name.type, type) != 0) {
    match_query query = match_query_of(node->signature->entry, &node->signature->attrs);
    match_kernel(&query, type, &kernel, NULL);
  }
  return kernel && kernel->kind == OPYARD_KIND_FALLBACK;
}

/* A model's nodes are all asked of one type. Otherwise a node is asked of the type that it is on.
 */
static bool is_asked_of(const check *self, const graph_node *node, const char *type) {
  if (self->records[node->id] == CHECK_UNLISTED || !node->signature->entry ||
      record_of(self, node)->refusal)
    return false;
  if (self->device_type) return self->demands[node->id] == DEMAND_DEVICE_TYPE;
  return self->demands[node->id] > DEMAND_IMPORT && node->where.device &&
         strcmp(node->where.device->name.type, type) == 0;
}

/* One warning tells of all the nodes that pass only because the type has a fallback. */
static void judge_fallback(reporter *self, const char *type) {
  check *owner = self->check;
  const graph *of = &owner->graph;
  if (!match_any_op(of->registry, type, OPYARD_KIND_FALLBACK)) return;
  struct {
    bool is_known, needs_it;
  } *signatures = arena_zeroed(&owner->scratch, of->signatures.count, sizeof *signatures);
  const char **ops = arena_zeroed(&owner->scratch, of->signatures.count, sizeof *ops);
  size_t count = 0;
  for (size_t id = 0; id < of->nodes.count && !owner->scratch.failed; id++) {
    const graph_node *node = of->nodes.items[id];
    uint32_t index = node->signature->index;
    if (!is_asked_of(owner, node, type) || signatures[index].is_known) continue;
    signatures[index].is_known = true;
    if ((signatures[index].needs_it = needs_fallback(node, type)))
      ops[count++] = node->signature->op;
  }
  if (count == 0) return;
  write_fallback(self, type, ops, count);
  graph_finding *found = graph_judge_finding(&self->judge, OPYARD_FINDING_FALLBACK, false);
  for (size_t id = 0; found && id < of->nodes.count; id++) {
    const graph_node *node = of->nodes.items[id];
    if (is_asked_of(owner, node, type) && signatures[node->signature->index].needs_it)
      count_node(owner, node, found);
  }
}

/* Calls */

typedef struct caller {
  const graph_node *node;
  struct caller *next;
} caller;

static void add_caller(caller **list, const graph_node *node, arena *memory) {
  caller *link = arena_alloc(memory, sizeof *link);
  if (!link) return;
  *link = (caller){node, *list};
  *list = link;
}

typedef struct scope_verdict {
  const opyard_report_node *culprit; /* NULL while it can run */
  caller *callers;
  struct scope_verdict *next_refused;
} scope_verdict;

/* Returns the list of refused scopes whose callers have yet to hear of it. */
static scope_verdict *refuse_scope(scope_verdict *scope, const opyard_report_node *culprit,
                                   scope_verdict *pending) {
  if (scope->culprit) return pending;
  scope->culprit = culprit;
  scope->next_refused = pending;
  return scope;
}

/* A call can run only if its function can. Refusals rise from scopes to their callers, each once.
 */
static void judge_calls(reporter *self) {
  check *owner = self->check;
  const graph *of = &owner->graph;
  scope_verdict *scopes = arena_zeroed(&owner->scratch, of->scope_count, sizeof *scopes);
  scope_verdict *pending = NULL;
  for (size_t id = 0; of->scope_count > 1 && id < of->nodes.count && !owner->scratch.failed; id++) {
    const graph_node *node = of->nodes.items[id];
    if (owner->records[id] == CHECK_UNLISTED) continue;
    if (record_of(owner, node)->refusal)
      pending = refuse_scope(&scopes[node->scope->index], record_of(owner, node), pending);
    for (uint32_t i = 0;
         owner->demands[id] > DEMAND_IMPORT && node->has_call && i < node->call->callee_count; i++)
      add_caller(&scopes[node->call->callees[i]->index].callers, node, &owner->scratch);
  }
  text_format(&self->judge.problem, "a function that the node calls cannot run on %s",
              owner->device_type ? owner->device_type : "any of the devices");
  graph_finding *found = graph_judge_finding(&self->judge, OPYARD_FINDING_BODY, true);
  while (found && pending) {
    const scope_verdict *refused = pending;
    pending = refused->next_refused;
    for (const caller *link = refused->callers; link; link = link->next) {
      opyard_report_node *call = record_of(owner, link->node);
      if (!call->refusal) call->culprit = refused->culprit;
      count_node(owner, link->node, found);
      pending = refuse_scope(&scopes[link->node->scope->index], refused->culprit, pending);
    }
  }
}

/* Recursion */

/* Unlike a branch or a loop, a call enters its function whatever the data. NULL for other nodes. */
static const graph_scope *always_entered(const check *self, const graph_node *node) {
  bool is_call = graph_runs_function(node) && node->signature->control->kind == CONTROL_CALL;
  return is_call && node->has_call && self->demands[node->id] > DEMAND_IMPORT
             ? node->call->returning
             : NULL;
}

/* A scope returns if all that it calls do, and those that are left over recur without end. For a
 * target there is no telling, since TensorFlow can skip a call by means of a Switch. */
static void judge_recursion(reporter *self) {
  check *owner = self->check;
  const graph *of = &owner->graph;
  if (of->scope_count == 1 || of->registry->producer) return;
  struct tally {
    size_t open_calls;
    caller *callers;
  } *scopes = arena_zeroed(&owner->scratch, of->scope_count, sizeof *scopes);
  uint32_t *returning = arena_alloc(&owner->scratch, of->scope_count * sizeof *returning),
           count = 0;
  for (size_t id = 0; id < of->nodes.count && !owner->scratch.failed; id++) {
    const graph_node *node = of->nodes.items[id];
    const graph_scope *callee = always_entered(owner, node);
    if (!callee) continue;
    add_caller(&scopes[callee->index].callers, node, &owner->scratch);
    scopes[node->scope->index].open_calls++;
  }
  if (owner->scratch.failed) return;
  for (uint32_t i = 0; i < of->scope_count; i++)
    if (!scopes[i].open_calls) returning[count++] = i;
  while (count)
    for (const caller *link = scopes[returning[--count]].callers; link; link = link->next)
      if (--scopes[link->node->scope->index].open_calls == 0)
        returning[count++] = link->node->scope->index;
  for (uint32_t i = 0; i < of->scope_count; i++) {
    for (const caller *link = scopes[i].callers; scopes[i].open_calls && link; link = link->next) {
      if (!link->node->scope->instance || graph_inlined(link->node)) continue;
      text_add(&self->judge.problem, "the call leads to a recursion that no branch or loop ends");
      graph_finding *found = graph_judge_finding(&self->judge, OPYARD_FINDING_INVALID_NODE, true);
      if (found) count_node(owner, link->node, found);
    }
  }
}

/* Missing ops */

static int compare_ops(const void *a, const void *b) {
  return strcmp((*(graph_finding *const *)a)->missing_op, (*(graph_finding *const *)b)->missing_op);
}

/* An op has two findings if it is asked of both the CPU and another device. */
static bool repeats_op(graph_finding **sorted, size_t index) {
  return index > 0 && compare_ops(&sorted[index], &sorted[index - 1]) == 0;
}

static void write_missing(graph_judge *judge, opyard_finding_kind kind, graph_finding **sorted,
                          size_t count, size_t op_count) {
  enum { MOST_LISTED = 200 };
  bool is_unknown = kind == OPYARD_FINDING_UNKNOWN_OP;
  text_format(&judge->problem, "%zu ops %s: ", op_count,
              is_unknown ? "are not registered" : "have no kernel for any device");
  for (size_t i = 0, listed = 0; i < count && listed < MOST_LISTED; i++) {
    if (repeats_op(sorted, i)) continue;
    if (listed++) text_add(&judge->problem, ", ");
    text_add_name(&judge->problem, sorted[i]->missing_op);
  }
  if (op_count > MOST_LISTED) text_format(&judge->problem, " and %zu more", op_count - MOST_LISTED);
  text_add(&judge->fix, is_unknown ? "Load the library that defines them"
                                   : "Load a library that has kernels for them");
}

/* Makes the findings of this kind that are each about one missing op into one list, which becomes
 * their attachment. Returns whether there were several. */
static bool merge_missing(reporter *self, opyard_finding_kind kind) {
  graph_judge *judge = &self->judge;
  graph_finding **missing =
      arena_alloc(&self->check->scratch, HASH_COUNT(judge->findings) * sizeof(void *));
  if (!missing) return false;
  size_t count = 0, op_count = 0;
  for (graph_finding *each = judge->findings; each; each = each->hh.next) {
    if (!each->missing_op || each->record.kind != kind || !each->record.node_count) continue;
    each->record.missing_op_count = 1;
    missing[count++] = each;
  }
  qsort((void *)missing, count, sizeof(void *), compare_ops);
  for (size_t i = 0; i < count; i++) op_count += !repeats_op(missing, i);
  if (op_count < 2) return false;
  write_missing(judge, kind, missing, count, op_count);
  graph_finding *list = graph_judge_finding(judge, kind, true);
  for (size_t i = 0; list && i < count; i++) {
    opyard_report_finding *record = &missing[i]->record;
    for (size_t k = 0; k < COUNT_OF(record->examples); k++)
      add_example(&list->record, record->examples[k]);
    list->record.node_count += record->node_count;
    list->record.missing_op_count = op_count;
    record->node_count = 0;
    missing[i]->attachment = list;
  }
  return true;
}

static void list_missing_ops(reporter *self) {
  bool has_list = merge_missing(self, OPYARD_FINDING_UNKNOWN_OP);
  has_list |= merge_missing(self, OPYARD_FINDING_NO_KERNEL);
  opyard_report *report = self->check->report;
  for (size_t i = 0; has_list && i < report->node_count; i++) {
    const graph_finding *found = (const graph_finding *)report->nodes[i].refusal;
    const graph_finding *list = found ? found->attachment : NULL;
    if (list) report->nodes[i].refusal = &list->record;
  }
}

/* The list */

/* A call's refusal only follows from others, so it comes after them. */
static int rank_of(const opyard_report_finding *record) {
  return !record->refuses ? 2 : record->kind == OPYARD_FINDING_BODY;
}

static int compare_findings(const void *left, const void *right) {
  const opyard_report_finding *a = *(opyard_report_finding *const *)left;
  const opyard_report_finding *b = *(opyard_report_finding *const *)right;
  if (rank_of(a) != rank_of(b)) return rank_of(a) - rank_of(b);
  if (a->node_count != b->node_count) return a->node_count > b->node_count ? -1 : 1;
  return strcmp(a->problem, b->problem);
}

static void list_findings(reporter *self) {
  opyard_report *report = self->check->report;
  graph_finding *all = self->judge.findings;
  if (!(report->findings = arena_alloc(&report->memory, HASH_COUNT(all) * sizeof(void *)))) return;
  for (graph_finding *found = all; found; found = found->hh.next)
    if (found->record.node_count) report->findings[report->finding_count++] = &found->record;
  qsort((void *)report->findings, report->finding_count, sizeof(void *), compare_findings);
}

/* A file in which no node has an input may only ask a target about ops and their attributes. */
static bool is_sketch(const graph *of) { return of->registry->producer && of->created_edges == 0; }

TF_Code check_judge(check *self) {
  const graph *of = &self->graph;
  arena *memory = &self->report->memory;
  reporter findings = {self,
                       {of, &self->machine, self->device_type, self->is_strict, is_sketch(of),
                        count_node, self, .memory = memory}};
  for (size_t id = 0; id < of->nodes.count && !memory->failed; id++)
    if (self->records[id] != CHECK_UNLISTED)
      graph_judge_node(&findings.judge, of->nodes.items[id], self->demands[id]);
  judge_files(&findings);
  for (int i = 0; i < self->types.count; i++) judge_fallback(&findings, self->types.names[i]);
  judge_recursion(&findings);
  judge_calls(&findings);
  list_missing_ops(&findings);
  list_findings(&findings);
  graph_judge_destroy(&findings.judge);
  return memory->failed || self->scratch.failed ? status_no_memory(self->status) : TF_OK;
}
