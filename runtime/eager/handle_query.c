/* Asking a handle about its tensor and devices. */
#include "core/buffer.h"
#include "runtime/eager/custom_device.h"
#include "runtime/eager/packed.h"

const TF_Tensor *handle_own_tensor(TFE_TensorHandle *handle, TF_Code code, TF_Status *status) {
  if (!handle_require(handle, status) || handle_await(handle, status) != TF_OK) return NULL;
  if (LIKELY(handle_state(handle) == HANDLE_READY)) return &handle->tensor;
  status_format(status, code, "a %s handle, on %s, has no tensor of its own",
                handle_state(handle) == HANDLE_CUSTOM ? "custom" : "packed",
                handle->device->name.canonical);
  return NULL;
}

static const custom_value *custom_of(const TFE_TensorHandle *handle) {
  return handle && handle_state(handle) == HANDLE_CUSTOM ? handle->custom : NULL;
}

/* The tensor that gives its shape to a handle that is not custom. */
static const TF_Tensor *shape_giver(TFE_TensorHandle *handle, TF_Status *status) {
  if (handle && handle_state(handle) == HANDLE_PACKED) handle = handle->packed->components[0];
  return handle_own_tensor(handle, TF_INTERNAL, status);
}

/* The rank for a negative `index`, else that dimension; -1 on failure. */
static int64_t ask_custom(const custom_value *value, int index, TF_Status *status) {
  TF_Status outcome = {0};
  int64_t answer = index < 0 ? value->methods.num_dims(value->data, &outcome)
                             : value->methods.dim(value->data, index, &outcome);
  status_clear(status);
  return status_finish(&outcome, status) == TF_OK ? answer : -1;
}

TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *h, TF_Status *status) {
  TFE_TensorHandle *copy = NULL;
  if (custom_of(h) && !(h = copy = custom_device_copy_off(h, DEVICE_HOST_NAME, status)))
    return NULL;
  const TF_Tensor *source = handle_own_tensor(h, TF_INVALID_ARGUMENT, status);
  TF_Tensor *tensor = source ? tensor_new(status) : NULL;
  if (tensor) tensor = tensor_finish(tensor, device_transfer(NULL, tensor, source, status));
  TFE_DeleteTensorHandle(copy);
  return tensor;
}

static TF_Code await_outcome(TFE_TensorHandle *handle, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(handle_await(handle, status));
  return handle_state(handle) == HANDLE_READY ? storage_verify(handle->tensor.storage, status)
                                              : TF_OK;
}

void TFE_TensorHandleGetStatus(TFE_TensorHandle *h, TF_Status *status) {
  if (!handle_require(h, status) || await_outcome(h, status) != TF_OK) return;
  for (int i = 0; handle_state(h) == HANDLE_PACKED && i < h->packed->count; i++)
    if (await_outcome(h->packed->components[i], status) != TF_OK) return;
}

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *h) { return h ? h->dtype : DTYPE_NONE; }

int TFE_TensorHandleNumDims(TFE_TensorHandle *h, TF_Status *status) {
  if (custom_of(h)) return (int)ask_custom(h->custom, -1, status);
  const TF_Tensor *tensor = shape_giver(h, status);
  return tensor ? tensor->rank : -1;
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle *h, int dim_index, TF_Status *status) {
  if (custom_of(h) && dim_index >= 0) return ask_custom(h->custom, dim_index, status);
  if (custom_of(h)) {
    status_format(status, TF_INVALID_ARGUMENT, "no shape has a dimension %d", dim_index);
    return -1;
  }
  const TF_Tensor *tensor = shape_giver(h, status);
  int64_t dim = TF_Dim(tensor, dim_index);
  if (tensor && dim < 0)
    status_format(status, TF_INVALID_ARGUMENT, "shape %s has no dimension %d",
                  SHAPE_STRING(tensor_shape(tensor)), dim_index);
  return dim;
}

/* `out` borrows `dims`, which a custom device may leave unknown. */
static TF_Code shape_of_handle(TFE_TensorHandle *handle, int64_t dims[SHAPE_MAX_RANK], shape *out,
                               TF_Status *status) {
  TF_Status outcome = {0};
  *out = (shape){TFE_TensorHandleNumDims(handle, &outcome), dims};
  if (outcome.code == TF_OK && (out->rank < 0 || out->rank > SHAPE_MAX_RANK))
    status_format(&outcome, TF_INVALID_ARGUMENT, "%s gives its handle rank %d",
                  handle->device->name.canonical, out->rank);
  for (int i = 0; i < out->rank && outcome.code == TF_OK; i++)
    dims[i] = TFE_TensorHandleDim(handle, i, &outcome);
  status_clear(status);
  return status_finish(&outcome, status);
}

