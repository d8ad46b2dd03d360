/* Refuses two values for one key of a map. In protobuf the last wins, but no program writes a key
 * twice. A person who does has overlooked one of the values. */
#include <stdlib.h>

#include "core/mem.h"
#include "proto/text_parser.h"
#include "proto/wire.h"

/* protobuf-c describes a map as a list of messages. */
static bool is_map(const ProtobufCFieldDescriptor *field) {
  const ProtobufCMessageDescriptor *type = field->descriptor;
  return type->n_fields == 2 && strcmp(type->fields[0].name, "key") == 0 &&
         strstr(type->short_name, "Entry");
}

TF_Code parser_note_entry(parser *self, map_entry entry) {
  if (!is_map(entry.map)) return TF_OK;
  map_entry *entries =
      mem_grow(self->entries, self->entry_count, &self->entry_capacity, sizeof entry);
  if (!entries) return status_no_memory(self->status);
  (self->entries = entries)[self->entry_count++] = entry;
  return TF_OK;
}

/* The bytes of an entry's WIRE_KEY or WIRE_VALUE, of any type, with their tag. */
static proto_reader part_of(const map_entry *entry, uint32_t number, const text *wire) {
  proto_reader rest = wire_of(wire->data + entry->start, entry->end - entry->start);
  const uint8_t *start = rest.at;
  for (proto_field field; proto_read_field(&rest, &field); start = rest.at)
    if (field.number == number) break;
  return (proto_reader){start, rest.at};
}

static int compare_keys(const map_entry *a, const map_entry *b, const text *wire) {
  if (a->map != b->map) return a->map < b->map ? -1 : 1;
  proto_reader x = part_of(a, WIRE_KEY, wire), y = part_of(b, WIRE_KEY, wire);
  if (wire_length(x) != wire_length(y)) return wire_length(x) < wire_length(y) ? -1 : 1;
  return memcmp(x.at, y.at, wire_length(x));
}

static int compare_entries(const void *left, const void *right, void *wire) {
  const map_entry *a = left, *b = right;
  int order = compare_keys(a, b, wire);
  return order ? order : (a->start > b->start) - (a->start < b->start);
}

TF_Code parser_check_entries(parser *self, size_t first) {
  size_t count = self->entry_count - first;
  self->entry_count = first;
  if (count < 2) return TF_OK;
  text *wire = self->wire;
  map_entry *entries = self->entries + first;
  qsort_r(entries, count, sizeof *entries, compare_entries, wire);
  for (const map_entry *later = entries + 1; later < entries + count; later++) {
    if (compare_keys(later - 1, later, wire) != 0 ||
        wire_equal(part_of(later - 1, WIRE_VALUE, wire), part_of(later, WIRE_VALUE, wire)))
      continue;
    proto_reader name = wire_get(part_of(later, WIRE_KEY, wire), WIRE_KEY);
    return fail_at(self, later->opening, "'%s' has %s twice, and with another value on line %zu",
                   later->map->name, wire_length(name) ? WIRE_QUOTED(name) : "a key",
                   lexer_locate(&self->input, later[-1].opening).line);
  }
  return TF_OK;
}
