/* A signature is an op with its attributes, and the inputs and outputs that follow from those.
 * Nodes that agree in both share one, so that decoding, validating and matching happen once for
 * all of them. It never changes.
 *
 * What differs from node to node and selects no kernel is left out: tensors are empty here, long
 * strings are cut short, and "_class" and "_output_shapes" are missing. So making a signature never
 * touches a model's weights. */
#ifndef OPYARD_GRAPH_SIGNATURE_H
#define OPYARD_GRAPH_SIGNATURE_H

#include "graph/control.h"
#include "proto/wire.h"
#include "registry/registry.h"

struct graph;
struct graph_signature;

typedef enum defect_kind {
  /* An import into a TF_Graph refuses these three. */
  DEFECT_UNKNOWN_OP,
  DEFECT_INVALID,
  DEFECT_NO_INPUTS, /* it needs some, and lists none */
  DEFECT_FAILS_TO_RUN,
} defect_kind;

/* Why a node can run on no device. A graph keeps such nodes, so that a check can list them all. */
typedef struct graph_defect {
  defect_kind kind;
  TF_Code code;
  const char *problem; /* NULL for an unknown op */
} graph_defect;

/* Makes a defect of a failed status, which it destroys. Only TF_RESOURCE_EXHAUSTED is passed on as
 * an error instead. */
TF_Code graph_new_defect(struct graph *owner, defect_kind kind, TF_Status *failure,
                         const graph_defect **out, TF_Status *status);

/* The reverse, for a defect of this signature or of one of its nodes. */
TF_Code graph_report_defect(const struct graph *owner, const struct graph_signature *signature,
                            const graph_defect *defect, TF_Status *status);

/* An op's inputs or its outputs, in which an argument can stand for a list of tensors. */
typedef struct graph_side {
  const op_arg *args;
  struct graph_range {
    int end;                 /* one past the argument's last tensor */
    TF_DataType dtype;       /* of them all, unless they have `types` */
    const attr_value *types; /* may be NULL */
  } * ranges;
  int arg_count;
  int count; /* of tensors */
} graph_side;

/* One tensor of a side. Zero if there is no such tensor. */
typedef struct graph_slot {
  const op_arg *arg;
  TF_DataType dtype; /* may be a reference */
} graph_slot;

graph_slot graph_side_slot(const graph_side *side, int64_t index);

static inline int graph_side_start(const graph_side *side, int arg) {
  return arg ? side->ranges[arg - 1].end : 0;
}

typedef enum graph_role {
  GRAPH_OP,
  /* The graph adds these itself. They have no op, and need no kernel. */
  GRAPH_ARGUMENT, /* gives a function's argument, or a fed tensor */
  GRAPH_BARRIER,  /* only waits for its inputs and control inputs */
  /* These are the steps that graph/v1/raise.h makes. See step_kind. */
  GRAPH_SWITCH,
  GRAPH_MERGE,
  GRAPH_FETCH,
  GRAPH_PART,
} graph_role;

typedef struct graph_signature {
  graph_role role;
  uint32_t index; /* counts from 0 */
  const char *op;
  const op_def *def;          /* NULL if the op is unknown */
  const op_entry *entry;      /* NULL also if the op is the name of a function */
  const control_op *control;  /* for a call, a branch or a loop; else NULL */
  const graph_defect *defect; /* if it is set, the sides say nothing */
  unsigned traits;            /* those of the built-in op of this name */
  v1_kind v1;
  bool has_references;   /* among its inputs or outputs */
  bool is_abridged;      /* `attrs` have an empty tensor, or a string that is cut short */
  size_t function_count; /* in its attributes */
  graph_side inputs, outputs;
  attr_set attrs; /* with defaults, sorted by name */
  struct graph_signature *older;
  UT_hash_handle hh;
} graph_signature;

extern const graph_signature graph_argument_signature, graph_barrier_signature;

typedef struct graph_signatures {
  graph_signature *table;  /* those that new nodes can share */
  graph_signature *newest; /* all that the graph owns */
  uint32_t count;          /* with those of a graph that it has copied nodes from */
  text key;
} graph_signatures;

/* The fields of a NodeDef that a graph needs at once. */
typedef struct node_fields {
  proto_reader name, device;
  bool has_colocation, has_declared_shapes;
} node_fields;

/* The signature of a validated NodeDef. `bindings`, which may be NULL, are the values of its
 * placeholders. An unknown op or a wrong attribute is no error, but the signature's defect.
 * Errors: TF_INVALID_ARGUMENT if it has no op, or an attribute is malformed. */
TF_Code graph_signature_of(struct graph *owner, proto_reader node, const attr_set *bindings,
                           const graph_signature **out, node_fields *out_fields, TF_Status *status);

/* Writes the NodeDef of an op and its attributes. */
TF_Code graph_write_node_def(text *out, const char *op, const attr_set *attrs, TF_Status *status);
/* Adds a NodeDef's attributes to `out`. */
TF_Code graph_decode_attrs(proto_reader node, const attr_set *bindings, attr_set *out,
                           TF_Status *status);
/* Whether a signature leaves out some of this entry of a NodeDef's attributes. */
bool graph_attr_is_left_out(proto_reader entry);

/* How many functions an attribute names, which lie side by side. One that the op does not declare
 * is only a note, and names none. */
size_t graph_functions_in(const graph_signature *of, const attr_entry *entry,
                          const attr_value **out_first);

/* Fills in the sides of a signature that has its `def` and `attrs`. */
TF_Code graph_resolve_sides(graph_signature *self, arena *memory, TF_Status *status);

/* Makes later nodes get new signatures, for when a name may have come to mean something else. */
void graph_signatures_forget(graph_signatures *self);
/* Destroys those after `newest_kept`, which may be NULL. */
void graph_signatures_truncate(graph_signatures *self, const graph_signature *newest_kept);

#endif
