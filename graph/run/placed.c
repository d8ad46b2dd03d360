#include "graph/run/placed.h"

#include "core/log.h"
#include "registry/explain.h"
#include "runtime/plan/jit.h"

/* Nodes that cannot run for one reason. */
typedef struct refusal {
  text nodes;
  UT_hash_handle hh;
} refusal;

typedef struct inspection {
  const placed_graph *placed;
  placer_options machine;
  refusal *refusals; /* a table, by reason */
  refusal **by_kind; /* for a reason that all the nodes of a kind share */
  size_t refused_count;
  bool has_unknown_op;
  TF_Status why;
  arena memory; /* its `failed` stands for any lack of memory */
} inspection;

/* The refusal for the reason in `why`. NULL if memory ran out. */
static refusal *keep_reason(inspection *self) {
  const text *reason = &self->why.message;
  refusal *found;
  HASH_FIND(hh, self->refusals, text_string(reason), reason->length, found);
  if (found) return found;
  const char *kept = arena_string(&self->memory, text_string(reason), reason->length);
  if (!kept || !(found = arena_zeroed(&self->memory, 1, sizeof *found))) return NULL;
  HASH_ADD_KEYPTR(hh, self->refusals, kept, reason->length, found);
  if (TABLE_WAS_ADDED(found)) return found;
  self->memory.failed = true;
  return NULL;
}

static void explain_kind(inspection *self, const graph_kind *kind) {
  placement unused;
  if (kind->flaw) {
    status_format(&self->why, TF_INVALID_ARGUMENT, "%s", kind->flaw);
  } else if (!kind->signature) {
    explain_unknown_op(status_begin(&self->why, TF_NOT_FOUND), self->placed->graph.registry,
                       kind->op);
    self->has_unknown_op = true;
  } else {
    placer_choose(kind->entry, &kind->attrs, &device_name_any, &self->machine, &unused, &self->why);
  }
}

static void explain_strain(inspection *self, const graph_node *node, graph_strain strain) {
  placement unused;
  if (strain == STRAIN_SPLIT)
    status_format(&self->why, TF_INVALID_ARGUMENT,
                  "colocation or a resource ties it to another node, but no device can run both");
  else if (!node->kind->entry || placer_choose(node->kind->entry, &node->kind->attrs, node->request,
                                               &self->machine, &unused, &self->why) == TF_OK)
    status_format(&self->why, TF_INVALID_ARGUMENT,
                  "it asks for %s, but %s. Soft placement would let it move.",
                  node->request->canonical,
                  strain == STRAIN_NO_DEVICE
                      ? "there is no such device"
                      : "colocation or a resource ties it to a node that must be elsewhere");
}

static refusal *find_refusal(inspection *self, node_id id) {
  const graph *of = &self->placed->graph;
  const graph_node *node = &of->nodes[id];
  if (!self->placed->placement.nodes[id].device) {
    refusal **known = &self->by_kind[node->kind->index];
    if (!*known) {
      explain_kind(self, node->kind);
      *known = keep_reason(self);
    }
    return *known;
  }
  if (graph_check_inputs(of, node, &self->why) != TF_OK) return keep_reason(self);
  graph_strain strain = self->placed->placement.strains[id];
  if (strain == STRAIN_NONE || (self->machine.soft && strain != STRAIN_SPLIT)) return NULL;
  explain_strain(self, node, strain);
  return keep_reason(self);
}

static void refuse(inspection *self, refusal *reason, const graph_node *node) {
  self->refused_count++;
  if (reason->nodes.length) text_add(&reason->nodes, ", ");
  text_add_quoted(&reason->nodes, node->name);
  if (node->body->name) text_format(&reason->nodes, " in function %s", QUOTED(node->body->name));
}

static TF_Code report(inspection *self, TF_Status *status) {
  TF_Code code = self->has_unknown_op ? TF_NOT_FOUND : TF_INVALID_ARGUMENT;
  status_format(status, code, "%zu node%s cannot run.", self->refused_count,
                self->refused_count == 1 ? "" : "s");
  for (refusal *each = self->refusals; each; each = each->hh.next) {
    text_format(status_text(status), "\n  %s: %s", text_string(&each->nodes),
                (const char *)each->hh.key);
    text_destroy(&each->nodes);
  }
  return code;
}

static void log_placement(const placed_graph *self) {
  for (const graph_node *node = self->graph.nodes;
       node < self->graph.nodes + self->graph.bodies->end; node++)
    if (graph_runs(node))
      log_line(OPYARD_LOG_INFO, "node %s runs on %s", QUOTED(node->name),
               self->placement.nodes[node - self->graph.nodes].device->name.canonical);
}

/* As for an eager op, a private registry may compile a kernel that is missing. */
static TF_Code offer_misses(const graph *of, TFE_Context *context, TF_Status *status) {
  TF_Code code = TF_OK;
  for (node_id id = 0; of->registry->layer && id < of->node_count && code == TF_OK; id++) {
    const graph_node *node = &of->nodes[id];
    if (!graph_runs(node) || !node->kind->entry) continue;
    attr_set attrs;
    attr_set_init(&attrs);
    code = graph_node_attrs(node, &attrs, status);
    if (code == TF_OK)
      code = jit_offer_miss(context, node->kind->entry, &attrs, node->request, status);
    attr_set_destroy(&attrs);
  }
  return code;
}

TF_Code placed_graph_check(placed_graph *self, placer_options machine, TF_Status *status) {
  const graph *of = &self->graph;
  STATUS_RETURN_IF_ERROR(flow_init(&self->flow, of, status));
  STATUS_RETURN_IF_ERROR(
      graph_place(&self->flow, machine.devices, machine.device_count, &self->placement, status));

  inspection check = {self, .machine = machine};
  check.by_kind = arena_zeroed(&check.memory, of->kind_count, sizeof(void *));
  for (node_id id = 0; id < of->node_count && !check.memory.failed; id++) {
    refusal *reason = graph_runs(&of->nodes[id]) ? find_refusal(&check, id) : NULL;
    if (reason) refuse(&check, reason, &of->nodes[id]);
  }
  TF_Code code = check.refused_count ? report(&check, status) : TF_OK;
  if (check.memory.failed) code = status_no_memory(status);
  HASH_CLEAR(hh, check.refusals);
  status_destroy(&check.why);
  arena_destroy(&check.memory);
  return code;
}

TF_Code placed_graph_init(placed_graph *self, TFE_Context *context, TF_Status *status) {
  const device_set *devices = context->devices;
  STATUS_RETURN_IF_ERROR(offer_misses(&self->graph, context, status));
  placer_options machine = {devices->items, devices->count, context->soft_placement};
  STATUS_RETURN_IF_ERROR(placed_graph_check(self, machine, status));
  if (context->detours & DETOUR_LOG) log_placement(self);
  return TF_OK;
}

void placed_graph_destroy(placed_graph *self) {
  graph_placement_destroy(&self->placement);
  flow_destroy(&self->flow);
  graph_destroy(&self->graph);
}
