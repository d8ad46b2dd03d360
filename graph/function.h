/* A graph's library: the functions that its nodes can name. They stay serialized, and their nodes
 * are imported when a call needs them. */
#ifndef OPYARD_GRAPH_FUNCTION_H
#define OPYARD_GRAPH_FUNCTION_H

#include "graph/name_table.h"
#include "graph/signature.h"

typedef struct graph_function {
  proto_reader wire; /* a validated FunctionDef */
  op_def *def;       /* NULL until graph_find_function has found it */
  bool has_instance, was_inlined, is_being_inlined;
  UT_hash_handle hh;
} graph_function;

/* A function with values for its attributes. */
typedef struct graph_instance {
  struct instance_key {
    graph_function *function;
    uint64_t hash; /* of the attributes, or the next free number */
  } key;
  graph_signature signature; /* its `op` is the function's name */
  uint32_t index;            /* counts from 0 */
  uint32_t node_count;       /* once it has been imported */
  struct graph_scope *body;  /* the one copy for the nodes that it is not inlined into, or NULL */
  UT_hash_handle hh;
} graph_instance;

/* Where to look for a function that a graph does not have. `find` gives a validated FunctionDef
 * that outlives the graph, or no bytes. It fails only for lack of memory. */
typedef struct function_source {
  TF_Code (*find)(void *owner, const char *name, proto_reader *out, TF_Status *status);
  void *owner;
} function_source;

typedef struct graph_library {
  graph_function *functions; /* a table, in the order of insertion */
  graph_instance *instances; /* a table */
  name_entry *gradients;     /* from a function's name to its gradient's */
  function_source fallback;  /* may be zero */
  size_t repeated_bytes;     /* of functions with more than one instance */
} graph_library;

/* Borrows `wire`. An equal function of that name may be there already.
 * Errors: TF_INVALID_ARGUMENT if a different one is, or if the name is empty or an op's. */
TF_Code graph_add_function(struct graph *owner, proto_reader wire, TF_Status *status);
/* Copies the names. Errors: TF_INVALID_ARGUMENT if the function has another gradient. */
TF_Code graph_add_gradient(struct graph *owner, proto_reader function, proto_reader gradient,
                           TF_Status *status);
/* Those of a validated FunctionDefLibrary. */
TF_Code graph_add_gradients_of(struct graph *owner, proto_reader library, TF_Status *status);
/* The functions and gradients of a validated GraphDef. */
TF_Code graph_add_functions_of(struct graph *owner, proto_reader graph_def, TF_Status *status);

/* Without the fallback, and perhaps without its `def`. NULL if there is none. */
graph_function *graph_own_function(const struct graph *owner, proto_reader name);
/* Gives NULL, which is no error, if there is none. */
TF_Code graph_find_function(struct graph *owner, const char *name, graph_function **out,
                            TF_Status *status);

/* The instance for those of `attrs`, which may be NULL, that the function declares.
 * Errors: TF_INVALID_ARGUMENT or TF_NOT_FOUND for wrong attributes; TF_RESOURCE_EXHAUSTED. */
TF_Code graph_instantiate(struct graph *owner, graph_function *function, const attr_set *attrs,
                          graph_instance **out, TF_Status *status);

/* Removes all instances, and all but the first so many functions and gradients. */
void graph_library_truncate(graph_library *self, size_t functions, size_t gradients);

/* Adds `attrs` to `out`, with placeholders replaced by their values in `bindings`. */
TF_Code function_substitute(const attr_set *attrs, const attr_set *bindings, attr_set *out,
                            TF_Status *status);

#endif
