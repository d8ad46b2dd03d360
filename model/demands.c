/* Which nodes an app needs of a model, and of which it needs that they run on the asked type of
 * device: the runs that it will do, each taken through graph_find_needs as a session takes it. */
#include <utlist.h>

#include "graph/import/input_name.h"
#include "graph/name_table.h"
#include "graph/needs.h"
#include "graph/partition/delegate.h"
#include "graph/place/copies.h"
#include "graph/v1/structure.h"
#include "model/check.h"
#include "model/startup.h"

typedef struct demander {
  check *check;
  name_entry *names; /* of the outermost nodes, each with its id; made on first need */
} demander;

static void demand(check *self, const graph_node *node, node_demand level) {
  if (self->demands[node->id] < level) self->demands[node->id] = (uint8_t)level;
}

/* Runs */

static TF_Code refuse_placeholder(check *self, graph_node *node, const char *run) {
  TF_Status failure = {0};
  if (node->scope->instance)
    status_format(&failure, TF_INVALID_ARGUMENT, "nothing can feed a placeholder in a function");
  else
    status_format(&failure, TF_INVALID_ARGUMENT, "%s needs a placeholder that it does not feed",
                  run);
  return graph_new_defect(&self->graph, DEFECT_FAILS_TO_RUN, &failure, &node->defect, self->status);
}

static TF_Code refuse_bad_feed(check *self, const graph_needs *needs, const graph_ends *ends,
                               const char *run) {
  TF_Status failure = {0};
  const graph_value *bad = graph_find_bad_feed(needs, ends, &failure);
  if (bad) demand(self, bad->node, DEMAND_ANY_DEVICE);
  if (!bad || bad->node->defect) return status_destroy(&failure), TF_OK;
  status_prefix(&failure, "%s cannot run: ", run);
  return graph_new_defect(&self->graph, DEFECT_FAILS_TO_RUN, &failure, &bad->node->defect,
                          self->status);
}

/* What TensorFlow would do with a target is not limited to what can be raised here. */
static TF_Code refuse_bad_structure(check *self, const graph_needs *needs, const graph_ends *ends) {
  TF_Status failure = {0};
  const graph_node *culprit;
  if (self->graph.registry->producer ||
      v1_check_structure(&self->graph, needs, ends, &culprit, &failure) == TF_OK)
    return TF_OK;
  if (!culprit) return status_finish(&failure, self->status);
  return graph_new_defect(&self->graph, DEFECT_FAILS_TO_RUN, &failure,
                          &self->graph.nodes.items[culprit->id]->defect, self->status);
}

/* `run` is what to call it in a message, or NULL if the app may feed whatever it likes. */
static TF_Code demand_run(check *self, const graph_ends *ends, node_demand level, const char *run) {
  graph_needs needs;
  TF_Code code = graph_find_needs(&self->graph, ends, &needs, self->status);
  for (size_t id = 0; id < self->graph.nodes.count && code == TF_OK; id++) {
    graph_node *node = self->graph.nodes.items[id];
    bool is_placeholder = node->signature->traits & OP_IS_PLACEHOLDER;
    bool is_fed = is_placeholder && needs.values[node->first_value] == VALUE_FED;
    demand(self, node, is_fed ? level : graph_demand_of(&needs, node, level));
    if (needs.nodes[id] && is_placeholder && (run || node->scope->instance) && !node->defect)
      code = refuse_placeholder(self, node, run);
  }
  /* A function may return an argument. */
  if (code == TF_OK && run && !self->graph.outermost.instance)
    code = refuse_bad_feed(self, &needs, ends, run);
  if (code == TF_OK) code = refuse_bad_structure(self, &needs, ends);
  graph_needs_destroy(&needs);
  return code;
}

/* Whether a report of the model lists partitions. */
static bool has_delegates(const check *self) { return delegates_serve(self->graph.registry); }

static TF_Code keep_run(check *self, const graph_ends *ends) {
  check_run *run = arena_alloc(&self->scratch, sizeof *run);
  if (!run) return status_no_memory(self->status);
  *run = (check_run){*ends, NULL};
  LL_APPEND(self->runs, run);
  return TF_OK;
}

