#include "runtime/resource/resources.h"

#include "core/mem.h"
#include "runtime/async/backlog.h"
#include "runtime/resource/rendezvous.h"

resources *resources_new(int device_count, int64_t timeout_ms) {
  resources *self = mem_alloc(sizeof *self);
  if (!self) return NULL;
  *self = (resources){.refs = 1,
                      .timeout_ms = timeout_ms,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .device_count = device_count};
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&self->rendezvous_changed, &monotonic);
  pthread_condattr_destroy(&monotonic);
  return self;
}

resources *resources_retain(resources *self) {
  if (self) refcount_retain(&self->refs);
  return self;
}

void resources_release(resources *self) {
  if (!self || !refcount_release(&self->refs)) return;
  backlog_forget(self);
  rendezvous_free_all(self);
  pthread_mutex_destroy(&self->lock);
  pthread_cond_destroy(&self->rendezvous_changed);
  mem_free(self);
}

void resources_close(resources *self) {
  pthread_mutex_lock(&self->lock);
  self->phase = RESOURCES_CLOSING;
  pthread_cond_broadcast(&self->rendezvous_changed);
  pthread_mutex_unlock(&self->lock);
}
