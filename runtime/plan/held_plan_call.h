/* What the two ways of calling an opyard_plan share: by its direct entry, and by tensors. */
#ifndef OPYARD_RUNTIME_PLAN_HELD_PLAN_CALL_H
#define OPYARD_RUNTIME_PLAN_HELD_PLAN_CALL_H

#include "runtime/plan/held_plan.h"

static inline unsigned held_plan_detours(const opyard_plan *self) {
  return atomic_load_explicit(&self->detours, memory_order_relaxed);
}

/* Whether a kernel's result is the buffer that it was offered. If not, held_plan_deliver makes it
 * so, or fails because they differ in shape. */
static inline bool held_plan_is_delivered(const TF_Tensor *result, const TF_Tensor *buffer) {
  return result->storage == buffer->storage &&
         shape_equal(tensor_shape(result), tensor_shape(buffer));
}

TF_Code held_plan_deliver(const TF_Tensor *result, const TF_Tensor *buffer, TF_Status *status);

/* Delivers each output of a call that has succeeded, or puts it in `allocated` if its buffer is
 * unset. Clears them all, whatever the outcome. */
TF_Code held_plan_deliver_all(const opyard_plan *self, const TF_OpKernelContext *context,
                              TF_Tensor **allocated, TF_Status *status);

/* Traces a call that has just ended with `code`, and returns that. */
COLD TF_Code held_plan_record(const opyard_plan *self, uint64_t start, const DLTensor *inputs,
                              TF_Code code, const TF_Status *status);

/* opyard_plan_call_with, for options that have been checked, and apart from their stream. */
TF_Code held_plan_call_tensors(const opyard_plan *held, const DLTensor *inputs, int num_inputs,
                               const DLTensor *outputs, int num_outputs,
                               const opyard_call_options *options, TF_Status *status);

#endif
