/* What a user's kernel can call while it runs. */
#include "attrs/signature.h"
#include "core/buffer.h"
#include "runtime/eager/callee.h"
#include "runtime/kernel_api/callbacks.h"
#include "runtime/kernel_api/watch.h"
#include "tensorflow/c/kernels_experimental.h"

/* The GraphDef version of the TensorFlow release that TF_Version names. */
enum { GRAPH_DEF_VERSION = 2129 };

struct kernel_watch kernel_watch;

static inline bool is_watched(const TF_OpKernelContext *context) {
  return UNLIKELY(atomic_load_explicit(&kernel_watch.context, memory_order_relaxed) == context);
}

void TF_OpKernelContext_Failure(TF_OpKernelContext *ctx, TF_Status *status) {
  if (ctx && status && ctx->status.code == TF_OK) status_copy(&ctx->status, status);
}

int TF_NumInputs(TF_OpKernelContext *ctx) { return ctx ? ctx->plan->input_count : 0; }

int TF_NumOutputs(TF_OpKernelContext *ctx) { return ctx ? ctx->plan->output_count : 0; }

static COLD void refuse_index(const TF_OpKernelContext *ctx, const char *side, int index, int count,
                              TF_Code code, TF_Status *status) {
  if (ctx)
    status_format(status, code, "%s has no %s %d: it has %d", ctx->plan->def->name, side, index,
                  count);
  else
    status_format(status, TF_INVALID_ARGUMENT, "the kernel's context is NULL");
}

/* These two clear the status, or set it to `code` if there is no such argument. */
static inline const plan_arg *input_arg(TF_OpKernelContext *ctx, int i, TF_Code code,
                                        TF_Status *status) {
  status_clear(status);
  if (LIKELY(ctx && i >= 0 && i < ctx->plan->input_count)) return &ctx->plan->inputs[i];
  refuse_index(ctx, "input", i, TF_NumInputs(ctx), code, status);
  return NULL;
}

static inline const plan_arg *output_arg(TF_OpKernelContext *ctx, int i, TF_Code code,
                                         TF_Status *status) {
  status_clear(status);
  if (LIKELY(ctx && i >= 0 && i < ctx->plan->output_count)) return &ctx->plan->outputs[i];
  refuse_index(ctx, "output", i, TF_NumOutputs(ctx), code, status);
  return NULL;
}

TF_DataType TF_InputDatatype(TF_OpKernelContext *ctx, int index) {
  const plan_arg *arg = input_arg(ctx, index, TF_OUT_OF_RANGE, NULL);
  return arg ? arg->dtype : DTYPE_NONE;
}

TF_DataType TF_ExpectedOutputDataType(TF_OpKernelContext *ctx, int i) {
  const plan_arg *arg = output_arg(ctx, i, TF_OUT_OF_RANGE, NULL);
  return arg ? arg->dtype : DTYPE_NONE;
}

bool TF_IsHostMemoryInput(TF_OpKernelContext *ctx, int i, TF_Status *status) {
  const plan_arg *arg = input_arg(ctx, i, TF_OUT_OF_RANGE, status);
  return arg && arg->on_host;
}

bool TF_IsHostMemoryOutput(TF_OpKernelContext *ctx, int i, TF_Status *status) {
  const plan_arg *arg = output_arg(ctx, i, TF_OUT_OF_RANGE, status);
  return arg && arg->on_host;
}

static NOINLINE void get_any_input(TF_OpKernelContext *ctx, int i, TF_Tensor **tensor,
                                   TF_Status *status) {
  if (status_require(tensor, "the place for the tensor", status) &&
      input_arg(ctx, i, TF_OUT_OF_RANGE, status))
    *tensor = tensor_new_shared(ctx->inputs[i], status);
}

/* Here and in TF_SetOutput, the usual case makes no call, and so needs no frame. */
void TF_GetInput(TF_OpKernelContext *ctx, int i, TF_Tensor **tensor, TF_Status *status) {
  TF_Tensor *own;
  if (UNLIKELY(!tensor || !ctx || i < 0 || i >= ctx->plan->input_count ||
               ctx->inputs[i]->rank > TENSOR_INLINE_RANK || !(own = pool_take_kept(sizeof *own)))) {
    get_any_input(ctx, i, tensor, status);
    return;
  }
  tensor_init_shared_inline(own, ctx->inputs[i]);
  *tensor = own;
  status_clear(status);
}

void TF_InputRange(TF_OpKernelContext *ctx, const char *name, TF_InputRange_Args *args) {
  if (!args) return;
  int start, stop;
  args->start = args->stop = -1;
  if (!status_require(ctx && name, "the context or the name", args->status)) return;
  const op_def *def = ctx->plan->def;
  if (signature_range(def, &ctx->plan->attrs, def->inputs, def->input_count, name, &start, &stop,
                      args->status) != TF_OK)
    return;
  args->start = start;
  args->stop = stop;
}

