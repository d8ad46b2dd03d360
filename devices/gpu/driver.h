/* What the GPU kernels need from a driver, beyond the moving of bytes in runtime/device/device.h.
 */
#ifndef OPYARD_DEVICES_GPU_DRIVER_H
#define OPYARD_DEVICES_GPU_DRIVER_H

#include <pthread.h>

#include "devices/gpu/kernels/arguments.h"
#include "devices/gpu/streams.h"

/* A file of kernels/. The build embeds NAME.cl as gpu_source_NAME, and arguments.h as
 * gpu_source_arguments.
 *
 * A program is arguments.h, prelude.cl and one other source, compiled with NUMBER_x defined. The
 * source's line "Numbers: ..." lists each x, a type to compute in; without that line x is "none".
 * cmake/Gpu.cmake lists the programs. */
typedef struct gpu_source {
  const char *name;
  const char *text;
  bool is_users; /* no file, but text from kit/launch.c, which CUDA too compiles at run time */
} gpu_source;

/* A kernel's parameters are its buffers, then one struct of arguments.h, by value. A user's kernel
 * has 64-bit integers and then floats instead, which lie side by side in `arguments`. */
typedef struct gpu_launch {
  int64_t groups;       /* of GPU_GROUP_SIZE items, from 1 to GPU_MAX_GROUPS */
  void *const *buffers; /* NULL for an empty or absent tensor */
  int buffer_count;     /* at most GPU_MAX_BUFFERS */
  const void *arguments;
  size_t arguments_size; /* with the buffers, at most 1,024 bytes */
  int int_count, float_count;
} gpu_launch;

enum { GPU_MAX_GROUPS = INT32_MAX }; /* CUDA's limit */
enum { GPU_MAX_BUFFERS = 12 };

/* Row-major matrices in a buffer. The numbers count elements. */
typedef struct gpu_matrices {
  void *buffer;
  int64_t offset;
  int64_t row_stride;   /* as stored, so before any transposing */
  int64_t batch_stride; /* 0 if one matrix serves the whole batch */
  bool is_transposed;
} gpu_matrices;

/* c[i] = a[i] x b[i] for each i of the batch. No size is 0, and `c` is never transposed. */
typedef struct gpu_product {
  TF_DataType dtype; /* of all three; half and bfloat16 must be summed in float */
  int64_t batch, rows, depth, columns;
  gpu_matrices a, b, c;
} gpu_product;

typedef struct gpu_device gpu_device;

/* Modules and functions are the driver's own objects, and last for good. */
typedef struct gpu_driver {
  /* These two are called with the device's `build_lock` held. */
  TF_Code (*build)(gpu_device *self, const gpu_source *source, const char *number,
                   void **out_module, TF_Status *status);
  TF_Code (*find)(gpu_device *self, void *module, const char *name, void **out_function,
                  TF_Status *status);
  /* Queues a run, and does not wait for it. Any thread may call it. */
  TF_Code (*launch)(gpu_device *self, void *function, const gpu_launch *launch, TF_Status *status);
  /* Queues a product with the driver's BLAS, from any thread. Or it declines, by leaving
   * `*out_queued` false, and the kernel of matmul.cl does the work: as it must for integers. */
  TF_Code (*multiply)(gpu_device *self, const gpu_product *product, bool *out_queued,
                      TF_Status *status);
} gpu_driver;

/* Each of opyard's own GPUs is one of these: see gpu_is_own. */
struct gpu_device {
  device base;
  const gpu_driver *driver;
  bool has_double;
  pthread_mutex_t build_lock;
  struct gpu_built *modules; /* by their source and number */
  gpu_memory memory;
  gpu_streams streams;
};

static inline TF_Code gpu_refuse_in_child(TF_Status *status) {
  return status_set(status, TF_FAILED_PRECONDITION,
                    "this process was forked from one that had opened the GPU, and its driver does "
                    "not survive that. Fork before the first context, or use the CPU here");
}

static inline gpu_device *gpu_device_of(device *base) { return (gpu_device *)base; }

#endif
