#include "runtime/async/activity.h"

#include <utlist.h>

#include "core/fork.h"
#include "core/lock.h"

THREAD_LOCAL activity *activity_of_this_thread;

void activity_begin_wait(activity_wait *wait) {
  activity *self = activity_of_this_thread;
  if (!self) return;
  fork_count_blocked_job(1);
  mutex_lock(&self->lock);
  DL_APPEND(self->waits, wait);
  self->changes++;
  mutex_unlock(&self->lock);
}

void activity_end_wait(activity_wait *wait) {
  activity *self = activity_of_this_thread;
  if (!self) return;
  fork_count_blocked_job(-1);
  mutex_lock(&self->lock);
  DL_DELETE(self->waits, wait);
  self->changes++;
  mutex_unlock(&self->lock);
}

void activity_add_threads(activity *self, int count) {
  if (!self) return;
  mutex_lock(&self->lock);
  self->threads += count;
  self->changes++;
  mutex_unlock(&self->lock);
}

bool activity_is_blocked(activity *self, uint64_t *changes) {
  mutex_lock(&self->lock);
  int running = self->threads;
  for (const activity_wait *wait = self->waits; wait; wait = wait->next)
    running -= !wait->is_over(wait->argument);
  *changes += self->changes;
  mutex_unlock(&self->lock);
  return running == 0;
}
