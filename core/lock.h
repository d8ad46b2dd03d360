/* The library takes every lock through these functions, so that the child of a fork finds none of
 * them held. See fork.h. */
#ifndef OPYARD_CORE_LOCK_H
#define OPYARD_CORE_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* False only for an error-checking mutex that this thread holds already. */
bool mutex_lock(pthread_mutex_t *mutex);
bool mutex_try_lock(pthread_mutex_t *mutex);
void mutex_unlock(pthread_mutex_t *mutex);

void rwlock_read(pthread_rwlock_t *lock);
void rwlock_write(pthread_rwlock_t *lock);
void rwlock_unlock(pthread_rwlock_t *lock);

/* A condition variable. It starts as zeros, needs no destroying, and is used under one mutex. */
typedef struct condition {
  atomic_uint signals;
  bool has_sleepers;
} condition;

/* Releases the mutex meanwhile, and may wake for no reason. `deadline` is a time of clock_now, or 0
 * for none. */
void condition_wait_until(condition *self, pthread_mutex_t *mutex, uint64_t deadline);

static inline void condition_wait(condition *self, pthread_mutex_t *mutex) {
  condition_wait_until(self, mutex, 0);
}

/* With the mutex held. */
void condition_wake_all(condition *self);

#endif
