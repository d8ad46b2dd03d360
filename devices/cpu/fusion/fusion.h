/* A fusion is a set of nodes on the host that become one kernel, with one output of floats.
 *
 * Shapes are seldom known until a run, so such a kernel checks them each time. If they are wrong,
 * empty or unusual, it runs the nodes' own kernels instead. That gives their results and errors,
 * and leaves the fused code only the common case. */
#ifndef OPYARD_DEVICES_CPU_FUSION_FUSION_H
#define OPYARD_DEVICES_CPU_FUSION_FUSION_H

#include "graph/passes/compiler.h"

enum { FUSION_MAX_NODES = 96, FUSION_MAX_INPUTS = 255 };

/* The number of one of a fused kernel's inputs. */
typedef uint8_t fused_input;

/* In a run */

typedef struct fused_part {
  const plan *plan;
  /* Each is one of the kernel's inputs or, counting on after those, an earlier part's output. */
  const uint16_t *operands;
  int last_reader; /* a part */
} fused_part;

/* The start of every fused kernel's state. The last part gives the output. */
typedef struct fused_kernel {
  int part_count;
  const fused_part *parts;
} fused_kernel;

/* Sets output 0 by running each part's own kernel. */
void fused_run_apart(const fused_kernel *self, TF_OpKernelContext *context);

/* In a pass */

/* It is large: start it with fusion_init. Lowering `node_count` drops the latest nodes. */
typedef struct fusion {
  compiler *from;
  device *device;
  int node_count, input_count;
  graph_node *nodes[FUSION_MAX_NODES];
  graph_value *inputs[FUSION_MAX_INPUTS];
} fusion;

/* For a fusion that will end in `last`, which is still to be added. */
static inline void fusion_init(fusion *self, compiler *from, const graph_node *last) {
  self->from = from;
  self->device = last->where.device;
  self->node_count = self->input_count = 0;
}

/* Whether the node is one of opyard's own on the host, with one output of floats. */
bool fusion_can_end_in(const graph_node *node);

bool fusion_has(const fusion *self, const graph_node *node);
/* False if it is on another device, or there is no room. A node may be added twice. */
bool fusion_add(fusion *self, graph_node *node);

/* Whether nothing but the fusion's nodes needs the value, so that its maker could join them. */
bool fusion_owns(const fusion *self, const graph_value *value);
/* Whether that holds for the outputs of all its nodes from the `first` on, except `result`. */
bool fusion_owns_all(const fusion *self, int first, const graph_value *result);

/* For a value that the fusion's nodes read, and none of them makes. */
fused_input fusion_input(fusion *self, graph_value *value);

/* Zeroed memory that lasts as long as the program. After a failure, fusion_replace fails. */
void *fusion_alloc(fusion *self, size_t count, size_t size);

/* Gives the last of the nodes the kernel, and removes those that are then unread. The state is a
 * copy of the `size` bytes at `state`. */
TF_Code fusion_replace(fusion *self, void (*compute)(void *, TF_OpKernelContext *),
                       const fused_kernel *state, size_t size);

/* Reading nodes */

/* Whether one input of one node is all that needs the value. */
static inline bool has_one_reader(const graph_value *value) {
  return value->readers == 1 && !value->node->is_awaited;
}

/* The row of an elementwise op on floats that cannot fail, if fusion_can_end_in the node; else
 * NULL. The state of its plan is an elementwise_kernel. */
const struct elementwise_op *elementwise_op_of(const graph_node *node);
/* Whether the node has no "data_format", or one with the channels last. */
bool has_channels_last(const graph_node *node);
/* Whether it has this attribute, and that is true. */
bool has_flag(const graph_node *node, const char *attr);
/* Whether the value is a constant of one integer, which names the last axis of `of`. */
bool is_last_axis(const graph_value *axis, shape of);

#endif
