/* An operation that is being built. */
#ifndef OPYARD_GRAPH_API_DESCRIPTION_H
#define OPYARD_GRAPH_API_DESCRIPTION_H

#include "attrs/builder.h"
#include "graph/api/graph.h"

struct TF_OperationDescription {
  TF_Graph *graph;
  const op_def *def; /* NULL only after an error */
  int next_arg;
  text name, device;
  graph_value **inputs;
  size_t input_count, input_capacity;
  node_list controls;
  text colocations; /* the strings of "_class", each followed by a NUL */
  attr_set attrs;
  TF_AttrBuilder pending; /* has the first error, and the one attribute that is being set */
};

/* Moves what a setter left in `pending` to the attributes. `self` may be NULL. */
void description_settle(TF_OperationDescription *self);

#endif
