/* A storage is the bytes of a tensor, shared by counting references.
 *
 * The bytes are an allocation of its own, memory that a user lent, or a span of another
 * storage. A span lets many tensors lie in one buffer:
 *
 *   storage *piece = storage_span(whole, offset, bytes);
 *   storage_release(whole); // its bytes last as long as its spans
 *
 * Bytes that more than one holder can see are never written to. */
#ifndef OPYARD_CORE_STORAGE_H
#define OPYARD_CORE_STORAGE_H

#include <stdbool.h>
#include <stddef.h>

#include "core/pool.h"
#include "core/refcount.h"
#include "core/region.h"
#include "core/status.h"

typedef void (*storage_deallocator)(void *data, size_t size, void *arg);

/* A GPU checks values, such as indices, only when it gets to the op, and by then the host has moved
 * on. Bytes that were computed from that op's result carry its check, and whoever takes them off
 * the GPU verifies it first. This is the counted, immutable head of a set of such checks. The rest
 * is in devices/gpu/checks.c. */
typedef struct deferred_checks {
  refcount refs;
  /* Waits for the checks, and gives the error of the first that failed. */
  TF_Code (*verify)(const struct deferred_checks *self, TF_Status *status);
  void (*destroy)(struct deferred_checks *self);
} deferred_checks;

/* Both accept NULL, which is the empty set. */
static inline deferred_checks *deferred_checks_retain(deferred_checks *self) {
  if (self) refcount_retain(&self->refs);
  return self;
}

static inline void deferred_checks_release(deferred_checks *self) {
  if (self && refcount_release(&self->refs)) self->destroy(self);
}

typedef struct storage {
  refcount refs;
  bool borrowed;     /* the bytes are someone else's, so no kernel may reuse them for an output */
  bool read_only;    /* borrowed, and not to be lent to anyone who may write either */
  bool expires;      /* borrowed only until a call returns, so what outlasts that needs a copy */
  bool owns_strings; /* the bytes are TF_TStrings, to be deallocated with the storage */
  void *data;
  size_t size;
  struct device *device; /* whose memory `data` is a handle to; NULL for host memory */
  storage_deallocator deallocator;
  void *deallocator_arg;
  deferred_checks *checks; /* that must pass for the bytes to be right; NULL in host memory */
  uint32_t block_size;     /* of this struct and any bytes after it; 0 in a region */
  bool is_span;            /* `deallocator_arg` is the storage that it is a part of */
  bool is_packed;          /* weights in a layout that only an engine of the CPU can read */
} storage;

_Static_assert(sizeof(storage) <= MEM_ALIGNMENT, "small tensors start one alignment unit in");

/* Scalars, shapes and indices fit a small block. It has branches of its own below because with a
 * constant size the processor need not wait to learn which free list is meant. */
enum {
  STORAGE_SMALL_BLOCK = 2 * MEM_ALIGNMENT,
  STORAGE_MAX_INLINE = POOL_MAX_SIZE - MEM_ALIGNMENT
};

/* Host storage for `data`. On failure the deallocator runs, and the result is NULL. */
storage *storage_wrap(void *data, size_t size, storage_deallocator deallocator, void *arg);

/* For bytes that do not follow their storage in a block of the free lists. */
storage *storage_new_elsewhere(size_t size);

static ALWAYS_INLINE storage *storage_init_inline(storage *self, size_t size) {
  if (UNLIKELY(!self)) return NULL;
  *self = (storage){
      .refs = 1,
      .data = (char *)self + MEM_ALIGNMENT,
      .size = size,
      .block_size = size <= MEM_ALIGNMENT ? STORAGE_SMALL_BLOCK : (uint32_t)(MEM_ALIGNMENT + size)};
  return self;
}

/* Uninitialized, aligned host bytes. NULL if memory ran out. */
static inline storage *storage_new(size_t size) {
  if (size > STORAGE_MAX_INLINE || UNLIKELY(region_of_this_thread))
    return storage_new_elsewhere(size);
  return storage_init_inline(
      size <= MEM_ALIGNMENT ? pool_take(STORAGE_SMALL_BLOCK) : pool_take(MEM_ALIGNMENT + size),
      size);
}

/* The same if they fit a small block that this thread has; else NULL. */
static ALWAYS_INLINE storage *storage_new_quickly(size_t size) {
  if (size > MEM_ALIGNMENT || region_of_this_thread) return NULL;
  return storage_init_inline(pool_take_kept(STORAGE_SMALL_BLOCK), size);
}

/* `size` bytes from `offset` of a host storage, which they must lie within. The span keeps its
 * parent alive, and is borrowed, read-only or expiring if the parent is. NULL if memory ran out.
 *
 * A span counts only its own holders. So whoever makes one of bytes that others can still read,
 * through the parent or another span, must set `borrowed`, or a kernel may write over them. */
storage *storage_span(storage *parent, size_t offset, size_t size);

/* Replaces `checks`, and takes over the reference. Only for whoever may write to the bytes. */
void storage_set_checks(storage *self, deferred_checks *checks);

/* To be called before bytes in a device's memory go where their checks cannot follow, or replace
 * something that cannot be had again. */
static inline TF_Code storage_verify(const storage *self, TF_Status *status) {
  return self->checks ? self->checks->verify(self->checks, status) : TF_OK;
}

void storage_free_contents(storage *self);

static inline void storage_release(storage *self) {
  if (!refcount_release(&self->refs)) return;
  if (self->deallocator || self->owns_strings) storage_free_contents(self);
  if (self->block_size == STORAGE_SMALL_BLOCK)
    pool_give(self, STORAGE_SMALL_BLOCK);
  else if (self->block_size)
    pool_give(self, self->block_size);
}

/* storage_release, for a small block that is the caller's alone, or for bytes that will last. Else
 * it does nothing, and returns false. */
static ALWAYS_INLINE bool storage_release_quickly(storage *self) {
  uint32_t refs = atomic_load_explicit(&self->refs, memory_order_acquire);
  if (refs > 1) return refcount_release_among(&self->refs, refs);
  if (self->deallocator || self->owns_strings || self->block_size != STORAGE_SMALL_BLOCK ||
      !pool_has_room(STORAGE_SMALL_BLOCK))
    return false;
  pool_give(self, STORAGE_SMALL_BLOCK);
  return true;
}

/* The start of the bytes of a storage that `is_packed`. */
typedef struct packed_header {
  /* Gives the bytes that they were packed from, or NULL if memory ran out. It is itself NULL if
   * those cannot be had again. */
  storage *(*unpack)(const storage *packed);
} packed_header;

/* Whether the holder of this reference may overwrite the bytes. */
static inline bool storage_is_exclusive(const storage *self) {
  return !self->borrowed && refcount_is_one(&self->refs);
}

#endif
