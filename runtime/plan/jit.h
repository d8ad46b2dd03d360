/* The runtime's side of private registries: asking for a missing kernel, and forgetting one. */
#ifndef OPYARD_RUNTIME_PLAN_JIT_H
#define OPYARD_RUNTIME_PLAN_JIT_H

#include "runtime/eager/context.h"

/* Calls the registry's miss handler, if it has one, when no device that fits `request` has a
 * kernel. It fails only if the handler does. */
TF_Code jit_offer_miss(TFE_Context *context, const op_entry *entry, const attr_set *attrs,
                       const device_name *request, TF_Status *status);

#endif