/* The run that feeds the placeholders and asks for all of these nodes. `among` may be NULL. */
static TF_Code keep_plain_run(check *self, const bool *among) {
  graph_ends ends = {0};
  STATUS_RETURN_IF_ERROR(check_feed_placeholders(self, &ends));
  STATUS_RETURN_IF_ERROR(check_fetch_unread(self, among, &ends));
  return keep_run(self, &ends);
}

static TF_Code find_node(demander *self, const char *what, proto_reader name, graph_node **out) {
  const node_list *nodes = &self->check->graph.nodes;
  for (size_t id = 0, count = self->names ? 0 : nodes->count; id < count; id++) {
    if (!check_is_outermost(nodes->items[id])) continue;
    name_entry *entry = name_table_enter(&self->names, wire_of_string(nodes->items[id]->name),
                                         &self->check->scratch);
    if (!entry) return status_no_memory(self->check->status);
    entry->number = id;
  }
  const name_entry *found = name_table_find(self->names, name);
  if (!found)
    return status_invalid(self->check->status, "the %s %s names a node that is not there", what,
                          WIRE_QUOTED(name));
  *out = nodes->items[found->number];
  return TF_OK;
}

/* The value is NULL for a node without outputs, which a signature may name as an output. */
static TF_Code find_value(demander *self, const char *what, input_name name, graph_node **out_node,
                          graph_value **out) {
  STATUS_RETURN_IF_ERROR(find_node(self, what, name.node, out_node));
  graph_node *node = *out_node;
  int index = name.index == INPUT_NO_INDEX || node->signature->defect ? 0 : name.index;
  *out = index < graph_output_count(node) ? &node->outputs[index] : NULL;
  if (*out || (index == 0 && strcmp(what, "output") == 0)) return TF_OK;
  return status_invalid(self->check->status, "the %s is output %d of node %s, which has %d", what,
                        index, QUOTED(node->name), graph_output_count(node));
}

static size_t count_names(const char *const *names) {
  size_t count = 0;
  while (names[count]) count++;
  return count;
}

static TF_Code demand_signature(demander *self, proto_reader name, proto_reader signature) {
  arena *scratch = &self->check->scratch;
  signature_tensors tensors;
  STATUS_RETURN_IF_ERROR(
      model_signature_tensors(signature, scratch, &tensors, self->check->status));
  size_t inputs = count_names(tensors.inputs), outputs = count_names(tensors.outputs);
  graph_value **values = arena_alloc(scratch, (inputs + outputs) * sizeof(void *));
  graph_node **targets = arena_alloc(scratch, outputs * sizeof(void *)), *node;
  if (scratch->failed) return status_no_memory(self->check->status);
  graph_ends ends = {values, values + inputs, targets, .feed_count = inputs};
  for (size_t i = 0; i < inputs + outputs; i++) {
    const char *tensor = i < inputs ? tensors.inputs[i] : tensors.outputs[i - inputs];
    graph_value *value;
    STATUS_RETURN_IF_ERROR(find_value(self, i < inputs ? "input" : "output",
                                      input_name_parse(wire_of_string(tensor), false), &node,
                                      &value));
    if (!value)
      targets[ends.target_count++] = node;
    else
      values[i < inputs ? i : inputs + ends.fetch_count++] = value;
  }
  text run = {0};
  text_format(&run, "the signature %s", WIRE_QUOTED(name));
  TF_Code code = run.failed ? status_no_memory(self->check->status)
                            : demand_run(self->check, &ends, DEMAND_DEVICE_TYPE, run.data);
  text_destroy(&run);
  return code == TF_OK && has_delegates(self->check) ? keep_run(self->check, &ends) : code;
}

