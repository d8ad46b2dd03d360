#include "graph/api/copy.h"

#include "graph/constant.h"
#include "graph/import/colocation.h"
#include "graph/import/inline.h"
#include "graph/shapes/shapes.h"
#include "graph/sort.h"

typedef struct copier {
  const TF_Graph *source;
  graph *into;
  node_list *copies;
  /* Only for COPY_IMPORTED: what each of the source's signatures has become, by its index. */
  const graph_signature **signatures;
  TF_Status *status;
} copier;

/* Nodes */

/* An op that was merely known when the node was added is now the program's own. */
static TF_Code follow_new_definition(graph *into, graph_node *node, TF_Status *status) {
  attr_set attrs;
  attr_set_init(&attrs);
  graph_node *fresh;
  TF_Code code = graph_node_attrs(node, &attrs, status);
  if (code == TF_OK) code = graph_new_op(into, node->signature->op, &attrs, &fresh, NULL);
  if (code == TF_OK && api_signatures_agree(node->signature, fresh->signature))
    node->signature = fresh->signature;
  attr_set_destroy(&attrs);
  return code == TF_RESOURCE_EXHAUSTED ? status_no_memory(status) : TF_OK;
}

/* A Const's value is empty among its operation's attributes, so no weights are written. */
static TF_Code import_signature(copier *self, const graph_node *original,
                                const graph_signature **out) {
  const graph_signature **known = &self->signatures[original->signature->index];
  bool is_shared = !original->operation->attrs;
  if (is_shared && (*out = *known)) return TF_OK;
  text bytes = {0};
  node_fields fields;
  TF_Code code = graph_write_node_def(&bytes, original->signature->op,
                                      api_attrs(original->operation), self->status);
  if (code == TF_OK)
    code = graph_signature_of(self->into, wire_of_text(&bytes), NULL, out, &fields, self->status);
  if (code == TF_OK && is_shared) *known = *out;
  text_destroy(&bytes);
  return code;
}

static TF_Code import_node(copier *self, const graph_node *original, graph_node **out) {
  graph *into = self->into;
  const graph_signature *signature;
  STATUS_RETURN_IF_ERROR(import_signature(self, original, &signature));
  const char *name = arena_string(&into->names, original->name, strlen(original->name));
  if (!name) return status_no_memory(self->status);
  STATUS_RETURN_IF_ERROR(
      graph_new_node(into, name, signature, &into->outermost, out, self->status));
  (*out)->wire = original->wire;
  (*out)->position = original->id;
  (*out)->has_colocation = original->has_colocation;
  (*out)->has_weights = original->has_weights && graph_output_count(*out);
  return TF_OK;
}

static TF_Code copy_shapes(copier *self, const graph_node *original, graph_node *node) {
  for (int i = 0; i < graph_output_count(node) && i < graph_output_count(original); i++) {
    node->outputs[i].shape = original->outputs[i].shape;
    if (!self->signatures) continue;
    proto_reader handle = graph_handle_of(&self->source->graph, &original->outputs[i]);
    STATUS_RETURN_IF_ERROR(graph_set_handle(self->into, &node->outputs[i], handle, self->status));
  }
  return TF_OK;
}

static TF_Code copy_node(copier *self, const graph_node *original) {
  TF_Status *status = self->status;
  graph_node *node;
  STATUS_RETURN_IF_ERROR(self->signatures ? import_node(self, original, &node)
                                          : graph_copy_node(self->into, original, &node, status));
  STATUS_RETURN_IF_ERROR(node_list_add(self->copies, node, status));
  node->scope = &self->into->outermost;
  STATUS_RETURN_IF_ERROR(copy_shapes(self, original, node));
  if (node->has_weights)
    STATUS_RETURN_IF_ERROR(graph_set_constant(node->outputs, original->outputs->constant, status));
  if (node->signature->entry && node->signature->entry->is_replaced)
    STATUS_RETURN_IF_ERROR(follow_new_definition(self->into, node, status));
  const char *device = original->operation->device;
  TF_Code code =
      device[0] ? device_name_parse(&self->into->requests, device, &node->request, status) : TF_OK;
  if (code != TF_OK) status_prefix(status, "node %s: ", QUOTED(node->name));
  return code;
}

