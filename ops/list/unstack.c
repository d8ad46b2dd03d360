/* The ops that cut a tensor along its first axis into a list's items. */
#include "ops/list/kernel.h"

/* Reads the element shape, and checks that the rows of input 0 fit it. */
static TF_Code rows_rule(const rule_inputs *inputs, int index, shape_buffer *out,
                         TF_Status *status) {
  shape whole = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(list_rule_element_shape(inputs, index, out, status));
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(whole, 1, "tensor", status));
  return list_check_item_shape(shape_of(out), list_row_shape(whole), status);
}

/* Row i becomes item `indices[i]` or, if that is NULL, item i. */
static TF_Code put_rows(tensor_list *list, const TF_Tensor *whole, const int32_t *indices,
                        TF_Status *status) {
  int64_t count = tensor_dims(whole)[0];
  for (int64_t i = 0; i < count; i++) {
    TF_Tensor *item = &list->items[indices ? indices[i] : i];
    tensor_clear(item);
    STATUS_RETURN_IF_ERROR(list_item_init_part(item, list_row_shape(tensor_shape(whole)), whole,
                                               i * (whole->count / count), status));
  }
  return TF_OK;
}

static void infer_from_tensor(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer element_shape;
  if (rows_rule(&inputs, 1, &element_shape, status) == TF_OK) rule_infer_scalar(context, status);
}

static TF_Code from_tensor(list_call *call) {
  const TF_Tensor *whole = call->inputs[0];
  shape_buffer element_shape;
  tensor_list *list;
  STATUS_RETURN_IF_ERROR(rows_rule(&call->rule, 1, &element_shape, call->status));
  STATUS_RETURN_IF_ERROR(
      list_output_new(call, shape_of(&element_shape), tensor_dims(whole)[0], &list));
  return put_rows(list, whole, NULL, call->status);
}

/* Scattering. */

/* Checks that there is an index for each row, and finds how many items they need. */
static TF_Code count_needed(const TF_Tensor *whole, const TF_Tensor *indices, int64_t *out,
                            TF_Status *status) {
  if (indices->count != tensor_dims(whole)[0])
    return status_invalid(status, "there are %lld indices, but tensor has %lld rows",
                          (long long)indices->count, (long long)tensor_dims(whole)[0]);
  const int32_t *values = tensor_data(indices);
  *out = 0;
  for (int64_t i = 0; i < indices->count; i++) {
    if (values[i] < 0)
      return status_invalid(status, "element %lld of indices is %d, but must not be negative",
                            (long long)i, values[i]);
    if (values[i] >= *out) *out = (int64_t)values[i] + 1;
  }
  return TF_OK;
}

static void infer_scatter(TF_ShapeInferenceContext *context, TF_Status *status) {
  list_infer_new(context, 2, status);
}

static TF_Code scatter(list_call *call) {
  const TF_Tensor *whole = call->inputs[0], *indices = call->inputs[1];
  TF_Status *status = call->status;
  shape_buffer element_shape;
  rule_int given = {-1, true};
  int64_t needed;
  tensor_list *list;
  STATUS_RETURN_IF_ERROR(rows_rule(&call->rule, 2, &element_shape, status));
  if (call->rule.count > 3)
    STATUS_RETURN_IF_ERROR(rule_read_int(&call->rule, 3, 0, "num_elements", &given, status));
  STATUS_RETURN_IF_ERROR(count_needed(whole, indices, &needed, status));
  int64_t count = given.value == -1 ? needed : given.value;
  if (count < needed)
    return status_invalid(status, "num_elements is %lld, but must be -1 or at least %lld",
                          (long long)count, (long long)needed);
  STATUS_RETURN_IF_ERROR(list_output_new(call, shape_of(&element_shape), count, &list));
  return put_rows(list, whole, tensor_data(indices), status);
}

static TF_Code scatter_into_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  out->rank = 0;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(rule_shape(inputs, 1), 1, "tensor", status));
  return rule_rank(rule_shape(inputs, 2), 1, "indices", status);
}

SHAPE_FUNCTION(infer_scatter_into, scatter_into_rule)

