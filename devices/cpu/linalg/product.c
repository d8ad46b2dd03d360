/* Gives a batch of products to oneDNN, or cuts it into tiles for our own loops and threads. */
#include "devices/cpu/linalg/product.h"

#include "devices/cpu/cpu.h"
#include "devices/cpu/onednn/onednn.h"
#include "devices/cpu/threads.h"
#include "devices/cpu/workspace.h"

/* Tiles start at multiples of this column, so that they hold whole vectors and cache lines. */
enum { COLUMN_UNIT = 16 };

typedef struct tiling {
  product first;
  const product_dim *batch;
  int rank;
  int64_t down, across; /* tiles in each matrix */
} tiling;

/* Where part `index` of `parts` starts. */
static int64_t cut(int64_t size, int64_t unit, int64_t index, int64_t parts) {
  return index == parts ? size : (size * index / parts + unit / 2) / unit * unit;
}

static void advance(product *self, int64_t a, int64_t b, int64_t c) {
  int64_t size = (int64_t)dtype_size(self->dtype);
  self->a = (const char *)self->a + a * size;
  self->b = (const char *)self->b + b * size;
  self->c = (char *)self->c + c * size;
}

/* False if the tile is empty. */
static bool keep_tile(product *self, const tiling *grid, int64_t index) {
  int64_t y = index / grid->across, x = index % grid->across;
  matmul_sizes whole = self->sizes;
  int64_t top = cut(whole.rows, 1, y, grid->down), bottom = cut(whole.rows, 1, y + 1, grid->down);
  int64_t left = cut(whole.columns, COLUMN_UNIT, x, grid->across);
  int64_t right = cut(whole.columns, COLUMN_UNIT, x + 1, grid->across);
  if (right > whole.columns) right = whole.columns;
  if (top >= bottom || left >= right) return false;
  self->sizes = (matmul_sizes){bottom - top, whole.depth, right - left};
  advance(self, top * self->a_strides.row, left * self->b_strides.column,
          top * self->c_row_stride + left);
  return true;
}

static product member(const tiling *grid, int64_t number) {
  product one = grid->first;
  for (const product_dim *dim = grid->batch; number > 0; number /= dim->size, dim++) {
    int64_t index = number % dim->size;
    advance(&one, index * dim->a, index * dim->b, index * dim->c);
  }
  return one;
}

static void run_tiles(void *job, int64_t begin, int64_t end) {
  const tiling *grid = job;
  int64_t tiles = grid->down * grid->across;
  for (int64_t item = begin; item < end; item++) {
    product part = member(grid, item / tiles);
    if (tiles == 1 || keep_tile(&part, grid, item % tiles)) product_run_alone(&part);
  }
}

static bool run_with_onednn(const TF_OpKernelContext *context, const tiling *grid,
                            int64_t matrices) {
  /* All threads share each product in turn, which is wasteful for many small ones. */
  enum { MIN_MEMBER_MULTIPLY_ADDS = 1 << 24 };
  if (matrices > 1 && product_multiply_adds(grid->first.sizes) < MIN_MEMBER_MULTIPLY_ADDS)
    return false;
  for (int64_t number = 0; number < matrices; number++) {
    product one = member(grid, number);
    if (!onednn_multiply(context, &one)) return false;
  }
  return true;
}

/* Makes enough tiles for the threads to get equal shares, and as square as can be, since each tile
 * reads all of its rows of `a` and its columns of `b`. */
static void choose_grid(tiling *grid, int64_t matrices, int threads) {
  enum { EVEN_ENOUGH = 8 };
  int64_t tiles = 1, least = INT64_MAX;
  while (matrices * tiles % threads != 0 && matrices * tiles < (int64_t)EVEN_ENOUGH * threads)
    tiles++;
  for (int64_t down = tiles; down > 0; down--) {
    if (tiles % down != 0) continue;
    int64_t across = tiles / down;
    int64_t height = (grid->first.sizes.rows + down - 1) / down;
    int64_t width = (grid->first.sizes.columns + across - 1) / across;
    int64_t read = height + (width < COLUMN_UNIT ? COLUMN_UNIT : width);
    if (read >= least) continue;
    least = read;
    grid->down = down;
    grid->across = across;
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

static NOINLINE void run_large(const TF_OpKernelContext *context, const product *first,
                               const product_dim *batch, int rank) {
  enum { CALL_WORK = 512 };
  tiling grid = {*first, batch, rank, 1, 1};
  fold_batch_into_rows(&grid);
  int64_t matrices = 1;
  for (int i = 0; i < grid.rank; i++) matrices *= grid.batch[i].size;
  if (run_with_onednn(context, &grid, matrices)) return;

  matmul_sizes n = grid.first.sizes;
  int64_t elements = n.depth * (n.rows + n.columns) + n.rows * n.columns;
  int64_t work =
      product_multiply_adds(n) + elements * (int64_t)dtype_size(first->dtype) + CALL_WORK;
  int64_t strips = n.rows + (n.columns - 1) / COLUMN_UNIT;
  int threads = threads_wanted(context, matrices * strips, work / strips + 1);
  if (threads > 1) choose_grid(&grid, matrices, threads);
  threads_run(threads, matrices * grid.down * grid.across, run_tiles, &grid);
}

void product_run(const TF_OpKernelContext *context, const product *first, const product_dim *batch,
                 int rank) {
  if (rank == 0 && product_multiply_adds(first->sizes) < THREADS_MIN_WORK / 8)
    product_run_alone(first);
  else
    run_large(context, first, batch, rank);
}

static NOINLINE void multiply_halves(TF_OpKernelContext *context, product job,
                                     const product_dim *batch, int rank) {
  workspace space = {.context = context};
  job.dtype = TF_FLOAT;
  job.a = workspace_read(&space, context->inputs[0]);
  job.b = workspace_read(&space, context->inputs[1]);
  job.c = workspace_result(&space, context->outputs[0]);
  if (job.a && job.b && job.c) {
    product_run(context, &job, batch, rank);
    workspace_write(&space, job.c, context->outputs[0]);
  }
  workspace_release(&space);
}

void cpu_multiply(TF_OpKernelContext *context, const product *first, const product_dim *batch,
                  int rank) {
  if (dtype_is_half(first->dtype))
    multiply_halves(context, *first, batch, rank);
  else
    product_run(context, first, batch, rank);
}
