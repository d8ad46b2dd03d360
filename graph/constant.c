#include "graph/constant.h"

#include "proto/tensor.h"

enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK = 3, DIM_SIZE = 1 };

proto_reader graph_constant_wire(const graph_node *node) {
  /* The signature has the tensor only where that was bound to a placeholder. */
  const attr_value *bound = attr_set_lookup(&node->signature->attrs, "value");
  if (bound && bound->kind == ATTR_TENSOR && attr_length(*bound))
    return wire_of(attr_bytes(*bound), attr_length(*bound));
  return wire_get(wire_lookup(node->wire, WIRE_NODE_ATTR, "value"), WIRE_ATTR_TENSOR);
}

static TF_Code read_shape(proto_reader message, shape_buffer *out, TF_Status *status) {
  if (wire_get_int(message, SHAPE_UNKNOWN_RANK))
    return status_invalid(status, "its value has an unknown rank");
  out->rank = 0;
  for (proto_reader dim; wire_next(&message, SHAPE_DIM, &dim);) {
    if (out->rank == SHAPE_MAX_RANK)
      return status_invalid(status, "its value's rank is above the limit of %d", SHAPE_MAX_RANK);
    out->dims[out->rank++] = wire_get_int(dim, DIM_SIZE);
  }
  return TF_OK;
}

TF_Code constant_read_header(proto_reader tensor, constant_header *out, TF_Status *status) {
  out->dtype = (TF_DataType)wire_get_int(tensor, TENSOR_DTYPE);
  out->content = wire_get(tensor, WIRE_TENSOR_CONTENT);
  STATUS_RETURN_IF_ERROR(read_shape(wire_get(tensor, TENSOR_SHAPE), &out->shape, status));
  return shape_count(shape_of(&out->shape), &out->count, status);
}

static TF_Code check_dtype(const graph_node *node, TF_DataType given, TF_Status *status) {
  if (given == node->outputs->dtype) return TF_OK;
  return status_invalid(status, "its value is a tensor of %s, but its dtype is %s",
                        dtype_name(given), dtype_name(node->outputs->dtype));
}

TF_Code graph_check_constant(const graph_node *node, TF_Status *status) {
  enum { MOST_DECODED = 4096 };
  const attr_value *value = attr_set_lookup(&node->signature->attrs, "value");
  if (!value || value->kind != ATTR_TENSOR) return TF_OK; /* a placeholder */
  constant_header header;
  proto_reader wire = graph_constant_wire(node);
  STATUS_RETURN_IF_ERROR(constant_read_header(wire, &header, status));
  STATUS_RETURN_IF_ERROR(check_dtype(node, header.dtype, status));
  size_t given = wire_length(header.content), wanted;
  if (given == 0 || header.count == 0 || !dtype_is_valid(header.dtype)) return TF_OK;
  if (!dtype_is_boxed(header.dtype) &&
      (__builtin_mul_overflow(header.count, dtype_size(header.dtype), &wanted) || given != wanted))
    return status_invalid(status, "its value of %s%s cannot have %zu bytes of content",
                          dtype_name(header.dtype), SHAPE_STRING(shape_of(&header.shape)), given);
  /* Any bytes are numbers, but not any are bools or strings. */
  if ((header.dtype != TF_BOOL && !dtype_is_boxed(header.dtype)) || given > MOST_DECODED ||
      header.count > MOST_DECODED)
    return TF_OK;
  TF_Tensor decoded = {0};
  TF_Code code = proto_decode_tensor(wire.at, wire_length(wire), &decoded, status);
  tensor_clear(&decoded);
  return code;
}

TF_Code graph_decode_constant(graph_node *node, TF_Status *status) {
  if (node->outputs->constant) return check_dtype(node, node->outputs->constant->dtype, status);
  TF_Tensor *value = tensor_new(status);
  if (!value) return TF_RESOURCE_EXHAUSTED;
  proto_reader wire = graph_constant_wire(node);
  TF_Code code = proto_decode_tensor(wire.at, wire_length(wire), value, status);
  if (code == TF_OK) code = check_dtype(node, value->dtype, status);
  node->outputs->constant = tensor_finish(value, code);
  return code;
}

TF_Code graph_set_constant(graph_value *value, const TF_Tensor *tensor, TF_Status *status) {
  return (value->constant = tensor_new_shared(tensor, status)) ? TF_OK : TF_RESOURCE_EXHAUSTED;
}
