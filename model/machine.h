/* The devices that a check assumes: CPUs and one other type, as many as the graph asks for. */
#ifndef OPYARD_MODEL_MACHINE_H
#define OPYARD_MODEL_MACHINE_H

#include "graph/graph.h"
#include "runtime/device/device.h"

enum { MACHINE_MAX_DEVICES = 1024 };

/* Each task that a node names, and the local one, has number 0 of both types and any other number
 * that is named. The devices are in `memory`, and `names` holds their names. Placement on them is
 * soft. */
TF_Code machine_for_graph(const graph *of, const char *device_type, arena *memory,
                          intern_refs *names, placer_options *out, TF_Status *status);

#endif
