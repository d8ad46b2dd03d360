/* Serializing graphs and operations. */
#include "core/buffer.h"
#include "graph/api/graph.h"
#include "graph/constant.h"
#include "proto/text_wire.h"
#include "registry/def_proto.h"

TF_Code export_finish(text *bytes, TF_Buffer *out, TF_Status *status) {
  TF_Code code;
  if (!text_reserve(bytes, 0))
    code = status_no_memory(status);
  else if (bytes->length > PROTO_MAX_SIZE)
    code = status_invalid(status, "cannot serialize a message of 2 GB or more");
  else if ((code = buffer_adopt(out, bytes->data, bytes->length, status)) == TF_OK)
    *bytes = (text){0};
  text_destroy(bytes);
  return code;
}

void export_constant(text *out, const graph_node *constant) {
  proto_reader stored = graph_constant_wire(constant);
  const TF_Tensor *weights = constant->has_weights ? constant->outputs->constant : NULL;
  size_t tensor = text_wire_open(out, WIRE_ATTR_TENSOR);
  text_add_bytes(out, stored.at, wire_length(stored));
  if (weights)
    text_wire_add_field(out, WIRE_TENSOR_CONTENT, tensor_data(weights), tensor_bytes(weights));
  text_wire_close(out, tensor);
}

void export_attrs(text *out, const TF_Operation *operation) {
  text attrs = {0};
  out->failed |= graph_write_node_def(&attrs, "", api_attrs(operation), NULL) != TF_OK;
  for (proto_reader rest = wire_of_text(&attrs), entry; wire_next(&rest, WIRE_NODE_ATTR, &entry);) {
    if (!api_is_constant_value(operation, wire_get(entry, WIRE_KEY))) {
      text_wire_add_field(out, WIRE_NODE_ATTR, entry.at, wire_length(entry));
      continue;
    }
    size_t attr = text_wire_open(out, WIRE_NODE_ATTR);
    text_wire_add_string(out, WIRE_KEY, "value");
    size_t value = text_wire_open(out, WIRE_VALUE);
    export_constant(out, operation->node);
    text_wire_close(out, value);
    text_wire_close(out, attr);
  }
  text_destroy(&attrs);
}

void export_node_tail(text *out, const TF_Operation *operation) {
  if (operation->device[0]) text_wire_add_string(out, WIRE_NODE_DEVICE, operation->device);
  export_attrs(out, operation);
  wire_add_all_but(out, operation->node->wire, WIRE_NODE_ATTR);
}

static void write_input(text *out, const graph_node *source, int index) {
  size_t input = text_wire_open(out, WIRE_NODE_INPUT);
  if (index == API_CONTROL) text_add(out, "^");
  text_add(out, source->name);
  if (index > 0) text_format(out, ":%d", index);
  text_wire_close(out, input);
}

static void write_node(text *out, const graph_node *node) {
  text_wire_add_string(out, WIRE_NAME, node->name);
  text_wire_add_string(out, WIRE_NODE_OP, node->signature->op);
  for (uint32_t i = 0; i < node->input_count; i++)
    write_input(out, node->inputs[i]->node, graph_value_index(node->inputs[i]));
  for (uint32_t i = 0; i < node->control_count; i++)
    write_input(out, graph_controls(node)[i], API_CONTROL);
  export_node_tail(out, node->operation);
}

static void write_versions(text *out, const TF_Graph *self) {
  if (self->graph.producer_version)
    text_wire_add_int(out, WIRE_VERSIONS_PRODUCER, self->graph.producer_version);
  enum { FIRST_WITH_FUNCTIONS = 12 };
  int least = self->min_consumer_version;
  if (self->graph.library.functions && least < FIRST_WITH_FUNCTIONS) least = FIRST_WITH_FUNCTIONS;
  if (least) text_wire_add_int(out, WIRE_VERSIONS_MIN_CONSUMER, least);
}

static void write_graph(text *out, const TF_Graph *self) {
  for (size_t i = 0; i < self->graph.nodes.count; i++) {
    size_t node = text_wire_open(out, WIRE_GRAPH_NODE);
    write_node(out, self->graph.nodes.items[i]);
    text_wire_close(out, node);
  }
  size_t library = text_wire_open(out, WIRE_GRAPH_LIBRARY);
  library_export(self, out);
  text_wire_close(out, library);
  size_t versions = text_wire_open(out, WIRE_GRAPH_VERSIONS);
  write_versions(out, self);
  text_wire_close(out, versions);
}

void TF_OperationToNodeDef(TF_Operation *oper, TF_Buffer *output_node_def, TF_Status *status) {
  if (!status_require(oper, "the operation", status)) return;
  text bytes = {0};
  write_node(&bytes, oper->node);
  export_finish(&bytes, output_node_def, status);
}

void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *output_graph_def, TF_Status *status) {
  if (!status_require(graph, "the graph", status)) return;
  text bytes = {0};
  api_lock(graph);
  TF_Code code = api_take_error(graph, status);
  if (code == TF_OK) write_graph(&bytes, graph);
  api_unlock(graph);
  if (code == TF_OK) export_finish(&bytes, output_graph_def, status);
}

void TF_GraphVersions(TF_Graph *graph, TF_Buffer *output_version_def, TF_Status *status) {
  if (!status_require(graph, "the graph", status)) return;
  text bytes = {0};
  api_lock(graph);
  write_versions(&bytes, graph);
  api_unlock(graph);
  export_finish(&bytes, output_version_def, status);
}

void TF_GraphGetOpDef(TF_Graph *graph, const char *op_name, TF_Buffer *output_op_def,
                      TF_Status *status) {
  if (!status_require(graph && op_name, "the graph or the name", status)) return;
  api_lock(graph);
  const graph_function *function = graph_own_function(&graph->graph, wire_of_string(op_name));
  const op_def *def;
  if (function) {
    proto_reader signature = wire_get(function->wire, WIRE_FUNCTION_SIGNATURE);
    buffer_fill(output_op_def, signature.at, wire_length(signature), status);
  } else if (api_find_def(graph, op_name, &def, status) == TF_OK) {
    arena scratch = {0};
    proto_finish_into(op_def_to_proto(def, &scratch), &scratch, output_op_def, status);
  }
  api_unlock(graph);
}
