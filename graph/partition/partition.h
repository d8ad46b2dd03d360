/* An opyard_partition is a copy of some nodes of a compiler's graph, in the form that users see. It
 * needs nothing of that graph, and shares its constants. It is counted, and does not change once
 * another thread can see it. */
#ifndef OPYARD_GRAPH_PARTITION_PARTITION_H
#define OPYARD_GRAPH_PARTITION_PARTITION_H

#include "graph/passes/compiler.h"
#include "opyard/partition.h"

/* The attribute of a node that a delegate has taken, which keeps it from being offered again. */
#define PARTITION_DELEGATE_ATTR "_delegate"

typedef struct partition_value {
  opyard_graph_value base;
  const char *port; /* as a FunctionDef names it among its maker's outputs: "z:0" */
} partition_value;

typedef struct partition_node {
  opyard_node base; /* `attrs` is NULL for one that only orders others, and that users do not see */
  bool must_run;    /* even if nothing reads its outputs */
  uint32_t control_count;
  const struct partition_node **controls;
} partition_node;

typedef struct partition {
  opyard_partition base;
  refcount refs;
  partition_node *nodes;
  uint32_t node_count;
  partition_value **values; /* by id */
  bool is_stateful;
  arena memory;
} partition;

static inline const partition *partition_of(const opyard_partition *base) {
  return (const partition *)base;
}

static inline shape partition_shape(const opyard_graph_value *value) {
  return (shape){value->rank, value->dims};
}

void partition_release(partition *self);

/* A copy in the partition's memory, whose `failed` tells if that ran out. NULL gives NULL. */
const char *partition_keep(partition *self, const char *string);

/* Makes the partitions of one graph, which must not change meanwhile. */
typedef struct partition_maker {
  const compiler *compiler;
  /* NULL, or by node: its outputs would be constants if variables were read. */
  const bool *follows_variables;
  const char **names; /* by node */
  /* What the last partition has made of each node and each value, by their ids. */
  struct made_node *nodes;
  struct made_value *values;
  uint32_t serial; /* of that partition */
  /* Its inputs and outputs in the graph. */
  graph_value **inputs, **outputs;
  arena memory;
} partition_maker;

/* Destroy `self` whatever the outcome. */
TF_Code partition_maker_init(partition_maker *self, const compiler *of);
void partition_maker_destroy(partition_maker *self);

/* A partition of sorted nodes on one device, as yet without a name. */
TF_Code partition_new(partition_maker *maker, graph_node *const *nodes, uint32_t count,
                      partition **out);

/* A partition without nodes, whose inputs are the graph's parameters and whose outputs are its
 * results. */
TF_Code partition_of_ends(partition_maker *maker, partition **out);

/* Names it by its delegate, as "llvm_3", or else as "partition_3". */
TF_Code partition_set_name(partition *self, size_t number, TF_Status *status);

/* names.c. Gives each node a name that no other has, in `memory`. NULL if that ran out. */
const char **partition_name_nodes(const compiler *of, arena *memory);
/* The value that a parameter stands for in the graph that was sliced, or NULL. */
const graph_value *partition_feed_of(const compiler *of, const graph_node *parameter);

/* function.c. Writes the FunctionDef. With `as_key` it is only fit to be compared: a large constant
 * is known by its address. */
TF_Code partition_write_function(const partition *self, const char *name, bool as_key, text *out,
                                 TF_Status *status);

/* Lists. A zeroed one is empty. */

struct opyard_partitions {
  partition **items;
  size_t count, capacity;
};

/* Takes a reference of its own. */
TF_Code partitions_add(opyard_partitions *list, partition *added, TF_Status *status);
void partitions_destroy(opyard_partitions *list);

#endif
