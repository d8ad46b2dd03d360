#include "devices/cpu/linalg/packed.h"

#include "devices/cpu/loops.h"
#include "devices/cpu/move/strided.h"
#include "devices/cpu/threads.h"

int64_t packed_width(TF_DataType dtype) {
  dtype = workspace_dtype(dtype);
  return product_loops_for(dtype, simd_in_use)->panel_bytes / (int64_t)dtype_size(dtype);
}

/* Weights are moved a block at a time, so that both sides are read or written in long runs. */
enum { BLOCK_ROWS = 64 };

typedef struct packing {
  matrix_stack weights; /* of the packed matrix's dtype */
  const packed_matrix *packed;
  bool is_back; /* from that to the weights */
} packing;

/* `count` rows of one matrix, from its row `top` on, in the panel that starts at column `left`. */
static void move_block(const packing *job, int64_t member, int64_t top, int64_t count,
                       int64_t left) {
  const matrix_stack *weights = &job->weights;
  const packed_matrix *packed = job->packed;
  const int64_t size = (int64_t)dtype_size(packed->dtype), width = packed->width;
  const int64_t columns = loop_min(weights->columns - left, width);
  matrix_strides own =
      matrix_strides_dense(weights->rows, weights->columns, weights->is_transposed);
  char *plain =
      (char *)weights->elements +
      (member * weights->rows * weights->columns + top * own.row + left * own.column) * size;
  char *panel =
      (char *)packed->elements + packed_offset(packed, member * weights->rows + top, left) * size;
  if (!job->is_back && columns < width) memset(panel, 0, (size_t)(count * width * size));
  strided_dim dims[] = {{columns, 1, own.column}, {count, width, own.row}};
  strided_map map;
  strided_map_init(&map);
  for (int i = 0; i < 2; i++) {
    strided_dim dim = dims[job->is_back && weights->is_transposed ? 1 - i : i];
    strided_map_add(&map, dim.size, job->is_back ? dim.from : dim.to,
                    job->is_back ? dim.to : dim.from);
  }
  (void)strided_copy_alone(packed->dtype, job->is_back ? plain : panel,
                           job->is_back ? panel : plain, &map);
}

static int64_t count_blocks(const matrix_stack *weights) {
  return weights->count * loop_parts(weights->rows, BLOCK_ROWS);
}

static void move_blocks(void *data, int64_t begin, int64_t end) {
  const packing *job = data;
  int64_t rows = job->weights.rows, each = loop_parts(rows, BLOCK_ROWS);
  for (int64_t block = begin; block < end; block++) {
    int64_t top = block % each * BLOCK_ROWS;
    for (int64_t left = 0; left < job->weights.columns; left += job->packed->width)
      move_block(job, block / each, top, loop_min(rows - top, BLOCK_ROWS), left);
  }
}

static void unpack(const packed_matrix *self, void *to) {
  packing job = {
      {self->dtype, to, self->count, self->rows / self->count, self->columns, self->was_transposed},
      self,
      true};
  move_blocks(&job, 0, count_blocks(&job.weights));
}

static storage *unpack_storage(const storage *packed) {
  const packed_matrix *self = packed->data;
  storage *bytes = storage_new((size_t)(self->rows * self->columns) * dtype_size(self->dtype));
  if (bytes) unpack(self, bytes->data);
  return bytes;
}

const void *packed_matrix_unpack(const packed_matrix *self, workspace *space) {
  void *to = workspace_take(space, self->rows * self->columns, dtype_size(self->dtype));
  if (to) unpack(self, to);
  return to;
}

storage *packed_matrix_new(const plan *reader, matrix_stack weights) {
  TF_DataType dtype = workspace_dtype(weights.dtype);
  int64_t width = packed_width(dtype), rows = weights.count * weights.rows;
  size_t size = dtype_size(dtype);
  storage *widened = NULL;
  if (dtype != weights.dtype) {
    if (!(widened = storage_new((size_t)(rows * weights.columns) * size))) return NULL;
    halves_to_floats(weights.dtype, weights.elements, widened->data, rows * weights.columns);
    weights.elements = widened->data;
  }
  storage *bytes = storage_new(sizeof(packed_matrix) +
                               (size_t)(loop_parts(weights.columns, width) * width * rows) * size);
  if (bytes) {
    bytes->is_packed = true;
    /* Equal weights must give equal bytes, in the struct's padding too. */
    packed_matrix *self = memset(bytes->data, 0, sizeof *self);
    self->header.unpack = widened ? NULL : unpack_storage;
    self->dtype = dtype;
    self->level = simd_in_use;
    self->rows = rows;
    self->columns = weights.columns;
    self->width = width;
    self->count = weights.count;
    self->was_transposed = weights.is_transposed;
    threads_for(&(TF_OpKernelContext){.plan = reader}, count_blocks(&weights),
                loop_min(weights.rows, BLOCK_ROWS) * weights.columns * 4 * (int64_t)size,
                move_blocks, &(packing){weights, self, false});
  }
  if (widened) storage_release(widened);
  return bytes;
}
