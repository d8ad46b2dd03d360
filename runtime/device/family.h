/* The types of device that plug-ins have added to the process. Contexts made later list them. */
#ifndef OPYARD_RUNTIME_DEVICE_FAMILY_H
#define OPYARD_RUNTIME_DEVICE_FAMILY_H

#include "runtime/device/device.h"

typedef struct device_family {
  interned type;
  device **devices;
  int count;
  _Atomic(struct device_family *) next;
} device_family;

/* The family must live for good, and not change again. Only one thread may add at a time; any may
 * read meanwhile. */
void device_family_add(device_family *family);

/* The list is in the order of the types' names, which breaks ties in placement. NULL if empty. */
const device_family *device_family_first(void);

/* NULL if no plug-in has added the type. */
const device_family *device_family_of(const char *type);

#endif
