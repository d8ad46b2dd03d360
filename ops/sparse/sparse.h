/* A sparse tensor is three tensors: a vector of values, a matrix with the coordinates of each, and
 * the dense shape. A value with its coordinates is an entry. Entries should be in row-major order
 * and inside the shape, but no kernel may rely on that unchecked. */
#ifndef OPYARD_OPS_SPARSE_SPARSE_H
#define OPYARD_OPS_SPARSE_SPARSE_H

#include "ops/sparse/rows.h"

typedef struct sparse_tensor {
  int64_t count, rank; /* in a shape function they may be unknown */
  /* In a shape function these may be NULL, and need not agree with the sizes above. */
  const TF_Tensor *indices, *values, *dense_shape;
} sparse_tensor;

/* Checks the shapes of three inputs, the first at `first` and the others `step` apart. */
TF_Code sparse_rule(const rule_inputs *inputs, int first, int step, sparse_tensor *out,
                    TF_Status *status);

/* Checks that no size in the dense shape is negative and, if `must_fit`, that it is a shape which a
 * dense tensor can have. */
TF_Code sparse_check_shape(const sparse_tensor *self, bool must_fit, TF_Status *status);

/* For a sparse tensor whose indices are int64. */
static inline const int64_t *sparse_entry(const sparse_tensor *self, int64_t entry) {
  return (const int64_t *)tensor_data(self->indices) + entry * self->rank;
}

static inline const int64_t *sparse_dims(const sparse_tensor *self) {
  return tensor_data(self->dense_shape);
}

/* Compares coordinates in row-major order, with a result like that of memcmp. */
static inline int sparse_compare(const int64_t *a, const int64_t *b, int64_t rank) {
  for (int64_t i = 0; i < rank; i++)
    if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
  return 0;
}

bool sparse_is_sorted(const int64_t *coordinates, int64_t count, int64_t rank);

/* The entries' numbers in row-major order. Equal entries keep their order. */
int64_t *sparse_sort(workspace *space, const int64_t *coordinates, int64_t count, int64_t rank);

/* Fails the op because a coordinate is not in [0, size). Returns false. */
COLD bool sparse_refuse_index(TF_OpKernelContext *context, int64_t entry, int64_t axis,
                              int64_t index, int64_t size);

/* Finds an entry's place in a dense tensor, whose rank is the number of its coordinates. */
static ALWAYS_INLINE bool sparse_locate(TF_OpKernelContext *context, const TF_Tensor *indices,
                                        int64_t entry, shape dense, int64_t *out) {
  uint64_t place = 0;
  for (int axis = 0; axis < dense.rank; axis++) {
    int64_t index = index_at(indices, entry * dense.rank + axis), size = dense.dims[axis];
    if (UNLIKELY((uint64_t)index >= (uint64_t)size)) {
      sparse_refuse_index(context, entry, axis, index, size);
      return false;
    }
    place = place * (uint64_t)size + (uint64_t)index;
  }
  *out = (int64_t)place;
  return true;
}

/* Checks that every entry is inside the dense shape, which has passed sparse_check_shape. */
bool sparse_check_entries(TF_OpKernelContext *context, const sparse_tensor *self);

/* The outputs that make a sparse tensor. */
typedef struct sparse_output {
  int64_t *indices, *dims;
  TF_Tensor *values;
} sparse_output;

/* These set three outputs, the first at `first` and the others `step` apart. */
bool sparse_allocate(TF_OpKernelContext *context, int first, int step, int64_t count, int64_t rank,
                     sparse_output *out);
void sparse_infer(TF_ShapeInferenceContext *context, int first, int step, int64_t count,
                  int64_t rank, TF_Status *status);

#endif
