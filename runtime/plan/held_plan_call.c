/* opyard_plan_call: the caller's buffers go to the kernel's direct entry or, as tensors that borrow
 * them, to its compute function. */
#include "core/clock.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/plan/held_plan.h"
#include "runtime/plan/traced.h"

static unsigned detours_of(const opyard_plan *self) {
  return atomic_load_explicit(&self->detours, memory_order_relaxed);
}

static shape shape_of_input(const void *inputs, int index) {
  const DLTensor *input = (const DLTensor *)inputs + index;
  return (shape){input->ndim, input->shape};
}

static COLD TF_Code record(const opyard_plan *self, uint64_t start, const DLTensor *inputs,
                           TF_Code code, const TF_Status *status) {
  traced_run run = {"plan", NULL, &self->cached->plan, start, shape_of_input, inputs};
  return traced_finish(&run, code, status);
}

static bool fits_pattern(shape given, const DLTensor *pattern) {
  bool fits = pattern->ndim == SHAPE_UNKNOWN || pattern->ndim == given.rank;
  for (int d = 0; fits && d < pattern->ndim; d++)
    fits = pattern->shape[d] == SHAPE_UNKNOWN || pattern->shape[d] == given.dims[d];
  return fits;
}

static TF_Code borrow(const DLTensor *given, const DLTensor *pattern, const plan_arg *arg,
                      TF_Tensor *out, TF_Status *status) {
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(dl_tensor_layout(given, &layout, status));
  if (layout.dtype != arg->dtype || !fits_pattern(layout.shape, pattern))
    return status_invalid(status, "it is %s%s, but the plan has %s%s", dtype_name(layout.dtype),
                          SHAPE_STRING(layout.shape), dtype_name(arg->dtype),
                          SHAPE_STRING(((shape){pattern->ndim, pattern->shape})));
  if (!dl_device_is(given->device, arg->memory))
    return status_invalid(status, "it is on DLPack's device (%d, %d), but must be on (%d, %d), %s",
                          (int)given->device.device_type, given->device.device_id,
                          (int)pattern->device.device_type, pattern->device.device_id,
                          arg->home->name.canonical);
  if (!dl_tensor_is_dense(given))
    return status_invalid(status, "its strides are not dense and in row-major order");
  storage *bytes;
  STATUS_RETURN_IF_ERROR(
      dl_tensor_borrow(given, arg->memory, layout.bytes, DL_IS_READ, &bytes, status));
  bytes->expires = true;
  return tensor_init(out, &layout, bytes, status);
}

/* A kernel that passed on a tensor, instead of asking for an output, has not filled the buffer. */
static TF_Code deliver(const TF_Tensor *result, const TF_Tensor *buffer, TF_Status *status) {
  if (!shape_equal(tensor_shape(result), tensor_shape(buffer)))
    return status_invalid(status, "it has shape %s, but the op gives %s",
                          SHAPE_STRING(tensor_shape(buffer)), SHAPE_STRING(tensor_shape(result)));
  if (result->count == 0 || tensor_data(result) == tensor_data(buffer)) return TF_OK;
  return device_overwrite(buffer, result, status);
}

static COLD TF_Code blame(const opyard_plan *self, int index, TF_Code code, TF_Status *status) {
  bool is_input = index < self->input_count;
  status_prefix(status, "%s %d of %s: ", is_input ? "input" : "output",
                is_input ? index : index - self->input_count, self->cached->plan.def->name);
  return code;
}

/* `tensors` has the inputs, the buffers for the outputs, and then the kernel's results. */
static TF_Code compute(const opyard_plan *self, const DLTensor *inputs, const DLTensor *outputs,
                       TF_Tensor **tensors, TF_Status *status) {
  const plan *resolved = &self->cached->plan;
  int count = self->input_count + self->output_count;
  for (int i = 0; i < count; i++) {
    const DLTensor *given = i < self->input_count ? &inputs[i] : &outputs[i - self->input_count];
    TF_Code code = borrow(given, &self->patterns[i], &resolved->inputs[i], tensors[i], status);
    if (UNLIKELY(code != TF_OK)) return blame(self, i, code, status);
  }
  TF_OpKernelContext context = {.plan = resolved,
                                .inputs = tensors,
                                .outputs = tensors + count,
                                .input_is_spent = kernel_never_spent,
                                .buffers = tensors + self->input_count};
  STATUS_RETURN_IF_ERROR(
      kernel_run_in(&context, detours_of(self) & HELD_PLAN_SWITCHES_FLOAT_MODE, status));
  for (int i = 0; i < self->output_count; i++) {
    /* The caller reads its buffer without asking, so this is the last chance to report. */
    STATUS_RETURN_IF_ERROR(storage_verify(context.outputs[i]->storage, status));
    TF_Code code = deliver(context.outputs[i], context.buffers[i], status);
    if (UNLIKELY(code != TF_OK)) return blame(self, self->input_count + i, code, status);
  }
  return status_clear(status);
}

