#include "graph/plan/run.h"

#include "core/clock.h"
#include "core/region.h"
#include "graph/exec/interpreter.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/plan/held_plan_call.h"
#include "runtime/plan/traced.h"

/* What one operand of a step takes in a block. A direct call has a DLTensor there instead. */
enum { OPERAND_BYTES = sizeof(lent_tensor) + sizeof(TF_Tensor) + 2 * sizeof(void *) };

static size_t after(size_t start, size_t size) { return start + mem_padded(size); }

block_map block_map_of(const program_layout *layout) {
  const program *code = layout->code;
  size_t bases = (size_t)BASE_PARAMETERS + code->parameter_count + code->result_count;
  block_map map = {.operands = after(0, bases * sizeof(uintptr_t))};
  map.slots = after(map.operands, (size_t)layout->most_operands * OPERAND_BYTES);
  map.temporaries = after(map.slots, layout->has_slots ? code->slot_count * sizeof(slot) : 0);
  map.tensors = after(map.temporaries, layout->temporary_bytes);
  map.size = after(map.tensors, layout->host_bytes);
  return map;
}

typedef struct call {
  const planned_program *planned;
  uintptr_t *bases;
  void *operands;
  slot *slots;
  region temporaries;
  const TF_OpKernelContext *outer; /* NULL without slots */
  TF_Tensor device_scratch;
  TF_Status *status;
} call;

static ALWAYS_INLINE void begin(call *self, const planned_program *planned, char *block,
                                TF_Status *status) {
  const block_map *map = &planned->block;
  self->planned = planned;
  self->bases = (uintptr_t *)(void *)block;
  self->operands = block + map->operands;
  self->slots = (slot *)(void *)(block + map->slots);
  self->temporaries = (region){block + map->temporaries, map->tensors - map->temporaries, 0, 0};
  self->status = status;
  self->bases[BASE_ZERO] = 0;
  self->bases[BASE_SCRATCH] = (uintptr_t)(block + map->tensors);
}

