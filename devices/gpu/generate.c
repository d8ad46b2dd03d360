/* The engines that make a tensor from a few values. */
#include "devices/gpu/gpu.h"

GPU_FUNCTION(elementwise, count_up);
GPU_FUNCTION(move, mark_hot_words);

void gpu_range(TF_OpKernelContext *context, TF_Tensor *output, const void *start,
               const void *delta) {
  gpu_range_args args = {output->count, output->dtype, gpu_bits_of(output->dtype, start),
                         gpu_bits_of(output->dtype, delta)};
  gpu_run(context, &count_up, output->dtype,
          GPU_LAUNCH(gpu_items(output->count), args, tensor_data(output)));
}

void gpu_one_hot(TF_OpKernelContext *context, TF_Tensor *output, int axis, const TF_Tensor *indices,
                 const void *on, const void *off) {
  axis_view view = axis_view_of(tensor_shape(output), axis);
  gpu_one_hot_args args = {output->count, (gpu_index)dtype_size(output->dtype), indices->dtype,
                           gpu_divisor_of(view.length), gpu_divisor_of(view.inner)};
  gpu_run(context, &mark_hot_words, DTYPE_NONE,
          GPU_LAUNCH(gpu_items(args.count), args, tensor_data(output), tensor_data(indices),
                     (void *)on, (void *)off));
}
