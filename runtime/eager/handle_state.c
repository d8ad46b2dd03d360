/* Handles that are not ready: waiting for them, and their errors. */
#include "core/lock.h"
#include "core/thread.h"
#include "runtime/async/activity.h"
#include "runtime/async/executor.h"
#include "runtime/eager/custom_device.h"
#include "runtime/eager/packed.h"

shared_error *shared_error_new(const TF_Status *status) {
  /* Its first reference is never given back. */
  static shared_error no_memory = {
      .refs = 1,
      .status = {.code = TF_RESOURCE_EXHAUSTED,
                 .message = {.data = "out of memory", .length = sizeof "out of memory" - 1}}};
  shared_error *error = mem_zeroed(1, sizeof *error);
  if (!error) return shared_error_retain(&no_memory);
  refcount_init(&error->refs);
  status_copy(&error->status, status);
  return error;
}

void shared_error_release(shared_error *error) {
  if (!error || !refcount_release(&error->refs)) return;
  status_destroy(&error->status);
  mem_free(error);
}

void handle_free_state(TFE_TensorHandle *handle) {
  unsigned state = handle_state(handle);
  if (state == HANDLE_FAILED) shared_error_release(handle->error);
  if (state == HANDLE_CUSTOM) custom_value_delete(handle->custom);
  if (state == HANDLE_PACKED) packed_value_delete(handle->packed);
}

/* All handles share one condition variable. A handle has no room for its own, and a thread that
 * sleeps is slow anyway. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static condition settled;

void handle_settle(TFE_TensorHandle *handle, shared_error *error) {
  handle->error = shared_error_retain(error);
  if (!(atomic_exchange(&handle->state, error ? HANDLE_FAILED : HANDLE_READY) & HANDLE_AWAITED))
    return;
  mutex_lock(&lock);
  condition_wake_all(&settled);
  mutex_unlock(&lock);
}

static bool is_settled(void *handle) { return !(handle_state(handle) & HANDLE_PENDING); }

shared_error *handle_wait(TFE_TensorHandle *handle) {
  executor_resume_all();
  for (int i = 0; i < THREAD_YIELDS_BEFORE_SLEEP && (handle_state(handle) & HANDLE_PENDING); i++)
    sched_yield();
  if (handle_state(handle) & HANDLE_PENDING) {
    activity_wait wait = {is_settled, .argument = handle};
    activity_begin_wait(&wait);
    mutex_lock(&lock);
    atomic_compare_exchange_strong(&handle->state, &(unsigned){HANDLE_PENDING},
                                   HANDLE_PENDING | HANDLE_AWAITED);
    while (handle_state(handle) & HANDLE_PENDING) condition_wait(&settled, &lock);
    mutex_unlock(&lock);
    activity_end_wait(&wait);
  }
  return handle_state(handle) == HANDLE_FAILED ? handle->error : NULL;
}
