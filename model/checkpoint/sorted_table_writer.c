/* Writing a sorted table. Every key is stored whole, so a search can start at any row. */
#include "model/checkpoint/crc32c.h"
#include "model/checkpoint/sorted_table.h"
#include "proto/text_wire.h"

enum { BLOCK_SIZE = 256 << 10 };

static void add_varint(text *out, uint64_t number) {
  text_wire_add_number(out, PROTOBUF_C_WIRE_TYPE_VARINT, number);
}

static void add_word(text *out, uint64_t number) {
  text_wire_add_number(out, PROTOBUF_C_WIRE_TYPE_32BIT, number);
}

static void add_row(sorted_block *block, proto_reader key, proto_reader value) {
  add_word(&block->offsets, block->rows.length);
  add_varint(&block->rows, 0); /* bytes shared with the key before */
  add_varint(&block->rows, wire_length(key));
  add_varint(&block->rows, wire_length(value));
  text_add_bytes(&block->rows, key.at, wire_length(key));
  text_add_bytes(&block->rows, value.at, wire_length(value));
}

/* Moves a block to the file, and adds its offset and size to `handle`. */
static void write_block(text *file, sorted_block *block, text *handle) {
  size_t start = file->length;
  if (block->offsets.length == 0) add_word(&block->offsets, 0);
  text_add_bytes(file, text_string(&block->rows), block->rows.length);
  text_add_bytes(file, text_string(&block->offsets), block->offsets.length);
  add_word(file, block->offsets.length / sizeof(uint32_t));
  add_varint(handle, start);
  add_varint(handle, file->length - start);
  text_add_bytes(file, &(uint8_t){SORTED_TABLE_UNCOMPRESSED}, 1);
  file->failed |= block->rows.failed || block->offsets.failed || handle->failed;
  if (!file->failed)
    add_word(file, crc32c_mask(crc32c_extend(0, file->data + start, file->length - start)));
  text_clear(&block->rows);
  text_clear(&block->offsets);
}

static void end_block(sorted_table_writer *self) {
  text handle = {0};
  write_block(&self->file, &self->block, &handle);
  add_row(&self->blocks, self->last_key, wire_of_text(&handle));
  text_destroy(&handle);
}

void sorted_table_add(sorted_table_writer *self, proto_reader key, proto_reader value) {
  if (self->block.rows.length >= BLOCK_SIZE) end_block(self);
  add_row(&self->block, key, value);
  self->last_key = key;
}

bool sorted_table_finish(sorted_table_writer *self) {
  text footer = {0};
  end_block(self);
  write_block(&self->file, &self->block, &footer); /* the one that is always empty */
  write_block(&self->file, &self->blocks, &footer);
  while (!footer.failed && footer.length < SORTED_TABLE_FOOTER_SIZE - SORTED_TABLE_MAGIC_SIZE)
    text_add_bytes(&footer, "", 1);
  text_add(&footer, SORTED_TABLE_MAGIC);
  text_add_bytes(&self->file, text_string(&footer), footer.length);
  bool is_whole = !footer.failed && !self->file.failed;
  text_destroy(&footer);
  return is_whole;
}

void sorted_table_writer_destroy(sorted_table_writer *self) {
  text *texts[] = {&self->file, &self->block.rows, &self->block.offsets, &self->blocks.rows,
                   &self->blocks.offsets};
  for (size_t i = 0; i < COUNT_OF(texts); i++) text_destroy(texts[i]);
}
