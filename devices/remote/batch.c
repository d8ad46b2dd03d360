/* A worker runs a request's items in order, and answers when the last has ended. A lane has one
 * request under way, and what is queued meanwhile makes the next. */
#include "devices/remote/batch.h"

#include <stdlib.h>

#include "devices/remote/items.h"

/* Up to here, a longer batch saves time. */
enum { MOST_TASKS = 512, MOST_BYTES = 1 << 20 };

/* An input or output that is on the worker. */
typedef struct mention {
  TFE_TensorHandle *handle;
  int task_index;
} mention;

typedef struct batch {
  worker *to;
  int count;
  task *tasks[MOST_TASKS];
  size_t item_of[MOST_TASKS];
  size_t tensor_count; /* of all the tasks */
  item_list list;
  TF_Tensor *staged; /* the inputs that travel in the request, on the host */
  size_t staged_count;
  mention *spent; /* the last mentions of handles that only these tasks have, in their order */
  size_t spent_count;
} batch;

static const order *order_of(const task *work) { return (const order *)work->remote; }

static TF_Tensor *output_of(const task *work, int index) {
  return work->tensors[work->input_count + index];
}

/* This may be asked of a pending handle too. */
static bool is_on(const TF_Tensor *tensor, const worker *holder) {
  return device_is_remote(handle_of(tensor)->home) && value_of(tensor)->owner == holder;
}

/* Choosing the tasks. */

static size_t bytes_to_send(const TF_Tensor *tensor) {
  size_t bytes = tensor_bytes(tensor);
  const TF_TString *strings = tensor_data(tensor);
  for (int64_t i = 0; dtype_is_boxed(tensor->dtype) && i < tensor->count; i++)
    bytes += TF_StringGetSize(&strings[i]);
  return bytes;
}

static size_t bytes_of_attrs(const attr_set *attrs) {
  size_t bytes = 0;
  for (uint32_t i = 0; i < attrs->count; i++)
    if (attr_has_blob(attrs->entries[i].value)) bytes += attrs->entries[i].value.blob->block_size;
  return bytes;
}

/* Whether a task can follow in the request without holding it up. One that may wait for others
 * cannot: they may need what the tasks before it make, of which only the reply tells. */
static bool can_join(const batch *self, const task *work, size_t *bytes) {
  const order *next = order_of(work);
  if (next->worker != self->to || next->may_wait ||
      work->cancellation != self->tasks[0]->cancellation)
    return false;
  *bytes += bytes_of_attrs(&next->attrs);
  for (int i = 0; i < work->input_count; i++) {
    const TF_Tensor *input = work->tensors[i];
    unsigned state = handle_state(handle_of(input));
    if (is_on(input, self->to)) {
      /* What the same executor has queued for this worker, and is still pending, is in the batch.
       */
      bool is_made_here = (state & HANDLE_PENDING) && value_of(input)->maker == next->queue;
      if (state != HANDLE_READY && !is_made_here) return false;
    } else if (state != HANDLE_READY || input->storage->device) {
      return false;
    } else {
      *bytes += bytes_to_send(input);
    }
  }
  return *bytes <= MOST_BYTES;
}

static void choose_tasks(batch *self, task *first) {
  size_t bytes = 0;
  task *work = first;
  do {
    self->tasks[self->count++] = work;
    self->tensor_count += (size_t)work->input_count + (size_t)work->output_count;
    work = work->next;
  } while (work && self->count < MOST_TASKS && can_join(self, work, &bytes));
}

/* Finding what to free. Without this, a batch would keep all its intermediate results at once. */

static int by_task(const void *a, const void *b) {
  return ((const mention *)a)->task_index - ((const mention *)b)->task_index;
}

static int by_handle(const void *a, const void *b) {
  uintptr_t x = (uintptr_t)((const mention *)a)->handle,
            y = (uintptr_t)((const mention *)b)->handle;
  return x != y ? (x > y) - (x < y) : by_task(a, b);
}

