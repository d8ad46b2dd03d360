#include "ops/string/hashes.h"

#include "core/hash.h"
#include "ops/library.h"

/* Each library gives one function. Their headers are for C++, so a build needs neither. */
static uint64_t (*fingerprint64)(const char *bytes, size_t length);
static uint64_t (*siphash)(const uint64_t *key, const char *bytes, uint64_t length);

/* The symbol is util::Fingerprint64(const char *, size_t). */
static optional_library farmhash_library = {
    .file = "libfarmhash.so.0",
    .package = "libfarmhash0",
    .symbols = &(const library_symbol){"_ZN4util13Fingerprint64EPKcm", 0},
    .symbol_count = 1,
    .table = (void *)&fingerprint64};

static optional_library siphash_library = {.file = "libhighwayhash.so.0",
                                           .package = "libhighwayhash0",
                                           .symbols = &(const library_symbol){"SipHashC", 0},
                                           .symbol_count = 1,
                                           .table = (void *)&siphash};

TF_Code hashes_require_farmhash(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_open(&farmhash_library, status);
}

uint64_t hashes_fingerprint64(const char *bytes, size_t length) {
  return fingerprint64(bytes, length);
}

TF_Code hashes_require_siphash(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_open(&siphash_library, status);
}

uint64_t hashes_siphash(const uint64_t key[2], const char *bytes, size_t length) {
  return siphash(key, bytes, length);
}

uint64_t hashes_murmur64(const char *bytes, size_t length) {
  const uint64_t factor = 0xc6a4a7935bd1e995, seed = 0xdecafcaffe;
  const int shift = 47;
  uint64_t hash = seed ^ length * factor;
  for (; length >= 8; bytes += 8, length -= 8) {
    uint64_t word = hash_load64(bytes) * factor;
    hash = (hash ^ (word ^ word >> shift) * factor) * factor;
  }
  if (length > 0) {
    uint64_t tail = 0;
    memcpy(&tail, bytes, length);
    hash = (hash ^ tail) * factor;
  }
  hash = (hash ^ hash >> shift) * factor;
  return hash ^ hash >> shift;
}
