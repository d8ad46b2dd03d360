/* A graph is a list of nodes, each of which applies an op to values and makes new ones. It is the
 * one form that a model has between its file and its program:
 *
 *     file or API -> graph -> inline calls -> infer shapes -> place -> passes -> program
 *
 * A TF_Graph holds one. A check imports one and takes it as far as placement. A session does the
 * same with a copy of its TF_Graph's, and then copies out the part that a run needs and rewrites
 * that.
 *
 * Nodes live in the graph's arena and never move. They may borrow names, signatures and serialized
 * bytes from a file or from another graph, which must then outlive this one. */
#ifndef OPYARD_GRAPH_GRAPH_H
#define OPYARD_GRAPH_GRAPH_H

#include "graph/function.h"
#include "runtime/placement/placer.h"

/* With those of functions. The second limits the inputs, and also the outputs. */
enum { GRAPH_MAX_NODES = 10000000, GRAPH_MAX_EDGES = 50000000 };

/* The GraphDef version of the TensorFlow release whose ABI this is. */
enum { GRAPH_VERSION = 2129 };

typedef struct graph_node graph_node;

/* One output of a node. */
typedef struct graph_value {
  graph_node *node;
  shape shape;         /* as far as it is known */
  TF_Tensor *constant; /* the graph's own, in host memory and never written to; NULL if unknown */
  /* The device that makes it, or that its resource belongs to. NULL until it is placed, and for an
   * argument that can come from anywhere. */
  device *device;
  TF_DataType dtype;     /* may be a reference; DTYPE_NONE if the node has no valid signature */
  uint32_t readers : 31; /* only counted while passes rewrite the graph */
  uint32_t is_on_host : 1;
} graph_value;

/* The nodes that one GraphDef or one use of a function brought into a graph. */
typedef struct graph_scope {
  graph_instance *instance; /* NULL for the nodes of a GraphDef or a TF_Graph */
  graph_node *caller;       /* the first node that uses it; NULL for the outermost scope */
  /* Itself or, if its function was inlined, the body that it has become a part of. */
  struct graph_scope *body;
  graph_value **arguments, **results; /* as many as its function has */
  graph_node **effects;               /* the nodes that run even if no result needs them */
  size_t effect_count;
  graph_node *entry;          /* what its nodes wait for, if an inlined call had to wait */
  const device_name *request; /* for its nodes that ask for no device; set by graph_place */
  const graph_defect *defect; /* of its results */
  uint32_t index;             /* counts from 0 */
  struct graph_scope *next;
} graph_scope;

/* The functions that a node names. */
typedef struct graph_call {
  graph_scope *returning; /* the one whose results are the node's outputs, or NULL */
  uint32_t callee_count;
  graph_scope *callees[];
} graph_call;

struct graph_node {
  const char *name;
  const graph_signature *signature;
  graph_scope *scope;
  const device_name *request;
  /* A NodeDef with at least the attributes that the signature leaves out. May be empty. */
  proto_reader wire;
  graph_value **inputs; /* followed by the control inputs: see graph_controls */
  uint32_t input_count, control_count;
  uint32_t id;          /* its index in the graph's `nodes` */
  uint32_t first_value; /* its outputs are numbered from here, across the whole graph */
  uint32_t position;    /* among the nodes of its GraphDef or FunctionDef */
  bool is_sorted : 1, is_being_sorted : 1;
  bool has_colocation : 1, has_declared_shapes : 1; /* "_class" or "_output_shapes" is in `wire` */
  bool has_weights : 1; /* a Const whose value is `constant`, and whose `wire` lacks the elements */
  bool has_call : 1;    /* `call` is set */
  bool has_site : 1;    /* `site` is set */
  bool is_packed : 1;   /* an argument that is on several devices, and so ties no reader to one */
  bool has_effects : 1; /* it runs even if nothing reads its outputs */
  bool is_awaited : 1;  /* by a control edge, so no pass may drop or delay it: it might fail */
  bool may_block : 1;   /* as a member of a collective does */
  bool is_removed : 1;  /* by a pass; those of its outputs that still have readers are constants */
  bool follows_v1_flow : 1; /* it may be dead, or in a frame: see graph/v1/structure.h */
  /* A barrier that is live whatever its control inputs are, but for the first `position`. */
  bool only_orders : 1;
  bool is_being_evaluated : 1, cannot_be_evaluated : 1;
  uint8_t conflict;           /* a graph_conflict, once it is placed */
  placement where;            /* zero until it is placed, and if it can run nowhere */
  const graph_defect *defect; /* beyond that of its signature; usually NULL */
  union {
    graph_call *call;               /* once calls are inlined */
    struct TF_Operation *operation; /* in a TF_Graph */
    /* In a graph that is being compiled. A plan is NULL until it is needed. */
    const struct plan *plan;
    struct call_site *site;
  };
  graph_value outputs[];
};

