/* The machine that a strict check assumes. */
#ifndef OPYARD_RUNTIME_PLACEMENT_OPTIONS_H
#define OPYARD_RUNTIME_PLACEMENT_OPTIONS_H

#include "runtime/placement/placer.h"

struct opyard_placement_options {
  bool counted;     /* only `devices` are present; otherwise any device that a check names is */
  device **devices; /* CPUs first */
  int device_count;
  intern_refs names; /* holds the devices */
  bool soft;
  TFE_ContextDevicePlacementPolicy policy;
};

#endif
