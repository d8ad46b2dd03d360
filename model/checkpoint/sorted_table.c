#include "model/checkpoint/sorted_table.h"

#include <stdlib.h>

#include "core/mem.h"
#include "model/checkpoint/crc32c.h"
#include "model/checkpoint/snappy.h"

enum { TRAILER_SIZE = 5 }; /* after each block: its compression, and a checksum that covers both */

/* Rows that share a long start can make a small file stand for very many bytes. */
enum { MEMORY_ALLOWANCE = 1 << 20, MEMORY_PER_BYTE = 64 };

#define refuse(status, ...) status_set(status, TF_DATA_LOSS, __VA_ARGS__)

static uint32_t uint32_at(const uint8_t *at) {
  uint32_t number;
  memcpy(&number, at, sizeof number);
  return number;
}

int sorted_table_compare(proto_reader a, proto_reader b) {
  size_t a_length = wire_length(a), b_length = wire_length(b);
  int order = memcmp(a.at, b.at, a_length < b_length ? a_length : b_length);
  return order ? order : (a_length > b_length) - (a_length < b_length);
}

/* Takes a block's offset and size from `handle`. It must not start before `least_offset`. */
static TF_Code locate_block(size_t file_size, proto_reader *handle, uint64_t least_offset,
                            uint64_t *offset, uint64_t *size, TF_Status *status) {
  uint64_t end = file_size - SORTED_TABLE_FOOTER_SIZE;
  if (proto_read_varint(handle, offset) && proto_read_varint(handle, size) &&
      *offset >= least_offset && *offset <= end && *size <= end &&
      *size + TRAILER_SIZE <= end - *offset)
    return TF_OK;
  return refuse(status, "it is corrupt: a block lies outside the file, or overlaps another");
}

/* The block's trailer follows it in memory. */
static TF_Code decode_block(proto_reader block, uint64_t offset, arena *memory,
                            proto_reader *out_rows, TF_Status *status) {
  size_t size = wire_length(block);
  if (crc32c_mask(crc32c_extend(0, block.at, size + 1)) != uint32_at(block.end + 1))
    return refuse(status, "it is corrupt: the block at byte %zu fails its checksum",
                  (size_t)offset);
  int compression = *block.end;
  if (compression != SORTED_TABLE_UNCOMPRESSED &&
      (compression != SORTED_TABLE_SNAPPY || !snappy_expand(block, memory, &block)))
    return memory->failed
               ? status_no_memory(status)
               : refuse(status, "the block at byte %zu cannot be decompressed", (size_t)offset);

  /* A block ends with the offsets of some rows, for searching, and then the number of those. */
  size_t words = wire_length(block) / sizeof(uint32_t);
  size_t restarts = words ? uint32_at(block.end - sizeof(uint32_t)) : 0;
  if (restarts >= words)
    return refuse(status, "it is corrupt: the block at byte %zu is malformed", (size_t)offset);
  *out_rows = (proto_reader){block.at, block.end - (restarts + 1) * sizeof(uint32_t)};
  return TF_OK;
}

/* Gives the rows of the block that `handle` locates. `*least_offset` then moves past it, so no byte
 * is read twice. */
static TF_Code open_block(proto_reader file, proto_reader *handle, uint64_t *least_offset,
                          arena *memory, proto_reader *out_rows, TF_Status *status) {
  uint64_t offset, size;
  STATUS_RETURN_IF_ERROR(
      locate_block(wire_length(file), handle, *least_offset, &offset, &size, status));
  *least_offset = offset + size + TRAILER_SIZE;
  return decode_block(wire_of(file.at + offset, size), offset, memory, out_rows, status);
}

/* The row's key is only the part after the `*out_shared` bytes of the key before it. */
static TF_Code take_row(proto_reader *rows, uint64_t *out_shared, sorted_row *out,
                        TF_Status *status) {
  uint64_t key_size, value_size;
  if (!proto_read_varint(rows, out_shared) || !proto_read_varint(rows, &key_size) ||
      !proto_read_varint(rows, &value_size) || key_size > wire_length(*rows) ||
      value_size > wire_length(*rows) - key_size)
    return refuse(status, "it is corrupt: a row runs past the end of its block");
  *out = (sorted_row){wire_of(rows->at, key_size), wire_of(rows->at + key_size, value_size)};
  rows->at = out->value.end;
  return TF_OK;
}

