/* Why each node of a report is on its device.
 *
 * The placer is asked where the node would go by itself, once for all that have its signature. A
 * node that is somewhere else has been tied to another, or has followed one. */
#include "model/check.h"

typedef struct reason {
  opyard_reason kind;
  const char *sentence;
} reason;

/* Where the nodes of a signature would go by themselves. */
typedef struct preference {
  const device_name *request; /* the last that was asked about; NULL at first */
  placement where;
  reason reasons[]; /* by the place of that device's type among the check's, with the CPU's last */
} preference;

struct explainer {
  check *check;
  preference **preferences; /* by signature */
  /* NULL until a node is tied. By group: a node that is on its device for a reason of its own. */
  const graph_node **anchors;
  text sentence;
};

static const char *keep_sentence(explainer *self) {
  arena *memory = &self->check->report->memory;
  const char *kept = arena_string(memory, text_string(&self->sentence), self->sentence.length);
  memory->failed |= self->sentence.failed;
  text_destroy(&self->sentence);
  return kept;
}

/* Preferences */

static placement choose(const check *of, const graph_signature *signature,
                        const device_name *request, bool *out_failed) {
  const placer_options *machine = &of->machine;
  if (!signature->entry)
    return (placement){placer_best_device(request, machine->devices, machine->device_count), NULL};
  placement where;
  TF_Code code = placer_choose(signature->entry, &signature->attrs, request, machine, &where, NULL);
  *out_failed |= code == TF_RESOURCE_EXHAUSTED;
  return code == TF_OK ? where : (placement){0};
}

/* NULL if memory ran out. */
static preference *preference_of(explainer *self, const graph_node *node) {
  check *owner = self->check;
  preference **known = &self->preferences[node->signature->index];
  size_t size = sizeof **known + (size_t)(owner->types.count + 1) * sizeof(reason);
  if (!*known && !(*known = arena_zeroed(&owner->scratch, 1, size))) return NULL;
  const device_name *request = graph_request_of(node);
  if ((*known)->request == request) return *known;
  placement where = choose(owner, node->signature, request, &owner->scratch.failed);
  if (!where.device)
    where = choose(owner, node->signature, &device_name_any, &owner->scratch.failed);
  (*known)->request = request;
  (*known)->where = where;
  return *known;
}

static void describe_passing_over(explainer *self, const graph_signature *signature,
                                  const char *type, const char *chosen) {
  text *out = &self->sentence;
  if (out->length) text_add(out, "; ");
  match_query query = match_query_of(signature->entry, &signature->attrs);
  const kernel_def *kernel;
  TF_Status failure = {0};
  if (match_kernel(&query, type, &kernel, &failure) != TF_OK) {
    text_add(out, text_string(&failure.message));
    out->failed |= failure.code == TF_RESOURCE_EXHAUSTED || failure.message.failed;
  } else if (!kernel) {
    explanation why;
    explanation_of_miss(&why, &query, type);
    explain_problem(out, &why);
  } else if (kernel->kind == OPYARD_KIND_KERNEL) {
    text_format(out, "%s has a kernel of higher priority on %s than on %s", signature->op, chosen,
                type);
  } else {
    text_format(out, "%s has only %s for %s", type,
                kernel->kind == OPYARD_KIND_FALLBACK ? "its fallback" : "a decomposition",
                signature->op);
  }
  status_destroy(&failure);
}

/* For a node that is where it would go by itself. */
static reason explain_preference(explainer *self, const graph_node *node, preference *known) {
  machine_types types = self->check->types;
  const char *chosen = node->where.device->name.type;
  int place = 0;
  while (place < types.count && strcmp(types.names[place], chosen) != 0) place++;
  reason *found = &known->reasons[place];
  if (found->sentence) return *found;
  bool is_fallback = node->where.kernel && node->where.kernel->kind == OPYARD_KIND_FALLBACK;
  int passed = is_fallback ? types.count : node->signature->entry ? place : 0;
  if (passed == 0)
    return *found = (reason){OPYARD_REASON_PREFERRED, "that is the first preference"};
  for (int i = 0; i < passed; i++)
    describe_passing_over(self, node->signature, types.names[i], chosen);
  return *found = (reason){is_fallback ? OPYARD_REASON_FALLBACK : OPYARD_REASON_PASSED_OVER,
                           keep_sentence(self)};
}

