/* Placing a whole graph. This decides which nodes must share a device; the placer picks it. */
#ifndef OPYARD_GRAPH_PLACE_H
#define OPYARD_GRAPH_PLACE_H

#include "graph/flow.h"
#include "runtime/placement/placer.h"

/* What a node asked for and did not get. */
typedef enum graph_strain {
  STRAIN_NONE,
  /* Only soft placement allows these three. */
  STRAIN_NO_DEVICE, /* no device fits its request */
  STRAIN_NO_KERNEL, /* it has no kernel for the requested one */
  STRAIN_GROUP,     /* a node that it is tied to cannot go there, or asks for another device */
  STRAIN_SPLIT,     /* no device can run both it and a node that it is tied to */
} graph_strain;

typedef struct graph_copy {
  graph_edge tensor;
  node_id reader; /* the first */
  const device *from, *to;
} graph_copy;

typedef struct graph_placement {
  device *const *devices; /* borrowed */
  int device_count;
  /* By node. The device is NULL for one that does not run or can run nowhere, and the kernel also
   * for a call that has a function's name as its op. */
  placement *nodes;
  uint8_t *strains; /* by node, a graph_strain */
} graph_placement;

/* Puts every node that can run on a device, as soft placement would, and notes where that departs
 * from the graph's wishes. Devices of one type are next to each other, and a CPU is among them.
 * Destroy `out` whatever the outcome. */
TF_Code graph_place(const graph_flow *flow, device *const *devices, int device_count,
                    graph_placement *out, TF_Status *status);
void graph_placement_destroy(graph_placement *self);

/* The copies that such a placement needs, in an array to mem_free whatever the outcome. */
TF_Code graph_find_copies(const graph_flow *flow, const graph_placement *placed,
                          graph_copy **out_copies, size_t *out_count, TF_Status *status);

#endif