void TF_GetInputByName(TF_OpKernelContext *ctx, const char *inputName, TF_Tensor **tensor,
                       TF_Status *status) {
  TF_InputRange_Args range = {.status = status};
  TF_InputRange(ctx, inputName, &range);
  if (range.start < 0) return;
  if (range.stop == range.start + 1)
    TF_GetInput(ctx, range.start, tensor, status);
  else
    status_format(status, TF_INVALID_ARGUMENT,
                  "input %s is a list of %d tensors; use TF_InputRange", QUOTED(inputName),
                  range.stop - range.start);
}

bool TF_IsRefInput(TF_OpKernelContext *ctx, int i, TF_Status *status) {
  const plan_arg *arg = input_arg(ctx, i, TF_OUT_OF_RANGE, status);
  return arg && plan_arg_is_reference(arg);
}

static NOINLINE void set_any_output(TF_OpKernelContext *ctx, int i, const TF_Tensor *tensor,
                                    TF_Status *status) {
  if (!status_require(tensor, "the tensor", status) || !output_arg(ctx, i, TF_OUT_OF_RANGE, status))
    return;
  tensor_clear(ctx->outputs[i]);
  tensor_init_shared(ctx->outputs[i], tensor, status);
}

void TF_SetOutput(TF_OpKernelContext *ctx, int i, const TF_Tensor *tensor, TF_Status *status) {
  if (UNLIKELY(!tensor || !ctx || i < 0 || i >= ctx->plan->output_count ||
               tensor->rank > TENSOR_INLINE_RANK || ctx->outputs[i]->storage)) {
    set_any_output(ctx, i, tensor, status);
    return;
  }
  tensor_init_shared_inline(ctx->outputs[i], tensor);
  status_clear(status);
}

TF_Tensor *TF_GetMutableOutput(TF_OpKernelContext *ctx, int i, TF_Status *status) {
  if (!output_arg(ctx, i, TF_OUT_OF_RANGE, status)) return NULL;
  if (ctx->outputs[i]->storage) return tensor_new_shared(ctx->outputs[i], status);
  status_format(status, TF_FAILED_PRECONDITION, "output %d has not been set", i);
  return NULL;
}

TF_Tensor *TF_ForwardInputOrAllocateOutput(TF_OpKernelContext *context,
                                           const int *candidate_input_indices,
                                           int num_candidate_input_indices, int output_index,
                                           const int64_t *output_dims, int output_num_dims,
                                           int *forwarded_input, TF_Status *status) {
  if (forwarded_input) *forwarded_input = -1;
  if (!status_require(candidate_input_indices || num_candidate_input_indices <= 0,
                      "the list of candidates", status))
    return NULL;
  if (num_candidate_input_indices < 0) {
    status_format(status, TF_INVALID_ARGUMENT, "a list cannot have %d candidates",
                  num_candidate_input_indices);
    return NULL;
  }
  const plan_arg *arg = output_arg(context, output_index, TF_INTERNAL, status);
  tensor_layout layout;
  if (!arg || tensor_layout_init(&layout, arg->dtype, (shape){output_num_dims, output_dims},
                                 status) != TF_OK)
    return NULL;
  TF_Tensor *output = context->outputs[output_index];
  if (output->storage) {
    status_format(status, TF_INTERNAL, "output %d has already been set", output_index);
    return NULL;
  }

  int donor = -1;
  for (int i = 0; i < num_candidate_input_indices && donor < 0; i++) {
    int candidate = candidate_input_indices[i];
    if (!input_arg(context, candidate, TF_OUT_OF_RANGE, status)) return NULL;
    if (kernel_can_forward(context, candidate, output_index, layout.count)) donor = candidate;
  }
  TF_Code code = donor >= 0 ? tensor_init_view(output, &layout, context->inputs[donor], status)
                 : is_watched(context) ? kernel_watch.allocate(context, output_index, arg->memory,
                                                               output, &layout, status)
                                       : kernel_init_output(context, output_index, &layout, status);
  TF_Tensor *shared = code == TF_OK ? tensor_new_shared(output, status) : NULL;
  if (!shared)
    tensor_clear(output);
  else if (forwarded_input)
    *forwarded_input = donor;
  return shared;
}

TF_Tensor *TF_AllocateOutput(TF_OpKernelContext *context, int index, TF_DataType dtype UNUSED,
                             const int64_t *dims, int num_dims, size_t len UNUSED,
                             TF_Status *status) {
  return TF_ForwardInputOrAllocateOutput(context, NULL, 0, index, dims, num_dims, NULL, status);
}

