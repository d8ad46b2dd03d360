/* The CPU's convolutions. Padding counts as zeros, so it gives NaN under a weight that is not
 * finite. Each function fails the op if memory runs out, and `after` may be NULL. */
#ifndef OPYARD_DEVICES_CPU_NN_CONVOLUTION_H
#define OPYARD_DEVICES_CPU_NN_CONVOLUTION_H

#include "devices/cpu/linalg/product.h"
#include "devices/cpu/nn/window.h"

void convolution_run(TF_OpKernelContext *context, const window_job *job, const epilogue *after);

/* Makes `out` the matrix of patches, with a member for each group. Returns false if that is not
 * needed: under a window of one pixel, the images are their own patches. */
bool convolution_find_patches(const window_job *job, matrix_source *out);

/* The product that gives the first group's results from those patches, or from the images. */
product convolution_product(const window_job *job);

/* transposed.c: what convolution_run does for a job that is transposed. */
void transposed_run(TF_OpKernelContext *context, const window_job *whole, const epilogue *after);
/* The bytes of that job's filter as a packed tensor. NULL if memory ran out. */
storage *transposed_pack(const plan *reader, const TF_Tensor *filter);

/* filter_gradient.c: the job's `filter` is the gradient of the convolution's output, and its
 * `output` gets that of the filter. */
void filter_gradient_run(TF_OpKernelContext *context, const window_job *job);

#endif
