/* The ops that work on groups of a sparse tensor's entries: those that differ only along some
 * axes. Places without an entry take no part, so the greatest of negative values is negative. */
#include <math.h>

#include "ops/sparse/number.h"
#include "ops/sparse/sparse.h"

typedef struct grouping {
  sparse_tensor input;
  bool knows_axes, is_reduced[SHAPE_MAX_RANK];
  shape_buffer result; /* the dense shape that is left */
  int64_t *keys;       /* each entry's coordinates in that shape */
  int64_t *order;      /* the entries, sorted by those */
} grouping;

static const int64_t *key_at(const grouping *self, int64_t position) {
  return self->keys + self->order[position] * self->result.rank;
}

/* The position in `order` after the group that starts at `begin`. */
static int64_t group_end(const grouping *self, int64_t begin) {
  int64_t end = begin + 1;
  while (end < self->input.count &&
         sparse_compare(key_at(self, begin), key_at(self, end), self->result.rank) == 0)
    end++;
  return end;
}

static void find_result(grouping *self, const int64_t *dims, bool keep_dims) {
  self->result.rank = 0;
  for (int axis = 0; axis < self->input.rank; axis++)
    if (keep_dims || !self->is_reduced[axis])
      self->result.dims[self->result.rank++] = self->is_reduced[axis] ? 1 : dims[axis];
}

/* Needs `input` and `is_reduced`. */
static bool make_groups(workspace *space, grouping *self, bool keep_dims) {
  const sparse_tensor *input = &self->input;
  find_result(self, sparse_dims(input), keep_dims);
  int64_t *key = self->keys = workspace_take(space, input->count * self->result.rank, sizeof *key);
  if (!key) return false;
  for (int64_t i = 0; i < input->count; i++)
    for (int axis = 0; axis < input->rank; axis++)
      if (keep_dims || !self->is_reduced[axis])
        *key++ = self->is_reduced[axis] ? 0 : sparse_entry(input, i)[axis];
  self->order = sparse_sort(space, self->keys, input->count, self->result.rank);
  return self->order != NULL;
}

/* By halves, so that a long sum does not drift. */
static wide_number reduce_group(const grouping *self, wide_op op, int64_t begin, int64_t end) {
  const TF_Tensor *values = self->input.values;
  if (end - begin == 1) return wide_at(values, self->order[begin]);
  int64_t middle = begin + (end - begin) / 2;
  return wide_apply(op, values->dtype, reduce_group(self, op, begin, middle),
                    reduce_group(self, op, middle, end));
}

static void output_dense(TF_OpKernelContext *context, const grouping *self, wide_op op) {
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&self->result));
  if (!output || !kernel_fill(context, output, NULL)) return;
  for (int64_t begin = 0, end; begin < self->input.count; begin = end) {
    int64_t place = 0;
    for (int axis = 0; axis < self->result.rank; axis++)
      place = place * self->result.dims[axis] + key_at(self, begin)[axis];
    end = group_end(self, begin);
    wide_set(output, place, reduce_group(self, op, begin, end));
  }
}

static void output_sparse(TF_OpKernelContext *context, const grouping *self, wide_op op) {
  int64_t count = 0, rank = self->result.rank;
  for (int64_t begin = 0; begin < self->input.count; begin = group_end(self, begin)) count++;
  sparse_output out;
  if (!sparse_allocate(context, 0, 1, count, rank, &out)) return;
  for (int axis = 0; axis < rank; axis++) out.dims[axis] = self->result.dims[axis];
  for (int64_t i = 0, begin = 0, end; i < count; i++, begin = end) {
    for (int axis = 0; axis < rank; axis++) *out.indices++ = key_at(self, begin)[axis];
    end = group_end(self, begin);
    wide_set(out.values, i, reduce_group(self, op, begin, end));
  }
}

static TF_Code reduce_rule(const rule_inputs *inputs, grouping *out, TF_Status *status) {
  rule_ints axes;
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 0, 1, &out->input, status));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 3, 0, 1, "reduction_axes", &axes, status));
  STATUS_RETURN_IF_ERROR(shape_buffer_set_rank(&out->result, out->input.rank, status));
  memset(out->is_reduced, 0, sizeof out->is_reduced);
  out->knows_axes = axes.known && out->input.rank != SHAPE_UNKNOWN;
  for (int64_t i = 0; out->knows_axes && i < axes.count; i++) {
    int axis;
    STATUS_RETURN_IF_ERROR(
        rule_axis(rule_int_at(&axes, i), out->result.rank, "a reduction axis", &axis, status));
    out->is_reduced[axis] = true;
  }
  return TF_OK;
}

