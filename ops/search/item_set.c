/* Open addressing, in a table that is at most half full. One that fits the caches is kept
 * emptier still, because there a collision costs more than the room does. */
#include "ops/search/item_set.h"

#include "core/hash.h"

enum { LEAST_BITS = 7, FIRST_BITS = 10, CACHED_BITS = 15, LOOKAHEAD = 32 };

/* The key of a single number is its bits. That of any other item is a hash, so the items must be
 * compared too. */
struct item_slot {
  uint64_t key;
  int64_t number; /* counted from 1, and 0 in a free slot */
};

/* Sets `*out` to bits that equal numbers share. False for a NaN. */
static ALWAYS_INLINE bool number_key(TF_DataType dtype, size_t size, const void *data,
                                     int64_t position, uint64_t *out) {
  uint64_t bits = bits_at(data, position, size);
  *out = bits;
  if (!dtype_set_has(DTYPES_FLOATING, dtype)) return true;
  if (!(bits & nonzero_bits(dtype))) *out = 0;
  return (bits & UINT64_MAX >> (65 - 8 * size)) <= infinity_bits(dtype);
}

static uint64_t hash_string(uint64_t hash, const TF_TString *string) {
  const char *bytes = TF_StringGetDataPointer(string);
  size_t length = TF_StringGetSize(string);
  hash = hash_mix(hash, length);
  for (size_t i = 0; i + 8 < length; i += 8) hash = hash_mix(hash, hash_load64(bytes + i));
  return hash_mix(hash, hash_tail(bytes, length));
}

static bool hash_item(uint64_t hash, const items *all, int64_t index, uint64_t *out) {
  for (int64_t i = index * all->run; i < (index + 1) * all->run; i++) {
    uint64_t bits;
    if (all->dtype == TF_STRING)
      hash = hash_string(hash, (const TF_TString *)all->data + i);
    else if (number_key(all->dtype, dtype_size(all->dtype), all->data, i, &bits))
      hash = hash_mix(hash, bits);
    else
      return false;
  }
  *out = hash;
  return true;
}

static bool elements_equal(TF_DataType dtype, const void *a, const void *b) {
  if (dtype == TF_STRING) {
    size_t length = TF_StringGetSize(a);
    return length == TF_StringGetSize(b) &&
           hash_bytes_equal(TF_StringGetDataPointer(a), TF_StringGetDataPointer(b), length);
  }
  uint64_t x, y;
  number_key(dtype, dtype_size(dtype), a, 0, &x);
  number_key(dtype, dtype_size(dtype), b, 0, &y);
  return x == y;
}

static bool is_member(const item_set *self, int64_t number, const items *all, int64_t index) {
  int64_t size = (int64_t)dtype_size(all->dtype), bytes = all->run * size;
  const char *member = (const char *)self->members.data +
                       ((const int64_t *)tensor_data(&self->firsts))[number] * bytes;
  for (int64_t at = 0; at < bytes; at += size)
    if (!elements_equal(all->dtype, member + at, (const char *)all->data + index * bytes + at))
      return false;
  return true;
}

static bool has_exact_keys(const items *all) { return all->run == 1 && all->dtype != TF_STRING; }

/* False if the item has a NaN. */
static ALWAYS_INLINE bool item_key(const item_set *self, const items *all, int64_t index,
                                   uint64_t *out) {
  return has_exact_keys(all) ? number_key(all->dtype, dtype_size(all->dtype), all->data, index, out)
                             : hash_item(self->seed, all, index, out);
}

/* Fibonacci hashing, which spreads a range of integers with almost no collisions. */
static ALWAYS_INLINE size_t home_of(const item_set *self, uint64_t key) {
  return (key ^ self->seed) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - self->bits);
}

/* The item's slot, or else the free one where it belongs. */
static ALWAYS_INLINE struct item_slot *find_slot(const item_set *self, uint64_t key, bool is_exact,
                                                 const items *all, int64_t index) {
  for (size_t at = home_of(self, key);; at = (at + 1) & self->mask) {
    struct item_slot *slot = &self->slots[at];
    if (slot->number == 0 ||
        (slot->key == key && (is_exact || is_member(self, slot->number - 1, all, index))))
      return slot;
  }
}

