/* Other tasks' devices, as far as the runtime needs to know them. devices/remote provides the rest.
 *
 * A tensor on one is ready like any other, with a shape, but only its driver's `fetch` can read it.
 * They are not in a context's device_set, so nothing is placed on them unless it asks to be. */
#ifndef OPYARD_RUNTIME_EAGER_REMOTE_H
#define OPYARD_RUNTIME_EAGER_REMOTE_H

#include "runtime/async/task.h"

typedef struct remote_cluster {
  const struct remote_methods *methods;
} remote_cluster;

/* What a task does on a worker, in place of a kernel or a copy. */
typedef struct remote_work {
  const struct remote_methods *methods;
  interned task_name; /* an executor has a lane for each */
} remote_work;

typedef struct remote_methods {
  /* These two set `*out_taken` to false, and do nothing, if the device is a local one. They
   * translate a name that the server definition gives to the local task. */
  TF_Code (*execute)(TFE_Op *op, TFE_TensorHandle **retvals, int *num_retvals, bool *out_taken,
                     TF_Status *status);
  TF_Code (*copy)(TFE_Context *context, TFE_TensorHandle *source, const char **name,
                  TFE_TensorHandle **out, bool *out_taken, TF_Status *status);
  TF_DeviceList *(*list_devices)(TFE_Context *context, TF_Status *status);
  /* A new reference to an op that only a task's target has, or NULL. */
  struct callee *(*find_op)(remote_cluster *self, const char *name);
  void (*delete_cluster)(remote_cluster *self);

  /* Runs one or more tasks from the start of a list, and returns how many succeeded. If the next
   * one failed, `*out_error` is a new reference to its error, and else NULL. */
  int (*run)(task *first, shared_error **out_error);
  void (*delete_work)(remote_work *self);
} remote_methods;

#endif
