/* Bringing an op's inputs, each the tensor of a handle, to where its plan needs them. */
#ifndef OPYARD_RUNTIME_EAGER_INPUTS_H
#define OPYARD_RUNTIME_EAGER_INPUTS_H

#include "runtime/eager/op.h"

/* Whether there is nothing to refuse or to move. */
static inline bool inputs_fit(const plan *self, TF_Tensor *const *inputs, int count) {
  if (count != self->input_count) return false;
  for (int i = 0; i < count; i++) {
    const TFE_TensorHandle *input = handle_of(inputs[i]);
    if (input->dtype != self->inputs[i].dtype || input->home != self->inputs[i].home) return false;
  }
  return true;
}

/* What TFE_Execute and the strict check both ask of the inputs: that their number is right, and
 * that the policy lets one that is on another device be copied to where the kernel needs it. */
TF_Code inputs_check_count(const op_def *def, int wanted, int given, TF_Status *status);
TF_Code inputs_check_copy(const op_def *def, const plan_arg *arg, int index, const device *from,
                          TFE_ContextDevicePlacementPolicy policy, TF_Status *status);

#define INPUTS_COPY_FIX "Use TFE_TensorHandleCopyToDevice, or TFE_DEVICE_PLACEMENT_SILENT"

/* Checks their number and types, and that the thread's policy allows the copies that they need. */
TF_Code inputs_check(const plan *self, const TFE_Op *op, TF_Status *status);

/* Replaces the ready inputs that are on the wrong device with copies: all, or on failure none. */
TF_Code inputs_move(const plan *self, TF_Tensor **inputs, TF_Status *status);

#endif
