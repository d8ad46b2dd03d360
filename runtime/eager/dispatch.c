#include "runtime/eager/dispatch.h"

#include <utlist.h>

#include "core/lock.h"
#include "runtime/eager/spare_refs.h"
#include "runtime/plan/jit.h"

THREAD_LOCAL dispatch_memo *dispatch_thread_memo;

static pthread_mutex_t memos_lock = PTHREAD_MUTEX_INITIALIZER;
static dispatch_memo *memos;

/* Empties the slots that hold plans of `kernel` or, if that is NULL, all slots. Plans that lose
 * their last reference join `dead`, to be deleted once the lock is released. */
static void empty_slots(dispatch_memo *memo, const kernel_def *kernel, cached_plan **dead) {
  for (int set = 0; set < DISPATCH_SETS; set++) {
    for (dispatch_slot *slot = memo->sets[set]; slot < memo->sets[set] + DISPATCH_WAYS; slot++) {
      if (!slot->plan || (kernel && slot->removable != kernel)) continue;
      cached_plan *cached = atomic_exchange(&slot->plan, NULL);
      if (cached && refcount_release(&cached->refs)) LL_PREPEND(*dead, cached);
    }
  }
}

void dispatch_forget_kernel(const kernel_def *kernel) {
  cached_plan *dead = NULL;
  mutex_lock(&memos_lock);
  for (dispatch_memo *memo = memos; memo; memo = memo->next) empty_slots(memo, kernel, &dead);
  mutex_unlock(&memos_lock);
  cached_plan_delete_all(dead);
}

void dispatch_forget_all(void) { dispatch_forget_kernel(NULL); }

/* A removal changes the revision, and then looks at the slots. So either it finds the plan here, or
 * this finds the new revision. */
void dispatch_return_removable(dispatch_lease lease) {
  dispatch_slot *slot = lease.slot;
  slot->plan = lease.cached;
  if (slot->key.entry->revision != slot->key.op_revision)
    cached_plan_release(atomic_exchange(&slot->plan, NULL));
}

static void delete_memo(thread_hook *hook UNUSED) {
  dispatch_memo *memo = dispatch_thread_memo;
  cached_plan *dead = NULL;
  dispatch_thread_memo = NULL;
  mutex_lock(&memos_lock);
  DL_DELETE(memos, memo);
  empty_slots(memo, NULL, &dead);
  mutex_unlock(&memos_lock);
  for (int set = 0; set < DISPATCH_SETS; set++)
    for (int way = 0; way < DISPATCH_WAYS; way++)
      device_name_release(memo->sets[set][way].key.request);
  mem_free(memo);
  cached_plan_delete_all(dead);
}

static dispatch_memo *thread_memo(void) {
  if (!dispatch_thread_memo &&
      (dispatch_thread_memo = thread_state_new(sizeof(dispatch_memo), delete_memo))) {
    mutex_lock(&memos_lock);
    DL_APPEND(memos, dispatch_thread_memo);
    mutex_unlock(&memos_lock);
    spare_refs_begin_thread();
  }
  return dispatch_thread_memo;
}

/* An empty slot if there is one, else each in turn. NULL if all are lent to kernels that are still
 * running further up this thread's stack. */
static dispatch_slot *choose_slot(dispatch_memo *memo, const dispatch_key *key) {
  dispatch_slot *set = memo->sets[dispatch_set_of(key)];
  for (int way = 0; way < DISPATCH_WAYS; way++)
    if (!set[way].lent && !atomic_load_explicit(&set[way].plan, memory_order_relaxed))
      return &set[way];
  for (int tries = 0; tries < DISPATCH_WAYS; tries++) {
    dispatch_slot *slot = &set[memo->victim++ % DISPATCH_WAYS];
    if (!slot->lent) return slot;
  }
  return NULL;
}

static NOINLINE TF_Code resolve(TFE_Context *context, const op_entry *entry, const attr_set *attrs,
                                const device_name *request, dispatch_lease *out,
                                TF_Status *status) {
  STATUS_RETURN_IF_ERROR(jit_offer_miss(context, entry, attrs, request, status));
  /* The key is read before the op is placed. If a kernel or setting changes meanwhile, the slot
   * gets the old key, and so is never matched. */
  dispatch_key key = dispatch_key_of(context, entry, attrs, request);
  const device_set *devices = context->devices;
  placer_options options = {devices->items, devices->count, .soft = context->soft_placement};
  placement where;
  int pin = registry_pin(entry->registry);
  TF_Code code = placer_choose(entry, attrs, request, &options, &where, status);
  if (code == TF_OK)
    code = plan_cache_get(&context->plans, entry, attrs, where, &context->settings, &out->cached,
                          status);
  registry_unpin(entry->registry, pin);
  if (code != TF_OK) return code;

  /* A plan with large attributes gets no slot. One would keep its memory after the cache has
   * evicted it, and would save little time, since comparing the attributes costs more than the
   * lookup. */
  dispatch_memo *memo = out->cached->weight == 1 ? thread_memo() : NULL;
  out->slot = memo ? choose_slot(memo, &key) : NULL;
  if (out->slot) {
    device_name_retain(request);
    device_name_release(out->slot->key.request);
    out->slot->key = key;
    out->slot->lent = true;
    const kernel_def *kernel = out->cached->plan.kernel;
    out->slot->removable = kernel->life ? kernel : NULL;
    cached_plan_release(atomic_exchange(&out->slot->plan, NULL));
  }
  return TF_OK;
}

TF_Code dispatch_borrow(TFE_Context *context, const op_entry *entry, const attr_set *attrs,
                        const device_name *request, dispatch_lease *out, TF_Status *status) {
  dispatch_key key = dispatch_key_of(context, entry, attrs, request);
  dispatch_memo *memo = dispatch_thread_memo;
  for (int way = 0; memo && way < DISPATCH_WAYS; way++)
    if (dispatch_try_slot(&memo->sets[dispatch_set_of(&key)][way], &key, attrs, out)) return TF_OK;
  return resolve(context, entry, attrs, request, out, status);
}