static void find_spent(batch *self) {
  mention *all = self->spent = arena_alloc(&self->list.memory, self->tensor_count * sizeof *all);
  if (!all) return;
  size_t count = 0;
  for (int i = 0; i < self->count; i++) {
    const task *work = self->tasks[i];
    for (int j = 0; j < work->input_count + work->output_count; j++)
      if (is_on(work->tensors[j], self->to))
        all[count++] = (mention){handle_of(work->tensors[j]), i};
  }
  qsort(all, count, sizeof *all, by_handle);
  for (size_t start = 0, end = 0; start < count; start = end) {
    const TFE_TensorHandle *handle = all[start].handle;
    while (end < count && all[end].handle == handle) end++;
    if (handle->refs == end - start && refcount_is_one(&handle->tensor.storage->refs))
      all[self->spent_count++] = all[end - 1];
  }
  qsort(all, self->spent_count, sizeof *all, by_task);
}

/* Writing the request. */

static TF_Code stage(batch *self, const TF_Tensor *input, Pb__Tensor **out, TF_Status *status) {
  TF_Tensor *on_host = &self->staged[self->staged_count];
  STATUS_RETURN_IF_ERROR(device_transfer(NULL, on_host, input, status));
  self->staged_count++;
  return items_tensor(&self->list, on_host, out, status);
}

static TF_Code write_copy(batch *self, const task *work, TF_Status *status) {
  const order *copy = order_of(work);
  if (is_on(work->tensors[0], self->to)) {
    items_add_identity(&self->list, copy->op_id, work->tensors[0], copy->where);
    return TF_OK;
  }
  Pb__QueueItem *item = items_add(&self->list);
  Pb__QueueItem__SendTensor *send =
      proto_new(&pb__queue_item__send_tensor__descriptor, &self->list.memory);
  if (!item || !send) return status_no_memory(status);
  item->send_tensor = send;
  send->op_id = copy->op_id;
  send->device = copy->where->name.canonical;
  return stage(self, work->tensors[0], &send->tensor, status);
}

static TF_Code write_op(batch *self, const task *work, TF_Status *status) {
  const order *call = order_of(work);
  Pb__RemoteOp *op = items_add_op(&self->list, call->op_id, call->name, call->where, &call->attrs,
                                  (size_t)work->input_count);
  if (!op) return status_no_memory(status);
  op->is_function = call->kind == ORDER_FUNCTION;
  for (int i = 0; i < work->input_count; i++) {
    if (is_on(work->tensors[i], self->to))
      op->inputs[i]->handle = items_handle(&self->list, value_of(work->tensors[i]));
    else
      STATUS_RETURN_IF_ERROR(stage(self, work->tensors[i], &op->inputs[i]->tensor, status));
  }
  return TF_OK;
}

static TF_Code write_tasks(batch *self, TF_Status *status) {
  find_spent(self);
  self->staged = arena_zeroed(&self->list.memory, self->tensor_count, sizeof *self->staged);
  if (self->list.memory.failed) return status_no_memory(status);
  const mention *spent = self->spent, *end = spent + self->spent_count;
  for (int i = 0; i < self->count; i++) {
    const task *work = self->tasks[i];
    self->item_of[i] = self->list.count;
    STATUS_RETURN_IF_ERROR(order_of(work)->kind == ORDER_COPY ? write_copy(self, work, status)
                                                              : write_op(self, work, status));
    for (; spent != end && spent->task_index == i; spent++)
      items_add_release(&self->list, value_of(&spent->handle->tensor));
  }
  return TF_OK;
}

/* Reading the outcome. */

static void note_presence(const batch *self, presence of_outputs, presence of_spent) {
  for (int i = 0; i < self->count; i++)
    for (int j = 0; j < self->tasks[i]->output_count; j++)
      value_of(output_of(self->tasks[i], j))->presence = of_outputs;
  for (size_t i = 0; i < self->spent_count; i++)
    value_of(&self->spent[i].handle->tensor)->presence = of_spent;
}

