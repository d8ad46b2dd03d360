/* The temporary memory of one run of a kernel, and computing 16-bit floats as floats in it.
 * A function here that fails gives NULL, and fails the op.
 *
 * A kernel takes it on the thread that called the kernel, and never in a loop that threads share:
 * only that thread draws from a plan's scratch buffer. */
#ifndef OPYARD_DEVICES_CPU_WORKSPACE_H
#define OPYARD_DEVICES_CPU_WORKSPACE_H

#include "devices/cpu/half.h"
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
void workspace_release(workspace *self);

/* The type in which elements of `dtype` are computed. */
static inline TF_DataType workspace_dtype(TF_DataType dtype) {
  return dtype_is_half(dtype) ? TF_FLOAT : dtype;
}

/* The elements of `input` in that type: its own, or a copy. */
const void *workspace_read(workspace *self, const TF_Tensor *input);
/* Where to compute the elements of `output`. workspace_write then puts them into it. */
void *workspace_result(workspace *self, TF_Tensor *output);
void workspace_write(const workspace *self, const void *result, TF_Tensor *output);

#endif
