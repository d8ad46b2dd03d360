/* A block is its expanded length, and then elements. Each is literal bytes, or a copy of output
 * from some distance back. The lowest two bits of its first byte tell which. */
#include "model/checkpoint/snappy.h"

enum { LITERAL, COPY_NEAR, COPY_MIDDLE, COPY_FAR };
enum { LONGEST_INLINE_LITERAL = 60, MOST_EXPANSION = 22 };

static bool add_little_endian(proto_reader *in, size_t width, size_t *number) {
  if (wire_length(*in) < width) return false;
  for (size_t i = 0; i < width; i++) *number += (size_t)*in->at++ << 8 * i;
  return true;
}

/* `*distance` is 0 for a literal. */
static bool read_element(proto_reader *in, size_t *length, size_t *distance) {
  size_t tag = *in->at++;
  *length = (tag >> 2) + 1;
  *distance = 0;
  switch (tag & 3) {
    case LITERAL:
      if (*length <= LONGEST_INLINE_LITERAL) return true;
      size_t width = *length - LONGEST_INLINE_LITERAL;
      *length = 1;
      return add_little_endian(in, width, length);
    case COPY_NEAR:
      *length = (tag >> 2 & 7) + 4;
      *distance = tag >> 5 << 8;
      return add_little_endian(in, 1, distance) && *distance;
    default: return add_little_endian(in, (tag & 3) == COPY_MIDDLE ? 2 : 4, distance) && *distance;
  }
}

bool snappy_expand(proto_reader compressed, arena *memory, proto_reader *out) {
  uint64_t size;
  if (!proto_read_varint(&compressed, &size) || size > wire_length(compressed) * MOST_EXPANSION)
    return false;
  uint8_t *bytes = arena_alloc(memory, size);
  size_t done = 0;
  for (size_t length, distance; bytes && compressed.at < compressed.end; done += length) {
    if (!read_element(&compressed, &length, &distance) || length > size - done || distance > done ||
        (!distance && length > wire_length(compressed)))
      return false;
    /* Byte by byte, since a copy may overlap what it writes. */
    const uint8_t *from = distance ? bytes + done - distance : compressed.at;
    for (size_t i = 0; i < length; i++) bytes[done + i] = from[i];
    if (!distance) compressed.at += length;
  }
  if (!bytes || done != size) return false;
  *out = wire_of(bytes, size);
  return true;
}
