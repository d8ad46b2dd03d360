/* The caching allocator. */
#include <stdlib.h>

#include "devices/gpu/driver.h"
#include "opyard/opyard.h"
#include "runtime/eager/context.h"

enum { SMALLEST_BLOCK = 512, LOG_OF_STEPS = 3, STEPS = 1 << LOG_OF_STEPS };

/* Each doubling of the size is cut into STEPS shelves. `size` is at most SIZE_MAX / 2. */
static int shelf_for(size_t size) {
  unsigned long long last = (size < SMALLEST_BLOCK ? SMALLEST_BLOCK : size) - 1;
  int log_of_step = 63 - __builtin_clzll(last) - LOG_OF_STEPS;
  return log_of_step * STEPS + (int)(last >> log_of_step) % STEPS;
}

static size_t block_size_of(int index) {
  return (size_t)(STEPS + index % STEPS + 1) << (index / STEPS);
}

void gpu_memory_init(gpu_memory *self, const gpu_memory_calls *calls, size_t device_bytes) {
  const char *cache = getenv("OPYARD_GPU_CACHE");
  self->calls = calls;
  self->heap.caches = !cache || strcmp(cache, "off") != 0;
  self->heap.limit = device_bytes;
  pthread_mutex_init(&self->heap.growth_lock, NULL);
  pthread_mutex_init(&self->heap.lock, NULL);
  pthread_mutex_init(&self->staging.lock, NULL);
}

static gpu_memory *memory_of(device *base) { return &gpu_device_of(base)->memory; }

static void *take_idle(gpu_heap *heap, int index) {
  gpu_shelf *shelf = &heap->shelves[index];
  pthread_mutex_lock(&heap->lock);
  void *block = shelf->idle_count ? shelf->idle[--shelf->idle_count] : NULL;
  if (block) heap->idle_bytes -= block_size_of(index);
  pthread_mutex_unlock(&heap->lock);
  return block;
}

/* Releases idle blocks, the largest first, until at most `bytes` are held or none is left. */
static void shrink_to(device *base, size_t bytes) {
  gpu_heap *heap = &memory_of(base)->heap;
  for (int index = GPU_SHELVES - 1; index >= 0 && heap->held_bytes > bytes; index--) {
    for (void *block; heap->held_bytes > bytes && (block = take_idle(heap, index));) {
      memory_of(base)->calls->release(base, block);
      heap->shelves[index].count--;
      heap->held_bytes -= block_size_of(index);
    }
  }
}

void gpu_empty_cache(device *base) {
  pthread_mutex_lock(&memory_of(base)->heap.growth_lock);
  shrink_to(base, 0);
  pthread_mutex_unlock(&memory_of(base)->heap.growth_lock);
}

static size_t bytes_in_use(gpu_heap *heap) {
  pthread_mutex_lock(&heap->lock);
  size_t bytes = heap->held_bytes - heap->idle_bytes;
  pthread_mutex_unlock(&heap->lock);
  return bytes;
}

static TF_Code refuse(device *base, size_t size, const char *why, TF_Status *status) {
  gpu_heap *heap = &memory_of(base)->heap;
  return status_set(status, TF_RESOURCE_EXHAUSTED,
                    "%s has no room for a tensor of %zu bytes: tensors hold %zu, %s %zu",
                    base->name.canonical, size, bytes_in_use(heap), why, heap->limit);
}

static bool make_room_on_shelf(gpu_heap *heap, gpu_shelf *shelf) {
  pthread_mutex_lock(&heap->lock);
  void **idle = mem_grow(shelf->idle, shelf->count, &shelf->capacity, sizeof *idle);
  if (idle) shelf->idle = idle;
  pthread_mutex_unlock(&heap->lock);
  return idle != NULL;
}

