#include "graph/place/judge.h"

#include "attrs/signature.h"
#include "registry/explain.h"
#include "registry/spelling.h"

/* Looking for a close name reads every op's, and nobody reads more suggestions than this. */
enum { MOST_SUGGESTIONS = 1000 };

/* What holds for every node with one signature. */
typedef struct signature_findings {
  bool is_judged[DEMAND_DEVICE_TYPE + 1];
  graph_finding *refusals[DEMAND_DEVICE_TYPE + 1];
  bool has_judged_attrs;
  struct attr_finding {
    graph_finding *finding;
    struct attr_finding *next;
  } * unknown_attrs;
} signature_findings;

static graph_finding *find_written(const graph_judge *self) {
  graph_finding *found;
  HASH_FIND(hh, self->findings, text_string(&self->problem), self->problem.length, found);
  return found;
}

graph_finding *graph_judge_finding(graph_judge *self, opyard_finding_kind kind, bool refuses) {
  arena *memory = self->memory;
  graph_finding *found = find_written(self);
  if (!found && (found = arena_zeroed(memory, 1, sizeof *found))) {
    found->record = (opyard_report_finding){
        .struct_size = sizeof(opyard_report_finding),
        .kind = kind,
        .refuses = refuses || self->is_strict,
        .problem = arena_string(memory, self->problem.data, self->problem.length),
        .fix = self->fix.length ? arena_string(memory, self->fix.data, self->fix.length) : NULL};
    if (!memory->failed)
      HASH_ADD_KEYPTR(hh, self->findings, found->record.problem, self->problem.length, found);
    if (memory->failed || !TABLE_WAS_ADDED(found)) found = NULL;
  }
  if (!found || self->problem.failed || self->fix.failed) memory->failed = true;
  text_clear(&self->problem);
  text_clear(&self->fix);
  return found;
}

/* Makes a failure's message the problem, and destroys it. */
static void write_failure(graph_judge *self, TF_Status *failure) {
  text_add(&self->problem, text_string(&failure->message));
  self->problem.failed |= failure->message.failed || failure->code == TF_RESOURCE_EXHAUSTED;
  status_destroy(failure);
}

static void tell(graph_judge *self, const graph_node *node, graph_finding *finding) {
  if (finding) self->hear(self->owner, node, finding);
}

/* Signatures */

static graph_finding *judge_unknown_op(graph_judge *self, const char *op) {
  const op_entry *entry = registry_find(self->graph->registry, op);
  explanation why = {.cause = EXPLAIN_OP, .op_name = op, .has_kernels = entry != NULL};
  explain_problem(&self->problem, &why);
  graph_finding *known = find_written(self);
  if (!known && HASH_COUNT(self->findings) < MOST_SUGGESTIONS) {
    explanation_of_unknown_op(&why, self->graph->registry, op);
    explain_fix(&self->fix, &why);
    if (!self->fix.length) text_add(&self->fix, "Load the library that defines it");
  }
  graph_finding *found = graph_judge_finding(self, OPYARD_FINDING_UNKNOWN_OP, true);
  if (found && !known && !why.close_name && !why.failure && !entry) found->missing_op = op;
  return found;
}

static bool has_kernels(const op_entry *entry) { return op_entry_kernel(entry, 0) != NULL; }

/* `device_type` is NULL if any of the machine's will do. */
static graph_finding *judge_kernel(graph_judge *self, const graph_signature *signature,
                                   const char *device_type) {
  const op_entry *entry = signature->entry;
  TF_Status failure = {0};
  if (entry->is_replaced)
    status_format(
        &failure, TF_INVALID_ARGUMENT,
        "since the node was added, the program has defined %s with other inputs or outputs",
        signature->op);
  if (failure.code != TF_OK ||
      signature_validate(signature->def, &signature->attrs, &failure) != TF_OK) {
    write_failure(self, &failure);
    return graph_judge_finding(self, OPYARD_FINDING_INVALID_NODE, true);
  }
  match_query query = match_query_of(entry, &signature->attrs);
  placement where;
  if (!device_type && has_kernels(entry)) {
    if (placer_choose(entry, &signature->attrs, &device_name_any, self->machine, &where,
                      &failure) == TF_OK &&
        kernel_def_require(where.kernel, &signature->attrs, &failure) == TF_OK)
      return NULL;
    write_failure(self, &failure);
  } else if (match_kernel(&query, device_type ? device_type : "CPU", &where.kernel, &failure) !=
             TF_OK) {
    write_failure(self, &failure);
  } else if (where.kernel) {
    if (kernel_def_require(where.kernel, &signature->attrs, &failure) == TF_OK) return NULL;
    write_failure(self, &failure);
  } else {
    explanation why;
    explanation_of_miss(&why, &query, device_type ? device_type : "CPU");
    explain_problem(&self->problem, &why);
    explain_fix(&self->fix, &why);
  }
  graph_finding *found = graph_judge_finding(self, OPYARD_FINDING_NO_KERNEL, true);
  if (found && !has_kernels(entry) && !failures_find(entry->registry, entry->name, NULL))
    found->missing_op = signature->op;
  return found;
}

