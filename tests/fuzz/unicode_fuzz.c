/* A string, after a digit that chooses its encoding. If it is valid, its code points must come back
 * the same from each encoding that can be written. */
#include "ops/string/encoding.h"
#include "tests/fuzz/fuzz.h"

/* Appends the code points in units of that size, and leaves invalid bytes out. Returns whether
 * there were none. */
static bool transcode(TF_StringView input, encoding from, int unit_size, text *out) {
  decoder reader;
  FUZZ_CHECK(decoder_init(&reader, from, NULL) == TF_OK);
  decoder_start(&reader, input);
  bool is_valid = true;
  int32_t character;
  for (size_t start, previous = 0; decoder_next(&reader, &character, &start); previous = start) {
    FUZZ_CHECK(start >= previous && start <= input.len);
    FUZZ_CHECK(character <= CODE_POINT_LAST && !code_point_is_surrogate(character));
    is_valid &= character != CODE_POINT_INVALID;
    if (character != CODE_POINT_INVALID) encoding_append(out, unit_size, character);
  }
  decoder_destroy(&reader);
  return is_valid;
}

bool fuzz_unicode(const char *data, size_t size, TF_Status *status) {
  static const char *const names[] = {"UTF-8",     "UTF-16", "UTF-16-LE",   "UTF-32",
                                      "UTF-32-BE", "EUC-JP", "ISO-2022-JP", "CP1258"};
  encoding from;
  if (size == 0 || encoding_find(kernel_string_view(names[(uint8_t)data[0] % COUNT_OF(names)]),
                                 &from, status) != TF_OK)
    return false;
  TF_StringView input = {data + 1, size - 1};
  text direct = {0};
  bool is_valid = transcode(input, from, 4, &direct);
  for (int unit_size = 1; unit_size <= 4; unit_size *= 2) {
    text between = {0}, again = {0};
    transcode(input, from, unit_size, &between);
    FUZZ_CHECK(transcode((TF_StringView){between.data, between.length},
                         (encoding){unit_size, BIG_END_FIRST, ""}, 4, &again));
    FUZZ_CHECK(again.length == direct.length &&
               memcmp(text_string(&again), text_string(&direct), direct.length) == 0);
    text_destroy(&between);
    text_destroy(&again);
  }
  text_destroy(&direct);
  return is_valid;
}
