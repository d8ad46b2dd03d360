/* The sizes of a matrix product, for its shape function and for the kernels of every device. */
#ifndef OPYARD_OPS_LINALG_MATMUL_H
#define OPYARD_OPS_LINALG_MATMUL_H

#include "attrs/rules.h"

/* [rows, depth] x [depth, columns], after any transposing. */
typedef struct matmul_sizes {
  int64_t rows;
  int64_t depth;
  int64_t columns;
} matmul_sizes;

COLD void matmul_refuse(shape a, shape b, bool transpose_a, bool transpose_b, TF_Status *status);

/* The shapes may be partial, and the sizes are then too. */
static inline TF_Code matmul_measure(shape a, shape b, bool transpose_a, bool transpose_b,
                                     matmul_sizes *out, TF_Status *status) {
  static const int64_t unknown[] = {SHAPE_UNKNOWN, SHAPE_UNKNOWN};
  if (a.rank == SHAPE_UNKNOWN) a = (shape){2, unknown};
  if (b.rank == SHAPE_UNKNOWN) b = (shape){2, unknown};
  if (LIKELY(a.rank == 2 && b.rank == 2)) {
    *out = (matmul_sizes){a.dims[transpose_a], a.dims[!transpose_a], b.dims[!transpose_b]};
    int64_t depth = b.dims[transpose_b];
    if (LIKELY(depth == out->depth) || depth == SHAPE_UNKNOWN || out->depth == SHAPE_UNKNOWN)
      return TF_OK;
  }
  matmul_refuse(a, b, transpose_a, transpose_b, status);
  return TF_INVALID_ARGUMENT;
}

#endif
