#include "ops/sparse/sparse.h"

#include <stdlib.h>

TF_Code sparse_rule(const rule_inputs *inputs, int first, int step, sparse_tensor *out,
                    TF_Status *status) {
  shape indices = rule_shape(inputs, first);
  STATUS_RETURN_IF_ERROR(rule_rank(indices, 2, "the tensor of indices", status));
  *out = (sparse_tensor){rule_dim(indices, 0), rule_dim(indices, 1), rule_value(inputs, first),
                         rule_value(inputs, first + step), rule_value(inputs, first + 2 * step)};
  STATUS_RETURN_IF_ERROR(rows_vector_rule(rule_shape(inputs, first + step), &out->count,
                                          "the tensor of values", status));
  return rows_vector_rule(rule_shape(inputs, first + 2 * step), &out->rank, "the dense shape",
                          status);
}

TF_Code sparse_check_shape(const sparse_tensor *self, bool must_fit, TF_Status *status) {
  const int64_t *dims = sparse_dims(self);
  for (int64_t i = 0; i < self->rank; i++)
    if (dims[i] < 0)
      return status_invalid(status, "size %lld of the dense shape is %lld, but may not be negative",
                            (long long)i, (long long)dims[i]);
  if (!must_fit) return TF_OK;
  if (self->rank > SHAPE_MAX_RANK)
    return status_invalid(status, "the dense shape has rank %lld, but the most is %d",
                          (long long)self->rank, SHAPE_MAX_RANK);
  return shape_count((shape){(int)self->rank, dims}, &(int64_t){0}, status);
}

bool sparse_is_sorted(const int64_t *coordinates, int64_t count, int64_t rank) {
  for (int64_t i = 1; i < count; i++, coordinates += rank)
    if (sparse_compare(coordinates, coordinates + rank, rank) > 0) return false;
  return true;
}

typedef struct sort_keys {
  const int64_t *coordinates;
  int64_t rank;
} sort_keys;

/* A merge sort, since qsort_r would allocate. `spare` has room for half of the entries. */
static void sort_entries(const sort_keys *keys, int64_t *order, int64_t count, int64_t *spare) {
  if (count < 2) return;
  int64_t half = count / 2, rank = keys->rank;
  sort_entries(keys, order, half, spare);
  sort_entries(keys, order + half, count - half, spare);
  memcpy(spare, order, (size_t)half * sizeof *order);
  for (int64_t left = 0, right = half; left < half;) {
    int64_t *to = &order[left + right - half];
    bool takes_right =
        right < count && sparse_compare(keys->coordinates + order[right] * rank,
                                        keys->coordinates + spare[left] * rank, rank) < 0;
    *to = takes_right ? order[right++] : spare[left++];
  }
}

int64_t *sparse_sort(workspace *space, const int64_t *coordinates, int64_t count, int64_t rank) {
  int64_t *order = workspace_take(space, count, sizeof *order + sizeof *order / 2);
  if (!order) return NULL;
  for (int64_t i = 0; i < count; i++) order[i] = i;
  if (!sparse_is_sorted(coordinates, count, rank))
    sort_entries(&(sort_keys){coordinates, rank}, order, count, order + count);
  return order;
}

bool sparse_refuse_index(TF_OpKernelContext *context, int64_t entry, int64_t axis, int64_t index,
                         int64_t size) {
  status_format(&context->status, TF_INVALID_ARGUMENT,
                "indices[%lld, %lld] is %lld, but must be in [0, %lld)", (long long)entry,
                (long long)axis, (long long)index, (long long)size);
  return false;
}

bool sparse_check_entries(TF_OpKernelContext *context, const sparse_tensor *self) {
  shape dense = {(int)self->rank, sparse_dims(self)};
  for (int64_t i = 0, place; i < self->count; i++)
    if (!sparse_locate(context, self->indices, i, dense, &place)) return false;
  return true;
}

bool sparse_allocate(TF_OpKernelContext *context, int first, int step, int64_t count, int64_t rank,
                     sparse_output *out) {
  TF_Tensor *indices = rows_output_matrix(context, first, count, rank);
  TF_Tensor *values = rows_output_vector(context, first + step, count);
  TF_Tensor *dims = rows_output_vector(context, first + 2 * step, rank);
  if (!indices || !values || !dims) return false;
  *out = (sparse_output){tensor_data(indices), tensor_data(dims), values};
  return true;
}

void sparse_infer(TF_ShapeInferenceContext *context, int first, int step, int64_t count,
                  int64_t rank, TF_Status *status) {
  rows_infer_matrix(context, first, count, rank, status);
  rows_infer_vector(context, first + step, count, status);
  rows_infer_vector(context, first + 2 * step, rank, status);
}
