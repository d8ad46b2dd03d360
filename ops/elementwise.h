/* The rules of the elementwise ops that do more than broadcast two shapes. See rules.h. */
#ifndef OPYARD_OPS_ELEMENTWISE_H
#define OPYARD_OPS_ELEMENTWISE_H

#include "attrs/rules.h"

TF_Code add_n_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);
TF_Code select_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);

/* Reads BiasAdd's data_format. */
TF_Code bias_add_read_format(const attr_set *attrs, bool *channels_first, TF_Status *status);

/* `spread` is the bias's shape with the trailing ones that make it broadcast along the channels. */
TF_Code bias_add_rule(const rule_inputs *inputs, bool channels_first, shape_buffer *out,
                      shape_buffer *spread, TF_Status *status);

/* How many low bits Cast clears first, if it is told to truncate. */
int cast_truncated_bits(TF_DataType from, TF_DataType to);

#endif
