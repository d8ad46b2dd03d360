#include "ops/table/dense.h"

#include "ops/string/hashes.h"
#include "ops/string/strings.h"

int64_t dense_buckets_for(const lookup_table *table, int64_t bucket_count, int64_t entry_count) {
  while (bucket_count <= INT64_MAX / 2 &&
         (entry_count >= bucket_count ||
          (float)entry_count > (float)bucket_count * table->max_load_factor))
    bucket_count *= 2;
  return bucket_count;
}

/* TensorFlow's hash, in which an integer stands for itself. */
static uint64_t bucket_hash(hash_part part, const void *key) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < part.count; i++) {
    uint64_t element;
    if (part.dtype == TF_STRING) {
      TF_StringView string = string_of((const TF_TString *)key + i);
      element = hashes_murmur64(string.data, string.len);
    } else {
      element = (uint64_t)rule_int_at(&(rule_ints){.dtype = part.dtype, .data = key}, i);
    }
    if (part.count == 1) return element;
    hash ^= element + 0x9e3779b97f4a7800 + (hash << 10) + (hash >> 4);
  }
  return hash;
}

typedef struct bucket {
  uint32_t entry; /* its number plus 1, or 0 */
  /* How far keys whose hash leads here have had to probe. The next one goes on from there, so that
   * many such keys take linear time. */
  uint32_t probes;
} bucket;

/* Probe n lies n (n + 1) / 2 buckets after the first, and these reach every bucket. */
static void place_entries(const hash_map *map, bucket *buckets, uint64_t mask) {
  for (int64_t entry = 0; entry < map->count; entry++) {
    uint64_t first = bucket_hash(map->key, hash_map_key(map, entry)) & mask;
    bucket *found;
    do {
      uint64_t probe = buckets[first].probes++;
      found = &buckets[(first + probe * (probe + 1) / 2) & mask];
    } while (found->entry);
    found->entry = (uint32_t)entry + 1;
  }
}

TF_Code dense_export(const lookup_table *table, TF_OpKernelContext *context) {
  const hash_map *map = &table->map;
  TF_Status *status = &context->status;
  int64_t count = dense_buckets_for(table, table->bucket_count, map->count);
  TF_Tensor *keys =
      kernel_allocate_output(context, 0, (shape){2, (int64_t[]){count, map->key.count}});
  TF_Tensor *values =
      keys ? kernel_allocate_output(context, 1, (shape){2, (int64_t[]){count, map->value.count}})
           : NULL;
  if (!values) return status->code;
  bucket *buckets = mem_zeroed((size_t)count, sizeof *buckets);
  if (!buckets) return status_no_memory(status);
  place_entries(map, buckets, (uint64_t)count - 1);
  if (values->count > 0) memset(tensor_data(values), 0, tensor_bytes(values));
  TF_Code code = TF_OK;
  for (int64_t i = 0; i < count; i++) {
    int64_t entry = buckets[i].entry - (int64_t)1;
    const char *key =
        entry < 0 ? hash_map_key(&table->reserved, DENSE_EMPTY_KEY) : hash_map_key(map, entry);
    STATUS_TRY(hash_part_copy(map->key, table_part_at(keys, map->key, i), key, status));
    if (entry >= 0)
      STATUS_TRY(hash_part_copy(map->value, table_part_at(values, map->value, i),
                                hash_map_value(map, entry), status));
  }
done:
  mem_free(buckets);
  return code;
}

TF_Code dense_import(lookup_table *table, const TF_Tensor *keys, const TF_Tensor *values,
                     TF_Status *status) {
  hash_map contents = hash_map_like(&table->map);
  int64_t rows = keys->rank > 0 ? tensor_dims(keys)[0] : 0;
  if (!shape_equal(tensor_shape(keys), (shape){2, (int64_t[]){rows, contents.key.count}}) ||
      !shape_equal(tensor_shape(values), (shape){2, (int64_t[]){rows, contents.value.count}}))
    return status_invalid(status,
                          "the keys and values have shapes %s and %s, but this dense table takes "
                          "[buckets,%lld] and [buckets,%lld]",
                          SHAPE_STRING(tensor_shape(keys)), SHAPE_STRING(tensor_shape(values)),
                          (long long)contents.key.count, (long long)contents.value.count);
  TF_Code code = TF_OK;
  for (int64_t row = 0; row < rows && code == TF_OK; row++) {
    const char *key = table_part_at(keys, contents.key, row);
    if (hash_map_find(&table->reserved, key) == HASH_MAP_ABSENT)
      code = hash_map_put(&contents, key, table_part_at(values, contents.value, row), status);
  }
  if (code == TF_OK && (code = table_set_contents(table, &contents, status)) == TF_OK) {
    rwlock_write(&table->lock);
    for (table->bucket_count = DENSE_LEAST_BUCKETS; table->bucket_count < rows;)
      table->bucket_count *= 2;
    rwlock_unlock(&table->lock);
  }
  hash_map_destroy(&contents);
  return code;
}
