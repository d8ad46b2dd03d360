/* Plans: an op, a function or a model's signature, resolved once and then called on the caller's
 * own buffers.
 *
 * This header needs DLPack's, 0.6 or later, so <opyard/opyard.h> does not include it. */
#ifndef OPYARD_PLAN_H
#define OPYARD_PLAN_H

#include <dlpack/dlpack.h>

#include "opyard/opyard.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Immutable: any number of threads may call one at once. It keeps its kernels, even if they are
 * outranked or removed. One that runs a context's functions or a session's graph gives
 * TF_FAILED_PRECONDITION once that has been deleted. Any other outlives its context. */
typedef struct opyard_plan opyard_plan;

typedef enum opyard_plan_flag {
  /* Runs the kernels in the caller's floating-point mode. Without this, denormals are flushed as in
   * TFE_Execute, and switching modes is much of the cost of a small call. */
  OPYARD_PLAN_KEEP_FLOAT_MODE = 1,
  /* For a plan of a session or a signature: reads variables in each call, as one of a function
   * does. Without this it takes those that it does not assign for constants, and gives
   * TF_FAILED_PRECONDITION once something else has assigned one of them. */
  OPYARD_PLAN_READ_VARIABLES = 2,
} opyard_plan_flag;

/* Places a node and creates its kernel, as TFE_Execute on `ctx` would: the two share one instance.
 * If the builder names one of the context's functions, or is a call, a branch or a loop of such
 * functions, the plan is compiled from them now, for these inputs.
 *
 * `device_name` is as for TFE_OpSetDevice; NULL means the builder's own. `inputs` is as for
 * opyard_attr_builder_infer, or NULL if the attributes give all types and nothing is known of the
 * shapes. Calls are held to what it says, and are quickest when it gives every dimension.
 * Errors: those of opyard_attr_builder_infer and TFE_Execute; TF_UNIMPLEMENTED for an argument
 * whose dtype DLPack lacks, such as a string or a resource. */
TF_CAPI_EXPORT opyard_plan *opyard_plan_new(TFE_Context *ctx, TF_AttrBuilder *node,
                                            const char *device_name,
                                            const TF_ShapeAndTypeList *inputs, unsigned flags,
                                            TF_Status *status);

/* The same where some inputs are the same in every call. `constants` has, for each item of
 * `inputs`, its value or NULL. A value can have any dtype, and is copied. Its item is ignored.
 *
 * Shapes that depend on the constants become known, what follows from them alone is computed now,
 * and weights are packed. Calls pass only the other inputs. libopyard_core lacks this function. */
TF_CAPI_EXPORT opyard_plan *opyard_plan_new_with_constants(TFE_Context *ctx, TF_AttrBuilder *node,
                                                           const char *device_name,
                                                           const TF_ShapeAndTypeList *inputs,
                                                           const TF_Tensor *const *constants,
                                                           unsigned flags, TF_Status *status);

/* What TF_SessionRun would do for these feeds and fetches, on the graph as it is now. There must be
 * a fetch, and closing the session does not end the plan. `inputs` is NULL, or has an item for each
 * feed, and adds to what the graph says of their shapes.
 * Errors: those of TF_SessionRun; TF_UNIMPLEMENTED as above. libopyard_core lacks this function. */
TF_CAPI_EXPORT opyard_plan *opyard_plan_from_session(TF_Session *session, const TF_Output *feeds,
                                                     int num_feeds, const TF_Output *fetches,
                                                     int num_fetches,
                                                     const TF_ShapeAndTypeList *inputs,
                                                     unsigned flags, TF_Status *status);

/* The same for a signature, whose inputs and outputs come in the order of opyard_model_ports.
 *
 * `session` has loaded the model, and several plans can share its weights. With NULL the plan loads
 * the model into a session of its own, with default options. The model need not outlive the plan.
 * Also fails as opyard_model_ports and opyard_model_run_startup do. */
TF_CAPI_EXPORT opyard_plan *opyard_plan_from_signature(const opyard_model *model,
                                                       const char *signature, TF_Session *session,
                                                       const TF_ShapeAndTypeList *inputs,
                                                       unsigned flags, TF_Status *status);

TF_CAPI_EXPORT void opyard_plan_delete(opyard_plan *plan);

