/* Ways to see a tensor for an engine that works along some of its axes. */
#ifndef OPYARD_OPS_REDUCE_AXES_H
#define OPYARD_OPS_REDUCE_AXES_H

#include "attrs/rules.h"
#include "ops/broadcast.h"

/* A tensor seen as [outer, length, inner] about one axis. */
typedef struct axis_view {
  int64_t outer, length, inner;
} axis_view;

/* For the shape of a tensor that is not empty. */
static inline axis_view axis_view_of(shape whole, int axis) {
  return (axis_view){rule_span(whole, 0, axis), whole.dims[axis],
                     rule_span(whole, axis + 1, whole.rank)};
}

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
