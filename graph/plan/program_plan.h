/* An opyard_plan that runs a whole program: of a function, of an op with constants, or of a part of
 * a session's graph. function.c and session.c compile those, and this makes the plan. */
#ifndef OPYARD_GRAPH_PLAN_PROGRAM_PLAN_H
#define OPYARD_GRAPH_PLAN_PROGRAM_PLAN_H

#include "graph/exec/linker.h"
#include "runtime/plan/held_plan.h"

typedef struct program_plan_parts {
  program *code;            /* compiled for a plan; it is taken over, whatever the outcome */
  const char *name;         /* for messages and traces */
  device *device;           /* NULL for that of its kernels */
  const kernel_def *kernel; /* for opyard_plan_kernel; may be NULL */
  unsigned flags;
  /* What must last as long as the program does. `release` runs last, whatever the outcome. */
  void *owner;
  void (*release)(void *owner);
} program_plan_parts;

/* Errors: TF_UNIMPLEMENTED for an argument that no DLTensor can hold; TF_RESOURCE_EXHAUSTED. */
opyard_plan *program_plan_new(const program_plan_parts *parts, TF_Status *status);

/* bodies.c. Errors: TF_RESOURCE_EXHAUSTED. */
TF_Code program_plan_prepare_bodies(const program *code, TF_Status *status);

/* function.c: as callee_methods.hold. */
opyard_plan *program_plan_of_call(TFE_Context *context, const TF_AttrBuilder *node,
                                  const char *device_name, const TF_ShapeAndTypeList *inputs,
                                  unsigned flags, TF_Status *status);

/* session.c: opyard_plan_from_session. With `owns_session` it takes that over, whatever the
 * outcome.
 */
typedef struct session_plan_request {
  TF_Session *session;
  bool owns_session;
  const char *name;
  const TF_Output *feeds, *fetches;
  int feed_count, fetch_count;
  const TF_ShapeAndTypeList *inputs;
  unsigned flags;
} session_plan_request;

opyard_plan *program_plan_of_session(const session_plan_request *asked, TF_Status *status);

#endif
