/* An atomic reference count. */
#ifndef OPYARD_CORE_REFCOUNT_H
#define OPYARD_CORE_REFCOUNT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Locked instructions are about half of a small op's time, and a process that has never had a
 * second thread needs none. */
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
static inline bool is_only_thread(void) { return __libc_single_threaded; }
#else
static inline bool is_only_thread(void) { return false; }
#endif

typedef _Atomic uint32_t refcount;

static inline void refcount_init(refcount *count) { atomic_init(count, 1); }

static inline void refcount_retain(refcount *count) {
  if (is_only_thread())
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_relaxed);
  else
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

static inline bool refcount_is_one(const refcount *count) {
  return atomic_load_explicit(count, memory_order_acquire) == 1;
}

/* Releases one of `seen` references, which are several. False, with no change, if another thread
 * has changed the count. */
static inline bool refcount_release_among(refcount *count, uint32_t seen) {
  if (!is_only_thread())
    return atomic_compare_exchange_strong_explicit(count, &seen, seen - 1, memory_order_release,
                                                   memory_order_relaxed);
  atomic_store_explicit(count, seen - 1, memory_order_relaxed);
  return true;
}

/* True if that was the last reference. A sole owner races with no one, so skips the write. */
static inline bool refcount_release(refcount *count) {
  uint32_t seen = atomic_load_explicit(count, memory_order_acquire);
  if (seen == 1) return true;
  if (!is_only_thread()) return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
  atomic_store_explicit(count, seen - 1, memory_order_relaxed);
  return false;
}

#endif
