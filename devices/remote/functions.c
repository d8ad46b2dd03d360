#include "devices/remote/functions.h"

#include "core/lock.h"
#include "devices/remote/cluster.h"
#include "devices/remote/items.h"
#include "graph/exec/compile.h"
#include "graph/exec/library.h"

/* Past this many, calls are checked afresh. */
enum { MOST_CHECKED = 64 };

typedef struct held_function {
  stored_function *function; /* a reference */
  UT_hash_handle hh;
} held_function;

typedef struct checked_call {
  attr_value function;
  uint64_t registry_serial, context_epoch;
} checked_call;

typedef struct sent_functions {
  held_function *table; /* by `function` */
  uint64_t removals;    /* the context's count, when none of those had been removed */
  checked_call checked[MOST_CHECKED];
  size_t checked_count;
} sent_functions;

static bool holds(held_function *table, const stored_function *function) {
  held_function *found;
  HASH_FIND_PTR(table, &function, found);
  return found;
}

/* Takes over the reference. False if memory ran out. */
static bool hold(held_function **table, stored_function *function) {
  held_function *added = mem_alloc(sizeof *added);
  if (added) {
    added->function = function;
    HASH_ADD_PTR(*table, function, added);
    if (TABLE_WAS_ADDED(added)) return true;
  }
  mem_free(added);
  stored_function_release(function);
  return false;
}

static void release_all(held_function **table) {
  held_function *each = *table;
  HASH_CLEAR(hh, *table);
  for (held_function *next; each; each = next) {
    next = each->hh.next;
    stored_function_release(each->function);
    mem_free(each);
  }
}

static void forget_checks(sent_functions *self) {
  while (self->checked_count) attr_release(self->checked[--self->checked_count].function);
}

void functions_forget_sent(worker *self) {
  mutex_lock(&self->functions_lock);
  sent_functions *sent = self->functions;
  self->functions = NULL;
  mutex_unlock(&self->functions_lock);
  if (!sent) return;
  forget_checks(sent);
  release_all(&sent->table);
  mem_free(sent);
}

/* Removing. */

static bool has_removed_one(const sent_functions *self) {
  for (const held_function *each = self->table; each; each = each->hh.next)
    if (each->function->is_removed) return true;
  return false;
}

/* When one goes, they all do: the worker may have inlined it into the others. */
static TF_Code withdraw_outdated(worker *from, TFE_Context *context, TF_Status *status) {
  sent_functions *self = from->functions;
  uint64_t removals = stored_function_removals(context);
  if (removals != self->removals && has_removed_one(self)) {
    forget_checks(self);
    while (self->table) {
      held_function *first = self->table;
      item_list list = {0};
      Pb__QueueItem__RemoveFunction removal = PB__QUEUE_ITEM__REMOVE_FUNCTION__INIT;
      removal.name = first->function->base.entry->name;
      Pb__QueueItem *item = items_add(&list);
      if (item) item->remove_function = &removal;
      TF_Code code = items_send(&list, from, (channel_request){0}, NULL, status);
      arena_destroy(&list.memory);
      if (code != TF_OK) return code;
      HASH_DELETE(hh, self->table, first);
      stored_function_release(first->function);
      mem_free(first);
    }
  }
  self->removals = removals;
  return TF_OK;
}

/* Checking and sending. */

typedef struct function_search {
  TFE_Context *context;
  held_function *reached;
} function_search;

static TF_Code find_function(void *argument, const char *name, proto_reader *out,
                             TF_Status *status) {
  function_search *search = argument;
  stored_function *found = stored_function_find(search->context, name);
  if (!found) return TF_OK;
  *out = found->wire;
  if (!holds(search->reached, found))
    return hold(&search->reached, found) ? TF_OK : status_no_memory(status);
  stored_function_release(found);
  return TF_OK;
}

