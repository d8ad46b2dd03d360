/* Stacks, in which a TensorFlow 1 loop keeps the values that its gradient's loop needs. A stack is
 * a resource that is changed in place. */
#include "core/lock.h"
#include "ops/list/kernel.h"

typedef struct tensor_stack {
  pthread_mutex_t lock;
  tensor_list list;
  bool is_closed;
} tensor_stack;

static void destroy_stack(void *fields) {
  tensor_stack *self = fields;
  list_destroy(&self->list);
  pthread_mutex_destroy(&self->lock);
}

static const object_type stack_type = {"stack", sizeof(tensor_stack), destroy_stack, NULL};

static TF_Code make_stack(list_call *call) {
  rule_int most;
  STATUS_RETURN_IF_ERROR(rule_read_int(&call->rule, 0, 0, "max_size", &most, call->status));
  tensor_stack *self = tensor_init_object(call->context->outputs[0], TF_RESOURCE, &stack_type, NULL,
                                          0, call->status);
  if (!self) return TF_RESOURCE_EXHAUSTED;
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  self->list.dtype = attr_as_type(call->attr);
  self->list.max_count = most.value < 0 ? INT32_MAX : (int32_t)most.value;
  return TF_OK;
}

static TF_Code push(list_call *call, tensor_list *list) {
  const TF_Tensor *value = call->inputs[1];
  STATUS_RETURN_IF_ERROR(list_check_dtype(list, value->dtype, call->status));
  if (list->count == list->max_count)
    return status_invalid(call->status, "the stack is full: its max_size is %d", list->max_count);
  STATUS_RETURN_IF_ERROR(list_item_init(&call->item, value, call->status));
  STATUS_RETURN_IF_ERROR(list_resize(list, list->count + 1, call->status));
  list_put(list, list->count - 1, &call->item);
  return tensor_init_shared(call->context->outputs[0], value, call->status);
}

static TF_Code pop(list_call *call, tensor_list *list) {
  if (list->count == 0) return status_invalid(call->status, "the stack is empty");
  STATUS_RETURN_IF_ERROR(
      list_check_dtype(list, call->context->plan->outputs[0].dtype, call->status));
  *call->context->outputs[0] = list->items[--list->count];
  return TF_OK;
}

/* A NULL `change` closes the stack. */
static TF_Code change_stack(list_call *call,
                            TF_Code (*change)(list_call *call, tensor_list *list)) {
  const TF_Tensor *handle = call->inputs[0];
  tensor_stack *self = handle->count ? object_in(tensor_data(handle), &stack_type) : NULL;
  if (!self) return status_invalid(call->status, "handle is not that of a stack");
  mutex_lock(&self->lock);
  TF_Code code = !change           ? list_resize(&self->list, 0, call->status)
                 : self->is_closed ? status_invalid(call->status, "the stack has been closed")
                                   : change(call, &self->list);
  self->is_closed |= !change;
  mutex_unlock(&self->lock);
  return code;
}

static TF_Code run_push(list_call *call) { return change_stack(call, push); }
static TF_Code run_pop(list_call *call) { return change_stack(call, pop); }
static TF_Code run_close(list_call *call) { return change_stack(call, NULL); }

static void infer_push(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_set_outputs(context, context->inputs[1], status);
}

static const builtin_op ops[] = {
    OP("StackV2", rule_infer_unknown, LIST_KERNEL(make_stack, .attr = "elem_type")),
    OP("StackPushV2", infer_push, LIST_KERNEL(run_push)),
    OP("StackPopV2", rule_infer_unknown, LIST_KERNEL(run_pop)),
    OP("StackCloseV2", rule_infer_unknown, LIST_KERNEL(run_close)),
};

OP_TABLE(list_tensor_stack_ops, ops);
