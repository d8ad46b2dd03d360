/* A copy that no single strided map describes, because its axes are cut into pieces that move
 * differently. Rolling an axis makes two pieces of it, for example. Each way to take one piece of
 * every axis is a strided copy, so such an op runs on any device. */
#ifndef OPYARD_OPS_ARRAY_PIECEWISE_H
#define OPYARD_OPS_ARRAY_PIECEWISE_H

#include "ops/family.h"

/* A piece has two dimensions, so that it can be made of blocks. Offsets count elements. */
typedef struct axis_piece {
  int64_t to_offset, from_offset;
  strided_dim dims[2];
} axis_piece;

enum { PIECEWISE_MAX_PIECES = 3 };

/* It is large: do not zero or copy it whole. */
typedef struct piecewise_map {
  int64_t to_offset, from_offset;
  int rank; /* axes of a single element are left out */
  struct piecewise_axis {
    int count;
    axis_piece pieces[PIECEWISE_MAX_PIECES];
  } axes[STRIDED_MAX_RANK + 1];
} piecewise_map;

static inline void piecewise_init(piecewise_map *map) {
  map->to_offset = map->from_offset = map->rank = 0;
}

/* `size` elements from position `from` of a source axis to position `to` of a target axis, where
 * `step` has the strides of the two. A reversed piece is read from `from` downwards. */
static inline axis_piece axis_piece_of(strided_dim step, int64_t size, int64_t to, int64_t from,
                                       bool is_reversed) {
  return (axis_piece){to * step.to,
                      from * step.from,
                      {{size, step.to, is_reversed ? -step.from : step.from}, {1, 0, 0}}};
}

/* Adds an axis, in any order. Pieces may be empty, but not all of them. */
void piecewise_add_axis(piecewise_map *map, const axis_piece *pieces, int count);

/* Carries it out from input 0 to output 0. */
void piecewise_copy(TF_OpKernelContext *context, const piecewise_map *map);

#endif
