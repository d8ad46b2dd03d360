/* Handles to and from DLPack's DLManagedTensor, sharing their memory. TensorFlow declares these for
 * C++ only; here they are C functions. <opyard/opyard.h> has them for the versioned struct. */
#ifndef TENSORFLOW_C_EAGER_DLPACK_H_
#define TENSORFLOW_C_EAGER_DLPACK_H_

#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Waits for the handle's value, on a GPU too, and returns a DLManagedTensor that may outlive the
 * handle. Do not write to it: other handles and variables may share its memory.
 * Errors: those of TFE_TensorHandleGetStatus; TF_INVALID_ARGUMENT for a dtype or device that DLPack
 * lacks, and for memory that came in as read-only, which this struct cannot say. */
TF_CAPI_EXPORT void *TFE_HandleToDLPack(TFE_TensorHandle *h, TF_Status *status);

/* On success it takes over `dlm`, a DLManagedTensor, and calls its deleter once, on whichever
 * thread last uses the memory. On failure `dlm` is still the caller's.
 *
 * The memory is never written to, and work that fills it must be complete. If its strides are not
 * dense and in row-major order, it is copied on the host, and refused on a GPU. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_HandleFromDLPack(void *dlm, TF_Status *status,
                                                      TFE_Context *ctx);

/* Calls the deleter of a DLManagedTensor, if it has one. */
TF_CAPI_EXPORT void TFE_CallDLManagedTensorDeleter(void *dlm_ptr);

#ifdef __cplusplus
}
#endif

#endif
