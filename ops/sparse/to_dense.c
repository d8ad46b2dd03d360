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

static ALWAYS_INLINE bool locate_all(TF_OpKernelContext *context, int64_t count, shape dense,
                                     int64_t *restrict places) {
  const TF_Tensor *indices = context->inputs[0];
  for (int64_t i = 0; i < count; i++)
    if (!sparse_locate(context, indices, i, dense, &places[i])) return false;
  return true;
}

static TF_Code check_order(const int64_t *places, int64_t count, TF_Status *status) {
  for (int64_t i = 1; i < count; i++)
    if (UNLIKELY(places[i] <= places[i - 1]))
      return status_invalid(
          status,
          places[i] == places[i - 1]
              ? "indices[%lld] is repeated; each place can have only one value"
              : "indices[%lld] is out of order; SparseReorder sorts a sparse tensor",
          (long long)i);
  return TF_OK;
}

static void compute_to_dense(void *validate_indices, TF_OpKernelContext *context) {
  const TF_Tensor *indices = context->inputs[0], *values = context->inputs[2];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (to_dense_rule(&inputs, &result, &context->status) != TF_OK ||
      shape_count(shape_of(&result), &(int64_t){0}, &context->status) != TF_OK)
    return;
  int64_t count = indices->rank == 0 ? 1 : tensor_dims(indices)[0];
  /* Indices without columns take no memory, and can claim any number of rows. */
  if (result.rank == 0 && values->rank == 0 && count > 2) count = 2;
  workspace space = {.context = context};
  int64_t *places = workspace_zeroed(&space, count, sizeof *places);
  /* Most are matrices, whose loop the compiler can unroll. */
  if (places &&
      (result.rank == 2 ? locate_all(context, count, (shape){2, result.dims}, places)
                        : locate_all(context, count, shape_of(&result), places)) &&
      (!((const attr_value *)validate_indices)->bits ||
       check_order(places, count, &context->status) == TF_OK)) {
    TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
    if (output && kernel_fill(context, output, tensor_data(context->inputs[3])))
      rows_scatter(context, output, values, places, count, 1);
  }
  workspace_release(&space);
}

static const builtin_op ops[] = {
    OP("SparseToDense", infer_to_dense,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), .index_attr = "Tindices",
              KERNEL_MOVES_WITH(compute_to_dense, "validate_indices"))),
};

OP_TABLE(sparse_to_dense_ops, ops);
