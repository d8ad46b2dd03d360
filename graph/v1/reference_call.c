#include "graph/v1/reference_call.h"

#include <stdlib.h>

#include "attrs/signature.h"
#include "core/lock.h"
#include "runtime/kernel_api/callbacks.h"
#include "runtime/resource/writable.h"

/* Running */

typedef struct call {
  const plan *view; /* what the kernel sees */
  TF_OpKernelContext *outer;
  TF_Status *status;
  TF_Tensor **inputs;
  /* By the address of the variable. Only the first for each variable has a value. */
  held_reference *held;
  size_t held_count;
} call;

static int by_variable(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)((const held_reference *)left)->access.variable;
  uintptr_t b = (uintptr_t)((const held_reference *)right)->access.variable;
  return (a > b) - (a < b);
}

static TF_Code open_variables(call *self) {
  for (int i = 0; i < self->view->input_count; i++) {
    self->inputs[i] = self->outer->inputs[i];
    /* A failed op on a GPU must never cost a variable its value. */
    STATUS_RETURN_IF_ERROR(storage_verify(self->inputs[i]->storage, self->status));
    if (!plan_arg_is_reference(&self->view->inputs[i])) continue;
    held_reference *added = &self->held[self->held_count];
    *added = (held_reference){.handle = self->inputs[i], .input = i};
    STATUS_RETURN_IF_ERROR(variable_open(self->outer, i, &added->access, self->status));
    self->held_count++;
  }
  return TF_OK;
}

static TF_Code take_value(const call *self, held_reference *held) {
  const plan_arg *arg = &self->view->inputs[held->input];
  TF_DataType dtype = graph_base_type(arg->dtype);
  variable *source = held->access.variable;
  if (!source->value.storage) {
    if (!(self->view->def->flags & OP_ALLOWS_UNINITIALIZED_INPUT))
      return variable_check_value(source, dtype, TF_FAILED_PRECONDITION, self->status);
    tensor_layout empty = {dtype, {1, &(int64_t){0}}, 0, 0};
    STATUS_RETURN_IF_ERROR(tensor_init_host(&held->value, &empty, self->status));
    held->value.storage->borrowed = held->value.storage->read_only = true;
    return TF_OK;
  }
  STATUS_RETURN_IF_ERROR(variable_check_value(source, dtype, TF_FAILED_PRECONDITION, self->status));
  STATUS_RETURN_IF_ERROR(variable_make_writable(source, self->status));
  return device_transfer(arg->memory, &held->value, &source->value, self->status);
}

static TF_Code take_values(call *self) {
  held_reference *first = NULL;
  for (held_reference *each = self->held; each < self->held + self->held_count; each++) {
    if (!first || first->access.variable != each->access.variable)
      STATUS_RETURN_IF_ERROR(take_value(self, first = each));
    const plan_arg *one = &self->view->inputs[first->input];
    const plan_arg *other = &self->view->inputs[each->input];
    if (one->memory != other->memory || one->dtype != other->dtype)
      return status_invalid(self->status,
                            "inputs %d and %d are one variable, but differ in dtype or memory",
                            first->input, each->input);
    self->inputs[each->input] = &first->value;
  }
  return TF_OK;
}

static void call_kernel(const call *self) {
  const plan *view = self->view;
  TF_OpKernelContext context = {view, self->inputs, self->outer->outputs, kernel_never_spent,
                                .cancellation = self->outer->cancellation};
  if (view->code.compute)
    view->code.compute(view->state, &context);
  else
    kernel_run_async(&context);
  if (context.pending > 0) kernel_wait(&context);
  for (int i = 0; i < view->output_count && context.status.code == TF_OK; i++)
    if (plan_arg_is_reference(&view->outputs[i]) &&
        !(context.outputs[i]->storage && variable_behind(context.outputs[i])))
      status_format(&context.status, TF_INTERNAL,
                    "output %d is a reference, and the kernel did not make it one. "
                    "TF_OpKernelContext_ForwardRefInputToRefOutput does",
                    i);
  status_finish(&context.status, self->status);
}

