/* TF_GraphImportGraphDef: the importer, with the options that tie new nodes to a graph's own. */
#include "graph/api/import.h"

#include "graph/import/colocation.h"
#include "proto/model.pb-c.h"
#include "proto/text_wire.h"

/* Which nodes to take, and their inputs */

static input_mapping map_input(void *owner, input_name name) {
  int index = name.is_control ? API_CONTROL : name.index == INPUT_NO_INDEX ? 0 : name.index;
  import_ref *mapping = import_find_mapping(owner, name.node, index);
  if (!mapping) return (input_mapping){0};
  mapping->was_used = true;
  return name.is_control ? (input_mapping){.control = mapping->target.oper->node}
                         : (input_mapping){.value = api_value_of(mapping->target)};
}

static TF_Code take_returned(api_import *self, const import_refs *returned) {
  for (size_t i = 0; i < returned->count; i++) {
    const import_ref *ref = &returned->items[i];
    if (ref->index != API_CONTROL && import_find_mapping(self, ref->name, ref->index)) continue;
    graph_node *node = importer_find(&self->importer, ref->name);
    if (node) STATUS_RETURN_IF_ERROR(importer_add(&self->importer, node, self->status));
  }
  return TF_OK;
}

static TF_Code take_nodes(api_import *self) {
  if (self->options->prunes) {
    STATUS_RETURN_IF_ERROR(take_returned(self, &self->options->outputs));
    return take_returned(self, &self->options->operations);
  }
  const node_list *nodes = &self->importer.nodes;
  for (size_t i = 0; i < nodes->count; i++)
    STATUS_RETURN_IF_ERROR(importer_add(&self->importer, nodes->items[i], self->status));
  return TF_OK;
}

/* A node that reads an imported one shares that one's dependencies. This comes before any of them
 * is an operation. */
static TF_Code add_dependencies(api_import *self, graph_node *node) {
  const import_refs *dependencies = &self->options->dependencies;
  for (uint32_t i = 0; i < graph_edge_count(node); i++)
    if (!graph_source(node, i)->operation) return TF_OK;
  graph_node **controls = arena_alloc(&self->scratch, dependencies->count * sizeof(void *));
  if (!controls) return status_no_memory(self->status);
  for (size_t i = 0; i < dependencies->count; i++)
    controls[i] = dependencies->items[i].target.oper->node;
  return graph_add_controls(&self->graph->graph, node, controls, dependencies->count, self->status);
}

/* Making them operations */

/* Writes "_class" with the new names of the nodes in it. */
static void write_colocation(const api_import *self, const graph_node *node, text *out) {
  size_t attr = text_wire_open(out, WIRE_NODE_ATTR);
  text_wire_add_string(out, WIRE_KEY, "_class");
  size_t value = text_wire_open(out, WIRE_VALUE), items = text_wire_open(out, WIRE_ATTR_LIST);
  for (proto_reader list = colocation_list(node), name;
       wire_next(&list, WIRE_ATTR_STRING, &name);) {
    size_t item = text_wire_open(out, WIRE_ATTR_STRING);
    if (wire_take(&name, COLOCATION_PREFIX)) {
      const graph_node *other = importer_find(&self->importer, name);
      text_add(out, COLOCATION_PREFIX);
      if (other)
        name = self->names[other->position];
      else
        text_add_bytes(out, self->prefix.data, self->prefix.length);
    }
    text_add_bytes(out, name.at, wire_length(name));
    text_wire_close(out, item);
  }
  text_wire_close(out, items);
  text_wire_close(out, value);
  text_wire_close(out, attr);
}

