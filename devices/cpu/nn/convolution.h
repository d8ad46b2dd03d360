/* The CPU's convolutions. Padding counts as zeros, so it gives NaN under a weight that is not
 * finite. Each function fails the op if memory runs out, and `after` may be NULL. */
#ifndef OPYARD_DEVICES_CPU_NN_CONVOLUTION_H
#define OPYARD_DEVICES_CPU_NN_CONVOLUTION_H

#include "devices/cpu/linalg/product.h"
#include "devices/cpu/nn/window.h"

void convolution_run(TF_OpKernelContext *context, const window_job *job, const epilogue *after);

/* depthwise.c: a faster way for most convolutions that have a group for each channel. */
bool depthwise_suits(const window_job *job);
void depthwise_run(TF_OpKernelContext *context, const window_job *window, const epilogue *after);

#endif
