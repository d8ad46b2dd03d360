/* The ops that compute with shapes, permutations and indices. These are short vectors that the host
 * will need, so every device runs these kernels in host memory. */
#include "ops/elements.h"
#include "ops/family.h"

static int64_t int_from_end(const rule_ints *ints, int64_t index) {
  return index < ints->count ? rule_int_at(ints, ints->count - 1 - index) : 1;
}

/* Reads both shapes, and gives the rank that they broadcast to. */
static TF_Code broadcast_rule(const rule_inputs *inputs, rule_ints shapes[2], int64_t *rank,
                              TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 0, 1, 1, "s0", &shapes[0], status));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 1, 1, "s1", &shapes[1], status));
  *rank = shapes[shapes[1].count > shapes[0].count].count;
  if (shapes[0].count == SHAPE_UNKNOWN || shapes[1].count == SHAPE_UNKNOWN) *rank = SHAPE_UNKNOWN;
  for (int64_t i = 0; shapes[0].known && shapes[1].known && i < *rank; i++) {
    int64_t a = int_from_end(&shapes[0], i), b = int_from_end(&shapes[1], i);
    if (a != b && a != 1 && b != 1)
      return status_invalid(status,
                            "the shapes cannot be broadcast together: dimension %lld is %lld in "
                            "s0, and %lld in s1",
                            (long long)(-1 - i), (long long)a, (long long)b);
  }
  return TF_OK;
}

static void infer_broadcast_args(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  rule_ints shapes[2];
  int64_t rank;
  if (broadcast_rule(&inputs, shapes, &rank, status) == TF_OK)
    rule_set_outputs(context, (shape){1, &rank}, status);
}

static void compute_broadcast_args(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  rule_ints shapes[2];
  int64_t rank;
  if (broadcast_rule(&inputs, shapes, &rank, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){1, &rank});
  for (int64_t i = 0; output && i < rank; i++) {
    int64_t size = int_from_end(&shapes[0], i);
    index_set(output, rank - 1 - i, size == 1 ? int_from_end(&shapes[1], i) : size);
  }
}

/* Counts the axes over which a gradient is summed for operand `which`, and writes them to `out`
 * unless that is NULL. They are those where it has size 1, but none if the shapes are the same. */
static int64_t find_summed_axes(const rule_ints shapes[2], int which, int64_t rank,
                                TF_Tensor *out) {
  bool are_same = shapes[0].count == shapes[1].count;
  for (int64_t i = 0; are_same && i < rank; i++)
    are_same = rule_int_at(&shapes[0], i) == rule_int_at(&shapes[1], i);
  int64_t count = 0;
  for (int64_t i = 0; !are_same && i < rank; i++) {
    if (int_from_end(&shapes[which], rank - 1 - i) != 1) continue;
    if (out) index_set(out, count, i);
    count++;
  }
  return count;
}

static void infer_gradient_args(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  rule_ints shapes[2];
  int64_t rank;
  TF_Code code = broadcast_rule(&inputs, shapes, &rank, status);
  for (int i = 0; code == TF_OK && i < 2; i++) {
    bool known = shapes[0].known && shapes[1].known;
    int64_t count = known ? find_summed_axes(shapes, i, rank, NULL) : SHAPE_UNKNOWN;
    code = shape_inference_set_output(context, i, (shape){1, &count}, status);
  }
}

static void compute_gradient_args(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  rule_ints shapes[2];
  int64_t rank;
  if (broadcast_rule(&inputs, shapes, &rank, &context->status) != TF_OK) return;
  for (int i = 0; i < 2; i++) {
    int64_t count = find_summed_axes(shapes, i, rank, NULL);
    TF_Tensor *output = kernel_allocate_output(context, i, (shape){1, &count});
    if (!output) return;
    find_summed_axes(shapes, i, rank, output);
  }
}

/* The shape of every output. `axis` is set if it is known, with the rank. */
static TF_Code concat_offset_rule(const rule_inputs *inputs, shape_buffer *out, int64_t *axis,
                                  TF_Status *status) {
  rule_int given;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 0, 0, "concat_dim", &given, status));
  shape_buffer_set_rank(out, 1, status);
  for (int i = 1; i < inputs->count; i++) {
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, i), 1, "a shape", status));
    STATUS_RETURN_IF_ERROR(rule_merge_shape(out, rule_shape(inputs, i), "the shapes", status));
  }
  int64_t rank = out->dims[0];
  if (!given.known || rank == SHAPE_UNKNOWN) return TF_OK;
  if (given.value < -rank || given.value >= rank)
    return status_invalid(status, "concat_dim is %lld, but the shapes have %lld dimensions",
                          (long long)given.value, (long long)rank);
  *axis = given.value < 0 ? given.value + rank : given.value;
  return TF_OK;
}

