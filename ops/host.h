/* What a kernel that runs only on the CPU can ask of it.
 *
 * An op that the engines of ops/engines.h cannot express is a loop over host memory, in a row with
 * `.devices = ON_CPU`. Such a loop gets its threads here. One that must be as fast as the processor
 * allows is a host engine: its family declares a struct of functions in a header of its own,
 * devices/cpu defines them, and devices/builtins.c puts them into the table below. */
#ifndef OPYARD_OPS_HOST_H
#define OPYARD_OPS_HOST_H

#include "ops/engines.h"

/* Does items `begin` to `end - 1`, in the kernels' floating-point mode. It must leave the kernel's
 * context and status alone: report a failure through an atomic in `job`. */
typedef void (*threads_body)(void *job, int64_t begin, int64_t end);

/* The same, with aligned bytes that no other thread uses meanwhile. */
typedef void (*threads_scratch_body)(void *job, int64_t begin, int64_t end, void *scratch);

/* Does one piece, on the same terms. `thread` is below the number of threads that was asked for,
 * and differs between pieces that run at the same time, so it can select scratch memory. */
typedef void (*threads_task)(void *job, int64_t piece, int thread);

/* devices/cpu/threads.h has the contracts of the first four. */
typedef struct host_engines {
  void (*threads_for)(const TF_OpKernelContext *context, int64_t count, int64_t item_work,
                      threads_body body, void *job);
  void (*threads_for_with_scratch)(TF_OpKernelContext *context, int64_t count, int64_t item_work,
                                   size_t scratch_bytes, threads_scratch_body body, void *job);
  int (*threads_wanted)(const TF_OpKernelContext *context, int64_t count, int64_t item_work);
  void (*threads_run)(int threads, int64_t pieces, threads_task task, void *job);
  const struct array_engines *array;
  const struct image_engines *image;
  const struct math_engines *math;
  const struct nn_engines *nn;
  const struct signal_engines *signal;
} host_engines;

static inline const host_engines *kernel_host_engines(const TF_OpKernelContext *context) {
  return kernel_engines(context)->host;
}

/* Runs `body` over `count` items, on as many threads as are worth it. `item_work` is the bytes that
 * a vector loop would read and write in the time of one item: about 50 for each nanosecond. */
static inline void kernel_parallel_for(const TF_OpKernelContext *context, int64_t count,
                                       int64_t item_work, threads_body body, void *job) {
  kernel_host_engines(context)->threads_for(context, count, item_work, body, job);
}

/* The same with `scratch_bytes` of memory for each thread. Fails the op if memory runs out. */
static inline void kernel_parallel_for_with_scratch(TF_OpKernelContext *context, int64_t count,
                                                    int64_t item_work, size_t scratch_bytes,
                                                    threads_scratch_body body, void *job) {
  kernel_host_engines(context)->threads_for_with_scratch(context, count, item_work, scratch_bytes,
                                                         body, job);
}

#endif
