#include "runtime/resource/resources.h"

#include "core/lock.h"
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
  mem_free(self);
}

void resources_close(resources *self) {
  mutex_lock(&self->lock);
  self->phase = RESOURCES_CLOSING;
  condition_wake_all(&self->rendezvous_changed);
  mutex_unlock(&self->lock);
}