static NOINLINE TF_Code call_with_tensors(const opyard_plan *self, const DLTensor *inputs,
                                          int num_inputs, const DLTensor *outputs, int num_outputs,
                                          TF_Status *status) {
  if (!self || (!inputs && num_inputs) || (!outputs && num_outputs))
    return status_invalid(status, "opyard_plan_call: the plan or a list of tensors is NULL");
  const plan *resolved = &self->cached->plan;
  if (num_inputs != self->input_count || num_outputs != self->output_count)
    return status_invalid(status, "%s has %d inputs and %d outputs, but was given %d and %d",
                          resolved->def->name, self->input_count, self->output_count, num_inputs,
                          num_outputs);
  if (self->context_serial && self->context_serial != self->context->serial)
    return status_set(status, TF_FAILED_PRECONDITION,
                      "%s calls functions of a context that has been deleted", resolved->def->name);

  size_t count = (size_t)num_inputs + 2 * (size_t)num_outputs;
  size_t size = count * (sizeof(TF_Tensor) + sizeof(void *));
  TF_Tensor *values = pool_take(size);
  if (!values) return status_no_memory(status);
  TF_Tensor **tensors = (TF_Tensor **)(values + count);
  for (size_t i = 0; i < count; i++) (tensors[i] = &values[i])->storage = NULL;
  uint64_t start = detours_of(self) & TRACE_FLAG ? clock_now() : 0;
  TF_Code code = compute(self, inputs, outputs, tensors, status);
  if (UNLIKELY(start)) record(self, start, inputs, code, status);
  while (count--) tensor_clear(&values[count]);
  pool_give(values, size);
  return code;
}

/* Two quick tests of whether a tensor suits the direct call. They may refuse a valid one, which
 * then takes the slower way, through `borrow`. */

static ALWAYS_INLINE bool has_usable_data(const DLTensor *given) {
  return given->data && ((uintptr_t)given->data & (given->dtype.bits / 8U - 1)) == 0;
}

/* Whether it is a copy of the pattern, but for its data. */
static ALWAYS_INLINE bool is_copy_of(const DLTensor *given, const DLTensor *pattern) {
  enum { FROM = offsetof(DLTensor, device) };
  return memcmp((const char *)given + FROM, (const char *)pattern + FROM, sizeof *given - FROM) ==
             0 &&
         has_usable_data(given);
}

/* Whether it describes the same layout as the pattern, in arrays of its own. */
static ALWAYS_INLINE bool is_like(const DLTensor *given, const DLTensor *pattern) {
  enum { FROM = offsetof(DLTensor, device), TO = offsetof(DLTensor, shape) };
  if (memcmp((const char *)given + FROM, (const char *)pattern + FROM, TO - FROM) != 0 ||
      given->byte_offset || !has_usable_data(given))
    return false;
  for (int d = 0; d < given->ndim; d++)
    if (!given->shape || given->shape[d] != pattern->shape[d]) return false;
  return dl_tensor_is_dense(given);
}

static NOINLINE TF_Code call_in_kernels_mode(const opyard_plan *self, const DLTensor *inputs,
                                             const DLTensor *outputs, TF_Status *status) {
  float_mode outer = float_mode_enter();
  TF_Code code = self->direct(self->state, inputs, outputs, status);
  float_mode_set(outer);
  return code;
}

static COLD TF_Code call_and_record(const opyard_plan *self, const DLTensor *inputs,
                                    const DLTensor *outputs, TF_Status *status) {
  uint64_t start = clock_now();
  TF_Code code = detours_of(self) & HELD_PLAN_SWITCHES_FLOAT_MODE
                     ? call_in_kernels_mode(self, inputs, outputs, status)
                     : self->direct(self->state, inputs, outputs, status);
  return record(self, start, inputs, code, status);
}

static ALWAYS_INLINE TF_Code call_directly(const opyard_plan *self, const DLTensor *inputs,
                                           const DLTensor *outputs, TF_Status *status) {
  status_clear(status);
  unsigned detours = detours_of(self);
  if (!detours) return self->direct(self->state, inputs, outputs, status);
  return detours & TRACE_FLAG ? call_and_record(self, inputs, outputs, status)
                              : call_in_kernels_mode(self, inputs, outputs, status);
}

static NOINLINE TF_Code call_with_own_dims(const opyard_plan *self, const DLTensor *inputs,
                                           const DLTensor *outputs, TF_Status *status) {
  bool alike = true;
  for (int i = 0; alike && i < self->input_count; i++)
    alike = is_like(&inputs[i], &self->patterns[i]);
  for (int i = 0; alike && i < self->output_count; i++)
    alike = is_like(&outputs[i], &self->patterns[self->input_count + i]);
  if (alike) return call_directly(self, inputs, outputs, status);
  return call_with_tensors(self, inputs, self->input_count, outputs, self->output_count, status);
}

TF_Code opyard_plan_call(const opyard_plan *self, const DLTensor *inputs, int num_inputs,
                         const DLTensor *outputs, int num_outputs, TF_Status *status) {
  if (UNLIKELY(!self || !self->direct || (!inputs && num_inputs) || (!outputs && num_outputs) ||
               num_inputs != self->input_count || num_outputs != self->output_count))
    return call_with_tensors(self, inputs, num_inputs, outputs, num_outputs, status);
  const DLTensor *pattern = self->patterns;
  for (int i = 0; i < num_inputs; i++)
    if (!is_copy_of(&inputs[i], pattern++))
      return call_with_own_dims(self, inputs, outputs, status);
  for (int i = 0; i < num_outputs; i++)
    if (!is_copy_of(&outputs[i], pattern++))
      return call_with_own_dims(self, inputs, outputs, status);
  return call_directly(self, inputs, outputs, status);
}
