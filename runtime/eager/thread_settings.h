/* What a thread has chosen for itself in a context: a copy policy, and an executor. */
#ifndef OPYARD_RUNTIME_EAGER_THREAD_SETTINGS_H
#define OPYARD_RUNTIME_EAGER_THREAD_SETTINGS_H

#include "runtime/eager/context.h"

/* Where the calling thread's ops go; NULL if they run at once. Borrowed from the context. */
executor *thread_settings_executor(TFE_Context *context);

typedef struct thread_choices {
  TFE_ContextDevicePlacementPolicy policy;
  executor *chosen;
  bool has_chosen; /* and if `chosen` is not NULL, the context holds it for this thread */
} thread_choices;

/* Makes the calling thread's ops run at once, under `policy`, until it restores `*out_saved`.
 * Unlike choosing the earlier executor again, that cannot fail. */
TF_Code thread_settings_suspend(TFE_Context *context, TFE_ContextDevicePlacementPolicy policy,
                                thread_choices *out_saved, TF_Status *status);
void thread_settings_restore(TFE_Context *context, thread_choices saved);

/* The setters have no status. This gives, once, the error of one that this thread has called. */
TF_Code thread_settings_take_error(const TFE_Context *context, TF_Status *status);

#endif
