#include "devices/cpu/linalg/packed.h"

#include "devices/cpu/loops.h"
#include "devices/cpu/move/strided.h"

int64_t packed_width(TF_DataType dtype) {
  dtype = workspace_dtype(dtype);
  return product_loops_for(dtype, simd_in_use)->panel_bytes / (int64_t)dtype_size(dtype);
}

/* Sets the panel that starts at column `left`, with elements of the weights' own type. */
static void copy_panel(const matrix_stack *weights, int64_t left, int64_t width, void *to) {
  int64_t rows = weights->rows, columns = weights->columns;
  matrix_strides from = matrix_strides_dense(rows, columns, weights->is_transposed);
  if (columns - left < width)
    memset(to, 0, (size_t)(weights->count * rows * width) * dtype_size(weights->dtype));
  strided_map map;
  strided_map_init(&map);
  map.from_offset = left * from.column;
  strided_map_add(&map, loop_min(columns - left, width), 1, from.column);
  strided_map_add(&map, rows, width, from.row);
  strided_map_add(&map, weights->count, rows * width, rows * columns);
  (void)strided_copy_alone(weights->dtype, to, weights->elements, &map);
}

storage *packed_matrix_new(matrix_stack weights) {
  TF_DataType dtype = workspace_dtype(weights.dtype);
  int64_t width = packed_width(dtype), rows = weights.count * weights.rows;
  size_t panel_bytes = (size_t)(rows * width) * dtype_size(dtype);
  storage *halves = NULL;
  if (dtype != weights.dtype && !(halves = storage_new(panel_bytes / 2))) return NULL;
  storage *bytes =
      storage_new(sizeof(packed_matrix) + (size_t)loop_parts(weights.columns, width) * panel_bytes);
  if (bytes) {
    bytes->is_packed = true;
    /* Equal weights must give equal bytes, in the struct's padding too. */
    packed_matrix *self = memset(bytes->data, 0, sizeof *self);
    self->dtype = dtype;
    self->level = simd_in_use;
    self->rows = rows;
    self->columns = weights.columns;
    self->width = width;
    char *panel = self->elements;
    for (int64_t left = 0; left < weights.columns; left += width, panel += panel_bytes) {
      copy_panel(&weights, left, width, halves ? halves->data : panel);
      if (halves) halves_to_floats(weights.dtype, halves->data, (void *)panel, rows * width);
    }
  }
  if (halves) storage_release(halves);
  return bytes;
}

const void *packed_matrix_unpack(const packed_matrix *self, workspace *space) {
  void *to = workspace_take(space, self->rows * self->columns, dtype_size(self->dtype));
  for (int64_t left = 0; to && left < self->columns; left += self->width) {
    strided_map map;
    strided_map_init(&map);
    map.to_offset = left;
    map.from_offset = packed_offset(self, 0, left);
    strided_map_add(&map, loop_min(self->columns - left, self->width), 1, 1);
    strided_map_add(&map, self->rows, self->columns, self->width);
    (void)strided_copy_alone(self->dtype, to, self->elements, &map);
  }
  return to;
}
