/* Folding nodes into a scaling (devices/cpu/linalg/epilogue.h): any arithmetic with constants that
 * are the same for all rows, then the sum with one other tensor, and then bounds. */
#ifndef OPYARD_DEVICES_CPU_FUSION_SCALING_H
#define OPYARD_DEVICES_CPU_FUSION_SCALING_H

#include "devices/cpu/fusion/fusion.h"
#include "devices/cpu/linalg/epilogue.h"

/* Starts as `{into, columns}`, and then does nothing. */
typedef struct found_scaling {
  fusion *into;
  int64_t columns;
  scaling scaling; /* its arrays are the program's, and it has no residual */
  graph_value *residual;
} found_scaling;

/* Makes it do what the node does to `x` too. False, with no change, if it cannot. */
bool scaling_take(found_scaling *self, const graph_node *node, const graph_value *x);

/* Gives it arrays if it has none. False if memory ran out. */
bool scaling_begin(found_scaling *self);

#endif
