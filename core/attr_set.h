/* Attributes by name. A set points into itself, so it is never copied by assignment. */
#ifndef OPYARD_CORE_ATTR_SET_H
#define OPYARD_CORE_ATTR_SET_H

#include "core/attr_value.h"
#include "core/intern.h"

enum { ATTR_SET_INLINE = 6, ATTR_SET_MAX = 4096 };

typedef struct attr_entry {
  interned name;
  attr_value value;
} attr_entry;

typedef struct attr_set {
  attr_entry *entries; /* in the order of insertion */
  uint32_t count;
  uint16_t capacity;
  bool has_blobs; /* whoever changes a value in place must keep this right */
  uint64_t hash;  /* does not depend on that order */
  union {
    attr_entry inline_entries[ATTR_SET_INLINE];
    /* Once the entries are elsewhere. A set moves them there to hold a counted name. */
    intern_refs names;
  };
} attr_set;

static inline void attr_set_init(attr_set *set) {
  set->entries = set->inline_entries;
  set->count = 0;
  set->capacity = ATTR_SET_INLINE;
  set->has_blobs = false;
  set->hash = 0;
}

/* Whether destroying it would do nothing. */
static inline bool attr_set_holds_nothing(const attr_set *set) {
  return !set->has_blobs && set->capacity == ATTR_SET_INLINE;
}

void attr_set_release_contents(attr_set *set);

static inline void attr_set_destroy(attr_set *set) {
  if (!attr_set_holds_nothing(set)) attr_set_release_contents(set);
}

static inline const attr_value *attr_set_find(const attr_set *set, interned name) {
  for (uint32_t i = 0; i < set->count; i++)
    if (set->entries[i].name == name) return &set->entries[i].value;
  return NULL;
}

/* The same for a name that need not be interned. */
const attr_value *attr_set_lookup(const attr_set *set, const char *name);

TF_Code attr_set_grow(attr_set *set, TF_Status *status);

/* For a set that has room, and lacks the name. */
static inline void attr_set_append(attr_set *set, interned name, attr_value value) {
  set->entries[set->count++] = (attr_entry){name, value};
  set->hash += hash_mix((uintptr_t)name << 16, attr_hash(value));
  if (attr_has_blob(value)) set->has_blobs = true;
}

/* attr_set_add for a name that outlives the set, as one in its op's definition does. */
static inline TF_Code attr_set_add_borrowed(attr_set *set, interned name, attr_value value,
                                            TF_Status *status) {
  TF_Code code = TF_OK;
  if (attr_set_find(set, name) ||
      (UNLIKELY(set->count == set->capacity) && (code = attr_set_grow(set, status)) != TF_OK)) {
    attr_release(value);
    return code;
  }
  attr_set_append(set, name, value);
  return TF_OK;
}

TF_Code attr_set_add_counted(attr_set *set, const char *name, attr_value value, TF_Status *status);

/* Takes over `value`, whatever the outcome. A name that is already there keeps its value. */
static inline TF_Code attr_set_add(attr_set *set, interned name, attr_value value,
                                   TF_Status *status) {
  return LIKELY(intern_is_kept(intern_record_of(name)))
             ? attr_set_add_borrowed(set, name, value, status)
             : attr_set_add_counted(set, name, value, status);
}

/* The same for a name that need not be interned. */
static inline TF_Code attr_set_add_named(attr_set *set, const char *name, attr_value value,
                                         TF_Status *status) {
  const intern_record *kept = intern_find(&intern_names, name, strlen(name));
  return LIKELY(kept) ? attr_set_add_borrowed(set, kept->string, value, status)
                      : attr_set_add_counted(set, name, value, status);
}

/* Adds those of `from` that `set` lacks. */
TF_Code attr_set_merge(attr_set *set, const attr_set *from, TF_Status *status);

bool attr_set_equal(const attr_set *a, const attr_set *b);

/* Whether they are equal, have one order, and share any blobs. It makes no call. */
static inline bool attr_set_identical(const attr_set *a, const attr_set *b) {
  if (a->count != b->count) return false;
  for (const attr_entry *x = a->entries, *y = b->entries, *end = x + a->count; x < end; x++, y++)
    if (x->name != y->name || x->value.kind != y->value.kind || x->value.bits != y->value.bits)
      return false;
  return true;
}

/* The value of `name`, which must be of `kind` or, with `is_list`, a list of it.
 * Errors: TF_NOT_FOUND if it is missing, TF_INVALID_ARGUMENT if it is something else. */
TF_Code attr_set_get(const attr_set *set, const char *name, attr_kind kind, bool is_list,
                     attr_value *out_borrowed, TF_Status *status);

#endif
