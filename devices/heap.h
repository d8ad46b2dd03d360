/* The heap gives out the memory of a device, and keeps freed blocks for later tensors, because
 * drivers are slow to allocate. Every device with memory of its own has one.
 *
 * Sizes are rounded up to a size class, and each class has a list of idle blocks. A device runs its
 * work in order, so a deleted tensor's block can go to a new tensor at once: whatever fills it
 * again is queued behind the work that still reads it. That holds only within one stream, so a
 * block that was freed on another than the device's own is kept for that one. */
#ifndef OPYARD_DEVICES_HEAP_H
#define OPYARD_DEVICES_HEAP_H

#include <pthread.h>

#include "runtime/device/device.h"

/* Where blocks come from. Any thread may call these. */
typedef struct heap_source {
  /* TF_RESOURCE_EXHAUSTED if the device has no room. */
  TF_Code (*obtain)(device *self, size_t size, void **out_block, TF_Status *status);
  /* Queued work may still use the block, so this either waits for it or frees the block later. */
  void (*release)(device *self, void *block);
  /* For a source that frees blocks later: waits until they are all free. Otherwise NULL. */
  TF_Code (*reclaim)(device *self, TF_Status *status);
} heap_source;

enum { HEAP_SIZE_CLASSES = 8 * 64 };

#define HEAP_NO_LIMIT (SIZE_MAX / 2 + 1)

typedef struct heap_block {
  void *memory;
  const void *stream; /* that an idle one is kept for; NULL for the device's own */
} heap_block;

typedef struct heap_blocks {
  heap_block *items;
  size_t count, capacity;
} heap_blocks;

typedef struct heap_class {
  heap_blocks idle; /* has room for all, so that freeing cannot fail */
  size_t total;     /* the blocks in use too */
} heap_class;

typedef struct device_heap {
  const heap_source *source;
  bool caches;       /* otherwise a block has its tensor's size, and is released with it */
  size_t limit;      /* on `held_bytes` */
  size_t idle_limit; /* past it, the idle blocks are released before another is obtained */
  pthread_mutex_t growth_lock; /* taken first, by whoever obtains blocks or empties the cache */
  pthread_mutex_t lock;        /* for the lists; never held while the source is called */
  _Atomic size_t held_bytes;   /* in use or idle */
  size_t idle_bytes;
  heap_blocks unrounded; /* blocks that the device had room for only at their exact size */
  heap_class classes[HEAP_SIZE_CLASSES];
} device_heap;

/* Makes a zeroed heap the device's. It starts without limits. */
void heap_init(device_heap *self, device *owner, const heap_source *source, bool caches);

/* Some allocators never refuse. This keeps the idle blocks to half of the device's memory. */
void heap_limit_idle_blocks(device *owner);

/* The `allocate` and `deallocate` of a device_driver. */
TF_Code heap_allocate(device *owner, size_t size, void **out_block, TF_Status *status);
void heap_deallocate(void *block, size_t size, void *owner);

/* The parts of those two, for a driver with several streams. `stream` is any pointer that stands
 * for one, and `size` is below HEAP_NO_LIMIT. The first gives NULL if it finds no block, and the
 * second gives one that no queued work uses. */
void *heap_take_idle(device *owner, size_t size, const void *stream);
TF_Code heap_obtain(device *owner, size_t size, void **out_block, TF_Status *status);
void heap_keep(device *owner, void *block, size_t size, const void *stream);
int heap_class_for(size_t size);

/* Releases the idle blocks, for when a driver has no room for something of its own. */
void heap_empty_cache(device *owner);

/* Releases idle blocks as needed. TF_FAILED_PRECONDITION if tensors hold more than `bytes`. */
TF_Code heap_set_limit(device *owner, size_t bytes, TF_Status *status);

typedef struct heap_usage {
  size_t in_use, idle;
} heap_usage;

heap_usage heap_measure(device *owner);

#endif
