/* Sharing a loop among OpenMP's threads. Without OpenMP, every loop runs on the calling thread. */
#ifndef OPYARD_DEVICES_CPU_THREADS_H
#define OPYARD_DEVICES_CPU_THREADS_H

#include "runtime/kernel_api/kernel.h"

/* Does items `begin` to `end - 1`, in the kernels' floating-point mode. It must leave the kernel's
 * context and status alone: report a failure through an atomic in `job`. */
typedef void (*threads_body)(void *job, int64_t begin, int64_t end);

/* Work is counted in the bytes that a vector loop reads and writes in the same time, about 50 to a
 * nanosecond. A thread that gets less than this costs more than it saves. */
enum { THREADS_MIN_WORK = 128 * 1024 };

/* The most threads that a kernel may use: intra_op_parallelism_threads, or else OpenMP's default.
 * It is 1 inside a parallel region, and in the child of a fork, which has lost OpenMP's threads. */
int threads_limit(const TF_OpKernelContext *context);

/* How many threads are worth using for `count` items of `item_work` each; at least 1. */
static inline int threads_wanted(const TF_OpKernelContext *context, int64_t count,
                                 int64_t item_work) {
  int64_t work;
  if (__builtin_mul_overflow(count, item_work, &work)) work = INT64_MAX;
  if (LIKELY(work / THREADS_MIN_WORK < 2 || count < 2)) return 1;
  int64_t useful = work / THREADS_MIN_WORK < count ? work / THREADS_MIN_WORK : count;
  int limit = threads_limit(context);
  return useful < limit ? (int)useful : limit;
}

/* Gives each of at most `threads` threads one even share of the items, and waits for them. To give
 * each share scratch memory of its own, make the shares the items. */
void threads_run(int threads, int64_t count, threads_body body, void *job);

/* Runs `body` over all items. A small loop costs one direct call. */
static ALWAYS_INLINE void threads_for(const TF_OpKernelContext *context, int64_t count,
                                      int64_t item_work, threads_body body, void *job) {
  int threads = threads_wanted(context, count, item_work);
  if (threads > 1)
    threads_run(threads, count, body, job);
  else if (count > 0)
    body(job, 0, count);
}

#endif
