/* What the loops over sparse and ragged tensors share. All tensors are in host memory. A function
 * that takes the kernel's context and gives false or NULL has failed the op. */
#ifndef OPYARD_OPS_SPARSE_ROWS_H
#define OPYARD_OPS_SPARSE_ROWS_H

#include "ops/elements.h"
#include "ops/family.h"
#include "ops/workspace.h"

/* These allocate an output, unless the op has failed already. So only the last of several results
 * needs a check. */
TF_Tensor *rows_output(TF_OpKernelContext *context, int index, shape dims);

static inline TF_Tensor *rows_output_vector(TF_OpKernelContext *context, int index, int64_t size) {
  return rows_output(context, index, (shape){1, &size});
}

static inline TF_Tensor *rows_output_matrix(TF_OpKernelContext *context, int index, int64_t rows,
                                            int64_t columns) {
  return rows_output(context, index, (shape){2, (int64_t[]){rows, columns}});
}

/* Row splits for `rows` rows that hold `total` items. The first is set to 0. */
TF_Tensor *rows_output_splits(TF_OpKernelContext *context, int index, int64_t rows, int64_t total);

/* Initializes an unset tensor. */
bool rows_temporary(TF_OpKernelContext *context, TF_DataType dtype, shape dims, TF_Tensor *out);

/* Copies `count` elements between tensors of one dtype. */
static ALWAYS_INLINE bool rows_copy(TF_OpKernelContext *context, TF_Tensor *to, int64_t to_at,
                                    const TF_Tensor *from, int64_t from_at, int64_t count) {
  size_t size = dtype_size(to->dtype), bytes = (size_t)count * size;
  char *target = (char *)tensor_data(to) + to_at * size;
  const char *source = (const char *)tensor_data(from) + from_at * size;
  if (dtype_is_boxed(to->dtype))
    return tensor_copy_elements(target, source, to->dtype, count, &context->status) == TF_OK;
  if (bytes == 4)
    memcpy(target, source, 4);
  else if (bytes == 8)
    memcpy(target, source, 8);
  else if (bytes > 0)
    memcpy(target, source, bytes);
  return true;
}

/* These copy `count` rows of `width` elements: row places[i] to row i, or row i to row places[i].
 * A scalar `from` stands for as many rows as are needed. */
bool rows_gather(TF_OpKernelContext *context, TF_Tensor *to, const TF_Tensor *from,
                 const int64_t *places, int64_t count, int64_t width);
bool rows_scatter(TF_OpKernelContext *context, TF_Tensor *to, const TF_Tensor *from,
                  const int64_t *places, int64_t count, int64_t width);

/* For shape functions. These do nothing once `status`, which is not NULL, holds an error. */

void rows_infer(TF_ShapeInferenceContext *context, int index, shape value, TF_Status *status);

static inline void rows_infer_vector(TF_ShapeInferenceContext *context, int index, int64_t size,
                                     TF_Status *status) {
  rows_infer(context, index, (shape){1, &size}, status);
}

static inline void rows_infer_matrix(TF_ShapeInferenceContext *context, int index, int64_t rows,
                                     int64_t columns, TF_Status *status) {
  rows_infer(context, index, (shape){2, (int64_t[]){rows, columns}}, status);
}

/* The number of row splits for so many rows, which may be unknown. */
static inline int64_t rows_split_count(int64_t rows) {
  return rows == SHAPE_UNKNOWN || rows == INT64_MAX ? SHAPE_UNKNOWN : rows + 1;
}

/* Checks that `given` is a vector, and merges its length into `*length`, which may be unknown. */
TF_Code rows_vector_rule(shape given, int64_t *length, const char *what, TF_Status *status);

/* For a scalar that TensorFlow takes in any shape of one element. */
TF_Code rows_single_rule(shape given, const char *what, TF_Status *status);

#define HOST_CODE(function) .devices = ON_CPU, .code = {.compute = (function)}
#define HOST_MOVES(function) .devices = ON_CPU, KERNEL_MOVES(function)

/* A kernel whose state is the `const attr_set *` of its op, with defaults. */
void *rows_keep_attrs(TF_OpKernelConstruction *construction);
void rows_drop_attrs(void *attrs);

#define HOST_CODE_WITH_ATTRS(function) \
  .devices = ON_CPU,                   \
  .code = {.create = rows_keep_attrs, .compute = (function), .destroy = rows_drop_attrs}

#endif
