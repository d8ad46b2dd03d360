/* Elementwise arithmetic between a sparse tensor and another one, or a dense one. */
#include <math.h>

#include "core/half.h"
#include "ops/sparse/number.h"
#include "ops/sparse/sparse.h"

/* Two sparse tensors. The result has an entry wherever either has one. A seventh input is the
 * threshold of SparseAdd. */

static TF_Code merge_rule(const rule_inputs *inputs, sparse_tensor *a, sparse_tensor *b,
                          TF_Status *status) {
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 0, 1, a, status));
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 3, 1, b, status));
  if (!rule_merge_dim(&a->rank, b->rank) || a->rank == 0 || a->rank > SHAPE_MAX_RANK)
    return status_invalid(status, "a has rank %lld and b %lld, but they must share one in [1, %d]",
                          (long long)a->rank, (long long)b->rank, SHAPE_MAX_RANK);
  if (inputs->count > 6)
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 6), 0, "thresh", status));
  if (!rule_is_in_kernel(inputs)) return TF_OK;
  shape a_shape = {(int)a->rank, sparse_dims(a)}, b_shape = {(int)b->rank, sparse_dims(b)};
  if (shape_equal(a_shape, b_shape)) return TF_OK;
  return status_invalid(status, "a has shape %s and b %s, but they must be the same",
                        SHAPE_STRING(a_shape), SHAPE_STRING(b_shape));
}

static void infer_merge(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  sparse_tensor a, b;
  if (merge_rule(&inputs, &a, &b, status) != TF_OK) return;
  rows_infer_matrix(context, 0, SHAPE_UNKNOWN, a.rank, status);
  rows_infer_vector(context, 1, SHAPE_UNKNOWN, status);
  if (context->output_count > 2) rows_infer_vector(context, 2, a.rank, status);
}

/* Whether a sum, once it is narrowed to its type, is at least so large. */
static bool reaches(TF_DataType dtype, wide_number sum, double least) {
  if (least <= 0) return sum.real == sum.real && sum.imaginary == sum.imaginary;
  double narrow[2];
  wide_store(dtype, narrow, 0, sum);
  sum = wide_load(dtype, narrow, 0);
  return hypot(sum.real + (double)(int64_t)sum.bits, sum.imaginary) >= least;
}

/* Returns the number of entries, and writes them unless `indices` is NULL. */
static int64_t merge(const sparse_tensor *a, const sparse_tensor *b, wide_op op,
                     const TF_Tensor *threshold, int64_t *indices, TF_Tensor *values) {
  TF_DataType dtype = a->values->dtype;
  wide_number least = threshold ? wide_at(threshold, 0) : (wide_number){0};
  int64_t count = 0;
  for (int64_t i = 0, k = 0; i < a->count || k < b->count;) {
    int order = i == a->count   ? 1
                : k == b->count ? -1
                                : sparse_compare(sparse_entry(a, i), sparse_entry(b, k), a->rank);
    const int64_t *entry = order <= 0 ? sparse_entry(a, i) : sparse_entry(b, k);
    wide_number x = order <= 0 ? wide_at(a->values, i++) : (wide_number){0};
    wide_number y = order >= 0 ? wide_at(b->values, k++) : (wide_number){0};
    wide_number result =
        op == WIDE_ADD && order ? (order < 0 ? x : y) : wide_apply(op, dtype, x, y);
    if (threshold && order == 0 &&
        !reaches(dtype, result, least.real + (double)(int64_t)least.bits))
      continue;
    if (indices) {
      memcpy(indices + count * a->rank, entry, a->rank * sizeof *entry);
      wide_set(values, count, result);
    }
    count++;
  }
  return count;
}

static void compute_merge(void *op, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  sparse_tensor a, b;
  if (merge_rule(&inputs, &a, &b, &context->status) != TF_OK) return;
  const TF_Tensor *threshold = inputs.count > 6 ? context->inputs[6] : NULL;
  /* As in TensorFlow, SparseAdd passes on entries that are out of range. */
  if (!threshold && (sparse_check_shape(&a, false, &context->status) != TF_OK ||
                     !sparse_check_entries(context, &a) || !sparse_check_entries(context, &b)))
    return;
  int64_t count = merge(&a, &b, *(const wide_op *)op, threshold, NULL, NULL);
  TF_Tensor *indices = rows_output_matrix(context, 0, count, a.rank);
  TF_Tensor *values = rows_output_vector(context, 1, count);
  if (!indices || !values) return;
  merge(&a, &b, *(const wide_op *)op, threshold, tensor_data(indices), values);
  if (threshold) kernel_share_output(context, 2, a.dense_shape);
}

/* SparseTensorDenseAdd, whose result is dense. */

