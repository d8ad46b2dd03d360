#include "graph/node_writer.h"

#include "proto/tensor.h"

void node_writer_add_shape(text *out, uint32_t field, shape known) {
  enum { SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK = 3, DIM_SIZE = 1 };
  size_t whole = text_wire_open(out, field);
  if (known.rank == SHAPE_UNKNOWN) text_wire_add_int(out, SHAPE_UNKNOWN_RANK, true);
  for (int i = 0; i < known.rank; i++) {
    size_t dim = text_wire_open(out, SHAPE_DIM);
    if (known.dims[i]) text_wire_add_int(out, DIM_SIZE, known.dims[i]);
    text_wire_close(out, dim);
  }
  text_wire_close(out, whole);
}

open_attr node_writer_begin_attr(text *out, uint32_t field, const char *name) {
  size_t entry = text_wire_open(out, field);
  text_wire_add_string(out, WIRE_KEY, name);
  return (open_attr){entry, text_wire_open(out, WIRE_VALUE)};
}

void node_writer_end_attr(text *out, open_attr attr) {
  text_wire_close(out, attr.value);
  text_wire_close(out, attr.entry);
}

void node_writer_add_number(text *out, const char *name, uint32_t kind, int64_t number) {
  open_attr attr = node_writer_begin_attr(out, WIRE_NODE_ATTR, name);
  text_wire_add_int(out, kind, number);
  node_writer_end_attr(out, attr);
}

TF_Code node_writer_add_constant(text *out, const TF_Tensor *constant, TF_Status *status) {
  text_wire_add_string(out, WIRE_NODE_OP, "Const");
  open_attr attr = node_writer_begin_attr(out, WIRE_NODE_ATTR, "value");
  size_t tensor = text_wire_open(out, WIRE_ATTR_TENSOR);
  arena scratch = {0};
  Pb__Tensor message;
  TF_Code code = proto_from_tensor(constant, &message, &scratch, status);
  out->failed |= scratch.failed;
  if (code == TF_OK && !out->failed &&
      text_reserve(out, protobuf_c_message_get_packed_size(&message.base)))
    text_wire_rewind(out, out->length + protobuf_c_message_pack(
                                            &message.base, (uint8_t *)out->data + out->length));
  arena_destroy(&scratch);
  text_wire_close(out, tensor);
  node_writer_end_attr(out, attr);
  return code;
}