static void infer_reduce(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  grouping groups;
  shape_buffer dense;
  bool keep_dims;
  if (reduce_rule(&inputs, &groups, status) != TF_OK ||
      rule_read_shape(&inputs, 2, 1, "input_shape", &dense, status) != TF_OK ||
      rule_attr_bool(&context->attrs, "keep_dims", &keep_dims, status) != TF_OK)
    return;
  if (groups.knows_axes && dense.rank == groups.input.rank)
    find_result(&groups, dense.dims, keep_dims);
  else
    groups.result.rank = SHAPE_UNKNOWN;
  if (context->output_count > 1)
    sparse_infer(context, 0, 1, SHAPE_UNKNOWN, groups.result.rank, status);
  else
    rule_set_outputs(context, shape_of(&groups.result), status);
}

/* Only a dense result needs its coordinates to be in range. The code is TensorFlow's. */
static bool check_kept_axes(TF_OpKernelContext *context, const grouping *self) {
  for (int64_t i = 0; i < self->input.count; i++) {
    for (int axis = 0; axis < self->input.rank; axis++) {
      int64_t index = sparse_entry(&self->input, i)[axis], size = sparse_dims(&self->input)[axis];
      if (self->is_reduced[axis] || (index >= 0 && index < size)) continue;
      sparse_refuse_index(context, i, axis, index, size);
      status_recode(&context->status, TF_INTERNAL);
      return false;
    }
  }
  return true;
}

static void reduce(TF_OpKernelContext *context, wide_op op, const attr_value *keep_dims) {
  rule_inputs inputs = kernel_rule_inputs(context);
  bool is_dense = context->plan->output_count == 1;
  grouping groups;
  if (reduce_rule(&inputs, &groups, &context->status) != TF_OK ||
      sparse_check_shape(&groups.input, true, &context->status) != TF_OK ||
      (is_dense && !check_kept_axes(context, &groups)))
    return;
  workspace space = {.context = context};
  if (make_groups(&space, &groups, keep_dims->bits))
    (is_dense ? output_dense : output_sparse)(context, &groups, op);
  workspace_release(&space);
}

static void compute_sum(void *keep_dims, TF_OpKernelContext *context) {
  reduce(context, WIDE_ADD, keep_dims);
}

static void compute_max(void *keep_dims, TF_OpKernelContext *context) {
  reduce(context, WIDE_MAX, keep_dims);
}

static TF_Code softmax_rule(const rule_inputs *inputs, sparse_tensor *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 0, 1, out, status));
  if (out->rank == SHAPE_UNKNOWN || (out->rank >= 2 && out->rank <= SHAPE_MAX_RANK)) return TF_OK;
  return status_invalid(status, "the sparse tensor has rank %lld, but must have 2 to %d",
                        (long long)out->rank, SHAPE_MAX_RANK);
}

static void infer_softmax(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  sparse_tensor input;
  if (softmax_rule(&inputs, &input, status) == TF_OK)
    rows_infer_vector(context, 0, input.count, status);
}

/* Each result goes where its value was, so it fits the indices even if they are out of order. */
static void softmax_groups(const grouping *self, TF_Tensor *output) {
  const TF_Tensor *values = self->input.values;
  for (int64_t begin = 0, end; begin < self->input.count; begin = end) {
    end = group_end(self, begin);
    double greatest = reduce_group(self, WIDE_MAX, begin, end).real, total = 0;
    for (int64_t i = begin; i < end; i++)
      total += exp(wide_at(values, self->order[i]).real - greatest);
    for (int64_t i = begin; i < end; i++) {
      double weight = exp(wide_at(values, self->order[i]).real - greatest);
      wide_set(output, self->order[i], (wide_number){.real = weight / total});
    }
  }
}

static void compute_softmax(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  grouping groups;
  if (softmax_rule(&inputs, &groups.input, &context->status) != TF_OK ||
      sparse_check_shape(&groups.input, true, &context->status) != TF_OK)
    return;
  TF_Tensor *output = rows_output_vector(context, 0, groups.input.count);
  if (!output) return;
  for (int axis = 0; axis < groups.input.rank; axis++)
    groups.is_reduced[axis] = axis == groups.input.rank - 1;
  workspace space = {.context = context};
  if (make_groups(&space, &groups, false)) softmax_groups(&groups, output);
  workspace_release(&space);
}

#define REDUCE(function)                                \
  KERNEL(.devices = ON_CPU, TYPES("T", DTYPES_NUMBERS), \
         .code = {.create = kernel_keep_attr,           \
                  .compute = (function),                \
                  .destroy = mem_free,                  \
                  .data = "keep_dims"})

static const builtin_op ops[] = {
    OP("SparseReduceSum", infer_reduce, REDUCE(compute_sum)),
    OP("SparseReduceSumSparse", infer_reduce, REDUCE(compute_sum)),
    OP("SparseReduceMax", infer_reduce, REDUCE(compute_max)),
    OP("SparseReduceMaxSparse", infer_reduce, REDUCE(compute_max)),
    OP("SparseSoftmax", infer_softmax,
       KERNEL(TYPES("T", DTYPES_FLOATING), HOST_CODE(compute_softmax))),
};

OP_TABLE(sparse_reduce_ops, ops);
