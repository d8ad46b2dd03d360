#include "model_files.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void need(bool is_true, const char *what) {
  if (is_true) return;
  perror(what);
  abort();
}

/* Files */

static char scratch[PATH_MAX];

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *where) {
  (void)info, (void)kind, (void)where;
  return remove(path);
}

static void remove_scratch(void) { nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

void files_enter_scratch_folder(void) {
  const char *parent = getenv("TMPDIR");
  (void)snprintf(scratch, sizeof scratch, "%s/opyard-test-XXXXXX", parent ? parent : "/tmp");
  need(mkdtemp(scratch) && chdir(scratch) == 0 && atexit(remove_scratch) == 0, scratch);
}

void files_write(const char *path, const void *bytes, size_t length) {
  (void)remove(path); /* it may be a pipe or a folder */
  FILE *out = fopen(path, "wb");
  need(out && (!length || fwrite(bytes, length, 1, out) == 1) && fclose(out) == 0, path);
}

static long from_start(const char *path, long position) {
  struct stat info;
  need(stat(path, &info) == 0, path);
  return position < 0 ? info.st_size + position : position;
}

void files_flip_bit(const char *path, long position) {
  position = from_start(path, position);
  FILE *file = fopen(path, "r+b");
  need(file && fseek(file, position, SEEK_SET) == 0, path);
  int byte = fgetc(file);
  need(fseek(file, position, SEEK_SET) == 0 && fputc(byte ^ 1, file) != EOF && !fclose(file), path);
}

void files_cut(const char *path, long position) {
  need(truncate(path, from_start(path, position)) == 0, path);
}

/* Bytes */

typedef struct bytes {
  unsigned char *data;
  size_t size;
} bytes;

static void put(bytes *out, const void *data, size_t size) {
  need((out->data = realloc(out->data, out->size + size + 1)), "realloc");
  if (size) memcpy(out->data + out->size, data, size);
  out->size += size;
}

static void put_fixed(bytes *out, uint64_t number, int width, bool is_big_endian) {
  for (int i = 0; i < width; i++)
    put(out, &(uint8_t){(uint8_t)(number >> 8 * (is_big_endian ? width - 1 - i : i))}, 1);
}

static void put_varint(bytes *out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) put_fixed(out, number | 0x80, 1, false);
  put_fixed(out, number, 1, false);
}

static void put_int_field(bytes *out, unsigned field, int64_t value) {
  put_varint(out, field << 3);
  put_varint(out, (uint64_t)value);
}

/* Frees `message`. */
static void put_message_field(bytes *out, unsigned field, bytes message) {
  put_varint(out, field << 3 | 2);
  put_varint(out, message.size);
  put(out, message.data, message.size);
  free(message.data);
}

static uint32_t checksum(const unsigned char *data, size_t size) {
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < size; i++) {
    crc ^= data[i];
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78U;
  }
  return (~crc >> 15 | ~crc << 17) + 0xa282ead8U;
}

/* Sorted tables */

typedef struct row {
  bytes key, value;
} row;

static void put_row(bytes *block, bytes key, size_t shared, bytes value) {
  put_varint(block, shared);
  put_varint(block, key.size - shared);
  put_varint(block, value.size);
  if (key.size) put(block, key.data + shared, key.size - shared);
  put(block, value.data, value.size);
}

/* One row to search from, the first. */
static void end_block(bytes *block) { put(block, "\0\0\0\0\1\0\0\0", 8); }

/* Snappy: a copy wherever four bytes have been seen before, and otherwise a literal of one. */
static bytes compress(bytes plain) {
  bytes packed = {0};
  put_varint(&packed, plain.size);
  for (size_t at = 0; at < plain.size;) {
    const unsigned char *seen =
        at + 4 <= plain.size ? memmem(plain.data, at + 3, plain.data + at, 4) : NULL;
    size_t distance = seen ? (size_t)(plain.data + at - seen) : 0;
    if (!seen)
      put_fixed(&packed, (unsigned)plain.data[at] << 8, 2, false);
    else if (distance < 32)
      put_fixed(&packed, distance << 8 | 1, 2, false);
    else
      put_fixed(&packed, distance << 8 | 3 << 2 | (2 + at % 2), at % 2 ? 5 : 3, false);
    at += seen ? 4 : 1;
  }
  free(plain.data);
  return packed;
}

