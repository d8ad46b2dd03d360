#include "graph/import/importer.h"

#include "graph/import/colocation.h"
#include "graph/name_table.h"
#include "proto/model.pb-c.h"

TF_Code import_read_versions(proto_reader graph_def, graph_versions *out, TF_Status *status) {
  TF_Code code;
  arena scratch = {0};
  Pb__VersionDef *versions;
  proto_reader wire = wire_get(graph_def, WIRE_GRAPH_VERSIONS);
  STATUS_TRY(proto_decode(&pb__version_def__descriptor, wire.at, wire_length(wire), &scratch,
                          &versions, status));
  *out = (graph_versions){versions->producer, versions->min_consumer};
  bool is_refused = versions->producer < 0 || versions->min_consumer > GRAPH_VERSION;
  for (size_t i = 0; i < versions->n_bad_consumers; i++)
    is_refused |= versions->bad_consumers[i] == GRAPH_VERSION;
  if (is_refused)
    code = status_invalid(status,
                          "the GraphDef, of version %d and with a min_consumer of %d, does not "
                          "allow a reader of version %d",
                          versions->producer, versions->min_consumer, GRAPH_VERSION);
done:
  arena_destroy(&scratch);
  return code;
}

/* Names */

TF_Code import_check_name(proto_reader name, TF_Status *status) {
  bool is_first = true, is_valid = wire_length(name) <= GRAPH_LONGEST_NAME;
  for (const char *at = wire_chars(name); is_valid && at < (const char *)name.end;
       is_first = *at++ == '>') {
    if (text_is_word_byte(*at))
      is_valid = *at != '_' || !is_first;
    else
      is_valid = *at == '.' || (!is_first && (*at == '/' || *at == '-' || *at == '>'));
  }
  if (is_valid && !is_first) return TF_OK;
  return status_invalid(status,
                        "a name is made of up to %d letters, digits and . _ - / >, starting with a "
                        "letter, digit or dot",
                        GRAPH_LONGEST_NAME);
}

struct name_slot {
  uint32_t hash;
  uint32_t value; /* 0 if free; 1 + a node's position, or NAME_ARGUMENT + an argument */
};

#define NAME_ARGUMENT (UINT32_C(1) << 31)

static const graph_side *arguments_of(const importer *self) {
  static const graph_side none;
  return self->scope->instance ? &self->scope->instance->signature.inputs : &none;
}

static const char *name_of(const importer *self, uint32_t value) {
  if (value & NAME_ARGUMENT) return arguments_of(self)->args[value - NAME_ARGUMENT].name;
  return self->nodes.items[value - 1]->name;
}

/* The slot that has the name, or the free one that it would take. */
static struct name_slot *find_slot(const importer *self, proto_reader name, uint32_t hash) {
  for (size_t i = hash;; i++) {
    struct name_slot *slot = &self->names[i & self->name_mask];
    if (!slot->value || (slot->hash == hash && wire_spells(name, name_of(self, slot->value))))
      return slot;
  }
}

static uint32_t hash_name(proto_reader name) {
  return (uint32_t)hash_bytes(wire_chars(name), wire_length(name));
}

static uint32_t find_name(const importer *self, proto_reader name) {
  return find_slot(self, name, hash_name(name))->value;
}

graph_node *importer_find(const importer *self, proto_reader name) {
  uint32_t found = find_name(self, name);
  return found && !(found & NAME_ARGUMENT) ? self->nodes.items[found - 1] : NULL;
}

static TF_Code add_name(importer *self, proto_reader name, uint32_t value, TF_Status *status) {
  uint32_t hash = hash_name(name);
  struct name_slot *slot = find_slot(self, name, hash);
  if (slot->value) return status_invalid(status, "two nodes are named %s", WIRE_QUOTED(name));
  *slot = (struct name_slot){hash, value};
  return TF_OK;
}