/* Nodes */

static bool has_its_request(const graph_node *node) {
  const device_name *request = graph_request_of(node);
  return (request->type || request->id != DEVICE_ANY) &&
         device_name_fits(request, &node->where.device->name);
}

static bool has_its_preference(explainer *self, const graph_node *node) {
  const preference *known = preference_of(self, node);
  return known && known->where.device == node->where.device;
}

/* A node that asks for the device explains a group best, and then one that cannot go elsewhere. */
static int weigh_as_anchor(explainer *self, const graph_node *node) {
  if (!node || node->signature->role != GRAPH_OP || !node->where.device) return 0;
  return has_its_request(node) ? 3 : has_its_preference(self, node) ? 2 : 1;
}

/* A group of one node has no anchor. */
static bool find_anchors(explainer *self) {
  const check *owner = self->check;
  const node_list *nodes = &owner->graph.nodes;
  self->anchors =
      (const graph_node **)arena_zeroed(&self->check->scratch, nodes->count, sizeof(void *));
  for (size_t id = 0; self->anchors && id < nodes->count; id++) {
    uint32_t first = owner->groups[id];
    const graph_node **anchor = &self->anchors[first];
    if (first == id) continue;
    if (!*anchor) *anchor = nodes->items[first];
    if (weigh_as_anchor(self, nodes->items[id]) > weigh_as_anchor(self, *anchor))
      *anchor = nodes->items[id];
  }
  return self->anchors;
}

static reason explain_tie(explainer *self, const graph_node *node, const graph_node *anchor) {
  text_add(&self->sentence, "colocation or a resource ties it to ");
  if (anchor == node)
    text_add(&self->sentence, "other nodes");
  else
    text_format(&self->sentence, "node %s", QUOTED(anchor->name));
  if (anchor != node && anchor->scope->instance)
    text_format(&self->sentence, " in function %s", QUOTED(graph_function_name(anchor)));
  return (reason){OPYARD_REASON_TIED, keep_sentence(self)};
}

static reason explain(explainer *self, const graph_node *node) {
  if (!node->where.device) return (reason){OPYARD_REASON_NOWHERE, "no device has a kernel for it"};
  if (has_its_request(node))
    return (reason){OPYARD_REASON_REQUESTED,
                    device_name_is_open(node->request)
                        ? "the node that calls its function asks for that device"
                        : "it asks for that device"};
  if (has_its_preference(self, node))
    return explain_preference(self, node, self->preferences[node->signature->index]);
  if (!self->anchors && !find_anchors(self)) return (reason){0};
  const graph_node *anchor = self->anchors[self->check->groups[node->id]];
  if (anchor) return explain_tie(self, node, anchor);
  return (reason){OPYARD_REASON_FOLLOWS, node->input_count
                                             ? "it reads only the shape of an input that is there"
                                             : "it has no input, and its readers are there"};
}

explainer *explainer_new(check *owner) {
  explainer *self = arena_alloc(&owner->scratch, sizeof *self);
  preference **preferences =
      arena_zeroed(&owner->scratch, owner->graph.signatures.count, sizeof(void *));
  if (!self || !preferences) return NULL;
  *self = (explainer){owner, .preferences = preferences};
  return self;
}

void explainer_fill(explainer *self, const graph_node *node, opyard_report_node *record) {
  reason found = explain(self, node);
  record->reason = found.kind;
  record->explanation = found.sentence;
}
