/* A CUDA device, and the tables that drive it. */
#ifndef OPYARD_DEVICES_GPU_CUDA_DEVICE_H
#define OPYARD_DEVICES_GPU_CUDA_DEVICE_H

#include "devices/gpu/cuda/api.h"
#include "devices/gpu/driver.h"

enum { CUDA_MAX_DEVICES = 64 };

typedef struct cuda_device {
  gpu_device gpu;
  CUdevice id;
  int capability; /* 90 for compute capability 9.0 */

  /* A context takes time and the GPU's memory, so it and the own stream are made on first use. So
   * gpu_stream_handle belongs inside CUDA_IN_CONTEXT. */
  pthread_mutex_t open_lock;
  _Atomic bool is_open;
  CUcontext context; /* the primary one, which the host's own CUDA code shares */

  pthread_mutex_t handoff_lock;
  void *handoff;                /* the fence that other devices wait for */
  _Atomic uint64_t known_peers; /* a bit for each device whose memory was asked for */

  pthread_mutex_t blas_lock;
} cuda_device;

static inline cuda_device *cuda_device_of(device *base) { return (cuda_device *)base; }

/* Most calls need the device's context to be current. The caller's own comes back with cuda_leave,
 * which must follow if this succeeds. */
CUresult cuda_enter(cuda_device *self, bool *out_pushed);

static inline void cuda_leave(bool pushed) {
  CUcontext ours;
  if (pushed) cuda.CtxPopCurrent_v2(&ours);
}

static inline bool cuda_lacks_memory(CUresult error) { return error == CUDA_ERROR_OUT_OF_MEMORY; }

#define CUDA_RETRY(base, call) GPU_RETRY(base, cuda_lacks_memory, call)

/* Makes a call with the device's context current, and evaluates to its result. */
#define CUDA_IN_CONTEXT(base, call)                                   \
  __extension__({                                                     \
    bool was_pushed;                                                  \
    CUresult outcome = cuda_enter(cuda_device_of(base), &was_pushed); \
    if (!outcome) outcome = (call);                                   \
    cuda_leave(was_pushed);                                           \
    outcome;                                                          \
  })

/* Both of those, with the result as a status. `action` is as for cuda_check. */
#define CUDA_CALL(base, call, action, status) \
  cuda_check(CUDA_IN_CONTEXT(base, CUDA_RETRY(base, call)), action, status)

/* The device_driver's `enter` and `leave`. */
TF_Code cuda_enter_for_user(device *base, TF_Status *status);
void cuda_leave_for_user(device *base);

/* Moves a fence, which is NULL at first, to the end of a stream of the current context. */
CUresult cuda_record(CUstream stream, void **fence);

extern const device_driver cuda_memory_driver;
extern const gpu_stream_calls cuda_stream_calls;
extern const gpu_memory_calls cuda_memory_calls;
extern const gpu_driver cuda_kernel_driver;

/* Compiles a user's source with NVRTC, to an image for cuModuleLoadData and then mem_free.
 * Errors: TF_FAILED_PRECONDITION without NVRTC; TF_INTERNAL, with its log. */
TF_Code cuda_compile(const cuda_device *self, const gpu_source *source, const char *number,
                     char **out_image, TF_Status *status);

/* The driver's `missing_library` and `multiply`, for cuBLAS. */
const char *cuda_missing_library(void);
TF_Code cuda_multiply(gpu_device *gpu, const gpu_product *product, bool *out_queued,
                      TF_Status *status);

#endif
