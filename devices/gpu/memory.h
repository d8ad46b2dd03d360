/* A GPU's memory and the way into it, which are the same for every driver. */
#ifndef OPYARD_DEVICES_GPU_MEMORY_H
#define OPYARD_DEVICES_GPU_MEMORY_H

#include <pthread.h>

#include "devices/heap.h"

/* What that takes from a driver. Any thread may call these. */
typedef struct gpu_memory_calls {
  heap_source blocks;
  /* Host memory that the device can read by itself. It lasts for good. */
  TF_Code (*pin)(device *self, size_t size, void **out_pinned, TF_Status *status);
  /* Queues a copy. */
  TF_Code (*write)(device *self, void *block, size_t offset, const void *pinned, size_t size,
                   TF_Status *status);
} gpu_memory_calls;

enum { GPU_STAGING_PARTS = 8, GPU_STAGING_PART_SIZE = 2 << 20 };

/* A ring of pinned memory. A part is filled again once the stream has passed its fence. */
typedef struct gpu_staging {
  pthread_mutex_t lock;
  void *ring;
  void *fences[GPU_STAGING_PARTS];
  size_t part, used; /* the part that is being filled, and how far */
} gpu_staging;

typedef struct gpu_memory {
  const gpu_memory_calls *calls;
  device_heap heap;
} gpu_memory;

/* How much of a copy of `size` bytes goes through pinned memory at once, from `offset` on. */
static inline size_t gpu_staging_piece(size_t size, size_t offset) {
  return size - offset < GPU_STAGING_PART_SIZE ? size - offset : GPU_STAGING_PART_SIZE;
}

/* Any call of a driver may need memory, and find it held by the cache. This makes a call and, if
 * `lacks_memory(result)`, gives the cache back and makes it once more. It evaluates to the last
 * result. A call that fails must have had no effect, or be one that can be repeated. Not for a
 * heap_source, which is called with the heap locked. */
#define GPU_RETRY(base, lacks_memory, call)     \
  __extension__({                               \
    __auto_type retry_result = (call);          \
    if (UNLIKELY(lacks_memory(retry_result))) { \
      heap_empty_cache(base);                   \
      retry_result = (call);                    \
    }                                           \
    retry_result;                               \
  })

/* For a GPU whose `memory` is zeroed, and whose `memory_bytes` is set. */
void gpu_memory_init(device *base, const gpu_memory_calls *calls);

/* The `copy_in` of a GPU's device_driver. */
TF_Code gpu_upload(device *base, void *to, const void *from, size_t size, TF_Status *status);

#endif
