/* The kernels that Add, Equal and NotEqual have for strings. Their `data` is an elementwise_op. */
#ifndef OPYARD_OPS_ELEMENTWISE_STRINGS_H
#define OPYARD_OPS_ELEMENTWISE_STRINGS_H

#include "runtime/kernel_api/kernel.h"

void map_join_strings(void *state, TF_OpKernelContext *context);
void map_compare_strings(void *state, TF_OpKernelContext *context);

#endif
