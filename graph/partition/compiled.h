/* A compiled partition is the kernel that a delegate has made of one, or else the reason why it
 * made none. A context has one for each partition, however many of its programs have that: so a
 * session compiles nothing again for other fetches, and threads that prepare one function at once
 * compile it once. It lasts while some program holds it. */
#ifndef OPYARD_GRAPH_PARTITION_COMPILED_H
#define OPYARD_GRAPH_PARTITION_COMPILED_H

#include "graph/partition/delegate.h"

typedef struct compiled_partition {
  op_def def; /* first, since the kernel's functions find the rest by it */
  partition *partition;
  kernel_def *kernel; /* NULL, and `plan` is unset, if there is none */
  plan plan;
  void (*compute)(void *state, TF_OpKernelContext *context); /* what `plan` had at first */

  opyard_delegate *delegate;
  uint64_t context_serial;
  size_t holders; /* under the table's lock, as is `hh` */
  text key;
  UT_hash_handle hh;
} compiled_partition;

/* Finds or compiles it, and gives a reference; NULL if the delegate has been deleted.
 * Errors: TF_RESOURCE_EXHAUSTED. The delegate's own become the partition's `failure`. */
TF_Code compiled_partition_get(opyard_delegate *delegate, partition *part, TFE_Context *context,
                               device *where, compiled_partition **out, TF_Status *status);
/* Runs a user's functions, so no lock may be held. */
void compiled_partition_release(compiled_partition *self);

/* op.c. Gives one that has its named partition a `def`, which is to be destroyed whatever the
 * outcome. */
TF_Code compiled_partition_define(compiled_partition *self, TF_Status *status);
/* Creates `plan` from a builder, which it deletes. */
TF_Code compiled_partition_create_kernel(compiled_partition *self, TF_KernelBuilder *builder,
                                         const TFE_Context *context, device *where,
                                         TF_Status *status);

#endif
