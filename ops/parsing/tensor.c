/* SerializeTensor and ParseTensor: between a tensor and a string that holds its TensorProto. */
#include "proto/tensor.h"

#include "core/tstring.h"
#include "ops/sparse/rows.h"
#include "proto/values.h"

static void infer_parse(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_rank(context->inputs[0], 0, "serialized", status);
}

static TF_Code parse(const TF_TString *string, TF_DataType dtype, arena *memory, TF_Tensor *out,
                     TF_Status *status) {
  Pb__Tensor *message;
  STATUS_RETURN_IF_ERROR(proto_decode(&pb__tensor__descriptor, TF_StringGetDataPointer(string),
                                      TF_StringGetSize(string), memory, &message, status));
  if ((TF_DataType)message->dtype != dtype)
    return status_invalid(status, "the serialized tensor is %s, but out_type is %s",
                          dtype_name((TF_DataType)message->dtype), dtype_name(dtype));
  int64_t dims[SHAPE_MAX_RANK];
  shape declared;
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(proto_to_shape(message->tensor_shape, dims, &declared, status));
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, dtype, declared, status));
  /* A message may leave out values that repeat, so a few bytes can declare any size. */
  if (layout.bytes > PROTO_MAX_SIZE && (size_t)layout.count > TF_StringGetSize(string))
    return status_invalid(status,
                          "a serialized tensor of %zu bytes declares the shape %s; one that leaves "
                          "out values must stay below 2 GiB",
                          TF_StringGetSize(string), SHAPE_STRING(declared));
  return proto_to_tensor(message, out, status);
}

static void compute_parse(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  if (rule_rank(tensor_shape(input), 0, "serialized", &context->status) != TF_OK) return;
  arena memory = {0};
  parse(tensor_data(input), context->plan->outputs[0].dtype, &memory, context->outputs[0],
        &context->status);
  arena_destroy(&memory);
}

static void compute_serialize(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  TF_Status *status = &context->status;
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){0});
  arena memory = {0};
  Pb__Tensor message;
  if (!output || proto_from_tensor(input, &message, &memory, status) != TF_OK) {
    arena_destroy(&memory);
    return;
  }
  /* This op writes even a single number as raw bytes. */
  if (input->count == 1 && !dtype_is_boxed(input->dtype)) {
    Pb__Tensor raw = PB__TENSOR__INIT;
    raw.dtype = message.dtype;
    raw.tensor_shape = message.tensor_shape;
    raw.tensor_content = (ProtobufCBinaryData){tensor_bytes(input), tensor_data(input)};
    message = raw;
  }
  TF_Buffer *bytes = proto_finish(&message, &memory, status);
  if (bytes && !tstring_assign(tensor_data(output), bytes->data, bytes->length))
    status_no_memory(status);
  TF_DeleteBuffer(bytes);
}

static const builtin_op ops[] = {
    OP("ParseTensor", infer_parse, KERNEL(HOST_MOVES(compute_parse))),
    OP("SerializeTensor", rule_infer_scalar, KERNEL(ANY_TYPE("T"), HOST_MOVES(compute_serialize))),
};

OP_TABLE(parsing_tensor_ops, ops);
