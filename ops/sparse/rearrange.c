/* The ops that give a sparse tensor's entries another order or other coordinates. Like
 * TensorFlow's, they pass on coordinates that are out of range, for a later op to refuse. */
#include "ops/sparse/sparse.h"

/* Arithmetic on coordinates that have not been checked, which may wrap. */
static int64_t shifted(int64_t index, uint64_t by) { return (int64_t)((uint64_t)index + by); }

static TF_Code reshape_rule(const rule_inputs *inputs, int64_t *count, int64_t *new_rank,
                            TF_Status *status) {
  shape indices = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_rank(indices, 2, "input_indices", status));
  STATUS_RETURN_IF_ERROR(rows_vector_rule(rule_shape(inputs, 1), &(int64_t){rule_dim(indices, 1)},
                                          "input_shape", status));
  *count = rule_dim(indices, 0);
  *new_rank = SHAPE_UNKNOWN;
  return rows_vector_rule(rule_shape(inputs, 2), new_rank, "new_shape", status);
}

static void infer_reshape(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int64_t count, rank;
  if (reshape_rule(&inputs, &count, &rank, status) != TF_OK) return;
  rows_infer_matrix(context, 0, count, rank, status);
  rows_infer_vector(context, 1, rank, status);
}

/* Reads both dense shapes, and works out the size that the new one leaves open with a -1. */
static TF_Code resolve_shapes(const rule_inputs *inputs, shape_buffer *from, shape_buffer *to,
                              TF_Status *status) {
  int64_t total, known;
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 1, 1, "input_shape", from, status));
  STATUS_RETURN_IF_ERROR(shape_count(shape_of(from), &total, status));
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 2, 1, "new_shape", to, status));
  int open = 0;
  while (open < to->rank && to->dims[open] != SHAPE_UNKNOWN) open++;
  bool is_open = open < to->rank;
  if (is_open) to->dims[open] = 1;
  STATUS_RETURN_IF_ERROR(shape_count(shape_of(to), &known, status));
  if (is_open ? known > 0 && total % known == 0 : known == total) {
    if (is_open) to->dims[open] = total / known;
    return TF_OK;
  }
  if (is_open) to->dims[open] = SHAPE_UNKNOWN;
  return status_invalid(status, "a sparse tensor of shape %s cannot take the shape %s",
                        SHAPE_STRING(shape_of(from)), SHAPE_STRING(shape_of(to)));
}

static void reshape_entries(const int64_t *from, shape source, int64_t *to, shape target,
                            int64_t count) {
  int64_t strides[SHAPE_MAX_RANK], stride = 1;
  for (int axis = target.rank - 1; axis >= 0; stride *= target.dims[axis--]) strides[axis] = stride;
  for (int64_t i = 0; i < count; i++) {
    int64_t place = 0;
    for (int axis = 0; axis < source.rank; axis++)
      place = shifted(*from++, (uint64_t)place * (uint64_t)source.dims[axis]);
    for (int axis = 0; axis < target.rank - 1; axis++) {
      *to++ = place / strides[axis];
      place %= strides[axis];
    }
    *to++ = place;
  }
}

static void compute_reshape(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  int64_t count, rank;
  shape_buffer from, to;
  if (reshape_rule(&inputs, &count, &rank, &context->status) != TF_OK ||
      resolve_shapes(&inputs, &from, &to, &context->status) != TF_OK ||
      !kernel_output_shape(context, 1, shape_of(&to)))
    return;
  if (shape_equal(shape_of(&from), shape_of(&to))) {
    kernel_share_output(context, 0, context->inputs[0]);
    return;
  }
  if (count > 0 && rule_span(shape_of(&to), 0, to.rank) == 0)
    status_format(&context->status, TF_INVALID_ARGUMENT,
                  "a sparse tensor of shape %s has no room for its %lld values",
                  SHAPE_STRING(shape_of(&from)), (long long)count);
  TF_Tensor *indices = rows_output_matrix(context, 0, count, rank);
  if (indices && indices->count > 0)
    reshape_entries(tensor_data(context->inputs[0]), shape_of(&from), tensor_data(indices),
                    shape_of(&to), count);
}

static void infer_reorder(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  sparse_tensor input;
  if (sparse_rule(&inputs, 0, 1, &input, status) != TF_OK) return;
  rows_infer_matrix(context, 0, input.count, input.rank, status);
  rows_infer_vector(context, 1, input.count, status);
}

/* Sets outputs 0 and 1 to the entries in row-major order. */
static void output_sorted(TF_OpKernelContext *context, const sparse_tensor *self) {
  if (sparse_is_sorted(tensor_data(self->indices), self->count, self->rank)) {
    if (kernel_share_output(context, 0, self->indices))
      kernel_share_output(context, 1, self->values);
    return;
  }
  workspace space = {.context = context};
  int64_t *order = sparse_sort(&space, tensor_data(self->indices), self->count, self->rank);
  TF_Tensor *indices = rows_output_matrix(context, 0, self->count, self->rank);
  TF_Tensor *values = rows_output_vector(context, 1, self->count);
  if (order && indices && values &&
      rows_gather(context, indices, self->indices, order, self->count, self->rank))
    rows_gather(context, values, self->values, order, self->count, 1);
  workspace_release(&space);
}

