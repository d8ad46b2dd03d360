/* The constants that the programs of one linker share.
 *
 * A session has a program for each set of feeds and fetches, and each folds its constants anew. The
 * pool sees to it that there is still only one copy of large weights, and of their upload to a
 * device. Any thread may use it. */
#ifndef OPYARD_GRAPH_EXEC_CONSTANT_POOL_H
#define OPYARD_GRAPH_EXEC_CONSTANT_POOL_H

#include <pthread.h>

#include "runtime/device/device.h"

typedef struct constant_pool {
  pthread_mutex_t lock;
  struct pooled *table;
} constant_pool;

#define CONSTANT_POOL_INIT \
  { .lock = PTHREAD_MUTEX_INITIALIZER }

void constant_pool_destroy(constant_pool *self);

/* Makes a large host tensor use the pool's copy of its bytes, which may be its own. */
TF_Code constant_pool_share(constant_pool *self, TF_Tensor *tensor, TF_Status *status);
/* Whether the tensor's bytes are the pool's copy. */
bool constant_pool_holds(constant_pool *self, const TF_Tensor *tensor);
/* Lets go of the tensor's bytes, if they are the pool's copy, so that they end with their last
 * holder. */
void constant_pool_forget(constant_pool *self, const TF_Tensor *tensor);

/* Initializes an unset tensor with the value of a host tensor in `memory`. */
TF_Code constant_pool_upload(constant_pool *self, device *memory, TF_Tensor *out,
                             const TF_Tensor *tensor, TF_Status *status);

#endif
