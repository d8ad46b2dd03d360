/* The engine for moving data. */
#include "devices/gpu/gpu.h"

GPU_FUNCTION(move, copy_words);
GPU_FUNCTION(move, fill_words);
GPU_FUNCTION(move, transpose_words);

enum { LARGEST_WORD = 16, LEAST_TRANSPOSED_SIDE = 8 };

/* A buffer from a user may be an address with less alignment than ours. Where it is a handle, its
 * low bits can only make the words smaller. */
int64_t gpu_elements_per_word(TF_DataType dtype, int64_t run, const void *to, const void *from) {
  uint64_t size = dtype_size(dtype);
  uint64_t bits = (uint64_t)run * size | (uintptr_t)to | (uintptr_t)from | LARGEST_WORD;
  uint64_t word = bits & (0 - bits);
  return word > size ? (int64_t)(word / size) : 1;
}

/* Turns a map of elements into a route of words, and returns their size. */
static int64_t route_words(gpu_route *route, const strided_map *map, TF_DataType dtype,
                           const void *to, const void *from) {
  int64_t per_word = 1;
  if (map->rank > 0 && map->dims[0].to == 1 && (!from || map->dims[0].from == 1)) {
    int64_t run = map->to_offset | map->from_offset | map->dims[0].size;
    for (int d = 1; d < map->rank; d++) run |= map->dims[d].to | map->dims[d].from;
    per_word = gpu_elements_per_word(dtype, run, to, from);
  }
  gpu_route_init(route);
  route->starts[0] = map->to_offset / per_word;
  route->starts[1] = map->from_offset / per_word;
  for (int d = 0; d < map->rank; d++) {
    strided_dim dim = map->dims[d];
    gpu_route_add(route, d == 0
                             ? (gpu_route_dim){dim.size / per_word, {dim.to, dim.from}}
                             : (gpu_route_dim){dim.size, {dim.to / per_word, dim.from / per_word}});
  }
  return per_word * (int64_t)dtype_size(dtype);
}

/* The source's contiguous dimension, if that is not the target's and both can fill a tile's side
 * well enough. Otherwise 0. */
static int transposed_dim(const gpu_route *route) {
  if (route->rank < 2 || route->dims[0].strides[0] != 1 || route->dims[0].strides[1] == 0 ||
      route->dims[0].strides[1] == 1 || route->dims[0].size < LEAST_TRANSPOSED_SIDE)
    return 0;
  for (int d = 1; d < route->rank; d++)
    if (route->dims[d].strides[1] == 1 && route->dims[d].size >= LEAST_TRANSPOSED_SIDE) return d;
  return 0;
}

static bool transpose(TF_OpKernelContext *context, void *to, void *from, const gpu_route *route,
                      int row_dim, int64_t size) {
  gpu_route_dim rows = route->dims[row_dim], columns = route->dims[0];
  int64_t across = gpu_pieces(columns.size, GPU_TRANSPOSE_TILE);
  int64_t tiles = gpu_pieces(rows.size, GPU_TRANSPOSE_TILE) * across;
  gpu_transpose_args args = {.size = size,
                             .rows = rows.size,
                             .columns = columns.size,
                             .to_stride = rows.strides[0],
                             .from_stride = columns.strides[1],
                             .tiles = gpu_divisor_of(tiles),
                             .tiles_across = gpu_divisor_of(across)};
  gpu_route matrices;
  gpu_route_init(&matrices);
  memcpy(matrices.starts, route->starts, sizeof matrices.starts);
  for (int d = 1; d < route->rank; d++)
    if (d != row_dim) gpu_route_add(&matrices, route->dims[d]);
  return gpu_run_route(context, &transpose_words, DTYPE_NONE, &matrices, &args.walk, 1,
                       GPU_LAUNCH(tiles, args, to, from));
}

bool gpu_copy(TF_OpKernelContext *context, TF_DataType dtype, void *to, const void *from,
              const strided_map *map) {
  gpu_route route;
  gpu_move_args args = {.size = route_words(&route, map, dtype, to, from)};
  int row_dim = args.size < LARGEST_WORD ? transposed_dim(&route) : 0;
  if (row_dim > 0) return transpose(context, to, (void *)from, &route, row_dim, args.size);
  return gpu_run_route(context, &copy_words, DTYPE_NONE, &route, &args.walk, GPU_GROUP_BATCH,
                       GPU_LAUNCH(1, args, to, (void *)from));
}

bool gpu_spread(TF_OpKernelContext *context, TF_DataType dtype, void *to, const void *value,
                const strided_map *map) {
  gpu_route route;
  gpu_move_args args = {.size = route_words(&route, map, dtype, to, NULL)};
  for (size_t at = 0; value && at < sizeof args.value; at += dtype_size(dtype))
    memcpy((char *)args.value + at, value, dtype_size(dtype));
  return gpu_run_route(context, &fill_words, DTYPE_NONE, &route, &args.walk, GPU_GROUP_SIZE,
                       GPU_LAUNCH(1, args, to));
}

bool gpu_fill_array(TF_OpKernelContext *context, gpu_array to, const void *value) {
  if (to.count == 0) return true;
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, to.count, 1, 0);
  return gpu_spread(context, to.dtype, to.buffer, value, &map);
}

/* The whole is a matrix, and the pieces are bands of its columns. */
void gpu_move_pieces(TF_OpKernelContext *context, const TF_Tensor *whole, int axis,
                     TF_Tensor *const *pieces, int piece_count, bool joins) {
  int64_t rows = rule_span(tensor_shape(whole), 0, axis), columns = whole->count / rows, start = 0;
  for (int i = 0; i < piece_count; i++) {
    int64_t width = pieces[i]->count / rows;
    if (width == 0) continue;
    strided_map map;
    strided_map_init(&map);
    *(joins ? &map.to_offset : &map.from_offset) = start;
    strided_map_add(&map, width, 1, 1);
    strided_map_add(&map, rows, joins ? columns : width, joins ? width : columns);
    gpu_copy(context, whole->dtype, tensor_data(joins ? whole : pieces[i]),
             tensor_data(joins ? pieces[i] : whole), &map);
    start += width;
  }
}
