/* Between TensorProto and host tensors. */
#ifndef OPYARD_PROTO_TENSOR_H
#define OPYARD_PROTO_TENSOR_H

#include "core/attr_value.h"
#include "core/tensor.h"
#include "proto/codec.h"

/* Of objects that are serialized inside one another, such as lists of lists. */
enum { PROTO_MAX_OBJECT_DEPTH = 32 };

/* These initialize an unset tensor from a TensorProto, or a serialized one. */
TF_Code proto_to_tensor(Pb__Tensor *message, TF_Tensor *out, TF_Status *status);
TF_Code proto_decode_tensor(const void *bytes, size_t length, TF_Tensor *out, TF_Status *status);

/* The field that holds a dtype's elements unless they are raw bytes. A complex number takes two of
 * its values. */
const ProtobufCFieldDescriptor *proto_tensor_values_field(TF_DataType dtype);

/* Assembles a message in `memory` that borrows a host tensor's elements. */
TF_Code proto_from_tensor(const TF_Tensor *tensor, Pb__Tensor *out, arena *memory,
                          TF_Status *status);

/* A tensor attribute with a snapshot of `tensor`. */
TF_Code proto_tensor_to_attr(const TF_Tensor *tensor, attr_value *out, TF_Status *status);

#endif
