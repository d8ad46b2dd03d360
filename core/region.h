/* While a thread has a region, its new storages lie in that one buffer instead of on the heap. This
 * gives a kernel's temporary memory a place in a plan's scratch buffer, without the kernel knowing.
 *
 * Whoever sets a region must know that every storage which is made meanwhile is released before it
 * is unset, and on the same thread. Room is used again only in the order of a stack. What does not
 * fit goes to the heap, and still counts toward `peak`: so a region without a buffer measures. */
#ifndef OPYARD_CORE_REGION_H
#define OPYARD_CORE_REGION_H

#include <stddef.h>

#include "core/compiler.h"

typedef struct region {
  char *bytes; /* MEM_ALIGNMENT-aligned */
  size_t capacity;
  size_t used, peak;
} region;

extern THREAD_LOCAL region *region_of_this_thread;

/* Takes room for `size` bytes. NULL if that lies beyond the capacity. */
void *region_take(region *self, size_t size);

/* storage_new in the thread's region. */
struct storage *region_new_storage(size_t size);

#endif
