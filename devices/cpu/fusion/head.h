/* The head of a fused convolution is a float convolution or matrix product with constant weights,
 * and the nodes around it that only move its elements:
 *
 *     [Pad] [SpaceToBatchND] [ExpandDims]
 *     convolution
 *     [Squeeze] [BatchToSpaceND] [Squeeze] [Reshape]
 *
 * That is how TensorFlow writes a convolution that is dilated or has one dimension, and a dense
 * layer on more than two. A head runs as one convolution, with no copies. The paddings, crops and
 * shape are read in each run, since they depend on the size of the input. */
#ifndef OPYARD_DEVICES_CPU_FUSION_HEAD_H
#define OPYARD_DEVICES_CPU_FUSION_HEAD_H

#include "devices/cpu/fusion/fusion.h"
#include "devices/cpu/nn/window.h"

enum { HEAD_MAX_STAGES = 8 };

typedef enum stage_kind {
  STAGE_PAD,
  STAGE_TO_BATCH,
  STAGE_EXPAND,
  STAGE_CONVOLUTION,
  STAGE_TRANSPOSED,
  STAGE_PRODUCT,
  STAGE_BATCHED_PRODUCT,
  STAGE_SQUEEZE,
  STAGE_TO_SPACE,
  STAGE_RESHAPE,
} stage_kind;

typedef struct head_stage {
  stage_kind kind;
  const window_attrs *attrs; /* of a convolution */
  fused_input others[2];     /* its node's inputs, apart from the one that it moves or filters */
} head_stage;

typedef struct head {
  int stage_count;
  head_stage stages[HEAD_MAX_STAGES];
} head;

/* Takes the fused kernel's inputs, and `dims` from the shape of the head's input, which is not
 * empty, to that of its output. Sets all of `job` but its images and its output. False for what is
 * wrong, empty or unusual. */
bool head_measure(const head *self, TF_Tensor *const *inputs, shape_buffer *dims, window_job *job);

typedef struct found_head {
  int stage_count;
  graph_node *nodes[HEAD_MAX_STAGES]; /* from the last to the first */
  stage_kind kinds[HEAD_MAX_STAGES];
  const graph_node *center; /* the convolution or product */
  graph_value *source;
  int64_t columns; /* of the weights, as a matrix */
  bool is_depthwise;
  /* The rows of that matrix, if each output reads one pixel and the stages keep those; else 0. */
  int64_t pointwise_channels;
} found_head;

/* Whether the node can be a head's convolution or product. */
bool head_can_center_on(const graph_node *node);

/* Whether a head ends in `last`. */
bool find_head(graph_node *last, found_head *out);

/* For a fusion that has its nodes. */
TF_Code found_head_compile(const found_head *self, fusion *in, head *out);

#endif
