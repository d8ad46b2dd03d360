#include "core/refcount.h"
#include "core/table.h"

#if OPYARD_ONEDNN
#include <pthread.h>

#include "devices/cpu/onednn/cache.h"

typedef struct cache_entry {
  onednn_primitive primitive; /* first, so that it stands for its entry */
  onednn_task task;
  refcount refs; /* the cache's, and one for each user */
  uint64_t last_use;
  bool is_usable; /* a refusal is remembered too */
  UT_hash_handle hh;
} cache_entry;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static cache_entry *entries;
static uint64_t uses;

/* Held to create or destroy a primitive, so that threads that want the same one make it once. That
 * takes a millisecond, in which the table stays open. Take it before the other. */
static pthread_mutex_t making_lock = PTHREAD_MUTEX_INITIALIZER;

static void release(cache_entry *entry) {
  if (!entry || !refcount_release(&entry->refs)) return;
  pthread_mutex_lock(&making_lock);
  onednn_primitive_destroy(&entry->primitive);
  pthread_mutex_unlock(&making_lock);
  mem_free(entry);
}

static cache_entry *find(const onednn_task *task) {
  cache_entry *entry;
  pthread_mutex_lock(&table_lock);
  HASH_FIND(hh, entries, task, sizeof *task, entry);
  if (entry) {
    entry->last_use = ++uses;
    refcount_retain(&entry->refs);
  }
  pthread_mutex_unlock(&table_lock);
  return entry;
}

/* Returns the entry that had to make room, if any. */
static cache_entry *add(cache_entry *entry) {
  cache_entry *oldest = NULL;
  pthread_mutex_lock(&table_lock);
  entry->last_use = ++uses;
  HASH_ADD(hh, entries, task, sizeof entry->task, entry);
  if (TABLE_WAS_ADDED(entry)) refcount_retain(&entry->refs);
  if (HASH_COUNT(entries) > ONEDNN_CACHE_CAPACITY) {
    oldest = entries;
    for (cache_entry *other = entries; other; other = other->hh.next)
      if (other->last_use < oldest->last_use) oldest = other;
    HASH_DELETE(hh, entries, oldest);
  }
  pthread_mutex_unlock(&table_lock);
  return oldest;
}

/* NULL if memory ran out. */
static cache_entry *find_or_make(const onednn_task *task) {
  cache_entry *entry = find(task), *evicted = NULL;
  if (entry) return entry;
  pthread_mutex_lock(&making_lock);
  if (!(entry = find(task)) && (entry = mem_zeroed(1, sizeof *entry))) {
    entry->task = *task;
    refcount_init(&entry->refs);
    entry->is_usable = onednn_primitive_init(&entry->primitive, task);
    evicted = add(entry);
  }
  pthread_mutex_unlock(&making_lock);
  release(evicted);
  return entry;
}

const onednn_primitive *onednn_cache_acquire(const onednn_task *task) {
  cache_entry *entry = find_or_make(task);
  if (entry && entry->is_usable) return &entry->primitive;
  release(entry);
  return NULL;
}

const onednn_primitive *onednn_cache_retain(const onednn_primitive *primitive) {
  refcount_retain(&((cache_entry *)primitive)->refs);
  return primitive;
}

void onednn_cache_release(const onednn_primitive *primitive) { release((cache_entry *)primitive); }

int onednn_cache_count(void) {
  pthread_mutex_lock(&table_lock);
  int count = (int)HASH_COUNT(entries);
  pthread_mutex_unlock(&table_lock);
  return count;
}

#endif