static TF_Code read_shapes(const batch *self, const task *work,
                           const Pb__EnqueueReply__Item *answer, TF_Status *status) {
  const order *done = order_of(work);
  if (done->kind == ORDER_COPY)
    return value_set_shape(output_of(work, 0), tensor_shape(work->tensors[0]), status);
  TF_Code code = answer->n_shapes == (size_t)work->output_count
                     ? TF_OK
                     : status_invalid(status, "%s has %zu outputs there, but %d here", done->name,
                                      answer->n_shapes, work->output_count);
  for (int i = 0; code == TF_OK && i < work->output_count; i++)
    code = value_read_shape(output_of(work, i), answer->shapes[i], status);
  return code == TF_OK ? TF_OK : channel_blame(&self->to->link, status);
}

static bool is_spent(const batch *self, const TF_Tensor *tensor) {
  for (size_t i = 0; i < self->spent_count; i++)
    if (self->spent[i].handle == handle_of(tensor)) return true;
  return false;
}

/* Whether the worker has an output, of which this then learns the shape. */
static bool look_up(worker *holder, TF_Tensor *output) {
  remote_value copy = {.owner = holder};
  item_list list = {0};
  Pb__EnqueueReply *reply;
  bool found = worker_new_op_id(holder, &copy.op_id, NULL) == TF_OK;
  items_add_identity(&list, copy.op_id, output, holder->host);
  items_add_release(&list, &copy);
  found = found && items_ask(&list, holder, (channel_request){0}, &reply, NULL) == TF_OK &&
          reply->items[0]->n_shapes == 1 &&
          value_read_shape(output, reply->items[0]->shapes[0], NULL) == TF_OK;
  arena_destroy(&list.memory);
  return found;
}

/* An error does not say which item it was, and none may run again. So this asks for the outputs
 * that are still wanted, and counts the tasks before the first that lacks one. */
static int count_survivors(const batch *self) {
  for (int i = 0; i < self->count - 1; i++) {
    for (int j = 0; j < self->tasks[i]->output_count; j++) {
      TF_Tensor *output = output_of(self->tasks[i], j);
      if (!is_spent(self, output) && !look_up(self->to, output)) return i;
    }
  }
  return self->count - 1;
}

/* Returns how many tasks succeeded. */
static int exchange(batch *self, TF_Status *status) {
  /* These come first, so that no op's failure keeps them from running. */
  remote_value *garbage = keeper_take_garbage(self->to);
  for (const remote_value *each = garbage; each; each = each->next)
    items_add_release(&self->list, each);
  if (write_tasks(self, status) != TF_OK) {
    keeper_return_garbage(self->to, garbage);
    return 0;
  }
  channel_request request = {.lent = self->staged,
                             .lent_count = self->staged_count,
                             .cancellation = self->tasks[0]->cancellation};
  Pb__EnqueueReply *reply;
  if (items_ask(&self->list, self->to, request, &reply, status) != TF_OK) {
    keeper_return_garbage(self->to, garbage);
    note_presence(self, PRESENCE_DOUBTFUL, PRESENCE_DOUBTFUL);
    return count_survivors(self);
  }
  keeper_delete_values(garbage);
  note_presence(self, PRESENCE_SURE, PRESENCE_NONE);
  int done = 0;
  while (done < self->count &&
         read_shapes(self, self->tasks[done], reply->items[self->item_of[done]], status) == TF_OK)
    done++;
  return done;
}

int batch_run(task *first, shared_error **out_error) {
  for (int i = 0; i < first->input_count; i++)
    if ((*out_error = shared_error_retain(handle_wait(handle_of(first->tensors[i]))))) return 0;
  batch self = {.to = order_of(first)->worker};
  choose_tasks(&self, first);

  TF_Status status = {0};
  int done = exchange(&self, &status);
  *out_error = done < self.count ? shared_error_new(&status) : NULL;
  status_destroy(&status);
  for (size_t i = 0; i < self.staged_count; i++) tensor_clear(&self.staged[i]);
  arena_destroy(&self.list.memory);
  return done;
}