typedef struct node_list {
  graph_node **items;
  size_t count, capacity;
} node_list;

/* Two nodes that their "_class" attributes put on one device. */
typedef struct graph_colocation {
  graph_node *node, *with;
} graph_colocation;

typedef struct graph {
  opyard_registry *registry;
  int producer_version;
  bool requires_shape_functions; /* of the ops outside functions */
  bool ignores_noinline;         /* for a plan, which wants to know the shapes behind every call */
  bool checks_shapes; /* a run fails if a user's kernel departs from its shape function */
  bool has_v1_flow;   /* a Switch, a Merge or one of their kin, once calls are inlined */
  node_list nodes; /* each after its inputs, unless they close a loop or a user has changed them */
  size_t value_count;
  size_t created_nodes, created_values, created_edges; /* toward the limits */
  graph_scope outermost;
  graph_scope *last_scope;
  uint32_t scope_count;
  graph_colocation *colocations;
  size_t colocation_count, colocation_capacity;
  graph_signatures signatures;
  graph_library library;
  struct graph_handle *handles; /* see graph/shapes/handles.c */
  intern_refs requests;         /* holds the device names that nodes ask for */
  arena memory;
  arena names; /* of nodes, ops and functions: apart, so that a report can keep them */
} graph;

/* A graph points into itself, so it is never copied by assignment. */
void graph_init(graph *self, opyard_registry *registry);
void graph_destroy(graph *self);

/* What a graph had at one moment. */
typedef struct graph_mark {
  size_t node_count, value_count, created_nodes, created_values, created_edges;
  size_t function_count, gradient_count, handle_count;
  const graph_signature *newest_signature;
  int producer_version;
  uint32_t request_count;
  arena memory, names;
} graph_mark;

graph_mark graph_mark_of(const graph *self);
/* Removes all that was added since the mark. Nothing older may have come to refer to it. */
void graph_roll_back(graph *self, const graph_mark *mark);

/* Adding nodes. Errors: TF_RESOURCE_EXHAUSTED, also past a limit. */

/* A node with outputs but no inputs, which is not yet among the graph's `nodes`. */
TF_Code graph_new_node(graph *self, const char *name, const graph_signature *signature,
                       graph_scope *scope, graph_node **out, TF_Status *status);
/* The same for an op and its attributes, in the outermost scope and without a name.
 * Also fails if they are wrong. */
TF_Code graph_new_op(graph *self, const char *op, const attr_set *attrs, graph_node **out,
                     TF_Status *status);
/* The same with the name, op and attributes of another node, and its placement. */
TF_Code graph_copy_node(graph *self, const graph_node *original, graph_node **out,
                        TF_Status *status);
/* Gives the node unset room for this many inputs and control inputs, in place of those it had. */
TF_Code graph_make_edges(graph *self, graph_node *node, size_t inputs, size_t controls,
                         TF_Status *status);
TF_Code graph_add_controls(graph *self, graph_node *node, graph_node *const *controls, size_t count,
                           TF_Status *status);
