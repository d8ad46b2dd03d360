/* Reducing the rows of a tensor by segment: row i belongs to the segment that its id names. */
#ifndef OPYARD_OPS_SCATTER_SEGMENT_H
#define OPYARD_OPS_SCATTER_SEGMENT_H

#include "ops/scatter/scatter.h"

typedef struct segment_reduction {
  scatter_op op; /* adds, multiplies, or takes the least or the greatest */
  bool averages;
  bool is_sorted; /* the ids are, and none is negative */
  /* Otherwise the greatest of no rows is the lowest finite number, and the least is the highest. */
  bool empty_is_zero;
} segment_reduction;

/* Initializes `out` as a vector of int64 that says how many ids name each of `segments`. */
TF_Code segment_count(rule_ints ids, int64_t segments, TF_Tensor *out, TF_Status *status);

/* Writes all of `output`, which has a row for each of `segments` and is not empty. A row whose id
 * is out of range is left out. The 16-bit floats and long sums are computed with more precision,
 * and rounded once. */
void segment_reduce(TF_OpKernelContext *context, segment_reduction how, TF_Tensor *output,
                    int64_t segments, rule_ints ids, const TF_Tensor *data);

#endif