/* Runs the plan on the calling thread, with no lock or lookup.
 *
 * Each tensor has the dtype and memory that the plan gives, is dense in row-major order, and is
 * aligned for its elements. An output has the very shape that the plan computes for it, and
 * overlaps nothing, except that of an elementwise op without constants, which may be an input of
 * the same shape and dtype. A plan of one op without constants does not check that, and nor does
 * one on a GPU. Inputs are never written to, and no buffer is kept. A GPU's work may still be on
 * its stream afterwards, unless an op checks values there, as GatherV2 does its indices, or needs
 * one on the host: then the call waits. Errors: TF_INVALID_ARGUMENT, naming the tensor; and
 * whatever a kernel reports. */
TF_CAPI_EXPORT TF_Code opyard_plan_call(const opyard_plan *plan, const DLTensor *inputs,
                                        int num_inputs, const DLTensor *outputs, int num_outputs,
                                        TF_Status *status);

/* A member that is zero has no effect. */
typedef struct opyard_call_options {
  size_t struct_size; /* sizeof(opyard_call_options) */
  /* For the tensors between the plan's kernels: at least opyard_plan_scratch_size bytes in the
   * memory of the plan's device, at a multiple of OPYARD_SCRATCH_ALIGNMENT, or a cl_mem. They hold
   * nothing between calls, so plans can take turns with them. Without them the plan uses its own.
   */
  void *scratch;
  size_t scratch_size;
  /* A CUstream or a cl_command_queue of the plan's GPU. The call's work follows what is on it, and
   * what is put on it later follows that work. For CUDA's default stream, give CU_STREAM_LEGACY. */
  void *stream;
  /* An array with a place for each output. The plan allocates those outputs whose `data` is NULL,
   * or all if `outputs` is NULL, in their memory. `num_outputs` still counts them. Each is the
   * caller's to TF_DeleteTensor. The other places get NULL, and so do all after a failure. */
  TF_Tensor **allocated;
} opyard_call_options;

enum { OPYARD_SCRATCH_ALIGNMENT = 64 };

/* opyard_plan_call with options, which may be NULL. */
TF_CAPI_EXPORT TF_Code opyard_plan_call_with(const opyard_plan *plan, const DLTensor *inputs,
                                             int num_inputs, const DLTensor *outputs,
                                             int num_outputs, const opyard_call_options *options,
                                             TF_Status *status);

/* 0 for a plan of one op without constants, whose kernel gets its own temporary memory. */
TF_CAPI_EXPORT size_t opyard_plan_scratch_size(const opyard_plan *plan);

/* What these give lasts as long as the plan. A NULL plan gives NULL. */

/* NULL for a plan of a function or a graph. */
TF_CAPI_EXPORT const opyard_kernel_def *opyard_plan_kernel(const opyard_plan *plan);
TF_CAPI_EXPORT const char *opyard_plan_device(const opyard_plan *plan);
/* The device's own stream; NULL on a CPU. */
TF_CAPI_EXPORT void *opyard_plan_stream(const opyard_plan *plan);

/* A tensor to copy and fill in: it has the argument's memory (`device`), dtype, rank and
 * dimensions, with -1 for what is unknown, and no data. From index 0; NULL after the last. */
TF_CAPI_EXPORT const DLTensor *opyard_plan_input(const opyard_plan *plan, int index);
TF_CAPI_EXPORT const DLTensor *opyard_plan_output(const opyard_plan *plan, int index);

/* 0 if there is no such dtype. */
TF_CAPI_EXPORT TF_DataType opyard_dtype_from_dlpack(DLDataType dtype);

/* A second way into a kernel, for plans that know every shape, in calls that give no stream. Its
 * tensors have been checked, are not empty and have no `byte_offset`. It returns TF_OK, or sets
 * `status`, which may be NULL, and returns its code. `state` is what the compute function would
 * get. */
typedef TF_Code (*opyard_direct_call)(void *state, const DLTensor *inputs, const DLTensor *outputs,
                                      TF_Status *status);

TF_CAPI_EXPORT void opyard_kernel_builder_set_direct_call(TF_KernelBuilder *builder,
                                                          opyard_direct_call call);

#ifdef __cplusplus
}
#endif

#endif
