/* What a kernel sees, and running one. Built-in kernels use these structs and helpers directly. */
#ifndef OPYARD_RUNTIME_KERNEL_API_KERNEL_H
#define OPYARD_RUNTIME_KERNEL_API_KERNEL_H

#include "core/float_mode.h"
#include "runtime/plan/plan.h"

struct TF_OpKernelConstruction {
  const plan *plan;
  attr_set attrs;      /* with defaults */
  bool saw_undeclared; /* the kernel may have read an attribute that its op lacks */
  TF_Status status;
};

struct TF_OpKernelContext {
  const plan *plan;
  TF_Tensor *const *inputs;  /* of the plan's dtypes, in the plan's memories */
  TF_Tensor *const *outputs; /* unset at first */
  /* Whether the caller will drop this input unread, so that its bytes may become an output. */
  bool (*input_is_spent)(const TF_Tensor *input);
  TFE_CancellationManager *cancellation; /* may be NULL */
  TF_Tensor *const *buffers;             /* NULL, or where the caller wants each output */
  _Atomic int pending;                   /* an async kernel's unfinished run, and deferred work */
  TF_Status status;
};

/* A built-in's attribute, which its op must define. It has been validated, and lasts as long as the
 * kernel's state does. */
static inline attr_value kernel_attr(const TF_OpKernelConstruction *construction,
                                     const char *name) {
  return *attr_set_lookup(&construction->attrs, name);
}

/* An input whose index a user's kernel gave; NULL, with TF_OUT_OF_RANGE, if there is none. */
static inline const TF_Tensor *kernel_input(const TF_OpKernelContext *context, int index,
                                            TF_Status *status) {
  const plan *self = context->plan;
  if (LIKELY(index >= 0 && index < self->input_count)) return context->inputs[index];
  status_format(status, TF_OUT_OF_RANGE, "%s has no input %d: it has %d", self->def->name, index,
                self->input_count);
  return NULL;
}

/* Whether input `index` has a resource as its first element. */
static inline TF_Code kernel_check_resource(const TF_Tensor *input, int index, TF_Status *status) {
  if (LIKELY(input->dtype == TF_RESOURCE && input->count > 0)) return TF_OK;
  return status_invalid(status, "input %d is %s%s, and holds no resource", index,
                        dtype_name(input->dtype), SHAPE_STRING(tensor_shape(input)));
}

/* Gives an unset output its bytes: the caller's buffer if that has the shape, or else new ones. */
static inline TF_Code kernel_init_output(TF_OpKernelContext *context, int index,
                                         const tensor_layout *layout, TF_Status *status) {
  TF_Tensor *output = context->outputs[index];
  if (UNLIKELY(context->buffers) &&
      shape_equal(layout->shape, tensor_shape(context->buffers[index])))
    return tensor_init_shared(output, context->buffers[index], status);
  return device_tensor_init(context->plan->outputs[index].memory, output, layout, status);
}

/* These set an unset output. On failure they fail the op, and return NULL. */

static inline TF_Tensor *kernel_allocate_output(TF_OpKernelContext *context, int index,
                                                shape dims) {
  const plan_arg *arg = &context->plan->outputs[index];
  TF_Tensor *output = context->outputs[index];
  tensor_layout layout;
  if (UNLIKELY(tensor_layout_init(&layout, arg->dtype, dims, &context->status) != TF_OK))
    return NULL;
  return kernel_init_output(context, index, &layout, &context->status) == TF_OK ? output : NULL;
}

/* Reuses the bytes of one of the first `candidates` inputs if it can. Only for a kernel that reads
 * an element before it writes the one at the same index. */
TF_Tensor *kernel_forward_or_allocate_output(TF_OpKernelContext *context, int index, shape dims,
                                             int candidates);

/* The same for output 0 and the shape of an input. A few numbers on the host take no call. */
static ALWAYS_INLINE TF_Tensor *kernel_output_like(TF_OpKernelContext *context,
                                                   const TF_Tensor *input, size_t element_size,
                                                   int candidates) {
  const plan_arg *arg = context->plan->outputs;
  size_t size = (size_t)input->count * element_size;
  storage *bytes =
      !((uintptr_t)arg->memory | (uintptr_t)context->buffers) && input->rank <= TENSOR_INLINE_RANK
          ? storage_new_quickly(size)
          : NULL;
  if (UNLIKELY(!bytes))
    return kernel_forward_or_allocate_output(context, 0, tensor_shape(input), candidates);
  TF_Tensor *output = context->outputs[0];
  *output = *input;
  output->storage = bytes;
  output->dtype = arg->dtype;
  return output;
}

