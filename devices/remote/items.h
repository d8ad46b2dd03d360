/* Assembling the items of a request. Failure shows in the arena, and results may then be NULL. */
#ifndef OPYARD_DEVICES_REMOTE_ITEMS_H
#define OPYARD_DEVICES_REMOTE_ITEMS_H

#include "core/attr_set.h"
#include "devices/remote/worker.h"

/* Starts zeroed, and ends with arena_destroy. */
typedef struct item_list {
  arena memory;
  Pb__QueueItem **items;
  size_t count, capacity;
} item_list;

/* As an op's id, this makes the reply carry the outputs, of which the worker keeps none. */
enum { ITEM_RETURN_OUTPUTS = -1 };

Pb__QueueItem *items_add(item_list *self);
void items_add_release(item_list *self, const remote_value *value);
/* An op with `input_count` empty inputs. */
Pb__RemoteOp *items_add_op(item_list *self, int64_t id, const char *name, const device *where,
                           const attr_set *attrs, size_t input_count);
void items_add_identity(item_list *self, int64_t id, const TF_Tensor *remote, const device *where);

Pb__RemoteHandle *items_handle(item_list *self, const remote_value *value);
/* Borrows the host tensor's elements. */
TF_Code items_tensor(item_list *self, const TF_Tensor *tensor, Pb__Tensor **out, TF_Status *status);

/* worker_enqueue, unless the list is incomplete. */
TF_Code items_send(item_list *self, worker *to, channel_request request, channel_reply *reply,
                   TF_Status *status);
/* The same, with the reply decoded. It has an item for each of the list's. */
TF_Code items_ask(item_list *self, worker *to, channel_request request, Pb__EnqueueReply **out,
                  TF_Status *status);

#endif
