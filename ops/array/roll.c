/* Roll and ReverseSequence, which reorder the elements along an axis in two pieces. */
#include "ops/array/fill.h"
#include "ops/array/piecewise.h"
#include "ops/attributes.h"

/* If all is known, this gives each dimension's shift, which is less than its size. */
static TF_Code roll_rule(const rule_inputs *inputs, int64_t shifts[SHAPE_MAX_RANK],
                         TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  rule_ints amounts, axes;
  shape_buffer both;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(input, 1, "input", status));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 0, 1, "shift", &amounts, status));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 2, 0, 1, "axis", &axes, status));
  shape_buffer_set(&both, rule_shape(inputs, 1));
  STATUS_RETURN_IF_ERROR(rule_merge_shape(&both, rule_shape(inputs, 2), "shift and axis", status));
  for (int i = 0; i < input.rank; i++) shifts[i] = 0;
  for (int64_t i = 0; axes.known && input.rank != SHAPE_UNKNOWN && i < axes.count; i++) {
    int axis;
    STATUS_RETURN_IF_ERROR(rule_axis(rule_int_at(&axes, i), input.rank, "an axis", &axis, status));
    int64_t size = input.dims[axis];
    if (!rule_is_in_kernel(inputs) || size == 0) continue;
    int64_t shift = rule_int_at(&amounts, i) % size;
    shift = shifts[axis] - (shift > 0 ? size - shift : -shift); /* a sum could overflow */
    shifts[axis] = shift < 0 ? shift + size : shift;
  }
  return TF_OK;
}

static void infer_roll(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int64_t shifts[SHAPE_MAX_RANK];
  if (roll_rule(&inputs, shifts, status) == TF_OK)
    rule_set_outputs(context, context->inputs[0], status);
}

static void compute_roll(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape dims = rule_shape(&inputs, 0);
  int64_t shifts[SHAPE_MAX_RANK];
  if (roll_rule(&inputs, shifts, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, dims);
  if (!output || output->count == 0) return;
  piecewise_map map;
  piecewise_init(&map);
  for (int64_t i = dims.rank - 1, stride = 1; i >= 0; stride *= dims.dims[i--]) {
    strided_dim step = {.to = stride, .from = stride};
    int64_t rest = dims.dims[i] - shifts[i];
    axis_piece pieces[] = {axis_piece_of(step, rest, shifts[i], 0, false),
                           axis_piece_of(step, shifts[i], 0, rest, false)};
    piecewise_add_axis(&map, pieces, 2);
  }
  piecewise_copy(context, &map);
}

typedef struct sequence_axes {
  int64_t batch, sequence;
} sequence_axes;

static TF_Code read_sequence_axes(const attr_set *attrs, sequence_axes *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "batch_dim", &out->batch, status));
  return rule_attr_int(attrs, "seq_dim", &out->sequence, status);
}

static TF_Code sequence_rule(const rule_inputs *inputs, sequence_axes axes, shape_buffer *out,
                             rule_ints *lengths, TF_Status *status) {
  shape_buffer_set(out, rule_shape(inputs, 0));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 1, 1, "seq_lengths", lengths, status));
  uint64_t rank = out->rank == SHAPE_UNKNOWN ? SHAPE_MAX_RANK : (uint64_t)out->rank;
  if (axes.batch == axes.sequence || (uint64_t)axes.batch >= rank ||
      (uint64_t)axes.sequence >= rank)
    return status_invalid(status,
                          "batch_dim is %lld and seq_dim %lld, but they must be two different "
                          "dimensions of %s, counted from 0",
                          (long long)axes.batch, (long long)axes.sequence,
                          SHAPE_STRING(shape_of(out)));
  if (out->rank == SHAPE_UNKNOWN) return TF_OK;
  if (!rule_merge_dim(&out->dims[axes.batch], lengths->count))
    return status_invalid(status, "seq_lengths has %lld entries, but the batch has %lld",
                          (long long)lengths->count, (long long)out->dims[axes.batch]);
  int64_t most = out->dims[axes.sequence];
  for (int64_t i = 0; lengths->known && most != SHAPE_UNKNOWN && i < lengths->count; i++)
    if ((uint64_t)rule_int_at(lengths, i) > (uint64_t)most)
      return status_invalid(status, "seq_lengths[%lld] is %lld, but must be in [0, %lld]",
                            (long long)i, (long long)rule_int_at(lengths, i), (long long)most);
  return TF_OK;
}

static void infer_reverse_sequence(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  sequence_axes axes;
  shape_buffer result;
  if (read_sequence_axes(&context->attrs, &axes, status) == TF_OK &&
      sequence_rule(&inputs, axes, &result, &(rule_ints){0}, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

CREATE_FUNCTION(create_reverse_sequence, sequence_axes, read_sequence_axes)

/* Reverses the first `length` steps of one member of the batch. */
static void reverse_member(TF_OpKernelContext *context, sequence_axes axes, int64_t member,
                           int64_t length) {
  shape dims = tensor_shape(context->inputs[0]);
  piecewise_map map;
  piecewise_init(&map);
  for (int64_t i = dims.rank - 1, stride = 1; i >= 0; stride *= dims.dims[i--]) {
    strided_dim step = {.to = stride, .from = stride};
    int64_t reversed = i == axes.sequence ? length : 0;
    int64_t first = i == axes.batch ? member : reversed;
    int64_t kept = i == axes.batch ? 1 : dims.dims[i] - reversed;
    axis_piece pieces[] = {axis_piece_of(step, reversed, 0, reversed - 1, true),
                           axis_piece_of(step, kept, first, first, false)};
    piecewise_add_axis(&map, pieces, 2);
  }
  piecewise_copy(context, &map);
}

static void compute_reverse_sequence(void *state, TF_OpKernelContext *context) {
  const sequence_axes *axes = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  rule_ints lengths;
  if (sequence_rule(&inputs, *axes, &result, &lengths, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output || output->count == 0) return;
  for (int64_t i = 0; i < lengths.count && context->status.code == TF_OK; i++)
    reverse_member(context, *axes, i, rule_int_at(&lengths, i));
}

static const builtin_op ops[] = {
    OP("Roll", infer_roll,
       KERNEL(.constraints = {{"T", DTYPES_ALL}, {"Tshift", AS_DEFINED}, {"Taxis", AS_DEFINED}},
              .host_memory = {"shift", "axis"}, KERNEL_MOVES(compute_roll))),
    OP("ReverseSequence", infer_reverse_sequence,
       KERNEL(TYPES("T", DTYPES_WITH_ZERO), .index_attr = "Tlen", .host_memory = {"seq_lengths"},
              .code = {.create = create_reverse_sequence,
                       .compute = compute_reverse_sequence,
                       .destroy = mem_free,
                       .ignores_float_mode = true})),
};

OP_TABLE(array_roll_ops, ops);
