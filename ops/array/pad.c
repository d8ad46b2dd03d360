/* Pad and PadV2. */
#include "ops/array/fill.h"
#include "ops/array/strided_output.h"

/* Entry 2 * i of `paddings` is what comes before dimension i. */
static TF_Code pad_rule(const rule_inputs *inputs, shape_buffer *out, rule_ints *paddings,
                        TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  shape table = rule_shape(inputs, 1);
  if (rule_value(inputs, 1)) table = tensor_shape(rule_value(inputs, 1));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 2, 2, "paddings", paddings, status));
  if (!rule_merge_dim(&(int64_t){2}, rule_dim(table, 1)))
    return status_invalid(status, "paddings has shape %s, but must have two columns",
                          SHAPE_STRING(table));
  if (inputs->count > 2 && rule_is_in_kernel(inputs))
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 2), 0, "constant_values", status));
  STATUS_RETURN_IF_ERROR(agree_on_rank(input, rule_dim(table, 0), "paddings", out, status));
  for (int64_t i = 0; paddings->known && i < out->rank; i++) {
    int64_t before = rule_int_at(paddings, 2 * i), after = rule_int_at(paddings, 2 * i + 1);
    if (before < 0 || after < 0)
      return status_invalid(status, "paddings[%d] is [%lld, %lld], but neither may be negative",
                            (int)i, (long long)before, (long long)after);
    STATUS_RETURN_IF_ERROR(rule_add_dims(rule_dim(input, (int)i), before, &out->dims[i], status));
    STATUS_RETURN_IF_ERROR(rule_add_dims(out->dims[i], after, &out->dims[i], status));
  }
  return TF_OK;
}

static void infer_pad(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  rule_ints paddings;
  shape_buffer result;
  if (pad_rule(&inputs, &result, &paddings, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

/* The margins along each dimension span the input's extent in those outside it, and the whole
 * output in those inside, so each element is written once. What is left is the input's place. */
static void pad_into(TF_OpKernelContext *context, TF_Tensor *output, const rule_ints *paddings,
                     const void *value) {
  const TF_Tensor *input = context->inputs[0];
  shape whole = tensor_shape(output);
  int64_t begins[SHAPE_MAX_RANK], sizes[SHAPE_MAX_RANK];
  strided_map map;
  for (int i = 0; i < whole.rank; i++) {
    begins[i] = 0;
    sizes[i] = whole.dims[i];
  }
  for (int64_t i = 0; i < whole.rank; i++) {
    for (int side = 0; side < 2; side++) {
      sizes[i] = rule_int_at(paddings, 2 * i + side);
      begins[i] = side ? whole.dims[i] - sizes[i] : 0;
      if (sizes[i] == 0) continue;
      strided_map_place(&map, whole, begins, sizes, true);
      if (!kernel_engines(context)->spread(context, output->dtype, tensor_data(output), value,
                                           &map))
        return;
    }
    begins[i] = rule_int_at(paddings, 2 * i);
    sizes[i] = tensor_dims(input)[i];
  }
  strided_map_place(&map, whole, begins, sizes, false);
  kernel_engines(context)->copy(context, output->dtype, tensor_data(output), tensor_data(input),
                                &map);
}

static void compute_pad(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  rule_ints paddings;
  if (pad_rule(&inputs, &result, &paddings, &context->status) != TF_OK) return;
  if (shape_equal(shape_of(&result), tensor_shape(input))) {
    kernel_share_output(context, 0, input);
    return;
  }
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output) return;
  const void *value = inputs.count > 2 ? tensor_data(context->inputs[2]) : NULL;
  if (input->count == 0)
    kernel_fill(context, output, value);
  else
    pad_into(context, output, &paddings, value);
}

static const builtin_op ops[] = {
    OP("Pad", infer_pad,
       KERNEL(TYPES("T", DTYPES_WITH_ZERO), .index_attr = "Tpaddings", .host_memory = {"paddings"},
              KERNEL_MOVES(compute_pad))),
    OP("PadV2", infer_pad,
       KERNEL(ANY_TYPE("T"), .index_attr = "Tpaddings",
              .host_memory = {"paddings", "constant_values"}, KERNEL_MOVES(compute_pad))),
};

OP_TABLE(array_pad_ops, ops);
