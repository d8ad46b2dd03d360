/* Packed handles: several handles as one, on a COMPOSITE device. */
#ifndef OPYARD_RUNTIME_EAGER_PACKED_H
#define OPYARD_RUNTIME_EAGER_PACKED_H

#include "runtime/eager/op.h"

/* Its components are neither packed nor custom. */
typedef struct packed_value {
  const device_name *name; /* a reference, which keeps the handle's device */
  int count;
  TFE_TensorHandle *components[];
} packed_value;

void packed_value_delete(packed_value *value);

/* Replaces each packed input with the stack of its components. */
TF_Code packed_stack_inputs(TFE_Op *op, TF_Status *status);

/* Replaces each packed input with its components, for a function. */
TF_Code packed_spread_inputs(TFE_Op *op, TF_Status *status);

void packed_forget_devices(TFE_Context *context);

#endif
