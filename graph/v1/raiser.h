/* What the files behind graph/v1/raise.h share. The *flat* graph is a run's slice, in which Switch,
 * Merge and their kin are still nodes. */
#ifndef OPYARD_GRAPH_V1_RAISER_H
#define OPYARD_GRAPH_V1_RAISER_H

#include "graph/passes/compiler.h"
#include "graph/v1/structure.h"

typedef struct value_list {
  graph_value **items;
  uint32_t count;
} value_list;

/* A program to be made of the nodes from `first` to `end` in the order. */
typedef struct part {
  size_t first, end;
  v1_frame *frame; /* NULL for the nodes of one guard */
  call_site *site; /* that enters it; NULL for the whole */
  /* The values of the flat graph that it is given and gives. A parameter is NULL if it is a token.
   * A loop's start with its Merges, and its results are only its Exits. */
  value_list parameters, results;
  struct part *next;
} part;

/* What a value or a node of the flat graph has become in one part. */
typedef struct counterpart {
  const part *owner;
  union {
    graph_value *value;
    graph_node *node;
  };
} counterpart;

typedef struct raiser {
  compiler *flat, *into;
  v1_structure structure;
  part *current, *last;
  counterpart *values, *nodes;
  size_t *places;         /* by id: in the order */
  size_t *read_until;     /* by graph_value_id: one past the place of its last reader, or 0 */
  const part **passed_to; /* by graph_value_id: the last part that has it as a parameter */
  node_list controls;     /* of the node that is being made */
  bool parts_write_resources, parts_may_block;
  TF_Status *status;
} raiser;

static inline v1_guard *raiser_guard_of(const raiser *self, const graph_node *node) {
  return self->structure.node_guards[node->id];
}

static inline void raiser_set_value(raiser *self, const graph_value *original, graph_value *made) {
  self->values[graph_value_id(original)] = (counterpart){self->current, .value = made};
}

static inline TF_Code raiser_new_values(raiser *self, size_t capacity, value_list *out) {
  *out = (value_list){arena_alloc(&self->structure.memory, capacity * sizeof(void *)), 0};
  return out->items ? TF_OK : status_no_memory(self->status);
}

/* steps.c. These add to the current part. */

/* Its nodes, once it has its parameters. The parts that they enter go to the end of the list. */
TF_Code raiser_add_nodes(raiser *self);
/* What a value has become. */
TF_Code raiser_find_value(raiser *self, const graph_value *original, graph_value **out);
/* The same for a reader that must see a dead value unless `guard` holds. */
TF_Code raiser_find_guarded(raiser *self, const graph_value *original, const v1_guard *guard,
                            graph_value **out);
/* The same for a result of the whole, which fails the run if it is dead. */
TF_Code raiser_find_fetch(raiser *self, const graph_value *fetch, graph_value **out);

#endif
