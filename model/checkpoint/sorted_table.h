/* A sorted table maps byte strings to byte strings. It is the format of a checkpoint's index.
 *
 * The file is a run of blocks of rows, each with a checksum, and then a footer. The footer locates
 * a last block, whose rows locate the others. A key is stored without the start that it shares with
 * the key before it. */
#ifndef OPYARD_MODEL_CHECKPOINT_SORTED_TABLE_H
#define OPYARD_MODEL_CHECKPOINT_SORTED_TABLE_H

#include "proto/wire.h"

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

/* NULL if no row has the key. */
const sorted_row *sorted_table_find(const sorted_table *self, proto_reader key);

#endif
