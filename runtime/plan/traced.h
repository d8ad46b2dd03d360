/* What the trace says of a kernel's run. */
#ifndef OPYARD_RUNTIME_PLAN_TRACED_H
#define OPYARD_RUNTIME_PLAN_TRACED_H

#include "core/trace.h"
#include "runtime/plan/plan.h"

typedef struct traced_run {
  const char *category; /* how the kernel came to run */
  const char *node;     /* may be NULL */
  const plan *plan;
  uint64_t start;
  /* The shape of one of `inputs`. It is asked for only after a success. */
  shape (*input_shape)(const void *inputs, int index);
  const void *inputs;
} traced_run;

/* Records a run that has just ended with `code`, and returns that. */
TF_Code traced_finish(const traced_run *run, TF_Code code, const TF_Status *status);

/* kernel_run, recorded. */
TF_Code traced_kernel_run(const char *category, const char *node, const plan *self,
                          TF_Tensor *const *inputs, TF_Tensor *const *outputs,
                          bool (*input_is_spent)(const TF_Tensor *),
                          struct TFE_CancellationManager *cancellation, TF_Status *status);

#endif