/* Edges */

static TF_Code copy_edges(copier *self, const graph_node *original) {
  graph_node *node = self->copies->items[original->id];
  STATUS_RETURN_IF_ERROR(graph_make_edges(self->into, node, original->input_count,
                                          original->control_count, self->status));
  for (uint32_t i = 0; i < node->input_count; i++)
    STATUS_RETURN_IF_ERROR(
        api_copy_of_value(self->copies, original->inputs[i], &node->inputs[i], self->status));
  for (uint32_t i = 0; i < node->control_count; i++)
    graph_controls(node)[i] = self->copies->items[graph_controls(original)[i]->id];
  return self->signatures ? graph_check_node(self->into, node, self->status) : TF_OK;
}

TF_Code api_copy_of_value(const node_list *copies, const graph_value *original, graph_value **out,
                          TF_Status *status) {
  graph_node *node = copies->items[original->node->id];
  int index = node->signature->defect ? 0 : graph_value_index(original);
  if (index >= graph_output_count(node))
    return status_invalid(status, "output %d of node %s is read, but in this registry %s has %d",
                          index, QUOTED(node->name), node->signature->op, graph_output_count(node));
  *out = &node->outputs[index];
  return TF_OK;
}

static graph_node *find_copy(void *owner, proto_reader name) {
  const copier *self = owner;
  const TF_Operation *found = api_find(self->source, name);
  return found ? self->copies->items[found->node->id] : NULL;
}

/* The whole */

static TF_Code copy_all(copier *self) {
  const node_list *nodes = &self->source->graph.nodes;
  for (size_t id = 0; id < nodes->count; id++)
    STATUS_RETURN_IF_ERROR(copy_node(self, nodes->items[id]));
  for (size_t id = 0; id < nodes->count; id++)
    STATUS_RETURN_IF_ERROR(copy_edges(self, nodes->items[id]));
  return colocation_note(self->into, self->copies, (node_finder){find_copy, self}, self->status);
}

TF_Code api_copy_nodes(TF_Graph *source, graph *into, copy_kind kind, node_list *copies,
                       TF_Status *status) {
  const graph *from = &source->graph;
  STATUS_RETURN_IF_ERROR(api_take_error(source, status));
  copier self = {source, into, copies, .status = status};
  into->producer_version = from->producer_version;
  if (kind == COPY_AS_IS)
    into->signatures.count = from->signatures.count;
  else if (!(self.signatures =
                 (const graph_signature **)mem_zeroed(from->signatures.count, sizeof(void *))))
    return status_no_memory(status);
  TF_Code code = copy_all(&self);
  mem_free((void *)self.signatures);
  return code;
}

/* A user may have changed edges, so the order of adding need not be a sorted one. */
TF_Code api_append_copies(graph *into, const node_list *copies, TF_Status *status) {
  graph_sorter sorter = {0};
  TF_Code code = TF_OK;
  for (size_t i = 0; i < copies->count && code == TF_OK; i++)
    code = graph_sort_from(&sorter, copies->items[i], status);
  if (code == TF_OK) code = graph_append_inlined(into, &sorter.sorted, INLINE_WITH_BODIES, status);
  graph_sorter_destroy(&sorter);
  return code;
}

/* After a failure, some copies may not be among the graph's nodes. */
void api_forget_copies(node_list *copies) {
  for (size_t i = 0; i < copies->count; i++) {
    graph_node *node = copies->items[i];
    if (!node->has_weights) continue;
    TF_DeleteTensor(node->outputs->constant);
    node->outputs->constant = NULL;
  }
  mem_free((void *)copies->items);
}
