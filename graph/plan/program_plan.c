#include "graph/plan/program_plan.h"

#include "graph/plan/run.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/resource/variable.h"

/* A smaller block is on the stack. Of larger ones, a plan keeps as many as were in use at once. */
enum { STACK_BLOCK = 2048, MOST_SPARE_BLOCKS = 64 };

typedef struct program_plan {
  planned_program planned;
  const opyard_plan *held;
  program *code;
  op_def def;
  void *owner;
  void (*release)(void *owner);
  _Atomic(char *) spare_blocks[MOST_SPARE_BLOCKS];
} program_plan;

static void destroy(void *state) {
  program_plan *self = state;
  for (int i = 0; i < MOST_SPARE_BLOCKS; i++) mem_free(self->spare_blocks[i]);
  layout_destroy(&self->planned.layout);
  program_delete(self->code);
  self->release(self->owner);
  mem_free(self);
}

/* Blocks */

static char *take_block(program_plan *self, TF_Status *status) {
  char *block;
  for (int i = 0; i < MOST_SPARE_BLOCKS; i++)
    if (self->spare_blocks[i] && (block = atomic_exchange(&self->spare_blocks[i], NULL)))
      return block;
  if (!(block = mem_aligned(self->planned.block.size)))
    status_format(status, TF_RESOURCE_EXHAUSTED, "out of host memory for %zu bytes of scratch",
                  self->planned.block.size);
  return block;
}

static void give_block(program_plan *self, char *block) {
  for (int i = 0; block && i < MOST_SPARE_BLOCKS; i++)
    block = atomic_exchange(&self->spare_blocks[i], block);
  mem_free(block);
}

/* Calls */

static TF_Code check_variables(const program_plan *self, TF_Status *status) {
  /* A function that is prepared during a call can add to the watch. */
  const variable *changed =
      variable_watch_find_change(self->code->linker->watch, self->code->sites);
  if (!changed) return TF_OK;
  return status_set(status, TF_FAILED_PRECONDITION,
                    "the variable %s has been assigned since the plan took it for a constant. Make "
                    "a new plan, or one with OPYARD_PLAN_READ_VARIABLES",
                    variable_quote_name(changed).string);
}

/* A tensor's bytes on the host; none if it is elsewhere, or the plan is to allocate it. */
typedef struct extent {
  uintptr_t begin, end;
} extent;

/* An output is written while other steps have yet to read, so one that is also an input would give
 * a wrong result. `extent_of` is for the inputs, and then the outputs. */
static ALWAYS_INLINE TF_Code check_overlap(const program_plan *self,
                                           extent (*extent_of)(const void *tensors, int index),
                                           const void *tensors, TF_Status *status) {
  int inputs = self->held->input_count;
  for (int i = inputs; i < inputs + self->held->output_count; i++) {
    extent output = extent_of(tensors, i);
    for (int k = 0; output.begin < output.end && k < i; k++) {
      extent other = extent_of(tensors, k);
      if (UNLIKELY(other.begin < output.end && output.begin < other.end) && other.begin < other.end)
        return status_invalid(status, "output %d of %s overlaps %s %d", i - inputs, self->def.name,
                              k < inputs ? "input" : "output", k < inputs ? k : k - inputs);
    }
  }
  return TF_OK;
}

typedef struct direct_tensors {
  const planned_program *planned;
  const DLTensor *inputs, *outputs;
} direct_tensors;

static inline extent extent_of_direct(const void *tensors, int index) {
  const direct_tensors *given = tensors;
  const planned_program *planned = given->planned;
  int output = index - (int)planned->input_count;
  uint32_t end = output < 0 ? planned->inputs[index]
                            : planned->layout.code->parameter_count + (uint32_t)output;
  uintptr_t begin =
      (uintptr_t)dl_tensor_address(output < 0 ? &given->inputs[index] : &given->outputs[output]);
  return (extent){begin, begin + planned->layout.ends[end].form->bytes};
}

