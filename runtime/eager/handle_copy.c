/* TFE_TensorHandleCopyToDevice: by a custom device, a cluster, an executor, or at once. */
#include "runtime/eager/custom_device.h"
#include "runtime/eager/remote.h"
#include "runtime/eager/thread_settings.h"

static TF_Code copy_now_or_later(TFE_TensorHandle *source, TFE_Context *context, const char *name,
                                 TFE_TensorHandle **out, TF_Status *status) {
  const remote_cluster *cluster = context->cluster;
  if (UNLIKELY(cluster) && handle_state(source) != HANDLE_PACKED) {
    bool taken;
    TF_Code code = cluster->methods->copy(context, source, &name, out, &taken, status);
    if (taken) return code;
  }
  device *target;
  STATUS_RETURN_IF_ERROR(context_find_device(context, name, &target, status));
  if (handle_state(source) == HANDLE_PACKED)
    return status_set(status, TF_INTERNAL, "a packed handle cannot be copied; copy its components");
  executor *queue = thread_settings_executor(context);
  if (!queue) {
    STATUS_RETURN_IF_ERROR(handle_await(source, status));
    return handle_copy_to(source, target, out, status);
  }
  STATUS_RETURN_IF_ERROR(executor_admit(queue, status));
  task *work = task_new_copy(source, target);
  if (!work) return status_no_memory(status);
  *out = task_output(work, 0);
  executor_submit(queue, work);
  return TF_OK;
}

TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *h, TFE_Context *ctx,
                                               const char *device_name, TF_Status *status) {
  if (!handle_require(h, status) || !status_require(ctx, "the context", status)) return NULL;
  const char *name = device_name ? device_name : "";
  const custom_device *custom = custom_device_find(ctx, name);
  if (custom) return custom_device_copy_on(custom, ctx, h, status);
  if (handle_state(h) == HANDLE_CUSTOM) return custom_device_copy_off(h, name, status);
  TFE_TensorHandle *copy = NULL;
  copy_now_or_later(h, ctx, name, &copy, status);
  return copy;
}
