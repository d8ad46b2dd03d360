/* Why nodes cannot run, grouped by cause: nodes whose problems read the same share a finding. */
#include <stdlib.h>

#include "model/report.h"
#include "registry/explain.h"
#include "registry/spelling.h"

/* Looking for a close name reads every op's, and nobody reads more suggestions than this. */
enum { MOST_SUGGESTIONS = 1000 };

typedef struct finding {
  opyard_report_finding record;
  UT_hash_handle hh;
} finding;

/* What holds for every node of a kind. */
typedef struct kind_findings {
  bool is_judged;
  struct kind_finding {
    finding *found;
    struct kind_finding *next;
  } * first;
} kind_findings;

typedef struct judge {
  opyard_report *report;
  const graph *graph;
  const uint32_t *indexes;
  const char *device_type;
  bool strict;
  finding *findings; /* a table, by problem */
  kind_findings *kinds;
  text problem, fix; /* drafts */
  arena scratch;     /* its `failed` stands for any lack of memory */
} judge;

static finding *find_drafted(const judge *self) {
  finding *found;
  HASH_FIND(hh, self->findings, text_string(&self->problem), self->problem.length, found);
  return found;
}

/* The finding for the drafts, which it empties. NULL if memory ran out. */
static finding *keep_drafts(judge *self, opyard_finding_kind kind, bool refuses) {
  arena *memory = &self->report->memory;
  finding *found = find_drafted(self);
  if (!found && (found = arena_alloc(memory, sizeof *found))) {
    found->record = (opyard_report_finding){
        .struct_size = sizeof(opyard_report_finding),
        .kind = kind,
        .refuses = refuses || self->strict,
        .problem = arena_string(memory, self->problem.data, self->problem.length),
        .fix = self->fix.length ? arena_string(memory, self->fix.data, self->fix.length) : NULL};
    if (!memory->failed)
      HASH_ADD_KEYPTR(hh, self->findings, found->record.problem, self->problem.length, found);
    if (memory->failed || !TABLE_WAS_ADDED(found)) found = NULL;
  }
  if (!found || self->problem.failed || self->fix.failed) self->scratch.failed = true;
  text_clear(&self->problem);
  text_clear(&self->fix);
  return found;
}

/* Makes a failure's message the problem, and destroys it. */
static void draft_failure(judge *self, TF_Status *failure) {
  text_add(&self->problem, text_string(&failure->message));
  self->problem.failed |= failure->message.failed;
  status_destroy(failure);
}

static opyard_report_node *record_of(const judge *self, node_id id) {
  return &self->report->nodes[self->indexes[id]];
}

/* A node is refused once, for the first cause. */
static void count_node(const judge *self, finding *found, node_id id) {
  opyard_report_node *node = record_of(self, id);
  if (!found || (found->record.refuses && node->refusal)) return;
  opyard_report_finding *record = &found->record;
  if (record->node_count < COUNT_OF(record->examples)) record->examples[record->node_count] = node;
  record->node_count++;
  if (record->refuses) node->refusal = record;
}

/* Kinds */

static finding *judge_unknown_op(judge *self, const char *op) {
  const op_entry *entry = registry_find(self->graph->registry, op);
  explanation why = {.cause = EXPLAIN_OP, .op_name = op, .has_kernels = entry != NULL};
  explain_problem(&self->problem, &why);
  if (!find_drafted(self) && HASH_COUNT(self->findings) < MOST_SUGGESTIONS) {
    explanation_of_unknown_op(&why, self->graph->registry, op);
    explain_fix(&self->fix, &why);
  }
  return keep_drafts(self, OPYARD_FINDING_UNKNOWN_OP, true);
}

static finding *judge_kernel(judge *self, const graph_kind *kind) {
  match_query query = match_query_of(kind->entry, &kind->attrs);
  const kernel_def *kernel;
  TF_Status failure = {0};
  if (match_kernel(&query, self->device_type, &kernel, &failure) != TF_OK) {
    draft_failure(self, &failure);
  } else if (kernel) {
    return NULL;
  } else {
    explanation why;
    explanation_of_miss(&why, &query, self->device_type);
    explain_problem(&self->problem, &why);
    explain_fix(&self->fix, &why);
  }
  return keep_drafts(self, OPYARD_FINDING_NO_KERNEL, true);
}

static finding *judge_op(judge *self, const graph_kind *kind) {
  if (kind->flaw) {
    text_add(&self->problem, kind->flaw);
    return keep_drafts(self, OPYARD_FINDING_INVALID_NODE, true);
  }
  if (!kind->signature) return judge_unknown_op(self, kind->op);
  return kind->entry ? judge_kernel(self, kind) : NULL;
}

static finding *judge_attr(judge *self, const op_def *def, interned name) {
  if (name[0] == '_' || op_def_find_attr(def, name)) return NULL;
  text_format(&self->problem, "%s has no attribute %s", def->name, QUOTED(name));
  const char *close_name = spelling_closest_attr(def, name);
  if (close_name)
    text_format(&self->fix, "The closest name is %s", QUOTED(close_name));
  else
    text_add(&self->fix,
             "It is ignored. The model may be newer than the target: export it with "
             "strip_default_attrs, or use a newer build");
  return keep_drafts(self, OPYARD_FINDING_UNKNOWN_ATTR, false);
}

static void note_for_kind(judge *self, kind_findings *known, finding *found) {
  struct kind_finding *link = found ? arena_alloc(&self->scratch, sizeof *link) : NULL;
  if (!link) return;
  *link = (struct kind_finding){found, known->first};
  known->first = link;
}

