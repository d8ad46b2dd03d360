/* Copying a TF_Graph's nodes into a graph that is to be placed, as a session and a report do. The
 * copies share the weights and borrow serialized bytes, so the TF_Graph must outlive them. */
#ifndef OPYARD_GRAPH_API_COPY_H
#define OPYARD_GRAPH_API_COPY_H

#include "graph/api/graph.h"

typedef enum copy_kind {
  /* The nodes also borrow their names and signatures, so the two graphs have one registry. */
  COPY_AS_IS,
  /* Their ops are looked up again, in the registry and among the functions of the new graph. A node
   * that does not fit its op there gets a defect. */
  COPY_IMPORTED,
} copy_kind;

/* Needs the TF_Graph's lock, and reports its kept error. `into` has no nodes. `copies` gets the
 * copy of each node, by its id in the TF_Graph, with its edges, shapes and colocation. End them
 * with api_forget_copies, whatever the outcome. */
TF_Code api_copy_nodes(TF_Graph *source, graph *into, copy_kind kind, node_list *copies,
                       TF_Status *status);

/* Errors: TF_INVALID_ARGUMENT if the op has fewer outputs in the copy's registry. */
TF_Code api_copy_of_value(const node_list *copies, const graph_value *original, graph_value **out,
                          TF_Status *status);

/* Sorts the copies and makes them the graph's nodes, with their calls inlined. */
TF_Code api_append_copies(graph *into, const node_list *copies, TF_Status *status);

/* Before their graph is destroyed. */
void api_forget_copies(node_list *copies);

#endif
