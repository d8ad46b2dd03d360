/* Inlining brings the functions that nodes name into their graph.
 *
 * A call's function is imported in its place, with the call's inputs as its arguments. The call
 * stays, after those nodes, to mark where it was: its outputs stand for the function's results, and
 * to wait for it is to wait for the function's effects.
 *
 * Any other function becomes a *body* of its own at the end of the graph, with argument nodes, once
 * for all the nodes that name it. That is for branches and loops, for a recursive call, for a
 * function with the attribute "_noinline", and for calls that would make the graph grow out of
 * proportion. A body is there to be placed and checked; it is compiled when it first runs.
 *
 * Errors: TF_INVALID_ARGUMENT for a function with a broken structure; TF_RESOURCE_EXHAUSTED. */
#ifndef OPYARD_GRAPH_IMPORT_INLINE_H
#define OPYARD_GRAPH_IMPORT_INLINE_H

#include "graph/graph.h"

typedef enum inline_depth {
  INLINE_WITH_BODIES,
  /* Imports only the bodies that may return a resource, whose device placement must know. */
  INLINE_WITHOUT_BODIES,
} inline_depth;

/* Appends sorted nodes of the outermost scope, and the functions that they reach. */
TF_Code graph_append_inlined(graph *owner, const node_list *sorted, inline_depth depth,
                             TF_Status *status);

/* Fills an empty graph from a validated GraphDef, which must outlive it. */
TF_Code graph_import(graph *owner, proto_reader graph_def, TF_Status *status);

/* Fills an empty graph with a function, an ATTR_FUNC, as its outermost scope.
 * Also fails with TF_NOT_FOUND or TF_INVALID_ARGUMENT for the function's name or attributes. */
TF_Code graph_import_function(graph *owner, attr_value function, inline_depth depth,
                              TF_Status *status);

#endif
