/* SparseSegmentSum, Mean and SqrtN, which combine the rows that an embedding lookup picks. With a
 * fourth input they are the ops that end in WithNumSegments. */
#include "ops/sparse/combine.h"

static TF_Code segment_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return combination_rule(inputs, "num_segments", out, status);
}
SHAPE_FUNCTION(infer_segment, segment_rule)

/* Checks the ids and the indices, and works out the number of segments if that is unknown. */
static TF_Code check_terms(TF_Tensor *const *inputs, int64_t *segments, TF_Status *status) {
  int64_t previous = 0, rows = tensor_dims(inputs[0])[0], count = inputs[1]->count;
  int64_t limit = *segments == SHAPE_UNKNOWN ? INT64_MAX : *segments;
  for (int64_t i = 0; i < count; i++) {
    int64_t index = index_at(inputs[1], i), id = index_at(inputs[2], i);
    if (UNLIKELY(index < 0 || index >= rows))
      return status_invalid(status, "indices[%lld] is %lld, but must be in [0, %lld)", (long long)i,
                            (long long)index, (long long)rows);
    if (UNLIKELY(id < previous || id >= limit))
      return status_invalid(status,
                            "segment_ids[%lld] is %lld, but must be in [%lld, %lld), since the ids "
                            "may not decrease",
                            (long long)i, (long long)id, (long long)previous, (long long)limit);
    previous = id;
  }
  if (*segments == SHAPE_UNKNOWN) *segments = count ? previous + 1 : 0;
  return TF_OK;
}

static void compute_segment(void *how, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (segment_rule(&inputs, &result, &context->status) != TF_OK ||
      check_terms(context->inputs, &result.dims[0], &context->status) != TF_OK)
    return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output || output->count == 0) return;
  int64_t segments = result.dims[0], count = context->inputs[1]->count;
  workspace space = {.context = context};
  int64_t *starts = workspace_zeroed(&space, segments + 1 + count, sizeof *starts);
  if (!starts) return;
  int64_t *picks = starts + segments + 1;
  for (int64_t i = 0; i < count; i++) {
    picks[i] = index_at(context->inputs[1], i);
    starts[index_at(context->inputs[2], i) + 1] = i + 1;
  }
  for (int64_t i = 0; i < segments; i++)
    if (starts[i + 1] == 0) starts[i + 1] = starts[i];
  combination_run(context, &(combination){.output = output,
                                          .matrix = tensor_data(context->inputs[0]),
                                          .width = output->count / segments,
                                          .starts = starts,
                                          .picks = picks,
                                          .combiner = *(const combiner *)how});
  workspace_release(&space);
}

#define SEGMENT(how) COMBINER_KERNEL(compute_segment, how)

static const builtin_op ops[] = {
    OP("SparseSegmentSum", infer_segment, SEGMENT(COMBINE_SUM)),
    OP("SparseSegmentMean", infer_segment, SEGMENT(COMBINE_MEAN)),
    OP("SparseSegmentSqrtN", infer_segment, SEGMENT(COMBINE_SQRT_N)),
    OP("SparseSegmentSumWithNumSegments", infer_segment, SEGMENT(COMBINE_SUM)),
    OP("SparseSegmentMeanWithNumSegments", infer_segment, SEGMENT(COMBINE_MEAN)),
    OP("SparseSegmentSqrtNWithNumSegments", infer_segment, SEGMENT(COMBINE_SQRT_N)),
};

OP_TABLE(sparse_segment_ops, ops);
