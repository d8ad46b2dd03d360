#include "core/spelling.h"

enum { LONGEST_NAME = 96 };

spelling spelling_of_bytes(const char *given, size_t length) {
  return (spelling){given, length, NULL, length < 3 ? 0 : length < 6 ? 1 : length < 14 ? 2 : 3};
}

static bool same_letter(char a, char b) {
  return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

/* Branching at each difference is quicker than a table, because so few edits are allowed. */
static bool is_within(const char *a, size_t a_length, const char *b, size_t b_length,
                      size_t edits) {
  if (a_length > b_length + edits || b_length > a_length + edits) return false;
  for (; a_length && b_length && same_letter(*a, *b); a++, b++) a_length--, b_length--;
  if (!a_length || !b_length) return true;
  if (edits-- == 0) return false;
  bool swapped = a_length > 1 && b_length > 1 && same_letter(a[0], b[1]) && same_letter(a[1], b[0]);
  return is_within(a + 1, a_length - 1, b + 1, b_length - 1, edits) ||
         is_within(a + 1, a_length - 1, b, b_length, edits) ||
         is_within(a, a_length, b + 1, b_length - 1, edits) ||
         (swapped && is_within(a + 2, a_length - 2, b + 2, b_length - 2, edits));
}

bool spelling_is_close(const spelling *search, const char *candidate, size_t length) {
  return length <= LONGEST_NAME &&
         is_within(search->given, search->length, candidate, length, search->distance);
}

void spelling_consider(spelling *search, const char *candidate, size_t length) {
  if (!spelling_is_close(search, candidate, length)) return;
  size_t distance = 0;
  while (!is_within(search->given, search->length, candidate, length, distance)) distance++;
  if (search->closest && distance == search->distance && strcmp(candidate, search->closest) >= 0)
    return;
  search->closest = candidate;
  search->distance = distance;
}

void spelling_suggest(text *out, const char *closest) {
  if (!closest) return;
  text_add(out, ". The closest name is ");
  text_add_quoted(out, closest);
}
