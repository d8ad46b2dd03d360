/* A subkernel is a built-in kernel that another one runs as part of its own work, as
 * AssignAddVariableOp runs AddV2. Arithmetic is then written once for each device. Kernels that
 * users register for the same op play no part. */
#ifndef OPYARD_RUNTIME_PLAN_SUBKERNEL_H
#define OPYARD_RUNTIME_PLAN_SUBKERNEL_H

#include "runtime/kernel_api/kernel.h"

/* Plans the op `name`, which takes two tensors of type T and gives one, for the kernel `outer`.
 * TF_UNIMPLEMENTED if the device has no built-in kernel for it. End it with plan_destroy. */
TF_Code subkernel_init(plan *self, const plan *outer, const char *name, TF_DataType dtype,
                       device *where, TF_Status *status);

/* Initializes `out`, perhaps with the bytes of `x` if nothing else refers to them. */
TF_Code subkernel_run(const plan *self, TF_Tensor *x, TF_Tensor *y, TF_Tensor *out,
                      TF_Status *status);

#endif
