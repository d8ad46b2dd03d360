/* Sets and maps of names, in an arena. A table is a pointer that starts as NULL and ends with
 * HASH_CLEAR. It borrows the names' bytes. */
#ifndef OPYARD_GRAPH_NAME_TABLE_H
#define OPYARD_GRAPH_NAME_TABLE_H

#include "core/table.h"
#include "proto/wire.h"

typedef struct name_entry {
  union {
    proto_reader bytes;
    uint64_t number;
  };
  UT_hash_handle hh;
} name_entry;

name_entry *name_table_find(const name_entry *table, proto_reader name);

/* The name's entry, which is zeroed if it is new. NULL, and `memory` has failed, if that ran out.
 */
name_entry *name_table_enter(name_entry **table, proto_reader name, arena *memory);

#endif
