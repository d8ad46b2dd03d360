/* Placing a whole graph. This decides which nodes must share a device; the placer picks it. */
#ifndef OPYARD_GRAPH_PLACE_PLACE_H
#define OPYARD_GRAPH_PLACE_PLACE_H

#include "graph/place/flow.h"

/* What a node asked for and did not get. */
typedef enum graph_conflict {
  CONFLICT_NONE,
  /* Only soft placement allows these three. */
  CONFLICT_NO_DEVICE, /* no device fits its request */
  CONFLICT_NO_KERNEL, /* it has no kernel for the requested one */
  CONFLICT_GROUP,     /* a node that it is tied to cannot go there, or asks for another device */
  CONFLICT_SPLIT,     /* no device can run both it and a node that it is tied to */
} graph_conflict;

/* Sets each node's `where` and `conflict`, and each value's device, as soft placement would. A call
 * by a function's name gets a device but no kernel. In `machine`, the devices of one type are next
 * to each other, and a CPU is among them. */
TF_Code graph_place(graph *self, const graph_flow *flow, const placer_options *machine,
                    TF_Status *status);

/* For a caller that wants to know what decides a node's device, besides its kernels and request.
 * Nodes are given by their ids. */
typedef struct graph_ties {
  uint32_t *groups; /* gets, by node, the first of those that must share its device */
  /* Optional. Hears of each node that goes where another is if it can, to save a copy. */
  void (*note_follower)(struct graph_ties *self, uint32_t follower, uint32_t followed);
} graph_ties;

/* graph_place for such a caller. `ties` may be NULL. */
TF_Code graph_place_with_ties(graph *self, const graph_flow *flow, const placer_options *machine,
                              graph_ties *ties, TF_Status *status);
/* The same, after forgetting where the nodes are. */
TF_Code graph_place_again(graph *self, const graph_flow *flow, const placer_options *machine,
                          graph_ties *ties, TF_Status *status);

/* Puts one node on a device, with its outputs. */
void graph_place_node(graph_node *node, placement where);

/* What a placed node asks for, itself or through the call that it is a part of. */
static inline const device_name *graph_request_of(const graph_node *node) {
  return device_name_is_open(node->request) ? node->scope->request : node->request;
}

#endif
