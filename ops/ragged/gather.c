/* RaggedGather picks outermost rows. Each axis of the indices after the first adds a level to the
 * result, and a scalar takes one away. */
#include "ops/ragged/ragged.h"

static TF_Code gather_rule(const rule_inputs *inputs, int result_levels, TF_Status *status) {
  int levels = inputs->count - 2, rank = rule_shape(inputs, levels + 1).rank;
  STATUS_RETURN_IF_ERROR(ragged_rule(inputs, levels, status));
  if (rank == SHAPE_UNKNOWN || result_levels == levels + rank - 1) return TF_OK;
  return status_invalid(status, "OUTPUT_RAGGED_RANK is %d, but must be %d for indices of rank %d",
                        result_levels, levels + rank - 1, rank);
}

static void infer_gather(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int result_levels = context->output_count - 1;
  if (gather_rule(&inputs, result_levels, status) != TF_OK) return;
  for (int i = 0; i < result_levels; i++) rows_infer_vector(context, i, SHAPE_UNKNOWN, status);
  shape_buffer values;
  shape_buffer_set(&values, context->inputs[inputs.count - 2]);
  values.dims[0] = SHAPE_UNKNOWN;
  rows_infer(context, result_levels, shape_of(&values), status);
}

/* What one index picks at some level. */
typedef struct span {
  int64_t begin, end;
} span;

/* Turns spans of `*total` rows into spans of the items in them, and writes those rows' splits to
 * an output unless that is negative. */
static bool descend(TF_OpKernelContext *context, const TF_Tensor *splits, span *spans,
                    int64_t count, int output, int64_t *total) {
  int64_t rows = *total;
  *total = 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t items = index_at(splits, spans[i].end) - index_at(splits, spans[i].begin);
    if (rule_add_dims(*total, items, total, &context->status) != TF_OK) return false;
  }
  TF_Tensor *result = output < 0 ? NULL : rows_output_splits(context, output, rows, *total);
  if (output >= 0 && !result) return false;
  for (int64_t i = 0, written = 0, before = 0; i < count; i++) {
    span items = {index_at(splits, spans[i].begin), index_at(splits, spans[i].end)};
    for (int64_t row = spans[i].begin; result && row < spans[i].end; row++)
      index_set(result, ++written, before + (index_at(splits, row + 1) - items.begin));
    before += items.end - items.begin;
    spans[i] = items;
  }
  return true;
}

static void gather(TF_OpKernelContext *context, int levels, span *spans) {
  const TF_Tensor *values = context->inputs[levels], *indices = context->inputs[levels + 1];
  int64_t rows = context->inputs[0]->count - 1, total = indices->count;
  for (int64_t i = 0; i < indices->count; i++) {
    int64_t index = index_at(indices, i);
    if (index < 0 || index >= rows) {
      status_format(&context->status, TF_INVALID_ARGUMENT,
                    "element %lld of indices is %lld, but must be in [0, %lld)", (long long)i,
                    (long long)index, (long long)rows);
      return;
    }
    spans[i] = (span){index, index + 1};
  }
  if (!ragged_output_even_splits(context, tensor_shape(indices))) return;
  int output = indices->rank - 1;
  for (int level = 0; level < levels; level++)
    if (!descend(context, context->inputs[level], spans, indices->count, output++, &total)) return;
  TF_Tensor *result = ragged_output_values(context, output, values, total);
  int64_t size = ragged_row_size(values);
  for (int64_t i = 0, at = 0; result && i < indices->count; i++) {
    int64_t count = (spans[i].end - spans[i].begin) * size;
    if (!rows_copy(context, result, at, values, spans[i].begin * size, count)) return;
    at += count;
  }
}

static void compute_gather(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  int levels = inputs.count - 2;
  if (gather_rule(&inputs, context->plan->output_count - 1, &context->status) != TF_OK ||
      !ragged_check(context, levels, RAGGED_PART))
    return;
  workspace space = {.context = context};
  span *spans = workspace_zeroed(&space, context->inputs[levels + 1]->count, sizeof *spans);
  if (spans) gather(context, levels, spans);
  workspace_release(&space);
}

static const builtin_op ops[] = {
    OP("RaggedGather", infer_gather,
       KERNEL(.constraints = {{"Tvalues", DTYPES_ALL},
                              {"Tindices", AS_DEFINED},
                              {"Tsplits", AS_DEFINED}},
              HOST_MOVES(compute_gather))),
};

OP_TABLE(ragged_gather_ops, ops);
