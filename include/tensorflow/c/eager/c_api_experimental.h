/* More of eager execution: executors, cancellation, custom devices, packed handles, device memory,
 * and reusing ops. docs/execution.md shows them at work. */
#ifndef OPYARD_TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H
#define OPYARD_TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Contexts. */

/* With soft placement, an op runs elsewhere if its requested device is absent or has no kernel. */
TF_CAPI_EXPORT void TFE_ContextSetSoftDevicePlacement(TFE_Context *ctx, unsigned char enable,
                                                      TF_Status *status);
/* Writes a line to standard error for each op that is executed, with its device. */
TF_CAPI_EXPORT void TFE_ContextSetLogDevicePlacement(TFE_Context *ctx, unsigned char enable,
                                                     TF_Status *status);
/* opyard has neither TFRT nor XLA, so these change nothing. */
TF_CAPI_EXPORT void TFE_ContextOptionsSetTfrt(TFE_ContextOptions *options, bool use_tfrt);
TF_CAPI_EXPORT void TFE_ContextSetJitCompileRewrite(TFE_Context *ctx, unsigned char enable,
                                                    TF_Status *status);
/* Gives a context that has one CPU `num_cpus` of them. `prefix` is "" or the local task's name. */
TF_CAPI_EXPORT void TFE_SetLogicalCpuDevices(TFE_Context *ctx, int num_cpus, const char *prefix,
                                             TF_Status *status);
/* Fills an empty buffer with the job, replica and task of the local devices. */
TF_CAPI_EXPORT void TFE_HostAddressSpace(TFE_Context *ctx, TF_Buffer *buf);

/* Clusters. Without a positive `init_timeout_in_ms`, that of opyard_remote_set_timeout applies. */

/* With `clear_existing_contexts`, the workers first drop what they hold for any client. */
TF_CAPI_EXPORT void TFE_ContextSetServerDefWithTimeout(TFE_Context *ctx, int keep_alive_secs,
                                                       const void *proto, size_t proto_len,
                                                       int64_t init_timeout_in_ms,
                                                       TF_Status *status,
                                                       bool clear_existing_contexts);
/* Each of the `retries` has as much time again. */
TF_CAPI_EXPORT void TFE_ContextSetServerDefWithTimeoutAndRetries(
    TFE_Context *ctx, int keep_alive_secs, const void *proto, size_t proto_len,
    int64_t init_timeout_in_ms, int retries, TF_Status *status, bool clear_existing_contexts);
/* After TFE_ContextSetServerDef: adds, removes and reconnects workers. One that has the same task
 * and address as before, and was not restarted, keeps its tensors and variables. */
TF_CAPI_EXPORT void TFE_ContextUpdateServerDef(TFE_Context *ctx, int keep_alive_secs,
                                               const void *proto, size_t proto_len,
                                               TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextUpdateServerDefWithTimeout(TFE_Context *ctx, int keep_alive_secs,
                                                          const void *proto, size_t proto_len,
                                                          int64_t init_timeout_in_ms,
                                                          TF_Status *status);
/* Whether a task such as "/job:worker/replica:0/task:1" answers, even if it has been restarted.
 * Only a task that is not in the cluster is an error, TF_INVALID_ARGUMENT. */
TF_CAPI_EXPORT bool TFE_ContextCheckAlive(TFE_Context *ctx, const char *worker_name,
                                          TF_Status *status);

/* Executors. An async one runs its ops in order on a thread of its own, which starts with the first
 * op. TFE_Execute still places and checks the op, and then returns handles that are not ready yet.
 * When an op fails, so do all pending and later ones, until the error is cleared. Ops that a kernel
 * executes on that thread run at once. Any thread may use an executor. */
typedef struct TFE_Executor TFE_Executor;

/* With a positive `in_flight_nodes_limit`, TFE_Execute returns once fewer ops are unfinished.
 * NULL if memory ran out. */
TF_CAPI_EXPORT TFE_Executor *TFE_NewExecutor(bool is_async, bool enable_streaming_enqueue,
                                             int in_flight_nodes_limit);
/* For one from TFE_NewExecutor, waits for its pending ops. Threads that it is still set for keep
 * it working. */
TF_CAPI_EXPORT void TFE_DeleteExecutor(TFE_Executor *executor);
TF_CAPI_EXPORT bool TFE_ExecutorIsAsync(TFE_Executor *executor);
/* Waits for the ops queued so far, and gives the executor's error without clearing it. */
TF_CAPI_EXPORT void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor *executor, TF_Status *status);
TF_CAPI_EXPORT void TFE_ExecutorClearError(TFE_Executor *executor);
/* The executor for what the calling thread does in this context. NULL restores the context's own.
 * If memory runs out, the thread's next TFE_Execute in the context says so. */
TF_CAPI_EXPORT void TFE_ContextSetExecutorForThread(TFE_Context *ctx, TFE_Executor *executor);
/* A reference to that executor, which the caller deletes. */
TF_CAPI_EXPORT TFE_Executor *TFE_ContextGetExecutorForThread(TFE_Context *ctx);
/* Waits for the context's own executor and those set for any thread. Gives the first of their
 * errors, and clears them all. */
