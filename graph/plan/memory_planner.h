/* The memory planner gives each intermediate tensor of a program a place in one buffer.
 *
 * Two tensors may share bytes if the last reader of one runs before the writer of the other. So the
 * planner is told of each tensor's birth and death in the order of the steps. It gives a new one
 * the smallest gap that fits, and else makes the buffer longer. */
#ifndef OPYARD_GRAPH_PLAN_MEMORY_PLANNER_H
#define OPYARD_GRAPH_PLAN_MEMORY_PLANNER_H

#include <stdbool.h>
#include <stddef.h>

/* With more gaps than this the smallest is forgotten, so that planning takes linear time. */
enum { MEMORY_PLANNER_GAPS = 256 };

/* Starts zeroed, but for the alignment. */
typedef struct memory_planner {
  size_t alignment;
  size_t size;     /* of the buffer */
  bool overflowed; /* that is more than an address can span */
  int gap_count;
  struct memory_gap {
    size_t start, end;
  } gaps[MEMORY_PLANNER_GAPS + 1]; /* in order, and never side by side */
} memory_planner;

/* The first gives the offset, and the second takes it back. No size is 0. */
size_t memory_planner_take(memory_planner *self, size_t size);
void memory_planner_give(memory_planner *self, size_t offset, size_t size);

#endif
