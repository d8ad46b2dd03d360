/* Joining strings with a separator: across tensors, along axes, and by segment. */
#include "ops/string/strings.h"

/* Of appending one short string: see ops/host.h. */
enum { WORK_PER_PART = 500 };

/* StringJoin */

/* A scalar joins every element. So an input of unknown rank leaves the result's shape open, unless
 * another has dimensions. */
static TF_Code rule_join(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  bool all_scalars = true;
  out->rank = SHAPE_UNKNOWN;
  for (int i = 0; i < inputs->count; i++) {
    shape input = rule_shape(inputs, i);
    if (input.rank == 0) continue;
    all_scalars = false;
    STATUS_RETURN_IF_ERROR(rule_merge_shape(out, input, "the inputs that are not scalars", status));
  }
  if (all_scalars) out->rank = 0;
  return TF_OK;
}

SHAPE_FUNCTION(infer_join, rule_join)

typedef struct joining {
  const TF_OpKernelContext *context;
  TF_StringView separator;
} joining;

static TF_Code join_inputs(const void *job, int64_t index, text *out, TF_Status *status UNUSED) {
  const joining *self = job;
  for (int i = 0; i < self->context->plan->input_count; i++) {
    const TF_Tensor *input = self->context->inputs[i];
    if (i > 0) string_append(out, self->separator);
    string_append(out, string_at(input, input->rank == 0 ? 0 : index));
  }
  return TF_OK;
}

static void compute_join(void *separator, TF_OpKernelContext *context) {
  strings_fill(context, kernel_output_by_rule(context, rule_join),
               WORK_PER_PART * (context->plan->input_count + (int64_t)1), join_inputs,
               &(joining){context, string_of_attr(*(const attr_value *)separator)});
}

/* ReduceJoin */

typedef struct reduce_options {
  TF_StringView separator;
  bool keep_dims;
} reduce_options;

static TF_Code read_reduce_options(const attr_set *attrs, reduce_options *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "keep_dims", &out->keep_dims, status));
  return rule_attr_string(attrs, "separator", &out->separator, status);
}

CREATE_FUNCTION(create_reduce, reduce_options, read_reduce_options)

/* `order` gets the joined axes as they were given, and then the others from last to first. The
 * input's elements are read with the first of that order changing fastest. */
static TF_Code rule_reduce(const rule_inputs *inputs, bool keep_dims, int order[SHAPE_MAX_RANK],
                           shape_buffer *out, TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  rule_ints axes;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 0,
                                        rule_is_in_kernel(inputs) ? SHAPE_MAX_RANK : 1,
                                        "reduction_indices", &axes, status));
  if (!axes.known || input.rank == SHAPE_UNKNOWN)
    return shape_buffer_set_rank(out, keep_dims ? input.rank : SHAPE_UNKNOWN, status);
  bool is_joined[SHAPE_MAX_RANK] = {0};
  int placed = 0;
  for (int64_t i = 0; i < axes.count; i++) {
    int axis;
    if (rule_axis(rule_int_at(&axes, i), input.rank, "an axis", &axis, status) != TF_OK)
      return status_recode(status,
                           rule_is_in_kernel(inputs) ? TF_OUT_OF_RANGE : TF_INVALID_ARGUMENT);
    if (is_joined[axis]) return status_invalid(status, "axis %d is given twice", axis);
    is_joined[axis] = true;
    order[placed++] = axis;
  }
  for (int axis = input.rank - 1; axis >= 0; axis--)
    if (!is_joined[axis]) order[placed++] = axis;
  out->rank = 0;
  for (int axis = 0; axis < input.rank; axis++)
    if (keep_dims || !is_joined[axis])
      out->dims[out->rank++] = is_joined[axis] ? 1 : input.dims[axis];
  return TF_OK;
}

