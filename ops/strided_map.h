/* Which elements a copy takes, and where it puts them. Most ops that only move data come down to
 * one or a few such maps, which any device can then carry out. */
#ifndef OPYARD_OPS_STRIDED_MAP_H
#define OPYARD_OPS_STRIDED_MAP_H

#include "core/shape.h"

/* A step along this dimension moves by `to` elements in the target and `from` in the source.
 * `from` is 0 where the source repeats, and negative where it is reversed. */
typedef struct strided_dim {
  int64_t size, to, from;
} strided_dim;

/* Dimensions of size 1 are left out, so more than this would make 2^63 elements. */
enum { STRIDED_MAX_RANK = 62 };

/* A map is never empty, and writes no element twice. It is large: do not zero or copy it whole. */
typedef struct strided_map {
  int64_t to_offset, from_offset;     /* of the first element */
  int rank;                           /* 0 for a single element */
  strided_dim dims[STRIDED_MAX_RANK]; /* the target's innermost comes first */
} strided_map;

static inline void strided_map_init(strided_map *map) {
  map->to_offset = map->from_offset = 0;
  map->rank = 0;
}

/* Adds a dimension outside those so far, merging it with the last if it only continues that. */
static inline void strided_map_add(strided_map *map, int64_t size, int64_t to, int64_t from) {
  if (size == 1) return;
  if (map->rank > 0) {
    strided_dim *last = &map->dims[map->rank - 1];
    if (to == last->to * last->size && from == last->from * last->size) {
      last->size *= size;
      return;
    }
  }
  map->dims[map->rank++] = (strided_dim){size, to, from};
}

/* Whether it takes all `count` elements of its source in their order, and nothing more. */
static inline bool strided_map_keeps_order(const strided_map *map, int64_t count) {
  if (map->rank == 0) return count == 1;
  return map->rank == 1 && map->dims[0].size == count && map->dims[0].from == 1;
}

/* These initialize a map that fills a whole target in row-major order. The shapes are whole, and
 * the target is not empty. */

/* The target's dimension i is the source's dimension `order[i]`. */
void strided_map_transpose(strided_map *map, shape source, const int *order);
/* Moves the channels of `dims`, an NCHW shape, to the end, or back from there. */
void strided_map_move_channels(strided_map *map, shape dims, bool to_end);
/* Takes the dimensions that are marked from their last element to their first. */
void strided_map_reverse(strided_map *map, shape source, const bool *is_reversed);

/* Along dimension i, takes `sizes[i]` elements from `begins[i]` on, `steps[i]` apart. */
void strided_map_slice(strided_map *map, shape source, const int64_t *begins, const int64_t *steps,
                       const int64_t *sizes);
/* Repeats the source, whose shape lines up with the end of the target's and divides it. This is
 * tiling and broadcasting both. */
void strided_map_repeat(strided_map *map, shape source, shape target);

/* Initializes a map onto the part of a target that has `sizes`, none of them 0, and starts at
 * `begins`. The source has that shape or, with `fills`, is a single element. */
void strided_map_place(strided_map *map, shape target, const int64_t *begins, const int64_t *sizes,
                       bool fills);

#endif
