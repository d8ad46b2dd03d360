/* Writing the parts of a serialized NodeDef. A lack of memory is left for the text to tell. */
#ifndef OPYARD_GRAPH_NODE_WRITER_H
#define OPYARD_GRAPH_NODE_WRITER_H

#include "core/tensor.h"
#include "proto/text_wire.h"
#include "proto/wire.h"

/* Adds a field that is a TensorShapeProto. */
void node_writer_add_shape(text *out, uint32_t field, shape known);

/* An attribute's value is written between these two. `field` is that of the map, such as
 * WIRE_NODE_ATTR. */
typedef struct open_attr {
  size_t entry, value;
} open_attr;

open_attr node_writer_begin_attr(text *out, uint32_t field, const char *name);
void node_writer_end_attr(text *out, open_attr attr);

/* A node's attribute whose value is a number in the field `kind`, such as WIRE_ATTR_TYPE. */
void node_writer_add_number(text *out, const char *name, uint32_t kind, int64_t number);

/* The op and the attribute "value" of a Const. The elements go straight into the text. */
TF_Code node_writer_add_constant(text *out, const TF_Tensor *constant, TF_Status *status);

#endif
