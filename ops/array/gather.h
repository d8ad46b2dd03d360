/* Taking slices of a tensor by their indices. */
#ifndef OPYARD_OPS_ARRAY_GATHER_H
#define OPYARD_OPS_ARRAY_GATHER_H

#include "attrs/rules.h"
#include "tensorflow/c/kernels.h"

/* Neither is negative. */
typedef struct gather_axes {
  int batch_dims, axis;
} gather_axes;

TF_Code gather_rule(shape params, shape indices, rule_int axis, int64_t batch_dims,
                    shape_buffer *out, gather_axes *axes, TF_Status *status);

/* The whole of a kernel that gathers into output 0. Its row must say that it `uses` GatherV2. */
void gather_to_output(TF_OpKernelContext *context, const TF_Tensor *params,
                      const TF_Tensor *indices, int64_t axis, int64_t batch_dims);

/* params is [tables, choices, run], and the output [tables, picks, run]. The tables of one batch
 * share their `picks` indices. */
typedef struct gather_view {
  int64_t tables, tables_per_batch, choices, picks, run;
} gather_view;

/* For a kernel whose output is not empty. */
static inline gather_view gather_view_of(shape params, shape indices, gather_axes axes) {
  return (gather_view){rule_span(params, 0, axes.axis),
                       rule_span(params, axes.batch_dims, axes.axis), params.dims[axes.axis],
                       rule_span(indices, axes.batch_dims, indices.rank),
                       rule_span(params, axes.axis + 1, params.rank)};
}

#endif
