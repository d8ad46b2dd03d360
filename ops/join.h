/* Rules of the ops that join tensors along an axis, or cut one into pieces. */
#ifndef OPYARD_OPS_JOIN_H
#define OPYARD_OPS_JOIN_H

#include "attrs/rules.h"

/* `out_axis` counts the dimensions before the cuts, and is set if the inputs are all known. */

TF_Code concat_rule(const rule_inputs *inputs, shape_buffer *out, int *out_axis, TF_Status *status);
TF_Code pack_rule(const rule_inputs *inputs, int64_t axis, shape_buffer *out, int *out_axis,
                  TF_Status *status);

typedef struct split_pieces {
  int input;          /* the index of the one that is cut */
  int axis;           /* SHAPE_UNKNOWN if it is not known */
  rule_ints sizes;    /* if known, each piece's size along the axis, or -1 */
  int64_t other_size; /* of the pieces that `sizes` does not give */
  shape_buffer piece;
} split_pieces;

/* `count` is the number of outputs. */
TF_Code split_rule(const rule_inputs *inputs, int count, split_pieces *out, TF_Status *status);
TF_Code split_v_rule(const rule_inputs *inputs, int count, split_pieces *out, TF_Status *status);
TF_Code unpack_rule(const rule_inputs *inputs, int64_t axis, int count, split_pieces *out,
                    TF_Status *status);

/* The shape of output `index`, which lasts until the next call. */
static inline shape split_piece_shape(split_pieces *pieces, int index) {
  if (pieces->sizes.known && pieces->axis != SHAPE_UNKNOWN) {
    int64_t size = rule_int_at(&pieces->sizes, index);
    pieces->piece.dims[pieces->axis] = size < 0 ? pieces->other_size : size;
  }
  return shape_of(&pieces->piece);
}

#endif
