/* What a graph knows of the value behind a resource: enough to give a variable's reads a shape. */
#include "graph/shapes/shapes.h"
#include "proto/model.pb-c.h"
#include "proto/values.h"

/* Few values have one, so they are in a table beside the values. */
typedef struct graph_handle {
  const graph_value *value;
  proto_reader wire;
  UT_hash_handle hh;
} graph_handle;

static graph_handle *find(const graph *owner, const graph_value *value) {
  graph_handle *found;
  HASH_FIND_PTR(owner->handles, &value, found);
  return found;
}

proto_reader graph_handle_of(const graph *owner, const graph_value *value) {
  const graph_handle *found = find(owner, value);
  return found ? found->wire : (proto_reader){0};
}

TF_Code graph_set_handle(graph *owner, graph_value *value, proto_reader handle, TF_Status *status) {
  graph_handle *entry = find(owner, value);
  size_t length = wire_length(handle);
  if (!entry && length == 0) return TF_OK;
  const char *copy = arena_string(&owner->memory, wire_chars(handle), length);
  if (!copy) return status_no_memory(status);
  if (!entry) {
    if (!(entry = arena_alloc(&owner->memory, sizeof *entry))) return status_no_memory(status);
    entry->value = value;
    HASH_ADD_PTR(owner->handles, value, entry);
    if (!TABLE_WAS_ADDED(entry)) return status_no_memory(status);
  }
  entry->wire = wire_of(copy, length);
  return TF_OK;
}

size_t graph_handle_count(const graph *owner) { return HASH_COUNT(owner->handles); }

void graph_handles_truncate(graph *owner, size_t kept) {
  while (HASH_COUNT(owner->handles) > kept) {
    graph_handle *newest = TABLE_NEWEST(owner->handles);
    HASH_DEL(owner->handles, newest);
  }
}

static TF_Code describe_variable(graph *owner, graph_node *variable, TF_Status *status) {
  const attr_set *attrs = &variable->signature->attrs;
  attr_value dims, dtype;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "shape", ATTR_SHAPE, false, &dims, status));
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "dtype", ATTR_TYPE, false, &dtype, status));
  arena scratch = {0};
  Pb__HandleData__Item item = PB__HANDLE_DATA__ITEM__INIT;
  item.shape = proto_from_shape(attr_as_shape(dims), &scratch);
  item.dtype = (Pb__DataType)attr_as_type(dtype);
  Pb__HandleData message = PB__HANDLE_DATA__INIT;
  message.is_set = true;
  message.n_shape_and_type = 1;
  message.shape_and_type = &(Pb__HandleData__Item *){&item};
  TF_Buffer *bytes = proto_finish(&message, &scratch, status);
  if (!bytes) return TF_RESOURCE_EXHAUSTED;
  TF_Code code =
      graph_set_handle(owner, variable->outputs, wire_of(bytes->data, bytes->length), status);
  TF_DeleteBuffer(bytes);
  return code;
}

static TF_Code infer_read(graph *owner, graph_value *read, proto_reader handle, TF_Status *status) {
  TF_Code code;
  arena scratch = {0};
  Pb__HandleData *message;
  STATUS_TRY(proto_decode(&pb__handle_data__descriptor, handle.at, wire_length(handle), &scratch,
                          &message, status));
  if (message->n_shape_and_type == 0) goto done;
  const Pb__HandleData__Item *held = message->shape_and_type[0];
  int64_t dims[SHAPE_MAX_RANK];
  shape partial;
  STATUS_TRY(proto_to_shape(held->shape, dims, &partial, status));
  STATUS_TRY(shape_check_partial(partial, status));
  if ((TF_DataType)held->dtype == read->dtype)
    code = graph_refine_shape(owner, read, partial, status);
  else
    code = status_invalid(status, "a variable of %s cannot be read as %s",
                          dtype_name((TF_DataType)held->dtype), dtype_name(read->dtype));
done:
  arena_destroy(&scratch);
  return code;
}

static TF_Code pass_through_flow(graph *owner, graph_node *node, TF_Status *status) {
  proto_reader handle = graph_handle_of(owner, node->inputs[0]);
  for (int i = 0; i < graph_output_count(node); i++)
    STATUS_RETURN_IF_ERROR(graph_set_handle(owner, &node->outputs[i], handle, status));
  return TF_OK;
}

TF_Code graph_infer_handles(graph *owner, graph_node *node, TF_Status *status) {
  if (graph_has_trait(node, OP_NAMES_VARIABLE)) return describe_variable(owner, node, status);
  if (owner->handles && (node->signature->v1 == V1_SWITCH || node->signature->v1 == V1_ENTER))
    return pass_through_flow(owner, node, status);
  if (!owner->handles || !graph_has_trait(node, OP_READS_VARIABLE | OP_FORWARDS_INPUTS))
    return TF_OK;
  for (uint32_t i = 0; i < node->input_count; i++) {
    proto_reader handle = graph_handle_of(owner, node->inputs[i]);
    if (wire_length(handle) == 0) continue;
    STATUS_RETURN_IF_ERROR(graph_has_trait(node, OP_READS_VARIABLE)
                               ? infer_read(owner, node->outputs, handle, status)
                               : graph_set_handle(owner, &node->outputs[i], handle, status));
  }
  return TF_OK;
}
