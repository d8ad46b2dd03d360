/* The gradients that training with sparse features needs. */
#include <math.h>

#include "ops/sparse/combine.h"
#include "ops/sparse/number.h"
#include "ops/sparse/sparse.h"

/* The gradient of a SparseSegment op sends each segment's row back to the rows that it picked.
 * With a second output, which names them, only those rows are given. */

static void infer_segment(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  if (combination_rule(&inputs, "output_dim0", &result, status) != TF_OK) return;
  if (context->output_count > 1) {
    result.dims[0] = SHAPE_UNKNOWN;
    rows_infer_vector(context, 1, SHAPE_UNKNOWN, status);
  }
  rows_infer(context, 0, shape_of(&result), status);
}

/* Copies an input of indices that must be below `limit`. */
static bool read_indices(TF_OpKernelContext *context, int input, const char *what, int64_t limit,
                         int64_t *out) {
  for (int64_t i = 0; i < context->inputs[input]->count; i++) {
    out[i] = index_at(context->inputs[input], i);
    if (out[i] >= 0 && out[i] < limit) continue;
    status_format(&context->status, TF_INVALID_ARGUMENT,
                  "%s[%lld] is %lld, but must be in [0, %lld)", what, (long long)i,
                  (long long)out[i], (long long)limit);
    return false;
  }
  return true;
}

typedef struct segment_terms {
  int64_t count;
  int64_t *indices, *ids; /* the inputs */
  int64_t *order;         /* the terms, sorted by index */
} segment_terms;

/* Initializes an unset tensor with what the forward op multiplied each sorted term by. */
static bool find_weights(TF_OpKernelContext *context, const segment_terms *terms, combiner how,
                         TF_Tensor *out) {
  const TF_Tensor *gradient = context->inputs[0];
  workspace space = {.context = context};
  int64_t *sizes = workspace_zeroed(&space, tensor_dims(gradient)[0], sizeof *sizes);
  TF_DataType dtype = gradient->dtype == TF_DOUBLE ? TF_DOUBLE : TF_FLOAT;
  bool is_ready = sizes && rows_temporary(context, dtype, (shape){1, &terms->count}, out);
  for (int64_t i = 0; is_ready && i < terms->count; i++) sizes[terms->ids[i]]++;
  for (int64_t i = 0; is_ready && i < terms->count; i++)
    wide_set(out, i,
             (wide_number){.real = 1 / combiner_divisor(how, sizes[terms->ids[terms->order[i]]])});
  workspace_release(&space);
  return is_ready;
}

static bool starts_row(const segment_terms *terms, int64_t i) {
  return i == 0 || terms->indices[terms->order[i]] != terms->indices[terms->order[i - 1]];
}

static void send_back(TF_OpKernelContext *context, const segment_terms *terms, combiner how,
                      shape_buffer *result) {
  TF_Tensor *unique = NULL, weights = {0};
  if (context->plan->output_count > 1) {
    result->dims[0] = 0;
    for (int64_t i = 0; i < terms->count; i++) result->dims[0] += starts_row(terms, i);
    unique = rows_output_vector(context, 1, result->dims[0]);
    for (int64_t i = 0, row = 0; unique && i < terms->count; i++)
      if (starts_row(terms, i)) index_set(unique, row++, terms->indices[terms->order[i]]);
  }
  TF_Tensor *output = rows_output(context, 0, shape_of(result));
  if (!output || output->count == 0) return;
  int64_t rows = result->dims[0];
  workspace space = {.context = context};
  int64_t *starts = workspace_zeroed(&space, rows + 1 + terms->count, sizeof *starts);
  if (starts && find_weights(context, terms, how, &weights)) {
    int64_t *picks = starts + rows + 1;
    for (int64_t i = 0, row = -1; i < terms->count; i++) {
      row = unique ? row + starts_row(terms, i) : terms->indices[terms->order[i]];
      picks[i] = terms->ids[terms->order[i]];
      starts[row + 1]++;
    }
    for (int64_t row = 0; row < rows; row++) starts[row + 1] += starts[row];
    combination_run(context,
                    &(combination){output, tensor_data(context->inputs[0]), output->count / rows,
                                   starts, picks, &weights, COMBINE_SUM, false});
  }
  tensor_clear(&weights);
  workspace_release(&space);
}

