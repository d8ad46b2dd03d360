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
  interned canonical;
  const intern_value *owner; /* holds the strings and this struct; NULL if nothing needs to */
} device_name;

/* The name that leaves everything open. */
extern const device_name device_name_any;

/* The result lasts as long as `holder` or, if that is NULL, for good: see core/intern.h. NULL and
 * "" give device_name_any. */
TF_Code device_name_parse(intern_refs *holder, const char *spelling, const device_name **out,
                          TF_Status *status);

/* The same without a lock, for a spelling that has been parsed and is kept for good. Else NULL. */
const device_name *device_name_find(const char *spelling);

/* Makes a name that is held already last as long as `holder` too. */
TF_Code device_name_hold(intern_refs *holder, const device_name *name, TF_Status *status);

/* For an object that holds a single name. These accept NULL. */
void device_name_retain(const device_name *name);
void device_name_release(const device_name *name);

/* Whether the whole name `device` has every part that `pattern` gives. */
bool device_name_fits(const device_name *pattern, const device_name *device);

static inline bool device_name_is_open(const device_name *request) {
  return device_name_fits(request, &device_name_any);
}

#endif