/* Also after a failure, since what the kernel wrote in place stays written. */
static void give_value_back(const call *self, held_reference *held) {
  variable *source = held->access.variable;
  if (held->value.storage && reference_has_value(held) &&
      held->value.storage != source->value.storage)
    variable_assign(source, &held->value, false, status_if_ok(self->status));
  tensor_clear(&held->value);
}

static void compute(void *view, TF_OpKernelContext *context) {
  size_t count = (size_t)context->plan->input_count;
  call self = {view, context, &context->status,
               .held = mem_zeroed(count, sizeof(held_reference) + sizeof(void *))};
  if (!self.held) {
    status_no_memory(self.status);
    return;
  }
  self.inputs = (TF_Tensor **)(self.held + count);
  if (open_variables(&self) == TF_OK) {
    /* In the order of their addresses, so that two ops cannot wait for each other. */
    qsort(self.held, self.held_count, sizeof *self.held, by_variable);
    for (size_t i = 0; i < self.held_count; i++)
      (void)variable_take_lock(self.held[i].access.variable, self.status);
    if (self.status->code == TF_OK && take_values(&self) == TF_OK) call_kernel(&self);
    for (size_t i = 0; i < self.held_count; i++) {
      give_value_back(&self, &self.held[i]);
      mutex_unlock(&self.held[i].access.variable->lock);
    }
  }
  for (size_t i = 0; i < self.held_count; i++) variable_close(self.held[i].access);
  mem_free(self.held);
}

/* Planning */

/* Gives the reference arguments of one side, which are handles in `out`, their own dtypes. */
static TF_Code show_references(const plan *view, const op_arg *args, int count, plan_arg *out,
                               TF_Status *status) {
  for (const op_arg *arg = args; arg < args + count; arg++) {
    int length;
    STATUS_RETURN_IF_ERROR(signature_count(view->def, &view->attrs, arg, 1, &length, status));
    for (int i = 0; arg->is_ref && i < length; i++) {
      TF_DataType dtype = signature_dtype(view->def, &view->attrs, arg, i);
      out[i].dtype = (TF_DataType)(dtype + DTYPE_REF_OFFSET);
      out[i].on_host = kernel_def_wants_host(view->kernel, arg->name, dtype);
      if (!out[i].on_host) out[i].memory = device_memory(out[i].home = view->device);
    }
    out += length;
  }
  return TF_OK;
}

static void delete_view(void *view) {
  TF_DeleteAttrBuilder(((plan *)view)->node);
  mem_free(view);
}

TF_Code v1_plan_reference_call(compiler *into, graph_node *node) {
  const plan *inner = node->plan;
  const op_def *def = inner->def;
  size_t inputs = (size_t)inner->input_count, outputs = (size_t)inner->output_count;
  size_t size = (inputs + outputs) * sizeof(plan_arg);
  cached_plan *made = cached_plan_new(def, inner->device, &inner->settings, inputs, outputs);
  STATUS_RETURN_IF_ERROR(compiler_keep_plan(into, made));
  plan *view = made->plan.state = mem_alloc(sizeof *view + size);
  if (!view) return status_no_memory(into->status);
  /* It borrows the rest from the kernel's plan, which the program keeps too. */
  *view = *inner;
  view->node = NULL;
  made->plan.code.destroy = delete_view;
  view->inputs = memcpy(view + 1, inner->inputs, size);
  view->outputs = view->inputs + inputs;
  STATUS_RETURN_IF_ERROR(
      show_references(view, def->inputs, def->input_count, view->inputs, into->status));
  STATUS_RETURN_IF_ERROR(
      show_references(view, def->outputs, def->output_count, view->outputs, into->status));

  memcpy(made->plan.inputs, inner->inputs, size);
  made->plan.kernel = kernel_def_retain(inner->kernel);
  made->plan.code.compute = compute;
  node->plan = &made->plan;
  return TF_OK;
}
