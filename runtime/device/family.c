#include "runtime/device/family.h"

static _Atomic(device_family *) first;

void device_family_add(device_family *family) {
  _Atomic(device_family *) *link = &first;
  for (device_family *other; (other = *link) && strcmp(other->type, family->type) < 0;)
    link = &other->next;
  family->next = *link;
  *link = family;
}

const device_family *device_family_first(void) { return first; }

const device_family *device_family_of(const char *type) {
  const device_family *family = first;
  while (family && strcmp(family->type, type) != 0) family = family->next;
  return family;
}
