/* How many threads a loop gets, and how it is cut up for them. */
#include "devices/cpu/threads.h"

#include <stdlib.h>

#include "devices/cpu/cores.h"
#include "devices/cpu/thread_pool.h"
#include "ops/workspace.h"

/* 0 unless it starts with a positive number. OpenMP's variable may list more, for nested loops. */
static long number_in(const char *variable) {
  const char *value = getenv(variable);
  long number = value ? strtol(value, NULL, 10) : 0;
  return number > 0 ? number : 0;
}

/* The environment is read once, since reading it is not safe while the host changes it. */
static long asked_by_environment(void) {
  static atomic_long asked = -1;
  long number = atomic_load_explicit(&asked, memory_order_relaxed);
  if (number >= 0) return number;
  number = number_in("TF_NUM_INTRAOP_THREADS");
  if (number == 0) number = number_in("OMP_NUM_THREADS");
  atomic_store_explicit(&asked, number, memory_order_relaxed);
  return number;
}

int threads_limit(const TF_OpKernelContext *context) {
  long limit = context->plan->settings.intra_op_threads;
  if (limit == 0) limit = asked_by_environment();
  if (limit == 0) limit = cores_usable();
  return limit < THREAD_POOL_MAX_THREADS ? (int)limit : THREAD_POOL_MAX_THREADS;
}

int64_t threads_pieces(int threads, int64_t work) {
  enum { MIN_PIECE_WORK = 2 * THREADS_MIN_WORK, MOST_FOR_EACH = 8 };
  if (threads == 1) return 1;
  int64_t each = work / threads / MIN_PIECE_WORK;
  return threads * (each < 1 ? 1 : each < MOST_FOR_EACH ? each : MOST_FOR_EACH);
}

void threads_run(int threads, int64_t pieces, threads_task task, void *job) {
  if (threads > pieces) threads = (int)pieces;
  if (threads > 1)
    thread_pool_run(threads, pieces, task, job);
  else
    for (int64_t piece = 0; piece < pieces; piece++) task(job, piece, 0);
}

typedef struct item_loop {
  threads_body body;
  threads_scratch_body scratch_body; /* in its place, if there is scratch memory */
  void *job;
  char *scratch;
  size_t scratch_bytes; /* for each thread */
  int64_t count, pieces;
} item_loop;

static void run_items(void *job, int64_t piece, int thread) {
  const item_loop *loop = job;
  threads_range own = threads_share(loop->count, loop->pieces, piece);
  if (loop->scratch)
    loop->scratch_body(loop->job, own.begin, own.end,
                       loop->scratch + (size_t)thread * loop->scratch_bytes);
  else
    loop->body(loop->job, own.begin, own.end);
}

static void share_items(int threads, int64_t count, int64_t item_work, item_loop *loop) {
  int64_t pieces = threads_pieces(threads, threads_total_work(count, item_work));
  loop->count = count;
  loop->pieces = pieces < count ? pieces : count;
  threads_run(threads, loop->pieces, run_items, loop);
}

void threads_run_items(int threads, int64_t count, int64_t item_work, threads_body body,
                       void *job) {
  share_items(threads, count, item_work, &(item_loop){.body = body, .job = job});
}

void threads_for_with_scratch(TF_OpKernelContext *context, int64_t count, int64_t item_work,
                              size_t scratch_bytes, threads_scratch_body body, void *job) {
  if (count == 0) return;
  int threads = threads_wanted(context, count, item_work);
  size_t each = mem_padded(scratch_bytes);
  workspace space = {.context = context};
  item_loop loop = {NULL, body, job, workspace_take(&space, threads, each), .scratch_bytes = each};
  if (loop.scratch) share_items(threads, count, item_work, &loop);
  workspace_release(&space);
}
