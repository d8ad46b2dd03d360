/* A growing run of bytes, always followed by a NUL. A zeroed text is empty.
 *
 * Appending never fails on the spot: check `failed` at the end. Appending to NULL does nothing. */
#ifndef OPYARD_CORE_TEXT_H
#define OPYARD_CORE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "core/compiler.h"

typedef struct text {
  char *data;
  size_t length;
  size_t capacity;
  bool failed;
} text;

/* strcmp(a, b) == 0 without a call, for strings that are a few bytes long or differ early. */
static inline bool text_short_equal(const char *a, const char *b) {
  for (; *a == *b; a++, b++)
    if (*a == '\0') return true;
  return false;
}

/* Makes room for `extra` more bytes and the NUL. */
bool text_reserve(text *self, size_t extra);
void text_add_bytes(text *self, const void *bytes, size_t length);
void text_add(text *self, const char *string);
void text_add_int(text *self, int64_t value);
/* Users' text, in single quotes: control bytes are escaped, and a long one is cut short. */
void text_add_quoted_bytes(text *self, const char *bytes, size_t length);
void text_add_quoted(text *self, const char *string);
/* Users' text that is usually a plain word: as it is if so, and otherwise quoted. */
void text_add_name(text *self, const char *name);
void text_format(text *self, const char *format, ...) PRINTF_LIKE(2);
void text_vformat(text *self, const char *format, va_list arguments);

/* A quoted string as a value, for use as an argument of status_set. */
typedef struct text_label {
  char string[256];
} text_label;

text_label text_quote(const char *bytes, size_t length);

#define QUOTED_BYTES(bytes, length) (text_quote(bytes, length).string)
#define QUOTED(c_string) QUOTED_BYTES(c_string, strlen(c_string))

static inline const char *text_string(const text *self) { return self->data ? self->data : ""; }

static inline bool text_spells(const char *bytes, size_t length, const char *string) {
  return strlen(string) == length && memcmp(bytes, string, length) == 0;
}

/* An ASCII letter, digit or underscore, whatever the locale. */
static inline bool text_is_word_byte(char byte) {
  return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || (byte >= '0' && byte <= '9') ||
         byte == '_';
}

/* Empties the text and keeps its memory. */
void text_clear(text *self);
void text_destroy(text *self);

#endif
