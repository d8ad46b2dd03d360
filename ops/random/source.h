/* Where a random op gets its stream. Most ops come in three forms, which differ only in that. */
#ifndef OPYARD_OPS_RANDOM_SOURCE_H
#define OPYARD_OPS_RANDOM_SOURCE_H

#include "ops/family.h"
#include "ops/random/philox.h"

/* Each value is the number of inputs that the source takes. */
typedef enum random_source {
  /* The attributes seed and seed2, and each run goes on where the last one ended. If both are 0,
   * the operating system gives the seed. */
  RANDOM_STATEFUL = 0,
  RANDOM_SEED = 1,
  RANDOM_KEY_COUNTER_ALG = 3,
} random_source;

/* Values of the input `alg`. */
enum { RANDOM_PHILOX = 1, RANDOM_ANY_ALGORITHM = 3 };

/* A run moves a stateful stream on by this many blocks for each number that it gives. */
enum { RANDOM_BLOCKS_PER_NUMBER = 256 };

/* The source's inputs start at index `first`, here and below. */
TF_Code random_source_rule(random_source source, const rule_inputs *inputs, int first,
                           TF_Status *status);
TF_Code random_algorithm_rule(const rule_inputs *inputs, int index, TF_Status *status);
/* One op's definition allows unsigned seeds, which TensorFlow's kernel then refuses. */
TF_Code random_seed_type_rule(TF_DataType dtype, TF_Status *status);

/* Gives the stream for a run that will use at most `blocks` blocks. The inputs have passed the
 * rule, and `state` is from random_create. On failure it fails the op. */
bool random_stream(random_source source, void *state, TF_OpKernelContext *context, int first,
                   uint64_t blocks, philox *out);

/* NULL unless the op is stateful and has a seed. */
void *random_create(TF_OpKernelConstruction *construction);

#define RANDOM_CODE(function)                            \
  .devices = ON_CPU, .code = {.require = philox_require, \
                              .create = random_create,   \
                              .compute = (function),     \
                              .destroy = mem_free}

/* Defines NAME_infer and NAME_compute, which pass the other arguments on to two functions. */
#define RANDOM_FORM(name, infer, compute, ...)                                     \
  static void name##_infer(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer(context, __VA_ARGS__, status);                                           \
  }                                                                                \
  static void name##_compute(void *state, TF_OpKernelContext *context) {           \
    compute(state, context, __VA_ARGS__);                                          \
  }

#endif
