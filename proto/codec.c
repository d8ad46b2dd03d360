#include "proto/codec.h"

#include "core/buffer.h"

/* Decoded, an empty message takes up to 165 times its bytes on the wire, and a real model about 5
 * times. The bound lets any small input through, and refuses only large ones made of padding. */
enum { MEMORY_ALLOWANCE = 64 << 20, MEMORY_PER_BYTE = 32 };

bool proto_read_varint(proto_reader *in, uint64_t *out) {
  *out = 0;
  for (int shift = 0; shift < 70 && in->at < in->end; shift += 7) {
    uint8_t byte = *in->at++;
    *out |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

/* Moves past a field's value, and gives the bytes of one that has a length. */
static bool read_value(proto_reader *in, uint64_t wire_type, proto_reader *out_bytes) {
  uint64_t size;
  switch (wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT: return proto_read_varint(in, &size);
    case PROTOBUF_C_WIRE_TYPE_64BIT: size = 8; break;
    case PROTOBUF_C_WIRE_TYPE_32BIT: size = 4; break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
      if (!proto_read_varint(in, &size)) return false;
      break;
    default: return false;
  }
  if (size > (uint64_t)(in->end - in->at)) return false;
  *out_bytes = (proto_reader){in->at, in->at + size};
  in->at += size;
  return true;
}

bool proto_read_any_field(proto_reader *in, proto_field *out) {
  proto_reader next = *in;
  uint64_t tag;
  if (!proto_read_varint(&next, &tag) || tag < 8 || tag > UINT32_MAX ||
      !read_value(&next, tag & 7, &out->bytes))
    return false;
  out->number = (uint32_t)(tag >> 3);
  out->has_length = (tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
  *in = next;
  return true;
}

/* Most messages number their fields from 1 without a gap, which spares protobuf-c's search. */
static const ProtobufCFieldDescriptor *field_of(const ProtobufCMessageDescriptor *descriptor,
                                                uint32_t number) {
  if (number <= descriptor->n_fields && descriptor->fields[number - 1].id == number)
    return &descriptor->fields[number - 1];
  return protobuf_c_message_descriptor_get_field(descriptor, number);
}

/* Walks the message for what protobuf-c would overflow its stack on, or silently cut short. */
static TF_Code guard(const ProtobufCMessageDescriptor *descriptor, proto_reader in, int depth,
                     TF_Status *status) {
  if (depth > PROTO_MAX_DEPTH)
    return status_invalid(status, "messages nest more than %d deep", PROTO_MAX_DEPTH);
  while (in.at < in.end) {
    proto_field found = {0};
    if (!proto_read_field(&in, &found))
      return status_invalid(status, "a field of %s is malformed or cut off",
                            descriptor->short_name);
    proto_reader value = found.bytes;
    if (!found.has_length || value.at == value.end) continue;
    const ProtobufCFieldDescriptor *field = field_of(descriptor, found.number);
    if (!field) continue;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
      STATUS_RETURN_IF_ERROR(guard(field->descriptor, value, depth + 1, status));
    else if (field->type == PROTOBUF_C_TYPE_STRING &&
             memchr(value.at, '\0', (size_t)(value.end - value.at)))
      return status_invalid(status, "%s.%s contains a NUL byte", descriptor->short_name,
                            field->name);
  }
  return TF_OK;
}

TF_Code proto_validate(const ProtobufCMessageDescriptor *descriptor, proto_reader message,
                       TF_Status *status) {
  if ((size_t)(message.end - message.at) > PROTO_MAX_SIZE)
    return status_invalid(status, "it has 2 GB or more");
  return guard(descriptor, message, 0, status);
}

static void *allocate(void *memory, size_t size) { return arena_alloc(memory, size); }

static void keep(void *memory UNUSED, void *block UNUSED) {}

static TF_Code unpack(const ProtobufCMessageDescriptor *descriptor, const uint8_t *bytes,
                      size_t length, arena *memory, ProtobufCMessage **out, TF_Status *status) {
  if (!bytes && length) return status_invalid(status, "its %zu bytes are NULL", length);
  if (length > PROTO_MAX_SIZE) return status_invalid(status, "it has 2 GB or more");
  if (length)
    STATUS_RETURN_IF_ERROR(guard(descriptor, (proto_reader){bytes, bytes + length}, 0, status));

  size_t outer_limit = memory->limit;
  memory->limit = memory->total + MEMORY_ALLOWANCE + length * MEMORY_PER_BYTE;
  *out = protobuf_c_message_unpack(descriptor, &(ProtobufCAllocator){allocate, keep, memory},
                                   length, bytes);
  memory->limit = outer_limit;
  if (*out) return TF_OK;
  if (memory->failed)
    return status_set(status, TF_RESOURCE_EXHAUSTED,
                      "out of memory, or past the limit of %d times its size", MEMORY_PER_BYTE);
  return status_invalid(status, "a field has the wrong type");
}

TF_Code proto_decode(const ProtobufCMessageDescriptor *descriptor, const void *bytes, size_t length,
                     arena *memory, void *out_message_pointer, TF_Status *status) {
  ProtobufCMessage *message = NULL;
  TF_Code code = unpack(descriptor, bytes, length, memory, &message, status);
  if (code != TF_OK) status_prefix(status, "cannot read a serialized %s: ", descriptor->short_name);
  memcpy(out_message_pointer, &message, sizeof(void *));
  return code;
}

void *proto_new(const ProtobufCMessageDescriptor *descriptor, arena *memory) {
  void *message = arena_alloc(memory, descriptor->sizeof_message);
  if (message) protobuf_c_message_init(descriptor, message);
  return message;
}

static TF_Code pack(const ProtobufCMessage *message, TF_Buffer *buffer, TF_Status *status) {
  size_t size = protobuf_c_message_get_packed_size(message);
  if (size > PROTO_MAX_SIZE)
    return status_invalid(status, "cannot serialize a %s of 2 GB or more",
                          message->descriptor->short_name);
  STATUS_RETURN_IF_ERROR(buffer_allocate(buffer, size, status));
  protobuf_c_message_pack(message, (uint8_t *)buffer->data);
  return TF_OK;
}

TF_Code proto_finish_into(const void *message, arena *memory, TF_Buffer *empty_buffer,
                          TF_Status *status) {
  TF_Code code = memory->failed ? status_no_memory(status) : pack(message, empty_buffer, status);
  arena_destroy(memory);
  return code;
}

TF_Buffer *proto_finish(const void *message, arena *memory, TF_Status *status) {
  TF_Buffer *buffer = TF_NewBuffer();
  if (!buffer) memory->failed = true;
  if (proto_finish_into(message, memory, buffer, status) == TF_OK) return buffer;
  TF_DeleteBuffer(buffer);
  return NULL;
}
