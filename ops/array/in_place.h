/* For the ops whose output is their first input with some of its elements replaced. */
#ifndef OPYARD_OPS_ARRAY_IN_PLACE_H
#define OPYARD_OPS_ARRAY_IN_PLACE_H

#include "ops/family.h"

/* Sets output 0 to the value of input 0, in bytes that the kernel may write to. They are the
 * input's own if no one will read that again. NULL if it fails the op. */
static inline TF_Tensor *output_to_update(TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  bool may_reuse = !dtype_is_boxed(input->dtype);
  for (int i = 1; i < context->plan->input_count; i++)
    may_reuse &= context->inputs[i]->storage != input->storage;
  TF_Tensor *output = kernel_forward_or_allocate_output(context, 0, tensor_shape(input), may_reuse);
  if (!output || output->count == 0 || output->storage == input->storage) return output;
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, output->count, 1, 1);
  bool copied = kernel_engines(context)->copy(context, output->dtype, tensor_data(output),
                                              tensor_data(input), &map);
  return copied ? output : NULL;
}

#endif
