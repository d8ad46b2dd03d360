/* Making and deleting handles. */
#include "runtime/eager/handle.h"

#include "runtime/eager/context.h"
#include "runtime/resource/variable.h"

static TFE_TensorHandle *new_on(unsigned state, TF_DataType dtype, device *target) {
  device *home = target->driver && dtype_is_boxed(dtype) ? device_cpu(0, NULL) : target;
  return home ? handle_new(state, dtype, target, home) : NULL;
}

/* Takes over `handle`, which is NULL if it could not be made. */
static TF_Code fill(TFE_TensorHandle *handle, const TF_Tensor *value, TFE_TensorHandle **out,
                    TF_Status *status) {
  *out = NULL;
  if (!handle) return status_no_memory(status);
  TF_Code code = device_transfer(device_memory(handle->home), &handle->tensor, value, status);
  if (code == TF_OK)
    *out = handle;
  else
    handle_release(handle);
  return code;
}

TFE_TensorHandle *handle_new_for_copy(unsigned state, const TFE_TensorHandle *source,
                                      device *target) {
  TFE_TensorHandle *copy = new_on(state, source->dtype, target);
  if (copy) copy->resource_device = source->resource_device;
  return copy;
}

TF_Code handle_copy_to(const TFE_TensorHandle *source, device *target, TFE_TensorHandle **out,
                       TF_Status *status) {
  return fill(handle_new_for_copy(HANDLE_READY, source, target), &source->tensor, out, status);
}

device *handle_resource_device(const TFE_TensorHandle *resource) {
  const variable *known =
      handle_state(resource) == HANDLE_READY ? variable_behind(&resource->tensor) : NULL;
  return known ? known->device : resource->resource_device;
}

TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *t, TF_Status *status) {
  if (!status_require(t, "the tensor", status)) return NULL;
  /* A GPU kernel can wrap its own inputs, to pass them to another op. */
  device *home = t->storage->device ? t->storage->device : device_cpu(0, status);
  TFE_TensorHandle *handle = NULL;
  if (home) fill(new_on(HANDLE_READY, t->dtype, home), t, &handle, status);
  return handle;
}

TFE_TensorHandle *TFE_NewTensorHandleFromTensor(TFE_Context *ctx, TF_Tensor *t, TF_Status *status) {
  return status_require(ctx, "the context", status) ? TFE_NewTensorHandle(t, status) : NULL;
}

TF_Tensor *TFE_AllocateHostTensor(TFE_Context *ctx, TF_DataType dtype, const int64_t *dims,
                                  int num_dims, TF_Status *status) {
  tensor_layout layout;
  if (!status_require(ctx, "the context", status) ||
      tensor_layout_init(&layout, dtype, (shape){num_dims, dims}, status) != TF_OK)
    return NULL;
  TF_Tensor *tensor = tensor_new(status);
  return tensor ? tensor_finish(tensor, tensor_init_host(tensor, &layout, status)) : NULL;
}

static TF_Code check_length(const tensor_layout *layout, const void *data, size_t length,
                            TF_Status *status) {
  if (length >= layout->bytes && (data || layout->bytes == 0)) return TF_OK;
  return status_invalid(status, "a tensor of %s%s needs %zu bytes, but %zu were given",
                        dtype_name(layout->dtype), SHAPE_STRING(layout->shape), layout->bytes,
                        data ? length : 0);
}

TFE_TensorHandle *TFE_NewTensorHandleFromScalar(TF_DataType data_type, void *data, size_t len,
                                                TF_Status *status) {
  status_clear(status);
  TF_Code code;
  TF_Tensor scalar = {0};
  TFE_TensorHandle *handle = NULL;
  tensor_layout layout;
  STATUS_TRY(tensor_layout_init(&layout, data_type, (shape){0}, status));
  STATUS_TRY(check_length(&layout, data, len, status));
  STATUS_TRY(tensor_init_host(&scalar, &layout, status));
  STATUS_TRY(tensor_copy_elements(tensor_data(&scalar), data, data_type, 1, status));
  handle = TFE_NewTensorHandle(&scalar, status);
done:
  tensor_clear(&scalar);
  return code == TF_OK ? handle : NULL;
}

