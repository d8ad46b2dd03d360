/* A partition as a FunctionDef. Its nodes ask for no device, so they go where it is called. */
#include "attrs/builder.h"
#include "graph/api/graph.h"
#include "graph/node_writer.h"
#include "graph/partition/partition.h"

typedef struct writer {
  const partition *partition;
  bool as_key;
  text *out;
  text attrs; /* of the node that is being written */
  TF_Status *status;
} writer;

/* Names */

/* One that starts as the function's own names do is set apart. */
static void add_node_name(text *out, const opyard_node *node) {
  static const char *const reserved[] = {"input_", "output_", "constant_", "node/"};
  for (size_t i = 0; i < COUNT_OF(reserved); i++)
    if (strncmp(node->name, reserved[i], strlen(reserved[i])) == 0) text_add(out, "node/");
  text_add(out, node->name);
}

static void write_node_name(text *out, uint32_t field, const char *prefix,
                            const opyard_node *node) {
  size_t name = text_wire_open(out, field);
  text_add(out, prefix);
  add_node_name(out, node);
  text_wire_close(out, name);
}

static void write_numbered(text *out, uint32_t field, const char *stem, int number) {
  size_t name = text_wire_open(out, field);
  text_format(out, "%s_%d", stem, number);
  text_wire_close(out, name);
}

static void write_tensor_name(text *out, uint32_t field, const opyard_graph_value *value) {
  size_t name = text_wire_open(out, field);
  if (value->maker) {
    add_node_name(out, value->maker);
    text_format(out, ":%s", ((const partition_value *)value)->port);
  } else {
    text_format(out, value->constant ? "constant_%d:output:0" : "input_%d", value->id);
  }
  text_wire_close(out, name);
}

/* The signature */

static void write_arguments(text *out, uint32_t field, const char *stem,
                            const opyard_graph_value *const *values, int count) {
  for (int i = 0; i < count; i++) {
    size_t arg = text_wire_open(out, field);
    write_numbered(out, WIRE_NAME, stem, i);
    text_wire_add_int(out, WIRE_ARG_TYPE, values[i]->dtype);
    text_wire_close(out, arg);
  }
}

static void write_signature(text *out, const partition *of, const char *name) {
  const opyard_partition *base = &of->base;
  size_t signature = text_wire_open(out, WIRE_FUNCTION_SIGNATURE);
  text_wire_add_string(out, WIRE_NAME, name);
  write_arguments(out, WIRE_SIGNATURE_INPUT, "input", base->inputs, base->num_inputs);
  write_arguments(out, WIRE_SIGNATURE_OUTPUT, "output", base->outputs, base->num_outputs);
  if (of->is_stateful) text_wire_add_int(out, WIRE_SIGNATURE_IS_STATEFUL, true);
  for (uint32_t i = 0; i < of->node_count; i++)
    if (of->nodes[i].must_run)
      write_node_name(out, WIRE_SIGNATURE_CONTROL_OUTPUT, "", &of->nodes[i].base);
  text_wire_close(out, signature);
}

static void write_input_shape(text *out, const opyard_graph_value *input) {
  size_t entry = text_wire_open(out, WIRE_FUNCTION_ARG_ATTR);
  text_wire_add_int(out, WIRE_KEY, input->id);
  size_t attrs = text_wire_open(out, WIRE_VALUE);
  open_attr attr = node_writer_begin_attr(out, WIRE_ARG_ATTR, "_output_shapes");
  size_t list = text_wire_open(out, WIRE_ATTR_LIST);
  node_writer_add_shape(out, WIRE_ATTR_SHAPE, partition_shape(input));
  text_wire_close(out, list);
  node_writer_end_attr(out, attr);
  text_wire_close(out, attrs);
  text_wire_close(out, entry);
}

static void write_results(text *out, const partition *of) {
  for (int i = 0; i < of->base.num_outputs; i++) {
    size_t entry = text_wire_open(out, WIRE_FUNCTION_RESULT);
    write_numbered(out, WIRE_KEY, "output", i);
    write_tensor_name(out, WIRE_VALUE, of->base.outputs[i]);
    text_wire_close(out, entry);
  }
  for (uint32_t i = 0; i < of->node_count; i++) {
    if (!of->nodes[i].must_run) continue;
    size_t entry = text_wire_open(out, WIRE_FUNCTION_CONTROL_RESULT);
    write_node_name(out, WIRE_KEY, "", &of->nodes[i].base);
    write_node_name(out, WIRE_VALUE, "", &of->nodes[i].base);
    text_wire_close(out, entry);
  }
}

