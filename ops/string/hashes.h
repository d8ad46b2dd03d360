/* The hashes of strings that TensorFlow's ops promise never to change. Trained weights depend on
 * them, so each gives TensorFlow's very bits.
 *
 * Two come from optional libraries (see ops/library.h). A kernel that calls one names the function
 * beside it as its `require`. */
#ifndef OPYARD_OPS_STRING_HASHES_H
#define OPYARD_OPS_STRING_HASHES_H

#include "core/attr_set.h"

/* FarmHash's Fingerprint64. `attrs` is not read. */
TF_Code hashes_require_farmhash(const attr_set *attrs, TF_Status *status);
uint64_t hashes_fingerprint64(const char *bytes, size_t length);

/* SipHash-2-4. */
TF_Code hashes_require_siphash(const attr_set *attrs, TF_Status *status);
uint64_t hashes_siphash(const uint64_t key[2], const char *bytes, size_t length);

/* MurmurHash64A with TensorFlow's seed, which it calls Hash64. It needs no library. */
uint64_t hashes_murmur64(const char *bytes, size_t length);

#endif
