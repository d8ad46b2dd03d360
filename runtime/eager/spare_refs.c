#include "runtime/eager/spare_refs.h"

#include <utlist.h>

#include "core/lock.h"
#include "core/thread.h"

enum { SPARE_SLOTS = 64 };

typedef struct thread_spares {
  thread_hook exit_hook;
  struct thread_spares *prev, *next;
  _Atomic(TFE_TensorHandle *) slots[SPARE_SLOTS];
} thread_spares;

static THREAD_LOCAL thread_spares *own;
static pthread_mutex_t threads_lock = PTHREAD_MUTEX_INITIALIZER;
static thread_spares *threads;
static _Atomic uint64_t recalls; /* how many have begun */

static _Atomic(TFE_TensorHandle *) *slot_for(thread_spares *of, const TFE_TensorHandle *handle) {
  return &of->slots[((uintptr_t)handle * 0x9e3779b1U >> 24) % SPARE_SLOTS];
}

static bool take(thread_spares *from, TFE_TensorHandle *handle) {
  return atomic_compare_exchange_strong(slot_for(from, handle), &handle, NULL);
}

/* Unlike handle_release, this leaves the other spares alone. */
static void drop(TFE_TensorHandle *handle) {
  if (handle && refcount_release(&handle->refs)) handle_delete(handle);
}

static void delete_spares(thread_hook *hook UNUSED) {
  thread_spares *self = own;
  own = NULL;
  mutex_lock(&threads_lock);
  /* A recall would wait for the lock with a reference of its own, so none of these is the last. */
  for (int i = 0; i < SPARE_SLOTS; i++) drop(self->slots[i]);
  DL_DELETE(threads, self);
  mutex_unlock(&threads_lock);
  mem_free(self);
}

COLD void spare_refs_begin_thread(void) {
  if (own || !(own = thread_state_new(sizeof *own, delete_spares))) return;
  mutex_lock(&threads_lock);
  DL_APPEND(threads, own);
  mutex_unlock(&threads_lock);
}

void spare_refs_retain(TFE_TensorHandle *input) {
  enum { ENOUGH_USES = 32 };
  unsigned char mode = atomic_load_explicit(&input->spares, memory_order_relaxed);
  if (mode == SPARES_KEPT && own && take(own, input)) return;
  /* Losing a count to a race does no harm, so only the last step is a locked instruction. */
  unsigned char count = atomic_load_explicit(&input->uses, memory_order_relaxed);
  if (mode == SPARES_NOT_YET && count < ENOUGH_USES)
    atomic_store_explicit(&input->uses, count + 1, memory_order_relaxed);
  else if (mode == SPARES_NOT_YET)
    atomic_compare_exchange_strong(&input->spares, &mode, SPARES_KEPT);
  refcount_retain(&input->refs);
}

/* A recall marks the handle, counts itself, and then looks at the slots. So either it finds the
 * spare, or this finds the new count. The handle may be gone once it is in the slot. */
void spare_refs_release(TFE_TensorHandle *input) {
  uint64_t earlier = recalls;
  if (own && input->spares == SPARES_KEPT) {
    TFE_TensorHandle *displaced = atomic_exchange(slot_for(own, input), input);
    if (UNLIKELY(recalls != earlier)) drop(atomic_exchange(slot_for(own, input), NULL));
    input = displaced;
  }
  drop(input);
}

COLD void handle_recall_spares(TFE_TensorHandle *handle) {
  if (atomic_exchange(&handle->spares, SPARES_RECALLED) != SPARES_KEPT) return;
  recalls++;
  mutex_lock(&threads_lock);
  for (thread_spares *each = threads; each; each = each->next)
    if (take(each, handle)) handle->refs--;
  mutex_unlock(&threads_lock);
}
