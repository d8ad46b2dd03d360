/* TFE_Execute: find the plan, bring the inputs to it, and run it now or queue it. */
#include "core/log.h"
#include "runtime/async/task.h"
#include "runtime/eager/callee.h"
#include "runtime/eager/custom_device.h"
#include "runtime/eager/dispatch.h"
#include "runtime/eager/inputs.h"
#include "runtime/eager/packed.h"
#include "runtime/eager/thread_settings.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/plan/traced.h"

static inline const device_name *request_of(const TFE_Op *op) {
  return op->pin ? op->pin : op->request;
}

static TF_Code borrow_plan(TFE_Op *op, dispatch_lease *lease, TF_Status *status) {
  return dispatch_borrow(op->context, op->builder.entry, &op->builder.attrs, request_of(op), lease,
                         status);
}

/* Checks the call against its plan. `*out_fit` is whether the inputs can stay where they are. */
static TF_Code accept(TFE_Op *op, const plan *self, TFE_TensorHandle **retvals, int *num_retvals,
                      bool *out_fit, TF_Status *status) {
  op->request = &self->device->name;
  int room = retvals ? *num_retvals : 0;
  if (UNLIKELY(room < self->output_count))
    return status_invalid(status, "%s has %d outputs, but there is room for %d", op->def->name,
                          self->output_count, room);
  *num_retvals = self->output_count;
  *out_fit = inputs_fit(self, op->inputs, op->input_count);
  return LIKELY(*out_fit) ? TF_OK : inputs_check(self, op, status);
}

/* `count` is the number of outputs. */
static ALWAYS_INLINE TF_Code run_into(TFE_Op *op, const plan *self, int count, bool traced,
                                      TF_Tensor **outputs, TFE_TensorHandle **retvals,
                                      TF_Status *status) {
  for (int i = 0; i < count; i++) {
    const plan_arg *arg = &self->outputs[i];
    TFE_TensorHandle *output = handle_new(HANDLE_READY, arg->dtype, arg->device, arg->home);
    if (UNLIKELY(!output)) {
      while (i--) handle_release(handle_of(outputs[i]));
      return status_no_memory(status);
    }
    outputs[i] = &output->tensor;
  }

  TF_OpKernelContext context = {self, op->inputs, outputs, handle_is_spent,
                                .cancellation = op->cancellation};
  TF_Code code = traced ? traced_kernel_run("eager", NULL, self, op->inputs, outputs,
                                            handle_is_spent, op->cancellation, status)
                        : kernel_run_for(&context, count, !self->code.ignores_float_mode, status);
  for (int i = 0; i < count; i++) {
    retvals[i] = LIKELY(code == TF_OK) ? handle_of(outputs[i]) : NULL;
    if (UNLIKELY(code != TF_OK)) handle_release(handle_of(outputs[i]));
  }
  op_drop_inputs(op);
  op->next_arg = OP_NOT_INFERRING;
  return code;
}

/* The inputs are ready. */
static TF_Code run_now(TFE_Op *op, const plan *self, bool fit, bool traced,
                       TFE_TensorHandle **retvals, TF_Status *status) {
  if (UNLIKELY(!fit)) STATUS_RETURN_IF_ERROR(inputs_move(self, op->inputs, status));
  TF_Tensor *few[8];
  size_t size = (size_t)self->output_count * sizeof(void *);
  TF_Tensor **outputs = LIKELY(size <= sizeof few) ? few : pool_take(size);
  if (UNLIKELY(!outputs)) return status_no_memory(status);
  TF_Code code = run_into(op, self, self->output_count, traced, outputs, retvals, status);
  if (UNLIKELY(outputs != few)) pool_give(outputs, size);
  return code;
}

static TF_Code enqueue(TFE_Op *op, cached_plan *cached, executor *queue, TFE_TensorHandle **retvals,
                       TF_Status *status) {
  STATUS_RETURN_IF_ERROR(executor_admit(queue, status));
  task *work = task_new_op(op, cached);
  if (UNLIKELY(!work)) return status_no_memory(status);
  for (int i = 0; i < work->output_count; i++) retvals[i] = task_output(work, i);
  op->next_arg = OP_NOT_INFERRING;
  executor_submit(queue, work);
  return TF_OK;
}

static TF_Code run_or_enqueue(TFE_Op *op, cached_plan *cached, TFE_TensorHandle **retvals,
                              int *num_retvals, TF_Status *status) {
  const plan *self = &cached->plan;
  bool fit;
  STATUS_RETURN_IF_ERROR(accept(op, self, retvals, num_retvals, &fit, status));
  if (op->context->detours & DETOUR_LOG)
    log_line(OPYARD_LOG_INFO, "%s runs on %s", op->def->name, self->device->name.canonical);
  executor *queue = thread_settings_executor(op->context);
  if (queue) return enqueue(op, cached, queue, retvals, status);
  for (int i = 0; i < op->input_count; i++)
    STATUS_RETURN_IF_ERROR(handle_await(handle_of(op->inputs[i]), status));
  return run_now(op, self, fit, trace_is_on(), retvals, status);
}

