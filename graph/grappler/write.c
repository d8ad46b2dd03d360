/* Writing an item's GraphDef. As in TensorFlow, its functions have signatures but no bodies: each
 * is optimized by itself, when it is compiled. */
#include "graph/grappler/item.h"
#include "graph/node_writer.h"

typedef struct writer {
  TF_GrapplerItem *item;
  compiler *compiler;
  const shown_output *outputs;
  shown_node *const *awaited;
  text *out, library, scratch;
  name_entry *functions; /* those in `library` */
  TF_Status *status;
} writer;

/* Parts of a NodeDef */

static void write_input(writer *self, const graph_value *value) {
  shown_output source = self->outputs[graph_value_id(value)];
  size_t input = text_wire_open(self->out, WIRE_NODE_INPUT);
  text_add(self->out, source.node->name);
  if (source.index) text_format(self->out, ":%d", source.index);
  text_wire_close(self->out, input);
}

static void write_edges(writer *self, const graph_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++) write_input(self, node->inputs[i]);
  for (uint32_t i = 0; i < node->control_count; i++) {
    const shown_node *source = self->awaited[graph_controls(node)[i]->id];
    if (!source) continue;
    size_t input = text_wire_open(self->out, WIRE_NODE_INPUT);
    text_format(self->out, "^%s", source->name);
    text_wire_close(self->out, input);
  }
}

/* What has no device is on the host. */
static void write_device(writer *self, const shown_node *shown) {
  const device *where = shown->value ? shown->value->device : shown->node->where.device;
  if (!where) where = self->compiler->out->linker->context->devices->items[0];
  text_wire_add_string(self->out, WIRE_NODE_DEVICE, where->name.canonical);
}

static void write_placeholder(text *out, shape known) {
  text_wire_add_string(out, WIRE_NODE_OP, "Placeholder");
  open_attr attr = node_writer_begin_attr(out, WIRE_NODE_ATTR, "shape");
  node_writer_add_shape(out, WIRE_ATTR_SHAPE, known);
  node_writer_end_attr(out, attr);
}

/* Functions */

static TF_Code add_function(writer *self, const char *name) {
  name_entry *entry = name_table_enter(&self->functions, wire_of_string(name), &self->item->memory);
  if (!entry) return status_no_memory(self->status);
  if (entry->number++) return TF_OK;
  graph_function *found;
  STATUS_RETURN_IF_ERROR(graph_find_function(&self->compiler->graph, name, &found, self->status));
  if (!found) return TF_OK;
  size_t function = text_wire_open(&self->library, WIRE_LIBRARY_FUNCTION);
  proto_reader rest = found->wire;
  for (proto_field field; proto_read_field(&rest, &field);)
    if (field.number == WIRE_FUNCTION_SIGNATURE || field.number == WIRE_FUNCTION_ATTR ||
        field.number == WIRE_FUNCTION_ARG_ATTR)
      text_wire_add_field(&self->library, field.number, field.bytes.at, wire_length(field.bytes));
  text_wire_close(&self->library, function);
  return TF_OK;
}

static TF_Code add_functions_of(writer *self, const graph_signature *signature) {
  if (signature->control == &control_direct_call) return add_function(self, signature->op);
  const attr_set *attrs = &signature->attrs;
  for (const attr_entry *entry = attrs->entries; entry < attrs->entries + attrs->count; entry++) {
    const attr_value *named;
    for (size_t i = 0, count = graph_functions_in(signature, entry, &named); i < count; i++)
      STATUS_RETURN_IF_ERROR(add_function(self, attr_bytes(named[i])));
  }
  return TF_OK;
}

/* Nodes */

/* An optimizer may rely on it that an op declares every attribute without a leading underscore.
 * Colocation has been settled, and declared shapes may be of other inputs than the node now has. */
static bool is_shown(const op_def *def, proto_reader attr) {
  for (int i = 0; i < def->attr_count; i++)
    if (wire_spells(attr, def->attrs[i].name)) return true;
  return wire_take(&attr, "_") && !wire_spells(attr, "class") &&
         !wire_spells(attr, "output_shapes");
}

