/* The outcome of a strict check, as data. The check decides; this only says why. */
#ifndef OPYARD_RUNTIME_PLACEMENT_VERDICT_H
#define OPYARD_RUNTIME_PLACEMENT_VERDICT_H

#include "attrs/builder.h"
#include "runtime/plan/plan.h"

/* How far a check got. What it did not reach is zero. */
typedef struct check_progress {
  const TF_AttrBuilder *builder;
  const device_name *request;
  placer_options machine;
  bool is_defined; /* the op */
  placement where;
  plan_arg *args; /* the inputs, then the outputs */
  int input_count;
  int output_count;
  /* Where each input is. An item, or the array, is NULL if that is where it is needed. */
  device *const *sources;
  int forbidden_copy; /* one more than the input's index */
  TF_Code code;
} check_progress;

/* NULL if memory ran out. */
opyard_verdict *verdict_new(const check_progress *progress);

#endif
