/* The library's one way to the heap. Each allocation gives NULL on failure, and never for size 0.
 *
 * The heap may be the host's own: a block that a user ends with free() must come from malloc. */
#ifndef OPYARD_CORE_MEM_H
#define OPYARD_CORE_MEM_H

#include <stdbool.h>
#include <stddef.h>

enum { MEM_ALIGNMENT = 64 };

/* The next multiple of MEM_ALIGNMENT, or the size itself if it is one. */
static inline size_t mem_padded(size_t size) {
  return (size + MEM_ALIGNMENT - 1) / MEM_ALIGNMENT * MEM_ALIGNMENT;
}

void *mem_alloc(size_t size);
void *mem_zeroed(size_t count, size_t size);
void *mem_aligned(size_t size);
void *mem_resize(void *block, size_t size); /* not for a block from mem_aligned */
char *mem_strdup(const char *string);
void mem_free(void *block);

/* Whether blocks come from opyard_set_allocator. */
bool mem_is_hosts(void);

/* Returns `items` with room for at least `count + 1` elements, or NULL with `items` intact. */
void *mem_grow(void *items, size_t count, size_t *capacity, size_t item_size);

#endif
