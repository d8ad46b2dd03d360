/* A snapshot is what a session runs: a copy of its TF_Graph as that was at one moment, with calls
 * inlined and every node placed, and the programs that have been compiled from it. It borrows from
 * the TF_Graph, which must outlive it, and shares the weights.
 *
 * The whole graph is placed at once, so that a variable is on the same device in every program. */
#ifndef OPYARD_GRAPH_API_SNAPSHOT_H
#define OPYARD_GRAPH_API_SNAPSHOT_H

#include "graph/api/graph.h"
#include "graph/exec/linker.h"

typedef struct snapshot {
  refcount refs;
  uint64_t revision; /* the TF_Graph's */
  graph graph;
  node_list operations; /* the copy of each of the TF_Graph's nodes, by its id there */
  linker *linker;
  variable_watch watch;
} snapshot;

/* Any thread, even while others add to the graph. What has state stays on the device that it has in
 * `earlier`, which may be NULL. */
TF_Code snapshot_new(TF_Graph *source, TFE_Context *context, snapshot *earlier, snapshot **out,
                     TF_Status *status);
void snapshot_release(snapshot *self);

/* Counts a run. False if the graph, the kernels or a variable has changed, and a new snapshot is
 * due. */
bool snapshot_begin_run(snapshot *self, const TF_Graph *source);

#endif
