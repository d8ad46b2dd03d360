#include <stdlib.h>

#include "runtime/device/name.h"
#include "tests/fuzz/fuzz.h"

bool fuzz_device_name(const char *data, size_t size, TF_Status *status) {
  char *spelling = strndup(data, size);
  intern_refs held = {0};
  const device_name *name, *again, *canonical;
  bool accepted = device_name_parse(&held, spelling, &name, status) == TF_OK;
  if (accepted) {
    FUZZ_CHECK(device_name_parse(&held, spelling, &again, status) == TF_OK && again == name);
    FUZZ_CHECK(device_name_parse(&held, name->canonical, &canonical, status) == TF_OK);
    FUZZ_CHECK(strcmp(canonical->canonical, name->canonical) == 0);
    /* As in TensorFlow, a number without a type is not written. */
    device_name written = *name;
    if (!written.type) written.id = DEVICE_ANY;
    FUZZ_CHECK(device_name_fits(&written, canonical) && device_name_fits(canonical, &written));
    FUZZ_CHECK(device_name_is_open(&written) == !name->canonical[0]);
  }
  intern_refs_destroy(&held);
  free(spelling);
  return accepted;
}
