/* The Unique ops and ListDiff. */
#include "ops/array/gather.h"
#include "ops/family.h"
#include "ops/search/item_set.h"

/* Sets output 0 to `count` slices of input 0 along an axis, whose positions start `positions`. */
static void output_slices(TF_OpKernelContext *context, int axis, const TF_Tensor *positions,
                          int64_t count) {
  TF_Tensor first_ones = {positions->storage, count, TF_INT64, 1, {.inline_dims = {count}}};
  gather_to_output(context, context->inputs[0], &first_ones, axis, 0);
}

static TF_Code check_index_type(const TF_OpKernelContext *context, int64_t count,
                                TF_Status *status) {
  if (count <= INT32_MAX || context->plan->outputs[1].dtype == TF_INT64) return TF_OK;
  return status_invalid(status, "there are %lld items, so out_idx must be int64", (long long)count);
}

/* The shape of y, whose size along the axis is unknown. `axis` is SHAPE_UNKNOWN if it is. */
static TF_Code unique_rule(const rule_inputs *inputs, shape_buffer *out, int *axis,
                           TF_Status *status) {
  shape x = rule_shape(inputs, 0);
  rule_ints axes = {.count = 0};
  *axis = SHAPE_UNKNOWN;
  if (inputs->count > 1)
    STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 1, 1, "axis", &axes, status));
  if (axes.count > 1)
    return status_invalid(status, "axis has %lld elements, but must have one or none",
                          (long long)axes.count);
  if (axes.count == 0) {
    *axis = 0;
    STATUS_RETURN_IF_ERROR(rule_rank(x, 1, "without an axis, x", status));
    return shape_buffer_set_rank(out, 1, status);
  }
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(x, 1, "x", status));
  if (!axes.known || x.rank == SHAPE_UNKNOWN) return shape_buffer_set_rank(out, x.rank, status);
  STATUS_RETURN_IF_ERROR(rule_axis(rule_int_at(&axes, 0), x.rank, "axis", axis, status));
  shape_buffer_set(out, x);
  out->dims[*axis] = SHAPE_UNKNOWN;
  return TF_OK;
}

static void infer_unique(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  int axis;
  if (unique_rule(&inputs, &result, &axis, status) != TF_OK) return;
  int64_t length = axis == SHAPE_UNKNOWN ? SHAPE_UNKNOWN : rule_dim(context->inputs[0], axis);
  const shape outputs[] = {shape_of(&result), {1, &length}, {1, &(int64_t){SHAPE_UNKNOWN}}};
  for (int i = 0; i < context->output_count && i < (int)COUNT_OF(outputs); i++)
    if (shape_inference_set_output(context, i, outputs[i], status) != TF_OK) return;
}

/* Initializes `out` with the elements of input 0, so that each slice along the axis is one run. */
static bool line_up_slices(TF_OpKernelContext *context, int axis, TF_Tensor *out) {
  const TF_Tensor *x = context->inputs[0];
  shape dims = tensor_shape(x);
  if (x->count == 0 || rule_span(dims, 0, axis) == 1)
    return tensor_init_shared(out, x, &context->status) == TF_OK;
  int64_t parts[] = {rule_span(dims, 0, axis), dims.dims[axis], rule_span(dims, axis + 1, x->rank)};
  strided_map map;
  strided_map_transpose(&map, (shape){3, parts}, (const int[]){1, 0, 2});
  return init_host_vector(out, x->dtype, x->count, &context->status) == TF_OK &&
         kernel_engines(context)->copy(context, x->dtype, tensor_data(out), tensor_data(x), &map);
}

static void output_counts(TF_OpKernelContext *context, int64_t different) {
  TF_Tensor *output = kernel_allocate_output(context, 2, (shape){1, &different});
  if (!output) return;
  memset(tensor_data(output), 0, tensor_bytes(output));
  rule_ints numbers = indices_of(context->outputs[1]), counts = indices_of(output);
  for (int64_t i = 0; i < numbers.count; i++) {
    int64_t number = rule_int_at(&numbers, i);
    index_set(output, number, rule_int_at(&counts, number) + 1);
  }
}

static void compute_unique(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *x = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  int axis;
  if (unique_rule(&inputs, &result, &axis, &context->status) != TF_OK) return;
  int64_t length = tensor_dims(x)[axis];
  TF_Tensor slices = {0}, *numbers;
  if (check_index_type(context, length, &context->status) == TF_OK &&
      (numbers = kernel_allocate_output(context, 1, (shape){1, &length})) &&
      line_up_slices(context, axis, &slices)) {
    items members = {x->dtype, tensor_data(&slices), length, length ? x->count / length : 0};
    item_set set;
    if (item_set_init(&set, members, numbers, &context->status) == TF_OK)
      output_slices(context, axis, &set.firsts, set.count);
    if (context->plan->output_count > 2 && context->status.code == TF_OK)
      output_counts(context, set.count);
    item_set_destroy(&set);
  }
  tensor_clear(&slices);
}

static TF_Code list_diff_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 0), 1, "x", status));
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 1), 1, "y", status));
  return shape_buffer_set_rank(out, 1, status);
}

SHAPE_FUNCTION(infer_list_diff, list_diff_rule)

static items elements_of(const TF_Tensor *vector) {
  return (items){vector->dtype, tensor_data(vector), vector->count, 1};
}

static void compute_list_diff(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  items x = elements_of(context->inputs[0]);
  shape_buffer result;
  TF_Tensor kept = {0};
  if (list_diff_rule(&inputs, &result, status) != TF_OK ||
      check_index_type(context, x.count, status) != TF_OK ||
      init_host_vector(&kept, TF_INT64, x.count, status) != TF_OK)
    return;
  item_set unwanted;
  if (item_set_init(&unwanted, elements_of(context->inputs[1]), NULL, status) == TF_OK) {
    int64_t count = 0, *positions = tensor_data(&kept);
    for (int64_t i = 0; i < x.count; i++)
      if (!item_set_has(&unwanted, &x, i)) positions[count++] = i;
    if (kernel_output_integers(context, 1, (shape){1, &count}, positions))
      output_slices(context, 0, &kept, count);
  }
  item_set_destroy(&unwanted);
  tensor_clear(&kept);
}

#define COMPARES(function, types)                                                     \
  KERNEL(.devices = ON_CPU, TYPES("T", DTYPES_REAL | DTYPE_BIT(TF_STRING) | (types)), \
         .index_attr = "out_idx", .uses = "GatherV2", KERNEL_MOVES(function))

static const builtin_op ops[] = {
    OP("Unique", infer_unique, COMPARES(compute_unique, DTYPE_BIT(TF_BOOL))),
    OP("UniqueV2", infer_unique, COMPARES(compute_unique, DTYPE_BIT(TF_BOOL))),
    OP("UniqueWithCounts", infer_unique, COMPARES(compute_unique, DTYPE_BIT(TF_BOOL))),
    OP("UniqueWithCountsV2", infer_unique, COMPARES(compute_unique, DTYPE_BIT(TF_BOOL))),
    OP("ListDiff", infer_list_diff, COMPARES(compute_list_diff, 0)),
};

OP_TABLE(search_unique_ops, ops);
