/* A ragged tensor is a dense tensor of values, and one or more levels of row splits, the outermost
 * first. Row i of a level holds the items from splits[i] up to splits[i + 1], which are rows of
 * the next level or, after the last, of the values. */
#ifndef OPYARD_OPS_RAGGED_RAGGED_H
#define OPYARD_OPS_RAGGED_RAGGED_H

#include "ops/sparse/rows.h"

/* Checks the shapes of the first inputs, which are `levels` splits and then the values. */
TF_Code ragged_rule(const rule_inputs *inputs, int levels, TF_Status *status);

typedef enum ragged_extent {
  RAGGED_ALL,   /* the rows hold every item */
  RAGGED_START, /* they may leave out the last ones */
  RAGGED_PART   /* and the first ones too */
} ragged_extent;

/* Checks that the elements of `splits`, if it has any, divide `items` items into rows. */
TF_Code ragged_check_splits(const TF_Tensor *splits, int64_t items, ragged_extent extent,
                            TF_Status *status);

/* Applies the rule to a kernel's inputs, and checks each level's splits. */
bool ragged_check(TF_OpKernelContext *context, int levels, ragged_extent extent);

/* How many elements each row of the values has; 0 if there are no rows. */
static inline int64_t ragged_row_size(const TF_Tensor *values) {
  return values->count ? values->count / tensor_dims(values)[0] : 0;
}

/* Allocates an output of `rows` rows like those of `values`. */
TF_Tensor *ragged_output_values(TF_OpKernelContext *context, int index, const TF_Tensor *values,
                                int64_t rows);

/* Sets the first outputs to the splits that a tensor's shape stands for: a level for each axis
 * after the first, whose rows all have one length. */
bool ragged_output_even_splits(TF_OpKernelContext *context, shape dense);

#endif
