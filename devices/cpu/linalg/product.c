/* Cuts a batch of products into tiles, and shares them among threads. */
#include "devices/cpu/linalg/product.h"

#include "devices/cpu/cpu.h"
#include "devices/cpu/linalg/tile.h"
#include "devices/cpu/loops.h"
#include "devices/cpu/threads.h"
#include "devices/cpu/workspace.h"

/* Divides a size, counted in units, into parts that differ by one unit at most. */
typedef struct division {
  int64_t size, unit, units, parts;
} division;

static division divide(int64_t size, int64_t unit, int64_t most) {
  int64_t units = loop_parts(size, unit);
  return (division){size, unit, units, size <= most ? 1 : loop_parts(units, most / unit)};
}

static int64_t part_start(const division *self, int64_t index) {
  if (index == self->parts) return self->size;
  return index == 0 ? 0 : self->units * index / self->parts * self->unit;
}

static int64_t largest_part(const division *self) {
  if (self->parts == 1) return self->size;
  return loop_parts(self->units, self->parts) * self->unit;
}

typedef struct tiling {
  product first;
  const product_dim *batch;
  int rank;
  const epilogue *after;
  tile_method method;
  division rows, columns; /* of each matrix */
  int64_t tiles, pieces;  /* of the whole batch; a piece is a run of tiles */
  char *scratch;
  size_t scratch_bytes; /* for each thread */
} tiling;

static product member(const tiling *grid, int64_t number) {
  product one = grid->first;
  int64_t size = (int64_t)dtype_size(one.dtype);
  for (const product_dim *dim = grid->batch; number > 0; number /= dim->size, dim++) {
    int64_t index = number % dim->size;
    one.a = (const char *)one.a + index * dim->a * size;
    one.b = (const char *)one.b + index * dim->b * size;
    one.c = (char *)one.c + index * dim->c * size;
  }
  return one;
}

static void run_tile(const tiling *grid, int64_t number, matrix_block tile, int thread) {
  const epilogue *after = grid->after;
  product one = member(grid, number);
  int64_t size = (int64_t)dtype_size(one.dtype), stride = one.c_row_stride;
  int64_t origin = number ? ((char *)one.c - (char *)grid->first.c) / size : 0;
  int64_t begin = origin + tile.top * stride + tile.left;
  tile_output to = {.c = (char *)grid->first.c + begin * size};
  if (after)
    to.scaling = scaling_from(after->scaling, (origin ? origin % stride : 0) + tile.left, begin);
  if (grid->rows.parts * grid->columns.parts > 1 || grid->method.source || grid->method.packed ||
      to.scaling.scales || !tile_run_tiny(&one))
    tile_run(&grid->method, &one, number, tile, &to,
             grid->scratch + (size_t)thread * grid->scratch_bytes);
  if (!after || !(after->gate || after->apply)) return;
  if (tile.columns == stride)
    epilogue_finish(after, grid->first.c, begin, tile.rows * stride, thread);
  else
    for (int64_t row = 0; row < tile.rows; row++, begin += stride)
      epilogue_finish(after, grid->first.c, begin, tile.columns, thread);
}

static void run_tiles(void *job, int64_t piece, int thread) {
  const tiling *grid = job;
  int64_t across = grid->columns.parts, per_matrix = grid->rows.parts * across;
  threads_range own = threads_share(grid->tiles, grid->pieces, piece);
  for (int64_t index = own.begin; index < own.end; index++) {
    int64_t y = index % per_matrix / across, x = index % across;
    matrix_block tile = {.top = part_start(&grid->rows, y), .left = part_start(&grid->columns, x)};
    tile.rows = part_start(&grid->rows, y + 1) - tile.top;
    tile.columns = part_start(&grid->columns, x + 1) - tile.left;
    run_tile(grid, index / per_matrix, tile, thread);
  }
}

/* Cuts the matrices further, until there are enough tiles. A tile reads all of its rows of `a` and
 * its columns of `b`. Those are often weights, which come from memory, so tiles are rather tall
 * than wide. */
static void refine(tiling *grid, int64_t matrices, int threads, int64_t wanted) {
  for (;;) {
    division *rows = &grid->rows, *columns = &grid->columns;
    grid->tiles = matrices * rows->parts * columns->parts;
    if (grid->tiles >= wanted) return;
    bool rows_can = rows->parts < rows->units, columns_can = columns->parts < columns->units;
    if (!rows_can && !columns_can) return;
    /* Below this, a tile spends too much of its time on reading `b`. */
    enum { GOOD_ROWS = 8 * PANEL_STEP_ROWS };
    int64_t height = largest_part(rows), width = largest_part(columns);
    bool rows_good = rows_can && height / 2 >= GOOD_ROWS;
    bool columns_good = columns_can && width >= 2 * grid->method.good_columns;
    if (!rows_good && !columns_good && grid->tiles % threads == 0) return;
    bool cuts_rows = rows_good ? !columns_good || height >= 2 * width : !columns_can;
    division *longer = cuts_rows ? rows : columns;
    longer->parts = loop_min(2 * longer->parts, longer->units);
  }
}

