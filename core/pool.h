/* Per-thread free lists of small blocks, so that a warm op never calls malloc.
 *
 * Blocks are MEM_ALIGNMENT-aligned, and any thread may give one back. A thread keeps at most
 * POOL_BIN_DEPTH blocks of each size, 512 KB in all. Its surplus goes to a shared depot of at most
 * 2 MB, for threads that take more than they give, as the two sides of a queue do. Larger requests
 * go to the heap. */
#ifndef OPYARD_CORE_POOL_H
#define OPYARD_CORE_POOL_H

#include <stddef.h>
#include <stdint.h>

#include "core/compiler.h"
#include "core/mem.h"

enum { POOL_BINS = 7, POOL_BIN_DEPTH = 64, POOL_MAX_SIZE = MEM_ALIGNMENT << (POOL_BINS - 1) };

typedef struct pool_block {
  struct pool_block *next;
} pool_block;

typedef struct pool_bin {
  pool_block *head;
  size_t room;
} pool_bin;

extern THREAD_LOCAL pool_bin pool_bins[POOL_BINS];

void *pool_take_when_empty(int bin);
void pool_give_without_room(void *block, int bin);

static inline int pool_bin_of(size_t size) {
  return size <= MEM_ALIGNMENT ? 0 : 32 - __builtin_clz((unsigned)(size - 1) / MEM_ALIGNMENT);
}

/* A block of at most POOL_MAX_SIZE if this thread has one, and else NULL. It makes no call. */
static inline void *pool_take_kept(size_t size) {
  int bin = pool_bin_of(size);
  pool_block *block = pool_bins[bin].head;
  if (UNLIKELY(!block)) return NULL;
  pool_bins[bin].head = block->next;
  pool_bins[bin].room++;
  return block;
}

static inline void *pool_take(size_t size) {
  if (size > POOL_MAX_SIZE) return mem_aligned(size);
  void *block = pool_take_kept(size);
  return LIKELY(block) ? block : pool_take_when_empty(pool_bin_of(size));
}

/* Whether giving back a block of at most POOL_MAX_SIZE would make no call. */
static inline bool pool_has_room(size_t size) { return pool_bins[pool_bin_of(size)].room > 0; }

/* `size` is the one that the block was taken with. */
static inline void pool_give(void *block, size_t size) {
  if (size > POOL_MAX_SIZE) {
    mem_free(block);
    return;
  }
  int bin = pool_bin_of(size);
  if (UNLIKELY(pool_bins[bin].room == 0)) {
    pool_give_without_room(block, bin);
    return;
  }
  ((pool_block *)block)->next = pool_bins[bin].head;
  pool_bins[bin].head = block;
  pool_bins[bin].room--;
}

#endif