static TF_Code send_function(worker *to, stored_function *function, TF_Status *status) {
  item_list list = {0};
  Pb__QueueItem__RegisterFunction message = PB__QUEUE_ITEM__REGISTER_FUNCTION__INIT;
  message.function_def =
      (ProtobufCBinaryData){wire_length(function->wire), (uint8_t *)function->wire.at};
  Pb__QueueItem *item = items_add(&list);
  if (item) item->register_function = &message;
  TF_Code code = items_send(&list, to, (channel_request){0}, NULL, status);
  arena_destroy(&list.memory);
  if (code != TF_OK) return code;
  refcount_retain(&function->base.refs);
  return hold(&to->functions->table, function) ? TF_OK : status_no_memory(status);
}

static TF_Code check_and_send(worker *to, TFE_Context *context, attr_value function,
                              TF_Status *status) {
  function_search search = {.context = context};
  placer_options machine = {to->devices, to->device_count, .soft = context->soft_placement};
  TF_Code code = check_function(function, (function_source){find_function, &search},
                                cluster_registry(context, to), &machine, status);
  if (code != TF_OK)
    status_prefix(status, "function %s on %s: ", QUOTED(attr_bytes(function)), to->link.task_name);
  for (held_function *each = search.reached; each && code == TF_OK; each = each->hh.next)
    if (!holds(to->functions->table, each->function))
      code = send_function(to, each->function, status);
  release_all(&search.reached);
  return code;
}

static TF_Code prepare_locked(worker *to, TFE_Context *context, attr_value function,
                              TF_Status *status) {
  if (!to->functions && !(to->functions = mem_zeroed(1, sizeof *to->functions)))
    return status_no_memory(status);
  sent_functions *self = to->functions;
  STATUS_RETURN_IF_ERROR(withdraw_outdated(to, context, status));
  checked_call call = {function, cluster_registry(context, to)->serial, context->epoch};
  for (const checked_call *each = self->checked; each < self->checked + self->checked_count; each++)
    if (each->registry_serial == call.registry_serial &&
        each->context_epoch == call.context_epoch && attr_equal(each->function, function))
      return TF_OK;
  STATUS_RETURN_IF_ERROR(check_and_send(to, context, function, status));
  if (self->checked_count == MOST_CHECKED) forget_checks(self);
  attr_retain(function);
  self->checked[self->checked_count++] = call;
  return TF_OK;
}

static TF_Code prepare(worker *to, TFE_Context *context, attr_value function, TF_Status *status) {
  mutex_lock(&to->functions_lock);
  const sent_functions *sent = to->functions;
  if (sent && sent->removals != stored_function_removals(context) && has_removed_one(sent)) {
    /* Calls that are still queued need the functions as they were. */
    mutex_unlock(&to->functions_lock);
    context_wait(context, false, NULL);
    mutex_lock(&to->functions_lock);
  }
  TF_Code code = prepare_locked(to, context, function, status);
  mutex_unlock(&to->functions_lock);
  return code;
}

/* An attribute may also name an op, or nothing. */
static TF_Code prepare_if_function(worker *to, TFE_Context *context, attr_value value,
                                   TF_Status *status) {
  if (value.kind != ATTR_FUNC || !TFE_ContextHasFunction(context, attr_bytes(value))) return TF_OK;
  return prepare(to, context, value, status);
}

TF_Code functions_prepare(worker *to, const TFE_Op *op, TF_Status *status) {
  const attr_set *attrs = &op->builder.attrs;
  if (op->callee && !op->callee->is_op) {
    attr_value function;
    STATUS_RETURN_IF_ERROR(
        attr_make_func(&function, op->def->name, strlen(op->def->name), attrs, status));
    TF_Code code = prepare(to, op->context, function, status);
    attr_release(function);
    return code;
  }
  for (uint32_t i = 0; i < attrs->count; i++) {
    attr_value value = attrs->entries[i].value;
    STATUS_RETURN_IF_ERROR(prepare_if_function(to, op->context, value, status));
    for (size_t j = 0; value.kind == ATTR_LIST && j < attr_length(value); j++)
      STATUS_RETURN_IF_ERROR(prepare_if_function(to, op->context, attr_items(value)[j], status));
  }
  return TF_OK;
}
