/* TFE_TensorHandle: a counted, immutable tensor with its devices. */
#ifndef OPYARD_RUNTIME_EAGER_HANDLE_H
#define OPYARD_RUNTIME_EAGER_HANDLE_H

#include <stddef.h>

#include "runtime/device/device.h"
#include "tensorflow/c/eager/c_api_experimental.h"

/* The error of an async op, shared by every handle and executor that it reaches. */
typedef struct shared_error {
  refcount refs;
  TF_Status status;
} shared_error;

/* A copy of `status` or, if memory ran out, an error that says so. */
shared_error *shared_error_new(const TF_Status *status);
void shared_error_release(shared_error *error);

static inline shared_error *shared_error_retain(shared_error *error) {
  if (error) refcount_retain(&error->refs);
  return error;
}

/* A handle's state. These are bits, so that an op can OR its inputs' states to see whether all are
 * ready. Only a pending handle ever changes, to ready or failed. */
enum {
  HANDLE_READY = 0,
  HANDLE_PENDING = 1,
  HANDLE_AWAITED = 2, /* pending, and a thread sleeps until it is not */
  HANDLE_FAILED = 4,
  HANDLE_CUSTOM = 8,
  HANDLE_PACKED = 16,
};

/* Whether threads keep references to a handle for their next ops: see spare_refs.h. */
enum { SPARES_NOT_YET, SPARES_KEPT, SPARES_RECALLED };

struct TFE_TensorHandle {
  TF_Tensor tensor; /* only a ready handle's may be read */
  refcount refs;
  TF_DataType dtype;
  _Atomic unsigned state;
  _Atomic unsigned char spares, uses; /* the second counts toward SPARES_KEPT */
  device *device;                     /* of the op that made it */
  device *home;                       /* the backing device */
  device *resource_device;            /* `device`, unless the handle is a copy */
  union {
    shared_error *error;
    struct custom_value *custom;
    struct packed_value *packed;
  };
};

/* Ops and kernels hold handles by their tensors. */
static inline TFE_TensorHandle *handle_of(const TF_Tensor *tensor) {
  return (TFE_TensorHandle *)((const char *)tensor - offsetof(TFE_TensorHandle, tensor));
}

static inline unsigned handle_state(const TFE_TensorHandle *handle) {
  return atomic_load_explicit(&handle->state, memory_order_acquire);
}

/* Like status_require, with the message that TensorFlow's callers match on. */
static inline bool handle_require(const TFE_TensorHandle *handle, TF_Status *status) {
  status_clear(status);
  if (UNLIKELY(!handle)) status_format(status, TF_INVALID_ARGUMENT, "Invalid handle");
  return handle != NULL;
}

/* A handle whose tensor is unset. NULL if memory ran out. */
static inline TFE_TensorHandle *handle_new(unsigned state, TF_DataType dtype, device *op_device,
                                           device *home) {
  TFE_TensorHandle *handle = pool_take(sizeof *handle);
  if (UNLIKELY(!handle)) return NULL;
  handle->tensor.storage = NULL;
  refcount_init(&handle->refs);
  handle->dtype = dtype;
  atomic_init(&handle->state, state);
  atomic_init(&handle->spares, SPARES_NOT_YET);
  atomic_init(&handle->uses, 0);
  handle->device = handle->resource_device = op_device;
  handle->home = home;
  return handle;
}

/* Frees what a handle that is not ready has instead of a tensor. */
void handle_free_state(TFE_TensorHandle *handle);

/* After its last reference. */
void handle_delete(TFE_TensorHandle *handle);
/* For a caller that has a reference. */
void handle_recall_spares(TFE_TensorHandle *handle);

void handle_release(TFE_TensorHandle *handle);

/* For kernel_run: whether the op's own reference is the only one left. */
static inline bool handle_is_spent(const TF_Tensor *input) {
  return refcount_is_one(&handle_of(input)->refs);
}

/* Makes a pending handle ready or, with an error, failed. */
void handle_settle(TFE_TensorHandle *handle, shared_error *error);

/* Waits while the handle is pending. Returns its error, borrowed, or NULL. */
shared_error *handle_wait(TFE_TensorHandle *handle);

/* The same for a caller that reports errors through a status. */
static inline TF_Code handle_await(TFE_TensorHandle *handle, TF_Status *status) {
  shared_error *error = LIKELY(handle_state(handle) == HANDLE_READY) ? NULL : handle_wait(handle);
  return error ? status_copy(status, &error->status) : TF_OK;
}

/* Waits for a user's handle's own tensor. A custom or packed one has none, which is the
 * error `code`. */
const TF_Tensor *handle_own_tensor(TFE_TensorHandle *handle, TF_Code code, TF_Status *status);

/* The same as handle_new, for a copy of `source` on `target`. */
TFE_TensorHandle *handle_new_for_copy(unsigned state, const TFE_TensorHandle *source,
                                      device *target);

/* Where an op that takes this resource must run. */
device *handle_resource_device(const TFE_TensorHandle *resource);

/* A new handle with the value of the ready handle `source` on `target`. */
TF_Code handle_copy_to(const TFE_TensorHandle *source, device *target, TFE_TensorHandle **out,
                       TF_Status *status);

#endif
