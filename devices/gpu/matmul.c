/* The engine for matrix products: the driver's BLAS where it takes them, and otherwise our own. */
#include "core/half.h"
#include "devices/gpu/gpu.h"

GPU_FUNCTION(matmul, multiply_tiles);
GPU_FUNCTION(matmul, multiply_dots);

enum { C, A, B }; /* a route's operands */

/* Whether a BLAS can take the matrices: their rows or their columns must be contiguous. */
static bool describe(gpu_matrices *out, int64_t rows, int64_t columns, matrix_strides strides) {
  if ((columns == 1 || strides.column == 1) && (rows == 1 || strides.row >= columns)) {
    out->row_stride = rows == 1 ? columns : strides.row;
    return true;
  }
  out->is_transposed = true;
  out->row_stride = columns == 1 ? rows : strides.column;
  return (rows == 1 || strides.row == 1) && out->row_stride >= rows;
}

/* A BLAS takes one dimension of the batch, so the others take a call each. Returns whether it has
 * dealt with the product, if only by failing. */
static bool try_blas(TF_OpKernelContext *context, const product *job, const gpu_route *batch) {
  enum { LEAST_MATRIX_WORK = 512, LEAST_REPEATED_CALL_WORK = 1 << 24 }; /* in multiply-adds */
  matmul_sizes n = job->sizes;
  gpu_route_dim inner = batch->rank > 0 ? batch->dims[0] : (gpu_route_dim){1, {0}};
  int64_t calls = gpu_route_count(batch, 1);
  double work = (double)n.rows * (double)n.depth * (double)n.columns;
  gpu_product call = {job->dtype,
                      inner.size,
                      n.rows,
                      n.depth,
                      n.columns,
                      .a = {.buffer = (void *)job->a, .batch_stride = inner.strides[A]},
                      .b = {.buffer = (void *)job->b, .batch_stride = inner.strides[B]},
                      .c = {.buffer = job->c, .batch_stride = inner.strides[C]}};
  if (work < LEAST_MATRIX_WORK ||
      (calls > 1 && work * (double)inner.size < LEAST_REPEATED_CALL_WORK) ||
      !describe(&call.a, n.rows, n.depth, job->a_strides) ||
      !describe(&call.b, n.depth, n.columns, job->b_strides))
    return false;
  call.c.row_stride = n.rows == 1 ? n.columns : job->c_row_stride;

  gpu_device *gpu = gpu_device_of(context->plan->device);
  for (int64_t i = 0; i < calls; i++) {
    gpu_index starts[GPU_WALK_OPERANDS];
    gpu_route_locate(batch, 1, i, starts);
    call.a.offset = starts[A];
    call.b.offset = starts[B];
    call.c.offset = starts[C];
    bool is_queued = false;
    if (gpu->driver->multiply(gpu, &call, &is_queued, &context->status) != TF_OK) return true;
    if (!is_queued) return false;
  }
  return true;
}

static void run_tiles(TF_OpKernelContext *context, const product *job, TF_DataType c_dtype,
                      const gpu_route *batch) {
  int64_t across = gpu_pieces(job->sizes.columns, GPU_MATMUL_TILE);
  int64_t tiles = gpu_pieces(job->sizes.rows, GPU_MATMUL_TILE) * across;
  gpu_tiles_args args = {.dtype = job->dtype,
                         .c_dtype = c_dtype,
                         .depth = job->sizes.depth,
                         .c_row_stride = job->c_row_stride,
                         .a = {job->sizes.rows, job->a_strides.row, job->a_strides.column},
                         .b = {job->sizes.columns, job->b_strides.column, job->b_strides.row},
                         .tiles = gpu_divisor_of(tiles),
                         .tiles_across = gpu_divisor_of(across)};
  gpu_run_route(context, &multiply_tiles, job->dtype, batch, &args.walk, 1,
                GPU_LAUNCH(tiles, args, job->c, (void *)job->a, (void *)job->b));
}

static void run_dots(TF_OpKernelContext *context, const product *job, TF_DataType c_dtype,
                     const gpu_route *batch) {
  enum { FEWEST_TERMS = 8, MOST_TERMS = 256, BUSY_BITS = 17, WARP_BITS = 5 };
  matmul_sizes n = job->sizes;
  gpu_route route;
  gpu_route_init(&route);
  memcpy(route.starts, batch->starts, sizeof route.starts);
  gpu_route_add(&route, (gpu_route_dim){n.columns, {1, 0, job->b_strides.column}});
  gpu_route_add(&route, (gpu_route_dim){n.rows, {job->c_row_stride, job->a_strides.row, 0}});
  for (int d = 0; d < batch->rank; d++) gpu_route_add(&route, batch->dims[d]);

  /* Items share a sum if that keeps the device busy, the sums short, or the reads of the larger
   * operand together. */
  gpu_dots_args args = {.dtype = job->dtype,
                        .c_dtype = c_dtype,
                        .depth = n.depth,
                        .a_stride = job->a_strides.column,
                        .b_stride = job->b_strides.row};
  bool depth_is_inner = (n.rows >= n.columns ? args.a_stride : args.b_stride) == 1;
  int64_t along = BUSY_BITS - gpu_bits_for(gpu_route_count(&route, 0));
  if (along < gpu_bits_for(n.depth / MOST_TERMS)) along = gpu_bits_for(n.depth / MOST_TERMS);
  if (depth_is_inner && along < WARP_BITS) along = WARP_BITS;
  along = gpu_min(along, gpu_min(gpu_bits_for(n.depth / FEWEST_TERMS), GPU_GROUP_BITS));
  args.lanes = (gpu_lanes){depth_is_inner ? 0 : GPU_GROUP_BITS - along, along};
  gpu_run_route(context, &multiply_dots, job->dtype, &route, &args.walk, GPU_GROUP_SIZE >> along,
                GPU_LAUNCH(1, args, job->c, (void *)job->a, (void *)job->b));
}

