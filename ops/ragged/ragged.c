#include "ops/ragged/ragged.h"

TF_Code ragged_rule(const rule_inputs *inputs, int levels, TF_Status *status) {
  if (levels >= SHAPE_MAX_RANK)
    return status_invalid(status, "the ragged rank is %d, but must be less than %d", levels,
                          SHAPE_MAX_RANK);
  for (int i = 0; i < levels; i++) {
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, i), 1, "a tensor of row splits", status));
    if (rule_dim(rule_shape(inputs, i), 0) == 0)
      return status_invalid(status, "row splits %d are empty, but need an element even for no rows",
                            i);
  }
  return rule_rank_at_least(rule_shape(inputs, levels), 1, "the tensor of values", status);
}

TF_Code ragged_check_splits(const TF_Tensor *splits, int64_t items, ragged_extent extent,
                            TF_Status *status) {
  if (splits->count == 0) return TF_OK;
  int64_t previous = 0;
  if (extent != RAGGED_PART && index_at(splits, 0) != 0)
    return status_invalid(status, "the first row split is %lld, but must be 0",
                          (long long)index_at(splits, 0));
  for (int64_t i = 0; i < splits->count; i++) {
    int64_t split = index_at(splits, i);
    if (UNLIKELY(split < previous || split > items))
      return status_invalid(status,
                            "row split %lld is %lld, but must be in [%lld, %lld]: splits may not "
                            "decrease, nor pass the number of items",
                            (long long)i, (long long)split, (long long)previous, (long long)items);
    previous = split;
  }
  if (extent != RAGGED_ALL || previous == items) return TF_OK;
  return status_invalid(status, "the last row split is %lld, but must be the number of items, %lld",
                        (long long)previous, (long long)items);
}

bool ragged_check(TF_OpKernelContext *context, int levels, ragged_extent extent) {
  rule_inputs inputs = kernel_rule_inputs(context);
  if (ragged_rule(&inputs, levels, &context->status) != TF_OK) return false;
  for (int i = 0; i < levels; i++) {
    int64_t items = tensor_dims(context->inputs[i + 1])[0] - (i + 1 < levels);
    if (ragged_check_splits(context->inputs[i], items, extent, &context->status) != TF_OK)
      return false;
  }
  return true;
}

TF_Tensor *ragged_output_values(TF_OpKernelContext *context, int index, const TF_Tensor *values,
                                int64_t rows) {
  shape_buffer result;
  shape_buffer_set(&result, tensor_shape(values));
  result.dims[0] = rows;
  return rows_output(context, index, shape_of(&result));
}

bool ragged_output_even_splits(TF_OpKernelContext *context, shape dense) {
  int64_t rows = 1;
  for (int axis = 0; axis + 1 < dense.rank; axis++) {
    rows *= dense.dims[axis];
    TF_Tensor *splits = rows_output_splits(context, axis, rows, rows * dense.dims[axis + 1]);
    if (!splits) return false;
    for (int64_t i = 1; i <= rows; i++) index_set(splits, i, i * dense.dims[axis + 1]);
  }
  return true;
}