static graph_finding *judge_defect(graph_judge *self, const graph_defect *defect) {
  bool is_allowed = self->is_sketch && defect->kind == DEFECT_NO_INPUTS;
  text_add(&self->problem, defect->problem);
  if (is_allowed) text_add(&self->fix, "Only its attributes were checked");
  return graph_judge_finding(self, OPYARD_FINDING_INVALID_NODE, !is_allowed);
}

static graph_finding *judge_signature(graph_judge *self, const graph_signature *signature,
                                      node_demand demand) {
  if (!signature->def) return judge_unknown_op(self, signature->op);
  if (signature->defect) return judge_defect(self, signature->defect);
  if (!signature->entry || demand == DEMAND_IMPORT) return NULL;
  return judge_kernel(self, signature, demand == DEMAND_DEVICE_TYPE ? self->device_type : NULL);
}

static graph_finding *judge_attr(graph_judge *self, const graph_signature *signature,
                                 interned name) {
  const op_def *def = signature->def;
  if (name[0] == '_' || op_def_find_attr(def, name)) return NULL;
  const char *close_name = spelling_closest_attr(def, name);
  /* A plain misspelling is the signature's defect, and needs no warning besides. */
  if (close_name &&
      spelling_misspelling_of(def, &signature->attrs, op_def_find_attr(def, close_name)) == name)
    return NULL;
  text_format(&self->problem, "%s has no attribute %s", def->name, QUOTED(name));
  if (close_name)
    text_format(&self->fix, "The closest name is %s", QUOTED(close_name));
  else
    text_add(&self->fix,
             "It is ignored. The model may be newer than the target: export it with "
             "strip_default_attrs, or use a newer build");
  return graph_judge_finding(self, OPYARD_FINDING_UNKNOWN_ATTR, false);
}

static void judge_attrs(graph_judge *self, const graph_signature *signature,
                        signature_findings *known) {
  known->has_judged_attrs = true;
  for (uint32_t i = 0; signature->entry && i < signature->attrs.count; i++) {
    graph_finding *found = judge_attr(self, signature, signature->attrs.entries[i].name);
    struct attr_finding *link = found ? arena_alloc(&self->scratch, sizeof *link) : NULL;
    self->memory->failed |= self->scratch.failed;
    if (!link) continue;
    *link = (struct attr_finding){found, known->unknown_attrs};
    known->unknown_attrs = link;
  }
}

/* Nodes */

static graph_finding *judge_conflict(graph_judge *self, const graph_node *node) {
  static const char *const obstacles[] = {
      [CONFLICT_NO_DEVICE] = "there is no such device",
      [CONFLICT_NO_KERNEL] = "has no kernel for it",
      [CONFLICT_GROUP] = "colocation or a resource ties it to a node that must be elsewhere",
  };
  if (node->conflict == CONFLICT_SPLIT) {
    text_add(&self->problem,
             "colocation or a resource ties the node to another, but no device can run both");
    return graph_judge_finding(self, OPYARD_FINDING_PLACEMENT, true);
  }
  const graph_signature *signature = node->signature;
  TF_Status failure = {0};
  placement where;
  /* Where the devices are real, the placer can say more of them. */
  if (!self->device_type && signature->entry &&
      placer_choose(signature->entry, &signature->attrs, node->request, self->machine, &where,
                    &failure) != TF_OK) {
    write_failure(self, &failure);
  } else {
    text_format(&self->problem, "the node asks for %s, but %s", node->request->canonical,
                obstacles[node->conflict]);
    text_add(&self->fix, "Turn soft placement on, or clear the node's device");
  }
  return graph_judge_finding(self, OPYARD_FINDING_PLACEMENT, !self->machine->soft);
}

/* Whether a session's node would have a kernel on the device that it asks for, were that there. */
static bool lacks_only_its_device(const graph_judge *self, const graph_node *node,
                                  const graph_finding *refusal) {
  if (self->device_type || !refusal || refusal->record.kind != OPYARD_FINDING_NO_KERNEL ||
      !node->request->type ||
      placer_best_device(node->request, self->machine->devices, self->machine->device_count))
    return false;
  match_query query = match_query_of(node->signature->entry, &node->signature->attrs);
  const kernel_def *kernel;
  return match_kernel(&query, node->request->type, &kernel, NULL) == TF_OK && kernel;
}

