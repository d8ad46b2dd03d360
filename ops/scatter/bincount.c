/* The ops that count values in bins. Each finds the bin of every value, and the bins are then the
 * segments of a sum. */
#include <math.h>

#include "ops/scatter/segment.h"

/* Writes the weights' sum for each bin, or without weights the count. */
static void fill_bins(TF_OpKernelContext *context, TF_Tensor *output, rule_ints bins,
                      const TF_Tensor *weights, bool is_binary) {
  if (weights && weights->count > 0 && !is_binary) {
    segment_reduce(context, (segment_reduction){.op = SCATTER_ADD}, output, output->count, bins,
                   weights);
    return;
  }
  TF_Tensor counts = {0};
  if (segment_count(bins, output->count, &counts, &context->status) != TF_OK) return;
  for (int64_t i = 0; i < output->count; i++) {
    int64_t count = ((const int64_t *)tensor_data(&counts))[i];
    if (is_binary) count = count > 0;
    if (output->dtype == TF_FLOAT)
      ((float *)tensor_data(output))[i] = (float)count;
    else if (output->dtype == TF_DOUBLE)
      ((double *)tensor_data(output))[i] = (double)count;
    else
      index_set(output, i, count);
  }
  tensor_clear(&counts);
}

/* The bincounts. Each row of the output counts some of the values, and leaves out those that are
 * `size` or more. The last two inputs are always the size and the weights. */

/* The shape of a row, from the input `values` and the last two. */
static TF_Code row_rule(const rule_inputs *inputs, int values, bool needs_same_shape,
                        shape_buffer *out, TF_Status *status) {
  shape weights = rule_shape(inputs, inputs->count - 1);
  rule_int size;
  int64_t weight_count, value_count;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, inputs->count - 2, 0, "size", &size, status));
  if (size.value < 0)
    return status_invalid(status, "size is %lld, but must be at least 0", (long long)size.value);
  STATUS_RETURN_IF_ERROR(rule_count(weights, &weight_count, status));
  STATUS_RETURN_IF_ERROR(rule_count(rule_shape(inputs, values), &value_count, status));
  shape_buffer_set(out, rule_shape(inputs, values));
  if (weight_count > 0 && (needs_same_shape || !rule_merge_dim(&value_count, weight_count)))
    STATUS_RETURN_IF_ERROR(rule_merge_shape(out, weights, "the values and their weights", status));
  shape_buffer_set(out, (shape){1, &(int64_t){size.known ? size.value : SHAPE_UNKNOWN}});
  return TF_OK;
}

static TF_Code flat_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return row_rule(inputs, 0, false, out, status);
}

static TF_Code dense_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_rank_between(input, 0, 2, "input", status));
  STATUS_RETURN_IF_ERROR(row_rule(inputs, 0, true, out, status));
  if (input.rank == SHAPE_UNKNOWN) out->rank = SHAPE_UNKNOWN;
  return input.rank == 2 ? shape_buffer_insert(out, 0, input.dims[0], status) : TF_OK;
}

static TF_Code check_coordinates(rule_ints indices, rule_ints dims, TF_Status *status) {
  for (int64_t i = 0; i < indices.count; i++) {
    int64_t index = rule_int_at(&indices, i), limit = rule_int_at(&dims, i % dims.count);
    if (index < 0 || index >= limit)
      return status_invalid(status, "indices[%lld] has the coordinate %lld, outside [0, %lld)",
                            (long long)(i / dims.count), (long long)index, (long long)limit);
  }
  return TF_OK;
}

