/* The part of a tensor that a slice names, for the ops that read it and those that write to it. */
#ifndef OPYARD_OPS_ARRAY_SLICE_H
#define OPYARD_OPS_ARRAY_SLICE_H

#include "ops/family.h"

/* The arrays follow the whole tensor's dimensions, as strided_map_slice wants them. */
typedef struct slice_box {
  shape_buffer result;
  int64_t begins[SHAPE_MAX_RANK], steps[SHAPE_MAX_RANK], sizes[SHAPE_MAX_RANK];
} slice_box;

/* Sets output 0 to that part of input 0. */
void slice_to_output(TF_OpKernelContext *context, const slice_box *box);

/* Copies `value`, which broadcasts to the slice, into that part of `target`. */
void slice_write(TF_OpKernelContext *context, const TF_Tensor *target, const slice_box *box,
                 const TF_Tensor *value);

/* Bit i of each is about entry i of begin, end and strides. */
typedef struct slice_masks {
  uint32_t begin, end, ellipsis, new_axis, shrink_axis;
} slice_masks;

TF_Code slice_read_masks(const attr_set *attrs, slice_masks *out, TF_Status *status);

/* A `create` whose state is the slice_masks. */
void *strided_slice_create(TF_OpKernelConstruction *construction);

#define STRIDED_SLICE_CODE(function, ...)  \
  .code = {.create = strided_slice_create, \
           .compute = (function),          \
           .destroy = mem_free,            \
           .ignores_float_mode = true,     \
           __VA_ARGS__}

/* `input` is the shape that is sliced. Inputs 1 to 3 are begin, end and strides. */
TF_Code strided_slice_rule(shape input, const rule_inputs *inputs, const slice_masks *masks,
                           slice_box *out, TF_Status *status);

/* The same, and checks that input 4 can be assigned to the slice. */
TF_Code strided_assign_rule(shape input, const rule_inputs *inputs, const slice_masks *masks,
                            slice_box *out, TF_Status *status);

#endif
