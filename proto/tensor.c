#include "proto/tensor.h"

#include "core/object.h"
#include "core/tstring.h"
#include "proto/values.h"
#include "tensorflow/c/c_api.h"

/* A TensorProto has its elements either as raw bytes in tensor_content, or in the repeated field
 * for their type, whose last value stands for all that are missing. */

/* That field of a message, for numbers. Narrow integers travel as 32-bit ones. */
typedef struct number_field {
  size_t *count;
  void *array_pointer;
  size_t value_size;
  size_t values_per_element;
} number_field;

#define NUMBER_FIELD(name, per_element) \
  ((number_field){&message->n_##name, &message->name, sizeof *message->name, per_element})

static number_field field_for(Pb__Tensor *message, TF_DataType dtype) {
  switch (dtype) {
    case TF_FLOAT: return NUMBER_FIELD(float_val, 1);
    case TF_DOUBLE: return NUMBER_FIELD(double_val, 1);
    case TF_COMPLEX64: return NUMBER_FIELD(scomplex_val, 2);
    case TF_COMPLEX128: return NUMBER_FIELD(dcomplex_val, 2);
    case TF_INT64: return NUMBER_FIELD(int64_val, 1);
    case TF_UINT32: return NUMBER_FIELD(uint32_val, 1);
    case TF_UINT64: return NUMBER_FIELD(uint64_val, 1);
    case TF_BOOL: return NUMBER_FIELD(bool_val, 1);
    case TF_HALF:
    case TF_BFLOAT16: return NUMBER_FIELD(half_val, 1);
    case TF_FLOAT8_E5M2:
    case TF_FLOAT8_E4M3FN:
    case TF_FLOAT8_E4M3FNUZ:
    case TF_FLOAT8_E4M3B11FNUZ:
    case TF_FLOAT8_E5M2FNUZ:
      return (number_field){&message->float8_val.len, &message->float8_val.data, 1, 1};
    default: return NUMBER_FIELD(int_val, 1);
  }
}

typedef struct boxed_field {
  size_t *count;
  ProtobufCBinaryData **values;
} boxed_field;

static boxed_field boxed_field_for(Pb__Tensor *message, TF_DataType dtype) {
  if (dtype == TF_RESOURCE)
    return (boxed_field){&message->n_resource_handle_val, &message->resource_handle_val};
  if (dtype == TF_VARIANT) return (boxed_field){&message->n_variant_val, &message->variant_val};
  return (boxed_field){&message->n_string_val, &message->string_val};
}

const ProtobufCFieldDescriptor *proto_tensor_values_field(TF_DataType dtype) {
  Pb__Tensor message;
  size_t *count = dtype_is_boxed(dtype) ? boxed_field_for(&message, dtype).count
                                        : field_for(&message, dtype).count;
  size_t offset = (size_t)((char *)count - (char *)&message);
  const ProtobufCFieldDescriptor *field = pb__tensor__descriptor.fields;
  while (field->quantifier_offset != offset && field->offset != offset) field++;
  return field;
}

static void read_numbers(Pb__Tensor *message, const TF_Tensor *tensor) {
  number_field field = field_for(message, tensor->dtype);
  size_t given = *field.count / field.values_per_element, size = dtype_size(tensor->dtype);
  char *elements = tensor_data(tensor);
  if (given == 0) {
    memset(elements, 0, tensor_bytes(tensor));
    return;
  }
  const char *values;
  memcpy(&values, field.array_pointer, sizeof values);
  /* On a little-endian host, the first bytes of a wide integer are the narrow one. */
  size_t stride = field.value_size * field.values_per_element;
  for (size_t i = 0; i < (size_t)tensor->count; i++)
    memcpy(elements + i * size, values + (i < given ? i : given - 1) * stride, size);
}

static TF_Code read_boxed(Pb__Tensor *message, const TF_Tensor *tensor, TF_Status *status) {
  boxed_field field = boxed_field_for(message, tensor->dtype);
  TF_TString *elements = tensor_data(tensor);
  size_t given = *field.count;
  for (size_t i = 0; given && i < (size_t)tensor->count; i++) {
    ProtobufCBinaryData value = (*field.values)[i < given ? i : given - 1];
    if (!tstring_assign(&elements[i], (const char *)value.data, value.len))
      return status_no_memory(status);
  }
  return TF_OK;
}

/* Boxed content is every element's length as a varint, and then their bytes. */
static TF_Code read_boxed_content(ProtobufCBinaryData content, const TF_Tensor *tensor,
                                  TF_Status *status) {
  proto_reader lengths = {content.data, content.data + content.len}, bytes = lengths;
  uint64_t length;
  bool valid = true;
  for (int64_t i = 0; valid && i < tensor->count; i++) valid = proto_read_varint(&bytes, &length);
  TF_TString *elements = tensor_data(tensor);
  for (int64_t i = 0; valid && i < tensor->count; i++) {
    valid = proto_read_varint(&lengths, &length) && length <= (uint64_t)(bytes.end - bytes.at);
    if (!valid) break;
    if (!tstring_assign(&elements[i], (const char *)bytes.at, length))
      return status_no_memory(status);
    bytes.at += length;
  }
  if (valid && bytes.at == bytes.end) return TF_OK;
  return status_invalid(status, "a TensorProto's content does not hold %lld strings",
                        (long long)tensor->count);
}

static TF_Code read_elements(Pb__Tensor *message, const TF_Tensor *tensor, TF_Status *status) {
  ProtobufCBinaryData content = message->tensor_content;
  if (tensor->count == 0) return TF_OK;
  if (dtype_is_boxed(tensor->dtype))
    return content.len ? read_boxed_content(content, tensor, status)
                       : read_boxed(message, tensor, status);
  for (size_t i = 0; tensor->dtype == TF_BOOL && i < content.len; i++)
    if (content.data[i] > 1)
      return status_invalid(status, "a TensorProto has a bool of value %d", content.data[i]);
  if (content.len)
    memcpy(tensor_data(tensor), content.data, content.len);
  else
    read_numbers(message, tensor);
  return TF_OK;
}

TF_Code proto_to_tensor(Pb__Tensor *message, TF_Tensor *out, TF_Status *status) {
  int64_t dims[SHAPE_MAX_RANK];
  shape whole;
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(proto_to_shape(message->tensor_shape, dims, &whole, status));
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, (TF_DataType)message->dtype, whole, status));
  size_t given = message->tensor_content.len;
  if (given && layout.count &&
      (dtype_is_boxed(layout.dtype) ? given < (size_t)layout.count : given != layout.bytes))
    return status_invalid(status, "a TensorProto of %s%s cannot have %zu bytes of content",
                          dtype_name(layout.dtype), SHAPE_STRING(whole), given);
  STATUS_RETURN_IF_ERROR(tensor_init_host(out, &layout, status));
  TF_Code code = read_elements(message, out, status);
  if (code != TF_OK) tensor_clear(out);
  return code;
}

