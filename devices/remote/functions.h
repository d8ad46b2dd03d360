/* The context's functions that a worker has been given. */
#ifndef OPYARD_DEVICES_REMOTE_FUNCTIONS_H
#define OPYARD_DEVICES_REMOTE_FUNCTIONS_H

#include "devices/remote/worker.h"
#include "runtime/eager/op.h"

/* For the function that the op is, or those that its attributes name: checks that every node can
 * run on the worker, and gives it those functions and all that they call, unless it has them.
 * Errors: those of a local call's placement, and of worker_enqueue. */
TF_Code functions_prepare(worker *to, const TFE_Op *op, TF_Status *status);

void functions_forget_sent(worker *self);

#endif