static TF_Code sparse_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape values = rule_shape(inputs, 1);
  rule_ints indices, dims;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 0, 2, 2, "indices", &indices, status));
  STATUS_RETURN_IF_ERROR(rule_rank(values, 1, "values", status));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 2, 1, 1, "dense_shape", &dims, status));
  if (dims.count == 0) return status_invalid(status, "dense_shape must not be empty");
  shape_buffer_set(out, (shape){2, (int64_t[]){rule_dim(values, 0), dims.count}});
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(out, rule_shape(inputs, 0), "the values' coordinates and indices", status));
  if (rule_is_in_kernel(inputs)) STATUS_RETURN_IF_ERROR(check_coordinates(indices, dims, status));
  STATUS_RETURN_IF_ERROR(row_rule(inputs, 1, false, out, status));
  if (dims.count == SHAPE_UNKNOWN) out->rank = SHAPE_UNKNOWN;
  if (dims.count < 2) return TF_OK;
  if (dims.known && rule_int_at(&dims, 0) < 0)
    return status_invalid(status, "dense_shape[0] is %lld, which is no size",
                          (long long)rule_int_at(&dims, 0));
  return shape_buffer_insert(out, 0, dims.known ? rule_int_at(&dims, 0) : SHAPE_UNKNOWN, status);
}

static TF_Code ragged_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  rule_ints splits;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 0, 0, SHAPE_MAX_RANK, "splits", &splits, status));
  if (splits.count == 0) return status_invalid(status, "splits must not be empty");
  for (int64_t i = 0; rule_is_in_kernel(inputs) && i < splits.count; i++) {
    int64_t split = rule_int_at(&splits, i), total = rule_value(inputs, 1)->count;
    if ((i == 0 ? split != 0 : split < rule_int_at(&splits, i - 1)) ||
        (i == splits.count - 1 && split != total))
      return status_invalid(status,
                            "splits[%lld] is %lld, but the splits must rise from 0 to the number "
                            "of values, %lld",
                            (long long)i, (long long)split, (long long)total);
  }
  STATUS_RETURN_IF_ERROR(row_rule(inputs, 1, false, out, status));
  return shape_buffer_insert(out, 0, splits.count > 0 ? splits.count - 1 : SHAPE_UNKNOWN, status);
}

SHAPE_FUNCTION(infer_flat, flat_rule)
SHAPE_FUNCTION(infer_dense, dense_rule)
SHAPE_FUNCTION(infer_sparse, sparse_rule)
SHAPE_FUNCTION(infer_ragged, ragged_rule)

/* Each writes the row of every value, for an op whose output is a matrix. */
typedef void (*row_finder)(const TF_Tensor *first_input, int64_t *rows, int64_t count);

static void find_dense_rows(const TF_Tensor *input, int64_t *rows, int64_t count UNUSED) {
  const int64_t *dims = tensor_dims(input);
  for (int64_t row = 0; row < dims[0]; row++)
    for (int64_t i = 0; i < dims[1]; i++) *rows++ = row;
}

static void find_sparse_rows(const TF_Tensor *indices, int64_t *rows, int64_t count) {
  const int64_t *coordinates = tensor_data(indices);
  for (int64_t i = 0; i < count; i++) rows[i] = coordinates[i * tensor_dims(indices)[1]];
}

static void find_ragged_rows(const TF_Tensor *row_splits, int64_t *rows, int64_t count UNUSED) {
  const int64_t *splits = tensor_data(row_splits);
  for (int64_t row = 0; row + 1 < row_splits->count; row++)
    for (int64_t i = splits[row]; i < splits[row + 1]; i++) rows[i] = row;
}

typedef struct bincount_op {
  shape_rule rule;
  row_finder find_rows; /* NULL for Bincount, which also has no binary_output */
  int values;           /* which input they are */
  bool is_binary;
} bincount_op;

static void *create_bincount(TF_OpKernelConstruction *construction) {
  bincount_op *op = kernel_new_state(construction, sizeof *op);
  if (!op) return NULL;
  *op = *(const bincount_op *)construction->plan->code.data;
  op->is_binary = op->find_rows && kernel_attr(construction, "binary_output").bits;
  return op;
}

