/* A dense row-major array: a dtype, a shape and a counted reference to its bytes.
 *
 * Queries on a NULL tensor return 0 or NULL. */
#ifndef OPYARD_TENSORFLOW_C_TF_TENSOR_H
#define OPYARD_TENSORFLOW_C_TF_TENSOR_H

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_AllocatorAttributes {
  size_t struct_size;
  TF_Bool on_host;
} TF_AllocatorAttributes;

#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)

typedef struct TF_Tensor TF_Tensor;

/* Wraps `data`; `deallocator` (which may be NULL) runs once when it is no longer needed. Data that
 * is not aligned to TF_TensorDefaultAlignment() is copied and deallocated at once.
 * Returns NULL, after deallocating, if `len` is too short, the dtype or shape is invalid, or memory
 * ran out. The elements of a TF_STRING tensor are the caller's like the rest of `data`, so the
 * deallocator is the place for TF_StringDealloc. */
TF_CAPI_EXPORT TF_Tensor *TF_NewTensor(TF_DataType dtype, const int64_t *dims, int num_dims,
                                       void *data, size_t len,
                                       void (*deallocator)(void *data, size_t len, void *arg),
                                       void *deallocator_arg);
/* Like TF_NewTensor, on `len` new aligned bytes. Numbers start undefined and strings empty.
 *
 * When its last reference goes, the tensor frees each string that TF_StringCopy wrote in place and
 * that the element still holds. You may TF_StringDealloc it earlier, also through a plain copy of
 * the element. To keep it for longer, copy the element out and TF_StringInit the original.
 * A string that got there otherwise, by memcpy or by TensorFlow's inline TF_TString functions,
 * stays its maker's to free. */
TF_CAPI_EXPORT TF_Tensor *TF_AllocateTensor(TF_DataType dtype, const int64_t *dims, int num_dims,
                                            size_t len);
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor *tensor);

/* Returns `tensor` if the library allocated its bytes and nothing else shares them, else NULL. */
TF_CAPI_EXPORT TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor);

TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor *tensor);
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor *tensor);
/* -1 if there is no such dimension. */
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor *tensor, int dim_index);
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const TF_Tensor *tensor);
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor *tensor);
/* In device memory this is the driver's handle, not a host address. */
TF_CAPI_EXPORT void *TF_TensorData(const TF_Tensor *tensor);
TF_CAPI_EXPORT bool TF_TensorIsAligned(const TF_Tensor *tensor);
TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);

/* Does nothing if the shape is invalid or needs more bytes than the tensor has. */
TF_CAPI_EXPORT void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int num_dims);

/* Makes `to` view the bytes of `from` with another dtype and shape of the same total size. */
TF_CAPI_EXPORT void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to,
                                         const int64_t *new_dims, int num_new_dims,
                                         TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
