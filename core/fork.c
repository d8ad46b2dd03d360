#include "core/fork.h"

#include <limits.h>
#include <pthread.h>

#include "core/compiler.h"
#include "core/futex.h"

atomic_uint fork_is_waiting;
unsigned fork_generation = 1;

/* The threads that defer forks are counted on several cache lines, so that they seldom share one.
 */
static struct { _Alignas(64) atomic_int threads; } counters[32];

static THREAD_LOCAL atomic_int *own_counter;
static THREAD_LOCAL int depth;

static COLD void give_way(void) {
  --*own_counter;
  futex_wait(&fork_is_waiting, true, 0);
  ++*own_counter;
}

void fork_defer(void) {
  static atomic_uint threads_seen;
  if (depth++ > 0) return;
  if (UNLIKELY(!own_counter)) own_counter = &counters[threads_seen++ % COUNT_OF(counters)].threads;
  ++*own_counter;
  while (UNLIKELY(fork_is_waiting)) give_way();
}

void fork_allow(void) {
  if (--depth == 0) --*own_counter;
}

/* The thread that forks */

static pthread_mutex_t one_fork_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static void sleep_for(uint64_t nanoseconds) {
  futex_wait(&(atomic_uint){0}, 0, clock_now() + nanoseconds);
}

static bool becomes_quiet(uint64_t deadline) {
  for (;; sleep_for(NS_PER_MS / 20)) {
    int threads = 0;
    for (size_t i = 0; i < COUNT_OF(counters); i++) threads += counters[i].threads;
    if (threads == 1) return true; /* this one */
    if (clock_now() >= deadline) return false;
  }
}

static void stop_waiting(void) {
  fork_is_waiting = false;
  futex_wake(&fork_is_waiting, INT_MAX);
}

/* A thread that defers the fork may need one that is giving way to it, so those are let through now
 * and then. */
static void before_fork(void) {
  enum { LONGEST_TRY = 32 * NS_PER_MS };
  pthread_mutex_lock(&one_fork_at_a_time);
  fork_defer(); /* the host's own fork handlers may call the library */
  uint64_t end = clock_now() + (uint64_t)FORK_PATIENCE_SECONDS * NS_PER_SECOND;
  for (uint64_t time = NS_PER_MS;; time = time < LONGEST_TRY ? 2 * time : NS_PER_MS) {
    fork_is_waiting = true;
    if (becomes_quiet(clock_now() + time) || clock_now() >= end) return;
    stop_waiting();
    sleep_for(time / 4);
  }
}

static void after_fork(void) {
  stop_waiting();
  fork_allow();
  pthread_mutex_unlock(&one_fork_at_a_time);
}

static void after_fork_in_child(void) {
  for (size_t i = 0; i < COUNT_OF(counters); i++)
    counters[i].threads = &counters[i].threads == own_counter;
  fork_generation++;
  after_fork();
}

__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
