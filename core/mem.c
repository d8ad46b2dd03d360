#include "core/mem.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/compiler.h"
#include "core/fork.h"
#include "opyard/host.h"

/* A block does not say where it came from, so the first one settles that for all. */
enum { SOURCE_UNDECIDED, SOURCE_BEING_SET, SOURCE_LIBC, SOURCE_HOST };

static atomic_int source;
static opyard_allocator host;

TF_Code opyard_set_allocator(const opyard_allocator *allocator) {
  if (!allocator || allocator->struct_size < sizeof host || !allocator->allocate ||
      !allocator->reallocate || !allocator->deallocate)
    return TF_INVALID_ARGUMENT;
  int seen = SOURCE_UNDECIDED;
  if (!atomic_compare_exchange_strong(&source, &seen, SOURCE_BEING_SET))
    return TF_FAILED_PRECONDITION;
  host = *allocator;
  /* The allocator's own handler may lock it, and a thread that a fork waits for may allocate. */
  fork_install_handlers();
  source = SOURCE_HOST;
  return TF_OK;
}

static COLD int decide_source(void) {
  int seen = SOURCE_UNDECIDED;
  atomic_compare_exchange_strong(&source, &seen, SOURCE_LIBC);
  while ((seen = source) == SOURCE_BEING_SET) continue;
  return seen;
}

bool mem_is_hosts(void) {
  int seen = atomic_load_explicit(&source, memory_order_acquire);
  return (LIKELY(seen >= SOURCE_LIBC) ? seen : decide_source()) == SOURCE_HOST;
}

void *mem_alloc(size_t size) {
  if (size == 0) size = 1;
  return mem_is_hosts() ? host.allocate(host.arg, size, _Alignof(max_align_t)) : malloc(size);
}

void *mem_zeroed(size_t count, size_t size) {
  if (!mem_is_hosts()) return calloc(count ? count : 1, size ? size : 1);
  size_t total;
  void *block = __builtin_mul_overflow(count, size, &total) ? NULL : mem_alloc(total);
  return block ? memset(block, 0, total) : NULL;
}

void *mem_aligned(size_t size) {
  if (size == 0) size = 1;
  if (mem_is_hosts()) return host.allocate(host.arg, size, MEM_ALIGNMENT);
  void *block;
  return posix_memalign(&block, MEM_ALIGNMENT, size) == 0 ? block : NULL;
}

void *mem_resize(void *block, size_t size) {
  if (size == 0) size = 1;
  if (!mem_is_hosts()) return realloc(block, size);
  return block ? host.reallocate(host.arg, block, size) : mem_alloc(size);
}

char *mem_strdup(const char *string) {
  size_t size = strlen(string) + 1;
  char *copy = mem_alloc(size);
  return copy ? memcpy(copy, string, size) : NULL;
}

void mem_free(void *block) {
  if (!block) return;
  if (mem_is_hosts())
    host.deallocate(host.arg, block);
  else
    free(block);
}

void *mem_grow(void *items, size_t count, size_t *capacity, size_t item_size) {
  if (count < *capacity) return items;
  if (count > SIZE_MAX / 2 / item_size) return NULL;
  size_t wanted = count ? 2 * count : 2;
  void *grown = mem_resize(items, wanted * item_size);
  if (grown) *capacity = wanted;
  return grown;
}