TF_Tensor *TF_AllocateTemp(TF_OpKernelContext *context, TF_DataType dtype, const int64_t *dims,
                           int num_dims, TF_AllocatorAttributes *alloc_attrs, TF_Status *status) {
  if (!status_require(context, "the context", status)) return NULL;
  if (alloc_attrs && alloc_attrs->struct_size == 0) {
    status_format(status, TF_INVALID_ARGUMENT,
                  "struct_size must be TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE, not 0");
    return NULL;
  }
  device *memory =
      alloc_attrs && alloc_attrs->on_host ? NULL : device_memory(context->plan->device);
  tensor_layout layout;
  if (tensor_layout_init(&layout, dtype, (shape){num_dims, dims}, status) != TF_OK) return NULL;
  TF_Tensor *tensor = tensor_new(status);
  if (!tensor) return NULL;
  return tensor_finish(tensor,
                       is_watched(context)
                           ? kernel_watch.allocate(context, -1, memory, tensor, &layout, status)
                           : device_tensor_init(memory, tensor, &layout, status));
}

SP_Stream TF_GetStream(TF_OpKernelContext *ctx, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return NULL;
  device *where = ctx->plan->device;
  if (where->driver && where->driver->current_stream) return where->driver->current_stream(where);
  if (!where->stream)
    status_format(status, TF_FAILED_PRECONDITION, "%s has no stream", where->name.canonical);
  return where->stream;
}

const char *opyard_kernel_context_driver(TF_OpKernelContext *ctx) {
  if (!ctx) return "";
  return ctx->plan->device->driver ? ctx->plan->device->driver->name : "host";
}

int TF_GetDeviceId(TF_OpKernelContext *ctx) { return ctx ? ctx->plan->device->name.id : -1; }

TF_StringView TF_GetDeviceName(TF_OpKernelContext *ctx) {
  return kernel_string_view(ctx ? ctx->plan->device->name.canonical : "");
}

TF_StringView TF_GetOpKernelName(TF_OpKernelContext *ctx) {
  return kernel_string_view(ctx ? plan_name(ctx->plan) : "");
}

TF_StringView TF_GetOpKernelRequestedInput(TF_OpKernelContext *ctx, size_t index) {
  return kernel_string_view(index < (size_t)TF_NumInputs(ctx) ? KERNEL_UNNAMED_INPUT : "");
}

TF_StringView TF_GetResourceMgrDefaultContainerName(TF_OpKernelContext *ctx) {
  return kernel_string_view(ctx ? ctx->plan->device->name.job : "");
}

int TF_GetGraphDefVersion(TF_OpKernelContext *ctx UNUSED) { return GRAPH_DEF_VERSION; }

int64_t TF_StepId(TF_OpKernelContext *ctx UNUSED) { return 0; }

int64_t TF_GetStepId(TF_OpKernelContext *ctx) { return TF_StepId(ctx); }

uint64_t TF_GetFrameId(TF_OpKernelContext *ctx UNUSED) { return 0; }

int64_t TF_GetIterId(TF_OpKernelContext *ctx UNUSED) { return 0; }

void TF_GetSerializedFunctionDefLibrary(TF_OpKernelContext *ctx,
                                        TF_Buffer *serialized_function_def_library,
                                        TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return;
  const TFE_Context *owner = context_of_plan(ctx->plan);
  callee_library *functions = owner ? owner->functions : NULL;
  if (functions)
    functions->methods->serialize(functions, serialized_function_def_library, status);
  else
    buffer_fill(serialized_function_def_library, NULL, 0, status);
}

void TF_GetSerializedConfigProto(TF_OpKernelContext *ctx, TF_Buffer *serialized_config_proto,
                                 TF_Status *status) {
  if (status_require(ctx, "the context", status))
    buffer_fill(serialized_config_proto, attr_bytes(ctx->plan->settings.config),
                attr_length(ctx->plan->settings.config), status);
}

COLD void TF_GetSerializedResourceHandleProto(TF_OpKernelContext *ctx, int i,
                                              TF_Buffer *serialized_resource_handle_proto,
                                              TF_Status *status) {
  if (!input_arg(ctx, i, TF_OUT_OF_RANGE, status)) return;
  const TF_Tensor *input = ctx->inputs[i];
  if (kernel_check_resource(input, i, status) != TF_OK) return;
  const TF_TString *resource = tensor_data(input);
  buffer_fill(serialized_resource_handle_proto, TF_StringGetDataPointer(resource),
              TF_StringGetSize(resource), status);
}
