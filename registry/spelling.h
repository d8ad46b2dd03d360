/* Finding the name that a misspelt one was meant to be. */
#ifndef OPYARD_REGISTRY_SPELLING_H
#define OPYARD_REGISTRY_SPELLING_H

#include "registry/op_def.h"

typedef struct spelling {
  const char *given;
  size_t length;
  const char *closest; /* NULL while nothing is close */
  size_t distance;     /* of `closest`; at first, the most that counts as close */
} spelling;

spelling spelling_of(const char *given);

/* Keeps the candidate that is the fewest edits away, and of those the first in the alphabet. Case
 * does not count, and a swap of neighbours is one edit. */
void spelling_consider(spelling *search, const char *candidate, size_t length);
/* Whether a candidate, which needs no NUL, is as close as any so far. */
bool spelling_is_close(const spelling *search, const char *candidate, size_t length);

/* The attribute, or the argument, of `def` that `name` is close to; or NULL. */
const char *spelling_closest_attr(const op_def *def, const char *name);
const char *spelling_closest_arg(const op_def *def, const char *name);

/* The name in `attrs` that `def` lacks and that was probably meant to be `wanted`, or NULL. */
const char *spelling_stray_attr(const op_def *def, const attr_set *attrs, interned wanted);
/* Goes on after "attribute ... is not set", if `attrs` has a misspelling of it. */
void spelling_point_out_stray(text *out, const op_def *def, const attr_set *attrs,
                              interned missing);

/* Adds ". The closest name is 'NAME'", unless that is NULL. */
void spelling_suggest(text *out, const char *closest);

#endif
