/* One op on all the components of a parallel device at once. */
#include <stdatomic.h>

#include "core/mem.h"
#include "devices/parallel/parallel.h"
#include "runtime/eager/thread_settings.h"

typedef struct parallel_job {
  const parallel_device *device;
  const TFE_Op *op;
  TFE_Context *context;
  TFE_ContextDevicePlacementPolicy policy;
  TFE_CancellationManager *cancellation;
  int room;
  TFE_TensorHandle **results; /* `room` for each component */
  int output_count;
  atomic_flag has_failed;
  TF_Status *status; /* written only by the first component to fail */
} parallel_job;

static void execute_component(parallel_job *job, int index, TF_Status *status) {
  TFE_Op *op = TFE_NewOp(job->context, TFE_OpGetName(job->op, NULL), status);
  if (!op) return;
  TFE_OpAddAttrs(op, TFE_OpGetAttrs(job->op));
  TFE_OpSetCancellationManager(op, job->cancellation, NULL);
  TFE_OpSetDevice(op, job->device->components[index], status);
  for (int i = 0; i < TFE_OpGetFlatInputCount(job->op, NULL) && TF_GetCode(status) == TF_OK; i++) {
    const parallel_tensor *input =
        parallel_tensor_of(TFE_OpGetFlatInput(job->op, i, NULL), job->device);
    TFE_OpAddInput(op, input->components[index], status);
  }
  int count = job->room;
  if (TF_GetCode(status) == TF_OK)
    TFE_Execute(op, job->results + (ptrdiff_t)index * job->room, &count, status);
  TFE_DeleteOp(op);
  if (index == 0) job->output_count = count;
}

static void run_component(void *argument, int index) {
  parallel_job *job = argument;
  TF_Status outcome = {0};
  thread_choices saved;
  if (thread_settings_suspend(job->context, job->policy, &saved, &outcome) == TF_OK) {
    execute_component(job, index, &outcome);
    thread_settings_restore(job->context, saved);
  }
  if (TF_GetCode(&outcome) != TF_OK && !atomic_flag_test_and_set(&job->has_failed)) {
    status_copy(job->status, &outcome);
    status_prefix(job->status, "component %d of %s: ", index, job->device->name);
    TFE_CancellationManagerStartCancel(job->cancellation);
  }
  status_destroy(&outcome);
}

static void pass_cancellation_on(void *manager) { TFE_CancellationManagerStartCancel(manager); }

static void run_cancellably(parallel_job *job) {
  TFE_CancellationManager *callers = opyard_op_cancellation_manager(job->op);
  TFE_CancellationToken token = TFE_CancellationManagerGetToken(callers);
  TFE_CancelCallback callback = {pass_cancellation_on, job->cancellation};
  if (callers && !TFE_CancellationManagerRegisterCallback(callers, token, &callback, NULL)) {
    if (!TFE_CancellationManagerIsCancelling(callers) &&
        !TFE_CancellationManagerIsCancelled(callers)) {
      status_no_memory(job->status);
      return;
    }
    TFE_CancellationManagerStartCancel(job->cancellation);
  }
  team_run(job->device->team, run_component, job, job->status);
  TFE_CancellationManagerDeregisterCallback(callers, token);
}

/* Takes output `index` of each component out of the job. */
static TFE_TensorHandle *gather(parallel_job *job, int index) {
  parallel_tensor *output = parallel_tensor_new(job->device, job->status);
  for (int i = 0; output && i < output->count; i++) {
    TFE_TensorHandle **result = &job->results[(ptrdiff_t)i * job->room + index];
    output->components[i] = *result;
    *result = NULL;
    if (TFE_TensorHandleDataType(output->components[i]) !=
        TFE_TensorHandleDataType(output->components[0]))
      status_format(job->status, TF_INTERNAL, "the components disagree about output %d", index);
  }
  return parallel_tensor_wrap(output, job->device, job->context, job->status);
}

void parallel_run(const parallel_device *device, const TFE_Op *op, int *num_outputs,
                  TFE_TensorHandle **outputs, TF_Status *status) {
  TFE_Context *context = TFE_OpGetContext(op, NULL);
  size_t result_count = (size_t)device->count * (size_t)*num_outputs;
  parallel_job job = {.device = device,
                      .op = op,
                      .context = context,
                      .policy = TFE_ContextGetDevicePlacementPolicy(context),
                      .cancellation = TFE_NewCancellationManager(),
                      .room = *num_outputs,
                      .results = mem_zeroed(result_count, sizeof(void *)),
                      .has_failed = ATOMIC_FLAG_INIT,
                      .status = status};
  /* What the caller has queued comes first: it may assign the variables that this op reads. */
  if (!job.cancellation || !job.results)
    status_no_memory(status);
  else if (executor_wait(thread_settings_executor(context), status) == TF_OK)
    run_cancellably(&job);

  int made = 0;
  for (; made < job.output_count && TF_GetCode(status) == TF_OK; made++)
    outputs[made] = gather(&job, made);
  *num_outputs = made;
  while (TF_GetCode(status) != TF_OK && made > 0) TFE_DeleteTensorHandle(outputs[--made]);
  for (size_t i = 0; job.results && i < result_count; i++) TFE_DeleteTensorHandle(job.results[i]);
  mem_free(job.results);
  TFE_DeleteCancellationManager(job.cancellation);
}
