/* Indices of several coordinates, as GatherNd and the ScatterNd ops take them.
 *
 * The last dimension of such a tensor is its depth. Each run of that many coordinates names a slice
 * of another tensor, which is then seen as a list of these slices: its rows. */
#ifndef OPYARD_OPS_SCATTER_ND_H
#define OPYARD_OPS_SCATTER_ND_H

#include "ops/scatter/scatter.h"

typedef struct nd_attrs {
  scatter_op op;
  bool ignores_bad_indices;
} nd_attrs;

/* A `create` whose state is an nd_attrs. The row's `data`, if it has any, is the scatter_op. */
void *nd_create(TF_OpKernelConstruction *construction);

#define ND_CODE(function, ...) \
  .code = {.create = nd_create, .compute = (function), .destroy = mem_free, __VA_ARGS__}

/* Reads bad_indices_policy. */
TF_Code nd_read_policy(const attr_set *attrs, bool *out_ignores, TF_Status *status);

/* The shape of all the slices that `indices` names in `whole`. */
TF_Code nd_slices_rule(shape whole, shape indices, shape_buffer *out, TF_Status *status);

/* Initializes `out` as a vector of the `count` rows that `indices` names. `leading` is the
 * dimensions that they index, of a tensor that is not empty. A bad index fails or, if those are
 * ignored, gives a row out of range. The vector may share the bytes of `indices`. */
TF_Code nd_find_rows(const TF_Tensor *indices, int64_t count, shape leading, bool ignores,
                     TF_Tensor *out, TF_Status *status);

/* The whole of a kernel that gathers into output 0. `indices` is in host memory. */
void nd_gather_to_output(TF_OpKernelContext *context, const TF_Tensor *params,
                         const TF_Tensor *indices, bool ignores);

/* A vector of indices is a list of rows here, as if its depth were 1. */
TF_Code nd_scatter_rule(shape target, shape indices, shape updates, TF_Status *status);

/* Checks the arguments, and only then changes `target`. Returns whether it could. */
bool nd_scatter(TF_OpKernelContext *context, const nd_attrs *attrs, const TF_Tensor *target,
                const TF_Tensor *indices, const TF_Tensor *updates);

#endif
