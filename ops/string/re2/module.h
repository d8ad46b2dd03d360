/* What the RE2 module exports. RE2 is a C++ library, so libopyard reaches it through this small
 * module, which it opens when an op first needs a regular expression. No function here throws or
 * logs, and any number of threads may use one expression. */
#ifndef OPYARD_OPS_STRING_RE2_MODULE_H
#define OPYARD_OPS_STRING_RE2_MODULE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct opyard_re2 opyard_re2;

#pragma GCC visibility push(default)

/* NULL if memory ran out. A bad pattern gives an expression that only the next two accept. */
opyard_re2 *opyard_re2_new(const char *pattern, size_t length);
void opyard_re2_delete(opyard_re2 *self);
/* What is wrong with the pattern, or NULL. */
const char *opyard_re2_error(const opyard_re2 *self);

/* 1 if all of the input matches, 0 if not, and -1 if memory ran out. */
int opyard_re2_full_match(const opyard_re2 *self, const char *input, size_t length);

/* Replaces the first match or all of them, and gives the result to `append`. False if memory ran
 * out. */
bool opyard_re2_replace(const opyard_re2 *self, const char *input, size_t length,
                        const char *rewrite, size_t rewrite_length, bool all,
                        void (*append)(void *out, const char *bytes, size_t length), void *out);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
