/* RaggedTensorToSparse. */
#include "ops/ragged/ragged.h"
#include "ops/sparse/sparse.h"

static void infer_to_sparse(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int levels = inputs.count - 1;
  int64_t count;
  if (ragged_rule(&inputs, levels, status) != TF_OK) return;
  shape values = context->inputs[levels];
  if (rule_count(values, &count, status) != TF_OK) return;
  for (int i = 0; i < values.rank; i++)
    if (values.dims[i] == 0) count = 0;
  sparse_infer(context, 0, 1, count, values.rank < 0 ? SHAPE_UNKNOWN : levels + values.rank,
               status);
}

static int64_t longest_row(const TF_Tensor *splits) {
  int64_t longest = 0;
  for (int64_t i = 1; i < splits->count; i++) {
    int64_t length = index_at(splits, i) - index_at(splits, i - 1);
    if (length > longest) longest = length;
  }
  return longest;
}

/* The values are not empty. */
static void write_indices(TF_Tensor *const *splits, int levels, const TF_Tensor *values,
                          int64_t *entry) {
  int64_t rows[SHAPE_MAX_RANK] = {0}, size = ragged_row_size(values), rank = levels + values->rank;
  for (int64_t i = 0; i < tensor_dims(values)[0]; i++) {
    int64_t item = i;
    for (int level = levels - 1; level >= 0; level--) {
      while (index_at(splits[level], rows[level] + 1) <= item) rows[level]++;
      entry[level + 1] = item - index_at(splits[level], rows[level]);
      item = rows[level];
    }
    entry[0] = item;
    for (int axis = 1; axis < values->rank; axis++) entry[levels + axis] = 0;
    entry += rank;
    /* Each further element of the value counts the inner coordinates on by one. */
    for (int64_t k = 1; k < size; k++, entry += rank) {
      memcpy(entry, entry - rank, rank * sizeof *entry);
      for (int axis = values->rank - 1; ++entry[levels + axis] == tensor_dims(values)[axis]; axis--)
        entry[levels + axis] = 0;
    }
  }
}

static void compute_to_sparse(void *state UNUSED, TF_OpKernelContext *context) {
  int levels = context->plan->input_count - 1;
  if (!ragged_check(context, levels, RAGGED_ALL)) return;
  const TF_Tensor *values = context->inputs[levels];
  TF_Tensor *indices = rows_output_matrix(context, 0, values->count, levels + values->rank);
  TF_Tensor *dense_shape = rows_output_vector(context, 2, levels + values->rank);
  if (!indices || !dense_shape ||
      !kernel_view_output(context, 1, values, (shape){1, &values->count}))
    return;
  int64_t *dims = tensor_data(dense_shape);
  dims[0] = context->inputs[0]->count - 1;
  for (int level = 0; level < levels; level++)
    dims[level + 1] = longest_row(context->inputs[level]);
  for (int axis = 1; axis < values->rank; axis++) dims[levels + axis] = tensor_dims(values)[axis];
  if (values->count > 0) write_indices(context->inputs, levels, values, tensor_data(indices));
}

static const builtin_op ops[] = {
    OP("RaggedTensorToSparse", infer_to_sparse,
       KERNEL(.index_attr = "Tsplits", HOST_MOVES(compute_to_sparse))),
};

OP_TABLE(ragged_to_sparse_ops, ops);
