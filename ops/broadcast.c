#include "ops/broadcast.h"

TF_Code broadcast_shapes(shape a, shape b, int64_t dims[SHAPE_MAX_RANK], shape *out,
                         TF_Status *status) {
  *out = SHAPE_OF_UNKNOWN_RANK;
  if (a.rank == SHAPE_UNKNOWN || b.rank == SHAPE_UNKNOWN) return TF_OK;
  int rank = a.rank > b.rank ? a.rank : b.rank;
  for (int i = 0; i < rank; i++) {
    int64_t x = broadcast_dim_from_end(a, i), y = broadcast_dim_from_end(b, i),
            larger = x > y ? x : y;
    if (x == y || x == 1 || y == 1)
      dims[rank - 1 - i] = x == 1 ? y : x;
    else if (x == SHAPE_UNKNOWN || y == SHAPE_UNKNOWN)
      dims[rank - 1 - i] = larger > 1 ? larger : SHAPE_UNKNOWN;
    else if (!status) /* describing the shapes would allocate */
      return TF_INVALID_ARGUMENT;
    else
      return status_invalid(status, "shapes %s and %s cannot be broadcast together",
                            SHAPE_STRING(a), SHAPE_STRING(b));
  }
  *out = (shape){rank, dims};
  return TF_OK;
}

void broadcast_walk_init_all(broadcast_walk *walk, const shape *operands, int count, shape result) {
  int64_t passed[BROADCAST_MAX_OPERANDS]; /* each operand's elements in the dimensions so far */
  walk->rank = 1;
  walk->dims[0].size = 1;
  for (int k = 0; k < count; k++) walk->dims[0].strides[k] = passed[k] = 1;
  for (int i = 0; i < result.rank; i++) {
    int64_t size = broadcast_dim_from_end(result, i), strides[BROADCAST_MAX_OPERANDS];
    if (size == 1) continue;
    int last = walk->rank - 1;
    bool merges = true;
    for (int k = 0; k < count; k++) {
      strides[k] = broadcast_dim_from_end(operands[k], i) == 1 ? 0 : passed[k];
      passed[k] *= broadcast_dim_from_end(operands[k], i);
      merges &= (strides[k] == 0) == (walk->dims[last].strides[k] == 0);
    }
    if (merges) {
      walk->dims[last].size *= size;
      continue;
    }
    if (walk->dims[last].size > 1) last = walk->rank++;
    walk->dims[last].size = size;
    for (int k = 0; k < count; k++) walk->dims[last].strides[k] = strides[k];
  }
}
