/* What a worker answers is untrusted. A transport that gives each call a prepared reply stands in
 * for it, so these tests need no network. */
#include "devices/remote/items.h"
#include "proto/text_format.h"
#include "tests/support/testing.h"

#define TASK "/job:worker/replica:0/task:1"

static text answer;
static const char *unknown_error; /* what the call fails with instead, unless NULL */

static bool retry_if_down(transport_channel *connection UNUSED) { return false; }

static transport_call *new_call(transport_channel *connection UNUSED, const char *method UNUSED,
                                int64_t timeout_ms UNUSED) {
  return (transport_call *)&answer;
}

static void add(transport_call *call UNUSED, const void *bytes UNUSED, size_t size UNUSED,
                void (*release)(void *), void *argument) {
  if (release) release(argument);
}

static void start(transport_call *call UNUSED, bool waits_for_peer UNUSED) {}

static bool wait_for_reply(transport_call *call UNUSED, int64_t timeout_ms UNUSED,
                           transport_outcome *out) {
  *out = (transport_outcome){.code = TF_OK, .reply_size = answer.length};
  if (unknown_error)
    *out = (transport_outcome){TF_UNKNOWN, unknown_error, strlen(unknown_error), 0};
  return true;
}

static void read_reply(transport_call *call UNUSED, void *reply) {
  memcpy(reply, text_string(&answer), answer.length);
}

static void delete_call(transport_call *call UNUSED) {}

static const transport mock = {.retry_if_down = retry_if_down,
                               .new_call = new_call,
                               .add = add,
                               .start = start,
                               .wait = wait_for_reply,
                               .read = read_reply,
                               .delete_call = delete_call};

static worker peer = {.refs = 1,
                      .link = {.carrier = &mock, .task_name = TASK, .address = "a mock"},
                      .lock = PTHREAD_MUTEX_INITIALIZER};

/* The two ways in which a reply is read: decoded whole, as an op's is, or in place. */

static void run_op(const TF_Tensor *remote) {
  item_list list = {0};
  Pb__EnqueueReply *reply;
  items_add_identity(&list, 1, remote, peer.host);
  items_ask(&list, &peer, (channel_request){0}, &reply, test_status);
  arena_destroy(&list.memory);
}

static void fetch(const TF_Tensor *remote) {
  TF_Tensor fetched = {0};
  if (value_fetch(&fetched, remote, test_status) != TF_OK) return;
  assert_true(((const float *)tensor_data(&fetched))[1] == 7);
  tensor_clear(&fetched);
}

#define TENSOR(size, rest) \
  "items { tensors { dtype: DT_FLOAT tensor_shape { dim { size: " #size " } } " rest " } }"

static const struct reply_row {
  const char *name;
  void (*ask)(const TF_Tensor *remote);
  const char *message; /* an EnqueueReply as text */
  const char *bytes;   /* what follows it */
  const char *refusal;
  int64_t length; /* of the remote vector; 2 if left out */
} rows[] = {
    {"a sound answer to an op", run_op, .message = "items { shapes {} }"},
    {"a field that is cut off", run_op, .bytes = "\x0a\x05\x0a", .refusal = "cut off"},
    {"an inner field that is cut off", run_op, .bytes = "\x0a\x02\x0a\x7f", .refusal = "cut off"},
    {"a number for a message", run_op, .bytes = "\x08\x01", .refusal = "wrong type"},
    {"no answer", run_op, .refusal = "0 answers to 1 requests"},
    {"two answers", run_op, "items {} items {}", .refusal = "2 answers to 1 requests"},

    {"a sound tensor", fetch, .message = TENSOR(2, "float_val: [3, 7]")},
    {"a stray byte after the tensor", fetch, TENSOR(2, ""), "\xff", .refusal = "cut off"},
    {"no tensor", fetch, "items {}", .refusal = "not the float[2]"},
    {"a huge shape", fetch, TENSOR(1099511627776, ""), .refusal = "not the float[2]"},
    {"too few bytes", fetch, TENSOR(2, "tensor_content: 'four'"), .refusal = "4 bytes of content"},
    {"too few bytes to read in place", fetch, TENSOR(4096, "tensor_content: 'four'"),
     .refusal = "4 bytes of content", .length = 4096},
};

static void test_reply(void **state) {
  const struct reply_row *row = *state;
  TF_SetStatus(test_status, TF_OK, "");
  if (row->message)
    proto_text_to_wire(&pb__enqueue_reply__descriptor, row->message, strlen(row->message), &answer,
                       test_status);
  if (row->bytes) text_add(&answer, row->bytes);
  TF_Tensor remote = {0};
  peer.host = device_cpu(0, test_status);
  value_init_tensor(&remote, TF_FLOAT, peer.host, (remote_value){.owner = &peer}, test_status);
  value_set_shape(&remote, (shape){1, &(int64_t){row->length ? row->length : 2}}, test_status);
  assert_ok(test_status);

  row->ask(&remote);
  tensor_clear(&remote);
  text_destroy(&answer);
  if (row->refusal)
    assert_status(test_status, TF_INTERNAL, TASK " gave a bad reply", row->refusal);
  else
    assert_ok(test_status);
}

static const struct failure_row {
  const char *message;
  TF_Code code;
} failure_rows[] = {
    {"Stream removed", TF_UNAVAILABLE},
    {"Stream removed (Socket closed)", TF_UNAVAILABLE},
    {"Stream", TF_UNKNOWN},
    {"an op said: Stream removed", TF_UNKNOWN},
};

static void test_failure(void **state) {
  const struct failure_row *row = *state;
  unknown_error = row->message;
  Pb__EnqueueReply *reply;
  item_list list = {0};
  items_ask(&list, &peer, (channel_request){0}, &reply, test_status);
  arena_destroy(&list.memory);
  unknown_error = NULL;
  assert_status(test_status, row->code, TASK, row->message);
}

int main(void) {
  return test_run_rows(rows, test_reply) + test_run_rows(failure_rows, test_failure);
}