static TF_Code demand_startup_run(demander *self, const startup_run *run) {
  check *owner = self->check;
  graph_value **feeds = arena_alloc(&owner->scratch, run->feed_count * sizeof(void *));
  if (!feeds) return status_no_memory(owner->status);
  graph_node *node;
  for (size_t i = 0; i < run->feed_count; i++) {
    input_name name = {wire_of_string(run->feeds[i].node), .index = run->feeds[i].output};
    STATUS_RETURN_IF_ERROR(find_value(self, "path", name, &node, &feeds[i]));
  }
  STATUS_RETURN_IF_ERROR(find_node(self, "restore or init op", wire_of_string(run->node), &node));
  if (!owner->file_reader) owner->file_reader = node;
  graph_ends ends = {feeds, .targets = &node, .feed_count = run->feed_count, .target_count = 1};
  return demand_run(owner, &ends, DEMAND_ANY_DEVICE, "loading the model");
}

static TF_Code demand_startup(demander *self) {
  check *owner = self->check;
  startup plan;
  TF_Code code = startup_read(owner->model, &owner->scratch, &plan, owner->status);
  if (code == TF_FAILED_PRECONDITION) code = status_recode(owner->status, TF_INVALID_ARGUMENT);
  for (int i = 0; i < STARTUP_RUN_COUNT && code == TF_OK; i++)
    if (plan.runs[i].node) code = demand_startup_run(self, &plan.runs[i]);
  if (code == TF_OK &&
      startup_check_files(owner->model, &plan, &owner->bad_file) == TF_RESOURCE_EXHAUSTED)
    code = status_copy(owner->status, &owner->bad_file);
  return code;
}

/* Models without a signature */

static TF_Code demand_all(check *self) {
  const node_list *nodes = &self->graph.nodes;
  if (has_delegates(self)) STATUS_RETURN_IF_ERROR(keep_plain_run(self, NULL));
  if (self->graph.scope_count == 1 && !self->graph.has_v1_flow) {
    memset(self->demands, DEMAND_DEVICE_TYPE, nodes->count);
    return TF_OK;
  }
  node_list targets = {0};
  TF_Code code = TF_OK;
  for (size_t id = 0; id < nodes->count && code == TF_OK; id++)
    if (check_is_outermost(nodes->items[id]))
      code = node_list_add(&targets, nodes->items[id], self->status);
  graph_ends ends = {.targets = targets.items, .target_count = targets.count};
  if (code == TF_OK) code = demand_run(self, &ends, DEMAND_DEVICE_TYPE, NULL);
  mem_free((void *)targets.items);
  return code;
}

static bool writes_checkpoint(const graph_node *node) {
  const char *op = node->signature->op;
  return strcmp(op, "SaveV2") == 0 || strcmp(op, "Save") == 0 || strcmp(op, "SaveSlices") == 0;
}

/* An app can then fetch any node by its name. So this takes the nodes that nothing reads, but for
 * those that loading runs and those that come after the writing of a checkpoint. */
static TF_Code demand_all_but_saving(check *self) {
  enum { SAVES = 1, IS_READ = 2 };
  const node_list *nodes = &self->graph.nodes;
  uint8_t *marks = arena_zeroed(&self->scratch, nodes->count, 1);
  graph_node **targets = arena_alloc(&self->scratch, nodes->count * sizeof(void *));
  bool *is_target = arena_zeroed(&self->scratch, nodes->count, sizeof *is_target);
  if (self->scratch.failed) return status_no_memory(self->status);
  for (size_t id = 0; id < nodes->count; id++) {
    const graph_node *node = nodes->items[id];
    if (writes_checkpoint(node)) marks[id] |= SAVES;
    for (uint32_t i = 0; i < graph_edge_count(node); i++) {
      marks[id] |= marks[graph_source(node, i)->id] & SAVES;
      marks[graph_source(node, i)->id] |= IS_READ;
    }
    if (node->scope->caller) marks[node->scope->caller->id] |= marks[id] & SAVES;
  }
  graph_ends ends = {.targets = targets};
  for (size_t id = 0; id < nodes->count; id++)
    if ((is_target[id] = !marks[id] && self->demands[id] <= DEMAND_IMPORT &&
                         check_is_outermost(nodes->items[id])))
      targets[ends.target_count++] = nodes->items[id];
  if (has_delegates(self)) STATUS_RETURN_IF_ERROR(keep_plain_run(self, is_target));
  return demand_run(self, &ends, DEMAND_DEVICE_TYPE, NULL);
}

