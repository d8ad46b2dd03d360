/* A graph and the functions that it reaches, as one array of nodes bound to a registry's ops.
 *
 * Nodes with the same op and attributes share a *kind*, so that decoding, validating and matching
 * happen once for all of them. A function has one *body* for each set of attributes that it is
 * called with, and its arguments and results are nodes of that body. */
#ifndef OPYARD_GRAPH_GRAPH_H
#define OPYARD_GRAPH_GRAPH_H

#include "graph/site.h"
#include "proto/wire.h"
#include "registry/registry.h"
#include "runtime/device/name.h"

/* Over all bodies. */
enum { GRAPH_MAX_NODES = 10000000, GRAPH_MAX_EDGES = 50000000 };

typedef uint32_t node_id;
#define NODE_NONE UINT32_MAX

/* An output that has a name, on a node whose signature is not known. */
enum { GRAPH_SOME_OUTPUT = -1 };

typedef struct graph_edge {
  node_id node;
  int32_t output;
} graph_edge;

/* Inputs or outputs, each of which may be a list. Argument i ends before tensor `ends[i]`. */
typedef struct graph_args {
  const op_arg *args;
  const int *ends;
  int arg_count;
  int tensor_count;
} graph_args;

typedef struct graph_signature {
  const op_def *def;
  const attr_set *attrs;
  graph_args inputs;
  graph_args outputs;
} graph_signature;

typedef struct graph_body {
  const char *name;          /* of the function; NULL for the graph itself */
  proto_reader wire;         /* the FunctionDef or GraphDef */
  graph_signature signature; /* of the function */
  uint32_t index;            /* counts from 0 */
  node_id caller; /* the first node that reaches it; NODE_NONE for the graph, or if it is unread */
  /* Its nodes: the arguments, then those of the file in their order, then the results. */
  node_id first, first_result, end;
  struct graph_body *next; /* in the order in which they are reached */
} graph_body;

typedef enum graph_role { GRAPH_OP, GRAPH_ARGUMENT, GRAPH_RESULT } graph_role;

typedef struct graph_kind {
  graph_role role;
  uint32_t index; /* counts from 0 */
  const char *op;
  const op_entry *entry; /* NULL if the op is unknown, or is the name of a function */
  /* Tensors are empty here and long strings are cut short: the node's `wire` has them whole. */
  attr_set attrs;
  const graph_signature *signature; /* NULL if the op is unknown or the attributes are wrong */
  const char *flaw;                 /* why no device can run it, unless that is an unknown op */
  graph_body **bodies;              /* the functions that it names */
  uint32_t body_count;
  /* For a call, branch or loop: its inputs from `first_passed` on are its bodies' arguments, and
   * its outputs are the results of `returning`. That is NULL for other nodes. */
  const graph_body *returning;
  uint32_t first_passed;
  site_kind site;
  bool is_abridged; /* `attrs` lack something */
  UT_hash_handle hh;
} graph_kind;

typedef struct graph_node {
  const char *name;
  const graph_kind *kind;
  graph_body *body;
  const device_name *request;
  proto_reader wire; /* the NodeDef */
  uint32_t first_edge;
  uint32_t input_count;
  uint32_t control_count; /* edges that follow the inputs */
  bool is_needed;
  bool is_packed; /* an argument that is on several devices, and so ties no reader to one */
} graph_node;

/* Two nodes that their "_class" attributes put on one device. */
typedef struct graph_colocation {
  node_id node, with;
} graph_colocation;

/* The values of a function's attributes in one of its bodies. */
typedef struct graph_bindings {
  attr_set attrs;
  struct graph_bindings *next;
} graph_bindings;

typedef struct graph {
  opyard_registry *registry;
  int producer_version;
  const device_name *request; /* for the nodes that have none */
  graph_body *bodies;         /* the graph's own comes first */
  graph_node *nodes;
  graph_edge *edges;
  graph_colocation *colocations;
  /* The needed nodes, body by body, each after its inputs unless they close a loop. */
  node_id *order;
  size_t node_count, edge_count, colocation_count, order_count;
  graph_kind *kinds; /* a table */
  uint32_t kind_count, body_count;
  graph_bindings *bindings;
  arena memory;
} graph;

/* Reads a validated GraphDef, which must outlive the result. With `outputs`, a list of tensor names
 * that ends with NULL, only the nodes that those need are marked as needed and reach functions.
 * Unknown ops and wrong attributes are no errors here. Destroy `out` whatever the outcome.
 * Errors: TF_INVALID_ARGUMENT for a broken graph; TF_RESOURCE_EXHAUSTED past a limit. */
TF_Code graph_read(graph *out, proto_reader graph_def, opyard_registry *registry,
                   const char *const *outputs, TF_Status *status);

/* Functions that are kept outside any GraphDef. `find` gives a validated FunctionDef that outlives
 * the graph, or no bytes. */
typedef struct graph_library {
  proto_reader (*find)(void *owner, const char *name);
  void *owner;
  /* Leaves the bodies of callees unread, unless one may return a resource. */
  bool is_shallow;
} graph_library;

/* The same for a function, an ATTR_FUNC, whose body then stands in the place of the graph's own.
 * Also fails with TF_NOT_FOUND or TF_INVALID_ARGUMENT for the function's name or attributes. */
TF_Code graph_read_function(graph *out, attr_value function, graph_library library,
                            opyard_registry *registry, TF_Status *status);
void graph_destroy(graph *self);

/* Adds a node's attributes to `out`, whole even if its kind's are abridged. */
TF_Code graph_node_attrs(const graph_node *node, attr_set *out, TF_Status *status);
/* Whether a node has the inputs that its signature asks for; else TF_INVALID_ARGUMENT. */
TF_Code graph_check_inputs(const graph *self, const graph_node *node, TF_Status *status);

/* A FunctionDef's name and arguments, in `memory`. */
TF_Code graph_function_signature(proto_reader function, arena *memory, op_def **out,
                                 TF_Status *status);

/* A node of the file, and not an argument or a result, that is needed. */
static inline bool graph_runs(const graph_node *node) {
  return node->is_needed && node->kind->role == GRAPH_OP;
}

static inline const graph_edge *graph_inputs(const graph *self, const graph_node *node) {
  return self->edges + node->first_edge;
}

/* One tensor of a signature. Zeroed where it is not known. */
typedef struct graph_slot {
  const op_arg *arg;
  TF_DataType dtype; /* never a reference */
} graph_slot;

graph_slot graph_signature_slot(const graph_signature *signature, const graph_args *side,
                                int64_t index);
graph_slot graph_input_slot(const graph_node *node, uint32_t index);
graph_slot graph_output_slot(const graph *self, graph_edge tensor);

#endif
