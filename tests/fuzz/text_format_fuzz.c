/* Text as each of several messages. */
#include "proto/text_format.h"
#include "proto/text_model.pb-c.h"
#include "proto/wire.h"
#include "tests/fuzz/fuzz.h"

static bool read_as(const ProtobufCMessageDescriptor *type, const char *data, size_t size,
                    TF_Status *status) {
  text wire = {0};
  status_clear(status);
  bool accepted = proto_text_to_wire(type, data, size, &wire, status) == TF_OK;
  FUZZ_CHECK(accepted || (wire.length == 0 && strncmp(TF_Message(status), "line ", 5) == 0));
  if (accepted) {
    TF_Code code = proto_validate(type, wire_of_text(&wire), status);
    FUZZ_CHECK(code == TF_OK || strstr(TF_Message(status), "contains a NUL byte"));
  }
  fuzz_check_message(status);
  text_destroy(&wire);
  return accepted;
}

bool fuzz_text_format(const char *data, size_t size, TF_Status *status) {
  bool accepted = read_as(&pb__attr_value__descriptor, data, size, status);
  accepted |= read_as(&pb_text__graph_def__descriptor, data, size, status);
  return read_as(&pb_text__saved_model__descriptor, data, size, status) || accepted;
}
