/* TF_Graph is the public face of a graph: one that users build, import, query and change, from any
 * thread. It refuses a node with a defect, copies what it is given, and keeps what only its queries
 * need, such as names and the readers of each output. A TF_Operation is that part of a node.
 *
 * Unless noted, these functions need the graph's lock. */
#ifndef OPYARD_GRAPH_API_GRAPH_H
#define OPYARD_GRAPH_API_GRAPH_H

#include "core/lock.h"
#include "graph/function_def.h"
#include "graph/graph.h"
#include "graph/name_table.h"
#include "tensorflow/c/eager/c_api.h"

/* The index of both ends of a control edge. */
enum { API_CONTROL = -1 };

/* An edge, in the list of those that leave the same output. */
typedef struct api_edge {
  TF_Input to;
  struct api_edge *prev, *next;  /* as utlist links them */
  struct api_edge *next_control; /* the next control edge to the same operation */
} api_edge;

struct TF_Operation {
  TF_Graph *owner;
  graph_node *node;
  const char *device;
  /* Its attributes, if its signature leaves out more than a Const's value; else NULL. */
  attr_set *attrs;
  api_edge *inputs;
  api_edge **readers;           /* by output */
  api_edge *controls, *waiters; /* the control edges to it, and from it */
  uint32_t control_capacity;    /* of its node */
  UT_hash_handle hh;
};

struct TF_Graph {
  refcount refs;
  pthread_mutex_t lock;
  _Atomic uint64_t revision; /* changes whenever the graph does */
  graph graph;
  TF_Operation *by_name;   /* a table */
  graph_function *removed; /* a list; nodes may still have these functions' definitions */
  /* "a" and "a/b" for "a/b/c", of the first `prefixed_count` nodes. Only imports ask. */
  name_entry *prefixes;
  size_t prefixed_count;
  arena prefix_memory;
  int min_consumer_version;
  size_t called_node_count;   /* the nodes of functions that shapes have been inferred through */
  bool trusts_declared_calls; /* while a SavedModel is imported */
  bool may_have_evaluated;
  TF_Status kept_error;   /* the first failure of a change that has no status */
  TFE_Context *evaluator; /* for users' kernels; NULL until it is needed */
};

/* graph.c */

static inline void api_lock(const TF_Graph *self) { mutex_lock(&((TF_Graph *)self)->lock); }
static inline void api_unlock(const TF_Graph *self) { mutex_unlock(&((TF_Graph *)self)->lock); }

/* Every change goes between these two, which take and release the lock. If `code` is an error, what
 * was added in between is removed again. api_commit returns `code`. */
graph_mark api_begin(TF_Graph *self);
TF_Code api_commit(TF_Graph *self, const graph_mark *mark, TF_Code code);

/* A context on the graph's registry. Needs no lock. Errors: TF_FAILED_PRECONDITION for a target. */
TFE_Context *api_new_context(const TF_Graph *self, const TFE_ContextOptions *options,
                             TF_Status *status);

/* Reports and forgets the kept error, if there is one. */
TF_Code api_take_error(TF_Graph *self, TF_Status *status);

TF_Operation *api_find(const TF_Graph *self, proto_reader name);
/* A function of the graph, or else an op. Errors: TF_NOT_FOUND. */
TF_Code api_find_def(TF_Graph *self, const char *op, const op_def **out, TF_Status *status);

/* Enters an edge in the list of its source, which is `from` or its node, or takes it out. */
void api_link(api_edge *edge, const graph_node *source, int from);
void api_unlink(api_edge *edge, const graph_node *source, int from);

/* A copy in the graph's memory, followed by a NUL. The arena tells of a failure. */
proto_reader api_keep(TF_Graph *self, proto_reader bytes);

/* These need no lock. Errors: TF_INVALID_ARGUMENT, but TF_OUT_OF_RANGE for an index. */
TF_Code api_check_count(const char *what, int count, TF_Status *status);
/* Only that a caller's serialized message is there, and is of a size that protobuf allows. */
TF_Code api_check_message(const char *what, const void *bytes, size_t length, TF_Status *status);
TF_Code api_check_operation(const TF_Graph *self, const TF_Operation *operation, TF_Status *status);
TF_Code api_check_output(const TF_Graph *self, TF_Output output, TF_Status *status);

static inline graph_value *api_value_of(TF_Output output) {
  return &output.oper->node->outputs[output.index];
}
static inline TF_Output api_output_of(const graph_value *value) {
  return (TF_Output){value->node->operation, graph_value_index(value)};
}
/* With defaults. A Const's value is empty here. */
static inline const attr_set *api_attrs(const TF_Operation *operation) {
  return operation->attrs ? operation->attrs : &operation->node->signature->attrs;
}

/* Whether the attribute is that value. */
static inline bool api_is_constant_value(const TF_Operation *operation, proto_reader attr) {
  const graph_node *node = operation->node;
  return graph_has_trait(node, OP_IS_CONSTANT) && wire_spells(attr, "value") &&
         attr_set_lookup(&node->signature->attrs, "value")->kind == ATTR_TENSOR;
}

/* For qsort, on an array of strings. */
static inline int api_compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* operation.c */

/* What a node needs to become an operation. The bytes need last only for the call. */
typedef struct api_addition {
  proto_reader name, device;
  /* For an import: the node's "_class" as a NodeDef's field, in place of its own. */
  const text *colocation;
  /* NULL, or room for the weights of many nodes. One large block can have huge pages, which makes
   * copying into it several times faster. */
  storage *slab;
  size_t slab_used;
} api_addition;

/* Appends a node that has its inputs and has been checked, infers its shapes, and makes it an
 * operation. Fails with its defect, if it has one that an import refuses. */
TF_Code api_add(TF_Graph *self, graph_node *node, api_addition *addition, TF_Status *status);

/* Gives an operation the attributes of another NodeDef of its op. They must not change its inputs
 * or outputs. A Const keeps its weights unless `has_new_value`. */
TF_Code api_replace_attrs(TF_Operation *operation, proto_reader node_def, bool has_new_value,
                          TF_Status *status);

/* Whether they take and give the same types. Needs no lock. */
bool api_signatures_agree(const graph_signature *a, const graph_signature *b);

void api_destroy_operation(TF_Operation *operation);

/* shapes.c */

/* The shapes of a new node's outputs, through its function too if it is a call. */
TF_Code api_infer_shapes(TF_Graph *self, graph_node *node, TF_Status *status);
/* For when an operation has changed. */
void api_forget_values(TF_Graph *self);

/* function.c. No lock is needed. */

/* Takes over a valid FunctionDef, whatever the outcome. */
TF_Function *function_adopt(text *wire, TF_Status *status);

/* library.c */

/* Adds what a validated FunctionDefLibrary has. */
TF_Code library_import(TF_Graph *self, proto_reader library, TF_Status *status);
void library_export(const TF_Graph *self, text *out);

/* export.c. These write a message's fields, and need no lock. */

/* The AttrValue of a Const's value. */
void export_constant(text *out, const graph_node *constant);
/* An operation's attributes, as a NodeDef's. */
void export_attrs(text *out, const TF_Operation *operation);
/* All that follows a NodeDef's inputs. */
void export_node_tail(text *out, const TF_Operation *operation);
/* Gives the text's bytes to an empty buffer, or frees them. */
TF_Code export_finish(text *bytes, TF_Buffer *out, TF_Status *status);

#endif
