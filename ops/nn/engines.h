/* What only the CPU does for neural networks. See ops/host.h.
 *
 * These work on the op's own inputs, and on its outputs, which are set. No tensor is empty. */
#ifndef OPYARD_OPS_NN_ENGINES_H
#define OPYARD_OPS_NN_ENGINES_H

#include "ops/host.h"
#include "ops/nn/window.h"

/* Given the gradient of a convolution's or a pooling's output, finds that of its images or of its
 * filter. `other` is the filter in the first case and the images in the second. A max pooling gives
 * its images, and an average pooling NULL. */
typedef void window_gradient_engine(TF_OpKernelContext *context, const window_attrs *attrs,
                                    const window_geometry *geometry, const TF_Tensor *other,
                                    const TF_Tensor *gradient);

/* Positions count from the start of the batch, or else from that of each image. */
typedef void max_pool_with_argmax_engine(TF_OpKernelContext *context,
                                         const window_geometry *geometry, bool counts_batch);

struct batch_norm_attrs;
typedef void batch_norm_gradient_engine(TF_OpKernelContext *context,
                                        const struct batch_norm_attrs *attrs, int64_t channels);

/* Local response normalization divides an element by (bias + alpha * s) ^ beta, where s is the sum
 * of the squares of the channels within `radius` of it. */
typedef struct lrn_attrs {
  int64_t radius;
  float bias, alpha, beta;
} lrn_attrs;

typedef void lrn_engine(TF_OpKernelContext *context, const lrn_attrs *attrs);

/* A multiply_engine for int16 and complex numbers. It takes the
 * conjugate of each operand that is marked. */
typedef void multiply_other_types_engine(TF_OpKernelContext *context, const struct product *first,
                                         const struct product_dim *batch, int rank,
                                         const bool conjugates[2]);

typedef struct nn_engines {
  multiply_other_types_engine *multiply_other_types;
  window_gradient_engine *images_gradient, *filter_gradient;
  max_pool_with_argmax_engine *max_pool_with_argmax;
  batch_norm_gradient_engine *batch_norm_gradient;
  lrn_engine *lrn, *lrn_gradient;
} nn_engines;

static inline const nn_engines *kernel_nn_engines(const TF_OpKernelContext *context) {
  return kernel_host_engines(context)->nn;
}

#endif