static TF_Code dense_add_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  sparse_tensor a;
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 0, 1, &a, status));
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 2, 1, "a_shape", out, status));
  if (rule_is_in_kernel(inputs))
    STATUS_RETURN_IF_ERROR(shape_count(shape_of(out), &(int64_t){0}, status));
  STATUS_RETURN_IF_ERROR(rule_merge_shape(out, rule_shape(inputs, 3), "a and b", status));
  return rule_rank_at_least(shape_of(out), 1, "b", status);
}
SHAPE_FUNCTION(infer_dense_add, dense_add_rule)

static void compute_dense_add(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *values = context->inputs[1], *b = context->inputs[3];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (dense_add_rule(&inputs, &result, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, tensor_shape(b));
  if (!output || !rows_copy(context, output, 0, b, 0, b->count)) return;
  for (int64_t i = 0, place; i < values->count; i++) {
    if (!sparse_locate(context, context->inputs[0], i, tensor_shape(b), &place)) return;
    wide_set(output, place,
             wide_apply(WIDE_ADD, b->dtype, wide_at(output, place), wide_at(values, i)));
  }
}

/* The SparseDenseCwise ops give a new value for each entry. Only the dense side broadcasts. */

static TF_Code cwise_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  sparse_tensor a;
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 0, 1, &a, status));
  shape_buffer_set(out, (shape){1, &a.count});
  if (a.rank == 0) return status_invalid(status, "sp_shape is empty, but must have a size");
  if (!rule_is_in_kernel(inputs)) return TF_OK;
  STATUS_RETURN_IF_ERROR(sparse_check_shape(&a, true, status));
  shape whole = {(int)a.rank, sparse_dims(&a)}, dense = rule_shape(inputs, 3);
  bool fits = dense.rank <= whole.rank;
  for (int i = -dense.rank; fits && i < 0; i++)
    fits = rule_dim(dense, i) == rule_dim(whole, i) || rule_dim(dense, i) == 1;
  if (fits) return TF_OK;
  return status_invalid(status, "dense has shape %s, which does not broadcast to sp_shape, %s",
                        SHAPE_STRING(dense), SHAPE_STRING(whole));
}
SHAPE_FUNCTION(infer_cwise, cwise_rule)

static void compute_cwise(void *state, TF_OpKernelContext *context) {
  const TF_Tensor *indices = context->inputs[0], *dense = context->inputs[3];
  TF_Tensor *output = kernel_output_by_rule(context, cwise_rule);
  if (!output) return;
  wide_op op = *(const wide_op *)state;
  shape whole = {(int)context->inputs[2]->count, tensor_data(context->inputs[2])};
  for (int64_t i = 0, place; i < output->count; i++) {
    if (!sparse_locate(context, indices, i, whole, &place)) return;
    const int64_t *entry =
        (const int64_t *)tensor_data(indices) + (i + 1) * whole.rank - dense->rank;
    place = 0;
    for (int axis = 0; axis < dense->rank; axis++)
      if (tensor_dims(dense)[axis] > 1) place = place * tensor_dims(dense)[axis] + entry[axis];
    wide_number y = wide_at(dense, place);
    if (op == WIDE_DIVIDE && dtype_set_has(DTYPES_INTEGER, dense->dtype) && y.bits == 0) {
      status_format(&context->status, TF_INVALID_ARGUMENT,
                    "element %lld of dense is 0, which no integer can be divided by",
                    (long long)place);
      return;
    }
    wide_set(output, i, wide_apply(op, dense->dtype, wide_at(context->inputs[1], i), y));
  }
}

#define APPLY(types, function, op)             \
  KERNEL(.devices = ON_CPU, TYPES("T", types), \
         .code = {.compute = (function), .data = &(const wide_op){op}})

static const builtin_op ops[] = {
    OP("SparseAdd", infer_merge,
       APPLY(DTYPES_NUMBERS & ~(DTYPES_UNSIGNED | DTYPES_HALVES), compute_merge, WIDE_ADD)),
    OP("SparseSparseMaximum", infer_merge, APPLY(DTYPES_REAL, compute_merge, WIDE_MAX)),
    OP("SparseSparseMinimum", infer_merge, APPLY(DTYPES_REAL, compute_merge, WIDE_MIN)),
    OP("SparseTensorDenseAdd", infer_dense_add,
       KERNEL(TYPES("T", DTYPES_NUMBERS), .index_attr = "Tindices", HOST_CODE(compute_dense_add))),
    OP("SparseDenseCwiseAdd", infer_cwise, APPLY(DTYPES_REAL, compute_cwise, WIDE_ADD)),
    OP("SparseDenseCwiseMul", infer_cwise, APPLY(DTYPES_REAL, compute_cwise, WIDE_MULTIPLY)),
    OP("SparseDenseCwiseDiv", infer_cwise, APPLY(DTYPES_REAL, compute_cwise, WIDE_DIVIDE)),
};

OP_TABLE(sparse_arithmetic_ops, ops);
