#include "core/storage.h"

#include "core/large_pool.h"
#include "tensorflow/c/tf_tstring.h"

storage *storage_wrap(void *data, size_t size, storage_deallocator deallocator, void *arg) {
  region *own = region_of_this_thread;
  storage *in_region = UNLIKELY(own) ? region_take(own, sizeof *in_region) : NULL;
  storage *self = in_region ? in_region : pool_take(sizeof *self);
  if (self)
    *self = (storage){.refs = 1,
                      .data = data,
                      .size = size,
                      .deallocator = deallocator,
                      .deallocator_arg = arg,
                      .block_size = in_region ? 0 : sizeof *self};
  else if (deallocator)
    deallocator(data, size, arg);
  return self;
}

static void free_large(void *data, size_t size UNUSED, void *arg UNUSED) { large_pool_give(data); }

storage *storage_new_elsewhere(size_t size) {
  if (region_of_this_thread) return region_new_storage(size);
  char *data = large_pool_take(size);
  return data ? storage_wrap(data, size, free_large, NULL) : NULL;
}

static void release_parent(void *data UNUSED, size_t size UNUSED, void *parent) {
  storage_release(parent);
}

storage *storage_span(storage *parent, size_t offset, size_t size) {
  /* Nothing depends on who holds a borrowed span. Skipping it keeps slices of slices from forming
   * a chain. */
  storage *held = parent->is_span && parent->borrowed ? parent->deallocator_arg : parent;
  refcount_retain(&held->refs);
  storage *self =
      storage_wrap(parent->data ? (char *)parent->data + offset : NULL, size, release_parent, held);
  if (!self) return NULL;
  self->is_span = true;
  self->borrowed = parent->borrowed;
  self->read_only = parent->read_only;
  self->expires = parent->expires;
  return self;
}

static void leave_alone(void *data UNUSED, size_t size UNUSED, void *arg UNUSED) {}

void storage_set_checks(storage *self, deferred_checks *checks) {
  deferred_checks_release(self->checks);
  self->checks = checks;
  /* For speed, storage_release looks no further if there is no deallocator. */
  if (!self->deallocator) self->deallocator = leave_alone;
}

void storage_free_contents(storage *self) {
  deferred_checks_release(self->checks);
  if (self->owns_strings) {
    TF_TString *strings = self->data;
    for (size_t i = 0; i < self->size / sizeof *strings; i++) TF_StringDealloc(&strings[i]);
  }
  if (self->deallocator) self->deallocator(self->data, self->size, self->deallocator_arg);
}
