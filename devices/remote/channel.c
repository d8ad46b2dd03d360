#include "devices/remote/channel.h"

enum { LEND_FROM_BYTES = 32 << 10, LONGEST_MESSAGE = 8 << 10, RECONNECT_MS = 200 };

static TF_Code refuse_in_child(interned task_name, TF_Status *status) {
  return status_set(status, TF_FAILED_PRECONDITION,
                    "%s is out of reach: this process was forked from one that had used remote "
                    "devices, and gRPC does not survive that. Fork before connecting",
                    task_name);
}

TF_Code channel_init(channel *self, interned task_name, const char *address, int64_t timeout_ms,
                     TF_Status *status) {
  if (transport_is_inherited()) return refuse_in_child(task_name, status);
  if (!(self->carrier = transport_get(status))) return TF_UNIMPLEMENTED;
  self->task_name = task_name;
  self->timeout_ms = timeout_ms;
  if (!(self->address = mem_strdup(address))) return status_no_memory(status);
  self->connection = self->carrier->open(address);
  return TF_OK;
}

void channel_destroy(channel *self) {
  if (self->connection && !transport_is_inherited()) self->carrier->close(self->connection);
  mem_free(self->address);
}

/* Serializing. */

typedef struct request_writer {
  ProtobufCBuffer base;
  const transport *carrier;
  transport_call *call;
  const TF_Tensor *lent, *lent_end;
  text gathered;
} request_writer;

static void pass_gathered(request_writer *self) {
  if (self->gathered.length == 0 || self->gathered.failed) return;
  self->carrier->add(self->call, self->gathered.data, self->gathered.length, NULL, NULL);
  text_clear(&self->gathered);
}

static void release_lent(void *bytes) { storage_release(bytes); }

/* The storage that a large run of bytes is, or NULL. */
static storage *find_lent(request_writer *self, const void *bytes) {
  for (const TF_Tensor *each = self->lent; each != self->lent_end; each++) {
    if (tensor_data(each) != bytes) continue;
    self->lent = each + 1;
    return each->storage;
  }
  return NULL;
}

static void append(ProtobufCBuffer *base, size_t size, const uint8_t *bytes) {
  request_writer *self = (request_writer *)base;
  if (size < LEND_FROM_BYTES) {
    if (size) text_add_bytes(&self->gathered, bytes, size);
    return;
  }
  pass_gathered(self);
  storage *owner = find_lent(self, bytes);
  if (owner) refcount_retain(&owner->refs);
  self->carrier->add(self->call, bytes, size, owner ? release_lent : NULL, owner);
}

static TF_Code write_request(const channel *self, transport_call *call,
                             const channel_request *request, TF_Status *status) {
  request_writer writer = {{append},
                           self->carrier,
                           call,
                           request->lent,
                           request->lent ? request->lent + request->lent_count : NULL,
                           {0}};
  size_t size = protobuf_c_message_pack_to_buffer(request->message, &writer.base);
  pass_gathered(&writer);
  bool failed = writer.gathered.failed;
  text_destroy(&writer.gathered);
  if (size > PROTO_MAX_SIZE)
    return status_invalid(status, "%zu bytes cannot go to %s at once: a message holds under 2 GB",
                          size, self->task_name);
  return failed ? status_no_memory(status) : TF_OK;
}

/* Waiting. */

static void cancel_call(void *argument) {
  if (!transport_is_inherited()) transport_get(NULL)->cancel(argument);
}

/* Starts the call, and makes `cancellation` end it. The token is for deregistering. */
static TFE_CancellationToken start(const channel *self, transport_call *call, bool waits_for_peer,
                                   TFE_CancellationManager *cancellation) {
  TFE_CancellationToken token = cancellation ? TFE_CancellationManagerGetToken(cancellation) : 0;
  TFE_CancelCallback callback = {cancel_call, call};
  if (cancellation &&
      !TFE_CancellationManagerRegisterCallback(cancellation, token, &callback, NULL))
    self->carrier->cancel(call);
  self->carrier->start(call, waits_for_peer);
  return token;
}

/* gRPC says UNKNOWN, in these words, for some connections that break in the middle of a call. */
static TF_Code code_of(const transport_outcome *outcome) {
  static const char lost[] = "Stream removed";
  bool is_lost = outcome->code == TF_UNKNOWN && outcome->message_length >= strlen(lost) &&
                 memcmp(outcome->message, lost, strlen(lost)) == 0;
  return is_lost ? TF_UNAVAILABLE : outcome->code;
}

/* A worker that has no health service refuses this at once, without a thread that runs ops. So it
 * answers however busy it is, which it does not do for KeepAlive. */
static TF_Code probe(channel *self, int64_t timeout_ms, bool waits_for_peer,
                     TFE_CancellationManager *cancellation) {
  const transport *carrier = self->carrier;
  transport_call *call =
      carrier->new_call(self->connection, "/grpc.health.v1.Health/Check", timeout_ms);
  if (!call) return TF_RESOURCE_EXHAUSTED;
  TFE_CancellationToken token = start(self, call, waits_for_peer, cancellation);
  transport_outcome outcome;
  carrier->wait(call, 0, &outcome);
  if (cancellation) TFE_CancellationManagerDeregisterCallback(cancellation, token);
  carrier->delete_call(call);
  return code_of(&outcome);
}

