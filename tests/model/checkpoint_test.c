/* Checkpoints: what tests/compare/checkpoints.c cannot show. */
#include "model/checkpoint/checkpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "model/checkpoint/crc32c.h"
#include "model/checkpoint/snappy.h"
#include "tests/support/heap.h"
#include "tests/support/model_files.h"

#define SHARD "c.data-00000-of-00001"

enum { LARGE = 600000 }; /* floats: more than one step of reading */

static float ramp[LARGE];

static void store(const stored_tensor *tensors) {
  files_write_checkpoint("c", tensors, (stored_format){0});
}

static void checksums_agree(void **state UNUSED) {
  assert_int_equal(crc32c_extend(0, "123456789", 9), 0xe3069283);
  uint64_t seed = 1;
  for (int i = 0; i < 200; i++) {
    const char *bytes = (const char *)ramp + test_random(&seed, 64);
    size_t length = test_random(&seed, i % 2 ? 80000 : 40), cut = test_random(&seed, length + 1);
    assert_int_equal(crc32c_extend(crc32c_extend(0, bytes, cut), bytes + cut, length - cut),
                     crc32c_extend_portably(0, bytes, length));
  }
}

#define BYTES(string) string, sizeof(string) - 1

static const struct snappy_row {
  const char *name, *packed;
  size_t length;
  const char *expanded; /* NULL if it is malformed */
} snappy_rows[] = {
    {"a copy that overlaps itself", BYTES("\x07\x04xy\x05\x02"), "xyxyxyx"},
    {"a literal with a long length", BYTES("\x03\xf4\x02\x00xyz"), "xyz"},
    {"a copy from before the start", BYTES("\x06\x04xy\x01\x03"), NULL},
    {"a copy of distance 0", BYTES("\x06\x04xy\x01\x00wxyz"), NULL},
    {"a literal past the end", BYTES("\x03\x08xy"), NULL},
    {"too much output", BYTES("\x01\x04xy"), NULL},
    {"too little output", BYTES("\x03\x04xy"), NULL},
    {"a length that no block of its size has", BYTES("\xff\xff\xff\xff\x0f\x04xy"), NULL},
};

static void snappy_expands(void **state) {
  const struct snappy_row *row = *state;
  arena memory = {0};
  proto_reader out;
  assert_int_equal(snappy_expand(wire_of(row->packed, row->length), &memory, &out),
                   !!row->expanded);
  assert_true(!row->expanded || wire_spells(out, row->expanded));
  assert_true(memory.total < 1 << 16);
  arena_destroy(&memory);
}

/* Gives NULL, and leaves the error in test_status, if opening or reading fails. */
static TF_Tensor *get(const char *prefix, const char *name) {
  TF_CheckpointReader *reader = TF_NewCheckpointReader(prefix, test_status);
  TF_Tensor *tensor = reader ? TF_CheckpointReaderGetTensor(reader, name, test_status) : NULL;
  TF_DeleteCheckpointReader(reader);
  return tensor;
}

static TF_Code read_from(checkpoint *file, const char *name, TF_Tensor *out) {
  arena memory = {0};
  const sorted_row *row;
  checkpoint_entry entry;
  assert_int_equal(checkpoint_find_row(file, wire_of_string(name), &row, NULL), TF_OK);
  assert_int_equal(checkpoint_decode(file, row, &memory, &entry, NULL), TF_OK);
  TF_Code code = checkpoint_read(file, &entry, NULL, out, NULL);
  arena_destroy(&memory);
  return code;
}

static void store_large_shard(void) {
  store((stored_tensor[]){{"byte", TF_UINT8, .data = ramp},
                          {"a", TF_FLOAT, 1, {LARGE}, .data = ramp},
                          {"b", TF_FLOAT, 1, {LARGE}, .data = ramp},
                          {"c", TF_FLOAT, 1, {LARGE}, .data = ramp},
                          {"d", TF_FLOAT, 1, {LARGE}, .data = ramp},
                          {0}});
}

static void a_tensor_does_not_depend_on_its_file(void **state UNUSED) {
  store_large_shard();
  checkpoint *file;
  TF_Tensor tensor = {0};
  assert_int_equal(checkpoint_open("c", &file, NULL), TF_OK);
  assert_int_equal(read_from(file, "d", &tensor), TF_OK);
  checkpoint_close(file);
  files_flip_bit(SHARD, -1);
  files_cut(SHARD, 1);
  assert_true(TF_TensorIsAligned(&tensor));
  assert_memory_equal(tensor_data(&tensor), ramp, sizeof ramp);
  tensor_clear(&tensor);
}

