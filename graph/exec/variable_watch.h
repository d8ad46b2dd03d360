/* A session's programs treat the variables that they only read as constants. The watch remembers
 * which values those were, and finds before each run whether they still hold. If one has been
 * assigned, the programs are outdated, and the session prepares new ones under a new watch.
 *
 * A variable that has just changed is likely to change again, as in training, so the new programs
 * read it as a variable. Once such variables have been left alone for some runs, the programs are
 * outdated once more, to take them as constants. Any thread may use a watch. */
#ifndef OPYARD_GRAPH_EXEC_VARIABLE_WATCH_H
#define OPYARD_GRAPH_EXEC_VARIABLE_WATCH_H

#include <pthread.h>

#include "core/tensor.h"

typedef struct variable_watch {
  pthread_mutex_t lock;
  struct watched_variable *table;
  size_t changing_count;
  uint64_t runs, quiet_runs; /* in all, and since a variable last changed */
  uint64_t patience;         /* the quiet runs after which changing variables count as settled */
} variable_watch;

/* Carries over from `earlier`, which may be NULL, which variables are changing. Destroy `self`
 * whatever the outcome. */
TF_Code variable_watch_init(variable_watch *self, variable_watch *earlier, TF_Status *status);
void variable_watch_destroy(variable_watch *self);

/* Counts a run. False if the programs are outdated. */
bool variable_watch_begin_run(variable_watch *self);

/* A variable that programs take for a constant, and that has been assigned since; or NULL. It
 * counts no run, and takes no lock unless a program `may_be_compiled` under the watch meanwhile. */
const struct variable *variable_watch_find_change(variable_watch *self, bool may_be_compiled);

/* Initializes an unset tensor with the value that programs may assume for the variable behind a
 * handle, for as long as the watch lasts. Leaves it unset if that is changing, or has no value. */
TF_Code variable_watch_freeze(variable_watch *self, const TF_Tensor *handle, TF_Tensor *out,
                              TF_Status *status);

/* As variable_trade_bytes, for the references that the watch has. */
size_t variable_watch_trade_bytes(variable_watch *self, const storage *original, storage *packed);

#endif