/* Frees `block`, and says in `handle` where it went. */
static void put_block(bytes *file, bytes block, int compression, bytes *handle) {
  put_varint(handle, file->size);
  put_varint(handle, block.size);
  put_fixed(&block, (uint64_t)compression, 1, false);
  put(file, block.data, block.size);
  put_fixed(file, checksum(block.data, block.size), 4, false);
  free(block.data);
}

static void add_block(bytes *file, bytes *index, bytes block, int compression, bytes last_key) {
  bytes handle = {0};
  put_block(file, block, compression, &handle);
  put_row(index, last_key, 0, handle);
  free(handle.data);
}

static void finish_table(const char *path, bytes file, bytes index) {
  bytes footer = {0}, empty = {0};
  end_block(&empty);
  put_block(&file, empty, 0, &footer);
  end_block(&index);
  put_block(&file, index, 0, &footer);
  while (footer.size < 40) put(&footer, "", 1);
  put_fixed(&footer, UINT64_C(0xdb4775248b80fb57), 8, false);
  put(&file, footer.data, footer.size);
  files_write(path, file.data, file.size);
  free(footer.data);
  free(file.data);
}

void files_write_table(const char *path, const void *block, size_t length, int compression) {
  bytes file = {0}, index = {0}, copy = {0};
  put(&copy, block, length);
  add_block(&file, &index, copy, compression, (bytes){0});
  finish_table(path, file, index);
}

static size_t shared_length(bytes a, bytes b) {
  size_t length = 0;
  while (length < a.size && length < b.size && a.data[length] == b.data[length]) length++;
  return length;
}

static int compare_rows(const void *left, const void *right) {
  bytes a = ((const row *)left)->key, b = ((const row *)right)->key;
  size_t at = shared_length(a, b);
  return (at < a.size ? a.data[at] : -1) - (at < b.size ? b.data[at] : -1);
}

/* Frees the rows. */
static void write_rows(const char *path, row *rows, size_t count, bool is_compressed) {
  enum { ROWS_PER_BLOCK = 4 };
  qsort(rows, count, sizeof *rows, compare_rows);
  bytes file = {0}, index = {0}, block = {0};
  for (size_t i = 0; i < count; i++) {
    put_row(&block, rows[i].key, block.size ? shared_length(rows[i - 1].key, rows[i].key) : 0,
            rows[i].value);
    if ((i + 1) % ROWS_PER_BLOCK && i + 1 < count) continue;
    end_block(&block);
    add_block(&file, &index, is_compressed ? compress(block) : block, is_compressed, rows[i].key);
    block = (bytes){0};
  }
  finish_table(path, file, index);
  for (size_t i = 0; i < count; i++) free(rows[i].key.data), free(rows[i].value.data);
}

/* Checkpoints */

static int64_t stored_dim(const stored_tensor *tensor, int axis) {
  return tensor->is_slice && tensor->length[axis] >= 0 ? tensor->length[axis] : tensor->dims[axis];
}

static bytes start_entry(const stored_tensor *tensor, bool is_whole) {
  bytes entry = {0}, shape = {0};
  for (int i = 0; i < tensor->rank; i++) {
    bytes dim = {0};
    int64_t size = is_whole ? tensor->dims[i] : stored_dim(tensor, i);
    put_int_field(&dim, 1, i == 0 && tensor->claimed_dim ? tensor->claimed_dim : size);
    put_message_field(&shape, 2, dim);
  }
  put_int_field(&entry, 1, tensor->dtype);
  put_message_field(&entry, 2, shape);
  return entry;
}

/* These two return the checksum. */

