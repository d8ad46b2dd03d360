/* A fused convolution is a convolution or a product, and the nodes around it, as one kernel:
 *
 *     [prologue] head [scaling] [gate] [chain]
 *
 * The last three are its epilogue (devices/cpu/linalg/epilogue.h). */
#ifndef OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H
#define OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H

#include "devices/cpu/fusion/chain.h"
#include "devices/cpu/fusion/head.h"
#include "devices/cpu/fusion/prologue.h"

typedef struct fused_convolution {
  fused_kernel base;
  prologue prologue;
  fused_input source; /* if it has no prologue */
  head head;
  int64_t columns;
  bool is_depthwise, is_pointwise;
  bool tries_winograd;
  scaling scaling;
  bool has_residual, has_gate;
  fused_input residual;
  gate gate;
  chain tail;
} fused_convolution;

/* NULL unless the node has become one. */
const fused_convolution *fused_convolution_of(const graph_node *node);

/* As head_measure, and also sets the epilogue's scaling and gate. */
bool fused_convolution_measure(const fused_convolution *self, TF_Tensor *const *inputs,
                               shape_buffer *dims, window_job *job, epilogue *after);

/* Of a measured run, as threads.h counts it. */
int64_t fused_convolution_work(const fused_convolution *self, const window_job *job);

#endif
