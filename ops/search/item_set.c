/* Open addressing, in a table that is at most half full. */
#include "ops/search/item_set.h"

#include "core/hash.h"

enum { FIRST_SLOTS = 64, LOOKAHEAD = 16 };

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

static ALWAYS_INLINE size_t home_of(const item_set *self, uint64_t key) {
  return hash_mix(self->seed, key) & self->mask;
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

static bool resize(item_set *self, size_t count) {
  struct item_slot *old = self->slots, *slots = mem_zeroed(count, sizeof *slots);
  if (!slots) return false;
  size_t old_count = old ? self->mask + 1 : 0;
  self->slots = slots;
  self->mask = count - 1;
  for (size_t i = 0; i < old_count; i++) {
    if (old[i].number == 0) continue;
    size_t at = home_of(self, old[i].key);
    while (slots[at].number != 0) at = (at + 1) & self->mask;
    slots[at] = old[i];
  }
  mem_free(old);
  return true;
}

/* Adds the items [begin, end), for which there is room. All their slots are asked for first, so
 * that the cache misses of a large table overlap. */
static ALWAYS_INLINE void add_items(item_set *self, int64_t begin, int64_t end, bool is_exact,
                                    const TF_Tensor *numbers) {
  uint64_t keys[LOOKAHEAD] = {0};
  bool has_key[LOOKAHEAD];
  int64_t *firsts = tensor_data(&self->firsts);
  for (int64_t i = 0; i < end - begin; i++) {
    has_key[i] = item_key(self, &self->members, begin + i, &keys[i]);
    __builtin_prefetch(&self->slots[home_of(self, keys[i])]);
  }
  for (int64_t i = 0; i < end - begin; i++) {
    struct item_slot unlisted = {0}, *slot = &unlisted;
    if (has_key[i]) slot = find_slot(self, keys[i], is_exact, &self->members, begin + i);
    if (slot->number == 0) {
      firsts[self->count++] = begin + i;
      *slot = (struct item_slot){keys[i], self->count};
    }
    if (numbers) set_index(numbers, begin + i, slot->number - 1);
  }
}

TF_Code item_set_init(item_set *self, items members, const TF_Tensor *numbers, TF_Status *status) {
  /* An address differs from run to run, so no input can be made to collide in advance. */
  *self = (item_set){.members = members, .seed = hash_mix(0, (uintptr_t)self)};
  STATUS_RETURN_IF_ERROR(init_host_vector(&self->firsts, TF_INT64, members.count, status));
  if (!resize(self, FIRST_SLOTS)) return status_no_memory(status);
  for (int64_t begin = 0; begin < members.count; begin += LOOKAHEAD) {
    int64_t end = members.count - begin < LOOKAHEAD ? members.count : begin + LOOKAHEAD;
    if ((size_t)(self->count + LOOKAHEAD) > self->mask / 2 && !resize(self, 4 * (self->mask + 1)))
      return status_no_memory(status);
    if (has_exact_keys(&members))
      add_items(self, begin, end, true, numbers);
    else
      add_items(self, begin, end, false, numbers);
  }
  return TF_OK;
}

void item_set_destroy(item_set *self) {
  tensor_clear(&self->firsts);
  mem_free(self->slots);
}

bool item_set_has(const item_set *self, const items *others, int64_t index) {
  uint64_t key;
  return item_key(self, others, index, &key) &&
         find_slot(self, key, has_exact_keys(others), others, index)->number != 0;
}
