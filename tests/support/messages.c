#include "tests/support/messages.h"

#include "proto/text_format.h"

TF_Buffer *test_message(const ProtobufCMessageDescriptor *type, const char *source) {
  text wire = {0};
  status_clear(test_status);
  proto_text_to_wire(type, source, strlen(source), &wire, test_status);
  assert_ok(test_status);
  TF_Buffer *bytes = TF_NewBufferFromString(wire.data, wire.length);
  text_destroy(&wire);
  return bytes;
}

static TF_Buffer *normalize(TF_Buffer *bytes, const ProtobufCMessageDescriptor *type) {
  arena memory = {0};
  ProtobufCMessage *message;
  assert_int_equal(proto_decode(type, bytes->data, bytes->length, &memory, &message, NULL), TF_OK);
  TF_DeleteBuffer(bytes);
  return proto_finish(message, &memory, NULL);
}

void test_check_message(TF_Buffer *bytes, const ProtobufCMessageDescriptor *type,
                        const char *source, const char *file, int line) {
  _assert_true(bytes != NULL, TF_Message(test_status), file, line);
  TF_Buffer *got = normalize(bytes, type), *wanted = normalize(test_message(type, source), type);
  _assert_int_equal(got->length, wanted->length, file, line);
  _assert_memory_equal(got->data, wanted->data, got->length, file, line);
  TF_DeleteBuffer(got);
  TF_DeleteBuffer(wanted);
}

TF_Buffer *test_mutate(const TF_Buffer *original, uint64_t *seed) {
  static const unsigned char edges[] = {0, 1, 0x7f, 0x80, 0xff};
  text copy = {0};
  text_add_bytes(&copy, original->data, original->length);
  /* Appended to itself, a message repeats its fields, which a decoder has to merge. */
  if (test_random(seed, 4) == 0) text_add_bytes(&copy, original->data, original->length);
  for (uint64_t edits = 1 + test_random(seed, 3); edits > 0 && copy.length > 0; edits--) {
    size_t at = test_random(seed, copy.length);
    unsigned char *byte = (unsigned char *)copy.data + at;
    switch (test_random(seed, 8)) {
      case 0: copy.length = at; break;
      case 1: memmove(byte, byte + 1, --copy.length - at); break;
      case 2: *byte = edges[test_random(seed, COUNT_OF(edges))]; break;
      case 3: *byte = (unsigned char)copy.data[test_random(seed, copy.length)]; break;
      default: *byte ^= 1U << test_random(seed, 8); break;
    }
  }
  TF_Buffer *damaged = TF_NewBufferFromString(copy.data, copy.length);
  text_destroy(&copy);
  return damaged;
}
