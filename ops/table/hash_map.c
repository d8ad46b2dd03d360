#include "ops/table/hash_map.h"

#include "core/hash.h"
#include "core/mem.h"
#include "ops/string/strings.h"

/* With the hash here, a probe seldom reads another key's entry, and growing hashes no key again. */
typedef struct hash_slot {
  uint32_t hash;
  uint32_t entry; /* its number plus 1, or 0 in a free slot */
} hash_slot;

enum { FIRST_CAPACITY = 8 };
#define MOST_ENTRIES ((int64_t)1 << 31)

static ALWAYS_INLINE uint32_t hash_key(hash_part part, const void *key) {
  if (part.dtype != TF_STRING) return (uint32_t)hash_mix(0, hash_bytes(key, part.size));
  uint64_t hash = 0;
  for (int64_t i = 0; i < part.count; i++) {
    TF_StringView string = string_of((const TF_TString *)key + i);
    hash = hash_mix(hash, hash_bytes(string.data, string.len));
  }
  return (uint32_t)hash;
}

static ALWAYS_INLINE bool are_equal(hash_part part, const void *a, const void *b) {
  if (part.dtype != TF_STRING) return hash_bytes_equal(a, b, part.size);
  for (int64_t i = 0; i < part.count; i++) {
    TF_StringView left = string_of((const TF_TString *)a + i);
    TF_StringView right = string_of((const TF_TString *)b + i);
    if (left.len != right.len || !hash_bytes_equal(left.data, right.data, left.len)) return false;
  }
  return true;
}

bool hash_parts_equal(hash_part part, const void *a, const void *b) {
  return are_equal(part, a, b);
}

static size_t slot_mask(const hash_map *self) { return 2 * self->capacity - 1; }

/* The key's slot, or else the free one where it belongs. The map has some capacity. */
static ALWAYS_INLINE hash_slot *probe(const hash_map *self, hash_part part, const void *key,
                                      uint32_t hash) {
  size_t mask = slot_mask(self);
  for (size_t i = hash & mask;; i = (i + 1) & mask) {
    hash_slot *slot = &self->slots[i];
    if (!slot->entry ||
        (slot->hash == hash && are_equal(part, key, hash_map_key(self, slot->entry - 1))))
      return slot;
  }
}

static NOINLINE hash_slot *slot_of(const hash_map *self, const void *key, uint32_t *out_hash) {
  *out_hash = hash_key(self->key, key);
  return probe(self, self->key, key, *out_hash);
}

int64_t hash_map_find(const hash_map *self, const void *key) {
  return self->count ? slot_of(self, key, &(uint32_t){0})->entry - (int64_t)1 : HASH_MAP_ABSENT;
}

/* Each loop asks for the memory that the next one reads. */
static ALWAYS_INLINE void find_batch(const hash_map *self, hash_part part, const char *keys,
                                     int count, int64_t *out) {
  uint32_t hashes[HASH_MAP_BATCH];
  for (int i = 0; i < count; i++) {
    hashes[i] = hash_key(part, keys + (size_t)i * part.size);
    __builtin_prefetch(&self->slots[hashes[i] & slot_mask(self)]);
  }
  for (int i = 0; i < count; i++) {
    uint32_t entry = self->slots[hashes[i] & slot_mask(self)].entry;
    __builtin_prefetch(hash_map_key(self, entry - (entry != 0)));
  }
  for (int i = 0; i < count; i++)
    out[i] = probe(self, part, keys + (size_t)i * part.size, hashes[i])->entry - (int64_t)1;
}

void hash_map_find_batch(const hash_map *self, const char *keys, int count, int64_t *out) {
  hash_part key = self->key;
  if (self->count == 0)
    for (int i = 0; i < count; i++) out[i] = HASH_MAP_ABSENT;
  else if (key.dtype == TF_STRING && key.count == 1)
    find_batch(self, (hash_part){TF_STRING, 1, sizeof(TF_TString)}, keys, count, out);
  else if (key.dtype == TF_INT64 && key.count == 1)
    find_batch(self, (hash_part){TF_INT64, 1, sizeof(int64_t)}, keys, count, out);
  else
    find_batch(self, key, keys, count, out);
}

