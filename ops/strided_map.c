#include "ops/strided_map.h"

void strided_map_transpose(strided_map *map, shape source, const int *order) {
  int64_t strides[SHAPE_MAX_RANK];
  for (int64_t i = source.rank - 1, from = 1; i >= 0; from *= source.dims[i--]) strides[i] = from;
  strided_map_init(map);
  for (int64_t i = source.rank - 1, to = 1; i >= 0; to *= source.dims[order[i--]])
    strided_map_add(map, source.dims[order[i]], to, strides[order[i]]);
}

void strided_map_move_channels(strided_map *map, shape dims, bool to_end) {
  int64_t channels = dims.dims[1], pixels = dims.dims[2] * dims.dims[3];
  int64_t source[] = {dims.dims[0], to_end ? channels : pixels, to_end ? pixels : channels};
  strided_map_transpose(map, (shape){3, source}, (const int[]){0, 2, 1});
}

void strided_map_reverse(strided_map *map, shape source, const bool *is_reversed) {
  strided_map_init(map);
  for (int64_t i = source.rank - 1, stride = 1; i >= 0; stride *= source.dims[i--]) {
    if (is_reversed[i]) map->from_offset += (source.dims[i] - 1) * stride;
    strided_map_add(map, source.dims[i], stride, is_reversed[i] ? -stride : stride);
  }
}

void strided_map_slice(strided_map *map, shape source, const int64_t *begins, const int64_t *steps,
                       const int64_t *sizes) {
  int64_t to = 1, from = 1;
  strided_map_init(map);
  for (int i = source.rank - 1; i >= 0; i--) {
    map->from_offset += begins[i] * from;
    /* A step that is never taken can be large enough to overflow. */
    if (sizes[i] > 1) strided_map_add(map, sizes[i], to, steps[i] * from);
    to *= sizes[i];
    from *= source.dims[i];
  }
}

void strided_map_repeat(strided_map *map, shape source, shape target) {
  int64_t to = 1, from = 1;
  strided_map_init(map);
  for (int i = target.rank - 1, k = source.rank - 1; i >= 0; i--, k--) {
    int64_t size = k >= 0 ? source.dims[k] : 1;
    strided_map_add(map, size, to, from);
    strided_map_add(map, target.dims[i] / size, to * size, 0);
    to *= target.dims[i];
    from *= size;
  }
}

void strided_map_place(strided_map *map, shape target, const int64_t *begins, const int64_t *sizes,
                       bool fills) {
  int64_t to = 1, from = !fills;
  strided_map_init(map);
  for (int i = target.rank - 1; i >= 0; i--) {
    map->to_offset += begins[i] * to;
    strided_map_add(map, sizes[i], to, from);
    to *= target.dims[i];
    from *= sizes[i];
  }
}
