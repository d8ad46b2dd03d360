#include "graph/v1/guard.h"

/* A conjunction by its two parts, or a fork by its parent and predicate. */
typedef struct guard_entry {
  struct guard_key {
    const void *first, *second;
    size_t branch_count;
  } key;
  void *found;
  UT_hash_handle hh;
} guard_entry;

/* Gives `size` bytes for the key, which are zeroed if it is new. NULL if memory ran out. */
static void *find_or_add(v1_guards *self, struct guard_key key, size_t size) {
  guard_entry *entry;
  HASH_FIND(hh, self->table, &key, sizeof key, entry);
  if (entry) return entry->found;
  if (!(entry = arena_alloc(self->memory, sizeof *entry))) return NULL;
  *entry = (guard_entry){.key = key, .found = arena_zeroed(self->memory, 1, size)};
  HASH_ADD(hh, self->table, key, sizeof key, entry);
  self->memory->failed |= !TABLE_WAS_ADDED(entry);
  return self->memory->failed ? NULL : entry->found;
}

static v1_guard below(v1_guard *parent) {
  return (v1_guard){.frame = parent->frame, .parent = parent, .depth = parent->depth + 1};
}

/* It looks only so far, which keeps the time linear however deeply branches nest. */
static bool implies(const v1_guard *guard, const v1_guard *other) {
  enum { MOST_STEPS = 64 };
  for (int i = 0; guard && i < MOST_STEPS; i++, guard = guard->parent)
    if (guard == other || guard->other == other) return true;
  return !other->parent;
}

v1_guard *v1_both(v1_guards *self, v1_guard *a, v1_guard *b, size_t place) {
  v1_guard *deeper = a->depth >= b->depth ? a : b, *other = deeper == a ? b : a;
  if (!other->parent || implies(deeper, other)) return deeper;
  v1_guard *both = find_or_add(self, (struct guard_key){deeper, other, 0}, sizeof *both);
  if (!both || both->frame) return both ? both : a;
  *both = below(deeper);
  both->other = other;
  both->first_use = place;
  v1_frame *frame = both->frame;
  *(frame->last_conjunction ? &frame->last_conjunction->next_conjunction
                            : &frame->first_conjunction) = both;
  return frame->last_conjunction = both;
}

v1_guard *v1_branch(v1_guards *self, v1_guard *parent, const graph_value *predicate, int count,
                    int index) {
  v1_fork *fork = find_or_add(self, (struct guard_key){parent, predicate, (size_t)count},
                              sizeof *fork + (size_t)count * sizeof(v1_guard));
  if (!fork) return parent;
  for (; fork->count < count; fork->count++) {
    fork->branches[fork->count] = below(parent);
    fork->branches[fork->count].fork = fork;
  }
  return &fork->branches[index];
}

v1_guard *v1_witnessed(v1_guards *self, v1_frame *frame, const graph_value *witness) {
  v1_guard *guard = arena_alloc(self->memory, sizeof *guard);
  if (!guard) return &frame->always;
  *guard = below(&frame->always);
  guard->witness = witness;
  return guard;
}

void v1_guards_destroy(v1_guards *self) { HASH_CLEAR(hh, self->table); }
