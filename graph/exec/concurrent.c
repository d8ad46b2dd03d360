/* Runs each step once those that it awaits have finished. One that may block gets a thread of its
 * own, so that the members of a collective can meet; the calling thread runs the rest. */
#include <utlist.h>

#include "core/lock.h"
#include "core/thread.h"
#include "graph/exec/interpreter.h"
#include "runtime/async/activity.h"
#include "runtime/async/cancellation.h"

enum { MOST_THREADS = 1024 }; /* in one run, which also ends a runaway recursion */

typedef struct worker {
  struct scheduler *owner;
  uint32_t step;
  pthread_t thread;
  struct worker *next;
} worker;

typedef struct scheduler {
  run run; /* with a cancellation manager of its own, for a failure to end the other steps */
  const program *code;
  slot *slots;
  uint32_t *awaited, *readers; /* the schedule's, counted down */
  uint32_t *ready;             /* a queue */
  uint32_t ready_count, started_count;
  int worker_count;
  activity *activity; /* of the calling thread, which the workers join */

  pthread_mutex_t lock; /* for what follows */
  condition changed;
  worker *finished;
  TF_Status failure;
} scheduler;

static void fail(scheduler *self, const TF_Status *status) {
  mutex_lock(&self->lock);
  status_copy(status_if_ok(&self->failure), status);
  mutex_unlock(&self->lock);
  TFE_CancellationManagerStartCancel(self->run.options.cancellation);
}

static void run_step(scheduler *self, uint32_t step) {
  TF_Status status = {0};
  if (interpreter_run(self->run, self->code, self->slots, &self->code->steps[step], 1, &status) !=
      TF_OK)
    fail(self, &status);
  status_destroy(&status);
}

static void *work(void *argument) {
  worker *self = argument;
  scheduler *owner = self->owner;
  activity_of_this_thread = owner->activity;
  run_step(owner, self->step);
  mutex_lock(&owner->lock);
  LL_PREPEND(owner->finished, self);
  condition_wake_all(&owner->changed);
  mutex_unlock(&owner->lock);
  activity_add_threads(activity_of_this_thread, -1);
  activity_of_this_thread = NULL;
  return NULL;
}

/* After a failure the remaining steps still come up, and end at once as cancelled. */
static void complete(scheduler *self, uint32_t index) {
  const program_schedule *schedule = self->code->schedule;
  const program_step *step = &self->code->steps[index];
  const operand *inputs = program_operands(self->code, step);
  for (uint32_t i = 0; i < step->input_count; i++)
    if (!(inputs[i] & OPERAND_CONSTANT) && --self->readers[inputs[i]] == 0)
      tensor_clear(&self->slots[inputs[i]].tensor);
  for (uint32_t i = schedule->first_follower[index]; i < schedule->first_follower[index + 1]; i++)
    if (--self->awaited[schedule->followers[i]] == 0)
      self->ready[self->ready_count++] = schedule->followers[i];
}

static bool start_worker(scheduler *self, uint32_t step) {
  worker *started = ++*self->run.threads <= MOST_THREADS ? mem_alloc(sizeof *started) : NULL;
  activity_add_threads(self->activity, 1);
  if (started) *started = (worker){.owner = self, .step = step};
  if (started && thread_start(&started->thread, "opyard-step", work, started, NULL) == TF_OK) {
    self->worker_count++;
    return true;
  }
  activity_add_threads(self->activity, -1);
  mem_free(started);
  --*self->run.threads;
  TF_Status status = {0};
  status_format(&status, TF_RESOURCE_EXHAUSTED,
                "node %s may wait for others, but there is no thread for it; a run has at most %d",
                QUOTED(self->code->steps[step].node), MOST_THREADS);
  fail(self, &status);
  status_destroy(&status);
  return false;
}

static void start(scheduler *self, uint32_t step) {
  if (!self->code->schedule->may_block[step] ||
      cancellation_has_begun(self->run.options.cancellation))
    run_step(self, step);
  else if (start_worker(self, step))
    return;
  complete(self, step);
}

static bool has_finished_worker(void *argument) {
  scheduler *self = argument;
  mutex_lock(&self->lock);
  bool has_one = self->finished;
  mutex_unlock(&self->lock);
  return has_one;
}

static void join_worker(scheduler *self) {
  activity_wait wait = {has_finished_worker, .argument = self};
  activity_begin_wait(&wait);
  mutex_lock(&self->lock);
  while (!self->finished) condition_wait(&self->changed, &self->lock);
  mutex_unlock(&self->lock);
  activity_end_wait(&wait);
  mutex_lock(&self->lock);
  worker *finished = self->finished;
  self->finished = finished->next;
  mutex_unlock(&self->lock);
  pthread_join(finished->thread, NULL);
  self->worker_count--;
  --*self->run.threads;
  complete(self, finished->step);
  mem_free(finished);
}

static void run_all(scheduler *self) {
  const program *code = self->code;
  self->readers = self->awaited + code->step_count;
  self->ready = self->readers + code->slot_count;
  memcpy(self->awaited, code->schedule->awaited, code->step_count * sizeof(uint32_t));
  memcpy(self->readers, code->schedule->readers, code->slot_count * sizeof(uint32_t));
  for (uint32_t step = 0; step < code->step_count; step++)
    if (self->awaited[step] == 0) self->ready[self->ready_count++] = step;
  while (self->started_count < self->ready_count || self->worker_count) {
    if (self->started_count < self->ready_count)
      start(self, self->ready[self->started_count++]);
    else
      join_worker(self);
  }
}

static void pass_on_cancellation(void *inner) { TFE_CancellationManagerStartCancel(inner); }

TF_Code concurrent_run(run self, const program *code, slot *slots, TF_Status *status) {
  self.options.keeps_float_mode = false; /* which other threads do not have */
  TFE_CancellationManager *outer = self.options.cancellation;
  TFE_CancellationManager *inner = self.options.cancellation = TFE_NewCancellationManager();
  scheduler steps = {self,
                     code,
                     slots,
                     mem_zeroed(2 * (size_t)code->step_count + code->slot_count, sizeof(uint32_t)),
                     .activity = activity_of_this_thread,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
  TFE_CancellationToken token = TFE_CancellationManagerGetToken(outer);
  if (inner && steps.awaited &&
      (!outer || TFE_CancellationManagerRegisterCallback(
                     outer, token, &(TFE_CancelCallback){pass_on_cancellation, inner}, NULL)))
    run_all(&steps);
  else if (cancellation_has_begun(outer))
    status_format(&steps.failure, TF_CANCELLED, "the run was cancelled");
  else
    status_no_memory(&steps.failure);
  TFE_CancellationManagerDeregisterCallback(outer, token);
  TF_Code outcome = steps.failure.code == TF_OK ? TF_OK : status_copy(status, &steps.failure);
  cancellation_release(inner);
  mem_free(steps.awaited);
  status_destroy(&steps.failure);
  pthread_mutex_destroy(&steps.lock);
  return outcome;
}
