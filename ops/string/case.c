/* StringLower and StringUpper. Without an encoding they change only ASCII letters. With UTF-8 they
 * follow Unicode's full case mappings, those that depend on a language aside. */
#include "ops/library.h"
#include "ops/string/encoding.h"

#if __has_include(<utf8proc.h>)
#include <utf8proc.h>

#define UTF8PROC_FUNCTIONS(X, table) \
  X(table, utf8proc_tolower)         \
  X(table, utf8proc_toupper)         \
  X(table, utf8proc_category)        \
  X(table, utf8proc_decompose_char)
#if UTF8PROC_VERSION_MAJOR > 2 || UTF8PROC_VERSION_MINOR >= 9
#define UTF8PROC_ABI "3"
#else
#define UTF8PROC_ABI "2"
#endif
OPTIONAL_LIBRARY(unicode, UTF8PROC_FUNCTIONS, .file = "libutf8proc.so." UTF8PROC_ABI,
                 .package = "libutf8proc" UTF8PROC_ABI);

static TF_Code open_utf8proc(TF_Status *status) {
  return optional_library_open(&unicode_library, status);
}

enum {
  CAPITAL_I_WITH_DOT = 0x130,
  COMBINING_DOT = 0x307,
  CAPITAL_SIGMA = 0x3a3,
  FINAL_SIGMA = 0x3c2,
};

/* Unicode's property Case_Ignorable: marks, modifiers, and the punctuation inside words. */
static bool is_case_ignorable(int32_t character) {
  static const int32_t inside_words[] = {'\'',   '.',    ':',    0xb7,   0x387,  0x55f,
                                         0x5f4,  0x2018, 0x2019, 0x2024, 0x2027, 0xfe13,
                                         0xfe52, 0xfe55, 0xff07, 0xff0e, 0xff1a};
  for (size_t i = 0; i < COUNT_OF(inside_words); i++)
    if (character == inside_words[i]) return true;
  utf8proc_category_t category = unicode.utf8proc_category(character);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK;
}

/* Unicode's property Cased. The ordinal indicators and the enclosed capitals have no mapping. */
static bool is_cased(int32_t character) {
  if (character == 0xaa || character == 0xba ||
      (character >= 0x1f130 && character <= 0x1f189 && (character - 0x1f130) % 32 < 26))
    return true;
  utf8proc_category_t category = unicode.utf8proc_category(character);
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
         category == UTF8PROC_CATEGORY_LT || unicode.utf8proc_tolower(character) != character ||
         unicode.utf8proc_toupper(character) != character;
}

static int32_t next_character(TF_StringView input, size_t *at) {
  int32_t character = encoding_next_utf8(input, at);
  return character == CODE_POINT_INVALID ? CODE_POINT_REPLACEMENT : character;
}

/* Whether the last character that is not case-ignorable is cased or, with `first`, the first. */
static bool meets_cased(TF_StringView part, bool first) {
  int32_t found = ' ';
  for (size_t at = 0; at < part.len;) {
    int32_t character = next_character(part, &at);
    if (is_case_ignorable(character)) continue;
    found = character;
    if (first) break;
  }
  return is_cased(found);
}

/* utf8proc has the mappings to single characters. Only two of the others are to lower case. */
static void append_lower(TF_StringView input, text *out) {
  size_t last_sigma = 0; /* looking back stops there, which keeps the time linear */
  for (size_t at = 0; at < input.len;) {
    size_t start = at;
    int32_t character = next_character(input, &at), lower = unicode.utf8proc_tolower(character);
    if (character == CAPITAL_SIGMA) {
      if (meets_cased((TF_StringView){input.data + last_sigma, start - last_sigma}, false) &&
          !meets_cased((TF_StringView){input.data + at, input.len - at}, true))
        lower = FINAL_SIGMA;
      last_sigma = start;
    }
    encoding_append(out, 1, lower);
    if (character == CAPITAL_I_WITH_DOT) encoding_append(out, 1, COMBINING_DOT);
  }
}

/* A character whose upper case is several, such as ß or a ligature, also folds into those. */
static void append_upper(TF_StringView input, text *out) {
  for (size_t at = 0; at < input.len;) {
    int32_t character = next_character(input, &at), parts[4];
    utf8proc_ssize_t count = unicode.utf8proc_decompose_char(character, parts, COUNT_OF(parts),
                                                             UTF8PROC_CASEFOLD, &(int){0});
    if (count < 2 || count > (utf8proc_ssize_t)COUNT_OF(parts) ||
        unicode.utf8proc_category(character) == UTF8PROC_CATEGORY_LU) {
      parts[0] = character;
      count = 1;
    }
    for (int i = 0; i < count; i++) encoding_append(out, 1, unicode.utf8proc_toupper(parts[i]));
  }
}

static void (*const append_in_case[])(TF_StringView, text *) = {append_lower, append_upper};

#else

static TF_Code open_utf8proc(TF_Status *status) {
  return optional_library_not_built("libutf8proc-dev", status);
}

static void (*const append_in_case[2])(TF_StringView, text *) = {0};

#endif

static TF_Code require_for_encoding(const attr_set *attrs, TF_Status *status) {
  TF_StringView name;
  bool is_utf8 =
      rule_attr_string(attrs, "encoding", &name, NULL) == TF_OK && string_is(name, "utf-8");
  return is_utf8 ? open_utf8proc(status) : TF_OK;
}

static TF_Code read_is_utf8(const attr_set *attrs, bool *out, TF_Status *status) {
  TF_StringView name;
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "encoding", &name, status));
  *out = name.len > 0;
  if (!*out || string_is(name, "utf-8")) return TF_OK;
  return status_invalid(status, "encoding is %s, but must be 'utf-8' or empty",
                        QUOTED_STRING(name));
}

CREATE_FUNCTION(create_case, bool, read_is_utf8)
UNCHANGED_SHAPE_FUNCTION(infer_case, bool, read_is_utf8)

typedef struct casing {
  bool is_utf8, to_upper;
} casing;

static TF_Code change_case(const void *state, TF_StringView input, text *out,
                           TF_Status *status UNUSED) {
  const casing *self = state;
  if (!text_reserve(out, input.len)) return TF_OK;
  uint8_t *changed = (uint8_t *)out->data, first = self->to_upper ? 'a' : 'A', all_bits = 0;
  for (size_t i = 0; i < input.len; i++) {
    uint8_t byte = (uint8_t)input.data[i];
    all_bits |= byte;
    changed[i] = (uint8_t)(byte - first) < 26 ? byte ^ 0x20 : byte;
  }
  if (self->is_utf8 && all_bits >= 0x80)
    append_in_case[self->to_upper](input, out);
  else
    out->length = input.len;
  return TF_OK;
}

static void compute_lower(void *is_utf8, TF_OpKernelContext *context) {
  strings_map(context, 1, change_case, &(casing){*(const bool *)is_utf8, false});
}

static void compute_upper(void *is_utf8, TF_OpKernelContext *context) {
  strings_map(context, 1, change_case, &(casing){*(const bool *)is_utf8, true});
}

#define CASE_KERNEL(compute_function)                                 \
  KERNEL(.devices = ON_CPU, .code = {.require = require_for_encoding, \
                                     .create = create_case,           \
                                     .compute = (compute_function),   \
                                     .destroy = mem_free})

static const builtin_op ops[] = {
    OP("StringLower", infer_case, CASE_KERNEL(compute_lower)),
    OP("StringUpper", infer_case, CASE_KERNEL(compute_upper)),
};

OP_TABLE(string_case_ops, ops);