TF_Code proto_decode_tensor(const void *bytes, size_t length, TF_Tensor *out, TF_Status *status) {
  arena memory = {0};
  Pb__Tensor *message;
  TF_Code code = proto_decode(&pb__tensor__descriptor, bytes, length, &memory, &message, status);
  if (code == TF_OK) code = proto_to_tensor(message, out, status);
  arena_destroy(&memory);
  return code;
}

void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status) {
  if (!status_require(from && to, "the buffer or the tensor", status)) return;
  TF_Tensor decoded = {0};
  if (proto_decode_tensor(from->data, from->length, &decoded, status) != TF_OK) return;
  tensor_clear(to);
  *to = decoded;
}

static void write_single_number(Pb__Tensor *message, const TF_Tensor *tensor, arena *memory) {
  number_field field = field_for(message, tensor->dtype);
  size_t size = dtype_size(tensor->dtype), width = field.value_size * field.values_per_element;
  unsigned char *value = arena_alloc(memory, width);
  if (!value) return;
  memcpy(value, tensor_data(tensor), size);
  dtype_set signed_narrow = DTYPE_BIT(TF_INT8) | DTYPE_BIT(TF_INT16) | DTYPE_BIT(TF_QINT8) |
                            DTYPE_BIT(TF_QINT16) | DTYPE_BIT(TF_INT4);
  bool negative = dtype_set_has(signed_narrow, tensor->dtype) && value[size - 1] >= 0x80;
  memset(value + size, negative ? 0xff : 0, width - size);
  memcpy(field.array_pointer, &value, sizeof value);
  *field.count = field.values_per_element;
}

