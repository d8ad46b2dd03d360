#include "core/fork.h"

#include <limits.h>
#include <pthread.h>

#include "core/compiler.h"
#include "core/futex.h"

unsigned fork_generation = 1;

/* Threads pass a gate to do something that a fork must not cut short, and a fork closes it. */
typedef struct gate {
  atomic_bool is_closed;
  atomic_uint openings; /* to sleep on */
} gate;

static gate job_gate, lock_gate;

/* These change often, so they have a cache line to themselves. */
static struct {
  _Alignas(CACHE_LINE) atomic_int begun;
  atomic_int blocked;
} jobs;

/* Threads past the lock gate are counted on several cache lines, so that they seldom share one. */
static struct { _Alignas(CACHE_LINE) atomic_int threads; } counters[32];

static THREAD_LOCAL atomic_int *own_counter;
static THREAD_LOCAL int depth, job_depth;

static void wake_those_at(gate *self) {
  self->openings++;
  futex_wake(&self->openings, INT_MAX);
}

static void open_gate(gate *self) {
  self->is_closed = false;
  wake_those_at(self);
}

/* Sleeps for as long as `must_wait`, and meanwhile does not count in `passed`. */
static COLD void wait_at(gate *self, bool (*must_wait)(void), atomic_int *passed) {
  for (unsigned openings = self->openings; must_wait(); openings = self->openings) {
    --*passed;
    futex_wait(&self->openings, openings, 0);
    ++*passed;
  }
}

static bool fork_awaits_locks(void) { return lock_gate.is_closed; }

void fork_defer(void) {
  static atomic_uint threads_seen;
  if (depth++ > 0) return;
  if (UNLIKELY(!own_counter)) own_counter = &counters[threads_seen++ % COUNT_OF(counters)].threads;
  ++*own_counter;
  if (UNLIKELY(fork_awaits_locks())) wait_at(&lock_gate, fork_awaits_locks, own_counter);
}

void fork_allow(void) {
  if (--depth == 0) --*own_counter;
}

bool fork_awaits_jobs(void) { return job_gate.is_closed && jobs.blocked <= 0; }

/* A thread that holds a lock goes on, because a running job may need that lock. */
void fork_begin_job(void) {
  if (job_depth++ > 0) return;
  jobs.begun++;
  if (depth == 0 && UNLIKELY(fork_awaits_jobs())) wait_at(&job_gate, fork_awaits_jobs, &jobs.begun);
}

void fork_end_job(void) {
  if (--job_depth == 0) jobs.begun--;
}

void fork_count_blocked_job(int change) {
  jobs.blocked += change;
  if (change > 0 && job_gate.is_closed) wake_those_at(&job_gate);
}

/* The thread that forks */

static pthread_mutex_t one_fork_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL int handlers_entered; /* they may have been installed twice */

static void sleep_for(uint64_t nanoseconds) {
  static atomic_uint never_changed;
  futex_wait(&never_changed, 0, clock_now() + nanoseconds);
}

/* This thread is the one that remains. */
static bool others_have_no_job(void) { return jobs.begun == 1; }

static bool others_have_no_lock(void) {
  int threads = 0;
  for (size_t i = 0; i < COUNT_OF(counters); i++) threads += counters[i].threads;
  return threads == 1;
}

static bool close_and_wait(gate *self, bool (*is_done)(void), uint64_t deadline) {
  for (self->is_closed = true; !is_done(); sleep_for(NS_PER_MS / 20))
    if (clock_now() >= deadline) return false;
  return true;
}

/* A thread that is past a gate may be waiting for another that has been stopped at it. So after a
 * try that fails, the gates open for a moment, and the next try gets twice the time. */
static COLD void before_fork(void) {
  if (handlers_entered++ > 0) return;
  pthread_mutex_lock(&one_fork_at_a_time);
  fork_defer(); /* so that the host's own fork handlers may call the library */
  fork_begin_job();
  uint64_t end = clock_now() + (uint64_t)FORK_PATIENCE_SECONDS * NS_PER_SECOND;
  for (uint64_t time = NS_PER_MS; clock_now() < end; time *= 2) {
    uint64_t deadline = clock_now() + time < end ? clock_now() + time : end;
    if (close_and_wait(&job_gate, others_have_no_job, deadline) &&
        close_and_wait(&lock_gate, others_have_no_lock, deadline) && others_have_no_job())
      return;
    open_gate(&lock_gate);
    open_gate(&job_gate);
    sleep_for(NS_PER_MS / 2);
  }
  /* A job does not end, and the child will have to do without it. It still needs the locks. */
  job_gate.is_closed = true;
  (void)close_and_wait(&lock_gate, others_have_no_lock, clock_now() + NS_PER_SECOND / 10);
}

static COLD void after_fork(void) {
  if (--handlers_entered > 0) return;
  open_gate(&lock_gate);
  open_gate(&job_gate);
  fork_end_job();
  fork_allow();
  pthread_mutex_unlock(&one_fork_at_a_time);
}

static COLD void after_fork_in_child(void) {
  for (size_t i = 0; i < COUNT_OF(counters); i++)
    counters[i].threads = &counters[i].threads == own_counter;
  jobs.begun = 1;
  jobs.blocked = 0;
  fork_generation++;
  after_fork();
}

__attribute__((constructor)) void fork_install_handlers(void) {
  pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
