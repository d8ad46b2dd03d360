#include "runtime/kernel_api/kernel.h"

#include "core/lock.h"

/* Waiting is rare and slow anyway, so all kernels share one condition. The last decrement happens
 * under the lock, and touches the context no more, so the waiter may then free it. */
static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;
static condition pending_changed;

void TF_IncNumDeferredOps(TF_OpKernelContext *context) {
  if (!context) return;
  /* Another thread goes on with the work, and knows of no caller's stream. */
  device_use_own_stream(context->plan->device);
  context->pending++;
}

void TF_DecNumDeferredOps(TF_OpKernelContext *context) {
  if (!context) return;
  mutex_lock(&pending_lock);
  if (--context->pending <= 0) condition_wake_all(&pending_changed);
  mutex_unlock(&pending_lock);
}

void TF_RunAsyncOpKernelDoneCallback(TF_AsyncOpKernelDoneCallback *done) {
  TF_DecNumDeferredOps((TF_OpKernelContext *)done);
}

void kernel_run_async(TF_OpKernelContext *context) {
  TF_IncNumDeferredOps(context);
  context->plan->code.compute_async(context->plan->state, context,
                                    (TF_AsyncOpKernelDoneCallback *)context);
}

void kernel_wait(TF_OpKernelContext *context) {
  mutex_lock(&pending_lock);
  while (context->pending > 0) condition_wait(&pending_changed, &pending_lock);
  mutex_unlock(&pending_lock);
}

void kernel_name_in_failure(const plan *self, TF_Status *failure) {
  status_prefix(failure, "%s on %s:%d: ", self->def->name, self->device->name.type,
                self->device->name.id);
}

static void blame_output(TF_OpKernelContext *context) {
  const plan *self = context->plan;
  int i = 0;
  while (kernel_output_is_right(context->outputs[i], &self->outputs[i])) i++;
  const TF_Tensor *output = context->outputs[i];
  text *message = status_begin(&context->status, TF_INTERNAL);
  text_add(message, "kernel ");
  kernel_def_describe(message, self->kernel);
  if (!output->storage)
    text_format(message, " did not set output %d", i);
  else if (output->dtype != self->outputs[i].dtype)
    text_format(message, " set output %d to a tensor of %s instead of %s", i,
                dtype_name(output->dtype), dtype_name(self->outputs[i].dtype));
  else
    text_format(message, " set output %d to a tensor that is not in %s memory", i,
                self->outputs[i].memory ? "its device's" : "host");
}

TF_Code kernel_report_failure(TF_OpKernelContext *context, TF_Status *status) {
  const plan *self = context->plan;
  if (context->status.code == TF_OK) blame_output(context);
  /* Callers take UNAVAILABLE for a lost peer, and restart their cluster. */
  if (context->status.code == TF_UNAVAILABLE && !(self->def->flags & OP_DISTRIBUTED_COMMUNICATION))
    context->status.code = TF_INTERNAL;
  kernel_name_in_failure(self, &context->status);
  for (int i = 0; i < self->output_count; i++) tensor_clear(context->outputs[i]);
  return status_copy(status, &context->status);
}

TF_Tensor *kernel_forward_or_allocate_output(TF_OpKernelContext *context, int index, shape dims,
                                             int candidates) {
  const plan_arg *arg = &context->plan->outputs[index];
  TF_Tensor *output = context->outputs[index];
  TF_Status *status = &context->status;
  tensor_layout layout;
  if (tensor_layout_init(&layout, arg->dtype, dims, status) != TF_OK) return NULL;
  /* A small host output is never forwarded: taking a block from the thread's free list is quicker
   * than sharing one. */
  for (int i = 0; (arg->memory || layout.bytes > STORAGE_MAX_INLINE) && i < candidates; i++)
    if (kernel_can_forward(context, i, index, layout.count))
      return tensor_init_view(output, &layout, context->inputs[i], status) == TF_OK ? output : NULL;
  return kernel_init_output(context, index, &layout, status) == TF_OK ? output : NULL;
}

TF_Tensor *kernel_view_output(TF_OpKernelContext *context, int index, const TF_Tensor *source,
                              shape dims) {
  TF_Tensor *output = context->outputs[index];
  tensor_layout layout;
  if (tensor_layout_init(&layout, context->plan->outputs[index].dtype, dims, &context->status) !=
      TF_OK)
    return NULL;
  return tensor_init_view(output, &layout, source, &context->status) == TF_OK ? output : NULL;
}
