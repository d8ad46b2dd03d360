/* The kernel of calls, branches and loops, for any type of device. One that is executed eagerly is
 * a program of one step. Inside a program, the kernel only says where such a node can go. */
#ifndef OPYARD_GRAPH_EXEC_CONTROL_KERNEL_H
#define OPYARD_GRAPH_EXEC_CONTROL_KERNEL_H

#include "registry/kernel_def.h"

void *control_kernel_create(TF_OpKernelConstruction *construction);
void control_kernel_compute(void *state, TF_OpKernelContext *context);
void control_kernel_destroy(void *state);

/* A scalar is true unless it is zero or an empty string, and another tensor unless it is empty.
 * Errors: TF_INVALID_ARGUMENT for a scalar of any other type. */
TF_Code control_read_condition(const TF_Tensor *condition, bool *out, TF_Status *status);

#endif