static inline TF_Tensor *kernel_share_output(TF_OpKernelContext *context, int index,
                                             const TF_Tensor *source) {
  TF_Tensor *output = context->outputs[index];
  return tensor_init_shared(output, source, &context->status) == TF_OK ? output : NULL;
}

/* The bytes of `source` with the output's dtype and a shape of the same size. */
TF_Tensor *kernel_view_output(TF_OpKernelContext *context, int index, const TF_Tensor *source,
                              shape dims);

/* Whether input `input` can give its bytes to output `output`, of `count` elements. */
static inline bool kernel_can_forward(const TF_OpKernelContext *context, int input, int output,
                                      int64_t count) {
  const TF_Tensor *tensor = context->inputs[input];
  const plan_arg *arg = &context->plan->outputs[output];
  return tensor->count == count && tensor->dtype == arg->dtype &&
         tensor->storage->device == arg->memory && storage_is_exclusive(tensor->storage) &&
         context->input_is_spent(tensor);
}

/* What an eager op's NodeDef calls each input, as in TensorFlow. */
#define KERNEL_UNNAMED_INPUT "dummy_input"

static inline TF_StringView kernel_string_view(const char *string) {
  return (TF_StringView){string, strlen(string)};
}

/* Puts the op and device in front of a kernel's own message. */
void kernel_name_in_failure(const plan *self, TF_Status *failure);

void kernel_run_async(TF_OpKernelContext *context);
void kernel_wait(TF_OpKernelContext *context);
COLD TF_Code kernel_report_failure(TF_OpKernelContext *context, TF_Status *status);

static inline bool kernel_output_is_right(const TF_Tensor *output, const plan_arg *arg) {
  return output->storage && output->dtype == arg->dtype && output->storage->device == arg->memory;
}

/* Runs a plan to its end. On success every output is set, as the plan says; on failure none is.
 * `output_count` is the plan's, which a caller may have as a constant. */
static ALWAYS_INLINE TF_Code kernel_run_for(TF_OpKernelContext *context, int output_count,
                                            bool switches_mode, TF_Status *status) {
  const plan *self = context->plan;
  TF_Tensor *const *outputs = context->outputs;
  float_mode outer_mode = switches_mode ? float_mode_enter() : 0;
  if (LIKELY(self->code.compute))
    self->code.compute(self->state, context);
  else
    kernel_run_async(context);
  if (switches_mode) float_mode_set(outer_mode);
  if (UNLIKELY(atomic_load_explicit(&context->pending, memory_order_acquire) > 0))
    kernel_wait(context);

  bool succeeded = context->status.code == TF_OK;
  for (int i = 0; succeeded && i < output_count; i++)
    succeeded = kernel_output_is_right(outputs[i], &self->outputs[i]);
  TF_Code code = LIKELY(succeeded) ? TF_OK : kernel_report_failure(context, status);
  status_destroy(&context->status);
  return code;
}

static ALWAYS_INLINE TF_Code kernel_run_in(TF_OpKernelContext *context, bool switches_mode,
                                           TF_Status *status) {
  return kernel_run_for(context, context->plan->output_count, switches_mode, status);
}

/* For `input_is_spent`: the caller gives up every input, or none. */
static inline bool kernel_always_spent(const TF_Tensor *input UNUSED) { return true; }
static inline bool kernel_never_spent(const TF_Tensor *input UNUSED) { return false; }

static ALWAYS_INLINE TF_Code kernel_run(const plan *self, TF_Tensor *const *inputs,
                                        TF_Tensor *const *outputs,
                                        bool (*input_is_spent)(const TF_Tensor *),
                                        TFE_CancellationManager *cancellation, TF_Status *status) {
  TF_OpKernelContext context = {self, inputs, outputs, input_is_spent, cancellation, NULL, 0, {0}};
  return kernel_run_in(&context, !self->code.ignores_float_mode, status);
}

#endif
