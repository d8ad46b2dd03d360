/* opyard_plan_call: the caller's buffers go straight to the plan's direct entry if they can. */
#include "runtime/plan/held_plan_call.h"

#include "core/clock.h"
#include "core/float_mode.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/plan/traced.h"

static const opyard_call_options no_options = {.struct_size = sizeof no_options};

static shape shape_of_input(const void *inputs, int index) {
  const DLTensor *input = (const DLTensor *)inputs + index;
  return (shape){input->ndim, input->shape};
}

TF_Code held_plan_record(const opyard_plan *self, uint64_t start, const DLTensor *inputs,
                         TF_Code code, const TF_Status *status) {
  traced_run run = {"plan", NULL, &self->cached->plan, start, shape_of_input, inputs};
  return traced_finish(&run, code, status);
}

/* Two quick tests of whether a tensor suits the direct call. They may refuse a valid one, which
 * then goes by way of tensors. */

/* Whether it is a copy of the pattern, but for its data. */
static ALWAYS_INLINE bool is_copy_of(const DLTensor *given, const DLTensor *pattern) {
  enum { FROM = offsetof(DLTensor, device) };
  return memcmp((const char *)given + FROM, (const char *)pattern + FROM, sizeof *given - FROM) ==
             0 &&
         held_plan_has_usable_data(given, 0);
}

/* Whether it describes the same layout as the pattern, in arrays of its own. */
static ALWAYS_INLINE bool is_like(const DLTensor *given, const DLTensor *pattern,
                                  bool takes_offset) {
  enum { FROM = offsetof(DLTensor, device), TO = offsetof(DLTensor, shape) };
  if (memcmp((const char *)given + FROM, (const char *)pattern + FROM, TO - FROM) != 0 ||
      (given->byte_offset && !takes_offset) ||
      !held_plan_has_usable_data(given, given->byte_offset))
    return false;
  for (int d = 0; d < given->ndim; d++)
    if (!given->shape || given->shape[d] != pattern->shape[d]) return false;
  return dl_tensor_is_dense(given);
}

static ALWAYS_INLINE bool may_call_directly(const opyard_plan *self, const DLTensor *inputs,
                                            int num_inputs, const DLTensor *outputs,
                                            int num_outputs) {
  return self && self->direct && (inputs || !num_inputs) && (outputs || !num_outputs) &&
         num_inputs == self->input_count && num_outputs == self->output_count;
}

/* Any call that is not the commonest: with arrays of dimensions of its own, or options, or traced.
 */
static NOINLINE TF_Code call_in_full(const opyard_plan *self, const DLTensor *inputs,
                                     const DLTensor *outputs, const opyard_call_options *options,
                                     TF_Status *status) {
  int count = self->input_count;
  bool alike = true, is_program = self->program.call;
  for (int i = 0; alike && i < count + self->output_count; i++)
    alike = is_like(i < count ? &inputs[i] : &outputs[i - count], &self->patterns[i], is_program);
  if (!alike)
    return held_plan_call_tensors(self, inputs, count, outputs, self->output_count, options,
                                  status);
  status_clear(status);
  unsigned detours = held_plan_detours(self);
  uint64_t start = detours & TRACE_FLAG ? clock_now() : 0;
  float_mode outer = detours & HELD_PLAN_SWITCHES_FLOAT_MODE ? float_mode_enter() : 0;
  TF_Code code = is_program
                     ? self->program.call(self->state, inputs, outputs, options->scratch, status)
                     : self->direct(self->state, inputs, outputs, status);
  if (detours & HELD_PLAN_SWITCHES_FLOAT_MODE) float_mode_set(outer);
  return UNLIKELY(start) ? held_plan_record(self, start, inputs, code, status) : code;
}

static NOINLINE TF_Code call_in_kernels_mode(const opyard_plan *self, const DLTensor *inputs,
                                             const DLTensor *outputs, TF_Status *status) {
  float_mode outer = float_mode_enter();
  TF_Code code = self->direct(self->state, inputs, outputs, status);
  float_mode_set(outer);
  return code;
}