/* Makes it the last of the graph's `nodes`. */
TF_Code graph_append(graph *self, graph_node *node, TF_Status *status);
/* Appends an argument, whose value is `*out`. */
TF_Code graph_add_argument(graph *self, const char *name, TF_DataType dtype, graph_scope *scope,
                           graph_value **out, TF_Status *status);
/* NULL if memory ran out. */
graph_scope *graph_add_scope(graph *self, graph_instance *instance, graph_node *caller);

TF_Code node_list_add(node_list *list, graph_node *node, TF_Status *status);

/* Checks a node that has its inputs against its op, and notes any defect on it. */
TF_Code graph_check_node(graph *self, graph_node *node, TF_Status *status);
/* TF_INVALID_ARGUMENT unless `given` can be input `index` of a node with this signature. */
TF_Code graph_check_input(const graph_signature *signature, int index, const graph_value *given,
                          TF_Status *status);

/* Reading nodes */

static inline graph_node **graph_controls(const graph_node *node) {
  return (graph_node **)(void *)(node->inputs + node->input_count);
}

/* The node at the other end of input `edge` or, past the inputs, of a control input. */
static inline graph_node *graph_source(const graph_node *node, uint32_t edge) {
  return edge < node->input_count ? node->inputs[edge]->node
                                  : graph_controls(node)[edge - node->input_count];
}

static inline uint32_t graph_edge_count(const graph_node *node) {
  return node->input_count + node->control_count;
}

/* A node without a valid signature has one output, which stands for any that is asked for. */
static inline int graph_output_count(const graph_node *node) {
  return node->signature->outputs.count;
}

static inline int graph_value_index(const graph_value *value) {
  return (int)(value - value->node->outputs);
}

/* For arrays of `value_count` items. */
static inline uint32_t graph_value_id(const graph_value *value) {
  return value->node->first_value + (uint32_t)graph_value_index(value);
}

static inline TF_DataType graph_base_type(TF_DataType dtype) {
  return (TF_DataType)((unsigned)dtype % DTYPE_REF_OFFSET);
}

static inline const graph_defect *graph_defect_of(const graph_node *node) {
  return node->signature->defect ? node->signature->defect : node->defect;
}

static inline bool graph_is_stateful(const graph_node *node) {
  const op_def *def = node->signature->def;
  return def && ((def->flags & OP_STATEFUL) || (def->traits & OP_TOUCHES_FILES));
}

/* Whether the node does what opyard's own kernel for its op does, and so can be reasoned about. */
static inline bool graph_is_builtin(const graph_node *node) {
  const graph_signature *signature = node->signature;
  return signature->entry && !signature->def->origin &&
         !(node->where.kernel && node->where.kernel->origin);
}

/* Whether it is built in and has one of the op_traits. */
static inline bool graph_has_trait(const graph_node *node, unsigned traits) {
  return (node->signature->traits & traits) && graph_is_builtin(node);
}

static inline bool graph_is_op(const graph_node *node, const char *op) {
  return graph_is_builtin(node) && strcmp(node->signature->op, op) == 0;
}

/* The scope that has taken the place of a call, which then only marks where it was; or NULL. */
static inline graph_scope *graph_inlined(const graph_node *node) {
  graph_scope *callee = node->has_call ? node->call->returning : NULL;
  return callee && callee->body != callee ? callee : NULL;
}

/* Whether it is a call, a branch or a loop that no user's kernel has taken over. */
static inline bool graph_runs_function(const graph_node *node) {
  return node->signature->control && !(node->where.kernel && node->where.kernel->origin);
}

/* NULL for a node outside any function. */
static inline const char *graph_function_name(const graph_node *node) {
  return node->scope->instance ? node->scope->instance->signature.op : NULL;
}

/* Adds all of a node's attributes to `out`, those too that its signature leaves out. */
TF_Code graph_node_attrs(const graph_node *node, attr_set *out, TF_Status *status);

#endif
