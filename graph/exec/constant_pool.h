/* The constants that the programs of one linker share, with what has been made from them.
 *
 * A session has a program for each set of feeds and fetches, and each folds its constants anew. The
 * pool sees to it that there is still only one copy of large weights, of their upload to a device,
 * and of their packed form. Any thread may use it. */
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

/* Initializes an unset tensor with the value of a host tensor in `memory`. */
TF_Code constant_pool_upload(constant_pool *self, device *memory, TF_Tensor *out,
                             const TF_Tensor *tensor, TF_Status *status);

/* Something that a device derives from a constant, such as a packed form. */
typedef struct derived_type {
  void *(*create)(const TF_Tensor *source); /* NULL if memory ran out */
  void (*destroy)(void *derived);
} derived_type;

/* The one object of this type for the bytes of `source` and for `use`, a number of the caller's. It
 * lasts as long as the pool, and so do those bytes. NULL if memory ran out. */
void *constant_pool_derive(constant_pool *self, const TF_Tensor *source, const derived_type *type,
                           uint64_t use);

#endif
