/* An OpenCL device, and the two tables that drive it. */
#ifndef OPYARD_DEVICES_GPU_OPENCL_DEVICE_H
#define OPYARD_DEVICES_GPU_OPENCL_DEVICE_H

#include "devices/gpu/driver.h"
#include "devices/gpu/opencl/api.h"

/* A platform's devices share a context, so that a copy between them need not wait. */
typedef struct opencl_platform {
  /* A copy of opencl_memory_driver. With one each, copies between platforms go through the host. */
  device_driver driver;
  cl_context context;
} opencl_platform;

typedef struct opencl_device {
  gpu_device gpu;
  opencl_platform *platform;
  cl_device_id id;
  cl_command_queue queue; /* the device's own stream; NULL in the child of a fork */
  bool is_gpu;
  cl_ulong max_buffer_bytes;
  _Atomic unsigned submissions;
  /* Whether CLBlast has done a product of float, and one of double. */
  _Atomic bool blas_is_ready[2];
} opencl_device;

typedef struct opencl_function {
  cl_kernel kernel;
  pthread_mutex_t lock; /* arguments are state of the kernel, from setting them until queueing it */
} opencl_function;

static inline opencl_device *opencl_device_of(device *base) { return (opencl_device *)base; }

/* For the calling thread's next command. */
static inline cl_command_queue opencl_queue(device *base) {
  return opencl_device_of(base)->queue ? gpu_stream_handle(base) : NULL;
}

static inline bool opencl_lacks_memory(cl_int error) {
  return error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_RESOURCES ||
         error == CL_OUT_OF_HOST_MEMORY;
}

/* A driver may commit a buffer's memory only when a command first uses it, so any enqueue can be
 * the call that finds none. */
#define OPENCL_RETRY(base, call) GPU_RETRY(base, opencl_lacks_memory, call)

/* For the result of a flush or a wait. A command may have been lost, so a second try could hide a
 * wrong result. But the cache goes back, or the next op would fail in the same way. */
static inline cl_int opencl_without_retry(device *base, cl_int error) {
  if (UNLIKELY(opencl_lacks_memory(error) || error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST))
    heap_empty_cache(base);
  return error;
}

/* Follows each command, which a driver may otherwise hold back until someone waits for it. A queue
 * has no bound of its own, so now and then this waits for the device's. A caller's is left to the
 * caller. */
static inline cl_int opencl_submit(device *base, cl_command_queue queue) {
  enum { MOST_QUEUED = 1 << 14 };
  opencl_device *self = opencl_device_of(base);
  bool waits = queue == self->queue && ++self->submissions % MOST_QUEUED == 0;
  return opencl_without_retry(base, (waits ? opencl.Finish : opencl.Flush)(queue));
}

extern const gpu_stream_calls opencl_stream_calls;
extern const device_driver opencl_memory_driver;
extern const gpu_memory_calls opencl_memory_calls;
extern const gpu_driver opencl_kernel_driver;

/* The driver's `missing_library` and `multiply`, for CLBlast. */
const char *opencl_missing_library(void);
TF_Code opencl_multiply(gpu_device *gpu, const gpu_product *product, bool *out_queued,
                        TF_Status *status);

#endif
