#include "runtime/dlpack/tensor.h"

/* Codes that are newer than the oldest header that we build with. */
enum { DL_BOOL = 6, DL_FLOAT8_E4M3FN = 10, DL_FLOAT8_E5M2 = 12 };

static const struct {
  TF_DataType ours;
  uint8_t code;
} dtypes[] = {
    {TF_FLOAT, kDLFloat},
    {TF_DOUBLE, kDLFloat},
    {TF_HALF, kDLFloat},
    {TF_BFLOAT16, kDLBfloat},
    {TF_INT8, kDLInt},
    {TF_INT16, kDLInt},
    {TF_INT32, kDLInt},
    {TF_INT64, kDLInt},
    {TF_UINT8, kDLUInt},
    {TF_UINT16, kDLUInt},
    {TF_UINT32, kDLUInt},
    {TF_UINT64, kDLUInt},
    {TF_COMPLEX64, kDLComplex},
    {TF_COMPLEX128, kDLComplex},
    {TF_BOOL, DL_BOOL},
    {TF_FLOAT8_E4M3FN, DL_FLOAT8_E4M3FN},
    {TF_FLOAT8_E5M2, DL_FLOAT8_E5M2},
};

DLDataType dl_dtype_of(TF_DataType dtype) {
  for (size_t i = 0; i < COUNT_OF(dtypes); i++)
    if (dtypes[i].ours == dtype)
      return (DLDataType){dtypes[i].code, (uint8_t)(8 * dtype_size(dtype)), 1};
  return (DLDataType){0};
}

TF_DataType dl_dtype_to_ours(DLDataType dtype) {
  for (size_t i = 0; dtype.lanes == 1 && i < COUNT_OF(dtypes); i++)
    if (dtypes[i].code == dtype.code && 8 * dtype_size(dtypes[i].ours) == dtype.bits)
      return dtypes[i].ours;
  return DTYPE_NONE;
}

DLDevice dl_device_of(const device *memory) {
  if (!memory) return (DLDevice){kDLCPU, 0};
  if (strcmp(memory->driver->name, "cuda") == 0) return (DLDevice){kDLCUDA, memory->cuda_ordinal};
  bool is_opencl = strcmp(memory->driver->name, "opencl") == 0;
  return (DLDevice){is_opencl ? kDLOpenCL : kDLExtDev, memory->name.id};
}

bool dl_device_is(DLDevice there, const device *memory) {
  DLDevice own = dl_device_of(memory);
  if (there.device_type == kDLCUDAManaged) return !memory || own.device_type == kDLCUDA;
  if (!memory) return there.device_type == kDLCPU || there.device_type == kDLCUDAHost;
  return there.device_type == own.device_type && there.device_id == own.device_id;
}

TF_Code dl_tensor_layout(const DLTensor *tensor, tensor_layout *out, TF_Status *status) {
  TF_DataType dtype = dl_dtype_to_ours(tensor->dtype);
  if (dtype == DTYPE_NONE)
    return status_invalid(status, "no dtype has DLPack's code %d with %d bits and %d lanes",
                          tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
  STATUS_RETURN_IF_ERROR(tensor_layout_init(out, dtype, dl_tensor_shape(tensor), status));
  if (out->count == 0) return TF_OK;
  if (!tensor->data) return status_invalid(status, "its data is NULL");
  /* The host reads a complex number as two reals. For CUDA, see device_can_read. */
  bool is_cuda =
      tensor->device.device_type == kDLCUDA || tensor->device.device_type == kDLCUDAManaged;
  size_t alignment = dtype_size(dtype) / (tensor->dtype.code == kDLComplex && !is_cuda ? 2 : 1);
  bool has_address = tensor->device.device_type != kDLOpenCL;
  if (((has_address ? (uintptr_t)tensor->data : 0) + tensor->byte_offset) % alignment == 0)
    return TF_OK;
  return status_invalid(status, "its %s is not a multiple of %zu, as one of %s must be",
                        has_address ? "address" : "byte_offset", alignment, dtype_name(dtype));
}

TF_Code dl_tensor_borrow(const DLTensor *tensor, device *memory, size_t size, unsigned flags,
                         storage **out, TF_Status *status) {
  if (size && memory && memory->driver->open_part && (tensor->byte_offset || flags & DL_IS_PART))
    STATUS_RETURN_IF_ERROR(memory->driver->open_part(memory, tensor->data, tensor->byte_offset,
                                                     size, flags & DL_IS_READ, out, status));
  else if (!(*out = storage_wrap(size ? dl_tensor_address(tensor) : NULL, size, NULL, NULL)))
    return status_no_memory(status);
  (*out)->borrowed = true;
  (*out)->device = memory;
  return TF_OK;
}

TF_Code dl_tensor_write_back(const DLTensor *tensor, const storage *bytes, TF_Status *status) {
  device *memory = bytes->device;
  if (!memory || !bytes->deallocator || bytes->deallocator != memory->driver->deallocate)
    return TF_OK;
  return memory->driver->copy_within(memory, tensor->data, tensor->byte_offset, bytes->data, 0,
                                     bytes->size, status);
}
