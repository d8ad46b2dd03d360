#include "runtime/async/executor.h"

#include <utlist.h>

#include "core/fork.h"
#include "core/lock.h"
#include "core/thread.h"
#include "runtime/async/activity.h"
#include "runtime/async/backlog.h"
#include "runtime/eager/remote.h"

/* Submitters push on a stack without a lock, and the worker takes the whole stack at once. So while
 * it keeps up, the two sides exchange one cache line for each batch, not for each task. */
struct executor {
  _Alignas(MEM_ALIGNMENT) _Atomic(task *) incoming; /* newest first */
  _Atomic uint64_t submitted;

  _Alignas(MEM_ALIGNMENT) _Atomic uint64_t finished;
  _Atomic uint64_t wake_at; /* the lowest value of `finished` that any sleeping thread waits for */
  task *batch;              /* taken from `incoming` and not yet finished, oldest first */
  bool is_running;          /* a task of that */

  /* These seldom change, and only under the lock. */
  _Alignas(MEM_ALIGNMENT) _Atomic(shared_error *) error;
  atomic_uint started_in; /* the fork_generation that has its thread; 0 if none does */
  _Atomic bool sleeping;
  bool stopping;
  bool frees_itself; /* the worker itself dropped the last reference, and a thread cannot join
                        itself */
  uint64_t in_flight_limit;
  pthread_t thread;
  _Atomic(executor *) lanes; /* newest first; only its own thread adds them */

  /* For a lane. */
  executor *parent, *next_lane;
  interned task_name;

  _Alignas(MEM_ALIGNMENT) refcount refs;
  pthread_mutex_t lock;
  condition has_work;
  condition progressed;
  activity activity;
  executor *prev, *next; /* in `executors` */
};

THREAD_LOCAL executor *executor_of_this_thread;

/* All of them, for the child of a fork to find. */
static pthread_mutex_t executors_lock = PTHREAD_MUTEX_INITIALIZER;
static executor *executors;

COLD executor *executor_new(int in_flight_limit) {
  executor *self = mem_aligned(sizeof *self);
  if (!self) return NULL;
  *self = (executor){.wake_at = UINT64_MAX,
                     .in_flight_limit = in_flight_limit > 0 ? (uint64_t)in_flight_limit : 0,
                     .refs = 1,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .activity = ACTIVITY_INIT};
  mutex_lock(&executors_lock);
  DL_APPEND(executors, self);
  mutex_unlock(&executors_lock);
  return self;
}

static COLD void executor_free(executor *self) {
  mutex_lock(&executors_lock);
  DL_DELETE(executors, self);
  mutex_unlock(&executors_lock);
  backlog_forget(self);
  for (executor *lane = self->lanes, *next; lane; lane = next) {
    next = lane->next_lane;
    executor_release(lane);
  }
  shared_error_release(self->error);
  pthread_mutex_destroy(&self->lock);
  pthread_mutex_destroy(&self->activity.lock);
  mem_free(self);
}

executor *executor_retain(executor *self) {
  if (self) refcount_retain(&self->refs);
  return self;
}

void executor_release(executor *self) {
  if (!self) return;
  executor_resume_all();
  if (!refcount_release(&self->refs)) return;
  bool on_worker = self == executor_of_this_thread;
  mutex_lock(&self->lock);
  self->stopping = true;
  self->frees_itself = on_worker;
  condition_wake_all(&self->has_work);
  mutex_unlock(&self->lock);
  if (on_worker) {
    pthread_detach(pthread_self());
    return;
  }
  if (self->started_in) pthread_join(self->thread, NULL);
  executor_free(self);
}

/* The worker's side. */

/* The submitted tasks, oldest first. */
static task *take_incoming(executor *self) {
  task *oldest = NULL;
  for (task *work = atomic_exchange(&self->incoming, NULL), *next; work; work = next) {
    next = work->next;
    work->next = oldest;
    oldest = work;
  }
  return oldest;
}

