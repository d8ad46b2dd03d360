#include "devices/remote/worker.h"

#include <sys/random.h>

#include "core/lock.h"
#include "devices/remote/functions.h"

static TF_Code adopt_devices(worker *self, const Pb__CreateContextReply *reply, TF_Status *status) {
  enum { MOST_DEVICES = 4096 };
  if (reply->n_devices > MOST_DEVICES)
    return status_invalid(status, "it has more than %d devices", MOST_DEVICES);
  if (!(self->devices = mem_zeroed(reply->n_devices, sizeof(void *))))
    return status_no_memory(status);
  for (size_t i = 0; i < reply->n_devices; i++) {
    device **next = &self->devices[self->device_count++];
    STATUS_RETURN_IF_ERROR(value_device(self->name, reply->devices[i], next, status));
    if (!self->host && strcmp((*next)->name.type, "CPU") == 0) self->host = *next;
  }
  return self->host ? TF_OK : status_invalid(status, "it has no CPU");
}

/* `*out_created` is whether there is a context to close, whatever the outcome. */
static TF_Code create_context(worker *self, const worker_options *options, bool *out_created,
                              TF_Status *status) {
  /* Other clients of the worker choose their ids without asking. */
  if (getentropy(&self->context_id, sizeof self->context_id) != 0)
    return status_set(status, TF_INTERNAL, "the system gave no random bytes for a context's id");
  self->context_id |= 1;
  Pb__ServerDef its_own = *options->server_def;
  its_own.job_name = self->name->job;
  its_own.task_index = self->name->task;
  Pb__CreateContext message = PB__CREATE_CONTEXT__INIT;
  message.server_def = &its_own;
  message.keep_alive_secs = options->keep_alive_secs;
  message.context_id = self->context_id;
  message.clear_existing_contexts = options->clears_contexts;
  channel_request request = {EAGER_METHOD("CreateContext"), &message,
                             .connect_ms = options->connect_ms};
  channel_reply reply = {0};
  STATUS_RETURN_IF_ERROR(channel_call(&self->link, &request, &reply, status));
  *out_created = true;

  arena memory = {0};
  Pb__CreateContextReply *created;
  TF_Code code = channel_decode(&self->link, &reply, &pb__create_context_reply__descriptor, &memory,
                                &created, status);
  if (code == TF_OK && (code = adopt_devices(self, created, status)) != TF_OK)
    status_prefix(status, "%s at %s: ", self->link.task_name, QUOTED(self->link.address));
  arena_destroy(&memory);
  return code;
}

TF_Code worker_call_on_context(worker *self, channel_request request, TF_Status *status) {
  Pb__ContextId message = PB__CONTEXT_ID__INIT;
  message.context_id = self->context_id;
  request.message = &message;
  return channel_call(&self->link, &request, NULL, status);
}

static void close_context(worker *self) {
  worker_call_on_context(self, (channel_request){.method = EAGER_METHOD("CloseContext")}, NULL);
}

TF_Code worker_open(const device_name *task, const char *address, const worker_options *options,
                    worker **out, TF_Status *status) {
  TF_Code code;
  worker *self = *out = mem_alloc(sizeof *self);
  if (!self) return status_no_memory(status);
  *self = (worker){.refs = 1,
                   .name = task,
                   .keep_alive_secs = options->keep_alive_secs,
                   .functions_lock = PTHREAD_MUTEX_INITIALIZER,
                   .lock = PTHREAD_MUTEX_INITIALIZER};
  bool created = false;
  STATUS_TRY(channel_init(&self->link, task->canonical, address, options->timeout_ms, status));
  STATUS_TRY(create_context(self, options, &created, status));
  /* A task that has answered is real, and keeps its name as its devices do. */
  STATUS_TRY(device_name_hold(NULL, task, status));
  STATUS_TRY(keeper_start(self, status));
  return TF_OK;
done:
  if (created) close_context(self);
  worker_release(self);
  *out = NULL;
  return code;
}

TF_Code worker_resume(worker *self, int64_t connect_ms, TF_Status *status) {
  TF_Code code = worker_call_on_context(
      self, (channel_request){.method = EAGER_METHOD("KeepAlive"), .connect_ms = connect_ms},
      status);
  if (code == TF_OK) self->link.is_given_up = false;
  return code;
}

void worker_close(worker *self) {
  keeper_stop(self);
  close_context(self);
  functions_forget_sent(self);
}

void worker_release(worker *self) {
  if (!self || !refcount_release(&self->refs)) return;
  functions_forget_sent(self);
  TFE_DeleteCancellationManager(self->closing);
  channel_destroy(&self->link);
  pthread_mutex_destroy(&self->functions_lock);
  pthread_mutex_destroy(&self->lock);
  mem_free(self->devices);
  mem_free(self);
}

TF_Code worker_enqueue(worker *self, Pb__QueueItem **items, size_t count, channel_request request,
                       channel_reply *reply, TF_Status *status) {
  if (self->is_closed)
    return status_set(status, TF_ABORTED,
                      "the tensors and variables that %s had are gone: their context was deleted, "
                      "or has since connected to it afresh",
                      self->link.task_name);
  Pb__Enqueue message = PB__ENQUEUE__INIT;
  message.context_id = self->context_id;
  message.queue = items;
  message.n_queue = count;
  request.method = EAGER_METHOD("Enqueue");
  request.message = &message;
  return channel_call(&self->link, &request, reply, status);
}
