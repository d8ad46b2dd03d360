/* The values of Const nodes. They stay serialized until something needs their elements, since a
 * few bytes can stand for a huge tensor, and a check must not touch a model's weights. */
#ifndef OPYARD_GRAPH_CONSTANT_H
#define OPYARD_GRAPH_CONSTANT_H

#include "attrs/rules.h"
#include "graph/graph.h"

/* The TensorProto of a Const, without its elements if the node `has_weights`. */
proto_reader graph_constant_wire(const graph_node *node);

/* What a validated TensorProto says of itself. */
typedef struct constant_header {
  TF_DataType dtype;
  shape_buffer shape;
  int64_t count;
  proto_reader content; /* empty if the elements are in a field for their type */
} constant_header;

/* Errors: TF_INVALID_ARGUMENT unless the shape is whole. */
TF_Code constant_read_header(proto_reader tensor, constant_header *out, TF_Status *status);

/* Whether graph_decode_constant would succeed, as far as can be told without reading weights. */
TF_Code graph_check_constant(const graph_node *node, TF_Status *status);

/* Sets the `constant` of a Const's output, unless it is set. */
TF_Code graph_decode_constant(graph_node *node, TF_Status *status);

/* Sets a value's `constant`, which is NULL, to a new reference to `tensor`. */
TF_Code graph_set_constant(graph_value *value, const TF_Tensor *tensor, TF_Status *status);

#endif
