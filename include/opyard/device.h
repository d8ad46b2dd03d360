/* Devices, and the tensors on them: DLPack, GPU memory, remote tasks and custom devices.
 * Include <opyard/opyard.h>, which states the conventions. */
#ifndef OPYARD_DEVICE_H
#define OPYARD_DEVICE_H

#include "opyard/query.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

/* DLPack 1.x. These are TFE_HandleToDLPack and TFE_HandleFromDLPack for the versioned struct. */

struct DLManagedTensorVersioned;

/* The result is flagged read-only. */
TF_CAPI_EXPORT struct DLManagedTensorVersioned *opyard_handle_to_dlpack(TFE_TensorHandle *handle,
                                                                        TF_Status *status);
/* TF_UNIMPLEMENTED for another major version. */
TF_CAPI_EXPORT TFE_TensorHandle *opyard_handle_from_dlpack(TFE_Context *ctx,
                                                           struct DLManagedTensorVersioned *managed,
                                                           TF_Status *status);

/* Local devices. */

/* The driver and hardware behind a device, for people to read. Valid as long as the list. */
TF_CAPI_EXPORT const char *opyard_device_list_description(const TF_DeviceList *list, int index,
                                                          TF_Status *status);

/* If the device runs a slower path because a library such as cuBLAS is missing, a sentence that
 * says so and why, valid as long as the list. Otherwise NULL, with TF_OK. This loads the library,
 * to find out. */
TF_CAPI_EXPORT const char *opyard_device_list_missing_library(const TF_DeviceList *list, int index,
                                                              TF_Status *status);

/* A GPU takes memory as tensors need it, and keeps that of deleted ones in a cache. This limits the
 * two together, for the whole process, and gives back as much of the cache as that takes. SIZE_MAX
 * means the device's size, which is the default. The name is a full one or its end, as in "GPU:0".
 * Errors: TF_INVALID_ARGUMENT if that is no CUDA or OpenCL device, and TF_FAILED_PRECONDITION if
 * tensors hold more already. */
TF_CAPI_EXPORT TF_Code opyard_gpu_set_memory_limit(TFE_Context *ctx, const char *device_name,
                                                   size_t bytes, TF_Status *status);
/* The bytes that tensors hold, and those in the cache. Either pointer may be NULL. */
TF_CAPI_EXPORT TF_Code opyard_gpu_memory_use(TFE_Context *ctx, const char *device_name,
                                             size_t *out_in_use, size_t *out_cached,
                                             TF_Status *status);

/* "host", "cuda", "opencl" or a plug-in's platform name. It says what TF_GetStream and
 * TF_TensorData return in this kernel. On CUDA they are a CUstream and a device pointer, and the
 * device's primary context is current. On OpenCL they are a cl_command_queue and a cl_mem. The data
 * of a host-memory argument is an address, and that of an empty tensor NULL. All are borrowed. Work
 * put on the stream may still be running when the kernel returns. */
TF_CAPI_EXPORT const char *opyard_kernel_context_driver(TF_OpKernelContext *ctx);

/* Remote devices. Both settings take effect at once, and may precede TFE_ContextSetServerDef. */

/* How long a worker may be silent before what waits for it gives TF_DEADLINE_EXCEEDED: 30 seconds
 * at first. An op may take longer, as long as its worker answers. */
TF_CAPI_EXPORT TF_Code opyard_remote_set_timeout(TFE_Context *ctx, int64_t milliseconds,
                                                 TF_Status *status);

/* Checks ops for the remote tasks that fit `tasks`, such as "/job:worker" or "" for all, against
 * `target` instead of the context's own registry, and lets TFE_NewOp find the target's ops. The
 * context keeps a reference. Of two calls that fit a task, the later one counts. */
TF_CAPI_EXPORT TF_Code opyard_remote_set_target(TFE_Context *ctx, const char *tasks,
                                                opyard_registry *target, TF_Status *status);

/* Custom devices. */

/* A line about a handle, for people to read: its device's `summarize` if it has one, else its
 * dtype, shape and device. The caller deletes the buffer. */
TF_CAPI_EXPORT TF_Buffer *opyard_handle_summary(TFE_TensorHandle *handle, TF_Status *status);

/* What TFE_OpSetCancellationManager set, or NULL, for a custom device to pass on. Borrowed. */
TF_CAPI_EXPORT TFE_CancellationManager *opyard_op_cancellation_manager(const TFE_Op *op);

/* Registers a custom device, under the full name `name`, that runs each op on all its components at
 * once. A component is a full name, or the end of a physical device's, such as "GPU:0".
 *
 * Its handles hold one tensor for each component, and their shapes may differ. TPUReplicatedInput
 * makes one from as many tensors, and TPUReplicatedOutput takes one apart. Nothing else goes on or
 * off it: TFE_TensorHandleCopyToDevice gives TF_UNIMPLEMENTED, and another input
 * TF_INVALID_ARGUMENT. When an op fails on one component it is cancelled on the others, and that
 * first error is reported. Errors: TF_INVALID_ARGUMENT for an unknown component; those of
 * TFE_RegisterCustomDevice. */
TF_CAPI_EXPORT TF_Code opyard_parallel_device_register(TFE_Context *ctx, const char *name,
                                                       const char *const *components,
                                                       int num_components, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
