#include "ops/table/hash_map.h"

#include "core/hash.h"
#include "core/mem.h"
#include "ops/string/strings.h"

/* With the hash here, growing and removing need not hash any other key again. */
typedef struct hash_slot {
  uint32_t hash;
  uint32_t entry; /* its number plus 1, or 0 in a free slot */
} hash_slot;

enum { FIRST_CAPACITY = 8 };
#define MOST_ENTRIES ((int64_t)1 << 31)

static ALWAYS_INLINE uint32_t hash_key(hash_part part, const void *key) {
  if (part.dtype != TF_STRING) return (uint32_t)hash_bytes(key, part.size);
  uint64_t hash = 0;
  for (int64_t i = 0; i < part.count; i++) {
    TF_StringView string = string_of((const TF_TString *)key + i);
    hash = 31 * hash + hash_bytes(string.data, string.len);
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

/* The slots are followed by a byte for each, its tag: 0 if it is free, and else 7 bits of its hash
 * with the top bit set. So one word of tags shows whether any of 8 slots can have a key. The first
 * tags are repeated after the last, so that such a word can start at any slot. */
enum { GROUP = sizeof(uint64_t), TAKEN = 0x80 };
#define EACH_BYTE(value) (UINT64_MAX / UINT8_MAX * (value))

static char *tags_of(const hash_map *self) { return (char *)&self->slots[2 * self->capacity]; }

static uint8_t tag_of(uint32_t hash) { return (uint8_t)(TAKEN | hash >> 25); }

static void set_slot(hash_map *self, size_t index, hash_slot slot) {
  char tag = (char)(slot.entry ? tag_of(slot.hash) : 0);
  self->slots[index] = slot;
  tags_of(self)[index] = tag;
  if (index < GROUP) tags_of(self)[2 * self->capacity + index] = tag;
}

static void add_slot(hash_map *self, hash_slot slot) {
  size_t index = slot.hash & slot_mask(self);
  while (tags_of(self)[index]) index = (index + 1) & slot_mask(self);
  set_slot(self, index, slot);
}

/* The key's slot, or NULL. The map has some capacity. */
static ALWAYS_INLINE const hash_slot *probe(const hash_map *self, const void *key, uint32_t hash) {
  for (size_t first = hash;; first += GROUP) {
    first &= slot_mask(self);
    uint64_t tags = hash_load64(tags_of(self) + first), unlike = tags ^ EACH_BYTE(tag_of(hash));
    /* The top bit of each tag that is the key's, and at times of the next one. */
    uint64_t candidates = (unlike - EACH_BYTE(1)) & tags & EACH_BYTE(TAKEN);
    for (; candidates; candidates &= candidates - 1) {
      const hash_slot *slot =
          &self->slots[(first + (size_t)__builtin_ctzll(candidates) / 8) & slot_mask(self)];
      if (LIKELY(are_equal(self->key, key, hash_map_key(self, slot->entry - 1)))) return slot;
    }
    if (LIKELY(~tags & EACH_BYTE(TAKEN))) return NULL;
  }
}

static NOINLINE const hash_slot *slot_of(const hash_map *self, const void *key,
                                         uint32_t *out_hash) {
  *out_hash = hash_key(self->key, key);
  return self->count ? probe(self, key, *out_hash) : NULL;
}

int64_t hash_map_find(const hash_map *self, const void *key) {
  const hash_slot *slot = slot_of(self, key, &(uint32_t){0});
  return slot ? slot->entry - (int64_t)1 : HASH_MAP_ABSENT;
}

static ALWAYS_INLINE void prefetch(const hash_map *self, const uint32_t *hashes, int count) {
  for (int i = 0; i < count; i++) {
    __builtin_prefetch(tags_of(self) + (hashes[i] & slot_mask(self)));
    __builtin_prefetch(&self->slots[hashes[i] & slot_mask(self)]);
  }
  for (int i = 0; i < count; i++) {
    uint32_t entry = self->slots[hashes[i] & slot_mask(self)].entry;
    __builtin_prefetch(hash_map_key(self, entry - (entry != 0)));
  }
}

/* It takes the map by value, so that the compiler sees which of its sizes are constants. */
static ALWAYS_INLINE bool look_up(hash_map map, hash_lookup job, int64_t count) {
  enum { BATCH = 32, MOST_ENTRIES_IN_CACHE = 1 << 15 };
  for (; count > 0; count -= BATCH) {
    int size = count < BATCH ? (int)count : BATCH;
    uint32_t hashes[BATCH];
    for (int i = 0; i < size; i++)
      hashes[i] = hash_key(map.key, job.keys + (size_t)i * map.key.size);
    /* In a large map each step misses the cache, so all keys of a batch wait together. */
    if (map.count > MOST_ENTRIES_IN_CACHE) prefetch(&map, hashes, size);
    for (int i = 0; i < size; i++) {
      const hash_slot *slot = map.count ? probe(&map, job.keys, hashes[i]) : NULL;
      const char *value = slot ? hash_map_value(&map, slot->entry - 1) : job.defaults;
      if (!dtype_is_boxed(map.value.dtype))
        memcpy(job.values, value, map.value.size);
      else if (hash_part_copy(map.value, job.values, value, NULL) != TF_OK)
        return false;
      job.keys += map.key.size;
      job.values += map.value.size;
      job.defaults += job.default_stride;
    }
  }
  return true;
}

/* A loop of its own for a vocabulary, whose keys are of `dtype` and whose values are int64. */
static ALWAYS_INLINE bool look_up_ids(hash_map map, TF_DataType dtype, size_t key_size,
                                      hash_lookup job, int64_t count) {
  map.key = (hash_part){dtype, 1, key_size};
  map.value = (hash_part){TF_INT64, 1, sizeof(int64_t)};
  return look_up(map, job, count);
}

bool hash_map_look_up(const hash_map *self, hash_lookup job, int64_t count) {
  bool has_ids = self->key.count == 1 && self->value.count == 1 && self->value.dtype == TF_INT64;
  if (has_ids && self->key.dtype == TF_STRING)
    return look_up_ids(*self, TF_STRING, sizeof(TF_TString), job, count);
  if (has_ids && self->key.dtype == TF_INT64)
    return look_up_ids(*self, TF_INT64, sizeof(int64_t), job, count);
  return look_up(*self, job, count);
}

TF_Code hash_map_reserve(hash_map *self, int64_t count, TF_Status *status) {
  if (count <= (int64_t)self->capacity) return TF_OK;
  if (count > MOST_ENTRIES)
    return status_set(status, TF_RESOURCE_EXHAUSTED, "a table cannot have more than %lld entries",
                      (long long)MOST_ENTRIES);
  size_t capacity = FIRST_CAPACITY, bytes;
  while ((int64_t)capacity < count) capacity *= 2;
  if (__builtin_mul_overflow(capacity, hash_map_entry_size(self), &bytes))
    return status_no_memory(status);
  hash_slot *slots = mem_zeroed(2 * capacity * (sizeof *slots + 1) + GROUP, 1);
  char *entries = slots ? mem_resize(self->entries, bytes) : NULL;
  if (!entries) {
    mem_free(slots);
    return status_no_memory(status);
  }
  hash_slot *old_slots = self->slots;
  size_t old_count = 2 * self->capacity;
  self->capacity = capacity;
  self->entries = entries;
  self->slots = slots;
  for (size_t i = 0; i < old_count; i++)
    if (old_slots[i].entry) add_slot(self, old_slots[i]);
  mem_free(old_slots);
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
  const hash_slot *slot = slot_of(self, key, &hash);
  int64_t entry = self->count;
  /* The value is made in the spare entry, so that a failure leaves the old one whole. */
  char *new_key = hash_map_key(self, entry), *new_value = hash_map_value(self, entry);
  memset(new_key, 0, hash_map_entry_size(self));
  if (hash_part_copy(self->value, new_value, value, status) != TF_OK ||
      (!slot && hash_part_copy(self->key, new_key, key, status) != TF_OK)) {
    release_entry(self, entry);
    return TF_RESOURCE_EXHAUSTED;
  }
  if (slot) {
    release_part(self->value, hash_map_value(self, slot->entry - 1));
    memcpy(hash_map_value(self, slot->entry - 1), new_value, self->value.size);
  } else {
    add_slot(self, (hash_slot){hash, (uint32_t)++self->count});
  }
  return TF_OK;
}

/* Later slots of its run move back where they may, so that no probe stops short of its key. */
static void free_slot(hash_map *self, size_t hole) {
  size_t mask = slot_mask(self);
  for (size_t i = (hole + 1) & mask; self->slots[i].entry; i = (i + 1) & mask) {
    if (((i - self->slots[i].hash) & mask) < ((i - hole) & mask)) continue;
    set_slot(self, hole, self->slots[i]);
    hole = i;
  }
  set_slot(self, hole, (hash_slot){0});
}

void hash_map_remove(hash_map *self, const void *key) {
  uint32_t hash;
  const hash_slot *slot = slot_of(self, key, &hash);
  if (!slot) return;
  int64_t entry = slot->entry - 1, last = self->count - 1;
  free_slot(self, (size_t)(slot - self->slots));
  release_entry(self, entry);
  if (entry != last) {
    self->slots[slot_of(self, hash_map_key(self, last), &hash) - self->slots].entry =
        (uint32_t)entry + 1;
    memcpy(hash_map_key(self, entry), hash_map_key(self, last), hash_map_entry_size(self));
  }
  self->count = last;
}
