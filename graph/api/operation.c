/* Making a node an operation. A TF_Graph outlives the bytes that it was given, so it copies the
 * part of them that the node's signature does not have. */
#include "graph/api/graph.h"
#include "graph/constant.h"
#include "graph/import/importer.h"
#include "proto/text_wire.h"

/* What an operation has of its own. */
typedef struct own_parts {
  proto_reader wire;  /* a NodeDef of what its signature leaves out, in the graph's memory */
  attr_set *attrs;    /* as in TF_Operation */
  TF_Tensor *weights; /* a Const's value, where `wire` lacks its elements; else NULL */
  bool has_colocation;
} own_parts;

static void destroy_parts(own_parts *parts) {
  if (parts->attrs) attr_set_destroy(parts->attrs);
  TF_DeleteTensor(parts->weights);
}

void api_destroy_operation(TF_Operation *operation) {
  if (operation->attrs) attr_set_destroy(operation->attrs);
}

/* Weights */

static TF_Code allocate_weights(api_addition *addition, const tensor_layout *layout, TF_Tensor *out,
                                TF_Status *status) {
  storage *slab = addition->slab;
  size_t padded = mem_padded(layout->bytes);
  if (!slab || padded > slab->size - addition->slab_used)
    return tensor_init_host(out, layout, status);
  storage *part = storage_span(slab, addition->slab_used, layout->bytes);
  addition->slab_used += padded;
  return part ? tensor_init(out, layout, part, status) : status_no_memory(status);
}

/* Leaves `*out` NULL unless the content is simply the tensor's elements: any other value stays
 * serialized, and is judged when it is used. */
static TF_Code copy_weights(proto_reader tensor, api_addition *addition, TF_Tensor **out,
                            TF_Status *status) {
  constant_header header;
  tensor_layout layout;
  if (constant_read_header(tensor, &header, NULL) != TF_OK ||
      tensor_layout_init(&layout, header.dtype, shape_of(&header.shape), NULL) != TF_OK ||
      dtype_is_boxed(layout.dtype) || layout.dtype == TF_BOOL || layout.bytes == 0 ||
      layout.bytes != wire_length(header.content))
    return TF_OK;
  TF_Tensor *weights = tensor_new(status);
  TF_Code code =
      weights ? allocate_weights(addition, &layout, weights, status) : TF_RESOURCE_EXHAUSTED;
  if ((*out = tensor_finish(weights, code)))
    memcpy(tensor_data(weights), header.content.at, layout.bytes);
  return code;
}

static TF_Code write_constant(text *out, const graph_node *node, api_addition *addition,
                              TF_Tensor **out_weights, TF_Status *status) {
  proto_reader tensor = graph_constant_wire(node);
  STATUS_RETURN_IF_ERROR(copy_weights(tensor, addition, out_weights, status));
  size_t attr = text_wire_open(out, WIRE_NODE_ATTR);
  text_wire_add_string(out, WIRE_KEY, "value");
  size_t value = text_wire_open(out, WIRE_VALUE), contents = text_wire_open(out, WIRE_ATTR_TENSOR);
  wire_add_all_but(out, tensor, *out_weights ? WIRE_TENSOR_CONTENT : 0);
  text_wire_close(out, contents);
  text_wire_close(out, value);
  text_wire_close(out, attr);
  return TF_OK;
}

/* Attributes */

/* Writes the attributes that the signature leaves out, but for a Const's value. */
static void write_own_attrs(text *out, const graph_node *node, bool is_constant,
                            const api_addition *addition) {
  for (proto_reader rest = node->wire, entry; wire_next(&rest, WIRE_NODE_ATTR, &entry);) {
    if (!graph_attr_is_left_out(entry)) continue;
    proto_reader name = wire_get(entry, WIRE_KEY);
    /* An import renames the first, and has made the second the outputs' own shapes. */
    bool is_spent = wire_spells(name, "_class") || wire_spells(name, "_output_shapes");
    if (!(is_spent && addition->colocation) && !(is_constant && wire_spells(name, "value")))
      text_wire_add_field(out, WIRE_NODE_ATTR, entry.at, wire_length(entry));
  }
  if (!addition->colocation) return;
  text_add_bytes(out, addition->colocation->data, addition->colocation->length);
  out->failed |= addition->colocation->failed;
}

/* The fields after the attributes, which are only kept for export. */
static void write_other_fields(text *out, proto_reader node) {
  const uint8_t *start = node.at;
  for (proto_field field; proto_read_field(&node, &field); start = node.at)
    if (field.number > WIRE_NODE_ATTR) text_add_bytes(out, start, (size_t)(node.at - start));
}

static TF_Code decode_own_attrs(TF_Graph *self, const graph_node *node, proto_reader own,
                                own_parts *out, TF_Status *status) {
  if (!(out->attrs = arena_alloc(&self->graph.memory, sizeof *out->attrs)))
    return status_no_memory(status);
  attr_set_init(out->attrs);
  STATUS_RETURN_IF_ERROR(graph_decode_attrs(own, NULL, out->attrs, status));
  out->has_colocation = attr_set_lookup(out->attrs, "_class");
  return attr_set_merge(out->attrs, &node->signature->attrs, status);
}

