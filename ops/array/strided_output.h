/* What the ops share whose output is a strided copy of their first input. */
#ifndef OPYARD_OPS_ARRAY_STRIDED_OUTPUT_H
#define OPYARD_OPS_ARRAY_STRIDED_OUTPUT_H

#include "ops/family.h"

/* An empty result needs no map, so this sets it at once. */
static inline bool output_if_empty(TF_OpKernelContext *context, shape result) {
  int64_t count;
  if (shape_count(result, &count, &context->status) != TF_OK) return true;
  if (count == 0) kernel_allocate_output(context, 0, result);
  return count == 0;
}

/* The output shares the input's bytes if the map leaves them in order. */
static inline void output_mapped(TF_OpKernelContext *context, shape result,
                                 const strided_map *map) {
  const TF_Tensor *input = context->inputs[0];
  if (strided_map_keeps_order(map, input->count)) {
    kernel_view_output(context, 0, input, result);
    return;
  }
  TF_Tensor *output = kernel_allocate_output(context, 0, result);
  if (output)
    kernel_engines(context)->copy(context, output->dtype, tensor_data(output), tensor_data(input),
                                  map);
}

/* Gives `out` the rank that the input and an argument with `length` entries agree on. */
static inline TF_Code agree_on_rank(shape input, int64_t length, const char *what,
                                    shape_buffer *out, TF_Status *status) {
  if (!rule_merge_dim(&length, input.rank))
    return status_invalid(status, "%s has %lld entries, but needs one for each dimension of %s",
                          what, (long long)length, SHAPE_STRING(input));
  return shape_buffer_set_rank(out, length, status);
}

#endif
