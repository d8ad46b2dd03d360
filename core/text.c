#include "core/text.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "core/mem.h"

enum { FIRST_CAPACITY = 256 };

bool text_reserve(text *self, size_t extra) {
  if (!self || self->failed) return false;
  if (extra < self->capacity - self->length) return true;
  size_t capacity = self->capacity ? 2 * self->capacity : FIRST_CAPACITY;
  if (capacity <= self->length + extra) capacity = self->length + extra + 1;
  char *data = extra < PTRDIFF_MAX - self->length ? mem_resize(self->data, capacity) : NULL;
  if (!data) {
    self->failed = true;
    return false;
  }
  self->data = data;
  self->capacity = capacity;
  return true;
}

void text_add_bytes(text *self, const void *bytes, size_t length) {
  if (!text_reserve(self, length)) return;
  if (length) memcpy(self->data + self->length, bytes, length);
  self->length += length;
  self->data[self->length] = '\0';
}

void text_add(text *self, const char *string) { text_add_bytes(self, string, strlen(string)); }

void text_add_int(text *self, int64_t value) { text_format(self, "%lld", (long long)value); }

static bool continues_utf8(char byte) { return ((unsigned char)byte & 0xc0) == 0x80; }

/* The length of the control character at `bytes`, C1 controls in UTF-8 included, or 0. */
static size_t control_length(const unsigned char *bytes, size_t left) {
  if (bytes[0] < 0x20 || bytes[0] == 0x7f) return 1;
  return bytes[0] == 0xc2 && left > 1 && bytes[1] >= 0x80 && bytes[1] < 0xa0 ? 2 : 0;
}

COLD text_label text_quote(const char *bytes, size_t length) {
  static const char digits[] = "0123456789abcdef";
  text_label label;
  char *out = label.string;
  /* Leaves room for the longest step below, and for the ending. */
  const char *full = label.string + sizeof label.string - 16;
  *out++ = '\'';
  size_t i = 0;
  while (i < length && out < full) {
    size_t control = control_length((const unsigned char *)bytes + i, length - i);
    if (!control) {
      *out++ = bytes[i++];
      for (int more = 0; more < 3 && i < length && continues_utf8(bytes[i]); more++)
        *out++ = bytes[i++];
    }
    for (; control; control--, i++) {
      const char escape[] = {'\\', 'x', digits[(unsigned char)bytes[i] >> 4],
                             digits[bytes[i] & 15]};
      out = mempcpy(out, escape, sizeof escape);
    }
  }
  if (i < length) out = mempcpy(out, "...", 3);
  memcpy(out, "'", sizeof "'");
  return label;
}

void text_add_quoted_bytes(text *self, const char *bytes, size_t length) {
  text_add(self, QUOTED_BYTES(bytes, length));
}

void text_add_quoted(text *self, const char *string) {
  text_add_quoted_bytes(self, string, strlen(string));
}

void text_add_name(text *self, const char *name) {
  size_t plain = 0;
  while (text_is_word_byte(name[plain])) plain++;
  if (plain > 0 && plain < sizeof(text_label) && !name[plain])
    text_add_bytes(self, name, plain);
  else
    text_add_quoted(self, name);
}

/* The decimal point is a full stop, whatever the host's locale. */
void text_vformat(text *self, const char *format, va_list arguments) {
  if (!text_reserve(self, 0)) return;
  va_list again;
  va_copy(again, arguments);
  locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL), hosts = uselocale(c_locale);
  size_t room = self->capacity - self->length;
  int length = vsnprintf(self->data + self->length, room, format, arguments);
  if (length >= 0 && (size_t)length >= room && text_reserve(self, (size_t)length))
    length = vsnprintf(self->data + self->length, (size_t)length + 1, format, again);
  if (length >= 0 && !self->failed) self->length += (size_t)length;
  self->data[self->length] = '\0';
  va_end(again);
  uselocale(hosts);
  if (c_locale) freelocale(c_locale);
}

void text_format(text *self, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_vformat(self, format, arguments);
  va_end(arguments);
}

void text_clear(text *self) {
  self->length = 0;
  self->failed = false;
  if (self->data) self->data[0] = '\0';
}

void text_destroy(text *self) {
  mem_free(self->data);
  *self = (text){0};
}
