/* The same bytes as each message that becomes an object. What is read must survive being written.
 */
#include "ops/list/serial.h"
#include "proto/tensor.h"
#include "proto/values.h"
#include "registry/def_proto.h"
#include "tests/fuzz/fuzz.h"

static bool read_attr(const char *data, size_t size, TF_Status *status) {
  attr_value value, copy;
  if (proto_decode_attr(data, size, &value, status) != TF_OK) return false;
  text description = {0};
  attr_describe(&description, value);
  text_destroy(&description);
  arena memory = {0};
  TF_Buffer *bytes = proto_finish(proto_from_attr(value, &memory), &memory, status);
  if (bytes) proto_decode_attr(bytes->data, bytes->length, &copy, status);
  FUZZ_CHECK(bytes);
  FUZZ_CHECK_OK(status);
  FUZZ_CHECK(attr_equal(value, copy) && attr_hash(value) == attr_hash(copy));
  TF_DeleteBuffer(bytes);
  attr_release(copy);
  attr_release(value);
  return value.kind != ATTR_NONE;
}

static TF_Buffer *serialize_tensor(const TF_Tensor *tensor, TF_Status *status) {
  arena memory = {0};
  Pb__Tensor message;
  proto_from_tensor(tensor, &message, &memory, status);
  return proto_finish(&message, &memory, status);
}

static bool read_tensor(const char *data, size_t size, TF_Status *status) {
  enum { MOST_COMPARED = 4096 };
  TF_Tensor tensor = {0}, copy = {0};
  if (proto_decode_tensor(data, size, &tensor, status) != TF_OK) return false;
  if (tensor.count <= MOST_COMPARED) {
    TF_Buffer *bytes = serialize_tensor(&tensor, status);
    if (bytes) proto_decode_tensor(bytes->data, bytes->length, &copy, status);
    FUZZ_CHECK_OK(status);
    FUZZ_CHECK_SAME(bytes, serialize_tensor(&copy, status));
    FUZZ_CHECK(dtype_is_boxed(tensor.dtype) || tensor.count == 0 ||
               memcmp(tensor_data(&tensor), tensor_data(&copy), tensor_bytes(&tensor)) == 0);
    tensor_clear(&copy);
  }
  tensor_clear(&tensor);
  return true;
}

static bool read_node(const char *data, size_t size, TF_Status *status) {
  TF_AttrBuilder *node = opyard_attr_builder_from_node_def(NULL, data, size, status);
  if (!node) return false;
  TF_Buffer *bytes = opyard_attr_builder_to_node_def(node, status);
  if (bytes) {
    TF_AttrBuilder *copy =
        opyard_attr_builder_from_node_def(NULL, bytes->data, bytes->length, status);
    FUZZ_CHECK_OK(status);
    FUZZ_CHECK_SAME(bytes, opyard_attr_builder_to_node_def(copy, status));
    TF_DeleteAttrBuilder(copy);
  }
  TF_AttrBuilderCheckCanRunOnDevice(node, "CPU", status);
  TF_DeleteAttrBuilder(node);
  return TF_GetCode(status) == TF_OK;
}

static bool read_op_def(const char *data, size_t size, TF_Status *status) {
  arena memory = {0};
  Pb__OpDef *message;
  op_def *def = NULL, *signature = NULL;
  if (proto_decode(&pb__op_def__descriptor, data, size, &memory, &message, status) == TF_OK) {
    op_def_from_signature(message, &signature, NULL);
    op_def_from_proto(message, &def, status);
  }
  arena_destroy(&memory);
  bool accepted = def && def->input_count + def->output_count > 0;
  if (def) fuzz_check_op_def(def, status);
  FUZZ_CHECK(signature || !def);
  op_def_delete(signature);
  op_def_delete(def);
  return accepted;
}

static bool read_kernel_def(const char *data, size_t size, TF_Status *status) {
  arena memory = {0};
  Pb__KernelDef *message;
  kernel_def *kernel = NULL;
  if (proto_decode(&pb__kernel_def__descriptor, data, size, &memory, &message, status) == TF_OK)
    kernel_def_from_proto(message, &kernel, status);
  arena_destroy(&memory);
  bool accepted = kernel && kernel->constraint_count > 0;
  kernel_def_delete(kernel);
  return accepted;
}

static bool read_list(const char *data, size_t size, TF_Status *status) {
  TF_TString element = {0};
  bool accepted = list_decode(data, size, &element, status) == TF_OK;
  TF_StringDealloc(&element);
  return accepted;
}

bool fuzz_message(const char *data, size_t size, TF_Status *status) {
  static fuzz_function *const readers[] = {read_attr,   read_tensor,     read_node,
                                           read_op_def, read_kernel_def, read_list};
  bool accepted = false;
  for (size_t i = 0; i < COUNT_OF(readers); i++) {
    status_clear(status);
    accepted |= readers[i](data, size, status);
    fuzz_check_message(status);
  }
  return accepted;
}
