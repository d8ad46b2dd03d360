/* Device memory, and copies of it. A block is a CUdeviceptr in the guise of a pointer. */
#include "core/lock.h"
#include "devices/gpu/cuda/device.h"

static CUstream stream_of(device *base) { return cuda_device_of(base)->stream; }

static CUdeviceptr address_of(void *block) { return (CUdeviceptr)(uintptr_t)block; }

static TF_Code synchronize(device *base, TF_Status *status) {
  return cuda_check(CUDA_IN_CONTEXT(base, cuda.StreamSynchronize(stream_of(base))),
                    "finish the queued work", status);
}

static CUresult allocate_block(size_t size, void **out_block) {
  CUdeviceptr address = 0;
  CUresult error = cuda.MemAlloc_v2(&address, size);
  *out_block = (void *)(uintptr_t)address;
  return error;
}

static TF_Code obtain(device *base, size_t size, void **out_block, TF_Status *status) {
  return cuda_check(CUDA_IN_CONTEXT(base, allocate_block(size, out_block)), "allocate a tensor",
                    status);
}

/* cuMemFree does not promise to wait. An error here is sticky, so a later call reports it. */
static void release(device *base, void *block) {
  bool pushed;
  if (cuda_enter(cuda_device_of(base), &pushed)) return;
  cuda.StreamSynchronize(stream_of(base));
  cuda.MemFree_v2(address_of(block));
  cuda_leave(pushed);
}

static TF_Code pin(device *base, size_t size, void **out_pinned, TF_Status *status) {
  void *pinned = NULL;
  TF_Code code =
      CUDA_CALL(base, cuda.MemHostAlloc(&pinned, size, 0), "pin memory for copies", status);
  if (code == TF_OK) *out_pinned = pinned;
  return code;
}

static TF_Code write_pinned(device *base, void *block, size_t offset, const void *pinned,
                            size_t size, TF_Status *status) {
  return CUDA_CALL(
      base, cuda.MemcpyHtoDAsync_v2(address_of(block) + offset, pinned, size, stream_of(base)),
      "copy a tensor to the device", status);
}

static CUresult record(CUstream stream, void **fence) {
  CUevent event = *fence;
  CUresult error = event ? CUDA_SUCCESS : cuda.EventCreate(&event, CU_EVENT_DISABLE_TIMING);
  if (error) return error;
  *fence = event;
  return cuda.EventRecord(event, stream);
}

static TF_Code mark(device *base, void **fence, TF_Status *status) {
  return CUDA_CALL(base, record(stream_of(base), fence), "mark its stream", status);
}

static TF_Code await(device *base, void *fence, TF_Status *status) {
  return cuda_check(CUDA_IN_CONTEXT(base, cuda.EventSynchronize(fence)), "finish a copy", status);
}

/* The device fills one part of the pinned memory while the host empties the other. */
static CUresult download(cuda_device *self, char *to, CUdeviceptr from, size_t size) {
  const size_t part_size = GPU_STAGING_PART_SIZE, pieces = (size - 1) / part_size + 1;
  char *parts[] = {self->downloads, (char *)self->downloads + part_size};
  CUresult error = CUDA_SUCCESS;
  for (size_t i = 0; i <= pieces && !error; i++) {
    if (i < pieces) {
      error = cuda.MemcpyDtoHAsync_v2(parts[i % 2], from + i * part_size,
                                      gpu_staging_piece(size, i * part_size), self->stream);
      if (!error) error = record(self->stream, &self->download_fences[i % 2]);
    }
    if (i == 0 || error) continue;
    size_t earlier = i - 1, offset = earlier * part_size;
    if (!(error = cuda.EventSynchronize(self->download_fences[earlier % 2])))
      memcpy(to + offset, parts[earlier % 2], gpu_staging_piece(size, offset));
  }
  return error;
}

static TF_Code copy_out_locked(device *base, void *to, void *from, size_t size, TF_Status *status) {
  cuda_device *self = cuda_device_of(base);
  if (!self->downloads)
    STATUS_RETURN_IF_ERROR(pin(base, 2 * (size_t)GPU_STAGING_PART_SIZE, &self->downloads, status));
  return CUDA_CALL(base, download(self, to, address_of(from), size), "copy a tensor to the host",
                   status);
}

static TF_Code copy_out(device *base, void *to, void *from, size_t size, TF_Status *status) {
  mutex_lock(&cuda_device_of(base)->download_lock);
  TF_Code code = copy_out_locked(base, to, from, size, status);
  mutex_unlock(&cuda_device_of(base)->download_lock);
  return code;
}

static TF_Code queue_wait(device *base, void *fence, TF_Status *status) {
  return CUDA_CALL(base, cuda.StreamWaitEvent(stream_of(base), fence, 0), "wait for another GPU",
                   status);
}

/* Makes the follower's later work wait for what the leader has queued. The host does not wait. */
static TF_Code follow(device *follower, device *leader, TF_Status *status) {
  cuda_device *ahead = cuda_device_of(leader);
  mutex_lock(&ahead->handoff_lock);
  TF_Code code = mark(leader, &ahead->handoff, status);
  if (code == TF_OK) code = queue_wait(follower, ahead->handoff, status);
  mutex_unlock(&ahead->handoff_lock);
  return code;
}

static CUresult copy_to_peer(cuda_device *self, void *from, cuda_device *peer, void *to,
                             size_t size) {
  /* If access is refused, the copy still works, through the host. */
  uint64_t bit = (uint64_t)1 << peer->gpu.base.name.id;
  if (peer != self && !(atomic_fetch_or(&self->known_peers, bit) & bit))
    cuda.CtxEnablePeerAccess(peer->context, 0);
  return cuda.MemcpyPeerAsync(address_of(to), peer->context, address_of(from), self->context, size,
                              self->stream);
}

static TF_Code send(device *base, void *from, device *target, void *to, size_t size,
                    TF_Status *status) {
  return CUDA_CALL(base, copy_to_peer(cuda_device_of(base), from, cuda_device_of(target), to, size),
                   "copy a tensor between GPUs", status);
}

/* The source's stream copies, once the target's is done with the block `to`. */
static TF_Code copy_across(device *base, void *to, device *source, void *from, size_t size,
                           TF_Status *status) {
  STATUS_RETURN_IF_ERROR(follow(source, base, status));
  STATUS_RETURN_IF_ERROR(send(source, from, base, to, size, status));
  TF_Code code = follow(base, source, status);
  if (code != TF_OK) synchronize(source, NULL); /* `to` is about to be reused */
  return code;
}

const gpu_memory_calls cuda_memory_calls = {
    {obtain, release, NULL}, pin, write_pinned, mark, await};

const device_driver cuda_memory_driver = {
    .name = "cuda",
    .allocate = heap_allocate,
    .deallocate = heap_deallocate,
    .copy_in = gpu_upload,
    .copy_out = copy_out,
    .copy_across = copy_across,
    .synchronize = synchronize,
    .enter = cuda_enter_for_user,
    .leave = cuda_leave_for_user,
    .compute = gpu_compute_with_checks,
    .missing_library = cuda_missing_library,
};
