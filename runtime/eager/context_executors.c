/* The executors that a context keeps for its threads. */
#include <utlist.h>

#include "core/lock.h"
#include "runtime/async/backlog.h"
#include "runtime/eager/context.h"

typedef struct held_executor {
  executor *queue;
  uint64_t number; /* rises along the list */
  struct held_executor *next;
} held_executor;

bool context_hold_executor(TFE_Context *context, executor *chosen) {
  static _Atomic uint64_t last_number;
  if (!chosen) return true;
  held_executor *held = mem_alloc(sizeof *held);
  if (!held) return false;
  mutex_lock(&context->lock);
  *held = (held_executor){.queue = executor_retain(chosen), .number = ++last_number};
  LL_APPEND(context->held, held);
  context->detours |= DETOUR_EXECUTORS;
  mutex_unlock(&context->lock);
  return true;
}

static void let_go(held_executor *held) {
  executor_release(held->queue);
  mem_free(held);
}

void context_drop_executor(TFE_Context *context, uint64_t serial, executor *chosen) {
  if (!chosen) return;
  held_executor *last = NULL;
  mutex_lock(&context->lock);
  for (held_executor *held = context->held; held && context->serial == serial; held = held->next)
    if (held->queue == chosen) last = held;
  if (last) {
    LL_DELETE(context->held, last);
    backlog_add(context->settings.resources, chosen);
  }
  mutex_unlock(&context->lock);
  if (last) let_go(last);
}

/* A new reference to the first executor after `*number`. The list can change between calls. */
static executor *next_held(TFE_Context *context, uint64_t *number) {
  mutex_lock(&context->lock);
  held_executor *held = context->held;
  while (held && held->number <= *number) held = held->next;
  executor *queue = held ? executor_retain(held->queue) : NULL;
  if (held) *number = held->number;
  mutex_unlock(&context->lock);
  return queue;
}

TF_Code context_wait(TFE_Context *context, bool clear_errors, TF_Status *status) {
  TF_Code first = TF_OK;
  uint64_t number = 0;
  executor *queue = executor_retain(context->own_executor);
  do {
    TF_Code code = executor_wait(queue, first == TF_OK ? status : NULL);
    if (code != TF_OK && clear_errors) executor_clear_error(queue);
    if (first == TF_OK) first = code;
    executor_release(queue);
  } while ((queue = next_held(context, &number)));
  return first;
}

void context_complete_backlog(TFE_Context *context) {
  backlog_add(context->settings.resources, context->own_executor);
  mutex_lock(&context->lock);
  for (const held_executor *held = context->held; held; held = held->next)
    backlog_add(context->settings.resources, held->queue);
  mutex_unlock(&context->lock);
}

void context_end_executors(TFE_Context *context) {
  mutex_lock(&context->lock);
  held_executor *held = context->held;
  context->held = NULL;
  mutex_unlock(&context->lock);
  for (held_executor *next; held; held = next) {
    next = held->next;
    let_go(held);
  }
  executor_release(context->own_executor);
  context->own_executor = NULL;
}

void TFE_ContextAsyncWait(TFE_Context *ctx, TF_Status *status) {
  if (status_require(ctx, "the context", status)) context_wait(ctx, true, status);
}