static void infer_concat_offset(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  if (concat_offset_rule(&inputs, &result, &(int64_t){0}, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_concat_offset(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  int64_t axis = 0;
  if (concat_offset_rule(&inputs, &result, &axis, &context->status) != TF_OK) return;
  rule_ints first = indices_of(context->inputs[1]);
  uint64_t offset = 0;
  for (int i = 0; i < context->plan->output_count; i++) {
    rule_ints sizes = indices_of(context->inputs[i + 1]);
    TF_Tensor *output = kernel_allocate_output(context, i, shape_of(&result));
    if (!output) return;
    for (int64_t j = 0; j < sizes.count; j++) {
      index_set(output, j, j == axis ? (int64_t)offset : 0);
      if (j == axis || rule_int_at(&sizes, j) == rule_int_at(&first, j)) continue;
      status_format(&context->status, TF_INVALID_ARGUMENT,
                    "dimension %lld is %lld in shape %d and %lld in shape 0, but the shapes may "
                    "differ only along concat_dim",
                    (long long)j, (long long)rule_int_at(&sizes, j), i,
                    (long long)rule_int_at(&first, j));
      return;
    }
    offset += (uint64_t)rule_int_at(&sizes, axis);
  }
}

static TF_Code permutation_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 0), 1, "x", status));
  shape_buffer_set(out, (shape){1, &(int64_t){rule_dim(rule_shape(inputs, 0), 0)}});
  return TF_OK;
}

SHAPE_FUNCTION(infer_permutation, permutation_rule)

static void compute_invert_permutation(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, permutation_rule);
  if (!output) return;
  memset(tensor_data(output), 0xff, tensor_bytes(output));
  rule_ints x = indices_of(context->inputs[0]), inverse = indices_of(output);
  for (int64_t i = 0; i < x.count; i++) {
    int64_t place = rule_int_at(&x, i);
    if (place < 0 || place >= x.count || rule_int_at(&inverse, place) != -1) {
      status_format(&context->status, TF_INVALID_ARGUMENT,
                    "x[%lld] is %lld, but x must have each number in [0, %lld) once", (long long)i,
                    (long long)place, (long long)x.count);
      return;
    }
    index_set(output, place, i);
  }
}

static TF_Code unravel_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape indices = rule_shape(inputs, 0), dims = rule_shape(inputs, 1);
  STATUS_RETURN_IF_ERROR(rule_rank_between(indices, 0, 1, "indices", status));
  STATUS_RETURN_IF_ERROR(rule_rank(dims, 1, "dims", status));
  if (indices.rank == 1 && indices.dims[0] == 0)
    return status_invalid(status, "indices is empty, but must have at least one element");
  shape_buffer_set(out, indices);
  return shape_buffer_insert(out, 0, rule_dim(dims, 0), status);
}

SHAPE_FUNCTION(infer_unravel, unravel_rule)

static TF_Code unravel(rule_ints indices, rule_ints dims, TF_Tensor *output, TF_Status *status) {
  int64_t total = 1;
  for (int64_t j = 0; j < dims.count; j++) {
    int64_t size = rule_int_at(&dims, j);
    if (size < 1)
      return status_invalid(status, "dims[%lld] is %lld, but must be at least 1", (long long)j,
                            (long long)size);
    STATUS_RETURN_IF_ERROR(rule_multiply_dims(total, size, &total, status));
  }
  if (dims.dtype == TF_INT32 && total > INT32_MAX)
    return status_invalid(status, "dims has the product %lld, which needs int64", (long long)total);
  STATUS_RETURN_IF_ERROR(check_indices(indices, 0, total, "indices", status));
  for (int64_t i = 0; i < indices.count; i++) {
    int64_t rest = rule_int_at(&indices, i);
    for (int64_t j = dims.count - 1; j >= 0; rest /= rule_int_at(&dims, j--))
      index_set(output, j * indices.count + i, rest % rule_int_at(&dims, j));
  }
  return TF_OK;
}

static void compute_unravel(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, unravel_rule);
  if (context->status.code == TF_OK)
    unravel(indices_of(context->inputs[0]), indices_of(context->inputs[1]), output,
            &context->status);
}

#define ON_HOST(type_attr, function, ...)                                                    \
  KERNEL(.devices = ON_CPU, .index_attr = (type_attr), KERNEL_MOVES(function)),              \
      KERNEL(.devices = ON_DEFAULT, .index_attr = (type_attr), .host_memory = {__VA_ARGS__}, \
             KERNEL_MOVES(function))

static const builtin_op ops[] = {
    OP("BroadcastArgs", infer_broadcast_args,
       ON_HOST("T", compute_broadcast_args, "s0", "s1", "r0")),
    OP("BroadcastGradientArgs", infer_gradient_args,
       ON_HOST("T", compute_gradient_args, "s0", "s1", "r0", "r1")),
    OP("ConcatOffset", infer_concat_offset,
       ON_HOST("shape_type", compute_concat_offset, "concat_dim", "shape", "offset")),
    OP("InvertPermutation", infer_permutation, ON_HOST("T", compute_invert_permutation, "x", "y")),
    OP("UnravelIndex", infer_unravel,
       KERNEL(.devices = ON_CPU, .index_attr = "Tidx", KERNEL_MOVES(compute_unravel))),
};

OP_TABLE(array_index_arithmetic_ops, ops);
