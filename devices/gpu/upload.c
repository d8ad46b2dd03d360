/* Copies to a GPU, which wait for it only when the ring of pinned memory is full. */
#include "core/lock.h"
#include "devices/gpu/driver.h"

static TF_Code start_next_part(device *base, gpu_staging *staging, TF_Status *status) {
  const gpu_stream_calls *calls = gpu_device_of(base)->streams.calls;
  size_t next = (staging->part + 1) % GPU_STAGING_PARTS;
  STATUS_RETURN_IF_ERROR(
      calls->mark(base, gpu_stream_handle(base), &staging->fences[staging->part], status));
  if (staging->fences[next])
    STATUS_RETURN_IF_ERROR(calls->await(base, staging->fences[next], status));
  staging->part = next;
  staging->used = 0;
  return TF_OK;
}

static TF_Code upload_piece(device *base, void *to, size_t offset, const void *from, size_t size,
                            TF_Status *status) {
  const gpu_memory_calls *calls = gpu_device_of(base)->memory.calls;
  gpu_staging *staging = &gpu_current_stream(base)->uploads;
  if (!staging->ring)
    STATUS_RETURN_IF_ERROR(calls->pin(base, (size_t)GPU_STAGING_PARTS * GPU_STAGING_PART_SIZE,
                                      &staging->ring, status));
  if (staging->used + size > GPU_STAGING_PART_SIZE)
    STATUS_RETURN_IF_ERROR(start_next_part(base, staging, status));
  char *pinned = (char *)staging->ring + staging->part * GPU_STAGING_PART_SIZE + staging->used;
  staging->used += mem_padded(size);
  return calls->write(base, to, offset, memcpy(pinned, from, size), size, status);
}

TF_Code gpu_upload(device *base, void *to, const void *from, size_t size, TF_Status *status) {
  gpu_staging *staging = &gpu_current_stream(base)->uploads;
  TF_Code code = TF_OK;
  for (size_t offset = 0; offset < size && code == TF_OK; offset += GPU_STAGING_PART_SIZE) {
    mutex_lock(&staging->lock);
    code = upload_piece(base, to, offset, (const char *)from + offset,
                        gpu_staging_piece(size, offset), status);
    mutex_unlock(&staging->lock);
  }
  return code;
}
