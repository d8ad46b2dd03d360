/* Rules of the ops that make a tensor from a few values. */
#ifndef OPYARD_OPS_GENERATE_H
#define OPYARD_OPS_GENERATE_H

#include "attrs/rules.h"

TF_Code fill_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);
TF_Code range_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);
/* If the rank is known, `out_axis` is the result's new dimension. */
TF_Code one_hot_rule(const rule_inputs *inputs, int64_t axis, shape_buffer *out, int *out_axis,
                     TF_Status *status);

#define DTYPES_WITH_ONE \
  (DTYPES_REAL | DTYPE_BIT(TF_BOOL) | DTYPE_BIT(TF_COMPLEX64) | DTYPE_BIT(TF_COMPLEX128))

/* The element that OnesLike repeats, for one of those types. */
const void *one_of(TF_DataType dtype);

#endif