/* A prefix also goes before the names of loops, so that two imports of one model stay apart. */
static TF_Code prefix_frame(api_import *self, graph_node *enter) {
  const attr_value *old = attr_set_lookup(&enter->signature->attrs, "frame_name");
  if (!old || old->kind != ATTR_STRING || enter->signature->defect) return TF_OK;
  text name = {0};
  attr_value value;
  attr_set attrs;
  attr_set_init(&attrs);
  graph_node *renamed;
  TF_Code code;
  text_add_bytes(&name, self->prefix.data, self->prefix.length);
  text_add_bytes(&name, attr_bytes(*old), attr_length(*old));
  STATUS_TRY(name.failed
                 ? status_no_memory(self->status)
                 : attr_make_bytes(&value, ATTR_STRING, name.data, name.length, self->status));
  STATUS_TRY(attr_set_add_named(&attrs, "frame_name", value, self->status));
  STATUS_TRY(attr_set_merge(&attrs, &enter->signature->attrs, self->status));
  STATUS_TRY(
      graph_new_op(&self->graph->graph, enter->signature->op, &attrs, &renamed, self->status));
  if (renamed->signature->is_abridged == enter->signature->is_abridged)
    enter->signature = renamed->signature;
done:
  attr_set_destroy(&attrs);
  text_destroy(&name);
  return code;
}

static TF_Code reserve_weights(const node_list *nodes, api_addition *addition, TF_Status *status) {
  enum { SMALLEST_SLAB = 4 << 20 };
  size_t size = 0;
  for (size_t i = 0; i < nodes->count; i++)
    if (graph_has_trait(nodes->items[i], OP_IS_CONSTANT))
      size += wire_length(nodes->items[i]->wire) + MEM_ALIGNMENT;
  if (size < SMALLEST_SLAB) return TF_OK;
  return (addition->slab = storage_new(size)) ? TF_OK : status_no_memory(status);
}

static TF_Code add_operations(api_import *self) {
  const node_list *nodes = &self->importer.sorter.sorted;
  text colocation = {0};
  api_addition addition = {.colocation = &colocation};
  TF_Code code = reserve_weights(nodes, &addition, self->status);
  for (size_t i = 0; i < nodes->count && code == TF_OK; i++) {
    graph_node *node = nodes->items[i];
    text_clear(&colocation);
    if (node->has_colocation && !self->options->prunes) write_colocation(self, node, &colocation);
    addition.name = self->names[node->position];
    addition.device = wire_get(node->wire, WIRE_NODE_DEVICE);
    if (wire_length(addition.device) == 0)
      addition.device = wire_of_string(self->options->default_device);
    if (node->signature->v1 == V1_ENTER && self->prefix.length) code = prefix_frame(self, node);
    if (code == TF_OK) code = api_add(self->graph, node, &addition, self->status);
    if (code != TF_OK) status_prefix(self->status, "node %s: ", QUOTED(node->name));
  }
  if (addition.slab) storage_release(addition.slab);
  text_destroy(&colocation);
  return code;
}

/* The whole */

static TF_Code import_nodes(api_import *self, proto_reader graph_def) {
  const node_list *sorted = &self->importer.sorter.sorted;
  STATUS_RETURN_IF_ERROR(importer_read(&self->importer, graph_def, self->status));
  STATUS_RETURN_IF_ERROR(import_name_nodes(self));
  STATUS_RETURN_IF_ERROR(take_nodes(self));
  for (size_t i = 0; self->options->dependencies.count && i < sorted->count; i++)
    STATUS_RETURN_IF_ERROR(add_dependencies(self, sorted->items[i]));
  return add_operations(self);
}

