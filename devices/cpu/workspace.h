/* Computing 16-bit floats as floats, in a kernel's workspace. A function here that fails gives
 * NULL, and fails the op. */
#ifndef OPYARD_DEVICES_CPU_WORKSPACE_H
#define OPYARD_DEVICES_CPU_WORKSPACE_H

#include "devices/cpu/half.h"
#include "ops/workspace.h"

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