static void infer_reduce(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  reduce_options options;
  int order[SHAPE_MAX_RANK];
  shape_buffer result;
  if (read_reduce_options(&context->attrs, &options, status) == TF_OK &&
      rule_reduce(&inputs, options.keep_dims, order, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

typedef struct axis_join {
  const TF_Tensor *input;
  TF_StringView separator;
  int64_t parts;                                          /* of each result */
  int64_t sizes[SHAPE_MAX_RANK], strides[SHAPE_MAX_RANK]; /* in the order of rule_reduce */
} axis_join;

static TF_Code join_along_axes(const void *job, int64_t index, text *out,
                               TF_Status *status UNUSED) {
  const axis_join *self = job;
  for (int64_t part = 0; part < self->parts; part++) {
    int64_t offset = 0, rest = index * self->parts + part;
    for (int i = 0; rest > 0; rest /= self->sizes[i++])
      offset += rest % self->sizes[i] * self->strides[i];
    if (part > 0) string_append(out, self->separator);
    string_append(out, string_at(self->input, offset));
  }
  return TF_OK;
}

static void compute_reduce(void *state, TF_OpKernelContext *context) {
  const reduce_options *options = state;
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  int order[SHAPE_MAX_RANK] = {0};
  shape_buffer result;
  if (rule_reduce(&inputs, options->keep_dims, order, &result, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output || input->count == 0) return;
  axis_join job = {input, options->separator, input->count / output->count, {0}, {0}};
  for (int i = 0; i < input->rank; i++) {
    job.sizes[i] = tensor_dims(input)[order[i]];
    job.strides[i] = rule_span(tensor_shape(input), order[i] + 1, input->rank);
  }
  strings_fill(context, output, WORK_PER_PART * job.parts, join_along_axes, &job);
}

/* UnsortedSegmentJoin */

static TF_Code rule_segments(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape input = rule_shape(inputs, 0), ids = rule_shape(inputs, 1);
  rule_int count;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 2, 0, "num_segments", &count, status));
  if (count.value < 0)
    return status_invalid(status, "num_segments is %lld, but must not be negative",
                          (long long)count.value);
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(ids, 1, "segment_ids", status));
  out->rank = SHAPE_UNKNOWN;
  if (input.rank == SHAPE_UNKNOWN || ids.rank == SHAPE_UNKNOWN) return TF_OK;
  bool fits = ids.rank <= input.rank;
  for (int i = 0; fits && i < ids.rank; i++)
    fits = rule_merge_dim(&(int64_t){input.dims[i]}, ids.dims[i]);
  TF_Code code =
      ids.rank > input.rank && rule_is_in_kernel(inputs) ? TF_OUT_OF_RANGE : TF_INVALID_ARGUMENT;
  if (!fits)
    return status_set(status, code, "segment_ids has shape %s, which must be the start of %s",
                      SHAPE_STRING(ids), SHAPE_STRING(input));
  shape_buffer_set(out, (shape){input.rank - ids.rank + 1, input.dims + ids.rank - 1});
  out->dims[0] = count.known ? count.value : SHAPE_UNKNOWN;
  return TF_OK;
}

SHAPE_FUNCTION(infer_segments, rule_segments)

/* Each segment's rows form a chain. A link is a row's index plus 1, and 0 ends the chain. */
typedef struct segmentation {
  const TF_Tensor *input;
  TF_StringView separator;
  int64_t row_size;
  int64_t *first, *next; /* by segment, and by row */
} segmentation;

/* As in TensorFlow, no separator follows the empty strings at the start of a segment. */
static TF_Code join_segment(const void *job, int64_t index, text *out, TF_Status *status UNUSED) {
  const segmentation *self = job;
  int64_t column = index % self->row_size;
  for (int64_t link = self->first[index / self->row_size]; link; link = self->next[link - 1]) {
    if (out->length > 0) string_append(out, self->separator);
    string_append(out, string_at(self->input, (link - 1) * self->row_size + column));
  }
  return TF_OK;
}

static TF_Code check_segment_ids(const TF_Tensor *ids, int64_t segments, TF_Status *status) {
  for (int64_t i = 0; i < ids->count; i++)
    if (index_at(ids, i) < 0 || index_at(ids, i) >= segments)
      return status_invalid(status, "element %lld of segment_ids is %lld, but must be in [0, %lld)",
                            (long long)i, (long long)index_at(ids, i), (long long)segments);
  return TF_OK;
}

static void compute_segments(void *separator, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0], *ids = context->inputs[1];
  TF_Tensor *output = kernel_output_by_rule(context, rule_segments);
  if (context->status.code != TF_OK) return;
  int64_t segments = index_at(context->inputs[2], 0);
  if (check_segment_ids(ids, segments, &context->status) != TF_OK || !output) return;
  int64_t *links = mem_zeroed((size_t)(segments + ids->count), sizeof *links);
  if (!links) {
    status_no_memory(&context->status);
    return;
  }
  segmentation job = {input, string_of_attr(*(const attr_value *)separator),
                      output->count / segments, links, links + segments};
  for (int64_t row = ids->count; row-- > 0;) {
    job.next[row] = job.first[index_at(ids, row)];
    job.first[index_at(ids, row)] = row + 1;
  }
  strings_fill(context, output, WORK_PER_PART * (ids->count / segments + 1), join_segment, &job);
  mem_free(links);
}

static const builtin_op ops[] = {
    OP("StringJoin", infer_join,
       KERNEL(.devices = ON_CPU, KERNEL_MOVES_WITH(compute_join, "separator"))),
    OP("ReduceJoin", infer_reduce,
       KERNEL(.devices = ON_CPU, KERNEL_CREATED(create_reduce, compute_reduce))),
    OP("UnsortedSegmentJoin", infer_segments,
       KERNEL(.devices = ON_CPU, TYPES("Tnumsegments", AS_DEFINED), .index_attr = "Tindices",
              KERNEL_MOVES_WITH(compute_segments, "separator"))),
};

OP_TABLE(string_join_ops, ops);