/* The body */

static TF_Code write_constant(writer *self, const opyard_graph_value *value) {
  enum { LARGEST_IN_KEY = 4096 };
  text *out = self->out;
  const TF_Tensor *constant = value->constant;
  size_t node = text_wire_open(out, WIRE_FUNCTION_NODE);
  write_numbered(out, WIRE_NAME, "constant", value->id);
  node_writer_add_number(out, "dtype", WIRE_ATTR_TYPE, constant->dtype);
  if (self->as_key && tensor_bytes(constant) > LARGEST_IN_KEY) {
    node_writer_add_number(out, "address", WIRE_ATTR_INT, (intptr_t)tensor_data(constant));
    node_writer_add_shape(out, WIRE_NODE_ATTR, tensor_shape(constant));
  } else {
    STATUS_RETURN_IF_ERROR(node_writer_add_constant(out, constant, self->status));
  }
  text_wire_close(out, node);
  return TF_OK;
}

static TF_Code write_node(writer *self, const partition_node *node) {
  text *out = self->out;
  const opyard_node *base = &node->base;
  size_t whole = text_wire_open(out, WIRE_FUNCTION_NODE);
  write_node_name(out, WIRE_NAME, "", base);
  text_wire_add_string(out, WIRE_NODE_OP, base->op);
  for (int i = 0; i < base->num_inputs; i++)
    write_tensor_name(out, WIRE_NODE_INPUT, base->inputs[i]);
  for (uint32_t i = 0; i < node->control_count; i++)
    write_node_name(out, WIRE_NODE_INPUT, "^", &node->controls[i]->base);
  text_clear(&self->attrs);
  if (base->attrs)
    STATUS_RETURN_IF_ERROR(
        graph_write_node_def(&self->attrs, "", &base->attrs->attrs, self->status));
  /* Colocation has been settled, and may name nodes that are not here. */
  for (proto_reader rest = wire_of_text(&self->attrs), entry;
       wire_next(&rest, WIRE_NODE_ATTR, &entry);)
    if (!wire_spells(wire_get(entry, WIRE_KEY), "_class"))
      text_wire_add_field(out, WIRE_NODE_ATTR, entry.at, wire_length(entry));
  if (self->partition->base.delegate) {
    open_attr attr = node_writer_begin_attr(out, WIRE_NODE_ATTR, PARTITION_DELEGATE_ATTR);
    text_wire_add_string(out, WIRE_ATTR_STRING, self->partition->base.delegate);
    node_writer_end_attr(out, attr);
  }
  text_wire_close(out, whole);
  return TF_OK;
}

TF_Code partition_write_function(const partition *self, const char *name, bool as_key, text *out,
                                 TF_Status *status) {
  writer state = {self, as_key, out, .status = status};
  TF_Code code = TF_OK;
  write_signature(out, self, name);
  for (int id = 0; id < self->base.num_values && code == TF_OK; id++)
    if (self->values[id]->base.constant) code = write_constant(&state, &self->values[id]->base);
  for (uint32_t i = 0; i < self->node_count && code == TF_OK; i++)
    code = write_node(&state, &self->nodes[i]);
  write_results(out, self);
  for (int i = 0; i < self->base.num_inputs; i++)
    if (self->base.inputs[i]->rank != SHAPE_UNKNOWN) write_input_shape(out, self->base.inputs[i]);
  text_destroy(&state.attrs);
  return code == TF_OK && out->failed ? status_no_memory(status) : code;
}

TF_Function *opyard_partition_to_function(const opyard_partition *part, const char *name,
                                          TF_Status *status) {
  if (!status_require(part, "the partition", status)) return NULL;
  text wire = {0};
  if (partition_write_function(partition_of(part), name ? name : part->name, false, &wire,
                               status) == TF_OK &&
      api_check_message("the function", wire.data, wire.length, status) == TF_OK)
    return function_adopt(&wire, status);
  text_destroy(&wire);
  return NULL;
}