static TF_Code write_op(writer *self, const graph_node *node) {
  attr_set attrs;
  attr_set_init(&attrs);
  text_clear(&self->scratch);
  TF_Code code = graph_node_attrs(node, &attrs, self->status);
  if (code == TF_OK) code = graph_write_node_def(&self->scratch, "", &attrs, self->status);
  attr_set_destroy(&attrs);
  if (code != TF_OK) return code;
  text_wire_add_string(self->out, WIRE_NODE_OP, node->signature->op);
  for (proto_reader rest = wire_of_text(&self->scratch), entry;
       wire_next(&rest, WIRE_NODE_ATTR, &entry);)
    if (is_shown(node->signature->def, wire_get(entry, WIRE_KEY)))
      text_wire_add_field(self->out, WIRE_NODE_ATTR, entry.at, wire_length(entry));
  return add_functions_of(self, node->signature);
}

/* One side of an opaque node: as an attribute of its call, and as arguments of its function. */
static void write_side(writer *self, const graph_node *node, bool is_input) {
  open_attr attr = node_writer_begin_attr(self->out, WIRE_NODE_ATTR, is_input ? "Tin" : "Tout");
  size_t list = text_wire_open(self->out, WIRE_ATTR_LIST);
  uint32_t count = is_input ? node->input_count : (uint32_t)graph_output_count(node);
  for (uint32_t i = 0; i < count; i++) {
    TF_DataType dtype = graph_base_type((is_input ? node->inputs[i] : &node->outputs[i])->dtype);
    text_wire_add_int(self->out, WIRE_ATTR_TYPE, dtype);
    size_t arg =
        text_wire_open(&self->library, is_input ? WIRE_SIGNATURE_INPUT : WIRE_SIGNATURE_OUTPUT);
    size_t name = text_wire_open(&self->library, WIRE_NAME);
    text_format(&self->library, "%s_%u", is_input ? "input" : "output", i);
    text_wire_close(&self->library, name);
    text_wire_add_int(&self->library, WIRE_ARG_TYPE, dtype);
    text_wire_close(&self->library, arg);
  }
  text_wire_close(self->out, list);
  node_writer_end_attr(self->out, attr);
}

static void write_opaque(writer *self, const graph_node *node) {
  text_clear(&self->scratch);
  text_format(&self->scratch, "__opyard_step_%u", node->id);
  text_wire_add_string(self->out, WIRE_NODE_OP, "StatefulPartitionedCall");
  open_attr attr = node_writer_begin_attr(self->out, WIRE_NODE_ATTR, "f");
  size_t named = text_wire_open(self->out, WIRE_ATTR_FUNC);
  text_wire_add_string(self->out, WIRE_NAME, text_string(&self->scratch));
  text_wire_close(self->out, named);
  node_writer_end_attr(self->out, attr);

  size_t function = text_wire_open(&self->library, WIRE_LIBRARY_FUNCTION);
  size_t signature = text_wire_open(&self->library, WIRE_FUNCTION_SIGNATURE);
  text_wire_add_string(&self->library, WIRE_NAME, text_string(&self->scratch));
  write_side(self, node, true);
  write_side(self, node, false);
  text_wire_add_int(&self->library, WIRE_SIGNATURE_IS_STATEFUL, true);
  text_wire_close(&self->library, signature);
  text_wire_close(&self->library, function);
}

/* With what its function declares of it, such as a shape. */
static void write_argument(writer *self, const graph_node *parameter) {
  text_wire_add_string(self->out, WIRE_NODE_OP, "_Arg");
  node_writer_add_number(self->out, "T", WIRE_ATTR_TYPE, parameter->outputs->dtype);
  node_writer_add_number(self->out, "index", WIRE_ATTR_INT, parameter->id);
  const graph *source = self->compiler->source;
  const graph_instance *function = source ? source->outermost.instance : NULL;
  if (!function || function->signature.inputs.arg_count != function->signature.inputs.count ||
      function->signature.inputs.count != (int)self->compiler->out->parameter_count)
    return;
  for (proto_reader rest = function->key.function->wire, entry;
       wire_next(&rest, WIRE_FUNCTION_ARG_ATTR, &entry);) {
    if (wire_get_int(entry, WIRE_KEY) != parameter->id) continue;
    for (proto_reader attrs = wire_get(entry, WIRE_VALUE), attr;
         wire_next(&attrs, WIRE_ARG_ATTR, &attr);) {
      proto_reader key = wire_get(attr, WIRE_KEY);
      if (wire_take(&key, "_"))
        text_wire_add_field(self->out, WIRE_NODE_ATTR, attr.at, wire_length(attr));
    }
  }
}