/* A large table is not in the cache, and waiting for it would be a quarter of an import's time. So
 * a loop over the nodes asks for the slot of one that it will soon come to. That also serves the
 * nodes that read it, which mostly follow close behind. GCC would drop a call to this as having no
 * effect. */
static ALWAYS_INLINE void prefetch_ahead_of(const importer *self, size_t position) {
  enum { DISTANCE = 8, LEAST_UNCACHED = 1 << 14 };
  if (self->name_mask < LEAST_UNCACHED || position + DISTANCE >= self->nodes.count) return;
  proto_reader name = wire_of_string(self->nodes.items[position + DISTANCE]->name);
  __builtin_prefetch(&self->names[hash_name(name) & self->name_mask]);
}

static TF_Code index_names(importer *self, TF_Status *status) {
  const graph_side *arguments = arguments_of(self);
  size_t capacity = 8;
  while (capacity < (self->nodes.count + (size_t)arguments->arg_count) * 3 / 2) capacity *= 2;
  self->name_mask = capacity - 1;
  if (!(self->names = mem_zeroed(capacity, sizeof *self->names))) return status_no_memory(status);
  for (uint32_t i = 0; i < (uint32_t)arguments->arg_count; i++)
    STATUS_RETURN_IF_ERROR(
        add_name(self, wire_of_string(arguments->args[i].name), NAME_ARGUMENT + i, status));
  for (uint32_t i = 0; i < self->nodes.count; i++) {
    prefetch_ahead_of(self, i);
    STATUS_RETURN_IF_ERROR(
        add_name(self, wire_of_string(self->nodes.items[i]->name), i + 1, status));
  }
  return TF_OK;
}

/* Nodes */

static TF_Code read_request(importer *self, proto_reader spelling, graph_node *node,
                            TF_Status *status) {
  if (wire_length(spelling) == 0 || self->leaves_devices_unread) return TF_OK;
  text_clear(&self->spelling);
  text_add_bytes(&self->spelling, spelling.at, wire_length(spelling));
  if (self->spelling.failed) return status_no_memory(status);
  return device_name_parse(&self->graph->requests, self->spelling.data, &node->request, status);
}

static TF_Code read_node(importer *self, proto_reader wire, TF_Status *status) {
  const graph_instance *function = self->scope->instance;
  const graph_signature *signature;
  node_fields fields;
  STATUS_RETURN_IF_ERROR(graph_signature_of(self->graph, wire,
                                            function ? &function->signature.attrs : NULL,
                                            &signature, &fields, status));
  if (wire_length(fields.name) == 0) return status_invalid(status, "it has no name");
  const char *name =
      arena_string(&self->graph->names, wire_chars(fields.name), wire_length(fields.name));
  if (!name) return status_no_memory(status);
  graph_node *node;
  STATUS_RETURN_IF_ERROR(graph_new_node(self->graph, name, signature, self->scope, &node, status));
  node->wire = wire;
  node->position = (uint32_t)self->nodes.count;
  node->has_colocation = fields.has_colocation;
  node->has_declared_shapes = fields.has_declared_shapes;
  self->nodes.items[self->nodes.count++] = node;
  TF_Status why = {0};
  if (!function && import_check_name(fields.name, &why) != TF_OK)
    STATUS_RETURN_IF_ERROR(
        graph_new_defect(self->graph, DEFECT_INVALID, &why, &node->defect, status));
  return read_request(self, fields.device, node, status);
}

