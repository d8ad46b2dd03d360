#include "graph/plan/layout.h"

#include "graph/exec/linker.h"
#include "graph/plan/memory_planner.h"
#include "runtime/dlpack/tensor.h"

#define NO_RESULT UINT32_MAX

/* A value and its reshapes share their bytes. What concerns those is noted on the first, the root.
 */
typedef struct value_state {
  struct value_state *root;
  const value_form *form;
  device *memory;
  bool has_memory; /* it is known before the call */

  bool is_parameter;
  bool is_read; /* by a step, or as a result */
  bool needs_slot;
  bool escapes;            /* an open step reads it */
  uint32_t result;         /* the first that it is, or NO_RESULT */
  uint32_t last_step;      /* that reads or makes it */
  memory_planner *planner; /* that has it at present */
  place place;
} value_state;

typedef enum step_role { ROLE_OPEN, ROLE_FIXED, ROLE_VIEW } step_role;

typedef struct builder {
  program_layout *out;
  const program *code;
  value_state *values;
  uint8_t *roles; /* by step */
  memory_planner host, device;
} builder;

/* NULL for a constant. */
static value_state *value_of(const builder *self, operand value) {
  return value & OPERAND_CONSTANT ? NULL : &self->values[value];
}

static value_state *operand_of(const builder *self, const program_step *step, uint32_t index) {
  return value_of(self, self->code->values->operands[step->first_operand + index]);
}

static const TF_Tensor *constant_of(const builder *self, operand which) {
  return &self->code->constants[which & OPERAND_INDEX].tensor;
}

/* Forms */

/* NULL also if there can be no such tensor, which a run then reports. */
static value_form *new_form(builder *self, TF_DataType dtype, shape known) {
  tensor_layout layout;
  if (!shape_is_whole(known) || tensor_layout_init(&layout, dtype, known, NULL) != TF_OK ||
      dtype_is_boxed(dtype))
    return NULL;
  size_t size = (size_t)known.rank * sizeof(int64_t);
  value_form *form = arena_zeroed(&self->out->memory, 1, sizeof *form + size);
  if (!form) return NULL;
  int64_t *dims = size ? memcpy(form + 1, known.dims, size) : NULL;
  form->pattern = (DLTensor){
      .device = dl_device_of(NULL), .ndim = known.rank, .dtype = dl_dtype_of(dtype), .shape = dims};
  form->tensor = (TF_Tensor){.count = layout.count, .dtype = dtype, .rank = known.rank};
  if (known.rank > TENSOR_INLINE_RANK)
    form->tensor.heap_dims = dims;
  else if (size)
    memcpy(form->tensor.inline_dims, dims, size);
  form->bytes = layout.bytes;
  return form;
}

static bool has_direct_call(const plan *kernel) {
  return (kernel->code.direct || kernel->code.bind_direct) && !kernel->device->driver;
}

static void note_read(value_state *value) {
  if (value) value->is_read = true;
}

/* An output that nothing reads need not have a known shape for its step to be fixed. Batch
 * normalization has such a one. It gets an empty buffer, which its kernel may ignore. */
static void stand_in_for_unread(builder *self) {
  const program *code = self->code;
  for (uint32_t i = 0; i < code->result_count; i++)
    note_read(value_of(self, code->values->results[i]));
  for (uint32_t index = code->step_count; index--;) {
    const program_step *step = &code->steps[index];
    for (uint32_t i = 0; i < step->input_count; i++) note_read(operand_of(self, step, i));
    if (step->kind != STEP_KERNEL || step->output_count < 2 || has_direct_call(step->plan) ||
        !plan_is_own_host_kernel(step->plan))
      continue;
    for (uint32_t i = 0; i < step->output_count; i++) {
      value_state *made = operand_of(self, step, step->input_count + i);
      if (made->form || made->is_read) continue;
      value_form *empty = new_form(self, step->plan->outputs[i].dtype, (shape){1, &(int64_t){0}});
      if (empty) empty->is_stand_in = true;
      made->form = empty;
    }
  }
}

/* Memories */

static void set_memory(value_state *value, device *memory) {
  value->memory = memory;
  value->has_memory = true;
}

