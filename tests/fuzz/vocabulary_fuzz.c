/* A table's text file, after two digits that choose where its keys and its values come from. */
#include "ops/table/text_file.h"
#include "tests/fuzz/fuzz.h"

static const struct source {
  int64_t index;
  TF_DataType dtype;
} sources[] = {{TEXT_WHOLE_LINE, TF_STRING},
               {TEXT_LINE_NUMBER, TF_INT64},
               {0, TF_STRING},
               {1, TF_INT64},
               {0, TF_INT32},
               {2, TF_STRING},
               {1, TF_FLOAT},
               {2, TF_DOUBLE}};

enum { KEY_SOURCES = 6 }; /* the others are floats */

bool fuzz_vocabulary(const char *data, size_t size, TF_Status *status) {
  if (size < 2) return false;
  struct source key = sources[(uint8_t)data[0] % KEY_SOURCES];
  struct source value = sources[(uint8_t)data[1] % COUNT_OF(sources)];
  text_file_layout layout = {key.index, value.index, .line_count = -1, .offset = 1,
                             .delimiter = ','};
  hash_map map = {.key = hash_part_of(key.dtype, 1), .value = hash_part_of(value.dtype, 1)};
  bool is_valid =
      text_file_parse((TF_StringView){data + 2, size - 2}, &layout, &map, status) == TF_OK;
  FUZZ_CHECK(map.count > 0 || !is_valid);
  for (int64_t entry = 0; entry < map.count; entry++)
    FUZZ_CHECK(hash_map_find(&map, hash_map_key(&map, entry)) == entry);
  hash_map_destroy(&map);
  return is_valid;
}