TF_Code importer_read(importer *self, proto_reader source, TF_Status *status) {
  uint32_t field = self->scope->instance ? WIRE_FUNCTION_NODE : WIRE_GRAPH_NODE;
  size_t count = 0;
  for (proto_reader rest = source, wire; wire_next(&rest, field, &wire);)
    if (++count + self->graph->created_nodes > GRAPH_MAX_NODES)
      return status_set(status, TF_RESOURCE_EXHAUSTED,
                        "the graph has more nodes than the limit of %d", GRAPH_MAX_NODES);
  self->nodes = (node_list){mem_alloc(count * sizeof(void *)), 0, count};
  self->sorter.sorted = (node_list){mem_alloc(count * sizeof(void *)), 0, count};
  if (!self->nodes.items || !self->sorter.sorted.items) return status_no_memory(status);
  for (proto_reader wire; wire_next(&source, field, &wire);) {
    size_t number = self->nodes.count + 1;
    TF_Code code = read_node(self, wire, status);
    if (code == TF_OK) continue;
    proto_reader name = wire_get(wire, WIRE_NAME);
    if (wire_length(name))
      status_prefix(status, "node %s: ", WIRE_QUOTED(name));
    else
      status_prefix(status, "node number %zu: ", number);
    return code;
  }
  return index_names(self, status);
}

/* Edges */

static TF_Code add_input(importer *self, graph_value *value, TF_Status *status) {
  if (self->input_count == self->input_capacity) {
    if (self->input_count >= GRAPH_MAX_EDGES)
      return status_set(status, TF_RESOURCE_EXHAUSTED,
                        "the graph has more edges than the limit of %d", GRAPH_MAX_EDGES);
    graph_value **inputs =
        mem_grow((void *)self->inputs, self->input_count, &self->input_capacity, sizeof value);
    if (!inputs) return status_no_memory(status);
    self->inputs = inputs;
  }
  self->inputs[self->input_count++] = value;
  return TF_OK;
}

static TF_Code refuse(proto_reader input, const char *why, TF_Status *status) {
  return status_invalid(status, "its input %s %s", WIRE_QUOTED(input), why);
}

#define NO_SUCH_NODE "names a node that is not there"
#define NO_SUCH_OUTPUT "names an output that the node does not have"

/* The tensors of argument `arg`, or number `index` of them. False if there is no such tensor. */
static bool find_range(const graph_side *side, int arg, int32_t index, int *out_start,
                       int *out_stop) {
  if (arg == side->arg_count) return false;
  *out_start = graph_side_start(side, arg);
  *out_stop = side->ranges[arg].end;
  if (index == INPUT_NO_INDEX) return true;
  if (index >= *out_stop - *out_start) return false;
  *out_start += index;
  *out_stop = *out_start + 1;
  return true;
}

/* Adds the values that an input name stands for: in a function, that may be a list. */
static TF_Code add_named_values(importer *self, proto_reader input, input_name name,
                                TF_Status *status) {
  uint32_t found = name.is_control ? 0 : find_name(self, name.node);
  if (!found) return refuse(input, NO_SUCH_NODE, status);
  int start, stop, arg = 0;
  if (found & NAME_ARGUMENT) {
    if (name.output.at ||
        !find_range(arguments_of(self), (int)(found - NAME_ARGUMENT), name.index, &start, &stop))
      return refuse(input, NO_SUCH_OUTPUT, status);
    for (int i = start; i < stop; i++)
      STATUS_RETURN_IF_ERROR(add_input(self, self->scope->arguments[i], status));
    return TF_OK;
  }
  graph_node *source = self->nodes.items[found - 1];
  const graph_side *outputs = &source->signature->outputs;
  if (self->scope->instance && !name.output.at)
    return refuse(input, "must name the output too, as in 'node:output:0'", status);
  if (source->signature->defect) return add_input(self, source->outputs, status);
  if (!self->scope->instance) {
    int index = name.index == INPUT_NO_INDEX ? 0 : name.index;
    return index < outputs->count ? add_input(self, &source->outputs[index], status)
                                  : refuse(input, NO_SUCH_OUTPUT, status);
  }
  while (arg < outputs->arg_count && !wire_spells(name.output, outputs->args[arg].name)) arg++;
  if (!find_range(outputs, arg, name.index, &start, &stop))
    return refuse(input, NO_SUCH_OUTPUT, status);
  for (int i = start; i < stop; i++)
    STATUS_RETURN_IF_ERROR(add_input(self, &source->outputs[i], status));
  return TF_OK;
}

