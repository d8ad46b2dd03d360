/* An activity is the threads that work on an executor's current task, and what they wait for. With
 * it, a collective can tell whether its other members may be on their way: see backlog.h.
 *
 * A thread says so before it waits for another, with a function that tells when the wait is over:
 *
 *   activity_wait wait = {has_arrived, .argument = member};
 *   activity_begin_wait(&wait);
 *   ... sleep until has_arrived(member) ...
 *   activity_end_wait(&wait);
 *
 * A thread that has been woken, but has yet to run, is therefore not taken for a blocked one. */
#ifndef OPYARD_RUNTIME_ASYNC_ACTIVITY_H
#define OPYARD_RUNTIME_ASYNC_ACTIVITY_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/compiler.h"

typedef struct activity_wait {
  /* Called on another thread. Once the waiter sleeps, it changes only from false to true. */
  bool (*is_over)(void *argument);
  void *argument;
  struct activity_wait *prev, *next;
} activity_wait;

typedef struct activity {
  pthread_mutex_t lock;
  int threads;
  activity_wait *waits;
  uint64_t changes; /* to the two above */
} activity;

#define ACTIVITY_INIT \
  { .lock = PTHREAD_MUTEX_INITIALIZER, .threads = 1 }

/* NULL for a thread that works for no executor. */
extern THREAD_LOCAL activity *activity_of_this_thread;

/* These do nothing on such a thread. No lock that `is_over` takes may be held. */
void activity_begin_wait(activity_wait *wait);
void activity_end_wait(activity_wait *wait);

/* For a task that starts a thread, and ends one. `self` may be NULL. */
void activity_add_threads(activity *self, int count);

/* Whether all its threads are waiting. Adds its changes so far to `*changes`: if several activities
 * are blocked in two rounds that give the same sum, they were all blocked at one moment. */
bool activity_is_blocked(activity *self, uint64_t *changes);

#endif
