/* SparseSlice and SparseSplit take parts of a sparse tensor. Entries keep their order. */
#include "ops/sparse/sparse.h"

static TF_Code slice_rule(const rule_inputs *inputs, sparse_tensor *input, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 0, 1, input, status));
  STATUS_RETURN_IF_ERROR(rows_vector_rule(rule_shape(inputs, 3), &input->rank, "start", status));
  return rows_vector_rule(rule_shape(inputs, 4), &input->rank, "size", status);
}

static void infer_slice(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  sparse_tensor input;
  if (slice_rule(&inputs, &input, status) == TF_OK)
    sparse_infer(context, 0, 1, SHAPE_UNKNOWN, input.rank, status);
}

static bool is_inside(const int64_t *entry, const int64_t *start, const int64_t *size,
                      int64_t rank) {
  for (int64_t k = 0; k < rank; k++)
    if (entry[k] < start[k] || (uint64_t)entry[k] - (uint64_t)start[k] >= (uint64_t)size[k])
      return false;
  return true;
}

static void compute_slice(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  sparse_tensor input;
  if (slice_rule(&inputs, &input, &context->status) != TF_OK ||
      sparse_check_shape(&input, true, &context->status) != TF_OK)
    return;
  const int64_t *start = tensor_data(context->inputs[3]), *size = tensor_data(context->inputs[4]);
  int64_t count = 0;
  for (int64_t i = 0; i < input.count; i++)
    count += is_inside(sparse_entry(&input, i), start, size, input.rank);
  sparse_output out;
  if (!sparse_allocate(context, 0, 1, count, input.rank, &out)) return;
  for (int k = 0; k < input.rank; k++) {
    if (size[k] < 0) {
      status_format(&context->status, TF_INVALID_ARGUMENT,
                    "size[%d] is %lld, but may not be negative", k, (long long)size[k]);
      return;
    }
    int64_t whole = sparse_dims(&input)[k];
    out.dims[k] = start[k] >= whole ? 0 : start[k] < whole - size[k] ? size[k] : whole - start[k];
  }
  for (int64_t i = 0, at = 0; i < input.count; i++) {
    const int64_t *entry = sparse_entry(&input, i);
    if (!is_inside(entry, start, size, input.rank)) continue;
    for (int k = 0; k < input.rank; k++) *out.indices++ = entry[k] - start[k];
    if (!rows_copy(context, out.values, at++, input.values, i, 1)) return;
  }
}

static TF_Code split_rule(const rule_inputs *inputs, sparse_tensor *input, int *axis,
                          TF_Status *status) {
  rule_int split_dim;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 0, 0, "split_dim", &split_dim, status));
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 1, 1, input, status));
  if (!split_dim.known || input->rank == SHAPE_UNKNOWN) return TF_OK;
  return rule_axis(split_dim.value, input->rank < INT32_MAX ? (int)input->rank : INT32_MAX,
                   "split_dim", axis, status);
}

static void infer_split(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  sparse_tensor input;
  if (split_rule(&inputs, &input, &(int){0}, status) != TF_OK) return;
  for (int i = 0, pieces = context->output_count / 3; i < pieces; i++)
    sparse_infer(context, i, pieces, SHAPE_UNKNOWN, input.rank, status);
}

/* An axis is cut into pieces of `size`, of which the first `longer` have one more. */
typedef struct cuts {
  int64_t size, longer;
} cuts;

static int64_t piece_start(cuts self, int64_t piece) {
  return piece * self.size + (piece < self.longer ? piece : self.longer);
}

static int64_t piece_of(cuts self, int64_t index) {
  return index < piece_start(self, self.longer) ? index / (self.size + 1)
                                                : (index - self.longer) / self.size;
}

/* `counts` has a zero for each piece. */
static void split(TF_OpKernelContext *context, const sparse_tensor *input, int axis, int pieces,
                  int64_t *counts) {
  int64_t whole = sparse_dims(input)[axis], rank = input->rank;
  cuts where = {whole / pieces, whole % pieces};
  for (int64_t i = 0; i < input->count; i++)
    counts[piece_of(where, sparse_entry(input, i)[axis])]++;
  for (int piece = 0; piece < pieces; piece++) {
    sparse_output out;
    if (!sparse_allocate(context, piece, pieces, counts[piece], rank, &out)) return;
    memcpy(out.dims, sparse_dims(input), rank * sizeof *out.dims);
    out.dims[axis] = where.size + (piece < where.longer);
  }
  for (int64_t i = input->count - 1; i >= 0; i--) {
    int64_t piece = piece_of(where, sparse_entry(input, i)[axis]), at = --counts[piece];
    int64_t *entry = (int64_t *)tensor_data(context->outputs[piece]) + at * rank;
    memcpy(entry, sparse_entry(input, i), rank * sizeof *entry);
    entry[axis] -= piece_start(where, piece);
    if (!rows_copy(context, context->outputs[pieces + piece], at, input->values, i, 1)) return;
  }
}

static void compute_split(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  sparse_tensor input;
  int axis = 0, pieces = context->plan->output_count / 3;
  if (split_rule(&inputs, &input, &axis, &context->status) != TF_OK ||
      sparse_check_shape(&input, true, &context->status) != TF_OK ||
      !sparse_check_entries(context, &input))
    return;
  if (pieces > sparse_dims(&input)[axis]) {
    status_format(&context->status, TF_INVALID_ARGUMENT,
                  "num_split is %d, but may not exceed the axis's size, which is %lld", pieces,
                  (long long)sparse_dims(&input)[axis]);
    return;
  }
  workspace space = {.context = context};
  int64_t *counts = workspace_zeroed(&space, pieces, sizeof *counts);
  if (counts) split(context, &input, axis, pieces, counts);
  workspace_release(&space);
}

static const builtin_op ops[] = {
    OP("SparseSlice", infer_slice, KERNEL(ANY_TYPE("T"), HOST_MOVES(compute_slice))),
    OP("SparseSplit", infer_split, KERNEL(ANY_TYPE("T"), HOST_MOVES(compute_split))),
};

OP_TABLE(sparse_slice_ops, ops);