/* An object can hold tensors of objects, so this recurses. */
static TF_Code write_object(const object_header *object, ProtobufCBinaryData *out, arena *memory,
                            TF_Status *status) {
  static THREAD_LOCAL int depth;
  if (depth == PROTO_MAX_OBJECT_DEPTH)
    return status_invalid(status, "cannot serialize a %s that is nested more than %d deep",
                          object->type->name, PROTO_MAX_OBJECT_DEPTH);
  TF_Buffer bytes = {0};
  depth++;
  TF_Code code = object->type->serialize(object_fields(object), &bytes, status);
  depth--;
  if (code != TF_OK) return code;
  *out = (ProtobufCBinaryData){bytes.length,
                               (uint8_t *)arena_string(memory, bytes.data, bytes.length)};
  bytes.data_deallocator((void *)bytes.data, bytes.length);
  return TF_OK;
}

static TF_Code write_boxed(Pb__Tensor *message, const TF_Tensor *tensor, arena *memory,
                           TF_Status *status) {
  boxed_field field = boxed_field_for(message, tensor->dtype);
  const TF_TString *elements = tensor_data(tensor);
  *field.count = (size_t)tensor->count;
  ProtobufCBinaryData *values = *field.values = arena_zeroed(memory, *field.count, sizeof *values);
  for (size_t i = 0; values && i < *field.count; i++) {
    const object_header *object = object_header_in(&elements[i]);
    if (object && object->type->serialize)
      STATUS_RETURN_IF_ERROR(write_object(object, &values[i], memory, status));
    else
      values[i] = (ProtobufCBinaryData){TF_StringGetSize(&elements[i]),
                                        (uint8_t *)TF_StringGetDataPointer(&elements[i])};
  }
  return TF_OK;
}

TF_Code proto_from_tensor(const TF_Tensor *tensor, Pb__Tensor *out, arena *memory,
                          TF_Status *status) {
  *out = (Pb__Tensor)PB__TENSOR__INIT;
  out->dtype = (Pb__DataType)tensor->dtype;
  out->tensor_shape = proto_from_shape(tensor_shape(tensor), memory);
  if (dtype_is_boxed(tensor->dtype))
    STATUS_RETURN_IF_ERROR(write_boxed(out, tensor, memory, status));
  else if (tensor->count == 1) /* as TensorFlow writes it, for readers that expect no other form */
    write_single_number(out, tensor, memory);
  else
    out->tensor_content = (ProtobufCBinaryData){tensor_bytes(tensor), tensor_data(tensor)};
  return memory->failed ? status_no_memory(status) : TF_OK;
}

TF_Code proto_tensor_to_attr(const TF_Tensor *tensor, attr_value *out, TF_Status *status) {
  *out = (attr_value){0};
  if (!tensor) return status_invalid(status, "the tensor is NULL");
  if (tensor->storage->device) return status_invalid(status, "the tensor is not in host memory");
  arena memory = {0};
  Pb__Tensor message;
  TF_Code code = proto_from_tensor(tensor, &message, &memory, status);
  if (code == TF_OK) return proto_tensor_message_to_attr(&message, &memory, out, status);
  arena_destroy(&memory);
  return code;
}
