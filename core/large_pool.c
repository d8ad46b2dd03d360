#include "core/large_pool.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "core/lock.h"
#include "core/mem.h"

enum { HUGE_PAGE = 2 << 20 };

typedef struct cached_block {
  void *bytes;
  size_t capacity;
} cached_block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cached_block blocks[LARGE_POOL_MAX_BLOCKS]; /* oldest first */
static size_t block_count, cached_bytes;

/* A recycled block would hide a use after free from AddressSanitizer. */
static bool is_cacheable(size_t size) {
  return !OPYARD_ADDRESS_SANITIZER && size <= LARGE_POOL_MAX_BYTES;
}

/* Rounds up by at most an eighth, so that tensors of nearly the same size share blocks. */
static size_t capacity_for(size_t size) {
  size_t step = MEM_ALIGNMENT;
  while (step * 16 <= size) step *= 2;
  return (size + step - 1) / step * step;
}

static void *remove_locked(size_t index) {
  cached_block block = blocks[index];
  memmove(&blocks[index], &blocks[index + 1], (--block_count - index) * sizeof *blocks);
  cached_bytes -= block.capacity;
  return block.bytes;
}

/* Newest first, as that one is likeliest to be in the processor's cache. */
static void *take_cached(size_t capacity) {
  void *bytes = NULL;
  mutex_lock(&lock);
  for (size_t i = block_count; !bytes && i-- > 0;)
    if (blocks[i].capacity == capacity) bytes = remove_locked(i);
  mutex_unlock(&lock);
  return bytes;
}

static void *allocate(size_t capacity) {
  char *bytes = mem_aligned(capacity);
  if (bytes && capacity >= 2 * (size_t)HUGE_PAGE && !mem_is_hosts()) {
    /* Only advice: it spares faults and TLB misses where the kernel takes it. */
    size_t skipped = -(uintptr_t)bytes % HUGE_PAGE;
    (void)madvise(bytes + skipped, (capacity - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  }
  return bytes;
}

void *large_pool_take(size_t size) {
  size_t capacity = is_cacheable(size) ? capacity_for(size) : size;
  void *bytes = take_cached(capacity);
  if (bytes || (bytes = allocate(capacity))) return bytes;
  mutex_lock(&lock);
  while (block_count) mem_free(remove_locked(block_count - 1));
  mutex_unlock(&lock);
  return allocate(capacity);
}

void *large_pool_take_at_least(size_t *size) {
  size_t least = *size, best = SIZE_MAX;
  if (least >= HUGE_PAGE) {
    mutex_lock(&lock);
    for (size_t i = 0; i < block_count; i++)
      if (blocks[i].capacity >= least && blocks[i].capacity < best) best = blocks[i].capacity;
    mutex_unlock(&lock);
  }
  if (best != SIZE_MAX && best / 2 <= least) *size = best;
  return large_pool_take(*size);
}

void large_pool_give(void *block, size_t size) {
  if (!is_cacheable(size)) {
    mem_free(block);
    return;
  }
  size_t capacity = capacity_for(size);
  mutex_lock(&lock);
  while (block_count == LARGE_POOL_MAX_BLOCKS || cached_bytes + capacity > LARGE_POOL_MAX_BYTES)
    mem_free(remove_locked(0));
  blocks[block_count++] = (cached_block){block, capacity};
  cached_bytes += capacity;
  mutex_unlock(&lock);
}

size_t large_pool_cached_bytes(void) {
  mutex_lock(&lock);
  size_t bytes = cached_bytes;
  mutex_unlock(&lock);
  return bytes;
}
