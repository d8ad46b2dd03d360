/* DynamicPartition deals a tensor's rows out to several, and DynamicStitch merges them again. */
#include "ops/array/fill.h"
#include "ops/scatter/segment.h"

/* Merges into `row` the shape of a row of `data`, which has one for each element of `indices`. */
static TF_Code merge_row_shape(shape data, shape indices, shape_buffer *row, TF_Status *status) {
  if (data.rank == SHAPE_UNKNOWN || indices.rank == SHAPE_UNKNOWN) return TF_OK;
  shape_buffer outer;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(data, indices.rank, "data", status));
  shape_buffer_set(&outer, (shape){indices.rank, data.dims});
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(&outer, indices, "the first dimensions of data and its indices", status));
  if (indices.rank > 0) data = (shape){data.rank - indices.rank, data.dims + indices.rank};
  return rule_merge_shape(row, data, "the rows of data", status);
}

/* The shape of every output, but for its unknown first dimension. */
static TF_Code partition_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  out->rank = SHAPE_UNKNOWN;
  STATUS_RETURN_IF_ERROR(
      merge_row_shape(rule_shape(inputs, 0), rule_shape(inputs, 1), out, status));
  return shape_buffer_insert(out, 0, SHAPE_UNKNOWN, status);
}

SHAPE_FUNCTION(infer_partition, partition_rule)

/* `filled` counts the rows that each output has been given. */
static void deal_rows(TF_OpKernelContext *context, int64_t *filled) {
  const TF_Tensor *data = context->inputs[0], *partitions = context->inputs[1];
  const int32_t *chosen = tensor_data(partitions);
  const char *from = tensor_data(data);
  size_t run = (size_t)(data->count / partitions->count), bytes = run * dtype_size(data->dtype);
  for (int64_t i = 0; i < partitions->count; i++, from += bytes) {
    char *to = (char *)tensor_data(context->outputs[chosen[i]]) + filled[chosen[i]]++ * bytes;
    if (bytes == 4)
      memcpy(to, from, 4);
    else if (bytes == 8)
      memcpy(to, from, 8);
    else if (tensor_copy_elements(to, from, data->dtype, run, &context->status) != TF_OK)
      return;
  }
}

static void compute_partition(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  rule_ints partitions = indices_of(context->inputs[1]);
  int count = context->plan->output_count;
  shape_buffer result;
  TF_Tensor sizes = {0};
  if (partition_rule(&inputs, &result, status) != TF_OK ||
      check_indices(partitions, 0, count, "partitions", status) != TF_OK ||
      segment_count(partitions, count, &sizes, status) != TF_OK)
    return;
  int64_t *rows = tensor_data(&sizes);
  for (int i = 0; i < count && status->code == TF_OK; i++) {
    result.dims[0] = rows[i];
    rows[i] = 0;
    kernel_allocate_output(context, i, shape_of(&result));
  }
  if (status->code == TF_OK && context->inputs[0]->count > 0) deal_rows(context, rows);
  tensor_clear(&sizes);
}

/* The first half of the inputs are indices, and the second their data. */
static TF_Code stitch_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  int count = inputs->count / 2;
  int64_t highest = -1;
  bool known = true;
  out->rank = SHAPE_UNKNOWN;
  for (int i = 0; i < count; i++) {
    rule_ints indices;
    STATUS_RETURN_IF_ERROR(
        merge_row_shape(rule_shape(inputs, count + i), rule_shape(inputs, i), out, status));
    STATUS_RETURN_IF_ERROR(
        rule_read_ints(inputs, i, 0, SHAPE_MAX_RANK, "indices", &indices, status));
    known &= indices.known;
    if (!indices.known) continue;
    STATUS_RETURN_IF_ERROR(check_indices(indices, 0, INT32_MAX, "indices", status));
    for (int64_t j = 0; j < indices.count; j++)
      if (rule_int_at(&indices, j) > highest) highest = rule_int_at(&indices, j);
  }
  return shape_buffer_insert(out, 0, known ? highest + 1 : SHAPE_UNKNOWN, status);
}

SHAPE_FUNCTION(infer_stitch, stitch_rule)

/* Of rows with the same index the last wins, and a row that no index names is zero. */
static void compute_stitch(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, stitch_rule);
  if (!output || !kernel_fill(context, output, NULL)) return;
  for (int i = 0, count = context->plan->input_count / 2; i < count; i++)
    if (!kernel_scatter(
            context, &(scatter){SCATTER_ASSIGN, output, tensor_dims(output)[0],
                                indices_of(context->inputs[i]), context->inputs[count + i], false}))
      return;
}

#define STITCHES                                                                     \
  KERNEL(.devices = ON_CPU,                                                          \
         TYPES("T", DTYPES_WITH_ONE | DTYPE_BIT(TF_STRING) | DTYPE_BIT(TF_VARIANT)), \
         KERNEL_MOVES(compute_stitch))

static const builtin_op ops[] = {
    OP("DynamicPartition", infer_partition,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), KERNEL_MOVES(compute_partition))),
    OP("DynamicStitch", infer_stitch, STITCHES),
    OP("ParallelDynamicStitch", infer_stitch, STITCHES),
};

OP_TABLE(scatter_partition_ops, ops);
