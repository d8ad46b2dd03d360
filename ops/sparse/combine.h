/* Each row of an output is a weighted sum of some rows of a matrix. That is both an embedding
 * lookup and the product of a sparse matrix with a dense one. */
#ifndef OPYARD_OPS_SPARSE_COMBINE_H
#define OPYARD_OPS_SPARSE_COMBINE_H

#include "ops/sparse/rows.h"

/* What a sum is divided by: 1, the number of its terms, or the root of that number. */
typedef enum combiner { COMBINE_SUM, COMBINE_MEAN, COMBINE_SQRT_N } combiner;

typedef struct combination {
  TF_Tensor *output; /* not empty */
  const void *matrix;
  int64_t width; /* of the rows of both */
  /* Output row i has the terms from starts[i] up to starts[i + 1]. */
  const int64_t *starts;
  const int64_t *picks; /* for each term, a row of the matrix */
  const void *weights;  /* NULL, or one for each term */
  combiner combiner;
  bool conjugates_matrix;
} combination;

void combination_run(TF_OpKernelContext *context, combination *self);

#endif