static device *find_device(const program *code) {
  device *found = NULL;
  for (const program_step *step = code->steps; step < code->steps + code->step_count; step++)
    if (step->kind == STEP_KERNEL && (!found || (!found->driver && step->plan->device->driver)))
      found = step->plan->device;
  return found ? found : code->linker->context->devices->items[0];
}

/* A parameter is expected where it is first needed, so that its copy there copies nothing. */
static void find_memories(builder *self) {
  const program *code = self->code;
  for (const program_step *step = code->steps; step < code->steps + code->step_count; step++) {
    for (uint32_t i = 0; step->kind == STEP_KERNEL && i < step->output_count; i++)
      set_memory(operand_of(self, step, step->input_count + i), step->plan->outputs[i].memory);
    if (step->kind != STEP_COPY) continue;
    value_state *source = operand_of(self, step, 0);
    set_memory(operand_of(self, step, 1), step->memory);
    if (source && source->is_parameter && !source->has_memory) set_memory(source, step->memory);
  }
  for (uint32_t i = 0; i < code->parameter_count; i++)
    if (!self->values[i].has_memory) set_memory(&self->values[i], device_memory(self->out->device));
}

/* The roles of steps */

static bool is_view(const builder *self, const program_step *step) {
  bool reshapes = step->kind == STEP_KERNEL && (step->plan->def->traits & OP_RESHAPES) &&
                  !step->plan->kernel->origin;
  if (!reshapes && step->kind != STEP_COPY) return false;
  for (uint32_t i = 1; i < step->input_count; i++)
    if (operand_of(self, step, i)) return false;
  const value_state *from = operand_of(self, step, 0),
                    *to = operand_of(self, step, step->input_count);
  return from && from->form && to->form && from->has_memory && from->memory == to->memory;
}

static bool is_fixed(const builder *self, const program_step *step) {
  if (step->kind != STEP_KERNEL) return false;
  const op_def *def = step->plan->def;
  bool is =
      !((def->flags & OP_STATEFUL) || (def->traits & OP_TOUCHES_FILES)) ||
      ((def->traits & (OP_CHANGES_NO_STATE | OP_FORWARDS_INPUTS)) && !step->plan->kernel->origin);
  for (uint32_t i = 0; is && i < step->output_count; i++)
    is = operand_of(self, step, step->input_count + i)->form;
  return is;
}

static void note_step(builder *self, uint32_t index) {
  const program_step *step = &self->code->steps[index];
  step_role role = self->code->schedule   ? ROLE_OPEN
                   : is_view(self, step)  ? ROLE_VIEW
                   : is_fixed(self, step) ? ROLE_FIXED
                                          : ROLE_OPEN;
  self->roles[index] = (uint8_t)role;
  if (role == ROLE_VIEW)
    operand_of(self, step, step->input_count)->root = operand_of(self, step, 0)->root;
  for (uint32_t i = 0; i < step->input_count + step->output_count; i++) {
    const value_state *value = operand_of(self, step, i);
    if (!value) continue;
    value_state *root = value->root;
    root->last_step = index;
    root->escapes |= role == ROLE_OPEN;
    root->needs_slot |= value->form && value->form->tensor.rank > TENSOR_INLINE_RANK;
  }
}

/* Places */

static void choose_place(builder *self, value_state *value, uint32_t index) {
  const program *code = self->code;
  const value_form *form = value->form;
  bool has_bytes = form && form->bytes, is_result = value->result != NO_RESULT;
  place *own = &value->place;
  if (form && !value->memory && !value->escapes && !value->needs_slot) {
    own->kind = PLACE_ADDRESS;
    own->base = value->is_parameter ? BASE_PARAMETERS + index
                : is_result         ? BASE_PARAMETERS + code->parameter_count + value->result
                                    : BASE_SCRATCH;
    if (own->base == BASE_SCRATCH && has_bytes) value->planner = &self->host;
  } else if (is_result) {
    *own = (place){.kind = PLACE_RESULT, .offset = value->result};
  } else if (has_bytes && !value->escapes && !value->is_parameter &&
             value->memory == self->out->device && self->device.alignment) {
    own->kind = PLACE_DEVICE_SCRATCH;
    value->planner = &self->device;
  } else {
    own->kind = PLACE_HEAP;
  }
}

