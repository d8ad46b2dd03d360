/* Device memory, and copies of it. A block is a CUdeviceptr in the guise of a pointer. */
#include "core/lock.h"
#include "devices/gpu/cuda/device.h"

static CUdeviceptr address_of(void *block) { return (CUdeviceptr)(uintptr_t)block; }

static TF_Code synchronize(device *base, TF_Status *status) {
  return cuda_check(CUDA_IN_CONTEXT(base, cuda.StreamSynchronize(gpu_stream_handle(base))),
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

/* cuMemFree does not promise to wait, and callers' streams may have work on the block too. An error
 * here is sticky, so a later call reports it. */
static void release(device *base, void *block) {
  bool pushed;
  if (cuda_enter(cuda_device_of(base), &pushed)) return;
  if (gpu_device_of(base)->streams.lanes)
    cuda.CtxSynchronize();
  else
    cuda.StreamSynchronize(base->stream);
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
      base,
      cuda.MemcpyHtoDAsync_v2(address_of(block) + offset, pinned, size, gpu_stream_handle(base)),
      "copy a tensor to the device", status);
}

/* The device fills one part of the pinned memory while the host empties the other. */
static CUresult download(gpu_staging *staging, CUstream stream, char *to, CUdeviceptr from,
                         size_t size) {
  const size_t part_size = GPU_STAGING_PART_SIZE, pieces = (size - 1) / part_size + 1;
  char *parts[] = {staging->ring, (char *)staging->ring + part_size};
  CUresult error = CUDA_SUCCESS;
  for (size_t i = 0; i <= pieces && !error; i++) {
    if (i < pieces) {
      error = cuda.MemcpyDtoHAsync_v2(parts[i % 2], from + i * part_size,
                                      gpu_staging_piece(size, i * part_size), stream);
      if (!error) error = cuda_record(stream, &staging->fences[i % 2]);
    }
    if (i == 0 || error) continue;
    size_t earlier = i - 1, offset = earlier * part_size;
    if (!(error = cuda.EventSynchronize(staging->fences[earlier % 2])))
      memcpy(to + offset, parts[earlier % 2], gpu_staging_piece(size, offset));
  }
  return error;
}

static TF_Code copy_out(device *base, void *to, void *from, size_t size, TF_Status *status) {
  gpu_staging *staging = &gpu_current_stream(base)->downloads;
  mutex_lock(&staging->lock);
  TF_Code code =
      staging->ring ? TF_OK : pin(base, 2 * (size_t)GPU_STAGING_PART_SIZE, &staging->ring, status);
  if (code == TF_OK)
    code = CUDA_CALL(base, download(staging, gpu_stream_handle(base), to, address_of(from), size),
                     "copy a tensor to the host", status);
  mutex_unlock(&staging->lock);
  return code;
}

static TF_Code copy_within(device *base, void *to, size_t to_offset, void *from, size_t from_offset,
                           size_t size, TF_Status *status) {
  return CUDA_CALL(
      base,
      cuda.MemcpyDtoDAsync_v2(address_of(to) + to_offset, address_of(from) + from_offset, size,
                              gpu_stream_handle(base)),
      "copy a tensor", status);
}

/* Makes the follower's later work wait for what the leader has queued. The host does not wait. */
static TF_Code follow(device *follower, device *leader, TF_Status *status) {
  cuda_device *ahead = cuda_device_of(leader);
  mutex_lock(&ahead->handoff_lock);
  TF_Code code = CUDA_CALL(leader, cuda_record(gpu_stream_handle(leader), &ahead->handoff),
                           "mark its stream", status);
  if (code == TF_OK)
    code = CUDA_CALL(follower, cuda.StreamWaitEvent(gpu_stream_handle(follower), ahead->handoff, 0),
                     "wait for another GPU", status);
  mutex_unlock(&ahead->handoff_lock);
  return code;
}

static CUresult copy_to_peer(cuda_device *self, void *from, cuda_device *peer, void *to,
                             size_t size) {
  /* If access is refused, the copy still works, through the host. */
  uint64_t bit = (uint64_t)1 << peer->gpu.base.name.id;
  if (!(atomic_fetch_or(&self->known_peers, bit) & bit)) cuda.CtxEnablePeerAccess(peer->context, 0);
  return cuda.MemcpyPeerAsync(address_of(to), peer->context, address_of(from), self->context, size,
                              gpu_stream_handle(&self->gpu.base));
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

const gpu_memory_calls cuda_memory_calls = {{obtain, release, NULL}, pin, write_pinned};

const device_driver cuda_memory_driver = {
    .name = "cuda",
    .allocate = gpu_allocate,
    .deallocate = gpu_deallocate,
    .copy_in = gpu_upload,
    .copy_out = copy_out,
    .copy_across = copy_across,
    .synchronize = synchronize,
    .enter = cuda_enter_for_user,
    .leave = cuda_leave_for_user,
    .compute = gpu_compute_with_checks,
    .missing_library = cuda_missing_library,
    .begin_on_stream = gpu_begin_on_stream,
    .end_on_stream = gpu_end_on_stream,
    .use_own_stream = gpu_use_own_stream,
    .current_stream = gpu_stream_handle,
    .copy_within = copy_within,
};
