/* Values of a text model's tensors that would be dropped.
 *
 * A TensorProto has a field for each type of element, and a reader takes from one of them as many
 * values as the shape holds. So `int_val: 3` in a tensor of floats reads as 0, and `float_val:
 * [3, 4]` without a shape as 3. No program writes such a tensor, but a person easily does. */
#ifndef OPYARD_MODEL_TEXT_TENSOR_H
#define OPYARD_MODEL_TEXT_TENSOR_H

#include "proto/codec.h"

/* A proto_text_check that refuses such a tensor, and passes any other message. */
TF_Code model_check_text_tensor(const ProtobufCMessageDescriptor *type, proto_reader message,
                                TF_Status *status);

#endif
