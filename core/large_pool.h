/* The heap for large blocks of host memory, such as the bytes of tensors. One serves the process,
 * under a lock.
 *
 * Fresh memory costs a page fault every 4 KB, which is more than most kernels spend on it. So
 * blocks are cut from a few long chunks, which get huge pages, and a freed block merges with its
 * free neighbours. Tensors of any sizes then reuse the same bytes, and a model takes little more
 * than its live tensors do, however its shapes change. */
#ifndef OPYARD_CORE_LARGE_POOL_H
#define OPYARD_CORE_LARGE_POOL_H

#include <stddef.h>

/* Of free bytes that have been used. Those past it go back to the system. */
enum { LARGE_POOL_MAX_BYTES = 256 << 20 };

/* MEM_ALIGNMENT-aligned bytes, or NULL if there are none even after giving up all free chunks. */
void *large_pool_take(size_t size);
void large_pool_give(void *bytes);

/* What it has taken from the library's heap, and is not in use. */
size_t large_pool_cached_bytes(void);

#endif
