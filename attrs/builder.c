/* The life of a TF_AttrBuilder, and its check. */
#include "attrs/builder.h"

#include "attrs/signature.h"
#include "core/pool.h"
#include "registry/explain.h"

void builder_free_node(builder_node *node) {
  for (size_t i = 0; i < node->input_count; i++) mem_free(node->inputs[i]);
  mem_free(node->inputs);
  mem_free(node->op_name);
  mem_free(node->name);
  mem_free(node->device);
  intern_refs_destroy(&node->request);
  mem_free(node);
}

/* The builder's node parts, made on first need. NULL, with the error kept, if memory ran out. */
static builder_node *node_of(TF_AttrBuilder *builder) {
  if (builder && !builder->node && !(builder->node = mem_zeroed(1, sizeof *builder->node)))
    status_no_memory(status_if_ok(&builder->error));
  return builder ? builder->node : NULL;
}

static bool replace_string(TF_AttrBuilder *builder, char **field, const char *value,
                           const char *what) {
  char *copy = value ? mem_strdup(value) : NULL;
  if (copy) {
    mem_free(*field);
    *field = copy;
  } else if (value) {
    status_no_memory(status_if_ok(&builder->error));
  } else {
    status_format(status_if_ok(&builder->error), TF_INVALID_ARGUMENT, "%s is NULL", what);
  }
  return copy != NULL;
}

TF_AttrBuilder *opyard_attr_builder_new(opyard_registry *registry, const char *op_name) {
  registry = registry_or_default(registry, NULL);
  TF_AttrBuilder *builder = registry ? pool_take(sizeof *builder) : NULL;
  if (!builder) return NULL;
  registry_retain(registry);
  builder_init(builder, registry, op_name ? registry_find(registry, op_name) : NULL);
  if (!op_entry_is_taken(builder->entry) && node_of(builder))
    replace_string(builder, &builder->node->op_name, op_name, "the op's name");
  return builder;
}

TF_AttrBuilder *TF_NewAttrBuilder(const char *op_name) {
  return opyard_attr_builder_new(NULL, op_name);
}

static NOINLINE void delete_any_builder(TF_AttrBuilder *builder) {
  builder_destroy(builder);
  opyard_registry_release(builder->registry);
  pool_give(builder, sizeof *builder);
}

void TF_DeleteAttrBuilder(TF_AttrBuilder *builder) {
  if (LIKELY(builder && builder_holds_nothing(builder)))
    pool_give(builder, sizeof *builder);
  else if (builder)
    delete_any_builder(builder);
}

const char *builder_op_name(const TF_AttrBuilder *builder) {
  if (builder->entry) return builder->entry->name;
  return builder->node && builder->node->op_name ? builder->node->op_name : "";
}

op_entry *builder_entry(TF_AttrBuilder *builder) {
  if (!builder->entry || (builder->node && builder->node->op_name && builder->entry->is_replaced))
    builder->entry = registry_find(builder->registry, builder_op_name(builder));
  return builder->entry;
}

void opyard_attr_builder_set_name(TF_AttrBuilder *builder, const char *node_name) {
  builder_node *node = node_of(builder);
  if (node) replace_string(builder, &node->name, node_name, "the node's name");
}

void opyard_attr_builder_set_device(TF_AttrBuilder *builder, const char *device_name) {
  builder_node *node = node_of(builder);
  if (node) replace_string(builder, &node->device, device_name, "the device's name");
}

void opyard_attr_builder_add_input(TF_AttrBuilder *builder, const char *input) {
  builder_node *node = node_of(builder);
  if (!node) return;
  char **inputs = mem_grow(node->inputs, node->input_count, &node->input_capacity, sizeof *inputs);
  if (!inputs) {
    status_no_memory(status_if_ok(&builder->error));
    return;
  }
  node->inputs = inputs;
  inputs[node->input_count] = NULL;
  if (replace_string(builder, &inputs[node->input_count], input, "an input's name"))
    node->input_count++;
}

void TF_AttrBuilderCheckCanRunOnDevice(TF_AttrBuilder *builder, const char *device_type,
                                       TF_Status *status) {
  if (!status_require(builder && device_type, "the builder or the device type", status) ||
      builder_check_error(builder, status) != TF_OK)
    return;
  const op_entry *entry = builder_entry(builder);
  if (!entry) {
    registry_refuse_op(builder->registry, builder_op_name(builder), status);
    return;
  }
  match_query query = match_query_of(entry, &builder->attrs);
  if (query.def && UNLIKELY(!signature_declares_all(query.def, query.attrs)) &&
      signature_check_spelling(query.def, query.attrs, status) != TF_OK)
    return;
  const kernel_def *kernel;
  int pin = registry_pin(builder->registry);
  TF_Code code = match_kernel(&query, device_type, &kernel, status);
  if (code == TF_OK && kernel)
    kernel_def_require(kernel, query.attrs, status);
  else if (code == TF_OK)
    explain_miss(status_begin(status, TF_NOT_FOUND), &query, device_type);
  registry_unpin(builder->registry, pin);
}