/* Matrices that follow each other and share `b` are one taller matrix. */
static void fold_batch_into_rows(tiling *grid) {
  product *self = &grid->first;
  for (; grid->rank > 0 && grid->batch->b == 0; grid->rank--, grid->batch++) {
    int64_t rows = self->sizes.rows;
    if (rows == 1 && (self->a_strides.column == 1 || self->sizes.depth == 1)) {
      self->a_strides.row = grid->batch->a;
      self->c_row_stride = grid->batch->c;
    }
    if (grid->batch->a != rows * self->a_strides.row || grid->batch->c != rows * self->c_row_stride)
      return;
    self->sizes.rows *= grid->batch->size;
  }
}

/* A contiguous column of results is done as a row: c = (b' x a')'. */
static void turn_column_into_row(product *self) {
  if (self->sizes.columns == 1 && self->a_strides.row == 1 && self->c_row_stride == 1)
    *self = (product){.dtype = self->dtype,
                      .sizes = {1, self->sizes.depth, self->sizes.rows},
                      .a = self->b,
                      .b = self->a,
                      .c = self->c,
                      .a_strides = {0, self->b_strides.row},
                      .b_strides = {self->a_strides.column, 1},
                      .c_row_stride = self->sizes.rows};
}

/* As threads.h counts it, for one product. */
static int64_t work_of(const product *self) {
  enum { CALL_WORK = 512 };
  matmul_sizes n = self->sizes;
  int64_t elements = n.depth * (n.rows + n.columns) + n.rows * n.columns;
  return n.rows * n.depth * n.columns + elements * (int64_t)dtype_size(self->dtype) + CALL_WORK;
}

void product_run_with(TF_OpKernelContext *context, const product *first, const product_dim *batch,
                      int rank, product_options options) {
  const epilogue *after = options.after;
  tiling grid = {.first = *first, .batch = batch, .rank = rank, .after = after};
  if (options.b) grid.first.b_strides = (matrix_strides){options.b->width, 1};
  if (!options.a) fold_batch_into_rows(&grid);
  if (!options.a && !options.b && !after && grid.rank == 0) turn_column_into_row(&grid.first);
  int64_t matrices = 1;
  for (int i = 0; i < grid.rank; i++) matrices *= grid.batch[i].size;

  grid.method = tile_choose_method(&grid.first, options.a, options.b);
  grid.rows = divide(grid.first.sizes.rows, grid.method.row_unit, grid.method.max_rows);
  grid.columns = divide(grid.first.sizes.columns, grid.method.column_unit, grid.method.max_columns);
  int64_t work = threads_total_work(matrices, work_of(&grid.first));
  int threads = after ? after->threads : threads_wanted(context, work, 1);
  int64_t pieces = threads_pieces(threads, work);
  refine(&grid, matrices, threads, pieces);
  /* Each tile is a piece, unless they are so many that sharing them out would cost too much. */
  grid.pieces = loop_min(grid.tiles, 4 * pieces);
  if (threads > grid.pieces) threads = (int)grid.pieces;

  static char no_scratch[1];
  workspace space = {.context = context};
  grid.scratch_bytes = tile_scratch_bytes(&grid.method, &grid.first, largest_part(&grid.rows),
                                          largest_part(&grid.columns));
  grid.scratch =
      grid.scratch_bytes ? workspace_take(&space, threads, grid.scratch_bytes) : no_scratch;
  if (grid.scratch) threads_run(threads, grid.pieces, run_tiles, &grid);
  workspace_release(&space);
}

void product_run(TF_OpKernelContext *context, const product *first, const product_dim *batch,
                 int rank) {
  if (rank > 0 || !tile_run_tiny(first))
    product_run_with(context, first, batch, rank, (product_options){0});
}

/* For a job whose strides are those of the weights as they were. */
static NOINLINE void multiply_packed(TF_OpKernelContext *context, product job,
                                     const product_dim *batch, int rank,
                                     const packed_matrix *weights) {
  product_dim dims[SHAPE_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    dims[i] = batch[i];
    dims[i].b = packed_offset(weights, batch[i].b / weights->columns, 0);
  }
  job.b = weights->elements;
  product_run_with(context, &job, dims, rank, (product_options){.b = weights});
}

static ALWAYS_INLINE void multiply_inputs(TF_OpKernelContext *context, const product *first,
                                          const product_dim *batch, int rank) {
  const packed_matrix *weights = packed_matrix_of(context->inputs[1]);
  if (weights)
    multiply_packed(context, *first, batch, rank, weights);
  else
    product_run(context, first, batch, rank);
}

static NOINLINE void multiply_halves(TF_OpKernelContext *context, product job,
                                     const product_dim *batch, int rank) {
  workspace space = {.context = context};
  job.dtype = TF_FLOAT;
  job.a = workspace_read(&space, context->inputs[0]);
  if (!packed_matrix_of(context->inputs[1])) job.b = workspace_read(&space, context->inputs[1]);
  job.c = workspace_result(&space, context->outputs[0]);
  if (job.a && job.b && job.c) {
    multiply_inputs(context, &job, batch, rank);
    workspace_write(&space, job.c, context->outputs[0]);
  }
  workspace_release(&space);
}

void cpu_multiply(TF_OpKernelContext *context, const product *first, const product_dim *batch,
                  int rank) {
  if (dtype_is_half(first->dtype))
    multiply_halves(context, *first, batch, rank);
  else
    multiply_inputs(context, first, batch, rank);
}
