#include "attrs/node_def.h"

#include "attrs/signature.h"
#include "proto/values.h"

TF_Buffer *node_def_serialize(const char *op_name, const op_def *def, const attr_set *attrs,
                              const builder_node *node, TF_Status *status) {
  TF_Buffer *buffer = NULL;
  attr_set complete;
  if (signature_complete_unchecked(def, attrs, &complete, status) == TF_OK) {
    arena memory = {0};
    Pb__NodeDef message = PB__NODE_DEF__INIT;
    message.op = op_name;
    message.name = node && node->name ? node->name : op_name;
    if (node) {
      if (node->device) message.device = node->device;
      message.n_input = node->input_count;
      message.input = (const char **)node->inputs;
    }
    message.n_attr = complete.count;
    message.attr = proto_from_attr_set(&complete, &memory);
    buffer = proto_finish(&message, &memory, status);
  }
  attr_set_destroy(&complete);
  return buffer;
}

TF_Buffer *opyard_attr_builder_to_node_def(TF_AttrBuilder *builder, TF_Status *status) {
  if (!status_require(builder, "the builder", status) ||
      builder_check_error(builder, status) != TF_OK)
    return NULL;
  const op_entry *entry = builder_entry(builder);
  return node_def_serialize(builder_op_name(builder), entry ? op_entry_def(entry) : NULL,
                            &builder->attrs, builder->node, status);
}

static TF_Code fill_builder(TF_AttrBuilder *builder, const Pb__NodeDef *message,
                            TF_Status *status) {
  if (!builder) return status_no_memory(status);
  if (!message->op[0]) return status_invalid(status, "the NodeDef names no op");
  if (message->name[0]) opyard_attr_builder_set_name(builder, message->name);
  if (message->device[0]) opyard_attr_builder_set_device(builder, message->device);
  for (size_t i = 0; i < message->n_input; i++)
    opyard_attr_builder_add_input(builder, message->input[i]);
  STATUS_RETURN_IF_ERROR(builder_check_error(builder, status));
  return proto_to_attr_set(message->attr, message->n_attr, &builder->attrs, status);
}

TF_AttrBuilder *opyard_attr_builder_from_node_def(opyard_registry *registry, const void *proto,
                                                  size_t proto_len, TF_Status *status) {
  status_clear(status);
  arena memory = {0};
  Pb__NodeDef *message;
  TF_AttrBuilder *builder = NULL;
  if (proto_decode(&pb__node_def__descriptor, proto, proto_len, &memory, &message, status) ==
      TF_OK) {
    builder = opyard_attr_builder_new(registry, message->op);
    if (fill_builder(builder, message, status) != TF_OK) {
      TF_DeleteAttrBuilder(builder);
      builder = NULL;
    }
  }
  arena_destroy(&memory);
  return builder;
}