static TF_Code scatter_into(list_call *call) {
  const TF_Tensor *whole = call->inputs[1], *indices = call->inputs[2];
  TF_Status *status = call->status;
  shape_buffer scalar;
  int64_t needed;
  STATUS_RETURN_IF_ERROR(scatter_into_rule(&call->rule, &scalar, status));
  STATUS_RETURN_IF_ERROR(count_needed(whole, indices, &needed, status));

  /* The rows wait in a list of their own, so that a failure leaves the input whole. */
  tensor_list *rows = tensor_init_object(&call->item, TF_VARIANT, &list_type, NULL, 0, status);
  tensor_list *list;
  if (!rows) return TF_RESOURCE_EXHAUSTED;
  STATUS_RETURN_IF_ERROR(list_resize(rows, indices->count, status));
  STATUS_RETURN_IF_ERROR(put_rows(rows, whole, NULL, status));
  STATUS_RETURN_IF_ERROR(list_output_writable(call, &list));
  if (needed > list->count) STATUS_RETURN_IF_ERROR(list_resize(list, needed, status));
  for (int64_t i = 0; i < rows->count; i++)
    list_put(list, ((const int32_t *)tensor_data(indices))[i], &rows->items[i]);
  return TF_OK;
}

/* Splitting. As in TensorFlow, the lengths need not fit the element shape's first dimension. */

static TF_Code split_rule(const rule_inputs *inputs, shape_buffer *element_shape,
                          TF_Status *status) {
  shape whole = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(list_rule_element_shape(inputs, 1, element_shape, status));
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(shape_of(element_shape), 1, "an item", status));
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(whole, 1, "tensor", status));
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 2), 1, "lengths", status));
  if (list_check_item_shape(list_row_shape(shape_of(element_shape)), list_row_shape(whole), NULL) ==
      TF_OK)
    return TF_OK;
  return status_invalid(status, "a tensor of shape %s does not split into items of shape %s",
                        SHAPE_STRING(whole), SHAPE_STRING(shape_of(element_shape)));
}

static void infer_split(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer element_shape;
  if (split_rule(&inputs, &element_shape, status) == TF_OK) rule_infer_scalar(context, status);
}

static TF_Code check_lengths(const int64_t *lengths, int64_t count, int64_t rows,
                             TF_Status *status) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; i++) {
    if (lengths[i] < 0)
      return status_invalid(status, "element %lld of lengths is %lld, but must not be negative",
                            (long long)i, (long long)lengths[i]);
    STATUS_RETURN_IF_ERROR(rule_add_dims(total, lengths[i], &total, status));
  }
  if (total == rows) return TF_OK;
  return status_invalid(status, "lengths add up to %lld, but tensor has %lld rows",
                        (long long)total, (long long)rows);
}

static TF_Code split(list_call *call) {
  const TF_Tensor *whole = call->inputs[0];
  const int64_t *lengths = tensor_data(call->inputs[2]), count = call->inputs[2]->count;
  shape_buffer dims;
  tensor_list *list;
  STATUS_RETURN_IF_ERROR(split_rule(&call->rule, &dims, call->status));
  STATUS_RETURN_IF_ERROR(check_lengths(lengths, count, tensor_dims(whole)[0], call->status));
  STATUS_RETURN_IF_ERROR(list_output_new(call, shape_of(&dims), count, &list));
  shape_buffer_set(&dims, tensor_shape(whole));
  for (int64_t i = 0, first = 0; i < count; first += list->items[i++].count) {
    dims.dims[0] = lengths[i];
    STATUS_RETURN_IF_ERROR(
        list_item_init_part(&list->items[i], shape_of(&dims), whole, first, call->status));
  }
  return TF_OK;
}

static const builtin_op ops[] = {
    OP("TensorListFromTensor", infer_from_tensor, TYPED_LIST_KERNEL(from_tensor)),
    OP("TensorListScatter", infer_scatter, TYPED_LIST_KERNEL(scatter)),
    OP("TensorListScatterV2", infer_scatter, TYPED_LIST_KERNEL(scatter)),
    OP("TensorListScatterIntoExistingList", infer_scatter_into,
       TYPED_LIST_KERNEL(scatter_into, .takes_list = true)),
    OP("TensorListSplit", infer_split, TYPED_LIST_KERNEL(split)),
};

OP_TABLE(list_unstack_ops, ops);
