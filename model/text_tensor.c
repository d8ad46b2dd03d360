#include "model/text_tensor.h"

#include "graph/constant.h"
#include "proto/tensor.h"
#include "proto/text_model.pb-c.h"

/* In one occurrence of a field. The text parser packs all numbers. */
static size_t count_values(const ProtobufCFieldDescriptor *field, proto_reader bytes) {
  if (field->label != PROTOBUF_C_LABEL_REPEATED) return wire_length(bytes); /* 8-bit floats */
  if (field->type == PROTOBUF_C_TYPE_BYTES) return 1;
  if (field->type == PROTOBUF_C_TYPE_FLOAT) return wire_length(bytes) / sizeof(float);
  if (field->type == PROTOBUF_C_TYPE_DOUBLE) return wire_length(bytes) / sizeof(double);
  size_t count = 0;
  for (uint64_t value; proto_read_varint(&bytes, &value);) count++;
  return count;
}

typedef struct value_range {
  int64_t lowest, highest;
} value_range;

/* Of a type that is narrower than its field; both are 0 for any other. A 16-bit float is given by
 * its bits, which some of TensorFlow's converters write as a signed number. */
static value_range range_of(TF_DataType dtype) {
  switch (dtype) {
    case TF_INT4: return (value_range){-8, 7};
    case TF_UINT4: return (value_range){0, 15};
    case TF_INT8:
    case TF_QINT8: return (value_range){INT8_MIN, INT8_MAX};
    case TF_UINT8:
    case TF_QUINT8: return (value_range){0, UINT8_MAX};
    case TF_INT16:
    case TF_QINT16: return (value_range){INT16_MIN, INT16_MAX};
    case TF_UINT16:
    case TF_QUINT16: return (value_range){0, UINT16_MAX};
    case TF_HALF:
    case TF_BFLOAT16: return (value_range){INT16_MIN, UINT16_MAX};
    default: return (value_range){0, 0};
  }
}

static TF_Code check_range(TF_DataType dtype, const char *field, proto_reader bytes,
                           TF_Status *status) {
  value_range range = range_of(dtype);
  for (uint64_t bits; range.highest && proto_read_varint(&bytes, &bits);) {
    int64_t value = (int64_t)bits;
    if (value < range.lowest || value > range.highest)
      return status_invalid(status, "'%s' has %lld, but for %s it takes %lld to %lld", field,
                            (long long)value, dtype_name(dtype), (long long)range.lowest,
                            (long long)range.highest);
  }
  return TF_OK;
}

static TF_Code check_count(const constant_header *tensor, const char *field, size_t count,
                           TF_Status *status) {
  if (count && wire_length(tensor->content))
    return status_invalid(status, "a tensor cannot have both 'tensor_content' and '%s'", field);
  size_t parts = tensor->dtype == TF_COMPLEX64 || tensor->dtype == TF_COMPLEX128 ? 2 : 1;
  if (count % parts)
    return status_invalid(status, "the last number in '%s' has no imaginary part", field);
  /* One value fills a tensor of any shape, and TensorFlow writes it for an empty one too. */
  size_t elements = count / parts;
  if (elements <= 1 || elements <= (size_t)tensor->count) return TF_OK;
  return status_invalid(status, "'%s' has %zu elements, but its tensor_shape %s holds %lld", field,
                        elements, SHAPE_STRING(shape_of(&tensor->shape)), (long long)tensor->count);
}

TF_Code model_check_text_tensor(const ProtobufCMessageDescriptor *type, proto_reader message,
                                TF_Status *status) {
  constant_header tensor;
  /* Whatever reads the tensor reports a bad dtype or shape. */
  if (type != &pb_text__tensor__descriptor ||
      constant_read_header(message, &tensor, NULL) != TF_OK || !dtype_is_valid(tensor.dtype))
    return TF_OK;
  const ProtobufCFieldDescriptor *wanted = proto_tensor_values_field(tensor.dtype);
  size_t count = 0;
  for (proto_field field; proto_read_field(&message, &field);) {
    if (field.number <= WIRE_TENSOR_CONTENT) continue;
    if (field.number != wanted->id)
      return status_invalid(status, "a tensor of %s has its values in '%s', not in '%s'",
                            dtype_name(tensor.dtype), wanted->name,
                            protobuf_c_message_descriptor_get_field(type, field.number)->name);
    STATUS_RETURN_IF_ERROR(check_range(tensor.dtype, wanted->name, field.bytes, status));
    count += count_values(wanted, field.bytes);
  }
  return check_count(&tensor, wanted->name, count, status);
}
