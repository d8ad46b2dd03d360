/* SparseFillEmptyRows and RaggedFillEmptyRows give each row without a value the default one. The
 * ragged op's row ids are like the indices of a sparse vector. */
#include "ops/sparse/sparse.h"

enum { OUT_INDICES, OUT_VALUES, OUT_IS_EMPTY, OUT_NEW_PLACES };

/* `*rows` is unknown only in a shape function. */
static TF_Code fill_rule(const rule_inputs *inputs, bool is_ragged, sparse_tensor *input,
                         int64_t *rows, TF_Status *status) {
  if (is_ragged) {
    *input = (sparse_tensor){SHAPE_UNKNOWN, 1, rule_value(inputs, 0), rule_value(inputs, 1), NULL};
    STATUS_RETURN_IF_ERROR(
        rows_vector_rule(rule_shape(inputs, 0), &input->count, "value_rowids", status));
    STATUS_RETURN_IF_ERROR(
        rows_vector_rule(rule_shape(inputs, 1), &input->count, "values", status));
  } else {
    STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 0, 1, input, status));
    if (input->rank == 0) return status_invalid(status, "dense_shape is empty, so it has no rows");
  }
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 3), 0, "default_value", status));
  rule_ints sizes;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 2, !is_ragged, !is_ragged,
                                        is_ragged ? "nrows" : "dense_shape", &sizes, status));
  bool is_known = sizes.known && sizes.count > 0;
  *rows = is_known ? rule_int_at(&sizes, 0) : SHAPE_UNKNOWN;
  if (is_known && *rows < 0)
    return status_invalid(status, "the number of rows is %lld, but may not be negative",
                          (long long)*rows);
  return TF_OK;
}

static void infer_fill(TF_ShapeInferenceContext *context, bool is_ragged, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  sparse_tensor input;
  int64_t rows;
  if (fill_rule(&inputs, is_ragged, &input, &rows, status) != TF_OK) return;
  rows_infer(context, OUT_INDICES,
             (shape){is_ragged ? 1 : 2, (int64_t[]){SHAPE_UNKNOWN, input.rank}}, status);
  rows_infer_vector(context, OUT_VALUES, SHAPE_UNKNOWN, status);
  rows_infer_vector(context, OUT_IS_EMPTY, rows, status);
  rows_infer_vector(context, OUT_NEW_PLACES, input.count, status);
}

/* `next` starts with the number of entries in each row, and then holds where its next one goes. */
static void fill(TF_OpKernelContext *context, const sparse_tensor *input, int64_t rows,
                 int64_t *next, bool is_sorted) {
  TF_Tensor *flags = rows_output_vector(context, OUT_IS_EMPTY, rows);
  TF_Tensor *map = rows_output_vector(context, OUT_NEW_PLACES, input->count);
  if (!flags || !map) return;
  bool *is_empty = tensor_data(flags);
  int64_t *new_places = tensor_data(map), total = 0, rank = input->rank;
  for (int64_t row = 0; row < rows; row++) {
    int64_t count = next[row];
    is_empty[row] = count == 0;
    next[row] = total;
    total += count ? count : 1;
  }
  if (is_sorted && total == input->count) {
    for (int64_t i = 0; i < total; i++) new_places[i] = i;
    if (kernel_share_output(context, OUT_INDICES, input->indices))
      kernel_share_output(context, OUT_VALUES, input->values);
    return;
  }
  TF_Tensor *indices =
      rows_output(context, OUT_INDICES, (shape){input->indices->rank, (int64_t[]){total, rank}});
  TF_Tensor *values = rows_output_vector(context, OUT_VALUES, total);
  if (!indices || !values) return;
  int64_t *entries = tensor_data(indices);
  const int64_t *given = tensor_data(input->indices);
  for (int64_t i = 0, count = input->count; i < count; i++) new_places[i] = next[given[i * rank]]++;
  if (!rows_scatter(context, indices, input->indices, new_places, input->count, rank) ||
      !rows_scatter(context, values, input->values, new_places, input->count, 1))
    return;
  for (int64_t row = 0; row < rows; row++) {
    if (!is_empty[row]) continue;
    for (int64_t k = 0; k < rank; k++) entries[next[row] * rank + k] = k == 0 ? row : 0;
    if (!rows_copy(context, values, next[row], context->inputs[3], 0, 1)) return;
  }
}

static void compute_fill(TF_OpKernelContext *context, bool is_ragged) {
  rule_inputs inputs = kernel_rule_inputs(context);
  sparse_tensor input;
  int64_t rows;
  if (fill_rule(&inputs, is_ragged, &input, &rows, &context->status) != TF_OK) return;
  workspace space = {.context = context};
  int64_t *counts = workspace_zeroed(&space, rows, sizeof *counts), previous = 0;
  bool is_valid = counts != NULL, is_sorted = true;
  for (int64_t i = 0; is_valid && i < input.count; i++) {
    int64_t row = *sparse_entry(&input, i);
    if (row >= 0 && row < rows)
      counts[row]++;
    else
      is_valid = sparse_refuse_index(context, i, 0, row, rows);
    is_sorted &= row >= previous;
    previous = row;
  }
  if (is_valid) fill(context, &input, rows, counts, is_sorted);
  workspace_release(&space);
}

static void infer_sparse(TF_ShapeInferenceContext *context, TF_Status *status) {
  infer_fill(context, false, status);
}

static void infer_ragged(TF_ShapeInferenceContext *context, TF_Status *status) {
  infer_fill(context, true, status);
}

static void compute_sparse(void *state UNUSED, TF_OpKernelContext *context) {
  compute_fill(context, false);
}

static void compute_ragged(void *state UNUSED, TF_OpKernelContext *context) {
  compute_fill(context, true);
}

static const builtin_op ops[] = {
    OP("SparseFillEmptyRows", infer_sparse, KERNEL(ANY_TYPE("T"), HOST_MOVES(compute_sparse))),
    OP("RaggedFillEmptyRows", infer_ragged, KERNEL(ANY_TYPE("T"), HOST_MOVES(compute_ragged))),
};

OP_TABLE(sparse_fill_rows_ops, ops);