/* False once the executor is stopping and has nothing left. */
static bool wait_for_work(executor *self) {
  for (int i = 0; i < THREAD_YIELDS_BEFORE_SLEEP; i++) {
    sched_yield();
    if (self->incoming) return true;
  }
  mutex_lock(&self->lock);
  for (self->sleeping = true; !self->incoming && !self->stopping; self->sleeping = true)
    condition_wait(&self->has_work, &self->lock);
  self->sleeping = false;
  mutex_unlock(&self->lock);
  return self->incoming != NULL;
}

static void count_finished(executor *self) {
  if (UNLIKELY(++self->finished >= self->wake_at)) {
    mutex_lock(&self->lock);
    self->wake_at = UINT64_MAX;
    condition_wake_all(&self->progressed);
    mutex_unlock(&self->lock);
  }
}

/* Returns the task after `work`. */
static task *finish(executor *self, task *work, shared_error *error) {
  task *next = work->next;
  task_finish(work, error);
  count_finished(self);
  return next;
}

static void keep_first_error(executor *self, shared_error *error) {
  mutex_lock(&self->lock);
  if (!self->error) self->error = shared_error_retain(error);
  mutex_unlock(&self->lock);
}

/* Takes over `error`. It is stored in the executor, and the queue is emptied, before any handle is
 * marked as failed. A thread that sees a failed handle can therefore clear the error, and what it
 * submits next will run. */
static COLD void fail_all(executor *self, task *batch, shared_error *error) {
  mutex_lock(&self->lock);
  task *later = take_incoming(self);
  if (!self->error) self->error = shared_error_retain(error);
  mutex_unlock(&self->lock);
  if (self->parent) keep_first_error(self->parent, error);
  while (batch) batch = finish(self, batch, error);
  while (later) later = finish(self, later, error);
  shared_error_release(error);
}

/* A new reference, or NULL. */
static shared_error *current_error(executor *self) {
  if (LIKELY(!atomic_load_explicit(&self->error, memory_order_relaxed))) return NULL;
  mutex_lock(&self->lock);
  shared_error *error = shared_error_retain(self->error);
  mutex_unlock(&self->lock);
  return error;
}

static TF_Code open_lane(executor *self, interned task_name, executor **out, TF_Status *status) {
  for (*out = self->lanes; *out; *out = (*out)->next_lane)
    if ((*out)->task_name == task_name) return TF_OK;
  executor *lane = executor_new((int)self->in_flight_limit);
  if (!lane) return status_no_memory(status);
  lane->parent = self;
  lane->next_lane = self->lanes;
  lane->task_name = task_name;
  TF_Code code = executor_admit(lane, status);
  if (code == TF_OK)
    self->lanes = *out = lane;
  else
    executor_release(lane);
  return code;
}

/* A lane runs remote tasks from the start of `*batch`; any other executor hands the first to its
 * lane. Either moves `*batch` past those that are dealt with, and returns the error of the next, or
 * NULL. */
static NOINLINE shared_error *run_remote(executor *self, task **batch) {
  task *work = *batch;
  shared_error *error = NULL;
  if (self->parent) {
    for (int done = work->remote->methods->run(work, &error); done > 0; done--)
      *batch = finish(self, *batch, NULL);
    return error;
  }
  if ((error = current_error(self))) return error;
  TF_Status status = {0};
  executor *lane;
  if (open_lane(self, work->remote->task_name, &lane, &status) == TF_OK) {
    *batch = work->next;
    executor_submit(lane, work);
    count_finished(self);
  } else {
    error = shared_error_new(&status);
  }
  status_destroy(&status);
  return error;
}

/* Returns early to let a fork happen between two tasks. */
static void run_batch(executor *self) {
  task **batch = &self->batch;
  if (!*batch) *batch = take_incoming(self);
  /* A task can be admitted just before a failure, and arrive just after it. */
  shared_error *error = current_error(self);
  if (error) {
    while (*batch) *batch = finish(self, *batch, error);
    shared_error_release(error);
    return;
  }
  while (*batch && !error && !fork_awaits_jobs()) {
    self->is_running = true;
    if (UNLIKELY((*batch)->remote))
      error = run_remote(self, batch);
    else if (!(error = task_run(*batch)))
      *batch = finish(self, *batch, NULL);
    self->is_running = false;
  }
  if (!error) return;
  task *rest = *batch;
  *batch = NULL;
  fail_all(self, rest, error);
}

