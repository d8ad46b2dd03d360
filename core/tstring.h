/* TF_TString, for callers that must know when memory runs out. */
#ifndef OPYARD_CORE_TSTRING_H
#define OPYARD_CORE_TSTRING_H

#include <stdbool.h>

#include "tensorflow/c/tf_tstring.h"

/* Leaves `string` empty on failure. `bytes` may point into it. */
bool tstring_assign(TF_TString *string, const char *bytes, size_t size);

/* The same with another element's bytes or, if that holds an object, with that object. */
bool tstring_copy(TF_TString *to, const TF_TString *from);

/* Frees `bytes`, which a ledger noted for `element`, if that still holds them. */
void tstring_free_noted(TF_TString *element, const char *bytes);

#endif