TF_CAPI_EXPORT void TFE_ContextAsyncWait(TFE_Context *ctx, TF_Status *status);

/* Cancellation. Any thread may use a manager. */
typedef struct TFE_CancellationManager TFE_CancellationManager;
typedef int64_t TFE_CancellationToken;

typedef struct TFE_CancelCallback {
  void (*callback)(void *context);
  void *context;
} TFE_CancelCallback;

/* NULL if memory ran out. */
TF_CAPI_EXPORT TFE_CancellationManager *TFE_NewCancellationManager(void);
/* Cancels first if callbacks are registered. Ops that were given the manager stay usable. */
TF_CAPI_EXPORT void TFE_DeleteCancellationManager(TFE_CancellationManager *manager);
/* Runs the callbacks on the calling thread. Only the first call does anything. */
TF_CAPI_EXPORT void TFE_CancellationManagerStartCancel(TFE_CancellationManager *manager);
/* The first is true while the callbacks run, and the second from then on. */
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelling(TFE_CancellationManager *manager);
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelled(TFE_CancellationManager *manager);
TF_CAPI_EXPORT TFE_CancellationToken
TFE_CancellationManagerGetToken(TFE_CancellationManager *manager);
/* Copies `*c_callback`. False, and it never runs, if cancelling has begun or memory ran out. */
TF_CAPI_EXPORT bool TFE_CancellationManagerRegisterCallback(TFE_CancellationManager *manager,
                                                            TFE_CancellationToken token,
                                                            const TFE_CancelCallback *c_callback,
                                                            const char *callback_name);
/* Both give false if cancelling has begun. The first then waits until the callbacks have run,
 * unless one of them is the caller. */
TF_CAPI_EXPORT bool TFE_CancellationManagerDeregisterCallback(TFE_CancellationManager *manager,
                                                              TFE_CancellationToken token);
TF_CAPI_EXPORT bool TFE_CancellationManagerTryDeregisterCallback(TFE_CancellationManager *manager,
                                                                 TFE_CancellationToken token);
/* Once the manager is cancelled, a kernel that waits for others, as a collective does, gives up
 * with TF_CANCELLED. Other kernels run to their end. The setting lasts until TFE_OpReset. */
TF_CAPI_EXPORT void TFE_OpSetCancellationManager(TFE_Op *op,
                                                 TFE_CancellationManager *cancellation_manager,
                                                 TF_Status *status);

/* Handles. */

/* A tensor in host memory, sized by its shape. */
TF_CAPI_EXPORT TF_Tensor *TFE_AllocateHostTensor(TFE_Context *ctx, TF_DataType dtype,
                                                 const int64_t *dims, int num_dims,
                                                 TF_Status *status);
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewTensorHandleFromTensor(TFE_Context *ctx, TF_Tensor *t,
                                                               TF_Status *status);
/* Wraps memory that is already on a device, without copying. `deallocator` runs exactly once, on
 * failure too. On CUDA, `data` must be a multiple of the size of an element. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewTensorHandleFromDeviceMemory(
    TFE_Context *ctx, const char *device_name, TF_DataType dtype, const int64_t *dims, int num_dims,
    void *data, size_t len, void (*deallocator)(void *data, size_t len, void *arg),
    void *deallocator_arg, TF_Status *status);

/* Waits for the device, and returns the address of the bytes or, on OpenCL, their cl_mem. */
TF_CAPI_EXPORT void *TFE_TensorHandleDevicePointer(TFE_TensorHandle *h, TF_Status *status);
TF_CAPI_EXPORT size_t TFE_TensorHandleDeviceMemorySize(TFE_TensorHandle *h, TF_Status *status);
/* The type and index in TFE_TensorHandleDeviceName. */
TF_CAPI_EXPORT const char *TFE_TensorHandleDeviceType(TFE_TensorHandle *h, TF_Status *status);
TF_CAPI_EXPORT int TFE_TensorHandleDeviceID(TFE_TensorHandle *h, TF_Status *status);
/* Waits for the op that makes the handle, and gives its error. That includes one that a GPU
 * finds later, such as a bad index, in any op that the value depends on. */
TF_CAPI_EXPORT void TFE_TensorHandleGetStatus(TFE_TensorHandle *h, TF_Status *status);

/* One handle for `*num_handles` handles of one dtype, on devices of one type. It has the first
 * one's shape, and each distinct list of devices is a device "COMPOSITE:n". An op takes it as the
 * stack of its components. If any handle is on a custom device, that device's `pack` is called
 * instead. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_CreatePackedTensorHandle(TFE_Context *ctx,
                                                              TFE_TensorHandle **handles,
                                                              int *num_handles, TF_Status *status);

/* Ops. */

/* Makes the op as new, under another name and device. */
TF_CAPI_EXPORT void TFE_OpReset(TFE_Op *op_to_reset, const char *op_or_function_name,
                                const char *raw_device_name, TF_Status *status);

typedef struct TFE_OpAttrs TFE_OpAttrs;

