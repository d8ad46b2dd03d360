/* The matrix products that the driver's BLAS declines. */

/* Numbers: float double int32 int64 */

#define TILE GPU_MATMUL_TILE
#define SLICE 16
#define PATCH 4
#define SIDE (TILE / PATCH) /* SIDE * SIDE is GPU_GROUP_SIZE */
#define PITCH (TILE + 1)    /* spreads a column's elements over the memory's banks */

#define FOR_PATCH(i) _Pragma("unroll") for (int i = 0; i < PATCH; i++)

/* Sets row k, column i of the slice to element `start + k` of line `first + i`, and to 0 outside
 * the operand. Neighbouring items read neighbouring addresses, however it is stored. */
FUNCTION void load_slice(IN_SHARED number *slice, input operand, gpu_index origin,
                         gpu_factor factor, gpu_index first, gpu_index start,
                         const gpu_tiles_args *args) {
  bool depth_is_inner = factor.depth_stride == 1;
  for (int n = ITEM_IN_GROUP; n < TILE * SLICE; n += GPU_GROUP_SIZE) {
    int i = depth_is_inner ? n / SLICE : n % TILE, k = depth_is_inner ? n % SLICE : n / TILE;
    gpu_index at = origin + (first + i) * factor.stride + (start + k) * factor.depth_stride;
    slice[k * PITCH + i] =
        first + i < factor.size && start + k < args->depth ? load(operand, args->dtype, at) : 0;
  }
}

/* A group walks the depth in slices. It loads a slice of each operand into shared memory, and each
 * item adds to its own PATCH x PATCH sums from there. */
KERNEL multiply_tiles(output c, input a, input b, ARGS gpu_tiles_args args) {
  SHARED number a_slice[SLICE * PITCH];
  SHARED number b_slice[SLICE * PITCH];
  gpu_index matrix = GROUP_INDEX, down = peel(&matrix, args.tiles);
  gpu_index left = peel(&down, args.tiles_across) * TILE, top = down * TILE;
  place at = locate(&args.walk, matrix);
  int row = ITEM_IN_GROUP / SIDE, column = ITEM_IN_GROUP % SIDE;
  number sums[PATCH][PATCH] = {{0}};

  for (gpu_index start = 0; start < args.depth; start += SLICE) {
    load_slice(a_slice, a, at.in[1], args.a, top, start, &args);
    load_slice(b_slice, b, at.in[2], args.b, left, start, &args);
    GROUP_BARRIER();
    for (int k = 0; k < SLICE; k++) {
      FOR_PATCH(i) {
        FOR_PATCH(j) {
          sums[i][j] = plus_product(sums[i][j], a_slice[k * PITCH + row + i * SIDE],
                                    b_slice[k * PITCH + column + j * SIDE]);
        }
      }
    }
    GROUP_BARRIER();
  }

  FOR_PATCH(i) {
    FOR_PATCH(j) {
      gpu_index y = top + row + i * SIDE, x = left + column + j * SIDE;
      if (y < args.a.size && x < args.b.size)
        store(c, args.c_dtype, at.in[0] + y * args.c_row_stride + x, sums[i][j]);
    }
  }
}

/* For matrices too thin to fill a tile. A few items share each element's dot product. */
KERNEL multiply_dots(output c, input a, input b, ARGS gpu_dots_args args) {
  SHARED number cells[GPU_GROUP_SIZE];
  gpu_index index = (lane_task(args.lanes) << args.lanes.across) + lane_across(args.lanes);
  gpu_index depth = index < args.walk.count ? args.depth : 0;
  place at = locate(&args.walk, index);
  number sum = 0;
  for (gpu_index k = lane_along(args.lanes); k < depth; k += 1 << args.lanes.along)
    sum = plus_product(sum, load(a, args.dtype, at.in[1] + k * args.a_stride),
                       load(b, args.dtype, at.in[2] + k * args.b_stride));
  sum = combine_along(GPU_ADD, sum, args.lanes, cells);
  if (index < args.walk.count && lane_along(args.lanes) == 0) store(c, args.c_dtype, at.in[0], sum);
}