static void compute_reorder(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  sparse_tensor input;
  if (sparse_rule(&inputs, 0, 1, &input, &context->status) == TF_OK) output_sorted(context, &input);
}

/* Gives the count and the rank of the result. `*axis` is set if that rank is known. */
static TF_Code concat_rule(const rule_inputs *inputs, int64_t concat_dim, sparse_tensor *out,
                           int *axis, TF_Status *status) {
  int pieces = inputs->count / 3;
  *out = (sparse_tensor){.rank = SHAPE_UNKNOWN};
  for (int i = 0; i < pieces; i++) {
    sparse_tensor piece;
    STATUS_RETURN_IF_ERROR(sparse_rule(inputs, i, pieces, &piece, status));
    STATUS_RETURN_IF_ERROR(rule_add_dims(out->count, piece.count, &out->count, status));
    if (!rule_merge_dim(&out->rank, piece.rank))
      return status_invalid(status, "sparse tensor %d has rank %lld, but those before it have %lld",
                            i, (long long)piece.rank, (long long)out->rank);
  }
  if (out->rank == SHAPE_UNKNOWN) return TF_OK;
  return rule_axis(concat_dim, out->rank < INT32_MAX ? (int)out->rank : INT32_MAX, "concat_dim",
                   axis, status);
}

static void infer_concat(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int64_t concat_dim;
  sparse_tensor whole;
  if (rule_attr_int(&context->attrs, "concat_dim", &concat_dim, status) == TF_OK &&
      concat_rule(&inputs, concat_dim, &whole, &(int){0}, status) == TF_OK)
    sparse_infer(context, 0, 1, whole.count, whole.rank, status);
}

/* Puts the pieces' entries one after another, and gives the dense shape of the whole. */
static TF_Code join_pieces(TF_OpKernelContext *context, int axis, int64_t *indices,
                           TF_Tensor *values, int64_t *dims) {
  rule_inputs inputs = kernel_rule_inputs(context);
  TF_Status *status = &context->status;
  int pieces = inputs.count / 3;
  int64_t at = 0, offset = 0;
  for (int i = 0; i < pieces; i++) {
    sparse_tensor piece;
    STATUS_RETURN_IF_ERROR(sparse_rule(&inputs, i, pieces, &piece, status));
    /* The code is TensorFlow's. */
    if (sparse_check_shape(&piece, true, status) != TF_OK)
      return status_recode(status, TF_INTERNAL);
    for (int k = 0; k < piece.rank; k++) {
      if (i > 0 && k != axis && dims[k] != sparse_dims(&piece)[k])
        return status_invalid(
            status, "sparse tensor %d has size %lld along axis %d, but those before it have %lld",
            i, (long long)sparse_dims(&piece)[k], k, (long long)dims[k]);
      dims[k] = sparse_dims(&piece)[k];
    }
    if (!rows_copy(context, values, at, piece.values, 0, piece.count)) return status->code;
    for (int64_t entry = 0; entry < piece.count; entry++, at++)
      for (int k = 0; k < piece.rank; k++)
        *indices++ = shifted(sparse_entry(&piece, entry)[k], k == axis ? offset : 0);
    STATUS_RETURN_IF_ERROR(rule_add_dims(offset, dims[axis], &offset, status));
  }
  dims[axis] = offset;
  return TF_OK;
}

static void compute_concat(void *concat_dim, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  TF_Status *status = &context->status;
  sparse_tensor whole;
  int axis = 0;
  if (concat_rule(&inputs, ((const attr_value *)concat_dim)->bits, &whole, &axis, status) != TF_OK)
    return;
  TF_Tensor indices = {0}, values = {0}, *dims = rows_output_vector(context, 2, whole.rank);
  int64_t sizes[] = {whole.count, whole.rank};
  whole.indices = &indices;
  whole.values = &values;
  if (dims && rows_temporary(context, TF_INT64, (shape){2, sizes}, &indices) &&
      rows_temporary(context, context->plan->outputs[1].dtype, (shape){1, sizes}, &values) &&
      join_pieces(context, axis, tensor_data(&indices), &values, tensor_data(dims)) == TF_OK)
    output_sorted(context, &whole);
  tensor_clear(&indices);
  tensor_clear(&values);
}

static const builtin_op ops[] = {
    OP("SparseReshape", infer_reshape, KERNEL(HOST_MOVES(compute_reshape))),
    OP("SparseReorder", infer_reorder, KERNEL(ANY_TYPE("T"), HOST_MOVES(compute_reorder))),
    OP("SparseConcat", infer_concat,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), KERNEL_MOVES_WITH(compute_concat, "concat_dim"))),
};

OP_TABLE(sparse_rearrange_ops, ops);
