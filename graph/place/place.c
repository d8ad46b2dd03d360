/* Nodes that colocation, a resource or a reference ties together form a group, kept as a disjoint
 * set. A group can go to the types of device that all its members can, and asks for all they do. */
#include "graph/place/place.h"

typedef uint32_t type_set;
enum { MAX_TYPES = 32, REMEMBERED_CHOICES = 1024 };
#define ALL_TYPES UINT32_MAX
#define NO_LEADER UINT32_MAX

/* Nodes are given by their ids. */
typedef struct group {
  uint32_t parent; /* itself for the first member, where the rest of this counts */
  uint32_t leader; /* the first member with kernels, whose priorities decide; or NO_LEADER */
  type_set types;
  bool follows_resource; /* this node, whatever it asks for */
  const device_name *request;
  device *device;
} group;

typedef struct choice {
  const graph_signature *signature;
  const device_name *request;
  type_set types;
  device *device;
} choice;

/* A signature's kernels. */
typedef struct matches {
  type_set types;
  const kernel_def *kernels[]; /* by type */
} matches;

typedef struct graph_placer {
  graph *graph;
  const graph_flow *flow;
  const placer_options *machine;
  device *first_of_type[MAX_TYPES];
  int type_count;
  matches **matches; /* by signature, once they have been looked for */
  group *groups;     /* by node */
  device **candidates;
  choice *choices;
  graph_ties *ties; /* may be NULL */
  arena memory;     /* its `failed` stands for any lack of memory */
} graph_placer;

static int type_of(const graph_placer *self, const device *target) {
  int type = 0;
  while (type < self->type_count && self->first_of_type[type]->name.type != target->name.type)
    type++;
  return type;
}

static bool has_type(const graph_placer *self, type_set types, const device *target) {
  return types >> type_of(self, target) & 1;
}

/* NULL if memory ran out. */
static matches *match(graph_placer *self, const graph_signature *signature) {
  matches *found =
      arena_zeroed(&self->memory, 1, sizeof *found + (size_t)self->type_count * sizeof(void *));
  for (int type = 0; found && type < self->type_count; type++) {
    placement where;
    placer_options one = {&self->first_of_type[type], 1, .matcher = self->machine->matcher};
    TF_Code code =
        placer_choose(signature->entry, &signature->attrs, &device_name_any, &one, &where, NULL);
    self->memory.failed |= code == TF_RESOURCE_EXHAUSTED; /* as writing a recipe can be */
    if (code != TF_OK) continue;
    found->kernels[type] = where.kernel;
    found->types |= (type_set)1 << type;
  }
  return found;
}

static type_set types_of(graph_placer *self, const graph_node *node) {
  const graph_signature *signature = node->signature;
  if (signature->defect) return 0;
  if (!signature->entry) return ALL_TYPES;
  matches **known = &self->matches[signature->index];
  if (!*known) *known = match(self, signature);
  return *known ? (*known)->types : 0;
}

/* Groups */

static group *group_of_id(graph_placer *self, uint32_t id) {
  group *groups = self->groups;
  for (; groups[id].parent != id; id = groups[id].parent)
    groups[id].parent = groups[groups[id].parent].parent;
  return &groups[id];
}

static group *group_of(graph_placer *self, const graph_node *node) {
  return group_of_id(self, node->id);
}

/* A name with the parts of both; NULL if they disagree. */
static const device_name *merge_requests(graph_placer *self, const device_name *a,
                                         const device_name *b) {
  device_name both = *a;
  if (!both.job) both.job = b->job;
  if (both.replica == DEVICE_ANY) both.replica = b->replica;
  if (both.task == DEVICE_ANY) both.task = b->task;
  if (!both.type) both.type = b->type;
  if (both.id == DEVICE_ANY) both.id = b->id;
  if (!device_name_fits(b, &both)) return NULL;
  if (device_name_fits(&both, a)) return a;
  if (device_name_fits(&both, b)) return b;
  device_name *kept = arena_alloc(&self->memory, sizeof *kept);
  if (kept) *kept = both;
  return kept;
}

typedef enum tie_kind { TIE_COLOCATION, TIE_RESOURCE, TIE_IF_POSSIBLE } tie_kind;

