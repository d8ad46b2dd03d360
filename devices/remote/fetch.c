/* Bringing a remote tensor to the host. A small one comes in the reply to an op. A worker copies
 * such a reply twice, so a large one goes the way that tensors go between workers. */
#include <stdio.h>

#include "attrs/builder.h"
#include "devices/remote/items.h"
#include "proto/tensor.h"
#include "proto/values.h"
#include "proto/wire.h"

enum { REPLY_ITEM = 1, ITEM_TENSOR = 2, RECEIVED_TENSOR = 1 };
enum { IN_PLACE_FROM_BYTES = 4 << 10, RECEIVE_FROM_BYTES = 1 << 20 };

/* Decodes all but the raw elements, which may be hundreds of megabytes. */
static TF_Code check_layout(proto_reader message, const TF_Tensor *expected, TF_Status *status) {
  TF_Code code;
  text rest = {0};
  arena memory = {0};
  Pb__Tensor *header;
  int64_t dims[SHAPE_MAX_RANK];
  shape given;
  wire_add_all_but(&rest, message, WIRE_TENSOR_CONTENT);
  if (rest.failed) STATUS_TRY(status_no_memory(status));
  STATUS_TRY(
      proto_decode(&pb__tensor__descriptor, rest.data, rest.length, &memory, &header, status));
  STATUS_TRY(proto_to_shape(header->tensor_shape, dims, &given, status));
  if ((TF_DataType)header->dtype != expected->dtype || !shape_equal(given, tensor_shape(expected)))
    code = status_invalid(status, "the tensor is not the %s%s that it was said to be",
                          dtype_name(expected->dtype), SHAPE_STRING(tensor_shape(expected)));
done:
  arena_destroy(&memory);
  text_destroy(&rest);
  return code;
}

static void release_reply(void *data UNUSED, size_t size UNUSED, void *reply) {
  storage_release(reply);
}

static TF_Code read_reply(const channel_reply *reply, bool was_received, const TF_Tensor *expected,
                          TF_Tensor *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(proto_validate(
      was_received ? &pb__recv_tensor_reply__descriptor : &pb__enqueue_reply__descriptor,
      reply->wire, status));
  proto_reader message = was_received ? wire_get(reply->wire, RECEIVED_TENSOR)
                                      : wire_get(wire_get(reply->wire, REPLY_ITEM), ITEM_TENSOR);
  STATUS_RETURN_IF_ERROR(check_layout(message, expected, status));

  /* Plain numbers stay where they arrived. */
  proto_reader content = wire_get(message, WIRE_TENSOR_CONTENT);
  tensor_layout layout = tensor_layout_of(expected);
  if (dtype_is_boxed(layout.dtype) || layout.dtype == TF_BOOL ||
      layout.bytes < IN_PLACE_FROM_BYTES || wire_length(content) != layout.bytes ||
      (uintptr_t)content.at % MEM_ALIGNMENT != 0)
    return proto_decode_tensor(message.at, wire_length(message), out, status);
  refcount_retain(&reply->bytes->refs);
  storage *bytes = storage_wrap((void *)content.at, layout.bytes, release_reply, reply->bytes);
  return bytes ? tensor_init(out, &layout, bytes, status) : status_no_memory(status);
}

static TF_Code ask_in_reply(const TF_Tensor *source, channel_reply *reply, TF_Status *status) {
  worker *owner = value_of(source)->owner;
  item_list list = {0};
  items_add_identity(&list, ITEM_RETURN_OUTPUTS, source, owner->host);
  TF_Code code = items_send(&list, owner, (channel_request){0}, reply, status);
  arena_destroy(&list.memory);
  return code;
}

/* Has the worker hold the tensor ready for us under `name`. */
static TF_Code offer(const TF_Tensor *source, const char *name, TF_Status *status) {
  worker *owner = value_of(source)->owner;
  TF_AttrBuilder *send = TF_NewAttrBuilder("_Send");
  if (!send) return status_no_memory(status);
  const char *from = owner->host->name.canonical;
  opyard_attr_builder_set_string(send, "tensor_name", name, strlen(name));
  opyard_attr_builder_set_string(send, "send_device", from, strlen(from));
  opyard_attr_builder_set_int(send, "send_device_incarnation", (int64_t)owner->host->incarnation);
  opyard_attr_builder_set_string(send, "recv_device", DEVICE_HOST_NAME, strlen(DEVICE_HOST_NAME));
  item_list list = {0};
  Pb__RemoteOp *op =
      items_add_op(&list, ITEM_RETURN_OUTPUTS, "_Send", owner->host, &send->attrs, 1);
  if (op) op->inputs[0]->handle = items_handle(&list, value_of(source));
  TF_Code code = builder_check_error(send, status);
  if (code == TF_OK) code = items_send(&list, owner, (channel_request){0}, NULL, status);
  arena_destroy(&list.memory);
  TF_DeleteAttrBuilder(send);
  return code;
}

static TF_Code receive(const TF_Tensor *source, channel_reply *reply, TF_Status *status) {
  worker *owner = value_of(source)->owner;
  int64_t number;
  STATUS_RETURN_IF_ERROR(worker_new_op_id(owner, &number, status));
  char name[32];
  (void)snprintf(name, sizeof name, "fetch%lld", (long long)number);
  STATUS_RETURN_IF_ERROR(offer(source, name, status));
  text key = {0};
  text_format(&key, "%s;%016llx;" DEVICE_HOST_NAME ";%s;0:0", owner->host->name.canonical,
              (unsigned long long)owner->host->incarnation, name);
  Pb__RecvTensor message = PB__RECV_TENSOR__INIT;
  message.step_id = (int64_t)owner->context_id;
  message.rendezvous_key = key.data;
  channel_request request = {"/tensorflow.WorkerService/RecvTensor", .message = &message};
  TF_Code code =
      key.failed ? status_no_memory(status) : channel_call(&owner->link, &request, reply, status);
  text_destroy(&key);
  return code;
}

TF_Code value_fetch(TF_Tensor *tensor, const TF_Tensor *source, TF_Status *status) {
  enum { ROOM_FOR_HEADERS = 4 << 10 };
  worker *owner = value_of(source)->owner;
  channel_reply reply = {.tail_size = tensor_bytes(source)};
  if (!dtype_is_boxed(source->dtype) && reply.tail_size > PROTO_MAX_SIZE - ROOM_FOR_HEADERS)
    return status_invalid(status,
                          "%zu bytes cannot come from %s at once: a message holds under 2 GB",
                          reply.tail_size, owner->link.task_name);
  bool is_large = !dtype_is_boxed(source->dtype) && reply.tail_size >= RECEIVE_FROM_BYTES;
  STATUS_RETURN_IF_ERROR(is_large ? receive(source, &reply, status)
                                  : ask_in_reply(source, &reply, status));
  TF_Code code = read_reply(&reply, is_large, source, tensor, status);
  storage_release(reply.bytes);
  return code == TF_INVALID_ARGUMENT ? channel_blame(&owner->link, status) : code;
}
