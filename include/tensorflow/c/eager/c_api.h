/* Eager execution: contexts, tensor handles and ops.
 *
 * Threads: a context and a handle can be used from many threads at once; an op from one at a time.
 * NULL arguments give TF_INVALID_ARGUMENT, and the TFE_Delete functions accept NULL. */
#ifndef OPYARD_TENSORFLOW_C_EAGER_C_API_H
#define OPYARD_TENSORFLOW_C_EAGER_C_API_H

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Context TFE_Context;
typedef struct TFE_TensorHandle TFE_TensorHandle;
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;
typedef struct TFE_Op TFE_Op;

/* What happens to an input that is not on the device where the kernel needs it. */
typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,        /* the op fails */
  TFE_DEVICE_PLACEMENT_WARN = 1,            /* copied, with a line on standard error */
  TFE_DEVICE_PLACEMENT_SILENT = 2,          /* copied; the default */
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3 /* copied if it is int32; otherwise the op fails */
} TFE_ContextDevicePlacementPolicy;

/* Contexts. */

TF_CAPI_EXPORT TFE_ContextOptions *TFE_NewContextOptions(void);
/* Takes a serialized ConfigProto; docs/config.md says what each field does. Fields that cannot be
 * followed make TFE_NewContext fail, with their names. */
TF_CAPI_EXPORT void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto,
                                                size_t proto_len, TF_Status *status);
/* Makes the context's own executor an async one; see TFE_NewExecutor. */
TF_CAPI_EXPORT void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char enable);
TF_CAPI_EXPORT void TFE_ContextOptionsSetDevicePlacementPolicy(
    TFE_ContextOptions *options, TFE_ContextDevicePlacementPolicy policy);
TF_CAPI_EXPORT void TFE_DeleteContextOptions(TFE_ContextOptions *options);

/* The environment variable OPYARD_GPU chooses the GPU driver; see docs/devices.md. */
TF_CAPI_EXPORT TFE_Context *TFE_NewContext(const TFE_ContextOptions *opts, TF_Status *status);
/* Waits for the context's queued ops, and cancels the collectives that lack a member.
 * No other thread may be using the context. Its handles stay valid, and its ops can still be
 * deleted, but give TF_FAILED_PRECONDITION when executed. */
TF_CAPI_EXPORT void TFE_DeleteContext(TFE_Context *ctx);
TF_CAPI_EXPORT TF_DeviceList *TFE_ContextListDevices(TFE_Context *ctx, TF_Status *status);
/* Waits for queued ops, and deletes the context's kernel instances, with their state. */
TF_CAPI_EXPORT void TFE_ContextClearCaches(TFE_Context *ctx);
/* These change nothing: a TensorArray ends with its last handle, and not with a step. */
TF_CAPI_EXPORT void TFE_ContextStartStep(TFE_Context *ctx);
TF_CAPI_EXPORT void TFE_ContextEndStep(TFE_Context *ctx);
/* If this fails, the thread's next TFE_Execute in the context says so. */
TF_CAPI_EXPORT void TFE_ContextSetThreadLocalDevicePlacementPolicy(
    TFE_Context *ctx, TFE_ContextDevicePlacementPolicy policy);
/* The policy in force on the calling thread. */
TF_CAPI_EXPORT TFE_ContextDevicePlacementPolicy
TFE_ContextGetDevicePlacementPolicy(TFE_Context *ctx);

/* Adds the devices of running TensorFlow workers to the context; see docs/remote.md. `proto` is a
 * serialized ServerDef, which names them and this program's own task. A worker frees what it holds
 * for the context once it has heard nothing for `keep_alive_secs`, or never if that is 0.
 * Tensors and variables on the workers of an earlier call are lost. A failure changes nothing.
 * Errors: TF_INVALID_ARGUMENT; TF_DEADLINE_EXCEEDED for a worker that cannot be reached in the time
 * of opyard_remote_set_timeout; TF_UNIMPLEMENTED without the gRPC module. */
TF_CAPI_EXPORT void TFE_ContextSetServerDef(TFE_Context *ctx, int keep_alive_secs,
                                            const void *proto, size_t proto_len, TF_Status *status);