static uint32_t put_strings(bytes *shard, const char *const *strings, size_t count, bool is_big) {
  bytes summed = {0};
  for (size_t i = 0; i < count; i++) {
    put_varint(shard, strlen(strings[i]));
    put_fixed(&summed, strlen(strings[i]), 4, is_big);
  }
  size_t lengths = summed.size;
  put_fixed(&summed, checksum(summed.data, lengths), 4, is_big);
  for (size_t i = 0; i < count; i++) put(&summed, strings[i], strlen(strings[i]));
  put(shard, summed.data + lengths, summed.size - lengths);
  uint32_t sum = checksum(summed.data, summed.size);
  free(summed.data);
  return sum;
}

static uint32_t put_numbers(bytes *shard, const stored_tensor *tensor, size_t count, bool is_big) {
  size_t start = shard->size, size = count * TF_DataTypeSize(tensor->dtype);
  size_t last = TF_DataTypeSize(tensor->dtype) / (tensor->dtype == TF_COMPLEX64 ? 2 : 1) - 1;
  put(shard, tensor->data, size);
  for (size_t i = 0; is_big && i < size; i++)
    shard->data[start + i] = ((const unsigned char *)tensor->data)[i ^ last];
  return checksum(shard->data + start, size);
}

static bytes store(const stored_tensor *tensor, bytes *shard, bool is_big) {
  size_t count = 1, offset = shard->size;
  for (int i = 0; i < tensor->rank; i++) count *= (size_t)stored_dim(tensor, i);
  uint32_t sum = tensor->dtype == TF_STRING ? put_strings(shard, tensor->data, count, is_big)
                                            : put_numbers(shard, tensor, count, is_big);
  bytes entry = start_entry(tensor, false);
  put_int_field(&entry, 3, tensor->shard);
  put_int_field(&entry, 4, (int64_t)offset);
  put_int_field(&entry, 5, (int64_t)(shard->size - offset));
  put_varint(&entry, 6 << 3 | 5);
  put_fixed(&entry, sum, 4, false);
  return entry;
}

/* For numbers below 2^20. */
static void put_ordered(bytes *key, int64_t number) {
  if (number < 64)
    put_fixed(key, (uint64_t)(0x80 + number), 1, true);
  else if (number < 8192)
    put_fixed(key, (uint64_t)(0xc000 + number), 2, true);
  else
    put_fixed(key, (uint64_t)(0xe00000 + number), 3, true);
}

/* Lists a slice in the entry of its whole, and returns the key of its own. */
static bytes add_slice(const stored_tensor *tensor, bytes *whole) {
  bytes key = {0}, slice = {0};
  put(&key, "", 1);
  put(&key, tensor->name, strlen(tensor->name));
  put(&key, (uint8_t[]){0, 1, 1, (uint8_t)tensor->rank}, 4);
  for (int i = 0; i < tensor->rank; i++) {
    put_ordered(&key, tensor->start[i]);
    put_ordered(&key, tensor->length[i]);
    bytes extent = {0};
    put_int_field(&extent, 1, tensor->start[i]);
    if (tensor->length[i] >= 0) put_int_field(&extent, 2, tensor->length[i]);
    put_message_field(&slice, 1, extent);
  }
  put_message_field(whole, 7, slice);
  return key;
}

void files_write_checkpoint(const char *prefix, const stored_tensor *tensors,
                            stored_format format) {
  enum { MOST_ROWS = 128, MOST_SHARDS = 20 };
  row rows[MOST_ROWS] = {0}, *whole = NULL;
  bytes shards[MOST_SHARDS] = {0}, version = {0};
  put_int_field(&rows[0].value, 1, format.last_shard + 1);
  put_int_field(&rows[0].value, 2, format.is_big_endian);
  put_int_field(&version, 1, 1);
  put_int_field(&version, 2, format.min_consumer);
  put_message_field(&rows[0].value, 3, version);
  size_t count = 1;
  for (const stored_tensor *each = tensors; each->name; each++) {
    need(count + 2 <= MOST_ROWS && each->shard < MOST_SHARDS, "too large a checkpoint");
    bytes entry = store(each, &shards[each->shard], format.is_big_endian);
    if (!whole || strcmp(each[-1].name, each->name) != 0) {
      whole = &rows[count++];
      put(&whole->key, each->name, strlen(each->name));
      whole->value = each->is_slice ? start_entry(each, true) : entry;
    }
    if (each->is_slice) rows[count++] = (row){add_slice(each, &whole->value), entry};
  }
  char path[PATH_MAX];
  for (int i = 0; i < MOST_SHARDS; i++) {
    (void)snprintf(path, sizeof path, "%s.data-%05d-of-%05d", prefix, i, format.last_shard + 1);
    if (i <= format.last_shard) files_write(path, shards[i].data, shards[i].size);
    free(shards[i].data);
  }
  (void)snprintf(path, sizeof path, "%s.index", prefix);
  write_rows(path, rows, count, format.is_compressed);
}

