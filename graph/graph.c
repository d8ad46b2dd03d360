#include "graph/graph.h"

#include "graph/constant.h"
#include "graph/shapes/shapes.h"
#include "proto/tensor.h"
#include "runtime/eager/inputs.h"

void graph_init(graph *self, opyard_registry *registry) {
  *self = (graph){.registry = registry, .last_scope = &self->outermost, .scope_count = 1};
  self->outermost = (graph_scope){.body = &self->outermost, .request = &device_name_any};
}

graph_mark graph_mark_of(const graph *self) {
  return (graph_mark){.node_count = self->nodes.count,
                      .value_count = self->value_count,
                      .created_nodes = self->created_nodes,
                      .created_values = self->created_values,
                      .created_edges = self->created_edges,
                      .function_count = HASH_COUNT(self->library.functions),
                      .gradient_count = HASH_COUNT(self->library.gradients),
                      .handle_count = graph_handle_count(self),
                      .newest_signature = self->signatures.newest,
                      .producer_version = self->producer_version,
                      .request_count = self->requests.count,
                      .memory = self->memory,
                      .names = self->names};
}

void graph_roll_back(graph *self, const graph_mark *mark) {
  while (self->nodes.count > mark->node_count) {
    graph_node *node = self->nodes.items[--self->nodes.count];
    for (int i = 0; i < graph_output_count(node); i++) TF_DeleteTensor(node->outputs[i].constant);
  }
  graph_handles_truncate(self, mark->handle_count);
  graph_signatures_truncate(&self->signatures, mark->newest_signature);
  graph_library_truncate(&self->library, mark->function_count, mark->gradient_count);
  self->value_count = mark->value_count;
  self->created_nodes = mark->created_nodes;
  self->created_values = mark->created_values;
  self->created_edges = mark->created_edges;
  self->producer_version = mark->producer_version;
  intern_refs_truncate(&self->requests, mark->request_count);
  arena_rewind(&self->memory, &mark->memory);
  arena_rewind(&self->names, &mark->names);
}

void graph_destroy(graph *self) {
  graph_roll_back(self, &(graph_mark){0});
  text_destroy(&self->signatures.key);
  mem_free((void *)self->nodes.items);
  mem_free(self->colocations);
}

/* Adding nodes */

static TF_Code refuse_size(const char *what, int limit, TF_Status *status) {
  return status_set(status, TF_RESOURCE_EXHAUSTED, "the graph has more %s than the limit of %d",
                    what, limit);
}

TF_Code graph_new_node(graph *self, const char *name, const graph_signature *signature,
                       graph_scope *scope, graph_node **out, TF_Status *status) {
  size_t count = (size_t)signature->outputs.count;
  if (++self->created_nodes > GRAPH_MAX_NODES) return refuse_size("nodes", GRAPH_MAX_NODES, status);
  if ((self->created_values += count) > GRAPH_MAX_EDGES)
    return refuse_size("outputs", GRAPH_MAX_EDGES, status);
  graph_node *node = *out = arena_alloc(&self->memory, sizeof *node + count * sizeof(graph_value));
  if (!node) return status_no_memory(status);
  /* Without edges, `inputs` is still an address that graph_controls can add 0 to. */
  *node = (graph_node){.name = name,
                       .signature = signature,
                       .scope = scope,
                       .request = &device_name_any,
                       .inputs = (graph_value **)(void *)node->outputs};
  for (size_t i = 0; i < count; i++)
    node->outputs[i] = (graph_value){.node = node,
                                     .shape = SHAPE_OF_UNKNOWN_RANK,
                                     .dtype = graph_side_slot(&signature->outputs, (int)i).dtype};
  return TF_OK;
}

TF_Code graph_new_op(graph *self, const char *op, const attr_set *attrs, graph_node **out,
                     TF_Status *status) {
  text bytes = {0};
  const graph_signature *signature;
  node_fields fields;
  TF_Code code;
  STATUS_TRY(graph_write_node_def(&bytes, op, attrs, status));
  STATUS_TRY(graph_signature_of(self, wire_of_text(&bytes), NULL, &signature, &fields, status));
  if (signature->defect)
    STATUS_TRY(graph_report_defect(self, signature, signature->defect, status));
  STATUS_TRY(graph_new_node(self, NULL, signature, &self->outermost, out, status));
  if (!signature->is_abridged) goto done;
  const char *kept = arena_string(&self->memory, bytes.data, bytes.length);
  if (!kept) STATUS_TRY(status_no_memory(status));
  (*out)->wire = wire_of(kept, bytes.length);
done:
  text_destroy(&bytes);
  return code;
}

TF_Code graph_copy_node(graph *self, const graph_node *original, graph_node **out,
                        TF_Status *status) {
  STATUS_RETURN_IF_ERROR(
      graph_new_node(self, original->name, original->signature, original->scope, out, status));
  graph_node *node = *out;
  node->request = original->request;
  node->wire = original->wire;
  node->position = original->position;
  node->has_colocation = original->has_colocation;
  node->has_weights = original->has_weights;
  node->where = original->where;
  node->defect = original->defect;
  for (int i = 0; i < graph_output_count(node); i++) {
    node->outputs[i].device = original->outputs[i].device;
    node->outputs[i].is_on_host = original->outputs[i].is_on_host;
  }
  return TF_OK;
}

TF_Code graph_make_edges(graph *self, graph_node *node, size_t inputs, size_t controls,
                         TF_Status *status) {
  size_t count = inputs + controls;
  if ((self->created_edges += count) > GRAPH_MAX_EDGES)
    return refuse_size("edges", GRAPH_MAX_EDGES, status);
  graph_value **edges = count ? arena_alloc(&self->memory, count * sizeof(void *)) : node->inputs;
  if (!edges) return status_no_memory(status);
  node->inputs = edges;
  node->input_count = (uint32_t)inputs;
  node->control_count = (uint32_t)controls;
  return TF_OK;
}