static extent extent_in_context(const void *tensors, int index) {
  const TF_OpKernelContext *context = tensors;
  int output = index - context->plan->input_count;
  const TF_Tensor *tensor = output < 0 ? context->inputs[index] : context->buffers[output];
  if (!tensor->storage || tensor->storage->device) return (extent){0};
  uintptr_t begin = (uintptr_t)tensor_data(tensor);
  return (extent){begin, begin + tensor_bytes(tensor)};
}

/* Gives the block for a call: the caller's, `small`, or one to give back. NULL after an error. */
static ALWAYS_INLINE char *begin_call(program_plan *self, char *given, char *small,
                                      TF_Status *status) {
  if (UNLIKELY(held_plan_check_context(self->held, status) != TF_OK) ||
      (self->code->linker->watch && check_variables(self, status) != TF_OK))
    return NULL;
  return given ? given : self->planned.block.size <= STACK_BLOCK ? small : take_block(self, status);
}

static TF_Code call(void *state, const DLTensor *inputs, const DLTensor *outputs, void *scratch,
                    TF_Status *status) {
  program_plan *self = state;
  _Alignas(MEM_ALIGNMENT) char small[STACK_BLOCK];
  STATUS_RETURN_IF_ERROR(check_overlap(self, extent_of_direct,
                                       &(direct_tensors){&self->planned, inputs, outputs}, status));
  TF_Status refusal = {0};
  char *block = begin_call(self, scratch, small, &refusal);
  if (UNLIKELY(!block)) return status_finish(&refusal, status);
  TF_Code code = planned_call(&self->planned, inputs, outputs, block, status);
  if (block != scratch && block != small) give_block(self, block);
  return code;
}

static TF_Code call_directly(void *state, const DLTensor *inputs, const DLTensor *outputs,
                             TF_Status *status) {
  return call(state, inputs, outputs, NULL, status);
}

static void compute(void *state, TF_OpKernelContext *context, void *scratch) {
  program_plan *self = state;
  _Alignas(MEM_ALIGNMENT) char small[STACK_BLOCK];
  if (check_overlap(self, extent_in_context, context, &context->status) != TF_OK) return;
  bool is_on_host = !self->planned.layout.device->driver;
  char *given = is_on_host ? scratch : NULL,
       *block = begin_call(self, given, small, &context->status);
  if (!block) return;
  planned_compute(&self->planned, context, block, is_on_host ? NULL : scratch);
  if (block != given && block != small) give_block(self, block);
}

/* Making one */

static TF_Code lay_out(program_plan *self, const program_plan_parts *parts, TF_Status *status) {
  planned_program *planned = &self->planned;
  const program *code = self->code;
  arena *memory = &planned->layout.memory;
  STATUS_RETURN_IF_ERROR(layout_init(&planned->layout, code, parts->device, status));
  uint32_t *inputs = arena_alloc(memory, code->parameter_count * sizeof *inputs);
  self->def.name = arena_string(memory, parts->name, strlen(parts->name));
  if (memory->failed) return status_no_memory(status);
  for (uint32_t i = 0; i < code->parameter_count; i++)
    if (!code->values->types[i].is_constant) inputs[planned->input_count++] = i;
  planned->inputs = inputs;
  STATUS_RETURN_IF_ERROR(layout_rehearse(&planned->layout, status));
  planned->block = block_map_of(&planned->layout);
  if (planned->block.size <= STACK_BLOCK) return TF_OK;
  /* So that the first call allocates nothing either. Its pages stay untouched until it is used. */
  char *block = take_block(self, status);
  self->spare_blocks[0] = block;
  return block ? TF_OK : TF_RESOURCE_EXHAUSTED;
}