static TF_Code add_rows(sorted_table *self, proto_reader rows, size_t most_bytes,
                        TF_Status *status) {
  for (proto_reader previous = wire_of("", 0); rows.at < rows.end;) {
    uint64_t shared;
    sorted_row row;
    STATUS_RETURN_IF_ERROR(take_row(&rows, &shared, &row, status));
    if (shared > wire_length(previous))
      return refuse(status, "it is corrupt: a key shares more bytes than the one before it has");
    if (self->memory.total > most_bytes)
      return refuse(status, "its keys take over %d times the file's size", MEMORY_PER_BYTE);
    size_t length = shared + wire_length(row.key);
    char *key = arena_alloc(&self->memory, length + 1);
    sorted_row *grown =
        key ? mem_grow(self->rows, self->count, &self->capacity, sizeof *grown) : NULL;
    if (!grown) return status_no_memory(status);
    self->rows = grown;
    *(char *)mempcpy(mempcpy(key, previous.at, shared), row.key.at, length - shared) = '\0';
    previous = row.key = wire_of(key, length);
    if (self->count && sorted_table_compare(grown[self->count - 1].key, row.key) >= 0)
      return refuse(status, "it is corrupt: key %s is out of order", WIRE_QUOTED(row.key));
    grown[self->count++] = row;
  }
  return TF_OK;
}

bool sorted_table_has_footer(proto_reader file) {
  return wire_length(file) >= SORTED_TABLE_FOOTER_SIZE &&
         memcmp(file.end - SORTED_TABLE_MAGIC_SIZE, SORTED_TABLE_MAGIC, SORTED_TABLE_MAGIC_SIZE) ==
             0;
}

/* In the footer, it follows the handle of a block that is always empty. */
static proto_reader last_block_handle(const uint8_t *file_end) {
  proto_reader footer = {file_end - SORTED_TABLE_FOOTER_SIZE, file_end - SORTED_TABLE_MAGIC_SIZE};
  for (int i = 0; i < 2; i++) proto_read_varint(&footer, &(uint64_t){0});
  return footer;
}

TF_Code sorted_table_read(sorted_table *self, proto_reader file, TF_Status *status) {
  if (!sorted_table_has_footer(file))
    return refuse(
        status, "it is cut off, or is no checkpoint's index: its %zu bytes do not end as one does",
        wire_length(file));
  proto_reader footer = last_block_handle(file.end), blocks, rows;
  uint64_t unused, least_offset = 0;
  STATUS_RETURN_IF_ERROR(open_block(file, &footer, &(uint64_t){0}, &self->memory, &blocks, status));
  size_t most_bytes = MEMORY_ALLOWANCE + wire_length(file) * MEMORY_PER_BYTE;
  for (sorted_row block; blocks.at < blocks.end;) {
    STATUS_RETURN_IF_ERROR(take_row(&blocks, &unused, &block, status));
    STATUS_RETURN_IF_ERROR(
        open_block(file, &block.value, &least_offset, &self->memory, &rows, status));
    STATUS_RETURN_IF_ERROR(add_rows(self, rows, most_bytes, status));
  }
  return TF_OK;
}

static TF_Code read_block(sorted_table *self, sorted_file file, proto_reader handle,
                          TF_Status *status) {
  uint64_t offset, size;
  STATUS_RETURN_IF_ERROR(locate_block(file.size, &handle, 0, &offset, &size, status));
  void *bytes = arena_alloc(&self->memory, size + TRAILER_SIZE);
  if (!bytes) return status_no_memory(status);
  proto_reader rows;
  STATUS_RETURN_IF_ERROR(file.read(file.source, offset, bytes, size + TRAILER_SIZE, status));
  STATUS_RETURN_IF_ERROR(decode_block(wire_of(bytes, size), offset, &self->memory, &rows, status));
  return add_rows(self, rows, MEMORY_ALLOWANCE + file.size * MEMORY_PER_BYTE, status);
}

TF_Code sorted_table_read_around(sorted_table *self, sorted_file file, proto_reader key,
                                 TF_Status *status) {
  uint8_t tail[SORTED_TABLE_FOOTER_SIZE] = {0};
  if (file.size >= sizeof tail)
    STATUS_RETURN_IF_ERROR(
        file.read(file.source, file.size - sizeof tail, tail, sizeof tail, status));
  if (!sorted_table_has_footer(wire_of(tail, sizeof tail)))
    return refuse(status,
                  "it is cut off, or is no checkpoint: its %zu bytes do not end as one does",
                  file.size);
  STATUS_RETURN_IF_ERROR(read_block(self, file, last_block_handle(tail + sizeof tail), status));
  /* The key of a block's handle is at or after the block's last key. */
  size_t block = 0, block_count = self->count;
  while (block + 1 < block_count && sorted_table_compare(self->rows[block].key, key) < 0) block++;
  self->count = 0;
  return block < block_count ? read_block(self, file, self->rows[block].value, status) : TF_OK;
}

void sorted_table_destroy(sorted_table *self) {
  mem_free(self->rows);
  arena_destroy(&self->memory);
}

static int compare_key_to_row(const void *key, const void *row) {
  return sorted_table_compare(*(const proto_reader *)key, ((const sorted_row *)row)->key);
}

const sorted_row *sorted_table_find(const sorted_table *self, proto_reader key) {
  if (self->count == 0) return NULL;
  return bsearch(&key, self->rows, self->count, sizeof *self->rows, compare_key_to_row);
}
