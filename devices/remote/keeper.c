/* Keeping a worker's context alive, and freeing its tensors.
 *
 * Most tensors are freed by the next request that goes to the worker anyway. The keeper frees those
 * that are still there a moment later. */
#include "core/clock.h"
#include "core/lock.h"
#include "core/thread.h"
#include "devices/remote/items.h"

enum { LINGER_MS = 20, MOST_AT_ONCE = 1 << 14 };

void keeper_delete_values(remote_value *list) {
  for (remote_value *next; list; list = next) {
    next = list->next;
    mem_free(list);
  }
}

void keeper_discard(worker *self, remote_value *value) {
  mutex_lock(&self->lock);
  if (value->presence == PRESENCE_NONE || self->is_closed) {
    mem_free(value);
  } else {
    remote_value **list = value->presence == PRESENCE_SURE ? &self->garbage : &self->doubtful;
    value->next = *list;
    *list = value;
    if (self->keeper_is_idle) condition_wake_all(&self->wakes_keeper);
    self->keeper_is_idle = false;
  }
  mutex_unlock(&self->lock);
}

void keeper_return_garbage(worker *self, remote_value *list) {
  for (remote_value *next; list; list = next) {
    next = list->next;
    list->presence = PRESENCE_DOUBTFUL;
    keeper_discard(self, list);
  }
}

static remote_value *take(worker *self, remote_value **list) {
  mutex_lock(&self->lock);
  remote_value *taken = *list, **end = &taken;
  for (int i = 0; *end && i < MOST_AT_ONCE; i++) end = &(*end)->next;
  *list = *end;
  *end = NULL;
  mutex_unlock(&self->lock);
  return taken;
}

remote_value *keeper_take_garbage(worker *self) { return take(self, &self->garbage); }

static void send_releases(worker *self, const remote_value *first, const remote_value *end) {
  item_list list = {0};
  for (const remote_value *each = first; each != end; each = each->next)
    items_add_release(&list, each);
  items_send(&list, self, (channel_request){.cancellation = self->closing}, NULL, NULL);
  arena_destroy(&list.memory);
}

static void free_discarded(worker *self) {
  remote_value *garbage = keeper_take_garbage(self), *doubtful = take(self, &self->doubtful);
  if (garbage) send_releases(self, garbage, NULL);
  /* Freeing a tensor that is not there ends a request. */
  for (const remote_value *each = doubtful; each; each = each->next)
    send_releases(self, each, each->next);
  keeper_delete_values(garbage);
  keeper_delete_values(doubtful);
}

static int64_t now_ms(void) { return (int64_t)(clock_now() / NS_PER_MS); }

static void sleep_until(worker *self, int64_t wake_ms) {
  if (!self->is_closed)
    condition_wait_until(&self->wakes_keeper, &self->lock, (uint64_t)wake_ms * NS_PER_MS);
}

/* False once the worker is closed. */
static bool wait_for_duty(worker *self, int64_t keep_alive_at) {
  mutex_lock(&self->lock);
  self->keeper_is_idle = !self->garbage && !self->doubtful;
  if (self->keeper_is_idle) sleep_until(self, keep_alive_at);
  self->keeper_is_idle = false;
  sleep_until(self, now_ms() + LINGER_MS);
  mutex_unlock(&self->lock);
  return !self->is_closed;
}

static void *keep(void *argument) {
  worker *self = argument;
  int64_t period = (self->keep_alive_secs > 0 ? self->keep_alive_secs : INT32_MAX) * INT64_C(250);
  for (int64_t due = now_ms() + period; wait_for_duty(self, due);) {
    free_discarded(self);
    if (now_ms() < due) continue;
    due = now_ms() + period;
    worker_call_on_context(
        self, (channel_request){.method = EAGER_METHOD("KeepAlive"), .cancellation = self->closing},
        NULL);
  }
  return NULL;
}

TF_Code keeper_start(worker *self, TF_Status *status) {
  if (!(self->closing = TFE_NewCancellationManager())) return status_no_memory(status);
  return thread_start(&self->keeper, "opyard-keeper", keep, self, status);
}

void keeper_stop(worker *self) {
  mutex_lock(&self->lock);
  self->is_closed = true;
  condition_wake_all(&self->wakes_keeper);
  mutex_unlock(&self->lock);
  TFE_CancellationManagerStartCancel(self->closing);
  if (!transport_is_inherited()) pthread_join(self->keeper, NULL);
  for (remote_value *list;
       (list = keeper_take_garbage(self)) || (list = take(self, &self->doubtful));)
    keeper_delete_values(list);
}
