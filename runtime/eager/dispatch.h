/* From an unplaced op to its plan, without a lock once the thread has seen the op.
 *
 * Each thread remembers its recent plans in slots, and a slot owns a reference. To run a plan, the
 * thread swaps it out of the slot and puts it back afterwards, so it writes to nothing that other
 * threads use. Clearing a context swaps the plans out of every thread's slots in the same way. */
#ifndef OPYARD_RUNTIME_EAGER_DISPATCH_H
#define OPYARD_RUNTIME_EAGER_DISPATCH_H

#include "core/thread.h"
#include "runtime/eager/context.h"

typedef struct dispatch_key {
  const op_entry *entry;
  const device_name *request;
  uint64_t op_revision;
  uint64_t context_epoch;
  uint64_t attrs_hash;
} dispatch_key;

typedef struct dispatch_slot {
  _Atomic(cached_plan *) plan;
  _Atomic(const kernel_def *) removable; /* the plan's kernel, if it can be removed; else NULL */
  /* Only the slot's thread touches the rest. */
  dispatch_key key; /* holds its request, so that no other name gets that address */
  bool lent;
} dispatch_slot;

enum { DISPATCH_SETS = 128, DISPATCH_WAYS = 4 };

typedef struct dispatch_memo {
  thread_hook exit_hook;
  struct dispatch_memo *prev, *next;
  unsigned victim;
  dispatch_slot sets[DISPATCH_SETS][DISPATCH_WAYS];
} dispatch_memo;

extern THREAD_LOCAL dispatch_memo *dispatch_thread_memo;

/* A reference to a plan, and the slot to return it to, if there is one. */
typedef struct dispatch_lease {
  cached_plan *cached;
  dispatch_slot *slot;
} dispatch_lease;

static inline size_t dispatch_set_of(const dispatch_key *key) {
  uint32_t parts =
      (uint32_t)((uintptr_t)key->entry + 3 * (uintptr_t)key->request + key->context_epoch);
  /* The attributes' hash is the last part to be known, and is mixed already. */
  return (parts * 0x9e3779b1U >> 25 ^ key->attrs_hash) % DISPATCH_SETS;
}

static inline bool dispatch_keys_equal(const dispatch_key *a, const dispatch_key *b) {
  return a->entry == b->entry && a->attrs_hash == b->attrs_hash && a->request == b->request &&
         a->op_revision == b->op_revision && a->context_epoch == b->context_epoch;
}

static inline dispatch_key dispatch_key_of(TFE_Context *context, const op_entry *entry,
                                           const attr_set *attrs, const device_name *request) {
  return (dispatch_key){entry, request, op_entry_revision(entry),
                        atomic_load_explicit(&context->epoch, memory_order_acquire), attrs->hash};
}

static inline cached_plan *dispatch_take(dispatch_slot *slot) {
  if (!is_only_thread()) return atomic_exchange_explicit(&slot->plan, NULL, memory_order_acquire);
  cached_plan *cached = atomic_load_explicit(&slot->plan, memory_order_relaxed);
  atomic_store_explicit(&slot->plan, NULL, memory_order_relaxed);
  return cached;
}

/* Whether the slot's plan is for these attributes. Then the lease has it. */
static ALWAYS_INLINE bool dispatch_try_slot(dispatch_slot *slot, const dispatch_key *key,
                                            const attr_set *attrs, dispatch_lease *out) {
  if (!dispatch_keys_equal(&slot->key, key)) return false;
  cached_plan *cached = dispatch_take(slot);
  if (UNLIKELY(!cached || atomic_load_explicit(&cached->retired, memory_order_relaxed) ||
               !(attr_set_identical(attrs, &cached->plan.attrs) ||
                 attr_set_equal(attrs, &cached->plan.attrs)))) {
    cached_plan_release(cached);
    return false;
  }
  if (UNLIKELY(!atomic_load_explicit(&cached->used, memory_order_relaxed)))
    atomic_store_explicit(&cached->used, true, memory_order_relaxed);
  slot->lent = true;
  *out = (dispatch_lease){cached, slot};
  return true;
}

/* Every success of these two is followed, on the same thread, by dispatch_return. The second looks
 * only in the likeliest slot. */
TF_Code dispatch_borrow(TFE_Context *context, const op_entry *entry, const attr_set *attrs,
                        const device_name *request, dispatch_lease *out, TF_Status *status);

static ALWAYS_INLINE bool dispatch_borrow_quickly(TFE_Context *context, const op_entry *entry,
                                                  const attr_set *attrs, const device_name *request,
                                                  dispatch_lease *out) {
  dispatch_key key = dispatch_key_of(context, entry, attrs, request);
  dispatch_memo *memo = dispatch_thread_memo;
  return LIKELY(memo) && dispatch_try_slot(memo->sets[dispatch_set_of(&key)], &key, attrs, out);
}

void dispatch_return_removable(dispatch_lease lease);

static inline void dispatch_return(dispatch_lease lease) {
  if (LIKELY(lease.slot)) lease.slot->lent = false;
  if (UNLIKELY(!lease.slot || atomic_load_explicit(&lease.cached->retired, memory_order_relaxed)))
    cached_plan_release(lease.cached);
  else if (UNLIKELY(atomic_load_explicit(&lease.slot->removable, memory_order_relaxed)))
    dispatch_return_removable(lease);
  else
    atomic_store_explicit(&lease.slot->plan, lease.cached, memory_order_release);
}

/* Empties the slots of all threads, so that retired plans are destroyed now. */
void dispatch_forget_all(void);
/* The same for the plans of one removed kernel. */
void dispatch_forget_kernel(const kernel_def *kernel);

#endif
