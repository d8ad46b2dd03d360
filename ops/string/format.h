/* A tensor as text, the way tf.print and tf.strings.format show it. */
#ifndef OPYARD_OPS_STRING_FORMAT_H
#define OPYARD_OPS_STRING_FORMAT_H

#include "core/tensor.h"

/* Appends the first and the last `at_ends` entries of each dimension, or all if that is negative.
 */
void format_tensor(text *out, const TF_Tensor *tensor, int64_t at_ends);

#endif
