/* The CPU's engine for matrix products, in float, double, int32 and int64. Integers wrap. */
#ifndef OPYARD_DEVICES_CPU_LINALG_PRODUCT_H
#define OPYARD_DEVICES_CPU_LINALG_PRODUCT_H

#include "ops/linalg/product.h"
#include "runtime/kernel_api/kernel.h"

/* Does `first`, and the others of a batch that has `rank` dimensions, the innermost first. */
void product_run(const TF_OpKernelContext *context, const product *first, const product_dim *batch,
                 int rank);

/* With our own loops, on the calling thread, so that a threads_body can use it. */
void product_run_alone(const product *self);

static inline int64_t product_multiply_adds(matmul_sizes sizes) {
  return sizes.rows * sizes.depth * sizes.columns;
}

#endif
