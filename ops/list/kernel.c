#include "ops/list/kernel.h"

typedef struct list_state {
  TF_DataType dtype;
  attr_value attr;
} list_state;

void *list_kernel_create(TF_OpKernelConstruction *construction) {
  const list_kernel *row = construction->plan->code.data;
  const op_def *def = construction->plan->def;
  /* An attribute that the op does not define has not been validated, and is ignored. */
  bool has_dtype = op_def_find_attr(def, intern_existing("element_dtype"));
  TF_DataType dtype =
      has_dtype ? rule_attr_type(&construction->attrs, "element_dtype") : DTYPE_NONE;
  if (has_dtype && dtype == DTYPE_NONE) {
    status_format(&construction->status, TF_INVALID_ARGUMENT,
                  "element_dtype is not a type that a tensor can have");
    return NULL;
  }
  list_state *self = kernel_new_state(construction, sizeof *self);
  if (self) self->dtype = dtype;
  if (self && row->attr) self->attr = kernel_attr(construction, row->attr);
  return self;
}

static TF_Code open_input(list_call *call) {
  const TF_Tensor *handle = call->inputs[0];
  STATUS_RETURN_IF_ERROR(rule_rank(tensor_shape(handle), 0, "input_handle", call->status));
  STATUS_RETURN_IF_ERROR(list_open(tensor_data(handle), &call->decoded, &call->list, call->status));
  return call->dtype == DTYPE_NONE ? TF_OK
                                   : list_check_dtype(call->list, call->dtype, call->status);
}

void list_kernel_compute(void *state, TF_OpKernelContext *context) {
  const list_state *self = state;
  const list_kernel *row = context->plan->code.data;
  list_call call = {.context = context,
                    .inputs = context->inputs,
                    .rule = kernel_rule_inputs(context),
                    .status = &context->status,
                    .dtype = self->dtype,
                    .attr = self->attr};
  if (!row->takes_list || open_input(&call) == TF_OK) row->run(&call);
  TF_StringDealloc(&call.decoded);
  tensor_clear(&call.item);
}

TF_Code list_output_new(list_call *call, shape element_shape, int64_t count, tensor_list **out) {
  TF_Tensor *output = kernel_allocate_output(call->context, 0, (shape){0});
  if (!output) return TF_RESOURCE_EXHAUSTED;
  STATUS_RETURN_IF_ERROR(
      list_new(tensor_data(output), call->dtype, element_shape, out, call->status));
  return list_resize(*out, count, call->status);
}

/* Whether this kernel is the last that can see the list in input 0. */
static bool input_is_private(const list_call *call) {
  const TF_Tensor *handle = call->inputs[0];
  /* A tensor that a user filled does not count its elements' references. */
  return !object_header_in(&call->decoded) && handle->storage->owns_strings &&
         kernel_can_forward(call->context, 0, 0, 1) && object_is_exclusive(tensor_data(handle));
}

TF_Code list_output_writable(list_call *call, tensor_list **out) {
  if (input_is_private(call)) {
    *out = (tensor_list *)call->list;
    list_drop_memo(*out);
    return tensor_init_shared(call->context->outputs[0], call->inputs[0], call->status);
  }
  TF_Tensor *output = kernel_allocate_output(call->context, 0, (shape){0});
  return output ? list_copy(tensor_data(output), call->list, out, call->status)
                : TF_RESOURCE_EXHAUSTED;
}

TF_Code list_output_zeros(list_call *call, int index, shape dims) {
  TF_Tensor *output = kernel_allocate_output(call->context, index, dims);
  if (!output) return TF_RESOURCE_EXHAUSTED;
  if (output->count > 0) memset(tensor_data(output), 0, tensor_bytes(output));
  return TF_OK;
}

TF_Code list_rule_element_shape(const rule_inputs *inputs, int index, shape_buffer *out,
                                TF_Status *status) {
  const TF_Tensor *value = rule_value(inputs, index);
  if ((value ? value->rank : rule_shape(inputs, index).rank) != 0)
    return rule_read_shape(inputs, index, 1, "element_shape", out, status);
  rule_int scalar;
  out->rank = SHAPE_UNKNOWN;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, index, 0, "element_shape", &scalar, status));
  if (!scalar.known || scalar.value == -1) return TF_OK;
  return status_invalid(status, "element_shape is the scalar %lld, but must be a vector, or -1",
                        (long long)scalar.value);
}

void list_infer_new(TF_ShapeInferenceContext *context, int index, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer element_shape;
  if (list_rule_element_shape(&inputs, index, &element_shape, status) == TF_OK)
    rule_infer_scalar(context, status);
}

TF_Code list_merge_element_shapes(list_call *call, int index, shape_buffer *out) {
  STATUS_RETURN_IF_ERROR(list_rule_element_shape(&call->rule, index, out, call->status));
  return rule_merge_shape(out, call->list->element_shape, "element_shape and the list's items",
                          call->status);
}

TF_Code list_check_dtype(const tensor_list *list, TF_DataType dtype, TF_Status *status) {
  if (LIKELY(list->dtype == dtype)) return TF_OK;
  return status_invalid(status, "the list holds %s, not %s", dtype_name(list->dtype),
                        dtype_name(dtype));
}

TF_Code list_check_item_shape(shape element_shape, shape item, TF_Status *status) {
  if (element_shape.rank == SHAPE_UNKNOWN || item.rank == SHAPE_UNKNOWN) return TF_OK;
  bool fits = element_shape.rank == item.rank;
  for (int i = 0; fits && i < item.rank; i++)
    fits = rule_merge_dim(&(int64_t){element_shape.dims[i]}, item.dims[i]);
  if (fits) return TF_OK;
  return status_invalid(status, "an item has shape %s, but must fit %s", SHAPE_STRING(item),
                        SHAPE_STRING(element_shape));
}

TF_Code list_require_whole(shape element_shape, TF_Status *status) {
  if (shape_is_whole(element_shape)) return TF_OK;
  return status_invalid(status, "only %s is known of the items' shape; pass a whole element_shape",
                        SHAPE_STRING(element_shape));
}

TF_Code list_check_index(const tensor_list *list, int64_t index, TF_Status *status) {
  if (LIKELY(index >= 0 && index < list->count)) return TF_OK;
  return status_invalid(status, "the index is %lld, but must be in [0, %lld)", (long long)index,
                        (long long)list->count);
}
