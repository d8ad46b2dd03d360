/* A built-in kernel that another one runs as a step of its own work, so that arithmetic is written
 * once for each device. Users' kernels for the same op play no part. */
#ifndef OPYARD_RUNTIME_PLAN_STEP_H
#define OPYARD_RUNTIME_PLAN_STEP_H

#include "runtime/kernel_api/kernel.h"

/* Plans the op `name`, which takes two tensors of type T and gives one, for the kernel `outer`.
 * TF_UNIMPLEMENTED if the device has no built-in kernel for it. End it with plan_destroy. */
TF_Code step_init(plan *self, const plan *outer, const char *name, TF_DataType dtype, device *where,
                  TF_Status *status);

/* Initializes `out`, perhaps with the bytes of `x` if nothing else refers to them. */
TF_Code step_run(const plan *self, TF_Tensor *x, TF_Tensor *y, TF_Tensor *out, TF_Status *status);

#endif