static TF_Code import_all(api_import *self, proto_reader graph_def,
                          TF_ImportGraphDefResults *results) {
  TF_Graph *owner = self->graph;
  graph *into = &owner->graph;
  graph_versions versions;
  STATUS_RETURN_IF_ERROR(api_take_error(owner, self->status));
  STATUS_RETURN_IF_ERROR(import_read_versions(graph_def, &versions, self->status));
  STATUS_RETURN_IF_ERROR(import_prepare_mappings(self));
  for (proto_reader rest = graph_def, library; wire_next(&rest, WIRE_GRAPH_LIBRARY, &library);)
    STATUS_RETURN_IF_ERROR(library_import(owner, library, self->status));
  /* The nodes are read as of their own version, and the graph then has the older of the two. */
  int earlier = into->producer_version;
  into->producer_version = versions.producer;
  STATUS_RETURN_IF_ERROR(import_nodes(self, graph_def));
  STATUS_RETURN_IF_ERROR(import_fill_results(self, results));
  if (earlier < versions.producer) into->producer_version = earlier;
  if (versions.min_consumer > owner->min_consumer_version)
    owner->min_consumer_version = versions.min_consumer;
  for (size_t i = 0; i < self->importer.nodes.count; i++) {
    graph_node *node = self->importer.nodes.items[i];
    if (node->operation) node->name = node->operation->hh.key;
  }
  /* Those of the nodes that were left out may have defects, which a later op or function mends. */
  if (self->options->prunes) graph_signatures_forget(&into->signatures);
  return TF_OK;
}

static TF_Code import(TF_Graph *owner, const TF_Buffer *graph_def,
                      const TF_ImportGraphDefOptions *options, TF_ImportGraphDefResults *results,
                      TF_Status *status) {
  if (options->error.code != TF_OK) return status_copy(status, &options->error);
  STATUS_RETURN_IF_ERROR(
      api_check_message("the GraphDef", graph_def->data, graph_def->length, status));
  proto_reader wire = wire_of(graph_def->length ? graph_def->data : "", graph_def->length);
  TF_Code code =
      options->is_of_saved_model ? TF_OK : proto_validate(&pb__graph_def__descriptor, wire, status);
  if (code != TF_OK) {
    status_prefix(status, "cannot read a serialized GraphDef: ");
    return code;
  }
  api_import self = {.graph = owner, .options = options, .status = status};
  self.importer =
      (importer){.graph = &owner->graph,
                 .scope = &owner->graph.outermost,
                 .leaves_devices_unread = true,
                 .validates_colocation = options->validates_colocation && !options->prunes,
                 .map_input = options->mappings.count ? map_input : NULL,
                 .owner = &self};
  graph_mark mark = api_begin(owner);
  owner->trusts_declared_calls = options->is_of_saved_model;
  code = import_all(&self, wire, results);
  owner->trusts_declared_calls = false;
  code = api_commit(owner, &mark, code);
  importer_destroy(&self.importer);
  text_destroy(&self.prefix);
  arena_destroy(&self.scratch);
  return code;
}

TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(TF_Graph *graph,
                                                            const TF_Buffer *graph_def,
                                                            const TF_ImportGraphDefOptions *options,
                                                            TF_Status *status) {
  if (!status_require(graph && graph_def && options, "the graph, the GraphDef or the options",
                      status))
    return NULL;
  TF_ImportGraphDefResults *results = mem_zeroed(1, sizeof *results);
  TF_Code code =
      results ? import(graph, graph_def, options, results, status) : status_no_memory(status);
  if (code == TF_OK) return results;
  TF_DeleteImportGraphDefResults(results);
  return NULL;
}

void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph *graph, const TF_Buffer *graph_def,
                                             const TF_ImportGraphDefOptions *options,
                                             TF_Output *return_outputs, int num_return_outputs,
                                             TF_Status *status) {
  int wanted = TF_ImportGraphDefOptionsNumReturnOutputs(options);
  if (num_return_outputs != wanted) {
    status_format(status, TF_INVALID_ARGUMENT,
                  "the options ask for %d outputs, but there is room for %d", wanted,
                  num_return_outputs);
    return;
  }
  if (!status_require(return_outputs || wanted == 0, "the array of outputs", status)) return;
  TF_ImportGraphDefResults *results =
      TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
  for (int i = 0; results && i < wanted; i++) return_outputs[i] = results->outputs[i];
  TF_DeleteImportGraphDefResults(results);
}

void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                            const TF_ImportGraphDefOptions *options, TF_Status *status) {
  TF_DeleteImportGraphDefResults(
      TF_GraphImportGraphDefWithResults(graph, graph_def, options, status));
}
