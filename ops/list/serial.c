/* The message is a Variant whose tensors are the items that are set. Its metadata is a run of
 * varints (how many items are unset, their indices, the dtype and the most items), followed by the
 * element shape as a TensorShape. */
#include "ops/list/serial.h"

#include "proto/tensor.h"
#include "proto/values.h"

#define TYPE_NAME "tensorflow::TensorList"

enum { LONGEST_VARINT = 10 };

static uint8_t *write_varint(uint8_t *at, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *at++ = (uint8_t)(value | 0x80);
  *at = (uint8_t)value;
  return at + 1;
}

static TF_Code write_metadata(const tensor_list *self, size_t unset_count, ProtobufCBinaryData *out,
                              arena *memory, TF_Status *status) {
  const Pb__TensorShape *element_shape = proto_from_shape(self->element_shape, memory);
  if (memory->failed) return status_no_memory(status);
  uint8_t *at = out->data =
      arena_alloc(memory, (unset_count + 3) * LONGEST_VARINT +
                              protobuf_c_message_get_packed_size(&element_shape->base));
  if (!at) return status_no_memory(status);
  at = write_varint(at, unset_count);
  for (int64_t i = 0; i < self->count; i++)
    if (!self->items[i].storage) at = write_varint(at, (uint64_t)i);
  at = write_varint(at, self->dtype);
  at = write_varint(at, (uint64_t)(int64_t)self->max_count);
  out->len = (size_t)(at - out->data) + protobuf_c_message_pack(&element_shape->base, at);
  return TF_OK;
}

TF_Code list_serialize(const void *list, TF_Buffer *out, TF_Status *status) {
  const tensor_list *self = list;
  TF_Code code;
  arena memory = {0};
  Pb__Variant message = PB__VARIANT__INIT;
  message.type_name = (ProtobufCBinaryData){strlen(TYPE_NAME), (uint8_t *)TYPE_NAME};
  message.tensors = arena_zeroed(&memory, (size_t)self->count, sizeof(void *));
  for (int64_t i = 0; i < self->count; i++) {
    if (!self->items[i].storage) continue;
    Pb__Tensor *item = arena_alloc(&memory, sizeof *item);
    if (!item || !message.tensors) STATUS_TRY(status_no_memory(status));
    STATUS_TRY(proto_from_tensor(&self->items[i], item, &memory, status));
    message.tensors[message.n_tensors++] = item;
  }
  STATUS_TRY(write_metadata(self, (size_t)self->count - message.n_tensors, &message.metadata,
                            &memory, status));
  return proto_finish_into(&message, &memory, out, status);
done:
  arena_destroy(&memory);
  return code;
}

static TF_Code refuse(const char *flaw, TF_Status *status) {
  return status_invalid(status, "a serialized tensor list %s", flaw);
}

/* `unset` reads the indices of the items that the message leaves out, which ascend. */
static TF_Code read_items(const Pb__Variant *message, proto_reader unset, tensor_list *self,
                          TF_Status *status) {
  uint64_t next_unset;
  bool has_unset = proto_read_varint(&unset, &next_unset);
  size_t used = 0;
  for (int64_t i = 0; i < self->count; i++) {
    if (has_unset && next_unset == (uint64_t)i) {
      has_unset = proto_read_varint(&unset, &next_unset);
      continue;
    }
    if (used == message->n_tensors) return refuse("has indices out of order or range", status);
    STATUS_RETURN_IF_ERROR(proto_to_tensor(message->tensors[used++], &self->items[i], status));
    if (self->items[i].dtype != self->dtype) return refuse("has an item of another dtype", status);
  }
  return TF_OK;
}

static TF_Code read_list(const Pb__Variant *message, arena *memory, TF_TString *element,
                         TF_Status *status) {
  if (message->metadata.len == 0) return refuse("has no metadata", status);
  proto_reader rest = {message->metadata.data, message->metadata.data + message->metadata.len};
  uint64_t unset_count, index, dtype, max_count;
  bool valid = proto_read_varint(&rest, &unset_count);
  proto_reader unset = rest;
  for (uint64_t i = 0; valid && i < unset_count; i++) valid = proto_read_varint(&rest, &index);
  unset.end = rest.at;
  if (!valid || !proto_read_varint(&rest, &dtype) || !proto_read_varint(&rest, &max_count))
    return refuse("is cut off", status);
  if (dtype > DTYPE_LAST || dtype == DTYPE_NONE) return refuse("has an unknown dtype", status);

  Pb__TensorShape *spelled;
  int64_t dims[SHAPE_MAX_RANK];
  shape element_shape;
  tensor_list *self;
  STATUS_RETURN_IF_ERROR(proto_decode(&pb__tensor_shape__descriptor, rest.at,
                                      (size_t)(rest.end - rest.at), memory, &spelled, status));
  STATUS_RETURN_IF_ERROR(proto_to_shape(spelled, dims, &element_shape, status));
  STATUS_RETURN_IF_ERROR(list_new(element, (TF_DataType)dtype, element_shape, &self, status));
  self->max_count = (int32_t)max_count;
  STATUS_RETURN_IF_ERROR(list_resize(self, (int64_t)(unset_count + message->n_tensors), status));
  return read_items(message, unset, self, status);
}

TF_Code list_decode(const char *bytes, size_t size, TF_TString *element, TF_Status *status) {
  if (size == 0) return status_invalid(status, "the variant is empty, and holds no tensor list");
  TF_Code code;
  arena memory = {0};
  Pb__Variant *message;
  STATUS_TRY(proto_decode(&pb__variant__descriptor, bytes, size, &memory, &message, status));
  const char *name = message->type_name.len ? (const char *)message->type_name.data : "";
  code = text_spells(name, message->type_name.len, TYPE_NAME)
             ? read_list(message, &memory, element, status)
             : status_invalid(status, "the variant holds a %s, not a tensor list",
                              QUOTED_BYTES(name, message->type_name.len));
done:
  arena_destroy(&memory);
  return code;
}
