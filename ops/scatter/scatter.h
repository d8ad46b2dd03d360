/* Scattering: each row of some updates is combined with the row of a target that its index names.
 *
 * This one loop serves the scatter ops on tensors and variables, the segment reductions and the
 * histograms. Updates to a row are applied in their order, on any number of threads. All tensors
 * are in host memory. */
#ifndef OPYARD_OPS_SCATTER_SCATTER_H
#define OPYARD_OPS_SCATTER_SCATTER_H

#include "ops/elements.h"
#include "ops/family.h"
#include "ops/host.h"
#include "ops/numbers.h"

/* Assigning takes any type, the least and the greatest take real numbers, and the others take
 * complex ones too. Bools can be added, which is "or", and subtracted, which is "differs". */
typedef enum scatter_op {
  SCATTER_ASSIGN,
  SCATTER_ADD,
  SCATTER_SUBTRACT,
  SCATTER_MULTIPLY,
  SCATTER_DIVIDE, /* never of an integer by zero */
  SCATTER_MIN,
  SCATTER_MAX,
  SCATTER_OP_COUNT
} scatter_op;

/* For a row's `data`. */
#define SCATTERS_BY(op) (&(const scatter_op){op})

typedef struct scatter {
  scatter_op op;
  const TF_Tensor *target; /* has `rows` rows of equal length */
  int64_t rows;
  rule_ints indices; /* an update whose index is out of range is left out */
  /* A row for each index, or one row for all. They have the target's type, except in a long sum:
   * floats may be added to doubles, and doubles to compensated sums. Such a sum is a complex128,
   * whose imaginary part collects what rounding took from its real part. */
  const TF_Tensor *updates;
  bool is_sorted; /* a hint that equal indices come together */
} scatter;

typedef struct array_engines {
  /* Neither the target nor the indices are empty. Returns whether it could. */
  bool (*scatter)(TF_OpKernelContext *context, const scatter *job);
} array_engines;

static inline bool kernel_scatter(TF_OpKernelContext *context, const scatter *job) {
  return job->target->count == 0 || job->indices.count == 0 ||
         kernel_host_engines(context)->array->scatter(context, job);
}

#endif
