/* opyard_plan: a user's reference to a context's plan, with what it knows of the shapes. */
#ifndef OPYARD_RUNTIME_PLAN_HELD_PLAN_H
#define OPYARD_RUNTIME_PLAN_HELD_PLAN_H

#include "opyard/plan.h"
#include "runtime/eager/context.h"

/* Reasons not to jump straight to the direct entry. TRACE_FLAG is one too. */
enum { HELD_PLAN_SWITCHES_FLOAT_MODE = 1 };

struct opyard_plan {
  opyard_direct_call direct; /* NULL unless every shape is known, and the kernel has one for them */
  void *state;
  int input_count, output_count;
  _Atomic unsigned detours;
  const TFE_Context *context;
  uint64_t context_serial; /* 0 unless the kernel needs its context */
  cached_plan *cached;
  TF_ShapeAndTypeList *inputs, *outputs;
  trace_watcher watcher;
  DLTensor patterns[]; /* of the inputs, then the outputs; they borrow the lists' dimensions */
};

#endif
