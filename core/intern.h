/* An interned string is stored once, so that equal ones have equal addresses. These are the names
 * of attributes, arguments and devices, but not of nodes or functions.
 *
 * A string is either *kept* or *counted*. A kept one stays for good, and is found without a lock.
 * A table keeps the first strings that it meets, and later those that are asked for often, up to a
 * budget that ordinary programs never reach. Any other string is counted, and is freed when the
 * last object that holds it goes. So a program that makes names up, or reads files that do, stays
 * within that budget.
 *
 * An object that stores names has an intern_refs, which holds the counted ones for it:
 *
 *   def->attrs[i].name = intern_held(&def->names, bytes, length);
 *   ...
 *   intern_refs_destroy(&def->names);
 *
 * Wherever a holder is NULL, the string is kept whatever the budget. That is for the library's own
 * names, and for those of things that are never freed. */
#ifndef OPYARD_CORE_INTERN_H
#define OPYARD_CORE_INTERN_H

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "core/compiler.h"
#include "core/hash.h"

typedef struct intern_record {
  uint64_t hash;
  size_t length;
  struct intern_value *value; /* may be NULL */
  _Atomic bool is_kept;       /* never becomes false again */
  char string[];
} intern_record;

/* References to counted strings. Zeroed, it has none and needs no memory. */
typedef struct intern_refs {
  const intern_record **items;
  uint32_t count, capacity;
} intern_refs;

/* The first member of what a table stores with a string. It comes from mem_alloc, and is freed with
 * the string. */
typedef struct intern_value {
  const intern_record *record;
  intern_refs parts; /* the strings that the value points to */
} intern_value;

typedef struct intern_slots {
  size_t mask;
  struct intern_slots *outgrown; /* not freed, because a reader may still be in it */
  _Atomic(const intern_record *) records[];
} intern_slots;

typedef struct intern_table {
  _Atomic(intern_slots *) slots; /* of the kept strings */
  _Atomic bool has_counted;
  pthread_mutex_t lock; /* for adding slots, and for what follows */
  size_t kept_count, spent_bytes;
  struct counted_string *counted; /* a hash table */
} intern_table;

#define INTERN_TABLE_INIT \
  { .lock = PTHREAD_MUTEX_INITIALIZER }

/* NULL unless the string is kept. */
static inline const intern_record *intern_find(intern_table *table, const char *bytes,
                                               size_t length) {
  intern_slots *slots = atomic_load_explicit(&table->slots, memory_order_acquire);
  if (!slots) return NULL;
  uint64_t hash = hash_bytes(bytes, length);
  for (size_t i = hash;; i++) {
    const intern_record *record =
        atomic_load_explicit(&slots->records[i & slots->mask], memory_order_acquire);
    if (!record || (record->hash == hash && record->length == length &&
                    hash_bytes_equal(record->string, bytes, length)))
      return record;
  }
}

/* The record for the string: the one that is there, or a new one with `value`. Takes over `value`,
 * which may be NULL, whatever the outcome. NULL if memory ran out. */
const intern_record *intern_add(intern_table *table, intern_refs *holder, const char *bytes,
                                size_t length, intern_value *value);

/* For a value that was never given to intern_add. Accepts NULL. */
void intern_value_delete(intern_value *value);

/* For a record that is held already. The first gives false if memory ran out. The other two are for
 * an object that needs a single reference. */
bool intern_hold(intern_refs *holder, const intern_record *record);
void intern_retain(const intern_record *record);
void intern_release(const intern_record *record);

/* Drops all but the first `count` references. */
void intern_refs_truncate(intern_refs *holder, uint32_t count);

/* Leaves the holder empty, and ready for use again. */
static inline void intern_refs_destroy(intern_refs *holder) {
  if (UNLIKELY(holder->items)) intern_refs_truncate(holder, 0);
}

/* For a holder that turns out to live for good: its strings are found without a lock from now on,
 * memory permitting. */
void intern_refs_keep(const intern_refs *holder);

/* Names */

extern intern_table intern_names;

/* A string of that table: compare with ==. */
typedef const char *interned;

static inline const intern_record *intern_record_of(interned name) {
  return (const intern_record *)(const void *)(name - offsetof(intern_record, string));
}

static inline bool intern_is_kept(const intern_record *record) {
  return atomic_load_explicit(&record->is_kept, memory_order_relaxed);
}

/* These two give NULL if memory ran out. The second has a NULL holder. */
interned intern_held(intern_refs *holder, const char *bytes, size_t length);
interned intern(const char *name);

/* Only to compare with names that are held already. NULL if the name equals none of them. */
interned intern_existing(const char *name);

#endif