static TF_Code set_item(TF_ShapeAndTypeList *list, uint32_t index, TF_DataType dtype, shape known,
                        TF_Status *status) {
  list->items[index].dtype = dtype;
  if (known.rank == SHAPE_UNKNOWN)
    TF_ShapeAndTypeListSetUnknownShape(list, (int)index);
  else
    TF_ShapeAndTypeListSetShape(list, (int)index, known.dims, known.rank);
  return list->items[index].num_dims == known.rank ? TF_OK : status_no_memory(status);
}

static TF_Code describe_arguments(const program_plan *self, opyard_plan *held, TF_Status *status) {
  const planned_program *planned = &self->planned;
  const program *code = self->code;
  const plan *outer = &held->cached->plan;
  held->inputs = TF_NewShapeAndTypeList(held->input_count);
  held->outputs = TF_NewShapeAndTypeList(held->output_count);
  if (!held->inputs || !held->outputs) return status_no_memory(status);
  for (uint32_t i = 0; i < planned->input_count; i++) {
    outer->inputs[i] = planned->layout.args[planned->inputs[i]];
    STATUS_RETURN_IF_ERROR(set_item(held->inputs, i, outer->inputs[i].dtype,
                                    code->values->types[planned->inputs[i]].shape, status));
  }
  for (uint32_t i = 0; i < code->result_count; i++) {
    operand result = code->values->results[i];
    shape known = result & OPERAND_CONSTANT
                      ? tensor_shape(&code->constants[result & OPERAND_INDEX].tensor)
                      : code->values->types[result].shape;
    outer->outputs[i] = planned->layout.args[code->parameter_count + i];
    STATUS_RETURN_IF_ERROR(set_item(held->outputs, i, outer->outputs[i].dtype, known, status));
  }
  return held_plan_describe_arguments(held, status);
}

static bool shares_state(const program *code) {
  bool shares = code->sites || code->schedule;
  for (const program_step *step = code->steps; step < code->steps + code->step_count; step++)
    shares |= step->kind == STEP_KERNEL && held_plan_kernel_shares_state(step->plan);
  return shares;
}

/* Takes over `self`, whatever the outcome. */
static opyard_plan *hold(program_plan *self, const program_plan_parts *parts, TF_Status *status) {
  const planned_program *planned = &self->planned;
  const program_layout *layout = &planned->layout;
  TFE_Context *context = self->code->linker->context;
  cached_plan *cached = cached_plan_new(&self->def, layout->device, &context->settings,
                                        planned->input_count, self->code->result_count);
  if (!cached) {
    destroy(self);
    status_no_memory(status);
    return NULL;
  }
  cached->plan.state = self;
  cached->plan.code =
      (kernel_code){.destroy = destroy, .direct = layout->has_slots ? NULL : call_directly};
  if (parts->kernel) cached->plan.kernel = kernel_def_retain(parts->kernel);
  opyard_plan *held = held_plan_new(context, cached, parts->flags, status);
  if (!held) return NULL;
  self->held = held;
  held->shares_state = shares_state(self->code);
  held->program =
      (held_program){compute, layout->has_slots ? NULL : call,
                     layout->device->driver ? layout->device_bytes : planned->block.size};
  /* An op with constants runs no function, and so outlives its context as any op does. */
  if (!parts->kernel || self->code->sites || self->code->linker->functions)
    held->context_serial = context->serial;
  if (describe_arguments(self, held, status) == TF_OK) return held;
  opyard_plan_delete(held);
  return NULL;
}

opyard_plan *program_plan_new(const program_plan_parts *parts, TF_Status *status) {
  program_plan *self = mem_zeroed(1, sizeof *self);
  if (!self) {
    program_delete(parts->code);
    parts->release(parts->owner);
    status_no_memory(status);
    return NULL;
  }
  self->code = parts->code;
  self->owner = parts->owner;
  self->release = parts->release;
  if (lay_out(self, parts, status) == TF_OK &&
      program_plan_prepare_bodies(self->code, status) == TF_OK)
    return hold(self, parts, status);
  destroy(self);
  return NULL;
}
