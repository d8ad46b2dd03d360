/* A node's attribute "_class" lists others, as "loc:@name", that must be on the same device. */
#ifndef OPYARD_GRAPH_IMPORT_COLOCATION_H
#define OPYARD_GRAPH_IMPORT_COLOCATION_H

#include "graph/graph.h"

#define COLOCATION_PREFIX "loc:@"

/* `find` gives NULL if no node has the name. */
typedef struct node_finder {
  graph_node *(*find)(void *owner, proto_reader name);
  void *owner;
} node_finder;

/* The list of a node's "_class", whose items are its fields WIRE_ATTR_STRING. */
static inline proto_reader colocation_list(const graph_node *node) {
  return wire_get(wire_lookup(node->wire, WIRE_NODE_ATTR, "_class"), WIRE_ATTR_LIST);
}

/* Gives the node a defect if it names one that is not there. */
TF_Code colocation_validate(graph *owner, graph_node *node, node_finder names, TF_Status *status);

/* Adds to the graph's `colocations`. Nodes that name the same missing one go together. */
TF_Code colocation_note(graph *owner, const node_list *nodes, node_finder names, TF_Status *status);

#endif
