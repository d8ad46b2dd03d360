/* uthash cannot be read during a write, so each thread remembers the ops that it has found. */
#ifndef OPYARD_REGISTRY_MEMO_H
#define OPYARD_REGISTRY_MEMO_H

#include "core/thread.h"
#include "registry/registry.h"

enum { OP_MEMO_SETS = 256 };

/* The entry may be gone unless the serial is a live registry's. */
typedef struct op_memo_slot {
  uint64_t serial;
  op_entry *entry;
} op_memo_slot;

typedef struct op_memo {
  thread_hook exit_hook;
  op_memo_slot sets[OP_MEMO_SETS][2]; /* by the name's hash, the newer first */
  /* A program's names are mostly constants, so the address of one is a good guess at its op. */
  op_memo_slot by_address[OP_MEMO_SETS];
} op_memo;

extern THREAD_LOCAL op_memo *registry_thread_memo;

static inline op_memo_slot *op_memo_at_address(op_memo *memo, const char *name) {
  return &memo->by_address[((uintptr_t)name >> 2 ^ (uintptr_t)name >> 10) % OP_MEMO_SETS];
}

/* registry_find, if this thread has lately found the same name at the same address; else NULL. */
static ALWAYS_INLINE op_entry *registry_find_again(opyard_registry *registry, const char *name) {
  if (UNLIKELY(!registry_thread_memo)) return NULL;
  const op_memo_slot *slot = op_memo_at_address(registry_thread_memo, name);
  op_entry *entry = slot->entry;
  return slot->serial == atomic_load_explicit(&registry->serial, memory_order_relaxed) &&
                 strcmp(entry->name, name) == 0
             ? entry
             : NULL;
}

#endif
