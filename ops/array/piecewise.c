#include "ops/array/piecewise.h"

static int64_t piece_size(const axis_piece *piece) {
  return piece->dims[0].size * piece->dims[1].size;
}

void piecewise_add_axis(piecewise_map *map, const axis_piece *pieces, int count) {
  struct piecewise_axis *axis = &map->axes[map->rank];
  int64_t size = 0;
  axis->count = 0;
  for (int i = 0; i < count; i++) {
    size += piece_size(&pieces[i]);
    if (piece_size(&pieces[i]) > 0) axis->pieces[axis->count++] = pieces[i];
  }
  if (size == 1) {
    map->to_offset += axis->pieces[0].to_offset;
    map->from_offset += axis->pieces[0].from_offset;
  } else {
    map->rank++;
  }
}

/* The map that takes piece `chosen[i]` of each axis i. */
static void map_pieces(const piecewise_map *whole, const int *chosen, strided_map *out) {
  strided_dim sorted[STRIDED_MAX_RANK];
  int rank = 0;
  strided_map_init(out);
  out->to_offset = whole->to_offset;
  out->from_offset = whole->from_offset;
  for (int i = 0; i < whole->rank; i++) {
    const axis_piece *piece = &whole->axes[i].pieces[chosen[i]];
    out->to_offset += piece->to_offset;
    out->from_offset += piece->from_offset;
    for (const strided_dim *dim = piece->dims; dim < piece->dims + 2; dim++) {
      if (dim->size == 1) continue;
      int place = rank++;
      for (; place > 0 && sorted[place - 1].to > dim->to; place--)
        sorted[place] = sorted[place - 1];
      sorted[place] = *dim;
    }
  }
  for (int i = 0; i < rank; i++) strided_map_add(out, sorted[i].size, sorted[i].to, sorted[i].from);
}

void piecewise_copy(TF_OpKernelContext *context, const piecewise_map *map) {
  const TF_Tensor *input = context->inputs[0], *output = context->outputs[0];
  int chosen[STRIDED_MAX_RANK] = {0}, axis;
  do {
    strided_map part;
    map_pieces(map, chosen, &part);
    if (!kernel_engines(context)->copy(context, input->dtype, tensor_data(output),
                                       tensor_data(input), &part))
      return;
    for (axis = 0; axis < map->rank && ++chosen[axis] == map->axes[axis].count; axis++)
      chosen[axis] = 0;
  } while (axis < map->rank);
}
