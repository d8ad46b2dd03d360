#include "runtime/eager/thread_settings.h"

#include "core/thread.h"

/* There is one row for each address of a context. A deleted context's memory is reused for the
 * next, so the list stays short. */
typedef struct settings_row {
  TFE_Context *context;
  uint64_t serial;
  thread_choices choices;
} settings_row;

typedef struct thread_settings {
  thread_hook exit_hook;
  settings_row *rows;
  size_t count;
  size_t capacity;
} thread_settings;

static THREAD_LOCAL thread_settings *settings;

/* This is kept apart from `settings`, because the error may be that they could not be allocated. */
static THREAD_LOCAL struct {
  uint64_t context_serial; /* 0 if there is no error */
  TF_Code code;
  const char *message;
} kept;

static void keep_error(TFE_Context *context, TF_Code code, const char *message) {
  if (kept.context_serial == context->serial) return;
  kept.context_serial = context->serial;
  kept.code = code;
  kept.message = message;
  context->detours |= DETOUR_KEPT_ERROR;
}

TF_Code thread_settings_take_error(const TFE_Context *context, TF_Status *status) {
  if (kept.context_serial != context->serial) return TF_OK;
  kept.context_serial = 0;
  return status_set(status, kept.code, "%s, so the thread's setting is as it was", kept.message);
}

static void delete_settings(thread_hook *hook UNUSED) {
  thread_settings *ended = settings;
  settings = NULL;
  for (settings_row *row = ended->rows; row < ended->rows + ended->count; row++)
    context_drop_executor(row->context, row->serial, row->choices.chosen);
  mem_free(ended->rows);
  mem_free(ended);
}

/* It may be left from an earlier context at that address. */
static settings_row *row_at(const TFE_Context *context) {
  for (size_t i = 0; settings && i < settings->count; i++)
    if (settings->rows[i].context == context) return &settings->rows[i];
  return NULL;
}

static const settings_row *find_row(const TFE_Context *context) {
  const settings_row *row = row_at(context);
  return row && row->serial == context->serial ? row : NULL;
}

static settings_row *append_row(void) {
  if (!settings && !(settings = thread_state_new(sizeof *settings, delete_settings))) return NULL;
  settings_row *rows = mem_grow(settings->rows, settings->count, &settings->capacity, sizeof *rows);
  if (!rows) return NULL;
  settings->rows = rows;
  return &rows[settings->count++];
}

static settings_row *find_or_add_row(TFE_Context *context) {
  settings_row *row = row_at(context);
  if (row && row->serial == context->serial) return row;
  if (row || (row = append_row()))
    *row = (settings_row){
        .context = context, .serial = context->serial, .choices.policy = context->policy};
  return row;
}

void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context *ctx,
                                                    TFE_ContextDevicePlacementPolicy policy) {
  if (!ctx) return;
  if (placer_check_policy(policy, NULL) != TF_OK) {
    keep_error(ctx, TF_INVALID_ARGUMENT,
               "TFE_ContextSetThreadLocalDevicePlacementPolicy was given an unknown policy");
    return;
  }
  settings_row *row = find_or_add_row(ctx);
  if (row)
    row->choices.policy = policy;
  else
    keep_error(ctx, TF_RESOURCE_EXHAUSTED,
               "TFE_ContextSetThreadLocalDevicePlacementPolicy ran out of memory");
}

TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context *ctx) {
  if (!ctx) return TFE_DEVICE_PLACEMENT_SILENT;
  const settings_row *row = find_row(ctx);
  return row ? row->choices.policy : ctx->policy;
}

executor *thread_settings_executor(TFE_Context *context) {
  const settings_row *row = find_row(context);
  /* A kernel that queued an op behind itself could never read the result. */
  if (row && row->choices.has_chosen)
    return row->choices.chosen == executor_of_this_thread ? NULL : row->choices.chosen;
  return executor_of_this_thread ? NULL : context->own_executor;
}

void TFE_ContextSetExecutorForThread(TFE_Context *ctx, TFE_Executor *wrapper) {
  if (!ctx) return;
  executor *chosen = wrapper ? wrapper->queue : ctx->own_executor;
  settings_row *row = find_or_add_row(ctx);
  if (!row || !context_hold_executor(ctx, chosen)) {
    keep_error(ctx, TF_RESOURCE_EXHAUSTED, "TFE_ContextSetExecutorForThread ran out of memory");
    return;
  }
  executor *previous = row->choices.chosen;
  row->choices.chosen = chosen;
  row->choices.has_chosen = true;
  context_drop_executor(ctx, row->serial, previous);
}

TFE_Executor *TFE_ContextGetExecutorForThread(TFE_Context *ctx) {
  return ctx ? executor_wrap(executor_retain(thread_settings_executor(ctx)), false) : NULL;
}

TF_Code thread_settings_suspend(TFE_Context *context, TFE_ContextDevicePlacementPolicy policy,
                                thread_choices *out_saved, TF_Status *status) {
  settings_row *row = find_or_add_row(context);
  if (!row) return status_no_memory(status);
  *out_saved = row->choices;
  row->choices = (thread_choices){.policy = policy, .has_chosen = true};
  return TF_OK;
}

void thread_settings_restore(TFE_Context *context, thread_choices saved) {
  settings_row *row = row_at(context);
  executor *chosen_meanwhile = row->choices.chosen;
  row->choices = saved;
  context_drop_executor(context, context->serial, chosen_meanwhile);
}
