/* Calling an opyard_plan by way of tensors that borrow the caller's buffers. This serves any kernel
 * and any shapes, and says what is wrong with a call. */
#include "core/clock.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/plan/held_plan_call.h"

typedef struct call {
  const opyard_plan *plan;
  const DLTensor *inputs, *outputs;
  const opyard_call_options *options;
  TF_Tensor **tensors; /* the inputs, the buffers for the outputs, and then the kernel's results */
  TF_Status *status;
} call;

/* Borrowing */

/* The inputs, and then the outputs. NULL for one that the plan is to allocate. */
static const DLTensor *given_tensor(const call *self, int index) {
  int output = index - self->plan->input_count;
  if (output < 0) return &self->inputs[index];
  return self->options->allocated && (!self->outputs || !self->outputs[output].data)
             ? NULL
             : &self->outputs[output];
}

/* OpenCL lets a kernel use neither a buffer beside its sub-buffer, nor two sub-buffers that
 * overlap. So tensors in one buffer are each a part of it, and an op in place gets the same part
 * twice. */
static TF_Code borrow_bytes(const call *self, int index, device *memory, size_t size,
                            storage **out) {
  const DLTensor *given = given_tensor(self, index);
  unsigned flags = index < self->plan->input_count ? DL_IS_READ : 0;
  int others =
      memory && memory->driver->open_part ? self->plan->input_count + self->plan->output_count : 0;
  for (int i = 0; i < others; i++) {
    const DLTensor *other = given_tensor(self, i);
    if (!other || other->data != given->data) continue;
    if (other->byte_offset) flags |= DL_IS_PART;
    *out = self->tensors[i]->storage;
    if (!*out || other->byte_offset != given->byte_offset || (*out)->size != size ||
        (*out)->device != memory)
      continue;
    refcount_retain(&(*out)->refs);
    return TF_OK;
  }
  return dl_tensor_borrow(given, memory, size, flags, out, self->status);
}

static TF_Code borrow(const call *self, int index) {
  const DLTensor *given = given_tensor(self, index), *pattern = &self->plan->patterns[index];
  const plan_arg *arg = &self->plan->cached->plan.inputs[index];
  TF_Status *status = self->status;
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(dl_tensor_layout(given, &layout, status));
  if (layout.dtype != arg->dtype || !shape_fits(dl_tensor_shape(pattern), layout.shape))
    return status_invalid(status, "it is %s%s, but the plan has %s%s", dtype_name(layout.dtype),
                          SHAPE_STRING(layout.shape), dtype_name(arg->dtype),
                          SHAPE_STRING(dl_tensor_shape(pattern)));
  if (!dl_device_is(given->device, arg->memory))
    return status_invalid(status, "it is on DLPack's device (%d, %d), but must be on (%d, %d), %s",
                          (int)given->device.device_type, given->device.device_id,
                          (int)pattern->device.device_type, pattern->device.device_id,
                          arg->home->name.canonical);
  if (!dl_tensor_is_dense(given))
    return status_invalid(status, "its strides are not dense and in row-major order");
  storage *bytes;
  STATUS_RETURN_IF_ERROR(borrow_bytes(self, index, arg->memory, layout.bytes, &bytes));
  bytes->expires = true;
  return tensor_init(self->tensors[index], &layout, bytes, status);
}

static TF_Code blame(const opyard_plan *self, int index, TF_Code code, TF_Status *status) {
  bool is_input = index < self->input_count;
  status_prefix(status, "%s %d of %s: ", is_input ? "input" : "output",
                is_input ? index : index - self->input_count, self->cached->plan.def->name);
  return code;
}

static TF_Code borrow_all(const call *self) {
  const opyard_plan *held = self->plan;
  for (int i = 0; i < held->input_count + held->output_count; i++) {
    if (!given_tensor(self, i)) {
      self->tensors[i]->rank = SHAPE_UNKNOWN;
      continue;
    }
    TF_Code code = borrow(self, i);
    if (UNLIKELY(code != TF_OK)) return blame(held, i, code, self->status);
  }
  return TF_OK;
}

/* Results */

/* A kernel that passed on a tensor, instead of asking for an output, has not filled the buffer. */
TF_Code held_plan_deliver(const TF_Tensor *result, const TF_Tensor *buffer, TF_Status *status) {
  if (!shape_equal(tensor_shape(result), tensor_shape(buffer)))
    return status_invalid(status, "it has shape %s, but the op gives %s",
                          SHAPE_STRING(tensor_shape(buffer)), SHAPE_STRING(tensor_shape(result)));
  if (result->count == 0 || tensor_data(result) == tensor_data(buffer)) return TF_OK;
  return device_overwrite(buffer, result, status);
}