static NOINLINE TF_Code call_by_tensors(const opyard_plan *self, const DLTensor *inputs,
                                        int num_inputs, const DLTensor *outputs, int num_outputs,
                                        TF_Status *status) {
  return held_plan_call_tensors(self, inputs, num_inputs, outputs, num_outputs, &no_options,
                                status);
}

TF_Code opyard_plan_call(const opyard_plan *self, const DLTensor *inputs, int num_inputs,
                         const DLTensor *outputs, int num_outputs, TF_Status *status) {
  if (UNLIKELY(!may_call_directly(self, inputs, num_inputs, outputs, num_outputs)))
    return call_by_tensors(self, inputs, num_inputs, outputs, num_outputs, status);
  const DLTensor *pattern = self->patterns;
  for (int i = 0; i < num_inputs; i++)
    if (!is_copy_of(&inputs[i], pattern++))
      return call_in_full(self, inputs, outputs, &no_options, status);
  for (int i = 0; i < num_outputs; i++)
    if (!is_copy_of(&outputs[i], pattern++))
      return call_in_full(self, inputs, outputs, &no_options, status);
  status_clear(status);
  unsigned detours = held_plan_detours(self);
  if (!detours) return self->direct(self->state, inputs, outputs, status);
  return detours & TRACE_FLAG ? call_in_full(self, inputs, outputs, &no_options, status)
                              : call_in_kernels_mode(self, inputs, outputs, status);
}

/* Options */

static TF_Code check_options(const opyard_plan *self, const opyard_call_options *options,
                             TF_Status *status) {
  const device *where = self->cached->plan.device;
  if (options->stream && !(where->driver && where->driver->begin_on_stream))
    return status_invalid(status, "a call on %s cannot take a stream", where->name.canonical);
  if (!options->scratch) return TF_OK;
  if (options->scratch_size < self->program.scratch_size)
    return status_invalid(status, "the scratch buffer has %zu bytes, but the plan needs %zu",
                          options->scratch_size, self->program.scratch_size);
  bool has_address = !where->driver || !where->driver->make_span;
  if (has_address && (uintptr_t)options->scratch % OPYARD_SCRATCH_ALIGNMENT)
    return status_invalid(status, "the scratch buffer's address is not a multiple of %d",
                          OPYARD_SCRATCH_ALIGNMENT);
  return TF_OK;
}

TF_Code opyard_plan_call_with(const opyard_plan *self, const DLTensor *inputs, int num_inputs,
                              const DLTensor *outputs, int num_outputs,
                              const opyard_call_options *options, TF_Status *status) {
  if (!options) return opyard_plan_call(self, inputs, num_inputs, outputs, num_outputs, status);
  if (options->struct_size < sizeof *options)
    return status_invalid(status, "struct_size must be sizeof(opyard_call_options)");
  TF_Tensor **allocated = options->allocated;
  for (int i = 0; allocated && i < num_outputs; i++) allocated[i] = NULL;
  if (!status_require(self, "the plan", status)) return TF_INVALID_ARGUMENT;
  STATUS_RETURN_IF_ERROR(check_options(self, options, status));
  device *where = self->cached->plan.device;
  if (options->stream)
    STATUS_RETURN_IF_ERROR(where->driver->begin_on_stream(where, options->stream, status));
  TF_Code code =
      may_call_directly(self, inputs, num_inputs, outputs, num_outputs)
          ? call_in_full(self, inputs, outputs, options, status)
          : held_plan_call_tensors(self, inputs, num_inputs, outputs, num_outputs, options, status);
  if (options->stream) {
    TF_Code ended = where->driver->end_on_stream(where, code == TF_OK ? status : NULL);
    if (code == TF_OK) code = ended;
  }
  for (int i = 0; code != TF_OK && allocated && i < num_outputs; i++) {
    TF_DeleteTensor(allocated[i]);
    allocated[i] = NULL;
  }
  return code;
}