static inline void *address_of(const uintptr_t *bases, const place *of) {
  return (void *)(bases[of->base] + of->offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* For a place without an address of its own. */
static inline TF_Tensor *tensor_in(const call *self, const place *of) {
  slot *slots = of->kind == PLACE_CONSTANT ? self->planned->layout.code->constants : self->slots;
  return &slots[of->where & OPERAND_INDEX].tensor;
}

/* Fixed steps */

static ALWAYS_INLINE TF_Code run_directly(const action *self, const uintptr_t *bases,
                                          DLTensor *tensors, TF_Status *status) {
  const place *operands = self->operands;
  for (uint32_t i = 0, count = self->operand_count; i < count; i++) {
    tensors[i] = operands[i].form->pattern;
    tensors[i].data = address_of(bases, &operands[i]);
  }
  return self->direct(self->state, tensors, tensors + self->input_count, status);
}

/* Sets the slot of an output to the bytes that it is to be written to. */
static NOINLINE TF_Code fill_slot(const call *self, const place *of, device *memory) {
  TF_Tensor *buffer = tensor_in(self, of);
  tensor_layout layout = tensor_layout_of(&of->form->tensor);
  if (of->kind == PLACE_DEVICE_SCRATCH)
    return device_tensor_span(buffer, &layout, &self->device_scratch, of->offset, self->status);
  /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a layout with such a place has slots */
  const TF_Tensor *result = of->kind == PLACE_RESULT ? self->outer->buffers[of->offset] : NULL;
  if (result && result->storage && result->count == layout.count)
    return tensor_init_view(buffer, &layout, result, self->status);
  return device_tensor_init(memory, buffer, &layout, self->status);
}

/* A user's kernel may delete its references to a tensor after the call, so they must be counted. */
static NOINLINE TF_Code count_references(lent_tensor *lent, TF_Status *status) {
  storage *counted = storage_wrap(lent->bytes.data, lent->bytes.size, NULL, NULL);
  if (!counted) return status_no_memory(status);
  counted->borrowed = counted->expires = true;
  lent->tensor.storage = counted;
  return TF_OK;
}

/* Gives the operands' tensors, and counts those that it has got to. */
static ALWAYS_INLINE TF_Code find_operands(const call *self, const action *fixed, lent_tensor *lent,
                                           TF_Tensor **out, uint32_t *out_count) {
  for (uint32_t i = 0; i < fixed->operand_count; *out_count = ++i) {
    const place *own = &fixed->operands[i];
    if (LIKELY(own->kind == PLACE_ADDRESS)) {
      lent[i].tensor = own->form->tensor;
      out[i] = lent_tensor_set(&lent[i], address_of(self->bases, own), own->form->bytes);
      if (UNLIKELY(fixed->kind == ACTION_OTHER_KERNEL))
        STATUS_RETURN_IF_ERROR(count_references(&lent[i], self->status));
      continue;
    }
    out[i] = tensor_in(self, own);
    if (i >= fixed->input_count)
      STATUS_RETURN_IF_ERROR(fill_slot(self, own, fixed->step->plan->inputs[i].memory));
  }
  return TF_OK;
}

static NOINLINE void release_operands(const call *self, const action *fixed, TF_Tensor **tensors,
                                      uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    const place *own = &fixed->operands[i];
    if (own->kind == PLACE_ADDRESS ? fixed->kind == ACTION_OTHER_KERNEL : own->where & OPERAND_LAST)
      tensor_clear(own->kind == PLACE_ADDRESS ? tensors[i] : tensor_in(self, own));
  }
}

static ALWAYS_INLINE TF_Code run_and_deliver(const call *self, const action *fixed,
                                             TF_Tensor **tensors, TF_Tensor *results) {
  uint32_t count = fixed->operand_count - fixed->input_count;
  TF_Tensor **outputs = tensors + fixed->operand_count;
  for (uint32_t i = 0; i < count; i++) (outputs[i] = &results[i])->storage = NULL;
  TF_OpKernelContext context = {fixed->step->plan, tensors, outputs, kernel_never_spent,
                                .buffers = tensors + fixed->input_count};
  TF_Code code = kernel_run_in(&context, false, self->status);
  for (uint32_t i = 0; i < count; i++) {
    if (code == TF_OK && UNLIKELY(!held_plan_is_delivered(outputs[i], context.buffers[i])) &&
        !fixed->operands[fixed->input_count + i].form->is_stand_in &&
        (code = held_plan_deliver(outputs[i], context.buffers[i], self->status)) != TF_OK)
      status_prefix(self->status, "output %u, by the shape function of %s: ", i,
                    context.plan->def->name);
    tensor_clear(outputs[i]);
  }
  return code;
}

static NOINLINE TF_Code run_kernel(call *self, const action *fixed) {
  uint32_t found = 0;
  lent_tensor *lent = self->operands;
  TF_Tensor *results = (TF_Tensor *)(lent + fixed->operand_count);
  TF_Tensor **tensors = (TF_Tensor **)(results + fixed->operand_count);
  TF_Code code = find_operands(self, fixed, lent, tensors, &found);
  if (LIKELY(code == TF_OK)) {
    self->temporaries.used = 0;
    if (fixed->kind == ACTION_KERNEL) region_of_this_thread = &self->temporaries;
    code = run_and_deliver(self, fixed, tensors, results);
    region_of_this_thread = NULL;
  }
  if (fixed->kind == ACTION_OTHER_KERNEL || self->planned->layout.has_slots)
    release_operands(self, fixed, tensors, found);
  return code;
}

static shape shape_of_operand(const void *operands, int index) {
  const value_form *form = ((const place *)operands)[index].form;
  return form ? tensor_shape(&form->tensor) : SHAPE_OF_UNKNOWN_RANK;
}

static COLD TF_Code run_and_record(call *self, const action *fixed) {
  const program_step *step = fixed->step;
  traced_run run = {"plan", step->node, step->plan, clock_now(), shape_of_operand, fixed->operands};
  TF_Code code = fixed->kind == ACTION_DIRECT
                     ? run_directly(fixed, self->bases, self->operands, self->status)
                     : run_kernel(self, fixed);
  return traced_finish(&run, code, self->status);
}

/* All steps */

static NOINLINE TF_Code run_open(const call *self, const action *open) {
  const program *code = self->planned->layout.code;
  _Atomic int threads = 0;
  run whole = {run_options_of_kernel(self->outer), .threads = &threads};
  whole.options.keeps_float_mode = true;
  return code->schedule ? concurrent_run(whole, code, self->slots, self->status)
                        : interpreter_run(whole, code, self->slots, open->step, open->step_count,
                                          self->status);
}

static ALWAYS_INLINE TF_Code run_actions(call *self) {
  const program_layout *layout = &self->planned->layout;
  const uintptr_t *bases = self->bases;
  DLTensor *tensors = self->operands;
  TF_Status *status = self->status;
  bool is_traced = trace_is_on();
  for (const action *each = layout->actions, *end = each + layout->action_count; each < end;
       each++) {
    TF_Code code = LIKELY(each->kind == ACTION_DIRECT && !is_traced)
                       ? run_directly(each, bases, tensors, status)
                   : each->kind == ACTION_OPEN ? run_open(self, each)
                   : is_traced                 ? run_and_record(self, each)
                                               : run_kernel(self, each);
    if (LIKELY(code == TF_OK)) continue;
    if (each->kind != ACTION_OPEN && each->step->node)
      program_name_node(status, each->step->node, each->step->function);
    return code;
  }
  return TF_OK;
}

/* A result may be an input, a constant or another result. */
static ALWAYS_INLINE void copy_result(const call *self, uint32_t end) {
  const place *from = &self->planned->layout.ends[end];
  if (UNLIKELY(from->base != BASE_PARAMETERS + end) && from->form->bytes)
    memcpy(address_of(self->bases, &(place){.base = BASE_PARAMETERS + end}),
           address_of(self->bases, from), from->form->bytes);
}

TF_Code planned_call(const planned_program *planned, const DLTensor *inputs,
                     const DLTensor *outputs, char *block, TF_Status *status) {
  const program *code = planned->layout.code;
  call self;
  begin(&self, planned, block, status);
  self.outer = NULL;
  uintptr_t *bases = self.bases + BASE_PARAMETERS;
  for (uint32_t i = 0; i < planned->input_count; i++)
    bases[planned->inputs[i]] = (uintptr_t)dl_tensor_address(&inputs[i]);
  for (uint32_t i = 0; i < code->result_count; i++)
    bases[code->parameter_count + i] = (uintptr_t)dl_tensor_address(&outputs[i]);
  STATUS_RETURN_IF_ERROR(run_actions(&self));
  for (uint32_t i = 0; i < code->result_count; i++) copy_result(&self, code->parameter_count + i);
  return TF_OK;
}

/* Calls with tensors */

static TF_Code take_arguments(call *self) {
  const planned_program *planned = self->planned;
  const program_layout *layout = &planned->layout;
  const TF_OpKernelContext *outer = self->outer;
  for (uint32_t i = 0; i < planned->input_count; i++) {
    const place *own = &layout->ends[planned->inputs[i]];
    if (own->kind == PLACE_ADDRESS)
      self->bases[own->base] = (uintptr_t)tensor_data(outer->inputs[i]);
    else
      STATUS_RETURN_IF_ERROR(
          tensor_init_shared(tensor_in(self, own), outer->inputs[i], self->status));
  }
  for (uint32_t i = 0, end = layout->code->parameter_count; i < layout->code->result_count;
       i++, end++) {
    if (layout->ends[end].kind != PLACE_ADDRESS) continue;
    tensor_layout known = tensor_layout_of(&layout->ends[end].form->tensor);
    STATUS_RETURN_IF_ERROR(
        kernel_init_output((TF_OpKernelContext *)outer, (int)i, &known, self->status));
    self->bases[BASE_PARAMETERS + end] = (uintptr_t)tensor_data(outer->outputs[i]);
  }
  return TF_OK;
}

static TF_Code take_device_scratch(call *self, void *given) {
  const program_layout *layout = &self->planned->layout;
  int64_t size = (int64_t)layout->device_bytes;
  tensor_layout bytes = {TF_UINT8, {1, &size}, size, layout->device_bytes};
  if (size == 0) return TF_OK;
  if (!given) return device_allocate(layout->device, &self->device_scratch, &bytes, self->status);
  storage *borrowed;
  STATUS_RETURN_IF_ERROR(dl_tensor_borrow(&(DLTensor){.data = given}, layout->device,
                                          layout->device_bytes, DL_IS_PART, &borrowed,
                                          self->status));
  return tensor_init(&self->device_scratch, &bytes, borrowed, self->status);
}

static TF_Code give_results(const call *self) {
  const program_layout *layout = &self->planned->layout;
  for (uint32_t i = 0, end = layout->code->parameter_count; i < layout->code->result_count;
       i++, end++) {
    const place *own = &layout->ends[end];
    if (own->kind == PLACE_ADDRESS)
      copy_result(self, end);
    else
      STATUS_RETURN_IF_ERROR(device_transfer(layout->args[end].memory, self->outer->outputs[i],
                                             tensor_in(self, own), self->status));
  }
  return TF_OK;
}

void planned_compute(const planned_program *planned, TF_OpKernelContext *context, char *block,
                     void *device_scratch) {
  uint32_t slot_count = planned->layout.has_slots ? planned->layout.code->slot_count : 0;
  call self = {.outer = context};
  begin(&self, planned, block, &context->status);
  for (uint32_t i = 0; i < slot_count; i++) {
    self.slots[i].tensor.storage = NULL;
    self.slots[i].is_spent = false;
  }
  if (take_arguments(&self) == TF_OK && take_device_scratch(&self, device_scratch) == TF_OK &&
      run_actions(&self) == TF_OK)
    give_results(&self);
  for (uint32_t i = 0; i < slot_count; i++) tensor_clear(&self.slots[i].tensor);
  tensor_clear(&self.device_scratch);
}
