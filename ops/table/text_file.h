/* Reading a static table's entries from a text file, such as a vocabulary, that has one a line. */
#ifndef OPYARD_OPS_TABLE_TEXT_FILE_H
#define OPYARD_OPS_TABLE_TEXT_FILE_H

#include "ops/table/table.h"

/* Where a key or a value comes from, if not from a column. Those are numbered from 0. */
enum { TEXT_WHOLE_LINE = -2, TEXT_LINE_NUMBER = -1 };

typedef struct text_file_layout {
  int64_t key_index, value_index;
  int64_t line_count; /* to read; -1 for all */
  int64_t offset;     /* is added to line numbers and, as in TensorFlow, to int32 fields */
  char delimiter;
} text_file_layout;

/* Adds the entries to an empty map of scalars. Lines end with LF or CRLF, but for the last, which
 * need not. UTF-8's byte order mark is skipped. A message names the line. */
TF_Code text_file_parse(TF_StringView file, const text_file_layout *layout, hash_map *out,
                        TF_Status *status);

#endif