static void compute_segment(void *how, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (combination_rule(&inputs, "output_dim0", &result, &context->status) != TF_OK) return;
  segment_terms terms = {.count = context->inputs[1]->count};
  workspace space = {.context = context};
  terms.indices = workspace_take(&space, 2 * terms.count, sizeof *terms.indices);
  if (!terms.indices) return;
  terms.ids = terms.indices + terms.count;
  if (read_indices(context, 1, "indices", result.dims[0], terms.indices) &&
      read_indices(context, 2, "segment_ids", tensor_dims(context->inputs[0])[0], terms.ids))
    terms.order = sparse_sort(&space, terms.indices, terms.count, 1);
  if (terms.order) send_back(context, &terms, *(const combiner *)how, &result);
  workspace_release(&space);
}

/* The gradient of filling empty rows goes to the values that were there, and else to the default.
 */

static void infer_fill(TF_ShapeInferenceContext *context, TF_Status *status) {
  int64_t count = SHAPE_UNKNOWN;
  if (rows_vector_rule(context->inputs[0], &count, "reverse_index_map", status) != TF_OK ||
      rule_rank(context->inputs[1], 1, "grad_values", status) != TF_OK)
    return;
  rows_infer_vector(context, 0, count, status);
  rows_infer(context, 1, (shape){0}, status);
}

static void compute_fill(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *map = context->inputs[0], *gradient = context->inputs[1];
  if (rule_rank(tensor_shape(map), 1, "reverse_index_map", &context->status) != TF_OK ||
      rule_rank(tensor_shape(gradient), 1, "grad_values", &context->status) != TF_OK)
    return;
  TF_Tensor *values = rows_output_vector(context, 0, map->count);
  TF_Tensor *rest = rows_output(context, 1, (shape){0});
  workspace space = {.context = context};
  int64_t *places = workspace_zeroed(&space, map->count, sizeof *places);
  bool *was_there = workspace_zeroed(&space, gradient->count, sizeof *was_there);
  if (values && rest && places && was_there &&
      read_indices(context, 0, "reverse_index_map", gradient->count, places) &&
      rows_gather(context, values, gradient, places, map->count, 1)) {
    wide_number sum = {0};
    for (int64_t i = 0; i < map->count; i++) was_there[places[i]] = true;
    for (int64_t i = 0; i < gradient->count; i++)
      if (!was_there[i]) sum = wide_apply(WIDE_ADD, gradient->dtype, sum, wide_at(gradient, i));
    wide_set(rest, 0, sum);
  }
  workspace_release(&space);
}

#define SEGMENT(how) COMBINER_KERNEL(compute_segment, how)
#define FILL KERNEL(TYPES("T", DTYPES_NUMBERS), HOST_CODE(compute_fill))

static const builtin_op ops[] = {
    OP("SparseSegmentSumGrad", infer_segment, SEGMENT(COMBINE_SUM)),
    OP("SparseSegmentMeanGrad", infer_segment, SEGMENT(COMBINE_MEAN)),
    OP("SparseSegmentSqrtNGrad", infer_segment, SEGMENT(COMBINE_SQRT_N)),
    OP("SparseSegmentSumGradV2", infer_segment, SEGMENT(COMBINE_SUM)),
    OP("SparseSegmentMeanGradV2", infer_segment, SEGMENT(COMBINE_MEAN)),
    OP("SparseSegmentSqrtNGradV2", infer_segment, SEGMENT(COMBINE_SQRT_N)),
    OP("SparseFillEmptyRowsGrad", infer_fill, FILL),
    OP("RaggedFillEmptyRowsGrad", infer_fill, FILL),
};

OP_TABLE(sparse_gradients_ops, ops);
