/* The passes that put the CPU's fused kernels into a graph. */
#ifndef OPYARD_DEVICES_CPU_FUSION_PASSES_H
#define OPYARD_DEVICES_CPU_FUSION_PASSES_H

#include "graph/passes/passes.h"

extern device_passes cpu_passes;

#endif
