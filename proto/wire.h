/* Reading a validated model in place, so that its weights are never copied or even touched. */
#ifndef OPYARD_PROTO_WIRE_H
#define OPYARD_PROTO_WIRE_H

#include "proto/codec.h"

/* Field numbers, as in proto/model.proto and proto/framework.proto. */
enum {
  WIRE_SAVED_MODEL_GRAPHS = 2,
  WIRE_META_INFO = 1,
  WIRE_META_GRAPH = 2,
  WIRE_META_SIGNATURE = 5,
  WIRE_SIGNATURE_DEF_INPUT = 1,
  WIRE_SIGNATURE_DEF_OUTPUT = 2,
  WIRE_INFO_TAGS = 4,
  WIRE_GRAPH_NODE = 1,
  WIRE_GRAPH_LIBRARY = 2,
  WIRE_GRAPH_VERSIONS = 4,
  WIRE_VERSIONS_PRODUCER = 1,
  WIRE_VERSIONS_MIN_CONSUMER = 2,
  WIRE_LIBRARY_FUNCTION = 1,
  WIRE_LIBRARY_GRADIENT = 2,
  WIRE_FUNCTION_SIGNATURE = 1,
  WIRE_FUNCTION_NODE = 3,
  WIRE_FUNCTION_RESULT = 4,
  WIRE_FUNCTION_ATTR = 5,
  WIRE_FUNCTION_CONTROL_RESULT = 6,
  WIRE_FUNCTION_ARG_ATTR = 7,
  WIRE_ARG_ATTR = 1,
  WIRE_SIGNATURE_INPUT = 2,
  WIRE_SIGNATURE_OUTPUT = 3,
  WIRE_SIGNATURE_ATTR = 4,
  WIRE_SIGNATURE_DESCRIPTION = 6,
  WIRE_SIGNATURE_IS_STATEFUL = 17,
  WIRE_SIGNATURE_CONTROL_OUTPUT = 20,
  WIRE_ARG_TYPE = 3,
  WIRE_ATTR_DEF_TYPE = 2,
  WIRE_NAME = 1, /* of a node or a signature */
  WIRE_NODE_OP = 2,
  WIRE_NODE_INPUT = 3,
  WIRE_NODE_DEVICE = 4,
  WIRE_NODE_ATTR = 5,
  WIRE_NODE_FULL_TYPE = 7,
  WIRE_KEY = 1, /* of a map's entry */
  WIRE_VALUE = 2,
  WIRE_ATTR_LIST = 1,
  WIRE_ATTR_STRING = 2, /* in a value, and in its list */
  WIRE_ATTR_INT = 3,
  WIRE_ATTR_BOOL = 5,
  WIRE_ATTR_TYPE = 6,
  WIRE_ATTR_SHAPE = 7,
  WIRE_ATTR_TENSOR = 8,
  WIRE_ATTR_FUNC = 10,
  WIRE_TENSOR_CONTENT = 4,
};

static inline proto_reader wire_of(const void *bytes, size_t length) {
  return (proto_reader){bytes, (const uint8_t *)bytes + length};
}

static inline proto_reader wire_of_string(const char *string) {
  return wire_of(string, strlen(string));
}

static inline proto_reader wire_of_text(const text *bytes) {
  return wire_of(text_string(bytes), bytes->length);
}

static inline size_t wire_length(proto_reader bytes) { return (size_t)(bytes.end - bytes.at); }
static inline const char *wire_chars(proto_reader bytes) { return (const char *)bytes.at; }

#define WIRE_QUOTED(bytes) QUOTED_BYTES(wire_chars(bytes), wire_length(bytes))

static inline bool wire_spells(proto_reader bytes, const char *string) {
  return text_spells(wire_chars(bytes), wire_length(bytes), string);
}

static inline bool wire_equal(proto_reader a, proto_reader b) {
  return wire_length(a) == wire_length(b) && memcmp(a.at, b.at, wire_length(a)) == 0;
}

/* Moves past `prefix` if the bytes start with it. */
static inline bool wire_take(proto_reader *bytes, const char *prefix) {
  size_t length = strlen(prefix);
  if (wire_length(*bytes) < length || memcmp(bytes->at, prefix, length) != 0) return false;
  bytes->at += length;
  return true;
}

/* The next value of a repeated string or message. */
static inline bool wire_next(proto_reader *message, uint32_t number, proto_reader *out) {
  for (proto_field field; proto_read_field(message, &field);) {
    if (field.number != number || !field.has_length) continue;
    *out = field.bytes;
    return true;
  }
  return false;
}

/* The value of a singular string or message, which is empty if it is not there. */
static inline proto_reader wire_get(proto_reader message, uint32_t number) {
  proto_reader value = {message.at, message.at};
  while (wire_next(&message, number, &value)) continue;
  return value;
}

/* The value of a singular integer, enum or bool, which is 0 if it is not there. */
static inline int64_t wire_get_int(proto_reader message, uint32_t number) {
  uint64_t value = 0, tag;
  proto_reader at = message;
  for (proto_field field; proto_read_field(&message, &field); at = message)
    if (field.number == number && proto_read_varint(&at, &tag) &&
        (tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT)
      proto_read_varint(&at, &value);
  return (int64_t)value;
}

/* The value of `key` in a map. Its `at` is NULL if the map has no such key. */
static inline proto_reader wire_lookup(proto_reader message, uint32_t number, const char *key) {
  proto_reader value = {0};
  for (proto_reader entry; wire_next(&message, number, &entry);)
    if (wire_spells(wire_get(entry, WIRE_KEY), key)) value = wire_get(entry, WIRE_VALUE);
  return value;
}

/* Copies a message without one of its fields. */
static inline void wire_add_all_but(text *out, proto_reader message, uint32_t number) {
  const uint8_t *start = message.at;
  for (proto_field field; proto_read_field(&message, &field); start = message.at)
    if (field.number != number) text_add_bytes(out, start, (size_t)(message.at - start));
}

#endif