static TF_Code write_given(writer *self, const shown_node *shown) {
  const graph_value *value = shown->value;
  const TF_Tensor *constant = compiler_constant(value);
  if (!constant && !shown->is_fed) {
    write_argument(self, shown->node);
    return TF_OK;
  }
  if (shown->kind == SHOWN_CONSTANT && value->dtype == TF_RESOURCE)
    return write_op(self, shown->node);
  node_writer_add_number(self->out, "dtype", WIRE_ATTR_TYPE, value->dtype);
  if (shown->kind == SHOWN_CONSTANT)
    return node_writer_add_constant(self->out, constant, self->status);
  write_placeholder(self->out, constant ? tensor_shape(constant) : value->shape);
  return TF_OK;
}

static TF_Code write_node(writer *self, const shown_node *shown) {
  text *out = self->out;
  text_wire_add_string(out, WIRE_NAME, shown->name);
  write_device(self, shown);
  if (!shown->value) write_edges(self, shown->node);
  switch (shown->kind) {
    case SHOWN_OP: return write_op(self, shown->node);
    case SHOWN_OPAQUE: write_opaque(self, shown->node); break;
    case SHOWN_PLACEHOLDER:
    case SHOWN_CONSTANT: return write_given(self, shown);
    case SHOWN_BARRIER: text_wire_add_string(out, WIRE_NODE_OP, "NoOp"); break;
    case SHOWN_FETCH:
    case SHOWN_RETVAL:
      text_wire_add_string(out, WIRE_NODE_OP, shown->kind == SHOWN_FETCH ? "Identity" : "_Retval");
      write_input(self, shown->value);
      node_writer_add_number(out, "T", WIRE_ATTR_TYPE, graph_base_type(shown->value->dtype));
      if (shown->kind == SHOWN_RETVAL)
        node_writer_add_number(out, "index", WIRE_ATTR_INT, shown->result);
      break;
  }
  return TF_OK;
}

static TF_Code write_graph(writer *self) {
  text *out = self->out;
  for (const shown_node *each = self->item->nodes; each; each = each->hh.next) {
    size_t node = text_wire_open(out, WIRE_GRAPH_NODE);
    STATUS_RETURN_IF_ERROR(write_node(self, each));
    text_wire_close(out, node);
  }
  text_wire_add_field(out, WIRE_GRAPH_LIBRARY, text_string(&self->library), self->library.length);
  size_t versions = text_wire_open(out, WIRE_GRAPH_VERSIONS);
  text_wire_add_int(out, WIRE_VERSIONS_PRODUCER, self->compiler->graph.producer_version);
  text_wire_close(out, versions);
  if (out->failed || self->library.failed || self->scratch.failed)
    return status_no_memory(self->status);
  proto_reader rest = wire_of_text(out);
  for (shown_node *each = self->item->nodes; each; each = each->hh.next) {
    wire_next(&rest, WIRE_GRAPH_NODE, &each->wire);
    if (each->kind != SHOWN_CONSTANT || each->value->dtype == TF_RESOURCE) continue;
    each->tensor = wire_get(wire_lookup(each->wire, WIRE_NODE_ATTR, "value"), WIRE_ATTR_TENSOR);
    if (wire_length(each->tensor) <= ITEM_SMALL_CONSTANT) continue;
    each->next_weights = self->item->weights;
    self->item->weights = each;
  }
  return TF_OK;
}

TF_Code item_write(TF_GrapplerItem *self, const shown_output *outputs, shown_node *const *awaited) {
  writer state = {self,    self->compiler,   outputs,
                  awaited, &self->graph_def, .status = self->compiler->status};
  TF_Code code = write_graph(&state);
  HASH_CLEAR(hh, state.functions);
  text_destroy(&state.library);
  text_destroy(&state.scratch);
  return code;
}
