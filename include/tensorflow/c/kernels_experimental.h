/* For kernels that work on resource variables, such as optimizers, and for finding inputs by name.
 *
 * A value that has been read from a variable never changes. So before a kernel gets to write to a
 * variable whose bytes are shared, new ones are allocated and `copyFunc` fills them, on the
 * kernel's device; if it is NULL, the library does. As in TensorFlow, a callback owns the two
 * tensors that it is given, and deletes them. */
#ifndef OPYARD_TENSORFLOW_C_KERNELS_EXPERIMENTAL_H
#define OPYARD_TENSORFLOW_C_KERNELS_EXPERIMENTAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_VariableInputLockHolder TF_VariableInputLockHolder;

/* Gives the variable in input `input_index` the value of input `value_index`. With
 * `validate_shape`, a variable that has a value must keep its shape. */
TF_CAPI_EXPORT void TF_AssignVariable(TF_OpKernelContext *ctx, int input_index, int value_index,
                                      bool validate_shape,
                                      void (*copyFunc)(TF_OpKernelContext *ctx, TF_Tensor *source,
                                                       TF_Tensor *dest),
                                      TF_Status *status);

/* Calls `updateFunc` with the variable's tensor, to change in place, the value, which must have the
 * same shape, and `Op`. The variable is locked meanwhile. */
TF_CAPI_EXPORT void TF_AssignUpdateVariable(
    TF_OpKernelContext *ctx, int input_index, int value_index, int Op, int isVariantType,
    void (*copyFunc)(TF_OpKernelContext *ctx, TF_Tensor *source, TF_Tensor *dest),
    void (*updateFunc)(TF_OpKernelContext *ctx, TF_Tensor *tensor, TF_Tensor *value, int Op),
    TF_Status *status);

/* Locks the variables among `inputs`, in an order that cannot deadlock, until the same thread
 * releases `*lockHolder`. They are locked whatever `do_lock` says, so no read sees half an update.
 */
TF_CAPI_EXPORT void TF_MaybeLockVariableInputMutexesInOrder(
    TF_OpKernelContext *ctx, bool do_lock, bool sparse, const int *inputs, size_t len,
    void (*copyFunc)(TF_OpKernelContext *ctx, TF_Tensor *source, TF_Tensor *dest),
    TF_VariableInputLockHolder **lockHolder, TF_Status *status);
TF_CAPI_EXPORT void TF_ReleaseVariableInputLockHolder(TF_VariableInputLockHolder *lockHolder);

/* The variable's tensor, to change in place while the lock above is held. The caller deletes it. */
TF_CAPI_EXPORT void TF_GetInputTensorFromVariable(
    TF_OpKernelContext *ctx, int input, bool lock_held, bool isVariantType, bool sparse,
    void (*copyFunc)(TF_OpKernelContext *ctx, TF_Tensor *source, TF_Tensor *dest), TF_Tensor **out,
    TF_Status *status);

/* The tensor of an input argument that is not a list. The caller deletes it. */
TF_CAPI_EXPORT void TF_GetInputByName(TF_OpKernelContext *ctx, const char *inputName,
                                      TF_Tensor **tensor, TF_Status *status);

/* Always false: ops with reference arguments cannot be executed. */
TF_CAPI_EXPORT bool TF_IsRefInput(TF_OpKernelContext *ctx, int i, TF_Status *status);

/* The dimensions of a shape attribute, which must be fully known and of rank `num_dims`. */
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrTensorShape(TF_OpKernelConstruction *ctx,
                                                               const char *attr_name, int64_t *dims,
                                                               size_t num_dims, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
