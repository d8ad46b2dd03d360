/* Rules of Slice and StridedSlice. */
#ifndef OPYARD_OPS_SLICE_H
#define OPYARD_OPS_SLICE_H

#include "attrs/rules.h"

/* The arrays follow the input's dimensions, as strided_map_slice wants them. */
typedef struct slice_box {
  shape_buffer result;
  int64_t begins[SHAPE_MAX_RANK], steps[SHAPE_MAX_RANK], sizes[SHAPE_MAX_RANK];
} slice_box;

TF_Code slice_rule(const rule_inputs *inputs, slice_box *out, TF_Status *status);

/* Bit i of each is about entry i of begin, end and strides. */
typedef struct slice_masks {
  uint32_t begin, end, ellipsis, new_axis, shrink_axis;
} slice_masks;

TF_Code slice_read_masks(const attr_set *attrs, slice_masks *out, TF_Status *status);
TF_Code strided_slice_rule(const rule_inputs *inputs, const slice_masks *masks, slice_box *out,
                           TF_Status *status);

#endif
