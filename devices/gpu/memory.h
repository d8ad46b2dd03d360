/* A GPU's memory and the way into it, which are the same for every driver.
 *
 * A device has one in-order stream. So a deleted tensor's block can go to a new tensor at once:
 * whatever fills it again is queued behind the work that still reads it. */
#ifndef OPYARD_DEVICES_GPU_MEMORY_H
#define OPYARD_DEVICES_GPU_MEMORY_H

#include <pthread.h>

#include "runtime/device/device.h"

/* What that takes from a driver. Any thread may call these. */
typedef struct gpu_memory_calls {
  /* TF_RESOURCE_EXHAUSTED if the device has no room. */
  TF_Code (*obtain)(device *self, size_t size, void **out_block, TF_Status *status);
  /* Waits for the queued work first. */
  void (*release)(device *self, void *block);
  /* Host memory that the device can read by itself. It lasts for good. */
  TF_Code (*pin)(device *self, size_t size, void **out_pinned, TF_Status *status);
  /* Queues a copy. */
  TF_Code (*write)(device *self, void *block, size_t offset, const void *pinned, size_t size,
                   TF_Status *status);
  /* Moves a fence, which is NULL at first, to the end of the queued work. */
  TF_Code (*mark)(device *self, void **fence, TF_Status *status);
  TF_Code (*await)(device *self, void *fence, TF_Status *status);
} gpu_memory_calls;

enum { GPU_SHELVES = 8 * 64, GPU_STAGING_PARTS = 8, GPU_STAGING_PART_SIZE = 2 << 20 };

/* The blocks of one size. */
typedef struct gpu_shelf {
  void **idle;
  size_t idle_count;
  size_t count; /* those in use too. `idle` has room for all, so that freeing cannot fail. */
  size_t capacity;
} gpu_shelf;

typedef struct gpu_heap {
  pthread_mutex_t growth_lock; /* taken first, by whoever obtains or releases blocks */
  pthread_mutex_t lock;        /* never held while the driver is called */
  bool caches;
  size_t limit;
  _Atomic size_t held_bytes;
  size_t idle_bytes;
  gpu_shelf shelves[GPU_SHELVES];
} gpu_heap;

/* A ring of pinned memory. A part is filled again once the stream has passed its fence. */
typedef struct gpu_staging {
  pthread_mutex_t lock;
  void *ring;
  void *fences[GPU_STAGING_PARTS];
  size_t part, used; /* the part that is being filled, and how far */
} gpu_staging;

typedef struct gpu_memory {
  const gpu_memory_calls *calls;
  gpu_heap heap;
  gpu_staging staging;
} gpu_memory;

/* How much of a copy of `size` bytes goes through pinned memory at once, from `offset` on. */
static inline size_t gpu_staging_piece(size_t size, size_t offset) {
  return size - offset < GPU_STAGING_PART_SIZE ? size - offset : GPU_STAGING_PART_SIZE;
}

/* For a zeroed `self`. */
void gpu_memory_init(gpu_memory *self, const gpu_memory_calls *calls, size_t device_bytes);

/* Gives the cache back to the driver, for when it has no room for something of its own. */
void gpu_empty_cache(device *base);

/* Three functions of a GPU's device_driver. */
TF_Code gpu_allocate(device *base, size_t size, void **out_block, TF_Status *status);
void gpu_deallocate(void *block, size_t size, void *base);
TF_Code gpu_upload(device *base, void *to, const void *from, size_t size, TF_Status *status);

#endif