/* A live view of the op's attributes, borrowed from it. */
TF_CAPI_EXPORT const TFE_OpAttrs *TFE_OpGetAttrs(const TFE_Op *op);
/* Sets those of `attrs` that `op` does not have yet. */
TF_CAPI_EXPORT void TFE_OpAddAttrs(TFE_Op *op, const TFE_OpAttrs *attrs);
/* Fills an empty buffer with a serialized NameAttrList, defaults included. */
TF_CAPI_EXPORT void TFE_OpAttrsSerialize(const TFE_OpAttrs *attrs, TF_Buffer *buf,
                                         TF_Status *status);
/* Sets an attribute of any kind from a serialized AttrValue. */
TF_CAPI_EXPORT void TFE_OpSetAttrValueProto(const TFE_Op *op, const char *attr_name,
                                            const void *proto, size_t proto_len, TF_Status *status);

/* Custom devices: callbacks that take whole ops, and usually pass them on to other devices.
 *
 * An op goes to the device that holds its first resource input; else to the custom device that it
 * asks for; else, if it asks for none, to the one that holds its inputs. An op that runs elsewhere
 * gets copies of such inputs. Inputs from two custom devices are TF_INVALID_ARGUMENT.
 * Callbacks run on the calling thread with no lock held. They borrow their arguments, and the
 * handles that they return become the caller's. */
#define TFE_CUSTOM_DEVICE_VERSION 4

/* C++ code relies on these members starting with a value. In C, use an initializer. */
#ifdef __cplusplus
#define OPYARD_STARTS_AS(value) = value
#else
#define OPYARD_STARTS_AS(value)
#endif

typedef struct TFE_CustomDevice {
  int version OPYARD_STARTS_AS(TFE_CUSTOM_DEVICE_VERSION);
  TFE_TensorHandle *(*copy_tensor_to_device)(TFE_Context *context, TFE_TensorHandle *tensor,
                                             TF_Status *status, void *device_info);
  TFE_TensorHandle *(*copy_tensor_from_device)(TFE_Context *context, TFE_TensorHandle *tensor,
                                               const char *target_device_name, TF_Status *status,
                                               void *device_info);
  /* `*num_outputs` is the room in `outputs`, and must become their number. */
  void (*execute)(const TFE_Op *op, int *num_outputs, TFE_TensorHandle **outputs, TF_Status *s,
                  void *device_info);
  /* Runs when the context is deleted. */
  void (*delete_device)(void *device_info);
  /* Optional: without it, packing is TF_UNIMPLEMENTED. */
  TFE_TensorHandle *(*pack)(TFE_Context *context, TFE_TensorHandle **handles, int num_handles,
                            TF_Status *s, void *device_info)OPYARD_STARTS_AS(nullptr);
  /* Optional: whether an op with an input here, and no resource input, comes here even if it asks
   * for another device. After false, it does not come here unless it asks to. */
  bool (*shall_pin_to_this_device)(const TFE_Op *op, TF_Status *s) OPYARD_STARTS_AS(nullptr);
} TFE_CustomDevice;

/* `device_name` is a full name, such as "/job:localhost/replica:0/task:0/device:CUSTOM:0".
 * Errors: TF_ALREADY_EXISTS if a device has the name; TF_INVALID_ARGUMENT. As in TensorFlow,
 * `delete_device` runs at once if registering fails. */
TF_CAPI_EXPORT void TFE_RegisterCustomDevice(TFE_Context *ctx, TFE_CustomDevice device,
                                             const char *device_name, void *device_info,
                                             TF_Status *status);
TF_CAPI_EXPORT bool TFE_IsCustomDevice(TFE_Context *ctx, const char *device_name);

typedef struct TFE_CustomDeviceTensorHandleMethods {
  int version OPYARD_STARTS_AS(TFE_CUSTOM_DEVICE_VERSION);
  int (*num_dims)(void *data, TF_Status *status);
  int64_t (*dim)(void *data, int dim_index, TF_Status *status);
  /* Runs when the last reference to the handle goes, which may be after `delete_device`. */
  void (*deallocator)(void *data);
  /* Optional: a short text for opyard_handle_summary, which deletes the buffer. */
  TF_Buffer *(*summarize)(void *data, TF_Status *status)OPYARD_STARTS_AS(nullptr);
} TFE_CustomDeviceTensorHandle;

#undef OPYARD_STARTS_AS

/* A handle around `data`, which TFE_TensorHandleDevicePointer gives back. On failure the
 * deallocator runs at once. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewCustomDeviceTensorHandle(
    TFE_Context *ctx, const char *device_name, TF_DataType dtype, void *data,
    TFE_CustomDeviceTensorHandle methods, TF_Status *status);

/* Copies of a function that was added; else TF_NOT_FOUND. `buf` must be empty. */
TF_CAPI_EXPORT TF_Function *TFE_ContextGetFunction(TFE_Context *ctx, const char *name,
                                                   TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextGetFunctionDef(TFE_Context *ctx, const char *function_name,
                                              TF_Buffer *buf, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
