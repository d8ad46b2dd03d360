/* A ledger records which long strings belong to a tensor from TF_AllocateTensor.
 *
 * Users fill such a tensor in two ways that leave the same bytes. They write a string in place with
 * TF_StringCopy, and then no one else will free it. Or they memcpy an element that someone else
 * frees, perhaps before the tensor goes. So each write in place is noted in the tensor's ledger,
 * which is found from the element's address, and the tensor frees only what was noted. */
#ifndef OPYARD_CORE_STRING_LEDGER_H
#define OPYARD_CORE_STRING_LEDGER_H

#include "core/storage.h"
#include "tensorflow/c/tf_tstring.h"

/* `size` zeroed host bytes that have a ledger. NULL if memory ran out. */
storage *string_ledger_new_storage(size_t size);

/* Where to note the heap bytes that `element` is given; NULL if it lies in no such storage. */
_Atomic(const char *) *string_ledger_entry(const TF_TString *element);

/* For heap bytes that were noted for `element`, and are about to be freed, perhaps through a plain
 * copy of it. The element's storage may be gone. */
void string_ledger_forget(const TF_TString *element, const char *bytes);

#endif
