/* The head of a fused convolution is a float convolution or matrix product with constant weights,
 * and the nodes around it that only move its elements:
 *
 *     [SpaceToBatchND] [ExpandDims] convolution [Squeeze] [BatchToSpaceND] [Squeeze]
 *
 * That is how TensorFlow writes a convolution that is dilated or has one dimension. A head runs as
 * one convolution, with no copies. The paddings and crops are read in each run, since they depend
 * on the size of the input. */
#ifndef OPYARD_DEVICES_CPU_FUSION_HEAD_H
#define OPYARD_DEVICES_CPU_FUSION_HEAD_H

#include "devices/cpu/nn/window.h"
#include "graph/passes/compiler.h"

enum { HEAD_MAX_STAGES = 6, HEAD_MAX_INPUTS = 7 };

typedef enum stage_kind {
  STAGE_TO_BATCH,
  STAGE_EXPAND,
  STAGE_CONVOLUTION,
  STAGE_TRANSPOSED,
  STAGE_PRODUCT,
  STAGE_BATCHED_PRODUCT,
  STAGE_SQUEEZE,
  STAGE_TO_SPACE,
} stage_kind;

/* Its inputs are those of the first stage, and all but the first of each later one. */
typedef struct head {
  int stage_count, input_count;
  struct {
    stage_kind kind;
    const plan *plan;
  } stages[HEAD_MAX_STAGES];
} head;

/* Sets all of `job` but its output, and the shape of that. False for what is wrong, empty or
 * unusual, which head_run_apart deals with. */
bool head_measure(const head *self, TF_Tensor *const *inputs, window_job *job, shape_buffer *dims);

/* Sets `output` by running each stage's own kernel. */
void head_run_apart(const head *self, TF_OpKernelContext *context, TF_Tensor *output);

/* A head, and the nodes that it stands for. */
typedef struct found_head {
  head head;
  graph_node *nodes[HEAD_MAX_STAGES];
  graph_value *inputs[HEAD_MAX_INPUTS];
} found_head;

/* Whether the node can be a head's convolution or product. */
bool head_can_center_on(const graph_node *node);

/* Whether a head ends in `last`. Its stages have no plans yet. */
bool find_head(graph_node *last, found_head *out);

#endif
