/* A sorted table maps byte strings to byte strings. It is the format of a checkpoint's index.
 *
 * The file is a run of blocks of rows, each with a checksum, and then a footer. The footer locates
 * a last block, whose rows locate the others. A key is stored without the start that it shares with
 * the key before it. */
#ifndef OPYARD_MODEL_CHECKPOINT_SORTED_TABLE_H
#define OPYARD_MODEL_CHECKPOINT_SORTED_TABLE_H

#include "proto/wire.h"

#define SORTED_TABLE_MAGIC "\x57\xfb\x80\x8b\x24\x75\x47\xdb"

enum { SORTED_TABLE_MAGIC_SIZE = 8, SORTED_TABLE_FOOTER_SIZE = 48 };
enum { SORTED_TABLE_UNCOMPRESSED, SORTED_TABLE_SNAPPY };

typedef struct sorted_row {
  proto_reader key; /* followed by a NUL */
  proto_reader value;
} sorted_row;

/* A zeroed one is empty. */
typedef struct sorted_table {
  sorted_row *rows; /* by ascending key */
  size_t count;
  size_t capacity;
  arena memory;
} sorted_table;

/* Whether the file ends as a table does. */
bool sorted_table_has_footer(proto_reader file);

/* Reads and checks all of a file, which must outlive the table. Destroy the table whatever the
 * outcome. Errors: TF_DATA_LOSS, with a message that calls the file "it". */
TF_Code sorted_table_read(sorted_table *self, proto_reader file, TF_Status *status);
void sorted_table_destroy(sorted_table *self);

/* A file that is read in parts. */
typedef struct sorted_file {
  TF_Code (*read)(const void *source, size_t offset, void *out, size_t size, TF_Status *status);
  const void *source;
  size_t size;
} sorted_file;

/* As sorted_table_read, but the table gets only the rows of the block that `key` would be in. */
TF_Code sorted_table_read_around(sorted_table *self, sorted_file file, proto_reader key,
                                 TF_Status *status);

/* NULL if no row has the key. */
const sorted_row *sorted_table_find(const sorted_table *self, proto_reader key);

/* The order of keys, as memcmp gives it. */
int sorted_table_compare(proto_reader a, proto_reader b);

typedef struct sorted_block {
  text rows, offsets;
} sorted_block;

/* Makes a table's file in memory. A zeroed one is empty. */
typedef struct sorted_table_writer {
  text file;
  sorted_block block, blocks; /* the one being filled, and the one that locates the others */
  proto_reader last_key;
} sorted_table_writer;

/* Keys must ascend, and each must stay valid until the next call. */
void sorted_table_add(sorted_table_writer *self, proto_reader key, proto_reader value);
/* Completes `file`, which has at least one row. False if memory ran out at any point. */
bool sorted_table_finish(sorted_table_writer *self);
void sorted_table_writer_destroy(sorted_table_writer *self);

#endif