static TF_Code grow(device *base, size_t size, void **out_block, TF_Status *status) {
  const gpu_memory_calls *calls = memory_of(base)->calls;
  gpu_heap *heap = &memory_of(base)->heap;
  size_t block_size = heap->caches && size <= heap->limit ? block_size_of(shelf_for(size)) : size;
  if (block_size <= heap->limit) shrink_to(base, heap->limit - block_size);
  if (block_size > heap->limit || heap->held_bytes > heap->limit - block_size)
    return refuse(base, size, "and its limit is", status);
  gpu_shelf *shelf = &heap->shelves[shelf_for(size)];
  if (!make_room_on_shelf(heap, shelf)) return status_no_memory(status);

  if (calls->obtain(base, block_size, out_block, NULL) != TF_OK) {
    shrink_to(base, 0);
    TF_Code code = calls->obtain(base, block_size, out_block, status);
    if (code == TF_RESOURCE_EXHAUSTED)
      return refuse(base, size, "and the driver gives no more, though the limit is", status);
    if (code != TF_OK) return code;
  }
  shelf->count += heap->caches;
  heap->held_bytes += block_size;
  return TF_OK;
}

TF_Code gpu_allocate(device *base, size_t size, void **out_block, TF_Status *status) {
  gpu_heap *heap = &memory_of(base)->heap;
  if (LIKELY(size <= SIZE_MAX / 2 && (*out_block = take_idle(heap, shelf_for(size))))) return TF_OK;
  pthread_mutex_lock(&heap->growth_lock);
  TF_Code code = grow(base, size, out_block, status);
  pthread_mutex_unlock(&heap->growth_lock);
  return code;
}

void gpu_deallocate(void *block, size_t size, void *base) {
  gpu_heap *heap = &memory_of(base)->heap;
  if (UNLIKELY(!heap->caches)) {
    memory_of(base)->calls->release(base, block);
    heap->held_bytes -= size;
    return;
  }
  int index = shelf_for(size);
  gpu_shelf *shelf = &heap->shelves[index];
  pthread_mutex_lock(&heap->lock);
  shelf->idle[shelf->idle_count++] = block;
  heap->idle_bytes += block_size_of(index);
  pthread_mutex_unlock(&heap->lock);
}

static TF_Code find_gpu(TFE_Context *ctx, const char *name, device **out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(context_find_device(ctx, name, out, status));
  if ((*out)->driver && (*out)->driver->deallocate == gpu_deallocate) return TF_OK;
  return status_invalid(status, "%s is not a CUDA or OpenCL device", (*out)->name.canonical);
}

TF_Code opyard_gpu_set_memory_limit(TFE_Context *ctx, const char *device_name, size_t bytes,
                                    TF_Status *status) {
  if (!status_require(ctx && device_name, "the context or the device's name", status))
    return TF_INVALID_ARGUMENT;
  device *base;
  STATUS_RETURN_IF_ERROR(find_gpu(ctx, device_name, &base, status));
  gpu_heap *heap = &memory_of(base)->heap;
  if (bytes > (size_t)base->memory_bytes) bytes = (size_t)base->memory_bytes;
  TF_Code code = TF_OK;
  pthread_mutex_lock(&heap->growth_lock);
  shrink_to(base, bytes);
  if (heap->held_bytes <= bytes)
    heap->limit = bytes;
  else
    code = status_set(status, TF_FAILED_PRECONDITION,
                      "the limit of %s cannot be %zu bytes while tensors hold %zu",
                      base->name.canonical, bytes, (size_t)heap->held_bytes);
  pthread_mutex_unlock(&heap->growth_lock);
  return code;
}

TF_Code opyard_gpu_memory_use(TFE_Context *ctx, const char *device_name, size_t *out_in_use,
                              size_t *out_cached, TF_Status *status) {
  if (!status_require(ctx && device_name, "the context or the device's name", status))
    return TF_INVALID_ARGUMENT;
  device *base;
  STATUS_RETURN_IF_ERROR(find_gpu(ctx, device_name, &base, status));
  gpu_heap *heap = &memory_of(base)->heap;
  pthread_mutex_lock(&heap->lock);
  if (out_in_use) *out_in_use = heap->held_bytes - heap->idle_bytes;
  if (out_cached) *out_cached = heap->idle_bytes;
  pthread_mutex_unlock(&heap->lock);
  return TF_OK;
}
