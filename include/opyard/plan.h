/* Plans: an op resolved once, and then called on the caller's own buffers.
 *
 * This header needs DLPack's, 0.6 or later, so <opyard/opyard.h> does not include it. */
#ifndef OPYARD_PLAN_H
#define OPYARD_PLAN_H

#include <dlpack/dlpack.h>

#include "opyard/opyard.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Immutable: any number of threads may call one at once. It keeps its kernel, even if that is
 * outranked or removed, and outlives its context unless the op calls the context's functions. */
typedef struct opyard_plan opyard_plan;

typedef enum opyard_plan_flag {
  /* Runs the kernel in the caller's floating-point mode. Without this, denormals are flushed as in
   * TFE_Execute, and switching modes is most of the cost of a small call. */
  OPYARD_PLAN_KEEP_FLOAT_MODE = 1,
} opyard_plan_flag;

/* Places a node and creates its kernel, as TFE_Execute on `ctx` would: the two share one instance.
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
TF_CAPI_EXPORT void opyard_plan_delete(opyard_plan *plan);

/* Runs the kernel, on the calling thread, with no lock or lookup and with no allocation of its own.
 *
 * Each tensor has the dtype and memory that the plan gives, is dense in row-major order, and is
 * aligned for its elements. An output has the very shape that the op gives it, and overlaps
 * nothing, except that of an elementwise op, which may be an input of the same shape and dtype.
 * Inputs are never written to, and no buffer is kept. A GPU's work may still be on its stream
 * afterwards, unless the op checks values there, as GatherV2 does its indices: then the call waits.
 * Errors: TF_INVALID_ARGUMENT, naming the tensor; and whatever the kernel reports. */
TF_CAPI_EXPORT TF_Code opyard_plan_call(const opyard_plan *plan, const DLTensor *inputs,
                                        int num_inputs, const DLTensor *outputs, int num_outputs,
                                        TF_Status *status);

/* What these give lasts as long as the plan. A NULL plan gives NULL. */
TF_CAPI_EXPORT const opyard_kernel_def *opyard_plan_kernel(const opyard_plan *plan);
TF_CAPI_EXPORT const char *opyard_plan_device(const opyard_plan *plan);
/* What TF_GetStream gives its kernel; NULL on a CPU. */
TF_CAPI_EXPORT void *opyard_plan_stream(const opyard_plan *plan);

/* A tensor to copy and fill in: it has the argument's memory (`device`), dtype, rank and
 * dimensions, with -1 for what is unknown, and no data. From index 0; NULL after the last. */
TF_CAPI_EXPORT const DLTensor *opyard_plan_input(const opyard_plan *plan, int index);
TF_CAPI_EXPORT const DLTensor *opyard_plan_output(const opyard_plan *plan, int index);

/* 0 if there is no such dtype. */
TF_CAPI_EXPORT TF_DataType opyard_dtype_from_dlpack(DLDataType dtype);

/* A second way into a kernel, for plans that know every shape. Its tensors have been checked,
 * are not empty and have no `byte_offset`. It returns TF_OK, or sets `status`, which may be NULL,
 * and returns its code. `state` is what the compute function would get. */
typedef TF_Code (*opyard_direct_call)(void *state, const DLTensor *inputs, const DLTensor *outputs,
                                      TF_Status *status);

TF_CAPI_EXPORT void opyard_kernel_builder_set_direct_call(TF_KernelBuilder *builder,
                                                          opyard_direct_call call);

#ifdef __cplusplus
}
#endif

#endif
