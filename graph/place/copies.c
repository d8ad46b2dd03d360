#include "graph/place/copies.h"

static bool in_same_task(const device *a, const device *b) {
  return a->name.job == b->name.job && a->name.replica == b->name.replica &&
         a->name.task == b->name.task;
}

static device *home_on(const placer_options *machine, device *where, bool is_on_host) {
  if (!is_on_host || !where->driver) return where;
  for (device *const *host = machine->devices; host < machine->devices + machine->device_count;
       host++)
    if (!(*host)->driver && in_same_task(*host, where)) return *host;
  return where;
}

device *graph_input_home(const placer_options *machine, const graph_node *node, uint32_t input) {
  placement where = node->where;
  if (!where.device || node->signature->role != GRAPH_OP ||
      (graph_runs_function(node) && input >= control_own_inputs(node->signature->control)))
    return NULL;
  if (!where.device->driver || !where.kernel) return where.device;
  graph_slot slot = graph_side_slot(&node->signature->inputs, input);
  if (!slot.arg) return NULL;
  return home_on(machine, where.device,
                 kernel_def_wants_host(where.kernel, slot.arg->name, graph_base_type(slot.dtype)));
}

/* NULL if it is only known when it runs. */
static device *home_of(const graph_copies *self, const graph_value *origin) {
  const graph_node *node = origin->node;
  if (!node->where.device || graph_runs_function(node)) return NULL;
  return home_on(self->machine, origin->device, origin->is_on_host);
}

static graph_copy *find(const graph_copies *self, struct copy_key key) {
  graph_copy *found;
  HASH_FIND(hh, self->table, &key, sizeof key, found);
  return found;
}

const graph_copy *graph_copy_for(const graph_copies *self, const graph_node *node, uint32_t input) {
  struct copy_key key = {flow_origin(self->flow, node->inputs[input]),
                         graph_input_home(self->machine, node, input)};
  return key.to && key.to != home_of(self, key.value) ? find(self, key) : NULL;
}

static void need(graph_copies *self, graph_value *value, graph_node *reader, device *to) {
  struct copy_key key = {flow_origin(self->flow, value), to};
  device *from = home_of(self, key.value);
  if (!to || from == to || find(self, key)) return;
  graph_copy *copy = arena_alloc(&self->memory, sizeof *copy);
  if (!copy) return;
  *copy =
      (graph_copy){.key = key, .from = from, .reader = reader, .index = HASH_COUNT(self->table)};
  HASH_ADD(hh, self->table, key, sizeof key, copy);
  if (!TABLE_WAS_ADDED(copy)) self->memory.failed = true;
}

/* A body finds each argument where its first caller has it. Others must bring theirs there, and so
 * must each round of a loop. */
static void pass_arguments(graph_copies *self, graph_node *call, const graph_scope *body) {
  uint32_t first = flow_own_inputs(call);
  for (uint32_t i = 0; first + i < call->input_count; i++) {
    device *home = home_of(self, flow_origin(self->flow, body->arguments[i]));
    need(self, call->inputs[first + i], call, home);
    if (call->signature->control->kind == CONTROL_LOOP && body == call->call->returning)
      need(self, &call->outputs[i], call, home);
  }
}

TF_Code graph_find_copies(const graph *of, const graph_flow *flow, const placer_options *machine,
                          const bool *needed, graph_copies *out, TF_Status *status) {
  *out = (graph_copies){.machine = machine, .flow = flow};
  for (size_t id = 0; id < of->nodes.count && !out->memory.failed; id++) {
    graph_node *node = of->nodes.items[id];
    if ((needed && !needed[id]) || !node->where.device) continue;
    for (uint32_t i = 0; i < flow_own_inputs(node); i++)
      need(out, node->inputs[i], node, graph_input_home(machine, node, i));
    if (!flow_passes_through(node) || graph_inlined(node)) continue;
    for (uint32_t i = 0; i < node->call->callee_count; i++)
      pass_arguments(out, node, node->call->callees[i]);
  }
  return out->memory.failed ? status_no_memory(status) : TF_OK;
}

void graph_copies_destroy(graph_copies *self) {
  HASH_CLEAR(hh, self->table);
  arena_destroy(&self->memory);
}
