/* Rules of the ops that reorder, repeat, surround or pick the elements of one tensor. */
#ifndef OPYARD_OPS_REARRANGE_H
#define OPYARD_OPS_REARRANGE_H

#include "attrs/rules.h"

/* If perm is known, `order` gets it with no entry negative. */
TF_Code transpose_rule(const rule_inputs *inputs, shape_buffer *out, int order[SHAPE_MAX_RANK],
                       TF_Status *status);
TF_Code tile_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);
TF_Code broadcast_to_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);
/* For Pad and PadV2. Entry 2 * i of `paddings` is what comes before dimension i. */
TF_Code pad_rule(const rule_inputs *inputs, shape_buffer *out, rule_ints *paddings,
                 TF_Status *status);

/* Neither is negative. */
typedef struct gather_axes {
  int batch_dims, axis;
} gather_axes;

TF_Code gather_rule(const rule_inputs *inputs, int64_t batch_dims, shape_buffer *out,
                    gather_axes *axes, TF_Status *status);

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

/* How many diagonals are kept below the main one and above it, at most the rows and the columns. */
typedef struct band_widths {
  int64_t lower, upper;
} band_widths;

/* For kernels: the shape function of MatrixBandPart checks nothing. */
TF_Code band_rule(const rule_inputs *inputs, band_widths *out, TF_Status *status);

#endif
