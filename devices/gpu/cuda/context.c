/* Opening a device, and making its context current without disturbing the host's own CUDA code. */
#include "core/lock.h"
#include "devices/gpu/cuda/device.h"

static CUresult open_locked(cuda_device *self) {
  CUresult error = cuda.DevicePrimaryCtxRetain(&self->context, self->id);
  if (error) return error;
  CUstream stream = NULL;
  if (!(error = cuda.CtxPushCurrent_v2(self->context))) {
    error = cuda.StreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    cuda_leave(true);
  }
  if (error) {
    cuda.DevicePrimaryCtxRelease_v2(self->id);
    return error;
  }
  self->gpu.base.stream = stream;
  self->is_open = true;
  return CUDA_SUCCESS;
}

static CUresult open_once(cuda_device *self) {
  if (LIKELY(atomic_load_explicit(&self->is_open, memory_order_acquire))) return CUDA_SUCCESS;
  mutex_lock(&self->open_lock);
  CUresult error = self->is_open ? CUDA_SUCCESS : open_locked(self);
  mutex_unlock(&self->open_lock);
  return error;
}

CUresult cuda_enter(cuda_device *self, bool *out_pushed) {
  *out_pushed = false;
  CUcontext current;
  CUresult error;
  if ((error = open_once(self)) || (error = cuda.CtxGetCurrent(&current))) return error;
  if (LIKELY(current == self->context)) return CUDA_SUCCESS;
  /* CUDA's runtime would give such a thread this very context, so it can stay. */
  if (!current && self->gpu.base.cuda_ordinal == 0) return cuda.CtxSetCurrent(self->context);
  error = cuda.CtxPushCurrent_v2(self->context);
  *out_pushed = !error;
  return error;
}

/* Always pushes, since the kernel may replace the current context, as cudaSetDevice does. */
TF_Code cuda_enter_for_user(device *base, TF_Status *status) {
  cuda_device *self = cuda_device_of(base);
  CUresult error = open_once(self);
  if (!error) error = cuda.CtxPushCurrent_v2(self->context);
  return cuda_check(error, "open the device", status);
}

void cuda_leave_for_user(device *base UNUSED) { cuda_leave(true); }
