/* Turning a stream's words into numbers, with the very results that TensorFlow has. */
#ifndef OPYARD_OPS_RANDOM_DISTRIBUTIONS_H
#define OPYARD_OPS_RANDOM_DISTRIBUTIONS_H

#include "ops/random/philox.h"
#include "runtime/kernel_api/kernel.h"

typedef enum random_distribution {
  RANDOM_UNIFORM, /* floats in [0, 1) */
  RANDOM_NORMAL,
  RANDOM_TRUNCATED_NORMAL, /* within two standard deviations */
  RANDOM_RANGE,            /* integers in [least, least + range) */
  RANDOM_BITS,             /* any integers */
} random_distribution;

typedef struct random_fill {
  philox stream;
  random_distribution distribution;
  uint64_t least, range;
  TF_Tensor *output;
} random_fill;

void random_fill_run(TF_OpKernelContext *context, random_fill *fill);

/* Makes two normal numbers from a block. */
void random_normal_doubles(const uint32_t *block, double *out);

#endif