/* Handles: immutable tensors on devices. The result of an async op knows its dtype and devices at
 * once. Its other queries wait for the op, and give the op's error if it failed. */

/* A handle on the CPU that shares the bytes of `t`. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *t, TF_Status *status);
/* Another reference to the same tensor, to be deleted separately. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *h,
                                                                   TF_Status *status);
/* `device_name` is a full name or one like "GPU:0"; "" is the first CPU. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *h, TFE_Context *ctx,
                                                              const char *device_name,
                                                              TF_Status *status);
TF_CAPI_EXPORT void TFE_DeleteTensorHandle(TFE_TensorHandle *h);

/* The value in host memory, waiting for the device if need be. The caller deletes it. */
TF_CAPI_EXPORT TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *h, TF_Status *status);

TF_CAPI_EXPORT TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *h);
/* These three return -1 on failure. */
TF_CAPI_EXPORT int TFE_TensorHandleNumDims(TFE_TensorHandle *h, TF_Status *status);
TF_CAPI_EXPORT int64_t TFE_TensorHandleNumElements(TFE_TensorHandle *h, TF_Status *status);
TF_CAPI_EXPORT int64_t TFE_TensorHandleDim(TFE_TensorHandle *h, int dim_index, TF_Status *status);
/* The device whose op made the tensor. */
TF_CAPI_EXPORT const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *h, TF_Status *status);
/* The device that holds the bytes: the CPU, for a GPU kernel's host-memory output. */
TF_CAPI_EXPORT const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *h,
                                                             TF_Status *status);

TF_CAPI_EXPORT TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle *h,
                                                                    TF_Status *status);
TF_CAPI_EXPORT void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo *debug_info);
TF_CAPI_EXPORT int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo *debug_info);
/* -1 if there is no such dimension. */
TF_CAPI_EXPORT int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo *debug_info,
                                                      int dim_index);

/* Ops. */

/* TF_NOT_FOUND for an op that is not registered. */
TF_CAPI_EXPORT TFE_Op *TFE_NewOp(TFE_Context *ctx, const char *op_or_function_name,
                                 TF_Status *status);
TF_CAPI_EXPORT void TFE_DeleteOp(TFE_Op *op);
TF_CAPI_EXPORT const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status);
TF_CAPI_EXPORT TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status);

/* Takes a full or partial name such as "/device:GPU:0" or "/cpu:0"; "" and NULL leave it open. */
TF_CAPI_EXPORT void TFE_OpSetDevice(TFE_Op *op, const char *device_name, TF_Status *status);
/* The requested device or, once the op has been placed, the chosen one. Valid until the op is given
 * another device, reset or deleted. */
TF_CAPI_EXPORT const char *TFE_OpGetDevice(const TFE_Op *op, TF_Status *status);

/* The op takes a reference of its own, and infers type and length attributes from its inputs. */
TF_CAPI_EXPORT void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status);
TF_CAPI_EXPORT void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int num_inputs,
                                       TF_Status *status);
TF_CAPI_EXPORT int TFE_OpGetFlatInputCount(const TFE_Op *op, TF_Status *status);
/* Borrowed from the op. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_OpGetFlatInput(const TFE_Op *op, int index, TF_Status *status);
/* How many tensors an argument stands for, given the attributes so far; -1 on failure. */
TF_CAPI_EXPORT int TFE_OpGetInputLength(TFE_Op *op, const char *input_name, TF_Status *status);
TF_CAPI_EXPORT int TFE_OpGetOutputLength(TFE_Op *op, const char *output_name, TF_Status *status);

TF_CAPI_EXPORT TF_AttrType TFE_OpGetAttrType(TFE_Op *op, const char *attr_name,
                                             unsigned char *is_list, TF_Status *status);
TF_CAPI_EXPORT TF_AttrType TFE_OpNameGetAttrType(TFE_Context *ctx, const char *op_or_function_name,
                                                 const char *attr_name, unsigned char *is_list,
                                                 TF_Status *status);

/* Setters copy their values. The first value for an attribute wins, inferred ones included.
 * A setter without a status keeps its error for TFE_Execute. A rank or dimension of -1 is unknown.
 */
