/* CUDA's driver API, reached through pointers so that the library starts on a machine without it.
 */
#ifndef OPYARD_DEVICES_GPU_CUDA_API_H
#define OPYARD_DEVICES_GPU_CUDA_API_H

#include <cuda.h>

#include "core/status.h"

/* By the names that libcuda exports, some of which have a version. */
#define CUDA_FUNCTIONS(X)       \
  X(CtxEnablePeerAccess)        \
  X(CtxGetCurrent)              \
  X(CtxPopCurrent_v2)           \
  X(CtxPushCurrent_v2)          \
  X(CtxSetCurrent)              \
  X(CtxSynchronize)             \
  X(DeviceGet)                  \
  X(DeviceGetAttribute)         \
  X(DeviceGetCount)             \
  X(DeviceGetName)              \
  X(DevicePrimaryCtxRelease_v2) \
  X(DevicePrimaryCtxRetain)     \
  X(DeviceTotalMem_v2)          \
  X(DriverGetVersion)           \
  X(EventCreate)                \
  X(EventQuery)                 \
  X(EventRecord)                \
  X(EventSynchronize)           \
  X(GetErrorName)               \
  X(GetErrorString)             \
  X(Init)                       \
  X(LaunchKernel)               \
  X(MemAlloc_v2)                \
  X(MemFree_v2)                 \
  X(MemHostAlloc)               \
  X(MemcpyDtoDAsync_v2)         \
  X(MemcpyDtoHAsync_v2)         \
  X(MemcpyHtoDAsync_v2)         \
  X(MemcpyPeerAsync)            \
  X(ModuleGetFunction)          \
  X(ModuleLoadData)             \
  X(StreamCreate)               \
  X(StreamGetCtx)               \
  X(StreamIsCapturing)          \
  X(StreamSynchronize)          \
  X(StreamWaitEvent)

/* cuda.Init is cuInit, and so on. */
typedef struct cuda_api {
#define CUDA_DECLARE(name) __typeof__(cu##name) *(name);
  CUDA_FUNCTIONS(CUDA_DECLARE)
#undef CUDA_DECLARE
} cuda_api;

extern cuda_api cuda;

/* Fills in `cuda`. For one thread, once. */
TF_Code cuda_load(TF_Status *status);

COLD TF_Code cuda_fail(CUresult error, const char *action, TF_Status *status);

/* Turns a call's result into a status. `action` completes "CUDA could not ...". */
static inline TF_Code cuda_check(CUresult error, const char *action, TF_Status *status) {
  return LIKELY(error == CUDA_SUCCESS) ? TF_OK : cuda_fail(error, action, status);
}

#endif
