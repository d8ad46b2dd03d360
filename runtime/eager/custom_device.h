/* Custom devices and their handles: users' callbacks, which take ops before they are placed. */
#ifndef OPYARD_RUNTIME_EAGER_CUSTOM_DEVICE_H
#define OPYARD_RUNTIME_EAGER_CUSTOM_DEVICE_H

#include "runtime/eager/op.h"

/* Lives as long as its context. */
typedef struct custom_device {
  device *named;
  intern_refs names; /* holds that */
  TFE_CustomDevice callbacks;
  void *info;
  struct custom_device *next;
} custom_device;

typedef struct custom_value {
  void *data;
  TFE_CustomDeviceTensorHandle methods;
  TFE_Context *context;
  uint64_t context_serial;
  const custom_device *owner; /* gone with the context */
  const device_name *name;    /* a reference, which keeps the handle's device */
} custom_value;

/* By its full name; NULL if there is none. */
const custom_device *custom_device_find(const TFE_Context *context, const char *name);
void custom_device_delete_all(TFE_Context *context);

/* The device of a custom handle; TF_FAILED_PRECONDITION if its context has been deleted. */
TF_Code custom_value_owner(const custom_value *value, const custom_device **out, TF_Status *status);
void custom_value_delete(custom_value *value);

/* The custom device that takes the op, or NULL. */
TF_Code custom_device_choose(const TFE_Op *op, const custom_device **out, TF_Status *status);
TF_Code custom_device_execute(const custom_device *self, const TFE_Op *op,
                              TFE_TensorHandle **retvals, int *num_retvals, TF_Status *status);
/* For an op that no custom device takes: replaces its custom inputs with copies. */
TF_Code custom_device_copy_inputs_off(TFE_Op *op, TF_Status *status);

/* Each gives a new handle, or NULL on failure. */
TFE_TensorHandle *custom_device_copy_on(const custom_device *self, TFE_Context *context,
                                        TFE_TensorHandle *source, TF_Status *status);
TFE_TensorHandle *custom_device_copy_off(TFE_TensorHandle *source, const char *target,
                                         TF_Status *status);
/* By the device of the custom handle `first`, which is one of `handles`. */
TFE_TensorHandle *custom_device_pack(const TFE_TensorHandle *first, TFE_TensorHandle **handles,
                                     int count, TF_Status *status);

#endif
