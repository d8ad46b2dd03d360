/* uthash, set up so that it never exits. Include this instead of <uthash.h>. */
#ifndef OPYARD_CORE_TABLE_H
#define OPYARD_CORE_TABLE_H

#include "core/hash.h"
#include "core/mem.h"

#define HASH_NONFATAL_OOM 1
#define uthash_malloc(size) mem_alloc(size)
#define uthash_free(block, size) mem_free(block)
#define HASH_FUNCTION(key, length, out_hash) \
  ((out_hash) = (unsigned)hash_bytes((const char *)(key), length))

#include <uthash.h>

/* Each link of a chain is a cache miss, so grow well before uthash's default of 10. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

/* Ask after every HASH_ADD: when memory runs out, the item is silently left out. */
#define TABLE_WAS_ADDED(item) ((item)->hh.tbl != NULL)

/* After adding to a table whose items come and go. uthash doubles its buckets whenever a chain gets
 * long, which keeps happening by chance, so such a table would grow without bound. */
#define TABLE_LIMIT_GROWTH(item) \
  ((item)->hh.tbl->noexpand = (item)->hh.tbl->num_buckets >= 2 * (item)->hh.tbl->num_items)

/* The item that was added last to a table that is not empty. */
#define TABLE_NEWEST(table) ELMT_FROM_HH((table)->hh.tbl, (table)->hh.tbl->tail)

#endif