/* A step's outputs get their bytes before its inputs give theirs back, so that none overlap. */
static void plan_memory(builder *self, uint32_t index) {
  const program_step *step = &self->code->steps[index];
  uint32_t count = step->input_count + step->output_count;
  for (uint32_t i = step->input_count; i < count; i++) {
    value_state *made = operand_of(self, step, i);
    if (made->planner) made->place.offset = memory_planner_take(made->planner, made->form->bytes);
  }
  for (uint32_t i = 0; i < count; i++) {
    value_state *root = operand_of(self, step, i) ? operand_of(self, step, i)->root : NULL;
    if (!root || !root->planner || root->last_step != index) continue;
    memory_planner_give(root->planner, root->place.offset, root->form->bytes);
    root->planner = NULL;
  }
}

/* `where` is the operand as the program has it, and `value` its number before slots were shared. */
static place place_of(builder *self, operand value, operand where) {
  const value_state *own = value_of(self, value);
  if (!own) {
    const TF_Tensor *constant = constant_of(self, where);
    return (place){(uintptr_t)tensor_data(constant),
                   new_form(self, constant->dtype, tensor_shape(constant)), BASE_ZERO, where,
                   PLACE_CONSTANT};
  }
  place found = own->root->place;
  found.form = own->form;
  found.where = where;
  self->out->has_slots |= found.kind != PLACE_ADDRESS;
  return found;
}

/* Actions */

static bool is_host_constant(const builder *self, const place *of) {
  return of->kind == PLACE_CONSTANT && of->form && !constant_of(self, of->where)->storage->device;
}

/* Whether it has one that a direct call can take, which is never an empty tensor's. */
static bool has_address(const builder *self, const place *of) {
  return (of->kind == PLACE_ADDRESS || is_host_constant(self, of)) && of->form->bytes;
}

/* Makes the action a direct call if its kernel has one for these operands. */
static void try_direct(builder *self, action *fixed) {
  const plan *kernel = fixed->step->plan;
  if (!has_direct_call(kernel)) return;
  for (uint32_t i = 0; i < fixed->operand_count; i++)
    if (!has_address(self, &fixed->operands[i]) || !fixed->operands[i].form->pattern.dtype.bits)
      return;
  if (kernel->code.bind_direct) {
    DLTensor *tensors = mem_alloc(fixed->operand_count * sizeof *tensors);
    for (uint32_t i = 0; tensors && i < fixed->operand_count; i++) {
      const place *own = &fixed->operands[i];
      tensors[i] = own->form->pattern;
      if (own->kind == PLACE_CONSTANT) tensors[i].data = tensor_data(constant_of(self, own->where));
    }
    if (tensors) fixed->direct = kernel->code.bind_direct(kernel, tensors, &fixed->state);
    mem_free(tensors);
  }
  if (fixed->direct) fixed->kind = ACTION_DIRECT;
}

static void add_fixed(builder *self, const program_step *step) {
  program_layout *out = self->out;
  uint32_t count = step->input_count + step->output_count;
  place *operands = arena_alloc(&out->memory, count * sizeof *operands);
  if (!operands) return;
  for (uint32_t i = 0, at = step->first_operand; i < count; i++, at++)
    operands[i] = place_of(self, self->code->values->operands[at], self->code->operands[at]);
  action *added = &out->actions[out->action_count++];
  *added = (action){plan_is_own_host_kernel(step->plan) ? ACTION_KERNEL : ACTION_OTHER_KERNEL,
                    step->input_count,
                    count,
                    1,
                    operands,
                    step->plan->code.direct,
                    step->plan->state,
                    step};
  try_direct(self, added);
  if (count > out->most_operands) out->most_operands = count;
}

static void add_action(builder *self, uint32_t index) {
  program_layout *out = self->out;
  const program_step *step = &self->code->steps[index];
  step_role role = self->roles[index];
  if (role == ROLE_VIEW && operand_of(self, step, 0)->root->place.kind == PLACE_ADDRESS) return;
  if (role == ROLE_FIXED) {
    add_fixed(self, step);
    return;
  }
  out->has_slots = true;
  action *next = &out->actions[out->action_count];
  if (out->action_count && next[-1].kind == ACTION_OPEN &&
      next[-1].step + next[-1].step_count == step) {
    next[-1].step_count++;
    return;
  }
  *next = (action){.kind = ACTION_OPEN, .step_count = 1, .step = step};
  out->action_count++;
}

