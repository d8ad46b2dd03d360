/* What a user's kernel can do with resource variables. */
#include <stdlib.h>

#include "attrs/signature.h"
#include "runtime/kernel_api/callbacks.h"
#include "runtime/resource/variable.h"
#include "tensorflow/c/kernels_experimental.h"

TF_Code callbacks_share(const TF_Tensor *const *sources, int count, TF_Tensor **out,
                        TF_Status *status) {
  int made = 0;
  while (made < count && (out[made] = tensor_new_shared(sources[made], status))) made++;
  if (made == count) return TF_OK;
  while (made) TF_DeleteTensor(out[--made]);
  return TF_RESOURCE_EXHAUSTED;
}

void callbacks_conclude(TF_OpKernelContext *context, TF_Status *outcome, TF_Status *status) {
  TF_OpKernelContext_Failure(context, outcome);
  status_finish(outcome, status);
}

/* Gives the variable bytes that no one else can see. */
static TF_Code make_writable(TF_OpKernelContext *context, variable *self, tensor_copier copy,
                             TF_Status *status) {
  if (self->is_lent || storage_is_exclusive(self->value.storage)) {
    variable_note_change(self);
    return TF_OK;
  }
  tensor_layout layout = tensor_layout_of(&self->value);
  TF_Tensor fresh = {0}, *pair[2];
  TF_Code code;
  /* A user's function would copy only the labels of objects. */
  if (!copy || layout.dtype == TF_RESOURCE || layout.dtype == TF_VARIANT) {
    STATUS_TRY(device_duplicate(&fresh, &self->value, status));
  } else {
    STATUS_TRY(device_tensor_init(device_memory(self->device), &fresh, &layout, status));
    STATUS_TRY(callbacks_share((const TF_Tensor *[]){&self->value, &fresh}, 2, pair, status));
    copy(context, pair[0], pair[1]);
    STATUS_TRY(status_copy(status, &context->status));
  }
  variable_replace(self, &fresh);
  return TF_OK;
done:
  tensor_clear(&fresh);
  return code;
}

void TF_AssignVariable(TF_OpKernelContext *ctx, int input_index, int value_index,
                       bool validate_shape, tensor_copier copyFunc UNUSED, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return;
  TF_Status outcome = {0};
  const TF_Tensor *value = kernel_input(ctx, value_index, &outcome);
  variable_access access;
  if (value && variable_lock(ctx, input_index, &access, &outcome) == TF_OK) {
    variable_assign(access.variable, value, validate_shape, &outcome);
    variable_unlock(access);
  }
  callbacks_conclude(ctx, &outcome, status);
}

void TF_AssignUpdateVariable(TF_OpKernelContext *ctx, int input_index, int value_index, int Op,
                             int isVariantType UNUSED, tensor_copier copyFunc,
                             void (*updateFunc)(TF_OpKernelContext *ctx, TF_Tensor *tensor,
                                                TF_Tensor *value, int Op),
                             TF_Status *status) {
  if (!status_require(ctx && updateFunc, "the context or updateFunc", status)) return;
  TF_Status outcome = {0};
  const TF_Tensor *value = kernel_input(ctx, value_index, &outcome);
  variable_access access;
  if (value && variable_lock(ctx, input_index, &access, &outcome) == TF_OK) {
    TF_Tensor *pair[2];
    if (variable_check_update(access.variable, value, &outcome) == TF_OK &&
        make_writable(ctx, access.variable, copyFunc, &outcome) == TF_OK &&
        callbacks_share((const TF_Tensor *[]){&access.variable->value, value}, 2, pair, &outcome) ==
            TF_OK)
      updateFunc(ctx, pair[0], pair[1], Op);
    variable_unlock(access);
  }
  callbacks_conclude(ctx, &outcome, status);
}

struct TF_VariableInputLockHolder {
  size_t count;
  variable_access locked[];
};

static int by_address(const void *a, const void *b) {
  uintptr_t left = (uintptr_t)((const variable_access *)a)->variable;
  uintptr_t right = (uintptr_t)((const variable_access *)b)->variable;
  return (left > right) - (left < right);
}

void TF_MaybeLockVariableInputMutexesInOrder(TF_OpKernelContext *ctx, bool do_lock UNUSED,
                                             bool sparse UNUSED, const int *inputs, size_t len,
                                             tensor_copier copyFunc UNUSED,
                                             TF_VariableInputLockHolder **lockHolder,
                                             TF_Status *status) {
  if (lockHolder) *lockHolder = NULL;
  if (!status_require(ctx && lockHolder && (inputs || len == 0), "an argument", status)) return;
  if (len > SIGNATURE_MAX_TENSORS) {
    status_format(status, TF_INVALID_ARGUMENT, "an op cannot have %zu inputs to lock", len);
    return;
  }
  /* The extra item is room for the count. */
  TF_VariableInputLockHolder *holder = mem_zeroed(len + 1, sizeof(variable_access));
  TF_Code code = holder ? TF_OK : status_no_memory(status);
  for (size_t i = 0; i < len && code == TF_OK; i++) {
    const TF_Tensor *input = kernel_input(ctx, inputs[i], status);
    if (!input) code = TF_OUT_OF_RANGE;
    if (!input || input->dtype != TF_RESOURCE) continue;
    code = variable_open(ctx, inputs[i], &holder->locked[holder->count], status);
    holder->count += code == TF_OK;
  }
  if (code != TF_OK) {
    for (size_t i = 0; holder && i < holder->count; i++) variable_close(holder->locked[i]);
    mem_free(holder);
    return;
  }
  qsort(holder->locked, holder->count, sizeof(variable_access), by_address);
  for (size_t i = 0; i < holder->count; i++) {
    (void)variable_take_lock(holder->locked[i].variable, NULL); /* reading it tries again */
    holder->locked[i].variable->holders++;
  }
  *lockHolder = holder;
}

void TF_ReleaseVariableInputLockHolder(TF_VariableInputLockHolder *lockHolder) {
  for (size_t i = 0; lockHolder && i < lockHolder->count; i++) {
    lockHolder->locked[i].variable->holders--;
    lockHolder->locked[i].variable->is_lent = false;
    variable_unlock(lockHolder->locked[i]);
  }
  mem_free(lockHolder);
}

void TF_GetInputTensorFromVariable(TF_OpKernelContext *ctx, int input, bool lock_held UNUSED,
                                   bool isVariantType UNUSED, bool sparse UNUSED,
                                   tensor_copier copyFunc, TF_Tensor **out, TF_Status *status) {
  if (out) *out = NULL;
  if (!status_require(ctx && out, "the context or the place for the tensor", status)) return;
  TF_Status outcome = {0};
  variable_access access;
  if (TF_IsRefInput(ctx, input, NULL)) {
    /* Whoever runs the kernel has made it writable, if it has a value. */
    if (ctx->inputs[input]->storage->read_only)
      status_format(status, TF_FAILED_PRECONDITION, "the variable of input %d has no value", input);
    else
      *out = tensor_new_shared(ctx->inputs[input], &outcome);
  } else if (variable_lock(ctx, input, &access, &outcome) == TF_OK) {
    variable *self = access.variable;
    if (variable_check_value(self, DTYPE_NONE, TF_NOT_FOUND, &outcome) == TF_OK &&
        make_writable(ctx, self, copyFunc, &outcome) == TF_OK) {
      *out = tensor_new_shared(&self->value, &outcome);
      self->is_lent = self->holders > 0;
    }
    variable_unlock(access);
  }
  callbacks_conclude(ctx, &outcome, status);
}