static TF_Code add_edge(importer *self, proto_reader input, TF_Status *status) {
  input_name name = input_name_parse(input, self->scope->instance);
  input_mapping mapped = self->map_input ? self->map_input(self->owner, name) : (input_mapping){0};
  if (!name.is_control) {
    if (self->controls.count) return refuse(input, "must come before the control inputs", status);
    return mapped.value ? add_input(self, mapped.value, status)
                        : add_named_values(self, input, name, status);
  }
  if (mapped.control) return node_list_add(&self->controls, mapped.control, status);
  uint32_t found = find_name(self, name.node);
  if (!found) return refuse(input, NO_SUCH_NODE, status);
  if (found & NAME_ARGUMENT) return TF_OK; /* which is there from the start */
  return node_list_add(&self->controls, self->nodes.items[found - 1], status);
}

/* Whether it waits for some other node of its scope, and so for all that the scope waits for. */
static bool follows_own_scope(const importer *self) {
  for (size_t i = 0; i < self->input_count; i++) {
    const graph_node *source = self->inputs[i]->node;
    if (source->scope == self->scope && !source->signature->control) return true;
  }
  return false;
}

static TF_Code link_inputs(importer *self, graph_node *node, TF_Status *status) {
  self->input_count = self->controls.count = 0;
  for (proto_reader rest = node->wire, input; wire_next(&rest, WIRE_NODE_INPUT, &input);)
    STATUS_RETURN_IF_ERROR(add_edge(self, input, status));
  if (self->scope->entry && !follows_own_scope(self))
    STATUS_RETURN_IF_ERROR(node_list_add(&self->controls, self->scope->entry, status));
  STATUS_RETURN_IF_ERROR(
      graph_make_edges(self->graph, node, self->input_count, self->controls.count, status));
  for (uint32_t i = 0; i < node->input_count; i++) node->inputs[i] = self->inputs[i];
  for (uint32_t i = 0; i < node->control_count; i++)
    graph_controls(node)[i] = self->controls.items[i];
  return TF_OK;
}

static graph_node *find_node(void *owner, proto_reader name) { return importer_find(owner, name); }

static TF_Code link_node(void *owner, graph_node *node, TF_Status *status) {
  importer *self = owner;
  TF_Code code = link_inputs(self, node, status);
  if (code == TF_OK) code = graph_check_node(self->graph, node, status);
  if (code == TF_OK && node->has_colocation && self->validates_colocation)
    code = colocation_validate(self->graph, node, (node_finder){find_node, self}, status);
  if (code != TF_OK) status_prefix(status, "node %s: ", QUOTED(node->name));
  return code;
}

TF_Code importer_add(importer *self, graph_node *node, TF_Status *status) {
  prefetch_ahead_of(self, node->position);
  self->sorter.reach = link_node;
  self->sorter.owner = self;
  return graph_sort_from(&self->sorter, node, status);
}

/* What a function gives and does */

static TF_Code check_result(const importer *self, int index, TF_Status *status) {
  const graph_value *returned = self->scope->results[index];
  TF_DataType declared = graph_side_slot(&self->scope->instance->signature.outputs, index).dtype;
  if (returned->node->signature->defect ||
      graph_base_type(returned->dtype) == graph_base_type(declared))
    return TF_OK;
  return status_invalid(status, "it is declared as %s, but %s is returned", dtype_name(declared),
                        dtype_name(returned->dtype));
}

