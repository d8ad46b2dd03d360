/* A tensor that is read must have the dtype and shape that the reader told of.
 *
 * Checksums would stop nearly every changed file, so the input is a message from which the files
 * are written with the right ones. */
#include <fcntl.h>
#include <unistd.h>

#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/crc32c.h"
#include "model/checkpoint/single_file.h"
#include "proto/text_wire.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/model_files.h"

enum {
  INPUT_KEY = 1,
  INPUT_VALUE = 2, /* adds a row with the last key */
  INPUT_SHARD = 3,
  INPUT_BLOCK = 4, /* in the place of the rows: a block, whose last byte is its compression */
  INPUT_INDEX = 5, /* in the place of both: the whole file */
  ENTRY_CHECKSUM = 6,
};

/* An entry without a checksum gets the one that numbers would have. */
static void add_value(text *out, proto_reader value, proto_reader shard) {
  arena memory = {0};
  Pb__BundleEntry *entry;
  text_add_bytes(out, value.at, wire_length(value));
  if (proto_decode(&pb__bundle_entry__descriptor, value.at, wire_length(value), &memory, &entry,
                   NULL) == TF_OK &&
      !entry->crc32c && (size_t)entry->offset <= wire_length(shard) &&
      (size_t)entry->size <= wire_length(shard) - (size_t)entry->offset) {
    text_wire_add_tag(out, ENTRY_CHECKSUM, PROTOBUF_C_WIRE_TYPE_32BIT);
    text_wire_add_number(
        out, PROTOBUF_C_WIRE_TYPE_32BIT,
        crc32c_mask(crc32c_extend(0, shard.at + entry->offset, (size_t)entry->size)));
  }
  arena_destroy(&memory);
}

static void write_rows(proto_reader input, proto_reader shard) {
  text block = {0}, value = {0};
  proto_reader key = wire_of("", 0);
  for (proto_field field; proto_read_field(&input, &field);) {
    if (field.has_length && field.number == INPUT_KEY) key = field.bytes;
    if (!field.has_length || field.number != INPUT_VALUE) continue;
    text_clear(&value);
    add_value(&value, field.bytes, shard);
    const size_t sizes[] = {0, wire_length(key), value.length};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
      text_wire_add_number(&block, PROTOBUF_C_WIRE_TYPE_VARINT, sizes[i]);
    text_add_bytes(&block, key.at, wire_length(key));
    text_add_bytes(&block, text_string(&value), value.length);
  }
  text_add_bytes(&block, (uint32_t[]){0, 1}, 2 * sizeof(uint32_t));
  files_write_table("c.index", block.data, block.length, 0);
  text_destroy(&block);
  text_destroy(&value);
}

static void write_files(proto_reader input) {
  proto_reader shard = wire_get(input, INPUT_SHARD), block = wire_get(input, INPUT_BLOCK);
  proto_reader index = wire_get(input, INPUT_INDEX);
  files_write("c.data-00000-of-00001", shard.at, wire_length(shard));
  if (wire_length(index))
    files_write("c.index", index.at, wire_length(index));
  else if (wire_length(block))
    files_write_table("c.index", block.at, wire_length(block) - 1, block.end[-1]);
  else
    write_rows(input, shard);
}

static bool read_tensor(TF_CheckpointReader *reader, const char *name, TF_Status *status) {
  TF_Tensor *tensor = TF_CheckpointReaderGetTensor(reader, name, status);
  FUZZ_CHECK(TF_GetCode(status) != TF_RESOURCE_EXHAUSTED);
  fuzz_check_message(status);
  if (!tensor) return false;
  int64_t dims[SHAPE_MAX_RANK];
  TF_CheckpointReaderGetVariableShape(reader, name, dims, TF_NumDims(tensor), status);
  FUZZ_CHECK_OK(status);
  FUZZ_CHECK(shape_equal(tensor_shape(tensor), (shape){TF_NumDims(tensor), dims}));
  FUZZ_CHECK(TF_TensorType(tensor) == TF_CheckpointReaderGetVariableDataType(reader, name));
  TF_DeleteTensor(tensor);
  return true;
}

/* The index is also taken for a file of the op Save, with floats named "t". */
static bool read_single_file(TF_Status *status) {
  TF_Tensor tensor = {0};
  status_clear(status);
  TF_Code code = single_file_read("c.index", wire_of_string("t"), TF_FLOAT, &tensor, status);
  FUZZ_CHECK(code != TF_RESOURCE_EXHAUSTED);
  fuzz_check_message(status);
  tensor_clear(&tensor);
  return code == TF_OK;
}

bool fuzz_checkpoint(const char *data, size_t size, TF_Status *status) {
  /* libFuzzer's own paths are relative to the folder that it was started in. */
  static int outer = -1, scratch;
  if (outer < 0) {
    outer = open(".", O_RDONLY);
    files_enter_scratch_folder();
    scratch = open(".", O_RDONLY);
  }
  FUZZ_CHECK(fchdir(scratch) == 0);
  write_files(wire_of(data, size));
  bool is_single_file = read_single_file(status);
  TF_CheckpointReader *reader = TF_NewCheckpointReader("c", status);
  bool is_sound = reader != NULL;
  for (int i = 0; i < TF_CheckpointReaderSize(reader); i++)
    is_sound &= read_tensor(reader, TF_CheckpointReaderGetVariable(reader, i), status);
  TF_DeleteCheckpointReader(reader);
  FUZZ_CHECK(fchdir(outer) == 0);
  return is_sound || is_single_file;
}
