/* Device names, whole or partial, such as "/job:localhost/replica:0/task:0/device:GPU:1". */
#ifndef OPYARD_RUNTIME_DEVICE_NAME_H
#define OPYARD_RUNTIME_DEVICE_NAME_H

#include "core/intern.h"
#include "core/status.h"

enum { DEVICE_ANY = -1 };

/* Parts that are left open are NULL or DEVICE_ANY. */
typedef struct device_name {
  interned job;
  int replica;
  int task;
  interned type;
  int id;
  /* The name is the device of a resource input, so soft placement must not choose another. */
  bool is_pin;
  const char *canonical;
} device_name;

/* The name that leaves everything open. */
extern const device_name device_name_any;

/* The result lives for good. A spelling is parsed once; after that this is a lookup without a lock.
 */
TF_Code device_name_parse(const char *spelling, const device_name **out, TF_Status *status);

/* Whether the whole name `device` has every part that `pattern` gives. */
bool device_name_fits(const device_name *pattern, const device_name *device);

static inline bool device_name_is_open(const device_name *request) {
  return device_name_fits(request, &device_name_any);
}

#endif