/* Where requests disagree, that of `anchor` stands. */
static void tie(graph_placer *self, graph_node *node, const graph_node *anchor, tie_kind why) {
  group *a = group_of(self, anchor), *b = group_of(self, node);
  if (a == b || !a->types || !b->types || node->is_packed || anchor->is_packed) return;
  const device_name *request = merge_requests(self, a->request, b->request);
  type_set types = a->types & b->types;
  if (why == TIE_IF_POSSIBLE && !(request && types)) return;
  if (!types) {
    node->conflict = CONFLICT_SPLIT;
    return;
  }
  if (!request && why == TIE_RESOURCE) self->groups[node->id].follows_resource = true;
  group *first = a < b ? a : b;
  first->request = request ? request : a->request;
  first->types = types;
  first->leader = a->leader < b->leader ? a->leader : b->leader;
  a->parent = b->parent = first->parent;
}

static graph_node *maker_of(const graph_placer *self, graph_value *value) {
  return flow_origin(self->flow, value)->node;
}

static bool ties_to_maker(const graph_node *node, uint32_t input) {
  TF_DataType dtype = graph_side_slot(&node->signature->inputs, input).dtype;
  return dtype == TF_RESOURCE || dtype != graph_base_type(dtype);
}

/* Returns whether an input ties the node to another. */
static bool start_group(graph_placer *self, const graph_node *node) {
  group *alone = &self->groups[node->id];
  *alone = (group){.parent = node->id,
                   .leader = node->signature->entry ? node->id : NO_LEADER,
                   .types = types_of(self, node),
                   .request = node->request};
  bool is_tied = false;
  for (uint32_t i = 0; i < flow_own_inputs(node); i++) {
    if (!ties_to_maker(node, i)) continue;
    is_tied = true;
    /* A resource is where it is before a function gets it. */
    const graph_node *maker = maker_of(self, node->inputs[i]);
    if (!node->scope->instance || maker->scope == node->scope || maker->is_packed) continue;
    alone->request = &device_name_any;
    alone->follows_resource = true;
  }
  return is_tied;
}

/* A body is placed once, so its other callers' resources had better be where the first's are. */
static void tie_passed_resources(graph_placer *self, const graph_node *call) {
  uint32_t first = flow_own_inputs(call);
  for (uint32_t k = 0; k < call->call->callee_count; k++)
    for (uint32_t i = first; i < call->input_count; i++)
      if (call->inputs[i]->dtype == TF_RESOURCE)
        tie(self, maker_of(self, call->inputs[i]),
            maker_of(self, call->call->callees[k]->arguments[i - first]), TIE_IF_POSSIBLE);
}

static void form_groups(graph_placer *self) {
  const graph *of = self->graph;
  graph_node **nodes = of->nodes.items, **end = nodes + of->nodes.count;
  bool has_ties = false;
  for (graph_node **each = nodes; each < end; each++) has_ties |= start_group(self, *each);
  for (size_t i = 0; i < of->colocation_count; i++)
    tie(self, of->colocations[i].node, of->colocations[i].with, TIE_COLOCATION);
  for (graph_node **each = nodes; has_ties && each < end; each++)
    for (uint32_t i = 0; i < flow_own_inputs(*each); i++)
      if (ties_to_maker(*each, i))
        tie(self, *each, maker_of(self, (*each)->inputs[i]), TIE_RESOURCE);
  for (graph_node **each = nodes; of->scope_count > 1 && each < end; each++)
    if (flow_passes_through(*each) && !graph_inlined(*each)) tie_passed_resources(self, *each);
}

/* Choosing */

static device *choose_among(graph_placer *self, const placer_options *options,
                            const graph_signature *signature, const device_name *request) {
  if (!signature) return placer_best_device(request, options->devices, options->device_count);
  placement found;
  TF_Code code = placer_choose(signature->entry, &signature->attrs, request, options, &found, NULL);
  self->memory.failed |= code == TF_RESOURCE_EXHAUSTED;
  return code == TF_OK ? found.device : NULL;
}

