#include "runtime/eager/inputs.h"

#include "core/log.h"

static bool may_copy(const op_def *def, const plan_arg *arg,
                     TFE_ContextDevicePlacementPolicy policy) {
  if (policy == TFE_DEVICE_PLACEMENT_SILENT || policy == TFE_DEVICE_PLACEMENT_WARN) return true;
  if (policy == TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 && arg->dtype == TF_INT32) return true;
  /* Running one of these on a device is a way to ask for a copy. */
  return strcmp(def->name, "Identity") == 0 || strcmp(def->name, "IdentityN") == 0;
}

TF_Code inputs_check_count(const op_def *def, int wanted, int given, TF_Status *status) {
  if (given == wanted) return TF_OK;
  return status_invalid(status, "%s takes %d inputs, but was given %d", def->name, wanted, given);
}

TF_Code inputs_check_copy(const op_def *def, const plan_arg *arg, int index, const device *from,
                          TFE_ContextDevicePlacementPolicy policy, TF_Status *status) {
  if (may_copy(def, arg, policy)) return TF_OK;
  return status_invalid(status,
                        "input %d of %s is on %s, but is needed on %s, and the placement policy "
                        "forbids copying it. " INPUTS_COPY_FIX ".",
                        index, def->name, from->name.canonical, arg->home->name.canonical);
}

static TF_Code check_input(const plan *self, const TFE_Op *op, int i, TF_Status *status) {
  const TFE_TensorHandle *input = handle_of(op->inputs[i]);
  const plan_arg *arg = &self->inputs[i];
  if (input->dtype != arg->dtype)
    return status_invalid(status, "input %d of %s must be %s, but is %s", i, op->def->name,
                          dtype_name(arg->dtype), dtype_name(input->dtype));
  if (input->home == arg->home) return TF_OK;
  TFE_ContextDevicePlacementPolicy policy = TFE_ContextGetDevicePlacementPolicy(op->context);
  STATUS_RETURN_IF_ERROR(inputs_check_copy(op->def, arg, i, input->home, policy, status));
  if (policy == TFE_DEVICE_PLACEMENT_WARN)
    log_line(OPYARD_LOG_WARNING, "copying input %d of %s from %s to %s", i, op->def->name,
             input->home->name.canonical, arg->home->name.canonical);
  return TF_OK;
}

TF_Code inputs_check(const plan *self, const TFE_Op *op, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(inputs_check_count(op->def, self->input_count, op->input_count, status));
  for (int i = 0; i < op->input_count; i++)
    STATUS_RETURN_IF_ERROR(check_input(self, op, i, status));
  return TF_OK;
}

TF_Code inputs_move(const plan *self, TF_Tensor **inputs, TF_Status *status) {
  size_t size = (size_t)self->input_count * sizeof(void *);
  TFE_TensorHandle **copies = pool_take(size);
  if (!copies) return status_no_memory(status);
  TF_Code code = TF_OK;
  for (int i = 0; i < self->input_count; i++) {
    copies[i] = NULL;
    if (code == TF_OK && handle_of(inputs[i])->home != self->inputs[i].home)
      code = handle_copy_to(handle_of(inputs[i]), self->inputs[i].home, &copies[i], status);
  }
  for (int i = 0; i < self->input_count; i++) {
    if (!copies[i]) continue;
    handle_release(code == TF_OK ? handle_of(inputs[i]) : copies[i]);
    if (code == TF_OK) inputs[i] = &copies[i]->tensor;
  }
  pool_give(copies, size);
  return code;
}
