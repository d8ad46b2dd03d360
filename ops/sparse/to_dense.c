/* SparseToDense. Its indices may also be a vector or a scalar, and its values a scalar. */
#include "ops/sparse/sparse.h"

static TF_Code to_dense_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape indices = rule_shape(inputs, 0), values = rule_shape(inputs, 2);
  STATUS_RETURN_IF_ERROR(rule_rank_between(indices, 0, 2, "sparse_indices", status));
  int64_t count = indices.rank == 0 ? 1 : rule_dim(indices, 0);
  int64_t rank = indices.rank == 0 || indices.rank == 1 ? 1 : rule_dim(indices, 1);
  STATUS_RETURN_IF_ERROR(rows_vector_rule(rule_shape(inputs, 1), &rank, "output_shape", status));
  if (values.rank != 0)
    STATUS_RETURN_IF_ERROR(rows_vector_rule(values, &count, "sparse_values", status));
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 3), 0, "default_value", status));
  return rule_read_shape(inputs, 1, 1, "output_shape", out, status);
}
SHAPE_FUNCTION(infer_to_dense, to_dense_rule)

static bool check_entries(TF_OpKernelContext *context, int64_t count, shape dense,
                          bool must_ascend) {
  for (int64_t i = 0, place, previous = -1; i < count; i++, previous = place) {
    if (!sparse_locate(context, context->inputs[0], i, dense, &place)) return false;
    if (LIKELY(place > previous) || !must_ascend) continue;
    status_format(&context->status, TF_INVALID_ARGUMENT,
                  place == previous
                      ? "indices[%lld] is repeated; each place can have only one value"
                      : "indices[%lld] is out of order; SparseReorder sorts a sparse tensor",
                  (long long)i);
    return false;
  }
  return true;
}

static void compute_to_dense(void *validate_indices, TF_OpKernelContext *context) {
  const TF_Tensor *indices = context->inputs[0], *values = context->inputs[2];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (to_dense_rule(&inputs, &result, &context->status) != TF_OK ||
      shape_count(shape_of(&result), &(int64_t){0}, &context->status) != TF_OK)
    return;
  shape dense = shape_of(&result);
  int64_t count = indices->rank == 0 ? 1 : tensor_dims(indices)[0];
  /* Indices without columns take no memory, and can claim any number of rows. */
  int64_t first = dense.rank == 0 && count > 2 ? count - 2 : 0;
  if (!check_entries(context, count - first, dense, ((const attr_value *)validate_indices)->bits))
    return;
  TF_Tensor *output = kernel_allocate_output(context, 0, dense);
  if (!output || !kernel_fill(context, output, tensor_data(context->inputs[3]))) return;
  for (int64_t i = first, place; i < count; i++)
    if (!sparse_locate(context, indices, i, dense, &place) ||
        !rows_copy(context, output, place, values, values->rank ? i : 0, 1))
      return;
}

static const builtin_op ops[] = {
    OP("SparseToDense", infer_to_dense,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), .index_attr = "Tindices",
              KERNEL_MOVES_WITH(compute_to_dense, "validate_indices"))),
};

OP_TABLE(sparse_to_dense_ops, ops);
