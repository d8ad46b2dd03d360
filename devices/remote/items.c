#include "devices/remote/items.h"

#include "proto/tensor.h"
#include "proto/values.h"

Pb__QueueItem *items_add(item_list *self) {
  if (self->count == self->capacity) {
    size_t capacity = 2 * self->capacity + 8;
    Pb__QueueItem **items = arena_alloc(&self->memory, capacity * sizeof(void *));
    if (!items) return NULL;
    if (self->count) memcpy(items, self->items, self->count * sizeof(void *));
    self->items = items;
    self->capacity = capacity;
  }
  return self->items[self->count++] = proto_new(&pb__queue_item__descriptor, &self->memory);
}

Pb__RemoteHandle *items_handle(item_list *self, const remote_value *value) {
  Pb__RemoteHandle *handle = proto_new(&pb__remote_handle__descriptor, &self->memory);
  if (!handle) return NULL;
  handle->op_id = value->op_id;
  handle->output_num = value->output;
  /* This only tells the worker that the tensor is one of its own. */
  handle->device = value->owner->host->name.canonical;
  return handle;
}

TF_Code items_tensor(item_list *self, const TF_Tensor *tensor, Pb__Tensor **out,
                     TF_Status *status) {
  *out = arena_alloc(&self->memory, sizeof **out);
  return *out ? proto_from_tensor(tensor, *out, &self->memory, status) : status_no_memory(status);
}

void items_add_release(item_list *self, const remote_value *value) {
  Pb__QueueItem *item = items_add(self);
  if (item && (item->release = items_handle(self, value))) item->release->device = "";
}

Pb__RemoteOp *items_add_op(item_list *self, int64_t id, const char *name, const device *where,
                           const attr_set *attrs, size_t input_count) {
  Pb__QueueItem *item = items_add(self);
  Pb__RemoteOp *op = proto_new(&pb__remote_op__descriptor, &self->memory);
  if (!item || !op) return NULL;
  item->operation = op;
  op->id = id;
  op->name = name;
  op->device = where->name.canonical;
  op->n_attrs = attrs ? attrs->count : 0;
  if (attrs) op->attrs = proto_from_attr_set(attrs, &self->memory);
  op->n_inputs = input_count;
  op->inputs = arena_alloc(&self->memory, input_count * sizeof(void *));
  for (size_t i = 0; op->inputs && i < input_count; i++)
    op->inputs[i] = proto_new(&pb__remote_op__input__descriptor, &self->memory);
  return self->memory.failed ? NULL : op;
}

/* The worker infers the attribute T. */
void items_add_identity(item_list *self, int64_t id, const TF_Tensor *remote, const device *where) {
  Pb__RemoteOp *op = items_add_op(self, id, "Identity", where, NULL, 1);
  if (op) op->inputs[0]->handle = items_handle(self, value_of(remote));
}

TF_Code items_send(item_list *self, worker *to, channel_request request, channel_reply *reply,
                   TF_Status *status) {
  if (self->memory.failed) return status_no_memory(status);
  return worker_enqueue(to, self->items, self->count, request, reply, status);
}

TF_Code items_ask(item_list *self, worker *to, channel_request request, Pb__EnqueueReply **out,
                  TF_Status *status) {
  channel_reply reply = {0};
  STATUS_RETURN_IF_ERROR(items_send(self, to, request, &reply, status));
  STATUS_RETURN_IF_ERROR(channel_decode(&to->link, &reply, &pb__enqueue_reply__descriptor,
                                        &self->memory, out, status));
  if ((*out)->n_items == self->count) return TF_OK;
  status_format(status, TF_INTERNAL, "%zu answers to %zu requests", (*out)->n_items, self->count);
  return channel_blame(&to->link, status);
}
