/* The Segment and UnsortedSegment ops. */
#include "ops/scatter/segment.h"

/* A loop without an exit, which the compiler can vectorize. */
static ALWAYS_INLINE bool never_fall(rule_ints ids, TF_DataType dtype) {
  int falls = 0;
  for (int64_t i = 1; i < ids.count; i++)
    falls |= integer_at(dtype, ids.data, i) < integer_at(dtype, ids.data, i - 1);
  return !falls;
}

static TF_Code check_sorted(rule_ints ids, TF_Status *status) {
  if (ids.count == 0 ||
      (rule_int_at(&ids, 0) >= 0 &&
       (ids.dtype == TF_INT32 ? never_fall(ids, TF_INT32) : never_fall(ids, ids.dtype))))
    return TF_OK;
  int64_t at = 0;
  while (rule_int_at(&ids, at) >= (at > 0 ? rule_int_at(&ids, at - 1) : 0)) at++;
  return status_invalid(status,
                        "element %lld of segment_ids is %lld, but the ids must be sorted and "
                        "not negative",
                        (long long)at, (long long)rule_int_at(&ids, at));
}

/* An op without num_segments has as many as its last id asks for. */
static TF_Code count_segments(const rule_inputs *inputs, bool is_sorted, int64_t *out,
                              TF_Status *status) {
  rule_ints ids;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, is_sorted, is_sorted ? 1 : SHAPE_MAX_RANK,
                                        "segment_ids", &ids, status));
  if (is_sorted && ids.known) STATUS_RETURN_IF_ERROR(check_sorted(ids, status));
  *out = SHAPE_UNKNOWN;
  if (inputs->count == 2) {
    if (!ids.known) return TF_OK;
    return rule_add_dims(ids.count ? rule_int_at(&ids, ids.count - 1) : 0, ids.count > 0, out,
                         status);
  }
  rule_int given;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 2, 0, "num_segments", &given, status));
  if (given.value < 0)
    return status_invalid(status, "num_segments is %lld, but must be at least 0",
                          (long long)given.value);
  if (given.known) *out = given.value;
  return TF_OK;
}

static TF_Code segment_rule(const rule_inputs *inputs, bool is_sorted, shape_buffer *out,
                            TF_Status *status) {
  shape data = rule_shape(inputs, 0), ids = rule_shape(inputs, 1);
  int64_t segments;
  STATUS_RETURN_IF_ERROR(count_segments(inputs, is_sorted, &segments, status));
  int id_rank = is_sorted ? 1 : ids.rank;
  out->rank = SHAPE_UNKNOWN;
  if (data.rank == SHAPE_UNKNOWN || id_rank == SHAPE_UNKNOWN) return TF_OK;
  bool fits = id_rank <= data.rank;
  for (int i = 0; fits && i < id_rank; i++)
    fits = rule_merge_dim(&(int64_t){data.dims[i]}, rule_dim(ids, i));
  if (!fits)
    return status_invalid(status, "data has shape %s, but must start with that of segment_ids, %s",
                          SHAPE_STRING(data), SHAPE_STRING(ids));
  shape_buffer_set(out, (shape){data.rank - id_rank, id_rank ? data.dims + id_rank : data.dims});
  return shape_buffer_insert(out, 0, segments, status);
}

static TF_Code sorted_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return segment_rule(inputs, true, out, status);
}

static TF_Code unsorted_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return segment_rule(inputs, false, out, status);
}

SHAPE_FUNCTION(infer_sorted, sorted_rule)
SHAPE_FUNCTION(infer_unsorted, unsorted_rule)

/* A negative id leaves its row out. As in TensorFlow, the ids of empty data are not looked at. */
static void compute_segments(void *state, TF_OpKernelContext *context) {
  const segment_reduction *how = state;
  const TF_Tensor *data = context->inputs[0];
  rule_ints ids = indices_of(context->inputs[1]);
  TF_Tensor *output = kernel_output_by_rule(context, how->is_sorted ? sorted_rule : unsorted_rule);
  if (context->status.code != TF_OK) return;
  int64_t segments = tensor_dims(context->outputs[0])[0];
  if (context->plan->input_count > 2 && data->count > 0 &&
      check_indices(ids, INT64_MIN, segments, "segment_ids", &context->status) != TF_OK)
    return;
  if (output) segment_reduce(context, *how, output, segments, ids, data);
}

#define SEGMENTS(name, infer, ...)                                                   \
  OP(name, infer,                                                                    \
     KERNEL(.devices = ON_CPU, TYPES("T", DTYPES_NUMBERS), .index_attr = "Tindices", \
            .code = {.compute = compute_segments,                                    \
                     .data = &(const segment_reduction){__VA_ARGS__}}))

#define SORTED(name, ...) SEGMENTS(name, infer_sorted, __VA_ARGS__, .is_sorted = true)
#define UNSORTED(name, ...) SEGMENTS(name, infer_unsorted, __VA_ARGS__)

static const builtin_op ops[] = {
    SORTED("SegmentSum", .op = SCATTER_ADD),
    SORTED("SegmentMean", .op = SCATTER_ADD, .averages = true),
    SORTED("SegmentProd", .op = SCATTER_MULTIPLY),
    SORTED("SegmentMin", .op = SCATTER_MIN, .empty_is_zero = true),
    SORTED("SegmentMax", .op = SCATTER_MAX, .empty_is_zero = true),
    SORTED("SegmentSumV2", .op = SCATTER_ADD),
    SORTED("SegmentProdV2", .op = SCATTER_MULTIPLY),
    SORTED("SegmentMinV2", .op = SCATTER_MIN),
    SORTED("SegmentMaxV2", .op = SCATTER_MAX),
    UNSORTED("UnsortedSegmentSum", .op = SCATTER_ADD),
    UNSORTED("UnsortedSegmentProd", .op = SCATTER_MULTIPLY),
    UNSORTED("UnsortedSegmentMin", .op = SCATTER_MIN),
    UNSORTED("UnsortedSegmentMax", .op = SCATTER_MAX),
};

OP_TABLE(scatter_segment_ops, ops);