static void *work_until_stopped(void *argument) {
  executor *self = executor_of_this_thread = argument;
  activity_of_this_thread = &self->activity;
  while (self->batch || wait_for_work(self)) {
    fork_begin_job();
    run_batch(self);
    fork_end_job();
  }
  executor_of_this_thread = NULL;
  activity_of_this_thread = NULL;
  if (self->frees_itself) executor_free(self);
  return NULL;
}

static TF_Code start(executor *self, TF_Status *status) {
  TF_Code code = TF_OK;
  mutex_lock(&self->lock);
  if (!self->started_in)
    code = thread_start(&self->thread, "opyard-executor", work_until_stopped, self, status);
  if (code == TF_OK) self->started_in = fork_generation;
  mutex_unlock(&self->lock);
  return code;
}

/* In the child of a fork. */

/* Makes it an executor that has yet to start, with all unfinished tasks in `incoming`. */
static void forget_thread(executor *self) {
  task *oldest = self->batch, **end = &oldest;
  while (*end) end = &(*end)->next;
  *end = take_incoming(self);
  self->submitted = self->finished; /* a submitter may have been cut off after it counted */
  for (task *next; oldest; oldest = next) {
    next = oldest->next;
    oldest->next = self->incoming;
    self->incoming = oldest;
    self->submitted++;
  }
  if (self->is_running && !self->error) {
    TF_Status status = {0};
    status_format(&status, TF_ABORTED,
                  "an async op was still running when this process was forked");
    self->error = shared_error_new(&status);
    status_destroy(&status);
  }
  self->batch = NULL;
  self->is_running = self->stopping = self->frees_itself = false;
  self->activity = (activity)ACTIVITY_INIT;
  self->started_in = 0;
}

/* A new reference to the next one that was left with tasks, or NULL. */
static executor *find_abandoned(void) {
  mutex_lock(&executors_lock);
  executor *found = executors;
  for (; found; found = found->next) {
    if (!found->started_in || found->started_in == fork_generation) continue;
    forget_thread(found);
    if (found->incoming) break;
  }
  executor_retain(found);
  mutex_unlock(&executors_lock);
  return found;
}

void executor_resume_all(void) {
  static atomic_uint resumed_in = 1;
  if (LIKELY(resumed_in == fork_generation)) return;
  fork_begin_job();
  for (executor *each; (each = find_abandoned()); executor_release(each)) {
    TF_Status status = {0};
    if (start(each, &status) != TF_OK) fail_all(each, NULL, shared_error_new(&status));
    status_destroy(&status);
  }
  resumed_in = fork_generation;
  fork_end_job();
}

/* The submitters' side. */

static TF_Code report_error(executor *self, TF_Status *status) {
  shared_error *error = current_error(self);
  if (LIKELY(!error)) return TF_OK;
  TF_Code code = status_copy(status, &error->status);
  text_add(status_text(status),
           " (An async op failed, so its executor runs nothing until "
           "TFE_ExecutorClearError or TFE_ContextAsyncWait.)");
  shared_error_release(error);
  return code;
}

TF_Code executor_admit(executor *self, TF_Status *status) {
  if (UNLIKELY(self->started_in != fork_generation)) {
    executor_resume_all();
    STATUS_RETURN_IF_ERROR(start(self, status));
  }
  return report_error(self, status);
}

typedef struct goal {
  executor *queue;
  uint64_t count;
} goal;

static bool is_reached(void *argument) {
  const goal *self = argument;
  return self->queue->finished >= self->count;
}

