#include "devices/heap.h"

#include "core/lock.h"

enum { SMALLEST_BLOCK = 512, LOG_OF_STEPS = 3, STEPS = 1 << LOG_OF_STEPS };

/* Each doubling of the size is cut into STEPS classes. */
int heap_class_for(size_t size) {
  unsigned long long last = (size < SMALLEST_BLOCK ? SMALLEST_BLOCK : size) - 1;
  int log_of_step = 63 - __builtin_clzll(last) - LOG_OF_STEPS;
  return log_of_step * STEPS + (int)(last >> log_of_step) % STEPS;
}

static size_t block_size_of(int index) {
  return (size_t)(STEPS + index % STEPS + 1) << (index / STEPS);
}

void heap_init(device_heap *self, device *owner, const heap_source *source, bool caches) {
  self->source = source;
  self->caches = caches;
  self->limit = self->idle_limit = HEAP_NO_LIMIT;
  pthread_mutex_init(&self->growth_lock, NULL);
  pthread_mutex_init(&self->lock, NULL);
  owner->heap = self;
  owner->limit_memory = heap_set_limit;
}

void heap_limit_idle_blocks(device *owner) {
  enum { ASSUMED_CAPACITY = 1 << 30 };
  owner->heap->idle_limit =
      (owner->memory_bytes ? (size_t)owner->memory_bytes : ASSUMED_CAPACITY) / 2;
}

heap_usage heap_measure(device *owner) {
  device_heap *self = owner->heap;
  mutex_lock(&self->lock);
  heap_usage usage = {self->held_bytes - self->idle_bytes, self->idle_bytes};
  mutex_unlock(&self->lock);
  return usage;
}

/* Stands for every stream. */
static const char any_stream;

static void *take_idle(device_heap *self, int index, const void *stream) {
  heap_blocks *idle = &self->classes[index].idle;
  void *block = NULL;
  mutex_lock(&self->lock);
  for (size_t i = idle->count; !block && i-- > 0;) {
    if (idle->items[i].stream != stream && stream != &any_stream) continue;
    block = idle->items[i].memory;
    idle->items[i] = idle->items[--idle->count];
    self->idle_bytes -= block_size_of(index);
  }
  mutex_unlock(&self->lock);
  return block;
}

void *heap_take_idle(device *owner, size_t size, const void *stream) {
  return take_idle(owner->heap, heap_class_for(size), stream);
}

/* Releases idle blocks, the largest first, until at most `bytes` are held or none is left. Needs
 * `growth_lock`. */
static void shrink_to(device *owner, size_t bytes) {
  device_heap *self = owner->heap;
  for (int index = HEAP_SIZE_CLASSES - 1; index >= 0 && self->held_bytes > bytes; index--) {
    for (void *block; self->held_bytes > bytes && (block = take_idle(self, index, &any_stream));) {
      self->source->release(owner, block);
      self->classes[index].total--;
      self->held_bytes -= block_size_of(index);
    }
  }
}

void heap_empty_cache(device *owner) {
  mutex_lock(&owner->heap->growth_lock);
  shrink_to(owner, 0);
  mutex_unlock(&owner->heap->growth_lock);
}

TF_Code heap_set_limit(device *owner, size_t bytes, TF_Status *status) {
  device_heap *self = owner->heap;
  mutex_lock(&self->growth_lock);
  shrink_to(owner, bytes);
  size_t held = self->held_bytes;
  if (held <= bytes) self->limit = bytes;
  mutex_unlock(&self->growth_lock);
  if (held <= bytes) return TF_OK;
  return status_set(status, TF_FAILED_PRECONDITION,
                    "the limit of %s cannot be %zu bytes while tensors hold %zu",
                    owner->name.canonical, bytes, held);
}

/* Allocating. */

static TF_Code refuse(device *owner, size_t size, bool by_driver, TF_Status *status) {
  size_t limit = owner->heap->limit;
  text *message = status_begin(status, TF_RESOURCE_EXHAUSTED);
  text_format(message, "%s has no room for a tensor of %zu bytes: tensors hold %zu",
              owner->name.canonical, size, heap_measure(owner).in_use);
  if (by_driver) text_add(message, ", and the driver gives no more");
  if (limit != HEAP_NO_LIMIT)
    text_format(message, by_driver ? ", though the limit is %zu" : ", and its limit is %zu", limit);
  return TF_RESOURCE_EXHAUSTED;
}