/* `signature` is NULL for a group that needs no kernel. */
static device *choose(graph_placer *self, const graph_signature *signature,
                      const device_name *request, type_set types) {
  uint64_t hash = hash_mix(types, (uintptr_t)request) + (signature ? signature->index : 0);
  choice *known = &self->choices[hash % REMEMBERED_CHOICES];
  if (known->signature == signature && known->request == request && known->types == types)
    return known->device;
  placer_options options = {self->candidates, 0, .soft = true,
                            .is_ordered = self->machine->is_ordered,
                            .matcher = self->machine->matcher};
  for (int i = 0; i < self->machine->device_count; i++)
    if (has_type(self, types, self->machine->devices[i]))
      self->candidates[options.device_count++] = self->machine->devices[i];
  device *chosen = choose_among(self, &options, signature, request);
  if (!chosen) chosen = choose_among(self, &options, signature, &device_name_any);
  *known = (choice){signature, request, types, chosen};
  return chosen;
}

void graph_place_node(graph_node *node, placement where) {
  node->where = where;
  for (int i = 0; i < graph_output_count(node); i++) {
    graph_value *value = &node->outputs[i];
    const op_arg *arg = graph_side_slot(&node->signature->outputs, i).arg;
    value->device = where.device;
    value->is_on_host = where.kernel && kernel_def_wants_host(where.kernel, arg->name,
                                                              graph_base_type(value->dtype));
  }
}

static graph_conflict find_conflict(graph_placer *self, const graph_node *node) {
  if (node->request == &device_name_any || self->groups[node->id].follows_resource ||
      device_name_fits(node->request, &node->where.device->name))
    return CONFLICT_NONE;
  graph_conflict conflict = CONFLICT_NO_DEVICE;
  type_set types = types_of(self, node);
  for (int i = 0; i < self->machine->device_count && conflict != CONFLICT_GROUP; i++) {
    const device *each = self->machine->devices[i];
    if (device_name_fits(node->request, &each->name))
      conflict = has_type(self, types, each) ? CONFLICT_GROUP : CONFLICT_NO_KERNEL;
  }
  return conflict;
}

/* A call hands its request on. Another op, such as a dataset's, runs its function where it is. */
static void inherit_request(graph_scope *scope) {
  const graph_node *caller = scope->caller;
  scope->request = caller->where.device && !flow_passes_through(caller)
                       ? &caller->where.device->name
                       : graph_request_of(caller);
}

/* The first member to be placed settles its group: on `wish` if that is allowed. */
static void place_node(graph_placer *self, graph_node *node, device *wish) {
  group *own = group_of(self, node);
  if (!own->types) return;
  const device_name *request = own->request == &device_name_any || device_name_is_open(own->request)
                                   ? node->scope->request
                                   : own->request;
  if (!own->device && wish && has_type(self, own->types, wish) &&
      device_name_fits(request, &wish->name))
    own->device = wish;
  if (!own->device)
    own->device = choose(
        self, own->leader == NO_LEADER ? NULL : self->graph->nodes.items[own->leader]->signature,
        request, own->types);
  if (!own->device) return;
  const graph_signature *signature = node->signature;
  const matches *found = signature->entry ? self->matches[signature->index] : NULL;
  graph_place_node(
      node, (placement){own->device, found ? found->kernels[type_of(self, own->device)] : NULL});
  if (!node->conflict) node->conflict = (uint8_t)find_conflict(self, node);
}

/* Two rules of thumb save copies, as in TensorFlow. An op that reads only a shape goes to its
 * input, and one without inputs goes to its readers if they are all on one device. */

static bool reads_only_shape(const graph_node *node) {
  return (node->signature->traits & OP_READS_ONLY_SHAPES) && node->input_count == 1 &&
         !node->signature->def->inputs->number_attr;
}

static bool is_generator(const graph_node *node) {
  const graph_signature *signature = node->signature;
  return node->input_count == 0 && signature->entry && !signature->defect && !node->has_call &&
         signature->outputs.count == 1 && !signature->outputs.args[0].is_ref;
}

/* `readers` has, by node, the one device that all its readers are on, or else `several`. */
static void note_reader(const graph_placer *self, const graph_node *node, device **readers,
                        device *several) {
  device *home = node->where.device;
  for (uint32_t i = 0, own = flow_own_inputs(node); home && i < graph_edge_count(node); i++) {
    if (i >= own && i < node->input_count) continue;
    const graph_node *source = i < own ? maker_of(self, node->inputs[i]) : graph_source(node, i);
    device **so_far = &readers[source->id];
    if (self->ties && self->ties->note_follower && is_generator(source))
      self->ties->note_follower(self->ties, source->id, node->id);
    *so_far = !*so_far || *so_far == home ? home : several;
  }
}

