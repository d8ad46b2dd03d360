/* A batch of matrix products, as the engine of any device takes it. */
#ifndef OPYARD_OPS_LINALG_PRODUCT_H
#define OPYARD_OPS_LINALG_PRODUCT_H

#include "ops/linalg/matmul.h"

/* In elements, as are all strides here. */
typedef struct matrix_strides {
  int64_t row, column;
} matrix_strides;

/* Of a matrix without gaps, whose columns are contiguous if it `is_transposed`. */
static inline matrix_strides matrix_strides_dense(int64_t rows, int64_t columns,
                                                  bool is_transposed) {
  return is_transposed ? (matrix_strides){1, rows} : (matrix_strides){columns, 1};
}

/* c = a x b, where no size is 0 and `c` overlaps nothing. Any strides work for `a` and `b`, but
 * only a matrix whose rows or columns are contiguous is multiplied at full speed. */
typedef struct product {
  TF_DataType dtype;
  matmul_sizes sizes;
  const void *a, *b;
  void *c;
  matrix_strides a_strides, b_strides;
  int64_t c_row_stride;
} product;

/* A step along this dimension moves each matrix by its stride, which is 0 where it repeats. */
typedef struct product_dim {
  int64_t size, a, b, c;
} product_dim;

#endif
