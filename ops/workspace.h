/* The temporary host memory of one run of a kernel. In a plan it lies in the scratch buffer, which
 * memory from mem_alloc does not. A function here that fails gives NULL, and fails the op.
 *
 * A kernel takes it on the thread that called the kernel, and never in a loop that threads share:
 * such a loop gets its memory from kernel_parallel_for_with_scratch (ops/host.h). A plan learns how
 * much is needed from a run on zeros, so the amount should follow from the shapes alone. */
#ifndef OPYARD_OPS_WORKSPACE_H
#define OPYARD_OPS_WORKSPACE_H

#include "runtime/kernel_api/kernel.h"

enum { WORKSPACE_MAX_BLOCKS = 10 };

/* Starts as `{.context = context}`, and ends with workspace_release. */
typedef struct workspace {
  TF_OpKernelContext *context;
  int count;
  storage *blocks[WORKSPACE_MAX_BLOCKS];
} workspace;

/* Aligned room for `count` items of `size` bytes. */
void *workspace_take(workspace *self, int64_t count, size_t size);
void *workspace_zeroed(workspace *self, int64_t count, size_t size);
void workspace_release(workspace *self);

#endif