static TF_Code resize(item_set *self, int bits, TF_Status *status) {
  TF_Tensor table = {0};
  STATUS_RETURN_IF_ERROR(
      init_host_vector(&table, TF_UINT8, (int64_t)sizeof(struct item_slot) << bits, status));
  struct item_slot *old = self->slots,
                   *slots = memset(tensor_data(&table), 0, tensor_bytes(&table));
  size_t old_count = old ? self->mask + 1 : 0;
  self->slots = slots;
  self->bits = bits;
  self->mask = ((size_t)1 << bits) - 1;
  for (size_t i = 0; i < old_count; i++) {
    if (old[i].number == 0) continue;
    size_t at = home_of(self, old[i].key);
    while (slots[at].number != 0) at = (at + 1) & self->mask;
    slots[at] = old[i];
  }
  tensor_clear(&self->table);
  self->table = table;
  return TF_OK;
}

/* Adds `count` items from `begin` on, for which there is room, and gives their numbers. All their
 * slots are asked for first, so that the cache misses of a large table overlap. `integers` is
 * TF_INT32 or TF_INT64 if the items are single ones of those, and else DTYPE_NONE. */
static ALWAYS_INLINE void add_items(item_set *self, int64_t begin, int count, TF_DataType integers,
                                    int64_t numbers[LOOKAHEAD]) {
  const item_set fixed = *self; /* which the stores below cannot be taken to change */
  const items *all = &self->members;
  uint64_t keys[LOOKAHEAD];
  bool has_key[LOOKAHEAD], is_exact = integers || has_exact_keys(all);
  int64_t *firsts = tensor_data(&self->firsts), different = self->count;
  for (int i = 0; i < count; i++) {
    keys[i] = integers ? bits_at(all->data, begin + i, integers == TF_INT32 ? 4 : 8) : 0;
    has_key[i] = integers || item_key(self, all, begin + i, &keys[i]);
    __builtin_prefetch(&fixed.slots[home_of(&fixed, keys[i])]);
  }
  for (int i = 0; i < count; i++) {
    struct item_slot unlisted = {0}, *slot = &unlisted;
    if (integers || has_key[i]) slot = find_slot(&fixed, keys[i], is_exact, all, begin + i);
    if (slot->number == 0) {
      firsts[different++] = begin + i;
      *slot = (struct item_slot){keys[i], different};
    }
    numbers[i] = slot->number - 1;
  }
  self->count = different;
}

static bool is_too_full(const item_set *self) {
  return ((size_t)(self->count + LOOKAHEAD) << (self->bits < CACHED_BITS ? 2 : 1)) > self->mask + 1;
}

TF_Code item_set_init(item_set *self, items members, const TF_Tensor *numbers, TF_Status *status) {
  /* An address differs from run to run, so no input can be made to collide in advance. */
  *self = (item_set){.members = members, .seed = hash_mix(0, (uintptr_t)self)};
  STATUS_RETURN_IF_ERROR(init_host_vector(&self->firsts, TF_INT64, members.count, status));
  STATUS_RETURN_IF_ERROR(resize(self, members.count > LOOKAHEAD ? FIRST_BITS : LEAST_BITS, status));
  for (int64_t begin = 0; begin < members.count; begin += LOOKAHEAD) {
    int count = members.count - begin < LOOKAHEAD ? (int)(members.count - begin) : LOOKAHEAD;
    int64_t found[LOOKAHEAD];
    if (is_too_full(self)) STATUS_RETURN_IF_ERROR(resize(self, self->bits + 2, status));
    if (members.run == 1 && members.dtype == TF_INT32)
      add_items(self, begin, count, TF_INT32, found);
    else if (members.run == 1 && members.dtype == TF_INT64)
      add_items(self, begin, count, TF_INT64, found);
    else
      add_items(self, begin, count, DTYPE_NONE, found);
    for (int i = 0; numbers && i < count; i++) index_set(numbers, begin + i, found[i]);
  }
  return TF_OK;
}

void item_set_destroy(item_set *self) {
  tensor_clear(&self->firsts);
  tensor_clear(&self->table);
}

bool item_set_has(const item_set *self, const items *others, int64_t index) {
  uint64_t key;
  return item_key(self, others, index, &key) &&
         find_slot(self, key, has_exact_keys(others), others, index)->number != 0;
}
