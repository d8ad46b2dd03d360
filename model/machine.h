/* The devices that a check assumes: CPUs and some other types, as many as the graph asks for. */
#ifndef OPYARD_MODEL_MACHINE_H
#define OPYARD_MODEL_MACHINE_H

#include "graph/graph.h"
#include "runtime/device/device.h"

enum { MACHINE_MAX_DEVICES = 1024, MACHINE_MAX_TYPES = 31 };

/* The types of device that a check asks about. */
typedef struct machine_types {
  const char *const *names;
  int count;
  /* They are in order of preference, and may include the CPU. Otherwise they rank as in a context.
   */
  bool is_ordered;
} machine_types;

/* Each task that a node names, and the local one, has number 0 of each type and of the CPU, and any
 * other number that is named. The devices are in `memory`, and `names` holds their names. Placement
 * on them is soft. */
TF_Code machine_for_graph(const graph *of, machine_types types, arena *memory, intern_refs *names,
                          placer_options *out, TF_Status *status);

#endif
