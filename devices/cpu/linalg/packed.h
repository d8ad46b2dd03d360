/* Constant weights, laid out once in the order in which a product reads them.
 *
 * A packed tensor has the dtype and shape of the weights, so an op's kernel checks and measures it
 * as it would those. Its bytes are a packed_matrix, which only the CPU's engines for products and
 * convolutions can read, as input 1 of the op that it was packed for.
 *
 * The matrix is cut into panels (loops.h), which follow each other, and each of which has all rows.
 * Zeros fill the last panel. The matrices of a batch are packed as one, each below the last. */
#ifndef OPYARD_DEVICES_CPU_LINALG_PACKED_H
#define OPYARD_DEVICES_CPU_LINALG_PACKED_H

#include "devices/cpu/linalg/loops.h"
#include "devices/cpu/workspace.h"

typedef struct packed_matrix {
  packed_header header;
  TF_DataType dtype; /* float for weights that are 16-bit floats */
  simd_level level;  /* of the loops that read it */
  int64_t rows, columns;
  int64_t width; /* of a panel */
  int64_t count; /* of the matrices that it was packed from */
  bool was_transposed;
  _Alignas(MEM_ALIGNMENT) char elements[];
} packed_matrix;

/* NULL unless the tensor is packed. */
static inline const packed_matrix *packed_matrix_of(const TF_Tensor *weights) {
  return weights->storage->is_packed ? tensor_data(weights) : NULL;
}

/* In elements. `column` is the first of a panel. */
static inline int64_t packed_offset(const packed_matrix *self, int64_t row, int64_t column) {
  return column * self->rows + row * self->width;
}

/* The width of the panels that weights of this type would get. */
int64_t packed_width(TF_DataType dtype);

/* Matrices that follow each other in memory, as a product reads them. */
typedef struct matrix_stack {
  TF_DataType dtype;
  const void *elements;
  int64_t count, rows, columns; /* none is 0 */
  bool is_transposed;           /* in memory, each has contiguous columns */
} matrix_stack;

/* The bytes of a packed tensor, made on the threads that its reader may use. NULL if memory ran
 * out. Its header can unpack it, unless the weights are 16-bit floats. */
storage *packed_matrix_new(const plan *reader, matrix_stack weights);

/* The matrices as they were, but in its own dtype. NULL if memory ran out. */
const void *packed_matrix_unpack(const packed_matrix *self, workspace *space);

#endif
