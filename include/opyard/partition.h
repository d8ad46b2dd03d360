/* A partition is a part of a graph that can run as one step: no path leaves it and comes back.
 *
 * A delegate is given partitions to compile (<opyard/delegate.h>), and a report lists those of each
 * device. Here they are plain records, which never change, so threads may share them. Never
 * allocate one, or step from one to the next. <opyard/opyard.h> states the conventions. */
#ifndef OPYARD_PARTITION_H
#define OPYARD_PARTITION_H

#include "opyard/opyard.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct opyard_node opyard_node;

/* A tensor that a node reads or makes. */
typedef struct opyard_graph_value {
  size_t struct_size;
  /* "node:1". A node of a function that was inlined has its callers in front, as in "call/node:1".
   * One tensor has the same name in all the partitions of a graph, and no other has it. */
  const char *name;
  const opyard_node *maker; /* NULL for an input of the partition, and for a constant */
  /* Counts from 0 within the partition, for your own tables. The inputs come first, in order. */
  int id;
  int output; /* its first index among the partition's outputs, or -1 */
  TF_DataType dtype;
  int rank; /* -1 if it is unknown, as a dimension may be */
  const int64_t *dims;
  /* Whether it is the same in every run: a Const, a variable that a session only reads, or what
   * follows from those and from known shapes. */
  bool is_constant;
  /* That value, in host memory. Do not write to it. A report reads no variables, so there it is
   * NULL for what depends on one, and such a value is an input. */
  const TF_Tensor *constant;
} opyard_graph_value;

struct opyard_node {
  size_t struct_size;
  const char *name;
  const char *op;
  const TF_AttrBuilder *attrs; /* with defaults, for opyard_attr_builder_get_int and its like */
  const opyard_graph_value *const *inputs;
  const opyard_graph_value *const *outputs;
  int num_inputs, num_outputs;
};

typedef struct opyard_partition {
  size_t struct_size;
  const char *name;     /* of its function, and of its kernel in a trace */
  const char *device;   /* the full name */
  const char *delegate; /* the name of the one that takes it, or NULL */
  const char *failure;  /* why that could not compile it; NULL if it could, or was not asked to */
  const char *function; /* that it is a part of, if that is compiled by itself; else NULL */
  /* Each comes after the nodes that it reads or must wait for. */
  const opyard_node *const *nodes;
  /* The values that it reads, but for those that have a `constant`, and those of its own that are
   * read elsewhere. */
  const opyard_graph_value *const *inputs;
  const opyard_graph_value *const *outputs;
  int num_nodes, num_inputs, num_outputs;
  int num_values; /* every `id` is below this */
} opyard_partition;

/* The partition as a function, for the caller to delete. Its arguments are the inputs and its
 * results the outputs, and it has a Const for each constant. No delegate is offered the nodes of a
 * delegate's partition again, so a delegate can run this function itself.
 * `name` is NULL for the partition's own. Errors: TF_INVALID_ARGUMENT if it has 2 GB or more. */
TF_CAPI_EXPORT TF_Function *opyard_partition_to_function(const opyard_partition *partition,
                                                         const char *name, TF_Status *status);

/* A list of partitions. It keeps them, and their constants, for as long as it lasts. */
typedef struct opyard_partitions opyard_partitions;

/* From index 0; NULL after the last. */
TF_CAPI_EXPORT const opyard_partition *opyard_partitions_at(const opyard_partitions *list,
                                                            size_t index);
TF_CAPI_EXPORT void opyard_partitions_delete(opyard_partitions *list);

#ifdef __cplusplus
}
#endif

#endif