TF_Code graph_add_controls(graph *self, graph_node *node, graph_node *const *controls, size_t count,
                           TF_Status *status) {
  if (count == 0) return TF_OK;
  const void *edges = (const void *)node->inputs;
  size_t earlier = node->control_count;
  self->created_edges -= graph_edge_count(node);
  STATUS_RETURN_IF_ERROR(graph_make_edges(self, node, node->input_count, earlier + count, status));
  memcpy((void *)node->inputs, edges, (node->input_count + earlier) * sizeof(void *));
  memcpy((void *)(graph_controls(node) + earlier), (const void *)controls, count * sizeof(void *));
  return TF_OK;
}

TF_Code node_list_add(node_list *list, graph_node *node, TF_Status *status) {
  if (list->count == list->capacity) {
    graph_node **items = mem_grow((void *)list->items, list->count, &list->capacity, sizeof node);
    if (!items) return status_no_memory(status);
    list->items = items;
  }
  list->items[list->count++] = node;
  return TF_OK;
}

TF_Code graph_append(graph *self, graph_node *node, TF_Status *status) {
  node->id = (uint32_t)self->nodes.count;
  node->first_value = (uint32_t)self->value_count;
  node->is_sorted = true;
  STATUS_RETURN_IF_ERROR(node_list_add(&self->nodes, node, status));
  self->value_count += (size_t)graph_output_count(node);
  return TF_OK;
}

TF_Code graph_add_argument(graph *self, const char *name, TF_DataType dtype, graph_scope *scope,
                           graph_value **out, TF_Status *status) {
  graph_node *node;
  STATUS_RETURN_IF_ERROR(
      graph_new_node(self, name, &graph_argument_signature, scope, &node, status));
  *out = node->outputs;
  node->outputs->dtype = graph_base_type(dtype);
  return graph_append(self, node, status);
}

graph_scope *graph_add_scope(graph *self, graph_instance *instance, graph_node *caller) {
  graph_scope *scope = arena_alloc(&self->memory, sizeof *scope);
  if (!scope) return NULL;
  *scope = (graph_scope){
      .instance = instance, .caller = caller, .body = scope, .index = self->scope_count++};
  return self->last_scope = self->last_scope->next = scope;
}

/* Checking nodes */

TF_Code graph_check_input(const graph_signature *signature, int index, const graph_value *given,
                          TF_Status *status) {
  TF_DataType wanted = graph_side_slot(&signature->inputs, index).dtype;
  if (wanted == given->dtype || wanted == graph_base_type(given->dtype) ||
      given->node->signature->defect)
    return TF_OK;
  text *message = status_begin(status, TF_INVALID_ARGUMENT);
  text_format(message, "input %d of ", index);
  text_add_name(message, signature->op);
  text_add(message, " must be ");
  dtype_describe(message, wanted);
  text_add(message, ", but is ");
  dtype_describe(message, given->dtype);
  if (graph_base_type(wanted) == given->dtype)
    text_add(message, ". Only a variable gives a reference, and freezing makes it a constant");
  return TF_INVALID_ARGUMENT;
}

static TF_Code check_against_op(const graph *self, const graph_node *node, TF_Status *status) {
  const graph_signature *signature = node->signature;
  const op_def *def = signature->def;
  if (def->deprecation && self->producer_version >= def->deprecated_version)
    return status_set(status, TF_UNIMPLEMENTED,
                      "%s was removed in GraphDef version %d, and this graph is of version %d",
                      def->name, def->deprecated_version, self->producer_version);
  if (signature->inputs.count != (int)node->input_count)
    return inputs_check_count(def, signature->inputs.count, (int)node->input_count, status);
  for (uint32_t i = 0; i < node->input_count; i++)
    STATUS_RETURN_IF_ERROR(graph_check_input(signature, (int)i, node->inputs[i], status));
  return TF_OK;
}

TF_Code graph_check_node(graph *self, graph_node *node, TF_Status *status) {
  if (graph_defect_of(node)) return TF_OK;
  TF_Status failure = {0};
  if (check_against_op(self, node, &failure) != TF_OK) {
    bool lists_none = node->input_count == 0 && failure.code == TF_INVALID_ARGUMENT;
    return graph_new_defect(self, lists_none ? DEFECT_NO_INPUTS : DEFECT_INVALID, &failure,
                            &node->defect, status);
  }
  if (graph_has_trait(node, OP_IS_CONSTANT) && graph_check_constant(node, &failure) != TF_OK)
    return graph_new_defect(self, DEFECT_FAILS_TO_RUN, &failure, &node->defect, status);
  return TF_OK;
}

/* Attributes */

TF_Code graph_node_attrs(const graph_node *node, attr_set *out, TF_Status *status) {
  if (node->has_weights) {
    attr_value value;
    interned name = intern("value");
    if (!name) return status_no_memory(status);
    STATUS_RETURN_IF_ERROR(proto_tensor_to_attr(node->outputs->constant, &value, status));
    STATUS_RETURN_IF_ERROR(attr_set_add(out, name, value, status));
  }
  const graph_instance *instance = node->scope->instance;
  if (node->signature->is_abridged)
    STATUS_RETURN_IF_ERROR(
        graph_decode_attrs(node->wire, instance ? &instance->signature.attrs : NULL, out, status));
  return attr_set_merge(out, &node->signature->attrs, status);
}
