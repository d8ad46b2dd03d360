/* Kernels that the CPU and the GPU share. They check the arguments, set the outputs and deal with
 * empty tensors, and then hand the elements to an engine of the device that they run on. */
#ifndef OPYARD_DEVICES_SHARED_KERNELS_H
#define OPYARD_DEVICES_SHARED_KERNELS_H

#include "devices/contraction.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/strided.h"
#include "devices/gpu/gpu.h"
#include "ops/batch_norm.h"
#include "ops/window.h"

extern const kernel_table batch_norm_kernels;
extern const kernel_table matmul_kernels;
extern const kernel_table window_kernels;

/* The GPU's leave out strings and handles, which stay in host memory. */
extern const kernel_table cpu_rearrange_kernels, gpu_rearrange_kernels;

static inline bool kernel_is_on_gpu(const TF_OpKernelContext *context) {
  return context->plan->outputs[0].memory != NULL;
}

/* Each device's part. The outputs are set, and the first is not empty. */

typedef void batch_norm_engine(TF_OpKernelContext *context, const batch_norm_attrs *attrs,
                               int64_t channels);
batch_norm_engine cpu_batch_norm, gpu_batch_norm;

/* Only the images of a max pooling may be empty. */
typedef void window_engine(TF_OpKernelContext *context, const window_attrs *attrs,
                           const window_geometry *geometry);
window_engine cpu_slide, gpu_slide;

void cpu_contract(contraction *self);
void gpu_contract(contraction *self);

#endif
