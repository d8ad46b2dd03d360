#include "runtime/resource/rendezvous.h"

#include <utlist.h>

#include "core/fork.h"
#include "core/lock.h"
#include "runtime/async/activity.h"
#include "runtime/async/backlog.h"
#include "runtime/async/cancellation.h"
#include "runtime/async/deadline.h"

/* One thread's part in a rendezvous. It lies on that thread's stack. From when it joins until
 * `is_done`, other threads use it too, under the lock of the context's resources. */
typedef struct member {
  const rendezvous_params *params;
  const device *device;
  TF_Tensor *value, *result;
  TF_Status *status;
  resources *owner;
  struct rendezvous *rendezvous; /* NULL once the values are being combined, when it cannot leave */
  bool is_done;
  struct member *next;
} member;

typedef struct rendezvous {
  int32_t group_key, instance_key;
  unsigned generation; /* of the process whose threads are in it; see core/fork.h */
  int32_t expected;    /* the largest group size that any member named */
  member *waiting;     /* in the order of their devices */
  int waiting_count;
  TF_Status failure;
  const device **notified; /* the devices whose members have been given the failure */
  size_t notified_count, notified_capacity;
  struct rendezvous *prev, *next;
} rendezvous;

/* Everything down to `wait_for_others` needs the lock. */

static void end_rendezvous(resources *owner, rendezvous *self) {
  DL_DELETE(owner->rendezvous, self);
  status_destroy(&self->failure);
  mem_free(self->notified);
  mem_free(self);
}

void rendezvous_free_all(resources *owner) {
  while (owner->rendezvous) end_rendezvous(owner, owner->rendezvous);
}

static void forget_oldest_failure(resources *owner) {
  rendezvous *oldest = NULL;
  int count = 0;
  for (rendezvous *each = owner->rendezvous; each; each = each->next)
    if (each->failure.code != TF_OK && count++ == 0) oldest = each;
  if (count > RENDEZVOUS_MAX_FAILED) end_rendezvous(owner, oldest);
}

/* Gives the rendezvous's failure to those who wait in it. */
static void spread_failure(resources *owner, rendezvous *self) {
  bool remembers = true;
  for (member *each = self->waiting; each; each = each->next) {
    status_copy(each->status, &self->failure);
    each->is_done = true;
    const device **notified =
        mem_grow(self->notified, self->notified_count, &self->notified_capacity, sizeof(void *));
    if (notified) (self->notified = notified)[self->notified_count++] = each->device;
    remembers &= notified != NULL;
  }
  self->waiting = NULL;
  self->waiting_count = 0;
  condition_wake_all(&owner->rendezvous_changed);
  if (!remembers || self->notified_count >= (size_t)self->expected)
    end_rendezvous(owner, self);
  else
    forget_oldest_failure(owner);
}

static bool was_notified(const rendezvous *self, const device *arriving) {
  for (size_t i = 0; i < self->notified_count; i++)
    if (self->notified[i] == arriving) return true;
  return false;
}

static rendezvous *find(const resources *owner, const rendezvous_params *params) {
  rendezvous *self = owner->rendezvous;
  while (self &&
         (self->group_key != params->group_key || self->instance_key != params->instance_key ||
          self->generation != fork_generation))
    self = self->next;
  return self;
}

static bool failure_awaits(const resources *owner, const member *arriving) {
  const rendezvous *self = find(owner, arriving->params);
  return self && self->failure.code != TF_OK && !was_notified(self, arriving->device);
}

static rendezvous *find_or_start(resources *owner, const member *arriving) {
  const rendezvous_params *params = arriving->params;
  rendezvous *self = find(owner, params);
  if (self && !was_notified(self, arriving->device)) return self;
  if (self) end_rendezvous(owner, self);
  if (!(self = mem_zeroed(1, sizeof *self))) return NULL;
  self->generation = fork_generation;
  self->group_key = params->group_key;
  self->instance_key = params->instance_key;
  DL_APPEND(owner->rendezvous, self);
  return self;
}

static text *begin_failure(rendezvous *self, TF_Code code) {
  text *message = status_begin(&self->failure, code);
  text_format(message, "group %d, instance %d: ", self->group_key, self->instance_key);
  return message;
}

