/* What the engines know of FusedBatchNorm, its later versions and their gradients. */
#ifndef OPYARD_OPS_NN_BATCH_NORM_H
#define OPYARD_OPS_NN_BATCH_NORM_H

#include "attrs/rules.h"
#include "registry/recipe.h"

enum { BATCH_NORM_X, BATCH_NORM_SCALE, BATCH_NORM_OFFSET, BATCH_NORM_MEAN, BATCH_NORM_VARIANCE };

/* The outputs. The saved statistics are those that y was made with. Only FusedBatchNormV3 has the
 * last, which is unused. */
enum {
  BATCH_NORM_Y,
  BATCH_NORM_RUNNING_MEAN,
  BATCH_NORM_RUNNING_VARIANCE,
  BATCH_NORM_SAVED_MEAN,
  BATCH_NORM_SAVED_VARIANCE,
  BATCH_NORM_RESERVED
};

/* The gradient's inputs, of which the first is the gradient of y. The statistics are the saved
 * ones. */
enum {
  NORM_GRADIENT_Y,
  NORM_GRADIENT_X,
  NORM_GRADIENT_SCALE,
  NORM_GRADIENT_MEAN,
  NORM_GRADIENT_VARIANCE
};

typedef struct batch_norm_attrs {
  float epsilon;
  float average_factor; /* the weight of this batch in the running mean and variance */
  bool is_training;
  bool channels_first;
  int rank; /* that the data format names */
} batch_norm_attrs;

/* Otherwise the mean and variance inputs can have any length, and usually have none. */
static inline bool batch_norm_reads_statistics(const batch_norm_attrs *attrs) {
  return !attrs->is_training || attrs->average_factor != 1;
}

/* Writes the parts that normalize by the given statistics. `y` starts as x, in floats. */
recipe_value batch_norm_write_inference(recipe *r, recipe_value y);

#endif
