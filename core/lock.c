#include "core/lock.h"

#include <limits.h>

#include "core/fork.h"
#include "core/futex.h"

static bool defer_forks_if_taken(int failure) {
  if (failure) fork_allow();
  return !failure;
}

bool mutex_lock(pthread_mutex_t *mutex) {
  fork_defer();
  return defer_forks_if_taken(pthread_mutex_lock(mutex));
}

bool mutex_try_lock(pthread_mutex_t *mutex) {
  fork_defer();
  return defer_forks_if_taken(pthread_mutex_trylock(mutex));
}

void mutex_unlock(pthread_mutex_t *mutex) {
  pthread_mutex_unlock(mutex);
  fork_allow();
}

void rwlock_read(pthread_rwlock_t *lock) {
  fork_defer();
  pthread_rwlock_rdlock(lock);
}

void rwlock_write(pthread_rwlock_t *lock) {
  fork_defer();
  pthread_rwlock_wrlock(lock);
}

void rwlock_unlock(pthread_rwlock_t *lock) {
  pthread_rwlock_unlock(lock);
  fork_allow();
}

void condition_wait_until(condition *self, pthread_mutex_t *mutex, uint64_t deadline) {
  unsigned signals = self->signals;
  self->has_sleepers = true;
  mutex_unlock(mutex);
  futex_wait(&self->signals, signals, deadline);
  mutex_lock(mutex);
}

void condition_wake_all(condition *self) {
  if (!self->has_sleepers) return;
  self->has_sleepers = false;
  self->signals++;
  futex_wake(&self->signals, INT_MAX);
}
