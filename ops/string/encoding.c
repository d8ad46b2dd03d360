#include "ops/string/encoding.h"

#include <errno.h>

#include "core/fork.h"

enum {
  BYTE_ORDER_MARK = 0xfeff,
  FIRST_TRAIL = 0xdc00,
  FIRST_LEAD = 0xd800,
  FIRST_PAIRED = 0x10000
};

/* As the names of encodings are compared: in lower case, and without punctuation. */
static bool is_named(TF_StringView name, const char *plain) {
  for (size_t i = 0; i < name.len; i++) {
    char byte = name.data[i];
    if (byte == '-' || byte == '_' || byte == ' ') continue;
    if (!*plain || (byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte) != *plain++) return false;
  }
  return !*plain;
}

TF_Code encoding_find(TF_StringView name, encoding *out, TF_Status *status) {
  static const encoding utfs[] = {{1, BIG_END_FIRST, "utf8"},      {2, AS_MARKED, "utf16"},
                                  {2, BIG_END_FIRST, "utf16be"},   {2, LITTLE_END_FIRST, "utf16le"},
                                  {4, AS_MARKED, "utf32"},         {4, BIG_END_FIRST, "utf32be"},
                                  {4, LITTLE_END_FIRST, "utf32le"}};
  for (size_t i = 0; i < COUNT_OF(utfs); i++) {
    *out = utfs[i];
    if (is_named(name, out->name)) return TF_OK;
  }
  *out = (encoding){.name = name.data};
  /* iconv takes a name without letters or digits for the locale's encoding, and what follows a
   * slash for options. */
  bool is_plain = text_is_word_byte(name.data[0]) && strcspn(name.data, "/") == name.len;
  decoder trial;
  TF_Code code = is_plain ? decoder_init(&trial, *out, NULL) : TF_INVALID_ARGUMENT;
  if (code == TF_RESOURCE_EXHAUSTED) return status_no_memory(status);
  if (code != TF_OK)
    return status_invalid(status,
                          "the encoding %s is unknown; `iconv -l` lists those that would do",
                          QUOTED_STRING(name));
  decoder_destroy(&trial);
  return TF_OK;
}

TF_Code decoder_init(decoder *self, encoding from, TF_Status *status) {
  *self = (decoder){.from = from};
  if (from.unit_size) return TF_OK;
  fork_defer(); /* opening and closing take a lock that glibc leaves held in a child */
  iconv_t converter = iconv_open("UTF-32LE", from.name);
  fork_allow();
  if ((intptr_t)converter != -1) {
    self->converter = converter;
    return TF_OK;
  }
  return errno == EINVAL ? status_invalid(status, "iconv cannot read %s", QUOTED(from.name))
                         : status_no_memory(status);
}

void decoder_destroy(decoder *self) {
  if (!self->converter) return;
  fork_defer();
  iconv_close(self->converter);
  fork_allow();
}

/* The unit at `at`, which must be whole. */
static uint32_t unit_at(const decoder *self, size_t at) {
  int size = self->from.unit_size;
  uint32_t unit = 0;
  for (int i = 0; i < size; i++)
    unit = unit << 8 |
           (uint8_t)self->input.data[at + (size_t)(self->is_little_endian ? size - 1 - i : i)];
  return unit;
}

void decoder_start(decoder *self, TF_StringView input) {
  self->input = input;
  self->at = 0;
  self->pending_next = self->pending_count = 0;
  self->is_little_endian = self->from.order == LITTLE_END_FIRST;
  if (self->converter) iconv(self->converter, NULL, NULL, NULL, NULL);
}

int32_t encoding_next_utf8(TF_StringView input, size_t *at) {
  int32_t value = (uint8_t)input.data[(*at)++];
  if (value < 0x80) return value;
  if (value < 0xc2 || value > 0xf4) return CODE_POINT_INVALID;
  /* The second byte's range rules out overlong forms, surrogates and what lies beyond Unicode. */
  int least = value == 0xe0 ? 0xa0 : value == 0xf0 ? 0x90 : 0x80;
  int most = value == 0xed ? 0x9f : value == 0xf4 ? 0x8f : 0xbf;
  int more = 1 + (value >= 0xe0) + (value >= 0xf0);
  for (value &= 0x3f >> more; more > 0; more--, least = 0x80, most = 0xbf) {
    int byte = *at < input.len ? (uint8_t)input.data[*at] : 0;
    if (byte < least || byte > most) return CODE_POINT_INVALID;
    value = value << 6 | (byte & 0x3f);
    ++*at;
  }
  return value;
}

