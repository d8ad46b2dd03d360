/* Finding the name that a misspelt one was meant to be. */
#ifndef OPYARD_CORE_SPELLING_H
#define OPYARD_CORE_SPELLING_H

#include <string.h>

#include "core/text.h"

typedef struct spelling {
  const char *given;
  size_t length;
  const char *closest; /* NULL while nothing is close */
  size_t distance;     /* of `closest`; at first, the most that counts as close */
} spelling;

spelling spelling_of_bytes(const char *given, size_t length);
static inline spelling spelling_of(const char *given) {
  return spelling_of_bytes(given, strlen(given));
}

/* Keeps the candidate that is the fewest edits away, and of those the first in the alphabet. Case
 * does not count, and a swap of neighbours is one edit. */
void spelling_consider(spelling *search, const char *candidate, size_t length);
/* Whether a candidate, which needs no NUL, is as close as any so far. */
bool spelling_is_close(const spelling *search, const char *candidate, size_t length);

/* Adds ". The closest name is 'NAME'", unless that is NULL. */
void spelling_suggest(text *out, const char *closest);

#endif