static graph_finding *judge_absent_device(graph_judge *self, const graph_node *node) {
  TF_Status failure = {0};
  placement where;
  placer_choose(node->signature->entry, &node->signature->attrs, node->request, self->machine,
                &where, &failure);
  write_failure(self, &failure);
  return graph_judge_finding(self, OPYARD_FINDING_PLACEMENT, true);
}

void graph_judge_node(graph_judge *self, const graph_node *node, node_demand demand) {
  const graph_signature *signature = node->signature;
  bool is_needed = demand != DEMAND_IMPORT;
  if (signature->role != GRAPH_OP || demand == DEMAND_NOTHING) return;
  if (!self->signatures)
    self->signatures =
        arena_zeroed(&self->scratch, self->graph->signatures.count, sizeof *self->signatures);
  if (!self->signatures) {
    self->memory->failed = true;
    return;
  }
  signature_findings *known = &self->signatures[signature->index];
  if (!known->is_judged[demand]) known->refusals[demand] = judge_signature(self, signature, demand);
  known->is_judged[demand] = true;
  /* A node that no library can import is wrong before it is a matter of kernels. */
  bool is_unsound = node->defect && node->defect->kind == DEFECT_INVALID && !signature->defect;
  if (is_unsound) tell(self, node, judge_defect(self, node->defect));
  graph_finding *refusal = known->refusals[demand];
  tell(self, node,
       lacks_only_its_device(self, node, refusal) ? judge_absent_device(self, node) : refusal);
  if (node->defect && !is_unsound && (is_needed || node->defect->kind != DEFECT_FAILS_TO_RUN))
    tell(self, node, judge_defect(self, node->defect));
  for (uint32_t i = 0; is_needed && node->has_call && i < node->call->callee_count; i++)
    if (node->call->callees[i]->defect)
      tell(self, node, judge_defect(self, node->call->callees[i]->defect));
  if (node->conflict) tell(self, node, judge_conflict(self, node));
  if (!is_needed) return;
  if (!known->has_judged_attrs) judge_attrs(self, signature, known);
  for (const struct attr_finding *link = known->unknown_attrs; link; link = link->next)
    tell(self, node, link->finding);
}

void graph_judge_destroy(graph_judge *self) {
  HASH_CLEAR(hh, self->findings);
  text_destroy(&self->problem);
  text_destroy(&self->fix);
  arena_destroy(&self->scratch);
}

/* For a run. A finding's attachment is the text that lists its nodes. */

typedef struct refusals {
  const graph_node *last;
  size_t count;
  arena memory;
} refusals;

static void note_refusal(void *owner, const graph_node *node, graph_finding *finding) {
  refusals *self = owner;
  if (!finding->record.refuses || node == self->last) return;
  self->last = node;
  self->count++;
  if (!finding->attachment) finding->attachment = arena_zeroed(&self->memory, 1, sizeof(text));
  text *names = finding->attachment;
  if (names && names->length) text_add(names, ", ");
  text_add_quoted(names, node->name);
  if (node->scope->instance)
    text_format(names, " in function %s", QUOTED(graph_function_name(node)));
}

static TF_Code describe_refusals(const graph_judge *judge, size_t count, TF_Status *status) {
  TF_Code code = TF_INVALID_ARGUMENT;
  status_format(status, code, "%zu node%s cannot run.", count, count == 1 ? "" : "s");
  for (const graph_finding *each = judge->findings; each; each = each->hh.next) {
    if (!each->attachment) continue;
    const opyard_report_finding *record = &each->record;
    text_format(status_text(status), "\n  %s: %s", text_string(each->attachment), record->problem);
    if (record->fix) text_format(status_text(status), ". %s.", record->fix);
    if (record->kind == OPYARD_FINDING_UNKNOWN_OP) code = status_recode(status, TF_NOT_FOUND);
    text_destroy(each->attachment);
  }
  return code;
}

TF_Code graph_require_runnable(const graph *of, const placer_options *machine,
                               const graph_needs *needs, bool only_needed, TF_Status *status) {
  refusals found = {0};
  graph_judge judge = {.graph = of,
                       .machine = machine,
                       .hear = note_refusal,
                       .owner = &found,
                       .memory = &found.memory};
  for (size_t id = 0; id < of->nodes.count && !found.memory.failed; id++)
    if (!only_needed || needs->nodes[id])
      graph_judge_node(&judge, of->nodes.items[id],
                       graph_demand_of(needs, of->nodes.items[id], DEMAND_ANY_DEVICE));
  TF_Code code = found.count ? describe_refusals(&judge, found.count, status) : TF_OK;
  if (code == TF_OK && of->outermost.defect)
    code = status_invalid(status, "%s", of->outermost.defect->problem);
  if (found.memory.failed) code = status_no_memory(status);
  graph_judge_destroy(&judge);
  arena_destroy(&found.memory);
  return code;
}
