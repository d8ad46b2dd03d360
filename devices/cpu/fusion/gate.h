/* Finding the nodes of a gate (devices/cpu/map/vector_math.h): a swish, a GELU or their kin. */
#ifndef OPYARD_DEVICES_CPU_FUSION_GATE_H
#define OPYARD_DEVICES_CPU_FUSION_GATE_H

#include "devices/cpu/fusion/fusion.h"
#include "devices/cpu/map/vector_math.h"

/* If one ends in `last`, and nothing else needs its other nodes, adds them all and gives its input.
 * Otherwise NULL. */
graph_value *find_gate(fusion *into, graph_node *last, gate *out);

#endif
