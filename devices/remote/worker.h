/* A worker: one task, the context that it holds for us, and the tensors in that. */
#ifndef OPYARD_DEVICES_REMOTE_WORKER_H
#define OPYARD_DEVICES_REMOTE_WORKER_H

#include "core/lock.h"
#include "devices/remote/channel.h"
#include "proto/remote.pb-c.h"
#include "runtime/device/device.h"

typedef enum presence {
  PRESENCE_NONE,
  PRESENCE_SURE,
  PRESENCE_DOUBTFUL, /* it was to be made, or freed, by a request that failed */
} presence;

/* What the storage of a remote tensor points to. Once that goes, the worker is told to free it. */
typedef struct remote_value {
  struct worker *owner;         /* a reference, while there is a storage */
  const struct executor *maker; /* the executor that it was queued on, or NULL */
  int64_t op_id;
  int32_t output;
  presence presence;
  struct remote_value *next;
} remote_value;

typedef struct worker {
  refcount refs;
  channel link;
  const device_name *name; /* of the task */
  uint64_t context_id;
  int keep_alive_secs;
  device **devices;
  int device_count;
  device *host; /* its first CPU */
  _Atomic int64_t last_op_id;
  _Atomic bool is_closed;

  pthread_mutex_t functions_lock;
  struct sent_functions *functions;

  /* The keeper is a thread that keeps the context alive, and frees what no request has. */
  pthread_t keeper;
  TFE_CancellationManager *closing;
  pthread_mutex_t lock; /* for the rest */
  condition wakes_keeper;
  bool keeper_is_idle;
  remote_value *garbage, *doubtful;
} worker;

typedef struct worker_options {
  const Pb__ServerDef *server_def;
  int keep_alive_secs;
  bool clears_contexts;
  int64_t timeout_ms, connect_ms;
} worker_options;

/* Creates a context on a task. After a success, worker_close comes before the last release. */
TF_Code worker_open(const device_name *task, const char *address, const worker_options *options,
                    worker **out, TF_Status *status);
/* OK if the task still has the context. Then it can be used again after a silence. */
TF_Code worker_resume(worker *self, int64_t connect_ms, TF_Status *status);
/* Deletes the context, with all its tensors. Whatever is sent afterwards gives TF_ABORTED. */
void worker_close(worker *self);
void worker_release(worker *self);

static inline worker *worker_retain(worker *self) {
  refcount_retain(&self->refs);
  return self;
}

/* For a method that takes only the id of the context, which this adds to `request`. */
TF_Code worker_call_on_context(worker *self, channel_request request, TF_Status *status);

/* Runs the items in order, and stops at the first that fails. `request` lacks only its method and
 * message. */
TF_Code worker_enqueue(worker *self, Pb__QueueItem **items, size_t count, channel_request request,
                       channel_reply *reply, TF_Status *status);

/* value.c */

/* For an op's outputs. TF_RESOURCE_EXHAUSTED once they have all been used. */
TF_Code worker_new_op_id(worker *self, int64_t *out, TF_Status *status);

/* The immortal device that a worker has described. */
TF_Code value_device(const device_name *task, const Pb__CreateContextReply__Device *described,
                     device **out, TF_Status *status);

/* Initializes an unset tensor as a scalar that the worker does not have yet. */
TF_Code value_init_tensor(TF_Tensor *tensor, TF_DataType dtype, device *home, remote_value value,
                          TF_Status *status);
/* Each gives that tensor its real shape, once. Other threads may meanwhile call value_of. */
TF_Code value_set_shape(TF_Tensor *tensor, shape whole, TF_Status *status);
TF_Code value_read_shape(TF_Tensor *tensor, const Pb__TensorShape *message, TF_Status *status);

static inline remote_value *value_of(const TF_Tensor *tensor) { return tensor_data(tensor); }

/* fetch.c */

/* As device_driver.fetch. */
TF_Code value_fetch(TF_Tensor *tensor, const TF_Tensor *source, TF_Status *status);

/* keeper.c */

TF_Code keeper_start(worker *self, TF_Status *status);
void keeper_stop(worker *self);
/* Takes over a value whose storage has gone. */
void keeper_discard(worker *self, remote_value *value);
/* The discarded values that the worker surely has, for the caller to send and then to delete. */
remote_value *keeper_take_garbage(worker *self);
void keeper_delete_values(remote_value *list);
/* Instead of deleting them, after a request that may not have reached the worker. */
void keeper_return_garbage(worker *self, remote_value *list);

#endif
