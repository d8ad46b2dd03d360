#include "ops/string/re2/module.h"

#include <re2/re2.h>

#include <string>

struct opyard_re2 : RE2 {
  using RE2::RE2;
};

opyard_re2 *opyard_re2_new(const char *pattern, size_t length) try {
  return new opyard_re2({pattern, length}, RE2::Quiet);
} catch (...) {
  return nullptr;
}

void opyard_re2_delete(opyard_re2 *self) { delete self; }

const char *opyard_re2_error(const opyard_re2 *self) {
  return self->ok() ? nullptr : self->error().c_str();
}

int opyard_re2_full_match(const opyard_re2 *self, const char *input, size_t length) try {
  return RE2::FullMatch({input, length}, *self) ? 1 : 0;
} catch (...) {
  return -1;
}

bool opyard_re2_replace(const opyard_re2 *self, const char *input, size_t length,
                        const char *rewrite, size_t rewrite_length, bool all,
                        void (*append)(void *out, const char *bytes, size_t length),
                        void *out) try {
  std::string result(input, length);
  if (all)
    RE2::GlobalReplace(&result, *self, {rewrite, rewrite_length});
  else
    RE2::Replace(&result, *self, {rewrite, rewrite_length});
  append(out, result.data(), result.size());
  return true;
} catch (...) {
  return false;
}
