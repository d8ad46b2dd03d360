/* Turning bytes into Unicode's code points, and back.
 *
 * Where bytes are invalid, TensorFlow's ops give one replacement for each "maximal subpart" (see
 * section 3.9 of the Unicode Standard), and say where it starts. iconv tells neither, so the UTFs
 * are decoded here, and only the other encodings are left to it. */
#ifndef OPYARD_OPS_STRING_ENCODING_H
#define OPYARD_OPS_STRING_ENCODING_H

#include <iconv.h>

#include "ops/string/strings.h"

enum { CODE_POINT_INVALID = -1, CODE_POINT_REPLACEMENT = 0xfffd, CODE_POINT_LAST = 0x10ffff };

typedef enum byte_order { BIG_END_FIRST, LITTLE_END_FIRST, AS_MARKED } byte_order;

typedef struct encoding {
  int unit_size; /* 1, 2 or 4 for UTF-8, UTF-16 or UTF-32, and 0 for any other encoding */
  byte_order order;
  const char *name; /* borrowed */
} encoding;

/* `name` is followed by a NUL. A name that neither this file nor iconv knows is
 * TF_INVALID_ARGUMENT. */
TF_Code encoding_find(TF_StringView name, encoding *out, TF_Status *status);

/* Reads one string after another, for one thread. */
typedef struct decoder {
  encoding from;
  iconv_t converter; /* NULL for a UTF */
  TF_StringView input;
  size_t at;
  bool is_little_endian;
  /* What iconv has made of the last character, which can be more than one code point. */
  int32_t pending[4];
  int pending_next, pending_count;
} decoder;

TF_Code decoder_init(decoder *self, encoding from, TF_Status *status);
void decoder_destroy(decoder *self);
void decoder_start(decoder *self, TF_StringView input);

/* False at the end of the string. Otherwise `*out` is a code point or CODE_POINT_INVALID, whose
 * bytes start at `*out_start`. A byte order mark counts as part of the first. */
bool decoder_next(decoder *self, int32_t *out, size_t *out_start);

/* The code point at `*at`, which is before the end, or CODE_POINT_INVALID. Moves past it. */
int32_t encoding_next_utf8(TF_StringView input, size_t *at);

/* Appends a code point in UTF-8, or in big-endian UTF-16 or UTF-32. */
void encoding_append(text *out, int unit_size, int32_t code_point);

static inline bool code_point_is_surrogate(int32_t value) {
  return value >= 0xd800 && value <= 0xdfff;
}

#endif
