/* The graph optimizers that plug-ins bring through TF_InitGraph, as one pass. */
#ifndef OPYARD_GRAPH_GRAPPLER_OPTIMIZERS_H
#define OPYARD_GRAPH_GRAPPLER_OPTIMIZERS_H

#include "graph/passes/passes.h"

extern device_passes plugin_optimizer_passes;

/* That of the graph which an optimizer has been given on this thread; NULL outside one. */
struct opyard_registry *optimizers_registry(void);

#endif