static void compute_bincount(void *state, TF_OpKernelContext *context) {
  const bincount_op *op = state;
  const TF_Tensor *weights = context->inputs[context->plan->input_count - 1];
  rule_ints values = indices_of(context->inputs[op->values]);
  if (check_indices(values, 0, INT64_MAX, "the values", &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_output_by_rule(context, op->rule), flat = {0};
  if (!output) return;
  if (output->rank == 2) {
    if (init_host_vector(&flat, TF_INT64, values.count, &context->status) != TF_OK) return;
    int64_t *bins = tensor_data(&flat), size = tensor_dims(output)[1];
    op->find_rows(context->inputs[0], bins, values.count);
    for (int64_t i = 0; i < values.count; i++) {
      int64_t value = rule_int_at(&values, i);
      bins[i] = value < size ? bins[i] * size + value : -1;
    }
    values = indices_of(&flat);
  }
  fill_bins(context, output, values, weights, op->is_binary);
  tensor_clear(&flat);
}

/* HistogramFixedWidth */

static TF_Code histogram_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape range = rule_shape(inputs, 1);
  rule_int bins;
  STATUS_RETURN_IF_ERROR(rule_rank(range, 1, "value_range", status));
  if (!rule_merge_dim(&(int64_t){2}, rule_dim(range, 0)))
    return status_invalid(status, "value_range has shape %s, but must have two elements",
                          SHAPE_STRING(range));
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 2, 0, "nbins", &bins, status));
  if (bins.known && bins.value < 1)
    return status_invalid(status, "nbins is %lld, but must be at least 1", (long long)bins.value);
  shape_buffer_set(out, (shape){1, &(int64_t){bins.known ? bins.value : SHAPE_UNKNOWN}});
  return TF_OK;
}

SHAPE_FUNCTION(infer_histogram, histogram_rule)

static double number_at(const TF_Tensor *tensor, int64_t position) {
  if (dtype_set_has(DTYPES_FLOATING, tensor->dtype))
    return real_at(tensor->dtype, tensor_data(tensor), position);
  return (double)integer_at(tensor->dtype, tensor_data(tensor), position);
}

/* A value outside the range goes to the first bin or the last. */
static TF_Code find_bins(const TF_Tensor *values, const TF_Tensor *range, int64_t count,
                         int32_t *bins, TF_Status *status) {
  double low = number_at(range, 0), high = number_at(range, 1);
  if (!(low < high))
    return status_invalid(status, "value_range is [%g, %g], but must rise", low, high);
  double width = high / (double)count - low / (double)count, last = (double)(count - 1);
  for (int64_t i = 0; i < values->count; i++) {
    double value = number_at(values, i);
    if (isnan(value)) return status_invalid(status, "element %lld of values is NaN", (long long)i);
    double place = value > low ? (value - low) / width : 0;
    bins[i] = (int32_t)(place < last ? place : last);
  }
  return TF_OK;
}

static void compute_histogram(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *values = context->inputs[0];
  TF_Tensor *output = kernel_output_by_rule(context, histogram_rule), bins = {0};
  if (output && init_host_vector(&bins, TF_INT32, values->count, &context->status) == TF_OK &&
      find_bins(values, context->inputs[1], output->count, tensor_data(&bins), &context->status) ==
          TF_OK)
    fill_bins(context, output, indices_of(&bins), NULL, false);
  tensor_clear(&bins);
}

#define COUNTS(index_type, ...)                                        \
  KERNEL(.devices = ON_CPU, ANY_TYPE("T"), .index_attr = (index_type), \
         .code = {.create = create_bincount,                           \
                  .compute = compute_bincount,                         \
                  .destroy = mem_free,                                 \
                  .data = &(const bincount_op){__VA_ARGS__}})

static const builtin_op ops[] = {
    OP("Bincount", infer_flat, COUNTS(NULL, .rule = flat_rule)),
    OP("DenseBincount", infer_dense,
       COUNTS("Tidx", .rule = dense_rule, .find_rows = find_dense_rows)),
    OP("SparseBincount", infer_sparse,
       COUNTS("Tidx", .rule = sparse_rule, .find_rows = find_sparse_rows, .values = 1)),
    OP("RaggedBincount", infer_ragged,
       COUNTS("Tidx", .rule = ragged_rule, .find_rows = find_ragged_rows, .values = 1)),
    OP("HistogramFixedWidth", infer_histogram,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), .index_attr = "dtype",
              .code = {.compute = compute_histogram})),
};

OP_TABLE(scatter_bincount_ops, ops);