int64_t TFE_TensorHandleNumElements(TFE_TensorHandle *h, TF_Status *status) {
  if (!custom_of(h)) {
    const TF_Tensor *tensor = shape_giver(h, status);
    return tensor ? tensor->count : -1;
  }
  int64_t dims[SHAPE_MAX_RANK], count;
  shape whole;
  if (shape_of_handle(h, dims, &whole, status) != TF_OK) return -1;
  return shape_count(whole, &count, status) == TF_OK ? count : -1;
}

static TF_Buffer *custom_summary(const custom_value *value, TF_Status *status) {
  TF_Status outcome = {0};
  TF_Buffer *summary = value->methods.summarize(value->data, &outcome);
  if (!summary && outcome.code == TF_OK)
    status_format(&outcome, TF_INTERNAL, "summarize gave neither a buffer nor an error");
  status_clear(status);
  if (status_finish(&outcome, status) == TF_OK) return summary;
  TF_DeleteBuffer(summary);
  return NULL;
}

COLD TF_Buffer *opyard_handle_summary(TFE_TensorHandle *h, TF_Status *status) {
  if (custom_of(h) && h->custom->methods.summarize) return custom_summary(h->custom, status);
  int64_t dims[SHAPE_MAX_RANK];
  shape whole;
  if (shape_of_handle(h, dims, &whole, status) != TF_OK) return NULL;
  text line = {0};
  text_add(&line, dtype_name(h->dtype));
  shape_describe(&line, whole);
  text_format(&line, " on %s:%d", h->device->name.type, h->device->name.id);
  TF_Buffer *summary = line.failed ? NULL : TF_NewBufferFromString(line.data, line.length);
  if (!summary) status_no_memory(status);
  text_destroy(&line);
  return summary;
}

const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *h, TF_Status *status) {
  return handle_require(h, status) ? h->device->name.canonical : NULL;
}

const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *h, TF_Status *status) {
  return handle_require(h, status) ? h->home->name.canonical : NULL;
}

const char *TFE_TensorHandleDeviceType(TFE_TensorHandle *h, TF_Status *status) {
  return handle_require(h, status) ? h->device->name.type : NULL;
}

int TFE_TensorHandleDeviceID(TFE_TensorHandle *h, TF_Status *status) {
  return handle_require(h, status) ? h->device->name.id : -1;
}

void *TFE_TensorHandleDevicePointer(TFE_TensorHandle *h, TF_Status *status) {
  status_clear(status);
  if (custom_of(h)) return h->custom->data;
  const TF_Tensor *tensor = handle_own_tensor(h, TF_INVALID_ARGUMENT, status);
  if (!tensor || storage_verify(tensor->storage, status) != TF_OK) return NULL;
  device *memory = tensor->storage->device;
  TF_Code code = memory ? memory->driver->synchronize(memory, status) : TF_OK;
  return code == TF_OK ? tensor_data(tensor) : NULL;
}

size_t TFE_TensorHandleDeviceMemorySize(TFE_TensorHandle *h, TF_Status *status) {
  const TF_Tensor *tensor = handle_own_tensor(h, TF_INVALID_ARGUMENT, status);
  if (!tensor) return 0;
  size_t size = tensor_bytes(tensor);
  if (device_is_remote(tensor->storage->device)) return size;
  const TF_TString *strings = tensor_data(tensor);
  for (int64_t i = 0; dtype_is_boxed(tensor->dtype) && i < tensor->count; i++)
    size += TF_StringGetSize(&strings[i]);
  return size;
}

/* No device pads its tensors, so the shape on the device is the tensor's own. */
struct TFE_TensorDebugInfo {
  int rank;
  int64_t dims[];
};

TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle *h, TF_Status *status) {
  const TF_Tensor *tensor = handle_own_tensor(h, TF_INTERNAL, status);
  if (!tensor) return NULL;
  size_t size = (size_t)tensor->rank * sizeof(int64_t);
  TFE_TensorDebugInfo *info = mem_alloc(sizeof *info + size);
  if (!info) {
    status_no_memory(status);
    return NULL;
  }
  info->rank = tensor->rank;
  memcpy(info->dims, tensor_dims(tensor), size);
  return info;
}

void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo *debug_info) { mem_free(debug_info); }

int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo *debug_info) {
  return debug_info ? debug_info->rank : -1;
}

int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo *debug_info, int dim_index) {
  return debug_info && dim_index >= 0 && dim_index < debug_info->rank ? debug_info->dims[dim_index]
                                                                      : -1;
}