static TF_Code copy_parts(TF_Graph *self, const graph_node *node, api_addition *addition,
                          own_parts *out, TF_Status *status) {
  *out = (own_parts){0};
  bool is_constant = graph_has_trait(node, OP_IS_CONSTANT) &&
                     attr_set_lookup(&node->signature->attrs, "value")->kind == ATTR_TENSOR;
  TF_Code code = TF_OK;
  text bytes = {0};
  write_own_attrs(&bytes, node, is_constant, addition);
  if (bytes.length && !bytes.failed)
    STATUS_TRY(decode_own_attrs(self, node, wire_of_text(&bytes), out, status));
  if (is_constant) STATUS_TRY(write_constant(&bytes, node, addition, &out->weights, status));
  write_other_fields(&bytes, node->wire);
  out->wire = api_keep(self, wire_of_text(&bytes));
  if (bytes.failed || self->graph.memory.failed) code = status_no_memory(status);
done:
  if (code != TF_OK) destroy_parts(out);
  text_destroy(&bytes);
  return code;
}

static void take_parts(TF_Operation *operation, own_parts *parts, bool has_new_value) {
  graph_node *node = operation->node;
  api_destroy_operation(operation);
  operation->attrs = parts->attrs;
  node->wire = parts->wire;
  node->has_colocation = parts->has_colocation;
  node->has_declared_shapes = false;
  if (!has_new_value || !graph_has_trait(node, OP_IS_CONSTANT)) {
    TF_DeleteTensor(parts->weights);
    return;
  }
  TF_DeleteTensor(node->outputs->constant);
  node->outputs->constant = parts->weights;
  node->has_weights = parts->weights;
}

/* Adding */

static TF_Code refuse_defect(const TF_Graph *self, const graph_node *node, TF_Status *status) {
  const graph_defect *defect = graph_defect_of(node);
  if (!defect || defect->kind == DEFECT_FAILS_TO_RUN) return TF_OK;
  return graph_report_defect(&self->graph, node->signature, defect, status);
}

/* A GraphDef could not refer to an operation with any other name. */
static TF_Code check_name(const TF_Graph *self, proto_reader name, TF_Status *status) {
  size_t length = wire_length(name);
  if (length == 0 || length > GRAPH_LONGEST_NAME)
    return status_invalid(status, "a name must have 1 to %d bytes", GRAPH_LONGEST_NAME);
  if (name.at[0] == '^' || memchr(name.at, ':', length))
    return status_invalid(status, "a name cannot start with '^' or contain ':'");
  if (api_find(self, name))
    return status_invalid(status, "the graph already has an operation named %s", WIRE_QUOTED(name));
  return TF_OK;
}

static TF_Code new_operation(TF_Graph *self, graph_node *node, const api_addition *addition,
                             TF_Status *status) {
  arena *memory = &self->graph.memory;
  const char *name = node->name && wire_spells(addition->name, node->name)
                         ? node->name
                         : wire_chars(api_keep(self, addition->name));
  TF_Operation *operation = arena_alloc(memory, sizeof *operation);
  if (!operation) return status_no_memory(status);
  *operation = (TF_Operation){
      .owner = self,
      .node = node,
      .device = wire_chars(api_keep(self, addition->device)),
      .inputs = arena_alloc(memory, graph_edge_count(node) * sizeof(api_edge)),
      .readers = arena_zeroed(memory, (size_t)graph_output_count(node), sizeof(void *))};
  if (memory->failed) return status_no_memory(status);
  HASH_ADD_KEYPTR(hh, self->by_name, name, wire_length(addition->name), operation);
  if (!TABLE_WAS_ADDED(operation)) return status_no_memory(status);
  node->operation = operation;
  if (!node->name) node->name = name; /* an import renames its nodes when it is done with them */
  return TF_OK;
}

TF_Code api_add(TF_Graph *self, graph_node *node, api_addition *addition, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(refuse_defect(self, node, status));
  STATUS_RETURN_IF_ERROR(check_name(self, addition->name, status));
  STATUS_RETURN_IF_ERROR(graph_append(&self->graph, node, status));
  STATUS_RETURN_IF_ERROR(new_operation(self, node, addition, status));
  STATUS_RETURN_IF_ERROR(api_infer_shapes(self, node, status));
  own_parts parts;
  STATUS_RETURN_IF_ERROR(copy_parts(self, node, addition, &parts, status));
  take_parts(node->operation, &parts, true);
  return TF_OK;
}

/* Changing */

static bool has_same_types(const graph_side *a, const graph_side *b) {
  for (int i = 0; a->count == b->count && i < a->count; i++)
    if (graph_side_slot(a, i).dtype != graph_side_slot(b, i).dtype) return false;
  return a->count == b->count;
}

bool api_signatures_agree(const graph_signature *a, const graph_signature *b) {
  return has_same_types(&a->inputs, &b->inputs) && has_same_types(&a->outputs, &b->outputs);
}

TF_Code api_replace_attrs(TF_Operation *operation, proto_reader node_def, bool has_new_value,
                          TF_Status *status) {
  TF_Graph *self = operation->owner;
  graph_node *node = operation->node, *changed;
  const graph_signature *signature;
  node_fields fields;
  STATUS_RETURN_IF_ERROR(
      graph_signature_of(&self->graph, node_def, NULL, &signature, &fields, status));
  if (signature->defect)
    return graph_report_defect(&self->graph, signature, signature->defect, status);
  if (!api_signatures_agree(node->signature, signature))
    return status_invalid(status, "changing it would change the inputs or outputs");
  /* The change is tried on a node that is in no list, so that a failure leaves no trace. */
  STATUS_RETURN_IF_ERROR(
      graph_new_node(&self->graph, node->name, signature, node->scope, &changed, status));
  changed->wire = node_def;
  changed->inputs = node->inputs;
  changed->input_count = node->input_count;
  STATUS_RETURN_IF_ERROR(graph_check_node(&self->graph, changed, status));
  own_parts parts;
  STATUS_RETURN_IF_ERROR(copy_parts(self, changed, &(api_addition){0}, &parts, status));
  node->signature = signature;
  node->defect = changed->defect;
  take_parts(operation, &parts, has_new_value);
  return TF_OK;
}
