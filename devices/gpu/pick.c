/* The engines that take elements that no strides describe. */
#include "devices/gpu/gpu.h"
#include "ops/array/gather.h"

GPU_FUNCTION(move, gather_words);
GPU_FUNCTION(move, select_words);
GPU_FUNCTION(move, keep_band_words);

void gpu_gather(TF_OpKernelContext *context, TF_Tensor *output, const TF_Tensor *params,
                const TF_Tensor *indices, const gather_view *view) {
  void *to = tensor_data(output), *from = tensor_data(params);
  int64_t per_word = gpu_elements_per_word(params->dtype, view->run, to, from);
  gpu_gather_args args = {.count = output->count / per_word,
                          .size = per_word * (int64_t)dtype_size(params->dtype),
                          .index_dtype = indices->dtype,
                          .choices = view->choices,
                          .run = gpu_divisor_of(view->run / per_word),
                          .picks = gpu_divisor_of(view->picks),
                          .tables_per_batch = gpu_divisor_of(view->tables_per_batch)};
  void *faults =
      gpu_check_begin(context, (gpu_complaint){.index_limit = view->choices}, &args.check);
  if (!faults) return;
  gpu_run(context, &gather_words, DTYPE_NONE,
          GPU_LAUNCH(gpu_items(args.count), args, to, from, tensor_data(indices), faults));
  gpu_check_end(context, output);
}

void gpu_select(TF_OpKernelContext *context, const shape shapes[3], shape result) {
  const TF_Tensor *output = kernel_forward_or_allocate_output(context, 0, result, 3);
  if (!output || output->count == 0) return;

  TF_Tensor *const *given = context->inputs;
  gpu_route route;
  gpu_route_broadcast(&route, shapes, 3, result);
  gpu_move_args args = {.size = (gpu_index)dtype_size(output->dtype)};
  gpu_run_route(context, &select_words, DTYPE_NONE, &route, &args.walk, GPU_GROUP_SIZE,
                GPU_LAUNCH(1, args, tensor_data(output), tensor_data(given[0]),
                           tensor_data(given[1]), tensor_data(given[2])));
}

void gpu_keep_band(TF_OpKernelContext *context, TF_Tensor *output, const TF_Tensor *input,
                   band_widths widths) {
  shape dims = tensor_shape(input);
  gpu_band_args args = {.count = output->count,
                        .size = (gpu_index)dtype_size(output->dtype),
                        .lower = widths.lower,
                        .upper = widths.upper,
                        .rows = gpu_divisor_of(rule_dim(dims, -2)),
                        .columns = gpu_divisor_of(rule_dim(dims, -1))};
  gpu_run(context, &keep_band_words, DTYPE_NONE,
          GPU_LAUNCH(gpu_items(args.count), args, tensor_data(output), tensor_data(input)));
}
