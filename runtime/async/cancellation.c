#include "runtime/async/cancellation.h"

#include <pthread.h>

#include "core/fork.h"
#include "core/lock.h"
#include "core/refcount.h"
#include "core/table.h"

typedef struct registered_callback {
  TFE_CancellationToken token;
  TFE_CancelCallback call;
  UT_hash_handle hh;
} registered_callback;

typedef enum cancel_phase { OPEN, CANCELLING, CANCELLED } cancel_phase;

struct TFE_CancellationManager {
  refcount refs;
  _Atomic cancel_phase phase; /* changes under the lock */
  _Atomic TFE_CancellationToken next_token;
  pthread_mutex_t lock;
  condition cancelled;
  pthread_t canceller;
  registered_callback *callbacks;
};

TFE_CancellationManager *TFE_NewCancellationManager(void) {
  TFE_CancellationManager *manager = mem_alloc(sizeof *manager);
  if (manager) *manager = (TFE_CancellationManager){.refs = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  return manager;
}

TFE_CancellationManager *cancellation_retain(TFE_CancellationManager *manager) {
  if (manager) refcount_retain(&manager->refs);
  return manager;
}

void cancellation_release(TFE_CancellationManager *manager) {
  if (!manager || !refcount_release(&manager->refs)) return;
  pthread_mutex_destroy(&manager->lock);
  mem_free(manager);
}

void TFE_DeleteCancellationManager(TFE_CancellationManager *manager) {
  if (!manager) return;
  mutex_lock(&manager->lock);
  bool has_callbacks = manager->callbacks;
  mutex_unlock(&manager->lock);
  if (has_callbacks) TFE_CancellationManagerStartCancel(manager);
  cancellation_release(manager);
}

void TFE_CancellationManagerStartCancel(TFE_CancellationManager *manager) {
  if (!manager) return;
  mutex_lock(&manager->lock);
  if (manager->phase != OPEN) {
    mutex_unlock(&manager->lock);
    return;
  }
  fork_defer(); /* a child would wait for the callbacks for ever */
  manager->phase = CANCELLING;
  manager->canceller = pthread_self();
  registered_callback *callback = manager->callbacks;
  HASH_CLEAR(hh, manager->callbacks); /* leaves the items linked to each other */
  cancellation_retain(manager);       /* a callback may have it deleted */
  mutex_unlock(&manager->lock);

  for (registered_callback *next; callback; callback = next) {
    next = callback->hh.next;
    callback->call.callback(callback->call.context);
    mem_free(callback);
  }

  mutex_lock(&manager->lock);
  manager->phase = CANCELLED;
  condition_wake_all(&manager->cancelled);
  fork_allow();
  mutex_unlock(&manager->lock);
  cancellation_release(manager);
}

bool cancellation_has_begun(TFE_CancellationManager *manager) {
  return manager && manager->phase != OPEN;
}

bool TFE_CancellationManagerIsCancelling(TFE_CancellationManager *manager) {
  return manager && manager->phase == CANCELLING;
}

bool TFE_CancellationManagerIsCancelled(TFE_CancellationManager *manager) {
  return manager && manager->phase == CANCELLED;
}

TFE_CancellationToken TFE_CancellationManagerGetToken(TFE_CancellationManager *manager) {
  return manager ? manager->next_token++ : -1;
}

static registered_callback *find(TFE_CancellationManager *manager, TFE_CancellationToken token) {
  registered_callback *callback;
  HASH_FIND(hh, manager->callbacks, &token, sizeof token, callback);
  return callback;
}

static registered_callback *add(TFE_CancellationManager *manager, TFE_CancellationToken token) {
  registered_callback *callback = mem_alloc(sizeof *callback);
  if (!callback) return NULL;
  callback->token = token;
  HASH_ADD(hh, manager->callbacks, token, sizeof token, callback);
  if (TABLE_WAS_ADDED(callback)) return callback;
  mem_free(callback);
  return NULL;
}

bool TFE_CancellationManagerRegisterCallback(TFE_CancellationManager *manager,
                                             TFE_CancellationToken token,
                                             const TFE_CancelCallback *c_callback,
                                             const char *callback_name) {
  (void)callback_name;
  if (!manager || !c_callback || !c_callback->callback) return false;
  mutex_lock(&manager->lock);
  registered_callback *callback = find(manager, token);
  if (!callback && manager->phase == OPEN) callback = add(manager, token);
  if (callback) callback->call = *c_callback;
  mutex_unlock(&manager->lock);
  return callback != NULL;
}

static bool deregister(TFE_CancellationManager *manager, TFE_CancellationToken token, bool wait) {
  if (!manager) return false;
  mutex_lock(&manager->lock);
  bool in_time = manager->phase == OPEN;
  registered_callback *callback = find(manager, token);
  if (callback) HASH_DELETE(hh, manager->callbacks, callback);
  while (wait && manager->phase == CANCELLING && !pthread_equal(manager->canceller, pthread_self()))
    condition_wait(&manager->cancelled, &manager->lock);
  mutex_unlock(&manager->lock);
  mem_free(callback);
  return in_time;
}

bool TFE_CancellationManagerDeregisterCallback(TFE_CancellationManager *manager,
                                               TFE_CancellationToken token) {
  return deregister(manager, token, true);
}

bool TFE_CancellationManagerTryDeregisterCallback(TFE_CancellationManager *manager,
                                                  TFE_CancellationToken token) {
  return deregister(manager, token, false);
}