/* The whole */

static void describe_end(builder *self, uint32_t index, operand value, operand where) {
  program_layout *out = self->out;
  const value_state *own = value_of(self, value);
  device *memory = !own              ? constant_of(self, where)->storage->device
                   : own->has_memory ? own->memory
                                     : device_memory(out->device);
  device *host = out->device->driver ? self->code->linker->context->devices->items[0] : out->device;
  out->args[index] = (plan_arg){
      .dtype = own ? self->code->values->types[value].dtype : constant_of(self, where)->dtype,
      .on_host = !memory,
      .home = memory ? memory : host,
      .memory = memory,
      .device = out->device};
  out->ends[index] = place_of(self, value, where);
  out->has_slots |= !own && !is_host_constant(self, &out->ends[index]);
}

static void describe_values(builder *self) {
  const program *code = self->code;
  const program_values *values = code->values;
  for (uint32_t i = 0; i < values->count; i++) {
    const value_type *type = &values->types[i];
    const value_form *form = new_form(self, type->dtype, type->shape);
    self->values[i] = (value_state){.root = &self->values[i],
                                    .form = form,
                                    .is_parameter = (i < code->parameter_count),
                                    .needs_slot = (type->shape.rank > TENSOR_INLINE_RANK),
                                    .result = NO_RESULT};
  }
  if (!code->schedule) stand_in_for_unread(self);
  find_memories(self);
  for (uint32_t i = 0; i < code->step_count; i++) note_step(self, i);
  for (uint32_t i = code->result_count; i--;)
    if (value_of(self, values->results[i])) value_of(self, values->results[i])->root->result = i;
  for (uint32_t i = 0; i < values->count; i++)
    if (self->values[i].root == &self->values[i]) choose_place(self, &self->values[i], i);
}

static TF_Code build(builder *self, TF_Status *status) {
  program_layout *out = self->out;
  const program *code = self->code;
  size_t ends = (size_t)code->parameter_count + code->result_count;
  out->actions = arena_alloc(&out->memory, code->step_count * sizeof *out->actions);
  out->ends = arena_alloc(&out->memory, ends * sizeof *out->ends);
  out->args = arena_alloc(&out->memory, ends * sizeof *out->args);
  if (!self->values || !self->roles || out->memory.failed) return status_no_memory(status);
  describe_values(self);
  for (uint32_t i = 0; i < code->step_count; i++) plan_memory(self, i);
  for (uint32_t i = 0; i < code->step_count; i++) add_action(self, i);
  for (uint32_t i = 0; i < code->parameter_count; i++)
    if (!code->values->types[i].is_constant) describe_end(self, i, i, i);
  for (uint32_t i = 0; i < code->result_count; i++)
    describe_end(self, code->parameter_count + i, code->values->results[i], code->results[i]);
  out->host_bytes = self->host.size;
  out->device_bytes = self->device.size;
  if (out->memory.failed) return status_no_memory(status);
  if (!self->host.overflowed && !self->device.overflowed) return TF_OK;
  return status_set(status, TF_RESOURCE_EXHAUSTED, "the tensors are too large for any memory");
}

void layout_destroy(program_layout *self) {
  for (uint32_t i = 0; i < self->action_count; i++)
    if (self->actions[i].kind == ACTION_DIRECT && self->actions[i].step->plan->code.bind_direct)
      mem_free(self->actions[i].state);
  arena_destroy(&self->memory);
}

TF_Code layout_init(program_layout *self, const program *code, device *requested,
                    TF_Status *status) {
  *self = (program_layout){code, .device = requested ? requested : find_device(code)};
  builder *state = mem_zeroed(1, sizeof *state);
  if (!state) return status_no_memory(status);
  state->out = self;
  state->code = code;
  state->values = mem_zeroed(code->values->count, sizeof *state->values);
  state->roles = mem_alloc(code->step_count);
  state->host.alignment = MEM_ALIGNMENT;
  state->device.alignment = self->device->span_alignment;
  TF_Code outcome = build(state, status);
  mem_free(state->values);
  mem_free(state->roles);
  mem_free(state);
  return outcome;
}
