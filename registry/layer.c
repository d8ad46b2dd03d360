#include "registry/layer.h"

#include <utlist.h>

#include "core/lock.h"

layer *layer_new(void) {
  layer *self = mem_alloc(sizeof *self);
  if (self)
    *self = (layer){.pin_lock = PTHREAD_MUTEX_INITIALIZER,
                    .miss_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};
  return self;
}

void layer_delete(layer *self) {
  if (!self) return;
  kernel_life *life = self->by_id;
  HASH_CLEAR(hh, self->by_id);
  for (kernel_life *next; life; life = next) {
    next = life->hh.next;
    kernel_def_release(life->kernel);
  }
  pthread_mutex_destroy(&self->pin_lock);
  pthread_mutex_destroy(&self->miss_lock);
  mem_free(self);
}

TF_Code layer_adopt_locked(layer *self, kernel_def *kernel, TF_Status *status) {
  static _Atomic uint64_t last_id;
  kernel_life *life = kernel->life = mem_alloc(sizeof *life);
  if (!life) return status_no_memory(status);
  *life = (kernel_life){.refs = 1, .id = ++last_id, .kernel = kernel};
  HASH_ADD(hh, self->by_id, id, sizeof life->id, life);
  return TABLE_WAS_ADDED(life) ? TF_OK : status_no_memory(status);
}

/* Ends the hold on `pin_lock`, and lets go of the kernels that no pin can still see. */
static void collect_and_unlock(layer *self) {
  kernel_life *unseen = NULL;
  while (self->pins[!self->phase] == 0) {
    LL_CONCAT(unseen, self->removed[!self->phase]);
    self->removed[!self->phase] = NULL;
    if (!self->removed[self->phase]) break;
    self->phase = !self->phase;
  }
  mutex_unlock(&self->pin_lock);
  for (kernel_life *next; unseen; unseen = next) {
    next = unseen->next;
    kernel_def_release(unseen->kernel);
  }
}

int layer_pin(layer *self) {
  mutex_lock(&self->pin_lock);
  int side = self->phase;
  self->pins[side]++;
  mutex_unlock(&self->pin_lock);
  return side;
}

void layer_unpin(layer *self, int side) {
  mutex_lock(&self->pin_lock);
  self->pins[side]--;
  collect_and_unlock(self);
}

static void unlist_locked(opyard_registry *registry, const kernel_def *kernel) {
  op_entry *entry = registry_find_locked(registry, kernel->op, strlen(kernel->op));
  size_t at = 0;
  while (entry->kernels[at] != kernel) at++;
  entry->kernel_count--;
  memmove(&entry->kernels[at], &entry->kernels[at + 1],
          (entry->kernel_count - at) * sizeof(void *));
  kernel->life->is_removed = true;
  op_entry_note_change(entry);
}

const kernel_def *layer_remove(opyard_registry *registry, uint64_t id) {
  layer *self = registry->layer;
  kernel_life *life;
  rwlock_write(&registry->lock);
  HASH_FIND(hh, self->by_id, &id, sizeof id, life);
  if (life) {
    HASH_DELETE(hh, self->by_id, life);
    unlist_locked(registry, life->kernel);
  }
  registry_unlock(registry);
  if (!life) return NULL;

  const kernel_def *kernel = kernel_def_retain(life->kernel);
  mutex_lock(&self->pin_lock);
  LL_PREPEND(self->removed[self->phase], life);
  collect_and_unlock(self);
  return kernel;
}

TF_Code opyard_registry_set_miss_handler(opyard_registry *registry, opyard_miss_handler handler,
                                         void *arg, TF_Status *status) {
  if (!registry || !registry->layer)
    return status_invalid(status, "only a registry from opyard_registry_new has a miss handler");
  layer *self = registry->layer;
  if (!mutex_lock(&self->miss_lock))
    return status_set(status, TF_FAILED_PRECONDITION, "a miss handler cannot replace itself");
  self->on_miss = handler;
  self->miss_arg = arg;
  mutex_unlock(&self->miss_lock);
  return status_clear(status);
}