/* The refusal, if there is one, comes first. */
static const struct kind_finding *judge_kind(judge *self, const graph_kind *kind) {
  kind_findings *known = &self->kinds[kind->index];
  if (known->is_judged) return known->first;
  known->is_judged = true;
  for (uint32_t i = 0; kind->entry && i < kind->attrs.count; i++)
    note_for_kind(self, known,
                  judge_attr(self, op_entry_def(kind->entry), kind->attrs.entries[i].name));
  note_for_kind(self, known, judge_op(self, kind));
  return known->first;
}

/* Nodes */

static finding *judge_inputs(judge *self, const graph_node *node) {
  TF_Status failure = {0};
  if (!node->kind->signature || graph_check_inputs(self->graph, node, &failure) == TF_OK)
    return NULL;
  draft_failure(self, &failure);
  /* Without any inputs it is a sketch, which asks about the op and its attributes. */
  if (node->input_count == 0) text_add(&self->fix, "Only its attributes were checked");
  return keep_drafts(self, OPYARD_FINDING_INVALID_NODE, node->input_count > 0);
}

static finding *judge_strain(judge *self, const graph_node *node, graph_strain strain) {
  static const char *const obstacles[] = {
      [STRAIN_NO_DEVICE] = "this check has no such device",
      [STRAIN_NO_KERNEL] = "has no kernel for it",
      [STRAIN_GROUP] = "colocation or a resource ties it to a node that must be elsewhere",
  };
  if (strain == STRAIN_NONE) return NULL;
  if (strain == STRAIN_SPLIT) {
    text_add(&self->problem,
             "colocation or a resource ties the node to another, but no device can run both");
  } else {
    text_format(&self->problem, "the node asks for %s, but %s", node->request->canonical,
                obstacles[strain]);
    text_add(&self->fix, "Turn soft placement on, or clear the node's device");
  }
  return keep_drafts(self, OPYARD_FINDING_PLACEMENT, false);
}

/* Calls */

typedef struct body_verdict {
  const opyard_report_node *culprit; /* NULL while it can run */
  struct caller {
    node_id node;
    struct caller *next;
  } * callers;
  struct body_verdict *next_refused;
} body_verdict;

/* Returns the list of refused bodies whose callers have yet to hear of it. */
static body_verdict *refuse_body(body_verdict *body, const opyard_report_node *culprit,
                                 body_verdict *pending) {
  if (body->culprit) return pending;
  body->culprit = culprit;
  body->next_refused = pending;
  return body;
}

/* A call can run only if its body can. Refusals rise from bodies to their callers, each once. */
static void judge_calls(judge *self) {
  const graph *of = self->graph;
  body_verdict *bodies = arena_zeroed(&self->scratch, of->body_count, sizeof *bodies);
  body_verdict *pending = NULL;
  for (node_id id = 0; id < of->node_count && !self->scratch.failed; id++) {
    const graph_node *node = &of->nodes[id];
    if (!graph_runs(node)) continue;
    if (record_of(self, id)->refusal)
      pending = refuse_body(&bodies[node->body->index], record_of(self, id), pending);
    for (uint32_t i = 0; i < node->kind->body_count; i++) {
      body_verdict *callee = &bodies[node->kind->bodies[i]->index];
      struct caller *link = arena_alloc(&self->scratch, sizeof *link);
      if (!link) return;
      *link = (struct caller){id, callee->callers};
      callee->callers = link;
    }
  }
  text_format(&self->problem, "a function that the node calls cannot run on %s", self->device_type);
  finding *found = keep_drafts(self, OPYARD_FINDING_BODY, true);
  while (pending) {
    const body_verdict *refused = pending;
    pending = refused->next_refused;
    for (const struct caller *link = refused->callers; link; link = link->next) {
      if (record_of(self, link->node)->refusal) continue;
      record_of(self, link->node)->culprit = refused->culprit;
      count_node(self, found, link->node);
      pending = refuse_body(&bodies[of->nodes[link->node].body->index], refused->culprit, pending);
    }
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

static void list_findings(judge *self) {
  opyard_report *report = self->report;
  report->findings = arena_alloc(&report->memory, HASH_COUNT(self->findings) * sizeof(void *));
  if (!report->findings) return;
  for (finding *found = self->findings; found; found = found->hh.next)
    if (found->record.node_count) report->findings[report->finding_count++] = &found->record;
  qsort((void *)report->findings, report->finding_count, sizeof(void *), compare_findings);
}

TF_Code report_judge(opyard_report *report, const graph *of, const graph_placement *placed,
                     const uint32_t *indexes, const char *device_type, bool strict,
                     TF_Status *status) {
  judge self = {report, of, indexes, device_type, .strict = strict};
  self.kinds = arena_zeroed(&self.scratch, of->kind_count, sizeof *self.kinds);
  for (node_id id = 0; id < of->node_count && !self.scratch.failed; id++) {
    const graph_node *node = &of->nodes[id];
    if (!graph_runs(node)) continue;
    for (const struct kind_finding *link = judge_kind(&self, node->kind); link; link = link->next)
      count_node(&self, link->found, id);
    count_node(&self, judge_inputs(&self, node), id);
    count_node(&self, judge_strain(&self, node, placed->strains[id]), id);
  }
  judge_calls(&self);
  list_findings(&self);
  bool failed = self.scratch.failed || report->memory.failed;
  HASH_CLEAR(hh, self.findings);
  text_destroy(&self.problem);
  text_destroy(&self.fix);
  arena_destroy(&self.scratch);
  return failed ? status_no_memory(status) : TF_OK;
}
