#include "core/region.h"

#include "core/large_pool.h"
#include "core/storage.h"

THREAD_LOCAL region *region_of_this_thread;

void *region_take(region *self, size_t size) {
  size_t start = self->used;
  self->used += mem_padded(size);
  if (self->used > self->peak) self->peak = self->used;
  return self->used <= self->capacity ? self->bytes + start : NULL;
}

/* `start` is where the storage's own block was taken, which its bytes follow. */
static void give_back(void *data, size_t size, void *start) {
  region *self = region_of_this_thread;
  size_t end = (uintptr_t)start + mem_padded(sizeof(storage)) + mem_padded(size);
  if (end > self->capacity && data) large_pool_give(data);
  if (end == self->used) self->used = (uintptr_t)start;
}

storage *region_new_storage(size_t size) {
  region *self = region_of_this_thread;
  void *start = (void *)(uintptr_t)self->used; /* NOLINT(performance-no-int-to-ptr) */
  storage *made = size <= PTRDIFF_MAX / 2 ? storage_wrap(NULL, size, NULL, start) : NULL;
  if (!made) return NULL;
  made->deallocator = give_back;
  if ((made->data = region_take(self, size)) || (made->data = large_pool_take(size))) return made;
  storage_release(made);
  return NULL;
}
