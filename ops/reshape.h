/* Rules of the ops that give a tensor's bytes another shape. */
#ifndef OPYARD_OPS_RESHAPE_H
#define OPYARD_OPS_RESHAPE_H

#include "attrs/rules.h"

TF_Code reshape_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);
TF_Code expand_dims_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);
/* `axes` is the list squeeze_dims. */
TF_Code squeeze_rule(shape input, attr_value axes, shape_buffer *out, TF_Status *status);
/* Either dtype may be DTYPE_NONE, for an unknown one. */
TF_Code bitcast_rule(shape input, TF_DataType from, TF_DataType to, shape_buffer *out,
                     TF_Status *status);

#endif
