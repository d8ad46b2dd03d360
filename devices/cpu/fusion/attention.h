/* Attention as one kernel:
 *
 *     product of queries and keys -> edits -> Softmax -> edits -> product with the values
 *
 * An edit is any elementwise op on the scores, such as a scale or a mask. A block of one head's
 * scores goes through all of that while it is in the cache, so the whole of them is never in
 * memory. The Transposes around the products become strides. */
#ifndef OPYARD_DEVICES_CPU_FUSION_ATTENTION_H
#define OPYARD_DEVICES_CPU_FUSION_ATTENTION_H

#include "devices/cpu/elementwise.h"
#include "devices/cpu/fusion/fusion.h"

enum { ATTENTION_MAX_RANK = 4, ATTENTION_MAX_EDITS = 8, ATTENTION_SCORES = -1 };

/* A tensor as a batch of matrices: which of its dimensions are the batch's, then which has the
 * rows, and which the columns. */
typedef struct matrix_axes {
  int of[ATTENTION_MAX_RANK];
} matrix_axes;

/* As they are multiplied, so the keys are the columns of their matrices. */
enum { ATTENTION_QUERIES, ATTENTION_KEYS, ATTENTION_VALUES, ATTENTION_RESULT };

typedef struct attention_edit {
  const elementwise_kernel *kernel;
  int operands[BROADCAST_MAX_OPERANDS]; /* each is a fused_input, or ATTENTION_SCORES */
} attention_edit;

typedef struct fused_attention {
  fused_kernel base;
  int rank; /* of all four tensors and of the scores */
  fused_input inputs[ATTENTION_RESULT];
  matrix_axes axes[ATTENTION_RESULT + 1]; /* the result's columns are its last dimension */
  int edit_count, edits_before_softmax;
  attention_edit edits[ATTENTION_MAX_EDITS];
} fused_attention;

void attention_compute(void *state, TF_OpKernelContext *context);

#endif
