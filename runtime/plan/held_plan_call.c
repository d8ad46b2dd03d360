/* opyard_plan_call: the caller's buffers go straight to the plan's direct entry if they can. */
#include "runtime/plan/held_plan_call.h"

#include "core/clock.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/plan/traced.h"

static const opyard_call_options no_options = {.struct_size = sizeof no_options};

static shape shape_of_input(const void *inputs, int index) {
  return dl_tensor_shape((const DLTensor *)inputs + index);
}

TF_Code held_plan_record(const opyard_plan *self, uint64_t start, const DLTensor *inputs,
                         TF_Code code, const TF_Status *status) {
  traced_run run = {"plan", NULL, &self->cached->plan, start, shape_of_input, inputs};
  return traced_finish(&run, code, status);
}

/* Two quick tests of whether a tensor suits the direct call. They may refuse a valid one, which
 * then goes by way of tensors. */

/* How some tensors differ from their patterns. Gathering that for all of a call's tensors leaves
 * one test for the end. */
typedef uint64_t word_pair __attribute__((vector_size(16)));

typedef struct differences {
  uint64_t addresses;
  word_pair rest;
} differences;

static inline uint64_t word_of(const DLDevice *device) {
  uint64_t word;
  memcpy(&word, device, sizeof word);
  return word;
}

static inline word_pair pair_at(const DLTensor *tensor, size_t offset) {
  word_pair pair;
  memcpy(&pair, (const char *)tensor + offset, sizeof pair);
  return pair;
}

static ALWAYS_INLINE word_pair difference_at(const DLTensor *a, const DLTensor *b, size_t offset) {
  return pair_at(a, offset) ^ pair_at(b, offset);
}

static ALWAYS_INLINE bool has_same_dims(const DLTensor *given, const DLTensor *pattern) {
  const int64_t *dims = given->shape;
  int rank = pattern->ndim;
  if (UNLIKELY(given->ndim != rank || (!dims && rank))) return false;
  for (int d = 0; d < rank; d++)
    if (UNLIKELY(dims[d] != pattern->shape[d])) return false;
  return true;
}

/* The data is read by itself. A caller has just written it, and a wider load would have to wait. */
static ALWAYS_INLINE bool gather(differences *into, const DLTensor *given, const DLTensor *patterns,
                                 int count) {
  if (sizeof *given != 3 * sizeof(word_pair)) return false; /* pointers have 32 bits */
#pragma GCC unroll 2
  for (; count > 0; count--, given++, patterns++) {
    if (UNLIKELY(!given->data) ||
        (UNLIKELY(given->shape != patterns->shape) && !has_same_dims(given, patterns)))
      return false;
    into->addresses |= (uintptr_t)given->data;
    into->rest |= difference_at(given, patterns, offsetof(DLTensor, device)) |
                  difference_at(given, patterns, offsetof(DLTensor, strides));
  }
  return true;
}

/* Whether each is as its pattern, with data, and with no strides or offset. */
static ALWAYS_INLINE bool are_plain(const opyard_plan *self, const DLTensor *inputs, int num_inputs,
                                    const DLTensor *outputs, int num_outputs) {
  differences found = {0};
  return gather(&found, inputs, self->patterns, num_inputs) &&
         gather(&found, outputs, self->patterns + num_inputs, num_outputs) &&
         !((found.addresses & self->alignment_mask) | found.rest[0] | found.rest[1]);
}

/* Whether there is data, at a multiple of the size of an element. */
static ALWAYS_INLINE bool has_usable_data(const DLTensor *given) {
  return given->data &&
         (((uintptr_t)given->data + given->byte_offset) & (given->dtype.bits / 8U - 1)) == 0;
}

static COLD bool is_empty(const DLTensor *pattern) {
  for (int d = 0; d < pattern->ndim; d++)
    if (pattern->shape[d] == 0) return true;
  return false;
}

/* Whether they describe the same layouts as their patterns. An empty one
 * needs no data, unless that would ask the plan to allocate it. */
static ALWAYS_INLINE bool are_like(const DLTensor *given, const DLTensor *pattern, int count,
                                   bool takes_offset, bool allocates) {
  enum { FROM = offsetof(DLTensor, device), TO = offsetof(DLTensor, shape) };
  for (const DLTensor *end = given + count; given < end; given++, pattern++) {
    if (memcmp((const char *)given + FROM, (const char *)pattern + FROM, TO - FROM) != 0 ||
        !has_same_dims(given, pattern))
      return false;
    if (UNLIKELY(given->byte_offset && !takes_offset) ||
        UNLIKELY(given->strides && !dl_tensor_is_dense(given)))
      return false;
    if (UNLIKELY(!has_usable_data(given)) && (allocates || !is_empty(pattern))) return false;
  }
  return true;
}

static ALWAYS_INLINE bool may_call_directly(const opyard_plan *self, const DLTensor *inputs,
                                            int num_inputs, const DLTensor *outputs,
                                            int num_outputs) {
  return LIKELY(self) && LIKELY(self->direct) && LIKELY(num_inputs == self->input_count) &&
         LIKELY(num_outputs == self->output_count) && LIKELY(inputs) && LIKELY(outputs);
}