/* The caller may write to what it gets, so that must be no input's, constant's or other result's.
 */
static TF_Code give_away(const TF_Tensor *result, TF_Tensor **out, TF_Status *status) {
  if (!(*out = tensor_new(status))) return TF_RESOURCE_EXHAUSTED;
  return storage_is_exclusive(result->storage) ? tensor_init_shared(*out, result, status)
                                               : device_duplicate(*out, result, status);
}

TF_Code held_plan_deliver_all(const opyard_plan *self, const TF_OpKernelContext *context,
                              TF_Tensor **allocated, TF_Status *status) {
  TF_Code code = status_clear(status);
  for (int i = 0; i < self->output_count; i++) {
    TF_Tensor *result = context->outputs[i];
    const TF_Tensor *buffer = context->buffers[i];
    /* The caller reads its buffer without asking, so this is the last chance to report. */
    if (code == TF_OK && (code = storage_verify(result->storage, status)) == TF_OK &&
        (code = buffer->storage ? held_plan_deliver(result, buffer, status)
                                : give_away(result, &allocated[i], status)) != TF_OK)
      blame(self, self->input_count + i, code, status);
    tensor_clear(result);
  }
  return code;
}

/* The call */

static TF_Code run_program(const call *self, TF_OpKernelContext *context, bool switches_mode) {
  float_mode outer = switches_mode ? float_mode_enter() : 0;
  self->plan->program.compute(self->plan->state, context, self->options->scratch);
  if (switches_mode) float_mode_set(outer);
  return status_finish(&context->status, self->status);
}

static TF_Code compute(const call *self) {
  const opyard_plan *held = self->plan;
  if (held->shares_state) device_use_own_stream(held->cached->plan.device);
  STATUS_RETURN_IF_ERROR(borrow_all(self));
  TF_OpKernelContext context = {.plan = &held->cached->plan,
                                .inputs = self->tensors,
                                .outputs = self->tensors + held->input_count + held->output_count,
                                .input_is_spent = kernel_never_spent,
                                .buffers = self->tensors + held->input_count};
  bool switches_mode = held_plan_detours(held) & HELD_PLAN_SWITCHES_FLOAT_MODE;
  STATUS_RETURN_IF_ERROR(held->program.compute
                             ? run_program(self, &context, switches_mode)
                             : kernel_run_in(&context, switches_mode, self->status));
  TF_Code code = held_plan_deliver_all(held, &context, self->options->allocated, self->status);
  for (int i = 0; code == TF_OK && i < held->output_count; i++)
    if (context.buffers[i]->storage)
      code = dl_tensor_write_back(&self->outputs[i], context.buffers[i]->storage, self->status);
  return code;
}

static TF_Code refuse_arguments(const opyard_plan *self, int num_inputs, int num_outputs,
                                TF_Status *status) {
  if (!self || (num_inputs == self->input_count && num_outputs == self->output_count))
    return status_invalid(status, "opyard_plan_call: the plan or a list of tensors is NULL");
  return status_invalid(status, "%s has %d inputs and %d outputs, but was given %d and %d",
                        self->cached->plan.def->name, self->input_count, self->output_count,
                        num_inputs, num_outputs);
}

TF_Code held_plan_call_tensors(const opyard_plan *held, const DLTensor *inputs, int num_inputs,
                               const DLTensor *outputs, int num_outputs,
                               const opyard_call_options *options, TF_Status *status) {
  if (UNLIKELY(!held || num_inputs != held->input_count || num_outputs != held->output_count ||
               (!inputs && num_inputs) || (!outputs && num_outputs && !options->allocated)))
    return refuse_arguments(held, num_inputs, num_outputs, status);
  STATUS_RETURN_IF_ERROR(held_plan_check_context(held, status));
  size_t count = (size_t)num_inputs + 2 * (size_t)num_outputs;
  size_t size = count * (sizeof(TF_Tensor) + sizeof(void *));
  TF_Tensor *values = pool_take(size);
  if (!values) return status_no_memory(status);
  call self = {held, inputs, outputs, options, (TF_Tensor **)(values + count), status};
  for (size_t i = 0; i < count; i++) (self.tensors[i] = &values[i])->storage = NULL;
  uint64_t start = held_plan_detours(held) & TRACE_FLAG ? clock_now() : 0;
  TF_Code code = compute(&self);
  if (UNLIKELY(start)) held_plan_record(held, start, inputs, code, status);
  while (count--) tensor_clear(&values[count]);
  pool_give(values, size);
  return code;
}
