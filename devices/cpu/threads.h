/* The process has one pool of worker threads, which help whoever runs a large loop.
 *
 * The caller cuts its loop into pieces, offers them to the pool, and starts on them itself. A
 * worker that comes takes pieces too, and one that does not come is never waited for. So a loop
 * ends even if no thread can be started, and hardly slows when other work has the cores. */
#ifndef OPYARD_DEVICES_CPU_THREADS_H
#define OPYARD_DEVICES_CPU_THREADS_H

#include "ops/host.h"

/* Work is counted in the bytes that a vector loop reads and writes in the same time, about 50 to a
 * nanosecond. A thread that gets less than this costs more than it saves. */
enum { THREADS_MIN_WORK = 128 * 1024 };

/* The most threads that a kernel may use, its caller included: intra_op_parallelism_threads, or
 * else what the environment asks for, or else one for each core. It can change between calls. */
int threads_limit(const TF_OpKernelContext *context);

static inline int64_t threads_total_work(int64_t count, int64_t item_work) {
  int64_t work;
  return __builtin_mul_overflow(count, item_work, &work) ? INT64_MAX : work;
}

/* How many threads are worth using for `count` items of `item_work` each; at least 1. */
static inline int threads_wanted(const TF_OpKernelContext *context, int64_t count,
                                 int64_t item_work) {
  int64_t useful = threads_total_work(count, item_work) / THREADS_MIN_WORK;
  if (LIKELY(useful < 2 || count < 2)) return 1;
  if (useful > count) useful = count;
  int limit = threads_limit(context);
  return useful < limit ? (int)useful : limit;
}

/* How many pieces to cut so much work into. With several for each thread, a thread that starts late
 * or runs slowly leaves its last pieces to the others. */
int64_t threads_pieces(int threads, int64_t work);

/* The items from `begin` to `end - 1`. */
typedef struct threads_range {
  int64_t begin, end;
} threads_range;

/* One piece's share of `count` items. The first pieces may have one more than the others. */
static inline threads_range threads_share(int64_t count, int64_t pieces, int64_t piece) {
  int64_t each = count / pieces, larger = count % pieces;
  int64_t begin = piece * each + (piece < larger ? piece : larger);
  return (threads_range){begin, begin + each + (piece < larger)};
}

/* Does all pieces on at most `threads` threads, and returns when they are done. */
void threads_run(int threads, int64_t pieces, threads_task task, void *job);

void threads_run_items(int threads, int64_t count, int64_t item_work, threads_body body, void *job);

/* Runs `body` over all items. A small loop costs one direct call. */
static ALWAYS_INLINE void threads_for(const TF_OpKernelContext *context, int64_t count,
                                      int64_t item_work, threads_body body, void *job) {
  int threads = threads_wanted(context, count, item_work);
  if (threads > 1)
    threads_run_items(threads, count, item_work, body, job);
  else if (count > 0)
    body(job, 0, count);
}

/* threads_for, for a body that needs `scratch_bytes` of memory, which it may not allocate itself
 * (ops/workspace.h). Fails the op if memory runs out. */
void threads_for_with_scratch(TF_OpKernelContext *context, int64_t count, int64_t item_work,
                              size_t scratch_bytes, threads_scratch_body body, void *job);

#endif
