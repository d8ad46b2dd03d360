/* The importer turns the serialized nodes of a GraphDef or a FunctionDef into a graph's. It reads
 * them in place, so the bytes must last as long as the nodes refer to them.
 *
 * It works in two steps. importer_read makes every node, without inputs. importer_add then turns
 * the input names of one node, and of all that this needs, into edges, and sorts them. The caller
 * appends the sorted nodes to the graph.
 *
 * A node that is wrong in itself gets a defect. Only a broken structure, such as a dangling input
 * or a cycle, is an error: TF_INVALID_ARGUMENT. */
#ifndef OPYARD_GRAPH_IMPORT_IMPORTER_H
#define OPYARD_GRAPH_IMPORT_IMPORTER_H

#include "graph/import/input_name.h"
#include "graph/sort.h"

enum { GRAPH_LONGEST_NAME = 8192 };

/* What stands for an input name in place of the imported node: one of the two, or neither. */
typedef struct input_mapping {
  graph_value *value;
  graph_node *control;
} input_mapping;

/* The caller sets the first group of members, and zeroes the rest. */
typedef struct importer {
  graph *graph;
  graph_scope *scope; /* that of a function has its `arguments` */
  bool leaves_devices_unread;
  bool validates_colocation; /* a "_class" that names no node is a defect */
  input_mapping (*map_input)(void *owner, input_name name); /* may be NULL */
  void *owner;

  node_list nodes; /* in the order of the file */
  graph_sorter sorter;
  /* Nodes and arguments by name, with open addressing: a graph can have millions. */
  struct name_slot *names;
  size_t name_mask;
  graph_value **inputs; /* of the node that is being linked, as are the `controls` */
  size_t input_count, input_capacity;
  node_list controls;
  text spelling;
} importer;

/* `source` is validated: the scope's FunctionDef, or else a GraphDef. */
TF_Code importer_read(importer *self, proto_reader source, TF_Status *status);
/* NULL if no node has the name. */
graph_node *importer_find(const importer *self, proto_reader name);
TF_Code importer_add(importer *self, graph_node *node, TF_Status *status);
/* Adds every node, notes their colocations in the graph and, for a function, sets the scope's
 * results and effects. */
TF_Code importer_add_all(importer *self, TF_Status *status);
void importer_destroy(importer *self);

/* Whether a GraphDef may call a node so. */
TF_Code import_check_name(proto_reader name, TF_Status *status);

typedef struct graph_versions {
  int producer, min_consumer;
} graph_versions;

/* Errors: TF_INVALID_ARGUMENT if the GraphDef does not allow a reader of GRAPH_VERSION. */
TF_Code import_read_versions(proto_reader graph_def, graph_versions *out, TF_Status *status);

#endif
