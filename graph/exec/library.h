/* The functions that have been added to a context. */
#ifndef OPYARD_GRAPH_EXEC_LIBRARY_H
#define OPYARD_GRAPH_EXEC_LIBRARY_H

#include "graph/exec/linker.h"
#include "runtime/eager/callee.h"

typedef struct stored_function {
  callee base;
  proto_reader wire; /* a validated FunctionDef, in `memory` */
  op_def *def;
  _Atomic bool is_removed;
  size_t additions; /* under the library's lock, as is `hh` */
  UT_hash_handle hh;
  arena memory;

  /* These two refer back to the function, so removing it drops them. */
  pthread_mutex_t lock;
  linker *linker;
  struct call_plan *plans; /* made with `linker`; the newest comes first */
} stored_function;

/* A new reference, or NULL. */
stored_function *stored_function_find(TFE_Context *context, const char *name);

static inline void stored_function_release(stored_function *function) {
  if (function) callee_release(&function->base);
}

/* How many functions have been removed from the context. */
uint64_t stored_function_removals(const TFE_Context *context);

/* call_plan.c */

/* As callee_methods.plan. */
TF_Code call_plan_get(const TFE_Op *call, cached_plan **out, TF_Status *status);
void call_plan_forget_all(stored_function *function);

/* The same in two steps, since releasing runs kernels' delete functions, so no lock may be held. */
typedef struct call_leftovers {
  struct call_plan *plans;
  linker *linkers;
} call_leftovers;

void call_plan_take_all(stored_function *function, call_leftovers *into);
void call_leftovers_release(call_leftovers self);

#endif
