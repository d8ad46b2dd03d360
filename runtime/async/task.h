/* An op or a copy that has been placed and checked, and waits in an executor's queue. */
#ifndef OPYARD_RUNTIME_ASYNC_TASK_H
#define OPYARD_RUNTIME_ASYNC_TASK_H

#include "runtime/eager/op.h"

typedef struct task {
  struct task *next;
  cached_plan *cached; /* NULL for remote work, and for a copy of the one input to the one output */
  struct remote_work *remote; /* or NULL */
  TFE_CancellationManager *cancellation;
  int input_count;
  int output_count;
  TF_Tensor *tensors[]; /* inputs, then pending outputs: each that of a handle that it refers to */
} task;

/* Its tensors start as NULL. NULL if memory ran out. */
task *task_new(int input_count, int output_count);

/* These make the pending outputs; NULL if memory ran out. The first takes the op's inputs from it.
 */
task *task_new_op(TFE_Op *op, cached_plan *cached);
task *task_new_copy(TFE_TensorHandle *source, device *target);

/* A new reference. Take it before the task is queued. */
static inline TFE_TensorHandle *task_output(const task *self, int index) {
  TFE_TensorHandle *output = handle_of(self->tensors[self->input_count + index]);
  atomic_store_explicit(&output->refs, 2, memory_order_relaxed);
  return output;
}

/* Waits for the inputs, and computes the outputs. Returns a new reference to an error, or NULL. */
shared_error *task_run(task *self);

/* Makes the outputs ready or, with an error, failed; and frees the task. */
void task_finish(task *self, shared_error *error);

#endif