static TF_Code execute_function(TFE_Op *op, TFE_TensorHandle **retvals, int *num_retvals,
                                TF_Status *status) {
  cached_plan *cached;
  STATUS_RETURN_IF_ERROR(op->callee->methods->plan(op, &cached, status));
  TF_Code code = op->input_states & HANDLE_PACKED ? packed_spread_inputs(op, status) : TF_OK;
  if (code == TF_OK) code = run_or_enqueue(op, cached, retvals, num_retvals, status);
  cached_plan_release(cached);
  return code;
}

static NOINLINE TF_Code execute_with_detours(TFE_Op *op, TFE_TensorHandle **retvals,
                                             int *num_retvals, TF_Status *status) {
  if (op->context->detours & DETOUR_KEPT_ERROR)
    STATUS_RETURN_IF_ERROR(thread_settings_take_error(op->context, status));
  if ((op->context->detours & DETOUR_CUSTOM_DEVICES) || (op->input_states & HANDLE_CUSTOM)) {
    const custom_device *taker;
    STATUS_RETURN_IF_ERROR(custom_device_choose(op, &taker, status));
    if (taker) return custom_device_execute(taker, op, retvals, num_retvals, status);
    STATUS_RETURN_IF_ERROR(custom_device_copy_inputs_off(op, status));
  }
  if (op->context->detours & DETOUR_CLUSTER) {
    const remote_cluster *cluster = op->context->cluster;
    bool taken;
    TF_Code code = cluster->methods->execute(op, retvals, num_retvals, &taken, status);
    if (taken) return code;
  }
  if (op->callee) return execute_function(op, retvals, num_retvals, status);
  if (op->input_states & HANDLE_PACKED) STATUS_RETURN_IF_ERROR(packed_stack_inputs(op, status));
  dispatch_lease lease;
  STATUS_RETURN_IF_ERROR(borrow_plan(op, &lease, status));
  TF_Code code = run_or_enqueue(op, lease.cached, retvals, num_retvals, status);
  dispatch_return(lease);
  return code;
}

/* Takes the plan if `lease` has none. */
static NOINLINE TF_Code execute_directly(TFE_Op *op, dispatch_lease lease,
                                         TFE_TensorHandle **retvals, int *num_retvals,
                                         TF_Status *status) {
  if (!lease.cached) STATUS_RETURN_IF_ERROR(borrow_plan(op, &lease, status));
  bool fit;
  TF_Code code = accept(op, &lease.cached->plan, retvals, num_retvals, &fit, status);
  if (LIKELY(code == TF_OK)) code = run_now(op, &lease.cached->plan, fit, false, retvals, status);
  dispatch_return(lease);
  return code;
}

/* The same, with a shorter way for the usual op, which has one output and inputs that fit. */
static ALWAYS_INLINE TF_Code execute_quickly(TFE_Op *op, TFE_TensorHandle **retvals,
                                             int *num_retvals, TF_Status *status) {
  dispatch_lease lease = {0};
  if (UNLIKELY(!dispatch_borrow_quickly(op->context, op->builder.entry, &op->builder.attrs,
                                        request_of(op), &lease)))
    return execute_directly(op, lease, retvals, num_retvals, status);
  const plan *self = &lease.cached->plan;
  if (UNLIKELY(self->output_count != 1 || !retvals || *num_retvals < 1 ||
               !inputs_fit(self, op->inputs, op->input_count)))
    return execute_directly(op, lease, retvals, num_retvals, status);
  op->request = &self->device->name;
  *num_retvals = 1;
  TF_Code code = run_into(op, self, 1, false, &(TF_Tensor *){NULL}, retvals, status);
  dispatch_return(lease);
  return code;
}

void TFE_Execute(TFE_Op *op, TFE_TensorHandle **retvals, int *num_retvals, TF_Status *status) {
  if (!status_require(op && num_retvals, "the op or num_retvals", status) ||
      op_check_context(op, status) != TF_OK || builder_check_error(&op->builder, status) != TF_OK)
    return;
  unsigned detours = atomic_load_explicit(&op->context->detours, memory_order_relaxed);
  TF_Code code = UNLIKELY(detours | op->input_states | (uintptr_t)op->callee)
                     ? execute_with_detours(op, retvals, num_retvals, status)
                     : execute_quickly(op, retvals, num_retvals, status);
  /* A kernel may have used this same status object for its own calls. */
  if (LIKELY(code == TF_OK)) status_clear(status);
}
