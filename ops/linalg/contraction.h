/* Einsum, as one batch of matrix products on any device. Each tensor is seen as a stride for every
 * label, which covers transposing, diagonals and broadcasting. A tensor is copied only if its
 * labels do not merge into the rows and columns of a matrix where it lies. */
#ifndef OPYARD_OPS_LINALG_CONTRACTION_H
#define OPYARD_OPS_LINALG_CONTRACTION_H

#include "ops/linalg/einsum.h"
#include "ops/linalg/product.h"
#include "ops/strided_map.h"
#include "runtime/kernel_api/kernel.h"

/* What a device lends. Each may fail the op. */
typedef struct contraction_tools {
  void *(*take)(void *space, TF_DataType dtype,
                int64_t count); /* 7 times at most; NULL on failure */
  bool (*copy)(TF_OpKernelContext *context, TF_DataType dtype, void *to, const void *from,
               const strided_map *map);
  void (*multiply)(TF_OpKernelContext *context, const product *first, const product_dim *batch,
                   int rank);
} contraction_tools;

/* A label whose size is more than 1. */
typedef struct contraction_axis {
  int label;
  int role;
  int64_t size;
  int64_t strides[EINSUM_OUTPUT + 1];
} contraction_axis;

/* It is large: do not zero or copy it whole. */
typedef struct contraction {
  /* The caller sets these after contraction_init. */
  const contraction_tools *tools;
  void *space;
  TF_DataType dtype;
  void *data[EINSUM_OUTPUT + 1];
  const void *one; /* an element, needed if it sums an input */

  TF_OpKernelContext *context;
  bool has_gaps;      /* only a diagonal of the output is written, so the caller zeroes it first */
  bool sums_an_input; /* over a label that no other tensor has */
  int count;
  /* In the output's order and then the inputs', the innermost first. */
  contraction_axis axes[EINSUM_MAX_INPUTS * STRIDED_MAX_RANK];
} contraction;

/* For an op whose output is set, and none of whose tensors is empty. */
void contraction_init(contraction *self, TF_OpKernelContext *context,
                      const einsum_equation *equation);
void contraction_run(contraction *self);

#endif
