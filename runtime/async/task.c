#include "runtime/async/task.h"

#include "runtime/async/cancellation.h"
#include "runtime/eager/inputs.h"
#include "runtime/eager/remote.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/plan/traced.h"

static size_t task_size(int tensors) { return sizeof(task) + (size_t)tensors * sizeof(void *); }

task *task_new(int input_count, int output_count) {
  task *self = pool_take(task_size(input_count + output_count));
  if (!self) return NULL;
  *self = (task){.input_count = input_count, .output_count = output_count};
  for (int i = 0; i < input_count + output_count; i++) self->tensors[i] = NULL;
  return self;
}

/* Sets an output. If that is NULL, because memory ran out, it frees the task instead. */
static bool set_output(task *self, int index, TFE_TensorHandle *output) {
  if (LIKELY(output))
    self->tensors[self->input_count + index] = &output->tensor;
  else
    task_finish(self, NULL);
  return output != NULL;
}

task *task_new_op(TFE_Op *op, cached_plan *cached) {
  const plan *resolved = &cached->plan;
  task *self = task_new(op->input_count, resolved->output_count);
  if (!self) return NULL;
  for (int i = 0; i < resolved->output_count; i++) {
    const plan_arg *arg = &resolved->outputs[i];
    if (!set_output(self, i, handle_new(HANDLE_PENDING, arg->dtype, arg->device, arg->home)))
      return NULL;
  }
  refcount_retain(&cached->refs);
  self->cached = cached;
  if (op->cancellation) self->cancellation = cancellation_retain(op->cancellation);
  for (int i = 0; i < op->input_count; i++) self->tensors[i] = op->inputs[i];
  op_forget_inputs(op);
  return self;
}

task *task_new_copy(TFE_TensorHandle *source, device *target) {
  task *self = task_new(1, 1);
  if (!self || !set_output(self, 0, handle_new_for_copy(HANDLE_PENDING, source, target)))
    return NULL;
  refcount_retain(&source->refs);
  self->tensors[0] = &source->tensor;
  return self;
}

static TF_Code compute(task *self, TF_Status *status) {
  TF_Tensor **inputs = self->tensors, **outputs = inputs + self->input_count;
  if (!self->cached)
    return device_transfer(device_memory(handle_of(outputs[0])->home), outputs[0], inputs[0],
                           status);
  const plan *resolved = &self->cached->plan;
  if (UNLIKELY(!inputs_fit(resolved, inputs, self->input_count)))
    STATUS_RETURN_IF_ERROR(inputs_move(resolved, inputs, status));
  if (trace_is_on())
    return traced_kernel_run("async", NULL, resolved, inputs, outputs, handle_is_spent,
                             self->cancellation, status);
  return kernel_run(resolved, inputs, outputs, handle_is_spent, self->cancellation, status);
}

shared_error *task_run(task *self) {
  for (int i = 0; i < self->input_count; i++) {
    TFE_TensorHandle *input = handle_of(self->tensors[i]);
    if (UNLIKELY(handle_state(input) != HANDLE_READY) && handle_wait(input))
      return shared_error_retain(input->error);
  }
  TF_Status status = {0};
  shared_error *error = compute(self, &status) == TF_OK ? NULL : shared_error_new(&status);
  status_destroy(&status);
  return error;
}

void task_finish(task *self, shared_error *error) {
  int count = self->input_count + self->output_count;
  for (int i = 0; i < count; i++) {
    if (UNLIKELY(!self->tensors[i])) continue;
    TFE_TensorHandle *handle = handle_of(self->tensors[i]);
    if (i >= self->input_count && !refcount_is_one(&handle->refs)) handle_settle(handle, error);
    handle_release(handle);
  }
  cached_plan_release(self->cached);
  if (UNLIKELY(self->remote)) self->remote->methods->delete_work(self->remote);
  if (self->cancellation) cancellation_release(self->cancellation);
  pool_give(self, task_size(count));
}
