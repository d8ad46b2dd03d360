/* A guard is the condition under which a node of a TensorFlow 1 graph is live, in one round of its
 * frame. See graph/v1/structure.h.
 *
 * Nodes that have the same guard are always live together. The reverse need not hold: a condition
 * that is not recognized as an earlier one gets a guard of its own, which only costs speed. */
#ifndef OPYARD_GRAPH_V1_GUARD_H
#define OPYARD_GRAPH_V1_GUARD_H

#include "graph/graph.h"

typedef struct v1_guard v1_guard;

struct v1_guard {
  struct v1_frame *frame;
  v1_guard *parent; /* one that it implies; NULL for the frame's `always` */
  uint32_t depth;   /* how many parents it has */
  /* It is one of three things: a branch of a fork, both `parent` and `other`, or that a value is
   * live. */
  struct v1_fork *fork;
  v1_guard *other;
  const graph_value *witness;

  v1_guard *next_conjunction;
  size_t first_use; /* of a conjunction: the place in the order from which nodes may have it */
  /* For graph/v1/structure.c: its nodes that are ready, and the last Merge that has counted it. */
  graph_node *first_ready, *last_ready;
  v1_guard *next_ready;
  bool is_queued;
  const graph_node *counted_by;
  graph_value *token; /* for graph/v1/raise.c: a value that is live just when the guard holds */
};

/* The Switches that test one predicate under one guard. */
typedef struct v1_fork {
  int count;
  v1_guard branches[];
} v1_fork;

/* Nodes that v1_next_in_list leads through. */
typedef struct v1_list {
  graph_node *first;
  size_t count;
} v1_list;

typedef struct v1_frame {
  v1_guard always;
  v1_guard *entry; /* under which the loop runs, in the frame around it; NULL for the outermost */
  const char *name;
  uint32_t depth;
  size_t enter_count;
  size_t first, end; /* its nodes in the order, with those of the loops within */
  v1_guard *first_conjunction, *last_conjunction; /* in the order of their making */
  v1_list exits, merges; /* the second has those that a NextIteration leads to */
  /* For graph/v1/structure.c. */
  v1_list ready_enters;
  v1_guard *first_ready, *last_ready;
} v1_frame;

/* Makes and shares guards. Starts zeroed, but for `memory`, whose `failed` stands for any lack of
 * it. The functions then give some guard of the right frame. */
typedef struct v1_guards {
  arena *memory;
  struct guard_entry *table;
} v1_guards;

/* The guard that holds when both do. They are of one frame. `place` becomes its `first_use`. */
v1_guard *v1_both(v1_guards *self, v1_guard *a, v1_guard *b, size_t place);
/* Branch `index` of the `count` that a predicate chooses among. */
v1_guard *v1_branch(v1_guards *self, v1_guard *parent, const graph_value *predicate, int count,
                    int index);
v1_guard *v1_witnessed(v1_guards *self, v1_frame *frame, const graph_value *witness);
void v1_guards_destroy(v1_guards *self);

#endif
