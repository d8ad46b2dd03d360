/* Broadcasting, for shape functions and for the kernels of every device. */
#ifndef OPYARD_OPS_BROADCAST_H
#define OPYARD_OPS_BROADCAST_H

#include "core/shape.h"

/* Every dimension of a walk but the first is at least 2, and their product fits int64. */
enum { BROADCAST_MAX_OPERANDS = 3, BROADCAST_MAX_WALK_RANK = 63 };

/* Shapes line up at their ends, and a missing dimension is 1. */
static inline int64_t broadcast_dim_from_end(shape operand, int index) {
  return index < operand.rank ? operand.dims[operand.rank - 1 - index] : 1;
}

/* Whether `part`, less any ones at its start, is the last dimensions of `whole`. */
static inline bool shape_is_end_of(shape part, shape whole) {
  if (part.rank > whole.rank) return false;
  int skipped = 0;
  while (skipped < part.rank && part.dims[skipped] == 1) skipped++;
  int rank = part.rank - skipped;
  return shape_equal((shape){rank, part.dims + skipped},
                     (shape){rank, whole.dims + whole.rank - rank});
}

/* The shape that two partial shapes broadcast to. `out` borrows `dims`, which neither may use. */
TF_Code broadcast_shapes(shape a, shape b, int64_t dims[SHAPE_MAX_RANK], shape *out,
                         TF_Status *status);

/* How to walk a broadcast's output in order, with neighbouring dimensions merged where every
 * operand allows it. There is at least one dimension, and the innermost comes first. */
typedef struct broadcast_walk {
  int rank;
  struct {
    int64_t size;
    int64_t strides[BROADCAST_MAX_OPERANDS]; /* of each operand, in elements; 0 where it repeats */
  } dims[BROADCAST_MAX_WALK_RANK];
} broadcast_walk;

/* For whole shapes, where `result` is their broadcast, and the shape of a tensor with elements. */
void broadcast_walk_init_all(broadcast_walk *walk, const shape *operands, int count, shape result);

static inline void broadcast_walk_init(broadcast_walk *walk, shape a, shape b, shape result) {
  broadcast_walk_init_all(walk, (const shape[]){a, b}, 2, result);
}

#endif
