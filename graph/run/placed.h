/* A graph whose every node has a device of a context. */
#ifndef OPYARD_GRAPH_RUN_PLACED_H
#define OPYARD_GRAPH_RUN_PLACED_H

#include "graph/place.h"
#include "runtime/eager/context.h"

/* Starts zeroed, and with `graph` read. */
typedef struct placed_graph {
  graph graph;
  graph_flow flow;
  graph_placement placement;
  TF_Tensor *const *weights; /* as in a graph_snapshot, for the graph's own nodes; or NULL */
} placed_graph;

/* Errors: TF_INVALID_ARGUMENT, or TF_NOT_FOUND if an op is unknown, with every node that cannot run
 * and why. */
TF_Code placed_graph_init(placed_graph *self, TFE_Context *context, TF_Status *status);
/* The same on any devices. */
TF_Code placed_graph_check(placed_graph *self, placer_options machine, TF_Status *status);
void placed_graph_destroy(placed_graph *self);

#endif
