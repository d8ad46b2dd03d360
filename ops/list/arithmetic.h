/* ZerosLike and AddN of scalar variants that hold lists, which the gradients of loops need. */
#ifndef OPYARD_OPS_LIST_ARITHMETIC_H
#define OPYARD_OPS_LIST_ARITHMETIC_H

#include "ops/family.h"

void list_compute_zeros_like(void *state, TF_OpKernelContext *context);
void list_compute_add_n(void *state, TF_OpKernelContext *context);

/* The start of a KERNEL with one of those. */
#define FOR_LISTS .devices = ON_CPU, TYPES("T", DTYPE_BIT(TF_VARIANT))

#endif
