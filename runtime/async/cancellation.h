/* TFE_CancellationManager is counted, so that a queued op can keep one that its user has deleted.
 */
#ifndef OPYARD_RUNTIME_ASYNC_CANCELLATION_H
#define OPYARD_RUNTIME_ASYNC_CANCELLATION_H

#include "tensorflow/c/eager/c_api_experimental.h"

/* Both accept NULL. */
TFE_CancellationManager *cancellation_retain(TFE_CancellationManager *manager);
void cancellation_release(TFE_CancellationManager *manager);

/* Whether the manager, which may be NULL, is cancelling or cancelled. */
bool cancellation_has_begun(TFE_CancellationManager *manager);

#endif