static void equal_weights_are_shared_on_request_and_still_checked(void **state UNUSED) {
  store_large_shard();
  files_flip_bit(SHARD, -1);
  checkpoint *file;
  TF_Tensor apart = {0}, first = {0}, second = {0}, damaged = {0};
  assert_int_equal(checkpoint_open("c", &file, NULL), TF_OK);
  assert_int_equal(read_from(file, "c", &apart), TF_OK);
  assert_int_equal(checkpoint_share_equals(file, NULL), TF_OK);
  assert_int_equal(read_from(file, "a", &first), TF_OK);
  assert_int_equal(read_from(file, "b", &second), TF_OK);
  assert_int_equal(read_from(file, "d", &damaged), TF_DATA_LOSS);
  checkpoint_close(file);
  assert_ptr_equal(first.storage, second.storage);
  assert_ptr_not_equal(first.storage, apart.storage);
  tensor_clear(&apart);
  tensor_clear(&first);
  assert_memory_equal(tensor_data(&second), ramp, sizeof ramp);
  assert_true(storage_is_exclusive(second.storage));
  tensor_clear(&second);
}

static void a_reader_notices_that_its_files_change(void **state UNUSED) {
  store_large_shard();
  TF_CheckpointReader *reader = TF_NewCheckpointReader("c", test_status);
  TF_DeleteTensor(TF_CheckpointReaderGetTensor(reader, "a", test_status));
  files_cut("c.index", 0);
  files_flip_bit(SHARD, -1);
  assert_null(TF_CheckpointReaderGetTensor(reader, "d", test_status));
  assert_status(test_status, TF_DATA_LOSS, "checksum");
  files_cut(SHARD, 1);
  assert_null(TF_CheckpointReaderGetTensor(reader, "b", test_status));
  assert_status(test_status, TF_OUT_OF_RANGE, "cut off since it was opened");
  TF_DeleteCheckpointReader(reader);
}

static void reads_more_shards_than_it_keeps_open(void **state UNUSED) {
  enum { SHARDS = 20 };
  char names[SHARDS][2] = {0};
  stored_tensor tensors[SHARDS + 1] = {0};
  for (int i = 0; i < SHARDS; i++) {
    names[i][0] = (char)('a' + i);
    tensors[i] = (stored_tensor){names[i], TF_FLOAT, .data = &ramp[i], .shard = i};
  }
  files_write_checkpoint("c", tensors, (stored_format){.last_shard = SHARDS - 1});
  TF_CheckpointReader *reader = TF_NewCheckpointReader("c", test_status);
  for (int i = 0; i < SHARDS; i++) {
    TF_Tensor *tensor = TF_CheckpointReaderGetTensor(reader, names[i], test_status);
    assert_memory_equal(TF_TensorData(tensor), &ramp[i], sizeof *ramp);
    TF_DeleteTensor(tensor);
  }
  TF_DeleteCheckpointReader(reader);
}

static void a_readers_tensor_is_the_callers(void **state UNUSED) {
  store((stored_tensor[]){{"t", TF_FLOAT, 1, {LARGE}, .data = ramp}, {0}});
  TF_CheckpointReader *reader = TF_NewCheckpointReader("c", test_status);
  for (int i = 0; i < 2; i++) {
    TF_Tensor *tensor = TF_CheckpointReaderGetTensor(reader, "t", test_status);
    assert_memory_equal(TF_TensorData(tensor), ramp, sizeof ramp);
    memset(TF_TensorData(tensor), 1, sizeof ramp);
    TF_DeleteTensor(tensor);
  }
  assert_int_equal(TF_CheckpointReaderGetVariableNumDims(reader, "absent"), -1);
  assert_int_equal(TF_CheckpointReaderGetVariableDataType(reader, ""), 0);
  assert_null(TF_CheckpointReaderGetVariable(reader, 1));
  TF_DeleteCheckpointReader(reader);
}

static const stored_tensor mixed[] = {
    {"parts", TF_INT32, 1, {3}, ramp, .is_slice = true, .length = {1}},
    {"parts", TF_INT32, 1, {3}, ramp, .is_slice = true, .start = {1}, .length = {2}},
    {"words", TF_STRING, 1, {2}, .data = (const char *[]){"a", "too long to lie in its header"}},
    {0},
};

