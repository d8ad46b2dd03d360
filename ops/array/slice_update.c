/* The ops that write to a slice, and XLA's slices, which are moved until they fit. */
#include "ops/array/in_place.h"
#include "ops/array/slice.h"

static void infer_update(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  slice_masks masks;
  slice_box box;
  if (slice_read_masks(&context->attrs, &masks, status) == TF_OK &&
      strided_assign_rule(context->inputs[0], &inputs, &masks, &box, status) == TF_OK)
    rule_set_outputs(context, context->inputs[0], status);
}

static void compute_update(void *masks, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  slice_box box;
  if (strided_assign_rule(rule_shape(&inputs, 0), &inputs, masks, &box, &context->status) != TF_OK)
    return;
  TF_Tensor *output = output_to_update(context);
  if (output) slice_write(context, output, &box, context->inputs[4]);
}

static TF_Code gradient_rule(const rule_inputs *inputs, const slice_masks *masks, shape_buffer *out,
                             slice_box *box, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 0, 1, "shape", out, status));
  if (rule_is_in_kernel(inputs))
    STATUS_RETURN_IF_ERROR(shape_count(shape_of(out), &(int64_t){0}, status));
  STATUS_RETURN_IF_ERROR(strided_slice_rule(shape_of(out), inputs, masks, box, status));
  return rule_merge_shape(&box->result, rule_shape(inputs, 4), "the slice and dy", status);
}

static void infer_gradient(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  slice_masks masks;
  shape_buffer result;
  slice_box box;
  if (slice_read_masks(&context->attrs, &masks, status) == TF_OK &&
      gradient_rule(&inputs, &masks, &result, &box, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_gradient(void *masks, TF_OpKernelContext *context) {
  const TF_Tensor *dy = context->inputs[4];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  slice_box box;
  if (gradient_rule(&inputs, masks, &result, &box, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (output && (output->count == dy->count || kernel_fill(context, output, NULL)))
    slice_write(context, output, &box, dy);
}

/* TensorFlow's kernels for XLA's ops constrain no type, but XLA has no strings or handles. */
static TF_Code check_xla_type(TF_DataType dtype, TF_Status *status) {
  if (!dtype_is_boxed(dtype)) return TF_OK;
  return status_invalid(status, "T is %s, but must be bool or a type of number", dtype_name(dtype));
}

/* Completes a box whose `result` is set, from input 0 and the starts in input `index`. */
static TF_Code place_box(const rule_inputs *inputs, int index, slice_box *box, TF_Status *status) {
  shape whole = rule_shape(inputs, 0);
  rule_ints starts;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, index, 1, 1, "the start", &starts, status));
  int64_t rank = whole.rank;
  bool fits = rule_merge_dim(&rank, box->result.rank) && rule_merge_dim(&rank, starts.count);
  if (fits && box->result.rank == SHAPE_UNKNOWN)
    return shape_buffer_set_rank(&box->result, rank, status);
  for (int i = 0; fits && i < whole.rank; i++)
    fits = whole.dims[i] == SHAPE_UNKNOWN || box->result.dims[i] <= whole.dims[i];
  if (!fits)
    return status_invalid(status,
                          "a slice of shape %s must fit into %s, and its start of shape %s needs "
                          "an entry for each dimension",
                          SHAPE_STRING(shape_of(&box->result)), SHAPE_STRING(whole),
                          SHAPE_STRING(rule_shape(inputs, index)));
  for (int i = 0; rule_is_in_kernel(inputs) && i < whole.rank; i++) {
    int64_t start = rule_int_at(&starts, i), last = whole.dims[i] - box->result.dims[i];
    box->begins[i] = start < 0 ? 0 : start > last ? last : start;
    box->steps[i] = 1;
    box->sizes[i] = box->result.dims[i];
  }
  return TF_OK;
}

static TF_Code dynamic_slice_rule(const rule_inputs *inputs, slice_box *box, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 2, 1, "size_indices", &box->result, status));
  if (rule_value(inputs, 2))
    STATUS_RETURN_IF_ERROR(shape_count(shape_of(&box->result), &(int64_t){0}, status));
  return place_box(inputs, 1, box, status);
}

static void infer_dynamic_slice(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  slice_box box;
  if (check_xla_type(rule_attr_type(&context->attrs, "T"), status) == TF_OK &&
      dynamic_slice_rule(&inputs, &box, status) == TF_OK)
    rule_set_outputs(context, shape_of(&box.result), status);
}

static void compute_dynamic_slice(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  slice_box box;
  if (check_xla_type(context->inputs[0]->dtype, &context->status) == TF_OK &&
      dynamic_slice_rule(&inputs, &box, &context->status) == TF_OK)
    slice_to_output(context, &box);
}

static TF_Code dynamic_update_rule(const rule_inputs *inputs, slice_box *box, TF_Status *status) {
  shape_buffer_set(&box->result, rule_shape(inputs, 1));
  return place_box(inputs, 2, box, status);
}

static void infer_dynamic_update(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  slice_box box;
  if (check_xla_type(rule_attr_type(&context->attrs, "T"), status) == TF_OK &&
      dynamic_update_rule(&inputs, &box, status) == TF_OK)
    rule_set_outputs(context, context->inputs[0], status);
}

static void compute_dynamic_update(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  slice_box box;
  if (check_xla_type(context->inputs[0]->dtype, &context->status) != TF_OK ||
      dynamic_update_rule(&inputs, &box, &context->status) != TF_OK)
    return;
  TF_Tensor *output = output_to_update(context);
  if (output) slice_write(context, output, &box, context->inputs[1]);
}

static const builtin_op ops[] = {
    OP("TensorStridedSliceUpdate", infer_update,
       KERNEL(ANY_TYPE("T"), .host_memory = {"begin", "end", "strides"},
              STRIDED_SLICE_CODE(compute_update, ))),
    OP_WITH_TRAITS("StridedSliceGrad", OP_SHAPED_BY_INPUT_0, infer_gradient,
                   KERNEL(ANY_TYPE("T"), .host_memory = {"shape", "begin", "end", "strides"},
                          STRIDED_SLICE_CODE(compute_gradient, ))),
    OP("XlaDynamicSlice", infer_dynamic_slice,
       KERNEL(.host_memory = {"start_indices", "size_indices"},
              KERNEL_MOVES(compute_dynamic_slice))),
    OP("XlaDynamicUpdateSlice", infer_dynamic_update,
       KERNEL(.host_memory = {"indices"}, KERNEL_MOVES(compute_dynamic_update))),
};

OP_TABLE(array_slice_update_ops, ops);