static TF_Code demand_serving(demander *self, const char *chosen) {
  const opyard_model *model = self->check->model;
  proto_reader signature, entry;
  if (chosen) {
    STATUS_RETURN_IF_ERROR(model_find_signature(model, chosen, &signature, self->check->status));
    return demand_signature(self, wire_of_string(chosen), signature);
  }
  if (model->format != MODEL_SAVED_MODEL) return demand_all(self->check);
  bool has_signature = false;
  for (proto_reader rest = model->meta_graph; wire_next(&rest, WIRE_META_SIGNATURE, &entry);) {
    proto_reader name = wire_get(entry, WIRE_KEY);
    if (wire_spells(name, STARTUP_INIT_SIGNATURE)) continue;
    has_signature = true;
    STATUS_RETURN_IF_ERROR(demand_signature(self, name, wire_get(entry, WIRE_VALUE)));
  }
  return has_signature ? TF_OK : demand_all_but_saving(self->check);
}

/* Constants in host memory */

static bool is_left_to_host(const graph_node *node, const char *type) {
  placement where = node->where;
  if (where.kernel && where.kernel->kind == OPYARD_KIND_FALLBACK) return true;
  return where.device && !where.device->driver && strcmp(where.device->name.type, type) != 0;
}

/* A constant that only nodes on the device read, and all from host memory, is no obstacle wherever
 * it is. Such is the message of an Assert. */
static TF_Code excuse_host_constants(check *self) {
  enum { READ_ON_HOST = 1, READ_OTHERWISE = 2 };
  const node_list *nodes = &self->graph.nodes;
  const char *type = self->device_type;
  uint8_t *reads = NULL;
  for (size_t id = 0; id < nodes->count && !reads; id++) {
    const graph_node *node = nodes->items[id];
    if ((node->signature->traits & OP_IS_CONSTANT) && is_left_to_host(node, type) &&
        !(reads = arena_zeroed(&self->scratch, nodes->count, 1)))
      return status_no_memory(self->status);
  }
  for (size_t id = 0; reads && id < nodes->count; id++) {
    const graph_node *node = nodes->items[id];
    bool is_there = node->where.device && strcmp(node->where.device->name.type, type) == 0;
    for (uint32_t i = 0; self->demands[id] == DEMAND_DEVICE_TYPE && i < flow_own_inputs(node);
         i++) {
      const device *home = is_there ? graph_input_home(&self->machine, node, i) : NULL;
      reads[flow_origin(&self->flow, node->inputs[i])->node->id] |=
          home && !home->driver ? READ_ON_HOST : READ_OTHERWISE;
    }
  }
  for (size_t id = 0; reads && id < nodes->count; id++)
    if (reads[id] == READ_ON_HOST && (nodes->items[id]->signature->traits & OP_IS_CONSTANT) &&
        self->demands[id] == DEMAND_DEVICE_TYPE)
      self->demands[id] = DEMAND_ANY_DEVICE;
  return TF_OK;
}

static TF_Code begin(check *self) {
  self->demands = arena_zeroed(&self->scratch, self->graph.nodes.count, 1);
  return self->demands ? TF_OK : status_no_memory(self->status);
}

TF_Code check_demand_run(check *self, const graph_ends *ends) {
  STATUS_RETURN_IF_ERROR(begin(self));
  STATUS_RETURN_IF_ERROR(demand_run(self, ends, DEMAND_ANY_DEVICE, "the run"));
  return keep_run(self, ends);
}

TF_Code check_find_demands(check *self, const char *signature) {
  STATUS_RETURN_IF_ERROR(begin(self));
  demander runs = {self, NULL};
  TF_Code code = demand_startup(&runs);
  if (code == TF_OK) code = demand_serving(&runs, signature);
  HASH_CLEAR(hh, runs.names);
  return code == TF_OK ? excuse_host_constants(self) : code;
}
