/* The rules of the ops that work along axes: reductions, scans and selections. See rules.h. */
#ifndef OPYARD_OPS_REDUCTION_H
#define OPYARD_OPS_REDUCTION_H

#include "attrs/rules.h"
#include "ops/broadcast.h"

/* Sum and its kin. `is_reduced` is set for each axis of the input, if they and the axes are known.
 */
TF_Code reduce_rule(const rule_inputs *inputs, bool keep_dims, shape_buffer *out,
                    bool is_reduced[SHAPE_MAX_RANK], TF_Status *status);

/* A tensor seen as [outer, length, inner] about one axis. */
typedef struct axis_view {
  int64_t outer, length, inner;
} axis_view;

/* For the shape of a tensor that is not empty. */
static inline axis_view axis_view_of(shape whole, int axis) {
  return (axis_view){rule_span(whole, 0, axis), whole.dims[axis],
                     rule_span(whole, axis + 1, whole.rank)};
}

/* ArgMax and ArgMin. `axis` is set if the input's rank and the axis are known. */
TF_Code arg_extreme_rule(const rule_inputs *inputs, shape_buffer *out, int *axis,
                         TF_Status *status);

/* For a kernel: checks that `index_type` can number an axis of this length. */
TF_Code index_type_rule(TF_DataType index_type, int64_t length, TF_Status *status);

/* The shape of both of TopKV2's outputs. */
TF_Code top_k_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);

/* Cumsum's axis, for a kernel. */
TF_Code scan_rule(const rule_inputs *inputs, int *axis, TF_Status *status);

TF_Code softmax_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);

/* An input's dimensions, with those of size 1 left out and like neighbours merged. A kernel reduces
 * one of them at a time. */
typedef struct merged_axes {
  int rank;
  int64_t sizes[BROADCAST_MAX_WALK_RANK];
  bool is_reduced[BROADCAST_MAX_WALK_RANK];
} merged_axes;

/* For a shape that is not empty. `is_reduced` and the dimensions may be those of `merged`. */
void merge_axes(merged_axes *merged, shape dims, const bool *is_reduced);

/* Taking the longest first leaves the least for later passes. -1 if nothing is left to reduce. */
int longest_reduced_axis(const merged_axes *axes);

#endif
