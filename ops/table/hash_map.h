/* A hash map whose keys and values are runs of a tensor's elements.
 *
 * The entries lie in one array without gaps, each key beside its value. A second array of small
 * slots, with linear probing, leads from a hash to an entry. Unlike uthash it allocates nothing for
 * an entry, and many lookups can wait for memory together.
 *
 * It has no lock. Any number of threads may read it while none changes it. */
#ifndef OPYARD_OPS_TABLE_HASH_MAP_H
#define OPYARD_OPS_TABLE_HASH_MAP_H

#include "core/tensor.h"

/* What one key or one value is made of. A key's dtype is an integer's, or string. */
typedef struct hash_part {
  TF_DataType dtype;
  int64_t count;
  size_t size; /* in bytes */
} hash_part;

static inline hash_part hash_part_of(TF_DataType dtype, int64_t count) {
  return (hash_part){dtype, count, (size_t)count * dtype_size(dtype)};
}

/* It starts as zeros but for the first two fields. */
typedef struct hash_map {
  hash_part key, value;
  int64_t count;
  size_t capacity; /* of `entries`; there are twice as many slots */
  char *entries;
  struct hash_slot *slots;
} hash_map;

/* An empty map of the same keys and values. */
static inline hash_map hash_map_like(const hash_map *other) {
  return (hash_map){.key = other->key, .value = other->value};
}

void hash_map_destroy(hash_map *self);

/* An entry's key and its value each start on a multiple of 8 bytes. */
static inline size_t hash_part_stride(hash_part part) { return (part.size + 7) & ~(size_t)7; }

static inline size_t hash_map_entry_size(const hash_map *self) {
  return hash_part_stride(self->key) + hash_part_stride(self->value);
}

/* Entries are numbered from 0 in the order of their insertion, until one is removed. */
static inline char *hash_map_key(const hash_map *self, int64_t entry) {
  return self->entries + (size_t)entry * hash_map_entry_size(self);
}

static inline char *hash_map_value(const hash_map *self, int64_t entry) {
  return hash_map_key(self, entry) + hash_part_stride(self->key);
}

/* Boxed elements in `to` must be initialized. */
static inline TF_Code hash_part_copy(hash_part part, void *to, const void *from,
                                     TF_Status *status) {
  return tensor_copy_elements(to, from, part.dtype, (size_t)part.count, status);
}

/* Whether two keys, or two values that hold no objects, are the same bit for bit. */
bool hash_parts_equal(hash_part part, const void *a, const void *b);

enum { HASH_MAP_ABSENT = -1 };

/* The number of the key's entry, or HASH_MAP_ABSENT. */
int64_t hash_map_find(const hash_map *self, const void *key);

/* Keys side by side, and the place for as many values. */
typedef struct hash_lookup {
  const char *keys;
  const char *defaults;  /* the values of keys that are absent */
  size_t default_stride; /* in bytes; 0 if all keys have one default */
  char *values;
} hash_lookup;

/* Copies the values of `count` keys. False if memory ran out. */
bool hash_map_look_up(const hash_map *self, hash_lookup job, int64_t count);

/* Makes room for so many entries in all. */
TF_Code hash_map_reserve(hash_map *self, int64_t count, TF_Status *status);
/* Copies both. A key that is there already gets the new value. */
TF_Code hash_map_put(hash_map *self, const void *key, const void *value, TF_Status *status);
/* The last entry takes the removed one's number. An absent key is no error. */
void hash_map_remove(hash_map *self, const void *key);

#endif
