/* A tensor list as TensorFlow writes one in a TensorProto, for constants and remote workers. */
#ifndef OPYARD_OPS_LIST_SERIAL_H
#define OPYARD_OPS_LIST_SERIAL_H

#include "ops/list/list.h"

/* The `serialize` of list_type. */
TF_Code list_serialize(const void *list, TF_Buffer *out, TF_Status *status);

/* Makes an empty element hold the list that untrusted bytes describe. The caller deallocates the
 * element whatever the outcome. */
TF_Code list_decode(const char *bytes, size_t size, TF_TString *element, TF_Status *status);

#endif
