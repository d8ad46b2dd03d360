#include "core/string_ledger.h"

#include <search.h>
#include <string.h>

#include "core/hash.h"
#include "core/lock.h"
#include "core/tstring.h"

typedef struct ledger {
  uintptr_t begin, end; /* of the elements */
  storage *bytes;
  _Atomic(const char *) entries[];
} ledger;

/* Addresses are divided into regions, and regions among shards, so that threads seldom share a
 * lock. A ledger is in the search tree of every region that its elements touch. */
enum { REGION_BITS = 14, SHARD_COUNT = 64 };

typedef struct shard {
  _Alignas(CACHE_LINE) pthread_mutex_t lock;
  void *tree;
  atomic_bool is_used; /* whether there is a tree, for reading without the lock */
} shard;

static shard shards[SHARD_COUNT] = {[0 ... SHARD_COUNT - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

static shard *shard_of(uintptr_t region) { return &shards[hash_mix(0, region) % SHARD_COUNT]; }

/* Ranges that overlap are equal. */
static int by_address(const void *a, const void *b) {
  const ledger *x = a, *y = b;
  return (x->begin >= y->end) - (y->begin >= x->end);
}

/* Adds the ledger to its trees, or removes it. False if memory ran out. */
static bool set_listed(ledger *self, bool is_listed) {
  bool is_done = true;
  for (uintptr_t at = self->begin >> REGION_BITS; at << REGION_BITS < self->end; at++) {
    shard *each = shard_of(at);
    mutex_lock(&each->lock);
    if (is_listed)
      is_done &= tsearch(self, &each->tree, by_address) != NULL;
    else
      tdelete(self, &each->tree, by_address);
    atomic_store_explicit(&each->is_used, each->tree != NULL, memory_order_relaxed);
    mutex_unlock(&each->lock);
  }
  return is_done;
}

/* Returns the entry of `element`, or NULL. Clears it if it holds `forgotten`: that happens under
 * the lock, because another thread may be deleting the tensor. */
static _Atomic(const char *) *find_entry(const TF_TString *element, const char *forgotten) {
  uintptr_t address = (uintptr_t)element;
  shard *home = shard_of(address >> REGION_BITS);
  if (!atomic_load_explicit(&home->is_used, memory_order_relaxed)) return NULL;
  _Atomic(const char *) *entry = NULL;
  mutex_lock(&home->lock);
  ledger **found = tfind(&(ledger){.begin = address, .end = address + 1}, &home->tree, by_address);
  if (found && (address - (*found)->begin) % sizeof *element == 0)
    entry = &(*found)->entries[(address - (*found)->begin) / sizeof *element];
  if (entry && forgotten) atomic_compare_exchange_strong(entry, &forgotten, NULL);
  mutex_unlock(&home->lock);
  return entry;
}

_Atomic(const char *) *string_ledger_entry(const TF_TString *element) {
  return find_entry(element, NULL);
}

void string_ledger_forget(const TF_TString *element, const char *bytes) {
  find_entry(element, bytes);
}

static size_t ledger_size(size_t count) { return sizeof(ledger) + count * sizeof(char *); }

static void close_ledger(void *data, size_t size, void *arg) {
  ledger *self = arg;
  TF_TString *elements = data;
  size_t count = size / sizeof *elements;
  set_listed(self, false);
  for (size_t i = 0; i < count; i++)
    if (self->entries[i]) tstring_free_noted(&elements[i], self->entries[i]);
  storage_release(self->bytes);
  pool_give(self, ledger_size(count));
}

storage *string_ledger_new_storage(size_t size) {
  size_t count = size / sizeof(TF_TString);
  storage *bytes = storage_new(size);
  if (bytes) memset(bytes->data, 0, size);
  if (!bytes || count == 0) return bytes;
  ledger *self = pool_take(ledger_size(count));
  if (!self) {
    storage_release(bytes);
    return NULL;
  }
  memset(self, 0, ledger_size(count));
  self->bytes = bytes;
  self->begin = (uintptr_t)bytes->data;
  self->end = self->begin + count * sizeof(TF_TString);
  if (set_listed(self, true)) return storage_wrap(bytes->data, size, close_ledger, self);
  close_ledger(bytes->data, size, self);
  return NULL;
}