static TF_Code link_result(importer *self, int arg, const name_entry *sources, TF_Status *status) {
  graph_scope *scope = self->scope;
  const graph_side *results = &scope->instance->signature.outputs;
  const name_entry *source = name_table_find(sources, wire_of_string(results->args[arg].name));
  if (!source) return status_invalid(status, "nothing is returned for it");
  self->input_count = 0;
  STATUS_RETURN_IF_ERROR(
      add_named_values(self, source->bytes, input_name_parse(source->bytes, true), status));
  bool stands_for_any = self->input_count && self->inputs[0]->node->signature->defect;
  for (int i = graph_side_start(results, arg), k = 0; i < results->ranges[arg].end; i++) {
    if ((size_t)k == self->input_count)
      return status_invalid(status, "too little is returned for it");
    scope->results[i] = self->inputs[k];
    k += !stands_for_any;
    TF_Status why = {0};
    if (scope->defect || check_result(self, i, &why) == TF_OK) continue;
    status_prefix(&why, "function %s: result %s: ", QUOTED(scope->instance->signature.op),
                  QUOTED(results->args[arg].name));
    STATUS_RETURN_IF_ERROR(
        graph_new_defect(self->graph, DEFECT_FAILS_TO_RUN, &why, &scope->defect, status));
  }
  return TF_OK;
}

static TF_Code link_results(importer *self, proto_reader function, TF_Status *status) {
  TF_Code code = TF_OK;
  arena scratch = {0};
  name_entry *sources = NULL;
  const graph_side *results = &self->scope->instance->signature.outputs;
  self->scope->results = arena_alloc(&self->graph->memory, (size_t)results->count * sizeof(void *));
  if (!self->scope->results) return status_no_memory(status);
  for (proto_reader entry; wire_next(&function, WIRE_FUNCTION_RESULT, &entry);) {
    name_entry *source = name_table_enter(&sources, wire_get(entry, WIRE_KEY), &scratch);
    if (!source) STATUS_TRY(status_no_memory(status));
    source->bytes = wire_get(entry, WIRE_VALUE);
  }
  for (int i = 0; i < results->arg_count && code == TF_OK; i++)
    if ((code = link_result(self, i, sources, status)) != TF_OK)
      status_prefix(status, "result %s: ", QUOTED(results->args[i].name));
done:
  HASH_CLEAR(hh, sources);
  arena_destroy(&scratch);
  return code;
}

/* The control results, the stateful nodes, and the calls by a function's name. */
static TF_Code list_effects(importer *self, proto_reader function, TF_Status *status) {
  for (proto_reader entry; wire_next(&function, WIRE_FUNCTION_CONTROL_RESULT, &entry);) {
    graph_node *node = importer_find(self, wire_get(entry, WIRE_VALUE));
    if (node) node->has_effects = true;
  }
  size_t count = 0;
  for (size_t i = 0; i < self->nodes.count; i++) {
    graph_node *node = self->nodes.items[i];
    /* An unknown op may be stateful too. */
    node->has_effects |= graph_is_stateful(node) || !node->signature->entry;
    count += node->has_effects;
  }
  graph_scope *scope = self->scope;
  if (!(scope->effects = arena_alloc(&self->graph->memory, count * sizeof(void *))))
    return status_no_memory(status);
  for (size_t i = 0; i < self->nodes.count; i++)
    if (self->nodes.items[i]->has_effects)
      scope->effects[scope->effect_count++] = self->nodes.items[i];
  return TF_OK;
}

TF_Code importer_add_all(importer *self, TF_Status *status) {
  for (size_t i = 0; i < self->nodes.count; i++)
    STATUS_RETURN_IF_ERROR(importer_add(self, self->nodes.items[i], status));
  STATUS_RETURN_IF_ERROR(
      colocation_note(self->graph, &self->nodes, (node_finder){find_node, self}, status));
  graph_instance *instance = self->scope->instance;
  if (!instance) return TF_OK;
  instance->node_count = (uint32_t)self->nodes.count;
  STATUS_RETURN_IF_ERROR(link_results(self, instance->key.function->wire, status));
  return list_effects(self, instance->key.function->wire, status);
}

void importer_destroy(importer *self) {
  mem_free((void *)self->nodes.items);
  mem_free((void *)self->controls.items);
  mem_free((void *)self->inputs);
  mem_free(self->names);
  graph_sorter_destroy(&self->sorter);
  text_destroy(&self->spelling);
}
