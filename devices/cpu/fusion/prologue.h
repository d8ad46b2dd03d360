/* A prologue makes the input of a product, or of a convolution by a window of one pixel, a block at
 * a time while that is needed. So that input is never in memory as a whole. It stands for one of:
 *
 *     [ConcatV2 of channels, nested or not] [scaling]     as in a DenseNet
 *     Mul by a factor for each image and channel          as after a squeeze and excitation */
#ifndef OPYARD_DEVICES_CPU_FUSION_PROLOGUE_H
#define OPYARD_DEVICES_CPU_FUSION_PROLOGUE_H

#include "attrs/rules.h"
#include "devices/cpu/fusion/fusion.h"
#include "devices/cpu/linalg/product.h"

enum { PROLOGUE_MAX_PIECES = 64 };

typedef struct prologue {
  int piece_count; /* 0 if there is no prologue */
  fused_input pieces[PROLOGUE_MAX_PIECES];
  int64_t channels;
  scaling scaling;
  bool has_factors; /* which take the place of its scales */
  fused_input factors;
} prologue;

/* Finds the one that gives `source`, which the fusion reads, if there is one that gains. */
void find_prologue(fusion *into, graph_value *source, int64_t channels, prologue *out);

/* The data of a matrix_source whose function is prologue_read. */
typedef struct prologue_job {
  const prologue *prologue;
  TF_Tensor *const *inputs; /* the fused kernel's */
} prologue_job;

/* Gives the shape of what it makes. False for inputs that are wrong, empty or unusual. */
bool prologue_measure(const prologue_job *job, shape_buffer *out);
void prologue_read(const void *data, int64_t member, matrix_block block, char *to,
                   int64_t row_bytes);

#endif