static void skip_byte_order_mark(decoder *self) {
  size_t size = (size_t)self->from.unit_size;
  if (self->input.len < size) return;
  self->is_little_endian = true;
  self->is_little_endian = unit_at(self, 0) == BYTE_ORDER_MARK;
  if (unit_at(self, 0) == BYTE_ORDER_MARK) self->at = size;
}

static int32_t skip_rest(decoder *self) {
  self->at = self->input.len;
  return CODE_POINT_INVALID;
}

static int32_t next_wide(decoder *self) {
  size_t size = (size_t)self->from.unit_size;
  if (self->input.len - self->at < size) return skip_rest(self);
  uint32_t unit = unit_at(self, self->at);
  self->at += size;
  if (unit > CODE_POINT_LAST) return CODE_POINT_INVALID;
  if (!code_point_is_surrogate((int32_t)unit)) return (int32_t)unit;
  if (size != 2 || unit >= FIRST_TRAIL) return CODE_POINT_INVALID;
  if (self->input.len - self->at < size) return skip_rest(self);
  uint32_t trail = unit_at(self, self->at) - FIRST_TRAIL;
  if (trail >= 1 << 10) return CODE_POINT_INVALID;
  self->at += size;
  return (int32_t)(FIRST_PAIRED + ((unit - FIRST_LEAD) << 10) + trail);
}

/* Gives iconv one byte more each time, until it has a whole character. That may give no code point,
 * if it only changes the state; and at the end iconv may still hold one back. */
static void convert_character(decoder *self) {
  char *out = (char *)self->pending;
  size_t room = sizeof self->pending, left = self->input.len - self->at;
  if (left == 0) iconv(self->converter, NULL, NULL, &out, &room);
  for (size_t offered = 1; offered <= left; offered++) {
    char *in = (char *)self->input.data + self->at;
    size_t unread = offered;
    bool failed = iconv(self->converter, &in, &unread, &out, &room) == (size_t)-1;
    self->at += offered - unread;
    if (!failed || unread < offered || room < sizeof self->pending) break;
    if (errno == EINVAL && offered < left) continue;
    self->at += errno == EINVAL ? left : 1;
    self->pending[0] = CODE_POINT_INVALID;
    room -= sizeof *self->pending;
    break;
  }
  self->pending_next = 0;
  self->pending_count = (int)((sizeof self->pending - room) / sizeof *self->pending);
}

static bool next_converted(decoder *self, int32_t *out) {
  while (self->pending_next == self->pending_count) {
    bool was_at_end = self->at == self->input.len;
    convert_character(self);
    if (was_at_end && self->pending_count == 0) return false;
  }
  *out = self->pending[self->pending_next++];
  return true;
}

bool decoder_next(decoder *self, int32_t *out, size_t *out_start) {
  *out_start = self->at;
  if (self->converter) return next_converted(self, out);
  if (self->at == 0 && self->from.order == AS_MARKED) skip_byte_order_mark(self);
  if (self->at == self->input.len) return false;
  *out = self->from.unit_size == 1 ? encoding_next_utf8(self->input, &self->at) : next_wide(self);
  return true;
}

static void append_unit(text *out, int size, uint32_t unit) {
  uint32_t big_endian = __builtin_bswap32(unit << (32 - 8 * size));
  text_add_bytes(out, &big_endian, (size_t)size);
}

void encoding_append(text *out, int unit_size, int32_t code_point) {
  uint32_t value = (uint32_t)code_point;
  if (unit_size == 1 && value >= 0x80) {
    if (code_point_is_surrogate(code_point)) value = CODE_POINT_REPLACEMENT;
    int more = 1 + (value >= 0x800) + (value >= FIRST_PAIRED);
    uint32_t bytes = (0xff80U >> more & 0xff) | value >> 6 * more;
    for (int i = more - 1; i >= 0; i--) bytes = bytes << 8 | 0x80 | (value >> 6 * i & 0x3f);
    append_unit(out, more + 1, bytes);
  } else if (unit_size == 2 && value >= FIRST_PAIRED) {
    append_unit(out, 2, FIRST_LEAD + ((value - FIRST_PAIRED) >> 10));
    append_unit(out, 2, FIRST_TRAIL + (value & 0x3ff));
  } else {
    append_unit(out, unit_size, value);
  }
}