/* Otherwise calls would go on failing for seconds after the task is back. */
static void reconnect(channel *self, TFE_CancellationManager *cancellation) {
  if (self->carrier->retry_if_down(self->connection)) probe(self, RECONNECT_MS, true, cancellation);
}

bool channel_is_alive(channel *self) {
  if (transport_is_inherited()) return false;
  reconnect(self, NULL);
  TF_Code code = probe(self, self->timeout_ms, false, NULL);
  return code == TF_OK || code == TF_UNIMPLEMENTED;
}

/* False if the task fell silent. The call has ended either way. */
static bool await(channel *self, transport_call *call, const channel_request *request,
                  transport_outcome *out) {
  const transport *carrier = self->carrier;
  if (request->connect_ms) return carrier->wait(call, 0, out);
  for (;;) {
    int64_t half = (self->timeout_ms + 1) / 2;
    if (carrier->wait(call, half, out)) return true;
    if (probe(self, half, false, request->cancellation) == TF_DEADLINE_EXCEEDED) break;
  }
  if (carrier->wait(call, 1, out)) return true;
  carrier->cancel(call);
  carrier->wait(call, 0, out);
  return false;
}

/* Reporting. */

static text *begin_error(const channel *self, TF_Code code, TF_Status *status) {
  text *message = status_begin(status, code);
  text_format(message, "%s at %s: ", self->task_name, QUOTED(self->address));
  return message;
}

static TF_Code report_silence(const channel *self, TF_Status *status) {
  text_format(begin_error(self, TF_DEADLINE_EXCEEDED, status),
              "it was silent for %lld ms, and is given up until TFE_ContextUpdateServerDef",
              (long long)self->timeout_ms);
  return TF_DEADLINE_EXCEEDED;
}

static TF_Code report(const channel *self, const channel_request *request,
                      const transport_outcome *outcome, TF_Status *status) {
  TF_Code code = code_of(outcome);
  text *message = begin_error(self, code, status);
  if (request->connect_ms && code == TF_DEADLINE_EXCEEDED) {
    text_add(message, "no worker answered there in time");
    return code;
  }
  for (size_t i = 0; i < outcome->message_length && i < LONGEST_MESSAGE; i++) {
    unsigned char byte = (unsigned char)outcome->message[i];
    bool is_control = (byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f;
    text_add_bytes(message, is_control ? "?" : &outcome->message[i], 1);
  }
  return code;
}

TF_Code channel_blame(const channel *self, TF_Status *status) {
  if (status) status->code = TF_INTERNAL;
  status_prefix(status, "%s gave a bad reply: ", self->task_name);
  return TF_INTERNAL;
}

/* Calling. */

static TF_Code take_reply(const channel *self, transport_call *call, size_t size,
                          channel_reply *reply, TF_Status *status) {
  size_t padding = (reply->tail_size - size) % MEM_ALIGNMENT;
  if (!(reply->bytes = storage_new(padding + size))) return status_no_memory(status);
  uint8_t *start = (uint8_t *)reply->bytes->data + padding;
  self->carrier->read(call, start);
  reply->wire = (proto_reader){start, start + size};
  return TF_OK;
}

static TF_Code exchange(channel *self, transport_call *call, const channel_request *request,
                        channel_reply *reply, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(write_request(self, call, request, status));
  TFE_CancellationToken token = start(self, call, request->connect_ms != 0, request->cancellation);
  transport_outcome outcome;
  bool answered = await(self, call, request, &outcome);
  if (request->cancellation)
    TFE_CancellationManagerDeregisterCallback(request->cancellation, token);
  if (!answered) {
    self->is_given_up = true;
    return report_silence(self, status);
  }
  if (outcome.code != TF_OK) return report(self, request, &outcome, status);
  return reply ? take_reply(self, call, outcome.reply_size, reply, status) : TF_OK;
}

TF_Code channel_call(channel *self, const channel_request *request, channel_reply *reply,
                     TF_Status *status) {
  if (transport_is_inherited()) return refuse_in_child(self->task_name, status);
  if (self->is_given_up && !request->connect_ms) return report_silence(self, status);
  if (!request->connect_ms) reconnect(self, request->cancellation);
  transport_call *call =
      self->carrier->new_call(self->connection, request->method, request->connect_ms);
  if (!call) return status_no_memory(status);
  TF_Code code = exchange(self, call, request, reply, status);
  self->carrier->delete_call(call);
  return code;
}

TF_Code channel_decode(const channel *self, channel_reply *reply,
                       const ProtobufCMessageDescriptor *type, arena *memory,
                       void *out_message_pointer, TF_Status *status) {
  TF_Code code = proto_decode(type, reply->wire.at, (size_t)(reply->wire.end - reply->wire.at),
                              memory, out_message_pointer, status);
  storage_release(reply->bytes);
  return code == TF_INVALID_ARGUMENT ? channel_blame(self, status) : code;
}
