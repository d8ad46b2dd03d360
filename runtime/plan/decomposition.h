/* The kernel of a decomposed op: it plans each part of the recipe, and runs them in turn. See
 * registry/recipe.h. */
#ifndef OPYARD_RUNTIME_PLAN_DECOMPOSITION_H
#define OPYARD_RUNTIME_PLAN_DECOMPOSITION_H

#include "runtime/kernel_api/kernel.h"

void *decomposition_create(TF_OpKernelConstruction *construction);
void decomposition_compute(void *state, TF_OpKernelContext *context);
void decomposition_destroy(void *state);

/* A kernel_code. Each part switches the floating-point mode for itself. */
#define DECOMPOSITION_CODE(function)                                                      \
  {                                                                                       \
    .create = decomposition_create, .compute = decomposition_compute,                     \
    .destroy = decomposition_destroy, .decompose = (function), .ignores_float_mode = true \
  }

/* Whether one of the parts of such a plan has gained or lost a kernel since it was made. */
bool decomposition_is_outdated(const plan *self);

#endif