/* SavedModels */

#define NODE(name, op, rest) "node { name: '" name "' op: '" op "' " rest " }\n"
#define TYPE(key, dtype) "attr { key: '" key "' value { type: " dtype " } } "
#define STRING(name, shape, value) \
  NODE(name, "Const",                                                            \
       TYPE("dtype", "DT_STRING") "attr { key: 'value' value { tensor { dtype: " \
                                  "DT_STRING tensor_shape {" shape "} string_val: '" value "' } } }")
#define VARIABLE(name, dtype, shape)                                             \
  NODE(name, "VarHandleOp",                                                      \
       TYPE("dtype", dtype) "attr { key: 'shared_name' value { s: '" name        \
                            "' } } "                                             \
                            "attr { key: 'shape' value { shape {" shape "} } }") \
  NODE(name "/read", "ReadVariableOp", "input: '" name "' " TYPE("dtype", dtype))

static const char *const model_text[] = {
    "meta_graphs { meta_info_def { tags: 'train' } graph_def {" NODE("other", "NoOp", "") "} }",
    "meta_graphs { meta_info_def { tags: ['serve', 'cpu'] } graph_def { versions { producer: 27 }",
    NODE("x", "Placeholder", TYPE("dtype", "DT_FLOAT")),
    VARIABLE("w", "DT_FLOAT", "dim { size: -1 }"),
    NODE("y", "Mul", "input: ['x', 'w/read'] " TYPE("T", "DT_FLOAT")),
    STRING("file", "", "model"),
    STRING("names", "dim { size: 1 }", "w"),
    STRING("slices", "dim { size: 1 }", ""),
    NODE("values", "RestoreV2",
         "input: ['file', 'names', 'slices'] "
         "attr { key: 'dtypes' value { list { type: DT_FLOAT } } }"),
    NODE("restore", "AssignVariableOp", "input: ['w', 'values'] " TYPE("dtype", "DT_FLOAT")),
    STRING("path", "", "not fed"),
    VARIABLE("asset", "DT_STRING", ""),
    NODE("init", "AssignVariableOp", "input: ['asset', 'path'] " TYPE("dtype", "DT_STRING")),
    "} signature_def { key: 'serving_default' value { method_name: 'predict'"
    "  inputs { key: 'in' value { name: 'x:0' dtype: DT_FLOAT tensor_shape { dim { size: 7 } } } }"
    "  outputs { key: 'out' value { name: 'y:0' } } } }",
};

static const char *inside(const char *folder, const char *name) {
  static char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

void files_write_saved_model(const char *folder, const float *weights, int count,
                             const char *rest) {
  bytes source = {0};
  for (size_t i = 0; i < sizeof model_text / sizeof *model_text; i++)
    put(&source, model_text[i], strlen(model_text[i]));
  put(&source, rest, strlen(rest));
  put(&source, "}", 1);
  mkdir(folder, 0700);
  mkdir(inside(folder, "variables"), 0700);
  mkdir(inside(folder, "assets"), 0700);
  files_write(inside(folder, "saved_model.pbtxt"), source.data, source.size);
  files_write(inside(folder, "assets/words.txt"), "word\n", 5);
  files_write_checkpoint(inside(folder, "variables/variables"),
                         (stored_tensor[]){{"w", TF_FLOAT, 1, {count}, .data = weights}, {0}},
                         (stored_format){0});
  free(source.data);
}