TF_CAPI_EXPORT void TFE_OpSetAttrString(TFE_Op *op, const char *attr_name, const void *value,
                                        size_t length);
TF_CAPI_EXPORT void TFE_OpSetAttrInt(TFE_Op *op, const char *attr_name, int64_t value);
TF_CAPI_EXPORT void TFE_OpSetAttrFloat(TFE_Op *op, const char *attr_name, float value);
TF_CAPI_EXPORT void TFE_OpSetAttrBool(TFE_Op *op, const char *attr_name, unsigned char value);
TF_CAPI_EXPORT void TFE_OpSetAttrType(TFE_Op *op, const char *attr_name, TF_DataType value);
TF_CAPI_EXPORT void TFE_OpSetAttrShape(TFE_Op *op, const char *attr_name, const int64_t *dims,
                                       int num_dims, TF_Status *out_status);
TF_CAPI_EXPORT void TFE_OpSetAttrTensor(TFE_Op *op, const char *attr_name, TF_Tensor *tensor,
                                        TF_Status *status);
/* The value is the name and attributes of another op. */
TF_CAPI_EXPORT void TFE_OpSetAttrFunction(TFE_Op *op, const char *attr_name, const TFE_Op *value);
TF_CAPI_EXPORT void TFE_OpSetAttrFunctionName(TFE_Op *op, const char *attr_name, const char *data,
                                              size_t length);
TF_CAPI_EXPORT void TFE_OpSetAttrStringList(TFE_Op *op, const char *attr_name,
                                            const void *const *values, const size_t *lengths,
                                            int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrIntList(TFE_Op *op, const char *attr_name, const int64_t *values,
                                         int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrFloatList(TFE_Op *op, const char *attr_name, const float *values,
                                           int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrBoolList(TFE_Op *op, const char *attr_name,
                                          const unsigned char *values, int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrTypeList(TFE_Op *op, const char *attr_name,
                                          const TF_DataType *values, int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrShapeList(TFE_Op *op, const char *attr_name, const int64_t **dims,
                                           const int *num_dims, int num_values,
                                           TF_Status *out_status);
TF_CAPI_EXPORT void TFE_OpSetAttrFunctionList(TFE_Op *op, const char *attr_name,
                                              const TFE_Op **value, int num_values);

/* Runs the op on a device that has a matching kernel.
 * `*num_retvals` is the room in `retvals`, and becomes the number of outputs, which the caller
 * deletes. Once the kernel has run, the op has no inputs and keeps its attributes and device.
 * A failure before the kernel changes neither inputs nor `retvals`; one in it sets them to NULL.
 * Errors: TF_NOT_FOUND if no device has a kernel; TF_INVALID_ARGUMENT if the requested one has none
 * (without soft placement), or for bad inputs or attributes; and whatever the kernel reports. As in
 * TensorFlow, a missing length or type of an argument is TF_NOT_FOUND if a kernel fits without it.
 */
TF_CAPI_EXPORT void TFE_Execute(TFE_Op *op, TFE_TensorHandle **retvals, int *num_retvals,
                                TF_Status *status);

/* Functions. The name of one that was added is an op of this context, whose attributes are never
 * inferred. Its body is placed when it is first called, and may span devices.
 *
 * Adding an equal function again is counted, and takes as many removals.
 * Errors: TF_INVALID_ARGUMENT for the name of an op or of a different function. */
TF_CAPI_EXPORT void TFE_ContextAddFunction(TFE_Context *ctx, TF_Function *function,
                                           TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextAddFunctionDef(TFE_Context *ctx, const char *serialized_function_def,
                                              size_t size, TF_Status *status);
/* Calls that have been queued still run. TF_INVALID_ARGUMENT if there is no such function. */
TF_CAPI_EXPORT void TFE_ContextRemoveFunction(TFE_Context *ctx, const char *name,
                                              TF_Status *status);
TF_CAPI_EXPORT unsigned char TFE_ContextHasFunction(TFE_Context *ctx, const char *name);

#ifdef __cplusplus
}
#endif

#endif