static void describe(text *out, const member *self) {
  text_format(out, "%s:%d has %s%s, group_size %d, merge_op %s and final_op %s",
              self->device->name.type, self->device->name.id, dtype_name(self->value->dtype),
              SHAPE_STRING(tensor_shape(self->value)), self->params->group_size,
              self->params->merge_op, self->params->final_op);
}

static bool agree(const member *a, const member *b) {
  return a->params->group_size == b->params->group_size && a->value->dtype == b->value->dtype &&
         shape_equal(tensor_shape(a->value), tensor_shape(b->value)) &&
         strcmp(a->params->merge_op, b->params->merge_op) == 0 &&
         strcmp(a->params->final_op, b->params->final_op) == 0;
}

static void check_arrival(rendezvous *self, const member *arriving) {
  if (self->waiting && !agree(self->waiting, arriving)) {
    text *message = begin_failure(self, TF_INVALID_ARGUMENT);
    text_add(message, "the members do not match. ");
    describe(message, self->waiting);
    text_add(message, ", but ");
    describe(message, arriving);
  }
  for (const member *each = self->waiting; each; each = each->next)
    if (each->device == arriving->device)
      text_format(begin_failure(self, TF_INVALID_ARGUMENT), "two members are on %s",
                  each->device->name.canonical);
}

static int by_device(const member *a, const member *b) {
  int by_type = strcmp(a->device->name.type, b->device->name.type);
  return by_type ? by_type : a->device->name.id - b->device->name.id;
}

/* Returns all the members if this one completes the group. */
static member *join(resources *owner, member *arriving) {
  rendezvous *self = arriving->rendezvous = find_or_start(owner, arriving);
  if (!self) {
    status_no_memory(arriving->status);
    arriving->is_done = true;
    return NULL;
  }
  if (self->expected < arriving->params->group_size) self->expected = arriving->params->group_size;
  check_arrival(self, arriving);
  member **place = &self->waiting;
  while (*place && by_device(*place, arriving) < 0) place = &(*place)->next;
  arriving->next = *place;
  *place = arriving;
  if (self->failure.code != TF_OK) {
    spread_failure(owner, self);
    return NULL;
  }
  if (++self->waiting_count < arriving->params->group_size) return NULL;
  member *all = self->waiting;
  for (member *each = all; each; each = each->next) each->rendezvous = NULL;
  end_rendezvous(owner, self);
  return all;
}

static void withdraw(resources *owner, member *leaving) {
  rendezvous *self = leaving->rendezvous;
  LL_DELETE(self->waiting, leaving);
  if (--self->waiting_count == 0) end_rendezvous(owner, self);
  leaving->is_done = true;
}

static void time_out(resources *owner, const member *waiter) {
  rendezvous *self = waiter->rendezvous;
  text *message = begin_failure(self, TF_DEADLINE_EXCEEDED);
  text_format(message,
              "after %g s only %d of %d members had arrived:", waiter->params->timeout_seconds,
              self->waiting_count, waiter->params->group_size);
  for (const member *each = self->waiting; each; each = each->next)
    text_format(message, " %s:%d", each->device->name.type, each->device->name.id);
  spread_failure(owner, self);
}

static bool is_cancelled(const resources *owner, TF_OpKernelContext *context) {
  bool is_closed = owner->phase >= (activity_of_this_thread ? RESOURCES_CLOSED : RESOURCES_CLOSING);
  if (!is_closed && !cancellation_has_begun(context->cancellation)) return false;
  status_format(&context->status, TF_CANCELLED, "the collective was cancelled%s",
                is_closed ? ", because its context is being deleted" : "");
  return true;
}

static void sleep_until(resources *owner, uint64_t deadline) {
  condition_wait_until(&owner->rendezvous_changed, &owner->lock, deadline);
}

/* This polls, so that executors need not report each wait to a context that is seldom listening. */
static void close_if_stuck(resources *owner, const member *self) {
  mutex_unlock(&owner->lock);
  bool is_stuck = backlog_is_stuck(owner);
  mutex_lock(&owner->lock);
  if (is_stuck) {
    owner->phase = RESOURCES_CLOSED;
    condition_wake_all(&owner->rendezvous_changed);
  } else if (!self->is_done) {
    sleep_until(owner, deadline_after(1));
  }
}