static void place_nodes(graph_placer *self) {
  static device several;
  graph *of = self->graph;
  device **readers = arena_zeroed(&self->memory, of->nodes.count, sizeof(void *));
  if (!readers) return;
  /* Scopes come after their callers' scopes. */
  for (graph_scope *scope = of->outermost.next; scope; scope = scope->next) inherit_request(scope);
  for (size_t i = 0; i < of->nodes.count; i++) {
    graph_node *node = of->nodes.items[i];
    if (node->signature->role != GRAPH_OP || is_generator(node)) continue;
    if (node->scope->caller) inherit_request(node->scope); /* its caller may have a device now */
    const graph_node *followed = reads_only_shape(node) ? maker_of(self, node->inputs[0]) : NULL;
    if (self->ties && self->ties->note_follower && followed)
      self->ties->note_follower(self->ties, node->id, followed->id);
    place_node(self, node, followed ? followed->where.device : NULL);
    note_reader(self, node, readers, &several);
  }
  for (size_t i = 0; i < of->nodes.count; i++)
    if (is_generator(of->nodes.items[i]))
      place_node(self, of->nodes.items[i], readers[i] == &several ? NULL : readers[i]);
}

/* A resource stays on its device through calls, branches and loops. */
static void follow_resources(const graph_placer *self) {
  const graph *of = self->graph;
  for (size_t i = 0; of->scope_count > 1 && i < of->nodes.count; i++) {
    graph_node *node = of->nodes.items[i];
    for (int k = 0; flow_passes_through(node) && k < graph_output_count(node); k++)
      if (node->outputs[k].dtype == TF_RESOURCE)
        node->outputs[k].device = flow_origin(self->flow, &node->outputs[k])->device;
  }
}

static TF_Code prepare(graph_placer *self, TF_Status *status) {
  const graph *of = self->graph;
  const placer_options *machine = self->machine;
  for (int i = 0; i < machine->device_count; i++) {
    if (type_of(self, machine->devices[i]) < self->type_count) continue;
    if (self->type_count == MAX_TYPES)
      return status_invalid(status, "a graph can use at most %d types of device", MAX_TYPES);
    self->first_of_type[self->type_count++] = machine->devices[i];
  }
  arena *memory = &self->memory;
  self->matches = arena_zeroed(memory, of->signatures.count, sizeof(void *));
  self->groups = arena_alloc(memory, of->nodes.count * sizeof *self->groups);
  self->candidates = arena_alloc(memory, (size_t)machine->device_count * sizeof(void *));
  self->choices = arena_zeroed(memory, REMEMBERED_CHOICES, sizeof *self->choices);
  return memory->failed ? status_no_memory(status) : TF_OK;
}

TF_Code graph_place_with_ties(graph *self, const graph_flow *flow, const placer_options *machine,
                              graph_ties *ties, TF_Status *status) {
  graph_placer placer = {.graph = self, .flow = flow, .machine = machine, .ties = ties};
  TF_Code code = prepare(&placer, status);
  if (code == TF_OK) {
    form_groups(&placer);
    for (uint32_t id = 0; ties && id < self->nodes.count; id++)
      ties->groups[id] = group_of_id(&placer, id)->parent;
    if (!placer.memory.failed) place_nodes(&placer);
    follow_resources(&placer);
    if (placer.memory.failed) code = status_no_memory(status);
  }
  arena_destroy(&placer.memory);
  return code;
}

TF_Code graph_place(graph *self, const graph_flow *flow, const placer_options *machine,
                    TF_Status *status) {
  return graph_place_with_ties(self, flow, machine, NULL, status);
}

TF_Code graph_place_again(graph *self, const graph_flow *flow, const placer_options *machine,
                          graph_ties *ties, TF_Status *status) {
  for (size_t id = 0; id < self->nodes.count; id++) {
    self->nodes.items[id]->where = (placement){0};
    self->nodes.items[id]->conflict = CONFLICT_NONE;
  }
  return graph_place_with_ties(self, flow, machine, ties, status);
}
