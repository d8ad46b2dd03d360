/* The rule of Conv2DBackpropInput and its kin, for a pass that runs them in its own way. */
#ifndef OPYARD_OPS_NN_SLIDE_GRADIENTS_H
#define OPYARD_OPS_NN_SLIDE_GRADIENTS_H

#include "ops/nn/window.h"

/* The inputs are the result's sizes, the filter and the gradient. `geometry` is that of the
 * convolution that it undoes. */
TF_Code transposed_convolution_rule(const window_attrs *attrs, const rule_inputs *inputs,
                                    window_geometry *geometry, shape_buffer *out,
                                    TF_Status *status);

#endif
