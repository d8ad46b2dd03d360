#include "core/large_pool.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "core/compiler.h"
#include "core/lock.h"
#include "core/mem.h"

enum { HUGE_PAGE = 2 << 20, BINS = 64 };

/* A chunk has this much more than the block that it is made for, which is only address space until
 * it is used. A host's allocator may count or touch it, and so is asked for no slack. */
enum { CHUNK_SLACK = 32 << 20 };

/* Sizes are rounded up to the grain, so that nearly equal blocks fit each other's places. A
 * remainder below the least stays with the block that was cut off. */
enum { GRAIN = 256, LEAST_BLOCK = 4096 };

/* It comes before the block's bytes. The sizes include it. */
typedef struct block {
  _Alignas(MEM_ALIGNMENT) size_t size;
  size_t size_before; /* of the block that it follows; 0 for the first of a chunk */
  bool is_last, is_free;
  /* These are a free block's. */
  size_t used; /* about how many of its bytes have pages */
  struct block *next, **link;
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *bins[BINS]; /* free blocks by the highest bit of their sizes, newest first */
static size_t free_bytes, used_bytes;

static int bin_of(size_t size) { return BINS - 1 - __builtin_clzll(size); }

static block *after(block *self) { return (block *)((char *)self + self->size); }

static void add_free(block *self) {
  self->is_free = true;
  if (!self->is_last) after(self)->size_before = self->size;
  self->link = &bins[bin_of(self->size)];
  if ((self->next = *self->link)) self->next->link = &self->next;
  *self->link = self;
  free_bytes += self->size;
  used_bytes += self->used;
}

static void remove_free(block *self) {
  self->is_free = false;
  if ((*self->link = self->next)) self->next->link = self->link;
  free_bytes -= self->size;
  used_bytes -= self->used;
}

/* Gives advice on the whole units of this size within a block, from `skipped` bytes on. */
static void advise(block *self, size_t skipped, size_t unit, int advice) {
  skipped += -((uintptr_t)self + skipped) % unit;
  if (skipped < self->size && !mem_is_hosts())
    (void)madvise((char *)self + skipped, (self->size - skipped) / unit * unit, advice);
}

/* Returns memory to the system, from the largest blocks on, until at most `most` have been used. 0
 * also frees chunks that never were. */
static COLD void trim(size_t most) {
  enum { LARGEST_PAGE = 64 << 10 };
  for (int bin = BINS - 1; bin >= 0; bin--) {
    for (block *self = bins[bin], *next; self && (used_bytes > most || most == 0); self = next) {
      next = self->next;
      if (self->size_before == 0 && self->is_last) {
        remove_free(self);
        mem_free(self);
      } else if (self->used > 0) {
        advise(self, sizeof *self, LARGEST_PAGE, MADV_DONTNEED);
        used_bytes -= self->used;
        self->used = 0;
      }
    }
  }
}

static COLD block *new_chunk(size_t size) {
  size_t slack = mem_is_hosts() ? 0 : CHUNK_SLACK;
  block *self = mem_aligned(size + slack);
  if (!self) {
    trim(slack = 0);
    if (!(self = mem_aligned(size))) return NULL;
  }
  *self = (block){.size = size + slack, .is_last = true};
  /* A program with few tensors does without. */
  advise(self, HUGE_PAGE / 2, HUGE_PAGE, MADV_HUGEPAGE);
  return self;
}

/* The best fit among the newest few of the first bin that has one. */
static block *take_free(size_t size) {
  enum { MOST_TRIED = 16 };
  block *best = NULL;
  for (int bin = bin_of(size); !best && bin < BINS; bin++) {
    int tried = 0;
    for (block *self = bins[bin]; self && tried++ < MOST_TRIED; self = self->next)
      if (self->size >= size && (!best || self->size < best->size)) best = self;
  }
  if (best) remove_free(best);
  return best;
}

void *large_pool_take(size_t size) {
  /* A recycled block would hide a use after free from AddressSanitizer. */
  if (OPYARD_ADDRESS_SANITIZER) return mem_aligned(size);
  if (size > PTRDIFF_MAX) return NULL;
  size = (sizeof(block) + size + GRAIN - 1) / GRAIN * GRAIN;
  mutex_lock(&lock);
  block *self = take_free(size);
  if (!self) self = new_chunk(size);
  if (self && self->size - size >= LEAST_BLOCK) {
    block rest = {self->size - size, size, self->is_last,
                  .used = self->used > size ? self->used - size : 0};
    self->size = size;
    self->is_last = false;
    *after(self) = rest;
    add_free(after(self));
  }
  mutex_unlock(&lock);
  return self ? self + 1 : NULL;
}

static void merge(block *first, const block *second) {
  first->size += second->size;
  first->used += second->used;
  first->is_last = second->is_last;
}

void large_pool_give(void *bytes) {
  if (OPYARD_ADDRESS_SANITIZER) {
    mem_free(bytes);
    return;
  }
  block *self = (block *)bytes - 1;
  mutex_lock(&lock);
  self->used = self->size;
  if (!self->is_last && after(self)->is_free) {
    remove_free(after(self));
    merge(self, after(self));
  }
  block *before = (block *)((char *)self - self->size_before);
  if (before != self && before->is_free) {
    remove_free(before);
    merge(before, self);
    self = before;
  }
  add_free(self);
  if (used_bytes > LARGE_POOL_MAX_BYTES) trim(LARGE_POOL_MAX_BYTES);
  mutex_unlock(&lock);
}

size_t large_pool_cached_bytes(void) {
  mutex_lock(&lock);
  size_t bytes = free_bytes;
  mutex_unlock(&lock);
  return bytes;
}
