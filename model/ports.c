/* The tensors through which a model is fed and read. */
#include "graph/import/importer.h"
#include "model/file.h"

/* Ports as they are found: a byte for `is_output`, the name and the tensor, each ending with a NUL.
 */
typedef struct port_list {
  text bytes;
  size_t count;
} port_list;

static void add_port(port_list *list, bool is_output, proto_reader name, proto_reader tensor) {
  text_add(&list->bytes, is_output ? "o" : "i");
  text_add_bytes(&list->bytes, name.at, wire_length(name));
  text_add_bytes(&list->bytes, "", 1);
  text_add_bytes(&list->bytes, tensor.at, wire_length(tensor));
  text_add_bytes(&list->bytes, "", 1);
  list->count++;
}

static TF_Code add_signature_ports(port_list *list, proto_reader signature, TF_Status *status) {
  for (uint32_t side = WIRE_SIGNATURE_DEF_INPUT; side <= WIRE_SIGNATURE_DEF_OUTPUT; side++) {
    for (proto_reader rest = signature, entry; wire_next(&rest, side, &entry);) {
      proto_reader name = wire_get(entry, WIRE_KEY),
                   tensor = wire_get(wire_get(entry, WIRE_VALUE), WIRE_NAME);
      if (wire_length(tensor) == 0)
        return status_set(status, TF_UNIMPLEMENTED,
                          "%s of the signature is sparse or ragged, and not one tensor",
                          WIRE_QUOTED(name));
      add_port(list, side == WIRE_SIGNATURE_DEF_OUTPUT, name, tensor);
    }
  }
  return TF_OK;
}

static bool is_placeholder(const graph_node *node) {
  return strcmp(node->signature->op, "Placeholder") == 0 ||
         strcmp(node->signature->op, "PlaceholderWithDefault") == 0;
}

/* TensorFlow 1 marks each branch with such a node, for the branch's constants to wait for. */
static bool is_pivot(const graph_node *node) {
  return graph_is_op(node, "Identity") && node->input_count == 1 &&
         node->inputs[0]->node->signature->v1 == V1_SWITCH;
}

static TF_Code add_graph_ports(port_list *list, const node_list *nodes, TF_Status *status) {
  bool *is_read = mem_zeroed(nodes->count, sizeof *is_read);
  if (!is_read) return status_no_memory(status);
  for (size_t i = 0; i < nodes->count; i++) {
    const graph_node *node = nodes->items[i];
    for (uint32_t k = 0; k < node->input_count; k++)
      is_read[node->inputs[k]->node->position] = true;
    for (uint32_t k = 0; k < node->control_count; k++)
      is_read[graph_controls(node)[k]->position] |=
          graph_controls(node)[k]->signature->v1 != V1_NONE;
    proto_reader name = wire_of_string(node->name);
    if (is_placeholder(node)) add_port(list, false, name, name);
  }
  for (size_t i = 0; i < nodes->count; i++) {
    const graph_node *node = nodes->items[i];
    proto_reader name = wire_of_string(node->name);
    if (!is_read[i] && graph_output_count(node) && !is_placeholder(node) && !is_pivot(node))
      add_port(list, true, name, name);
  }
  mem_free(is_read);
  return TF_OK;
}

static TF_Code find_ports(const opyard_model *model, const char *signature, port_list *list,
                          TF_Status *status) {
  proto_reader found;
  TF_Code code = model_find_signature(model, signature ? signature : "serving_default", &found,
                                      signature ? status : NULL);
  if (code == TF_OK) return add_signature_ports(list, found, status);
  if (signature) return code;
  opyard_registry *registry = registry_or_default(NULL, status);
  if (!registry) return TF_RESOURCE_EXHAUSTED;
  graph whole;
  graph_init(&whole, registry);
  importer nodes = {.graph = &whole, .scope = &whole.outermost};
  code = graph_add_functions_of(&whole, model->graph, status);
  if (code == TF_OK) code = importer_read(&nodes, model->graph, status);
  if (code == TF_OK) code = importer_add_all(&nodes, status);
  if (code == TF_OK) code = add_graph_ports(list, &nodes.nodes, status);
  importer_destroy(&nodes);
  graph_destroy(&whole);
  return code;
}

/* One block: the pointers, the ports, and their strings. */
static const opyard_port **pack_ports(const port_list *list) {
  size_t count = list->count;
  const opyard_port **pointers =
      mem_alloc((count + 1) * sizeof(void *) + count * sizeof(opyard_port) + list->bytes.length);
  if (!pointers) return NULL;
  opyard_port *ports = (opyard_port *)(pointers + count + 1);
  const char *next = memcpy(ports + count, text_string(&list->bytes), list->bytes.length);
  for (size_t i = 0; i < count; i++) {
    ports[i] = (opyard_port){.struct_size = sizeof(opyard_port),
                             .is_output = next[0] == 'o',
                             .name = next + 1,
                             .tensor = next + strlen(next) + 1};
    next = ports[i].tensor + strlen(ports[i].tensor) + 1;
    pointers[i] = &ports[i];
  }
  pointers[count] = NULL;
  return pointers;
}

const opyard_port **opyard_model_ports(const opyard_model *model, const char *signature,
                                       TF_Status *status) {
  if (!status_require(model, "the model", status)) return NULL;
  port_list list = {0};
  const opyard_port **ports = NULL;
  if (find_ports(model, signature, &list, status) == TF_OK &&
      (list.bytes.failed || !(ports = pack_ports(&list))))
    status_no_memory(status);
  text_destroy(&list.bytes);
  return ports;
}