TF_Code hash_map_reserve(hash_map *self, int64_t count, TF_Status *status) {
  if (count <= (int64_t)self->capacity) return TF_OK;
  if (count > MOST_ENTRIES)
    return status_set(status, TF_RESOURCE_EXHAUSTED, "a table cannot have more than %lld entries",
                      (long long)MOST_ENTRIES);
  size_t capacity = FIRST_CAPACITY, bytes;
  while ((int64_t)capacity < count) capacity *= 2;
  if (__builtin_mul_overflow(capacity, hash_part_stride(self->key) + hash_part_stride(self->value),
                             &bytes))
    return status_no_memory(status);
  hash_slot *slots = mem_zeroed(2 * capacity, sizeof *slots);
  char *entries = slots ? mem_resize(self->entries, bytes) : NULL;
  if (!entries) {
    mem_free(slots);
    return status_no_memory(status);
  }
  for (size_t old = 0, mask = 2 * capacity - 1; old < 2 * self->capacity; old++) {
    if (!self->slots[old].entry) continue;
    size_t i = self->slots[old].hash & mask;
    while (slots[i].entry) i = (i + 1) & mask;
    slots[i] = self->slots[old];
  }
  mem_free(self->slots);
  self->capacity = capacity;
  self->entries = entries;
  self->slots = slots;
  return TF_OK;
}

static void release_part(hash_part part, void *elements) {
  for (int64_t i = 0; dtype_is_boxed(part.dtype) && i < part.count; i++)
    TF_StringDealloc((TF_TString *)elements + i);
}

static void release_entry(hash_map *self, int64_t entry) {
  release_part(self->key, hash_map_key(self, entry));
  release_part(self->value, hash_map_value(self, entry));
}

void hash_map_destroy(hash_map *self) {
  for (int64_t entry = 0; entry < self->count; entry++) release_entry(self, entry);
  mem_free(self->entries);
  mem_free(self->slots);
}

TF_Code hash_map_put(hash_map *self, const void *key, const void *value, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(hash_map_reserve(self, self->count + 1, status));
  uint32_t hash;
  hash_slot *slot = slot_of(self, key, &hash);
  int64_t entry = self->count;
  /* The value is made in the spare entry, so that a failure leaves the old one whole. */
  char *new_key = hash_map_key(self, entry), *new_value = hash_map_value(self, entry);
  memset(new_key, 0, (size_t)(hash_map_key(self, entry + 1) - new_key));
  if (hash_part_copy(self->value, new_value, value, status) != TF_OK ||
      (!slot->entry && hash_part_copy(self->key, new_key, key, status) != TF_OK)) {
    release_entry(self, entry);
    return TF_RESOURCE_EXHAUSTED;
  }
  if (slot->entry) {
    release_part(self->value, hash_map_value(self, slot->entry - 1));
    memcpy(hash_map_value(self, slot->entry - 1), new_value, self->value.size);
  } else {
    *slot = (hash_slot){hash, (uint32_t)++self->count};
  }
  return TF_OK;
}

/* Later slots of its run move back where they may, so that no probe stops short of its key. */
static void free_slot(hash_map *self, size_t hole) {
  size_t mask = slot_mask(self);
  for (size_t i = (hole + 1) & mask; self->slots[i].entry; i = (i + 1) & mask) {
    if (((i - self->slots[i].hash) & mask) < ((i - hole) & mask)) continue;
    self->slots[hole] = self->slots[i];
    hole = i;
  }
  self->slots[hole].entry = 0;
}

void hash_map_remove(hash_map *self, const void *key) {
  uint32_t hash;
  hash_slot *slot = self->count ? slot_of(self, key, &hash) : NULL;
  if (!slot || !slot->entry) return;
  int64_t entry = slot->entry - 1, last = --self->count;
  free_slot(self, (size_t)(slot - self->slots));
  release_entry(self, entry);
  if (entry == last) return;
  slot_of(self, hash_map_key(self, last), &hash)->entry = (uint32_t)entry + 1;
  memcpy(hash_map_key(self, entry), hash_map_key(self, last),
         hash_part_stride(self->key) + hash_part_stride(self->value));
}
