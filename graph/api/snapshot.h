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
 * `earlier`, which may be NULL. Unless it is for a plan, the variables that are changing there
 * still are. */
TF_Code snapshot_new(TF_Graph *source, TFE_Context *context, snapshot *earlier, bool is_for_plan,
                     snapshot **out, TF_Status *status);
void snapshot_release(snapshot *self);

/* Whether a caller's tensor or, without `is_tensor`, its operation is in the snapshot. `what` and
 * `index` name it. Errors: TF_INVALID_ARGUMENT; TF_OUT_OF_RANGE for the output's number. */
TF_Code snapshot_check_end(const snapshot *self, const TF_Graph *source, const char *what,
                           int index, TF_Output end, bool is_tensor, TF_Status *status);

static inline graph_value *snapshot_value_of(const snapshot *self, TF_Output end) {
  return &self->operations.items[end.oper->node->id]->outputs[end.index];
}

/* Counts a run. False if the graph, the kernels or a variable has changed, and a new snapshot is
 * due. */
bool snapshot_begin_run(snapshot *self, const TF_Graph *source);

#endif