static void wait_until_finished(executor *self, uint64_t count) {
  for (int i = 0; i < THREAD_YIELDS_BEFORE_SLEEP; i++) {
    if (self->finished >= count) return;
    sched_yield();
  }
  activity_wait wait = {is_reached, .argument = &(goal){self, count}};
  activity_begin_wait(&wait);
  mutex_lock(&self->lock);
  for (;;) {
    if (count < self->wake_at) self->wake_at = count;
    if (self->finished >= count) break;
    condition_wait(&self->progressed, &self->lock);
  }
  mutex_unlock(&self->lock);
  activity_end_wait(&wait);
}

void executor_submit(executor *self, task *work) {
  uint64_t ticket = ++self->submitted;
  work->next = atomic_load_explicit(&self->incoming, memory_order_relaxed);
  while (!atomic_compare_exchange_weak(&self->incoming, &work->next, work)) continue;
  if (UNLIKELY(self->sleeping)) {
    mutex_lock(&self->lock);
    self->sleeping = false;
    condition_wake_all(&self->has_work);
    mutex_unlock(&self->lock);
  }
  if (UNLIKELY(self->in_flight_limit) && ticket >= self->in_flight_limit)
    wait_until_finished(self, ticket - self->in_flight_limit + 1);
}

TF_Code executor_wait(executor *self, TF_Status *status) {
  if (!self) return TF_OK;
  if (self == executor_of_this_thread)
    return status_set(status, TF_FAILED_PRECONDITION,
                      "a kernel cannot wait for the executor that is running it");
  executor_resume_all();
  wait_until_finished(self, self->submitted);
  for (executor *lane = self->lanes; lane; lane = lane->next_lane)
    wait_until_finished(lane, lane->submitted);
  return report_error(self, status);
}

void executor_clear_error(executor *self) {
  if (!self) return;
  executor_resume_all();
  for (executor *lane = self->lanes; lane; lane = lane->next_lane) executor_clear_error(lane);
  mutex_lock(&self->lock);
  shared_error *error = atomic_exchange(&self->error, NULL);
  mutex_unlock(&self->lock);
  shared_error_release(error);
}

uint64_t executor_submitted(executor *self) {
  executor_resume_all();
  return self ? self->submitted : 0;
}

executor_state executor_survey(executor *self, uint64_t count, uint64_t *changes) {
  if (!self) return EXECUTOR_DONE;
  uint64_t finished = self->finished;
  executor_state state = EXECUTOR_DONE;
  if (finished < count)
    state = activity_is_blocked(&self->activity, changes) ? EXECUTOR_BLOCKED : EXECUTOR_WORKING;
  *changes += finished < count ? finished : count;
  for (executor *lane = self->lanes; lane; lane = lane->next_lane) {
    executor_state of_lane = executor_survey(lane, lane->submitted, changes);
    if (of_lane > state) state = of_lane;
  }
  return state;
}

/* TFE_Executor. */

TFE_Executor *executor_wrap(executor *queue, bool is_original) {
  TFE_Executor *wrapper = mem_alloc(sizeof *wrapper);
  if (wrapper)
    *wrapper = (TFE_Executor){queue, is_original};
  else
    executor_release(queue);
  return wrapper;
}

TFE_Executor *TFE_NewExecutor(bool is_async, bool enable_streaming_enqueue UNUSED,
                              int in_flight_nodes_limit) {
  executor *queue = is_async ? executor_new(in_flight_nodes_limit) : NULL;
  return queue || !is_async ? executor_wrap(queue, true) : NULL;
}

void TFE_DeleteExecutor(TFE_Executor *wrapper) {
  if (!wrapper) return;
  if (wrapper->is_original) executor_wait(wrapper->queue, NULL);
  executor_release(wrapper->queue);
  mem_free(wrapper);
}

bool TFE_ExecutorIsAsync(TFE_Executor *wrapper) { return wrapper && wrapper->queue; }

void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor *wrapper, TF_Status *status) {
  if (status_require(wrapper, "the executor", status)) executor_wait(wrapper->queue, status);
}

void TFE_ExecutorClearError(TFE_Executor *wrapper) {
  if (wrapper) executor_clear_error(wrapper->queue);
}
