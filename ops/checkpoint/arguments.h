/* The arguments that the ops for saving and for restoring share. */
#ifndef OPYARD_OPS_CHECKPOINT_ARGUMENTS_H
#define OPYARD_OPS_CHECKPOINT_ARGUMENTS_H

#include "attrs/rules.h"
#include "ops/elements.h"
#include "proto/wire.h"

/* The first inputs of SaveV2 and RestoreV2. */
enum { INPUT_PREFIX, INPUT_NAMES, INPUT_SLICES, INPUT_FIRST_TENSOR };

/* Checks those three, for an op that moves `tensor_count` tensors. */
TF_Code checkpoint_check_inputs(const rule_inputs *inputs, int tensor_count, TF_Status *status);

/* An element of a string tensor as a path, in `memory`. */
TF_Code checkpoint_prefix_at(const TF_Tensor *strings, int64_t index, arena *memory,
                             const char **out, TF_Status *status);

/* A part of a tensor, written as the whole shape and then, for each dimension, either a start and a
 * length or "-" for all of it: "4 6 0,2:-" is the first two rows of a 4 by 6 matrix. */
typedef struct slice_spec {
  shape_buffer whole;
  int64_t start[SHAPE_MAX_RANK];
  int64_t size[SHAPE_MAX_RANK];
  int64_t stated_size[SHAPE_MAX_RANK]; /* the same with -1 for "-" */
} slice_spec;

TF_Code slice_spec_parse(proto_reader spelling, slice_spec *out, TF_Status *status);

#endif