/* The result is of `c_dtype`: the operands' own, or the number type that they are computed in. */
static void run_batch(TF_OpKernelContext *context, const product *job, TF_DataType c_dtype,
                      const gpu_route *batch) {
  enum { LEAST_TILED_SIDE = GPU_MATMUL_TILE / 4 };
  if (context->status.code != TF_OK) return;
  bool suits_blas = c_dtype == job->dtype && dtype_set_has(DTYPES_FLOATING, c_dtype);
  if (suits_blas && try_blas(context, job, batch)) return;
  bool fills_tiles = gpu_min(job->sizes.rows, job->sizes.columns) >= LEAST_TILED_SIDE;
  (fills_tiles ? run_tiles : run_dots)(context, job, c_dtype, batch);
}

/* A kernel adds a product's terms in order, so its rounding error grows with the depth. A deep
 * product is therefore cut into parts of this depth, whose results are then reduced. 16-bit floats
 * are added as floats, and show that error only later. */
enum { PART_DEPTH = 4096, DEEPEST_WHOLE = 2 * PART_DEPTH, DEEPEST_WHOLE_OF_HALVES = 1 << 15 };

/* Computes `count` parts from part `first` on, each of `depth`, into [parts, batch, rows, columns].
 */
static void run_parts(TF_OpKernelContext *context, product job, const gpu_route *batch,
                      gpu_array parts, int64_t first, int64_t count, int64_t depth) {
  int64_t step = job.sizes.rows * job.sizes.columns;
  gpu_route_dim part = {count,
                        {step * gpu_route_count(batch, 0), PART_DEPTH * job.a_strides.column,
                         PART_DEPTH * job.b_strides.row}};
  gpu_route route;
  gpu_route_init(&route);
  for (int n = C; n <= B; n++) route.starts[n] = first * part.strides[n];
  for (const gpu_route_dim *dim = batch->dims; dim < batch->dims + batch->rank; dim++) {
    gpu_route_add(&route, (gpu_route_dim){dim->size, {step, dim->strides[A], dim->strides[B]}});
    step *= dim->size;
  }
  gpu_route_add(&route, part);
  job.sizes.depth = depth;
  job.c = parts.buffer;
  job.c_row_stride = job.sizes.columns;
  run_batch(context, &job, parts.dtype, &route);
}

static NOINLINE void run_in_parts(TF_OpKernelContext *context, const product *job,
                                  const gpu_route *batch) {
  matmul_sizes n = job->sizes;
  int64_t whole = n.depth / PART_DEPTH, rest = n.depth % PART_DEPTH;
  int64_t dims[] = {whole + (rest > 0), n.rows * n.columns * gpu_route_count(batch, 0)};
  gpu_array parts = gpu_array_new(context, gpu_number_of(job->dtype), dims[0] * dims[1]);
  gpu_array sums = gpu_array_new(context, job->dtype, dims[1]);
  run_parts(context, *job, batch, parts, 0, whole, PART_DEPTH);
  if (rest > 0) run_parts(context, *job, batch, parts, whole, 1, rest);
  gpu_reduce_array(context, (reduction){.op = REDUCE_SUM}, sums, parts, (shape){2, dims},
                   (const bool[]){true, false});

  strided_map map;
  strided_map_init(&map);
  map.to_offset = batch->starts[C];
  strided_map_add(&map, n.columns, 1, 1);
  strided_map_add(&map, n.rows, job->c_row_stride, n.columns);
  for (int64_t d = 0, step = n.rows * n.columns; d < batch->rank; step *= batch->dims[d++].size)
    strided_map_add(&map, batch->dims[d].size, batch->dims[d].strides[C], step);
  gpu_copy(context, job->dtype, job->c, sums.buffer, &map);
  gpu_array_release(parts);
  gpu_array_release(sums);
}

void gpu_multiply_at(TF_OpKernelContext *context, const product *first, int64_t c_start,
                     const product_dim *batch, int rank) {
  if (context->status.code != TF_OK) return;
  product job = *first;
  gpu_route route;
  gpu_route_init(&route);
  route.starts[C] = c_start;
  for (const product_dim *dim = batch; rank-- > 0; dim++) {
    /* Matrices that follow each other and share `b` are one tall matrix. */
    if (dim->b == 0 && dim->a == job.sizes.rows * job.a_strides.row &&
        dim->c == job.sizes.rows * job.c_row_stride)
      job.sizes.rows *= dim->size;
    else
      gpu_route_add(&route, (gpu_route_dim){dim->size, {dim->c, dim->a, dim->b}});
  }
  if (job.dtype == TF_DOUBLE && !gpu_require_double(context)) return;
  int64_t deepest = dtype_is_half(job.dtype) ? DEEPEST_WHOLE_OF_HALVES : DEEPEST_WHOLE;
  if (job.sizes.depth > deepest && dtype_set_has(DTYPES_FLOATING, job.dtype))
    run_in_parts(context, &job, &route);
  else
    run_batch(context, &job, job.dtype, &route);
}

void gpu_multiply(TF_OpKernelContext *context, const product *first, const product_dim *batch,
                  int rank) {
  gpu_multiply_at(context, first, 0, batch, rank);
}