static void wait_for_others(resources *owner, TF_OpKernelContext *context, member *self) {
  float seconds = self->params->timeout_seconds;
  uint64_t of_op = seconds > 0 ? deadline_after(1000.0 * seconds) : 0;
  uint64_t of_run = deadline_inherit(owner->timeout_ms);
  while (!self->is_done) {
    if (!self->rendezvous) {
      sleep_until(owner, 0);
    } else if (is_cancelled(owner, context)) {
      withdraw(owner, self);
    } else if (deadline_has_passed(of_op)) {
      time_out(owner, self);
    } else if (deadline_has_passed(of_run)) {
      deadline_refuse(self->status);
      withdraw(owner, self);
    } else if (owner->phase == RESOURCES_CLOSING) {
      close_if_stuck(owner, self);
    } else {
      sleep_until(owner, of_op && (!of_run || of_op < of_run) ? of_op : of_run);
    }
  }
}

/* Without the lock: no one else touches a member that can no longer leave. */
static void combine_for(member *all, rendezvous_combiner combine, void *state) {
  int count = 0;
  TF_Tensor **values = mem_zeroed((size_t)all->params->group_size, sizeof(void *)), result = {0};
  TF_Status outcome = {0};
  for (member *each = all; values && each; each = each->next) values[count++] = each->value;
  TF_Code code =
      values ? combine(state, values, count, &result, &outcome) : status_no_memory(&outcome);
  for (member *each = all; each; each = each->next) {
    if (code == TF_OK)
      tensor_init_shared(each->result, &result, each->status);
    else
      status_copy(each->status, &outcome);
  }
  tensor_clear(&result);
  status_destroy(&outcome);
  mem_free(values);
}

static void wake_all(void *argument) {
  resources *owner = argument;
  mutex_lock(&owner->lock);
  condition_wake_all(&owner->rendezvous_changed);
  mutex_unlock(&owner->lock);
}

static bool needs_no_others(void *argument) {
  const member *self = argument;
  mutex_lock(&self->owner->lock);
  bool is_over = self->is_done || !self->rendezvous;
  mutex_unlock(&self->owner->lock);
  return is_over;
}

TF_Code rendezvous_join(TF_OpKernelContext *context, const rendezvous_params *params,
                        TF_Tensor *value, rendezvous_combiner combine, void *state,
                        TF_Tensor *out) {
  resources *owner = context->plan->settings.resources;
  int device_count = owner->device_count;
  if (params->group_size > device_count && !(params->timeout_seconds > 0))
    return status_invalid(
        &context->status,
        "group_size is %d, but each member needs a device, and the context has %d",
        params->group_size, device_count);
  TFE_CancellationManager *manager = context->cancellation;
  TFE_CancellationToken token = TFE_CancellationManagerGetToken(manager);
  if (manager &&
      !TFE_CancellationManagerRegisterCallback(manager, token,
                                               &(TFE_CancelCallback){wake_all, owner}, NULL) &&
      !cancellation_has_begun(manager))
    return status_no_memory(&context->status);

  member self = {params, context->plan->device, value, out, &context->status, .owner = owner};
  activity_wait wait = {needs_no_others, .argument = &self};
  activity_begin_wait(&wait);
  mutex_lock(&owner->lock);
  /* Even a cancelled member collects a failure, or its next try would find it. */
  self.is_done = !failure_awaits(owner, &self) && is_cancelled(owner, context);
  member *all = self.is_done ? NULL : join(owner, &self);
  if (all) {
    mutex_unlock(&owner->lock);
    combine_for(all, combine, state);
    mutex_lock(&owner->lock);
    for (member *each = all; each; each = each->next) each->is_done = true;
    condition_wake_all(&owner->rendezvous_changed);
  }
  wait_for_others(owner, context, &self);
  mutex_unlock(&owner->lock);
  activity_end_wait(&wait);
  TFE_CancellationManagerDeregisterCallback(manager, token);
  return context->status.code;
}
