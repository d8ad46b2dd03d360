/* Deciding what goes to a custom device, and calling it. A callback always gets a status that is
 * OK and not NULL, and its results are checked. */
#include "core/log.h"
#include "runtime/eager/custom_device.h"

/* The one custom device among the inputs, or NULL. */
static TF_Code device_of_inputs(const TFE_Op *op, const custom_device **out, TF_Status *status) {
  *out = NULL;
  for (int i = 0; i < op->input_count; i++) {
    const TFE_TensorHandle *input = handle_of(op->inputs[i]);
    const custom_device *owner;
    if (handle_state(input) != HANDLE_CUSTOM) continue;
    STATUS_RETURN_IF_ERROR(custom_value_owner(input->custom, &owner, status));
    if (input->custom->context != op->context)
      return status_invalid(status, "input %d of %s is on a custom device of another context", i,
                            op->def->name);
    if (*out && *out != owner)
      return status_invalid(
          status, "%s has inputs on two custom devices, %s and %s. Copy one of them first.",
          op->def->name, (*out)->named->name.canonical, owner->named->name.canonical);
    *out = owner;
  }
  return TF_OK;
}

/* As in TensorFlow, if the callback fails, the op is placed as if there were no callback. */
static bool attracts_op(const custom_device *self, const TFE_Op *op) {
  bool by_rule = op->request->canonical[0] == '\0';
  if (!self->callbacks.shall_pin_to_this_device) return by_rule;
  TF_Status outcome = {0};
  bool answer = self->callbacks.shall_pin_to_this_device(op, &outcome);
  status_destroy(&outcome);
  return outcome.code == TF_OK ? answer : by_rule;
}

TF_Code custom_device_choose(const TFE_Op *op, const custom_device **out, TF_Status *status) {
  *out = custom_device_find(op->context, op->request->canonical);
  const custom_device *holder;
  STATUS_RETURN_IF_ERROR(device_of_inputs(op, &holder, status));
  if (!holder) return TF_OK;
  for (int i = 0; i < op->input_count; i++) {
    const TFE_TensorHandle *input = handle_of(op->inputs[i]);
    if (input->dtype != TF_RESOURCE) continue;
    if (handle_state(input) == HANDLE_CUSTOM) *out = holder;
    return TF_OK;
  }
  if (attracts_op(holder, op) && (!*out || holder->callbacks.shall_pin_to_this_device))
    *out = holder;
  return TF_OK;
}

static bool check_outputs(const custom_device *self, const TFE_Op *op, TFE_TensorHandle **outputs,
                          int count, int room, TF_Status *outcome) {
  bool complete = count >= 0 && count <= room;
  for (int i = 0; complete && i < count; i++) complete = outputs[i] != NULL;
  if (complete) return true;
  status_format(outcome, TF_INTERNAL, "%s claimed %d outputs of %s, but did not set that many",
                self->named->name.canonical, count, op->def->name);
  for (int i = 0; i < room; i++) TFE_DeleteTensorHandle(outputs[i]);
  return false;
}

TF_Code custom_device_execute(const custom_device *self, const TFE_Op *op,
                              TFE_TensorHandle **retvals, int *num_retvals, TF_Status *status) {
  if (op->context->detours & DETOUR_LOG)
    log_line(OPYARD_LOG_INFO, "%s runs on %s", op->def->name, self->named->name.canonical);
  int room = retvals && *num_retvals > 0 ? *num_retvals : 0, count = room;
  size_t size = (size_t)room * sizeof(void *);
  TFE_TensorHandle **outputs = pool_take(size);
  if (!outputs) return status_no_memory(status);
  memset(outputs, 0, size);
  TF_Status outcome = {0};
  self->callbacks.execute(op, &count, outputs, &outcome, self->info);
  if (outcome.code == TF_OK && check_outputs(self, op, outputs, count, room, &outcome)) {
    for (int i = 0; retvals && i < count; i++) retvals[i] = outputs[i];
    *num_retvals = count;
  }
  pool_give(outputs, size);
  return status_finish(&outcome, status);
}

static TFE_TensorHandle *end_with_handle(const custom_device *self, const char *callback,
                                         TFE_TensorHandle *result, TF_Status *outcome,
                                         TF_Status *status) {
  if (!result && outcome->code == TF_OK)
    status_format(outcome, TF_INTERNAL, "%s of %s gave neither a handle nor an error", callback,
                  self->named->name.canonical);
  return status_finish(outcome, status) == TF_OK ? result : NULL;
}

TFE_TensorHandle *custom_device_copy_on(const custom_device *self, TFE_Context *context,
                                        TFE_TensorHandle *source, TF_Status *status) {
  TF_Status outcome = {0};
  TFE_TensorHandle *copy =
      self->callbacks.copy_tensor_to_device(context, source, &outcome, self->info);
  return end_with_handle(self, "copy_tensor_to_device", copy, &outcome, status);
}

TFE_TensorHandle *custom_device_copy_off(TFE_TensorHandle *source, const char *target,
                                         TF_Status *status) {
  const custom_device *self;
  if (custom_value_owner(source->custom, &self, status) != TF_OK) return NULL;
  TFE_Context *context = source->custom->context;
  TF_Status outcome = {0};
  TFE_TensorHandle *copy =
      self->callbacks.copy_tensor_from_device(context, source, target, &outcome, self->info);
  if (copy && outcome.code == TF_OK && (handle_state(copy) & (HANDLE_CUSTOM | HANDLE_PACKED))) {
    status_format(&outcome, TF_INTERNAL, "%s was asked for a copy on %s, but gave one on %s",
                  self->named->name.canonical, QUOTED(target), copy->device->name.canonical);
    handle_release(copy);
  }
  return end_with_handle(self, "copy_tensor_from_device", copy, &outcome, status);
}

/* Where custom inputs are copied to: the device that the request names in full, or else the host.
 * If the op is then placed elsewhere, they are copied again. */
static const char *copy_target(const TFE_Op *op) {
  device *requested;
  if (context_find_device(op->context, op->request->canonical, &requested, NULL) == TF_OK)
    return requested->name.canonical;
  return DEVICE_HOST_NAME;
}

TF_Code custom_device_copy_inputs_off(TFE_Op *op, TF_Status *status) {
  TF_Status outcome = {0};
  for (int i = 0; i < op->input_count && outcome.code == TF_OK; i++) {
    TFE_TensorHandle *input = handle_of(op->inputs[i]);
    if (handle_state(input) != HANDLE_CUSTOM) continue;
    TFE_TensorHandle *copy = custom_device_copy_off(input, copy_target(op), &outcome);
    if (copy) op_replace_input(op, i, copy);
  }
  return status_finish(&outcome, status);
}

TFE_TensorHandle *custom_device_pack(const TFE_TensorHandle *first, TFE_TensorHandle **handles,
                                     int count, TF_Status *status) {
  const custom_device *self;
  if (custom_value_owner(first->custom, &self, status) != TF_OK) return NULL;
  TF_Status outcome = {0};
  TFE_TensorHandle *packed = NULL;
  if (self->callbacks.pack)
    packed = self->callbacks.pack(first->custom->context, handles, count, &outcome, self->info);
  else
    status_format(&outcome, TF_UNIMPLEMENTED, "custom device %s has no pack function",
                  self->named->name.canonical);
  return end_with_handle(self, "pack", packed, &outcome, status);
}
