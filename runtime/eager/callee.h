/* A context's functions, as far as ops need to know them. graph/ provides the rest. */
#ifndef OPYARD_RUNTIME_EAGER_CALLEE_H
#define OPYARD_RUNTIME_EAGER_CALLEE_H

#include "registry/explain.h"
#include "runtime/eager/remote.h"

typedef struct callee {
  const struct callee_methods *methods;
  refcount refs;
  bool is_op;      /* no function, but an op that only a remote task's target has */
  op_entry *entry; /* a function's is in no registry, and has no kernels */
} callee;

typedef struct callee_library {
  const struct callee_methods *methods;
} callee_library;

typedef struct callee_methods {
  /* A new reference, or NULL. */
  callee *(*find)(callee_library *library, const char *name);
  void (*forget_plans)(callee_library *library);
  void (*delete_library)(callee_library *library);
  /* A new reference to the plan for a call. It takes the inputs where they are, and a packed one as
   * its components. */
  TF_Code (*plan)(const TFE_Op *call, cached_plan **out, TF_Status *status);
  /* Whether a node calls one of the functions, by its name or as a call, a branch or a loop. Then
   * the second does what opyard_plan_new does, whose arguments have been checked. */
  bool (*is_called)(TFE_Context *context, const TF_AttrBuilder *node);
  opyard_plan *(*hold)(TFE_Context *context, const TF_AttrBuilder *node, const char *device_name,
                       const TF_ShapeAndTypeList *inputs, unsigned flags, TF_Status *status);
  void (*delete_callee)(callee *self);
  /* Fills an empty buffer with a FunctionDefLibrary. */
  TF_Code (*serialize)(callee_library *library, TF_Buffer *out, TF_Status *status);
} callee_methods;

static inline void callee_release(callee *self) {
  if (self && refcount_release(&self->refs)) self->methods->delete_callee(self);
}

/* The entry of the op or else the function with that name; NULL, with TF_NOT_FOUND, for neither.
 * A merely known op gives way to a function and, unless it has kernels, to a remote task's op.
 * `*out_function` is a new reference, or NULL. */
static ALWAYS_INLINE op_entry *callee_or_op(TFE_Context *context, const char *name,
                                            callee **out_function, TF_Status *status) {
  *out_function = NULL;
  op_entry *entry = registry_find(context->registry, name);
  if (LIKELY(op_entry_is_taken(entry))) return entry;
  callee_library *library = context->functions;
  if (library && (*out_function = library->methods->find(library, name)))
    return (*out_function)->entry;
  remote_cluster *cluster = context->cluster;
  if (cluster && !(entry && op_entry_def(entry) && op_entry_kernel(entry, 0)) &&
      (*out_function = cluster->methods->find_op(cluster, name)))
    return (*out_function)->entry;
  return registry_require_op(context->registry, name, status);
}

#endif
