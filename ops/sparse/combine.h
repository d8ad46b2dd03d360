/* Each row of an output is a weighted sum of some rows of a matrix. That is both an embedding
 * lookup and the product of a sparse matrix with a dense one. */
#ifndef OPYARD_OPS_SPARSE_COMBINE_H
#define OPYARD_OPS_SPARSE_COMBINE_H

#include "ops/sparse/rows.h"

/* What a sum is divided by: 1, the number of its terms, or the root of that number. */
typedef enum combiner { COMBINE_SUM, COMBINE_MEAN, COMBINE_SQRT_N } combiner;

double combiner_divisor(combiner how, int64_t terms);

typedef struct combination {
  TF_Tensor *output; /* not empty */
  const void *matrix;
  int64_t width; /* of the rows of both */
  /* Output row i has the terms from starts[i] up to starts[i + 1]. */
  const int64_t *starts;
  const int64_t *picks; /* for each term, a row of the matrix */
  /* NULL, or one for each term. They have the output's type, or for a 16-bit one may be floats. */
  const TF_Tensor *weights;
  combiner combiner;
  bool conjugates_matrix;
} combination;

void combination_run(TF_OpKernelContext *context, combination *self);

/* For the SparseSegment ops and their gradients, whose inputs are a matrix, indices, segment ids
 * and perhaps the result's number of rows. Without that input, that number is left unknown. */
TF_Code combination_rule(const rule_inputs *inputs, const char *rows_name, shape_buffer *out,
                         TF_Status *status);

/* Their kernel, whose state is a `const combiner *`. */
#define COMBINER_KERNEL(function, how)                                                           \
  KERNEL(.devices = ON_CPU,                                                                      \
         .constraints = {{"T", DTYPES_REAL}, {"Tidx", AS_DEFINED}, {"Tsegmentids", AS_DEFINED}}, \
         .code = {.compute = (function), .data = &(const combiner){how}})

#endif