/* Any call that is not the commonest: with strides, offsets or options, or traced. */
static NOINLINE TF_Code call_in_full(const opyard_plan *self, const DLTensor *inputs,
                                     const DLTensor *outputs, TF_Status *status,
                                     const opyard_call_options *options) {
  int count = self->input_count;
  bool is_program = self->program.call;
  if (UNLIKELY(!are_like(inputs, self->patterns, count, is_program, false) ||
               !are_like(outputs, self->patterns + count, self->output_count, is_program,
                         options->allocated)))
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

/* A call of one of opyard's own kernels, on a few ordinary tensors of any shapes. They can be on
 * the stack, since the kernel will not keep them. */

enum { FEW_INPUTS = 8, FEW_OUTPUTS = 4 };

/* It may refuse a valid tensor, and leaves it to the slower way to say what is wrong. */
static ALWAYS_INLINE TF_Tensor *lend(const DLTensor *given, const DLTensor *pattern,
                                     TF_DataType dtype, lent_tensor *out) {
  int rank = given->ndim;
  const int64_t *dims = given->shape;
  if (word_of(&given->device) != word_of(&pattern->device) ||
      memcmp(&given->dtype, &pattern->dtype, sizeof given->dtype) != 0 ||
      (unsigned)rank > TENSOR_INLINE_RANK || (!dims && rank) ||
      (pattern->ndim != rank && pattern->ndim != SHAPE_UNKNOWN))
    return NULL;
  const int64_t *wanted = pattern->ndim == rank ? pattern->shape : dims;
  int64_t count = 1, size;
  for (int d = 0; d < rank; d++) {
    int64_t dim = out->tensor.inline_dims[d] = dims[d];
    if (dim <= 0 || __builtin_mul_overflow(count, dim, &count) ||
        (wanted[d] != SHAPE_UNKNOWN && wanted[d] != dim))
      return NULL;
  }
  if (__builtin_mul_overflow(count, given->dtype.bits / 8, &size) || !has_usable_data(given) ||
      (UNLIKELY(given->strides) && !dl_tensor_is_dense(given)))
    return NULL;
  out->tensor.count = count;
  out->tensor.dtype = dtype;
  out->tensor.rank = rank;
  return lent_tensor_set(out, (char *)given->data + given->byte_offset, (size_t)size);
}

static NOINLINE TF_Code call_by_tensors(const opyard_plan *self, const DLTensor *inputs,
                                        int num_inputs, const DLTensor *outputs, int num_outputs,
                                        TF_Status *status) {
  lent_tensor lent[FEW_INPUTS + FEW_OUTPUTS];
  TF_Tensor results[FEW_OUTPUTS], *tensors[FEW_INPUTS + FEW_OUTPUTS], *made[FEW_OUTPUTS];
  bool may_lend = self && self->keeps_no_tensors && inputs && outputs &&
                  num_inputs == self->input_count && num_inputs <= FEW_INPUTS &&
                  num_outputs == self->output_count && num_outputs <= FEW_OUTPUTS &&
                  !(held_plan_detours(self) & TRACE_FLAG);
  const plan *op = may_lend ? &self->cached->plan : NULL;
  const DLTensor *given = inputs;
  for (int i = 0; may_lend && i < num_inputs + num_outputs; i++, given++) {
    if (i == num_inputs) given = outputs;
    may_lend = (tensors[i] = lend(given, &self->patterns[i], op->inputs[i].dtype, &lent[i]));
  }
  if (UNLIKELY(!may_lend))
    return held_plan_call_tensors(self, inputs, num_inputs, outputs, num_outputs, &no_options,
                                  status);
  for (int i = 0; i < num_outputs; i++) (made[i] = &results[i])->storage = NULL;
  TF_OpKernelContext context = {op, tensors, made, kernel_never_spent,
                                .buffers = tensors + num_inputs};
  TF_Code code =
      kernel_run_in(&context, held_plan_detours(self) & HELD_PLAN_SWITCHES_FLOAT_MODE, status);
  /* The storages of lent tensors are never released, so a result that is one needs no clearing. */
  for (int i = 0; code == TF_OK && i < num_outputs; i++)
    if (UNLIKELY(!held_plan_is_delivered(made[i], context.buffers[i])))
      return held_plan_deliver_all(self, &context, NULL, status);
  return code == TF_OK ? status_clear(status) : code;
}

static ALWAYS_INLINE TF_Code call(const opyard_plan *self, const DLTensor *inputs, int num_inputs,
                                  const DLTensor *outputs, int num_outputs, TF_Status *status) {
  if (UNLIKELY(!are_plain(self, inputs, num_inputs, outputs, num_outputs)))
    return call_in_full(self, inputs, outputs, status, &no_options);
  status_clear(status);
  unsigned detours = held_plan_detours(self);
  if (LIKELY(!detours)) return self->direct(self->state, inputs, outputs, status);
  return UNLIKELY(detours & TRACE_FLAG) ? call_in_full(self, inputs, outputs, status, &no_options)
                                        : call_in_kernels_mode(self, inputs, outputs, status);
}

static NOINLINE TF_Code call_with_many(const opyard_plan *self, const DLTensor *inputs,
                                       const DLTensor *outputs, TF_Status *status) {
  return call(self, inputs, self->input_count, outputs, self->output_count, status);
}

/* Most small ops make one tensor of one or two. With constant counts, their test has no loop. */
TF_Code opyard_plan_call(const opyard_plan *self, const DLTensor *inputs, int num_inputs,
                         const DLTensor *outputs, int num_outputs, TF_Status *status) {
  if (!may_call_directly(self, inputs, num_inputs, outputs, num_outputs))
    return call_by_tensors(self, inputs, num_inputs, outputs, num_outputs, status);
  if (UNLIKELY(num_outputs != 1)) return call_with_many(self, inputs, outputs, status);
  if (LIKELY(num_inputs == 2)) return call(self, inputs, 2, outputs, 1, status);
  return num_inputs == 1 ? call(self, inputs, 1, outputs, 1, status)
                         : call_with_many(self, inputs, outputs, status);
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
  /* A direct call has no way to learn of the stream. */
  TF_Code code =
      !options->stream && may_call_directly(self, inputs, num_inputs, outputs, num_outputs)
          ? call_in_full(self, inputs, outputs, status, options)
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
