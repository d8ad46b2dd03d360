/* A handle's tensor, lent out through DLPack. */
#include "opyard/opyard.h"
#include "runtime/dlpack/managed.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/eager/handle.h"

/* Its reference to the bytes also keeps kernels from reusing them. */
typedef struct loan {
  union {
    DLManagedTensor legacy;
    dl_versioned versioned;
  };
  storage *bytes;
  int64_t dims_and_strides[];
} loan;

static void end_loan(loan *self) {
  storage_release(self->bytes);
  mem_free(self);
}

static void delete_legacy(DLManagedTensor *managed) { end_loan(managed->manager_ctx); }

static void delete_versioned(dl_versioned *managed) { end_loan(managed->manager_ctx); }

static TF_Code lend(const TF_Tensor *tensor, loan **out, DLTensor *out_view, TF_Status *status) {
  device *memory = tensor->storage->device;
  DLDevice place = dl_device_of(memory);
  DLDataType dtype = dl_dtype_of(tensor->dtype);
  if (dtype.bits == 0)
    return status_invalid(status, "DLPack has no type for %s", dtype_name(tensor->dtype));
  if (place.device_type == kDLExtDev)
    return status_invalid(status, "DLPack cannot describe the memory of %s; copy it to the CPU",
                          memory->name.canonical);
  STATUS_RETURN_IF_ERROR(storage_verify(tensor->storage, status));
  /* The consumer has a stream of its own. */
  if (memory) STATUS_RETURN_IF_ERROR(memory->driver->synchronize(memory, status));

  loan *self = *out = mem_alloc(sizeof *self + 2 * (size_t)tensor->rank * sizeof(int64_t));
  if (!self) return status_no_memory(status);
  refcount_retain(&tensor->storage->refs);
  self->bytes = tensor->storage;
  int64_t *dims = self->dims_and_strides, *strides = dims + tensor->rank, stride = 1;
  for (int d = tensor->rank - 1; d >= 0; d--) {
    dims[d] = tensor_dims(tensor)[d];
    strides[d] = stride;
    if (tensor->count > 0) stride *= dims[d];
  }
  *out_view = (DLTensor){
      tensor->count ? tensor_data(tensor) : NULL, place, tensor->rank, dtype, dims, strides, 0};
  return TF_OK;
}

void *TFE_HandleToDLPack(TFE_TensorHandle *h, TF_Status *status) {
  const TF_Tensor *tensor = handle_own_tensor(h, TF_INVALID_ARGUMENT, status);
  if (!tensor) return NULL;
  if (tensor->storage->read_only) {
    status_format(status, TF_INVALID_ARGUMENT,
                  "the tensor's memory is read-only, which a DLManagedTensor cannot say; use "
                  "opyard_handle_to_dlpack");
    return NULL;
  }
  loan *self;
  DLTensor view;
  if (lend(tensor, &self, &view, status) != TF_OK) return NULL;
  self->legacy = (DLManagedTensor){view, self, delete_legacy};
  return &self->legacy;
}

dl_versioned *opyard_handle_to_dlpack(TFE_TensorHandle *handle, TF_Status *status) {
  const TF_Tensor *tensor = handle_own_tensor(handle, TF_INVALID_ARGUMENT, status);
  loan *self;
  DLTensor view;
  if (!tensor || lend(tensor, &self, &view, status) != TF_OK) return NULL;
  self->versioned = (dl_versioned){.version = {DL_MAJOR_VERSION, DL_MINOR_VERSION},
                                   .manager_ctx = self,
                                   .deleter = delete_versioned,
                                   .flags = DLPACK_FLAG_BITMASK_READ_ONLY,
                                   .dl_tensor = view};
  return &self->versioned;
}

void TFE_CallDLManagedTensorDeleter(void *dlm_ptr) {
  DLManagedTensor *managed = dlm_ptr;
  if (managed && managed->deleter) managed->deleter(managed);
}