/* Whatever is changed, the result is an error that names the file, and never other values. */
static void notices_each_changed_byte(void **state UNUSED) {
  enum { FOOTER = 48, EMPTY_BLOCK = 13 };
  for (int is_index = 0; is_index < 2; is_index++) {
    const char *path = is_index ? "c.index" : SHARD;
    struct stat info;
    store(mixed);
    assert_int_equal(stat(path, &info), 0);
    long unnoticed = 0;
    for (long at = 0; at < info.st_size; at++) {
      files_flip_bit(path, at);
      TF_Tensor *parts = get("c", "parts"), *words = parts ? get("c", "words") : NULL;
      if (words) assert_memory_equal(TF_TensorData(parts), ((float[]){0, 0, 1}), 12);
      if (!words) assert_status(test_status, TF_DATA_LOSS, path);
      unnoticed += words != NULL;
      TF_DeleteTensor(parts);
      TF_DeleteTensor(words);
      files_flip_bit(path, at);
    }
    assert_true(unnoticed <= (is_index ? FOOTER + EMPTY_BLOCK : 0)); /* bytes that are not read */
  }
}

static void errors_name_the_file_and_the_cause(void **state UNUSED) {
  store(mixed);
  assert_null(get("c.index", "words"));
  assert_status(test_status, TF_DATA_LOSS, "'c.index'", "without '.index'");
  files_cut(SHARD, 20);
  assert_null(get("c", "words"));
  assert_status(test_status, TF_OUT_OF_RANGE, SHARD, "'words'", "cut off", "20 bytes");
  assert_int_equal(remove(SHARD), 0);
  assert_null(get("c", "words"));
  assert_status(test_status, TF_NOT_FOUND, SHARD, "No such file");
  assert_int_equal(mkfifo(SHARD, 0600), 0);
  assert_null(get("c", "words"));
  assert_status(test_status, TF_FAILED_PRECONDITION, SHARD, "no regular file");
  assert_int_equal(rename("c.index", "old.ckpt"), 0);
  assert_null(get("old.ckpt", "words"));
  assert_status(test_status, TF_UNIMPLEMENTED, "old.ckpt", "0.12");
}

static void checks_sizes_before_taking_memory(void **state UNUSED) {
  const int64_t huge = INT64_C(1) << 28;
  const stored_tensor rows[][2] = {
      {{"t", TF_FLOAT, 1, {1}, ramp, .claimed_dim = huge}},
      {{"t", TF_STRING, 1, {1}, (const char *[]){""}, .claimed_dim = huge}},
      {{"t", TF_FLOAT, 1, {huge}, ramp, .is_slice = true, .length = {1}}},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    store(rows[i]);
    test_heap_take_largest();
    assert_null(get("c", "t"));
    assert_status(test_status, rows[i]->is_slice ? TF_INVALID_ARGUMENT : TF_DATA_LOSS, "c.index");
    assert_true(test_heap_take_largest() < 1 << 16);
  }
}

static void refuses_keys_that_would_fill_memory(void **state UNUSED) {
  text block = {0};
  for (unsigned length = 0; length < 16000; length++) /* each key is the last one and a letter */
    text_add_bytes(&block, (uint8_t[]){(uint8_t)(length | 0x80), (uint8_t)(length >> 7), 1, 0, 'k'},
                   5);
  text_add_bytes(&block, (uint32_t[]){0, 1}, 8);
  files_write_table("c.index", block.data, block.length, 0);
  text_destroy(&block);
  assert_null(get("c", "k"));
  assert_status(test_status, TF_DATA_LOSS, "c.index", "times the file's size");
}

static void read_mixed(void) {
  for (size_t i = 1; mixed[i].name; i++) {
    TF_Tensor *tensor;
    RETRY(tensor = get("c", mixed[i].name));
    assert_int_equal(TF_TensorElementCount(tensor), mixed[i].dims[0]);
    TF_DeleteTensor(tensor);
  }
}

static void survives_without_memory(void **state UNUSED) {
  files_write_checkpoint("c", mixed, (stored_format){.is_compressed = true});
  assert_true(test_fail_each_allocation(read_mixed, false) > 10);
}

int main(void) {
  test_heap_install();
  files_enter_scratch_folder();
  for (int i = 0; i < LARGE; i++) ramp[i] = (float)i;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(checksums_agree),
      cmocka_unit_test(a_tensor_does_not_depend_on_its_file),
      cmocka_unit_test(equal_weights_are_shared_on_request_and_still_checked),
      cmocka_unit_test(a_reader_notices_that_its_files_change),
      cmocka_unit_test(reads_more_shards_than_it_keeps_open),
      cmocka_unit_test(a_readers_tensor_is_the_callers),
      cmocka_unit_test(notices_each_changed_byte),
      cmocka_unit_test(errors_name_the_file_and_the_cause),
      cmocka_unit_test(checks_sizes_before_taking_memory),
      cmocka_unit_test(refuses_keys_that_would_fill_memory),
      cmocka_unit_test(survives_without_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL) + test_run_rows(snappy_rows, snappy_expands);
}
