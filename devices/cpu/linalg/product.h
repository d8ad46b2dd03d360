/* The CPU's engine for matrix products, in float, double, int32 and int64. Integers wrap.
 *
 * The result is cut into tiles, which threads share (product.c). A tile adds up blocks of the depth
 * (tile.c), and a block is done in vector registers (loops.inc). Each element's sum is taken in an
 * order that depends on the sizes alone, so results do not depend on the number of threads. */
#ifndef OPYARD_DEVICES_CPU_LINALG_PRODUCT_H
#define OPYARD_DEVICES_CPU_LINALG_PRODUCT_H

#include "devices/cpu/linalg/packed.h"
#include "runtime/kernel_api/kernel.h"

typedef struct matrix_block {
  int64_t top, rows, left, columns;
} matrix_block;

/* Stands for a matrix `a` that is nowhere in memory, such as a convolution's patches. */
typedef struct matrix_source {
  /* Writes a block of the batch's matrix `member`, with rows `row_bytes` apart. */
  void (*read)(const void *data, int64_t member, matrix_block block, char *to, int64_t row_bytes);
  const void *data;
  /* 0, or the length of the segments that each row consists of, and that are each contiguous
   * somewhere in memory. `locate` then spares the copy. For a block of whole segments, it writes
   * the address of the first segment of each row, then those of the second, and so on. `zeros` is
   * as long as a segment. */
  int64_t segment;
  void (*locate)(const void *data, int64_t member, matrix_block block, const void *zeros,
                 const void **to);
} matrix_source;

/* Does `first`, and the others of a batch that has `rank` dimensions, the innermost first. Fails
 * the op if memory runs out. */
void product_run(TF_OpKernelContext *context, const product *first, const product_dim *batch,
                 int rank);

/* Each may be NULL. */
typedef struct product_options {
  const matrix_source *a;
  /* What the product's `b` points into, at the start of a row of a panel. The batch's strides for
   * `b` are then those of packed_offset, and `b_strides` is not read. */
  const packed_matrix *b;
  const epilogue *after;
} product_options;

void product_run_with(TF_OpKernelContext *context, const product *first, const product_dim *batch,
                      int rank, product_options options);

#endif