/* A user's device memory, which goes back only when no queued work can still be reading it. */
typedef struct device_loan {
  device *memory;
  storage_deallocator deallocator;
  void *arg;
} device_loan;

static void end_loan(void *data, size_t size, void *arg) {
  device_loan *loan = arg;
  loan->memory->driver->synchronize(loan->memory, NULL);
  loan->deallocator(data, size, loan->arg);
  mem_free(loan);
}

static TF_Code start_loan(storage *bytes, TF_Status *status) {
  device_loan *loan = mem_alloc(sizeof *loan);
  if (!loan) return status_no_memory(status);
  *loan = (device_loan){bytes->device, bytes->deallocator, bytes->deallocator_arg};
  bytes->deallocator = end_loan;
  bytes->deallocator_arg = loan;
  return TF_OK;
}

/* Takes over `bytes`. */
static TF_Code wrap_memory(TFE_Context *context, const char *device_name, TF_DataType dtype,
                           shape dims, storage *bytes, TFE_TensorHandle **out, TF_Status *status) {
  TF_Code code;
  device *target;
  tensor_layout layout;
  if (!context) STATUS_TRY(status_invalid(status, "the context is NULL"));
  STATUS_TRY(context_find_device(context, device_name, &target, status));
  STATUS_TRY(tensor_layout_init(&layout, dtype, dims, status));
  STATUS_TRY(check_length(&layout, bytes->data, bytes->size, status));
  bytes->borrowed = true;
  bytes->device = dtype_is_boxed(dtype) ? NULL : device_memory(target);
  if (layout.count && !device_can_read(bytes->device, bytes->data, dtype))
    STATUS_TRY(status_invalid(status,
                              "the address is not a multiple of %zu, as one of %s must be on %s",
                              dtype_size(dtype), dtype_name(dtype), target->name.canonical));
  if (bytes->device && bytes->deallocator) STATUS_TRY(start_loan(bytes, status));
  TF_Tensor tensor;
  STATUS_RETURN_IF_ERROR(tensor_init(&tensor, &layout, bytes, status));
  code = fill(new_on(HANDLE_READY, dtype, target), &tensor, out, status);
  tensor_clear(&tensor);
  return code;
done:
  storage_release(bytes);
  return code;
}

TFE_TensorHandle *TFE_NewTensorHandleFromDeviceMemory(
    TFE_Context *ctx, const char *device_name, TF_DataType dtype, const int64_t *dims, int num_dims,
    void *data, size_t len, void (*deallocator)(void *data, size_t len, void *arg),
    void *deallocator_arg, TF_Status *status) {
  status_clear(status);
  TFE_TensorHandle *handle = NULL;
  storage *bytes = storage_wrap(data, len, deallocator, deallocator_arg);
  if (bytes)
    wrap_memory(ctx, device_name, dtype, (shape){num_dims, dims}, bytes, &handle, status);
  else
    status_no_memory(status);
  return handle;
}

TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *h, TF_Status *status) {
  if (handle_require(h, status)) refcount_retain(&h->refs);
  return h;
}

static NOINLINE void delete_any_handle(TFE_TensorHandle *handle) {
  if (atomic_load_explicit(&handle->state, memory_order_relaxed) > HANDLE_PENDING)
    handle_free_state(handle);
  tensor_delete_slowly(&handle->tensor, sizeof *handle);
}

void handle_delete(TFE_TensorHandle *handle) {
  if (LIKELY(atomic_load_explicit(&handle->state, memory_order_relaxed) == HANDLE_READY))
    tensor_delete_in(&handle->tensor, sizeof *handle);
  else
    delete_any_handle(handle);
}

static NOINLINE void release_shared(TFE_TensorHandle *handle) {
  if (!is_only_thread() || handle->spares == SPARES_KEPT) handle_recall_spares(handle);
  if (refcount_release(&handle->refs)) handle_delete(handle);
}

void handle_release(TFE_TensorHandle *handle) {
  if (LIKELY(refcount_is_one(&handle->refs)))
    handle_delete(handle);
  else
    release_shared(handle);
}

void TFE_DeleteTensorHandle(TFE_TensorHandle *h) {
  if (h) handle_release(h);
}
