/* The CPU's host engines for neural networks. */
#ifndef OPYARD_DEVICES_CPU_NN_ENGINES_H
#define OPYARD_DEVICES_CPU_NN_ENGINES_H

#include "devices/cpu/nn/window.h"
#include "ops/nn/engines.h"

extern const nn_engines cpu_nn_engines;

multiply_other_types_engine cpu_multiply_other_types;
max_pool_with_argmax_engine cpu_max_pool_with_argmax;
batch_norm_gradient_engine cpu_batch_norm_gradient;
lrn_engine cpu_lrn, cpu_lrn_gradient;

/* The job's output gets the gradient of its images, which only a max pooling reads. */
void pooling_gradient_run(TF_OpKernelContext *context, const window_job *job, const void *gradient);

#endif