/* Gives a list room for one more than `*count` blocks. */
static bool make_room(device_heap *self, heap_blocks *list, const size_t *count) {
  mutex_lock(&self->lock);
  heap_block *items = mem_grow(list->items, *count, &list->capacity, sizeof *items);
  if (items) list->items = items;
  mutex_unlock(&self->lock);
  return items != NULL;
}

/* For a device that is nearly full: a block that is not rounded up, and so is never cached. */
static TF_Code obtain_unrounded(device *owner, size_t size, void **out_block, TF_Status *status) {
  device_heap *self = owner->heap;
  if (self->caches && !make_room(self, &self->unrounded, &self->unrounded.count))
    return status_no_memory(status);
  STATUS_RETURN_IF_ERROR(self->source->obtain(owner, size, out_block, status));
  self->held_bytes += size;
  if (!self->caches) return TF_OK;
  mutex_lock(&self->lock);
  self->unrounded.items[self->unrounded.count++] = (heap_block){*out_block, NULL};
  mutex_unlock(&self->lock);
  return TF_OK;
}

/* Obtains a block, with `growth_lock`. If the source gives none and this is not the last try, the
 * result is TF_OK and `*out_block` is NULL. */
static TF_Code grow(device *owner, size_t size, bool is_last_try, void **out_block,
                    TF_Status *status) {
  device_heap *self = owner->heap;
  heap_class *class = &self->classes[heap_class_for(size)];
  size_t block_size = self->caches ? block_size_of(heap_class_for(size)) : size;
  if (block_size <= self->limit) shrink_to(owner, self->limit - block_size);
  if (block_size > self->limit || self->held_bytes > self->limit - block_size)
    return refuse(owner, size, false, status);
  if (self->caches && !make_room(self, &class->idle, &class->total))
    return status_no_memory(status);

  if (self->source->obtain(owner, block_size, out_block, NULL) == TF_OK) {
    class->total += self->caches;
    self->held_bytes += block_size;
    return TF_OK;
  }
  *out_block = NULL;
  if (!is_last_try) return TF_OK;
  TF_Code code = obtain_unrounded(owner, size, out_block, status);
  return code == TF_RESOURCE_EXHAUSTED ? refuse(owner, size, true, status) : code;
}

static TF_Code lock_and_grow(device *owner, size_t size, bool is_last_try, void **out_block,
                             TF_Status *status) {
  mutex_lock(&owner->heap->growth_lock);
  TF_Code code = grow(owner, size, is_last_try, out_block, status);
  mutex_unlock(&owner->heap->growth_lock);
  return code;
}

TF_Code heap_obtain(device *owner, size_t size, void **out_block, TF_Status *status) {
  device_heap *self = owner->heap;
  *out_block = NULL;
  if (heap_measure(owner).idle <= self->idle_limit)
    STATUS_RETURN_IF_ERROR(lock_and_grow(owner, size, false, out_block, status));
  if (*out_block) return TF_OK;
  heap_empty_cache(owner);
  /* Without a lock, since the work that this waits for may itself allocate. */
  if (self->source->reclaim) STATUS_RETURN_IF_ERROR(self->source->reclaim(owner, status));
  return lock_and_grow(owner, size, true, out_block, status);
}

TF_Code heap_allocate(device *owner, size_t size, void **out_block, TF_Status *status) {
  if (UNLIKELY(size >= HEAP_NO_LIMIT)) return refuse(owner, size, true, status);
  if (LIKELY(*out_block = heap_take_idle(owner, size, NULL))) return TF_OK;
  return heap_obtain(owner, size, out_block, status);
}

/* Freeing. */

static bool remove_block(heap_blocks *list, const void *block) {
  for (size_t i = 0; i < list->count; i++) {
    if (list->items[i].memory != block) continue;
    list->items[i] = list->items[--list->count];
    return true;
  }
  return false;
}

static bool keep_idle(device_heap *self, void *block, size_t size, const void *stream) {
  int index = heap_class_for(size);
  heap_blocks *idle = &self->classes[index].idle;
  mutex_lock(&self->lock);
  bool is_kept = !remove_block(&self->unrounded, block);
  if (is_kept) {
    idle->items[idle->count++] = (heap_block){block, stream};
    self->idle_bytes += block_size_of(index);
  }
  mutex_unlock(&self->lock);
  return is_kept;
}

void heap_keep(device *owner, void *block, size_t size, const void *stream) {
  device_heap *self = owner->heap;
  if (LIKELY(self->caches && keep_idle(self, block, size, stream))) return;
  self->source->release(owner, block);
  self->held_bytes -= size;
}

void heap_deallocate(void *block, size_t size, void *owner) { heap_keep(owner, block, size, NULL); }
