/* Setting up a GPU's memory, and the public functions that measure and limit it. */
#include <stdlib.h>

#include "devices/gpu/discover.h"
#include "devices/gpu/driver.h"
#include "opyard/opyard.h"
#include "runtime/eager/context.h"

void gpu_memory_init(device *base, const gpu_memory_calls *calls) {
  gpu_memory *self = &gpu_device_of(base)->memory;
  const char *cache = getenv("OPYARD_GPU_CACHE");
  self->calls = calls;
  heap_init(&self->heap, base, &calls->blocks, !cache || strcmp(cache, "off") != 0);
  self->heap.limit = (size_t)base->memory_bytes;
}

static TF_Code find_gpu(TFE_Context *ctx, const char *name, device **out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(context_find_device(ctx, name, out, status));
  if (gpu_is_own(*out)) return TF_OK;
  return status_invalid(status, "%s is not a CUDA or OpenCL device", (*out)->name.canonical);
}

TF_Code opyard_gpu_set_memory_limit(TFE_Context *ctx, const char *device_name, size_t bytes,
                                    TF_Status *status) {
  if (!status_require(ctx && device_name, "the context or the device's name", status))
    return TF_INVALID_ARGUMENT;
  device *base;
  STATUS_RETURN_IF_ERROR(find_gpu(ctx, device_name, &base, status));
  size_t most = (size_t)base->memory_bytes;
  return heap_set_limit(base, bytes < most ? bytes : most, status);
}

TF_Code opyard_gpu_memory_use(TFE_Context *ctx, const char *device_name, size_t *out_in_use,
                              size_t *out_cached, TF_Status *status) {
  if (!status_require(ctx && device_name, "the context or the device's name", status))
    return TF_INVALID_ARGUMENT;
  device *base;
  STATUS_RETURN_IF_ERROR(find_gpu(ctx, device_name, &base, status));
  heap_usage usage = heap_measure(base);
  if (out_in_use) *out_in_use = usage.in_use;
  if (out_cached) *out_cached = usage.idle;
  return TF_OK;
}
