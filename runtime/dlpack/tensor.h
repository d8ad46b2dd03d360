/* Between DLPack's descriptions and ours. */
#ifndef OPYARD_RUNTIME_DLPACK_TENSOR_H
#define OPYARD_RUNTIME_DLPACK_TENSOR_H

#include <dlpack/dlpack.h>

#include "runtime/device/device.h"

/* Its `bits` are 0 if DLPack has no such type. */
DLDataType dl_dtype_of(TF_DataType dtype);
/* DTYPE_NONE if we have no such type. */
TF_DataType dl_dtype_to_ours(DLDataType dtype);

/* `memory` is NULL for the host's. A plug-in's is kDLExtDev. */
DLDevice dl_device_of(const device *memory);
/* Whether bytes that DLPack places `there` are in `memory`. Pinned memory is the host's, and
 * CUDA's managed memory is the host's and that of every CUDA device. */
bool dl_device_is(DLDevice there, const device *memory);

/* It borrows the dimensions. */
static inline shape dl_tensor_shape(const DLTensor *tensor) {
  return (shape){tensor->ndim, tensor->shape};
}

/* Whether the elements are dense and in row-major order. The shape must be valid. */
static inline bool dl_tensor_is_dense(const DLTensor *tensor) {
  int64_t expected = 1;
  bool is_dense = true;
  for (int d = tensor->ndim - 1; tensor->strides && d >= 0; d--) {
    if (tensor->shape[d] == 0) return true;
    is_dense &= tensor->shape[d] == 1 || tensor->strides[d] == expected;
    expected = (int64_t)((uint64_t)expected * (uint64_t)tensor->shape[d]);
  }
  return is_dense;
}

/* For memory that has addresses, which OpenCL's does not. */
static inline void *dl_tensor_address(const DLTensor *tensor) {
  return tensor->byte_offset ? (char *)tensor->data + tensor->byte_offset : tensor->data;
}

/* Checks a user's tensor: its dtype, shape, data and alignment, but not its strides. `out` borrows
 * its dimensions. */
TF_Code dl_tensor_layout(const DLTensor *tensor, tensor_layout *out, TF_Status *status);

enum {
  DL_IS_READ = 1,
  /* Other parts of its memory are in use. OpenCL allows that only if each is a sub-buffer. */
  DL_IS_PART = 2,
};

/* Borrowed storage for the `size` bytes of a dense tensor that dl_tensor_layout accepts. On OpenCL
 * it is a copy if no sub-buffer can start at the byte_offset. So what is written to it reaches the
 * tensor only with dl_tensor_write_back. */
TF_Code dl_tensor_borrow(const DLTensor *tensor, device *memory, size_t size, unsigned flags,
                         storage **out, TF_Status *status);
TF_Code dl_tensor_write_back(const DLTensor *tensor, const storage *bytes, TF_Status *status);

#endif
