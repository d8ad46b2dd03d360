/* An item is a compiler's graph as a plug-in's optimizer sees it: a GraphDef of placed nodes, and
 * the names that must stay. It remembers what each of those nodes stands for, so that the
 * optimizer's answer can take the graph's place.
 *
 * Not all of a program has a NodeDef. A feed is shown as a Placeholder, and so are weights past a
 * budget, since a GraphDef must stay under 2 GB. A step of TensorFlow 1's branches and loops is
 * shown as a call of a function without a body, and must come back unchanged. */
#ifndef OPYARD_GRAPH_GRAPPLER_ITEM_H
#define OPYARD_GRAPH_GRAPPLER_ITEM_H

#include "graph/passes/compiler.h"
#include "tensorflow/c/experimental/grappler/grappler.h"

/* The bytes of constants that an item shows. Tests lower it. */
extern size_t item_weights_budget;

/* Constants up to this many bytes are always shown. Larger ones count as weights. */
enum { ITEM_SMALL_CONSTANT = 4096 };

typedef enum shown_kind {
  SHOWN_OP,          /* a node, as itself */
  SHOWN_OPAQUE,      /* a node, as a call */
  SHOWN_PLACEHOLDER, /* a value that is given whatever the optimizer makes of its node */
  SHOWN_CONSTANT,    /* a value, as a Const or the VarHandleOp that gave it */
  SHOWN_BARRIER,     /* a NoOp that waits for a node's control inputs */
  SHOWN_FETCH,       /* an Identity that gives a value the name by which it is fetched */
  SHOWN_RETVAL,
} shown_kind;

/* A node of the GraphDef. */
typedef struct shown_node {
  const char *name;
  shown_kind kind;
  graph_node *node;
  graph_value *value;  /* NULL for an op, a call or a barrier */
  uint32_t result;     /* the number of a _Retval */
  proto_reader wire;   /* its NodeDef */
  proto_reader tensor; /* the TensorProto of a Const */
  struct shown_node *next_weights;
  bool is_fed, is_preserved, has_followers;
  UT_hash_handle hh;
} shown_node;

typedef struct shown_output {
  shown_node *node;
  int index;
} shown_output;

typedef struct name_list {
  const char **items;
  size_t count, capacity;
} name_list;

struct TF_GrapplerItem {
  compiler *compiler;
  text graph_def;
  shown_node *nodes;     /* a table, by name */
  shown_node *weights;   /* a list of the large Const nodes */
  shown_output *results; /* where the program's are */
  name_list fetched, preserved;
  /* By graph_value_id: it may be dead or a reference, and so only an opaque node may read it. */
  bool *is_private;
  arena memory; /* its `failed` stands for any lack of memory */
};

/* show.c. Destroy `self` whatever the outcome. */
TF_Code item_init(TF_GrapplerItem *self, compiler *of);
void item_destroy(TF_GrapplerItem *self);

static inline shown_node *item_find(const TF_GrapplerItem *self, proto_reader name) {
  shown_node *found;
  HASH_FIND(hh, self->nodes, name.at, wire_length(name), found);
  return found;
}

/* write.c. Sets `graph_def`, once every node has its name. The arrays are by graph_value_id, and
 * by a node's id for what to wait for in its place, which may be NULL. */
TF_Code item_write(TF_GrapplerItem *self, const shown_output *outputs, shown_node *const *awaited);

/* adopt.c. Makes an optimizer's GraphDef the compiler's graph, and counts its nodes. The item is of
 * no more use then. If the GraphDef cannot run, the graph is as it was and `why` has the reason.
 * Errors: TF_RESOURCE_EXHAUSTED. */
TF_Code item_adopt(TF_GrapplerItem *self, proto_reader graph_def, size_t *out_count,
                   TF_Status *why);

#endif
