/* Calls with one request and one reply, as bytes: all that the gRPC module knows of. */
#ifndef OPYARD_DEVICES_REMOTE_TRANSPORT_H
#define OPYARD_DEVICES_REMOTE_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/tf_status.h"

typedef struct transport_channel transport_channel;
typedef struct transport_call transport_call;

typedef struct transport_outcome {
  TF_Code code;
  const char *message; /* lasts as long as the call, and has no NUL at its end */
  size_t message_length;
  size_t reply_size;
} transport_outcome;

/* Any thread may use a channel. A call is one thread's, except for `cancel`. */
typedef struct transport {
  /* Connects only when there is a call to make, and again whenever the connection is lost. */
  transport_channel *(*open)(const char *address);
  void (*close)(transport_channel *channel);
  /* Whether connecting has failed. If so, it is tried again at once, but gets ahead only while some
   * call waits. */
  bool (*retry_if_down)(transport_channel *channel);

  /* `method` lives for good, and a `timeout_ms` of 0 sets no limit. NULL if memory ran out. */
  transport_call *(*new_call)(transport_channel *channel, const char *method, int64_t timeout_ms);
  /* Appends to the request. The bytes are copied, unless there is a `release` to call, on any
   * thread, when they are no longer needed. */
  void (*add)(transport_call *call, const void *bytes, size_t size, void (*release)(void *),
              void *argument);
  /* Sends the request at most once. A call that `waits_for_peer` does not fail while there is no
   * connection. */
  void (*start)(transport_call *call, bool waits_for_peer);
  /* False if the call has not ended after `timeout_ms`; 0 sets no limit. */
  bool (*wait)(transport_call *call, int64_t timeout_ms, transport_outcome *out);
  void (*cancel)(transport_call *call);
  /* Copies the reply of a call that succeeded. */
  void (*read)(transport_call *call, void *reply);
  /* For a call that has ended, or was never started. */
  void (*delete_call)(transport_call *call);
} transport;

/* Loads the module on first use. NULL, with TF_UNIMPLEMENTED, if it cannot be loaded. */
const transport *transport_get(TF_Status *status);

/* Whether it was loaded before a fork. Its threads are then gone, and its sockets are the parent's,
 * so none of its functions may be called. */
bool transport_is_inherited(void);

#endif
